//! `sched apply`.

use crate::arguments::{Apply, CheckLevel, IrForm};
use crate::output::{Reported, contained, print};
use crate::writing::{inputs_of, refuse_to_replace, write_updates};
use sched_backend::{ApplyOptions, StepRecord, TraceIr};
use sched_interpreter::{Checks, HandleSummary};
use sched_ir::Diagnostic;
use sched_tuner::duration;
use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::path::Path;

pub fn run(arguments: &Apply) -> Result<(), Reported> {
    let mut program = arguments.loading.read_schedule_first(&arguments.schedule, arguments.payload.as_deref(), &[])?;
    program.checks = match arguments.checks {
        CheckLevel::Handles => Checks::Handles,
        CheckLevel::Static => Checks::Static,
        CheckLevel::Run => Checks::Run,
    };
    let inputs = inputs_of(&program);
    arguments.trace_json.iter().try_for_each(|path| refuse_to_replace(path, &inputs))?;
    let create = |path: &Path| File::create(path).map_err(|error| Diagnostic::io("write", path, &error));
    let json = arguments.trace_json.as_deref().map(create).transpose()?;
    let shown = arguments.trace || (arguments.trace_ir.is_some() && json.is_none());
    let lost = RefCell::new(None);
    let trace = |record: &StepRecord| {
        if shown {
            let _ = std::io::stderr().write_all(describe(record).as_bytes());
        }
        if let Some(mut file) = json.as_ref().filter(|_| record.seconds.is_some()) {
            let line = serde_json::to_string(record).expect("a record is plain data") + "\n";
            lost.replace_with(|earlier| earlier.take().or(file.write_all(line.as_bytes()).err()));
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
        trace: (shown || json.is_some()).then_some((&trace, ir)),
    };
    let text = contained(&program.sources(), |on_remark| {
        let text = sched_backend::apply(&program, &options, on_remark)?;
        lost.take()
            .zip(arguments.trace_json.as_ref())
            .map_or(Ok(text), |(error, path)| Err(Diagnostic::io("write", path, &error)))
    })?;
    match arguments.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => write_updates(&[(path, text.as_bytes())], &inputs)?,
        None => print(&text)?,
    }
    Ok(())
}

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
    let each = handle.payload.iter().map(|payload| match &payload.place {
        Some(place) => format!("{} (line {})", payload.what, place.line),
        None => payload.what.clone(),
    });
    let more =
        (handle.count > handle.payload.len()).then(|| format!("and {} more", handle.count - handle.payload.len()));
    if handle.count == 0 { "nothing".to_owned() } else { each.chain(more).collect::<Vec<_>>().join(", ") }
}
