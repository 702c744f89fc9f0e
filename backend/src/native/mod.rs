//! From the LLVM dialect to machine code, and from there to a call.

mod byte_shuffles;
mod jit;
mod llvm;
mod tables;

pub use jit::{Call, Kernel, pin_threads, set_threads};
pub use llvm::Output;
pub use llvm::compiler_version;

use sched_ir::{Diagnostic, Module, Signature};
use sched_machine::Target;
use sched_passes::{BoundaryCheck, Callee, DATA, EntryPoints, KERNEL, SHAKE, Weights};
use sched_system::watch;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tables::TableMakers;

/// How long lowering and code generation may take for a payload of no size.
const COMPILE_ALLOWANCE: Duration = Duration::from_mins(2);
/// How much longer they may take for each op.
const COMPILE_ALLOWANCE_PER_OP: Duration = Duration::from_millis(20);

/// What every kernel with threads calls.
const THREAD_NUMBER: &str = "__kmpc_bound_thread_num";

/// A compiled kernel as a position-independent object file. The same bytes are run by the JIT and exported.
#[derive(Clone, Serialize, Deserialize)]
pub struct Object {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    signature: Signature,
    target: Target,
    imports: Vec<String>,
    /// Whether a function's frame is too large for a small stack.
    pub deep_stack: bool,
    /// The products of the independent sizes after which other code takes over.
    pub(crate) thresholds: Vec<i64>,
    /// See [`crate::Evidence::freedoms`].
    pub(crate) freedoms: BTreeSet<String>,
    /// The size of its weights.
    data_bytes: usize,
    /// An object file from other tools, which defines the kernel.
    foreign: Option<Vec<u8>>,
}

impl Object {
    /// The symbol that takes one pointer for each parameter, then the independent sizes, and returns a status.
    pub const ENTRY: &str = "sched_entry";
    /// The symbol that takes those in an array.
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
    pub fn imports(&self, name: &str) -> bool {
        self.imports.iter().any(|import| import == name)
    }
}

/// A scheduled payload, and the sizes that it is for.
pub struct Part {
    /// The payload.
    pub module: Module,
    /// Its interface, with the ranges narrowed to its own.
    pub signature: Signature,
    /// The greatest product of the independent sizes that it serves.
    pub up_to: i64,
}

impl Part {
    /// The payload once the needless boundary checks are gone, and those that remain.
    pub fn after_proofs(self) -> Result<(String, Vec<BoundaryCheck>), Diagnostic> {
        sched_passes::after_proofs(&self.module, &self.signature)
    }
}

/// The symbol of the kernel for one run of sizes.
pub(crate) fn kernel_name(part: usize) -> String {
    format!("{KERNEL}{part}")
}

/// Compiles the function of `module` that `signature` describes.
pub fn compile(module: Module, signature: &Signature, target: &Target) -> Result<Object, Diagnostic> {
    compile_parts(vec![Part { module, signature: signature.clone(), up_to: i64::MAX }], signature, target)
}

pub(crate) fn compile_parts(parts: Vec<Part>, signature: &Signature, target: &Target) -> Result<Object, Diagnostic> {
    let visible = [Object::ENTRY, Object::PACKED_ENTRY, DATA, SHAKE];
    compile_with_entries(parts, signature, target, &visible, Output::Object)
}

/// The code for some parts, as text.
pub fn assembly(parts: Vec<Part>, signature: &Signature, target: &Target) -> Result<String, Diagnostic> {
    let listing = compile_with_entries(parts, signature, target, &[Object::ENTRY], Output::Assembly)?;
    Ok(String::from_utf8_lossy_owned(listing.bytes))
}

