// check: like mlir-opt
// A block is entered once for each round, and its handles are new each time.
func.func @product(%a: tensor<9x7xf32>, %b: tensor<7x10xf32>, %c: tensor<9x10xf32>) -> tensor<9x10xf32> {
  %result = linalg.matmul ins(%a, %b : tensor<9x7xf32>, tensor<7x10xf32>) outs(%c : tensor<9x10xf32>) -> tensor<9x10xf32>
  return %result : tensor<9x10xf32>
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @mark(%op: !op {transform.consumed}) -> !op {
    transform.annotate %op "marked" : !op
    transform.yield %op : !op
  }
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %step, %loops:2 = transform.structured.tile_using_for %matmul tile_sizes [3, 5] : (!op) -> (!op, !op, !op)
    %slices = transform.structured.match ops{["tensor.extract_slice"]} in %root : (!op) -> !op
    %marked = transform.foreach %slices : !op -> !op {
    ^bb0(%slice: !op):
      %same = transform.include @mark failures(propagate) (%slice) : (!op) -> !op
      transform.yield %same : !op
    }
    transform.annotate %marked "collected" : !op
    transform.yield
  }
}
