//! The candidates of one payload: those that the generator makes, or the members of the user's template.

use crate::blueprint::{Blueprint, CANDIDATE};
use crate::panics::catch_panic;
use crate::records::{Digest, TunedFor, digest};
use sched_interpreter::{FUNCTION, Selection, Template};
use sched_ir::{Dim, Source, Technique};
use sched_machine::Target;
use sched_planner::generate::{Choices, Chooser, Decision, Generator};
use sched_planner::graph::Composite;
use sched_planner::graph::canonical::{AS_WRITTEN, FORM};
use sched_planner::schedule::{self, plan::Plan};

/// All candidates of one payload on one machine.
pub struct Space {
    family: Family,
    target: Target,
    threads: usize,
    /// The ranges of the dynamic sizes, which its schedules record.
    pub dims: Vec<Dim>,
    /// See [`TunedFor::symbols`].
    pub symbols: Vec<(String, i64)>,
    /// The function that its schedules are for, if their file has several.
    pub function: Option<String>,
}

/// Where candidates come from.
enum Family {
    /// A generator for each form of the payload.
    Generated(Vec<Generator>),
    Template(Box<Template>),
}

/// One point of a [`Space`].
pub struct Candidate {
    /// Every decision that was made on the way, with its options.
    pub decisions: Vec<Decision>,
    /// The same for candidates that have the same schedule.
    pub digest: Digest,
    draft: Draft,
}

enum Draft {
    Plan(Plan),
    Selection(Selection),
    /// The generator has panicked on these choices, with this message.
    Fault(String),
}

impl Candidate {
    fn of_plan(decisions: Vec<Decision>, plan: Plan) -> Candidate {
        Candidate { decisions, digest: digest(&(&plan.composites, &plan.nests)), draft: Draft::Plan(plan) }
    }

    fn unscheduled(generators: &[Generator]) -> Candidate {
        let (name, option) = UNSCHEDULED;
        let decision = Decision { name: name.to_owned(), options: vec![option.to_owned()], chosen: 0 };
        let plainest = generators.iter().min_by_key(|form| form.graph.composites.len()).expect("there is a form");
        Candidate::of_plan(vec![decision], plainest.empty_plan())
    }

    fn generated(generators: &[Generator], choices: &Choices) -> Candidate {
        // Choices that name no form were stored for the function as it is written.
        let mut choices = choices.clone();
        if !choices.is_empty() {
            choices.entry(FORM.to_owned()).or_insert_with(|| AS_WRITTEN.to_owned());
        }
        let mut chooser = Chooser::new(&choices);
        let algorithms = generators.iter().map(|form| form.graph.algorithm());
        let algorithm = chooser.pick_plain("function.algorithm".to_owned(), algorithms);
        let forms = generators.iter().filter(|form| form.graph.algorithm() == algorithm);
        let form = chooser.pick_plain(FORM.to_owned(), forms.clone().map(|generator| generator.graph.form()));
        let forms = forms.filter(|generator| generator.graph.form() == form);
        let generator = chooser.pick("function.reshapes".to_owned(), forms, |form| {
            let folds = form.graph.composites.contains(&Composite::Reshapes);
            String::from(if folds { "fold" } else { "keep" })
        });
        let planned = catch_panic(|| generator.plan(&mut chooser));
        let decisions = chooser.finish();
        match planned {
            Ok(plan) => Candidate::of_plan(decisions, plan),
            Err(message) => {
                Candidate { digest: digest(&choices_in(&decisions)), decisions, draft: Draft::Fault(message) }
            }
        }
    }

    fn of_template(template: &Template, choices: &Choices) -> Candidate {
        let mut chooser = Chooser::new(choices);
        let selection = template.select(|name, labels| {
            let numbered = labels.into_iter().enumerate();
            let (position, _) = chooser.pick(name.to_owned(), numbered, |(_, label)| (*label).to_owned());
            position
        });
        Candidate { decisions: chooser.finish(), digest: digest(&selection), draft: Draft::Selection(selection) }
    }

    /// Its plan, unless it is a member of a template.
    pub fn into_plan(self) -> Option<Plan> {
        if let Draft::Plan(plan) = self.draft { Some(plan) } else { None }
    }

