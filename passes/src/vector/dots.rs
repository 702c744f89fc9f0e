//! Selects the dot-product instructions, which add several products of narrow numbers to each 32-bit lane.
//!
//! ```text
//! sum[i] += extui(a[i][k]) * extsi(b[i][k])  for k in 0..4   =>   sum = vpdpbusd(sum, a, b)
//! ```

use super::lanes::Lanes;
use super::selector::Selector;
use super::views;
use crate::llvm;
use crate::offsets::OFFSET;
use crate::spelled::bf16_type;
use sched_ir::{Attr, Block, Type, Value, ops};
use sched_machine::{Cpu, Numerics};

/// What a factor was before it was widened.
#[derive(Clone, Copy, PartialEq)]
enum Widening {
    Signed8,
    Unsigned8,
    Signed16,
    Bf16,
}

/// Some elements of a factor, as they were before they were widened to 32 bits.
pub(super) struct Narrow {
    widening: Widening,
    /// The vector that was widened, or `None` for the constant byte [`OFFSET`].
    source: Option<Value>,
    lanes: Lanes,
}

/// One dot-product instruction.
pub(super) struct Dot {
    intrinsic: String,
    /// How many products go into a lane.
    pub terms: i64,
    /// The type of their factors.
    factor: Type,
    /// Whether it takes the sum so far.
    accumulates: bool,
}

/// Whether `cpu` multiplies unsigned by signed bytes, in registers of this many bits.
pub(crate) fn has_mixed_bytes(cpu: &Cpu, bits: usize) -> bool {
    cpu.has("avx512vnni") || (cpu.has("avxvnni") && bits <= 256)
}

impl Dot {
    /// The best instruction for sums that have `terms` products left. `factors` holds one term for each sum.
    pub fn best(cpu: &Cpu, factors: &[Narrow; 2], terms: i64) -> Option<Dot> {
        let widenings = [factors[0].widening, factors[1].widening];
        let bits = 32 * factors[0].lanes.len();
        if !(128..=8 * cpu.vector_bytes()).contains(&bits) || terms % 2 != 0 {
            return None;
        }
        if widenings.contains(&Widening::Bf16) {
            return Dot::of_bf16(cpu, widenings, bits);
        }
        if terms % 4 == 0
            && let Some(dot) = Dot::of_bytes(cpu, widenings, bits)
        {
            return Some(dot);
        }
        Dot::of_words(cpu, bits)
    }

    fn of_bytes(cpu: &Cpu, widenings: [Widening; 2], bits: usize) -> Option<Dot> {
        use Widening::{Signed8, Unsigned8};
        let intrinsic = match widenings {
            [Unsigned8, Signed8] if has_mixed_bytes(cpu, bits) => format!("llvm.x86.avx512.vpdpbusd.{bits}"),
            [Signed8, Signed8] if cpu.has("dotprod") => "llvm.aarch64.neon.sdot".to_owned(),
            [Unsigned8, Unsigned8] if cpu.has("dotprod") => "llvm.aarch64.neon.udot".to_owned(),
            _ => return None,
        };
        Some(Dot { intrinsic, terms: 4, factor: Type::int(8), accumulates: true })
    }

    /// An instruction on signed 16-bit integers, which also hold any byte.
    fn of_words(cpu: &Cpu, bits: usize) -> Option<Dot> {
        let accumulates = has_mixed_bytes(cpu, bits);
        let intrinsic = match bits {
            _ if accumulates => format!("llvm.x86.avx512.vpdpwssd.{bits}"),
            128 if cpu.has("sse2") => "llvm.x86.sse2.pmadd.wd".to_owned(),
            256 if cpu.has("avx2") => "llvm.x86.avx2.pmadd.wd".to_owned(),
            512 if cpu.has("avx512bw") => "llvm.x86.avx512.pmaddw.d.512".to_owned(),
            _ => return None,
        };
        Some(Dot { intrinsic, terms: 2, factor: Type::int(16), accumulates })
    }

