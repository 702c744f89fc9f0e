//! Reads any byte but zero as true, as C does. LLVM's load of an `i1` takes the byte to be 0 or 1.
//!
//! ```text
//! %b = llvm.load %p : i1   =>   %byte = llvm.load %p : i8
//!                               %b = llvm.icmp "ne" %byte, 0
//! ```

use sched_ir::{Attr, Builder, Module, Type, ops};

/// The predicate of `llvm.icmp`.
const UNEQUAL: i64 = 1;

/// Runs on the LLVM dialect.
pub(crate) fn load_as_bytes(module: &Module) {
    let (bit, byte) = (Type::int(1), Type::int(8));
    for load in module.op().find_all(ops::LLVM_LOAD).into_iter().filter(|load| load.result(0).ty() == bit) {
        let builder = Builder::before(load);
        let loaded = builder.value(ops::LLVM_LOAD, &load.operands(), byte, &load.attrs());
        let zero = builder.value(ops::LLVM_MLIR_ZERO, &[], byte, &[]);
        let predicate = [("predicate", Attr::int(Type::int(64), UNEQUAL))];
        load.replace_with(&[builder.value(ops::LLVM_ICMP, &[loaded, zero], bit, &predicate)]);
    }
}
