//! From the LLVM dialect to machine code, and from there to a call.

mod guard;
mod jit;
mod llvm;
mod wrapper;

pub use jit::{Call, Kernel, pin_threads, set_threads};
pub use llvm::compiler_version;
pub(crate) use llvm::{Output, describe_cpu, describe_host};

use crate::isolate::watch;
use crate::lower;
use crate::signature::Signature;
use crate::target::Target;
use sched_interpreter::ir::Module;
use sched_interpreter::{Diagnostic, Source};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long lowering and code generation may take for a payload of no size.
const COMPILE_ALLOWANCE: Duration = Duration::from_secs(120);
/// How much longer they may take for each op.
const COMPILE_ALLOWANCE_PER_OP: Duration = Duration::from_millis(20);

/// What every kernel with threads calls.
const THREAD_NUMBER: &str = "omp_get_thread_num";

/// A compiled kernel as a position-independent object file. The same bytes are run by the JIT and exported.
#[derive(Serialize, Deserialize)]
pub struct Object {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    signature: Signature,
    target: Target,
    imports: Vec<String>,
    /// Whether a function's frame is too large for a small stack.
    pub(crate) deep_stack: bool,
    /// An object file from other tools, which defines the kernel.
    foreign: Option<Vec<u8>>,
}

impl Object {
    /// The symbol that takes one pointer for each parameter and returns a status.
    pub(crate) const ENTRY: &str = "sched_entry";
    /// The symbol that takes those pointers in an array.
    const PACKED_ENTRY: &str = "sched_packed_entry";

    /// The contents of the object file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What the kernel takes and gives.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// What it was compiled for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Whether it needs an OpenMP runtime.
    pub fn uses_threads(&self) -> bool {
        self.imports(THREAD_NUMBER)
    }

    /// Whether the code may call an outside function of this name.
    pub(crate) fn imports(&self, name: &str) -> bool {
        self.imports.iter().any(|import| import == name)
    }
}

/// Compiles the function of `module` that `signature` describes.
pub fn compile(module: Module, signature: &Signature, target: &Target) -> Result<Object, Diagnostic> {
    compile_with_entries(module, signature, target, &[Object::ENTRY, Object::PACKED_ENTRY], Output::Object)
}

/// The code that [`compile`] gives, as text.
pub fn assembly(module: Module, signature: &Signature, target: &Target) -> Result<String, Diagnostic> {
    let listing = compile_with_entries(module, signature, target, &[Object::ENTRY], Output::Assembly)?;
    Ok(String::from_utf8_lossy(&listing.bytes).into_owned())
}

/// Like [`compile`], with only these symbols visible. The first takes a pointer for each parameter.
pub(crate) fn compile_with_entries(
    module: Module,
    signature: &Signature,
    target: &Target,
    entries: &[&str],
    output: Output,
) -> Result<Object, Diagnostic> {
    let allowed = COMPILE_ALLOWANCE + COMPILE_ALLOWANCE_PER_OP * module.op().walk().len() as u32;
    watch("compiling this function", signature.place.clone(), allowed);
    let cannot = |error: Diagnostic| error.context("cannot compile this").or_at(signature.place.clone());
    let lowered = lower::lower(&module, signature, target).map_err(cannot)?;
    let wrapper = wrapper::source(entries[0], signature.parameters.len(), &lowered.scratch, &target.cpu);
    let llvm::Emitted { bytes, imports, deep_stack } =
        llvm::emit_object(&module, &wrapper, entries, &target.cpu, lowered.vectorized, output).map_err(cannot)?;
    Ok(Object { bytes, signature: signature.clone(), target: target.clone(), imports, deep_stack, foreign: None })
}

/// Gives entry points to the kernel in another tool's object file.
pub(crate) fn around_foreign(
    foreign: Vec<u8>,
    uses_threads: bool,
    signature: &Signature,
    target: &Target,
) -> Result<Object, Diagnostic> {
    let wrapper = wrapper::source(Object::ENTRY, signature.parameters.len(), &Default::default(), &target.cpu);
    let (empty, entries) = (Module::parse(&Source::new("", "module {}"))?, [Object::ENTRY, Object::PACKED_ENTRY]);
    let bytes = llvm::emit_object(&empty, &wrapper, &entries, &target.cpu, true, Output::Object)?.bytes;
    let imports = Vec::from_iter(uses_threads.then(|| THREAD_NUMBER.to_owned()));
    let (signature, target) = (signature.clone(), target.clone());
    Ok(Object { bytes, signature, target, imports, deep_stack: false, foreign: Some(foreign) })
}

/// LLVM's OpenMP runtime: the one in sched's archive, the one beside the LLVM that sched was built with, or the system's.
pub(crate) fn openmp_library() -> PathBuf {
    let beside = ["libomp.so.5", "libomp.so"].map(|name| Path::new(env!("SCHED_LLVM_LIBDIR")).join(name));
    let own =
        std::env::current_exe().ok().and_then(|binary| Some(binary.parent()?.parent()?.join("lib/sched/libomp.so.5")));
    own.into_iter().chain(beside).find(|path| path.exists()).unwrap_or_else(|| "libomp.so.5".into())
}
