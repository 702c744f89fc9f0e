//! sched's passes in stock `mlir-opt`. `cases/passes/` tests each pass alone.

use crate::arrays::linear_relu;
use crate::export::CALLER;
use crate::support::{Ran, Sandbox, repository};

#[test]
fn stock_tools_with_the_plugin_make_the_function_of_the_c_library() {
    let (sandbox, (inputs, expected)) = (Sandbox::with(&[("main.c", CALLER)]), linear_relu());
    sandbox.write("in.bin", bytemuck::cast_slice(&inputs.concat()));
    let tools = format!("{}/bin", env!("MLIR_SYS_220_PREFIX"));
    let [schedule, payload] = ["schedules/03_pack.mlir", "payloads/linear_relu.mlir"].map(repository);
    sandbox.sched(&["export", &schedule, &payload, "--format", "object", "-o", "layer.o"]).succeeds();

    let pipeline = format!(
        "--pass-pipeline=builtin.module(transform-preload-library{{transform-library-paths={schedule}}},\
         transform-interpreter,sched-lower{{c-entry}})"
    );
    sandbox.mlir_opt_with_plugin(&[&payload, &pipeline, "-o", "lowered.mlir"]).succeeds();
    let build = format!(
        "'{tools}/mlir-translate' --mlir-to-llvmir lowered.mlir | '{tools}/opt' -O3 |
         '{tools}/llc' -relocation-model=pic -filetype=obj -o stock.o && cc main.c stock.o -pthread -lm -o main"
    );
    sandbox.shell(&build).succeeds();
    Ran::from(sandbox.command(sandbox.path("main"), &[]).output().unwrap()).succeeds();
    assert!(std::fs::read(sandbox.path("out.bin")).unwrap() == bytemuck::cast_slice::<f32, u8>(&expected.repeat(4)));
}

#[test]
fn a_wrong_option_is_an_error_that_lists_the_right_ones() {
    let pipeline = "--pass-pipeline=builtin.module(sched-lower{centry})";
    let ran = Sandbox::new().mlir_opt_with_plugin(&[&repository("payloads/linear_relu.mlir"), pipeline]);
    ran.refuses(&["no option `centry`", "c-entry"]);
}
