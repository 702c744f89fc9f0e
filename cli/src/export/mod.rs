//! `sched export`.

mod checks;
mod kernel;
mod pass;

use crate::arguments::{Export, Format};
use crate::output::Reported;
use crate::writing::{inputs_of, refuse_to_replace};
use checks::with_cases;
use sched_export::transform_library;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place};
use sched_system::write_atomically;

pub fn run(arguments: &Export) -> Result<(), Reported> {
    let mut programs = Vec::new();
    for program in read_programs(arguments)? {
        programs.push(arguments.compiling.sized(program)?);
    }
    refuse_to_replace(&arguments.output, &Vec::from_iter(programs.iter().flat_map(inputs_of)))?;
    match (arguments.format, &programs[..]) {
        (Format::CppPass, _) => pass::run(arguments, &programs),
        (Format::TransformLibrary, _) => {
            let text = with_cases(arguments, &programs, transform_library)?;
            Ok(write_atomically(&[(&arguments.output, text.as_bytes())])?)
        }
        (Format::SharedLib | Format::Object, [program]) => kernel::run(arguments, program),
        (Format::SharedLib | Format::Object, _) => {
            let error = Diagnostic::error(
                Place::start_of(arguments.schedule.display()),
                "a C kernel is made of one winner, and this holds several",
            );
            Err(error.with_help("name the folder of one payload").into())
        }
    }
}

/// A program for each winner in a folder of results, or the one program that the arguments name.
fn read_programs(Export { schedule, payload, loading, compiling, .. }: &Export) -> Result<Vec<Program>, Reported> {
    if schedule.is_dir() && payload.is_none() {
        let winners = sched_tuner::winners(schedule)?;
        return winners.iter().map(|[schedule, payload]| loading.read(payload, Some(schedule), &[])).collect();
    }
    Ok(vec![loading.read_schedule_first(schedule, payload.as_deref(), &compiling.symbols())?])
}
