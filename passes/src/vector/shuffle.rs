//! Builds a register out of the lanes of others.
//!
//! ```text
//! lanes 0 and 1 of %a, then lanes 0 and 1 of %b   =>   vector.shuffle %a, %b [0, 1, 4, 5] : vector<4xf32>
//! ```

use super::emitter::Emitter;
use super::lanes::{self, count_of, register_type};
use sched_ir::{Attr, Block, Type, Value, ops};

/// A lane of a register or, with lane 0, a scalar. `None` if any value will do.
pub(super) type LaneRef = Option<(Value, usize)>;

/// Like [`LaneRef`], with the register given by its position in a list.
type ListedLane = Option<(usize, usize)>;

/// In the mask of a `vector.shuffle`, a lane that may hold anything.
const ANY_LANE: i64 = -1;

/// The registers that `sources` names, in order of first appearance.
fn distinct(sources: &[LaneRef]) -> Vec<Value> {
    let mut registers = Vec::new();
    for (register, _) in sources.iter().flatten() {
        if !registers.contains(register) {
            registers.push(*register);
        }
    }
    registers
}

impl Emitter {
    /// A register that holds each of `sources`, at least one of which must be given.
    pub fn gather(&mut self, block: Block, sources: &[LaneRef]) -> Value {
        if let Some((register, lane)) = lanes::uniform(sources) {
            let scalar = self.extract(block, register, lane);
            return self.splat(scalar, sources.len());
        }
        let registers = distinct(sources);
        if registers.iter().all(|register| !register.ty().is_vector()) {
            let any = registers[0];
            let scalars: Vec<_> = sources.iter().map(|source| source.map_or(any, |(scalar, _)| scalar)).collect();
            return self.make(block, ops::VECTOR_FROM_ELEMENTS, &scalars, register_type(any.ty(), sources.len()));
        }
        match registers[..] {
            [only] => self.shuffle(block, [only, only], sources),
            [left, right] if left.ty() == right.ty() => self.shuffle(block, [left, right], sources),
            _ => match self.gather_transposed(block, &registers, sources) {
                Some(gathered) => gathered,
                None => self.gather_by_halves(block, &registers, sources),
            },
        }
    }

    fn extract(&mut self, block: Block, register: Value, lane: usize) -> Value {
        if !register.ty().is_vector() {
            return register;
        }
        let position = [("static_position", Attr::i64s(&[lane as i64]))];
        self.make_with(block, ops::VECTOR_EXTRACT, &[register], register.ty().element(), &position)
    }

    /// Picks from two registers of one type, in at most one instruction.
    fn shuffle(&mut self, block: Block, pair: [Value; 2], sources: &[LaneRef]) -> Value {
        let width = count_of(pair[0]);
        let pick = |source: &LaneRef| match *source {
            Some((register, lane)) if register == pair[0] => lane as i64,
            Some((_, lane)) => (width + lane) as i64,
            None => ANY_LANE,
        };
        let mask: Vec<_> = sources.iter().map(pick).collect();
        let keeps_lanes = mask.iter().zip(0..).all(|(picked, lane)| *picked == lane || *picked == ANY_LANE);
        if mask.len() == width && keeps_lanes {
            return pair[0];
        }
        // LLVM lacks patterns for some shuffles of 16-bit floats.
        let element = pair[0].ty().element();
        let moved_as = if element.bits() == Some(16) { Type::int(16) } else { element };
        let pair = pair.map(|register| self.cast_lanes(block, ops::ARITH_BITCAST, register, moved_as));
        let ty = moved_as.vector(&[mask.len() as i64]);
        let picked = self.make_with(block, ops::VECTOR_SHUFFLE, &pair, ty, &[("mask", Attr::i64s(&mask))]);
        self.cast_lanes(block, ops::ARITH_BITCAST, picked, element)
    }

    /// Has each half of the registers fill its own lanes, and blends the two with one shuffle.
    fn gather_by_halves(&mut self, block: Block, registers: &[Value], sources: &[LaneRef]) -> Value {
        let (left, right) = registers.split_at(registers.len() / 2);
        let halves = [left, right].map(|half| {
            let own: Vec<_> = sources.iter().map(|source| source.filter(|(from, _)| half.contains(from))).collect();
            self.gather(block, &own)
        });
        let half_with = |register: Value| if right.contains(&register) { halves[1] } else { halves[0] };
        let blend: Vec<_> =
            sources.iter().enumerate().map(|(lane, source)| source.map(|(from, _)| (half_with(from), lane))).collect();
        self.shuffle(block, halves, &blend)
    }

    /// Takes the same short span of lanes from each of many registers, as a transpose does. The partial results also
    /// hold the neighbouring spans, so that an n by n transpose takes n log n shuffles in all.
    ///
    /// Returns `None`, and makes nothing, if `sources` has no such form.
    fn gather_transposed(&mut self, block: Block, registers: &[Value], sources: &[LaneRef]) -> Option<Value> {
        let (width, group) = (count_of(registers[0]), registers.len().next_power_of_two());
        if registers.iter().any(|register| register.ty() != registers[0].ty()) || !width.is_multiple_of(group) {
            return None;
        }
        let span_length = width / group;
        let spans: Vec<_> = sources.iter().map(|source| source.map(|(_, lane)| lane / span_length)).collect();
        let start = span_length * lanes::uniform(&spans)?;
        let position = |register| registers.iter().position(|other| *other == register).expect("all are listed");
        let wanted: Vec<_> = sources.iter().map(|source| source.map(|(from, lane)| (position(from), lane))).collect();
        Some(self.merge_spans(block, registers, group, start, &wanted))
    }

    /// Picks `wanted` from at most `group` registers, where `group` is a power of two. All wanted lanes lie in the span
    /// that begins at `start` and has a `group`th of the width.
    fn merge_spans(
        &mut self,
        block: Block,
        registers: &[Value],
        group: usize,
        start: usize,
        wanted: &[ListedLane],
    ) -> Value {
        // Each half of the group first becomes one register, which has room for a span twice as long from each member.
        let half = group / 2;
        let length = count_of(registers[0]) / half;
        let start = start / length * length;
        let mut merged = Vec::new();
        for members in registers.chunks(half) {
            if half == 1 {
                merged.push(members[0]);
                continue;
            }
            let mut spans: Vec<ListedLane> = Vec::new();
            for member in 0..members.len() {
                spans.extend((start..start + length).map(|lane| Some((member, lane))));
            }
            spans.resize(half * length, None);
            merged.push(self.merge_spans(block, members, half, start, &spans));
        }
        let pair = [merged[0], *merged.get(1).unwrap_or(&merged[0])];
        let in_pair = |(member, lane): (usize, usize)| (pair[member / half], member % half * length + lane - start);
        let sources: Vec<_> = wanted.iter().map(|lane| lane.map(in_pair)).collect();
        self.shuffle(block, pair, &sources)
    }
}
