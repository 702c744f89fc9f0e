//! Masks as lists of conditions that must all hold. Each is one `i1` for a whole register, or one for each lane.
//!
//! Kept apart, the conditions that are constant vanish, and those on whole rows need no vector mask.

use super::lanes::{self, Lanes, coordinates, count_of, register_type, shape_of};
use super::{Derivation, Selector, views};
use crate::compare::signed_less;
use sched_ir::{Attr, Block, Mixed, Type, Value, ops};

impl Selector<'_> {
    /// The conditions under which the elements `lanes` of `mask` are true.
    pub(super) fn conditions(&mut self, mask: Value, lanes: &Lanes) -> Vec<Value> {
        let Some(Derivation::Deferred(op)) = self.origins.get(&mask).cloned() else {
            return vec![if mask.ty().is_vector() { self.piece(mask, lanes) } else { mask }];
        };
        let bounds: Vec<_> = match op.name() {
            ops::VECTOR_CREATE_MASK => op.operands().into_iter().map(Mixed::Dynamic).collect(),
            ops::VECTOR_CONSTANT_MASK => op.mixed("mask_dim_sizes", &[]),
            _ => {
                return match views::is_view(op).then(|| views::single_source(&views::sources(op, lanes))).flatten() {
                    Some((operand, lanes)) => self.conditions(operand, &lanes),
                    None => vec![self.piece(mask, lanes)],
                };
            }
        };
        let shape = shape_of(mask);
        let along =
            |axis: usize| lanes::map(lanes, |element| coordinates(element, &shape).get(axis).copied().unwrap_or(0));
        bounds
            .into_iter()
            .enumerate()
            .filter_map(|(axis, bound)| self.below(mask.block(), &along(axis), bound))
            .collect()
    }

    /// The condition that each coordinate is below `bound`, unless it always holds.
    pub(super) fn below(&mut self, block: Block, coordinates: &Lanes, bound: Mixed) -> Option<Value> {
        let (Mixed::Dynamic(bound), None) = (bound, bound.constant()) else {
            let holds = coordinates.iter().map(|at| at.is_none_or(|at| Some(at) < bound.constant()));
            return self.constant_condition(block, &holds.collect::<Vec<_>>());
        };
        let coordinates = lanes::uniform(coordinates).map_or_else(|| coordinates.clone(), lanes::single);
        // Beside the bound, so that all masks with that bound share the comparison.
        let (block, count) = (bound.block(), coordinates.len());
        let (index, narrow) = (Type::index(), Type::int(32));
        // Coordinates are small, so 32-bit lanes do once the bound is clamped.
        let [low, high] = [0, i32::MAX.into()].map(|end| self.constant(block, Attr::int(index, end)));
        let bound = self.make(block, ops::ARITH_MAXSI, &[bound, low], index, &[]);
        let bound = self.make(block, ops::ARITH_MINSI, &[bound, high], index, &[]);
        let bound = self.make(block, ops::ARITH_INDEX_CAST, &[bound], narrow, &[]);
        let numbers: Vec<_> = coordinates.iter().map(|at| Attr::int(narrow, at.unwrap_or(0))).collect();
        let operands = [self.constant_lanes(block, &numbers, count), self.splat(bound, count)];
        Some(self.make(block, ops::ARITH_CMPI, &operands, register_type(Type::int(1), count), &signed_less()))
    }

    /// A constant condition, unless it holds in all lanes.
    pub(super) fn constant_condition(&mut self, block: Block, holds: &[bool]) -> Option<Value> {
        let bits: Vec<_> = holds.iter().map(|holds| Attr::int(Type::int(1), i64::from(*holds))).collect();
        holds.contains(&false).then(|| self.constant_lanes(block, &bits, holds.len()))
    }

    /// One mask of `count` lanes.
    pub(super) fn all_of(&mut self, block: Block, conditions: &[Value], count: usize) -> Value {
        let mut all = None;
        for condition in conditions {
            let mask = if condition.ty().is_vector() { *condition } else { self.splat(*condition, count) };
            all = Some(all.map_or(mask, |all| self.make(block, ops::ARITH_ANDI, &[all, mask], mask.ty(), &[])));
        }
        all.unwrap_or_else(|| self.constant_lanes(block, &[Attr::int(Type::int(1), 1)], count))
    }

    /// `chosen` where all conditions hold, and `otherwise` elsewhere. Where that is poison anyway, `chosen` will do.
    pub(super) fn choose(&mut self, block: Block, conditions: &[Value], chosen: Value, otherwise: Value) -> Value {
        let poison_unless = self.guards.get(&otherwise).map_or(&[][..], Vec::as_slice);
        let needed: Vec<_> =
            conditions.iter().copied().filter(|condition| !poison_unless.contains(condition)).collect();
        if needed.is_empty() {
            return chosen;
        }
        let mask = self.all_of(block, &needed, count_of(chosen));
        self.make(block, ops::ARITH_SELECT, &[mask, chosen, otherwise], chosen.ty(), &[])
    }
}
