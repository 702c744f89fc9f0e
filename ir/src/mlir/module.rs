//! Owned modules: parsing, passes and printing.

use super::{Block, Op, capture, context, queries};
use crate::diagnostic::{Diagnostic, Place};
use crate::ops;
use crate::source::Source;
use melior::pass::PassManager;
use melior::utility::parse_pass_pipeline;
use mlir_sys as sys;
use std::ffi::c_void;
use std::fmt;

/// A `builtin.module` that is erased on drop.
pub struct Module(Op);

impl Module {
    /// Parses and verifies a file. Ops at its top level get a module around them.
    pub fn parse(source: &Source) -> Result<Module, Diagnostic> {
        Module::parse_bytes(source.text().as_bytes(), source.name()).map_err(crate::renamed::explain)
    }

    /// Reads bytecode. Whether its dialects may be unknown is decided when its text is parsed.
    pub(crate) fn parse_bytecode(bytes: &[u8], name: &str) -> Result<Module, Diagnostic> {
        super::allow_unregistered_dialects(true);
        Module::parse_bytes(bytes, name).map_err(|error| error.context("cannot read this bytecode"))
    }

    fn parse_bytes(bytes: &[u8], name: &str) -> Result<Module, Diagnostic> {
        match capture(|| queries::parse(bytes, name)) {
            (Some(op), _) => Ok(Module(op)),
            (None, emitted) => Err(Diagnostic::first_error(emitted)
                .unwrap_or_else(|| Diagnostic::error(None, "this is not valid MLIR"))
                .or_at(Place::start_of(name))),
        }
    }

    /// A copy of the module that holds `op` directly, without the modules in it.
    pub fn around(op: Op) -> Module {
        let holder = op.parent().filter(|parent| parent.is(ops::BUILTIN_MODULE)).expect("a module holds it");
        let module = Module(holder.detached_copy());
        for nested in module.body().ops().into_iter().filter(|op| op.is(ops::BUILTIN_MODULE)) {
            nested.erase();
        }
        module
    }

    /// Runs `work` on a `builtin.module` that something else owns.
    pub fn borrow<T>(op: Op, work: impl FnOnce(&Module) -> T) -> Option<T> {
        op.is(ops::BUILTIN_MODULE).then(|| work(&std::mem::ManuallyDrop::new(Module(op))))
    }

    /// A module with nothing in it.
    pub fn empty() -> Module {
        Module::parse(&Source::new("", "")).expect("no text is a valid module")
    }

    /// The functions that have a body. The functions of nested modules count only if there is none at the top.
    pub fn functions(&self) -> Vec<Op> {
        let is_defined = |op: &Op| op.is(ops::FUNC_FUNC) && op.body().is_some();
        let top: Vec<_> = self.body().ops().into_iter().filter(is_defined).collect();
        if top.is_empty() { self.0.walk().into_iter().filter(is_defined).collect() } else { top }
    }

    /// The one of [`Module::functions`] that has this name.
    pub fn function(&self, name: &str) -> Option<Op> {
        self.functions().into_iter().find(|function| function.symbol_name() == Some(name))
    }

    /// The module as an op.
    pub fn op(&self) -> Op {
        self.0
    }

    /// The block that holds the module's ops.
    pub fn body(&self) -> Block {
        self.0.body().expect("a module has a block")
    }

    /// Gives up ownership.
    pub(super) fn into_op(self) -> Op {
        std::mem::ManuallyDrop::new(self).0
    }

    /// Runs passes, given as for `mlir-opt --pass-pipeline` without the outer `builtin.module(...)`.
    /// The IR is not verified between them.
    pub fn run_passes(&self, pipeline: &str) -> Result<(), Diagnostic> {
        self.0.run_passes(pipeline)
    }

    /// Translates a module in the LLVM dialect, and returns an `LLVMModuleRef` that the caller owns.
    ///
    /// # Safety
    /// `llvm_context` must be a live `LLVMContextRef`.
    pub unsafe fn translate(&self, llvm_context: *mut c_void) -> Result<*mut c_void, Diagnostic> {
        // SAFETY: the module is live, and the caller vouches for the context.
        let (translated, emitted) =
            capture(|| unsafe { sys::mlirTranslateModuleToLLVMIR(self.0.raw(), llvm_context.cast()) });
        if translated.is_null() {
            return Err(Diagnostic::first_error(emitted).unwrap_or_else(|| self.0.error("cannot translate to LLVM IR")));
        }
        Ok(translated.cast())
    }
}

impl Op {
    /// Like [`Module::run_passes`], on a module that may stand in another.
    pub fn run_passes(self, pipeline: &str) -> Result<(), Diagnostic> {
        let manager = PassManager::new(context());
        manager.enable_verifier(false);
        parse_pass_pipeline(manager.as_operation_pass_manager(), &format!("builtin.module({pipeline})"))
            .unwrap_or_else(|error| panic!("bad pipeline {pipeline}: {error}"));
        // SAFETY: the manager and the module outlive the call.
        self.attempt(
            "a pass failed",
            || unsafe { sys::mlirPassManagerRunOnOp(manager.to_raw(), self.raw()) }.value != 0,
        )
    }
}

/// Whether MLIR has a pass or a pipeline of this name.
pub fn is_registered_pass(name: &str) -> bool {
    parse_pass_pipeline(PassManager::new(context()).as_operation_pass_manager(), &format!("any({name})")).is_ok()
}

impl Clone for Module {
    fn clone(&self) -> Module {
        Module(self.0.detached_copy())
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this owns the module, which stands in no block.
        unsafe { sys::mlirOperationDestroy(self.0.raw()) };
        super::erased::free_erased_from(self.0);
    }
}

impl fmt::Display for Module {
    /// The module must be valid: it is not verified again.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.print_valid())
    }
}
