// check: flagged
// A cast points to the same ops.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %same = transform.cast %t : !op to !op
    %generic = transform.structured.generalize %same : (!op) -> !op
    transform.annotate %t "seen" : !op
    // ^ error: `%t` is used after it was consumed
    transform.yield
  }
}

// -----
// check: flagged
// A merge holds its parts.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %other = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
    %both = transform.merge_handles %t, %other : !op
    %generic = transform.structured.generalize %both : (!op) -> !op
    transform.annotate %other "seen" : !op
    // ^ error: `%other` is used after it was consumed
    transform.yield
  }
}

// -----
// check: flagged
// A part was in the whole.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %first, %second = transform.split_handle %t : (!op) -> (!op, !op)
    %generic = transform.structured.generalize %first : (!op) -> !op
    transform.annotate %t "seen" : !op
    // ^ error: `%t` is used after it was consumed
    transform.yield
  }
}

// -----
// check: flagged
// And goes with the whole.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %first, %second = transform.split_handle %t : (!op) -> (!op, !op)
    %generic = transform.structured.generalize %t : (!op) -> !op
    transform.annotate %second "seen" : !op
    // ^ error: `%second` is used after it was consumed
    transform.yield
  }
}

// -----
// check: clean
// Parts are apart.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %first, %second = transform.split_handle %t : (!op) -> (!op, !op)
    %generic = transform.structured.generalize %first : (!op) -> !op
    transform.annotate %second "seen" : !op
    transform.yield
  }
}

// -----
// check: clean
// A match after a rewrite finds other ops.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_for %t tile_sizes [4] : (!op) -> (!op, !op)
    %again = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.annotate %again "seen" : !op
    transform.annotate %root "seen" : !op
    transform.yield
  }
}

// -----
// check: flagged
// The same match with no rewrite in between finds the same.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %again = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %generic = transform.structured.generalize %t : (!op) -> !op
    transform.annotate %again "seen" : !op
    // ^ error: `%again` is used after it was consumed
    transform.yield
  }
}

// -----
// check: flagged
// A handle lists its ops twice.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %twice = transform.merge_handles %t, %t : !op
    %generic = transform.structured.generalize %twice : (!op) -> !op
    // ^ error: lists one payload twice
    transform.yield
  }
}

// -----
// check: flagged
// A name is misspelt.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.mat_mul"]} in %root : (!op) -> !op
    // ^ error: no op called
    transform.yield
  }
}
