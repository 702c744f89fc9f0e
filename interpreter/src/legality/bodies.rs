//! Rewrites that replace an op by another which is meant to compute the same.
//!
//! ```text
//! linalg.generic { yield acc + a * b }      becomes      linalg.matmul
//! ```

use super::case::{Case, Verdict};
use sched_ir::body::{formulas, indexed_formulas};
use sched_ir::{AffineMap, Attr, Op};

/// Refuses the step afterwards if `describe` says something else of the new op than of the target.
fn compare(case: &mut Case, describe: impl Fn(Op) -> Option<Vec<String>> + 'static) -> Verdict {
    let Some(before) = describe(case.target) else { return Ok(()) };
    case.afterwards = Some(Box::new(move |case| {
        let Some(after) = describe(case.target).filter(|after| *after != before) else { return Ok(()) };
        let message = format!("the `{}` that this makes does not compute what its target did", case.target.name());
        Err(case
            .step
            .error(message)
            .with_note(case.target.place(), format!("the target computes {}", before.join("; ")))
            .with_note(None, format!("the new op computes {}", after.join("; ")))
            .with_help("leave this op as it is, or use `transform.structured.pack` to change its layout"))
    }));
    Ok(())
}

/// The new op is built from scratch, and loses what was special about the old one's arithmetic.
///
///     transpose_matmul %matmul    // linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
pub(crate) fn same_body(case: &mut Case) -> Verdict {
    compare(case, |op| {
        let structure = op.structure()?;
        // The operands may have been swapped or reshaped.
        let name_of = |operand: usize| {
            let role = if operand < structure.input_count { "input" } else { "output" };
            format!("{role} {}", structure.operands[operand].ty().element())
        };
        Some(formulas(op, &name_of))
    })
}

/// MLIR picks a named op by the look of the body, and overlooks casts, further ops and transposed maps.
///
///     specialize %generic    // yields acc + negf(a) * b
pub(crate) fn same_computation(case: &mut Case) -> Verdict {
    let operands = case.target.operands();
    compare(case, move |op| Some(indexed_formulas(op, &op.structure()?, &operands)))
}

/// All loops become one, which needs every operand to hold its elements in the order of the loops.
pub(crate) fn flatten(case: &mut Case) -> Verdict {
    let Some(structure) = case.target.structure().filter(|structure| structure.reductions.len() > 1) else {
        return Ok(());
    };
    let in_order = |map: &AffineMap| {
        map.results.is_empty() || map.results.iter().map(|index| index.as_input()).eq((0..map.inputs).map(Some))
    };
    match structure.maps.iter().position(|map| !in_order(map)) {
        Some(operand) => Err(case.illegal(
            format!("operand {operand} is transposed or broadcast, so its elements do not follow one flat loop"),
            "tile the op instead",
        )),
        None => Ok(()),
    }
}

pub(crate) fn replace(case: &mut Case) -> Verdict {
    case.asserts("puts the author's own op in the payload");
    Ok(())
}

pub(crate) fn winograd(case: &mut Case) -> Verdict {
    case.asserts("chooses an algorithm that rounds differently");
    Ok(())
}

pub(crate) fn take_bounds(case: &mut Case) -> Verdict {
    case.asserts("takes bounds for granted");
    Ok(())
}

/// A name with a dot is a tag of some tool. Any other may be an attribute that says what the op computes.
pub(crate) fn annotate(case: &mut Case) -> Verdict {
    /// The attributes that change what an op computes, but that it may lack.
    const OPTIONAL: [&str; 9] = [
        "cast",
        "dilations",
        "fastmath",
        "indexing_maps",
        "isExact",
        "overflowFlags",
        "roundingmode",
        "strides",
        "unsignedCmp",
    ];
    let name = case.step.text("name").unwrap_or_default();
    let has_value = case.target.attr(name).is_some_and(|value| value != Attr::unit());
    if !name.contains('.') && (has_value || OPTIONAL.contains(&name)) {
        case.unproved(format_args!("`{name}` may be part of what the op computes"));
    }
    Ok(())
}
