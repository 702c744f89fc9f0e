//! LLVM's optimizer and code generator.
#![allow(unsafe_code)]

use super::{byte_shuffles, kernel_name};
use llvm_sys::core::*;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef, LLVMModuleRef, LLVMValueRef};
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMVisibility, linker, target};
use sched_ir::{Diagnostic, Module};
use sched_machine::{Cpu, take_message};
use sched_passes::{DATA, DATA_ALIGNMENT, KERNEL, NESTS, SHAKE};
use std::ffi::{CStr, CString, c_void};
use std::iter::successors;
use std::ptr::null_mut;

/// For code that a schedule has vectorized: cleans up addressing, and leaves the loops as they are.
const SCHEDULED_PIPELINE: &CStr = c"globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,\
    loop-mssa(loop-rotate,licm),early-cse<memssa>,instcombine<no-verify-fixpoint>,adce,simplifycfg)";
const FULL_PIPELINE: &CStr = c"default<O3>";

/// A kernel, one of its parallel regions and the OpenMP runtime then fit a stack of 256 KiB together.
const LARGEST_FRAME: &str = "102400";

/// Registers the code generators, once.
pub(super) fn initialize() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    // The lowering orders instructions so that few registers are live, and the core reorders them anyway.
    // LLVM's scheduler would hoist loads until a full tile of accumulators spills.
    // Its search for checksum loops never ends on a running maximum that is written as a select.
    let options = [c"sched", c"-enable-misched=false", c"-disable-loop-idiom-hashrecognize"].map(CStr::as_ptr);
    // SAFETY: the options outlive the call, and `ONCE` keeps the calls from racing.
    ONCE.call_once(|| unsafe {
        llvm_sys::support::LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), std::ptr::null());
        target::LLVMInitializeX86TargetInfo();
        target::LLVMInitializeX86Target();
        target::LLVMInitializeX86TargetMC();
        target::LLVMInitializeX86AsmPrinter();
        target::LLVMInitializeX86AsmParser();
        target::LLVMInitializeAArch64TargetInfo();
        target::LLVMInitializeAArch64Target();
        target::LLVMInitializeAArch64TargetMC();
        target::LLVMInitializeAArch64AsmPrinter();
        target::LLVMInitializeAArch64AsmParser();
    });
}

/// The versions of sched and of the LLVM that it holds.
pub fn compiler_version() -> String {
    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: the three numbers outlive the call.
    unsafe { LLVMGetVersion(&raw mut major, &raw mut minor, &raw mut patch) };
    format!("{} (LLVM {major}.{minor}.{patch})", env!("CARGO_PKG_VERSION"))
}

/// Consumes an error that LLVM handed over, which is null on success.
pub(super) unsafe fn take_error(error: LLVMErrorRef) -> Result<(), Diagnostic> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: the caller owns the error. Asking for its message frees it.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        Err(Diagnostic::error(None, text))
    }
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// The form of the machine code.
#[derive(Clone, Copy)]
pub enum Output {
    /// An ELF object file.
    Object,
    /// Text, for people to read.
    Assembly,
}

/// Owns an LLVM context, with the modules in it, and a target machine.
struct Session {
    context: LLVMContextRef,
    machine: LLVMTargetMachineRef,
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: the session owns both, and nothing that points into them outlives it.
        unsafe {
            LLVMDisposeTargetMachine(self.machine);
            LLVMContextDispose(self.context);
        }
    }
}

/// Machine code, and what its user must know of it.
pub(super) struct Emitted {
    pub bytes: Vec<u8>,
    /// The functions that it declares.
    pub imports: Vec<String>,
    /// Whether a frame is larger than [`LARGEST_FRAME`].
    pub deep_stack: bool,
}

/// Hears LLVM's diagnostics, of which only the warning of a large frame matters. `flag` points to a `bool`.
extern "C" fn note_large_frame(diagnostic: LLVMDiagnosticInfoRef, flag: *mut c_void) {
    // SAFETY: LLVM passes a live diagnostic, and `emit_object` a flag that outlives its session's work.
    unsafe {
        let text = take_message(LLVMGetDiagInfoDescription(diagnostic));
        assert!(LLVMGetDiagInfoSeverity(diagnostic) != llvm_sys::LLVMDiagnosticSeverity::LLVMDSError, "{text}");
        *flag.cast::<bool>() |= text.contains("stack frame size");
    }
}

