// check: illegal
// MLIR shifts 16-bit lanes by up to 28.
func.func @f(%v: vector<8xi16>) -> vector<1xi32> {
  %narrow = arith.trunci %v : vector<8xi16> to vector<8xi4>
  %packed = vector.bitcast %narrow : vector<8xi4> to vector<1xi32>
  return %packed : vector<1xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.rewrite_narrow_types
      // ^ error: shifts by more bits
    } : !op
    transform.yield
  }
}

// -----
// check: legal
// The nearest legal twin.
func.func @f(%v: vector<8xi32>) -> vector<1xi32> {
  %narrow = arith.trunci %v : vector<8xi32> to vector<8xi4>
  %packed = vector.bitcast %narrow : vector<8xi4> to vector<1xi32>
  return %packed : vector<1xi32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.apply_patterns to %function {
      transform.apply_patterns.vector.rewrite_narrow_types
    } : !op
    transform.yield
  }
}
