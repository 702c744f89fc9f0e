//! Calls of the C math library, as front ends for C print them.

use crate::mlir::{Builder, Module, Op};

/// The functions that have an op: their names for `f64`, how many operands they take, and that op.
const WITH_OPS: [(&str, usize, &str); 37] = [
    ("acos", 1, "math.acos"),
    ("acosh", 1, "math.acosh"),
    ("asin", 1, "math.asin"),
    ("asinh", 1, "math.asinh"),
    ("atan", 1, "math.atan"),
    ("atan2", 2, "math.atan2"),
    ("atanh", 1, "math.atanh"),
    ("cbrt", 1, "math.cbrt"),
    ("ceil", 1, "math.ceil"),
    ("copysign", 2, "math.copysign"),
    ("cos", 1, "math.cos"),
    ("cosh", 1, "math.cosh"),
    ("erf", 1, "math.erf"),
    ("erfc", 1, "math.erfc"),
    ("exp", 1, "math.exp"),
    ("exp2", 1, "math.exp2"),
    ("expm1", 1, "math.expm1"),
    ("fabs", 1, "math.absf"),
    ("floor", 1, "math.floor"),
    ("fma", 3, "math.fma"),
    ("fmax", 2, "arith.maxnumf"),
    ("fmin", 2, "arith.minnumf"),
    ("fmod", 2, "arith.remf"),
    ("log", 1, "math.log"),
    ("log10", 1, "math.log10"),
    ("log1p", 1, "math.log1p"),
    ("log2", 1, "math.log2"),
    ("nearbyint", 1, "math.roundeven"),
    ("pow", 2, "math.powf"),
    ("rint", 1, "math.roundeven"),
    ("round", 1, "math.round"),
    ("sin", 1, "math.sin"),
    ("sinh", 1, "math.sinh"),
    ("sqrt", 1, "math.sqrt"),
    ("tan", 1, "math.tan"),
    ("tanh", 1, "math.tanh"),
    ("trunc", 1, "math.trunc"),
];

/// The others, which stay calls. In the types of the result and the operands, `f` is the float, `i` an `int`, `l` a `long`.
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
        Some("") => "f64",
        Some("f") => "f32",
        _ => return false,
    };
    let wanted = types.chars().map(|letter| match letter {
        'i' => "i32",
        'l' => "i64",
        _ => float,
    });
    let found = call.results().into_iter().chain(call.operands()).map(|value| value.ty().to_string());
    call.results().len() == 1 && found.eq(wanted) && call.callee().is_some_and(|callee| callee.body().is_none())
}

fn is_call(op: Op) -> bool {
    matches!(op.name(), "func.call" | "llvm.call")
}

/// The op that computes the same as this call.
pub fn op_for(call: Op) -> Option<&'static str> {
    let mut rows = WITH_OPS.into_iter().filter(|_| is_call(call));
    rows.find(|(stem, operands, _)| is_call_of(call, stem, &"ffff"[..=*operands])).map(|(.., name)| name)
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
