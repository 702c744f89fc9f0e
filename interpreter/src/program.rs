//! A payload with its schedule: loading the files, finding the entry point, and applying it.

use crate::diagnostic::{Diagnostic, Place};
use crate::ir::{Module, Op, allow_unregistered_dialects};
use crate::names::Names;
use crate::source::Source;
use crate::walk::{self, Observer};
use serde::{Deserialize, Serialize};

const DEFAULT_ENTRY_POINT: &str = "__transform_main";
const HOLDS_SEQUENCES: &str = "transform.with_named_sequence";

/// The files of a payload and its schedule, and how to read them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The payload, which may hold a schedule too.
    pub payload: Source,
    /// The schedule. If there is none, the one in the payload's file is used.
    pub schedule: Option<Source>,
    /// Files that define the sequences which the schedule only declares.
    pub libraries: Vec<Source>,
    /// The named sequence to run.
    pub entry_point: String,
    /// Whether ops of unknown dialects may stand in the files.
    pub allow_unregistered_dialects: bool,
}

impl Program {
    /// A program that runs `@__transform_main`, with no libraries.
    pub fn new(payload: Source, schedule: Option<Source>) -> Program {
        Program {
            payload,
            schedule,
            libraries: Vec::new(),
            entry_point: DEFAULT_ENTRY_POINT.to_owned(),
            allow_unregistered_dialects: false,
        }
    }

    /// All files, for rendering diagnostics.
    pub fn sources(&self) -> Vec<&Source> {
        [&self.payload].into_iter().chain(&self.schedule).chain(&self.libraries).collect()
    }

    /// Parses the payload's file, with any schedule that it holds.
    pub fn parse_payload(&self) -> Result<Module, Diagnostic> {
        allow_unregistered_dialects(self.allow_unregistered_dialects);
        Module::parse(&self.payload)
    }

    /// Whether there is a schedule to apply to `payload`.
    pub fn has_schedule(&self, payload: &Module) -> bool {
        self.schedule.is_some() || self.entry_in(payload.op()).is_some()
    }

    /// Applies the schedule to `payload`, which came from [`Program::parse_payload`], and verifies the result.
    pub fn apply(&self, payload: &Module, observer: &mut dyn Observer) -> Result<(), Diagnostic> {
        let schedule = self.schedule.as_ref().map(Module::parse).transpose()?;
        let libraries = self.libraries.iter().map(Module::parse).collect::<Result<Vec<_>, _>>()?;
        let own = schedule.as_ref().unwrap_or(payload);
        let found = [own].into_iter().chain(&libraries).find_map(|module| self.entry_in(module.op()));
        let entry = found.ok_or_else(|| self.no_entry_point(own, payload))?;
        let home = entry.parent().expect("a sequence stands in a module");
        for library in libraries.iter().filter(|library| !library.op().contains(entry)) {
            home.merge_symbols(library.clone())?;
        }
        // Merging replaces an entry point that was only declared.
        let entry = self.entry_in(home).expect("merging keeps public symbols");
        let place = entry.place();
        walk::run(entry, payload.op(), Names(&self.sources()), observer)?;
        let invalid = |cause| Diagnostic::error(place, "this schedule leaves invalid IR").caused_by(cause);
        payload.op().verify().map_err(invalid)
    }

    /// Like `mlir-opt`, prefers a sequence at the top level to a nested one.
    fn entry_in(&self, module: Op) -> Option<Op> {
        let named = |op: &Op| op.is("transform.named_sequence") && op.text("sym_name") == Some(&self.entry_point);
        let ops = module.body()?.ops();
        let nested = || ops.iter().filter(|op| op.is("builtin.module")).find_map(|op| self.entry_in(*op));
        ops.iter().copied().find(named).or_else(nested)
    }

    fn no_entry_point(&self, schedule: &Module, payload: &Module) -> Diagnostic {
        let file = self.schedule.as_ref().unwrap_or(&self.payload).name();
        let message = format!("{file} has no `transform.named_sequence @{}`", self.entry_point);
        let error = Diagnostic::error(Place::start_of(file), message);
        let sequences = schedule.op().find_all("transform.named_sequence");
        let names: Vec<_> = sequences.iter().filter_map(|sequence| sequence.text("sym_name")).collect();
        if !names.is_empty() {
            error.with_help(format!("choose one of its sequences with `--entry-point`: {}", names.join(", ")))
        } else if self.entry_in(payload.op()).is_some() {
            error.with_help(format!("{} has one: are the schedule and the payload swapped?", self.payload.name()))
        } else {
            error
        }
    }
}

/// Erases the schedules that a payload's file holds, and the modules that held nothing else.
pub fn strip_schedules(payload: &Module) {
    fn strip(module: Op) {
        for op in module.body().map(|body| body.ops()).unwrap_or_default() {
            let held_sequences = op.attr(HOLDS_SEQUENCES).is_some();
            if op.is("builtin.module") {
                strip(op);
            }
            let emptied = held_sequences && op.body().is_some_and(|body| body.first().is_none());
            if emptied || (op.dialect() == "transform" && op.results().iter().all(|result| result.is_unused())) {
                op.erase();
            }
        }
        module.remove_attr(HOLDS_SEQUENCES);
    }
    strip(payload.op());
}
