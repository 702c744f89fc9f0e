//! The transform ops that run other transform ops: sequences, calls, loops and alternatives.

use super::failure::Failure;
use super::walker::{Bindings, OnFailure, Walker, body_of};
use crate::formula::{Formula, Term};
use sched_ir::state::Entity;
use sched_ir::{Attr, Block, Diagnostic, Op, Trait, Type, Value};

fn only_block(step: Op) -> Block {
    step.body().expect("the verifier demands a body")
}

pub(super) fn sequence(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let mut arguments = walker.get_all(&step.operands());
    if arguments.is_empty() {
        arguments.push(vec![Entity::Op(walker.root)]);
    }
    *results = walker.run_block(step, only_block(step), &arguments, OnFailure::of(step))?;
    Ok(())
}

pub(super) fn include(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let callee = step.attr("target").and_then(|target| step.lookup(target)).expect("the verifier found the callee");
    let body = body_of(step, callee)?;
    let arguments = walker.get_all(&step.operands());
    let from_here = |error: Diagnostic| error.with_note(step.place(), "in the sequence that is included here");
    *results = match walker.run_block(step, body, &arguments, OnFailure::of(step)) {
        Ok(yielded) => yielded,
        Err(Failure::Stopped) => return Err(Failure::Stopped),
        Err(Failure::Silenceable(error)) => return Err(Failure::Silenceable(from_here(error))),
        Err(Failure::Definite(error)) => return Err(Failure::Definite(from_here(error))),
    };
    Ok(())
}

pub(super) fn foreach(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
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
pub(super) fn alternatives(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let scopes = step.operands().first().map_or(vec![walker.root], |scope| walker.state.ops(*scope));
    for scope in &scopes {
        let problem = if scope.contains(step) || scope.block().is_none() {
            "must not be the whole module or hold the schedule"
        } else if !scope.has(Trait::Isolated) {
            "must be isolated from above, like a function"
        } else {
            continue;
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

pub(super) fn selected_alternative(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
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
pub(super) fn constraint(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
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
    let mut parameters = Bindings::new();
    for ((term, computed), handle) in yielded.into_iter().zip(only_block(step).yielded()).zip(step.results()) {
        let value = values[term].ok_or_else(|| fails(step.place(), undefined))?;
        parameters.push(vec![Entity::Param(Attr::int(parameter_type(handle, computed), value))]);
    }
    *results = parameters;
    Ok(())
}

/// The type of the parameter in a constraint's result `handle`, for which its body yields `computed`.
fn parameter_type(handle: Value, computed: Value) -> Type {
    let spelled = handle.ty().to_string();
    match spelled.strip_prefix("!transform.param<").and_then(|rest| rest.strip_suffix('>')) {
        Some(declared) => Type::parse(declared),
        None if computed.ty().to_string() == "!smt.bool" => Type::int(1),
        None => Type::int(64),
    }
}
