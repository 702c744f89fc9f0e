//! What the user sees: diagnostics on standard error, and results on standard output.

use anstream::AutoStream;
use sched_ir::{Diagnostic, Severity, Source};
use sched_machine::allowed_cores;
use sched_system::try_isolate;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

/// An error that has been shown to the user.
pub struct Reported;

impl From<Diagnostic> for Reported {
    fn from(error: Diagnostic) -> Reported {
        show(&error, &[]);
        Reported
    }
}

/// Prints a diagnostic with its lines from `sources`, in colour on a terminal.
pub fn show(diagnostic: &Diagnostic, sources: &[&Source]) {
    let mut text = AutoStream::new(Vec::new(), AutoStream::choice(&std::io::stderr()));
    // One write, as launchers share the stream. With that gone there is nobody left to tell.
    let _ = writeln!(text, "{}", diagnostic.render(sources, true));
    let _ = std::io::stderr().write_all(&text.into_inner());
}

/// Prints something worth knowing that has no place.
pub fn note(message: String) {
    show(&Diagnostic::new(Severity::Note, None, message), &[]);
}

/// Says so if kernels are to be timed on more threads than this machine has cores for.
pub fn note_crowding(threads: usize) {
    if threads > allowed_cores() {
        note(format!("{threads} threads share {} of this machine's cores, so the times mean little", allowed_cores()));
    }
}

/// Runs `work` in a child process, and shows its remarks and its error or death with lines from `sources`.
pub fn contained<T: Serialize + DeserializeOwned>(
    sources: &[&Source],
    work: impl FnOnce(&dyn Fn(Diagnostic)) -> Result<T, Diagnostic>,
) -> Result<T, Reported> {
    let outcome = try_isolate(Duration::MAX, || work(&|remark| show(&remark, sources)));
    outcome.map_err(|error| {
        show(&error, sources);
        Reported
    })
}

/// Prints a result. A reader that stops early, like `head`, is no error.
pub fn print(text: &str) -> Result<(), Diagnostic> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Diagnostic::io("write", Path::new("<stdout>"), &error))
        }
        _ => Ok(()),
    }
}
