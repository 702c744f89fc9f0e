//! Walks a schedule one op at a time. Rust runs the control flow; MLIR runs each rewrite.

mod control;
mod failure;
mod matchers;

pub use control::suppresses_failures;

use crate::describe::Step;
use crate::handles::Handles;
use crate::legality::{self, Findings};
use crate::names::Names;
use crate::program::Checks;
use sched_ir::state::{Entity, HandleKind, State, Status};
use sched_ir::{Block, Diagnostic, Op, Trait, Value, capture, ops};
use std::ops::ControlFlow;

/// Hears what a schedule does while it runs.
pub trait Observer {
    /// A transform op is about to run. Its operands are all valid.
    fn before(&mut self, _step: Step) {}

    /// A transform op has ended, perhaps in a silenceable failure. `Break` ends the schedule here.
    fn after(&mut self, _step: Step, _failure: Option<&Diagnostic>) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// MLIR emitted a warning or a remark.
    fn remark(&mut self, _remark: Diagnostic) {}

    /// Whether `transform.print` prints.
    fn prints(&self) -> bool {
        false
    }
}

/// The observer that ignores everything.
impl Observer for () {}

/// Why a transform op did not succeed.
pub(crate) enum Failure {
    /// The payload is still valid, and an enclosing op may carry on.
    Silenceable(Diagnostic),
    /// The schedule ends with an error.
    Definite(Diagnostic),
    /// The observer has seen enough.
    Stopped,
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
    checks: Checks,
    findings: Findings,
    observer: &'a mut dyn Observer,
    /// How many steps have begun, how many are running, and how many of those are `transform.alternatives`.
    begun: usize,
    depth: usize,
    tentative: usize,
    /// Whether a step has consumed any payload, and the first that has consumed an empty handle.
    has_consumed: bool,
    idle: Option<(Op, Value)>,
}

/// Runs the named sequence `entry`, whose first argument is the payload's root.
pub(crate) fn run(
    entry: Op,
    arguments: Bindings,
    checks: Checks,
    names: Names,
    observer: &mut dyn Observer,
) -> Result<Findings, Diagnostic> {
    let root = arguments[0][0].op().expect("the root is an op");
    let (state, handles, findings) = (State::new(entry, root), Handles::new(names), Findings::default());
    let mut walker = Walker {
        state,
        handles,
        names,
        root,
        checks,
        findings,
        observer,
        begun: 0,
        depth: 0,
        tentative: 0,
        has_consumed: false,
        idle: None,
    };
    walker.state.set_current(entry);
    match walker.call(entry, entry, arguments, control::OnFailure::Propagate) {
        Ok(_) => {
            if let Some((step, handle)) = walker.idle.filter(|_| !walker.has_consumed) {
                walker.observer.remark(failure::nothing_to_rewrite(step, handle, names));
            }
            Ok(walker.findings)
        }
        Err(Failure::Stopped) => Ok(walker.findings),
        Err(Failure::Silenceable(error) | Failure::Definite(error)) => Err(error),
    }
}

