use crate::support::{Ran, Sandbox, mlir_files, repository};

const PAYLOAD: &str = "func.func @twice(%x: tensor<8xf32>) -> tensor<8xf32> {
  %sum = linalg.add ins(%x, %x : tensor<8xf32>, tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %sum : tensor<8xf32>
}
";
const SCHEDULE: &str = r#"module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root : (!transform.any_op) -> !transform.any_op
    %a, %b = transform.structured.tile_using_for %add tile_sizes [4] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
"#;

fn sandbox() -> Sandbox {
    Sandbox::with(&[
        ("payload.mlir", PAYLOAD),
        ("schedule.mlir", SCHEDULE),
        ("both.mlir", &[PAYLOAD, SCHEDULE].concat()),
    ])
}

#[test]
fn every_lesson_replays_on_mlir_opt() {
    for lesson in mlir_files(repository("schedules")) {
        Sandbox::new().assert_replays(&lesson, &repository("payloads/linear_relu.mlir"));
    }
}

#[test]
fn one_file_two_files_and_standard_input_agree() {
    let sandbox = sandbox();
    let expected = sandbox.sched(&["apply", "schedule.mlir", "payload.mlir"]).succeeds();
    assert!(expected.contains("scf.for") && !expected.contains("transform"));
    assert_eq!(sandbox.sched(&["apply", "both.mlir"]).succeeds(), expected);
    let piped =
        sandbox.sched_command(&["apply", "-"]).stdin(std::fs::File::open(sandbox.path("both.mlir")).unwrap()).output();
    assert_eq!(Ran::from(piped.unwrap()).succeeds(), expected);
    assert_eq!(sandbox.sched(&["apply", "both.mlir", "-o", "out.mlir"]).succeeds(), "");
    assert_eq!(sandbox.read("out.mlir"), expected);
}

#[test]
fn files_as_windows_saves_them_give_the_same_result() {
    let sandbox = sandbox();
    let text = format!("\u{feff}// größe\n{PAYLOAD}{SCHEDULE}").replace('\n', "\r\n");
    sandbox.write("utf 8.mlir", &text);
    sandbox.write("utf-16.mlir", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for file in ["utf 8.mlir", "utf-16.mlir"] {
        assert_eq!(sandbox.sched(&["apply", file]).succeeds(), sandbox.sched(&["apply", "both.mlir"]).succeeds());
    }
}

#[test]
fn bad_files_get_located_errors() {
    let sandbox = sandbox();
    sandbox.write("empty.mlir", "");
    sandbox.sched(&["apply", "absent.mlir", "payload.mlir"]).refuses(&["absent.mlir:1:1", "No such file"]);
    sandbox.sched(&["apply", "empty.mlir"]).refuses(&["empty.mlir:1:1", "is empty"]);
    sandbox.sched(&["apply", "payload.mlir", "schedule.mlir"]).refuses(&["payload.mlir:1:1", "swapped"]);
    sandbox.sched(&["apply", "both.mlir", "--entry-point", "other"]).refuses(&["@other", "__transform_main"]);
    sandbox.sched(&["apply", "both.mlir", "-o", "absent/out.mlir"]).refuses(&["absent/out.mlir:1:1", "cannot write"]);
}

#[test]
fn a_failure_leaves_the_output_file_as_it_was() {
    let sandbox = Sandbox::with(&[("bad.mlir", "func.func"), ("out.mlir", "earlier")]);
    sandbox.sched(&["apply", "bad.mlir", "-o", "out.mlir"]).refuses(&["bad.mlir:1:"]);
    assert_eq!((sandbox.read("out.mlir"), sandbox.listing().len()), ("earlier".to_owned(), 2));
}

#[test]
fn a_library_defines_what_the_schedule_declares() {
    let sandbox = sandbox();
    sandbox.write("library.mlir", SCHEDULE.replace("@__transform_main", "@tile"));
    sandbox.write(
        "main.mlir",
        "module attributes {transform.with_named_sequence} {
           transform.named_sequence private @tile(!transform.any_op {transform.readonly})
           transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
             transform.include @tile failures(propagate) (%root) : (!transform.any_op) -> ()
             transform.yield
           }
         }",
    );
    let expected = sandbox.sched(&["apply", "both.mlir"]).succeeds();
    assert_eq!(
        sandbox.sched(&["apply", "main.mlir", "payload.mlir", "--library", "library.mlir"]).succeeds(),
        expected
    );
    sandbox.sched(&["apply", "main.mlir", "payload.mlir"]).refuses(&["main.mlir:4:", "--library"]);
}

#[test]
fn bad_usage_exits_with_two() {
    for arguments in
        [&["apply"][..], &["frobnicate"], &["tune", "--budget", "soon"], &["bench", "x.mlir", "--threads", "0"]]
    {
        assert_eq!(Sandbox::new().sched(arguments).code, Some(2), "{arguments:?}");
    }
}

