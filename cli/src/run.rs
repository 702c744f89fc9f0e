//! `sched run`.

use crate::arguments::Run;
use crate::output::{Reported, contained};
use sched_backend::{
    Array, Kernel, Parameter, Payload, Reference, Signature, npy_shape, read_npy, set_threads, to_npy, write_atomically,
};
use sched_interpreter::{Diagnostic, Dim, Place, Program};
use std::path::PathBuf;

pub fn run(arguments: &Run) -> Result<(), Reported> {
    let program = arguments.loading.read(&arguments.payload, arguments.schedule.as_deref())?;
    contained(&program.sources(), |on_remark| {
        set_threads(arguments.threads.count);
        let mut program = arguments.compiling.sized(program.clone());
        program.dims.extend(sizes_in_files(&program, &arguments.input)?);
        let payload = Payload::load(&program)?;
        let signature = &payload.signature;
        check_count(signature, "--input", signature.inputs(), &arguments.input)?;
        check_count(signature, "--output", signature.outputs(), &arguments.output)?;
        let load = |(position, parameter): (usize, &Parameter)| match arguments.input.get(position) {
            Some(path) => read_npy(path, &parameter.ty, &signature.describe(position)),
            None => Array::zeros(&parameter.ty).map_err(|error| error.or_at(signature.place.clone())),
        };
        let mut arrays = signature.parameters.iter().enumerate().map(load).collect::<Result<Vec<_>, _>>()?;
        let target = arguments.compiling.target_to_run(std::slice::from_ref(&program))?;
        let object = payload.compile(&program, &target, on_remark)?;
        let files =
            |arrays: &[Array]| signature.outputs().map(|(position, _)| to_npy(&arrays[position])).collect::<Vec<_>>();
        let files = if payload.has_schedule(&program) {
            // Checking a schedule on the user's own inputs also runs it on them.
            let mut reference = Reference::on_inputs(&payload, target.numerics, arrays)?;
            reference.admit(&payload, &program, &object)?;
            files(reference.arrays())
        } else {
            payload.watch_calls("the payload", 1);
            Kernel::load(&object)?.bind(&mut arrays).run()?;
            files(&arrays)
        };
        write_atomically(
            &arguments.output.iter().zip(&files).map(|(path, file)| (&**path, &**file)).collect::<Vec<_>>(),
        )
    })
}

/// The dynamic sizes of the arguments, as their files have them.
fn sizes_in_files(program: &Program, files: &[PathBuf]) -> Result<Vec<Dim>, Diagnostic> {
    let size = |(argument, axis): (usize, usize)| {
        // A file that is missing or has too few axes is reported when it is read.
        let shape = files.get(argument).map(|path| npy_shape(path)).transpose()?.unwrap_or_default();
        match shape.get(axis) {
            Some(0) => Err(Diagnostic::error(
                Place::start_of(files[argument].display()),
                format!("axis {axis} is empty, and a dynamic size is at least 1"),
            )),
            size => Ok(size.map(|size| Dim::fixed(argument, axis, *size))),
        }
    };
    Payload::dynamic_axes(program)?.into_iter().filter_map(|axis| size(axis).transpose()).collect()
}

fn check_count<'a>(
    signature: &Signature,
    option: &str,
    parameters: impl Iterator<Item = (usize, &'a Parameter)>,
    files: &[PathBuf],
) -> Result<(), Diagnostic> {
    let wanted: Vec<_> = parameters
        .map(|(position, parameter)| format!("{} ({})", signature.describe(position), parameter.ty))
        .collect();
    if wanted.len() == files.len() {
        return Ok(());
    }
    let error = signature.error(format!(
        "`{option}` names {} of the {} files that `@{}` needs",
        files.len(),
        wanted.len(),
        signature.name
    ));
    Err(if wanted.is_empty() { error } else { error.with_help(format!("give one for each of: {}", wanted.join(", "))) })
}
