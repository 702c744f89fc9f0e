//! Makes it harmless to hold a handle to an op that has been erased.
//!
//! [`Op::erase`] unlinks an op and marks it, but its memory stays until its module is dropped. So a leftover handle
//! can still be compared, hashed and asked for its name, which lets a loop over [`Op::walk`] pass by what it has
//! erased. Any other use of it is a panic, not a read of freed memory.

use super::{Op, Value, context};
use melior::ir::Location;
use mlir_sys as sys;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::c_void;

unsafe extern "C" {
    fn schedUnlink(op: sys::MlirOperation);
}

thread_local! {
    /// The location that marks an erased op.
    static MARK: Cell<*const c_void> = const { Cell::new(std::ptr::null()) };
    /// The erased ops, by the outermost op that held them.
    static UNLINKED: RefCell<HashMap<Op, Vec<Op>>> = RefCell::default();
}

impl Op {
    /// Erases the op, whose results must be unused. The ops in it are erased too.
    pub fn erase(self) {
        assert!(self.results().iter().all(|result| result.is_unused()), "{} is still in use", self.name());
        let root = self.ancestors().last().unwrap_or(self);
        let mark = Location::name(context(), "erased", Location::unknown(context())).to_raw();
        for op in self.walk() {
            // SAFETY: the op is live.
            unsafe { sys::mlirOperationSetLocation(op.raw(), mark) };
        }
        MARK.set(mark.ptr);
        // SAFETY: the op is live, and nothing in the IR refers to it. `UNLINKED` owns it from now on.
        unsafe { schedUnlink(self.address()) };
        UNLINKED.with_borrow_mut(|unlinked| unlinked.entry(root).or_default().push(self));
    }

    pub(super) fn is_erased(self) -> bool {
        // SAFETY: the op's memory stays even if it has been erased.
        unsafe { sys::mlirOperationGetLocation(self.address()) }.ptr == MARK.get()
    }

    pub(super) fn assert_not_erased(self) {
        assert!(!self.is_erased(), "an op was used after it had been erased");
    }
}

impl Value {
    pub(super) fn assert_not_erased(self) {
        // SAFETY: the value's memory stays even if its op has been erased. A result has its op's location.
        let location = unsafe { sys::mlirValueGetLocation(self.address()) };
        assert!(location.ptr != MARK.get(), "a value was used after its op had been erased");
    }
}

/// Frees the ops that were erased from `root`.
pub(super) fn free_erased_from(root: Op) {
    for op in UNLINKED.with_borrow_mut(|unlinked| unlinked.remove(&root)).unwrap_or_default() {
        // SAFETY: the list owned the op, which refers to nothing.
        unsafe { sys::mlirOperationDestroy(op.address()) }
    }
}
