// Rewrites the ops that have no lowering to loops into ops that have one.
!op = !transform.any_op
!pack = !transform.op<"linalg.pack">
!unpack = !transform.op<"linalg.unpack">
module attributes {transform.with_named_sequence} {
  transform.named_sequence @sched_decompose(%root: !op {transform.readonly}) {
    %softmaxes = transform.structured.match ops{["linalg.softmax"]} in %root : (!op) -> !op
    %parts = transform.structured.decompose_interface %softmaxes : (!op) -> !op

    %packs = transform.structured.match ops{["linalg.pack"]} in %root : (!op) -> !pack
    %packed:3 = transform.structured.lower_pack %packs {lowerPadLikeWithInsertSlice = false}
      : (!pack) -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)

    %unpacks = transform.structured.match ops{["linalg.unpack"]} in %root : (!op) -> !unpack
    %unpacked:4 = transform.structured.lower_unpack %unpacks {lowerUnpadLikeWithExtractSlice = false}
      : (!unpack) -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">,
                      !transform.op<"tensor.collapse_shape">, !transform.op<"tensor.extract_slice">)

    // As a fill and an insertion, a pad can be written straight into its destination.
    %functions = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %functions {
      transform.apply_patterns.linalg.decompose_pad
      transform.apply_patterns.tensor.decompose_concat
    } : !op
    transform.yield
  }
}