/// Links the kernel of each of `modules` with their `entry_points` and their weights, and compiles all.
pub(super) fn emit_object(
    modules: &[&Module],
    (entry_points, data): (&Module, Vec<u8>),
    entries: &[&str],
    cpu: &Cpu,
    vectorized: bool,
    output: Output,
) -> Result<Emitted, Diagnostic> {
    let (mut deep_stack, session) = (false, Session::new(cpu)?);
    // SAFETY: the session owns the context, which owns all modules, until this function returns.
    unsafe {
        let linked: LLVMModuleRef = entry_points.translate(session.context.cast())?.cast();
        session.adopt(linked, cpu);
        session.define_data(linked, data);
        for (part, module) in modules.iter().enumerate() {
            let (kernel, name): (LLVMModuleRef, _) =
                (module.translate(session.context.cast())?.cast(), kernel_name(part));
            session.adopt(kernel, cpu);
            LLVMSetValueName2(
                LLVMGetNamedFunction(kernel, c_string(KERNEL).as_ptr()),
                name.as_ptr().cast(),
                name.len(),
            );
            session.seal(kernel, &[&name, SHAKE], cpu);
            if linker::LLVMLinkModules2(linked, kernel) != 0 {
                return Err(Diagnostic::error(None, "a symbol of the payload clashes with one of the runtime"));
            }
        }
        let imports = session.seal(linked, entries, cpu);
        session.optimize(linked, vectorized)?;
        if cpu.has("avx512bw") {
            functions(linked).for_each(|function| byte_shuffles::hide_sources(session.context, function));
        }
        LLVMContextSetDiagnosticHandler(session.context, Some(note_large_frame), (&raw mut deep_stack).cast());
        let bytes = session.emit(linked, output)?;
        Ok(Emitted { bytes, imports, deep_stack })
    }
}

