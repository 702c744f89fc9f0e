//! Questions about IR that need MLIR's C++ interfaces. Wraps queries.cpp.

use super::{AffineMap, Attr, List, Module, Op, Size, Value, context, listed, string_ref};
use crate::diagnostic::Diagnostic;
use crate::ops;
use mlir_sys::{MlirAttribute, MlirContext, MlirOperation, MlirStringRef, MlirValue};

unsafe extern "C" {
    fn schedParse(context: MlirContext, text: MlirStringRef, name: MlirStringRef) -> MlirOperation;
    fn schedOmitOpsFromDiagnostics(context: MlirContext);
    fn schedMergeSymbols(target: MlirOperation, library: MlirOperation) -> bool;
    fn schedLookupSymbol(from: MlirOperation, symbol: MlirAttribute) -> MlirOperation;
    fn schedHasTrait(op: MlirOperation, which: Trait) -> bool;
    fn schedEffects(op: MlirOperation, out: List) -> bool;
    fn schedStructure(op: MlirOperation, reductions: List, input_count: *mut i64) -> MlirAttribute;
    fn schedUpperBound(value: MlirValue, axis: i64, bound: *mut i64) -> bool;
    fn schedTiedInit(result: MlirValue) -> MlirValue;
    fn schedVerifyOne(op: MlirOperation) -> bool;
    fn schedFold(op: MlirOperation, operands: *const MlirAttribute, count: usize) -> MlirAttribute;
    fn schedOpNames(context: MlirContext, dialect: MlirStringRef, out: List) -> bool;
    fn schedHasIntegerSolution(rows: *const i64, count: usize, width: usize) -> bool;
    fn schedDenseBytes(attribute: MlirAttribute) -> MlirStringRef;
    fn schedDenseElement(dense: MlirAttribute, index: i64) -> MlirAttribute;
}

/// A property that an op declares.
#[repr(u8)]
#[derive(Clone, Copy)]
pub enum Trait {
    /// Its regions use no value from outside.
    Isolated,
    /// Neither it nor what it holds touches memory.
    Pure,
    /// It can stand in a schedule.
    Transform,
    /// It can stand in a matcher.
    Matcher,
    /// It is a transform op that accepts one payload op several times.
    RepeatsHandles,
    /// It has the effects of the ops that it holds.
    Recursive,
    /// It is a transform op that may change the payload.
    Rewrites,
    /// It can be tiled.
    Tileable,
    /// The order of its operands does not matter.
    Commutative,
}

/// What an op does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Reads it.
    Read,
    /// Writes it.
    Write,
    /// Allocates it.
    Allocate,
    /// Frees it.
    Free,
}

/// The loop nest that a structured linalg op stands for.
#[derive(Clone, Debug)]
pub struct Structure {
    /// For each loop, whether it is a reduction.
    pub reductions: Vec<bool>,
    /// For each operand, the map from the loops to its indices.
    pub maps: Vec<AffineMap>,
    /// The operands: the inputs, then the initial values of the outputs.
    pub operands: Vec<Value>,
    /// How many operands are inputs.
    pub input_count: usize,
}

impl Structure {
    /// Each operand axis that runs over exactly this loop.
    pub fn axes_of(&self, dim: usize) -> impl Iterator<Item = (Value, usize)> {
        self.maps.iter().zip(&self.operands).flat_map(move |(map, operand)| {
            let axes = map.results.iter().enumerate().filter(move |(_, index)| index.as_input() == Some(dim));
            axes.map(|(axis, _)| (*operand, axis))
        })
    }

    /// The loops that are reductions.
    pub fn reduction_loops(&self) -> impl Iterator<Item = usize> {
        (0..self.reductions.len()).filter(|dim| self.reductions[*dim])
    }

    /// The trip count of each loop.
    pub fn extents(&self) -> Vec<Size> {
        let extent = |dim| self.axes_of(dim).find_map(|(operand, axis)| operand.ty().shape()[axis]);
        (0..self.reductions.len()).map(extent).collect()
    }
}

pub(super) fn parse(bytes: &[u8], name: &str) -> Option<Op> {
    let terminated = [bytes, &[0]].concat();
    let text = MlirStringRef { data: terminated.as_ptr().cast(), length: bytes.len() };
    // SAFETY: both strings outlive the call, and a zero byte follows the text, as the lexer needs.
    Op::wrap(unsafe { schedParse(context().to_raw(), text, string_ref(name)) })
}

/// Stops MLIR from adding a dump of the op to each error: the source line says more.
pub(super) fn omit_ops_from_diagnostics(context: &melior::Context) {
    // SAFETY: the context is borrowed for the call.
    unsafe { schedOmitOpsFromDiagnostics(context.to_raw()) }
}

/// The names of all ops of a dialect, or `None` if MLIR has no such dialect.
pub fn op_names_of(dialect: &str) -> Option<Vec<&'static str>> {
    // SAFETY: the string outlives the call.
    let (known, names) = listed(|out| unsafe { schedOpNames(context().to_raw(), string_ref(dialect), out) });
    known.then(|| names.into_iter().filter_map(|(_, ptr)| Attr::wrap(MlirAttribute { ptr })?.as_str()).collect())
}

/// Whether integers exist that make every row's sum zero or more. Each row has `width` numbers: a factor
/// for each unknown, then a constant.
pub fn has_integer_solution(rows: &[i64], width: usize) -> bool {
    // SAFETY: `rows` holds this many whole rows.
    unsafe { schedHasIntegerSolution(rows.as_ptr(), rows.len() / width, width) }
}

