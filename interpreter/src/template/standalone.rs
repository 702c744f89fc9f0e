//! Rewrites a schedule's file so that stock `mlir-opt` can load it as a library and run it.

use super::formula::CONSTRAINT;
use super::text::{edited, extent};
use crate::describe::Step;
use crate::names::Names;
use crate::program::{Checks, Program};
use crate::walk::Observer;
use sched_ir::{Diagnostic, Op, Place, ops};
use std::ops::ControlFlow;

/// The results of each run of a constraint, or `None` if it failed.
#[derive(Default)]
struct Computed(Vec<(Option<Place>, Option<Vec<String>>)>);

impl Observer for Computed {
    fn after(&mut self, step: Step, failure: Option<&Diagnostic>) -> ControlFlow<()> {
        if step.op.is(CONSTRAINT) {
            let values = step.results().into_iter().flat_map(|result| result.payload).map(|value| value.what);
            self.0.push((step.op.place(), failure.is_none().then(|| values.collect())));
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
            let cannot =
                |why: &str| op.error(format!("stock MLIR has no constraints, and this one cannot be taken out: {why}"));
            let values = first.as_ref().filter(|_| runs.all(|other| other == first));
            let values = values.ok_or_else(|| cannot("it fails, or differs from one run to the next"))?;
            let range = extent(source, op).ok_or_else(|| cannot("it is not in its usual syntax"))?;
            let line = source.text()[..range.start].rsplit('\n').next().unwrap_or_default();
            let indent = &line[..line.len() - line.trim_start().len()];
            let comments = source.text()[range.clone()].lines().map(|line| format!("// {}", line.trim_prefix(indent)));
            let mut lines: Vec<_> = comments.collect();
            for (result, value) in op.results().into_iter().zip(values) {
                let name = Some(Names(&[source]).of(result)).filter(|name| !name.contains('#'));
                let name = name.ok_or_else(|| cannot("each of its results needs a name of its own"))?;
                lines.push(format!("{} = transform.param.constant {value} -> {}", name.trim_matches('`'), result.ty()));
            }
            let ends_line = source.text()[range.end..].starts_with(['\r', '\n']);
            lines.extend((!ends_line).then(String::new));
            edits.push((range, lines.join(&format!("\n{indent}"))));
        }
        Ok(edited(source.text(), edits))
    }
}
