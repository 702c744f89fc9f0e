//! The transform ops that run other transform ops: sequences, calls, loops and alternatives.

use super::{Bindings, Failure, Walker, matchers};
use crate::template::formula::{CONSTRAINT, Formula, Term};
use sched_ir::state::Entity;
use sched_ir::{Attr, Block, Diagnostic, Op, Trait, Type, Value, ops};

/// Runs a control-flow op, and fills in what its results point to.
pub(super) type Runner = fn(&mut Walker, Op, &mut Bindings) -> Result<(), Failure>;

/// The Rust implementation of `step`, if it has one.
pub(super) fn runner(step: Op) -> Option<Runner> {
    Some(match step.name() {
        ops::TRANSFORM_SEQUENCE => sequence,
        ops::TRANSFORM_INCLUDE => include,
        ops::TRANSFORM_FOREACH => foreach,
        ops::TRANSFORM_ALTERNATIVES => alternatives,
        ops::TRANSFORM_TUNE_ALTERNATIVES => selected_alternative,
        CONSTRAINT => constraint,
        ops::TRANSFORM_FOREACH_MATCH => matchers::foreach_match,
        ops::TRANSFORM_COLLECT_MATCHING => matchers::collect_matching,
        _ => return None,
    })
}

/// What a sequence does after a silenceable failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnFailure {
    Propagate,
    Suppress,
}

impl OnFailure {
    fn of(step: Op) -> OnFailure {
        if suppresses_failures(step) { OnFailure::Suppress } else { OnFailure::Propagate }
    }
}

pub fn suppresses_failures(step: Op) -> bool {
    // The value of `FailurePropagationMode::Suppress`.
    step.int("failure_propagation_mode") == Some(2)
}