impl Session {
    fn new(cpu: &Cpu) -> Result<Session, Diagnostic> {
        initialize();
        let [triple, name, features] = [&cpu.triple, &cpu.name, &cpu.features].map(|text| c_string(text));
        let (mut target, mut message) = (null_mut(), null_mut());
        // SAFETY: the strings outlive the calls, and the session takes ownership of what they create.
        unsafe {
            if LLVMGetTargetFromTriple(triple.as_ptr(), &raw mut target, &raw mut message) != 0 {
                return Err(Diagnostic::error(None, take_message(message)));
            }
            let machine = LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                name.as_ptr(),
                features.as_ptr(),
                LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelSmall,
            );
            Ok(Session { context: LLVMContextCreate(), machine })
        }
    }

    /// Gives `module`, which must be in this session's context, the machine's triple and layout.
    unsafe fn adopt(&self, module: LLVMModuleRef, cpu: &Cpu) {
        // SAFETY: the caller vouches for the module, which copies the layout.
        unsafe {
            LLVMSetTarget(module, c_string(&cpu.triple).as_ptr());
            let layout = LLVMCreateTargetDataLayout(self.machine);
            target::LLVMSetModuleDataLayout(module, layout);
            target::LLVMDisposeTargetData(layout);
        }
    }

    /// Defines the block of weights in `module`, which must be in this session's context.
    unsafe fn define_data(&self, module: LLVMModuleRef, data: Vec<u8>) {
        if data.is_empty() {
            return;
        }
        // SAFETY: the caller vouches for the module, and the context copies the bytes.
        unsafe {
            let bytes = LLVMConstStringInContext2(self.context, data.as_ptr().cast(), data.len(), 1);
            let global = LLVMAddGlobal(module, LLVMTypeOf(bytes), c_string(DATA).as_ptr());
            LLVMSetInitializer(global, bytes);
            LLVMSetGlobalConstant(global, 1);
            LLVMSetAlignment(global, DATA_ALIGNMENT as u32);
            LLVMSetVisibility(global, LLVMVisibility::LLVMHiddenVisibility);
        }
    }

    /// Runs the passes. The nests of a large kernel that are all vector code are spared the full pipeline.
    unsafe fn optimize(&self, module: LLVMModuleRef, vectorized: bool) -> Result<(), Diagnostic> {
        // SAFETY: the caller passes a module of this session's context. Functions are looked up anew after passes.
        unsafe {
            let run = |pipeline: &CStr| {
                let options = LLVMCreatePassBuilderOptions();
                LLVMPassBuilderOptionsSetLoopVectorization(options, 1);
                let outcome = take_error(LLVMRunPasses(module, pipeline.as_ptr(), self.machine, options));
                LLVMDisposePassBuilderOptions(options);
                outcome
            };
            let named =
                |stem: &'static str| functions(module).filter(move |function| value_name(*function).starts_with(stem));
            let [skipped, apart] =
                ["optnone", "noinline"].map(|name| LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()));
            let mark = |function, kind| {
                LLVMAddAttributeAtIndex(
                    function,
                    LLVMAttributeFunctionIndex,
                    LLVMCreateEnumAttribute(self.context, kind, 0),
                )
            };
            if !vectorized {
                NESTS.into_iter().flat_map(named).for_each(|function| mark(function, apart));
                named(NESTS[0]).for_each(|function| mark(function, skipped));
                run(FULL_PIPELINE)?;
                named(NESTS[0])
                    .for_each(|function| LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, skipped));
            }
            if vectorized || named(NESTS[0]).next().is_some() { run(SCHEDULED_PIPELINE) } else { Ok(()) }
        }
    }

    /// Hides all but the entry points, lets functions use the widest vectors, and lists the imports.
    unsafe fn seal(&self, module: LLVMModuleRef, entries: &[&str], cpu: &Cpu) -> Vec<String> {
        let bits = (cpu.vector_bytes() * 8).to_string();
        let mut imports = Vec::new();
        // SAFETY: the caller passes a module of this session's context, which owns its functions and globals.
        unsafe {
            for function in functions(module) {
                let name = value_name(function);
                if LLVMIsDeclaration(function) != 0 {
                    imports.push(name);
                    continue;
                }
                if !entries.contains(&&*name) {
                    LLVMSetLinkage(function, LLVMLinkage::LLVMInternalLinkage);
                }
                for (key, value) in
                    [("prefer-vector-width", &*bits), ("probe-stack", "inline-asm"), ("warn-stack-size", LARGEST_FRAME)]
                {
                    let (key_length, value_length) = (key.len() as u32, value.len() as u32);
                    let (key, value) = (key.as_ptr().cast(), value.as_ptr().cast());
                    let attribute = LLVMCreateStringAttribute(self.context, key, key_length, value, value_length);
                    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute);
                }
            }
            for global in successors(live(LLVMGetFirstGlobal(module)), |last| live(LLVMGetNextGlobal(*last))) {
                let is_public =
                    LLVMIsDeclaration(global) == 0 && LLVMGetLinkage(global) == LLVMLinkage::LLVMExternalLinkage;
                if is_public && !entries.contains(&&*value_name(global)) {
                    LLVMSetLinkage(global, LLVMLinkage::LLVMInternalLinkage);
                }
            }
        }
        imports
    }

    unsafe fn emit(&self, module: LLVMModuleRef, output: Output) -> Result<Vec<u8>, Diagnostic> {
        let (mut buffer, mut message) = (null_mut(), null_mut());
        let kind = match output {
            Output::Object => LLVMCodeGenFileType::LLVMObjectFile,
            Output::Assembly => LLVMCodeGenFileType::LLVMAssemblyFile,
        };
        // SAFETY: the caller passes a module of this session's context. The buffer is copied, then freed.
        unsafe {
            if LLVMTargetMachineEmitToMemoryBuffer(self.machine, module, kind, &raw mut message, &raw mut buffer) != 0 {
                return Err(Diagnostic::error(None, take_message(message)));
            }
            let bytes =
                std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
            LLVMDisposeMemoryBuffer(buffer);
            Ok(bytes)
        }
    }
}

fn live(value: LLVMValueRef) -> Option<LLVMValueRef> {
    (!value.is_null()).then_some(value)
}

unsafe fn functions(module: LLVMModuleRef) -> impl Iterator<Item = LLVMValueRef> {
    // SAFETY: the caller passes a live module, and erases no function while it iterates.
    unsafe { successors(live(LLVMGetFirstFunction(module)), |last| live(LLVMGetNextFunction(*last))) }
}

unsafe fn value_name(value: LLVMValueRef) -> String {
    let mut length = 0;
    // SAFETY: the caller passes a live value, which owns the `length` bytes of its name.
    let bytes = unsafe { std::slice::from_raw_parts(LLVMGetValueName2(value, &raw mut length).cast(), length) };
    String::from_utf8_lossy(bytes).into_owned()
}
