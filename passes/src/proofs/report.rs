//! Lists the boundary checks that stay in a kernel, each with the fact that would remove it.

use super::search::{is_check, prove};
use crate::entry::Ranges;
use sched_ir::{Dim, Op, Place, ops};
use serde::{Deserialize, Serialize};

/// A boundary check that could not be proved needless.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundaryCheck {
    /// The op of the payload that it came from.
    pub place: Option<Place>,
    /// What it is.
    pub check: String,
    /// How many loops stand around it.
    pub depth: usize,
    /// The fact that would remove it.
    pub needs: String,
}

/// The checks in `kernel`, each listed once.
pub(crate) fn remaining(kernel: Op, ranges: &Ranges) -> Vec<BoundaryCheck> {
    let mut checks = Vec::new();
    for op in kernel.walk().into_iter().filter(|op| is_check(*op)) {
        let Some((check, general_remedy)) = describe(op) else { continue };
        let depth = op.ancestors().filter(|outer| !outer.loop_ranges().is_empty()).count();
        let needs = match helpful_multiple(op, ranges) {
            Some(dim) => format!("size {}.{} is a multiple of {}: `--dim {dim}`", dim.argument, dim.axis, dim.multiple),
            None => general_remedy.to_owned(),
        };
        let found = BoundaryCheck { place: op.place(), check, depth, needs };
        if !checks.contains(&found) {
            checks.push(found);
        }
    }
    checks
}

/// What a check is and what removes its kind, if it is worth a mention.
fn describe(op: Op) -> Option<(String, &'static str)> {
    Some(match op.name() {
        ops::AFFINE_MIN | ops::AFFINE_MAX => {
            ("a tile that may be cut short".to_owned(), "the tile's size divides its loop")
        }
        ops::VECTOR_CREATE_MASK => (format!("a mask of {}", op.result(0).ty()), "the vector's size divides its loop"),
        ops::VECTOR_TRANSFER_READ | ops::VECTOR_TRANSFER_WRITE => {
            ("a vector that may pass its array's end".to_owned(), "the vector's size divides its axis")
        }
        ops::ARITH_CMPI if op.operand(0).ty().is_index() => {
            ("a comparison of indices".to_owned(), "the ranges of its operands do not overlap")
        }
        _ => return None,
    })
}

/// The multiples of one size under which a check is needless. This tries the steps of the loops around the check, and
/// the sizes of its vector.
fn helpful_multiple(op: Op, ranges: &Ranges) -> Option<Dim> {
    let steps = op.ancestors().flat_map(Op::loop_ranges).filter_map(|[_, _, step]| step.constant());
    let sizes = op.results().into_iter().flat_map(|result| result.ty().shape()).flatten();
    let mut multiples: Vec<_> = steps.chain(sizes).filter(|multiple| *multiple > 1).collect();
    multiples.sort_unstable();
    for multiple in multiples {
        for (position, (_, dim)) in ranges.iter().enumerate() {
            let Some(narrowed) = (Dim { multiple, ..*dim }).within(dim.low, dim.high) else { continue };
            let mut supposed = ranges.to_vec();
            supposed[position].1 = narrowed;
            if prove(op, &supposed).is_some() {
                return Some(narrowed);
            }
        }
    }
    None
}
