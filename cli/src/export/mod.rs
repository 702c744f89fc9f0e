//! `sched export`.

mod kernel;
mod pass;

use crate::arguments::{Export, Format};
use crate::output::{Reported, contained};
use crate::writing::{inputs_of, refuse_to_replace};
use sched_backend::{Payload, Reference, apply, chosen_function, set_threads};
use sched_export::{Case, transform_library};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place, ops, reached_from};
use sched_machine::allowed_cores;
use sched_system::write_atomically;
use std::path::Path;
use std::time::Duration;

/// How long further sizes are checked, beyond those that must be.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_OPS: usize = 1000;

pub fn run(arguments: &Export) -> Result<(), Reported> {
    let programs = match (arguments.schedule.is_dir(), &arguments.payload) {
        (true, None) => {
            let winners = sched_tuner::winners(&arguments.schedule)?.into_iter();
            winners
                .map(|[schedule, payload]| arguments.loading.read(&payload, Some(&schedule), &[]))
                .collect::<Result<_, _>>()?
        }
        (_, payload) => vec![arguments.loading.read_schedule_first(
            &arguments.schedule,
            payload.as_deref(),
            &arguments.compiling.symbols(),
        )?],
    };
    let programs =
        programs.into_iter().map(|program| arguments.compiling.sized(program)).collect::<Result<Vec<_>, _>>()?;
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

/// The refusal to replace a file that the user did not name, and that sched did not write.
fn foreign_file(path: &Path) -> Diagnostic {
    let message = format!("this would replace {}, which is not from an earlier export", path.display());
    Diagnostic::error(Place::start_of(path.display()), message)
}

/// The payload, if it can be compiled in a time that suits the export of a pass.
fn runnable(program: &Program) -> Result<Payload, Diagnostic> {
    let payload = Payload::load(program)?;
    match payload.function().walk().len() > MOST_OPS {
        true => Err(payload.signature.error(format!("it has more than {MOST_OPS} ops"))),
        false => Ok(payload),
    }
}

/// Runs `write` in a child process, on schedules that have passed their checks.
fn with_cases<T: serde::Serialize + serde::de::DeserializeOwned>(
    arguments: &Export,
    programs: &[Program],
    write: impl FnOnce(&[Case]) -> Result<T, Diagnostic>,
) -> Result<T, Reported> {
    let check = |program: &Program| {
        contained(&program.sources(), |on_remark| {
            set_threads(allowed_cores());
            let module = program.parse_payload()?;
            let function = chosen_function(&module, program)?;
            if let Some(callee) = reached_from(function).get(1) {
                let call = function.find_all(ops::FUNC_CALL).into_iter().find(|call| call.callee() == Some(*callee));
                let call = call.unwrap_or(function);
                let error =
                    call.error("an exported schedule matches one function at a time, and this one calls another");
                return Err(error.with_help("tune the payload as `mlir-opt --inline` leaves it"));
            }
            let target = arguments.compiling.target_for(std::slice::from_ref(program)).or_host();
            let compiled =
                runnable(program).and_then(|payload| Ok((payload.compile(program, &target, &drop)?, payload)));
            match compiled {
                Ok((object, payload)) => {
                    Reference::verify(&payload, program, &object, 0, PATIENCE)?;
                }
                // A pass may well serve a payload that sched cannot run.
                Err(_) => drop(apply(program, &Default::default(), on_remark)?),
            }
            Ok(function.symbol_name().unwrap_or_default().to_owned())
        })
    };
    let functions = programs.iter().map(check).collect::<Result<Vec<_>, _>>()?;
    let cases: Vec<_> = programs.iter().zip(&functions).map(|(program, function)| Case { program, function }).collect();
    contained(&Vec::from_iter(programs.iter().flat_map(Program::sources)), |_| write(&cases))
}
