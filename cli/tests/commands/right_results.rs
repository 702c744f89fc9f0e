//! Payloads that MLIR, or a careless choice of instructions, would get wrong.

use crate::arrays::whole_numbers;
use crate::random_schedules::schedule;
use crate::support::{Sandbox, repository};

impl Sandbox {
    /// The one result of `p.mlir` on these rows of floats, alone and under a schedule. Both must agree.
    #[track_caller]
    fn result_on(&self, schedule: &str, inputs: &[(&[u64], &[f32])]) -> Vec<f32> {
        let mut files = String::new();
        for (at, (shape, values)) in inputs.iter().enumerate() {
            self.save(&format!("{at}.npy"), shape, values);
            files += &format!(" {at}.npy");
        }
        // A schedule also brings in the reference.
        self.line(&format!("run p.mlir {schedule} --output y.npy --input{files}")).succeeds();
        self.load("y.npy").1
    }

    fn tuned_result_on(payload: &str, inputs: &[(&[u64], &[f32])]) -> Vec<f32> {
        let sandbox = Sandbox::with(&[("p.mlir", payload)]);
        sandbox.line("tune p.mlir --budget 0 --threads 1").succeeds();
        assert!(sandbox.read("results/p/best.mlir").contains("vector"));
        sandbox.result_on("results/p", inputs)
    }

    fn unscheduled_result_on(payload: &str, inputs: &[(&[u64], &[f32])]) -> Vec<f32> {
        Sandbox::with(&[("p.mlir", payload), ("s.mlir", &schedule(""))]).result_on("s.mlir", inputs)
    }
}

/// A function of 32 by 64 elements, whose `body` makes `%y` of `%x`, and whose `ending` makes `%result` of `%mapped`.
fn mapped(body: &str, ending: &str) -> String {
    format!(
        "!t = tensor<32x64xf32>
         func.func @f(%a: !t) -> !t {{
           %empty = tensor.empty() : !t
           %mapped = linalg.map ins(%a : !t) outs(%empty : !t) (%x: f32, %unused: f32) {{
             {body}
             linalg.yield %y : f32
           }}
           {ending}
           return %result : !t
         }}"
    )
}

#[test]
fn a_quotient_is_the_true_one() {
    for divisor in [41.0_f32, -3.0, 2e38, 1e-42] {
        let body = format!("%d = arith.constant {:#010X} : f32\n%y = arith.divf %x, %d : f32", divisor.to_bits());
        let mut x: Vec<_> = (0..2048).map(|multiple| multiple as f32 * divisor).collect();
        x[2..8].copy_from_slice(&[-0.0, 0.0, f32::INFINITY, f32::MAX, 1.0, 0.7]);
        let found = Sandbox::tuned_result_on(&mapped(&body, "").replace("%result", "%mapped"), &[(&[32, 64], &x)]);
        for (x, found) in x.iter().zip(found) {
            assert_eq!(found.to_bits(), (x / divisor).to_bits(), "{x} / {divisor} is not {found}");
        }
    }
}

#[test]
fn a_masked_row_of_scaled_scores_gets_equal_weights() {
    let softmax = "%result = linalg.softmax dimension(1) ins(%mapped : !t) outs(%empty : !t) -> !t";
    for op in ["mulf", "divf"] {
        let payload = mapped(&format!("%s = arith.constant 0.3 : f32\n%y = arith.{op} %x, %s : f32"), softmax);
        assert_eq!(Sandbox::tuned_result_on(&payload, &[(&[32, 64], &[-1e12; 2048])]), [1.0 / 64.0; 2048]);
    }
}

#[test]
fn a_difference_of_equal_products_has_a_root() {
    let body = "%c = arith.constant 0.1 : f32
        %n = arith.constant -0.1 : f32
        %up = arith.mulf %x, %c : f32
        %down = arith.mulf %x, %n : f32
        %sum = arith.addf %up, %down : f32
        %y = math.sqrt %sum : f32";
    let x = whole_numbers(2048, 1);
    assert_eq!(
        Sandbox::tuned_result_on(&mapped(body, "").replace("%result", "%mapped"), &[(&[32, 64], &x)]),
        [0.0; 2048]
    );
}

