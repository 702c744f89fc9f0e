// With a transposed copy of b, both inputs are read along their rows.
//
//     for i, j, k:  c[i, j] += a[i, k] * bt[j, k]
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %by_rows = transform.structured.transpose_matmul %matmul <rhs> : (!op) -> !op
    transform.yield
  }
}
