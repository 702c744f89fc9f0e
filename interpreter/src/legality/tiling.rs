//! Cutting an op's loops into tiles, and reordering them.

use super::{Case, Verdict};
use sched_ir::facts::{Facts, Form, UNBOUNDED, above};
use sched_ir::{AffineExpr, Mixed, Op, Structure, body, ops};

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
    pub fn sizes(sizes: &[Option<i64>]) -> Vec<Cut> {
        sizes
            .iter()
            .map(|size| size.map_or(Cut::Unknown, |size| if size == 0 { Cut::Whole } else { Cut::Size(size) }))
            .collect()
    }

    pub fn parts(counts: &[Option<i64>]) -> Vec<Cut> {
        counts
            .iter()
            .map(|count| count.map_or(Cut::Unknown, |count| if count == 0 { Cut::Whole } else { Cut::Parts(count) }))
            .collect()
    }

    /// Whether a loop of this trip count may end up in several tiles.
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
    fn tile(self, facts: &mut Facts, extent: Form) -> (Form, Form) {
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

fn can_exceed(structure: &Structure, dim: usize, size: i64) -> bool {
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

/// The number of loops that MLIR sees in an op that it can tile.
fn loop_count(op: Op) -> Option<usize> {
    let rank = |value: sched_ir::Value| value.ty().shape().len();
    match op.name() {
        ops::LINALG_SOFTMAX | ops::LINALG_PACK | ops::TENSOR_PAD => Some(rank(op.operand(0))),
        ops::LINALG_UNPACK => Some(rank(op.operand(1))),
        _ => op.structure().map(|structure| structure.reductions.len()),
    }
}

pub(super) fn using_for(case: &mut Case) -> Verdict {
    let sizes = case.numbers("static_sizes", &case.step.operands()[1..]);
    let scalable = case.step.attr("scalable_sizes").is_some_and(|flags| flags.to_string().contains("true"));
    let cuts = Cut::sizes(&sizes).into_iter().map(|cut| if scalable && cut != Cut::Whole { Cut::Unknown } else { cut });
    case.at_least("a tile size", &sizes, 0)?;
    tile(case, &cuts.collect::<Vec<_>>(), &case.step.ints("interchange").unwrap_or_default(), false)
}

pub(super) fn using_forall(case: &mut Case) -> Verdict {
    let listed = |name, group, packed| match case.step.operand_group(packed).first() {
        Some(handle) => case.values(*handle),
        None => case.numbers(name, &case.step.operand_group(group)),
    };
    let (counts, sizes) = (listed("static_num_threads", 1, 3), listed("static_tile_sizes", 2, 4));
    case.at_least("a number of threads", &counts, 0)?;
    case.at_least("a tile size", &sizes, 0)?;
    tile(case, &if counts.is_empty() { Cut::sizes(&sizes) } else { Cut::parts(&counts) }, &[], true)
}

pub(super) fn scalarize(case: &mut Case) -> Verdict {
    let extents = case.target.structure().map_or_default(|structure| structure.extents());
    tile(
        case,
        &extents.into_iter().map(|extent| extent.map_or(Cut::Size(1), |_| Cut::Whole)).collect::<Vec<_>>(),
        &[],
        false,
    )
}

pub(super) fn split(case: &mut Case) -> Verdict {
    let Some(count) = loop_count(case.target) else { return Ok(()) };
    let dim = case.step.int("dimension").unwrap_or(0);
    case.positions("dimension", &[dim], count, "loops")?;
    let points = match case.step.operands().get(1) {
        Some(handle) if case.flag("multiway") => case.values(*handle),
        Some(handle) => vec![case.values(*handle).get(case.position).copied().flatten()],
        None => vec![case.step.int("static_chunk_sizes")],
    };
    case.at_least("the size of the first part", &points, 0)?;
    let mut cuts = vec![Cut::Whole; count];
    cuts[dim as usize] = if let [Some(point)] = points[..] { Cut::At(point) } else { Cut::Unknown };
    tile(case, &cuts, &[], false)
}

pub(super) fn size_query(case: &mut Case) -> Verdict {
    case.at_least("`target_size` or `divisor`", &[case.step.int("target_size"), case.step.int("divisor")], 1)?;
    if case.step.int("divisor") > Some(1)
        && case.target.structure().is_some_and(|structure| structure.extents().contains(&None))
    {
        case.asserts("takes for granted that its divisor divides a dynamic size");
    }
    loop_count(case.target).map_or(Ok(()), |count| {
        case.positions("dimension", &Vec::from_iter(case.step.int("dimension")), count, "loops")
    })
}

pub(super) fn interchange(case: &mut Case) -> Verdict {
    let (Some(structure), order) =
        (case.target.structure(), case.step.ints("iterator_interchange").unwrap_or_default())
    else {
        return Ok(());
    };
    case.permutation("iterator_interchange", &order, structure.reductions.len(), "loops")?;
    let summed = order
        .into_iter()
        .map(|dim| dim as usize)
        .filter(|dim| structure.reductions[*dim] && can_exceed(&structure, *dim, 1));
    if !summed.is_sorted() {
        terms_commute(case, &structure);
    }
    Ok(())
}

/// All that tiling the target must meet. `order` is that of the new loops, and `threads` makes them parallel.
pub(super) fn tile(case: &mut Case, cuts: &[Cut], order: &[i64], threads: bool) -> Verdict {
    let Some(count) = loop_count(case.target) else { return Ok(()) };
    if cuts.len() > count {
        return Err(case.illegal(
            format!("there are {} sizes, but the op has {count} loops", cuts.len()),
            "give at most one for each loop",
        ));
    }
    // MLIR completes a short list with the loops that follow it.
    case.positions("interchange", order, order.len().min(count), "loops to order")?;
    if threads && cuts.iter().all(|cut| *cut == Cut::Whole) {
        return Err(
            case.illegal("all sizes are 0, so there is no loop to return", "cut at least one loop, or drop this step")
        );
    }
    let Some(structure) = case.target.structure() else { return softmax_rows_stay_whole(case, cuts) };
    let divided = if threads || structure.reductions.contains(&true) { divided(&structure, cuts) } else { Vec::new() };
    if threads {
        divided.iter().try_for_each(|dim| writes_apart(case, &structure, *dim))?;
    }
    // Tile loops come first, in their order, and then what is left of each loop inside the tile.
    let tile_loops =
        order.iter().map(|dim| *dim as usize).chain(order.len()..count).filter(|dim| divided.contains(dim));
    let inside = (0..count).filter(|dim| cuts.get(*dim) != Some(&Cut::Size(1)) && structure.extents()[*dim] != Some(1));
    if !tile_loops.chain(inside).filter(|dim| structure.reductions[*dim]).is_sorted() {
        terms_commute(case, &structure);
    }
    slices_hold(case, case.target, &structure, cuts)
}

/// Each tile of a softmax is normalised on its own.
///
///     tile_using_for %softmax tile_sizes [0, 4]    // linalg.softmax dimension(1)
fn softmax_rows_stay_whole(case: &Case, cuts: &[Cut]) -> Verdict {
    let Some(axis) = case.target.int("dimension").filter(|_| case.target.is(ops::LINALG_SOFTMAX)) else {
        return Ok(());
    };
    let length = |least| {
        let mut facts = Facts::default();
        let size = facts.size(case.target.operand(0), axis as usize);
        facts.allow([above(size, least)])
    };
    if !cuts.get(axis as usize).is_some_and(|cut| cut.divides(length)) {
        return Ok(());
    }
    let why = format!(
        "this cuts the softmax along its dimension {axis}, so each part of a row would be normalised on its own"
    );
    Err(case.illegal(
        why,
        format!("use size 0 for loop {axis}, or take it apart with `transform.structured.decompose_interface` first"),
    ))
}

/// Iterations of an `scf.forall` that update one element race.
///
///     tile_using_forall %matmul tile_sizes [0, 0, 64]
fn writes_apart(case: &Case, structure: &Structure, dim: usize) -> Verdict {
    let count = structure.reductions.len();
    let alone = |index: &AffineExpr| {
        index.linear(count).is_some_and(|sum| (0..count).all(|other| (sum.factors[other] != 0) == (other == dim)))
    };
    if structure.maps[structure.input_count..].iter().all(|output| output.results.iter().any(alone)) {
        return Ok(());
    }
    let what = if structure.reductions[dim] { "is a reduction" } else { "does not index the result on its own" };
    let why = format!("loop {dim} {what}, so the parallel iterations would race to update the same elements");
    Err(case.illegal(why, format!("use size 0 for loop {dim}, or give each thread a partial result with `transform.structured.tile_reduction_using_forall`")))
}

/// A body that is not a plain sum, such as `acc * 10 + x`, depends on the order of its terms.
pub(super) fn terms_commute(case: &mut Case, structure: &Structure) {
    let named = !matches!(case.target.name(), ops::LINALG_GENERIC | ops::LINALG_REDUCE);
    if !named
        && (0..structure.maps.len() - structure.input_count).any(|output| body::combiner(case.target, output).is_none())
    {
        case.unproved("it reorders the terms of a reduction whose body is not one associative op");
    }
}

/// MLIR slices each operand from the tile's first index to its last, and applies the old map within the
/// slice. That is right only if the map is the same from every tile's start, and grows.
///
///     affine_map<(i) -> (i floordiv 3)> in tiles of 4;  affine_map<(i) -> (7 - i)> in any tiles
pub(super) fn slices_hold(case: &mut Case, op: Op, structure: &Structure, cuts: &[Cut]) -> Verdict {
    let count = structure.reductions.len();
    for (operand, index) in
        structure.maps.iter().enumerate().flat_map(|(at, map)| map.results.iter().map(move |index| (at, index)))
    {
        if index.linear(count).is_some_and(|sum| sum.factors.iter().all(|factor| *factor >= 0)) {
            continue;
        }
        let mut facts = Facts::default();
        let [mut start, mut last, mut inner, mut outer] = [(); 4].map(|()| vec![Form::default(); count]);
        for dim in (0..count).filter(|dim| index.uses(*dim)) {
            let extent = facts.extent(structure, dim);
            let (first, size) = cuts.get(dim).unwrap_or(&Cut::Whole).tile(&mut facts, extent);
            inner[dim] = facts.below(&size);
            (outer[dim], last[dim], start[dim]) = (first.clone() + &inner[dim], size - 1, first);
        }
        let [origin, start, last, inner, outer] =
            [vec![Form::default(); count], start, last, inner, outer].map(|at| facts.affine(index, &at));
        let read = start.clone() - &origin + &inner;
        if [above(&read, &outer), above(&outer, &read), above(&inner, last), above(origin, start)]
            .into_iter()
            .any(|fault| facts.allow([fault]))
        {
            let why = format!(
                "a tile of `{}` would read the wrong elements of operand {operand}, which it indexes by `{index}`",
                op.name()
            );
            let instead = "MLIR tiles only indices that grow, and a division only in tiles that start on a multiple of the divisor; \
                read the operand with `tensor.extract` and `linalg.index` instead";
            case.found(&facts, why, instead)?;
        }
    }
    Ok(())
}
