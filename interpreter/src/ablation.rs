//! Takes one technique out of a schedule, to show what it is worth.

use crate::program::Program;
use sched_ir::{Attr, Builder, Diagnostic, Op, Source, Technique, Trait, Value, ops};

/// Whether a step does this. `vector_marker` is the annotation that asks for vector code.
fn is_done_by(technique: Technique, step: Op, vector_marker: &str) -> bool {
    let name = step.name().as_str().trim_start_matches("transform.").trim_start_matches("structured.");
    let starts = |stems: &[&str]| stems.iter().any(|stem| name.starts_with(stem));
    match technique {
        Technique::Tile => starts(&["tile_"]) || name == "fuse",
        Technique::Fuse => starts(&["fuse", "loop.fuse_sibling"]),
        Technique::Pack => starts(&["pack", "lower_pack", "lower_unpack", "pad", "hoist_pad"]) || name == "promote",
        Technique::Vectorize => {
            starts(&["vectorize"]) || (name == "annotate" && step.text("name") == Some(vector_marker))
        }
        Technique::Unroll => starts(&["loop.unroll"]),
        Technique::Distribute => false,
    }
}

impl Program {
    /// The program without the steps that do `technique`, if it has any. Fusion and vectors need tiles, and go with them.
    pub fn without(&self, technique: Technique, vector_marker: &str) -> Result<Option<Program>, Diagnostic> {
        let gone = match technique {
            Technique::Tile => vec![technique, Technique::Fuse, Technique::Vectorize],
            _ => vec![technique],
        };
        let (mut program, mut is_used) = (self.clone(), false);
        program.schedule = Some(self.schedule_file().clone());
        for file in program.schedule.iter_mut().chain(&mut program.libraries) {
            let module = sched_ir::Module::parse(file)?;
            for step in module.op().walk().into_iter().filter(|op| op.dialect() == "transform").collect::<Vec<_>>() {
                is_used |= is_done_by(technique, step, vector_marker);
                if technique == Technique::Fuse && step.is(ops::TRANSFORM_STRUCTURED_FUSE) {
                    tile_only(step);
                } else if gone.iter().any(|technique| is_done_by(*technique, step, vector_marker)) {
                    skip(step);
                }
            }
            // A query whose answer nobody needs any more might now fail.
            for step in module.op().walk().into_iter().rev().filter(|op| op.has(Trait::Transform)).collect::<Vec<_>>() {
                let is_query = step.name().starts_with("transform.get_")
                    || [ops::TRANSFORM_CAST, ops::TRANSFORM_SELECT].contains(&step.name());
                if is_query && step.results().iter().all(|result| result.is_unused()) {
                    step.erase();
                }
            }
            module.op().verify()?;
            *file = Source::new(format!("<{} without {technique}>", file.name()), module.to_string());
        }
        Ok(is_used.then_some(program))
    }
}

/// Erases a step. The handles to what it would have rewritten point to that as it was, and the others to nothing.
fn skip(step: Op) {
    let builder = Builder::before(step);
    let operand_of = |result: Value| match (step.name().as_str().rsplit('.').next(), result.position()) {
        (Some("fuse_into_containing_op"), position) => Some(position),
        (Some("pack_transpose" | "fuse_sibling"), 0) => Some(1),
        (Some(name), position) if name.starts_with("tile_reduction") => {
            (position + 1 == step.results().len() / 2).then_some(0)
        }
        (Some("lower_pack" | "lower_unpack"), _) => None,
        (_, position) => (position == 0).then_some(0),
    };
    let stand_in = |result: Value| match operand_of(result) {
        Some(operand) => builder.cast(ops::TRANSFORM_CAST, step.operand(operand), result.ty()),
        None => {
            builder.value(ops::TRANSFORM_SELECT, &[step.operand(0)], result.ty(), &[("op_name", Attr::string("none"))])
        }
    };
    step.replace_with(&step.results().into_iter().map(stand_in).collect::<Vec<_>>());
}

/// Replaces a `structured.fuse` by the tiling that it starts with.
fn tile_only(step: Op) {
    let (sizes, parameters) = (step.ints("static_tile_sizes").unwrap_or_default(), step.operand_group(1));
    let (name, attrs) = match step.attr("use_forall") {
        Some(_) => {
            let groups = Attr::i32s(&[1, 0, parameters.len() as i32, 0, 0]);
            (
                ops::TRANSFORM_STRUCTURED_TILE_USING_FORALL,
                vec![("static_tile_sizes", Attr::i64s(&sizes)), ("operandSegmentSizes", groups)],
            )
        }
        None => {
            let fixed = Attr::parse(&format!("array<i1: {}>", vec!["false"; sizes.len().max(1)].join(", ")));
            let order = Attr::i64s(&step.ints("static_tile_interchange").unwrap_or_default());
            (
                ops::TRANSFORM_STRUCTURED_TILE_USING_FOR,
                vec![("static_sizes", Attr::i64s(&sizes)), ("scalable_sizes", fixed), ("interchange", order)],
            )
        }
    };
    let types: Vec<_> = step.results().into_iter().map(Value::ty).collect();
    let operands = [&[step.operand(0)], &parameters[..]].concat();
    step.replace_with(&Builder::before(step).op(name, &operands, &types, &attrs).results());
}
