//! Where a tensor is inserted into a filled one, as a pad is, fills only the border around it.
//!
//! ```text
//! %f = linalg.fill outs(tensor<10xf32>)           %i = tensor.insert_slice %x into %empty[1] [8]
//! %p = tensor.insert_slice %x into %f[1] [8]  =>  %p = %i, with a linalg.fill of [0] [1] and of [9] [1]
//! ```

use crate::make::assign;
use sched_ir::{Builder, Mixed, Module, Op, OpName, ops};

const ZERO: Mixed = Mixed::Static(0);

pub(super) fn fill_borders(module: &Module) {
    for insertion in module.op().find_all(ops::TENSOR_INSERT_SLICE) {
        let Some(fill) = insertion.operand(1).def_named(ops::LINALG_FILL) else { continue };
        let ranges = insertion.slice_ranges();
        let keeps_rank = insertion.operand(0).ty().shape().len() == ranges.len();
        let skips_nothing = ranges.iter().all(|[_, _, step]| *step == Mixed::Static(1));
        let needs_no_cast = fill.operand(0).ty() == insertion.result(0).ty().element();
        if keeps_rank && skips_nothing && needs_no_cast {
            fill_around(insertion, fill);
        }
    }
}

fn fill_around(insertion: Op, fill: Op) {
    let (builder, ty) = (Builder::before(insertion), insertion.result(0).ty());
    let empty = match ty.static_shape() {
        Some(_) => builder.value(ops::TENSOR_EMPTY, &[], ty, &[]),
        None => fill.operand(1),
    };
    let (low, inner): (Vec<_>, Vec<_>) =
        insertion.slice_ranges().into_iter().map(|[offset, size, _]| (offset, size)).unzip();
    let rank = low.len();
    let shape: Vec<_> = (0..rank).map(|axis| builder.size(empty, axis)).collect();
    let mut padded = builder.slice(&[insertion.operand(0), empty], &low, &inner);
    for axis in 0..rank {
        let end = combine(builder, ops::ARITH_ADDI, |a, b| a + b, [low[axis], inner[axis]]);
        let high = combine(builder, ops::ARITH_SUBI, |a, b| a - b, [shape[axis], end]);
        for (start, size) in [(ZERO, low[axis]), (end, high)] {
            if size == ZERO {
                continue;
            }
            // The borders of the earlier axes have filled the corners.
            let offsets = [&low[..axis], &[start], &vec![ZERO; rank - axis - 1]].concat();
            let sizes = [&inner[..axis], &[size], &shape[axis + 1..]].concat();
            let border = builder.slice(&[padded], &offsets, &sizes);
            let filled = assign(builder, ops::LINALG_FILL, fill.operand(0), border);
            padded = builder.slice(&[filled.result(0), padded], &offsets, &sizes);
        }
    }
    insertion.replace_with(&[padded]);
    if fill.result(0).is_unused() {
        fill.erase();
    }
}

/// Makes the op `name` on two indices. If both are static, `fold` computes it instead.
fn combine(builder: Builder, name: OpName, fold: fn(i64, i64) -> i64, pair: [Mixed; 2]) -> Mixed {
    match pair {
        [Mixed::Static(left), Mixed::Static(right)] => Mixed::Static(fold(left, right)),
        _ => Mixed::Dynamic(builder.apply(name, &pair.map(|index| index.materialize(builder)))),
    }
}
