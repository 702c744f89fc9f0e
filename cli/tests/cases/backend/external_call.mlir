// check: not compiled
// A kernel never calls into the process around it.
func.func private @rand() -> i32
func.func @f() -> i32 {
  %number = call @rand() : () -> i32
  // ^ error: `@rand` is not defined in the payload
  return %number : i32
}
