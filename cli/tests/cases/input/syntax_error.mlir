// check: refused
// The parser names the place.
func.func @f() {
  return %missing : f32
  // ^ error: undeclared SSA value
}
