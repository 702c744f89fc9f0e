//! A payload with its schedule: loading the files, finding the entry point, and applying it.

use crate::describe::Step;
use crate::legality::Findings;
use crate::names::Names;
use crate::walk::{self, Bindings, Checks, Observer, invalid_result};
use sched_ir::state::Entity;
use sched_ir::{
    Attr, Diagnostic, Dim, InputFile, Module, Op, Place, Source, Trait, Type, UP_TO, allow_unregistered_dialects, ops,
};
use serde::{Deserialize, Serialize};
use std::ops::ControlFlow;

const DEFAULT_ENTRY_POINT: &str = "__transform_main";
/// The attribute of a schedule's module that lists the ranges which it was made for.
pub const DIMS: &str = "sched.dims";
/// The attribute of a schedule's module that names the function which it was made for.
pub const FUNCTION: &str = "sched.function";
const TARGET_TAG: &str = "transform.target_tag";

/// The files of a payload and its schedule, and how to read them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// The payload, which may hold a schedule too.
    pub payload: Source,
    /// The schedule. If there is none, the one in the payload's file is used.
    pub schedule: Option<Source>,
    /// Files that define the sequences which the schedule only declares.
    pub libraries: Vec<Source>,
    /// The named sequence to run.
    pub entry_point: String,
    /// Whether ops of unknown dialects may stand in the files.
    pub allow_unregistered_dialects: bool,
    /// Makes the root the op whose `transform.target_tag` has this value, in place of the module.
    pub root_tag: Option<String>,
    /// The entry point's further arguments: an op name for those ops, `^name` for their results, `#1;2` for numbers.
    pub trailing_arguments: Vec<String>,
    /// How much is checked.
    pub checks: Checks,
    /// The function to compile. The default is the one that the schedule records, or else the one that computes.
    pub function: Option<String>,
    /// The ranges of dynamic sizes. The ranges that the schedule records stand in for any that are missing.
    pub dims: Vec<Dim>,
    /// A file for each argument to run the payload on. Without any, random values are used.
    pub inputs: Vec<InputFile>,
}

impl Program {
    /// A program that runs `@__transform_main`, with no libraries and the static checks.
    pub fn new(payload: Source, schedule: Option<Source>) -> Program {
        Program {
            payload,
            schedule,
            libraries: Vec::new(),
            entry_point: DEFAULT_ENTRY_POINT.to_owned(),
            allow_unregistered_dialects: false,
            root_tag: None,
            trailing_arguments: Vec::new(),
            checks: Checks::Static,
            function: None,
            dims: Vec::new(),
            inputs: Vec::new(),
        }
    }

    /// All files, for rendering diagnostics.
    pub fn sources(&self) -> Vec<&Source> {
        [&self.payload].into_iter().chain(&self.schedule).chain(&self.libraries).collect()
    }

    /// Parses the payload's file, with any schedule that it holds.
    pub fn parse_payload(&self) -> Result<Module, Diagnostic> {
        allow_unregistered_dialects(self.allow_unregistered_dialects);
        Module::parse(&self.payload)
    }

    /// Parses the schedule's file, and finds the entry point if it is there.
    pub(crate) fn parse_schedule(&self) -> Result<(Module, Option<Op>), Diagnostic> {
        allow_unregistered_dialects(self.allow_unregistered_dialects);
        let module = Module::parse(self.schedule_file())?;
        let entry = self.entry_in(module.op());
        Ok((module, entry))
    }

    /// The ranges that the schedule records.
    pub fn recorded_dims(&self) -> Result<Vec<Dim>, Diagnostic> {
        let (_module, entry) = self.parse_schedule()?;
        let Some(home) = entry.and_then(Op::parent) else { return Ok(Vec::new()) };
        let dim = |text: &str| text.parse().map_err(|why| home.error(format!("`{DIMS}` has {text:?}: {why}")));
        home.text(DIMS).unwrap_or_default().split_whitespace().map(dim).collect()
    }

