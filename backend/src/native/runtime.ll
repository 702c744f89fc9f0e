; What every kernel carries with it: scratch memory that is kept from one call to the next.
;
; A call takes the spare block and gives it back, so only the first allocates. A call that finds none,
; because another is running, allocates its own. The first eight bytes of a block hold its size.

@sched.spare = internal global ptr null
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @sched.unload, ptr null }]

declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)
declare i32 @madvise(ptr, i64, i32)
declare i32 @omp_get_max_threads()

define internal ptr @sched.acquire(i64 %bytes) {
start:
  %spare = atomicrmw xchg ptr @sched.spare, ptr null acq_rel
  %none = icmp eq ptr %spare, null
  br i1 %none, label %allocate, label %measure
measure:
  %capacity = load i64, ptr %spare
  %fits = icmp uge i64 %capacity, %bytes
  br i1 %fits, label %done, label %allocate
allocate:
  call void @free(ptr %spare)
  ; From 64 KiB on, ask for huge pages: they map evenly onto the second-level cache.
  %large = icmp uge i64 %bytes, 65536
  %alignment = select i1 %large, i64 2097152, i64 4096
  %slack = sub i64 %alignment, 1
  %padded = add i64 %bytes, %slack
  %keep = sub i64 0, %alignment
  %size = and i64 %padded, %keep
  %block = call ptr @aligned_alloc(i64 %alignment, i64 %size)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %done, label %allocated
allocated:
  br i1 %large, label %advise, label %record
advise:
  ; 14 is MADV_HUGEPAGE.
  call i32 @madvise(ptr %block, i64 %size, i32 14)
  br label %record
record:
  store i64 %size, ptr %block
  br label %done
done:
  %result = phi ptr [ %spare, %measure ], [ null, %allocate ], [ %block, %record ]
  ret ptr %result
}

define internal void @sched.release(ptr %block) {
  %displaced = atomicrmw xchg ptr @sched.spare, ptr %block acq_rel
  call void @free(ptr %displaced)
  ret void
}

define internal void @sched.unload() {
  call void @sched.release(ptr null)
  ret void
}
