//! The layers of a large function, as subjects of searches of their own.

use super::subject::Subject;
use super::task::Winner;
use crate::measure::Caches;
use crate::records::{LayerTime, PAYLOAD};
use sched_interpreter::Program;
use sched_ir::Source;
use sched_planner::graph::layers::Layers;
use std::path::Path;

/// A subject for each kind of layer, with a folder inside the function's.
pub fn subjects(layers: &Layers, function_folder: &Path, caches: Caches) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for (position, kind) in layers.kinds.iter().enumerate() {
        let folder = function_folder.join(folder_name(position));
        let payload = Source::new(folder.join(PAYLOAD).display().to_string(), kind.payload.text());
        let copies = layers.copies(position).count() as f64;
        let share = (copies * kind.work).sqrt();
        subjects.push(Subject { program: Program::new(payload, None), folder, caches, copies: Some(copies), share });
    }
    subjects
}

fn folder_name(kind: usize) -> String {
    format!("layer_{}", kind + 1)
}

/// What the summary says of each kind of layer, given the winner of each.
pub fn times(layers: &Layers, winners: &[Winner]) -> Vec<LayerTime> {
    let time = |(kind, winner): (usize, &Winner)| LayerTime {
        folder: folder_name(kind),
        names: layers.copies(kind).map(|layer| layer.label.clone()).collect(),
        seconds: winner.seconds,
        operations: winner.operations,
    };
    winners.iter().enumerate().map(time).collect()
}
