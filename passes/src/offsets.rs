//! Makes one factor of signed byte products unsigned, for CPUs whose dot product takes one of each.
//!
//! `Σ a b = Σ (a + 128) b - Σ 128 b` holds in wrapping arithmetic. The second sum is a copy of the reduction
//! loop. It does not read `a`, so it moves out of the loops that only `a` changes in.

use crate::compare::signed_less;
use rustc_hash::FxHashSet;
use sched_ir::{Attr, Builder, Module, Op, Type, Value, ops};

pub(super) const OFFSET: i64 = 128;
/// The position of a loop's first carried value among its operands.
const INITIAL: usize = 3;

pub(super) fn unsign_bytes(module: &Module) {
    let mut done = FxHashSet::default();
    for sum in module.op().find_all(ops::SCF_FOR) {
        if !done.contains(&sum) && products(sum).is_some_and(|products| !products.is_empty()) {
            done.extend(sum.find_all(ops::SCF_FOR));
            unsign(sum);
        }
    }
}

/// The multiplications in a loop that does nothing but add groups of signed byte products to one vector.
fn products(sum: Op) -> Option<Vec<Op>> {
    let (body, mut found) = (sum.body()?, Vec::new());
    let ([_, carried], [mut value]) = (<[_; 2]>::try_from(body.args()).ok()?, <[_; 1]>::try_from(body.yielded()).ok()?);
    let is_pure = |op: &Op| op.operands().iter().all(|operand| !operand.ty().is_memref()) && op.dialect() != "func";
    while value != carried {
        let step = value.def().filter(|_| value.uses().len() == 1 && value.block() == body)?;
        if step.is(ops::SCF_FOR) {
            found.extend(products(step)?);
            value = step.operand(INITIAL);
            continue;
        }
        let adds = step.is(ops::VECTOR_MULTI_REDUCTION) && step.attr("kind") == Some(Attr::parse("#vector.kind<add>"));
        let product = step.operands().first()?.def_named(ops::ARITH_MULI).filter(|_| adds)?;
        let shape = product.result(0).ty().static_shape()?;
        let terms: i64 =
            step.ints("reduction_dims").unwrap_or_default().iter().map(|axis| shape[*axis as usize]).product();
        let is_byte = |factor: &Value| {
            factor.def_named(ops::ARITH_EXTSI).is_some_and(|widen| widen.operand(0).ty().element() == Type::int(8))
        };
        let is_own = product.result(0).uses().len() == 1 && product.block() == Some(body);
        (terms % 4 == 0 && is_own && product.operands().iter().all(is_byte)).then(|| found.push(product))?;
        value = step.operand(1);
    }
    let is_sum = carried.ty().is_vector() && carried.ty().element() == Type::int(32) && carried.uses().len() == 1;
    (is_sum && sum.walk().iter().all(is_pure)).then_some(found)
}

fn unsign(sum: Op) {
    let (builder, ty) = (Builder::before(sum), sum.result(0).ty());
    let own = products(sum).expect("the caller checked");
    // Change the factor that the loop around this one changes.
    let steady = |side| sum.parent().is_some_and(|outer| sources(own[0].operand(side), outer).is_some());
    let side = usize::from(steady(0) && !steady(1));
    let zero = builder.int(ty, 0);
    let correction = builder.insert(sum.detached_copy());
    correction.set_operand(INITIAL, zero);
    for product in products(correction).expect("it is a copy") {
        product.set_operand(side, Builder::before(product).int(product.result(0).ty(), OFFSET));
    }
    for op in correction.walk().into_iter().skip(1).rev() {
        if !op.results().is_empty() && op.results().iter().all(|result| result.is_unused()) {
            op.erase();
        }
    }
    for product in own {
        let (builder, bytes) = (Builder::before(product), product.operand(side).def().expect("it widens").operand(0));
        let unsigned = builder.apply(ops::ARITH_XORI, &[bytes, builder.int(bytes.ty(), -OFFSET)]);
        product.set_operand(side, builder.cast(ops::ARITH_EXTUI, unsigned, product.result(0).ty()));
    }
    sum.set_operand(INITIAL, builder.apply(ops::ARITH_SUBI, &[sum.operand(INITIAL), correction.result(0)]));
    hoist(correction);
}

/// The ops in the body of `outer` that `value` is computed from, unless it differs between iterations.
fn sources(value: Value, outer: Op) -> Option<FxHashSet<Op>> {
    let (body, mut pending, mut found) = (outer.body()?, vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        match value.def() {
            None if value.block() == body => return None,
            Some(op) if outer.contains(op) && found.insert(op) => {
                pending.extend(op.walk().into_iter().flat_map(Op::operands));
            }
            _ => {}
        }
    }
    Some(found)
}

/// Moves a loop out of those around it that change nothing which it reads.
fn hoist(sum: Op) {
    let is_cheap = |op: &Op| {
        sum.contains(*op)
            || matches!(op.name(), ops::ARITH_CONSTANT | ops::UB_POISON | ops::AFFINE_APPLY | ops::AFFINE_MIN)
            || matches!(
                op.name(),
                ops::TENSOR_EXTRACT_SLICE | ops::TENSOR_EXPAND_SHAPE | ops::TENSOR_CAST | ops::TENSOR_DIM
            )
            || matches!(op.name(), ops::ARITH_CMPI | ops::ARITH_SELECT | ops::VECTOR_CREATE_MASK)
    };
    while let Some(outer) = sum.parent().filter(|outer| outer.is(ops::SCF_FOR)) {
        let Some(moved) = sources(sum.result(0), outer).filter(|ops| ops.iter().all(is_cheap)) else { return };
        let body = outer.body().expect("a loop has a body").ops();
        body.into_iter().filter(|op| moved.contains(op)).for_each(|op| op.move_before(outer));
        if outer.trip_count().is_none_or(|trips| trips == 0) {
            // It must read nothing if the outer loop does not run.
            let builder = Builder::before(sum);
            let runs = builder.value(ops::ARITH_CMPI, &outer.operands()[..2], Type::int(1), &signed_less());
            let end =
                builder.value(ops::ARITH_SELECT, &[runs, sum.operand(1), sum.operand(0)], sum.operand(1).ty(), &[]);
            sum.set_operand(1, end);
        }
    }
}
