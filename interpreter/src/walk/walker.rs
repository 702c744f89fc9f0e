//! The state of a walk, and all that happens around one transform op: handles, checks and the observer.

use super::checking::{self, Checks, Pending};
use super::failure::{self, Failure};
use super::observer::Observer;
use crate::describe::Step;
use crate::handles::Handles;
use crate::legality::Findings;
use crate::names::Names;
use crate::table::{Control, suppresses_failures, transform_op};
use sched_ir::state::{Entity, HandleKind, State, Status};
use sched_ir::{Block, Diagnostic, Op, Trait, Value, capture, ops};
use std::ops::ControlFlow;

/// What each of several handles points to.
pub(crate) type Bindings = Vec<Vec<Entity>>;

/// Runs a control-flow op, and fills in what its results point to.
pub(super) type Runner = fn(&mut Walker, Op, &mut Bindings) -> Result<(), Failure>;

/// What a sequence does after a silenceable failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnFailure {
    Propagate,
    Suppress,
}

impl OnFailure {
    pub fn of(step: Op) -> OnFailure {
        if suppresses_failures(step) { OnFailure::Suppress } else { OnFailure::Propagate }
    }
}

/// One run of a schedule on a payload.
pub(super) struct Walker<'a> {
    pub state: State,
    pub names: Names<'a>,
    pub root: Op,
    pub findings: Findings,
    /// How many `transform.alternatives` are running, each on a copy that it may yet discard.
    pub tentative: usize,
    handles: Handles<'a>,
    checks: Checks,
    observer: &'a mut dyn Observer,
    runner_for: fn(Control) -> Runner,
    /// How many steps have begun.
    begun: usize,
    /// How many steps are running.
    depth: usize,
    /// Whether any step has consumed a handle that was not empty.
    has_consumed: bool,
    /// The first step that has consumed a handle, with that handle.
    first_consumer: Option<(Op, Value)>,
}

impl<'a> Walker<'a> {
    pub fn new(
        entry: Op,
        root: Op,
        checks: Checks,
        names: Names<'a>,
        observer: &'a mut dyn Observer,
        runner_for: fn(Control) -> Runner,
    ) -> Self {
        Walker {
            state: State::new(entry, root),
            names,
            root,
            findings: Findings::default(),
            tentative: 0,
            handles: Handles::new(names),
            checks,
            observer,
            runner_for,
            begun: 0,
            depth: 0,
            has_consumed: false,
            first_consumer: None,
        }
    }

    /// Runs the whole schedule, which starts at the named sequence `entry`.
    pub fn run_entry_point(mut self, entry: Op, arguments: &Bindings) -> Result<Findings, Diagnostic> {
        self.state.set_current(entry);
        match self.run_block(entry, body_of(entry, entry)?, arguments, OnFailure::Propagate) {
            Ok(_) => {}
            Err(Failure::Stopped) => return Ok(self.findings),
            Err(Failure::Silenceable(error) | Failure::Definite(error)) => return Err(error),
        }
        if !self.has_consumed
            && let Some((step, handle)) = self.first_consumer
        {
            self.observer.remark(failure::nothing_to_rewrite(step, handle, self.names));
        }
        Ok(self.findings)
    }

    /// Runs the ops of `block` in order, and returns what it yields.
    pub fn run_block(
        &mut self,
        step: Op,
        block: Block,
        arguments: &Bindings,
        mode: OnFailure,
    ) -> Result<Bindings, Failure> {
        self.in_scope(step, block, arguments, |walker| {
            for op in block.ops_before_terminator() {
                match walker.step(op) {
                    Err(Failure::Silenceable(_)) if mode == OnFailure::Suppress => {}
                    outcome => outcome?,
                }
            }
            walker.yielded(block)
        })
    }

    /// Runs one transform op. After a silenceable failure its results are set, if only to nothing.
    pub fn step(&mut self, op: Op) -> Result<(), Failure> {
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
        if !self.has_consumed
            && let Some(target) = consumed.first()
        {
            self.has_consumed = !self.state.get(*target).is_empty();
            self.first_consumer.get_or_insert((step, *target));
        }
        self.state.set_current(step);
        let outcome = match transform_op(step).control {
            Some(control) => {
                let run = (self.runner_for)(control);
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
        let pending = self.check_legality(step, &nested)?;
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
        if self.checks != Checks::Handles && step.has(Trait::Rewrites) {
            checking::after(step, pending, &self.state, &mut self.findings)?;
        }
        if self.checks == Checks::Static
            && let Some(unproved) = self.findings.unproved.pop()
        {
            return Err(unproved.with_help("`--checks run` decides this by running the payload").into());
        }
        Ok(())
    }

    /// Refuses an illegal step before it runs. Returns the checks that must wait for its outcome.
    fn check_legality(&mut self, step: Op, nested: &[Op]) -> Result<Vec<Pending>, Failure> {
        if self.checks == Checks::Handles {
            return Ok(Vec::new());
        }
        match checking::before(step, nested, &self.state, &mut self.findings) {
            Ok(pending) => Ok(pending),
            // Nothing has been changed, so `transform.alternatives` may go on to its next region.
            Err(illegal) if self.tentative > 0 => {
                self.bind_results(step, Bindings::new())?;
                Err(Failure::Silenceable(illegal))
            }
            Err(illegal) => Err(Failure::Definite(illegal)),
        }
    }

    /// Sets the results of `step`. Any that `results` leaves out point to nothing.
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
    pub fn in_scope<T>(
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

    pub fn get_all(&self, handles: &[Value]) -> Bindings {
        handles.iter().map(|handle| self.state.get(*handle)).collect()
    }

    /// What the terminator of `block` hands on.
    pub fn yielded(&self, block: Block) -> Result<Bindings, Failure> {
        let Some(terminator) = block.terminator() else { return Ok(Bindings::new()) };
        let handles = terminator.operands();
        handles.iter().try_for_each(|handle| self.handles.check(terminator, *handle))?;
        Ok(self.get_all(&handles))
    }
}

/// The body of a named sequence that `step` refers to.
pub(super) fn body_of(step: Op, sequence: Op) -> Result<Block, Diagnostic> {
    sequence.body().ok_or_else(|| {
        step.error(format!("`@{}` is declared, but not defined", sequence.symbol_name().unwrap_or_default()))
            .with_note(sequence.place(), "declared here")
            .with_help("name the file that defines it with `--library`")
    })
}