impl Walker<'_> {
    /// Runs the ops of `block` in order, and returns what it yields.
    fn run_block(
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

    /// Runs the named sequence `callee` on behalf of `step`.
    pub(super) fn call(
        &mut self,
        step: Op,
        callee: Op,
        arguments: Bindings,
        mode: OnFailure,
    ) -> Result<Bindings, Failure> {
        self.run_block(step, body_of(step, callee)?, &arguments, mode)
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

fn only_block(step: Op) -> Block {
    step.body().expect("the verifier demands a body")
}

fn sequence(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let mut arguments = walker.get_all(&step.operands());
    if arguments.is_empty() {
        arguments.push(vec![Entity::Op(walker.root)]);
    }
    *results = walker.run_block(step, only_block(step), &arguments, OnFailure::of(step))?;
    Ok(())
}

fn include(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let callee = step.attr("target").and_then(|target| step.lookup(target)).expect("the verifier found the callee");
    let from_here = |error: Diagnostic| error.with_note(step.place(), "in the sequence that is included here");
    *results = match walker.call(step, callee, walker.get_all(&step.operands()), OnFailure::of(step)) {
        Ok(yielded) => yielded,
        Err(failure) if callee.body().is_none() => return Err(failure),
        Err(Failure::Stopped) => return Err(Failure::Stopped),
        Err(Failure::Silenceable(error)) => return Err(Failure::Silenceable(from_here(error))),
        Err(Failure::Definite(error)) => return Err(Failure::Definite(from_here(error))),
    };
    Ok(())
}

fn foreach(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let handles = step.operands();
    let targets = walker.get_all(&handles);
    let rounds = targets.iter().map(Vec::len).min().unwrap_or(0);
    if step.attr("with_zip_shortest").is_none() && targets.iter().any(|target| target.len() != rounds) {
        let lengths: Vec<_> = targets.iter().map(|target| target.len().to_string()).collect();
        let message = format!("the handles of this loop differ in length: {}", lengths.join(", "));
        return Err(Failure::Silenceable(step.error(message).with_help("`with_zip_shortest` stops at the shortest")));
    }
    let mut collected = vec![Vec::new(); step.results().len()];
    for round in 0..rounds {
        let arguments: Bindings = targets.iter().map(|target| vec![target[round]]).collect();
        for (handle, argument) in handles.iter().zip(&arguments) {
            // A rewrite that erases an op drops it from every handle, but not from `targets`.
            if argument[0].op().is_some() && !walker.state.handles_of(argument[0], true).any(|other| other == *handle) {
                let (name, round) = (walker.names.of(*handle), round + 1);
                let message = format!("payload {round} of {name} was erased or replaced by an earlier round");
                return Err(step.error(message).with_help("run patterns and passes after the loop, not in it").into());
            }
        }
        let yielded = walker.run_block(step, only_block(step), &arguments, OnFailure::Propagate)?;
        collected.iter_mut().zip(yielded).for_each(|(all, more)| all.extend(more));
    }
    *results = collected;
    Ok(())
}

/// Tries each region on a copy of the scope, and keeps the first copy on which one succeeds.
fn alternatives(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let scopes = step.operands().first().map_or(vec![walker.root], |scope| walker.state.ops(*scope));
    for scope in &scopes {
        let problem = match () {
            () if scope.contains(step) || scope.block().is_none() => {
                "must not be the whole module or hold the schedule"
            }
            () if !scope.has(Trait::Isolated) => "must be isolated from above, like a function",
            () => continue,
        };
        let error = step.error(format!("the scope of `transform.alternatives` {problem}"));
        return Err(error.with_note(scope.place(), "this is the scope").into());
    }
    let mut error = step.error("all alternatives failed");
    for block in step.blocks() {
        let copies: Vec<_> = scopes.iter().map(|scope| scope.detached_copy()).collect();
        let arguments = vec![copies.iter().copied().map(Entity::Op).collect()];
        let doubts = walker.findings.unproved.len();
        walker.tentative += 1;
        let outcome = walker.run_block(step, block, &arguments, OnFailure::Propagate);
        walker.tentative -= 1;
        match outcome {
            Ok(yielded) => {
                scopes.iter().zip(copies).for_each(|(scope, copy)| walker.state.replace(step, *scope, copy));
                *results = yielded;
                return Ok(());
            }
            Err(Failure::Silenceable(cause)) => {
                copies.into_iter().for_each(Op::erase);
                walker.findings.unproved.truncate(doubts);
                error = error.with_note(cause.place, cause.message);
            }
            Err(Failure::Stopped) => {
                scopes.iter().zip(copies).for_each(|(scope, copy)| walker.state.replace(step, *scope, copy));
                return Err(Failure::Stopped);
            }
            Err(definite) => return Err(definite),
        }
    }
    Err(Failure::Silenceable(error))
}

fn selected_alternative(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let name = step.text("name").unwrap_or_default();
    let selected = match walker.get_all(&step.operands()).first().map(Vec::as_slice) {
        Some([Entity::Param(parameter)]) => parameter.as_int(),
        Some(_) => None,
        None => step.int("selected_region_attr"),
    };
    let blocks = step.blocks();
    let Some(block) = selected.and_then(|index| blocks.get(usize::try_from(index).ok()?)) else {
        let message = format!("the choice \"{name}\" needs one `selected_region` from 0 to {}", blocks.len() - 1);
        return Err(step
            .error(message)
            .with_help(format!("choose with `--set {name}=0`, or let `sched tune --template` do it"))
            .into());
    };
    *results = walker.run_block(step, *block, &Bindings::new(), OnFailure::Propagate)?;
    Ok(())
}

/// Evaluates a constraint, which MLIR itself only parses.
fn constraint(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let (mut formula, mut operands, mut shown) = (Formula::default(), Vec::new(), Vec::new());
    for handle in step.operands() {
        let number =
            if let [Entity::Param(parameter)] = walker.state.get(handle)[..] { parameter.as_int() } else { None };
        let name = walker.names.of(handle);
        let number = number.ok_or_else(|| step.error(format!("{name} must be a single integer or Boolean")))?;
        operands.push(formula.push(Term::Number(number)));
        shown.push(format!("{name} is {number}"));
    }
    let yielded = formula.add(step, &operands, &[])?;
    let values = formula.evaluate(&[]);
    let fails = |place, what: &str| {
        Failure::Silenceable(Diagnostic::error(place, format!("{what} when {}", shown.join(" and "))))
    };
    let undefined = "this constraint divides by zero or overflows";
    for assertion in &formula.assertions {
        match values[assertion.term] {
            Some(0) => return Err(fails(assertion.place.clone(), "this constraint does not hold")),
            None => return Err(fails(assertion.place.clone(), undefined)),
            Some(_) => {}
        }
    }
    let parameter = |((term, inner), handle): ((usize, Value), Value)| {
        let spelled = handle.ty().to_string();
        let declared =
            spelled.strip_prefix("!transform.param<").and_then(|rest| rest.strip_suffix('>')).map(Type::parse);
        let ty = declared.unwrap_or(Type::int(if inner.ty().to_string() == "!smt.bool" { 1 } else { 64 }));
        Ok(vec![Entity::Param(Attr::int(ty, values[term].ok_or_else(|| fails(step.place(), undefined))?))])
    };
    let each = yielded.into_iter().zip(only_block(step).yielded()).zip(step.results());
    *results = each.map(parameter).collect::<Result<_, Failure>>()?;
    Ok(())
}
