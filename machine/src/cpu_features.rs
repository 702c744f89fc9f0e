//! What LLVM knows of the host's processor, and of others by their names.
#![allow(unsafe_code)]

use llvm_sys::core::LLVMDisposeMessage;
use llvm_sys::target;
use llvm_sys::target_machine::{LLVMGetDefaultTargetTriple, LLVMGetHostCPUFeatures, LLVMGetHostCPUName};
use std::ffi::{CStr, CString, c_char};

/// The host's triple, CPU name and features.
pub(crate) fn describe_host() -> (String, String, String) {
    // SAFETY: each call returns a new message, which `take_message` frees.
    let (triple, name, features) = unsafe {
        let triple = take_message(LLVMGetDefaultTargetTriple());
        (triple, take_message(LLVMGetHostCPUName()), take_message(LLVMGetHostCPUFeatures()))
    };
    let mut features: Vec<_> = features.split(',').collect();
    features.sort_unstable();
    (triple, name, features.join(","))
}

/// The features of a CPU, if LLVM knows it for this triple.
pub(crate) fn describe_cpu(triple: &str, name: &str) -> Option<String> {
    unsafe extern "C" {
        fn sched_cpu_features(triple: *const c_char, name: *const c_char) -> *mut c_char;
    }
    // SAFETY: these only add to LLVM's registry of targets, and may be repeated.
    unsafe {
        target::LLVMInitializeX86TargetInfo();
        target::LLVMInitializeX86TargetMC();
        target::LLVMInitializeAArch64TargetInfo();
        target::LLVMInitializeAArch64TargetMC();
    }
    let [triple, name] = [triple, name].map(|text| CString::new(text).unwrap_or_default());
    // SAFETY: the strings outlive the call, which returns null or a new message.
    let features = unsafe { take_message(sched_cpu_features(triple.as_ptr(), name.as_ptr())) };
    (!features.is_empty()).then_some(features)
}

/// Copies and frees a string that LLVM handed over.
///
/// # Safety
/// `message` must be null, or a message that the caller owns.
pub unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller passes a string that it owns.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}
