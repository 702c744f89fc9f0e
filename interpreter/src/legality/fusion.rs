//! Moving producers into the loops of their users.
//!
//! ```text
//! %p = producer;  scf.for { user(slice of %p) }      becomes      scf.for { user(producer on that slice) }
//! ```

use super::case::{Case, Verdict};
use super::cut::{Cut, divided};
use super::tiling;
use sched_ir::body::{depends_on, reads_operand};
use sched_ir::facts::{Facts, above, at_least};
use sched_ir::{Mixed, Op, Structure, Trait, Value, axis_of_loop, ops};
use std::iter::successors;

/// Whether MLIR can compute a slice of this op's result on its own.
fn is_fusable(op: Op) -> bool {
    op.has(Trait::Tileable) && !op.is(ops::LINALG_SOFTMAX)
}

/// The cuts of a producer's loops that give these cuts of one result's axes.
fn cuts_for(structure: &Structure, result: usize, axes: &[Cut]) -> Vec<Cut> {
    let map = &structure.maps[structure.input_count + result];
    let cut = |dim| axis_of_loop(map, dim).map_or(Cut::Whole, |axis| axes[axis]);
    (0..structure.reductions.len()).map(cut).collect()
}

/// The producer of an initial value runs again in every step of a reduction loop, and wipes the sum.
///
///     fuse %matmul tile_sizes [4, 4, 8]    // outs(%zeros), where %zeros = linalg.fill
pub(crate) fn fuse(case: &mut Case) -> Verdict {
    let sizes = case.numbers("static_tile_sizes");
    let order = case.numbers("static_tile_interchange");
    case.at_least("a tile size", &sizes, 0)?;
    let cuts = Cut::sizes(&sizes);
    tiling::tile(case, &cuts, &order.into_iter().flatten().collect::<Vec<_>>(), case.flag("use_forall"))?;
    if case.target.results().is_empty() {
        return Err(case.illegal(
            "this op works on memrefs, which have no producers to fuse",
            "use `transform.structured.tile_using_for`",
        ));
    }
    let Some(structure) = case.target.structure() else {
        return producers_tile(case, case.target, &[], &mut Vec::new());
    };
    for (initial, map) in structure.operands.iter().zip(&structure.maps).skip(structure.input_count) {
        let Some(producer) = initial.def().filter(|producer| is_fusable(*producer)) else { continue };
        let is_written = |dim| axis_of_loop(map, dim).is_some();
        let others: Vec<_> =
            (0..).zip(&cuts).map(|(dim, cut)| if is_written(dim) { Cut::Whole } else { *cut }).collect();
        if let Some(dim) = divided(&structure, &others).first() {
            let why = format!(
                "the initial value would be fused into the reduction loop {dim}, and wipe the result in each step"
            );
            let instead =
                format!("use size 0 for loop {dim} here, then cut it with `transform.structured.tile_using_for`");
            return Err(case.illegal(why, instead).with_note(producer.place(), "this makes the initial value"));
        }
    }
    producers_tile(case, case.target, &cuts, &mut Vec::new())
}

/// Checks every producer that tiling `user` in this way pulls in.
fn producers_tile(case: &mut Case, user: Op, cuts: &[Cut], seen: &mut Vec<(Value, Vec<Cut>)>) -> Verdict {
    let maps = user.structure().map(|structure| structure.maps);
    for (position, operand) in user.operands().into_iter().enumerate() {
        let Some(producer) = operand.def().filter(|producer| is_fusable(*producer)) else { continue };
        let cut = |dim: usize| cuts.get(dim).copied().unwrap_or(Cut::Whole);
        let along = |axis: usize| match maps.as_ref().map(|maps| &maps[position].results[axis]) {
            Some(index) if (0..cuts.len()).all(|dim| !index.uses(dim) || cut(dim) == Cut::Whole) => Cut::Whole,
            index => index.and_then(|index| index.as_input()).map_or(Cut::Unknown, cut),
        };
        let axes: Vec<_> = (0..operand.ty().shape().len()).map(along).collect();
        if seen.contains(&(operand, axes.clone())) {
            continue;
        }
        let mut own = Vec::new();
        if let Some(structure) = producer.structure() {
            own = cuts_for(&structure, operand.position(), &axes);
            tiling::slices_hold(case, producer, &structure, &own)?;
        }
        seen.push((operand, axes));
        producers_tile(case, producer, &own, seen)?;
    }
    Ok(())
}

