// check: illegal
// From 9 to 2 there is no iteration.
func.func @count(%start: index, %stop: index) -> index {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %total = scf.for %i = %start to %stop step %c3 iter_args(%sum = %c0) -> index {
    %next = arith.addi %sum, %c3 : index
    scf.yield %next : index
  }
  return %total : index
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !transform.op<"scf.for">
    %main, %rest = transform.loop.peel %loop : (!transform.op<"scf.for">) -> (!op, !op)
    // ^ error: can lie before its start
    transform.yield
  }
}

// -----
// check: illegal
// Nor from 0 to -5.
func.func @count(%start: index, %stop: index) -> index {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %total = scf.for %i = %c0 to %stop step %c3 iter_args(%sum = %c0) -> index {
    %next = arith.addi %sum, %c3 : index
    scf.yield %next : index
  }
  return %total : index
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !transform.op<"scf.for">
    transform.loop.unroll %loop {factor = 4} : !transform.op<"scf.for">
    // ^ error: can lie before its start
    transform.yield
  }
}

// -----
// check: legal
// The end is clamped.
func.func @count(%start: index, %stop: index) -> index {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %end = arith.maxsi %start, %stop : index
  %total = scf.for %i = %start to %end step %c3 iter_args(%sum = %c0) -> index {
    %next = arith.addi %sum, %c3 : index
    scf.yield %next : index
  }
  return %total : index
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match ops{["scf.for"]} in %root : (!op) -> !transform.op<"scf.for">
    %main, %rest = transform.loop.peel %loop : (!transform.op<"scf.for">) -> (!op, !op)
    transform.yield
  }
}

// -----
// check: illegal
// -2 times -3 is 6.
func.func @nest(%rows: index, %columns: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %total = scf.for %i = %c0 to %rows step %c1 iter_args(%outer = %c1) -> index {
    %row = scf.for %j = %c0 to %columns step %c1 iter_args(%inner = %outer) -> index {
      %next = arith.addi %inner, %j : index
      scf.yield %next : index
    }
    scf.yield %row : index
  } {outermost}
  return %total : index
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match attributes{outermost} in %root : (!op) -> !op
    %one = transform.loop.coalesce %loop : (!op) -> !op
    // ^ error: two of the loops
    transform.yield
  }
}

// -----
// check: legal
// One negative count leaves the product negative.
func.func @nest(%rows: index, %columns: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %total = scf.for %i = %c0 to %rows step %c1 iter_args(%outer = %c1) -> index {
    %row = scf.for %j = %c0 to %c4 step %c1 iter_args(%inner = %outer) -> index {
      %next = arith.addi %inner, %j : index
      scf.yield %next : index
    }
    scf.yield %row : index
  } {outermost}
  return %total : index
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match attributes{outermost} in %root : (!op) -> !op
    %one = transform.loop.coalesce %loop : (!op) -> !op
    transform.yield
  }
}

// -----
// check: illegal
// The inner loop reads what the outer one carries.
func.func @nest(%rows: index, %columns: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %total = scf.for %i = %c0 to %c4 step %c1 iter_args(%outer = %c1) -> index {
    %row = scf.for %j = %c0 to %c4 step %c1 iter_args(%inner = %outer) -> index {
      %next = arith.addi %inner, %outer : index
      scf.yield %next : index
    }
    scf.yield %row : index
  } {outermost}
  return %total : index
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %loop = transform.structured.match attributes{outermost} in %root : (!op) -> !op
    %one = transform.loop.coalesce %loop : (!op) -> !op
    // ^ error: would not carry the values
    transform.yield
  }
}
