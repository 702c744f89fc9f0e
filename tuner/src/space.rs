//! The candidates of one payload: those that the generator makes, or the members of the user's template.

use crate::generate::{Choices, Chooser, Decision, Generator};
use crate::graph::winograd::{CONVOLUTION, Convolution};
use crate::graph::{Composite, Graph, inner_reshapes};
use crate::records::{Digest, TunedFor, digest};
use crate::schedule::{self, plan::Plan};
use sched_backend::{Numerics, Payload, Target};
use sched_interpreter::{Diagnostic, Dim, Program, Selection, Source, Technique, Template};
use serde::{Deserialize, Serialize};

/// What candidates are made from. Working it out takes MLIR; using it does not.
#[derive(Serialize, Deserialize)]
pub enum Blueprint {
    /// The payload as a graph, in each of the forms that it can be brought into, the most promising first.
    Graphs(Vec<Graph>),
    Template(Box<Template>),
}

impl Blueprint {
    /// The graphs of a payload.
    pub fn of_payload(
        payload: &Payload,
        program: &Program,
        numerics: Numerics,
        threads: usize,
    ) -> Result<Blueprint, Diagnostic> {
        let form = |composites: Vec<Composite>| {
            let prologue = Source::new("<candidate>", schedule::prologue(&payload.signature.name, &composites));
            let module = payload.scheduled(&Program::new(program.payload.clone(), Some(prologue)), &drop)?;
            let function = payload.signature.function(&module)?;
            let graph = Graph::of(function, composites, &mut payload.dimensions_in(function));
            Ok::<_, Diagnostic>((inner_reshapes(function), graph))
        };
        let with_reshapes = |composites: Vec<Composite>| {
            let mut forms = vec![form(composites.clone())?];
            let reshapes = forms[0].0;
            let folded = (reshapes > 0).then(|| form([composites, vec![Composite::Reshapes]].concat()).ok());
            forms.extend(folded.flatten().filter(|(left, _)| *left < reshapes));
            forms.sort_by_key(|(left, _)| *left > 0);
            Ok::<Vec<_>, Diagnostic>(forms.into_iter().map(|(_, graph)| graph).collect())
        };
        let (composites, mut ops) = (Composite::all_in(payload.function()), payload.function().walk_inside_out());
        ops.retain(|op| op.is(CONVOLUTION));
        let mut algorithms = vec![with_reshapes(composites.clone())?];
        for tile in [4, 2].into_iter().filter(|_| numerics == Numerics::Fast) {
            let convolutions: Vec<_> = ops.iter().map(|op| Convolution::of(*op, tile, threads)).collect();
            if convolutions.iter().any(Option::is_some) {
                algorithms.push(with_reshapes([vec![Composite::Winograd(convolutions)], composites.clone()].concat())?);
            }
        }
        algorithms.sort_by(|a, b| a[0].cost().total_cmp(&b[0].cost()));
        Ok(Blueprint::Graphs(algorithms.concat()))
    }
}

pub struct Space {
    kind: Kind,
    target: Target,
    threads: usize,
    dims: Vec<Dim>,
}

enum Kind {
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
}

impl Candidate {
    fn of_plan(decisions: Vec<Decision>, plan: Plan) -> Candidate {
        Candidate { decisions, digest: digest(&(&plan.composites, &plan.nests)), draft: Draft::Plan(plan) }
    }

    /// Its plan, unless it is a member of a template.
    pub fn into_plan(self) -> Option<Plan> {
        if let Draft::Plan(plan) = self.draft { Some(plan) } else { None }
    }

    /// The value of every decision.
    pub fn choices(&self) -> Choices {
        self.decisions
            .iter()
            .map(|decision| (decision.name.clone(), decision.options[decision.chosen].clone()))
            .collect()
    }
}

/// The choice that stands for the payload as it is.
const UNSCHEDULED: (&str, &str) = ("function.schedule", "none");

impl Space {
    pub fn new(blueprint: Blueprint, target: Target, threads: usize) -> Space {
        let kind = match blueprint {
            Blueprint::Graphs(graphs) => Kind::Generated(
                graphs.into_iter().map(|graph| Generator::new(graph, target.clone(), threads)).collect(),
            ),
            Blueprint::Template(template) => Kind::Template(template),
        };
        Space { kind, target, threads, dims: Vec::new() }
    }

    /// The space whose schedules record that they are for these sizes.
    pub fn with_dims(self, dims: Vec<Dim>) -> Space {
        Space { dims, ..self }
    }

    /// One schedule of several plans, each for products of the sizes up to some number.
    pub fn combine(&self, plans: &[(i64, &Plan)]) -> Source {
        let attributes = TunedFor::attributes(&self.target, self.threads, &Choices::new(), &self.dims);
        Source::new("<candidate>", schedule::print_each(plans, &attributes))
    }

    /// Makes the generator do without tiling, fusion, packing or vectors from now on.
    pub fn forgo(&mut self, technique: Technique) {
        if let Kind::Generated(generators) = &mut self.kind {
            generators.iter_mut().for_each(|generator| generator.forgoes = Some(technique));
        }
    }

    /// The candidate with these choices. A choice that is missing, or no longer an option, is the first.
    pub fn candidate(&self, choices: &Choices) -> Candidate {
        let mut chooser = Chooser::new(choices);
        match &self.kind {
            Kind::Generated(generators) if choices.contains_key(UNSCHEDULED.0) => {
                let decision =
                    Decision { name: UNSCHEDULED.0.to_owned(), options: vec![UNSCHEDULED.1.to_owned()], chosen: 0 };
                let plain = generators.iter().min_by_key(|form| form.graph.composites.len()).expect("there is a form");
                Candidate::of_plan(vec![decision], plain.empty_plan())
            }
            Kind::Generated(generators) => {
                let label = |form: &&Generator| {
                    if form.graph.composites.contains(&Composite::Reshapes) { "fold" } else { "keep" }.to_owned()
                };
                let algorithm = chooser
                    .pick_plain("function.algorithm".to_owned(), generators.iter().map(|form| form.graph.algorithm()));
                let forms = generators.iter().filter(|form| form.graph.algorithm() == algorithm);
                let plan = chooser.pick("function.reshapes".to_owned(), forms, label).plan(&mut chooser);
                Candidate::of_plan(chooser.finish(), plan)
            }
            Kind::Template(template) => {
                let selection = template.select(|name, labels| {
                    chooser.pick(name.to_owned(), labels.into_iter().enumerate(), |(_, label)| (*label).to_owned()).0
                });
                Candidate {
                    decisions: chooser.finish(),
                    digest: digest(&selection),
                    draft: Draft::Selection(selection),
                }
            }
        }
    }

    /// The candidate that leaves the payload as it is. A template has none.
    pub fn unscheduled(&self) -> Option<Candidate> {
        let choices = Choices::from([(UNSCHEDULED.0.to_owned(), UNSCHEDULED.1.to_owned())]);
        matches!(self.kind, Kind::Generated(_)).then(|| self.candidate(&choices))
    }

    /// The text of a candidate, which says what it was made for.
    pub fn schedule(&self, candidate: &Candidate) -> Source {
        let attributes = TunedFor::attributes(&self.target, self.threads, &candidate.choices(), &self.dims);
        match (&self.kind, &candidate.draft) {
            (Kind::Template(template), Draft::Selection(selection)) => template.write(selection, &attributes),
            (_, Draft::Plan(plan)) => Source::new("<candidate>", schedule::print(plan, &attributes)),
            (Kind::Generated(_), Draft::Selection(_)) => unreachable!("only a template makes selections"),
        }
    }
}
