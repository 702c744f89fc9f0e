//! Files as users have them, files past the limits, and damaged ones.

use crate::generics::seeds;
use crate::models::build::Net;
use crate::records::matmul;
use crate::support::{Sandbox, repository};
use rand::prelude::*;

fn example(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("docs/examples/{name}.mlir"))).unwrap()
}

fn sandbox() -> Sandbox {
    Sandbox::with(&[("p.mlir", &matmul(64)), ("s.mlir", &example("3_tiled")), ("empty.mlir", "// Nothing yet.\n")])
}

#[test]
fn marks_line_ends_and_odd_paths_change_nothing() {
    let (sandbox, name) = (sandbox(), "mein Größe #1.mlir");
    sandbox.write(
        name,
        format!("\u{feff}// größe\n{}", matmul(64).replace("@matmul", "@\"größe\"")).replace('\n', "\r\n"),
    );
    sandbox.sched(&["tune", name, "p.mlir", "--budget", "0", "--out", "the résults"]).succeeds();
    let object = |stem: &str| {
        sandbox
            .sched(&["export", &format!("the résults/{stem}"), "--format", "object", "--name", "f", "-o", "a ü.o"])
            .succeeds();
        std::fs::read(sandbox.path("a ü.o")).unwrap()
    };
    assert!(object("mein Größe #1") == object("p"));
}

#[test]
fn bytecode_loads_like_text() {
    let sandbox = sandbox();
    for stem in ["p", "s"] {
        sandbox.mlir_opt(&[&format!("{stem}.mlir"), "--emit-bytecode", "-o", &format!("{stem}.mlirbc")]).succeeds();
    }
    assert_eq!(sandbox.line("apply s.mlirbc p.mlirbc").succeeds(), sandbox.line("apply s.mlir p.mlir").succeeds());
    sandbox.line("tune p.mlirbc --budget 0").succeeds();
    sandbox.assert_replays("results/p/best.mlir", "p.mlirbc");
    sandbox.write("cut.mlirbc", &std::fs::read(sandbox.path("p.mlirbc")).unwrap()[..60]);
    sandbox.line("bench cut.mlirbc").refuses(&["cut.mlirbc:1:1", "bytecode"]);
}

#[test]
fn swapped_and_empty_files_are_named_as_such() {
    let sandbox = sandbox();
    let swapped = ["apply p.mlir s.mlir", "run s.mlir p.mlir", "bench s.mlir p.mlir", "tune s.mlir --template p.mlir"];
    for command in swapped
        .into_iter()
        .chain(["export p.mlir s.mlir --format object -o k.o", "export p.mlir s.mlir --format cpp-pass -o k"])
    {
        sandbox.line(command).refuses(&["swapped"]);
    }
    for command in [
        "apply empty.mlir p.mlir",
        "apply s.mlir empty.mlir",
        "check empty.mlir",
        "bench empty.mlir",
        "tune empty.mlir",
    ] {
        sandbox.line(command).refuses(&["empty.mlir:1:1", "is empty"]);
    }
}

#[test]
fn a_schedule_that_finds_nothing_gets_a_warning() {
    let sandbox = sandbox();
    let schedule = r#"module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %found = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %general = transform.structured.generalize %found : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}"#;
    sandbox.write("finds.mlir", schedule);
    sandbox.write("misses.mlir", schedule.replace("linalg.matmul", "linalg.matvec"));
    assert_eq!(sandbox.line("apply finds.mlir p.mlir").err, "");
    let ran = sandbox.line("apply misses.mlir p.mlir");
    assert!(ran.err.starts_with("warning: `%found` is empty") && ran.err.contains("misses.mlir:4:"), "{}", ran.err);
    assert!(ran.succeeds().contains("linalg.matmul"));
}

#[test]
fn a_results_folder_stands_for_its_winner_and_a_pass_replaces_only_a_pass() {
    let sandbox = sandbox();
    sandbox.line("tune p.mlir --budget 0").succeeds();
    let applied = |schedule: &str| sandbox.line(&format!("apply {schedule} p.mlir --checks static")).succeeds();
    assert_eq!(applied("results/p"), applied("results/p/best.mlir"));
    sandbox.write("CMakeLists.txt", "mine");
    sandbox.line("export results --format cpp-pass -o .").refuses(&["CMakeLists.txt", "not from an earlier export"]);
    assert_eq!(sandbox.read("CMakeLists.txt"), "mine");
    for _ in 0..2 {
        sandbox.line("export results --format cpp-pass -o pass").succeeds();
    }
}

#[test]
fn a_header_replaces_only_the_header_of_an_earlier_export() {
    let sandbox = sandbox();
    sandbox.line("tune p.mlir --budget 0").succeeds();
    sandbox.write("mine.h", "int mine;");
    sandbox.line("export results/p --format object -o mine.o").refuses(&["mine.h", "not from an earlier export"]);
    assert_eq!(sandbox.read("mine.h"), "int mine;");
    for name in ["first", "second"] {
        sandbox.line(&format!("export results/p --format object --name {name} -o kernel.o")).succeeds();
        assert!(sandbox.read("kernel.h").contains(name));
    }
}

