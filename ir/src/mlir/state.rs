//! The payload lists that MLIR's transform ops read and update. Wraps state.cpp.

use super::{Attr, Block, List, Op, Trait, Value, listed, written};
use mlir_sys::{MlirAttribute, MlirBlock, MlirOperation, MlirStringCallback, MlirValue};
use std::ffi::c_void;

unsafe extern "C" {
    fn schedStateCreate(entry: MlirOperation, root: MlirOperation) -> *mut c_void;
    fn schedStateDestroy(state: *mut c_void);
    fn schedStateEnter(state: *mut c_void, block: MlirBlock);
    fn schedStateLeave(state: *mut c_void);
    fn schedStateSetCurrent(state: *mut c_void, op: MlirOperation);
    fn schedHandleKind(handle: MlirValue) -> HandleKind;
    fn schedStateGet(state: *mut c_void, handle: MlirValue, out: List);
    fn schedStateSet(state: *mut c_void, handle: MlirValue, entities: *const *const c_void, count: usize) -> bool;
    fn schedStateForget(state: *mut c_void, handle: MlirValue);
    fn schedStateHandlesOf(state: *mut c_void, kind: HandleKind, entity: *const c_void, in_callers: bool, out: List);
    fn schedStateApply(state: *mut c_void, op: MlirOperation, reason: MlirStringCallback, data: *mut c_void) -> Status;
    fn schedStateCheckHandles(state: *mut c_void, enabled: bool);
    fn schedStateReplace(state: *mut c_void, step: MlirOperation, original: MlirOperation, clone: MlirOperation);
    fn schedConsumedOperands(op: MlirOperation, out: List);
}

/// What a handle points to.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    /// Payload ops.
    Op,
    /// Payload values.
    Value,
    /// Attributes, as parameters.
    Param,
}

impl HandleKind {
    /// What the type of `handle` lets it point to.
    pub fn of(handle: Value) -> HandleKind {
        // SAFETY: the handle is live.
        unsafe { schedHandleKind(handle.raw()) }
    }
}

/// One of the things that a handle points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entity {
    /// A payload op.
    Op(Op),
    /// A payload value.
    Value(Value),
    /// A parameter.
    Param(Attr),
}

impl Entity {
    /// The payload op, if this is one.
    pub fn op(self) -> Option<Op> {
        if let Entity::Op(op) = self { Some(op) } else { None }
    }

    /// The kind of handle that can point to this.
    pub fn kind(self) -> HandleKind {
        match self {
            Entity::Op(_) => HandleKind::Op,
            Entity::Value(_) => HandleKind::Value,
            Entity::Param(_) => HandleKind::Param,
        }
    }

    fn pointer(self) -> *const c_void {
        match self {
            Entity::Op(op) => op.raw().ptr,
            Entity::Value(value) => value.raw().ptr,
            Entity::Param(attr) => attr.raw().ptr,
        }
    }
}

/// How MLIR's implementation of a transform op ended.
#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It succeeded.
    Done,
    /// It failed in a way that an enclosing op may recover from.
    Silenceable,
    /// It failed, and the schedule must stop.
    Definite,
}

/// MLIR's `TransformState`, with its own handle checks off. A handle that is passed to a method must
/// be defined in a block that has been entered and not yet left.
pub struct State(*mut c_void);

impl State {
    /// A state for running the sequence `entry` on the payload `root`.
    pub fn new(entry: Op, root: Op) -> State {
        // SAFETY: both ops are live. The new state is owned by `State`.
        State(unsafe { schedStateCreate(entry.raw(), root.raw()) })
    }

    /// Opens a scope for the handles that `block` defines.
    pub fn enter(&mut self, block: Block) {
        // SAFETY: `self` owns the state, and the block is live.
        unsafe { schedStateEnter(self.0, block.raw()) }
    }

    /// Closes the last scope that was entered.
    pub fn leave(&mut self) {
        // SAFETY: `self` owns the state, and callers pair each call with `enter`.
        unsafe { schedStateLeave(self.0) }
    }

