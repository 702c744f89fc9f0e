// check: flagged
// A match finds ops inside its target.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !op
    %t = transform.structured.match ops{["linalg.matmul"]} in %loop : (!op) -> !op
    transform.loop.unroll %loop {factor = 2} : !op
    transform.annotate %t "seen" : !op
    // ^ error: `%t` is used after it was consumed
    transform.yield
  }
}

// -----
// check: flagged
// A parent holds its children.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %loop = transform.get_parent_op %t : (!op) -> !op
    transform.loop.unroll %loop {factor = 2} : !op
    transform.annotate %t "seen" : !op
    // ^ error: `%t` is used after it was consumed
    transform.yield
  }
}

// -----
// check: flagged
// What is tiled again stays inside the first loop.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [4] : (!op) -> (!op, !op)
    %inner, %inner_loop = transform.structured.tile_using_for %tile tile_sizes [0, 4] : (!op) -> (!op, !op)
    transform.loop.unroll %loop {factor = 2} : !op
    transform.annotate %inner_loop "seen" : !op
    // ^ error: `%inner_loop` is used after it was consumed
    transform.yield
  }
}

// -----
// check: clean
// An outer loop outlives an inner one.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop:2 = transform.structured.tile_using_for %t tile_sizes [4, 4] : (!op) -> (!op, !op, !op)
    transform.loop.unroll %loop#1 {factor = 2} : !op
    transform.loop.unroll %loop#0 {factor = 2} : !op
    transform.yield
  }
}
