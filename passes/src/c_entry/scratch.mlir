// Scratch memory that is kept from one call to the next.
//
// A call takes the spare block and gives it back, so only the first allocates. A call that finds none, because another is
// running, allocates its own. The first eight bytes of a block hold its size.

llvm.mlir.global internal @sched.spare() : !llvm.ptr {
  %null = llvm.mlir.zero : !llvm.ptr
  llvm.return %null : !llvm.ptr
}
llvm.mlir.global_dtors dtors = [@sched.unload], priorities = [65535 : i32], data = [#llvm.zero]

llvm.func @aligned_alloc(i64, i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @madvise(!llvm.ptr, i64, i32) -> i32
func.func private @omp_get_max_threads() -> i32

// A block of at least this size, or null.
func.func private @sched.acquire(%bytes: i64) -> !llvm.ptr {
  %null = llvm.mlir.zero : !llvm.ptr
  %slot = llvm.mlir.addressof @sched.spare : !llvm.ptr
  %spare = llvm.atomicrmw xchg %slot, %null acq_rel : !llvm.ptr, !llvm.ptr
  %has_spare = llvm.icmp "ne" %spare, %null : !llvm.ptr
  %fits = scf.if %has_spare -> i1 {
    %capacity = llvm.load %spare : !llvm.ptr -> i64
    %is_enough = arith.cmpi uge, %capacity, %bytes : i64
    scf.yield %is_enough : i1
  } else {
    scf.yield %has_spare : i1
  }
  %block = scf.if %fits -> !llvm.ptr {
    scf.yield %spare : !llvm.ptr
  } else {
    llvm.call @free(%spare) : (!llvm.ptr) -> ()
    %new = func.call @sched.allocate(%bytes) : (i64) -> !llvm.ptr
    scf.yield %new : !llvm.ptr
  }
  return %block : !llvm.ptr
}

func.func private @sched.allocate(%bytes: i64) -> !llvm.ptr {
  %page = arith.constant 4096 : i64
  %huge_page = arith.constant 2097152 : i64
  // From 64 KiB on, ask for huge pages: they map evenly onto the second-level cache.
  %least_huge = arith.constant 65536 : i64
  %is_large = arith.cmpi uge, %bytes, %least_huge : i64
  %alignment = arith.select %is_large, %huge_page, %page : i64
  %one = arith.constant 1 : i64
  %slack = arith.subi %alignment, %one : i64
  %padded = arith.addi %bytes, %slack : i64
  %excess = arith.andi %padded, %slack : i64
  %size = arith.subi %padded, %excess : i64
  %block = llvm.call @aligned_alloc(%alignment, %size) : (i64, i64) -> !llvm.ptr
  %null = llvm.mlir.zero : !llvm.ptr
  %has_block = llvm.icmp "ne" %block, %null : !llvm.ptr
  scf.if %has_block {
    scf.if %is_large {
      %madv_hugepage = arith.constant 14 : i32
      %ignored = llvm.call @madvise(%block, %size, %madv_hugepage) : (!llvm.ptr, i64, i32) -> i32
    }
    llvm.store %size, %block : i64, !llvm.ptr
  }
  return %block : !llvm.ptr
}

func.func private @sched.release(%block: !llvm.ptr) {
  %slot = llvm.mlir.addressof @sched.spare : !llvm.ptr
  %displaced = llvm.atomicrmw xchg %slot, %block acq_rel : !llvm.ptr, !llvm.ptr
  llvm.call @free(%displaced) : (!llvm.ptr) -> ()
  return
}

llvm.func internal @sched.unload() {
  %null = llvm.mlir.zero : !llvm.ptr
  func.call @sched.release(%null) : (!llvm.ptr) -> ()
  llvm.return
}