    /// The function that the schedule records.
    pub fn recorded_function(&self) -> Result<Option<String>, Diagnostic> {
        let (_module, entry) = self.parse_schedule()?;
        Ok(entry.and_then(Op::parent).and_then(|home| home.text(FUNCTION)).map(str::to_owned))
    }

    /// The program for each run of sizes, with its [`UP_TO`], smallest first. The last is for all that remain.
    pub fn variants(&self) -> Result<Vec<(Program, i64)>, Diagnostic> {
        let (_module, entry) = self.parse_schedule()?;
        let mut variants = Vec::new();
        if self.entry_point == DEFAULT_ENTRY_POINT
            && let Some(home) = entry.and_then(Op::block)
        {
            for sequence in home.ops() {
                let (Some(name), Some(most)) = (sequence.symbol_name(), sequence.int(UP_TO)) else { continue };
                variants.push((Program { entry_point: name.to_owned(), ..self.clone() }, most));
            }
        }
        variants.sort_by_key(|(_, most)| *most);
        variants.push((self.clone(), i64::MAX));
        Ok(variants)
    }

    /// Whether there is a schedule to apply to `payload`.
    pub fn has_schedule(&self, payload: &Module) -> bool {
        self.schedule.is_some() || self.entry_in(payload.op()).is_some()
    }

    /// Applies the schedule to `payload`, which came from [`Program::parse_payload`], and verifies the result.
    pub fn apply(&self, payload: &Module, observer: &mut dyn Observer) -> Result<Findings, Diagnostic> {
        let findings = self.walk(payload, observer)?;
        let Err(cause) = payload.op().verify() else { return Ok(findings) };
        // Verifying all after each step takes too long to do before it is known to be needed.
        let mut culprit = FirstInvalid(None);
        let _ = self.parse_payload().and_then(|fresh| self.walk(&fresh, &mut culprit));
        let whole =
            || Diagnostic::error(Place::start_of(self.schedule_file().name()), "this schedule leaves invalid IR");
        Err(culprit.0.unwrap_or_else(|| whole().caused_by(cause)))
    }

    /// Finds the mistakes that need no payload in all sequences of the schedule's file. Some are warnings.
    pub fn check(&self) -> Result<Vec<Diagnostic>, Diagnostic> {
        let (schedule, _) = self.parse_schedule()?;
        let sequences = schedule.op().walk().into_iter().filter(|op| op.dialect() == "transform");
        let Some(home) = sequences.filter_map(Op::parent).next() else {
            return Err(self.no_entry_point(&schedule, &schedule));
        };
        self.libraries.iter().try_for_each(|library| home.merge_symbols(Module::parse(library)?))?;
        Ok(crate::check::check(schedule.op(), Names(&self.sources())))
    }

    /// The file that holds the schedule.
    pub fn schedule_file(&self) -> &Source {
        self.schedule.as_ref().unwrap_or(&self.payload)
    }

    /// The entry point with the libraries merged in beside it, and the modules that hold it. A schedule in the
    /// payload's file is looked for in `payload`, if that is given.
    pub fn load_schedule(&self, payload: Option<&Module>) -> Result<(Vec<Module>, Op), Diagnostic> {
        let schedule = match (&self.schedule, payload) {
            (None, Some(_)) => None,
            _ => Some(Module::parse(self.schedule_file())?),
        };
        let libraries = self.libraries.iter().map(Module::parse).collect::<Result<Vec<_>, _>>()?;
        let own = schedule.as_ref().or(payload).expect("one of the two holds the schedule");
        let found = [own].into_iter().chain(&libraries).find_map(|module| self.entry_in(module.op()));
        let entry = found.ok_or_else(|| self.no_entry_point(own, payload.unwrap_or(own)))?;
        let home = entry.parent().expect("a sequence stands in a module");
        for library in libraries.iter().filter(|library| !library.op().contains(entry)) {
            home.merge_symbols(library.clone())?;
        }
        // Merging replaces an entry point that was only declared.
        let entry = self.entry_in(home).expect("merging keeps public symbols");
        Ok((schedule.into_iter().chain(libraries).collect(), entry))
    }

