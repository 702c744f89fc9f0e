use crate::arrays::linear_relu;
use crate::support::{Ran, Sandbox, repository};

/// Reads the inputs, calls the kernel from four threads at once, and writes each thread's result.
const CALLER: &str = r#"
#include "layer.h"
#include <pthread.h>
#include <stdio.h>

static float in[64 * 128 + 128 * 256 + 256], out[4][64 * 256];

static void *call(void *result) {
  for (int round = 0; round < 20; round++)
    if (linear_relu(in, in + 64 * 128, in + 64 * 128 + 128 * 256, (float *)result) != 0) return result;
  return NULL;
}

int main(void) {
  pthread_t threads[4];
  void *failed = NULL;
  if (fread(in, sizeof in, 1, fopen("in.bin", "rb")) != 1) return 1;
  for (int at = 0; at < 4; at++) pthread_create(&threads[at], NULL, call, out[at]);
  for (int at = 0; at < 4 && !failed; at++) pthread_join(threads[at], &failed);
  return failed || fwrite(out, sizeof out, 1, fopen("out.bin", "wb")) != 1;
}
"#;

#[test]
fn c_and_cpp_programs_call_the_library_from_several_threads() {
    let (sandbox, (inputs, expected)) = (Sandbox::with(&[("main.c", CALLER)]), linear_relu());
    sandbox.write("in.bin", bytemuck::cast_slice(&inputs.concat()));
    // Between them these use shared scratch memory, scratch memory for each thread, and none.
    for (lesson, compiler) in [("03_pack", "cc"), ("06_distribute", "c++"), ("07_naive_to_peak", "cc")] {
        let [schedule, payload] = [&format!("schedules/{lesson}.mlir"), "payloads/linear_relu.mlir"].map(repository);
        sandbox.sched(&["export", &schedule, &payload, "--format", "shared-lib", "-o", "layer.so"]).succeeds();
        let run = |program: &str, arguments: &[&str]| {
            let environment = [("OMP_NUM_THREADS", "3"), ("OMP_WAIT_POLICY", "passive")];
            Ran::from(sandbox.command(program, arguments).envs(environment).output().unwrap()).succeeds()
        };
        run(compiler, &["-Wall", "-Werror", "main.c", "./layer.so", "-pthread", "-o", "main"]);
        run(sandbox.path("main").to_str().unwrap(), &[]);
        assert!(
            std::fs::read(sandbox.path("out.bin")).unwrap() == bytemuck::cast_slice::<f32, u8>(&expected.repeat(4)),
            "{lesson}"
        );
    }
    assert!(
        sandbox
            .read("layer.h")
            .contains("int32_t linear_relu(const float *in0, const float *in1, const float *in2, float *out0);")
    );
}

#[test]
fn a_name_that_c_cannot_have_is_refused() {
    let payload = r#"func.func @"a-b; c"(%x: f64) -> f64 { %y = math.erf %x : f64 return %y : f64 }"#;
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    let export = |extra: &[&str]| {
        sandbox.sched(&[&["export", "p.mlir", "--format", "shared-lib", "-o", "k.so"], extra].concat())
    };
    for extra in [&[][..], &["--name", "float"], &["--name", "erf"]] {
        export(extra).refuses(&["p.mlir:1:1", "--name"]);
        assert_eq!(sandbox.listing(), ["p.mlir"]);
    }
    export(&["--name", "kernel"]).succeeds();
    assert!(sandbox.read("k.h").contains("int32_t kernel(const double *in0, double *out0);"));
}

#[test]
fn a_schedule_that_bufferizes_in_place_leaves_the_callers_input_alone() {
    let payload = "func.func @twice(%x: tensor<2xi32>) -> tensor<2xi32> {
      %sum = linalg.add ins(%x, %x : tensor<2xi32>, tensor<2xi32>) outs(%x : tensor<2xi32>) -> tensor<2xi32>
      return %sum : tensor<2xi32>
    }";
    let schedule = "module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.consumed}) {
        %new = transform.bufferization.one_shot_bufferize %root {bufferize_function_boundaries = true}
          : (!transform.any_op) -> !transform.any_op
        transform.yield
      }
    }";
    let sandbox = Sandbox::with(&[("p.mlir", payload), ("s.mlir", schedule)]);
    sandbox.sched(&["export", "s.mlir", "p.mlir", "--format", "shared-lib", "-o", "k.so"]).succeeds();
    // Constant data is mapped read-only, so a write to it would be a crash.
    sandbox.write(
        "main.c",
        "#include \"k.h\"\nconst int32_t x[] = {3, 4}; int main() { int32_t y[2]; twice(x, y); return y[0] + y[1]; }",
    );
    assert!(sandbox.command("cc", &["main.c", "./k.so", "-o", "main"]).status().unwrap().success());
    assert_eq!(sandbox.command(sandbox.path("main"), &[]).status().unwrap().code(), Some(14));
}

#[test]
fn an_object_file_links_into_a_c_program() {
    let (sandbox, (inputs, expected)) = (Sandbox::with(&[("main.c", CALLER)]), linear_relu());
    sandbox.write("in.bin", bytemuck::cast_slice(&inputs.concat()));
    let [schedule, payload] = ["schedules/03_pack.mlir", "payloads/linear_relu.mlir"].map(repository);
    sandbox
        .sched(&["export", &schedule, &payload, "--format", "object", "-o", "layer.o", "--cpu", "x86-64"])
        .succeeds();
    let run =
        |program: &str, arguments: &[&str]| Ran::from(sandbox.command(program, arguments).output().unwrap()).succeeds();
    run("cc", &["main.c", "layer.o", "-pthread", "-lm", "-o", "main"]);
    run(sandbox.path("main").to_str().unwrap(), &[]);
    assert!(std::fs::read(sandbox.path("out.bin")).unwrap().starts_with(bytemuck::cast_slice(&expected)));
}

#[test]
fn kernels_compile_for_another_architecture_but_are_not_timed_for_it() {
    /// The machine field of an ELF header.
    const AARCH64: [u8; 2] = [183, 0];
    let sandbox = Sandbox::new();
    for name in ["conv_i8", "causal_attention", "residual_norm"] {
        let (payload, best) =
            (repository(&format!("cli/tests/kernels/{name}.mlir")), format!("results/{name}/best.mlir"));
        let tuned = sandbox.sched(&["tune", &payload, "--cpu", "neoverse-v2", "--budget", "0"]);
        assert!(tuned.code == Some(0) && tuned.err.contains("timed on this machine"), "{}", tuned.err);
        sandbox.sched(&["export", &best, &payload, "--format", "object", "-o", "kernel.o"]).succeeds();
        assert_eq!(std::fs::read(sandbox.path("kernel.o")).unwrap()[18..20], AARCH64);
        let timed = sandbox.sched(&["bench", &payload, &best, "--cpu", "neoverse-v2"]);
        assert!(timed.code == Some(1) && timed.err.contains("cannot run code for `neoverse-v2`"), "{}", timed.err);
    }
    assert_eq!(sandbox.sched(&["tune", "--cpu", "no-such-cpu"]).code, Some(2));
}
