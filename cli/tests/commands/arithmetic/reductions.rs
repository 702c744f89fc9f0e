//! The ops that combine terms, as reductions.

use super::kernel::Kernel;
use super::numbers::{Number, Type, edges};
use super::settings_for;
use super::table::{Case, FLOAT_COMBINERS, INTEGER_COMBINERS};

pub const TERMS: usize = 37;

/// For each pair of `values`, all operands are the first but for one, whose place moves from row to row.
fn case(text: String, values: &[Number], combine: impl Fn(Number, Number) -> Vec<Number>) -> Case {
    let pairs = values.iter().flat_map(|usual| values.iter().map(move |odd| (*usual, *odd)));
    let row = |(at, (usual, odd))| {
        let mut operands = vec![usual; TERMS + 1];
        operands[at % (TERMS + 1)] = odd;
        let results = operands[1..].iter().fold(vec![operands[0]], |sums, term| {
            let mut next: Vec<_> = sums.into_iter().flat_map(|sum| combine(sum, *term)).collect();
            next.sort_by_key(|number| number.bits);
            next.dedup();
            next
        });
        (operands, results)
    };
    Case { text, rows: pairs.enumerate().map(row).collect() }
}

pub fn integer_reductions(ty: Type) -> Vec<Case> {
    let reductions = INTEGER_COMBINERS.map(|(op, compute)| {
        case(format!("%r = arith.{op} : {ty}"), &edges(ty), |a, b| vec![Number::wrapped(ty, compute(a, b).unwrap())])
    });
    reductions.into()
}

pub fn float_reductions(ty: Type) -> Vec<Case> {
    let round = |value| Number::nearest(ty, value);
    // Sums and products of these are the same in any order.
    let exact = [0.0, -0.0, 1.0, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN].map(round).to_vec();
    let reductions = FLOAT_COMBINERS.map(|(op, compute)| {
        let values = if matches!(op, "addf" | "mulf") { exact.clone() } else { edges(ty) };
        let combine = |a: Number, b: Number| compute(a.float(), b.float()).into_iter().map(round).collect();
        case(format!("%r = arith.{op} %a, %b : {ty}"), &values, combine)
    });
    reductions.into()
}

fn check(cases: impl Fn() -> Vec<Case>) {
    for flags in settings_for(&cases()) {
        let mut cases = cases();
        // Unless numerics are strict, a sum may be split, and MLIR starts each part from a positive zero.
        for sum in cases.iter_mut().filter(|case| case.text.contains("addf") && !flags.contains(&"strict")) {
            let zeros = sum.rows.iter_mut().filter(|(_, results)| results[0].float() == 0.0);
            zeros.for_each(|(_, results)| results.push(Number { bits: 0, ..results[0] }));
        }
        for along_rows in [true, false] {
            Kernel::reduction(&cases, along_rows).check_tuned(flags);
        }
    }
}

#[test]
fn of_integers() {
    ["i1", "i8", "i32", "i64"].into_iter().for_each(|ty| check(|| integer_reductions(ty)));
}

#[test]
fn of_floats() {
    ["f32", "f64"].into_iter().for_each(|ty| check(|| float_reductions(ty)));
}

#[test]
fn of_narrow_floats() {
    ["f16", "bf16"].into_iter().for_each(|ty| check(|| float_reductions(ty)));
}
