//! Exported passes and transform libraries must do what `sched apply` does.

use crate::support::{Ran, Sandbox, mlir_files, repository};

const PREFIX: &str = env!("MLIR_SYS_220_PREFIX");
/// A name that would be code if it were not escaped, and that the form of a pass must not take for a field.
const AWKWARD: &str = r#"@"a\22); exit(1); // ??/ */ `b` | $(c) @NAME@\0Aé""#;

/// Fills `results/` with the samples, the lessons and some tuned kernels. Returns the folders.
fn winners(sandbox: &Sandbox, kernels: &[&str]) -> Vec<String> {
    let read = |path: &str| std::fs::read_to_string(path).unwrap();
    let samples = mlir_files(repository("cli/tests/exports")).into_iter().filter(|file| file.ends_with("best.mlir"));
    let mut pairs: Vec<_> =
        samples.map(|file| [read(&file), read(&file.replace("best.mlir", "payload.mlir"))]).collect();
    for (number, lesson) in mlir_files(repository("schedules")).iter().enumerate() {
        let name = if number == 0 { AWKWARD.to_owned() } else { format!("@lesson{number}") };
        pairs.push([read(lesson), read(&repository("payloads/linear_relu.mlir")).replace("@linear_relu", &name)]);
    }
    for (number, [schedule, payload]) in pairs.iter().enumerate() {
        std::fs::create_dir_all(sandbox.path(&format!("results/{number}"))).unwrap();
        sandbox.write(&format!("results/{number}/best.mlir"), schedule);
        sandbox.write(&format!("results/{number}/payload.mlir"), payload);
    }
    for kernel in kernels {
        let payload = repository(&format!("cli/tests/kernels/{kernel}.mlir"));
        sandbox.sched(&["tune", &payload, "--budget", "0", "--threads", "2", "--numerics", "fast"]).succeeds();
    }
    let names = (0..pairs.len()).map(|number| number.to_string()).chain(kernels.iter().map(ToString::to_string));
    names.map(|name| format!("results/{name}")).collect()
}

/// Asserts that `mlir-opt` with `arguments` makes of a folder's payload what its schedule does.
#[track_caller]
fn assert_same_ir(sandbox: &Sandbox, folder: &str, arguments: &[&str]) {
    let (schedule, payload) = (format!("{folder}/best.mlir"), format!("{folder}/payload.mlir"));
    let canonical = |text: String| {
        sandbox.write("ir.mlir", text);
        sandbox.mlir_opt(&["ir.mlir", "--canonicalize", "--cse"]).succeeds()
    };
    let arguments = [&[&*payload], arguments].concat();
    let calls_own_pass = sandbox.read(&schedule).contains("apply_registered_pass \"sched-");
    let stock = if calls_own_pass { sandbox.mlir_opt_with_plugin(&arguments) } else { sandbox.mlir_opt(&arguments) };
    let exported = canonical(stock.succeeds());
    assert_eq!(exported, canonical(sandbox.sched(&["apply", &schedule, &payload]).succeeds()), "{folder}");
}

#[test]
fn one_pass_applies_each_winner_and_every_exported_op() {
    let sandbox = Sandbox::new();
    let folders = winners(
        &sandbox,
        &["adam", "causal_attention", "conv_channels", "depthwise_padded", "matmul_nt_i8", "tall_sums"],
    );
    let schedules: String = folders.iter().map(|folder| sandbox.read(&format!("{folder}/best.mlir"))).collect();
    let words: Vec<_> = schedules.split([' ', '\n', '<']).collect();
    for name in sched_export::exported_ops() {
        assert!(words.contains(&&*name), "no sample has {name}");
    }

    sandbox.sched(&["export", "results", "--format", "cpp-pass", "--name", "my-pass", "-o", "the pass"]).succeeds();
    assert!(!sandbox.read("the pass/MyPassPass.cpp").contains("transform."));
    let run = |program: &str, arguments: &[&str]| Ran::from(sandbox.command(program, arguments).output().unwrap());
    let mlir = format!("-DMLIR_DIR={PREFIX}/lib/cmake/mlir");
    let own_plugin = format!("-DSCHED_PLUGIN={}", sandbox.sched(&["plugin"]).succeeds().trim());
    run("cmake", &["-S", "the pass", "-B", "build", &mlir, &own_plugin, "-DCMAKE_CXX_FLAGS=-Wall -Werror"]).succeeds();
    run("cmake", &["--build", "build"]).succeeds();
    run("ctest", &["--test-dir", "build", "--no-tests=error"]).succeeds();
    let (plugin, pipeline) = ("--load-pass-plugin=build/MyPassPlugin.so", "--pass-pipeline=builtin.module(my-pass)");
    folders.iter().for_each(|folder| assert_same_ir(&sandbox, folder, &[plugin, pipeline]));

    let control = folders.iter().find(|folder| sandbox.read(&format!("{folder}/payload.mlir")).contains("@control"));
    let payload = format!("{}/payload.mlir", control.unwrap());
    let with_width = |width: &str| {
        sandbox.mlir_opt(&[&payload, plugin, &pipeline.replace(')', &format!("{{control-width={width}}})"))])
    };
    assert!(with_width("4").succeeds().contains("tensor<6x4xf32>"));
    with_width("0").refuses(&["control-width must be positive"]);

    sandbox.write("other.mlir", sandbox.read(&payload).replace("linalg.mul", "linalg.sub"));
    let other = sandbox.mlir_opt(&["other.mlir", plugin, pipeline]);
    assert!(other.err.contains("leaves @control as it is: it has `linalg.sub"), "{}", other.err);
    assert_eq!(other.succeeds(), sandbox.mlir_opt(&["other.mlir"]).succeeds());
}

