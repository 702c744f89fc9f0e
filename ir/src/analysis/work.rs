//! Which ops do a payload's work.

use crate::analysis::libm::is_math_call;
use crate::analysis::liveness::dead_ops;
use crate::mlir::Op;
use crate::ops;

/// Whether `op` reads arrays or vectors to make others of them, or holds ops that do.
pub fn is_work(op: Op) -> bool {
    let ops = op.walk();
    let has_any = |words: &[&str]| ops.iter().any(|op| words.iter().any(|word| op.name().ends_with(word)));
    let loads = has_any(&["load", &ops::TENSOR_EXTRACT, "transfer_read", "gather"]);
    let gives = has_any(&["store", &ops::TENSOR_INSERT, "transfer_write", "scatter"])
        || ops.iter().any(|op| op.next().is_none() && !op.operands().is_empty());
    (loads && gives) || ops.iter().copied().any(reads_whole_arrays)
}

fn reads_whole_arrays(op: Op) -> bool {
    if let Some((structure, body)) = op.structure().zip(op.body()) {
        let mut elements = structure.operands.into_iter().zip(body.args());
        return elements.any(|(operand, element)| operand.ty().is_array() && !element.is_unused());
    }
    let is_whole = matches!(op.dialect(), "linalg" | "tosa" | "arith" | "math")
        || matches!(op.name(), ops::TENSOR_PAD | ops::TENSOR_CONCAT | ops::TENSOR_INSERT_SLICE | ops::TENSOR_GATHER);
    let is_product = matches!(op.name(), ops::VECTOR_CONTRACT | ops::VECTOR_FMA | ops::VECTOR_OUTERPRODUCT);
    is_product || (is_whole && op.operands().iter().any(|operand| operand.ty().is_array()))
}

/// The ops of a staged function that its kernel will not hold, without those that they hold.
pub fn unneeded_ops(function: Op) -> Vec<Op> {
    dead_ops(function, is_math_call)
}

/// The functions with a body that `function` calls itself, each once.
pub fn callees(function: Op) -> Vec<Op> {
    let mut found = Vec::new();
    for callee in function.find_all(ops::FUNC_CALL).into_iter().filter_map(Op::callee) {
        if callee.body().is_some() && !found.contains(&callee) {
            found.push(callee);
        }
    }
    found
}

/// `function`, and those with a body that it calls, directly or not.
pub fn reached_from(function: Op) -> Vec<Op> {
    let (mut reached, mut next) = (vec![function], 0);
    while let Some(caller) = reached.get(next) {
        let new: Vec<_> = callees(*caller).into_iter().filter(|callee| !reached.contains(callee)).collect();
        reached.extend(new);
        next += 1;
    }
    reached
}
