//! `sched export`.

use crate::arguments::{Export, Format};
use crate::output::{Reported, contained};
use sched_backend::{Payload, Reference, Target, allowed_cores, set_threads, shared_library, write_atomically};
use sched_interpreter::{Diagnostic, Place};

pub fn run(arguments: &Export) -> Result<(), Reported> {
    let Format::SharedLib = arguments.format;
    let (path, header_path) = (&arguments.output, arguments.output.with_extension("h"));
    if *path == header_path {
        let error =
            Diagnostic::error(Place::start_of(path.display()), "the library and its header would be the same file");
        return Err(error.with_help("name the library, as in `-o kernel.so`").into());
    }
    let program = arguments.loading.read_schedule_first(&arguments.schedule, arguments.payload.as_deref())?;
    let files = contained(&program.sources(), |on_remark| {
        set_threads(allowed_cores());
        let payload = Payload::load(&program)?;
        let target = Target::host(arguments.compiling.numerics_for(std::slice::from_ref(&program)));
        let object = payload.compile(&program, &target, on_remark)?;
        let files = shared_library(&object, arguments.name.as_ref().unwrap_or(&payload.signature.name))?;
        Reference::compute(&payload, target.numerics, 0)?.admit(&payload, &program, &object)?;
        Ok(files)
    })?;
    Ok(write_atomically(&[(path, &files.library), (&header_path, files.header.as_bytes())])?)
}
