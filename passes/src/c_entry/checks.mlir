// The tests that every call of a kernel begins with.

// Asking the system takes microseconds in a virtual machine, so a yes is remembered.
llvm.mlir.global internal @sched.was_supported(0 : i8) : i8
func.func private @sched.ask_cpu() -> i1

func.func private @sched.is_supported() -> i1 {
  %flag = llvm.mlir.addressof @sched.was_supported : !llvm.ptr
  %byte = llvm.load %flag atomic monotonic {alignment = 1} : !llvm.ptr -> i8
  %was_supported = arith.trunci %byte : i8 to i1
  %is_supported = scf.if %was_supported -> i1 {
    scf.yield %was_supported : i1
  } else {
    %answer = func.call @sched.ask_cpu() : () -> i1
    %new_byte = arith.extui %answer : i1 to i8
    llvm.store %new_byte, %flag atomic monotonic {alignment = 1} : i8, !llvm.ptr
    scf.yield %answer : i1
  }
  return %is_supported : i1
}

// Each row of the table has the address of an array's first byte, and that past its last. The first %written rows must
// share no byte with any later one.
!row = !llvm.array<2 x i64>
func.func private @sched.are_apart(%table: !llvm.ptr, %written: i64, %rows: i64) -> i1 {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %true = arith.constant true
  %all = scf.for %own = %zero to %written step %one iter_args(%before = %true) -> i1 : i64 {
    %own_at = llvm.getelementptr %table[%own] : (!llvm.ptr, i64) -> !llvm.ptr, !row
    %own_row = llvm.load %own_at : !llvm.ptr -> !row
    %own_first = llvm.extractvalue %own_row[0] : !row
    %own_end = llvm.extractvalue %own_row[1] : !row
    %next = arith.addi %own, %one : i64
    %after = scf.for %other = %next to %rows step %one iter_args(%so_far = %before) -> i1 : i64 {
      %other_at = llvm.getelementptr %table[%other] : (!llvm.ptr, i64) -> !llvm.ptr, !row
      %other_row = llvm.load %other_at : !llvm.ptr -> !row
      %other_first = llvm.extractvalue %other_row[0] : !row
      %other_end = llvm.extractvalue %other_row[1] : !row
      %is_below = arith.cmpi ule, %own_end, %other_first : i64
      %is_above = arith.cmpi ule, %other_end, %own_first : i64
      %is_apart = arith.ori %is_below, %is_above : i1
      %still = arith.andi %so_far, %is_apart : i1
      scf.yield %still : i1
    }
    scf.yield %after : i1
  }
  return %all : i1
}
