//! Brings a payload into the forms that the planner works on, and reads each as a graph.

use crate::composites::composites_in;
use sched_backend::Payload;
use sched_interpreter::{Checks, Program, Template};
use sched_ir::{Constants, Diagnostic, Module, Place, Source, strip_schedules};
use sched_machine::{Cpu, Numerics};
use sched_planner::graph::canonical::{self, Canonical};
use sched_planner::graph::layers::{LAYER, Layers};
use sched_planner::graph::winograd::Convolution;
use sched_planner::graph::{Composite, Graph, NodeId, inner_reshapes, node_ops};
use sched_planner::schedule;
use serde::{Deserialize, Serialize};

/// The file name that diagnostics give for a schedule which has not been written to a file.
pub const CANDIDATE: &str = "<candidate>";

/// The sizes of output tiles that Winograd's algorithm is tried with.
const WINOGRAD_TILES: [i64; 2] = [4, 2];

/// What candidates are made from. Working it out takes MLIR; using it does not.
#[derive(Serialize, Deserialize)]
pub enum Blueprint {
    /// The payload as a graph, in each of the forms that it can be brought into, the most promising first.
    Graphs(Vec<Graph>),
    Template(Box<Template>),
}

impl Blueprint {
    /// The graphs of a payload. One that is cut into layers has only its plain graph, and comes with the layers.
    pub fn of_payload(
        payload: &Payload,
        numerics: Numerics,
        threads: usize,
    ) -> Result<(Blueprint, Option<Layers>), Diagnostic> {
        let composites = composites_in(payload);
        let layer = payload.function().int(LAYER);
        let plain = Form::of(payload, composites.clone())?;
        let function = payload.signature.function(&plain.module)?;
        if layer.is_none()
            && let Some(layers) = Layers::of(function, &plain.graph)
        {
            return Ok((Blueprint::Graphs(vec![plain.graph]), Some(layers)));
        }

        let may_fold = layer.is_none();
        let mut algorithms = vec![plain.graphs(payload, may_fold)];
        // Winograd's rewrite changes the fill of a result, which must then be the layer's own.
        if numerics == Numerics::Fast && layer != Some(0) {
            let ops = node_ops(function);
            let constants = Constants::of(function);
            for tile in WINOGRAD_TILES {
                let rewritten = |id: &NodeId| Convolution::of(ops[*id], tile, threads, &constants);
                let convolutions: Vec<_> = plain.graph.convolutions.iter().map(rewritten).collect();
                if convolutions.iter().any(Option::is_some) {
                    let form = Form::of(payload, [&composites[..], &[Composite::Winograd(convolutions)]].concat())?;
                    algorithms.push(form.graphs(payload, may_fold));
                }
            }
        }
        algorithms.sort_by(|a, b| a[0].cost().total_cmp(&b[0].cost()));
        // A harness that staging has changed is another function in the user's file, with another canonical form.
        if layer.is_none() && !payload.harness.has_changed && canonical::may_help(function, &plain.graph) {
            let position = algorithms.iter().position(|forms| forms[0].algorithm() == plain.graph.algorithm());
            algorithms[position.expect("the plain form is there")]
                .splice(0..0, canonical_graphs(payload, &composites, numerics, threads));
        }
        Ok((Blueprint::Graphs(algorithms.concat()), None))
    }

    /// The place of each op that gets no schedule, with the reason.
    pub fn unscheduled(&self) -> Vec<(Place, String)> {
        match self {
            Blueprint::Graphs(graphs) => graphs[0].unscheduled.clone(),
            Blueprint::Template(_) => Vec::new(),
        }
    }
}

/// The payload in the canonical form, with each number of parts that is worth trying, the most promising first.
fn canonical_graphs(payload: &Payload, composites: &[Composite], numerics: Numerics, threads: usize) -> Vec<Graph> {
    let cache = Cpu::host().l2_bytes;
    let mut graphs: Vec<Graph> = Vec::new();
    for part_bytes in [Some(cache / 4), Some(cache), None] {
        let options = Canonical { is_strict: numerics == Numerics::Strict, part_bytes, threads };
        let Ok(Form { graph, .. }) = Form::of(payload, [composites, &[Composite::Canonical(options)]].concat()) else {
            break;
        };
        let has_parts = graph.parts.is_some();
        if graphs.iter().all(|other| other.parts != graph.parts) {
            graphs.push(graph);
        }
        if !has_parts {
            break;
        }
    }
    graphs
}

/// A payload once some of its composite ops have been taken apart.
struct Form {
    module: Module,
    graph: Graph,
    /// How many reshapes are left between its ops.
    reshapes: usize,
}

impl Form {
    fn of(payload: &Payload, composites: Vec<Composite>) -> Result<Form, Diagnostic> {
        let module = normalized(payload, &composites)?;
        let function = payload.signature.function(&module)?;
        let graph = Graph::of(function, composites, &mut payload.dimensions_in(function));
        Ok(Form { reshapes: inner_reshapes(function), graph, module })
    }

    /// Its graph, and another with the reshapes folded if that leaves fewer. A graph without any reshape comes first.
    fn graphs(&self, payload: &Payload, may_fold: bool) -> Vec<Graph> {
        let kept = self.graph.clone();
        if !may_fold || self.reshapes == 0 {
            return vec![kept];
        }
        match Form::of(payload, [&kept.composites[..], &[Composite::Reshapes]].concat()) {
            Ok(folded) if folded.reshapes == 0 => vec![folded.graph, kept],
            Ok(folded) if folded.reshapes < self.reshapes => vec![kept, folded.graph],
            _ => vec![kept],
        }
    }
}

/// For each structured op that is left after Winograd's rewrite, the node of the plain graph that it comes from.
pub fn origins(
    payload: &Payload,
    composites: &[Composite],
    winograd: Option<Composite>,
) -> Result<Vec<NodeId>, Diagnostic> {
    let module = normalized(payload, composites)?;
    for (id, op) in node_ops(payload.signature.function(&module)?).into_iter().enumerate() {
        op.set_label(&id.to_string());
    }
    if let Some(winograd) = winograd {
        normalize(&module, payload, &[winograd])?;
    }
    let mut origins = Vec::new();
    for op in node_ops(payload.signature.function(&module)?) {
        if op.structure().is_some() {
            let id = op.label().and_then(|label| label.parse().ok());
            origins.push(id.ok_or_else(|| op.error("this op belongs to no layer"))?);
        }
    }
    Ok(origins)
}

/// A copy of the payload in the form that plans with these composites are made for.
fn normalized(payload: &Payload, composites: &[Composite]) -> Result<Module, Diagnostic> {
    let module = payload.staged();
    strip_schedules(&module);
    normalize(&module, payload, composites)?;
    Ok(module)
}

fn normalize(module: &Module, payload: &Payload, composites: &[Composite]) -> Result<(), Diagnostic> {
    let prologue = Source::new(CANDIDATE, schedule::prologue(&payload.signature.name, composites));
    let program = Program { checks: Checks::Run, ..Program::new(payload.source.clone(), Some(prologue)) };
    sched_backend::apply_watched(&program, module, &drop)
}
