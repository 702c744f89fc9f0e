//! Each `.mlir` file under `cases/` is a test. It holds a payload and a schedule, and its first line says
//! what to check, with any further arguments for `sched`:
//!
//! - `// check: like mlir-opt`: `apply` prints what stock `mlir-opt` prints.
//! - `// check: same results`: the scheduled payload compiles, and agrees with the unscheduled one.
//! - `// check: refused`: `apply` exits 1.
//! - `// check: not compiled`: `export` exits 1.
//!
//! A comment `// ^ error: TEXT` expects a message that holds TEXT at the last line above that is not such a
//! comment. `note`, `warning` and `remark` work alike. `// ^ help: TEXT` has no place.

mod support;

use libtest_mimic::{Arguments, Trial};
use support::{Ran, Sandbox, mlir_files, repository};

fn main() {
    let folder = repository("cli/tests/cases/");
    let cases = mlir_files(&folder).into_iter().map(|file| {
        Trial::test(file[folder.len()..].to_owned(), move || {
            check(&file);
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), cases.collect()).exit();
}

fn check(file: &str) {
    let (text, sandbox) = (std::fs::read_to_string(file).unwrap(), Sandbox::new());
    let header =
        text.lines().next().and_then(|line| line.strip_prefix("// check: ")).expect("the first line names a check");
    let (kind, extra) = header.split_at(header.find(" --").unwrap_or(header.len()));
    let sched =
        |arguments: &[&str]| sandbox.sched(&[arguments, &extra.split_whitespace().collect::<Vec<_>>()].concat());
    let export = || sched(&["export", file, "--format", "shared-lib", "-o", "kernel.so"]);
    let ran = match kind {
        "like mlir-opt" => sched(&["apply", "--keep-schedule", file]),
        "refused" => sched(&["apply", file]),
        "same results" | "not compiled" => export(),
        other => panic!("there is no check {other:?}"),
    };
    check_messages(file, &text, &ran);
    match kind {
        "like mlir-opt" => {
            assert_eq!(ran.succeeds().trim(), sandbox.mlir_opt(&["--transform-interpreter", file]).succeeds().trim())
        }
        "same results" => drop(ran.succeeds()),
        _ => {
            assert!(text.contains("// ^ error: "), "say where the error is");
            ran.refuses(&[]);
            assert_eq!(sandbox.listing(), [""; 0]);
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
            message.starts_with(severity) && message.contains(wanted) && located
        });
        assert!(found, "no {severity} with {wanted:?} at line {subject} in:\n{}", ran.err);
    }
}
