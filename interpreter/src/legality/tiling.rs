//! Cutting an op's loops into tiles, and reordering them.
//!
//! ```text
//! linalg.matmul on 64 rows      becomes      scf.for %row = 0 to 64 step 8 { linalg.matmul on a slice of 8 rows }
//! ```

use super::case::{Case, Verdict};
use super::cut::{Cut, can_exceed, divided};
use sched_ir::facts::{Facts, above};
use sched_ir::{AffineExpr, Op, Structure, body, ops, tile_may_misread};

/// The number of loops that MLIR sees in an op that it can tile.
fn loop_count(op: Op) -> Option<usize> {
    let rank = |value: sched_ir::Value| value.ty().shape().len();
    match op.name() {
        ops::LINALG_SOFTMAX | ops::LINALG_PACK | ops::TENSOR_PAD => Some(rank(op.operand(0))),
        ops::LINALG_UNPACK => Some(rank(op.operand(1))),
        _ => op.structure().map(|structure| structure.reductions.len()),
    }
}

pub(crate) fn using_for(case: &mut Case) -> Verdict {
    let sizes = case.numbers("static_sizes");
    case.at_least("a tile size", &sizes, 0)?;
    let mut cuts = Cut::sizes(&sizes);
    let is_scalable = case.step.attr("scalable_sizes").is_some_and(|flags| flags.to_string().contains("true"));
    if is_scalable {
        cuts.iter_mut().filter(|cut| **cut != Cut::Whole).for_each(|cut| *cut = Cut::Unknown);
    }
    tile(case, &cuts, &case.optional_list("interchange"), false)
}

pub(crate) fn using_forall(case: &mut Case) -> Verdict {
    // A single handle, in a group of operands of its own, may stand for a whole list.
    let listed = |name, packed_group| match case.step.operand_group(packed_group).first() {
        Some(handle) => case.values(*handle),
        None => case.numbers(name),
    };
    let (counts, sizes) = (listed("static_num_threads", 3), listed("static_tile_sizes", 4));
    case.at_least("a number of threads", &counts, 0)?;
    case.at_least("a tile size", &sizes, 0)?;
    tile(case, &if counts.is_empty() { Cut::sizes(&sizes) } else { Cut::parts(&counts) }, &[], true)
}

pub(crate) fn scalarize(case: &mut Case) -> Verdict {
    let extents = case.target.structure().map_or_default(|structure| structure.extents());
    let cuts: Vec<_> = extents.iter().map(|extent| if extent.is_some() { Cut::Whole } else { Cut::Size(1) }).collect();
    tile(case, &cuts, &[], false)
}

pub(crate) fn split(case: &mut Case) -> Verdict {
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

pub(crate) fn size_query(case: &mut Case) -> Verdict {
    case.at_least("`target_size` or `divisor`", &[case.step.int("target_size"), case.step.int("divisor")], 1)?;
    if case.step.int("divisor") > Some(1)
        && case.target.structure().is_some_and(|structure| structure.extents().contains(&None))
    {
        case.asserts("takes for granted that its divisor divides a dynamic size");
    }
    let Some(count) = loop_count(case.target) else { return Ok(()) };
    case.positions("dimension", &Vec::from_iter(case.step.int("dimension")), count, "loops")
}

pub(crate) fn interchange(case: &mut Case) -> Verdict {
    let Some(structure) = case.target.structure() else { return Ok(()) };
    let order = case.optional_list("iterator_interchange");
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
    if !case.target.is(ops::LINALG_SOFTMAX) {
        return Ok(());
    }
    let axis = case.target.int("dimension").expect("a softmax has a dimension");
    let row_can_exceed = |least| {
        let mut facts = Facts::default();
        let size = facts.size(case.target.operand(0), axis as usize);
        facts.allow([above(size, least)])
    };
    if !cuts.get(axis as usize).is_some_and(|cut| cut.divides(row_can_exceed)) {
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
    let has_own_body = matches!(case.target.name(), ops::LINALG_GENERIC | ops::LINALG_REDUCE);
    if has_own_body && !is_plain_reduction(case.target, structure) {
        case.unproved("it reorders the terms of a reduction whose body is not one associative op");
    }
}

/// Whether the body of `op` ends, for each output, in one associative op on the accumulator.
pub(super) fn is_plain_reduction(op: Op, structure: &Structure) -> bool {
    let output_count = structure.maps.len() - structure.input_count;
    (0..output_count).all(|output| body::combiner(op, output).is_some())
}

/// Each tile of `op` must read the elements that the whole op reads. [`tile_may_misread`] has the rule.
///
///     affine_map<(i) -> (i floordiv 3)> in tiles of 4;  affine_map<(i) -> (7 - i)> in any tiles
pub(super) fn slices_hold(case: &mut Case, op: Op, structure: &Structure, cuts: &[Cut]) -> Verdict {
    let tile_of = |facts: &mut Facts, dim: usize| {
        let extent = facts.extent(structure, dim);
        cuts.get(dim).unwrap_or(&Cut::Whole).tile(facts, extent)
    };
    for (operand, map) in structure.maps.iter().enumerate() {
        for index in &map.results {
            let mut facts = Facts::default();
            if !tile_may_misread(index, structure.reductions.len(), &mut facts, tile_of) {
                continue;
            }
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
