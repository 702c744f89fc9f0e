//! Passes strings and lists to and from C.

use mlir_sys::MlirStringRef;
use std::ffi::c_void;

pub(super) fn string_ref(text: &str) -> MlirStringRef {
    melior::StringRef::new(text).to_raw()
}

/// Reads a string that the context owns. One that is not UTF-8 reads as empty.
pub(super) fn interned(text: MlirStringRef) -> &'static str {
    if text.length == 0 {
        return "";
    }
    // SAFETY: the context owns the bytes, and is never destroyed.
    std::str::from_utf8(unsafe { std::slice::from_raw_parts(text.data.cast(), text.length) }).unwrap_or_default()
}

/// Calls a function that writes text through a callback, and returns its result and the text.
pub(super) fn written<T>(call: impl FnOnce(mlir_sys::MlirStringCallback, *mut c_void) -> T) -> (T, String) {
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
pub(super) struct List {
    items: *mut c_void,
    append: unsafe extern "C" fn(*mut c_void, i64, *mut c_void),
}

/// Calls a bridge function that fills a list, and returns its result and the list.
pub(super) fn listed<T>(call: impl FnOnce(List) -> T) -> (T, Vec<(i64, *mut c_void)>) {
    unsafe extern "C" fn append(items: *mut c_void, tag: i64, pointer: *mut c_void) {
        // SAFETY: `listed` owns the vector until the bridge function returns.
        unsafe { (*items.cast::<Vec<(i64, *mut c_void)>>()).push((tag, pointer)) }
    }
    let mut items: Vec<(i64, *mut c_void)> = Vec::new();
    let result = call(List { items: (&raw mut items).cast(), append });
    (result, items)
}
