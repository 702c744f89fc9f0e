//! The one list of the transform ops that can be exported, with the C++ for each.

use super::body::Writer;
use super::text::literal;
use sched_ir::{Attr, Diagnostic, Op};

/// The ops that `body` turns into variables and control flow.
const STRUCTURAL: [&str; 6] = ["param.constant", "tune.knob", "tune.alternatives", "get_result", "cast", "foreach"];

/// An op, what it does, and its call. The first few are written by [`call`], and list the attributes that it heeds. In a call,
/// `{0}` is a handle, `{loops}` and `{results}` are counts, `{name}` is a flag or a number, `{[name]}` a list of
/// numbers, `{[name:N]}` one whose gaps operand group N fills (`*` is all operands but the first), and `{"name"}` a string.
const CALLS: [(&str, &str, &str); 36] = [
    ("structured.match", "", "ops interface op_attrs"),
    ("annotate", "", "name"),
    ("apply_patterns", "", ""),
    ("include", "", "target failure_propagation_mode"),
    ("merge_handles", "", ""),
    ("apply_registered_pass", "", "pass_name options"),
    ("structured.promote_tensor", "", ""),
    ("split_handle", "Take {0} apart.", "split<{results}>({0})"),
    ("get_producer_of_operand", "Find what {0} reads.", "producerOf({0}, {operand_number})"),
    ("get_parent_op", "Find what holds {0}.", r#"parentOf({0}, {"op_name"}, /*mayLack=*/{allow_empty_results})"#),
    ("structured.tile_using_for", "Tile {0}.", "tile<{loops}>({0}, {[static_sizes:*]}, /*order=*/{[interchange]})"),
    (
        "structured.tile_using_forall",
        "Share tiles of {0} among threads.",
        "tileInParallel({0}, {[static_tile_sizes:2]}, /*counts=*/{[static_num_threads:1]})",
    ),
    (
        "structured.fuse",
        "Tile {0}, and take in its producers.",
        "tileAndFuse<{loops}>({0}, {[static_tile_sizes:1]}, /*parallel=*/{use_forall}, /*throughSlices=*/{apply_cleanup}, /*order=*/{[static_tile_interchange:2]})",
    ),
    (
        "structured.tile_reduction_using_for",
        "Keep partial sums of {0}.",
        "tileReduction<{sums}>({0}, {[tile_sizes]}, /*dims=*/{[reduction_dims]}, /*parallel=*/false)",
    ),
    (
        "structured.tile_reduction_using_forall",
        "Share the terms of {0} among threads.",
        "tileReduction<{sums}>({0}, {[tile_sizes]}, /*dims=*/{[reduction_dims]}, /*parallel=*/true)",
    ),
    ("structured.fuse_into_containing_op", "Compute {0} inside {1}.", "fuseInto({0}, {1})"),
    ("loop.fuse_sibling", "Merge {0} into {1}.", "fuseSibling({0}, {1})"),
    ("structured.winograd_conv2d", "Compute {0} by Winograd's algorithm.", "winograd({0}, /*fmr=*/{fmr})"),
    ("loop.peel", "Split an iteration off {0}.", "peel({0}, /*first=*/{peel_front})"),
    ("loop.unroll", "Unroll {0}.", "unroll({0}, {factor})"),
    ("loop.hoist_loop_invariant_subsets", "Have {0} carry its accumulators.", "hoistSubsets({0})"),
    ("apply_licm", "Move what does not change out of {0}.", "hoistInvariants({0})"),
    ("scf.take_assumed_branch", "Keep one branch of {0}.", "takeBranch({0}, /*otherwise=*/{take_else_branch})"),
    (
        "structured.vectorize",
        "Vectorize {0}.",
        "vectorize({0}, {[static_vector_sizes:*]}, /*gathers=*/{vectorize_nd_extract})",
    ),
    ("structured.pack", "Pack the operands of {0}.", "pack({0}, {[static_packed_sizes:*]})"),
    (
        "structured.pack_transpose",
        "Reorder the axes of {0}.",
        "transposePack({0}, {1}, /*outer=*/{[outer_perm]}, /*inner=*/{[inner_perm]})",
    ),
    ("structured.lower_pack", "Spell out {0}.", "lowerPack({0}, /*padAsInsertion=*/{lowerPadLikeWithInsertSlice})"),
    (
        "structured.lower_unpack",
        "Spell out {0}.",
        "lowerUnpack({0}, /*unpadAsSlice=*/{lowerUnpadLikeWithExtractSlice})",
    ),
    ("structured.generalize", "Make {0} generic.", "generalize({0})"),
    ("structured.interchange", "Reorder the loops of {0}.", "interchange({0}, {[iterator_interchange]})"),
    (
        "structured.transpose_matmul",
        "Transpose an input of {0}.",
        "transposeMatmul({0}, /*left=*/{inputToTranspose} == 0)",
    ),
    ("structured.decompose_interface", "Take {0} apart into structured ops.", "decompose({0})"),
    ("structured.rewrite_in_destination_passing_style", "Make {0} a fill and an insertion.", "unpad({0})"),
    (
        "structured.hoist_redundant_vector_transfers",
        "Keep the accumulators of {0} in registers.",
        "hoistTransfers({0}, /*onlyIfLoopsRun=*/{verify_non_zero_trip})",
    ),
    ("apply_cse", "Merge duplicates in {0}.", "mergeDuplicates({0})"),
    ("apply_dce", "Erase what is unused in {0}.", "eraseUnused({0})"),
];

/// The groups of patterns, and the functions that add them.
const PATTERNS: [(&str, &str); 10] = [
    ("canonicalization", "steps::populateCanonicalization"),
    ("tensor.fold_tensor_empty", "tensor::populateFoldTensorEmptyPatterns"),
    ("tensor.fold_tensor_subset_ops", "tensor::populateFoldTensorSubsetOpPatterns"),
    ("vector.lower_masked_transfers", "vector::populateVectorMaskLoweringPatternsForSideEffectingOps"),
    ("vector.reduction_to_contract", "vector::populateVectorReductionToContractPatterns"),
    ("memref.fold_memref_alias_ops", "memref::populateFoldMemRefAliasOpPatterns"),
    ("memref.resolve_ranked_shaped_type_result_dims", "memref::populateResolveRankedShapedTypeResultDimsPatterns"),
    ("scf.for_loop_canonicalization", "scf::populateSCFForLoopCanonicalizationPatterns"),
    ("linalg.tiling_canonicalization", "linalg::populateLinalgTilingCanonicalizationPatterns"),
    ("linalg.decompose_pad", "linalg::populateDecomposePadPatterns"),
];

/// Attributes that mean nothing to the translation while they have the value that they are given by default.
const DEFAULTS: [(&str, &str); 5] = [
    ("nth_parent", "1 : i64"),
    ("max_iterations", "-1 : i64"),
    ("max_num_rewrites", "-1 : i64"),
    ("fail_on_payload_too_small", "true"),
    ("pass_through_empty_handle", "true"),
];

/// The names of the ops that can be exported as C++, as in `transform.loop.unroll`.
pub fn exported_ops() -> Vec<String> {
    let steps = STRUCTURAL.into_iter().chain(CALLS.map(|(name, ..)| name)).map(|name| format!("transform.{name}"));
    steps.chain(PATTERNS.map(|(group, _)| format!("transform.apply_patterns.{group}"))).collect()
}

fn unknown(op: Op) -> Diagnostic {
    op.error(format!("`{}` cannot be exported as C++", op.name()))
        .with_help("`--format transform-library` takes any op")
}

/// Refuses an op that has an attribute which `heeded` does not mention, unless that asks for nothing.
fn check_attributes(op: Op, heeded: &str) -> Result<(), Diagnostic> {
    let is_idle = |name: &str, value: Attr| {
        let text = value.to_string();
        DEFAULTS.contains(&(name, &text))
            || ["false", "{}", "[]", "array<i64>"].contains(&&*text)
            || (text.starts_with("array<i1") && !text.contains("true"))
    };
    let mentioned: Vec<_> = heeded.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    match super::structure::attributes_of(op)
        .into_iter()
        .find(|(name, value)| !is_idle(name, *value) && !mentioned.contains(name))
    {
        Some((name, _)) => Err(op.error(format!("`{}` with `{name}` cannot be exported as C++", op.name()))),
        None => Ok(()),
    }
}

/// The one result that a `transform.get_result` takes.
pub fn only_position(op: Op) -> Result<i64, Diagnostic> {
    check_attributes(op, "raw_position_list")?;
    <[i64; 1]>::try_from(op.ints("raw_position_list").unwrap_or_default())
        .ok()
        .map(|[position]| position)
        .filter(|position| *position >= 0)
        .ok_or_else(|| unknown(op))
}

/// What a step does, and the C++ that does it.
pub fn call(writer: &mut Writer, op: Op) -> Result<(String, String), Diagnostic> {
    let (name, what, call) = CALLS
        .into_iter()
        .find(|(name, ..)| op.name().as_str().strip_prefix("transform.") == Some(name))
        .ok_or_else(|| unknown(op))?;
    check_attributes(op, call)?;
    let target = || writer.handle(op.operand(0));
    Ok(match name {
        "structured.match" => (format!("Look through {}.", target()?), search(op, &target()?)),
        "annotate" => {
            let value = op.operands().get(1).map(|value| writer.attribute(*value)).transpose()?;
            let value = value.map_or_default(|value| format!(", {}", literal(&value.to_string())));
            (
                format!("Mark {}.", target()?),
                format!("steps::annotate({}, {}{value})", target()?, literal(op.text("name").unwrap_or_default())),
            )
        }
        "apply_patterns" => {
            let add = |group: Op| {
                let found = PATTERNS
                    .iter()
                    .find(|(name, _)| group.name().as_str().strip_prefix("transform.apply_patterns.") == Some(name));
                check_attributes(group, "")
                    .and(found.ok_or_else(|| unknown(group)))
                    .map(|(_, function)| format!("  {function}(patterns);\n"))
            };
            let calls: String =
                op.body().map_or_default(|body| body.ops()).into_iter().map(add).collect::<Result<_, _>>()?;
            let call = match calls.trim() {
                "steps::populateCanonicalization(patterns);" => format!("steps::canonicalize({})", target()?),
                _ => format!("steps::applyPatterns({}, [](RewritePatternSet &patterns) {{\n{calls}}})", target()?),
            };
            (format!("Simplify {}.", target()?), call)
        }
        "include" if sched_interpreter::suppresses_failures(op) => {
            return Err(op.error("`failures(suppress)` cannot be exported as C++"));
        }
        "include" => {
            let callee = op.attr("target").and_then(|target| op.lookup(target)).expect("the verifier found the callee");
            let (name, arguments) = (op.text("target").unwrap_or_default(), arguments(writer, op)?);
            (format!("Apply @{name}."), format!("{}({arguments})", writer.sequence(callee, name)?))
        }
        "merge_handles" => ("Join these handles.".to_owned(), format!("steps::merge({{{}}})", arguments(writer, op)?)),
        "apply_registered_pass" => {
            (format!("Run a pass on {}.", target()?), format!("steps::runPass({}, {})", target()?, literal(&pass(op)?)))
        }
        "structured.promote_tensor" => {
            let (handle, position) = writer.result(op.operand(0))?;
            (format!("Store the result of {handle}."), format!("steps::promote({handle}, {position})"))
        }
        _ => (fill(writer, op, what)?, format!("steps::{}", fill(writer, op, call)?)),
    })
}

/// The pass of a `transform.apply_registered_pass` with its options, as a pipeline spells them.
fn pass(op: Op) -> Result<String, Diagnostic> {
    let option = |(name, value): (&str, Attr)| {
        let is_plain = value.as_str().is_some() || value.as_int().is_some();
        let text = value.to_string();
        let spelled = if value.as_str().is_some() { &text } else { text.split(" : ").next().unwrap_or_default() };
        is_plain.ok_or_else(|| op.error(format!("the option `{name}` cannot be exported as C++")))?;
        Ok(format!("{name}={spelled}"))
    };
    let options = op.attr("options").map_or_default(Attr::entries).into_iter().map(option);
    let options = options.collect::<Result<Vec<_>, Diagnostic>>()?.join(" ");
    let name = op.text("pass_name").unwrap_or_default();
    Ok(if options.is_empty() { name.to_owned() } else { format!("{name}{{{options}}}") })
}

fn arguments(writer: &Writer, op: Op) -> Result<String, Diagnostic> {
    Ok(op.operands().into_iter().map(|operand| writer.argument(operand)).collect::<Result<Vec<_>, _>>()?.join(", "))
}

/// The call for a `transform.structured.match` in `scope`.
fn search(step: Op, scope: &str) -> String {
    let names = step.attr("ops").and_then(Attr::as_list).map(|names| {
        let names: Vec<_> = names.into_iter().filter_map(Attr::as_str).map(literal).collect();
        format!("steps::isNamed(op, {{{}}})", names.join(", "))
    });
    let interfaces = ["linalg::LinalgOp", "TilingInterface", "LoopLikeOpInterface"];
    let interface = step.int("interface").map(|kind| format!("isa<{}>(op)", interfaces[kind as usize]));
    let attributes = step.attr("op_attrs").map_or_default(Attr::entries).into_iter().map(|(name, value)| {
        match value == Attr::unit() {
            true => format!("op->hasAttr({})", literal(name)),
            false => format!("steps::hasAttribute(op, {}, {})", literal(name), literal(&value.to_string())),
        }
    });
    let all: Vec<_> = names.into_iter().chain(interface).chain(attributes).collect();
    let condition = if all.is_empty() { "true".to_owned() } else { all.join(" &&\n         ") };
    match condition.strip_prefix("op->hasAttr(").filter(|_| all.len() == 1) {
        Some(rest) => format!("steps::findMarked({scope}, {rest}"),
        None => format!("steps::find({scope}, [](Operation *op) {{\n  return {condition};\n}})"),
    }
}

/// A pattern of [`CALLS`] with its fields filled in. Trailing arguments that are empty lists are left out.
fn fill(writer: &mut Writer, op: Op, pattern: &str) -> Result<String, Diagnostic> {
    let (mut text, results) = (String::new(), op.results().len());
    for (position, part) in pattern.split(['{', '}']).enumerate() {
        text += &match (position % 2, part.trim_matches(['[', ']', '"'])) {
            (0, _) => part.to_owned(),
            (_, "0") => writer.handle(op.operand(0))?,
            (_, "1") => writer.handle(op.operand(1))?,
            (_, "results") => results.to_string(),
            (_, "loops") => (results - 1).to_string(),
            (_, "sums") => (results / 2 - 1).to_string(),
            (_, name) if part.starts_with('"') => literal(op.text(name).unwrap_or_default()),
            (_, list) if part.starts_with('[') => match list.split_once(':') {
                Some((name, "*")) => writer.sizes(op, name, &op.operands()[1..])?,
                Some((name, group)) => {
                    writer.sizes(op, name, &op.operand_group(group.parse().expect("it is a number")))?
                }
                None => writer.sizes(op, list, &[])?,
            },
            (_, name) => match op.attr(name) {
                Some(value) if value == Attr::unit() || value.ty().bits() == Some(1) => {
                    (value.as_int() != Some(0)).to_string()
                }
                Some(value) => writer.number(op.place(), name, 0, value.as_int().unwrap_or(0)),
                None => name.starts_with("lower").to_string(),
            },
        };
    }
    Ok([", /*order=*/{}", ", /*counts=*/{}", ", /*gathers=*/false"]
        .iter()
        .fold(text, |text, idle| text.replace(idle, ""))
        .replace(", {})", ")"))
}