    fn walk(&self, payload: &Module, observer: &mut dyn Observer) -> Result<Findings, Diagnostic> {
        let (_schedules, entry) = self.load_schedule(Some(payload))?;
        let root = self.root(payload)?;
        let mut arguments: Bindings = vec![vec![Entity::Op(root)]];
        for argument in &self.trailing_arguments {
            let malformed = || entry.error(format!("`{argument}` is not a list of numbers like `#1;2`"));
            arguments.push(bind(argument, root).ok_or_else(malformed)?);
        }
        walk::run(entry, arguments, self.checks, Names(&self.sources()), observer)
    }

    fn root(&self, payload: &Module) -> Result<Op, Diagnostic> {
        let Some(tag) = &self.root_tag else { return Ok(payload.op()) };
        let mut tagged = payload.op().walk().into_iter().filter(|op| op.text(TARGET_TAG) == Some(tag));
        match (tagged.next(), tagged.next()) {
            (Some(root), None) => Ok(root),
            (Some(first), Some(second)) => {
                Err(second.error(format!("two ops have the tag {tag:?}")).with_note(first.place(), "this is the other"))
            }
            (None, _) => Err(payload.op().error(format!("no op has the attribute `{TARGET_TAG} = {tag:?}`"))),
        }
    }

    /// Like `mlir-opt`, prefers a sequence at the top level to a nested one.
    fn entry_in(&self, module: Op) -> Option<Op> {
        let named = |op: &Op| op.is(ops::TRANSFORM_NAMED_SEQUENCE) && op.symbol_name() == Some(&self.entry_point);
        let ops = module.body()?.ops();
        let nested = || ops.iter().filter(|op| op.is(ops::BUILTIN_MODULE)).find_map(|op| self.entry_in(*op));
        ops.iter().copied().find(named).or_else(nested)
    }

    fn no_entry_point(&self, schedule: &Module, payload: &Module) -> Diagnostic {
        let file = self.schedule_file().name();
        let message = format!("{file} has no `transform.named_sequence @{}`", self.entry_point);
        let error = Diagnostic::error(Place::start_of(file), message);
        let sequences = schedule.op().find_all(ops::TRANSFORM_NAMED_SEQUENCE);
        let names: Vec<_> = sequences.iter().filter_map(|sequence| sequence.symbol_name()).collect();
        if !names.is_empty() {
            error.with_help(format!("choose one of its sequences with `--entry-point`: {}", names.join(", ")))
        } else if self.entry_in(payload.op()).is_some() {
            error.with_help(format!("{} has one: are the schedule and the payload swapped?", self.payload.name()))
        } else {
            error
        }
    }
}

/// What one trailing argument stands for.
fn bind(argument: &str, root: Op) -> Option<Vec<Entity>> {
    if let Some(numbers) = argument.strip_prefix('#') {
        return numbers
            .split(';')
            .map(|number| Some(Entity::Param(Attr::int(Type::int(64), number.parse().ok()?))))
            .collect();
    }
    let ops = root.walk_inside_out().into_iter().filter(|op| *op.name() == *argument.trim_start_matches('^'));
    Some(if argument.starts_with('^') {
        ops.flat_map(Op::results).map(Entity::Value).collect()
    } else {
        ops.map(Entity::Op).collect()
    })
}

/// Stops at the first step that leaves invalid IR.
struct FirstInvalid(Option<Diagnostic>);

impl Observer for FirstInvalid {
    fn after(&mut self, step: Step, _: Option<&Diagnostic>) -> ControlFlow<()> {
        if !step.op.has(Trait::Rewrites) {
            return ControlFlow::Continue(());
        }
        let module = step.root.ancestors().last().unwrap_or(step.root);
        let Err(cause) = module.verify() else { return ControlFlow::Continue(()) };
        self.0 = Some(invalid_result(step.op, cause));
        ControlFlow::Break(())
    }
}