pub(crate) fn into_containing_op(case: &mut Case) -> Verdict {
    let (producer, [container]) = (case.target, &case.ops(1)[..]) else { return Ok(()) };
    if !producer.has(Trait::Pure) {
        case.unproved("the producer touches memory, and would do so in every iteration");
    }
    if !is_fusable(producer) {
        return Ok(());
    }
    let is_after_loop = |user: Op| {
        let beside = container.block().and_then(|block| user.ancestor_in(block));
        beside.is_some_and(|beside| beside != *container && container.is_before(beside))
    };
    for result in producer.results() {
        let uses = result.uses();
        let users = || uses.iter().map(|(user, _)| *user);
        for slice in users().filter(|user| user.is(ops::TENSOR_EXTRACT_SLICE) && container.contains(*user)) {
            fused_slice(case, result, slice)?;
            keeps_its_own_initial_values(case, slice)?;
            if producer.is(ops::LINALG_GENERIC) && users().any(is_after_loop) {
                yields_whole_result(case, *container, slice)?;
            }
        }
        if let Some((_, position)) = uses.iter().find(|(user, _)| user == container) {
            as_initial_value(case, result, *container, *position)?;
        }
    }
    Ok(())
}

/// MLIR computes the producer on the slice's offsets and sizes, and ignores its strides.
fn fused_slice(case: &mut Case, result: Value, slice: Op) -> Verdict {
    let ranges = slice.slice_ranges();
    if ranges.iter().any(|[_, size, stride]| stride.constant() != Some(1) && size.constant() != Some(1)) {
        let error = case.illegal(
            "the loop reads the producer with a stride, which fusion would drop",
            "slice with stride 1, and put the stride in the user's indexing map",
        );
        return Err(error.with_note(slice.place(), "this is the slice"));
    }
    let Some(structure) = case.target.structure() else { return Ok(()) };
    let axes: Vec<_> = ranges.iter().map(|[offset, size, _]| Cut::Slice(*offset, *size)).collect();
    tiling::slices_hold(case, case.target, &structure, &cuts_for(&structure, result.position(), &axes))
}

/// The slices that a loop's body writes into one of the tensors that it carries.
fn insertions(carried: Value) -> Vec<Op> {
    let is_destination = |(user, position): &(Op, usize)| {
        matches!(user.name(), ops::TENSOR_INSERT_SLICE | ops::TENSOR_PARALLEL_INSERT_SLICE) && *position == 1
    };
    carried.uses().into_iter().filter(is_destination).map(|(user, _)| user).collect()
}

/// If the producer starts from the same tensor as the loop, MLIR makes it start from what the loop has
/// written so far. That is harmless only where it reads just the slice that this iteration is the first to write.
///
///     %p = linalg.matmul outs(%c);  scf.for iter_args(%c) { transpose(slice of %p) into %c }
fn keeps_its_own_initial_values(case: &mut Case, slice: Op) -> Verdict {
    let (Some(structure), Some(body)) = (case.target.structure(), slice.block()) else { return Ok(()) };
    let variables: Vec<_> = body.args().into_iter().filter(|argument| argument.initial().is_none()).collect();
    let is_own_slice = |insertion: &Op| {
        variables.iter().all(|variable| moves_with(*insertion, *variable))
            && same_ranges(&insertion.slice_ranges(), &slice.slice_ranges())
    };
    for (position, &initial) in structure.operands.iter().enumerate().skip(structure.input_count) {
        if !reads_operand(case.target, position) {
            continue;
        }
        let Some(carried) = body.args().into_iter().rfind(|carried| starts_from(*carried, initial)) else { continue };
        let written = insertions(carried);
        if written.is_empty() || !written.iter().all(is_own_slice) || carried.initial() != Some(initial) {
            let why = "the producer and the loop start from the same tensor, so MLIR would make the producer read what the loop has already overwritten";
            let error = case.illegal(
                why,
                "give the loop's op a `tensor.empty` of its own, or fuse with `transform.structured.fuse`",
            );
            return Err(error.with_note(slice.place(), "this is the slice that would be fused"));
        }
    }
    Ok(())
}

/// Whether a value that a loop carries starts as `initial`, directly or through the loops around that one.
fn starts_from(carried: Value, initial: Value) -> bool {
    let outer_start = |start: &Value| if start.def().is_none() { start.initial() } else { None };
    successors(carried.initial(), outer_start).any(|start| start == initial)
}

