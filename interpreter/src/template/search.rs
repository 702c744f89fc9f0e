//! Finds members of a template that meet its constraints.

use super::{Knob, Selection, State, Template};
use sched_ir::Diagnostic;

/// How many partial settings are tried in a search for one that meets the constraints.
const MOST_STEPS: usize = 2_000_000;

impl Template {
    /// How many options of each knob are searched. Open knobs say what to search. Without any, all varies.
    fn ranges(&self) -> Vec<usize> {
        let varies = |knob: &Knob| knob.state == State::Open || !self.has_open_knobs;
        self.knobs.iter().map(|knob| if varies(knob) { knob.options.len() } else { 1 }).collect()
    }

    /// Refuses a template none of whose members meets the constraints, at the one that rules out the last of them.
    pub fn check_not_empty(&self) -> Result<(), Diagnostic> {
        let mut search = Completion::new(self);
        if search.exists(0) {
            return Ok(());
        }
        // Each assertion in turn is added to those before it.
        let assertions = &self.formula.assertions;
        let is_too_many = |count: &usize| !Completion { assertions: *count, ..Completion::new(self) }.exists(0);
        let culprit = (1..=assertions.len()).find(is_too_many).unwrap_or(assertions.len()) - 1;
        let involved = self.formula.inputs_of(assertions[culprit].term);
        let message = "no setting of the knobs meets this constraint";
        let mut error = Diagnostic::error(assertions[culprit].place.clone(), message);
        for &position in &involved {
            let knob = &self.knobs[position];
            let labels: Vec<_> = knob.options[..search.ranges[position]].iter().map(|option| &*option.label).collect();
            error = error.with_note(knob.place.clone(), format!("`{}` can be {}", knob.name, labels.join(", ")));
        }
        for earlier in &assertions[..culprit] {
            if !self.formula.inputs_of(earlier.term).is_disjoint(&involved) {
                error = error.with_note(earlier.place.clone(), "this must hold too");
            }
        }
        Err(error)
    }

    /// A member that meets the constraints. `pick` gets the name of each knob that is reached and the labels of the
    /// options that are still possible, and returns a position among those.
    pub fn select(&self, mut pick: impl FnMut(&str, Vec<&str>) -> usize) -> Selection {
        let (mut search, mut chosen) = (Completion::new(self), Vec::new());
        for (position, knob) in self.knobs.iter().enumerate() {
            let options = 0..search.ranges[position];
            let is_possible = |option: &usize| {
                search.values[position] = knob.options[*option].number;
                !search.constrained[position] || search.exists(position + 1)
            };
            let mut possible: Vec<_> = options.filter(is_possible).collect();
            if possible.is_empty() {
                possible.push(0);
            }
            let is_reached = knob.reached_if.iter().all(|(outer, region)| search.values[*outer] == Some(*region));
            let labels = possible.iter().map(|option| &*knob.options[*option].label).collect();
            let option = possible[if is_reached { pick(&knob.name, labels) } else { 0 }];
            search.values[position] = knob.options[option].number;
            chosen.push(Some(option));
        }
        Selection(chosen)
    }
}

/// A depth-first search for values of the remaining knobs that meet the constraints.
struct Completion<'a> {
    template: &'a Template,
    ranges: Vec<usize>,
    constrained: Vec<bool>,
    values: Vec<Option<i64>>,
    /// How many of the assertions count.
    assertions: usize,
    steps: usize,
}

impl<'a> Completion<'a> {
    fn new(template: &'a Template) -> Self {
        let (formula, count) = (&template.formula, template.knobs.len());
        let mut constrained = vec![false; count];
        for knob in formula.assertions.iter().flat_map(|assertion| formula.inputs_of(assertion.term)) {
            constrained[knob] = true;
        }
        let (ranges, assertions) = (template.ranges(), formula.assertions.len());
        Completion { template, ranges, constrained, values: vec![None; count], assertions, steps: 0 }
    }

    /// Whether the knobs from `first` on have such values. If that takes too long to find out, they are taken to.
    fn exists(&mut self, first: usize) -> bool {
        let (template, formula) = (self.template, &self.template.formula);
        let terms = formula.evaluate(&self.values);
        let verdicts = || formula.assertions[..self.assertions].iter().map(|assertion| terms[assertion.term]);
        self.steps += 1;
        if verdicts().any(|verdict| verdict == Some(0)) {
            return false;
        }
        let is_open = verdicts().any(|verdict| verdict.is_none()) && self.steps < MOST_STEPS;
        if !is_open {
            return true;
        }
        let Some(knob) = (first..self.values.len()).find(|knob| self.constrained[*knob]) else {
            return true;
        };
        let found = template.knobs[knob].options[..self.ranges[knob]].iter().any(|option| {
            self.values[knob] = option.number;
            self.exists(knob + 1)
        });
        self.values[knob] = None;
        found
    }
}
