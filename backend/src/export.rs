//! A kernel as a shared library or an object file, with a C header.

use crate::native::{Object, Output, Part, compile_with_entries, openmp_library};
use crate::signature::{Element, Parameter, Role, Signature};
use crate::target::Cpu;
use sched_interpreter::{Diagnostic, RESERVED};
use serde::{Deserialize, Serialize};
use std::fmt::Write;
use std::process::Command;

/// The files of an exported kernel.
#[derive(Serialize, Deserialize)]
pub struct Exported {
    /// The contents of the `.so` or `.o` file.
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// The contents of the `.h` file.
    pub header: String,
}

/// Links `object` into a library whose one function is called `name`.
pub fn shared_library(object: &Object, name: &str) -> Result<Exported, Diagnostic> {
    check(object, name)?;
    let signature = object.signature();
    let cannot = |error| signature.error(format!("cannot link the library: {error}"));
    let help = "set `CC` to a C compiler for that CPU, or use `--format object`";
    let is_foreign = object.target().cpu.triple != Cpu::host().triple;
    let code =
        link(object, name).map_err(|error| if is_foreign { cannot(error).with_help(help) } else { cannot(error) })?;
    Ok(Exported { code, header: header(signature, name, object) })
}

/// Compiles `scheduled`, which gave `object`, into an object file whose one global symbol is called `name`.
pub fn object_file(scheduled: Vec<Part>, object: &Object, name: &str) -> Result<Exported, Diagnostic> {
    check(object, name)?;
    let named = compile_with_entries(scheduled, object.signature(), object.target(), &[name], Output::Object)?;
    Ok(Exported { code: named.bytes().to_vec(), header: header(object.signature(), name, object) })
}

fn check(object: &Object, name: &str) -> Result<(), Diagnostic> {
    if object.deep_stack {
        let error =
            object.signature().error("this kernel would not be safe on a stack of 256 KiB: its vectors are too large");
        return Err(error.with_help("tile the ops before they are vectorized"));
    }
    let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_identifier && !RESERVED.split_whitespace().any(|word| word == name) && !object.imports(name) {
        return Ok(());
    }
    Err(object
        .signature()
        .error(format!("{name:?} cannot be the name of a C function"))
        .with_help("choose another with `--name`"))
}

fn link(object: &Object, name: &str) -> std::io::Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("kernel.o"), folder.path().join("kernel.so"));
    std::fs::write(&input, object.bytes())?;
    let script = folder.path().join("exports");
    std::fs::write(&script, format!("{{ global: \"{name}\"; local: *; }};"))?;
    run_c_compiler(|command| {
        command.args(["-shared", "-Wl,-z,defs", "-Wl,--as-needed", "-o"]).args([&output, &input]);
        command.arg(format!("-Wl,--defsym=\"{name}\"={}", Object::ENTRY));
        command.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(&script).arg("-lm");
        if object.uses_threads() {
            let runtime = openmp_library();
            command.arg(&runtime);
            if let Some(folder) = runtime.parent().filter(|folder| folder.is_dir()) {
                command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(folder);
            }
        }
    })?;
    std::fs::read(output)
}

/// Runs `cc`, or the compiler in `CC`, with the arguments that `arrange` gives it.
pub fn run_c_compiler(arrange: impl FnOnce(&mut Command)) -> std::io::Result<()> {
    let compiler = std::env::var_os("CC").unwrap_or("cc".into());
    let mut command = Command::new(&compiler);
    arrange(&mut command);
    let needs_compiler = |error| std::io::Error::other(format!("cannot run {}: {error}", compiler.display()));
    let ran = command.output().map_err(needs_compiler)?;
    if ran.status.success() { Ok(()) } else { Err(std::io::Error::other(String::from_utf8_lossy(&ran.stderr).trim())) }
}

fn header(signature: &Signature, name: &str, object: &Object) -> String {
    let inputs = signature.inputs().count();
    let (mut table, mut declarations) = (String::new(), Vec::new());
    for (position, whole @ Parameter { ty, role, .. }) in signature.parameters.iter().enumerate() {
        let (qualifier, parameter) = match role {
            Role::Input => ("const ", format!("in{position}")),
            Role::InOut => ("", format!("inout{position}")),
            Role::Output => ("", format!("out{}", position - inputs)),
        };
        let _ = writeln!(table, " *   {parameter}: {}", whole.describe());
        declarations.push(format!("{qualifier}{} *{parameter}", c_type(ty.element)));
    }
    for (position, dim) in signature.sizes.iter().enumerate() {
        let multiple = if dim.multiple > 1 { format!(", a multiple of {}", dim.multiple) } else { String::new() };
        let _ = writeln!(table, " *   size{position}: from {} to {}{multiple}", dim.low, dim.high);
        declarations.push(format!("int64_t size{position}"));
    }
    let parameters = if declarations.is_empty() { "void".to_owned() } else { declarations.join(", ") };
    let (cpu, numerics) = (&object.target().cpu.name, object.target().numerics);
    let threads =
        if object.uses_threads() { "OMP_NUM_THREADS sets the number of threads" } else { "Runs on the calling thread" };
    format!(
        r#"/* Generated by sched for the CPU {cpu}, with {numerics} numerics. */
#ifndef SCHED_KERNEL_{name}_H
#define SCHED_KERNEL_{name}_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* Arrays are dense and row-major. One that is written must not overlap another.
 *
{table} *
 * Returns 0 on success, 1 if scratch memory cannot be allocated, 2 if the CPU lacks instructions
 * that the kernel needs, and 3 if a size is outside its range. Several threads may call it at once.
 * {threads}.
 */
int32_t {name}({parameters});

#ifdef __cplusplus
}}
#endif

#endif
"#
    )
}

/// C has no portable 16-bit floats, so those are passed as their bits.
fn c_type(element: Element) -> &'static str {
    match element {
        Element::F16 | Element::Bf16 => "uint16_t",
        Element::F32 => "float",
        Element::F64 => "double",
        Element::I1 => "uint8_t",
        Element::I8 => "int8_t",
        Element::I16 => "int16_t",
        Element::I32 => "int32_t",
        Element::I64 | Element::Index => "int64_t",
    }
}
