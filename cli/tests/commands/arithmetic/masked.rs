//! Lanes that hold no element must not trap, and must not reach a result.

use super::kernel::{Kernel, LENGTH};
use super::numbers::{Number, Type, edges, width};
use super::reductions::{TERMS, float_reductions, integer_reductions};
use super::settings;
use super::table::{Case, DIVISIONS, extended_ops};

/// Divisions whose operands, past the last element, are zero or overflow.
fn divisions(ty: Type) -> Vec<Case> {
    let (number, lowest) = (|value| Number::wrapped(ty, value), -1_i128 << (width(ty) - 1));
    let mut cases = Vec::new();
    for (op, compute) in DIVISIONS {
        let divide = |a, b| format!("%r = arith.{} {a}, {b} : {ty}", op.split(' ').next().unwrap());
        let (result, pairs) = (|a, b| Some(number(compute(a, b)?)), [edges(ty), edges(ty)]);
        cases.push(Case::new(divide("%a", "%b"), &pairs, |x| result(x[0], x[1])));

        let chosen = format!("%p = arith.cmpi slt, %a, %b : {ty}\n%d = arith.select %p, %a, %b : {ty}\n");
        let least = |x: &[Number]| number(x[0].signed().min(x[1].signed()));
        cases.push(Case::new(chosen + &divide("%a", "%d"), &pairs, |x| result(x[0], least(x))));

        // No operand of this one comes from memory. At the first index past the end it divides by zero.
        let text = format!(
            "%i = linalg.index 0 : index\n%j = arith.index_cast %i : index to {ty}
             %n = arith.constant {LENGTH} : {ty}\n%d = arith.subi %n, %j : {ty}\n{}",
            divide("%n", "%d")
        );
        let row = |at| (Vec::new(), vec![result(number(LENGTH as i128), number((LENGTH - at) as i128)).unwrap()]);
        cases.push(Case { text, rows: (0..LENGTH).map(row).collect() });

        let text = format!(
            "%low = arith.constant {lowest} : {ty}\n%ones = arith.constant -1 : {ty}
             %n = arith.xori %a, %low : {ty}\n%d = arith.xori %b, %ones : {ty}\n{}",
            divide("%n", "%d")
        );
        cases.push(Case::new(text, &pairs, |x| result(number(x[0].signed() ^ lowest), number(!x[1].signed()))));
    }
    cases
}

/// Steps that cut `%op` into `%tile`s of at most 12 iterations, some of a size that is known only at run time.
const CUTS: [&str; 2] = [
    "%tile, %loop = transform.structured.tile_using_for %op tile_sizes [12] : (!op) -> (!op, !op)",
    "%part, %threads = transform.structured.tile_using_forall %op num_threads [3] : (!op) -> (!op, !op)
     %tile, %loop = transform.structured.tile_using_for %part tile_sizes [12] : (!op) -> (!op, !op)",
];

fn vectorize(sizes: &str) -> String {
    format!("transform.structured.vectorize %tile vector_sizes [{sizes}] : !op")
}

fn annotate(sizes: &str) -> String {
    format!(
        r#"%sizes = transform.param.constant array<i64: {sizes}> -> !transform.any_param
           transform.annotate %tile "sched.vector_sizes" = %sizes : !op, !transform.any_param"#
    )
}

#[test]
fn divisions_do_not_trap() {
    let cases = divisions("i32");
    let kernel = Kernel::elementwise(&cases);
    for (turn, flags) in settings().into_iter().enumerate() {
        kernel.check_scheduled(&format!("{}\n{}", CUTS[turn % 2], vectorize("12")), flags);
        kernel.check_scheduled(&format!("{}\n{}", CUTS[1 - turn % 2], annotate("12")), flags);
    }
}

#[test]
fn ops_with_two_results_or_on_bits_are_masked() {
    let cases: Vec<_> = ["i1", "i32", "index"].into_iter().flat_map(extended_ops).collect();
    let kernel = Kernel::elementwise(&cases);
    kernel.check_scheduled(&format!("{}\n{}", CUTS[1], vectorize("12")), &[]);
    kernel.check_scheduled(&format!("{}\n{}", CUTS[0], annotate("12")), &[]);
}

/// Sums of terms that are NaN, or trap, if an element is zero.
fn sums_of_quotients() -> Vec<Case> {
    let case = |ty, divide, add, number: fn(Type, i128) -> Number| {
        let operands = [vec![number(ty, 5)], vec![number(ty, -3); TERMS]].concat();
        let text = format!("%q = arith.{divide} %b, %b : {ty}\n%r = arith.{add} %a, %q : {ty}");
        Case { text, rows: vec![(operands, vec![number(ty, 5 + TERMS as i128)])] }
    };
    vec![case("f32", "divf", "addf", Number::converted), case("i32", "divsi", "addi", Number::wrapped)]
}

#[test]
fn reductions_leave_masked_lanes_out() {
    let cases: Vec<_> =
        [float_reductions("f32"), integer_reductions("i16"), sums_of_quotients()].into_iter().flatten().collect();
    let sizes = "3, 12";
    for along_rows in [true, false] {
        let kernel = Kernel::reduction(&cases, along_rows);
        let cut = format!(
            "%tile, %loops:2 = transform.structured.tile_using_for %op tile_sizes [{sizes}] : (!op) -> (!op, !op, !op)"
        );
        for flags in settings() {
            kernel.check_scheduled(&format!("{cut}\n{}", vectorize(sizes)), flags);
        }
    }
}