#[test]
fn an_op_of_an_older_mlir_comes_with_its_successor() {
    let sandbox = sandbox();
    sandbox.write("old.mlir", example("3_tiled").replace("tile_using_for ", "tile "));
    sandbox.line("apply old.mlir p.mlir").refuses(&[
        "old.mlir:",
        "older MLIR",
        "`transform.structured.tile_using_for`",
    ]);
    for (old, new) in [("linalg.matmul_transpose_b", "indexing_maps"), ("tensor.pack", "`linalg.pack`")] {
        sandbox.write("old.mlir", matmul(8).replace("linalg.matmul", old));
        sandbox.line("tune old.mlir").refuses(&["old.mlir:", "older MLIR", new]);
    }
}

#[test]
fn input_past_a_limit_is_refused_in_little_memory() {
    let sandbox = sandbox();
    let capped = |arguments: &str| sandbox.shell(&format!(r#"ulimit -d 500000; exec "$0" {arguments}"#));
    std::fs::File::create(sandbox.path("huge.mlir")).unwrap().set_len(5 << 30).unwrap();
    capped("apply huge.mlir").refuses(&["huge.mlir:1:1", "more than 4 GiB"]);
    for opening in ["module {", "[", "tuple<"] {
        sandbox.write("deep.mlir", format!("module attributes {{a = {}", opening.repeat(100_000)));
        capped("bench deep.mlir").refuses(&["deep.mlir:1:", "nested more than 256 deep"]);
    }
    let (set, brackets) = ("a = affine_set<(i) : (i <= 3, i >= 0)>", "([{<".repeat(100));
    let shallow = format!("// {brackets}\nmodule attributes {{{set}, test.b = \"\\\"{brackets}\\\\\"}} {{}}\n")
        .replace("a =", "test.a =");
    sandbox.write("shallow.mlir", shallow.repeat(300) + &matmul(64));
    capped("apply s.mlir shallow.mlir --checks static").succeeds();
    sandbox.write("large.mlir", matmul(1 << 20));
    for command in ["tune large.mlir", "bench large.mlir", "export large.mlir --format object -o k.o"] {
        capped(command).refuses(&["large.mlir:", "there is memory for"]);
    }
}

/// Cuts, repeats, overwrites or inserts something at a few places.
fn damaged(bytes: &[u8], random: &mut SmallRng) -> Vec<u8> {
    const PIECES: [&str; 14] = [
        "\"",
        "\\",
        "[",
        "]",
        ",",
        "-",
        "0",
        "é",
        "//",
        "\n",
        "%",
        "..",
        "99999999999999999999",
        "9223372036854775807",
    ];
    let mut bytes = bytes.to_vec();
    for _ in 0..random.random_range(1..3) {
        let start = random.random_range(0..=bytes.len());
        let end = bytes.len().min(start + random.random_range(0..6));
        let new = match random.random_range(0..4) {
            0 => Vec::new(),
            1 => bytes[start..end].repeat(2),
            2 => (start..end).map(|_| random.random_range(1..=127)).collect(),
            _ => PIECES.choose(random).unwrap().as_bytes().to_vec(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

#[test]
fn damaged_input_gives_a_result_or_an_error_and_never_a_crash() {
    let (sandbox, mut net) = (sandbox(), Net::convolutional(0));
    // Without its weights, most of the file is structure.
    net.graph.node.truncate(4);
    net.graph.initializer.truncate(2);
    sandbox.save("x.npy", &[2, 2], &[0.0_f32; 4]);
    sandbox.write("small.mlir", matmul(2));
    std::fs::copy(repository("payloads/linear_relu.mlir"), sandbox.path("layer.mlir")).unwrap();
    sandbox.line("tune small.mlir --budget 0").succeeds();
    let read = |name: &str| std::fs::read(sandbox.path(name)).unwrap();
    let subjects = [
        (
            "t.mlir",
            example("template").into_bytes(),
            "apply t.mlir layer.mlir --checks static --set rows=4 --set columns=32 --set loop=1 --set unroll=2",
        ),
        ("t.mlir", example("3_tiled").into_bytes(), "tune p.mlir --template t.mlir --budget 0 --set nothing=1"),
        ("m.onnx", net.bytes(), "import m.onnx"),
        ("y.npy", read("x.npy"), "run small.mlir --input x.npy y.npy --output z.npy"),
        ("results/small/trials.jsonl", read("results/small/trials.jsonl"), "report results"),
        ("results/small/summary.json", read("results/small/summary.json"), "report results"),
        ("argument", b"0.0=8..512%8".to_vec(), "bench missing.mlir --dim"),
    ];
    for seed in seeds(0..140) {
        let (name, whole, command) = &subjects[seed as usize % subjects.len()];
        let bytes = damaged(whole, &mut SmallRng::seed_from_u64(seed));
        sandbox.write(name, &bytes);
        let text = String::from_utf8_lossy(&bytes);
        let ran = sandbox.sched(&Vec::from_iter(command.split(' ').chain((*name == "argument").then_some(&*text))));
        let has_crashed = ["panicked", "crashed", "aborted"].iter().any(|word| ran.err.contains(word));
        assert!(matches!(ran.code, Some(0..=2)) && !has_crashed, "{seed}: {}", ran.err);
        sandbox.write(name, whole);
    }
}
