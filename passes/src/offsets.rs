//! Makes one factor of signed byte products unsigned, for CPUs whose dot product takes one of each.
//!
//! ```text
//! %s = for k from %s0 { += a[k] * b[k] }   =>   %c = for k from 0        { += 128 * b[k] }
//!                                               %s = for k from %s0 - %c { += (a[k] + 128) * b[k] }
//! ```
//!
//! Both are equal in wrapping arithmetic. The correction `%c` is a copy of the reduction loop. It does not read `a`, so
//! it moves out of the loops that only `a` changes in.

use crate::compare::{Predicate, compare};
use crate::make::{select, with_constant};
use crate::spelled::CombiningKind;
use rustc_hash::FxHashSet;
use sched_ir::{Builder, ForLoop, Module, MultiReduction, Op, Type, Value, ops};

/// Adding this makes any signed byte an unsigned one.
pub(crate) const OFFSET: i64 = 128;
/// How many byte products the instruction adds to each lane.
const GROUP: i64 = 4;
/// The positions of a loop's upper bound and of its first initial value among its operands.
const UPPER: usize = 1;
const INITIAL: usize = 3;

pub(crate) fn unsign_bytes(module: &Module) {
    let mut done = FxHashSet::default();
    for sum in ForLoop::all_in(module.op()) {
        if !done.contains(&sum)
            && let Some(products) = products_in(sum)
            && !products.is_empty()
        {
            done.extend(ForLoop::all_in(sum.op()));
            unsign(sum, products);
        }
    }
}

/// The multiplications in a loop that does nothing but add groups of signed byte products to one vector.
fn products_in(sum: ForLoop) -> Option<Vec<Op>> {
    let body = sum.body();
    let [carried] = sum.carried()[..] else { return None };
    // Follow the sum back from the end of the body to its start.
    let (mut value, mut products) = (body.yielded()[0], Vec::new());
    while value != carried {
        if value.uses().len() != 1 || value.block() != body {
            return None;
        }
        let step = value.def()?;
        if let Some(inner) = ForLoop::of(step) {
            products.extend(products_in(inner)?);
            value = inner.initial_values()[0];
        } else {
            let reduction = MultiReduction::of(step)?;
            products.push(byte_product_of(reduction)?);
            value = reduction.accumulator();
        }
    }
    let is_sum = carried.ty().is_vector() && carried.ty().element() == Type::int(32) && carried.uses().len() == 1;
    let is_pure = |op: &Op| op.operands().iter().all(|operand| !operand.ty().is_memref()) && op.dialect() != "func";
    (is_sum && sum.op().walk().iter().all(is_pure)).then_some(products)
}

/// The multiplication of signed bytes that `reduction` adds up in whole groups, if nothing else uses it.
fn byte_product_of(reduction: MultiReduction) -> Option<Op> {
    let terms = reduction.source();
    let product = terms.def_named(ops::ARITH_MULI)?;
    let shape = terms.ty().static_shape()?;
    let terms_per_lane: i64 = reduction.reduced_axes().into_iter().map(|axis| shape[axis]).product();
    let adds_groups = CombiningKind::of(reduction.op()) == CombiningKind::Add && terms_per_lane % GROUP == 0;
    let is_private = terms.uses().len() == 1 && product.block() == reduction.op().block();
    let is_byte = |factor: &Value| {
        factor.def_named(ops::ARITH_EXTSI).is_some_and(|widen| widen.operand(0).ty().element() == Type::int(8))
    };
    (adds_groups && is_private && product.operands().iter().all(is_byte)).then_some(product)
}

fn unsign(sum: ForLoop, products: Vec<Op>) {
    // Change the factor that the loop around this one changes.
    let is_invariant = |factor| sum.op().parent().is_some_and(|outer| invariant_sources(factor, outer).is_some());
    let side = if is_invariant(products[0].operand(0)) && !is_invariant(products[0].operand(1)) { 1 } else { 0 };

    let builder = Builder::before(sum.op());
    let correction = make_correction(builder, sum, side);
    for product in products {
        let builder = Builder::before(product);
        let bytes = product.operand(side).def().expect("it widens").operand(0);
        let unsigned = with_constant(builder, ops::ARITH_XORI, bytes, -OFFSET);
        product.set_operand(side, builder.cast(ops::ARITH_EXTUI, unsigned, product.result(0).ty()));
    }
    let corrected = builder.apply(ops::ARITH_SUBI, &[sum.initial_values()[0], correction.op().result(0)]);
    sum.op().set_operand(INITIAL, corrected);
    hoist(correction);
}

/// Makes a copy of `sum` that starts from zero, with [`OFFSET`] for the factor at the position `side`.
fn make_correction(builder: Builder, sum: ForLoop, side: usize) -> ForLoop {
    let zero = builder.int(sum.op().result(0).ty(), 0);
    let correction = ForLoop::of(builder.insert(sum.op().detached_copy())).expect("it is a copy");
    correction.op().set_operand(INITIAL, zero);
    for product in products_in(correction).expect("it is a copy") {
        product.set_operand(side, Builder::before(product).int(product.result(0).ty(), OFFSET));
    }
    for op in correction.op().walk().into_iter().skip(1).rev() {
        if !op.results().is_empty() && op.results().iter().all(|result| result.is_unused()) {
            op.erase();
        }
    }
    correction
}

/// The ops in the body of `outer` that `value` is computed from, unless it differs between iterations.
fn invariant_sources(value: Value, outer: Op) -> Option<FxHashSet<Op>> {
    let body = outer.body()?;
    let (mut pending, mut found) = (vec![value], FxHashSet::default());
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
fn hoist(sum: ForLoop) {
    while let Some(outer) = sum.op().parent().and_then(ForLoop::of) {
        let Some(sources) = invariant_sources(sum.op().result(0), outer.op()) else { return };
        if !sources.iter().all(|op| sum.op().contains(*op) || is_cheap(*op)) {
            return;
        }
        for op in outer.body().ops().into_iter().filter(|op| sources.contains(op)) {
            op.move_before(outer.op());
        }
        if outer.op().trip_count().is_none_or(|trips| trips == 0) {
            // It must read nothing if the outer loop does not run.
            let builder = Builder::before(sum.op());
            let runs = compare(builder, outer.lower(), Predicate::Less, outer.upper());
            sum.op().set_operand(UPPER, select(builder, runs, sum.upper(), sum.lower()));
        }
    }
}

fn is_cheap(op: Op) -> bool {
    matches!(
        op.name(),
        ops::ARITH_CONSTANT
            | ops::ARITH_CMPI
            | ops::ARITH_SELECT
            | ops::UB_POISON
            | ops::AFFINE_APPLY
            | ops::AFFINE_MIN
            | ops::TENSOR_EXTRACT_SLICE
            | ops::TENSOR_EXPAND_SHAPE
            | ops::TENSOR_CAST
            | ops::TENSOR_DIM
            | ops::VECTOR_CREATE_MASK
    )
}
