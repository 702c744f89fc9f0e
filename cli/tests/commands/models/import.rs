//! What `sched import` writes, and what it refuses.

use super::build::Net;
use crate::support::Sandbox;
use tract_onnx::pb::StringStringEntryProto;
use tract_onnx::pb::tensor_proto::{DataLocation, DataType};
use tract_onnx::prelude::Tensor;

fn product() -> Net {
    let mut net = Net::new(0);
    let (x, matrix) = (net.input("x", DataType::Float, &["2", "3"]), net.weights(&[3, 40], -1.0..1.0));
    net.op("MatMul", &[&x, &matrix]);
    net
}

fn import(net: &Net, options: &str) -> crate::support::Ran {
    let sandbox = Sandbox::new();
    sandbox.write("m.onnx", net.bytes());
    sandbox.line(&format!("import m.onnx{options}"))
}

#[test]
fn names_stay_text_and_weights_are_resources() {
    let (sandbox, mut net) = (Sandbox::new(), product());
    net.graph.node[0].name = "é\") // {\n".to_owned();
    sandbox.write("2 int.onnx", net.bytes());
    sandbox.sched(&["import", "2 int.onnx", "-o", "p.mlir"]).succeeds();
    let text = sandbox.mlir_opt(&["p.mlir", "--mlir-print-debuginfo"]).succeeds();
    assert!(text.contains(r#"loc("\C3\A9\22) // {\0A")"#) && text.contains("@model_2_int"), "{text}");
    assert!(sandbox.read("p.mlir").contains("dense_resource<") && !sandbox.read("p.mlir").contains("dense<["));
}

#[test]
fn all_that_is_unsupported_is_listed_at_once() {
    let mut net = product();
    let first = net.op("Det", &["/MatMul_0_result"]);
    let second = net.node("Relu", &[&first], &[("leak=", &[1])]);
    let third = net.op("Det", &[&second]);
    net.op("Frobnicate", &[&third]);
    import(&net, "").refuses(&[
        "m.onnx:1:1",
        r#"Det, in "/Det_1", "/Det_3""#,
        "Relu with the attribute `leak`",
        "/Frobnicate_4",
    ]);
}

#[test]
fn a_node_that_breaks_its_op_s_rules_is_named_with_the_reason() {
    let refuses = |op: &str, other: fn(&mut Net) -> String, reason: &str| {
        let mut net = product();
        let other = other(&mut net);
        net.op(op, &["/MatMul_0_result", &other]);
        import(&net, "").refuses(&["m.onnx:1:1", &format!("{op} {reason}"), &format!("in \"/{op}_1\"")]);
    };
    refuses("Add", |net| net.floats(&[3], &[1.0; 3]), "on the shapes [2, 40] and [3], which do not broadcast");
    refuses("Add", |net| net.ints(&[1]), "that mixes float32 and int64");
    refuses("Gather", |net| net.ints(&[0, -3]), "with the index -3 on an axis of size 2");
    refuses("Reshape", |net| net.ints(&[3, 9]), "that cannot reshape [2, 40] to [3, 9]");
    refuses("Reshape", |net| net.input("sizes", DataType::Int64, &["2"]), "whose input 1 is not constant");
    refuses("Tile", |net| net.ints(&[1 << 40, 1 << 40]), "with the impossible shape");
}

#[test]
fn nodes_may_come_in_any_order_but_not_in_a_circle() {
    let mut net = product();
    net.op("Relu", &["later"]);
    net.op("Neg", &["/MatMul_0_result"]);
    net.graph.node[2].output[0] = "later".to_owned();
    net.op("Abs", &["/Relu_1_result"]);
    assert!(import(&net, "").succeeds().contains("arith.negf"));
    net.graph.node[2].input[0] = "/Relu_1_result".to_owned();
    import(&net, "").refuses(&["m.onnx:1:1", "from itself"]);
}

#[test]
fn symbolic_sizes_need_values() {
    let net = Net::encoder();
    import(&net, "").refuses(&["--dim length=SIZE"]);
    import(&net, " --dim lenght=5").refuses(&["\"lenght\"", "--dim length=SIZE"]);
    assert_eq!(import(&net, " --dim length=0").code, Some(2));
    assert!(import(&net, " --dim length=5").succeeds().contains("%tokens: tensor<1x5xi64>"));
}

#[test]
fn a_damaged_or_foreign_file_is_refused() {
    let (sandbox, whole) = (Sandbox::new(), product().bytes());
    let cuts = (0..whole.len()).step_by(23).map(|length| &whole[..length]);
    for bytes in cuts.chain([&b"func.func @f() { return }"[..], b"PK\x03\x04 weights"]) {
        sandbox.write("m.onnx", bytes);
        sandbox.line("import m.onnx -o p.mlir").refuses(&["m.onnx:1:1", "no ONNX model"]);
    }
    assert_eq!(sandbox.listing(), ["m.onnx"]);
}

#[test]
fn external_data_is_read_only_from_the_folder_of_the_model() {
    let (sandbox, net, x) = (Sandbox::new(), product(), [1.0_f32, -2.0, 3.0, 0.5, 0.0, 4.0]);
    std::fs::create_dir(sandbox.path("model")).unwrap();
    sandbox.save("x.npy", &[2, 3], &x);
    ["model/data", "data"].into_iter().for_each(|name| sandbox.write(name, &net.graph.initializer[0].raw_data));
    std::os::unix::fs::symlink("../data", sandbox.path("model/link")).unwrap();
    let run = |location: &str| {
        let mut split = product();
        let weights = &mut split.graph.initializer[0];
        (weights.raw_data, weights.data_location) = (Vec::new(), Some(DataLocation::External as i32));
        weights.external_data = vec![StringStringEntryProto { key: "location".to_owned(), value: location.to_owned() }];
        sandbox.write("model/m.onnx", split.bytes());
        sandbox.line("run model/m.onnx --input x.npy --output y.npy")
    };
    run("data").succeeds();
    net.assert_gives(vec![Tensor::from_shape(&[2, 3], &x).unwrap()], &sandbox, "y.npy");
    for outside in ["../data", "link", sandbox.path("data").to_str().unwrap()] {
        run(outside).refuses(&["m.onnx:1:1", "no file in the model's folder"]);
    }
    run("missing").refuses(&["m.onnx:1:1", "missing"]);
}