#[test]
fn masks_between_tensors_are_kept() {
    let (source, target) = (Vec::from_iter((0..8).map(|at| at as f32)), [-1.0; 8]);
    let read = |from: &str, mask: &str| {
        format!("%lanes = vector.transfer_read {from}[%c0], %nine {mask} {{in_bounds = [true]}} : !t, !v")
    };
    let write = |mask: &str| {
        format!("%result = vector.transfer_write %lanes, %target[%c0] {mask} {{in_bounds = [true]}} : !v, !t")
    };
    let doubled = read("%source", "").replace("%lanes", "%once") + "\n%lanes = arith.addf %once, %once : !v";
    for (read, write, expected) in [
        (read("%source", ", %mask"), write(", %mask"), [0, 1, 2, -1, -1, -1, -1, -1]),
        (read("%source", ""), write(", %mask"), [0, 1, 2, -1, -1, -1, -1, -1]),
        (read("%source", ", %mask"), write(""), [0, 1, 2, 9, 9, 9, 9, 9]),
        (read("%target", ", %mask"), write(""), [-1, -1, -1, 9, 9, 9, 9, 9]),
        (doubled, write(", %mask"), [0, 2, 4, -1, -1, -1, -1, -1]),
    ] {
        let payload = format!(
            "!t = tensor<8xf32>
             !v = vector<8xf32>
             func.func @f(%source: !t, %target: !t) -> !t {{
               %c0 = arith.constant 0 : index
               %nine = arith.constant 9.0 : f32
               %mask = vector.constant_mask [3] : vector<8xi1>
               {read}
               {write}
               return %result : !t
             }}"
        );
        let found = Sandbox::unscheduled_result_on(&payload, &[(&[8], &source), (&[8], &target)]);
        assert_eq!(found, expected.map(|whole| whole as f32), "{payload}");
    }
}

/// Each op works on `%view`, which holds the elements 9, 11, 13, 15 and 17, 19, 21, 23 of a buffer that counts from 0.
#[test]
fn vector_ops_follow_strides_and_offsets() {
    let reads = [
        ("vector.transfer_read %view[%c1, %c0], %zero : !view, !v", [17, 19, 21, 23]),
        ("vector.transfer_read %view[%c1, %c1], %zero, %mask : !view, !v", [19, 0, 23, 0]),
        ("vector.maskedload %view[%c0, %c0], %mask, %rest : !view, !m, !v into !v", [9, -1, 13, 15]),
        ("vector.expandload %view[%c0, %c1], %mask, %rest : !view, !m, !v into !v", [11, -1, 13, 15]),
        ("vector.gather %view[%c0, %c1] [%offsets], %mask, %rest : !view, !i, !m, !v into !v", [15, -1, 11, 21]),
    ];
    let writes = [
        ("vector.transfer_write %rest, %view[%c0, %c0], %mask : !v, !view", &[9, 13, 15][..]),
        ("vector.maskedstore %view[%c1, %c0], %mask, %rest : !view, !m, !v", &[17, 21, 23]),
        ("vector.compressstore %view[%c1, %c0], %mask, %rest : !view, !m, !v", &[17, 19, 21]),
        ("vector.scatter %view[%c0, %c1] [%offsets], %mask, %rest : !view, !i, !m, !v", &[15, 11, 21]),
    ];
    let counting = Vec::from_iter((0..24).map(|at| at as f32));
    let result_of = |ops: &str| {
        let payload = format!(
            "!view = memref<2x4xf32, strided<[8, 2], offset: 9>>
             !v = vector<4xf32>
             !m = vector<4xi1>
             !i = vector<4xi32>
             func.func @f(%buffer: memref<3x8xf32>) {{
               %c0 = arith.constant 0 : index
               %c1 = arith.constant 1 : index
               %zero = arith.constant 0.0 : f32
               %rest = arith.constant dense<-1.0> : !v
               %mask = arith.constant dense<[true, false, true, true]> : !m
               %offsets = arith.constant dense<[2, 1, 0, 5]> : !i
               %view = memref.subview %buffer[1, 1] [2, 4] [1, 2] : memref<3x8xf32> to !view
               {ops}
               return
             }}"
        );
        Sandbox::unscheduled_result_on(&payload, &[(&[3, 8], &counting)])
    };
    for (read, expected) in reads {
        let found = result_of(&format!("%read = {read}\nvector.store %read, %buffer[%c0, %c0] : memref<3x8xf32>, !v"));
        assert_eq!(found[..4], expected.map(|whole| whole as f32), "{read}");
    }
    for (write, changed) in writes {
        let expected = (0..24).map(|at| if changed.contains(&at) { -1.0 } else { at as f32 });
        assert_eq!(result_of(write), Vec::from_iter(expected), "{write}");
    }
}

