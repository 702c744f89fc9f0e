// check: illegal
func.func private @subtract(%a: f32, %b: f32) -> f32 {
  %difference = arith.subf %a, %b : f32
  return %difference : f32
}
func.func @caller(%x: f32, %y: f32) -> f32 {
  %result = call @subtract(%x, %y) : (f32, f32) -> f32
  return %result : f32
}
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %module = transform.get_parent_op %functions {deduplicate} : (!op) -> !op
    transform.func.replace_func_signature @subtract args_interchange = [1, 0] results_interchange = [0] at %module : (!op) -> (!op, !op)
    // ^ error: the calls of `@subtract` would keep the old order
    transform.yield
  }
}

// -----
// check: legal
func.func private @subtract(%a: f32, %b: f32) -> f32 {
  %difference = arith.subf %a, %b : f32
  return %difference : f32
}
func.func @caller(%x: f32, %y: f32) -> f32 {
  %result = call @subtract(%x, %y) : (f32, f32) -> f32
  return %result : f32
}
!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %functions = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %module = transform.get_parent_op %functions {deduplicate} : (!op) -> !op
    transform.func.replace_func_signature @subtract args_interchange = [1, 0] results_interchange = [0] at %module {adjust_func_calls} : (!op) -> (!op, !op)
    transform.yield
  }
}
