//! Builds a register out of the lanes of others.

use super::Selector;
use super::lanes::{self, count_of, register_type};
use sched_ir::{Attr, Block, Type, Value, ops};

/// A lane of a register or, with lane 0, a scalar. `None` if any value will do.
pub(super) type LaneRef = Option<(Value, usize)>;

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

impl Selector<'_> {
    /// A register that holds each of `sources`, at least one of which must be given.
    pub(super) fn gather(&mut self, block: Block, sources: &[LaneRef]) -> Value {
        let registers = distinct(sources);
        let (first, element) = (registers[0], registers[0].ty().element());
        if let Some((register, lane)) = lanes::uniform(sources) {
            let position = [("static_position", Attr::i64s(&[lane as i64]))];
            let scalar = if register.ty().is_vector() {
                self.make(block, ops::VECTOR_EXTRACT, &[register], element, &position)
            } else {
                register
            };
            return self.splat(scalar, sources.len());
        }
        if registers.iter().all(|register| !register.ty().is_vector()) {
            let scalars: Vec<_> = sources.iter().map(|source| source.map_or(first, |(scalar, _)| scalar)).collect();
            return self.make(block, ops::VECTOR_FROM_ELEMENTS, &scalars, register_type(element, sources.len()), &[]);
        }
        match registers[..] {
            [only] => self.shuffle(block, [only, only], sources),
            [left, right] if left.ty() == right.ty() => self.shuffle(block, [left, right], sources),
            _ => self.transposing_gather(block, &registers, sources).unwrap_or_else(|| {
                // Each half of the registers fills its own lanes, and one shuffle blends the two.
                let (left, right) = registers.split_at(registers.len() / 2);
                let halves = [left, right].map(|half| {
                    let own: Vec<_> =
                        sources.iter().map(|source| source.filter(|(from, _)| half.contains(from))).collect();
                    self.gather(block, &own)
                });
                let blend = |(lane, source): (usize, &LaneRef)| {
                    source.map(|(from, _)| (halves[usize::from(right.contains(&from))], lane))
                };
                self.shuffle(block, halves, &sources.iter().enumerate().map(blend).collect::<Vec<_>>())
            }),
        }
    }

    /// One instruction: picks from two registers of one type.
    fn shuffle(&mut self, block: Block, pair: [Value; 2], sources: &[LaneRef]) -> Value {
        let width = count_of(pair[0]);
        let pick = |source: &LaneRef| {
            source.map_or(-1, |(from, lane)| (lane + if from == pair[0] { 0 } else { width }) as i64)
        };
        let mask: Vec<_> = sources.iter().map(pick).collect();
        if mask.len() == width && mask.iter().zip(0..).all(|(picked, lane)| *picked == lane || *picked < 0) {
            return pair[0];
        }
        // LLVM lacks patterns for some shuffles of 16-bit floats.
        let element = pair[0].ty().element();
        let moved = if element.bits() == Some(16) { Type::int(16) } else { element };
        let pair = pair.map(|register| self.bitcast(block, register, moved));
        let picked = self.make(
            block,
            ops::VECTOR_SHUFFLE,
            &pair,
            moved.vector(&[mask.len() as i64]),
            &[("mask", Attr::i64s(&mask))],
        );
        self.bitcast(block, picked, element)
    }

    /// Takes the same small block of lanes from each of many registers, as a transpose does. The partial
    /// results also hold the neighbouring blocks, so that an n by n transpose takes n log n shuffles in all.
    fn transposing_gather(&mut self, block: Block, registers: &[Value], sources: &[LaneRef]) -> Option<Value> {
        let (width, group) = (count_of(registers[0]), registers.len().next_power_of_two());
        if registers.iter().any(|register| register.ty() != registers[0].ty()) || !width.is_multiple_of(group) {
            return None;
        }
        let length = width / group;
        let start = length
            * lanes::uniform(&sources.iter().map(|source| source.map(|(_, lane)| lane / length)).collect::<Vec<_>>())?;
        let wanted = |source: &LaneRef| {
            source.map(|(from, lane)| (registers.iter().position(|other| *other == from).unwrap_or(0), lane))
        };
        Some(self.merge_blocks(block, registers, group, start, &sources.iter().map(wanted).collect::<Vec<_>>()))
    }

    /// Picks `wanted`, as (position in `registers`, lane), from the block of lanes at `start` that has
    /// a `group`th of the width.
    fn merge_blocks(
        &mut self,
        block: Block,
        registers: &[Value],
        group: usize,
        start: usize,
        wanted: &[Option<(usize, usize)>],
    ) -> Value {
        let (half, length) = (group / 2, count_of(registers[0]) / (group / 2));
        let start = start / length * length;
        let mut merged = registers.chunks(half).map(|own| match half {
            1 => own[0],
            _ => {
                let all = (0..half * length)
                    .map(|at| (at / length < own.len()).then_some((at / length, start + at % length)));
                self.merge_blocks(block, own, half, start, &all.collect::<Vec<_>>())
            }
        });
        let left = merged.next().expect("there are registers");
        let pair = [left, merged.next().unwrap_or(left)];
        let source =
            |(position, lane): (usize, usize)| (pair[position / half], position % half * length + lane - start);
        self.shuffle(block, pair, &wanted.iter().map(|lane| lane.map(source)).collect::<Vec<_>>())
    }
}
