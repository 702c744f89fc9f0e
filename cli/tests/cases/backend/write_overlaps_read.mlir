// check: same results
// The vector is read before any of it is overwritten, although it is written one register at a time.
func.func @shift(%x: memref<49xf32>) {
  %low = memref.subview %x[0] [48] [1] : memref<49xf32> to memref<48xf32, strided<[1]>>
  %high = memref.subview %x[1] [48] [1] : memref<49xf32> to memref<48xf32, strided<[1], offset: 1>>
  %saved = memref.alloc() : memref<48xf32>
  linalg.copy ins(%low : memref<48xf32, strided<[1]>>) outs(%saved : memref<48xf32>)
  linalg.copy ins(%saved : memref<48xf32>) outs(%high : memref<48xf32, strided<[1], offset: 1>>)
  return
}

!op = !transform.any_op
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.readonly}) {
    %function = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %copies = transform.structured.match ops{["linalg.copy"]} in %root : (!op) -> !op
    transform.structured.vectorize %copies : !op
    transform.memref.erase_dead_alloc_and_stores %function : (!op) -> ()
    transform.yield
  }
}
