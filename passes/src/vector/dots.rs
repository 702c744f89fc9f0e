//! Instructions that add several products of narrow numbers to each lane.

use super::lanes::{Lanes, register_type};
use super::{Derivation, Selector, views};
use crate::llvm;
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

/// Some elements of a vector that has been widened to 32 bits.
pub(super) struct Narrow {
    kind: Widening,
    /// `None` for a constant byte.
    source: Option<Value>,
    lanes: Lanes,
}

/// One instruction.
struct Dot {
    intrinsic: String,
    /// How many products go into a lane, and the type of their factors.
    terms: usize,
    factor: Type,
    /// Whether it takes the sum so far.
    accumulates: bool,
}

/// Whether `cpu` multiplies unsigned by signed bytes, in registers of this many bits.
pub(crate) fn has_mixed_bytes(cpu: &Cpu, bits: usize) -> bool {
    cpu.has("avx512vnni") || (cpu.has("avxvnni") && bits <= 256)
}

/// The best instruction for `lanes` sums of `terms` products.
fn instruction(cpu: &Cpu, kinds: [Widening; 2], lanes: usize, terms: i64) -> Option<Dot> {
    use Widening::{Bf16, Signed8, Unsigned8};
    let (bits, byte, word, bf16) = (32 * lanes, Type::int(8), Type::int(16), Type::parse("bf16"));
    let (integers, floats) = (!kinds.contains(&Bf16), kinds == [Bf16; 2]);
    let pairs = match bits {
        128 if cpu.has("sse2") => "x86.sse2.pmadd.wd",
        256 if cpu.has("avx2") => "x86.avx2.pmadd.wd",
        512 if cpu.has("avx512bw") => "x86.avx512.pmaddw.d.512",
        _ => "",
    };
    let mixed = has_mixed_bytes(cpu, bits);
    let table = [
        (kinds == [Unsigned8, Signed8] && mixed, format!("x86.avx512.vpdpbusd.{bits}"), 4, byte, true),
        (kinds == [Signed8; 2] && cpu.has("dotprod"), "aarch64.neon.sdot".to_owned(), 4, byte, true),
        (kinds == [Unsigned8; 2] && cpu.has("dotprod"), "aarch64.neon.udot".to_owned(), 4, byte, true),
        (integers && mixed, format!("x86.avx512.vpdpwssd.{bits}"), 2, word, true),
        (integers && !pairs.is_empty(), pairs.to_owned(), 2, word, false),
        (floats && cpu.has("avx512bf16"), format!("x86.avx512bf16.dpbf16ps.{bits}"), 2, bf16, true),
        (floats && cpu.has("bf16"), "aarch64.neon.bfdot".to_owned(), 2, bf16, true),
    ];
    let fits = (128..=8 * cpu.vector_bytes()).contains(&bits);
    let (_, name, terms, factor, accumulates) = table.into_iter().find(|row| fits && row.0 && terms % row.2 == 0)?;
    Some(Dot { intrinsic: format!("llvm.{name}"), terms: terms as usize, factor, accumulates })
}

impl Selector<'_> {
    /// The two factors of the elements `lanes` of a product.
    pub(super) fn factors_of(&self, product: Value, lanes: Lanes) -> Option<[(Value, Lanes); 2]> {
        let (product, lanes) = self.behind_views(product, lanes);
        let Some(Derivation::Deferred(op)) = self.origins.get(&product) else { return None };
        matches!(op.name(), ops::ARITH_MULI | ops::ARITH_MULF).then(|| [0, 1].map(|at| (op.operand(at), lanes.clone())))
    }

    fn behind_views(&self, value: Value, lanes: Lanes) -> (Value, Lanes) {
        let view = value.def().filter(|op| views::is_view(*op) && self.origins.contains_key(&value));
        match view.and_then(|op| views::single_source(&views::sources(op, &lanes))) {
            Some((source, lanes)) if source.ty().is_vector() => self.behind_views(source, lanes),
            _ => (value, lanes),
        }
    }

    fn narrow(&self, factor: Value, lanes: Lanes) -> Option<Narrow> {
        let (factor, lanes) = self.behind_views(factor, lanes);
        if factor.constant().and_then(Attr::as_splat).and_then(Attr::as_int) == Some(crate::offsets::OFFSET) {
            return Some(Narrow { kind: Widening::Unsigned8, source: None, lanes });
        }
        let (source, widening) = match self.origins.get(&factor) {
            Some(Derivation::Deferred(op)) if op.name().starts_with("arith.ext") => (op.operand(0), op.name()),
            // A contraction widens its operands by itself.
            _ => (factor, ops::ARITH_EXTSI),
        };
        let kind = match (&*source.ty().element().to_string(), widening) {
            ("i8", ops::ARITH_EXTSI) => Widening::Signed8,
            ("i8", _) => Widening::Unsigned8,
            ("i16", ops::ARITH_EXTSI) => Widening::Signed16,
            ("bf16", _) if self.target.numerics != Numerics::Strict => Widening::Bf16,
            _ => return None,
        };
        Some(Narrow { kind, source: Some(source), lanes })
    }

    /// Adds the next few of `terms` terms to `sum`, and returns how many. `factors` gives those of each
    /// lane of the sum, for a number of terms.
    pub(super) fn dot(
        &mut self,
        block: Block,
        sum: Value,
        terms: i64,
        factors: impl Fn(&Self, i64) -> Option<[(Value, Lanes); 2]>,
    ) -> Option<(Value, i64)> {
        let narrow = |selector: &Self, count| {
            let [left, right] = factors(selector, count)?.map(|(factor, lanes)| selector.narrow(factor, lanes));
            let mut pair = [left?, right?];
            pair.sort_by_key(|factor| factor.kind != Widening::Unsigned8);
            Some(pair)
        };
        let single = narrow(self, 1).filter(|_| sum.ty().element().bits() == Some(32))?;
        let dot = instruction(&self.target.cpu, [single[0].kind, single[1].kind], single[0].lanes.len(), terms)?;
        let [left, right] = narrow(self, dot.terms as i64)?.map(|Narrow { kind, source, lanes }| {
            let ty = register_type(dot.factor, lanes.len());
            let Some(source) = source else {
                return self.constant_lanes(block, &[Attr::int(dot.factor, crate::offsets::OFFSET)], lanes.len());
            };
            let (piece, widen) = (
                self.piece(source, &lanes),
                if kind == Widening::Unsigned8 { ops::ARITH_EXTUI } else { ops::ARITH_EXTSI },
            );
            if piece.ty() == ty { piece } else { self.make(block, widen, &[piece], ty, &[]) }
        });
        let builder = self.builder(block);
        let sum = match dot.accumulates {
            true => llvm::intrinsic(builder, &dot.intrinsic, &[sum, left, right], sum.ty()),
            false => builder
                .apply(ops::ARITH_ADDI, &[sum, llvm::intrinsic(builder, &dot.intrinsic, &[left, right], sum.ty())]),
        };
        Some((sum, dot.terms as i64))
    }
}
