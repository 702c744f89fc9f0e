//! Calls of the C math library, as front ends for C print them.
//!
//! ```text
//! %y = func.call @expf(%x) : (f32) -> f32      =>      %y = math.exp %x : f32
//! ```

use crate::mlir::{Builder, Module, Op, OpName, Type, Value};
use crate::ops;

/// The functions that have an op: their names for `f64`, how many operands they take, and that op.
const WITH_OPS: [(&str, usize, OpName); 37] = [
    ("acos", 1, ops::MATH_ACOS),
    ("acosh", 1, ops::MATH_ACOSH),
    ("asin", 1, ops::MATH_ASIN),
    ("asinh", 1, ops::MATH_ASINH),
    ("atan", 1, ops::MATH_ATAN),
    ("atan2", 2, ops::MATH_ATAN2),
    ("atanh", 1, ops::MATH_ATANH),
    ("cbrt", 1, ops::MATH_CBRT),
    ("ceil", 1, ops::MATH_CEIL),
    ("copysign", 2, ops::MATH_COPYSIGN),
    ("cos", 1, ops::MATH_COS),
    ("cosh", 1, ops::MATH_COSH),
    ("erf", 1, ops::MATH_ERF),
    ("erfc", 1, ops::MATH_ERFC),
    ("exp", 1, ops::MATH_EXP),
    ("exp2", 1, ops::MATH_EXP2),
    ("expm1", 1, ops::MATH_EXPM1),
    ("fabs", 1, ops::MATH_ABSF),
    ("floor", 1, ops::MATH_FLOOR),
    ("fma", 3, ops::MATH_FMA),
    ("fmax", 2, ops::ARITH_MAXNUMF),
    ("fmin", 2, ops::ARITH_MINNUMF),
    ("fmod", 2, ops::ARITH_REMF),
    ("log", 1, ops::MATH_LOG),
    ("log10", 1, ops::MATH_LOG10),
    ("log1p", 1, ops::MATH_LOG1P),
    ("log2", 1, ops::MATH_LOG2),
    ("nearbyint", 1, ops::MATH_ROUNDEVEN),
    ("pow", 2, ops::MATH_POWF),
    ("rint", 1, ops::MATH_ROUNDEVEN),
    ("round", 1, ops::MATH_ROUND),
    ("sin", 1, ops::MATH_SIN),
    ("sinh", 1, ops::MATH_SINH),
    ("sqrt", 1, ops::MATH_SQRT),
    ("tan", 1, ops::MATH_TAN),
    ("tanh", 1, ops::MATH_TANH),
    ("trunc", 1, ops::MATH_TRUNC),
];

/// The functions that have no op, and so stay calls. The letters give the types of the result and the operands:
/// `f` is the float, `i` an `int`, and `l` a `long`.
const WITHOUT_OPS: [(&str, &str); 18] = [
    ("exp10", "ff"),
    ("fdim", "fff"),
    ("hypot", "fff"),
    ("ilogb", "if"),
    ("j0", "ff"),
    ("j1", "ff"),
    ("ldexp", "ffi"),
    ("lgamma", "ff"),
    ("llround", "lf"),
    ("logb", "ff"),
    ("lrint", "lf"),
    ("lround", "lf"),
    ("nextafter", "fff"),
    ("remainder", "fff"),
    ("scalbn", "ffi"),
    ("tgamma", "ff"),
    ("y0", "ff"),
    ("y1", "ff"),
];

/// Whether `call` is of the library's function `stem`, in either precision, with these types.
fn is_call_of(call: Op, stem: &str, types: &str) -> bool {
    let float = match call.text("callee").and_then(|name| name.strip_prefix(stem)) {
        Some("") => Type::f64(),
        Some("f") => Type::f32(),
        _ => return false,
    };
    let wanted = types.chars().map(|letter| match letter {
        'i' => Type::int(32),
        'l' => Type::int(64),
        _ => float,
    });
    let found = call.results().into_iter().chain(call.operands()).map(Value::ty);
    call.results().len() == 1 && found.eq(wanted) && call.callee().is_some_and(|callee| callee.body().is_none())
}

fn is_call(op: Op) -> bool {
    matches!(op.name(), ops::FUNC_CALL | ops::LLVM_CALL)
}

/// The op that computes the same as this call.
pub(crate) fn op_for(call: Op) -> Option<OpName> {
    if !is_call(call) {
        return None;
    }
    WITH_OPS
        .into_iter()
        .find(|(stem, operands, _)| is_call_of(call, stem, &"ffff"[..=*operands]))
        .map(|(.., name)| name)
}

/// Whether `op` calls the C math library, and so does nothing but compute its result.
pub fn is_math_call(op: Op) -> bool {
    is_call(op) && (op_for(op).is_some() || WITHOUT_OPS.iter().any(|(stem, types)| is_call_of(op, stem, types)))
}

/// Replaces the calls that have an op.
pub fn replace_calls(module: &Module) {
    for (call, name) in module.op().walk().into_iter().filter_map(|op| Some((op, op_for(op)?))) {
        call.replace_with(&[Builder::before(call).apply(name, &call.operands())]);
    }
}
