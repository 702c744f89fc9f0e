//! The functions through which lowered kernels are called, as LLVM IR.

use super::{Object, guard};
use crate::lower::{KERNEL, Scratch};
use crate::signature::{Parameter, Role, Signature};
use crate::status::Status;
use crate::target::Cpu;
use sched_interpreter::Dim;

/// The symbol of the kernel for one run of sizes.
pub(crate) fn kernel_name(part: usize) -> String {
    format!("{KERNEL}{part}")
}

/// The entry points for kernels that each serve up to a product of the sizes, with the runtime if any needs scratch memory.
/// The kernels of other tools have no status of their own.
pub(super) fn source(
    entry: &str,
    signature: &Signature,
    kernels: &[(i64, &Scratch)],
    cpu: &Cpu,
    has_status: bool,
) -> String {
    let pointers = (0..signature.parameters.len()).map(|position| format!("ptr %p{position}"));
    let list: Vec<_> =
        pointers.chain((0..signature.sizes.len()).map(|position| format!("i64 %size{position}"))).collect();
    let arguments = |last: &str| [&list[..], &[format!("ptr {last}")]].concat().join(", ");
    let (mut declarations, mut calls) = (String::new(), String::new());
    for (part, (up_to, scratch)) in kernels.iter().enumerate() {
        let (name, result) = (kernel_name(part), if has_status { "i32" } else { "void" });
        declarations += &format!("declare {result} @{name}({})\n", arguments("%scratch"));
        let call = match has_status {
            true => call(&name, scratch, &arguments),
            false => format!("call void @{name}({})\nret i32 0\n", arguments("null")),
        };
        let choice = match part + 1 < kernels.len() {
            true => format!(
                "%small# = icmp sle i64 %product{}, {up_to}
                 br i1 %small#, label %part#, label %larger#
               part#:
                 {call}
               larger#:\n",
                signature.sizes.len()
            ),
            false => call,
        };
        calls += &choice.replace('#', &part.to_string());
    }
    let load = |(position, parameter): (usize, &String)| {
        let (ty, name) = parameter.split_once(' ').expect("it has a type and a name");
        format!("%at{position} = getelementptr i64, ptr %all, i64 {position}\n{name} = load {ty}, ptr %at{position}\n")
    };
    let runtime = if kernels.iter().all(|(_, scratch)| scratch.is_empty()) { "" } else { include_str!("runtime.ll") };
    format!(
        "{runtime}
         {declarations}
         {guard}
         {overlaps}
         define i32 @{entry}({parameters}) noinline {baseline} {{
           %ranges = alloca [2 x ptr], i64 {count}
           %supported = call i1 @sched.supported()
           br i1 %supported, label %start, label %refuse
         refuse:
           ret i32 {unsupported}
         outside:
           ret i32 {outside}
         overlap:
           ret i32 {overlap}
         start:
           %product0 = add i64 0, 1
           {integers}
           {ranges}
           {apart}
           {calls}
         }}
         define i32 @{packed}(ptr %all) {{
           {loads}
           %status = call i32 @{entry}({parameters})
           ret i32 %status
         }}",
        parameters = list.join(", "),
        integers = signature.integers.iter().map(|integer| check_integer(signature, *integer)).collect::<String>(),
        ranges = signature.sizes.iter().enumerate().map(check_range).collect::<String>(),
        overlaps = include_str!("overlaps.ll"),
        count = signature.parameters.len(),
        apart = check_apart(signature),
        unsupported = Status::UnsupportedCpu as i32,
        outside = Status::SizeOutOfRange as i32,
        overlap = Status::Overlap as i32,
        loads = list.iter().enumerate().map(load).collect::<String>(),
        guard = guard::source(cpu),
        baseline = guard::baseline(cpu),
        packed = Object::PACKED_ENTRY,
    )
}

/// Leaves unless an integer argument has the value that the kernel was compiled for.
fn check_integer(signature: &Signature, (position, value): (usize, i64)) -> String {
    let bits = 8 * signature.parameters[position].ty.element.bytes();
    let text = format!(
        "%integer# = load i{bits}, ptr %p#, align 1
         %expected# = icmp eq i{bits} %integer#, {value}
         br i1 %expected#, label %agrees#, label %outside
       agrees#:\n"
    );
    text.replace('#', &position.to_string())
}

