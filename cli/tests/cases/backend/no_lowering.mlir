// check: not compiled
// The error names the op that is left.
func.func @f(%x: f32) -> f32 {
  %y = spirv.GL.FAbs %x : f32
  // ^ error: no lowering for `spirv.GL.FAbs`
  return %y : f32
}
