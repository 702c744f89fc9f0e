// check: not compiled
// A kernel never calls into the process around it.
func.func private @abort()
func.func @f() {
  call @abort() : () -> ()
  // ^ error: `@abort` is not defined in the payload
  return
}
