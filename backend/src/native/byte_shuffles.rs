//! Keeps LLVM 22's code generator for AVX-512 out of an endless loop.
//!
//! It narrows arithmetic on 64 bytes to the lanes that a shuffle takes from it, and then splits and joins that shuffle for
//! ever. An empty `asm` between the two hides the arithmetic, and costs no instruction.
#![allow(unsafe_code)]

use llvm_sys::LLVMInlineAsmDialect;
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMValueRef};
use std::iter::successors;

/// Runs after the optimizer, which moves arithmetic across shuffles.
///
/// # Safety
/// `function` must be live, and belong to `context`.
pub(super) unsafe fn hide_sources(context: LLVMContextRef, function: LLVMValueRef) {
    // SAFETY: the function owns its blocks and instructions, of which none is erased. The builder is freed here.
    unsafe {
        let mut bytes = LLVMVectorType(LLVMInt8TypeInContext(context), 64);
        let (identity, constraints) = (LLVMFunctionType(bytes, &raw mut bytes, 1, 0), "=v,0");
        let (text, dialect) = (c"".as_ptr(), LLVMInlineAsmDialect::LLVMInlineAsmDialectATT);
        let barrier =
            LLVMGetInlineAsm(identity, text, 0, constraints.as_ptr().cast(), constraints.len(), 0, 0, dialect, 0);
        let builder = LLVMCreateBuilderInContext(context);

        let blocks =
            successors(present(LLVMGetFirstBasicBlock(function)), |last| present(LLVMGetNextBasicBlock(*last)));
        let instructions = blocks.flat_map(|block| {
            successors(present(LLVMGetFirstInstruction(block)), |last| present(LLVMGetNextInstruction(*last)))
        });
        for shuffle in instructions.filter(|instruction| !LLVMIsAShuffleVectorInst(*instruction).is_null()) {
            for position in 0..2 {
                let mut source = LLVMGetOperand(shuffle, position);
                if LLVMTypeOf(source) == bytes && !LLVMIsABinaryOperator(source).is_null() {
                    LLVMPositionBuilderBefore(builder, shuffle);
                    let hidden = LLVMBuildCall2(builder, identity, barrier, &raw mut source, 1, c"".as_ptr());
                    LLVMSetOperand(shuffle, position, hidden);
                }
            }
        }
        LLVMDisposeBuilder(builder);
    }
}

fn present<T>(pointer: *mut T) -> Option<*mut T> {
    (!pointer.is_null()).then_some(pointer)
}
