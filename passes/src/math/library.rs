//! Calls the C library for a `math` function, one lane at a time.
//!
//! ```text
//! math.cbrt %x : vector<2xf32>   =>   [cbrtf(%x[0]), cbrtf(%x[1])]
//! ```

use crate::llvm;
use crate::make::select;
use crate::shapes::element_count;
use sched_ir::{Attr, Builder, OpName, Value, ops};

/// Computes the op `name` on `f32` or `f64` operands.
pub(super) fn call(builder: Builder, name: OpName, operands: &[Value]) -> Value {
    let ty = operands[0].ty();
    let element = ty.element();
    let stem = if name == ops::MATH_POWF { "pow" } else { name.trim_start_matches("math.") };
    let symbol = format!("{stem}{}", if element.bits() == Some(32) { "f" } else { "" });
    let holder = builder.block().parent().expect("the block stands in an op");
    let module = holder.ancestors().last().unwrap_or(holder);
    let call = |scalars: &[Value]| llvm::call_external(module, builder, &symbol, scalars, element);
    if !ty.is_vector() {
        return call(operands);
    }
    let types = vec![element; element_count(operands[0]) as usize];
    let lanes_of = |vector: &Value| builder.op(ops::VECTOR_TO_ELEMENTS, &[*vector], &types, &[]).results();
    let operand_lanes: Vec<_> = operands.iter().map(lanes_of).collect();
    let call_at = |lane: usize| call(&Vec::from_iter(operand_lanes.iter().map(|lanes| lanes[lane])));
    let results: Vec<_> = (0..types.len()).map(call_at).collect();
    builder.value(ops::VECTOR_FROM_ELEMENTS, &results, ty, &[])
}

/// The op `name` of `x` in the lanes where `is_rare` holds, and `usual` in the others. A branch skips the calls if
/// there is no such lane.
pub(super) fn call_where(builder: Builder, is_rare: Value, name: OpName, x: Value, usual: Value) -> Value {
    let has_rare = or_of_lanes(builder, is_rare);
    let unlikely =
        llvm::intrinsic(builder, "llvm.expect.i1", &[has_rare, builder.int(has_rare.ty(), 0)], has_rare.ty());
    let mend = |builder| vec![select(builder, is_rare, call(builder, name, &[x]), usual)];
    builder.if_else(unlikely, &[usual], mend).result(0)
}

/// The bitwise or of all lanes of an integer scalar or a vector of one axis. It is safe to branch on, even if a lane
/// past the end of an array holds poison.
pub(super) fn or_of_lanes(builder: Builder, integers: Value) -> Value {
    let frozen = builder.apply(ops::LLVM_FREEZE, &[integers]);
    if !frozen.ty().is_vector() {
        return frozen;
    }
    builder.value(ops::VECTOR_REDUCTION, &[frozen], frozen.ty().element(), &[("kind", Attr::parse("#vector.kind<or>"))])
}