/// Leaves unless a size is in its range, and takes it into the product of all.
fn check_range((position, Dim { low, high, multiple, .. }): (usize, &Dim)) -> String {
    let text = format!(
        "%above# = sub i64 %size#, {low}
         %within# = icmp ule i64 %above#, {}
         %rest# = urem i64 %size#, {multiple}
         %divides# = icmp eq i64 %rest#, 0
         %valid# = and i1 %within#, %divides#
         br i1 %valid#, label %inside#, label %outside
       inside#:
         %product{} = mul i64 %product#, %size#\n",
        high - low,
        position + 1
    );
    text.replace('#', &position.to_string())
}

/// Leaves if an array that is written shares a byte with another.
fn check_apart(signature: &Signature) -> String {
    let has_bytes = |position: &usize| signature.parameters[*position].ty.bytes() > 0;
    let is_written = |position: &usize| signature.parameters[*position].role != Role::Input;
    let (written, read): (Vec<_>, Vec<_>) = (0..signature.parameters.len()).filter(has_bytes).partition(is_written);
    let mut text = String::new();
    for (row, position) in written.iter().chain(&read).enumerate() {
        text += &byte_range(signature, *position);
        for (column, side) in ["first", "end"].into_iter().enumerate() {
            text += &format!(
                "%{side}.at{position} = getelementptr [2 x ptr], ptr %ranges, i64 {row}, i64 {column}
                 store ptr %{side}{position}, ptr %{side}.at{position}\n"
            );
        }
    }
    let (written, all) = (written.len(), written.len() + read.len());
    text + &format!(
        "%overlaps = call i1 @sched.overlaps(ptr %ranges, i64 {written}, i64 {all})
         br i1 %overlaps, label %overlap, label %apart
       apart:\n"
    )
}

/// Defines `%first` and `%end` for a parameter: the address of its first byte, and that past its last.
fn byte_range(signature: &Signature, position: usize) -> String {
    let Parameter { ty, rules, layout, .. } = &signature.parameters[position];
    let element_bytes = ty.element.bytes() as i64;
    let skipped = layout.as_ref().map_or(0, |layout| layout.ends()[0]) * element_bytes;
    let mut lines = vec![format!("%first# = getelementptr i8, ptr %p#, i64 {skipped}")];
    let mut compute = |operation: &str, a: String, b: String| {
        let name = format!("%length#.{}", lines.len());
        lines.push(format!("{name} = {operation} i64 {a}, {b}"));
        name
    };
    let mut bytes = if rules.is_empty() { (ty.bytes() as i64).to_string() } else { element_bytes.to_string() };
    for rule in rules {
        let mut sum = rule.sum.offset.to_string();
        for (size, factor) in rule.terms() {
            let term = compute("mul", format!("%size{size}"), factor.to_string());
            sum = compute("add", sum, term);
        }
        let extent = compute("udiv", sum, rule.divisor.to_string());
        bytes = compute("mul", bytes, extent);
    }
    lines.push(format!("%end# = getelementptr i8, ptr %p#, i64 {bytes}\n"));
    lines.join("\n").replace('#', &position.to_string())
}

/// Calls a kernel and returns. Each `#` in the text stands for a number that makes names distinct.
fn call(kernel: &str, scratch: &Scratch, arguments: &dyn Fn(&str) -> String) -> String {
    if scratch.is_empty() {
        return format!("%status# = call i32 @{kernel}({})\nret i32 %status#\n", arguments("null"));
    }
    let Scratch { shared, per_thread } = scratch;
    let threads = if *per_thread > 0 { "call i32 @omp_get_max_threads()" } else { "add i32 0, 0" };
    format!(
        "%threads# = {threads}
         %wide# = zext i32 %threads# to i64
         %private# = mul i64 %wide#, {per_thread}
         %bytes# = add i64 %private#, {shared}
         %scratch# = call ptr @sched.acquire(i64 %bytes#)
         %failed# = icmp eq ptr %scratch#, null
         br i1 %failed#, label %fail#, label %run#
       fail#:
         ret i32 {}
       run#:
         %status# = call i32 @{kernel}({})
         call void @sched.release(ptr %scratch#)
         ret i32 %status#\n",
        Status::NoScratch as i32,
        arguments("%scratch#")
    )
}
