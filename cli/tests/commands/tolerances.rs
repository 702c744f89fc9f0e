//! The result check refuses schedules with small faults, and admits their right twins.

use crate::support::{Ran, Sandbox};

/// The product of a 9 by `terms` matrix and a `terms` by 19 one.
#[derive(Clone, Copy)]
struct Product {
    factor: &'static str,
    sum: &'static str,
    result: &'static str,
    terms: usize,
    /// An op that is applied to each sum.
    last: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    DroppedStep,
    SkippedEdge,
    SwappedSignedness,
}

impl Product {
    fn of(factor: &'static str, sum: &'static str, result: &'static str) -> [Product; 2] {
        [24, 4096].map(|terms| Product { factor, sum, result, terms, last: "" })
    }

    /// The function, as a fault would leave it. A skipped tile keeps its zeros.
    fn function(self, fault: Fault) -> String {
        let Product { factor, sum, result, terms, last } = self;
        let steps = terms - usize::from(fault == Fault::DroppedStep);
        let columns = if fault == Fault::SkippedEdge { 18 } else { 19 };
        let cast = if fault == Fault::SwappedSignedness { "{cast = #linalg.type_fn<cast_unsigned>}" } else { "" };
        let (zero, whole) = (if sum.starts_with('i') { "0" } else { "0.0" }, format!("tensor<9x19x{sum}>"));
        let [left, right, part] = [(9, steps, factor), (steps, columns, factor), (9, columns, sum)]
            .map(|(rows, columns, ty)| format!("tensor<{rows}x{columns}x{ty}>"));
        let (mut ending, mut returned) = (String::new(), "%y0");
        if !last.is_empty() {
            (ending, returned) = (format!("%y1 = {last} %y0 : {whole}\n"), "%y1");
        }
        if result != sum {
            ending += &format!("%y2 = arith.truncf {returned} : {whole} to tensor<9x19x{result}>");
            returned = "%y2";
        }
        let product = match fault {
            Fault::None => format!(
                "%y0 = linalg.matmul ins(%a, %b : {left}, {right}) outs(%zeros : {whole}) -> {whole}"
            ),
            _ => format!(
                "%left = tensor.extract_slice %a[0, 0] [9, {steps}] [1, 1] : tensor<9x{terms}x{factor}> to {left}
                 %right = tensor.extract_slice %b[0, 0] [{steps}, {columns}] [1, 1] : tensor<{terms}x19x{factor}> to {right}
                 %start = tensor.extract_slice %zeros[0, 0] [9, {columns}] [1, 1] : {whole} to {part}
                 %part = linalg.matmul {cast} ins(%left, %right : {left}, {right}) outs(%start : {part}) -> {part}
                 %y0 = tensor.insert_slice %part into %zeros[0, 0] [9, {columns}] [1, 1] : {part} into {whole}"
            ),
        };
        format!(
            "func.func @f(%a: tensor<9x{terms}x{factor}>, %b: tensor<{terms}x19x{factor}>) -> tensor<9x19x{result}> {{
               %zero = arith.constant {zero} : {sum}
               %empty = tensor.empty() : {whole}
               %zeros = linalg.fill ins(%zero : {sum}) outs(%empty : {whole}) -> {whole}
               {product}
               {ending}
               return {returned} : tensor<9x19x{result}>
             }}"
        )
    }

    fn refuses(self, faults: &[Fault]) {
        let payload = self.function(Fault::None);
        for fault in faults {
            let ran = run_swapped("bench", &payload, &self.function(*fault));
            assert!(ran.code == Some(1), "{fault:?} passes in\n{payload}");
            ran.refuses(&["the schedule changes the result"]);
        }
        // Eight partial sums round quite differently.
        let split = r#"%op = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
            %made:4 = transform.structured.split_reduction %op {split_factor = 8, insert_split_dimension = 2}
              : (!op) -> (!op, !op, !op, !op)"#;
        run("export", &payload, split).succeeds();
    }
}

/// Runs `command` on `function`, under a schedule that puts `other` in its place. Both are called `@f`.
pub fn run_swapped(command: &str, function: &str, other: &str) -> Ran {
    let steps = r#"
        %both = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
        %first, %second = transform.split_handle %both : (!op) -> (!op, !op)
        %unused = transform.param.constant "unused" -> !transform.any_param
        %name = transform.param.constant "f" -> !transform.any_param
        transform.annotate %first "sym_name" = %unused : !op, !transform.any_param
        transform.annotate %second "sym_name" = %name : !op, !transform.any_param"#;
    run(command, &format!("{function}\n{}", other.replace("@f", "private @other")), steps)
}

/// Runs `bench`, or `export`, which makes the same check and takes no time to measure.
fn run(command: &str, payload: &str, steps: &str) -> Ran {
    let schedule = format!(
        "!op = !transform.any_op
         module attributes {{transform.with_named_sequence}} {{
           transform.named_sequence @__transform_main(%root: !op {{transform.readonly}}) {{
             {steps}
             transform.yield
           }}
         }}"
    );
    let sandbox = Sandbox::with(&[("p.mlir", payload), ("s.mlir", &schedule)]);
    match command {
        "bench" => sandbox.sched(&["bench", "p.mlir", "s.mlir", "--threads", "1"]),
        _ => sandbox.sched(&["export", "s.mlir", "p.mlir", "--format", "object", "-o", "k.o"]),
    }
}

