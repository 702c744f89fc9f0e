//! Each `arith` op, with what it gives in plain Rust.

use super::numbers::{FLOATS, INTEGERS, Number, ROUNDINGS, Type, cast_edges, edges, width};

/// Some ops that compute `%r` from `%a`, `%b` and `%c`.
pub struct Case {
    pub text: String,
    /// Operands on which they are defined, each with the results that are right.
    pub rows: Vec<(Vec<Number>, Vec<Number>)>,
}

impl Case {
    /// Tries all combinations of `operands`. Where the ops are undefined, `results` gives none.
    pub fn new<Results: IntoIterator<Item = Number>>(
        text: String,
        operands: &[Vec<Number>],
        results: impl Fn(&[Number]) -> Results,
    ) -> Case {
        let combinations = operands.iter().fold(vec![Vec::new()], |starts, values| {
            starts.iter().flat_map(|start| values.iter().map(move |value| [&start[..], &[*value]].concat())).collect()
        });
        let row = |operands: Vec<Number>| {
            let results = Vec::from_iter(results(&operands));
            (!results.is_empty()).then_some((operands, results))
        };
        Case { text, rows: combinations.into_iter().filter_map(row).collect() }
    }
}

type IntegerOp = fn(Number, Number) -> Option<i128>;

fn as_signed(ty: Type, value: i128) -> Option<i128> {
    (Number::wrapped(ty, value).signed() == value).then_some(value)
}

fn as_unsigned(ty: Type, value: i128) -> Option<i128> {
    (Number::wrapped(ty, value).unsigned() == value).then_some(value)
}

fn shift(by: Number) -> Option<u32> {
    (by.bits < width(by.ty).into()).then_some(by.bits as u32)
}

fn floor(a: i128, b: i128) -> Option<i128> {
    (a * b.signum()).checked_div_euclid(b.abs())
}

/// The ops that can also combine the terms of a reduction.
pub const INTEGER_COMBINERS: [(&str, IntegerOp); 9] = [
    ("addi %a, %b", |a, b| Some(a.signed() + b.signed())),
    ("muli %a, %b", |a, b| Some(a.signed() * b.signed())),
    ("andi %a, %b", |a, b| Some(a.signed() & b.signed())),
    ("ori %a, %b", |a, b| Some(a.signed() | b.signed())),
    ("xori %a, %b", |a, b| Some(a.signed() ^ b.signed())),
    ("maxsi %a, %b", |a, b| Some(a.signed().max(b.signed()))),
    ("minsi %a, %b", |a, b| Some(a.signed().min(b.signed()))),
    ("maxui %a, %b", |a, b| Some(a.unsigned().max(b.unsigned()))),
    ("minui %a, %b", |a, b| Some(a.unsigned().min(b.unsigned()))),
];

pub const DIVISIONS: [(&str, IntegerOp); 7] = [
    ("divsi %a, %b", |a, b| as_signed(a.ty, a.signed().checked_div(b.signed())?)),
    ("divui %a, %b", |a, b| a.unsigned().checked_div(b.unsigned())),
    ("remsi %a, %b", |a, b| a.signed().checked_rem(b.signed())),
    ("remui %a, %b", |a, b| a.unsigned().checked_rem(b.unsigned())),
    ("floordivsi %a, %b", |a, b| as_signed(a.ty, floor(a.signed(), b.signed())?)),
    ("ceildivsi %a, %b", |a, b| as_signed(a.ty, -floor(-a.signed(), b.signed())?)),
    ("ceildivui %a, %b", |a, b| Some(-floor(-a.unsigned(), b.unsigned())?)),
];

