//! The handle table: which handles may still be used, and the story of those that may not.
//!
//! Consuming a handle makes it stale, and with it every handle to the same payload or to anything
//! nested in that payload.

use crate::names::Names;
use rustc_hash::{FxHashMap, FxHashSet};
use sched_ir::state::{Entity, HandleKind, State, consumed_operands};
use sched_ir::{Block, Diagnostic, Op, OpName, Place, Trait, Value};

/// Why a handle is stale.
#[derive(Clone)]
struct Stale {
    /// The transform op that did it.
    consumer: Op,
    /// The operand that it consumed: the stale handle or another.
    through: Value,
    /// Whether the handle pointed inside the consumed payload, rather than at it.
    nested: bool,
    /// The name and place of a payload op that the handle pointed to.
    payload: Option<(OpName, Option<Place>)>,
}

/// The stale handles of one run of a schedule.
#[derive(Clone)]
pub(crate) struct Handles<'a> {
    names: Names<'a>,
    stale: FxHashMap<Value, Stale>,
    /// The name of the first op that each result of a consuming step pointed to, for suggestions.
    pointed_to: FxHashMap<Value, OpName>,
}

impl<'a> Handles<'a> {
    pub fn new(names: Names<'a>) -> Self {
        Handles { names, stale: FxHashMap::default(), pointed_to: FxHashMap::default() }
    }

    /// Refuses a use of `handle` by `step` if the handle is stale.
    pub fn check(&self, step: Op, handle: Value) -> Result<(), Diagnostic> {
        self.stale.get(&handle).map_or(Ok(()), |stale| Err(self.use_after_consume(step, handle, stale)))
    }

    /// Marks all that `step` is about to consume. Returns the consumed operands.
    pub fn begin(&mut self, step: Op, state: &State) -> Result<Vec<Value>, Diagnostic> {
        let operands = step.operands();
        let consumed = consumed_operands(step);
        for (position, operand) in operands.iter().enumerate() {
            if !consumed.is_empty() && !step.has(Trait::RepeatsHandles) {
                // An earlier operand of this very op may have consumed it.
                self.check(step, *operand)?;
            }
            if consumed.contains(&position) {
                self.consume(step, *operand, state);
            }
        }
        Ok(consumed.into_iter().map(|position| operands[position]).collect())
    }

    /// Refuses a consumed handle that lists a payload twice: the second visit would find it gone.
    pub fn check_distinct(&self, step: Op, consumed: &[Value], state: &State) -> Result<(), Diagnostic> {
        if consumed.is_empty() || step.has(Trait::RepeatsHandles) {
            return Ok(());
        }
        for handle in consumed {
            let mut seen = FxHashSet::default();
            let place = match state.get(*handle).into_iter().find(|entity| !seen.insert(*entity)) {
                Some(Entity::Op(op)) => op.place(),
                Some(Entity::Value(value)) => value.place(),
                Some(Entity::Param(_)) | None => continue,
            };
            return Err(self.listed_twice(step, *handle).with_note(place, "this is listed twice"));
        }
        Ok(())
    }

    /// The error for a consumed handle that lists one payload twice.
    pub fn listed_twice(&self, step: Op, handle: Value) -> Diagnostic {
        let message = format!("{} is consumed here, but lists one payload twice", self.names.of(handle));
        Diagnostic::error(self.names.used_at(step, handle), message)
            .with_help("remove the repeats with `transform.merge_handles deduplicate`")
    }

    /// Makes `handle` stale, because `consumer` consumed `through`. `payload` is an op that it pointed to.
    pub fn mark(&mut self, handle: Value, consumer: Op, through: Value, nested: bool, payload: Option<Op>) {
        let payload = || payload.map(|op| (op.name(), op.place()));
        self.stale.entry(handle).or_insert_with(|| Stale { consumer, through, nested, payload: payload() });
    }

    /// The table in which a handle is stale only if it is in both of these.
    pub fn stale_in_both(mut self, other: Self) -> Self {
        self.stale.retain(|handle, _| other.stale.contains_key(handle));
        self
    }