#[test]
fn trailing_arguments_and_a_root_tag_work_as_in_mlir_opt() {
    let tagged = PAYLOAD.replace("@twice", "@tagged").replacen(
        "xf32> {",
        "xf32> attributes {transform.target_tag = \"here\"} {",
        1,
    );
    let schedule = r#"!op = !transform.any_op
      module attributes {transform.with_named_sequence} {
        transform.named_sequence @__transform_main(%root: !op {transform.readonly}, %add: !op {transform.consumed},
            %sum: !transform.any_value {transform.readonly}, %size: !transform.param<i64> {transform.readonly}) {
          %same = transform.get_defining_op %sum : (!transform.any_value) -> !op
          transform.annotate %same "seen" : !op
          %a, %b = transform.structured.tile_using_for %add tile_sizes [%size] : (!op, !transform.param<i64>) -> (!op, !op)
          transform.yield
        }
      }"#;
    let sandbox = Sandbox::with(&[("all.mlir", &[PAYLOAD, &tagged, schedule].concat())]);
    let pass = "--transform-interpreter=debug-payload-root-tag=here debug-bind-trailing-args=linalg.add,^linalg.add,#4";
    let apply = |tag, arguments| {
        sandbox.sched(&[
            "apply",
            "all.mlir",
            "--keep-schedule",
            "--payload-root-tag",
            tag,
            "--bind-trailing-args",
            arguments,
        ])
    };
    assert_eq!(
        apply("here", "linalg.add,^linalg.add,#4").succeeds().trim(),
        sandbox.mlir_opt(&["all.mlir", pass]).succeeds().trim()
    );
    apply("there", "linalg.add,^linalg.add,#4").refuses(&["no op has the attribute"]);
    apply("here", "linalg.add").refuses(&["takes 4 arguments, but gets 2"]);
    apply("here", "linalg.add,#1,#4").refuses(&["`%sum` cannot hold this kind of payload"]);
}

#[test]
fn print_goes_to_standard_output_once() {
    let sandbox = sandbox();
    sandbox.write(
        "print.mlir",
        SCHEDULE
            .replace("transform.yield", "transform.print %a {name = \"tile\"} : !transform.any_op\ntransform.yield"),
    );
    let printed = sandbox.sched(&["apply", "print.mlir", "payload.mlir", "-o", "out.mlir"]).succeeds();
    assert!(printed.starts_with("[[[ IR printer: tile ]]]") && printed.matches("linalg.add").count() == 1, "{printed}");
}

#[test]
fn a_step_that_runs_out_of_memory_is_an_error_at_its_line() {
    let sandbox = sandbox();
    sandbox.write(
        "huge.mlir",
        SCHEDULE.replace(
            "transform.yield",
            "transform.loop.unroll %b {factor = 1000000000} : !transform.any_op\ntransform.yield",
        ),
    );
    let script = format!(
        "ulimit -d 300000; exec '{}' apply huge.mlir payload.mlir --checks handles",
        env!("CARGO_BIN_EXE_sched")
    );
    Ran::from(sandbox.command("sh", &["-c", &script]).output().unwrap())
        .refuses(&["huge.mlir:5:", "`transform.loop.unroll`"]);
}

#[test]
fn the_manual_lists_every_op_that_is_checked() {
    let [table, manual] = ["interpreter/src/table/rows.rs", "docs/checks.md"]
        .map(|file| std::fs::read_to_string(repository(file)).unwrap());
    let ops: Vec<_> = table.split("checked(\"").skip(1).filter_map(|row| row.split('"').next()).collect();
    let missing: Vec<_> =
        ops.iter().filter(|op| !manual.contains(&format!("`{}`", op.trim_start_matches("structured.")))).collect();
    assert!(ops.len() > 30 && missing.is_empty(), "{missing:?}");
}

/// `apply` refuses a schedule that names an op which MLIR lacks.
#[test]
fn every_op_name_that_sched_uses_is_one_of_mlirs() {
    let table = std::fs::read_to_string(repository("ir/src/ops.rs")).unwrap();
    let rows = table.lines().filter_map(|line| line.split_once(" = \"")?.1.strip_suffix("\","));
    let names: Vec<_> = rows.collect();
    assert!(names.len() > 200);
    let apply = |names: &[&str]| {
        let file = format!(
            "module attributes {{transform.with_named_sequence}} {{
               transform.named_sequence @__transform_main(%root: !transform.any_op) {{
                 %all = transform.structured.match ops{{{names:?}}} in %root : (!transform.any_op) -> !transform.any_op
                 transform.yield
               }}
             }}"
        );
        Sandbox::with(&[("s.mlir", &file)]).line("apply s.mlir")
    };
    apply(&names).succeeds();
    apply(&["arith.addf", "arith.add"]).refuses(&["arith.add"]);
}
