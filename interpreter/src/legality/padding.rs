//! Rewrites that run an op on more elements than it has: pad, pack and promote.
//!
//! ```text
//! linalg.matmul on 5 rows      becomes      tensor.pad to 8 rows;  linalg.matmul on 8 rows;  a slice of the first 5
//! ```

use super::case::{Case, Verdict};
use super::cut::longest;
use super::reductions::indices_survive;
use super::tiling::terms_commute;
use super::vectorize::fits;
use sched_ir::body::{DIVISIONS, Known};
use sched_ir::facts::{Facts, Form, above, at_least};
use sched_ir::{Attr, Op, Packing, Pad, Structure, Type, Value, axis_of_loop, body, ops};

fn zero(ty: Type) -> Option<Attr> {
    match ty.element() {
        element if element.is_float() => Some(Attr::float(element, 0.0)),
        element if element.bits().is_some() => Some(Attr::int(element, 0)),
        // The two parts of a complex number.
        _ => Some(Attr::array(&[Attr::int(Type::int(64), 0); 2])),
    }
}

/// The extra iterations of loop `dim`, in which the operands hold `values` where those are known, must
/// leave the results as they are and must not trap.
///
///     pad %sum_of_exponentials {padding_dimensions = [1]}    // adds exp(0) for each padded element
fn harmless(case: &mut Case, structure: &Structure, dim: usize, values: &[Option<Attr>]) -> Verdict {
    let (op, body) = (case.target, case.target.body().expect("a structured op has a body"));
    let known = body::propagate(op, values);
    for inner in body.ops() {
        if DIVISIONS.contains(&inner.name())
            && matches!(known(inner.operand(1)), Known::Constant(divisor) if body::is_zero(divisor))
        {
            let error = case.illegal(
                format!("the padding of loop {dim} would make the body divide by zero"),
                "pad the divisor with 1, or mask with `transform.structured.vectorize`",
            );
            return Err(error.with_note(inner.place(), "here"));
        }
        let reads_index = |value: &Value| {
            body::depends_on(op, *value, |value| {
                value.def_named(ops::LINALG_INDEX).is_some_and(|index| index.int("dim") == Some(dim as i64))
            })
        };
        if matches!(inner.name(), ops::TENSOR_EXTRACT | ops::MEMREF_LOAD) && inner.operands().iter().any(reads_index) {
            let error = case.illegal(
                format!("the body reads at the index of loop {dim}, which the padding takes out of bounds"),
                "peel the loop instead of padding it",
            );
            return Err(error.with_note(inner.place(), "here"));
        }
    }
    for (output, yielded) in body.yielded().into_iter().enumerate() {
        let position = structure.input_count + output;
        let is_dropped = axis_of_loop(&structure.maps[position], dim).is_some();
        if is_dropped || known(yielded) == Known::Same(body.args()[position]) {
            continue;
        }
        let Some((combine, Known::Constant(term))) =
            body::combiner(op, output).map(|(combine, term)| (combine, known(term)))
        else {
            case.unproved(format_args!("the padding of the reduction loop {dim} may add to the result"));
            continue;
        };
        let neutral = body::neutral(combine.name(), term.ty()).expect("a combiner has a neutral value").to_string();
        let why = format!(
            "each padded element of the reduction loop {dim} puts `{term}` into the `{}`, which changes the result",
            combine.name()
        );
        let instead = format!(
            "choose padding values that make the term `{}`, use sizes that divide the loop, or mask with `transform.structured.vectorize`",
            neutral.replace("-0.0", "0.0")
        );
        return Err(case.illegal(why, instead).with_note(combine.place(), "the terms are combined here"));
    }
    Ok(())
}

/// Whether a loop may be shorter than its bound rounded up to `multiple`.
fn may_grow(structure: &Structure, dim: usize, multiple: Option<i64>) -> bool {
    let mut facts = Facts::default();
    let extent = facts.extent(structure, dim);
    let padded =
        facts.maximum(&extent).zip(multiple).map(|(most, multiple)| (most + multiple - 1) / multiple * multiple);
    padded.is_none_or(|padded| facts.allow([above(padded, extent)]))
}

/// Whether `size` may leave a remainder under `divisor`.
fn may_be_ragged(mut facts: Facts, size: Form, divisor: Option<i64>) -> bool {
    divisor.is_none_or(|divisor| {
        let remainder = facts.modulo(size, divisor.into());
        facts.allow([at_least(remainder, 1)])
    })
}

