// check: same results
// Each result must reach its own output, although both start from one tensor.
!t = tensor<4xf32>
func.func @both(%x: !t) -> (!t, !t) {
  %empty = tensor.empty() : !t
  %start = linalg.exp ins(%x : !t) outs(%empty : !t) -> !t
  %first = linalg.add ins(%start, %x : !t, !t) outs(%start : !t) -> !t
  %second = linalg.mul ins(%first, %x : !t, !t) outs(%start : !t) -> !t
  return %first, %second : !t, !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %second = transform.structured.match ops{["linalg.mul"]} in %root : (!op) -> !op
    %buffer, %new = transform.structured.bufferize_to_allocation %second {bufferize_destination_only} : !op
    transform.yield
  }
}

// -----
// check: same results
// The second result overwrites the first, which is returned too.
!t = tensor<8x16xf32>
func.func @both(%x: !t) -> (!t, !t) {
  %empty = tensor.empty() : !t
  %first = linalg.exp ins(%x : !t) outs(%empty : !t) -> !t
  %second = linalg.mul ins(%first, %x : !t, !t) outs(%first : !t) -> !t
  return %second, %first : !t, !t
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %product = transform.structured.match ops{["linalg.mul"]} in %root : (!op) -> !op
    %row, %loop = transform.structured.tile_using_for %product tile_sizes [1] : (!op) -> (!op, !op)
    transform.yield
  }
}