#[test]
fn a_transform_library_picks_the_schedule_for_each_function() {
    let sandbox = Sandbox::new();
    let mut folders = winners(&sandbox, &["adam", "conv_channels", "matmul_nt_i8"]);
    sandbox.sched(&["export", "results", "--format", "transform-library", "-o", "all.mlir"]).succeeds();
    let arguments = ["--transform-preload-library=transform-library-paths=all.mlir", "--transform-interpreter"];
    folders.iter().for_each(|folder| assert_same_ir(&sandbox, folder, &arguments));

    let payload = sandbox.read(&format!("{}/payload.mlir", folders.swap_remove(0)));
    sandbox.write("other.mlir", payload.replace("8x8", "8x9").replace("8x9", "9x9"));
    let untouched = sandbox.mlir_opt(&["other.mlir"]).succeeds();
    assert_eq!(sandbox.mlir_opt(&[&["other.mlir"], &arguments[..]].concat()).succeeds(), untouched);
}

#[test]
fn the_readme_has_the_time_under_a_lowering_that_runs_without_sched() {
    let sandbox = Sandbox::new();
    for (kernel, threads) in [("pool_nchw", "1"), ("softmax_short", "2")] {
        let payload = repository(&format!("cli/tests/kernels/{kernel}.mlir"));
        sandbox.sched(&["tune", &payload, "--budget", "0", "--threads", threads]).succeeds();
    }
    sandbox.sched(&["export", "results", "--format", "cpp-pass", "-o", "a pass"]).succeeds();
    let readme = sandbox.read("a pass/README.md");
    assert_eq!(
        readme.lines().filter(|line| line.starts_with("| `@") && line.contains("| fused")).count(),
        2,
        "{readme}"
    );

    sandbox
        .sched(&["apply", "results/pool_nchw/best.mlir", "results/pool_nchw/payload.mlir", "-o", "s.mlir"])
        .succeeds();
    let mut lower = sandbox.command("bash", &["a pass/lower.sh", "s.mlir", "k.o", "native", "fused"]);
    Ran::from(lower.env("LLVM_BINDIR", format!("{PREFIX}/bin")).output().unwrap()).succeeds();
    assert!(std::fs::read(sandbox.path("k.o")).unwrap().starts_with(b"\x7fELF"));
}

#[test]
fn what_cannot_be_exported_is_named_and_nothing_is_written() {
    let schedule = std::fs::read_to_string(repository("cli/tests/exports/buffers/best.mlir")).unwrap();
    let step = "transform.structured.vectorize %term : !op";
    let sandbox = Sandbox::with(&[
        ("s.mlir", &schedule),
        ("op.mlir", &schedule.replace(step, "%loops = transform.structured.convert_to_loops %term : (!op) -> !op")),
        ("option.mlir", &schedule.replace("%term : !op", "%term {create_named_contraction} : !op")),
    ]);
    let payload = repository("cli/tests/exports/buffers/payload.mlir");
    let export = |schedule: &str, name: &str| {
        sandbox.sched(&["export", schedule, &payload, "--format", "cpp-pass", &format!("--name={name}"), "-o", "out"])
    };
    export("op.mlir", "fine").refuses(&["op.mlir:8:", "`transform.structured.convert_to_loops` cannot be exported"]);
    export("option.mlir", "fine").refuses(&["option.mlir:8:", "with `create_named_contraction`"]);
    for name in ["a b", "$(x)", "1st", "", "cse"] {
        export("s.mlir", name).refuses(&["cannot be the name of a pass", "--name"]);
    }
    assert_eq!(sandbox.listing(), ["op.mlir", "option.mlir", "s.mlir"]);
}
