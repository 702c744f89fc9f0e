//! Turning ops into vector ops.
//!
//! ```text
//! linalg.add on 8 elements      becomes      two vector.transfer_read;  arith.addf on vector<8xf32>;  vector.transfer_write
//! ```

use super::case::{Case, Verdict};
use super::masks;
use sched_ir::facts::{Facts, Form, UNBOUNDED, above, at_least};
use sched_ir::{Diagnostic, Mixed, Op, Pad, Structure, Trait, Value, body, ops};

/// A size that is only an upper bound must cover the real one, or the rest is never computed.
/// Where the real one comes from the function's arguments, the author vouches for it.
///
///     tile_sizes [5, 0, 0], then vector_sizes [4, 10, 14]
pub(super) fn fits(case: &mut Case, facts: &Facts, real: &Form, given: Form, what: &str, kind: &str) -> Verdict {
    if !facts.allow([above(real, &given)]) {
        return Ok(());
    }
    let least = facts.minimum_from(&given, 0).unwrap_or(0);
    match facts.maximum(real) {
        Some(most) => case.found(
            facts,
            format!("{what} can be {most} long, but its {kind} is {least}, so the rest would be dropped"),
            format!("use {most} or more, or tile it smaller first"),
        )?,
        None if facts.arguments.is_empty() => {
            case.unproved(format_args!("no bound is known for {what}, which must not exceed its {kind}"))
        }
        None => case.assumes(facts, real, 1..=least),
    }
    Ok(())
}

/// What one entry of `vector_sizes` must cover.
enum Covered<'a> {
    Loop(&'a Structure, usize),
    Axis(Value, usize),
}

/// What each vector size covers, if MLIR can vectorize such an op.
fn covered_by_sizes(op: Op, structure: Option<&Structure>) -> Option<Vec<Covered<'_>>> {
    if let Some(structure) = structure {
        return Some((0..structure.reductions.len()).map(|dim| Covered::Loop(structure, dim)).collect());
    }
    let shaped = match op.name() {
        ops::TENSOR_PAD => op.result(0),
        ops::LINALG_PACK => op.operand(1),
        ops::LINALG_UNPACK | ops::TENSOR_INSERT_SLICE => op.operand(0),
        _ => return None,
    };
    let source_rank = op.operand(0).ty().shape().len();
    Some((0..source_rank).map(|axis| Covered::Axis(shaped, axis)).collect())
}

/// Checks `transform.structured.vectorize`.
pub(crate) fn one(case: &mut Case) -> Verdict {
    let (op, sizes) = (case.target, case.numbers("static_vector_sizes"));
    case.at_least("a vector size", &sizes, 1)?;
    let structure = op.structure();
    let Some(covered) = covered_by_sizes(op, structure.as_ref()) else { return Ok(()) };
    if !sizes.is_empty() && sizes.len() != covered.len() {
        return Err(case.illegal(
            format!("there are {} vector sizes, but the op needs {}", sizes.len(), covered.len()),
            format!("give one for each {}", if structure.is_some() { "loop" } else { "axis" }),
        ));
    }
    // The flags are printed as in `array<i1: true, false>`.
    let scalable = case.step.attr("scalable_sizes").map_or_default(|flags| flags.to_string());
    let scalable: Vec<_> = scalable.split([':', ',']).skip(1).map(|flag| flag.contains("true")).collect();
    for (position, (size, covered)) in sizes.into_iter().zip(covered).enumerate() {
        if let Some(size) = size {
            size_covers(case, size, scalable.get(position) == Some(&true), covered)?;
        }
    }
    match structure {
        Some(structure) => {
            doubt_lookups(case, op);
            structured(case, op, &structure)
        }
        None if op.is(ops::TENSOR_INSERT_SLICE) => insertion_stays_in_place(case, op),
        None => source_of_pad_stays_in_place(case),
    }
}