/// Compiles scheduled payloads into one object, in which only the symbols `entries` are visible. The first takes each parameter and each independent size.
pub fn compile_with_entries(
    parts: Vec<Part>,
    signature: &Signature,
    target: &Target,
    entries: &[&str],
    output: Output,
) -> Result<Object, Diagnostic> {
    let ops: usize = parts.iter().map(|part| part.module.op().walk().len()).sum();
    watch(
        "compiling this function",
        signature.place.clone(),
        COMPILE_ALLOWANCE + COMPILE_ALLOWANCE_PER_OP * ops as u32,
    );
    let cannot = |error: Diagnostic| error.context("cannot compile this").or_at(signature.place.clone());
    let mut makers = TableMakers::new(target.numerics);
    let mut evaluate = |module, weights: &[&[u8]]| makers.run(module, weights);
    let mut weights = Weights::new(&mut evaluate);
    let lower =
        |part: &Part| sched_passes::lower(&part.module, &part.signature, target, Some(&mut weights)).map_err(cannot);
    let lowered = parts.iter().map(lower).collect::<Result<Vec<_>, _>>()?;

    let mut callees = Vec::new();
    for (position, (part, lowered)) in parts.iter().zip(&lowered).enumerate() {
        callees.push(Callee {
            name: kernel_name(position),
            up_to: part.up_to,
            scratch: &lowered.scratch,
            has_status: true,
        });
    }
    let packed_name = Some(Object::PACKED_ENTRY).filter(|name| entries.contains(name));
    let entry_points =
        EntryPoints { name: entries[0], packed_name, signature, callees: &callees, cpu: &target.cpu }.build()?;
    let modules: Vec<_> = parts.iter().map(|part| &part.module).collect();
    let vectorized = lowered.iter().all(|lowered| lowered.is_vectorized());
    let data = weights.into_bytes();
    let data_bytes = data.len();
    let llvm::Emitted { bytes, imports, deep_stack } =
        llvm::emit_object(&modules, (&entry_points, data), entries, &target.cpu, vectorized, output).map_err(cannot)?;
    let thresholds = parts.iter().rev().skip(1).rev().map(|part| part.up_to).collect();
    let freedoms = lowered.into_iter().flat_map(|lowered| lowered.freedoms).map(str::to_owned).collect();
    let (signature, target) = (signature.clone(), target.clone());
    Ok(Object { bytes, signature, target, imports, deep_stack, thresholds, freedoms, data_bytes, foreign: None })
}

/// Gives entry points to the kernel in another tool's object file.
pub(crate) fn around_foreign(
    foreign: Vec<u8>,
    uses_threads: bool,
    signature: &Signature,
    target: &Target,
) -> Result<Object, Diagnostic> {
    let callees = [Callee { name: kernel_name(0), up_to: i64::MAX, scratch: &Default::default(), has_status: false }];
    let (name, packed_name) = (Object::ENTRY, Some(Object::PACKED_ENTRY));
    let wrapper = EntryPoints { name, packed_name, signature, callees: &callees, cpu: &target.cpu }.build()?;
    let entries = [Object::ENTRY, Object::PACKED_ENTRY];
    let bytes = llvm::emit_object(&[], (&wrapper, Vec::new()), &entries, &target.cpu, true, Output::Object)?.bytes;
    let imports = Vec::from_iter(uses_threads.then(|| THREAD_NUMBER.to_owned()));
    let (signature, target) = (signature.clone(), target.clone());
    let (thresholds, freedoms) = Default::default();
    Ok(Object {
        bytes,
        signature,
        target,
        imports,
        thresholds,
        freedoms,
        deep_stack: false,
        data_bytes: 0,
        foreign: Some(foreign),
    })
}

/// LLVM's OpenMP runtime: the one in sched's archive, the one beside the LLVM that sched was built with, or the system's.
pub fn openmp_library() -> PathBuf {
    let beside = ["libomp.so.5", "libomp.so"].map(|name| Path::new(sched_machine::LLVM_LIBRARIES).join(name));
    let own =
        std::env::current_exe().ok().and_then(|binary| Some(binary.parent()?.parent()?.join("lib/sched/libomp.so.5")));
    own.into_iter().chain(beside).find(|path| path.exists()).unwrap_or_else(|| "libomp.so.5".into())
}
