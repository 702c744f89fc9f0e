//! A user's schedule as a family of schedules. Each member is the user's own text with a few numbers changed, so
//! names and comments stay.
//!
//! `knobs` finds what can vary, `numbers` the plain numbers among that, and `text` where each stands in the file.
//! `formula` evaluates constraints, and `standalone` takes out of a member what stock MLIR cannot run.

pub(crate) mod formula;
mod knobs;
mod numbers;
mod standalone;
mod text;

use formula::Formula;
use sched_ir::{Diagnostic, Place, Quoted, Source};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// How many partial settings are tried in a search for one that meets the constraints.
const MOST_STEPS: usize = 2_000_000;

/// A schedule, and the decisions in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Template {
    source: Source,
    /// The schedule as MLIR prints it: the same for files that differ only in names, comments and layout.
    pub structure: String,
    /// A knob comes after those that decide whether it is reached.
    knobs: Vec<Knob>,
    /// Whether the schedule, as it is written, leaves any knob open.
    has_open_knobs: bool,
    slots: Vec<Slot>,
    /// The knob of each number that has one, by its op, its attribute and its position there.
    numbers: Vec<(Option<Place>, String, usize, usize)>,
    /// The constraints that do not depend on the payload. Its inputs are the knobs.
    formula: Formula,
    /// Where the schedule's module can take further attributes, and the values of the string attributes that it has.
    header: Option<usize>,
    attributes: Vec<(String, Range<usize>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Knob {
    name: String,
    place: Option<Place>,
    /// The most promising first.
    options: Vec<Setting>,
    state: State,
    /// The options that `transform.tune.alternatives` around it must have, by their knobs.
    reached_if: Vec<(usize, i64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum State {
    /// The schedule leaves it to be decided.
    Open,
    /// The schedule has selected the first option.
    Selected,
    /// It is a plain number, or a list of them, which is the first option.
    Plain,
    /// The user has set it to the first option.
    Fixed,
}

/// One value of a knob.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Setting {
    /// As users see it: without a type or quotes.
    label: String,
    /// As MLIR reads it.
    literal: String,
    number: Option<i64>,
}

impl Setting {
    fn of_number(number: i64) -> Setting {
        Setting { label: number.to_string(), literal: number.to_string(), number: Some(number) }
    }

    fn of_list(numbers: &[i64]) -> Setting {
        Setting { label: format!("{numbers:?}"), literal: format!("{numbers:?}"), number: None }
    }
}

/// A part of the text that shows a knob's value.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Slot {
    range: Range<usize>,
    knob: usize,
    form: Form,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum Form {
    /// The ` = 4 from` of a knob.
    Selection,
    /// The ` selected_region = 1` of alternatives.
    Region,
    /// A number, or the entries of a list.
    Bare,
}

/// One member of a [`Template`]: the position of an option for each knob, or `None` to leave it as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection(Vec<Option<usize>>);

impl Template {
    /// Sets a knob, which is then no longer searched.
    pub fn fix(&mut self, name: &str, value: &str) -> Result<(), Diagnostic> {
        let Some(position) = self.knobs.iter().position(|knob| knob.name == name) else {
            let error = Diagnostic::error(Place::start_of(self.source.name()), format!("there is no knob `{name}`"));
            let names: Vec<_> = self.knobs.iter().map(|knob| &*knob.name).collect();
            return Err(if names.is_empty() {
                error
            } else {
                error.with_help(format!("there are: {}", names.join(", ")))
            });
        };
        let (knob, squeezed) = (&mut self.knobs[position], |text: &str| text.replace([' ', '[', ']'], ""));
        let is_number = knob.state == State::Plain && knob.options[0].number.is_some();
        let any = value.parse().ok().filter(|number| is_number && *number > 0).map(Setting::of_number);
        let listed = knob.options.iter().find(|option| squeezed(&option.label) == squeezed(value)).cloned();
        let setting = any.or(listed).ok_or_else(|| {
            let labels: Vec<_> = knob.options.iter().map(|option| &*option.label).collect();
            let help =
                if is_number { "a positive integer".to_owned() } else { format!("one of {}", labels.join(", ")) };
            Diagnostic::error(knob.place.clone(), format!("`{name}` cannot be `{value}`"))
                .with_help(format!("it takes {help}"))
        })?;
        (knob.options, knob.state) = (vec![setting], State::Fixed);
        Ok(())
    }

    /// The name of the knob that a number of an op is. The `value` of a parameter counts too.
    pub fn knob_of(&self, op: &Option<Place>, attribute: &str, position: usize) -> Option<&str> {
        let listed =
            self.numbers.iter().find(|(place, name, at, _)| (place, &**name, *at) == (op, attribute, position));
        let parameter = || self.knobs.iter().find(|knob| attribute == "value" && knob.place == *op);
        listed.map(|(.., knob)| &self.knobs[*knob]).or_else(parameter).map(|knob| &*knob.name)
    }

    /// The schedule with the knobs that have been fixed, and all else as it was.
    pub fn with_fixed(&self) -> Source {
        let is_decided = |knob: &Knob| matches!(knob.state, State::Fixed | State::Selected);
        self.write(&Selection(self.knobs.iter().map(|knob| is_decided(knob).then_some(0)).collect()), &[])
    }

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
        let describe = |knob: &usize| {
            let labels: Vec<_> =
                self.knobs[*knob].options[..search.ranges[*knob]].iter().map(|option| &*option.label).collect();
            (self.knobs[*knob].place.clone(), format!("`{}` can be {}", self.knobs[*knob].name, labels.join(", ")))
        };
        let shares_knob = |other: &&formula::Assertion| !self.formula.inputs_of(other.term).is_disjoint(&involved);
        let earlier = assertions[..culprit].iter().filter(shares_knob);
        let earlier = earlier.map(|other| (other.place.clone(), "this must hold too".to_owned()));
        let error =
            Diagnostic::error(assertions[culprit].place.clone(), "no setting of the knobs meets this constraint");
        Err(involved
            .iter()
            .map(describe)
            .chain(earlier)
            .fold(error, |error, (place, note)| error.with_note(place, note)))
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
            possible.extend(possible.is_empty().then_some(0));
            let is_reached = knob.reached_if.iter().all(|(outer, region)| search.values[*outer] == Some(*region));
            let labels = possible.iter().map(|option| &*knob.options[*option].label).collect();
            let option = possible[if is_reached { pick(&knob.name, labels) } else { 0 }];
            search.values[position] = knob.options[option].number;
            chosen.push(Some(option));
        }
        Selection(chosen)
    }

    /// The text of a member, whose module has these string attributes.
    pub fn write(&self, Selection(chosen): &Selection, attributes: &[(&str, String)]) -> Source {
        let shown = self.slots.iter().filter_map(|slot| {
            let Setting { label, literal, .. } = &self.knobs[slot.knob].options[chosen[slot.knob]?];
            let text = match slot.form {
                Form::Selection => format!(" = {literal} from"),
                Form::Region => format!(" selected_region = {label}"),
                Form::Bare => label.trim_matches(['[', ']']).to_owned(),
            };
            Some((slot.range.clone(), text))
        });
        let stamped = attributes.iter().filter_map(|(name, value)| {
            match self.attributes.iter().find(|(other, _)| other == name) {
                Some((_, range)) => Some((range.clone(), Quoted(value).to_string())),
                None => self.header.map(|at| (at..at, format!(", {name} = {}", Quoted(value)))),
            }
        });
        Source::new(self.source.name(), text::edited(self.source.text(), shown.chain(stamped).collect()))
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
        formula
            .assertions
            .iter()
            .flat_map(|assertion| formula.inputs_of(assertion.term))
            .for_each(|knob| constrained[knob] = true);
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
        let Some(knob) = (first..self.values.len()).find(|knob| is_open && self.constrained[*knob]) else {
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
