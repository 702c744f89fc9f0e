// The loops as the payload has them. Each step of k reads another row of b.
//
//     for i, j, k:  c[i, j] += a[i, k] * b[k, j]
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    transform.yield
  }
}
