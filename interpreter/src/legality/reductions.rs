//! Splitting a reduction into partial results.
//!
//! ```text
//! sum of 64 terms      becomes      8 partial sums of 8 terms each, and then the sum of those
//! ```

use super::case::{Case, Verdict};
use super::cut::{Cut, divided};
use super::tiling;
use sched_ir::{Structure, body, ops};

/// The first `linalg.index` on a loop that `is_moved` accepts makes the rewrite illegal.
pub(super) fn indices_survive(case: &Case, is_moved: impl Fn(usize) -> bool, instead: &str) -> Verdict {
    let Some((index, dim)) =
        body::indices(case.target).into_iter().find(|(index, dim)| is_moved(*dim) && !index.result(0).is_unused())
    else {
        return Ok(());
    };
    let why = format!("the body reads the index of loop {dim}, which would then count something else");
    Err(case.illegal(why, instead).with_note(index.place(), "MLIR does not update this"))
}

/// Partial results can be combined only by an op that takes its terms in any order.
fn combines_plainly(case: &Case, structure: &Structure) -> Verdict {
    if tiling::is_plain_reduction(case.target, structure) {
        return Ok(());
    }
    let why = "the body does not end in one associative op on the accumulator, so partial results cannot be combined";
    Err(case
        .illegal(why, "cut the loop with `transform.structured.tile_using_for`, which keeps the order of the terms"))
}

/// MLIR sizes the partial results as if only the reduction were cut, and leaves `linalg.index` as it is.
///
///     tile_reduction_using_for %sum by tile_sizes = [4, 8]    // loop 0 is parallel
pub(crate) fn tile(case: &mut Case) -> Verdict {
    let Some(structure) = case.target.structure() else { return Ok(()) };
    let count = structure.reductions.len();
    let [counts, sizes] =
        ["num_threads", "tile_sizes"].map(|name| case.optional_list(name).into_iter().map(Some).collect::<Vec<_>>());
    case.at_least("a number of threads", &counts, 0)?;
    case.at_least("a tile size", &sizes, 0)?;
    let mut named = case.optional_list("reduction_dims");
    case.positions("reduction_dims", &named, count, "loops")?;
    if let Some(dim) = named.iter().find(|dim| !structure.reductions[**dim as usize]) {
        return Err(
            case.illegal(format!("`reduction_dims` names loop {dim}, which is parallel"), "name only reduction loops")
        );
    }
    if named.is_empty() {
        named = (0..count as i64).filter(|dim| structure.reductions[*dim as usize]).collect();
    }
    let cuts = if counts.is_empty() { Cut::sizes(&sizes) } else { Cut::parts(&counts) };
    if cuts.len() > count || cuts.iter().all(|cut| *cut == Cut::Whole) {
        return Err(case.illegal(
            format!("this needs sizes for at most {count} loops, not all of them 0"),
            "cut a reduction loop",
        ));
    }
    combines_plainly(case, &structure)?;
    let divided = divided(&structure, &cuts);
    let threads = case.step.is(ops::TRANSFORM_STRUCTURED_TILE_REDUCTION_USING_FORALL);
    if let Some(dim) =
        divided.iter().find(|dim| !named.contains(&(**dim as i64)) && (threads || !structure.reductions[**dim]))
    {
        let why = format!("loop {dim} is cut, but is not one of the reduction loops that get partial results");
        return Err(case.illegal(why, format!("use 0 for loop {dim} here, and cut it in a step of its own")));
    }
    indices_survive(case, |dim| divided.contains(&dim), "cut the loop with `transform.structured.tile_using_for`")?;
    tiling::slices_hold(case, case.target, &structure, &cuts)
}

/// One loop becomes two, and those after the new one are renumbered, but the body stays as it is.
///
///     split_reduction %weighted_sum {split_factor = 4}    // the body reads linalg.index 1
pub(crate) fn split(case: &mut Case) -> Verdict {
    let Some(structure) = case.target.structure() else { return Ok(()) };
    case.at_least("`split_factor`", &[case.step.int("split_factor")], 2)?;
    let inserted = case.step.int("insert_split_dimension").unwrap_or(0);
    let result_rank = structure.operands.last().map_or(0, |result| result.ty().shape().len());
    case.positions("insert_split_dimension", &[inserted], result_rank + 1, "places in the result's shape")?;
    let Some(summed) = structure.reductions.iter().position(|reduces| *reduces) else { return Ok(()) };
    combines_plainly(case, &structure)?;
    let scaling = case.flag("use_scaling_algorithm");
    let first_moved = if scaling || case.flag("inner_parallel") { summed } else { summed.min(inserted as usize) };
    indices_survive(case, |dim| dim >= first_moved, "cut the loop with `transform.structured.tile_using_for`")?;
    if scaling && inserted as usize != summed {
        let why = format!(
            "the scaling algorithm puts the new axis where the reduction loop is, at {summed}, not at {inserted}"
        );
        return Err(
            case.illegal(why, format!("use `insert_split_dimension = {summed}`, or drop `use_scaling_algorithm`"))
        );
    }
    match structure.maps.iter().flat_map(|map| &map.results).find(|index| index.as_input().is_none()) {
        Some(index) if !scaling => {
            let why = format!(
                "an operand is indexed by `{index}`, but the split reshapes operands as if each axis had one loop"
            );
            Err(case.illegal(why, "use `transform.structured.tile_reduction_using_for`"))
        }
        _ => Ok(()),
    }
}
