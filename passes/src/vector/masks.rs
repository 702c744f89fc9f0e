//! Builds masks as lists of conditions that must all hold. Each is one `i1` for a whole register, or one for each lane.
//!
//! Kept apart, the conditions that are constant vanish, and those on whole rows need no vector mask.

use super::emitter::Emitter;
use super::lanes::{self, Lanes, count_of, register_type};
use crate::compare::Predicate;
use sched_ir::{Attr, Block, Mixed, Type, Value, ops};

impl Emitter {
    /// The condition that each coordinate is below `bound`, unless it always holds.
    pub fn below(&mut self, block: Block, coordinates: &Lanes, bound: Mixed) -> Option<Value> {
        match (bound, bound.constant()) {
            (Mixed::Dynamic(bound), None) => Some(self.below_dynamic(coordinates, bound)),
            (_, limit) => {
                let holds: Vec<_> = coordinates.iter().map(|at| at.is_none() || *at < limit).collect();
                self.constant_condition(block, &holds)
            }
        }
    }

    /// Makes the comparison in the block of the bound, so that all masks with that bound share it.
    fn below_dynamic(&mut self, coordinates: &Lanes, bound: Value) -> Value {
        let coordinates = match lanes::uniform(coordinates) {
            Some(coordinate) => lanes::single(coordinate),
            None => coordinates.clone(),
        };
        let (block, count) = (bound.block(), coordinates.len());
        let (index, narrow) = (Type::index(), Type::int(32));
        // Coordinates are small, so 32-bit lanes do once the bound is clamped.
        let low = self.constant(block, Attr::int(index, 0));
        let high = self.constant(block, Attr::int(index, i32::MAX.into()));
        let bound = self.make(block, ops::ARITH_MAXSI, &[bound, low], index);
        let bound = self.make(block, ops::ARITH_MINSI, &[bound, high], index);
        let bound = self.make(block, ops::ARITH_INDEX_CAST, &[bound], narrow);
        let numbers: Vec<_> = coordinates.iter().map(|at| Attr::int(narrow, at.unwrap_or(0))).collect();
        let operands = [self.constant_lanes(block, &numbers, count), self.splat(bound, count)];
        self.make_with(block, ops::ARITH_CMPI, &operands, register_type(Type::int(1), count), &Predicate::Less.attrs())
    }

    /// A constant condition, unless it holds in all lanes.
    pub fn constant_condition(&mut self, block: Block, holds: &[bool]) -> Option<Value> {
        if !holds.contains(&false) {
            return None;
        }
        let bits: Vec<_> = holds.iter().map(|holds| Attr::int(Type::int(1), i64::from(*holds))).collect();
        Some(self.constant_lanes(block, &bits, holds.len()))
    }

    /// The mask of `count` lanes that is true where all conditions hold.
    pub fn all_of(&mut self, block: Block, conditions: &[Value], count: usize) -> Value {
        let mut all = None;
        for condition in conditions {
            let mask = if condition.ty().is_vector() { *condition } else { self.splat(*condition, count) };
            all = Some(match all {
                Some(earlier) => self.make(block, ops::ARITH_ANDI, &[earlier, mask], mask.ty()),
                None => mask,
            });
        }
        all.unwrap_or_else(|| self.constant_lanes(block, &[Attr::int(Type::int(1), 1)], count))
    }

    /// The mask of the lanes that are in use and meet all conditions, unless every lane does.
    pub fn lane_mask(&mut self, block: Block, conditions: &[Value], lanes: &Lanes) -> Option<Value> {
        let mut conditions = conditions.to_vec();
        conditions.extend(self.constant_condition(block, &lanes::in_use(lanes)));
        if conditions.is_empty() {
            return None;
        }
        Some(self.all_of(block, &conditions, lanes.len()))
    }

    /// `chosen` where all conditions hold, and `otherwise` elsewhere. A condition is dropped if `otherwise` is poison
    /// wherever it fails.
    pub fn choose(&mut self, block: Block, conditions: &[Value], chosen: Value, otherwise: Value) -> Value {
        let guards = self.guards_of(otherwise);
        let needed: Vec<_> = conditions.iter().copied().filter(|condition| !guards.contains(condition)).collect();
        if needed.is_empty() {
            return chosen;
        }
        let mask = self.all_of(block, &needed, count_of(chosen));
        self.make(block, ops::ARITH_SELECT, &[mask, chosen, otherwise], chosen.ty())
    }
}
