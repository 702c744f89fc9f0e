//! Rewrites a schedule's file so that stock `mlir-opt` can load it as a library and run it.
//!
//! ```text
//! %n = transform.smt.constrain_params(%m) ...      becomes      // %n = transform.smt.constrain_params(%m) ...
//!                                                               %n = transform.param.constant 8 : i64 -> ...
//! ```

use super::text::{edited, extent};
use crate::describe::Step;
use crate::formula::CONSTRAINT;
use crate::names::Names;
use crate::program::Program;
use crate::walk::{Checks, Observer};
use sched_ir::{Diagnostic, Op, Place, Source, ops};
use std::ops::{ControlFlow, Range};

/// The results of each run of a constraint, or `None` if it failed.
#[derive(Default)]
struct Computed(Vec<(Option<Place>, Option<Vec<String>>)>);

impl Observer for Computed {
    fn after(&mut self, step: Step, failure: Option<&Diagnostic>) -> ControlFlow<()> {
        if step.op.is(CONSTRAINT) {
            let values = step.results().into_iter().flat_map(|result| result.payload).map(|value| value.what);
            let values = if failure.is_none() { Some(values.collect()) } else { None };
            self.0.push((step.op.place(), values));
        }
        ControlFlow::Continue(())
    }
}

impl Program {
    /// The schedule's text without the functions in it. Constraints, which stock MLIR cannot run, become comments,
    /// and what they compute for this payload becomes constants.
    pub fn standalone_schedule(&self) -> Result<String, Diagnostic> {
        let (source, (module, _)) = (self.schedule_file(), self.parse_schedule()?);
        let (constraints, mut computed) = (module.op().find_all(CONSTRAINT), Computed::default());
        if !constraints.is_empty() {
            Program { checks: Checks::Handles, ..self.clone() }.apply(&self.parse_payload()?, &mut computed)?;
        }
        let is_payload =
            |function: &Op| function.body().is_some() && function.ancestors().all(|op| op.is(ops::BUILTIN_MODULE));
        let functions = module.op().find_all(ops::FUNC_FUNC).into_iter().filter(is_payload);
        let mut edits: Vec<_> = functions.filter_map(|op| Some((extent(source, op)?, String::new()))).collect();
        for op in constraints {
            let mut runs = computed.0.iter().filter(|(place, _)| *place == op.place()).map(|(_, values)| values);
            let Some(first) = runs.next() else { continue };
            let is_constant = runs.all(|other| other == first);
            match first {
                Some(values) if is_constant => edits.push(as_constants(source, op, values)?),
                _ => return Err(cannot_take_out(op, "it fails, or differs from one run to the next")),
            }
        }
        Ok(edited(source.text(), edits))
    }
}

/// The edit that comments out a constraint, and defines its results as constants with these `values`.
fn as_constants(source: &Source, constraint: Op, values: &[String]) -> Result<(Range<usize>, String), Diagnostic> {
    let range =
        extent(source, constraint).ok_or_else(|| cannot_take_out(constraint, "it is not in its usual syntax"))?;
    let text = source.text();
    let line = text[..range.start].rsplit('\n').next().unwrap_or_default();
    let indent = &line[..line.len() - line.trim_start().len()];
    let mut lines: Vec<_> =
        text[range.clone()].lines().map(|line| format!("// {}", line.trim_prefix(indent))).collect();
    for (result, value) in constraint.results().into_iter().zip(values) {
        let name = Names(&[source]).of(result);
        if name.contains('#') {
            return Err(cannot_take_out(constraint, "each of its results needs a name of its own"));
        }
        lines.push(format!("{} = transform.param.constant {value} -> {}", name.trim_matches('`'), result.ty()));
    }
    // Whatever follows on the same line must not end up in the comment.
    if !text[range.end..].starts_with(['\r', '\n']) {
        lines.push(String::new());
    }
    Ok((range, lines.join(&format!("\n{indent}"))))
}

fn cannot_take_out(constraint: Op, why: &str) -> Diagnostic {
    constraint.error(format!("stock MLIR has no constraints, and this one cannot be taken out: {why}"))
}
