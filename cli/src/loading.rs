//! The options that say how files are read.

use crate::output::{Reported, contained};
use crate::reading::{files_in_all, read_payload, read_schedule, read_source};
use clap::Args;
use sched_interpreter::{Checks, Program, Template};
use sched_ir::Source;
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct Loading {
    /// The named sequence to run [default: __transform_main]
    #[arg(long, value_name = "NAME")]
    entry_point: Option<String>,
    /// A file, or a folder of files, that defines sequences which the schedule declares
    #[arg(long, value_name = "FILE")]
    library: Vec<PathBuf>,
    /// Apply the schedule to the op whose `transform.target_tag` has this value
    #[arg(long, alias = "debug-payload-root-tag", value_name = "TAG")]
    payload_root_tag: Option<String>,
    /// Further arguments of the entry point: NAME for all such ops, ^NAME for their results, #1;2 for numbers
    #[arg(long, alias = "debug-bind-trailing-args", value_delimiter = ',', value_name = "LIST")]
    bind_trailing_args: Vec<String>,
    /// Give a knob of the schedule this value
    #[arg(long, value_name = "KNOB=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// Accept ops of dialects that MLIR does not know
    #[arg(long)]
    allow_unregistered_dialect: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("expected KNOB=VALUE")
}

impl Loading {
    /// Reads the files of a program, and sets its knobs. `symbols` are for a model.
    pub fn read(
        &self,
        payload: &Path,
        schedule: Option<&Path>,
        symbols: &[(String, i64)],
    ) -> Result<Program, Reported> {
        let schedule = schedule.map(read_schedule).transpose()?;
        self.with_knobs_set(self.program(read_payload(payload, symbols, schedule.as_ref())?, schedule)?)
    }

    /// The program with the values of `--set` written into its schedule.
    pub fn with_knobs_set(&self, mut program: Program) -> Result<Program, Reported> {
        if !self.set.is_empty() {
            let file = contained(&program.sources(), |_| {
                let mut template = Template::read(&program, false)?;
                self.set.iter().try_for_each(|(name, value)| template.fix(name, value))?;
                Ok(template.with_fixed())
            })?;
            *program.schedule.as_mut().unwrap_or(&mut program.payload) = file;
        }
        Ok(program)
    }

    /// A program of files that have been read, with its knobs as they are.
    pub fn program(&self, payload: Source, schedule: Option<Source>) -> Result<Program, Reported> {
        let mut program = Program::new(payload, schedule);
        program.libraries =
            files_in_all(&self.library)?.iter().map(|path| read_source(path)).collect::<Result<_, _>>()?;
        program.root_tag = self.payload_root_tag.clone();
        program.trailing_arguments = self.bind_trailing_args.clone();
        // The commands that compile a payload also check its results.
        program.checks = Checks::Run;
        program.allow_unregistered_dialects = self.allow_unregistered_dialect;
        program.entry_point = self.entry_point.clone().unwrap_or(program.entry_point);
        Ok(program)
    }

    /// Reads `SCHEDULE PAYLOAD`, or one file that holds both.
    pub fn read_schedule_first(
        &self,
        schedule: &Path,
        payload: Option<&Path>,
        symbols: &[(String, i64)],
    ) -> Result<Program, Reported> {
        self.read(payload.unwrap_or(schedule), payload.map(|_| schedule), symbols)
    }
}
