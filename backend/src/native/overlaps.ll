; Whether one of the first %written ranges of addresses shares a byte with a later one. There are %count in all.
define internal i1 @sched.overlaps(ptr %ranges, i64 %written, i64 %count) noinline {
start:
  br label %each_written
each_written:
  %own = phi i64 [ 0, %start ], [ %next_own, %each_later ]
  %next_own = add i64 %own, 1
  %own_at = getelementptr [2 x ptr], ptr %ranges, i64 %own
  %has_own = icmp ult i64 %own, %written
  br i1 %has_own, label %each_later, label %apart
each_later:
  %other = phi i64 [ %next_own, %each_written ], [ %next_other, %compare ]
  %has_other = icmp ult i64 %other, %count
  br i1 %has_other, label %compare, label %each_written
compare:
  %next_other = add i64 %other, 1
  %other_at = getelementptr [2 x ptr], ptr %ranges, i64 %other
  %a = load [2 x ptr], ptr %own_at
  %b = load [2 x ptr], ptr %other_at
  %a_first = extractvalue [2 x ptr] %a, 0
  %a_end = extractvalue [2 x ptr] %a, 1
  %b_first = extractvalue [2 x ptr] %b, 0
  %b_end = extractvalue [2 x ptr] %b, 1
  %starts_in_time = icmp ult ptr %a_first, %b_end
  %ends_late = icmp ult ptr %b_first, %a_end
  %shares = and i1 %starts_in_time, %ends_late
  br i1 %shares, label %overlap, label %each_later
overlap:
  ret i1 true
apart:
  ret i1 false
}