/// A vector size must reach the end of its loop or axis. Without masks, it must also not reach beyond.
fn size_covers(case: &mut Case, size: i64, is_scalable: bool, covered: Covered) -> Verdict {
    let mut facts = Facts::default();
    let (real, what) = match covered {
        Covered::Loop(structure, dim) => (facts.extent(structure, dim), format!("loop {dim}")),
        Covered::Axis(shaped, axis) => (facts.size(shaped, axis), format!("axis {axis}")),
    };
    let given = if is_scalable { facts.vector_scale() * size } else { size.into() };
    if given.as_constant().is_none() && facts.inexact {
        case.asserts("takes for granted that a scalable size covers its loop");
        return Ok(());
    }
    fits(case, &facts, &real, given.clone(), &what, "vector size")?;
    let is_unmasked = case.flag("assume_dynamic_dims_match_vec_sizes") && real.as_constant().is_none();
    if !is_unmasked || !facts.allow([above(given, &real)]) {
        return Ok(());
    }
    if facts.allow([at_least(&real, UNBOUNDED)]) || !facts.arguments.is_empty() {
        case.assumes(&facts, &real, size..=size);
        return Ok(());
    }
    let why = format!("{what} can be shorter than {size}, so the vectors would reach past its end");
    case.found(&facts, why, "drop `assume_dynamic_dims_match_vec_sizes`, or peel the loop")
}

/// Checks `transform.structured.vectorize_children_and_apply_patterns`.
pub(crate) fn children(case: &mut Case) -> Verdict {
    masks::survive_folding(case)?;
    for op in case.target.walk() {
        if let Some(structure) = op.structure() {
            doubt_lookups(case, op);
            if obstacle(op, &structure, false).is_none() {
                structured(case, op, &structure)?;
            }
        } else if op.is(ops::TENSOR_INSERT_SLICE) && op.operand(0).ty().static_shape().is_some() {
            insertion_stays_in_place(case, op)?;
        } else if Pad::of(op).is_some_and(|pad| pad.low().iter().any(|low| !matches!(low, Mixed::Static(0)))) {
            case.unproved("a pad has low padding, which vectorizing may drop");
        } else if op.is(ops::MEMREF_COPY) {
            case.unproved("MLIR forwards a `memref.copy` to the transfers beside it, whatever lies between them");
        }
    }
    Ok(())
}

/// MLIR guesses from the look of an index whether a lookup reads neighbouring elements.
///
///     tensor.extract %table[%i, %j + %j]      // is read as %table[%i, %j]
fn doubt_lookups(case: &mut Case, op: Op) {
    let varies = |index: &Value| {
        body::depends_on(op, *index, |value| {
            value.def_named(ops::LINALG_INDEX).is_some() || value.def().is_none() && Some(value.block()) == op.body()
        })
    };
    if op.find_all(ops::TENSOR_EXTRACT).iter().any(|lookup| lookup.operands()[1..].iter().any(varies)) {
        case.unproved("MLIR may take the indices of a `tensor.extract` for neighbours when they are not");
    }
}

/// MLIR writes the source of an insertion along the last axes of its destination, and without strides.
fn insertion_stays_in_place(case: &mut Case, op: Op) -> Verdict {
    let ranges = op.slice_ranges();
    if ranges.iter().any(|[_, size, stride]| stride.constant() != Some(1) && size.constant() != Some(1)) {
        let error = case.illegal("the insertion has strides, which vectorizing would drop", "leave it as it is");
        return Err(if op == case.target { error } else { error.with_note(op.place(), "this is the insertion") });
    }
    let dropped = ranges.len() - op.operand(0).ty().shape().len();
    if ranges[..dropped].iter().any(|[_, size, _]| size.constant() != Some(1)) {
        case.unproved("an insertion adds axes that are not the first ones");
    }
    Ok(())
}

/// MLIR writes the source of a pad at the start of the result.
fn source_of_pad_stays_in_place(case: &Case) -> Verdict {
    let Some(pad) = Pad::of(case.target) else { return Ok(()) };
    let (low, shape) = (pad.low(), pad.op().result(0).ty().shape());
    // On an axis of size one the source is either all of it or empty.
    let is_shifted = |axis: &usize| low[*axis].constant() != Some(0) && shape[*axis] != Some(1);
    let Some(axis) = (0..low.len()).find(is_shifted) else { return Ok(()) };
    let why = format!("the pad has low padding on axis {axis}, which vectorizing would drop");
    Err(case.illegal(why, "apply `transform.apply_patterns.linalg.decompose_pad` first, and vectorize the fill"))
}

