//! The functions through which a lowered kernel is called, as LLVM IR.

use super::{Object, guard};
use crate::lower::{KERNEL, Scratch};
use crate::target::Cpu;

/// The entry points for a kernel of `count` parameters, with the runtime if it needs scratch memory.
pub(super) fn source(entry: &str, count: usize, scratch: &Scratch, cpu: &Cpu) -> String {
    let pointers: Vec<_> = (0..count).map(|position| format!("ptr %p{position}")).collect();
    let parameters = pointers.join(", ");
    let arguments = |last: &str| [&pointers[..], &[format!("ptr {last}")]].concat().join(", ");
    let (runtime, body) = if scratch.is_empty() {
        ("", format!("call void @{KERNEL}({})", arguments("null")))
    } else {
        let Scratch { shared, per_thread } = scratch;
        let threads = if *per_thread > 0 { "call i32 @omp_get_max_threads()" } else { "add i32 0, 0" };
        let body = format!(
            "%threads = {threads}
             %wide = zext i32 %threads to i64
             %private = mul i64 %wide, {per_thread}
             %bytes = add i64 %private, {shared}
             %scratch = call ptr @sched.acquire(i64 %bytes)
             %failed = icmp eq ptr %scratch, null
             br i1 %failed, label %fail, label %run
           fail:
             ret i32 1
           run:
             call void @{KERNEL}({})
             call void @sched.release(ptr %scratch)",
            arguments("%scratch")
        );
        (include_str!("runtime.ll"), body)
    };
    let loads = (0..count).map(|position| {
        format!(
            "%at{position} = getelementptr ptr, ptr %all, i64 {position}\n%p{position} = load ptr, ptr %at{position}\n"
        )
    });
    format!(
        "{runtime}
         declare void @{KERNEL}({})
         {guard}
         define i32 @{entry}({parameters}) noinline {baseline} {{
           %supported = call i1 @sched.supported()
           br i1 %supported, label %start, label %refuse
         refuse:
           ret i32 2
         start:
           {body}
           ret i32 0
         }}
         define i32 @{packed}(ptr %all) {{
           {}
           %status = call i32 @{entry}({parameters})
           ret i32 %status
         }}",
        arguments("%scratch"),
        loads.collect::<String>(),
        guard = guard::source(cpu),
        baseline = guard::baseline(cpu),
        packed = Object::PACKED_ENTRY,
    )
}
