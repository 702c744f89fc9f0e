// check: passes sched-to-llvm
// All ops become those of the LLVM dialect. A boolean is loaded as a byte, so that any value but zero is true.
// expect: llvm.func @flag
// expect: !llvm.ptr -> i8
// expect: llvm.icmp "ne"
// absent: memref
func.func @flag(%flags: memref<8xi1>, %i: index) -> i1 {
  %flag = memref.load %flags[%i] : memref<8xi1>
  return %flag : i1
}
