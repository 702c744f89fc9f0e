//! Registers Rust functions as MLIR passes, in this process or in a tool that has loaded them as a plugin.

use super::{Op, context, interned, string_ref};
use crate::diagnostic::Diagnostic;
use melior::ir::Location;
use mlir_sys as sys;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Work = Box<dyn Fn(Op, &str) -> Result<(), Diagnostic> + Sync>;

/// `SchedPass` of passes.cpp, followed by what only Rust reads.
#[repr(C)]
struct Registered {
    name: sys::MlirStringRef,
    summary: sys::MlirStringRef,
    run: unsafe extern "C" fn(*const Registered, sys::MlirOperation, sys::MlirStringRef) -> bool,
    work: Work,
}

unsafe extern "C" {
    fn schedRegisterPass(pass: *const std::ffi::c_void);
}

/// Makes `work` the pass `name`. It gets the op that the pass runs on, and the text of its options.
pub fn register_pass(
    name: &'static str,
    summary: &'static str,
    work: impl Fn(Op, &str) -> Result<(), Diagnostic> + Sync + 'static,
) {
    let pass = Registered { name: string_ref(name), summary: string_ref(summary), run, work: Box::new(work) };
    // SAFETY: the description is leaked, so it outlives every pass that is made from it.
    unsafe { schedRegisterPass(Box::into_raw(Box::new(pass)).cast()) }
}

unsafe extern "C" fn run(pass: *const Registered, op: sys::MlirOperation, options: sys::MlirStringRef) -> bool {
    // SAFETY: `register_pass` has leaked the description, and MLIR passes a live op.
    let (work, op_context) = unsafe { (&(*pass).work, sys::mlirOperationGetContext(op)) };
    let outcome = context::borrow(op_context, || {
        let op = Op::wrap(op).expect("a pass runs on an op");
        let outcome = catch_unwind(AssertUnwindSafe(|| work(op, interned(options))));
        outcome.unwrap_or_else(|_| Err(op.error("a pass of sched's has panicked")))
    });
    let Err(error) = outcome else { return true };
    // SAFETY: the op and its context are live, and the message outlives the call.
    unsafe {
        let location = match &error.place {
            Some(place) => {
                let (line, column) = (place.line as u32, place.column as u32);
                Location::from_raw(sys::mlirLocationFileLineColGet(op_context, string_ref(&place.file), line, column))
            }
            None => Location::from_raw(sys::mlirOperationGetLocation(op)),
        };
        sys::mlirEmitError(location.to_raw(), CString::new(error.message).unwrap_or_default().as_ptr());
    }
    false
}
