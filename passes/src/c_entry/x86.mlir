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
