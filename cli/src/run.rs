//! `sched run`.

use crate::arguments::Run;
use crate::output::{Reported, contained};
use crate::writing::{inputs_of, write_updates};
use sched_backend::{
    Array, Kernel, Payload, Reference, check_file_count, npy_file, npy_shape, read_arguments, set_threads,
};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, Place};

pub fn run(arguments: &Run) -> Result<(), Reported> {
    let program =
        arguments.loading.read(&arguments.payload, arguments.schedule.as_deref(), &arguments.compiling.symbols())?;
    contained(&program.sources(), |on_remark| {
        set_threads(arguments.threads.count);
        let mut program = arguments.compiling.sized(program.clone())?;
        program.dims.extend(sizes_in_files(&program)?);
        let payload = Payload::load(&program)?;
        payload.notes.iter().cloned().for_each(on_remark);
        let signature = &payload.signature;
        let mut arrays = read_arguments(signature, &program.inputs)?;
        check_file_count(signature, "--output", signature.outputs(), arguments.output.len())?;
        let target = arguments.compiling.target_to_run(std::slice::from_ref(&program))?;
        let object = payload.compile(&program, &target, on_remark)?;
        let files = |arrays: &[Array]| -> Result<Vec<_>, _> {
            signature.outputs().map(|(position, parameter)| npy_file(parameter, &arrays[position])).collect()
        };
        let files = if payload.has_schedule(&program) {
            // Checking a schedule on the user's own inputs also runs it on them.
            let mut reference = Reference::on_inputs(&payload, target.numerics, arrays)?;
            reference.admit(&payload, &program, &object)?;
            files(reference.arrays())?
        } else {
            payload.watch_calls("the payload", 1);
            Kernel::load(&object)?.bind(&mut arrays).run()?;
            files(&arrays)?
        };
        let named: Vec<_> = arguments.output.iter().zip(&files).map(|(path, file)| (&**path, &**file)).collect();
        write_updates(&named, &inputs_of(&program))
    })
}

/// The dynamic sizes of the arguments, as their files have them.
fn sizes_in_files(program: &Program) -> Result<Vec<Dim>, Diagnostic> {
    let mut sizes = Vec::new();
    for (argument, axis) in Payload::dynamic_axes(program)? {
        // A file that is missing or has too few axes is reported when it is read.
        let Some(file) = program.inputs.get(argument) else { continue };
        let Some(&size) = npy_shape(file)?.get(axis) else { continue };
        if size == 0 {
            let message = format!("axis {axis} is empty, and a dynamic size is at least 1");
            return Err(Diagnostic::error(Place::start_of(file.path.display()), message));
        }
        sizes.push(Dim::fixed(argument, axis, size));
    }
    Ok(sizes)
}