/// The value that the step pads each operand with, for the operands that have an axis of just this loop.
fn given_values(case: &Case, structure: &Structure, dim: usize) -> Vec<Option<Attr>> {
    let given = case.step.attr("padding_values").and_then(Attr::as_list).unwrap_or_default();
    let value = |position: usize, operand: Value| match given.get(position) {
        _ if given.is_empty() => zero(operand.ty()),
        Some(text) if text.as_str().is_some() => Attr::parse_as(text.as_str()?, operand.ty().element()),
        value => value.copied().filter(|value| value.ty() == operand.ty().element() || value.as_list().is_some()),
    };
    let mut values = Vec::new();
    for (position, (operand, map)) in structure.operands.iter().zip(&structure.maps).enumerate() {
        values.push(if axis_of_loop(map, dim).is_some() { value(position, *operand) } else { None });
    }
    values
}

/// MLIR drops a pad of a slice of a tensor that was padded before, even if an op has since written to the padding.
fn reuses_written_padding(operand: Value) -> bool {
    let Some(source) = operand.def_named(ops::TENSOR_EXTRACT_SLICE).map(|slice| slice.operand(0)) else { return false };
    let mut origins =
        std::iter::successors(Some(source), |value| value.def()?.structure().and(value.initial())).skip(1);
    origins.any(|origin| origin.def_named(ops::TENSOR_PAD).is_some())
}

pub(crate) fn pad(case: &mut Case) -> Verdict {
    let Some(structure) = case.target.structure() else { return Ok(()) };
    let dims = case.optional_list("padding_dimensions");
    let multiples = case.numbers("static_pad_to_multiple_of");
    case.positions("padding_dimensions", &dims, structure.reductions.len(), "loops")?;
    case.at_least("an entry of `pad_to_multiple_of`", &multiples, 1)?;
    for (position, dim) in dims.into_iter().map(|dim| dim as usize).enumerate() {
        let multiple = multiples.get(position).copied().unwrap_or(Some(1));
        let mut facts = Facts::default();
        let extent = facts.extent(&structure, dim);
        // Without a bound, a size is only rounded up.
        let unbounded = case.flag("use_prescribed_tensor_shapes") || facts.maximum(&extent).is_none();
        let grows =
            if unbounded { may_be_ragged(facts, extent, multiple) } else { may_grow(&structure, dim, multiple) };
        if !grows {
            continue;
        }
        let mut values = given_values(case, &structure, dim);
        for (value, operand) in values.iter_mut().zip(&structure.operands) {
            if reuses_written_padding(*operand) {
                *value = None;
            }
        }
        harmless(case, &structure, dim, &values)?;
    }
    Ok(())
}

pub(crate) fn pad_tiling_interface(case: &mut Case) -> Verdict {
    let Some(structure) = case.target.structure() else { return Ok(()) };
    let (sizes, count) = (case.numbers("static_padding_sizes"), structure.reductions.len());
    case.at_least("a padding size", &sizes, 0)?;
    if sizes.len() > count {
        return Err(case.illegal(
            format!("there are {} sizes, but the op has {count} loops", sizes.len()),
            "give at most one for each loop",
        ));
    }
    for (dim, size) in sizes.into_iter().enumerate().filter(|(_, size)| *size != Some(0)) {
        let mut facts = Facts::default();
        let extent = facts.extent(&structure, dim);
        let grows = match size {
            Some(size) if !case.flag("pad_to_multiple_of") => {
                fits(case, &facts, &extent, size.into(), &format!("loop {dim}"), "padding size")?;
                facts.allow([above(size, extent)])
            }
            _ => may_be_ragged(facts, extent, size),
        };
        if grows {
            harmless(case, &structure, dim, &given_values(case, &structure, dim))?;
        }
    }
    Ok(())
}

/// Packing pads with zeros and splits loops, but leaves the body as it is. Which loops `pack_greedily`
/// packs is its own choice, so the packed op is what gets checked.
pub(crate) fn pack(case: &mut Case) -> Verdict {
    for list in case.lists {
        case.at_least("a packed size", &case.numbers(list.attribute), 0)?;
    }
    let old_operands = case.target.operands();
    case.afterwards = Some(Box::new(move |case| packed(case, &old_operands)));
    Ok(())
}

/// Checks the op that packing has made of one with `old_operands`.
fn packed(case: &mut Case, old_operands: &[Value]) -> Verdict {
    let structure = case.target.structure().expect("the second look is at a structured op");
    // The tiles of one reduction loop move inside all the others.
    if structure.reductions.iter().filter(|reduces| **reduces).count() > 2 {
        terms_commute(case, &structure);
    }
    // For each loop, this has the value that each operand is padded with along it.
    let mut padding = vec![vec![None; structure.operands.len()]; structure.reductions.len()];
    for (position, operand) in structure.operands.iter().enumerate() {
        if old_operands.contains(operand) {
            continue;
        }
        let Some(pack) = operand.def_named(ops::LINALG_PACK).and_then(Packing::of) else { continue };
        let source = pack.op().operand(0);
        for (axis, size) in pack.tiled_axes().into_iter().zip(pack.tile_sizes()) {
            let Some(dim) = structure.maps[position].results[axis].as_input() else { continue };
            if size.constant() != Some(1) {
                let instead = "leave that loop unpacked, or cut it with `transform.structured.tile_using_for`";
                indices_survive(case, |other| other == dim, instead)?;
            }
            let mut facts = Facts::default();
            let length = facts.size(source, axis);
            if may_be_ragged(facts, length, size.constant()) {
                padding[dim][position] = zero(source.ty());
            }
        }
    }
    for (dim, values) in padding.iter().enumerate() {
        if values.iter().any(Option::is_some) {
            harmless(case, &structure, dim, values)?;
        }
    }
    Ok(())
}

