// Steps that change an op's form or its operands' layout.
!op = !transform.any_op
!pack = !transform.op<"linalg.pack">
!unpack = !transform.op<"linalg.unpack">
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %original = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %function = transform.apply_registered_pass "convert-elementwise-to-linalg" to %original : (!op) -> !op
    %pad = transform.structured.match ops{["tensor.pad"]} in %function : (!op) -> !op
    %insertion = transform.structured.rewrite_in_destination_passing_style %pad : (!op) -> !op
    %first = transform.structured.match attributes{first} in %function : (!op) -> !op
    %second = transform.structured.match attributes{second} in %function : (!op) -> !op
    %result = transform.get_result %first[0] : (!op) -> !transform.any_value
    %stored = transform.structured.promote_tensor %result : !transform.any_value
    %transposed = transform.structured.transpose_matmul %first <rhs> : (!op) -> !op
    %generic = transform.structured.generalize %transposed : (!op) -> !op
    %reordered = transform.structured.interchange %generic iterator_interchange = [1, 0, 2] : (!op) -> !op
    %packed = transform.structured.pack %second packed_sizes = [4, 8, 0] : (!op) -> !op
    %pack = transform.get_producer_of_operand %packed[0] : (!op) -> !pack
    %parts:3 = transform.structured.lower_pack %pack : (!pack)
      -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)
    %unpack = transform.structured.match ops{["linalg.unpack"]} in %function : (!op) -> !unpack
    %pieces:4 = transform.structured.lower_unpack %unpack : (!unpack)
      -> (!transform.op<"tensor.empty">, !transform.op<"linalg.transpose">, !transform.op<"tensor.collapse_shape">,
          !transform.op<"tensor.extract_slice">)
    transform.yield
  }
}
