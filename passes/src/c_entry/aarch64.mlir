// What Linux says of an AArch64 processor's features.

func.func private @getauxval(i64) -> i64

func.func private @sched.hardware_capabilities(%key: i32) -> i32 {
  %long_key = arith.extui %key : i32 to i64
  %bits = func.call @getauxval(%long_key) : (i64) -> i64
  %word = arith.trunci %bits : i64 to i32
  return %word : i32
}
