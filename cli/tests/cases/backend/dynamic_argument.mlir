// check: not compiled
// The C function has no way to learn the size.
func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
// ^ error: has a dynamic size with no range
  return %x : tensor<?xf32>
}
