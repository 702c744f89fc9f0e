//! A schedule that is to be exported, and the conditions that every export puts on it.

use sched_interpreter::Program;
use sched_ir::{Diagnostic, Module, Op, strip_schedules};

/// A schedule, and the function of its payload that it is for.
pub struct Case<'a> {
    /// The files.
    pub program: &'a Program,
    /// The function's name.
    pub function: &'a str,
}

impl Case<'_> {
    /// The payload before and after the schedule, which may change only the function.
    pub(super) fn payloads(&self) -> Result<[Module; 2], Diagnostic> {
        let [before, after] = [self.program.parse_payload()?, self.program.parse_payload()?];
        self.program.apply(&after, &mut ())?;
        [&before, &after].into_iter().for_each(strip_schedules);
        let others =
            |module: &Module| module.body().ops().into_iter().filter(|op| op.symbol_name() != Some(self.function));
        match others(&before).zip(others(&after)).find(|(before, after)| before.print_alone() != after.print_alone()) {
            Some((other, _)) => {
                Err(other
                    .error(format!("the schedule changes this too, but an export is for `@{}` alone", self.function)))
            }
            None => Ok([before, after]),
        }
    }

    /// The entry point, and the modules that keep it alive.
    pub(super) fn load_schedule(&self) -> Result<(Vec<Module>, Op), Diagnostic> {
        let (modules, entry) = self.program.load_schedule(None)?;
        let is_plain = entry.body().is_some_and(|body| body.args().len() == 1 && body.yielded().is_empty());
        if !is_plain || self.program.root_tag.is_some() {
            return Err(entry.error("an exported entry point takes the module and nothing else, and yields nothing"));
        }
        Ok((modules, entry))
    }

    /// The function in one of [`Case::payloads`].
    pub(super) fn function_in(&self, module: &Module) -> Result<Op, Diagnostic> {
        module
            .function(self.function)
            .ok_or_else(|| module.op().error(format!("the schedule leaves no `func.func @{}`", self.function)))
    }
}
