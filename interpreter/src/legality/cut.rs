//! The ways in which a step cuts a loop into tiles, and what follows for the tiles.

use sched_ir::facts::{Facts, Form, UNBOUNDED, above};
use sched_ir::{Mixed, Structure};

/// How one loop of an op is cut.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cut {
    Whole,
    /// In tiles of this size.
    Size(i64),
    /// In this many tiles.
    Parts(i64),
    /// In two, at this index.
    At(i64),
    /// As a slice in the payload is: at this offset, and of this size.
    Slice(Mixed, Mixed),
    Unknown,
}

impl Cut {
    /// The cuts for a list of tile sizes.
    pub fn sizes(sizes: &[Option<i64>]) -> Vec<Cut> {
        Cut::each(sizes, Cut::Size)
    }

    /// The cuts for a list of numbers of tiles.
    pub fn parts(counts: &[Option<i64>]) -> Vec<Cut> {
        Cut::each(counts, Cut::Parts)
    }

    fn each(numbers: &[Option<i64>], cut_by: fn(i64) -> Cut) -> Vec<Cut> {
        let cut = |number: &Option<i64>| match *number {
            None => Cut::Unknown,
            Some(0) => Cut::Whole,
            Some(number) => cut_by(number),
        };
        numbers.iter().map(cut).collect()
    }

    /// Whether a loop may end up in several tiles. `can_exceed` says whether its trip count can be above a number.
    pub fn divides(self, can_exceed: impl FnOnce(i64) -> bool) -> bool {
        let least = match self {
            Cut::Whole | Cut::Parts(1) => return false,
            Cut::Size(size) | Cut::At(size) => size,
            Cut::Slice(_, size) => size.constant().unwrap_or(1),
            Cut::Parts(_) | Cut::Unknown => 1,
        };
        can_exceed(least)
    }

    /// The start and the size of any one tile.
    pub fn tile(self, facts: &mut Facts, extent: Form) -> (Form, Form) {
        let size = match (self, extent.as_constant()) {
            (Cut::Whole, _) => return (0.into(), extent),
            (Cut::Slice(offset, size), _) => return (facts.mixed(offset), facts.mixed(size)),
            (Cut::At(point), _) => {
                // The first part ends at the point, and the second at the end of the loop.
                let second = facts.below(2);
                let start = second.clone() * point;
                let end = facts.least(vec![extent, second * UNBOUNDED + point]);
                return (start.clone(), end - start);
            }
            (Cut::Size(size), _) => size,
            (Cut::Parts(count), Some(extent)) => (extent + count - 1) / count,
            (Cut::Parts(_) | Cut::Unknown, _) => {
                facts.inexact = true;
                let start = facts.below(&extent);
                return (start.clone(), facts.below(extent - start) + 1);
            }
        };
        let start = facts.below(&extent) * size;
        (start.clone(), facts.least(vec![size.into(), extent - start]))
    }
}

/// The most that a loop of a structured op runs.
pub(super) fn longest(structure: &Structure, dim: usize) -> Option<i64> {
    let mut facts = Facts::default();
    let extent = facts.extent(structure, dim);
    facts.maximum(&extent)
}

/// Whether a loop of a structured op can run more than `size` times.
pub(super) fn can_exceed(structure: &Structure, dim: usize, size: i64) -> bool {
    let mut facts = Facts::default();
    let extent = facts.extent(structure, dim);
    facts.allow([above(extent, size)])
}

/// The loops that may end up in several tiles.
pub(super) fn divided(structure: &Structure, cuts: &[Cut]) -> Vec<usize> {
    (0..cuts.len().min(structure.reductions.len()))
        .filter(|dim| cuts[*dim].divides(|size| can_exceed(structure, *dim, size)))
        .collect()
}