/// Whether any offset of a slice op depends on the variable of a loop.
fn moves_with(slice: Op, variable: Value) -> bool {
    let root = slice.ancestors().last().unwrap_or(slice);
    slice.slice_ranges().iter().any(|[offset, ..]| match offset {
        Mixed::Dynamic(offset) => depends_on(root, *offset, |value| value == variable),
        Mixed::Static(_) => false,
    })
}

/// Whether two slices are certain to have the same offsets, sizes and strides.
fn same_ranges(a: &[[Mixed; 3]], b: &[[Mixed; 3]]) -> bool {
    let same = |(a, b): (&Mixed, &Mixed)| {
        if a == b {
            return true;
        }
        let mut facts = Facts::default();
        let (a, b) = (facts.mixed(*a), facts.mixed(*b));
        !facts.allow([above(&a, &b)]) && !facts.allow([above(&b, &a)])
    };
    a.len() == b.len() && a.iter().flatten().zip(b.iter().flatten()).all(same)
}

/// For users after the loop, MLIR puts the producer's result together from the fused slices.
fn yields_whole_result(case: &Case, container: Op, slice: Op) -> Verdict {
    let problem = if !container.is(ops::SCF_FORALL) {
        "MLIR can hand it on only from an `scf.forall`"
    } else if slice.parent() != Some(container) {
        "MLIR cannot hand it on from a nested loop"
    } else if misses_elements(container, slice, slice.operand(0)) {
        "the loop computes only part of it"
    } else {
        return Ok(());
    };
    let why = format!("the producer's result is also used after the loop, and {problem}");
    Err(case.illegal(why, "fuse with `transform.structured.fuse`, which keeps the producer for its other users"))
}

/// MLIR computes the producer in place of the first slice that the loop takes, and starts the loop without it.
fn as_initial_value(case: &mut Case, result: Value, container: Op, position: usize) -> Verdict {
    if !container.is(ops::SCF_FORALL) {
        let why = format!(
            "the producer is the initial value of an `{}`, and MLIR fuses initial values only into an `scf.forall`",
            container.name()
        );
        return Err(
            case.illegal(why, "tile with `transform.structured.fuse`, which takes the initial value in as well")
        );
    }
    let arguments = container.body().expect("a loop has a body").args();
    let carried = arguments[arguments.len() - (container.operands().len() - position)];
    let (written, mut readers) = (insertions(carried), carried.users());
    readers.retain(|user| !written.contains(user));
    let Some(first) = readers.iter().copied().find(|user| user.is(ops::TENSOR_EXTRACT_SLICE)) else { return Ok(()) };
    fused_slice(case, result, first)?;
    let only_overwritten = |reader: &Op| {
        reader.is(ops::TENSOR_EXTRACT_SLICE)
            && reader
                .result(0)
                .uses()
                .into_iter()
                .all(|(user, at)| user.structure().is_some() && !reads_operand(user, at))
    };
    let problem = if readers.iter().any(|reader| *reader != first && !only_overwritten(reader)) {
        "reads it in several places, of which only one would get the producer"
    } else if let [insertion] = written[..]
        && misses_elements(container, insertion, carried)
    {
        "overwrites only part of it, and the rest would lose its value"
    } else {
        return Ok(());
    };
    Err(case.illegal(
        format!("the producer is the loop's initial value, but the loop {problem}"),
        "leave the producer before the loop",
    ))
}

/// Whether it is certain that the slices of all iterations together leave out some of `whole`.
fn misses_elements(container: Op, slice: Op, whole: Value) -> bool {
    let ranges = slice.slice_ranges();
    let volume = |sizes: Vec<Option<i64>>| sizes.into_iter().try_fold(1_i64, |volume, size| volume.checked_mul(size?));
    let covered = volume(ranges.iter().map(|[_, size, _]| size.constant()).chain([container.trip_count()]).collect());
    let total = volume(whole.ty().shape());
    match covered.zip(total) {
        Some((covered, total)) if covered < total => return true,
        // The iterations of a parallel loop never write one element twice.
        Some(_) if slice.is(ops::TENSOR_PARALLEL_INSERT_SLICE) => return false,
        _ => {}
    }
    ranges.iter().enumerate().any(|(axis, [offset, size, _])| {
        let mut facts = Facts::default();
        let (offset, size, end) = (facts.mixed(*offset), facts.mixed(*size), facts.size(whole, axis));
        !facts.allow([at_least(0, &offset)]) || !facts.allow([at_least(offset + size, end)])
    })
}
