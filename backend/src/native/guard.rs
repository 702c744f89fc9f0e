//! The test, as LLVM IR, of whether the CPU that calls a kernel has the instructions that it was compiled for.

use crate::target::Cpu;
use std::fmt::Write;

/// The attributes of a function that any CPU of its architecture can run.
pub(super) fn baseline(cpu: &Cpu) -> String {
    format!(
        r#""target-cpu"="{}" "target-features"="""#,
        if cpu.triple.starts_with("x86") { "x86-64" } else { "generic" }
    )
}

/// Features, with their bits in one word that the system reports.
type Bits = &'static [(&'static str, u32)];

/// By the leaf, the subleaf and the register of `cpuid`.
const X86: [([u32; 3], Bits); 7] = [
    (
        [1, 0, 2],
        &[
            ("sse3", 0),
            ("ssse3", 9),
            ("fma", 12),
            ("sse4.1", 19),
            ("sse4.2", 20),
            ("movbe", 22),
            ("popcnt", 23),
            ("avx", 27),
            ("avx", 28),
            ("f16c", 29),
        ],
    ),
    (
        [7, 0, 1],
        &[
            ("bmi", 3),
            ("avx2", 5),
            ("bmi2", 8),
            ("avx512f", 16),
            ("avx512dq", 17),
            ("avx512ifma", 21),
            ("avx512cd", 28),
            ("avx512bw", 30),
            ("avx512vl", 31),
        ],
    ),
    (
        [7, 0, 2],
        &[
            ("avx512vbmi", 1),
            ("avx512vbmi2", 6),
            ("gfni", 8),
            ("avx512vnni", 11),
            ("avx512bitalg", 12),
            ("avx512vpopcntdq", 14),
        ],
    ),
    ([7, 0, 3], &[("avx512fp16", 23)]),
    ([7, 1, 0], &[("avxvnni", 4), ("avx512bf16", 5), ("avxifma", 23)]),
    ([7, 1, 3], &[("avxvnniint8", 4), ("avxneconvert", 5), ("avxvnniint16", 10), ("avx10.1", 19), ("egpr", 21)]),
    ([0x8000_0001, 0, 2], &[("lzcnt", 5), ("sse4a", 6), ("xop", 11), ("fma4", 16), ("tbm", 21)]),
];
/// The registers that the system must save, in XCR0.
const X86_STATE: Bits = &[("avx", 1), ("avx", 2), ("avx512f", 5), ("avx512f", 6), ("avx512f", 7)];
/// By the key of `getauxval`.
const AARCH64: [(u32, Bits); 2] = [
    (16, &[("lse", 8), ("fullfp16", 9), ("dotprod", 20), ("sve", 22)]),
    (26, &[("sve2", 1), ("i8mm", 13), ("bf16", 14)]),
];

/// Defines `i1 @sched.supported()`. It asks the system once, since that takes microseconds in a virtual machine.
pub(super) fn source(cpu: &Cpu) -> String {
    let (mut tests, mut count) = (String::new(), 0);
    // `read` computes `%word`, whose own name each `#` in it is completed to.
    let mut require = |read: &str, bits: Bits| {
        let mask = bits.iter().filter(|(feature, _)| cpu.has(feature)).fold(0_u32, |mask, (_, bit)| mask | 1 << bit);
        if mask != 0 {
            count += 1;
            let test = format!(
                "{read}
                 %found# = and i32 %word#, {mask}
                 %all# = icmp eq i32 %found#, {mask}
                 br i1 %all#, label %next#, label %no
               next#:"
            );
            let _ = writeln!(tests, "{}", test.replace('#', &count.to_string()));
        }
    };
    let cpuid = |name: &str, leaf: u32, subleaf: u32, register: u32| {
        format!(
            r#"%{name}s# = call {{ i32, i32, i32, i32 }} asm "cpuid", "={{ax}},={{bx}},={{cx}},={{dx}},0,2"(i32 {leaf}, i32 {subleaf})
               %{name}# = extractvalue {{ i32, i32, i32, i32 }} %{name}s#, {register}"#
        )
    };
    if cpu.triple.starts_with("x86") {
        for ([leaf, subleaf, register], bits) in X86 {
            let (last, asked) = (cpuid("last", leaf & 1 << 31, 0, 0), cpuid("asked", leaf, subleaf, register));
            require(
                &format!(
                    "{last}\n{asked}\n%known# = icmp uge i32 %last#, {leaf}\n%word# = select i1 %known#, i32 %asked#, i32 0"
                ),
                bits,
            );
        }
        require(r#"%word# = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)"#, X86_STATE);
    } else {
        for (key, bits) in AARCH64 {
            require(&format!("%wide# = call i64 @getauxval(i64 {key})\n%word# = trunc i64 %wide# to i32"), bits);
        }
    }
    format!(
        "@sched.checked = internal global i8 0
         declare i64 @getauxval(i64)
         define internal i1 @sched.supported() {} {{
           %checked = load atomic i8, ptr @sched.checked monotonic, align 1
           %first = icmp eq i8 %checked, 0
           br i1 %first, label %ask, label %yes
         ask:
           {tests}
           store atomic i8 1, ptr @sched.checked monotonic, align 1
           br label %yes
         yes:
           ret i1 true
         no:
           ret i1 false
         }}",
        baseline(cpu)
    )
}
