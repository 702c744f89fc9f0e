use crate::support::{Ran, Sandbox};

#[test]
fn doctor_names_what_is_missing_with_its_remedy() {
    let sandbox = Sandbox::new();
    let report =
        Ran::from(sandbox.sched_command(&["doctor"]).env("PATH", "").env_remove("CC").output().unwrap()).succeeds();
    for part in ["MLIR 22.", "GFLOP/s in f32, measured", "Counters", "missing: no `cmake` on PATH", "Debian: valgrind"]
    {
        assert!(report.contains(part), "no {part:?} in:\n{report}");
    }
}

#[test]
fn bash_completes_commands_and_formats() {
    let sandbox = Sandbox::new();
    sandbox.write("sched.bash", sandbox.sched(&["completions", "bash"]).succeeds());
    let complete = |words: &str| {
        let script = format!(
            "source sched.bash; COMP_WORDS=(sched {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _sched sched ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[*]}}"
        );
        Ran::from(sandbox.command("bash", &["-c", &script]).output().unwrap()).succeeds()
    };
    assert_eq!([complete("exp"), complete("export --format c")], ["export\n", "cpp-pass\n"]);
}