const OTHER_INTEGER_OPS: [(&str, IntegerOp); 16] = [
    ("subi %a, %b", |a, b| Some(a.signed() - b.signed())),
    ("shli %a, %b", |a, b| Some(a.signed() << shift(b)?)),
    ("shrsi %a, %b", |a, b| Some(a.signed() >> shift(b)?)),
    ("shrui %a, %b", |a, b| Some(a.unsigned() >> shift(b)?)),
    ("addi %a, %b overflow<nsw>", |a, b| as_signed(a.ty, a.signed() + b.signed())),
    ("addi %a, %b overflow<nuw>", |a, b| as_unsigned(a.ty, a.unsigned() + b.unsigned())),
    ("subi %a, %b overflow<nsw>", |a, b| as_signed(a.ty, a.signed() - b.signed())),
    ("subi %a, %b overflow<nuw>", |a, b| as_unsigned(a.ty, a.unsigned() - b.unsigned())),
    ("muli %a, %b overflow<nsw>", |a, b| as_signed(a.ty, a.signed() * b.signed())),
    ("muli %a, %b overflow<nuw>", |a, b| as_unsigned(a.ty, a.unsigned().checked_mul(b.unsigned())?)),
    ("shli %a, %b overflow<nsw>", |a, b| as_signed(a.ty, a.signed() << shift(b)?)),
    ("shli %a, %b overflow<nuw>", |a, b| as_unsigned(a.ty, a.unsigned() << shift(b)?)),
    ("divsi %a, %b exact", |a, b| DIVISIONS[0].1(a, b).filter(|whole| whole * b.signed() == a.signed())),
    ("divui %a, %b exact", |a, b| DIVISIONS[1].1(a, b).filter(|whole| whole * b.unsigned() == a.unsigned())),
    ("shrsi %a, %b exact", |a, b| Some(a.signed() >> shift(b)?).filter(|whole| whole << b.bits == a.signed())),
    ("shrui %a, %b exact", |a, b| Some(a.unsigned() >> shift(b)?).filter(|whole| whole << b.bits == a.unsigned())),
];

fn truth(holds: bool) -> Option<Number> {
    Some(Number::wrapped("i1", holds.into()))
}

fn select(ty: Type) -> Case {
    let operands = [edges("i1"), edges(ty), edges(ty).into_iter().step_by(3).collect()];
    Case::new(format!("%r = arith.select %a, %b, %c : {ty}"), &operands, |x| Some(x[2 - x[0].bits as usize]))
}

pub fn integer_ops(ty: Type) -> Vec<Case> {
    let (pairs, mut cases) = ([edges(ty), edges(ty)], vec![select(ty)]);
    for (op, compute) in INTEGER_COMBINERS.iter().chain(&DIVISIONS).chain(&OTHER_INTEGER_OPS) {
        let result = |x: &[Number]| Some(Number::wrapped(ty, compute(x[0], x[1])?));
        cases.push(Case::new(format!("%r = arith.{op} : {ty}"), &pairs, result));
    }
    for predicate in ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"] {
        let read = if predicate.starts_with('u') { Number::unsigned } else { Number::signed };
        let result = |x: &[Number]| truth(holds(predicate, read(x[0]).cmp(&read(x[1]))));
        cases.push(Case::new(format!("%r = arith.cmpi {predicate}, %a, %b : {ty}"), &pairs, result));
    }
    cases
}

/// A constant divisor gets other instructions.
pub fn divisions_by_constants(ty: Type) -> Vec<Case> {
    let case = |(op, compute): &(&str, IntegerOp), divisor: i128| {
        let text = format!("%k = arith.constant {divisor} : {ty}\n%r = arith.{} : {ty}", op.replace("%b", "%k"));
        Case::new(text, &[edges(ty)], |x| Some(Number::wrapped(ty, compute(x[0], Number::wrapped(ty, divisor))?)))
    };
    DIVISIONS.iter().flat_map(|division| [-1, 4, -7].map(|divisor| case(division, divisor))).collect()
}

fn holds(predicate: &str, order: std::cmp::Ordering) -> bool {
    match &predicate[predicate.len() - 2..] {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => matches!(predicate, "ord" | "true"),
    }
}

/// The ops with two results.
pub fn extended_ops(ty: Type) -> Vec<Case> {
    let ops: [(_, _, IntegerOp); 3] = [
        ("addui_extended", "i1", |a, b| Some(a.unsigned() + b.unsigned())),
        ("mulsi_extended", ty, |a, b| Some(a.signed() * b.signed())),
        ("mului_extended", ty, |a, b| Some(a.unsigned().wrapping_mul(b.unsigned()))),
    ];
    let mut cases = Vec::new();
    for (op, high, compute) in ops {
        let types = if op.starts_with("add") { format!("{ty}, i1") } else { ty.to_owned() };
        for (results, part, from) in [("%r, %high", ty, 0), ("%low, %r", high, width(ty))] {
            let result = |x: &[Number]| Some(Number::wrapped(part, compute(x[0], x[1])? >> from));
            cases.push(Case::new(format!("{results} = arith.{op} %a, %b : {types}"), &[edges(ty), edges(ty)], result));
        }
    }
    cases
}

/// Gives each result that is right. An `f64` has so many digits that rounding it again does no harm.
type FloatOp = fn(f64, f64) -> Vec<f64>;