/// The vector ops that MLIR makes of the body of a structured op must keep its casts, and count each term in full.
fn structured(case: &mut Case, op: Op, structure: &Structure) -> Verdict {
    let body = op.body().expect("a structured op has a body");
    let refuse =
        |case: &Case, why: &str, at: Op, instead: &str| Err(case.illegal(why, instead).with_note(at.place(), "here"));
    if case.flag("create_named_contraction") && structure.reductions.contains(&true) && !op.is(ops::LINALG_GENERIC) {
        let is_lost = |inner: &Op| {
            inner.operands().len() == 1
                && !matches!(inner.name(), ops::ARITH_EXTF | ops::ARITH_EXTSI | ops::LINALG_YIELD)
        };
        if let Some(cast) = body.ops().into_iter().find(is_lost) {
            let why = format!(
                "`vector.contract` only widens with the sign, so the `{}` of the inputs would be lost",
                cast.name()
            );
            return refuse(case, &why, op, "drop `create_named_contraction`");
        }
    }
    // A term that no vector goes into is added once, not once for each step.
    let is_vector = |value: Value| {
        value.def().is_none() && value.block() == body && structure.operands[value.position()].ty() != value.ty()
    };
    let repeats =
        (0..structure.reductions.len()).any(|dim| structure.reductions[dim] && structure.extents()[dim] != Some(1));
    if !repeats {
        return Ok(());
    }
    for (combine, term) in (0..body.yielded().len()).filter_map(|output| body::combiner(op, output)) {
        let idempotent = ["max", "min", "and", "arith.or"].iter().any(|stem| combine.name().contains(stem));
        if !body::depends_on(op, term, is_vector)
            && (!idempotent || body::depends_on(op, term, |value| value.def_named(ops::LINALG_INDEX).is_some()))
        {
            let why = "the term of this reduction comes from no shaped input, so MLIR would combine it once instead of in every step";
            return refuse(case, why, combine, "tile the reduction loops by 1 first");
        }
    }
    Ok(())
}

/// Why MLIR cannot vectorize a structured op, and what to do about it.
fn obstacle(op: Op, structure: &Structure, has_sizes: bool) -> Option<(String, &'static str)> {
    let body = op.body()?;
    let compound = structure
        .maps
        .iter()
        .flat_map(|map| &map.results)
        .find(|index| index.as_input().is_none() && index.to_string() != "0");
    let is_lanewise = |inner: &Op| {
        inner.has(Trait::Pure)
            && inner.blocks().is_empty()
            && (matches!(inner.dialect(), "arith" | "math" | "affine") || inner.is(ops::LINALG_INDEX))
    };
    let reduces = structure.reductions.contains(&true);
    if let Some(index) = compound {
        let instead = "only 1-D convolutions and poolings vectorize as they are: tile one spatial loop and its window by 1, then use \
            `transform.structured.decompose`; or tile all window loops by 1, generalize, and fold the unit dimensions";
        Some((format!("it indexes an operand by `{index}`, which is not one loop"), instead))
    } else if !has_sizes && let Some(dim) = structure.extents().iter().position(Option::is_none) {
        Some((
            format!("the size of loop {dim} is dynamic"),
            "give `vector_sizes` to mask it, or peel the loop around it and canonicalize",
        ))
    } else if let Some(inner) =
        body.ops_before_terminator().into_iter().find(|inner| !is_lanewise(inner) && !inner.is(ops::TENSOR_EXTRACT))
    {
        Some((
            format!("its body holds `{}`, which has no vector form", inner.name()),
            "use only `arith` and `math` ops in the body",
        ))
    } else if reduces && (0..body.yielded().len()).any(|output| body::combiner(op, output).is_none()) {
        Some((
            "its body does not end in one associative op on the accumulator".to_owned(),
            "tile the reduction loops by 1, and fold the unit dimensions",
        ))
    } else if !op.find_all(ops::TENSOR_EXTRACT).is_empty() {
        Some(("its body holds `tensor.extract`".to_owned(), "add `{vectorize_nd_extract}`"))
    } else {
        None
    }
}

/// The error for a `vectorize` that fails on `target`, of which MLIR says only that it failed.
pub(crate) fn explain(step: Op, target: Op) -> Option<Diagnostic> {
    let has_sizes = step.ints("static_vector_sizes").is_some_and(|sizes| !sizes.is_empty());
    let (why, instead) = obstacle(target, &target.structure()?, has_sizes)?;
    Some(
        step.error(format!("cannot vectorize this `{}`: {why}", target.name()))
            .with_note(target.place(), "this is the op")
            .with_help(instead),
    )
}
