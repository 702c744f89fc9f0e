//! Seeded inputs keep a payload defined, and still show faults.
//!
//! Each test replaces a body by another. One that differs only where the first is undefined must pass.

use crate::tolerances::run_swapped;

/// A function that computes `%r` from elements `%a` and `%b`, and may read `%table`.
fn function(from: &str, to: &str, rows: usize, body: &str) -> String {
    let (input, output) = (format!("tensor<2000x{from}>"), format!("tensor<2000x{to}>"));
    let each = "affine_map<(i) -> (i)>";
    format!(
        r#"func.func @f(%x: {input}, %y: {input}, %table: tensor<{rows}xf32>) -> {output} {{
          %empty = tensor.empty() : {output}
          %all = linalg.generic {{indexing_maps = [{each}, {each}, {each}], iterator_types = ["parallel"]}}
              ins(%x, %y : {input}, {input}) outs(%empty : {output}) {{
          ^bb0(%a: {from}, %b: {from}, %old: {to}):
            {body}
            linalg.yield %r : {to}
          }} -> {output}
          return %all : {output}
        }}"#
    )
}

#[track_caller]
fn compare(function: impl Fn(&str) -> String, body: &str, right: &[&str], wrong: &[&str]) {
    let export = |other: &str| run_swapped("export", &function(body), &function(other));
    for other in right {
        let ran = export(other);
        assert_eq!(ran.code, Some(0), "{body}\nis not\n{other}\n{}", ran.err);
    }
    for other in wrong {
        let ran = export(other);
        assert_eq!(ran.code, Some(1), "{body}\npasses as\n{other}");
        ran.refuses(&["the schedule changes the result"]);
    }
}

#[test]
fn flagged_ops_do_not_wrap() {
    for (op, flag, widen, other) in [
        ("addi", "nsw", "extsi", Some("extui")),
        ("subi", "nsw", "extsi", Some("extui")),
        ("muli", "nsw", "extsi", Some("extui")),
        ("shli", "nsw", "extsi", Some("extui")),
        ("addi", "nuw", "extui", None),
        ("subi", "nuw", "extui", None),
        ("muli", "nuw", "extui", None),
        ("shli", "nuw", "extui", None),
    ] {
        let body = format!("%n = arith.{op} %a, %b overflow<{flag}> : i16\n%r = arith.{widen} %n : i16 to i64");
        let wide = |widen| {
            format!(
                "%c = arith.{widen} %a : i16 to i64\n%d = arith.{widen} %b : i16 to i64\n%r = arith.{op} %c, %d : i64"
            )
        };
        let wrong = other.map(wide);
        compare(|body| function("i16", "i64", 1, body), &body, &[&wide(widen)], wrong.as_deref().as_slice());
    }
    let narrowed = "%n = arith.trunci %a overflow<nsw> : i32 to i8\n%r = arith.extsi %n : i8 to i32";
    let unsigned = narrowed.replace("extsi", "extui");
    compare(|body| function("i32", "i32", 1, body), narrowed, &["%r = arith.ori %a, %a : i32"], &[&unsigned]);
}

#[test]
fn exact_ops_leave_no_remainder() {
    let function = |body: &str| function("i32", "i32", 1, body);
    let [floor, unsigned] = ["floordivsi", "divui"].map(|op| format!("%r = arith.{op} %a, %b : i32"));
    compare(function, "%r = arith.divsi %a, %b exact : i32", &[&floor], &[&unsigned]);
    compare(function, "%r = arith.divui %a, %b exact : i32", &["%r = arith.ceildivui %a, %b : i32"], &[]);
    let by_ten = |op| format!("%k = arith.constant 10 : i32\n%r = arith.{op} : i32");
    compare(function, &by_ten("divsi %a, %k exact"), &[&by_ten("ceildivsi %a, %k")], &[&by_ten("divui %a, %k")]);
    let rounded_up = "%one = arith.constant 1 : i32\n%p = arith.shli %one, %b : i32\n%r = arith.ceildivui %a, %p : i32";
    compare(function, "%r = arith.shrui %a, %b exact : i32", &[rounded_up], &["%r = arith.shrsi %a, %b : i32"]);
}

