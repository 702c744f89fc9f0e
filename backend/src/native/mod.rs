//! From the LLVM dialect to machine code, and from there to a call.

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
use sched_interpreter::Diagnostic;
use sched_interpreter::ir::Module;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How long lowering and code generation may take for a payload of no size.
const COMPILE_ALLOWANCE: Duration = Duration::from_secs(120);
/// How much longer they may take for each op.
const COMPILE_ALLOWANCE_PER_OP: Duration = Duration::from_millis(20);

/// A compiled kernel as a position-independent object file. The same bytes are run by the JIT and exported.
#[derive(Serialize, Deserialize)]
pub struct Object {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    signature: Signature,
    target: Target,
    imports: Vec<String>,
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
        self.imports("omp_get_thread_num")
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
    let wrapper = wrapper::source(entries[0], signature.parameters.len(), &lowered.scratch);
    let (bytes, imports) =
        llvm::emit_object(&module, &wrapper, entries, &target.cpu, lowered.vectorized, output).map_err(cannot)?;
    Ok(Object { bytes, signature: signature.clone(), target: target.clone(), imports })
}

/// LLVM's OpenMP runtime: the one beside the LLVM that sched was built with, or else the system's.
pub(crate) fn openmp_library() -> PathBuf {
    let beside = ["libomp.so.5", "libomp.so"].map(|name| Path::new(env!("SCHED_LLVM_LIBDIR")).join(name));
    beside.into_iter().find(|path| path.exists()).unwrap_or_else(|| "libomp.so.5".into())
}
