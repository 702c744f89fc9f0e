//! The transform ops that try matcher sequences on every op of a payload.

use super::failure::Failure;
use super::walker::{Bindings, Walker, body_of};
use sched_ir::state::Entity;
use sched_ir::{Attr, Block, Diagnostic, Op, Trait};

pub(super) fn collect_matching(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let matcher = sequence_named(step, step.attr("matcher").expect("the verifier demands a matcher"))?;
    let mut collected = vec![Vec::new(); step.results().len()];
    for op in walker.state.ops(step.operand(0)).into_iter().flat_map(Op::walk_inside_out) {
        let Some(yielded) = try_matcher(walker, step, matcher, &[vec![Entity::Op(op)]])? else { continue };
        append_single(&mut collected, yielded, false).map_err(|message| Failure::Silenceable(step.error(message)))?;
    }
    *results = collected;
    Ok(())
}

pub(super) fn foreach_match(walker: &mut Walker, step: Op, results: &mut Bindings) -> Result<(), Failure> {
    let sequences = |name| -> Result<Vec<_>, _> {
        let symbols = step.attr(name).and_then(Attr::as_list).unwrap_or_default();
        symbols.into_iter().map(|symbol| sequence_named(step, symbol)).collect()
    };
    let mut visit = Visit {
        step,
        rules: sequences("matchers")?.into_iter().zip(sequences("actions")?).collect(),
        arguments: walker.get_all(&step.operands()),
        collected: vec![Vec::new(); step.results().len() - 1],
        failed: None,
    };
    for root in walker.state.ops(step.operand(0)) {
        visit.inside(walker, root)?;
        if step.attr("restrict_root").is_some() {
            visit.op(walker, root)?;
        }
    }
    results.push(walker.state.get(step.operand(0)));
    results.append(&mut visit.collected);
    visit.failed.map_or(Ok(()), |error| Err(Failure::Silenceable(error)))
}

/// One run of `foreach_match`.
struct Visit {
    step: Op,
    /// Each matcher with its action.
    rules: Vec<(Block, Block)>,
    /// The matchers' arguments. The first is the op being visited.
    arguments: Bindings,
    collected: Bindings,
    failed: Option<Diagnostic>,
}

impl Visit {
    /// Visits the ops in `parent` from the inside out. An action may erase the op that it matched.
    fn inside(&mut self, walker: &mut Walker, parent: Op) -> Result<(), Failure> {
        for block in parent.blocks() {
            let mut next = block.first();
            while let Some(op) = next {
                next = op.next();
                self.inside(walker, op)?;
                self.op(walker, op)?;
            }
        }
        Ok(())
    }

    fn op(&mut self, walker: &mut Walker, op: Op) -> Result<(), Failure> {
        let step = self.step;
        self.arguments[0] = vec![Entity::Op(op)];
        for (matcher, action) in &self.rules {
            let Some(matched) = try_matcher(walker, step, *matcher, &self.arguments)? else { continue };
            let place = op.place();
            let yielded = walker.in_scope(step, *action, &matched, |walker| {
                for action_step in action.ops_before_terminator() {
                    match walker.step(action_step) {
                        Err(Failure::Silenceable(cause)) => {
                            let error = self.failed.take().unwrap_or_else(|| step.error("an action failed"));
                            let error = error.with_note(cause.place, cause.message);
                            self.failed = Some(error.with_note(place.clone(), "on this matching payload"));
                        }
                        outcome => outcome?,
                    }
                }
                walker.yielded(*action)
            })?;
            let flatten = step.attr("flatten_results").is_some();
            return append_single(&mut self.collected, yielded, flatten)
                .map_err(|message| step.error(message).with_help("`flatten_results` allows any number").into());
        }
        Ok(())
    }
}

fn sequence_named(step: Op, symbol: Attr) -> Result<Block, Diagnostic> {
    body_of(step, step.lookup(symbol).ok_or_else(|| step.error(format!("there is no sequence `{symbol}`")))?)
}

/// What `matcher` yields, or `None` if it does not match.
fn try_matcher(
    walker: &mut Walker,
    step: Op,
    matcher: Block,
    arguments: &[Vec<Entity>],
) -> Result<Option<Bindings>, Failure> {
    let outcome = walker.in_scope(step, matcher, arguments, |walker| {
        for op in matcher.ops_before_terminator() {
            if !op.has(Trait::Matcher) {
                return Err(op.error(format!("`{}` cannot stand in a matcher, which may only look", op.name())).into());
            }
            walker.step(op)?;
        }
        walker.yielded(matcher)
    });
    match outcome {
        Ok(yielded) => Ok(Some(yielded)),
        Err(Failure::Silenceable(_)) => Ok(None),
        Err(definite) => Err(definite),
    }
}

/// Appends what one match yielded, which must be one entity for each result unless `any_number`.
fn append_single(collected: &mut Bindings, yielded: Bindings, any_number: bool) -> Result<(), String> {
    for (position, (all, more)) in collected.iter_mut().zip(yielded).enumerate() {
        if more.len() != 1 && !any_number {
            return Err(format!("one match yields {} payloads as value {position}, where one is expected", more.len()));
        }
        all.extend(more);
    }
    Ok(())
}