const LOST_WORK: [Fault; 2] = [Fault::DroppedStep, Fault::SkippedEdge];

#[test]
fn in_f32() {
    let [short, long] = Product::of("f32", "f32", "f32");
    let others = [Product { terms: 1 << 18, ..long }, Product { last: "math.cbrt", ..long }];
    [short, long].into_iter().chain(others).for_each(|product| product.refuses(&LOST_WORK));
}

#[test]
fn in_sums_of_16_bits() {
    for ty in ["f16", "bf16"] {
        Product::of(ty, ty, ty).into_iter().for_each(|product| product.refuses(&LOST_WORK));
    }
}

#[test]
fn in_wide_sums_of_16_bits() {
    for (factor, result) in [("f16", "f16"), ("bf16", "bf16"), ("bf16", "f32")] {
        Product::of(factor, "f32", result).into_iter().for_each(|product| product.refuses(&LOST_WORK));
    }
}

/// No inputs make these exact, so the tolerance alone must tell.
#[test]
fn in_wide_sums_of_16_bits_that_go_into_a_function() {
    for ty in ["f16", "bf16"] {
        for product in Product::of(ty, "f32", ty) {
            Product { last: "math.cbrt", ..product }.refuses(&LOST_WORK);
        }
    }
}

#[test]
fn in_integers() {
    for product in [Product::of("i8", "i32", "i32"), Product::of("i16", "i64", "i64")].concat() {
        product.refuses(&[Fault::DroppedStep, Fault::SkippedEdge, Fault::SwappedSignedness]);
    }
}

/// Products of 96 by 96 matrices, each followed by `body`, which makes `%y` of `%x`. `fault` changes the first one's terms.
fn layers(count: usize, body: &str, fault: &str) -> String {
    let weights: String = (0..count).map(|layer| format!(", %w{layer}: tensor<96x96xf32>")).collect();
    let mut text = format!(
        "func.func @f(%y0: tensor<96x96xf32>{weights}) -> tensor<96x96xf32> {{
           %zero = arith.constant 0.0 : f32
           %c95 = arith.constant 95 : index
           %empty = tensor.empty() : tensor<96x96xf32>
           %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<96x96xf32>) -> tensor<96x96xf32>\n"
    );
    for layer in 0..count {
        let term = if layer == 0 && !fault.is_empty() { fault } else { "%term = arith.mulf %a, %b : f32" };
        text += &format!(
            r#"%p{layer} = linalg.generic {{iterator_types = ["parallel", "parallel", "reduction"], indexing_maps =
                   [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}}
                 ins(%y{layer}, %w{layer} : tensor<96x96xf32>, tensor<96x96xf32>) outs(%zeros : tensor<96x96xf32>) {{
               ^bb0(%a: f32, %b: f32, %sum: f32):
                 {term}
                 %next = arith.addf %sum, %term : f32
                 linalg.yield %next : f32
               }} -> tensor<96x96xf32>
               %y{} = linalg.map ins(%p{layer} : tensor<96x96xf32>) outs(%empty : tensor<96x96xf32>) (%x: f32, %unused: f32) {{
                 {body}
                 linalg.yield %y : f32
               }}
            "#,
            layer + 1
        );
    }
    text + &format!("return %y{count} : tensor<96x96xf32>\n}}")
}

/// Each of these magnifies the roundings of a sum without bound.
#[test]
fn in_payloads_that_are_sensitive_to_rounding() {
    let lost = |dim: usize| {
        format!(
            "%at = linalg.index {dim} : index
             %is_last = arith.cmpi eq, %at, %c95 : index
             %whole = arith.mulf %a, %b : f32
             %term = arith.select %is_last, %zero, %whole : f32"
        )
    };
    let wrong_index = "%j = linalg.index 1 : index
        %k = linalg.index 2 : index
        %c94 = arith.constant 94 : index
        %near = arith.minsi %k, %c94 : index
        %other = tensor.extract %w0[%near, %j] : tensor<96x96xf32>
        %term = arith.mulf %a, %other : f32";
    let with =
        |constant: &str, op: &str| format!("%c = arith.constant {constant} : f32\n%z = arith.mulf %x, %c : f32\n{op}");
    for (count, body) in [
        (1, "%size = math.absf %x : f32\n%y = math.log %size : f32".to_owned()),
        (1, with("1.0", "%y = arith.divf %c, %z : f32")),
        (1, with("5000.0", "%y = math.floor %z : f32")),
        (2, with("300.0", "%whole = math.roundeven %z : f32\n%y = arith.divf %whole, %c : f32")),
        (8, "%y = math.tanh %x : f32".to_owned()),
        (8, with("12.0", "%y = math.tanh %z : f32")),
    ] {
        let payload = layers(count, &body, "");
        for fault in [&lost(2), &lost(1), wrong_index] {
            let ran = run_swapped("export", &payload, &layers(count, &body, fault));
            assert!(ran.code == Some(1), "{fault}\npasses before\n{body}");
            ran.refuses(&["the schedule changes the result"]);
        }
        let split = r#"%all = transform.structured.match ops{["linalg.generic"]} in %root : (!op) -> !op
            %made:4 = transform.structured.split_reduction %all {split_factor = 8, insert_split_dimension = 2}
              : (!op) -> (!op, !op, !op, !op)"#;
        run("export", &payload, split).succeeds();
    }
}
