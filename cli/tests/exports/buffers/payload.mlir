!t = memref<8x8xf32>
func.func @buffers(%x: !t, %y: !t, %z: !t) {
  linalg.matmul ins(%x, %y : !t, !t) outs(%z : !t)
  return
}
