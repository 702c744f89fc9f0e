//! A compiled kernel, with its C header.

use super::checks::{PATIENCE, foreign_file};
use crate::arguments::{Export, Format};
use crate::output::{Reported, contained};
use crate::writing::regenerated;
use sched_backend::{Payload, Reference, set_threads};
use sched_export::{HEADER_START, object_file, shared_library};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place};
use sched_machine::allowed_cores;
use sched_system::write_atomically;

pub fn run(arguments: &Export, program: &Program) -> Result<(), Reported> {
    let path = &arguments.output;
    let header_path = path.with_extension("h");
    if *path == header_path {
        let error =
            Diagnostic::error(Place::start_of(path.display()), "the library and its header would be the same file");
        return Err(error.with_help("name the library, as in `-o kernel.so`").into());
    }
    if std::fs::read(&header_path).is_ok_and(|bytes| !bytes.starts_with(HEADER_START.as_bytes())) {
        return Err(foreign_file(&header_path).with_help("give the library another name with `-o`").into());
    }
    let files = contained(&program.sources(), |on_remark| {
        set_threads(allowed_cores());
        let payload = Payload::load(program)?;
        payload.notes.iter().cloned().for_each(on_remark);
        let target = arguments.compiling.target_for(std::slice::from_ref(program));
        let object = payload.compile(program, &target, on_remark)?;
        let name = arguments.name.as_ref().unwrap_or(&payload.signature.name);
        let files = match arguments.format {
            Format::Object => object_file(payload.parts(program, &drop)?, &object, name)?,
            _ => shared_library(&object, name)?,
        };
        // Code that cannot run here is checked by its twin for this machine.
        let runnable =
            if target.cpu.runs_here() { object } else { payload.compile(program, &target.or_host(), &drop)? };
        Reference::verify(&payload, program, &runnable, 0, PATIENCE)?;
        Ok(files)
    })?;
    let header = regenerated(&header_path, &files.header)?;
    Ok(write_atomically(&[(path, &files.code), (&header_path, header.as_bytes())])?)
}
