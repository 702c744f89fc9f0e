//! Short descriptions of handles and payloads, for following a schedule step by step.

use crate::names::Names;
use sched_ir::state::{Entity, State, consumed_operands};
use sched_ir::{Mixed, Op, Place, Value, ops};
use serde::{Deserialize, Serialize};
use std::fmt::Write;

/// How many of a handle's payloads are described.
const SHOWN: usize = 8;

/// A transform op that is about to run, or has just run.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// The transform op.
    pub op: Op,
    /// Its position among all steps that have begun, from 1.
    pub number: usize,
    /// How many steps are running around it.
    pub depth: usize,
    /// Whether it works on a copy that `transform.alternatives` may yet discard.
    pub tentative: bool,
    /// The op that the whole schedule applies to.
    pub root: Op,
    pub(crate) state: &'a State,
    pub(crate) names: Names<'a>,
}

/// A handle, and what it points to at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HandleSummary {
    /// Its name in the schedule.
    pub name: String,
    /// How many ops, values or parameters it points to.
    pub count: usize,
    /// The first few ops, values or parameters that it points to.
    pub payload: Vec<PayloadSummary>,
}

/// An op, value or parameter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PayloadSummary {
    /// A short description, as in `linalg.matmul 8x32x128`.
    pub what: String,
    /// Where in the payload's file it comes from.
    pub place: Option<Place>,
}

impl Step<'_> {
    /// The operands that the step consumes, if `consumed` is set, or else those that it only reads. Ask before it runs.
    pub fn operands(&self, consumed: bool) -> Vec<HandleSummary> {
        let positions = consumed_operands(self.op);
        let chosen =
            self.op.operands().into_iter().enumerate().filter(|(position, _)| positions.contains(position) == consumed);
        chosen.map(|(_, handle)| self.summary(handle)).collect()
    }

    /// The handles that the step has made.
    pub fn results(&self) -> Vec<HandleSummary> {
        self.op.results().into_iter().map(|handle| self.summary(handle)).collect()
    }

    fn summary(&self, handle: Value) -> HandleSummary {
        let entities = self.state.get(handle);
        let payload = entities.iter().take(SHOWN).map(|entity| match entity {
            Entity::Op(op) => PayloadSummary { what: headline(*op), place: op.place() },
            Entity::Value(value) => PayloadSummary { what: format!("value of {}", value.ty()), place: value.place() },
            Entity::Param(parameter) => PayloadSummary { what: parameter.to_string(), place: None },
        });
        HandleSummary {
            name: self.names.of(handle).trim_matches('`').to_owned(),
            count: entities.len(),
            payload: payload.collect(),
        }
    }
}

/// An op's name, with its sizes or ranges.
fn headline(op: Op) -> String {
    let number = |number: Option<i64>| number.map_or("?".to_owned(), |number| number.to_string());
    let ranges = op.loop_ranges().into_iter().map(|range| {
        let [lower, upper, step] = range.map(|bound| number(Mixed::constant(bound)));
        if step == "1" { format!("{lower}..{upper}") } else { format!("{lower}..{upper} step {step}") }
    });
    let shaped = || {
        op.results().into_iter().chain(op.operands()).map(|value| value.ty().shape()).find(|shape| !shape.is_empty())
    };
    let sizes = || op.structure().map(|structure| structure.extents()).or_else(shaped).unwrap_or_default();
    let detail = match op.symbol_name() {
        Some(name) => format!("@{name}"),
        None if ranges.len() > 0 => ranges.collect::<Vec<_>>().join(", "),
        None => sizes().into_iter().map(number).collect::<Vec<_>>().join("x"),
    };
    format!("{} {detail}", op.name()).trim_end().to_owned()
}

/// The loops of a payload and the work in them, one op to a line, without the index arithmetic and the slices.
pub fn loop_nest(root: Op) -> String {
    let (mut all, mut text) = (Vec::new(), String::new());
    nest_lines(root, 0, &mut all);
    for (line, count) in all {
        let _ = if count == 1 { writeln!(text, "{line}") } else { writeln!(text, "{line}, {count} times") };
    }
    text
}

/// Appends the lines for `op` and all that it holds, each with how many times in a row it occurs.
fn nest_lines(op: Op, depth: usize, lines: &mut Vec<(String, usize)>) {
    let line = || format!("{}{}", "  ".repeat(depth), headline(op));
    if is_work(op) {
        let line = line();
        match lines.last_mut() {
            Some((last, count)) if *last == line => *count += 1,
            _ => lines.push((line, 1)),
        }
        return;
    }
    if op.dialect() == "transform" {
        return;
    }
    let is_transparent = matches!(op.dialect(), "builtin" | "vector") || op.is(ops::SCF_FORALL_IN_PARALLEL);
    let is_shown = !op.blocks().is_empty() && !is_transparent;
    if is_shown {
        lines.push((line(), 1));
    }
    for inner in op.blocks().into_iter().flat_map(|block| block.ops()) {
        nest_lines(inner, depth + usize::from(is_shown), lines);
    }
}

/// Whether an op computes or moves data, as opposed to indices and views.
fn is_work(op: Op) -> bool {
    let on_vectors = op.results().first().is_some_and(|result| result.ty().is_vector())
        && op.operands().len() > 1
        && op.dialect() != "scf";
    let moves_data = matches!(
        op.name(),
        ops::TENSOR_PAD
            | ops::MEMREF_COPY
            | ops::MEMREF_ALLOC
            | ops::MEMREF_STORE
            | ops::AFFINE_STORE
            | ops::FUNC_CALL
            | ops::VECTOR_TRANSFER_WRITE
    );
    moves_data || on_vectors || (op.dialect() == "linalg" && !op.is(ops::LINALG_YIELD))
}
