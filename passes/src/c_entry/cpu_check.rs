//! The test of whether the CPU that calls a kernel has the instructions that it was compiled for.

use super::functions::{call, define};
use crate::compare::{Predicate, compare};
use sched_ir::{Builder, Module, Type, Value, ops};
use sched_machine::Cpu;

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

/// The function that [`define_test`] makes. `checks.mlir` calls it once.
const ASK: &str = "sched.ask_cpu";

pub(super) fn is_x86(cpu: &Cpu) -> bool {
    cpu.triple.starts_with("x86")
}

/// Defines a function that tells whether the CPU has each feature of `cpu`.
pub(super) fn define_test(module: &Module, cpu: &Cpu) {
    define(module, ASK, &[], Type::int(1), |builder, _| {
        let mut has_all = builder.int(Type::int(1), 1);
        // A word is read only if all before it were right, since the instruction that reads it may be among the features.
        let mut require = |reader: &str, arguments: &[u32], bits: Bits| {
            let wanted = bits.iter().filter(|(feature, _)| cpu.has(feature));
            let mask = wanted.fold(0_u32, |mask, (_, bit)| mask | 1 << bit);
            if mask != 0 {
                has_all = builder
                    .if_else(has_all, &[has_all], |builder| vec![has_bits(builder, reader, arguments, mask)])
                    .result(0);
            }
        };
        if is_x86(cpu) {
            X86.iter().for_each(|(place, bits)| require("sched.cpuid", place, bits));
            require("sched.saved_registers", &[], X86_STATE);
        } else {
            AARCH64.iter().for_each(|(key, bits)| require("sched.hardware_capabilities", &[*key], bits));
        }
        has_all
    });
}

fn has_bits(builder: Builder, reader: &str, arguments: &[u32], mask: u32) -> Value {
    let word = |number: u32| builder.int(Type::int(32), number.cast_signed().into());
    let arguments: Vec<_> = arguments.iter().copied().map(word).collect();
    let found = builder.apply(ops::ARITH_ANDI, &[call(builder, reader, &arguments, Type::int(32)), word(mask)]);
    compare(builder, found, Predicate::Equal, word(mask))
}
