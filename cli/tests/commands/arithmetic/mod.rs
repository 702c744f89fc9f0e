//! Every `arith` op, tuned and exported, against plain Rust.

mod kernel;
mod masked;
mod numbers;
mod reductions;
mod table;

use crate::support::Sandbox;
use kernel::Kernel;
use numbers::{FLOATS, INTEGERS, Number};
use table::Case;

/// What each payload is tuned with. The last CPU has AVX2 and no mask registers.
fn settings() -> Vec<&'static [&'static str]> {
    let mut settings: Vec<&[&str]> = vec![&[], &["--numerics", "strict"]];
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        settings.push(&["--cpu", "x86-64-v3"]);
    }
    settings
}

/// Strict numerics change nothing for integers.
fn settings_for(cases: &[Case]) -> impl Iterator<Item = &'static [&'static str]> + use<> {
    let has_floats = cases.iter().any(|case| FLOATS.iter().any(|float| case.text.contains(float)));
    settings().into_iter().filter(move |flags| has_floats || !flags.contains(&"strict"))
}

fn check(cases: &[Case]) {
    let kernel = Kernel::elementwise(cases);
    settings_for(cases).for_each(|flags| kernel.check_tuned(flags));
    // Scalar code, which is what all results are checked against.
    kernel.check_scheduled("", &["--numerics", "strict"]);
}

macro_rules! tests {
    ($($name:ident: $cases:expr,)*) => {
        $(#[test]
        fn $name() {
            check(&$cases);
        })*

        fn all_cases() -> Vec<Case> {
            [$($cases),*].into_iter().flatten().collect()
        }
    };
}

tests! {
    ops_on_i1: table::integer_ops("i1"),
    ops_on_i8: table::integer_ops("i8"),
    ops_on_i16: table::integer_ops("i16"),
    ops_on_i32: table::integer_ops("i32"),
    ops_on_i64: table::integer_ops("i64"),
    ops_on_index: table::integer_ops("index"),
    ops_on_f16: table::float_ops("f16"),
    ops_on_bf16: table::float_ops("bf16"),
    ops_on_f32: table::float_ops("f32"),
    ops_on_f64: table::float_ops("f64"),
    divisions_by_constants: table::divisions_by_constants("i32"),
    ops_with_two_results: INTEGERS.into_iter().flat_map(table::extended_ops).collect::<Vec<_>>(),
    fast_math_flags_stay_on_their_op: table::flagged_ops("f32"),
    integer_casts: table::integer_casts(),
    casts_between_floats_and_integers: FLOATS.into_iter().flat_map(table::mixed_casts).collect::<Vec<_>>(),
    float_casts: table::float_casts(),
    scaling_casts: table::scaling_casts(),
}

/// Every op of the dialect takes scalars, so each can stand in a body.
#[test]
fn the_table_holds_every_op_of_the_dialect() {
    let header = concat!(env!("MLIR_SYS_220_PREFIX"), "/include/mlir/Dialect/Arith/IR/ArithOps.h.inc");
    let header = std::fs::read_to_string(header).unwrap();
    let names: Vec<_> =
        header.split("StringLiteral(\"arith.").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert!(names.contains(&"addi"));
    let cases = all_cases();
    let is_missing = |name: &&str| !cases.iter().any(|case| case.text.contains(&format!("arith.{name} ")));
    assert_eq!(names.into_iter().filter(is_missing).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_float_type_with_no_lowering_is_refused() {
    let payload = "func.func @f(%x: i8) -> f32 {
      %small = arith.bitcast %x : i8 to f8E4M3FN
      %y = arith.extf %small : f8E4M3FN to f32
      return %y : f32
    }";
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    sandbox.sched(&["export", "p.mlir", "--format", "shared-lib", "-o", "k.so"]).refuses(&["p.mlir:3:", "arith.extf"]);
}

#[test]
fn fast_math_flags_reach_the_code_unless_numerics_are_strict() {
    let (round, third) = (|value| Number::nearest("f32", value), f64::from(1.0_f32 / 3.0));
    let dividends = [(1..100).map(|whole| round(whole.into())).collect()];
    let text = |flags| format!("%k = arith.constant 3.0 : f32\n%r = arith.divf %a, %k {flags} : f32");
    let exact = |flags| Case::new(text(flags), &dividends, |x| Some(round(x[0].float() / 3.0)));
    let loose = Case::new(text("fastmath<arcp>"), &dividends, |x| Some(round(x[0].float() * third)));
    assert_ne!(loose.rows, exact("").rows);
    Kernel::elementwise(&[loose, exact("")]).check_scheduled("", &[]);
    Kernel::elementwise(&[exact("fastmath<arcp>")]).check_scheduled("", &["--numerics", "strict"]);
}

#[test]
fn strict_numerics_order_the_zeros() {
    let zeros = [0.0, -0.0].map(|zero| Number::nearest("f32", zero)).to_vec();
    let case = |op, sign: fn(u64, u64) -> u64| {
        let result = |x: &[Number]| Some(Number { bits: sign(x[0].bits, x[1].bits), ..x[0] });
        Case::new(format!("%r = arith.{op} %a, %b : f32"), &[zeros.clone(), zeros.clone()], result)
    };
    let cases = [case("maxnumf", |a, b| a & b), case("minnumf", |a, b| a | b)];
    Kernel::elementwise(&cases).check_tuned(&["--numerics", "strict"]);
}
