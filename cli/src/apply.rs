//! `sched apply`.

use crate::arguments::{Apply, CheckLevel, IrForm};
use crate::output::{Reported, contained, print};
use crate::writing::{inputs_of, refuse_to_replace, write_updates};
use sched_backend::{ApplyOptions, StepRecord, TraceIr};
use sched_interpreter::{Checks, HandleSummary};
use sched_ir::Diagnostic;
use sched_tuner::duration;
use std::cell::OnceCell;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

pub fn run(arguments: &Apply) -> Result<(), Reported> {
    let mut program = arguments.loading.read_schedule_first(&arguments.schedule, arguments.payload.as_deref(), &[])?;
    program.checks = match arguments.checks {
        CheckLevel::Handles => Checks::Handles,
        CheckLevel::Static => Checks::Static,
        CheckLevel::Run => Checks::Run,
    };
    let inputs = inputs_of(&program);

    let json = arguments.trace_json.as_deref().map(|path| JsonTrace::create(path, &inputs)).transpose()?;
    let is_shown = arguments.trace || (arguments.trace_ir.is_some() && json.is_none());
    let trace = |record: &StepRecord| {
        if is_shown {
            let _ = std::io::stderr().write_all(describe(record).as_bytes());
        }
        if let Some(json) = &json {
            json.append(record);
        }
    };
    let ir = match arguments.trace_ir {
        None => TraceIr::None,
        Some(IrForm::Diff) => TraceIr::Diff,
        Some(IrForm::Loops) => TraceIr::Loops,
    };
    let options = ApplyOptions {
        keep_schedule: arguments.keep_schedule,
        stop_after: arguments.stop_after,
        trace: (is_shown || json.is_some()).then_some((&trace, ir)),
    };
    let text = contained(&program.sources(), |on_remark| {
        let text = sched_backend::apply(&program, &options, on_remark)?;
        if let Some(json) = &json {
            json.check()?;
        }
        Ok(text)
    })?;
    match arguments.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => write_updates(&[(path, text.as_bytes())], &inputs)?,
        None => print(&text)?,
    }
    Ok(())
}

/// The file of `--trace-json`.
struct JsonTrace<'a> {
    path: &'a Path,
    file: File,
    first_error: OnceCell<std::io::Error>,
}

impl<'a> JsonTrace<'a> {
    fn create(path: &'a Path, inputs: &[PathBuf]) -> Result<JsonTrace<'a>, Diagnostic> {
        refuse_to_replace(path, inputs)?;
        let file = File::create(path).map_err(|error| Diagnostic::io("write", path, &error))?;
        Ok(JsonTrace { path, file, first_error: OnceCell::new() })
    }

    /// Writes a line for a step that has ended.
    fn append(&self, record: &StepRecord) {
        if record.seconds.is_none() {
            return;
        }
        let line = serde_json::to_string(record).expect("a record is plain data") + "\n";
        if let Err(error) = (&self.file).write_all(line.as_bytes()) {
            self.first_error.get_or_init(|| error);
        }
    }

    /// Fails if a line has been lost.
    fn check(&self) -> Result<(), Diagnostic> {
        match self.first_error.get() {
            Some(error) => Err(Diagnostic::io("write", self.path, error)),
            None => Ok(()),
        }
    }
}

/// The lines that `--trace` shows for a step.
fn describe(record: &StepRecord) -> String {
    let place = record.place.as_ref().map_or_default(|place| format!(" at {place}"));
    let time = record.seconds.map_or(" begins".to_owned(), |seconds| format!(", {}", duration(seconds)));
    let mut lines = vec![format!("step {}: {}{place}{time}", record.number, record.op)];
    for (verb, handles) in [("reads", &record.read), ("consumes", &record.consumed), ("makes", &record.made)] {
        lines.extend(handles.iter().map(|handle| format!("  {verb:<8} {} = {}", handle.name, payloads(handle))));
    }
    lines.extend(record.failure.iter().map(|failure| format!("  fails    {failure}")));
    lines.extend(record.ir.iter().flat_map(|ir| ir.lines()).map(|line| format!("  | {line}")));
    lines.iter().map(|line| format!("{}{line}\n", "  ".repeat(record.depth))).collect()
}

fn payloads(handle: &HandleSummary) -> String {
    if handle.count == 0 {
        return "nothing".to_owned();
    }
    let mut items = Vec::new();
    for payload in &handle.payload {
        items.push(match &payload.place {
            Some(place) => format!("{} (line {})", payload.what, place.line),
            None => payload.what.clone(),
        });
    }
    if handle.count > items.len() {
        items.push(format!("and {} more", handle.count - items.len()));
    }
    items.join(", ")
}
