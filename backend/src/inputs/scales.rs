//! Shrinks random weights, so that a sum of products is about as large as one of its other factors.
//!
//! Trained weights are like that. With larger ones each layer magnifies the roundings of the one before, and a `tanh` or a
//! softmax is so flat that it hides a wrong term.

use super::style::Style;
use sched_ir::body::combiner;
use sched_ir::memory::is_view;
use sched_ir::{Op, Signature, Value, ops};

/// A factor for each argument of `function`: a power of two, and at most 1.
pub(super) fn of_arguments(function: Op, signature: &Signature, style: Style) -> Vec<f64> {
    let mut scales = vec![1.0_f64; signature.inputs().count()];
    let mut numbers = signature.numbers(function);
    for op in function.walk() {
        let Some(structure) = op.structure() else { continue };
        let Some(product) = summed_product(op) else { continue };
        let factors = product.operands().into_iter().map(unwidened);
        let elements = factors.filter(|factor| factor.is_argument_of(op));
        let arguments =
            elements.filter_map(|element| argument_behind(structure.operands[element.position()], function));
        // Weights usually follow the data that they are applied to.
        let Some(weights) = arguments.max() else { continue };
        let extents = numbers.extents(&structure);
        let terms: f64 = structure.reduction_loops().map(|dim| extents[dim].unwrap_or(1) as f64).product();
        // Numbers from -1 to 1 have a variance of a third. Positive ones add up instead of cancelling.
        let scale = if style == Style::Positive { 1.0 / terms } else { (3.0 / terms).sqrt() };
        scales[weights] = scales[weights].min(scale.log2().floor().exp2());
    }
    scales
}

/// The `arith.mulf` whose results the structured op `op` adds up.
fn summed_product(op: Op) -> Option<Op> {
    let (sum, term) = combiner(op, 0)?;
    if sum.is(ops::ARITH_ADDF) { unwidened(term).def_named(ops::ARITH_MULF) } else { None }
}

/// The operand of the `arith.extf` that gives `value`, or else `value` itself.
pub(super) fn unwidened(value: Value) -> Value {
    value.def_named(ops::ARITH_EXTF).map_or(value, |cast| cast.operand(0))
}

/// The position of the argument whose elements `array` holds, perhaps moved about or cast.
fn argument_behind(array: Value, function: Op) -> Option<usize> {
    let Some(op) = array.def() else {
        return array.is_argument_of(function).then(|| array.position());
    };
    let only_moves = match op.structure() {
        Some(structure) => {
            let body = op.body()?.ops_before_terminator();
            structure.input_count == 1
                && body.iter().all(|inner| matches!(inner.name(), ops::ARITH_EXTF | ops::ARITH_TRUNCF))
        }
        None => is_view(op) || (matches!(op.dialect(), "tensor" | "linalg") && !op.operands().is_empty()),
    };
    if only_moves { argument_behind(op.operand(0), function) } else { None }
}
