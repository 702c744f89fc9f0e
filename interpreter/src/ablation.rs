//! Takes one technique out of a schedule, to show what it is worth.
//!
//! A step is replaced by stand-ins for its handles, so that the later steps still apply. Without packing:
//!
//! ```text
//! %packed = structured.pack %matmul ...             %packed = cast %matmul
//! structured.tile_using_for %packed ...      =>     structured.tile_using_for %packed ...
//! ```
//!
//! The later steps are not adapted. If they rely on what is gone, applying the schedule fails as any other would.

use crate::program::Program;
use sched_ir::{Attr, Builder, Diagnostic, Module, Op, Source, Technique, Trait, Value, ops};

impl Program {
    /// The program without the steps that do `technique`, or `None` if it has no such step. Fusion and vectors need
    /// tiles, and go with them. `vector_marker` is the annotation that asks for vector code.
    pub fn without(&self, technique: Technique, vector_marker: &str) -> Result<Option<Program>, Diagnostic> {
        let mut program = self.clone();
        program.schedule = Some(self.schedule_file().clone());
        let mut is_used = false;
        for file in program.schedule.iter_mut().chain(&mut program.libraries) {
            let module = Module::parse(file)?;
            is_used |= remove_steps(module.op(), technique, vector_marker);
            erase_unused_queries(module.op());
            module.op().verify()?;
            *file = Source::new(format!("<{} without {technique}>", file.name()), module.to_string());
        }
        Ok(is_used.then_some(program))
    }
}

/// Removes the steps that do `technique` or need it. Returns whether any step did the technique itself.
fn remove_steps(schedule: Op, technique: Technique, vector_marker: &str) -> bool {
    let removed: &[Technique] = match technique {
        Technique::Tile => &[Technique::Tile, Technique::Fuse, Technique::Vectorize],
        _ => &[technique],
    };
    let mut steps = schedule.walk();
    steps.retain(|op| op.dialect() == "transform");
    let mut is_used = false;
    for step in steps {
        is_used |= does(step, technique, vector_marker);
        if technique == Technique::Fuse && step.is(ops::TRANSFORM_STRUCTURED_FUSE) {
            tile_only(step);
        } else if removed.iter().any(|technique| does(step, *technique, vector_marker)) {
            skip(step);
        }
    }
    is_used
}

/// The name of a step without `transform.` and `structured.`.
fn short_name(step: Op) -> &'static str {
    step.name().as_str().trim_start_matches("transform.").trim_start_matches("structured.")
}

/// Whether a step does a technique. Most techniques have a family of ops whose names begin alike.
fn does(step: Op, technique: Technique, vector_marker: &str) -> bool {
    let name = short_name(step);
    let begins_with = |stems: &[&str]| stems.iter().any(|stem| name.starts_with(stem));
    match technique {
        Technique::Tile => begins_with(&["tile_"]) || step.is(ops::TRANSFORM_STRUCTURED_FUSE),
        Technique::Fuse => begins_with(&["fuse", "loop.fuse_sibling"]),
        Technique::Pack => {
            begins_with(&["pack", "lower_pack", "lower_unpack", "pad", "hoist_pad"]) || name == "promote"
        }
        Technique::Vectorize => {
            let is_marker = name == "annotate" && step.text("name") == Some(vector_marker);
            begins_with(&["vectorize"]) || is_marker
        }
        Technique::Unroll => begins_with(&["loop.unroll"]),
        Technique::Distribute => false,
    }
}

/// Erases the queries whose answers nobody needs any more, since they might now fail.
fn erase_unused_queries(schedule: Op) {
    let mut steps = schedule.walk();
    steps.retain(|op| op.has(Trait::Transform));
    for step in steps.into_iter().rev() {
        let is_query =
            step.name().starts_with("transform.get_") || step.is(ops::TRANSFORM_CAST) || step.is(ops::TRANSFORM_SELECT);
        if is_query && step.results().iter().all(|result| result.is_unused()) {
            step.erase();
        }
    }
}

/// Erases a step. A handle to an op that it would have rewritten points to the op as it was. Its other handles are empty.
fn skip(step: Op) {
    let builder = Builder::before(step);
    let mut stand_ins = Vec::new();
    for (position, result) in step.results().into_iter().enumerate() {
        stand_ins.push(match operand_rewritten_into(step, position) {
            Some(operand) => builder.cast(ops::TRANSFORM_CAST, step.operand(operand), result.ty()),
            None => {
                // The name must be a real op's, and no step rewrites this one.
                let no_match = [("op_name", Attr::string(ops::TRANSFORM_YIELD.as_str()))];
                builder.value(ops::TRANSFORM_SELECT, &[step.operand(0)], result.ty(), &no_match)
            }
        });
    }
    step.replace_with(&stand_ins);
}

/// The position of the operand whose ops a step rewrites into its result at `position`. `None` if that result is new.
fn operand_rewritten_into(step: Op, position: usize) -> Option<usize> {
    match short_name(step) {
        "fuse_into_containing_op" => Some(position),
        "pack_transpose" | "loop.fuse_sibling" if position == 0 => Some(1),
        "lower_pack" | "lower_unpack" => None,
        // The tiled op comes after the fills, and before the combining ops and the loop.
        name if name.starts_with("tile_reduction") => (position + 1 == step.results().len() / 2).then_some(0),
        _ => (position == 0).then_some(0),
    }
}

/// Replaces a `structured.fuse` by the tiling that it starts with.
fn tile_only(step: Op) {
    // Both of these attributes are optional, and empty by default.
    let sizes = step.ints("static_tile_sizes").unwrap_or_default();
    let interchange = step.ints("static_tile_interchange").unwrap_or_default();
    let dynamic_sizes = step.operand_group(1);
    let operands = [&[step.operand(0)], &dynamic_sizes[..]].concat();
    let types: Vec<_> = step.results().into_iter().map(Value::ty).collect();
    let builder = Builder::before(step);
    let tiling = if step.attr("use_forall").is_some() {
        let groups = Attr::i32s(&[1, 0, dynamic_sizes.len() as i32, 0, 0]);
        let attributes = [("static_tile_sizes", Attr::i64s(&sizes)), ("operandSegmentSizes", groups)];
        builder.op(ops::TRANSFORM_STRUCTURED_TILE_USING_FORALL, &operands, &types, &attributes)
    } else {
        let none_scalable = Attr::parse(&format!("array<i1: {}>", vec!["false"; sizes.len().max(1)].join(", ")));
        let attributes = [
            ("static_sizes", Attr::i64s(&sizes)),
            ("scalable_sizes", none_scalable),
            ("interchange", Attr::i64s(&interchange)),
        ];
        builder.op(ops::TRANSFORM_STRUCTURED_TILE_USING_FOR, &operands, &types, &attributes)
    };
    step.replace_with(&tiling.results());
}
