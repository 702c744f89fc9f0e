//! Each `.mlir` file under `cases/` holds tests, separated by `// -----`. A test is a payload and a schedule.
//! Its first line says what to check, with any further arguments for `sched`:
//!
//! - `// check: like mlir-opt`: `apply` prints what stock `mlir-opt` prints.
//! - `// check: legal`: `apply` accepts it with the static checks alone, and with the run check.
//! - `// check: illegal`: `apply --checks static` exits 1.
//! - `// check: accepted` and `refused`: the default `apply` exits 0, or 1.
//! - `// check: clean` and `flagged`: `check` exits 0, or 1.
//! - `// check: same results`: the scheduled payload compiles, and agrees with the unscheduled one.
//! - `// check: not compiled`: `export` exits 1.
//! - `// check: passes PIPELINE`: stock `mlir-opt` runs these passes with sched's plugin. Its output must hold the TEXT of
//!   each `// expect: TEXT`, in their order, and of no `// absent: TEXT`.
//!
//! A test that passes prints nothing but what it expects.
//! A comment `// ^ error: TEXT` expects a message that holds TEXT at the last line above that is not such a
//! comment. `note`, `warning` and `remark` work alike. `// ^ help: TEXT` and `// ^ said: TEXT` have no place.

mod support;

use libtest_mimic::{Arguments, Trial};
use support::{Ran, Sandbox, mlir_files, repository};

fn main() {
    let folder = repository("cli/tests/cases/");
    let cases = mlir_files(&folder).into_iter().flat_map(|file| {
        let text = std::fs::read_to_string(&file).unwrap();
        let name = |at| format!("{}#{at}", &file[folder.len()..]);
        let trial = |(at, test): (usize, &str)| {
            let test = test.trim_start().to_owned();
            Trial::test(name(at), move || {
                check(&test);
                Ok(())
            })
        };
        text.split("// -----").enumerate().map(trial).collect::<Vec<_>>()
    });
    libtest_mimic::run(&Arguments::from_args(), cases.collect()).exit();
}

fn check(text: &str) {
    let (file, sandbox) = ("case.mlir", Sandbox::with(&[("case.mlir", text)]));
    let header =
        text.lines().next().and_then(|line| line.strip_prefix("// check: ")).expect("the first line names a check");
    if let Some(pipeline) = header.strip_prefix("passes ") {
        let option = format!("--pass-pipeline=builtin.module({pipeline})");
        return check_output(text, &sandbox.mlir_opt_with_plugin(&[file, &option]).succeeds());
    }
    let (kind, extra) = header.split_at(header.find(" --").unwrap_or(header.len()));
    let sched =
        |arguments: &[&str]| sandbox.sched(&[arguments, &extra.split_whitespace().collect::<Vec<_>>()].concat());
    let ran = match kind {
        "like mlir-opt" => sched(&["apply", "--keep-schedule", file]),
        "legal" | "accepted" | "refused" => sched(&["apply", file]),
        "illegal" => sched(&["apply", "--checks", "static", file]),
        "clean" | "flagged" => sched(&["check", file]),
        "same results" | "not compiled" => sched(&["export", file, "--format", "shared-lib", "-o", "kernel.so"]),
        other => panic!("there is no check {other:?}"),
    };
    check_messages(file, text, &ran);
    if matches!(kind, "illegal" | "refused" | "flagged" | "not compiled") {
        assert!(text.contains("// ^ error: "), "say where the error is");
        ran.refuses(&[]);
        return assert_eq!(sandbox.listing(), [file]);
    }
    assert!(ran.err.is_empty() || text.contains("// ^ "), "{}", ran.err);
    let printed = ran.succeeds();
    match kind {
        "like mlir-opt" => {
            assert_eq!(printed.trim(), sandbox.mlir_opt(&["--transform-interpreter", file]).succeeds().trim())
        }
        "legal" => assert_eq!(sched(&["apply", "--checks", "static", file]).succeeds(), printed),
        _ => {}
    }
}

fn check_output(text: &str, output: &str) {
    assert!(text.contains("// expect: "), "say what the passes leave");
    let mut rest = output;
    for line in text.lines().map(str::trim) {
        if let Some(wanted) = line.strip_prefix("// expect: ") {
            rest = rest.split_once(wanted).unwrap_or_else(|| panic!("no {wanted:?}, in its order, in:\n{output}")).1;
        } else if let Some(unwanted) = line.strip_prefix("// absent: ") {
            assert!(!output.contains(unwanted), "{unwanted:?} is in:\n{output}");
        }
    }
}

fn check_messages(file: &str, text: &str, ran: &Ran) {
    let printed: Vec<_> = ran.err.lines().collect();
    let mut subject = 0;
    for (index, line) in text.lines().enumerate() {
        let Some((severity, wanted)) = line.trim().strip_prefix("// ^ ").and_then(|rest| rest.split_once(": ")) else {
            subject = index + 1;
            continue;
        };
        let place = format!("{file}:{subject}:");
        let found = printed.iter().enumerate().any(|(at, message)| {
            let located = severity == "help" || printed.get(at + 1).is_some_and(|origin| origin.contains(&place));
            message.contains(wanted) && (severity == "said" || (message.starts_with(severity) && located))
        });
        assert!(found, "no {severity} with {wanted:?} at line {subject} in:\n{}", ran.err);
    }
}
