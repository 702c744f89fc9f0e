//! Whole models, from ONNX or from MLIR with calls.

pub mod build;
mod case;
mod import;
mod values;

use crate::generics::seeds;
use crate::graphs::graph;
use crate::support::Sandbox;
use build::Net;
use rand::prelude::*;
use tract_onnx::prelude::Tensor;

impl Sandbox {
    /// The number of layers of each kind.
    fn layers(&self, stem: &str) -> Vec<usize> {
        self.summary(stem)["layers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|kind| kind["names"].as_array().unwrap().len())
            .collect()
    }
}

#[test]
fn a_random_convolutional_network_gives_the_results_of_another_runtime() {
    for seed in seeds(0..2) {
        let (sandbox, mut net) = (Sandbox::new(), Net::convolutional(seed));
        let image: Vec<f32> = (0..3 * 21 * 18).map(|_| net.random.random_range(-1.0..1.0)).collect();
        sandbox.write("net.onnx", net.bytes());
        sandbox.save("image.npy", &[1, 3, 21, 18], &image);
        let settings =
            format!("--threads {} --numerics {}", 1 + seed % 2, ["fast", "default", "strict"][seed as usize % 3]);
        sandbox.line(&format!("tune net.onnx --budget 0 {settings}")).succeeds();
        assert!(sandbox.layers("net").len() > 5, "{seed}");
        for schedule in ["", " results/net/best.mlir"] {
            sandbox.line(&format!("run net.onnx{schedule} --input image.npy --output y.npy")).succeeds();
            net.assert_gives(vec![Tensor::from_shape(&[1, 3, 21, 18], &image).unwrap()], &sandbox, "y.npy");
        }
        sandbox.assert_replays("results/net/best.mlir", "results/net/payload.mlir");
        assert!(seed != 0 || sandbox.read("results/net/best.mlir").contains("winograd"));
    }
}

#[test]
fn equal_layers_of_an_encoder_are_tuned_once_and_the_schedule_knows_its_sizes() {
    let (sandbox, net) = (Sandbox::new(), Net::encoder());
    sandbox.write("encoder.onnx", net.bytes());
    sandbox.line("tune encoder.onnx --budget 10s --dim length=7").succeeds();
    let (summary, layers) = (sandbox.summary("encoder"), sandbox.layers("encoder"));
    assert!(layers.contains(&6) && layers.iter().filter(|count| **count == 2).count() >= 2, "{layers:?}");
    // Any other mask gives NaN everywhere, which every schedule would match.
    assert!(summary["check"]["inputs"][0].as_str().unwrap().contains("integers of 0 and 1"));
    let report = sandbox.read("results/encoder/report.html");
    assert!(report.contains("Time by layer") && report.contains("/MatMul_4"));

    let (tokens, mask) = ([49_i64, 0, -1, 7, 7, 30, 2], [1_i64, 1, 1, 1, 1, 0, 0]);
    sandbox.save("tokens.npy", &[1, 7], &tokens);
    sandbox.save("mask.npy", &[1, 7], &mask);
    let run = "run encoder.onnx results/encoder/best.mlir --input tokens.npy mask.npy --output y.npy";
    sandbox.line(run).succeeds();
    net.assert_gives(
        [tokens, mask].map(|values| Tensor::from_shape(&[1, 7], &values).unwrap()).to_vec(),
        &sandbox,
        "y.npy",
    );
    let bench =
        sandbox.line("bench encoder.onnx results/encoder/best.mlir --json --input tokens.npy mask.npy").succeeds();
    assert!(bench.contains("\"given\""));
    sandbox.line("bench encoder.onnx results/encoder/best.mlir --input mask.npy").refuses(&["1 of the 2 files"]);
    sandbox.line("export results/encoder/best.mlir encoder.onnx --format shared-lib -o encoder.so").succeeds();
    assert!(sandbox.read("encoder.h").contains("encoder(const int64_t *in0, const int64_t *in1, float *out0)"));

    sandbox.save("tokens.npy", &[1, 7], &[1_i64 << 40, 0, 0, 0, 0, 0, 0]);
    assert_eq!(sandbox.line(run).code, Some(1));
}

/// As torch-mlir prints a model: calls, weights that are transposed first, and one fill for all products.
fn with_calls(layers: usize, weights: &[f32]) -> String {
    let bytes: String = bytemuck::cast_slice::<_, u8>(weights).iter().map(|byte| format!("{byte:02X}")).collect();
    let call = |layer: usize| format!("%x{} = call @linear(%x{layer}, %w, %zeros) : (!x, !w, !x) -> !x\n", layer + 1);
    format!(
        r#"!x = tensor<24x160xf32>
        !w = tensor<160x160xf32>
        func.func private @linear(%x: !x, %w: !w, %zeros: !x) -> !x {{
          %empty = tensor.empty() : !w
          %turned = linalg.transpose ins(%w : !w) outs(%empty : !w) permutation = [1, 0]
          %product = linalg.matmul ins(%x, %turned : !x, !w) outs(%zeros : !x) -> !x
          %room = tensor.empty() : !x
          %y = linalg.tanh ins(%product : !x) outs(%room : !x) -> !x
          return %y : !x
        }}
        func.func @main(%x0: !x) -> !x {{
          %w = arith.constant dense_resource<w> : !w
          %zero = arith.constant 0.0 : f32
          %empty = tensor.empty() : !x
          %zeros = linalg.fill ins(%zero : f32) outs(%empty : !x) -> !x
          {}return %x{layers} : !x
        }}
        {{-# dialect_resources: {{ builtin: {{ w: "0x04000000{bytes}" }} }} #-}}"#,
        (0..layers).map(call).collect::<String>()
    )
}

#[test]
fn calls_are_inlined_and_weights_are_packed_at_compile_time() {
    let weights: Vec<_> = (0..160 * 160).map(|at| (at * 7919 % 25601) as f32 / 2e5 - 0.064).collect();
    for layers in [1, 7] {
        let sandbox = Sandbox::with(&[("p.mlir", &with_calls(layers, &weights))]);
        sandbox.line("tune p.mlir --budget 0 --threads 1").succeeds();
        assert_eq!(sandbox.layers("p").iter().sum::<usize>(), if layers == 1 { 0 } else { layers });
        sandbox.assert_replays("results/p/best.mlir", "p.mlir");
        sandbox.line("export results/p --format object --name model -o p.o").succeeds();
        let object = std::fs::read(sandbox.path("p.o")).unwrap();
        let holds = |values: &[f32]| {
            object.windows(4 * values.len()).any(|bytes| bytes == bytemuck::cast_slice::<_, u8>(values))
        };
        assert!(holds(&[weights[0], weights[160], weights[320]]) && !holds(&weights[..3]));
        assert!(object.len() < 2 * size_of_val(&weights[..]));
        sandbox.line("export results/p --format cpp-pass -o pass").refuses(&["p/payload.mlir:", "--inline"]);
    }
}

#[test]
fn a_function_of_many_random_graphs_is_cut_into_layers_that_fit_together() {
    for seed in seeds(0..2) {
        let (mut random, mut text) = (SmallRng::seed_from_u64(seed), String::new());
        let (mut arguments, mut calls, mut results, mut types) = (Vec::new(), String::new(), Vec::new(), Vec::new());
        while text.matches("= linalg.").count() < 200 {
            let (part, number) = (graph(&mut random), results.len());
            let (inputs, outputs) =
                part.split_once('(').unwrap().1.split_once(" {\n").unwrap().0.split_once(") -> ").unwrap();
            let inputs: Vec<_> = inputs.split(", ").map(|input| input.split_once(": ").unwrap().1).collect();
            let own: Vec<_> = outputs.trim_matches(['(', ')']).split(", ").map(str::to_owned).collect();
            let names = |stem: &str, count: usize| Vec::from_iter((0..count).map(|at| format!("%{stem}{number}_{at}")));
            let (given, made) = (names("in", inputs.len()), names("out", own.len()));
            calls += &format!(
                "{} = call @part{number}({}) : ({}) -> {outputs}\n",
                made.join(", "),
                given.join(", "),
                inputs.join(", ")
            );
            arguments.extend(given.iter().zip(inputs).map(|(name, ty)| format!("{name}: {ty}")));
            results.extend(made);
            types.extend(own);
            text += &format!("func.func private @part{number}({}\n", part.split_once('(').unwrap().1);
        }
        let [arguments, results, types] = [arguments, results, types].map(|list| list.join(", "));
        text += &format!("func.func @main({arguments}) -> ({types}) {{\n{calls}return {results} : {types}\n}}");
        let sandbox = Sandbox::with(&[("p.mlir", &text)]);
        std::fs::write(format!("{}/layers_{seed}.mlir", env!("CARGO_TARGET_TMPDIR")), text).unwrap();
        sandbox.line(&format!("tune p.mlir --budget 0 --threads {}", 1 + seed % 2)).succeeds();
        assert!(sandbox.layers("p").len() > 5, "{seed}");
        sandbox.assert_replays("results/p/best.mlir", "p.mlir");
    }
}