    /// Notes what the results of a consuming step point to.
    pub fn finish(&mut self, step: Op, state: &State) {
        for result in step.results() {
            if let Some(Entity::Op(op)) = state.get(result).first() {
                self.pointed_to.insert(result, op.name());
            }
        }
    }

    /// Forgets the handles of a block, which the next visit defines anew.
    pub fn leave(&mut self, block: Block) {
        if !self.stale.is_empty() {
            for handle in block.args().into_iter().chain(block.ops().into_iter().flat_map(Op::results)) {
                self.stale.remove(&handle);
            }
        }
    }

    fn consume(&mut self, consumer: Op, through: Value, state: &State) {
        let mut mark = |entity: Entity, owner: Option<Op>, nested: bool| {
            state.handles_of(entity, false).for_each(|handle| self.mark(handle, consumer, through, nested, owner));
        };
        for entity in state.get(through) {
            let roots = match entity {
                Entity::Op(op) => vec![op],
                Entity::Value(value) => {
                    mark(entity, value.def(), false);
                    value.def().map_or_else(|| value.block().ops(), |op| vec![op])
                }
                Entity::Param(_) => continue,
            };
            for root in roots {
                for op in root.walk() {
                    mark(Entity::Op(op), Some(op), op != root);
                    for value in op.results().into_iter().chain(op.blocks().into_iter().flat_map(Block::args)) {
                        mark(Entity::Value(value), Some(op), op != root);
                    }
                }
            }
        }
        self.mark(through, consumer, through, false, None);
    }

    fn use_after_consume(&self, step: Op, handle: Value, stale: &Stale) -> Diagnostic {
        let names = self.names;
        let (name, consumer) = (names.of(handle), stale.consumer.name());
        let through = names.of(stale.through);
        let consumed = match (stale.through == handle, stale.nested) {
            (true, _) => format!("`{consumer}` consumed it here"),
            (false, false) => format!("`{consumer}` consumed {through} here, which points to the same payload"),
            (false, true) => format!("`{consumer}` consumed {through} here, which holds the payload of {name}"),
        };
        let error = Diagnostic::error(names.used_at(step, handle), format!("{name} is used after it was consumed"))
            .with_note(names.made_at(handle), format!("{name} was made here"))
            .with_note(names.used_at(stale.consumer, stale.through), consumed)
            .with_help(self.remedy(step, handle, stale));
        match &stale.payload {
            Some((op, place @ Some(_))) if stale.through != handle => {
                error.with_note(place.clone(), format!("{name} pointed to this `{op}`"))
            }
            _ => error,
        }
    }

    fn remedy(&self, step: Op, handle: Value, stale: &Stale) -> String {
        let Some(successor) = self.successor(step, handle) else {
            return "match the payload again after it is consumed, or move this use before that".to_owned();
        };
        let describe = |handle: Value| match self.pointed_to.get(&handle) {
            Some(op) => format!("{} (`{op}`)", self.names.of(handle)),
            None => self.names.of(handle),
        };
        let siblings = stale.consumer.results().into_iter().filter(|result| *result != successor);
        let siblings: Vec<_> = siblings.filter(|result| !self.stale.contains_key(result)).map(describe).collect();
        let replaced = format!("use {}, which replaced it", describe(successor));
        if siblings.is_empty() { replaced } else { format!("{replaced}; that step also made {}", siblings.join(", ")) }
    }

    /// The usable handle that took the place of a stale one, through as many steps as it takes.
    fn successor(&self, step: Op, handle: Value) -> Option<Value> {
        let Some(stale) = self.stale.get(&handle) else { return Some(handle) };
        let visible = step.ancestor_in(stale.consumer.block()?).is_some_and(|user| user != stale.consumer);
        if !visible || stale.nested {
            return None;
        }
        let mut results = stale.consumer.results();
        results.retain(|result| HandleKind::of(*result) == HandleKind::of(handle));
        let old_name = stale.payload.as_ref().map(|(name, _)| name);
        let same_op = results.iter().find(|result| old_name.is_some() && self.pointed_to.get(result) == old_name);
        self.successor(step, *same_op.or(results.first())?)
    }
}