impl Walker<'_> {
    /// Runs one transform op. After a silenceable failure its results are set, if only to nothing.
    fn step(&mut self, op: Op) -> Result<(), Failure> {
        if !op.has(Trait::Transform) {
            return Err(failure::not_a_transform(op).into());
        }
        op.operands().into_iter().try_for_each(|operand| self.handles.check(op, operand))?;
        self.begun += 1;
        let (number, depth, tentative, root, names) =
            (self.begun, self.depth, self.tentative > 0, self.root, self.names);
        self.observer.before(Step { op, number, depth, tentative, root, names, state: &self.state });
        self.depth += 1;
        let outcome = self.run(op);
        self.depth -= 1;
        let failure = match &outcome {
            Ok(()) => None,
            Err(Failure::Silenceable(error)) => Some(error),
            Err(Failure::Definite(_) | Failure::Stopped) => return outcome,
        };
        match self.observer.after(Step { op, number, depth, tentative, root, names, state: &self.state }, failure) {
            ControlFlow::Continue(()) => outcome,
            ControlFlow::Break(()) => Err(Failure::Stopped),
        }
    }

    fn run(&mut self, step: Op) -> Result<(), Failure> {
        let consumed = self.handles.begin(step, &self.state)?;
        if let Err(repeated) = self.handles.check_distinct(step, &consumed, &self.state) {
            self.bind_results(step, Bindings::new())?;
            return Err(Failure::Silenceable(repeated));
        }
        if let Some(target) = consumed.first().filter(|_| !self.has_consumed) {
            self.has_consumed = !self.state.get(*target).is_empty();
            self.idle.get_or_insert((step, *target));
        }
        self.state.set_current(step);
        let outcome = match control::runner(step) {
            Some(run) => {
                let mut results = Bindings::new();
                let outcome = run(self, step, &mut results);
                if matches!(outcome, Ok(()) | Err(Failure::Silenceable(_))) {
                    self.bind_results(step, results)?;
                }
                outcome
            }
            None if step.is(ops::TRANSFORM_PRINT) && !self.observer.prints() => Ok(()),
            None => self.run_in_mlir(step),
        };
        consumed.iter().for_each(|handle| self.state.forget(*handle));
        if outcome.is_ok() && !consumed.is_empty() {
            self.handles.finish(step, &self.state);
        }
        outcome
    }

    fn run_in_mlir(&mut self, step: Op) -> Result<(), Failure> {
        // MLIR walks the regions of the ops that Rust does not run, so look inside beforehand.
        let nested = step.walk().split_off(1);
        for op in &nested {
            op.operands().into_iter().try_for_each(|operand| self.handles.check(*op, operand))?;
        }
        let doubts = self.findings.unproved.len();
        let pending = match (self.checks != Checks::Handles)
            .then(|| legality::check(step, &nested, &self.state, &mut self.findings))
        {
            // Nothing has been changed, so `transform.alternatives` may go on to its next region.
            Some(Err(illegal)) if self.tentative > 0 => {
                self.bind_results(step, Bindings::new())?;
                return Err(Failure::Silenceable(illegal));
            }
            pending => pending.transpose()?,
        };
        self.state.check_handles(!nested.is_empty());
        let ((status, reason), emitted) = capture(|| self.state.apply(step));
        if status != Status::Done {
            self.findings.unproved.truncate(doubts);
            let error = failure::explain(step, emitted, &reason, &self.state);
            return Err(if status == Status::Silenceable {
                Failure::Silenceable(error)
            } else {
                Failure::Definite(error)
            });
        }
        emitted.into_iter().for_each(|remark| self.observer.remark(remark));
        if let Some(pending) = pending.filter(|_| step.has(Trait::Rewrites)) {
            legality::confirm(step, pending, &self.state, &mut self.findings)?;
        }
        match self.findings.unproved.pop_if(|_| self.checks == Checks::Static) {
            Some(unproved) => Err(unproved.with_help("`--checks run` decides this by running the payload").into()),
            None => Ok(()),
        }
    }

    /// Results that `results` leaves out point to nothing.
    fn bind_results(&mut self, step: Op, mut results: Bindings) -> Result<(), Diagnostic> {
        let handles = step.results();
        results.resize(handles.len(), Vec::new());
        self.bind(step, &handles, &results)
    }

    fn bind(&mut self, step: Op, handles: &[Value], bindings: &[Vec<Entity>]) -> Result<(), Diagnostic> {
        for (handle, entities) in handles.iter().zip(bindings) {
            if entities.iter().any(|entity| entity.kind() != HandleKind::of(*handle)) {
                let message = format!("{} cannot hold this kind of payload", self.names.of(*handle));
                return Err(Diagnostic::error(self.names.made_at(*handle), message));
            }
            if let (false, emitted) = capture(|| self.state.set(*handle, entities)) {
                return Err(failure::at_step(step, emitted, ""));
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
            let error =
                step.error(format!("this sequence takes {} arguments, but gets {}", parameters.len(), arguments.len()));
            return Err(error.with_help("`--bind-trailing-args` gives the entry point those after the first").into());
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

    /// What the terminator of `block` hands on.
    fn yielded(&self, block: Block) -> Result<Bindings, Failure> {
        let Some(terminator) = block.terminator() else { return Ok(Bindings::new()) };
        let handles = terminator.operands();
        handles.iter().try_for_each(|handle| self.handles.check(terminator, *handle))?;
        Ok(self.get_all(&handles))
    }
}