pub(crate) fn pack_transpose(case: &mut Case) -> Verdict {
    let tile_rank = Packing::of(case.target).map_or(0, |packing| packing.tiled_axes().len());
    if tile_rank == 0 {
        return Ok(());
    }
    // The packed tensor is the destination of a pack, and the source of an unpack.
    let packed = case.target.operand(if case.target.is(ops::LINALG_PACK) { 1 } else { 0 });
    let outer_rank = packed.ty().shape().len() - tile_rank;
    case.permutation("outer_perm", &case.optional_list("outer_perm"), outer_rank, "outer axes")?;
    case.permutation("inner_perm", &case.optional_list("inner_perm"), tile_rank, "tile axes")
}

/// A full tile buffer is filled up with zeros, and the op then runs over all of it.
pub(crate) fn promote(case: &mut Case) -> Verdict {
    let Some(structure) = case.target.structure() else { return Ok(()) };
    let (promoted, flags) = (case.optional_list("operands_to_promote"), case.optional_list("use_full_tile_buffers"));
    case.positions("operands_to_promote", &promoted, structure.operands.len(), "operands")?;
    if case.step.int("alignment").is_some_and(|alignment| alignment <= 0 || alignment.count_ones() != 1) {
        return Err(case.illegal("the alignment is not a power of two", "use one such as 64"));
    }
    let is_full = |position: usize| {
        let chosen = (promoted.is_empty() || promoted.contains(&(position as i64)))
            && structure.operands[position].def_named(ops::MEMREF_SUBVIEW).is_some();
        chosen && flags.get(position).map_or(case.flag("use_full_tiles_by_default"), |flag| *flag != 0)
    };
    let full: Vec<_> = (0..structure.operands.len()).map(is_full).collect();
    if case.flag("use_original_subview_size") || case.step.attr("mapping").is_some() {
        return Ok(());
    }
    for dim in (0..structure.reductions.len()).filter(|dim| longest(&structure, *dim).is_some()) {
        let users: Vec<_> = (0..full.len()).filter(|position| structure.maps[*position].uses(dim)).collect();
        if !users.iter().any(|position| full[*position]) || !may_grow(&structure, dim, Some(1)) {
            continue;
        }
        if let Some(position) = users.iter().find(|position| !full[**position]) {
            let why = format!(
                "in a partial tile of loop {dim}, operand {position} would be shorter than the operands with full tile buffers"
            );
            return Err(case.illegal(why, "give full tile buffers to all operands of that loop, or to none"));
        }
        harmless(case, &structure, dim, &given_values(case, &structure, dim))?;
    }
    Ok(())
}

/// An accumulator that is hoisted with its pad is cut out of the padded tile at its offset in the whole tensor.
///
///     hoist_pad %pad_of_result by 1 loops    // out of the k loop, inside a loop over rows
pub(crate) fn hoist(case: &mut Case) -> Verdict {
    let Some(pad) = Pad::of(case.target) else { return Ok(()) };
    case.permutation("transpose", &case.optional_list("transpose"), pad.source().ty().shape().len(), "axes")?;
    let loops: Vec<_> = pad.op().ancestors().take_while(|op| op.is(ops::SCF_FOR)).collect();
    let Some(wanted) = case.step.int("num_loops") else { return Ok(()) };
    let Some(left) = usize::try_from(wanted).ok().and_then(|wanted| loops.get(..wanted)) else {
        return Err(case.illegal(
            format!("the pad cannot be hoisted by {wanted} loops: it is in {}", loops.len()),
            format!("use 0 to {}", loops.len()),
        ));
    };
    let carried = |slice: &Op| {
        slice.operand(0).def().is_none() && left.iter().any(|outer| outer.body() == Some(slice.operand(0).block()))
    };
    let Some(slice) = pad.source().def_named(ops::TENSOR_EXTRACT_SLICE).filter(carried) else { return Ok(()) };
    if slice.slice_ranges().iter().all(|[offset, ..]| offset.constant() == Some(0)) {
        return Ok(());
    }
    let why = "this pads a slice of the tensor that the loop carries, which MLIR would read back from the wrong offset";
    Err(case.illegal(why, "tile the parallel loops first, pad the result there, and tile the reduction afterwards"))
}
