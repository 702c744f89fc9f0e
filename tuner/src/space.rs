//! The candidates of one payload: those that the generator makes, or the members of the user's template.

use crate::composites::composites_in;
use crate::panics::catch_panic;
use crate::records::{Digest, TunedFor, digest};
use sched_backend::Payload;
use sched_interpreter::{Checks, FUNCTION, Program, Selection, Template};
use sched_ir::{Constants, Diagnostic, Dim, Module, Op, Place, Source, Technique, strip_schedules};
use sched_machine::{Numerics, Target};
use sched_planner::generate::{Choices, Chooser, Decision, Generator};
use sched_planner::graph::layers::{LAYER, Layers};
use sched_planner::graph::winograd::Convolution;
use sched_planner::graph::{Composite, Graph, NodeId, inner_reshapes, node_ops};
use sched_planner::schedule::plan::Plan;
use sched_planner::schedule::{self};
use serde::{Deserialize, Serialize};

/// What candidates are made from. Working it out takes MLIR; using it does not.
#[derive(Serialize, Deserialize)]
pub enum Blueprint {
    /// The payload as a graph, in each of the forms that it can be brought into, the most promising first.
    Graphs(Vec<Graph>),
    Template(Box<Template>),
}

/// A copy of the payload in the form that plans with these composites are made for.
fn normalized(payload: &Payload, composites: &[Composite]) -> Result<Module, Diagnostic> {
    let module = payload.staged();
    strip_schedules(&module);
    normalize(&module, payload, composites).map(|()| module)
}

fn normalize(module: &Module, payload: &Payload, composites: &[Composite]) -> Result<(), Diagnostic> {
    let prologue = Source::new("<candidate>", schedule::prologue(&payload.signature.name, composites));
    let program = Program { checks: Checks::Run, ..Program::new(payload.source.clone(), Some(prologue)) };
    sched_backend::apply_watched(&program, module, &drop)
}

/// See [`schedule::join::join`].
pub fn origins(
    payload: &Payload,
    composites: &[Composite],
    winograd: Option<Composite>,
) -> Result<Vec<NodeId>, Diagnostic> {
    let module = normalized(payload, composites)?;
    let ops = || payload.signature.function(&module).map(node_ops);
    ops()?.into_iter().enumerate().for_each(|(id, op)| op.set_label(&id.to_string()));
    winograd.into_iter().try_for_each(|winograd| normalize(&module, payload, &[winograd]))?;
    let origin =
        |op: Op| op.label().and_then(|label| label.parse().ok()).ok_or_else(|| op.error("this op belongs to no layer"));
    ops()?.into_iter().filter(|op| op.structure().is_some()).map(origin).collect()
}

impl Blueprint {
    /// See [`Graph::unscheduled`].
    pub fn unscheduled(&self) -> Vec<(Place, String)> {
        match self {
            Blueprint::Graphs(graphs) => graphs[0].unscheduled.clone(),
            Blueprint::Template(_) => Vec::new(),
        }
    }

    /// The graphs of a payload. For one that is cut into layers, only the plain one.
    pub fn of_payload(
        payload: &Payload,
        numerics: Numerics,
        threads: usize,
    ) -> Result<(Blueprint, Option<Layers>), Diagnostic> {
        let form = |composites: Vec<Composite>| {
            let module = normalized(payload, &composites)?;
            let function = payload.signature.function(&module)?;
            let graph = Graph::of(function, composites, &mut payload.dimensions_in(function));
            Ok::<_, Diagnostic>((inner_reshapes(function), graph, module))
        };
        let (composites, layer) = (composites_in(payload), payload.function().int(LAYER));
        let plain = form(composites.clone())?;
        let function = payload.signature.function(&plain.2)?;
        if let Some(model) = layer.is_none().then(|| Layers::of(function, &plain.1)).flatten() {
            return Ok((Blueprint::Graphs(vec![plain.1]), Some(model)));
        }
        let with_reshapes = |(reshapes, graph): (usize, Graph)| {
            let folds = reshapes > 0 && layer.is_none();
            let folded = folds.then(|| form([&graph.composites[..], &[Composite::Reshapes]].concat()).ok()).flatten();
            let mut forms = vec![(reshapes, graph)];
            forms.extend(folded.map(|(left, graph, _)| (left, graph)).filter(|(left, _)| *left < reshapes));
            forms.sort_by_key(|(left, _)| *left > 0);
            Vec::from_iter(forms.into_iter().map(|(_, graph)| graph))
        };
        let (mut algorithms, ops) = (vec![with_reshapes((plain.0, plain.1.clone()))], node_ops(function));
        let constants = Constants::of(function);
        // The rewrite changes the fill of a result, which must then be the layer's own.
        for tile in [4, 2].into_iter().filter(|_| numerics == Numerics::Fast && layer != Some(0)) {
            let convolutions: Vec<_> =
                plain.1.convolutions.iter().map(|id| Convolution::of(ops[*id], tile, threads, &constants)).collect();
            if convolutions.iter().any(Option::is_some) {
                let (reshapes, graph, _) = form([&composites[..], &[Composite::Winograd(convolutions)]].concat())?;
                algorithms.push(with_reshapes((reshapes, graph)));
            }
        }
        algorithms.sort_by(|a, b| a[0].cost().total_cmp(&b[0].cost()));
        Ok((Blueprint::Graphs(algorithms.concat()), None))
    }
}

