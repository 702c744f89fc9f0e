// What an x86-64 processor says of its features.

!registers = !llvm.struct<(i32, i32, i32, i32)>

// One of the four registers that `cpuid` fills, or 0 if the processor has no such leaf.
func.func private @sched.cpuid(%leaf: i32, %subleaf: i32, %register: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %top_bit = arith.constant 0x80000000 : i32
  %first_leaf = arith.andi %leaf, %top_bit : i32
  %limits = llvm.inline_asm "cpuid", "={ax},={bx},={cx},={dx},0,2" %first_leaf, %zero : (i32, i32) -> !registers
  %last_leaf = llvm.extractvalue %limits[0] : !registers
  %answer = llvm.inline_asm "cpuid", "={ax},={bx},={cx},={dx},0,2" %leaf, %subleaf : (i32, i32) -> !registers
  %a = llvm.extractvalue %answer[0] : !registers
  %b = llvm.extractvalue %answer[1] : !registers
  %c = llvm.extractvalue %answer[2] : !registers
  %d = llvm.extractvalue %answer[3] : !registers
  %two = arith.constant 2 : i32
  %is_odd = arith.trunci %register : i32 to i1
  %is_low = arith.cmpi ult, %register, %two : i32
  %a_or_b = arith.select %is_odd, %b, %a : i32
  %c_or_d = arith.select %is_odd, %d, %c : i32
  %wanted = arith.select %is_low, %a_or_b, %c_or_d : i32
  %has_leaf = arith.cmpi uge, %last_leaf, %leaf : i32
  %word = arith.select %has_leaf, %wanted, %zero : i32
  return %word : i32
}

// The kinds of registers that the operating system saves.
func.func private @sched.saved_registers() -> i32 {
  %zero = arith.constant 0 : i32
  %word = llvm.inline_asm has_side_effects "xgetbv", "={ax},{cx},~{dx}" %zero : (i32) -> i32
  return %word : i32
}

// LLVM moves a single `bf16` through `f32`, and calls this to get it back. GCC's runtime has it only from version 13.
llvm.func internal @__truncsfbf2(%x: f32) -> bf16 {
  %one = arith.constant 1 : i32
  %sixteen = arith.constant 16 : i32
  %below_half = arith.constant 0x7fff : i32
  %quiet_bit = arith.constant 0x400000 : i32
  %bits = arith.bitcast %x : f32 to i32
  %upper = arith.shrui %bits, %sixteen : i32
  %is_odd = arith.andi %upper, %one : i32
  %increment = arith.addi %below_half, %is_odd : i32
  %rounded = arith.addi %bits, %increment : i32
  %quiet = arith.ori %bits, %quiet_bit : i32
  %is_nan = arith.cmpf uno, %x, %x : f32
  %chosen = arith.select %is_nan, %quiet, %rounded : i32
  %shifted = arith.shrui %chosen, %sixteen : i32
  %half = arith.trunci %shifted : i32 to i16
  %result = arith.bitcast %half : i16 to bf16
  llvm.return %result : bf16
}

// Those calls appear only after optimization, which would have dropped the function.
llvm.mlir.global appending @llvm.compiler.used() {section = "llvm.metadata"} : !llvm.array<1 x ptr> {
  %function = llvm.mlir.addressof @__truncsfbf2 : !llvm.ptr
  %empty = llvm.mlir.poison : !llvm.array<1 x ptr>
  %list = llvm.insertvalue %function, %empty[0] : !llvm.array<1 x ptr>
  llvm.return %list : !llvm.array<1 x ptr>
}