    /// Records that a transform op has begun.
    pub fn set_current(&mut self, step: Op) {
        assert!(step.has(Trait::Transform));
        // SAFETY: `self` owns the state, and the op is a live transform op.
        unsafe { schedStateSetCurrent(self.0, step.raw()) }
    }

    /// What `handle` points to now. Rewrites change this, so ask again after each.
    pub fn get(&self, handle: Value) -> Vec<Entity> {
        // SAFETY: `self` owns the state, and the handle is in scope.
        let ((), items) = listed(|out| unsafe { schedStateGet(self.0, handle.raw(), out) });
        let kind = HandleKind::of(handle);
        let entities = items.into_iter().filter_map(|(_, ptr)| match kind {
            HandleKind::Op => Op::wrap(MlirOperation { ptr }).map(Entity::Op),
            HandleKind::Value => Value::wrap(MlirValue { ptr }).map(Entity::Value),
            HandleKind::Param => Attr::wrap(MlirAttribute { ptr }).map(Entity::Param),
        });
        entities.collect()
    }

    /// The ops among what `handle` points to.
    pub fn ops(&self, handle: Value) -> Vec<Op> {
        self.get(handle).into_iter().filter_map(Entity::op).collect()
    }

    /// Gives a new handle its entities. False, with a diagnostic, if its type rejects them.
    pub fn set(&mut self, handle: Value, entities: &[Entity]) -> bool {
        let kind = HandleKind::of(handle);
        assert!(entities.iter().all(|entity| entity.kind() == kind));
        let pointers: Vec<_> = entities.iter().map(|entity| entity.pointer()).collect();
        // SAFETY: `self` owns the state, the handle is in scope, and the entities are live and of its kind.
        unsafe { schedStateSet(self.0, handle.raw(), pointers.as_ptr(), pointers.len()) }
    }

    /// Stops tracking a consumed handle.
    pub fn forget(&mut self, handle: Value) {
        // SAFETY: `self` owns the state, and the handle is in scope.
        unsafe { schedStateForget(self.0, handle.raw()) }
    }

    /// The handles that point to `entity`: in this named sequence, or in its callers too.
    /// The entity may have been erased, in which case the rewriter has dropped it from all handles.
    pub fn handles_of(&self, entity: Entity, in_callers: bool) -> impl Iterator<Item = Value> + use<> {
        // SAFETY: `self` owns the state, which only compares the pointer.
        let ((), handles) =
            listed(|out| unsafe { schedStateHandlesOf(self.0, entity.kind(), entity.pointer(), in_callers, out) });
        handles.into_iter().filter_map(|(_, ptr)| Value::wrap(MlirValue { ptr }))
    }

    /// Runs MLIR's implementation of `step`, none of whose operands may be stale. After a failure, also
    /// returns why a rewrite last gave up, or nothing.
    pub fn apply(&mut self, step: Op) -> (Status, String) {
        assert!(step.has(Trait::Transform));
        // SAFETY: `self` owns the state, and the op is a live transform op whose operands are in scope.
        written(|append, text| unsafe { schedStateApply(self.0, step.raw(), append, text) })
    }

    /// Turns MLIR's own handle checks on or off.
    pub fn check_handles(&mut self, enabled: bool) {
        // SAFETY: `self` owns the state.
        unsafe { schedStateCheckHandles(self.0, enabled) }
    }

    /// Erases `original` in favour of its detached `copy`.
    pub fn replace(&mut self, step: Op, original: Op, copy: Op) {
        // SAFETY: `self` owns the state, and all ops are live. The block of `original` takes the copy.
        unsafe { schedStateReplace(self.0, step.raw(), original.raw(), copy.raw()) }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: `self` owns the state.
        unsafe { schedStateDestroy(self.0) }
    }
}

/// The positions of the operands that a transform op consumes.
pub fn consumed_operands(step: Op) -> Vec<usize> {
    assert!(step.has(Trait::Transform));
    // SAFETY: the op is a live transform op.
    let ((), positions) = listed(|out| unsafe { schedConsumedOperands(step.raw(), out) });
    positions.into_iter().map(|(position, _)| position as usize).collect()
}