pub struct Space {
    kind: Proposer,
    target: Target,
    threads: usize,
    dims: Vec<Dim>,
    /// See [`TunedFor::symbols`].
    pub symbols: Vec<(String, i64)>,
    /// The function that its schedules are for, if their file has several.
    pub function: Option<String>,
}

enum Proposer {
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
            Blueprint::Graphs(graphs) => Proposer::Generated(
                graphs.into_iter().map(|graph| Generator::new(graph, target.clone(), threads)).collect(),
            ),
            Blueprint::Template(template) => Proposer::Template(template),
        };
        Space { kind, target, threads, dims: Vec::new(), symbols: Vec::new(), function: None }
    }

    /// The space whose schedules record that they are for these sizes.
    pub fn with_dims(self, dims: Vec<Dim>) -> Space {
        Space { dims, ..self }
    }

    /// One schedule of several plans, each for products of the sizes up to some number.
    pub fn combine(&self, plans: &[(i64, &Plan)]) -> Source {
        Source::new("<candidate>", schedule::print_each(plans, &self.attributes(&Choices::new())))
    }

    /// The schedule of a plan that is no candidate.
    pub fn print(&self, plan: &Plan) -> Source {
        Source::new("<candidate>", schedule::print(plan, &self.attributes(&Choices::new())))
    }

    fn attributes(&self, choices: &Choices) -> Vec<(&'static str, String)> {
        let mut attributes = TunedFor::attributes(&self.target, self.threads, choices, &self.dims, &self.symbols);
        attributes.extend(self.function.clone().map(|name| (FUNCTION, name)));
        attributes
    }

    /// Makes the generator do without tiling, fusion, packing or vectors from now on.
    pub fn forgo(&mut self, technique: Technique) {
        if let Proposer::Generated(generators) = &mut self.kind {
            generators.iter_mut().for_each(|generator| generator.forgoes = Some(technique));
        }
    }

    /// The candidate with these choices. A choice that is missing, or no longer an option, is the first.
    pub fn candidate(&self, choices: &Choices) -> Candidate {
        let mut chooser = Chooser::new(choices);
        match &self.kind {
            Proposer::Generated(generators) if choices.contains_key(UNSCHEDULED.0) => {
                let decision =
                    Decision { name: UNSCHEDULED.0.to_owned(), options: vec![UNSCHEDULED.1.to_owned()], chosen: 0 };
                let plain = generators.iter().min_by_key(|form| form.graph.composites.len()).expect("there is a form");
                Candidate::of_plan(vec![decision], plain.empty_plan())
            }
            Proposer::Generated(generators) => {
                let label = |form: &&Generator| {
                    if form.graph.composites.contains(&Composite::Reshapes) { "fold" } else { "keep" }.to_owned()
                };
                let algorithm = chooser
                    .pick_plain("function.algorithm".to_owned(), generators.iter().map(|form| form.graph.algorithm()));
                let forms = generators.iter().filter(|form| form.graph.algorithm() == algorithm);
                let generator = chooser.pick("function.reshapes".to_owned(), forms, label);
                match catch_panic(|| generator.plan(&mut chooser)) {
                    Ok(plan) => Candidate::of_plan(chooser.finish(), plan),
                    Err(message) => {
                        let failed = Candidate {
                            decisions: chooser.finish(),
                            digest: digest(&()),
                            draft: Draft::Fault(message),
                        };
                        Candidate { digest: digest(&failed.choices()), ..failed }
                    }
                }
            }
            Proposer::Template(template) => {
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

    /// How many ops the generator schedules. A template has no such count.
    pub fn op_count(&self) -> Option<usize> {
        match &self.kind {
            Proposer::Generated(generators) => generators.iter().map(|form| form.graph.nodes.len()).max(),
            Proposer::Template(_) => None,
        }
    }

    /// The candidate that leaves the payload as it is. A template has none.
    pub fn unscheduled(&self) -> Option<Candidate> {
        let choices = Choices::from([(UNSCHEDULED.0.to_owned(), UNSCHEDULED.1.to_owned())]);
        matches!(self.kind, Proposer::Generated(_)).then(|| self.candidate(&choices))
    }

    /// The text of a candidate, which says what it was made for.
    pub fn schedule(&self, candidate: &Candidate) -> Source {
        let attributes = self.attributes(&candidate.choices());
        match (&self.kind, &candidate.draft) {
            (Proposer::Template(template), Draft::Selection(selection)) => template.write(selection, &attributes),
            // A worker refuses the empty text.
            (_, Draft::Plan(plan)) => {
                Source::new("<candidate>", catch_panic(|| schedule::print(plan, &attributes)).unwrap_or_default())
            }
            (_, Draft::Fault(_)) => Source::new("<candidate>", ""),
            (Proposer::Generated(_), Draft::Selection(_)) => unreachable!("only a template makes selections"),
        }
    }
}