    /// Why it has no schedule, if sched itself has failed to make one.
    pub fn fault(&self) -> Option<&str> {
        if let Draft::Fault(message) = &self.draft { Some(message) } else { None }
    }

    /// The value of every decision.
    pub fn choices(&self) -> Choices {
        choices_in(&self.decisions)
    }
}

fn choices_in(decisions: &[Decision]) -> Choices {
    decisions.iter().map(|decision| (decision.name.clone(), decision.options[decision.chosen].clone())).collect()
}

/// The choice that stands for the payload as it is.
const UNSCHEDULED: (&str, &str) = ("function.schedule", "none");

impl Space {
    pub fn new(blueprint: Blueprint, target: Target, threads: usize) -> Space {
        let family = match blueprint {
            Blueprint::Graphs(graphs) => Family::Generated(
                graphs.into_iter().map(|graph| Generator::new(graph, target.clone(), threads)).collect(),
            ),
            Blueprint::Template(template) => Family::Template(template),
        };
        Space { family, target, threads, dims: Vec::new(), symbols: Vec::new(), function: None }
    }

    /// One schedule of several plans, each for products of the sizes up to some number.
    pub fn combine(&self, plans: &[(i64, &Plan)]) -> Source {
        Source::new(CANDIDATE, schedule::print_each(plans, &self.attributes(&Choices::new())))
    }

    /// The schedule of a plan that is no candidate.
    pub fn print(&self, plan: &Plan) -> Source {
        Source::new(CANDIDATE, schedule::print(plan, &self.attributes(&Choices::new())))
    }

    fn attributes(&self, choices: &Choices) -> Vec<(&'static str, String)> {
        let mut attributes = TunedFor::attributes(&self.target, self.threads, choices, &self.dims, &self.symbols);
        attributes.extend(self.function.clone().map(|name| (FUNCTION, name)));
        attributes
    }

    /// Makes the generator do without tiling, fusion, packing or vectors from now on.
    pub fn forgo(&mut self, technique: Technique) {
        if let Family::Generated(generators) = &mut self.family {
            generators.iter_mut().for_each(|generator| generator.forgoes = Some(technique));
        }
    }

    /// The candidate with these choices. A choice that is missing, or no longer an option, is the first.
    pub fn candidate(&self, choices: &Choices) -> Candidate {
        match &self.family {
            Family::Generated(generators) if choices.contains_key(UNSCHEDULED.0) => Candidate::unscheduled(generators),
            Family::Generated(generators) => Candidate::generated(generators, choices),
            Family::Template(template) => Candidate::of_template(template, choices),
        }
    }

    /// How many ops the generator schedules. A template has no such count.
    pub fn op_count(&self) -> Option<usize> {
        match &self.family {
            Family::Generated(generators) => generators.iter().map(|form| form.graph.nodes.len()).max(),
            Family::Template(_) => None,
        }
    }

    /// The first choice for the function as it is written, if there are other forms.
    pub fn as_written(&self) -> Option<Candidate> {
        let Family::Generated(generators) = &self.family else { return None };
        let has_others = generators.iter().any(|form| form.graph.is_canonical());
        has_others.then(|| self.candidate(&Choices::from([(FORM.to_owned(), AS_WRITTEN.to_owned())])))
    }

    /// The candidate that leaves the payload as it is. A template has none.
    pub fn unscheduled(&self) -> Option<Candidate> {
        let choices = Choices::from([(UNSCHEDULED.0.to_owned(), UNSCHEDULED.1.to_owned())]);
        matches!(self.family, Family::Generated(_)).then(|| self.candidate(&choices))
    }

    /// The text of a candidate, which says what it was made for.
    pub fn schedule(&self, candidate: &Candidate) -> Source {
        let attributes = self.attributes(&candidate.choices());
        match (&self.family, &candidate.draft) {
            (Family::Template(template), Draft::Selection(selection)) => template.write(selection, &attributes),
            // A worker refuses the empty text.
            (_, Draft::Plan(plan)) => {
                Source::new(CANDIDATE, catch_panic(|| schedule::print(plan, &attributes)).unwrap_or_default())
            }
            (_, Draft::Fault(_)) => Source::new(CANDIDATE, ""),
            (Family::Generated(_), Draft::Selection(_)) => unreachable!("only a template makes selections"),
        }
    }
}