pub const FLOAT_COMBINERS: [(&str, FloatOp); 6] = [
    ("addf", |a, b| vec![a + b]),
    ("mulf", |a, b| vec![a * b]),
    ("maximumf", |a, b| vec![if a.is_nan() || !b.is_nan() && a.total_cmp(&b).is_gt() { a } else { b }]),
    ("minimumf", |a, b| vec![if a.is_nan() || !b.is_nan() && a.total_cmp(&b).is_lt() { a } else { b }]),
    ("maxnumf", |a, b| if a == b { vec![a, b] } else { vec![a.max(b)] }),
    ("minnumf", |a, b| if a == b { vec![a, b] } else { vec![a.min(b)] }),
];

const OTHER_FLOAT_OPS: [(&str, FloatOp); 3] =
    [("subf", |a, b| vec![a - b]), ("divf", |a, b| vec![a / b]), ("remf", |a, b| vec![a % b])];

pub fn float_ops(ty: Type) -> Vec<Case> {
    let (pairs, round) = ([edges(ty), edges(ty)], |value| Number::nearest(ty, value));
    let negation = Case::new(format!("%r = arith.negf %a : {ty}"), &pairs[..1], |x| Some(round(-x[0].float())));
    let mut cases = vec![select(ty), negation];
    for (op, compute) in FLOAT_COMBINERS.iter().chain(&OTHER_FLOAT_OPS) {
        let results = |a: Number, b: f64| compute(a.float(), b).into_iter().map(round);
        cases.push(Case::new(format!("%r = arith.{op} %a, %b : {ty}"), &pairs, |x| results(x[0], x[1].float())));
        for constant in [0.0, -0.0, 2.0] {
            let text = format!("%k = arith.constant {constant:?} : {ty}\n%r = arith.{op} %a, %k : {ty}");
            cases.push(Case::new(text, &pairs[..1], |x| results(x[0], constant)));
        }
    }
    for predicate in "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split(' ') {
        let unordered = predicate.starts_with(['u', 't']);
        let result =
            |x: &[Number]| truth(x[0].float().partial_cmp(&x[1].float()).map_or(unordered, |by| holds(predicate, by)));
        cases.push(Case::new(format!("%r = arith.cmpf {predicate}, %a, %b : {ty}"), &pairs, result));
    }
    cases
}

/// Each op has flags, and the one after it has none, so it must still heed NaN, infinities and the sign of zero.
pub fn flagged_ops(ty: Type) -> Vec<Case> {
    let (round, mut cases) = (|value| Number::nearest(ty, value), Vec::new());
    let plain = [0.5, -1.5, 2.0, 3.0].map(round).to_vec();
    for flags in ["fast", "nnan,ninf", "nsz", "reassoc,contract"] {
        for (op, compute) in FLOAT_COMBINERS.iter().chain(&OTHER_FLOAT_OPS) {
            let text = format!(
                "%t = arith.mulf %a, %b fastmath<{flags}> : {ty}\n%u = arith.subf %t, %t : {ty}
                 %r = arith.{op} %c, %u : {ty}"
            );
            let results = |x: &[Number]| compute(x[2].float(), 0.0).into_iter().map(round);
            cases.push(Case::new(text, &[plain.clone(), plain.clone(), edges(ty)], results));
        }
    }
    for (op, compute) in FLOAT_COMBINERS.iter().chain(&OTHER_FLOAT_OPS) {
        let results = |x: &[Number]| compute(x[0].float(), x[1].float()).into_iter().map(round);
        let text = format!("%r = arith.{op} %a, %b fastmath<nnan,ninf> : {ty}");
        cases.push(Case::new(text, &[plain.clone(), plain.clone()], results));
    }
    cases
}

fn cast(op: &str, flags: &str, from: Type, to: Type, result: impl Fn(Number) -> Option<Number>) -> Case {
    Case::new(format!("%r = arith.{op} %a {flags} : {from} to {to}"), &[cast_edges(from, to)], |x| result(x[0]))
}

fn pairs(from: &[Type], to: &[Type]) -> Vec<(Type, Type)> {
    from.iter().flat_map(|from| to.iter().map(|to| (*from, *to))).collect()
}