    fn of_bf16(cpu: &Cpu, widenings: [Widening; 2], bits: usize) -> Option<Dot> {
        use Widening::Bf16;
        let intrinsic = match widenings {
            [Bf16, Bf16] if cpu.has("avx512bf16") => format!("llvm.x86.avx512bf16.dpbf16ps.{bits}"),
            [Bf16, Bf16] if cpu.has("bf16") => "llvm.aarch64.neon.bfdot".to_owned(),
            _ => return None,
        };
        Some(Dot { intrinsic, terms: 2, factor: bf16_type(), accumulates: true })
    }
}

impl Selector<'_> {
    /// The two factors of the elements `lanes` of a vector, if it is a product.
    pub fn factors_of(&self, product: Value, lanes: Lanes) -> Option<[(Value, Lanes); 2]> {
        let (product, lanes) = self.behind_views(product, lanes);
        let op = self.deferred_op(product)?;
        if !matches!(op.name(), ops::ARITH_MULI | ops::ARITH_MULF) {
            return None;
        }
        Some([(op.operand(0), lanes.clone()), (op.operand(1), lanes)])
    }

    /// Both factors before they were widened, if both were. An unsigned one comes first, as the instructions want.
    pub fn narrow_factors(&self, [left, right]: [(Value, Lanes); 2]) -> Option<[Narrow; 2]> {
        let mut pair = [self.narrow(left.0, left.1)?, self.narrow(right.0, right.1)?];
        pair.sort_by_key(|factor| factor.widening != Widening::Unsigned8);
        Some(pair)
    }

    /// Adds the products of `factors` to `sum`. The factors hold all terms of the first lane, then those of the next.
    pub fn add_dot(&mut self, block: Block, dot: &Dot, sum: Value, factors: [Narrow; 2]) -> Value {
        let [left, right] = factors.map(|factor| self.dot_operand(block, &factor, dot.factor));
        let builder = self.emitter.builder(block);
        if dot.accumulates {
            return llvm::intrinsic(builder, &dot.intrinsic, &[sum, left, right], sum.ty());
        }
        let products = llvm::intrinsic(builder, &dot.intrinsic, &[left, right], sum.ty());
        builder.apply(ops::ARITH_ADDI, &[sum, products])
    }

    /// A factor as a register with lanes of type `element`.
    fn dot_operand(&mut self, block: Block, factor: &Narrow, element: Type) -> Value {
        let Some(source) = factor.source else {
            return self.emitter.constant_lanes(block, &[Attr::int(element, OFFSET)], factor.lanes.len());
        };
        let piece = self.piece(source, &factor.lanes);
        let widen = if factor.widening == Widening::Unsigned8 { ops::ARITH_EXTUI } else { ops::ARITH_EXTSI };
        self.emitter.cast_lanes(block, widen, piece, element)
    }

    /// Follows elements back through views, for as long as they all come from one vector.
    fn behind_views(&self, value: Value, lanes: Lanes) -> (Value, Lanes) {
        if let Some(op) = value.def()
            && views::is_view(op)
            && self.derivations.contains_key(&value)
            && let Some((source, source_lanes)) = views::single_source(&views::sources(op, &lanes))
            && source.ty().is_vector()
        {
            return self.behind_views(source, source_lanes);
        }
        (value, lanes)
    }

    fn narrow(&self, factor: Value, lanes: Lanes) -> Option<Narrow> {
        let (factor, lanes) = self.behind_views(factor, lanes);
        if factor.constant().and_then(Attr::as_splat).and_then(Attr::as_int) == Some(OFFSET) {
            return Some(Narrow { widening: Widening::Unsigned8, source: None, lanes });
        }
        let (source, is_signed) = match self.deferred_op(factor) {
            Some(op) if matches!(op.name(), ops::ARITH_EXTSI | ops::ARITH_EXTUI | ops::ARITH_EXTF) => {
                (op.operand(0), op.is(ops::ARITH_EXTSI))
            }
            // A contraction widens its operands by itself.
            _ => (factor, true),
        };
        let element = source.ty().element();
        let widening = match element.bits()? {
            8 if element == Type::int(8) && is_signed => Widening::Signed8,
            8 if element == Type::int(8) => Widening::Unsigned8,
            16 if element == Type::int(16) && is_signed => Widening::Signed16,
            16 if self.target.numerics != Numerics::Strict && element == bf16_type() => Widening::Bf16,
            _ => return None,
        };
        Some(Narrow { widening, source: Some(source), lanes })
    }
}
