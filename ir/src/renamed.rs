//! Ops of older versions of MLIR, and what stands in their place.

use crate::diagnostic::Diagnostic;

const TRANSPOSED: &str = " with `indexing_maps` that read the operand transposed";
const KIND: &str = " with a `kind`, or a named op such as `linalg.add`";

/// The old name, the new one, and what else must change.
const RENAMED: [(&str, &str, &str); 17] = [
    ("tensor.pack", "linalg.pack", ""),
    ("tensor.unpack", "linalg.unpack", ""),
    ("linalg.init_tensor", "tensor.empty", ""),
    ("linalg.matmul_transpose_a", "linalg.matmul", TRANSPOSED),
    ("linalg.matmul_transpose_b", "linalg.matmul", TRANSPOSED),
    ("linalg.batch_matmul_transpose_a", "linalg.batch_matmul", TRANSPOSED),
    ("linalg.batch_matmul_transpose_b", "linalg.batch_matmul", TRANSPOSED),
    ("linalg.elemwise_binary", "linalg.elementwise", KIND),
    ("linalg.elemwise_unary", "linalg.elementwise", KIND),
    ("arith.maxf", "arith.maximumf", ""),
    ("arith.minf", "arith.minimumf", ""),
    ("scf.foreach_thread", "scf.forall", ""),
    ("transform.structured.tile", "transform.structured.tile_using_for", " with `tile_sizes` before the list"),
    (
        "transform.structured.tile_to_forall_op",
        "transform.structured.tile_using_forall",
        ", which returns the loop last",
    ),
    ("transform.structured.tile_reduction_using_scf", "transform.structured.tile_reduction_using_for", ""),
    ("transform.structured.masked_vectorize", "transform.structured.vectorize", ""),
    ("transform.loop.get_parent_for", "transform.get_parent_op", " with `{op_name = \"scf.for\"}`"),
];

/// The op that has replaced the op `name` of an older MLIR.
pub fn successor(name: &str) -> Option<&'static str> {
    RENAMED.iter().find(|(old, ..)| *old == name).map(|(_, new, _)| *new)
}

/// Adds the remedy to a parser's error about such an op.
pub fn explain(error: Diagnostic) -> Diagnostic {
    match RENAMED.iter().find(|(old, ..)| error.message.contains(&format!("'{old}'"))) {
        Some((old, new, more)) => error.with_help(format!("`{old}` is from an older MLIR: write `{new}`{more}")),
        None => error,
    }
}