#[test]
fn divisions_and_shifts_are_defined_and_show_their_signedness() {
    for ty in ["i8", "i64"] {
        for (op, other) in [("divsi", "divui"), ("remui", "remsi"), ("shrsi", "shrui"), ("floordivsi", "divsi")] {
            let [body, wrong] = [op, other].map(|op| format!("%r = arith.{op} %a, %b : {ty}"));
            compare(|body| function(ty, ty, 1, body), &body, &[&body], &[&wrong]);
        }
    }
    let by_difference = "%d = arith.subi %a, %b : i8\n%r = arith.divsi %a, %d : i8";
    compare(|body| function("i8", "i8", 1, body), by_difference, &[by_difference], &[]);
}

#[test]
fn floats_fit_the_integers_that_they_are_cast_to() {
    let function = |body: &str| function("f32", "i8", 1, body);
    let of_size = "%s = math.absf %a : f32\n%r = arith.fptoui %s : f32 to i8";
    let capped = "%k = arith.constant 127.0 : f32\n%s = arith.minimumf %a, %k : f32\n%r = arith.fptosi %s : f32 to i8";
    compare(function, "%r = arith.fptoui %a : f32 to i8", &[of_size], &[capped]);
    compare(function, "%r = arith.fptosi %a : f32 to i8", &[capped], &[of_size]);
    let scaled = "%k = arith.constant 1000.0 : f32\n%s = arith.mulf %a, %k : f32\n";
    let saturating = "%top = arith.constant 255.0 : f32\n%p = math.absf %s : f32\n%c = arith.minimumf %p, %top : f32
        %r = arith.fptoui %c : f32 to i8";
    compare(function, &format!("{scaled}%r = arith.fptoui %s : f32 to i8"), &[&format!("{scaled}{saturating}")], &[]);
}

#[test]
fn indices_span_their_table_and_stay_in_it() {
    for rows in [2, 3, 300] {
        let read = |steps: &str| {
            format!(
                "{steps}\n%i = arith.index_cast %row : i32 to index\n%r = tensor.extract %table[%i] : tensor<{rows}xf32>"
            )
        };
        let bounded =
            |op, end: usize| read(&format!("%end = arith.constant {end} : i32\n%row = arith.{op} %a, %end : i32"));
        // As frameworks write it: a negative index counts from the end.
        let from_either_end = format!(
            "%zero = arith.constant 0 : i32\n%rows = arith.constant {rows} : i32\n%back = arith.addi %a, %rows : i32
             %negative = arith.cmpi slt, %a, %zero : i32\n%row = arith.select %negative, %back, %a : i32"
        );
        for body in [read("%row = arith.maxsi %a, %a : i32"), read(&from_either_end)] {
            let wrong = [&*bounded("minui", rows - 2), &*bounded("maxui", 1)];
            compare(|body| function("i32", "f32", rows, body), &body, &[&bounded("minui", rows - 1)], &wrong);
        }
    }
}

#[test]
fn a_long_sum_does_not_wrap() {
    let function = |body: &str| {
        let ty = if body.contains("i64") { "i64" } else { "i32" };
        let end = if ty == "i64" { "tensor.cast" } else { "arith.extsi" };
        format!(
            r#"func.func @f(%x: tensor<8x5000xi32>) -> tensor<8xi64> {{
              %zeros = arith.constant dense<0> : tensor<8x{ty}>
              %sums = linalg.reduce ins(%x : tensor<8x5000xi32>) outs(%zeros : tensor<8x{ty}>) dimensions = [1]
                (%a: i32, %sum: {ty}) {{ {body} linalg.yield %r : {ty} }}
              %all = {end} %sums : tensor<8x{ty}> to tensor<8xi64>
              return %all : tensor<8xi64>
            }}"#
        )
    };
    let [signed, unsigned] =
        ["extsi", "extui"].map(|op| format!("%w = arith.{op} %a : i32 to i64\n%r = arith.addi %sum, %w : i64"));
    compare(function, "%r = arith.addi %sum, %a overflow<nsw> : i32", &[&signed], &[&unsigned]);
}
