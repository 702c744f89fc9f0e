//! The C++ for each transform op that can be exported. The interpreter's table has all else that is known of the op.

use super::attributes::own_attributes;
use super::text::literal;
use super::writer::Writer;
use sched_interpreter::transform_op;
use sched_ir::{Attr, Diagnostic, Op};

/// The C++ for one step.
pub struct Call {
    /// What the step does, for the comment above it.
    pub purpose: String,
    /// An expression that does it.
    pub code: String,
}

/// The ops that `body` turns into variables and control flow.
const STRUCTURAL: &[&str] =
    &["param.constant", "tune.knob", "tune.alternatives", "get_result", "cast", "foreach", "include"];

type WriteCall = fn(&mut Writer, Op) -> Result<Call, Diagnostic>;

/// The ops whose call a function writes, each with the attributes that the function heeds.
const WRITTEN: &[(&str, &str, WriteCall)] = &[
    ("structured.match", "ops interface op_attrs", search),
    ("annotate", "name", annotate),
    ("apply_patterns", "", apply_patterns),
    ("merge_handles", "", merge_handles),
    ("apply_registered_pass", "pass_name options", run_pass),
    ("structured.promote_tensor", "", promote_tensor),
];

/// The ops whose call is a form, each with its purpose and its call. [`field`] says what the braces in a form mean.
const FORMS: &[(&str, &str, &str)] = &[
    ("split_handle", "Take {0} apart.", "split<{results}>({0})"),
    ("get_producer_of_operand", "Find what {0} reads.", "producerOf({0}, {operand_number})"),
    ("get_parent_op", "Find what holds {0}.", r#"parentOf({0}, {"op_name"}, /*mayLack=*/{allow_empty_results})"#),
    ("structured.tile_using_for", "Tile {0}.", "tile<{loops}>({0}, {[static_sizes]}, /*order=*/{[interchange]})"),
    (
        "structured.tile_using_forall",
        "Share tiles of {0} among threads.",
        "tileInParallel({0}, {[static_tile_sizes]}, /*counts=*/{[static_num_threads]})",
    ),
    (
        "structured.fuse",
        "Tile {0}, and take in its producers.",
        "tileAndFuse<{loops}>({0}, {[static_tile_sizes]}, /*parallel=*/{use_forall}, /*throughSlices=*/{apply_cleanup}, /*order=*/{[static_tile_interchange]})",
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
        "vectorize({0}, {[static_vector_sizes]}, /*gathers=*/{vectorize_nd_extract})",
    ),
    ("structured.pack", "Pack the operands of {0}.", "pack({0}, {[static_packed_sizes]})"),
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

/// Arguments that are left out of a call, because its C++ function has them by default.
const DEFAULT_ARGUMENTS: [&str; 3] = [", /*order=*/{}", ", /*counts=*/{}", ", /*gathers=*/false"];

/// The names of the ops that can be exported as C++, as in `transform.loop.unroll`.
pub fn exported_ops() -> Vec<String> {
    let mut steps = STRUCTURAL.to_vec();
    steps.extend(WRITTEN.iter().map(|(name, ..)| *name));
    steps.extend(FORMS.iter().map(|(name, ..)| *name));
    let steps = steps.into_iter().map(|name| format!("transform.{name}"));
    steps.chain(PATTERNS.map(|(group, _)| format!("transform.apply_patterns.{group}"))).collect()
}

/// The C++ for a step that is not one of [`STRUCTURAL`].
pub fn call(writer: &mut Writer, op: Op) -> Result<Call, Diagnostic> {
    let name = op.name().as_str().trim_prefix("transform.");
    if let Some((_, heeded, write)) = WRITTEN.iter().find(|(known, ..)| *known == name) {
        check_attributes(op, heeded)?;
        return write(writer, op);
    }
    let (_, purpose, code) = FORMS.iter().find(|(known, ..)| *known == name).ok_or_else(|| unknown(op))?;
    check_attributes(op, code)?;
    Ok(Call { purpose: fill(writer, op, purpose)?, code: format!("steps::{}", fill(writer, op, code)?) })
}

fn unknown(op: Op) -> Diagnostic {
    op.error(format!("`{}` cannot be exported as C++", op.name()))
        .with_help("`--format transform-library` takes any op")
}

/// Refuses an op that has an attribute which `heeded` does not mention, unless that attribute asks for nothing.
pub fn check_attributes(op: Op, heeded: &str) -> Result<(), Diagnostic> {
    let mentioned: Vec<_> = heeded.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    for (name, value) in own_attributes(op) {
        let text = value.to_string();
        let is_default = transform_op(op).default_of(name) == Some(&text);
        let is_empty = ["false", "{}", "[]", "array<i64>"].contains(&&*text);
        let is_all_false = text.starts_with("array<i1") && !text.contains("true");
        if !(is_default || is_empty || is_all_false || mentioned.contains(&name)) {
            return Err(op.error(format!("`{}` with `{name}` cannot be exported as C++", op.name())));
        }
    }
    Ok(())
}

/// The position of the one result that a `transform.get_result` takes.
pub fn only_position(op: Op) -> Result<i64, Diagnostic> {
    check_attributes(op, "raw_position_list")?;
    match op.ints("raw_position_list").as_deref() {
        Some(&[position]) if position >= 0 => Ok(position),
        _ => Err(unknown(op)),
    }
}

/// A form of [`FORMS`] with its fields filled in. A last argument that is an empty list is left out.
fn fill(writer: &mut Writer, op: Op, form: &str) -> Result<String, Diagnostic> {
    let mut text = String::new();
    for (position, part) in form.split(['{', '}']).enumerate() {
        let is_in_braces = position % 2 == 1;
        text += &if is_in_braces { field(writer, op, part)? } else { part.to_owned() };
    }
    for argument in DEFAULT_ARGUMENTS {
        text = text.replace(argument, "");
    }
    Ok(text.replace(", {})", ")"))
}

/// The C++ for one field of a form.
///
/// | Field | Stands for |
/// |---|---|
/// | `{0}`, `{1}` | the handle in that operand |
/// | `{results}`, `{loops}`, `{sums}` | how many of those the op returns |
/// | `{"name"}` | a string attribute |
/// | `{[name]}` | a list of numbers |
/// | `{name}` | a flag or a number |
fn field(writer: &mut Writer, op: Op, field: &str) -> Result<String, Diagnostic> {
    let result_count = op.results().len();
    let name = field.trim_matches(['[', ']', '"']);
    Ok(match field {
        "0" => writer.handle(op.operand(0))?,
        "1" => writer.handle(op.operand(1))?,
        "results" => result_count.to_string(),
        "loops" => (result_count - 1).to_string(),
        "sums" => (result_count / 2 - 1).to_string(),
        _ if field.starts_with('"') => literal(op.text(name).unwrap_or_default()),
        _ if field.starts_with('[') => writer.list(op, name)?,
        _ => match op.attr(name) {
            None => transform_op(op).default_of(name).unwrap_or("false").to_owned(),
            Some(flag) if flag == Attr::unit() || flag.ty().bits() == Some(1) => (flag.as_int() != Some(0)).to_string(),
            Some(number) => writer.number(op.place(), name, 0, number.as_int().unwrap_or(0)),
        },
    })
}

fn search(writer: &mut Writer, op: Op) -> Result<Call, Diagnostic> {
    /// The C++ interface for each value of MLIR's `MatchInterfaceEnum`.
    const INTERFACES: [&str; 3] = ["linalg::LinalgOp", "TilingInterface", "LoopLikeOpInterface"];
    let scope = writer.handle(op.operand(0))?;
    let purpose = format!("Look through {scope}.");
    let mut conditions = Vec::new();
    if let Some(names) = op.attr("ops").and_then(Attr::as_list) {
        let names: Vec<_> = names.into_iter().filter_map(Attr::as_str).map(literal).collect();
        conditions.push(format!("steps::isNamed(op, {{{}}})", names.join(", ")));
    }
    if let Some(interface) = op.int("interface") {
        conditions.push(format!("isa<{}>(op)", INTERFACES[interface as usize]));
    }
    let attributes = op.attr("op_attrs").map_or_default(Attr::entries);
    if let [(mark, value)] = attributes[..]
        && value == Attr::unit()
        && conditions.is_empty()
    {
        return Ok(Call { purpose, code: format!("steps::findMarked({scope}, {})", literal(mark)) });
    }
    for (name, value) in attributes {
        conditions.push(if value == Attr::unit() {
            format!("op->hasAttr({})", literal(name))
        } else {
            format!("steps::hasAttribute(op, {}, {})", literal(name), literal(&value.to_string()))
        });
    }
    let condition = if conditions.is_empty() { "true".to_owned() } else { conditions.join(" &&\n         ") };
    Ok(Call { purpose, code: format!("steps::find({scope}, [](Operation *op) {{\n  return {condition};\n}})") })
}

fn annotate(writer: &mut Writer, op: Op) -> Result<Call, Diagnostic> {
    let value = match op.operands().get(1) {
        Some(parameter) => format!(", {}", literal(&writer.attribute(*parameter)?.to_string())),
        None => String::new(),
    };
    let target = writer.handle(op.operand(0))?;
    let name = literal(op.text("name").unwrap_or_default());
    Ok(Call { purpose: format!("Mark {target}."), code: format!("steps::annotate({target}, {name}{value})") })
}

fn apply_patterns(writer: &mut Writer, op: Op) -> Result<Call, Diagnostic> {
    let mut lines = String::new();
    for group in op.body().map_or_default(|body| body.ops()) {
        check_attributes(group, "")?;
        let name = group.name().as_str().trim_prefix("transform.apply_patterns.");
        let (_, populate) = PATTERNS.iter().find(|(known, _)| *known == name).ok_or_else(|| unknown(group))?;
        lines += &format!("  {populate}(patterns);\n");
    }
    let target = writer.handle(op.operand(0))?;
    let code = match lines.trim() {
        "steps::populateCanonicalization(patterns);" => format!("steps::canonicalize({target})"),
        _ => format!("steps::applyPatterns({target}, [](RewritePatternSet &patterns) {{\n{lines}}})"),
    };
    Ok(Call { purpose: format!("Simplify {target}."), code })
}

fn merge_handles(writer: &mut Writer, op: Op) -> Result<Call, Diagnostic> {
    Ok(Call { purpose: "Join these handles.".to_owned(), code: format!("steps::merge({{{}}})", writer.arguments(op)?) })
}

fn promote_tensor(writer: &mut Writer, op: Op) -> Result<Call, Diagnostic> {
    let (handle, position) = writer.result(op.operand(0))?;
    Ok(Call {
        purpose: format!("Store the result of {handle}."),
        code: format!("steps::promote({handle}, {position})"),
    })
}

fn run_pass(writer: &mut Writer, op: Op) -> Result<Call, Diagnostic> {
    let target = writer.handle(op.operand(0))?;
    let pipeline = pipeline_of(op)?;
    writer.members.needs_sched_plugin |= pipeline.starts_with("sched-");
    let code = format!("steps::runPass({target}, {})", literal(&pipeline));
    Ok(Call { purpose: format!("Run a pass on {target}."), code })
}

/// The pass of a `transform.apply_registered_pass` with its options, as a pipeline spells them.
fn pipeline_of(op: Op) -> Result<String, Diagnostic> {
    let mut options = Vec::new();
    for (name, value) in op.attr("options").map_or_default(Attr::entries) {
        let text = value.to_string();
        if value.as_str().is_some() {
            options.push(format!("{name}={text}"));
        } else if value.as_int().is_some() {
            let without_type = text.split(" : ").next().unwrap_or_default();
            options.push(format!("{name}={without_type}"));
        } else {
            return Err(op.error(format!("the option `{name}` cannot be exported as C++")));
        }
    }
    let name = op.text("pass_name").unwrap_or_default();
    Ok(if options.is_empty() { name.to_owned() } else { format!("{name}{{{}}}", options.join(" ")) })
}
