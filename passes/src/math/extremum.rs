//! Takes the greater or lesser of two registers on x86, in fewer instructions than LLVM does.
//!
//! ```text
//! arith.maximumf %x, 0.0   =>   (%x < 0.0 ? 0.0 : %x) + 0.0
//! arith.maxnumf %a, %b     =>   vrangeps %a, %b
//! ```

use super::arithmetic::Math;
use crate::compare::{FloatPredicate, has_nan};
use crate::{llvm, make};
use sched_ir::{Attr, Builder, Op, Type, Value, ops};
use sched_machine::Target;

/// The modes of `vrangeps` that give the lesser and the greater operand with its own sign. Both prefer a number to NaN.
const LESSER: i64 = 4;
const GREATER: i64 = 5;

/// The result of a floating-point minimum or maximum, if there is a better way to it than LLVM's.
pub(super) fn select(op: Op, target: &Target) -> Option<Value> {
    let (builder, a, b) = (Builder::before(op), op.operand(0), op.operand(1));
    let math = Math { builder, ty: op.result(0).ty(), target };
    if op.is(ops::ARITH_MAXIMUMF) && is_positive_zeros(b) {
        if !target.cpu.has("sse2") {
            return None;
        }
        // The addition makes a negative zero positive.
        return Some(math.add(math.when(a, FloatPredicate::Less, 0.0, b, a), 0.0));
    }
    // Against any other constant, LLVM needs just one instruction.
    if !target.cpu.has("avx512dq") || b.constant().is_some() {
        return None;
    }
    let intrinsic = math.avx512("mask.range")?;
    let is_maximum = matches!(op.name(), ops::ARITH_MAXIMUMF | ops::ARITH_MAXNUMF);
    let mode = builder.int(Type::int(32), if is_maximum { GREATER } else { LESSER });
    let operands = [a, b, mode, a, math.all_lanes(), math.usual_rounding()];
    let number = llvm::intrinsic(builder, &intrinsic, &operands, math.ty);
    if matches!(op.name(), ops::ARITH_MAXNUMF | ops::ARITH_MINNUMF) {
        return Some(number);
    }
    Some(make::select(builder, has_nan(builder, a, b), math.number(f64::NAN), number))
}

fn is_positive_zeros(vector: Value) -> bool {
    let element = vector.constant().and_then(Attr::as_splat).and_then(Attr::as_float);
    element.is_some_and(|number| number == 0.0 && number.is_sign_positive())
}