impl Sandbox {
    /// Compiles and runs a C program that includes `k.h`, and returns its exit code.
    fn exit_code_of(&self, main: &str, linked: &[&str]) -> Option<i32> {
        self.write("main.c", format!("#include \"k.h\"\nint main(void) {{ {main} }}"));
        assert!(self.command("cc", &[&["main.c", "-o", "main"], linked].concat()).status().unwrap().success());
        self.command(self.path("main"), &[]).env("OMP_NUM_THREADS", "3").status().unwrap().code()
    }
}

#[test]
fn any_byte_but_zero_is_true() {
    let payload = "func.func @f(%flags: tensor<32xi1>) -> tensor<32xi32> {
      %numbers = arith.extui %flags : tensor<32xi1> to tensor<32xi32>
      return %numbers : tensor<32xi32>
    }";
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    sandbox.line("tune p.mlir --budget 0 --threads 1").succeeds();
    for source in ["p.mlir", "results/p"] {
        sandbox.line(&format!("export {source} --format shared-lib -o k.so")).succeeds();
        let main = "uint8_t x[32] = {2, 0, 255, 128}; int32_t y[32]; f(x, y); return y[0] + y[1] + y[2] + y[3];";
        assert_eq!(sandbox.exit_code_of(main, &["./k.so"]), Some(3), "{source}");
    }
}

#[test]
fn overlapping_arrays_and_failed_assertions_have_a_status() {
    let payload = r#"func.func @f(%x: tensor<?xi32>, %is_fine: i1) -> tensor<?xi32> {
      cf.assert %is_fine, "it is not fine"
      %y = arith.addi %x, %x : tensor<?xi32>
      return %y : tensor<?xi32>
    }"#;
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    sandbox.write("p.mlir", payload.replace("cf.assert %is_fine", "%always = arith.constant true\ncf.assert %always"));
    sandbox.line("export p.mlir --dim 0.0=1..8 --format shared-lib -o k.so").succeeds();
    for (offset, status) in [(0, 4), (3, 4), (4, 0), (-3, 4), (-4, 0)] {
        let main = format!("int32_t x[16] = {{0}}; uint8_t fine = 1; return f(x + 8, &fine, x + 8 + {offset}, 4);");
        assert_eq!(sandbox.exit_code_of(&main, &["./k.so"]), Some(status), "{offset}");
    }
    sandbox.write("p.mlir", payload);
    sandbox.save("x.npy", &[2], &[1, 2]);
    sandbox.save("no.npy", &[], &[false]);
    sandbox.line("run p.mlir --input x.npy no.npy --output y.npy").refuses(&["assertions has failed"]);
}

#[test]
fn an_object_is_right_beside_another_openmp_runtime() {
    let sandbox = Sandbox::new();
    let [schedule, payload] = ["schedules/06_distribute.mlir", "payloads/linear_relu.mlir"].map(repository);
    sandbox.sched(&["export", &schedule, &payload, "--format", "object", "-o", "k.o"]).succeeds();
    let main = "static float x[64 * 128], w[128 * 256], bias[256], y[64 * 256];
        for (int at = 0; at < 64 * 128; at++) x[at] = at / 128;
        for (int at = 0; at < 128 * 256; at++) w[at] = at % 256;
        for (int round = 0; round < 50; round++) {
          if (linear_relu(x, w, bias, y)) return 1;
          for (int at = 0; at < 64 * 256; at++) if (y[at] != 128 * (at / 256) * (at % 256)) return 2;
        }
        return 0;";
    let folder = concat!(env!("MLIR_SYS_220_PREFIX"), "/lib");
    let (search, path) = (format!("-L{folder}"), format!("-Wl,-rpath,{folder}"));
    assert_eq!(sandbox.exit_code_of(main, &["k.o", "-lgomp", &search, &path, "-lomp", "-lm"]), Some(0));
}

#[test]
fn a_transpose_of_bytes_gets_vectors() {
    let payload = "func.func @f(%a: tensor<17x65xi8>, %scales: tensor<65xi8>) -> tensor<65x17xi8> {
      %empty = tensor.empty() : tensor<65x17xi8>
      %result = linalg.elementwise kind = #linalg.elementwise_kind<mul>
        indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]
        ins(%a, %scales : tensor<17x65xi8>, tensor<65xi8>) outs(%empty : tensor<65x17xi8>) -> tensor<65x17xi8>
      return %result : tensor<65x17xi8>
    }";
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    sandbox.line("tune p.mlir --budget 0").succeeds();
    assert!(sandbox.read("results/p/best.mlir").contains("vector"));
}
