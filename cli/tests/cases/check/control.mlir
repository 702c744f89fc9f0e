// check: flagged
// An include returns what it was given.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @identity(%op: !op {transform.readonly}) -> !op {
    transform.yield %op : !op
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %same = transform.include @identity failures(propagate) (%t) : (!op) -> !op
    %generic = transform.structured.generalize %same : (!op) -> !op
    transform.annotate %t "seen" : !op
    // ^ error: `%t` is used after it was consumed
    transform.yield
  }
}

// -----
// check: flagged
// A loop body consumes a handle from outside.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.foreach %function : !op {
    ^bb0(%each: !op):
      %generic = transform.structured.generalize %t : (!op) -> !op
    }
    transform.annotate %t "seen" : !op
    // ^ error: `%t` is used after it was consumed
    transform.yield
  }
}

// -----
// check: clean
// Whether there is a second round depends on the payload.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    transform.foreach %function : !op {
    ^bb0(%each: !op):
      %generic = transform.structured.generalize %t : (!op) -> !op
      // ^ warning: in an earlier round
    }
    transform.yield
  }
}

// -----
// check: clean
// Only one of two alternatives consumes it.


!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %t = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    transform.tune.alternatives<"form"> {
      %generic = transform.structured.generalize %t : (!op) -> !op
      transform.yield
    }, {
      transform.yield
    }
    transform.annotate %t "seen" : !op
    transform.yield
  }
}