impl Op {
    /// Like [`Op::verify`], without the checks that look at the rest of the function.
    pub fn verify_locally(self) -> Result<(), Diagnostic> {
        // SAFETY: the ops are live.
        self.attempt("invalid op", || self.walk_inside_out().into_iter().all(|op| unsafe { schedVerifyOne(op.raw()) }))
    }

    /// The constant that the op's one result is for these operands, if MLIR can tell.
    pub fn fold(self, operands: &[Attr]) -> Option<Attr> {
        assert_eq!(operands.len(), self.operands().len());
        let operands: Vec<_> = operands.iter().map(|operand| operand.raw()).collect();
        // SAFETY: the op is live, and there is a constant for each operand.
        Attr::wrap(unsafe { schedFold(self.raw(), operands.as_ptr(), operands.len()) })
    }

    /// Whether the op declares this property.
    pub fn has(self, which: Trait) -> bool {
        // SAFETY: the op is live.
        unsafe { schedHasTrait(self.raw(), which) }
    }

    /// The op's own effects, each with the value that it is on, or `None` if they are unknown.
    pub fn effects(self) -> Option<Vec<(Effect, Option<Value>)>> {
        const EFFECTS: [Effect; 4] = [Effect::Read, Effect::Write, Effect::Allocate, Effect::Free];
        // SAFETY: the op is live.
        let (known, effects) = listed(|out| unsafe { schedEffects(self.raw(), out) });
        let effects = effects.into_iter().map(|(tag, ptr)| (EFFECTS[tag as usize], Value::wrap(MlirValue { ptr })));
        (known || self.has(Trait::Recursive)).then(|| effects.collect())
    }

    /// The loops and indexing maps, if this is a structured linalg op.
    pub fn structure(self) -> Option<Structure> {
        let mut input_count = 0;
        // SAFETY: the op is live, and the count outlives the call.
        let (maps, reductions) = listed(|out| unsafe { schedStructure(self.raw(), out, &raw mut input_count) });
        Some(Structure {
            maps: Attr::wrap(maps)?.as_list()?.into_iter().map(Attr::as_map).collect::<Option<_>>()?,
            reductions: reductions.into_iter().map(|(tag, _)| tag != 0).collect(),
            operands: self.operands(),
            input_count: input_count as usize,
        })
    }

    /// The op that a symbol reference names, seen from this op.
    pub fn lookup(self, symbol: Attr) -> Option<Op> {
        // SAFETY: the op is live.
        Op::wrap(unsafe { schedLookupSymbol(self.raw(), symbol.raw()) })
    }

    /// The function that this op calls by its name.
    pub fn callee(self) -> Option<Op> {
        if !matches!(self.name(), ops::FUNC_CALL | ops::LLVM_CALL) {
            return None;
        }
        self.lookup(self.attr("callee")?)
    }

    /// Moves the symbols of `library` into this module, where they define what it only declares.
    pub fn merge_symbols(self, library: Module) -> Result<(), Diagnostic> {
        // SAFETY: this op is live, and the bridge takes ownership of the library.
        self.attempt("cannot merge the library", || unsafe { schedMergeSymbols(self.raw(), library.into_op().raw()) })
    }
}

impl Value {
    /// The tensor that this one starts as: the initial value of an op's result or of a loop's argument.
    pub fn initial(self) -> Option<Value> {
        let is_result = self.def().is_some();
        let op = self.def().or_else(|| self.block().parent())?;
        if matches!(op.name(), ops::SCF_FOR | ops::SCF_FORALL | ops::AFFINE_FOR) {
            // A loop's initial values end its operands, as the values that it carries end its arguments.
            let carried = op.results().len();
            let siblings = if is_result { carried } else { self.block().args().len() };
            let from_end = siblings - self.position();
            return (from_end <= carried).then(|| op.operand(op.operands().len() - from_end));
        }
        if !is_result {
            return None;
        }
        // SAFETY: the value is a live result.
        Value::wrap(unsafe { schedTiedInit(self.raw()) })
    }

    /// The elements of a tensor constant as they lie in memory, unless all are the same or they share bytes.
    pub fn weights(self) -> Option<&'static [u8]> {
        let value = self.constant()?;
        if !self.ty().is_tensor() {
            return None;
        }
        // SAFETY: the context owns the attribute and its bytes.
        let bytes = unsafe { schedDenseBytes(value.raw()) };
        let each = i64::from(self.ty().element().bits()?.div_ceil(8));
        let length = self.ty().static_shape()?.into_iter().try_fold(each, i64::checked_mul)?;
        // SAFETY: as above, and the pointer is not null if there are bytes.
        (length > 0 && length as usize == bytes.length)
            .then(|| unsafe { std::slice::from_raw_parts(bytes.data.cast(), bytes.length) })
    }

    /// The most that this index can be, as far as MLIR's value bounds can tell.
    pub fn upper_bound(self) -> Option<i64> {
        match self.constant_int() {
            None if self.ty().is_index() => self.bound(-1),
            constant => constant,
        }
    }

    /// The most that one size of this tensor or memref can be.
    pub fn size_bound(self, axis: usize) -> Option<i64> {
        self.ty().shape()[axis].or_else(|| self.bound(axis as i64))
    }

    /// The upper bound of one size of the value or, for the axis -1, of the value itself.
    fn bound(self, axis: i64) -> Option<i64> {
        let mut bound = 0;
        // SAFETY: the value is live, and is an index or has this axis.
        unsafe { schedUpperBound(self.raw(), axis, &raw mut bound) }.then_some(bound)
    }
}

impl Attr {
    /// One element of a dense constant, in row-major order.
    pub(super) fn dense_element(self, index: i64) -> Attr {
        // SAFETY: callers pass a dense constant and an index in its range.
        Attr::wrap(unsafe { schedDenseElement(self.raw(), index) }).expect("the element exists")
    }
}
