//! Walks a schedule one op at a time. Rust runs the control flow; MLIR runs each rewrite.

mod control;
mod matchers;

use crate::diagnostic::{Diagnostic, Severity};
use crate::handles::Handles;
use crate::ir::state::{Entity, State, Status};
use crate::ir::{Block, Op, Trait, Value, capture};
use crate::names::Names;

/// Hears what a schedule does while it runs.
pub trait Observer {
    /// A transform op is about to run.
    fn step(&mut self, _step: Op) {}

    /// MLIR emitted a warning or a remark.
    fn remark(&mut self, _remark: Diagnostic) {}
}

/// The observer that ignores everything.
impl Observer for () {}

/// Why a transform op did not succeed.
pub(crate) enum Failure {
    /// The payload is still valid, and an enclosing op may carry on.
    Silenceable(Diagnostic),
    /// The schedule ends.
    Definite(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Failure {
        Failure::Definite(diagnostic)
    }
}

/// What each of several handles points to.
pub(crate) type Bindings = Vec<Vec<Entity>>;

pub(crate) struct Walker<'a> {
    state: State,
    handles: Handles<'a>,
    names: Names<'a>,
    root: Op,
    observer: &'a mut dyn Observer,
}

/// Runs the named sequence `entry` on `root`.
pub(crate) fn run(entry: Op, root: Op, names: Names, observer: &mut dyn Observer) -> Result<(), Diagnostic> {
    let mut walker = Walker { state: State::new(entry, root), handles: Handles::new(names), names, root, observer };
    walker.state.set_current(entry);
    match walker.call(entry, entry, vec![vec![Entity::Op(root)]], control::OnFailure::Propagate) {
        Ok(_) => Ok(()),
        Err(Failure::Silenceable(error) | Failure::Definite(error)) => Err(error),
    }
}

impl Walker<'_> {
    /// Runs one transform op. After a silenceable failure its results are set, if only to nothing.
    fn step(&mut self, step: Op) -> Result<(), Failure> {
        if !step.has(Trait::Transform) {
            return Err(not_a_transform(step).into());
        }
        self.observer.step(step);
        let consumed = self.handles.begin(step, &self.state)?;
        if let Err(repeated) = self.handles.check_distinct(step, &consumed, &self.state) {
            self.bind_results(step, Bindings::new())?;
            return Err(Failure::Silenceable(repeated));
        }
        let outcome = match control::runner(step) {
            Some(run) => self.run_in_rust(step, &consumed, run),
            None => self.run_in_mlir(step),
        };
        if outcome.is_ok() && !consumed.is_empty() {
            self.handles.finish(step, &self.state);
        }
        outcome
    }

    fn run_in_rust(&mut self, step: Op, consumed: &[Value], run: control::Runner) -> Result<(), Failure> {
        self.state.set_current(step);
        let mut results = Bindings::new();
        let outcome = run(self, step, &mut results);
        if !matches!(outcome, Err(Failure::Definite(_))) {
            consumed.iter().for_each(|handle| self.state.forget(*handle));
            self.bind_results(step, results)?;
        }
        outcome
    }

    fn run_in_mlir(&mut self, step: Op) -> Result<(), Failure> {
        // MLIR walks the regions of the ops that Rust does not run, so look inside beforehand.
        let nested = step.walk().split_off(1);
        for op in &nested {
            op.operands().into_iter().try_for_each(|operand| self.handles.check(*op, operand))?;
        }
        self.state.check_handles(!nested.is_empty());
        let (status, emitted) = capture(|| self.state.apply(step));
        if status == Status::Done {
            emitted.into_iter().for_each(|remark| self.observer.remark(remark));
            return Ok(());
        }
        let error = failure_of(step, emitted);
        Err(if status == Status::Silenceable { Failure::Silenceable(error) } else { Failure::Definite(error) })
    }

    /// Results that `results` leaves out point to nothing.
    fn bind_results(&mut self, step: Op, mut results: Bindings) -> Result<(), Diagnostic> {
        let handles = step.results();
        results.resize(handles.len(), Vec::new());
        self.bind(step, &handles, &results)
    }

    fn bind(&mut self, step: Op, handles: &[Value], bindings: &[Vec<Entity>]) -> Result<(), Diagnostic> {
        for (handle, entities) in handles.iter().zip(bindings) {
            if entities.iter().any(|entity| entity.kind() != crate::ir::state::Kind::of(*handle)) {
                let message = format!("{} cannot hold this kind of payload", self.names.of(*handle));
                return Err(Diagnostic::error(self.names.made_at(*handle), message));
            }
            if let (false, emitted) = capture(|| self.state.set(*handle, entities)) {
                return Err(failure_of(step, emitted));
            }
        }
        Ok(())
    }

    /// Runs `body` in a scope in which the arguments of `block` are bound.
    fn in_scope<T>(
        &mut self,
        step: Op,
        block: Block,
        arguments: &[Vec<Entity>],
        body: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let parameters = block.args();
        if parameters.len() != arguments.len() {
            let (wanted, given) = (parameters.len(), arguments.len());
            return Err(step.error(format!("this sequence takes {wanted} arguments, but gets {given}")).into());
        }
        self.state.enter(block);
        let outcome = self.bind(step, &parameters, arguments).map_err(Failure::from).and_then(|()| body(self));
        self.handles.leave(block);
        self.state.leave();
        outcome
    }

    fn get_all(&self, handles: &[Value]) -> Bindings {
        handles.iter().map(|handle| self.state.get(*handle)).collect()
    }

    fn ops(&self, handle: Value) -> Vec<Op> {
        self.state.get(handle).into_iter().filter_map(Entity::op).collect()
    }

    /// What the terminator of `block` hands on.
    fn yielded(&self, block: Block) -> Result<Bindings, Failure> {
        let Some(terminator) = block.terminator() else { return Ok(Bindings::new()) };
        let handles = terminator.operands();
        handles.iter().try_for_each(|handle| self.handles.check(terminator, *handle))?;
        Ok(self.get_all(&handles))
    }
}

fn not_a_transform(op: Op) -> Diagnostic {
    let error = op.error(format!("`{}` is not a transform op, so it cannot stand here in a schedule", op.name()));
    match op.name() {
        "arith.constant" => {
            error.with_help("write a constant as `transform.param.constant 4 : i64 -> !transform.param<i64>`")
        }
        name if name.starts_with("transform.apply_patterns.") => {
            error.with_help("put it in the region of `transform.apply_patterns to %handle { ... }`")
        }
        _ => error,
    }
}

/// Makes one error at the schedule line out of whatever MLIR said, which may be nothing.
fn failure_of(step: Op, mut emitted: Vec<Diagnostic>) -> Diagnostic {
    let own_places: Vec<_> = step.walk().into_iter().map(Op::place).collect();
    let own = |said: &Diagnostic| said.severity == Severity::Error && own_places.contains(&said.place);
    let main = match emitted.iter().position(own) {
        Some(position) => emitted.remove(position),
        None => match emitted.first() {
            Some(first) => step.error(format!("`{}` failed: {}", step.name(), first.message)),
            None => step.error(format!("`{}` failed, and MLIR gives no reason", step.name())),
        },
    };
    emitted.into_iter().fold(main, Diagnostic::caused_by)
}
