//! Small, copyable, hashable handles to MLIR's IR, and the only place that calls MLIR's C API.
//!
//! Each thread has one context, which lives as long as the process, so handles carry no lifetime.
//! Types, attributes and locations are therefore always valid. A handle to an op, block or value stays
//! harmless after [`Op::erase`], as `erased` explains. MLIR's own passes and transform steps free what they erase, and
//! so does dropping a [`Module`]: do not keep a handle across those.
//!
//! The `SAFETY` comments here say "live" for a handle that meets this rule.
#![allow(unsafe_code)]

mod affine;
mod attribute;
mod builder;
mod context;
mod erased;
mod extract;
mod loops;
mod module;
mod name;
mod op;
mod passes;
mod queries;
pub mod state;
mod types;
mod value;

pub use affine::{AffineExpr, AffineMap, Linear};
pub use attribute::Attr;
pub use builder::Builder;
pub use context::{capture, load_dialects};
pub use extract::Extract;
pub use loops::Mixed;
pub use module::Module;
pub use name::OpName;
pub use op::{Block, Op};
pub use queries::{Effect, Structure, Trait};
pub use types::{Size, Type};
pub use value::Value;

pub(crate) use context::context;
pub use context::{allow_unregistered_dialects, allows_unregistered_dialects};
pub use module::is_registered_pass;
pub use passes::register_pass;
pub(crate) use queries::has_integer_solution;
pub use queries::op_names_of;

use mlir_sys::MlirStringRef;
use std::ffi::c_void;

/// Defines a handle that wraps one of melior's and compares by address.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($inner:ty), $raw:ident $(, checked by $check:ident)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name($inner);

        impl $name {
            fn inner(self) -> $inner {
                $(self.$check();)?
                self.0
            }

            pub(super) fn raw(self) -> mlir_sys::$raw {
                self.inner().to_raw()
            }

            /// Like `raw`, also for what has been erased.
            pub(super) fn address(self) -> mlir_sys::$raw {
                self.0.to_raw()
            }

            /// Wraps what the C API returned, which is null or live.
            pub(super) fn wrap(raw: mlir_sys::$raw) -> Option<Self> {
                // SAFETY: the pointer is not null, and its owner outlives the handle by the module's rule.
                (!raw.ptr.is_null()).then(|| Self(unsafe { <$inner>::from_raw(raw) }))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.address().ptr == other.address().ptr
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.address().ptr.hash(state);
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, formatter)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, formatter)
            }
        }
    };
}
use handle;

fn string_ref(text: &str) -> MlirStringRef {
    melior::StringRef::new(text).to_raw()
}

/// Reads a string that the context owns. One that is not UTF-8 reads as empty.
fn interned(text: MlirStringRef) -> &'static str {
    if text.length == 0 {
        return "";
    }
    // SAFETY: the context owns the bytes, and is never destroyed.
    std::str::from_utf8(unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) }).unwrap_or_default()
}

/// Calls a function that writes text through a callback, and returns its result and the text.
fn written<T>(call: impl FnOnce(mlir_sys::MlirStringCallback, *mut c_void) -> T) -> (T, String) {
    unsafe extern "C" fn append(part: MlirStringRef, bytes: *mut c_void) {
        if part.length > 0 {
            // SAFETY: `written` owns the vector until the call returns, and MLIR owns the part until this does.
            unsafe {
                (*bytes.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(part.data.cast::<u8>(), part.length))
            }
        }
    }
    let mut bytes: Vec<u8> = Vec::new();
    let result = call(Some(append), (&raw mut bytes).cast());
    (result, String::from_utf8_lossy_owned(bytes))
}

/// `SchedList` of bridge.h.
#[repr(C)]
struct List {
    items: *mut c_void,
    append: unsafe extern "C" fn(*mut c_void, i64, *mut c_void),
}

/// Calls a bridge function that fills a list, and returns its result and the list.
fn listed<T>(call: impl FnOnce(List) -> T) -> (T, Vec<(i64, *mut c_void)>) {
    unsafe extern "C" fn append(items: *mut c_void, tag: i64, pointer: *mut c_void) {
        // SAFETY: `listed` owns the vector until the bridge function returns.
        unsafe { (*items.cast::<Vec<(i64, *mut c_void)>>()).push((tag, pointer)) }
    }
    let mut items: Vec<(i64, *mut c_void)> = Vec::new();
    let result = call(List { items: (&raw mut items).cast(), append });
    (result, items)
}