pub fn integer_casts() -> Vec<Case> {
    let mut cases = Vec::new();
    for (from, to) in pairs(&INTEGERS, &INTEGERS).into_iter().filter(|(from, to)| from != to) {
        let mut add = |op, flags, value: &dyn Fn(Number) -> Option<i128>| {
            cases.push(cast(op, flags, from, to, |x| Some(Number::wrapped(to, value(x)?))));
        };
        if from == "index" || to == "index" {
            add("index_cast", "", &|x| Some(x.signed()));
            add("index_castui", "", &|x| Some(x.unsigned()));
        } else if width(from) < width(to) {
            add("extsi", "", &|x| Some(x.signed()));
            add("extui", "", &|x| Some(x.unsigned()));
        } else {
            add("trunci", "", &|x| Some(x.signed()));
            add("trunci", "overflow<nsw>", &|x| as_signed(to, x.signed()));
            add("trunci", "overflow<nuw>", &|x| as_unsigned(to, x.unsigned()));
        }
    }
    cases
}

/// Between `float` and each integer type.
pub fn mixed_casts(float: Type) -> Vec<Case> {
    let mut cases = Vec::new();
    for int in INTEGERS.into_iter().filter(|int| *int != "index") {
        cases.push(cast("sitofp", "", int, float, |x| Some(Number::converted(float, x.signed()))));
        cases.push(cast("uitofp", "", int, float, |x| Some(Number::converted(float, x.unsigned()))));
        let whole = |x: Number| (!x.is_nan()).then(|| x.float() as i128);
        cases.push(cast("fptosi", "", float, int, |x| Some(Number::wrapped(int, as_signed(int, whole(x)?)?))));
        cases.push(cast("fptoui", "", float, int, |x| Some(Number::wrapped(int, as_unsigned(int, whole(x)?)?))));
        for (from, to) in [(int, float), (float, int)].into_iter().filter(|_| width(int) == width(float)) {
            cases.push(cast("bitcast", "", from, to, |x| Some(Number { ty: to, ..x })));
        }
    }
    cases
}

pub fn float_casts() -> Vec<Case> {
    let mut cases = Vec::new();
    for (narrow, wide) in pairs(&FLOATS, &FLOATS).into_iter().filter(|(narrow, wide)| width(narrow) < width(wide)) {
        cases.push(cast("extf", "", narrow, wide, |x| Some(Number::nearest(wide, x.float()))));
        cases.push(cast("truncf", "", wide, narrow, |x| Some(Number::nearest(narrow, x.float()))));
        for mode in ROUNDINGS {
            cases.push(cast("truncf", mode, wide, narrow, |x| Some(Number::rounded(narrow, x.float(), mode))));
        }
    }
    if cfg!(target_arch = "x86_64") {
        let text = "%w = arith.extf %a : f64 to f80\n%k = arith.constant 1.0e-18 : f80\n%s = arith.addf %w, %k : f80
            %r = arith.truncf %s upward : f80 to f64";
        let operands = [[1.0, -1.5].map(|value| Number::nearest("f64", value)).to_vec()];
        cases.push(Case::new(text.to_owned(), &operands, |x| Some(Number::nearest("f64", x[0].float().next_up()))));
    }
    cases
}

/// A scale is a power of two: the exponent of a float, or a byte that holds one.
pub fn scaling_casts() -> Vec<Case> {
    let floats = [1.0, 0.25, 3.0, 1e30, f64::NAN].map(|scale| Number::nearest("f32", scale)).to_vec();
    let bytes = [0, 1, 120, 127, 254, 255].map(|exponent| Number::wrapped("i8", exponent)).to_vec();
    let power = |scale: Number| match if scale.ty == "i8" { scale.bits } else { scale.bits >> 23 } {
        255 => f64::NAN,
        exponent => libm::ldexp(1.0, exponent as i32 - 127),
    };
    let mut cases = Vec::new();
    for (narrow, wide) in [("f16", "f32"), ("bf16", "f32"), ("f32", "f64")] {
        let from_byte = "%s = arith.bitcast %b : i8 to f8E8M0FNU\n";
        for (before, scale, ty, scales) in [("", "%b", "f32", &floats), (from_byte, "%s", "f8E8M0FNU", &bytes)] {
            let text = format!("{before}%r = arith.scaling_extf %a, {scale} : {narrow}, {ty} to {wide}");
            let product = |x: &[Number]| Some(Number::nearest(wide, x[0].float() * power(x[1])));
            cases.push(Case::new(text, &[edges(narrow), scales.clone()], product));
            for mode in ["to_nearest_even", "upward"] {
                let text = format!("{before}%r = arith.scaling_truncf %a, {scale} {mode} : {wide}, {ty} to {narrow}");
                let quotient = |x: &[Number]| Number::nearest(wide, x[0].float() / power(x[1])).float();
                let result = |x: &[Number]| Some(Number::rounded(narrow, quotient(x), mode));
                cases.push(Case::new(text, &[edges(wide), scales.clone()], result));
            }
        }
    }
    cases
}
