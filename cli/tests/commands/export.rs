use crate::arrays::linear_relu;
use crate::support::{Ran, Sandbox, mlir_files, repository};

/// Reads the inputs, calls the kernel from four threads at once, and writes each thread's result.
pub const CALLER: &str = r#"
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
    let payload = r#"func.func @"a-b; c"(%x: f64) -> f64 { %y = math.sin %x : f64 return %y : f64 }"#;
    let sandbox = Sandbox::with(&[("p.mlir", payload)]);
    let export = |extra: &[&str]| {
        sandbox.sched(&[&["export", "p.mlir", "--format", "shared-lib", "-o", "k.so"], extra].concat())
    };
    for extra in [&[][..], &["--name", "float"], &["--name", "sin"]] {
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

/// Calls `linear_relu` on a stack of 256 KiB, with each array one byte off its natural place.
const CRAMPED_CALLER: &str = r#"
#include "layer.h"
#include <pthread.h>
#include <stdio.h>

static char in[1 + 4 * (64 * 128 + 128 * 256 + 256)] __attribute__((aligned(64))), out[1 + 4 * 64 * 256] __attribute__((aligned(64)));
static int32_t status;

static void *call(void *unused) {
  const float *x = (const float *)(in + 1);
  status = linear_relu(x, x + 64 * 128, x + 64 * 128 + 128 * 256, (float *)(out + 1));
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_attr_t small;
  if (fread(in + 1, sizeof in - 1, 1, fopen("in.bin", "rb")) != 1) return 10;
  if (pthread_attr_init(&small) || pthread_attr_setstacksize(&small, 256 << 10)) return 11;
  if (pthread_create(&thread, &small, call, NULL) || pthread_join(thread, NULL)) return 12;
  return fwrite(out + 1, sizeof out - 1, 1, fopen("out.bin", "wb")) != 1 ? 13 : status;
}
"#;

#[test]
fn kernels_need_neither_alignment_nor_a_large_stack_nor_llvm() {
    let (sandbox, (inputs, expected)) = (Sandbox::with(&[("main.c", CRAMPED_CALLER)]), linear_relu());
    sandbox.write("in.bin", bytemuck::cast_slice(&inputs.concat()));
    let payload = repository("payloads/linear_relu.mlir");
    sandbox.sched(&["tune", &payload, "--budget", "0", "--threads", "2"]).succeeds();
    let run = |program: &str, arguments: &[&str]| {
        Ran::from(sandbox.command(program, arguments).env("OMP_STACKSIZE", "256K").output().unwrap()).succeeds()
    };
    for schedule in mlir_files(repository("schedules")).into_iter().chain(["results/linear_relu/best.mlir".into()]) {
        sandbox.sched(&["export", &schedule, &payload, "--format", "shared-lib", "-o", "layer.so"]).succeeds();
        run("cc", &["main.c", "./layer.so", "-pthread", "-o", "main"]);
        run(sandbox.path("main").to_str().unwrap(), &[]);
        assert!(
            std::fs::read(sandbox.path("out.bin")).unwrap() == bytemuck::cast_slice::<f32, u8>(&expected),
            "{schedule}"
        );
        let libraries = run("readelf", &["--dynamic", "layer.so"]);
        let is_usual = |line: &str| ["[libc.", "[libm.", "[libomp."].iter().any(|name| line.contains(name));
        assert!(libraries.lines().filter(|line| line.contains("NEEDED")).all(is_usual), "{libraries}");
    }
}

#[test]
fn a_large_stack_buffer_moves_off_the_stack_and_huge_vectors_are_refused() {
    let payload = "!m = memref<500000xi32>
    func.func @last(%x: i32, %at: index) -> i32 {
      %all = memref.alloca() : !m
      linalg.fill ins(%x : i32) outs(%all : !m)
      %one = memref.load %all[%at] : !m
      return %one : i32
    }";
    let huge = "!v = vector<32768xf64>
    func.func @huge(%x: !v, %n: index) -> !v {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %y = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %x) -> !v {
        %next = arith.addf %sum, %sum : !v
        scf.yield %next : !v
      }
      return %y : !v
    }";
    let main = "#include \"k.h\"\nint main() { int32_t x = 7, y; int64_t at = 499999; last(&x, &at, &y); return y; }";
    let sandbox = Sandbox::with(&[("p.mlir", payload), ("huge.mlir", huge), ("main.c", main)]);
    sandbox.sched(&["export", "p.mlir", "--format", "shared-lib", "-o", "k.so"]).succeeds();
    assert!(sandbox.command("cc", &["main.c", "./k.so", "-o", "main"]).status().unwrap().success());
    assert_eq!(sandbox.command("sh", &["-c", "ulimit -s 256 && ./main"]).status().unwrap().code(), Some(7));
    sandbox.line("export huge.mlir --format object -o k.o").refuses(&["huge.mlir:5:", "the most is 128 KiB"]);
    sandbox.write("large.mlir", huge.replace("32768", "14336"));
    sandbox.line("export large.mlir --format object --cpu x86-64-v4 -o k.o").refuses(&["large.mlir:2:5", "256 KiB"]);
}

/// Valgrind's CPU has AVX2, and no AVX-512.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_cpu_that_lacks_the_instructions_gets_an_error() {
    let (sandbox, (inputs, _)) = (Sandbox::with(&[("main.c", CRAMPED_CALLER)]), linear_relu());
    sandbox.write("in.bin", bytemuck::cast_slice(&inputs.concat()));
    let [schedule, payload] = ["schedules/07_naive_to_peak.mlir", "payloads/linear_relu.mlir"].map(repository);
    for (cpu, status) in [("x86-64-v2", 0), ("x86-64-v4", 2), ("znver5", 2)] {
        sandbox
            .sched(&["export", &schedule, &payload, "--format", "shared-lib", "-o", "layer.so", "--cpu", cpu])
            .succeeds();
        assert!(sandbox.command("cc", &["main.c", "./layer.so", "-pthread", "-o", "main"]).status().unwrap().success());
        let ran = sandbox.command("valgrind", &["-q", "--tool=none", "./main"]).status().unwrap();
        assert_eq!(ran.code(), Some(status), "{cpu}");
    }
}
