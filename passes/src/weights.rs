//! Evaluates at compile time what follows from weights alone, and moves all weights into one block of data.
//!
//! Such work may stand in loops, as the copy of a packed panel does. Its results for all iterations then form a table.
//! The block has them in the order in which they are used, so a prefetch past the end of one reaches the next.

use crate::llvm;
use rustc_hash::{FxHashMap, FxHashSet};
use sched_ir::{
    Attr, Builder, Constants, Counter, Dependencies, Diagnostic, Element, Extract, Mixed, Module, Op, Type, Value, ops,
};
use sched_machine::{Lowering, Target};
use std::hash::BuildHasher;

/// The symbol of the block.
pub const DATA: &str = "sched_data";
/// Where it starts, and each tensor in it.
pub const DATA_ALIGNMENT: usize = 64;
/// Code reaches its data by 32-bit offsets.
const MOST_BYTES: usize = 1900 << 20;
/// Smaller constants stay in the code, where LLVM may fold them.
const FEWEST_BYTES: usize = 256;

/// Runs the one function of a module on some arrays, and returns the bytes of its result.
pub type Evaluate<'a> = &'a mut dyn FnMut(Module, &[&[u8]]) -> Result<Vec<u8>, Diagnostic>;

/// The constant data of a kernel. Equal tensors are stored once.
pub struct Weights<'a> {
    bytes: Vec<u8>,
    offsets: FxHashMap<u64, usize>,
    evaluate: Evaluate<'a>,
}

impl<'a> Weights<'a> {
    /// An empty block, whose tables `evaluate` will compute.
    pub fn new(evaluate: Evaluate<'a>) -> Weights<'a> {
        Weights { bytes: Vec::new(), offsets: FxHashMap::default(), evaluate }
    }

    /// What the symbol [`DATA`] must hold.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn add(&mut self, bytes: &[u8]) -> Result<usize, Diagnostic> {
        let hash = self.offsets.hasher().hash_one(bytes);
        if let Some(offset) = self.offsets.get(&hash).filter(|offset| self.bytes[**offset..].starts_with(bytes)) {
            return Ok(*offset);
        }
        // None is at the very start, so that each has a pointer of its own.
        let offset = self.bytes.len().max(1).next_multiple_of(DATA_ALIGNMENT);
        if offset + bytes.len() > MOST_BYTES {
            return Err(Diagnostic::error(None, format!("its weights take more than {} MiB", MOST_BYTES >> 20)));
        }
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(bytes);
        self.offsets.insert(hash, offset);
        Ok(offset)
    }

    /// The value for each iteration of its counters, one after the other along its first axis.
    fn add_table(&mut self, value: Value, constants: &Constants) -> Result<usize, Diagnostic> {
        let (module, weights) = table_maker(value, constants);
        let table = (self.evaluate)(module, &weights)?;
        self.add(&table)
    }
}

/// Replaces weights, and what is computed from them, by reads of `data`.
pub(super) fn evaluate(module: &Module, kernel: Op, target: &Target, data: &mut Weights) -> Result<(), Diagnostic> {
    let constants = Constants::of(kernel);
    // Code that checks other code, or is itself under suspicion, computes all that it says.
    let may_compute = target.lowering == Lowering::Fast;
    let (mut pending, mut seen) = (Vec::from_iter(constants.used.iter().rev().copied()), FxHashSet::default());
    let mut stored = Vec::new();
    while let Some(value) = pending.pop() {
        let origin = constants.origin(value).filter(|origin| !origin.weights.is_empty() && seen.insert(value));
        let Some((op, origin)) = value.def().zip(origin) else { continue };
        let is_array = |value: &Value| Element::of(value.ty()).is_some();
        let is_work = !is_view(op) && (origin.counters.is_empty() || !value.ty().shape().is_empty());
        let offset = match value.weights() {
            Some(bytes) if bytes.len() >= FEWEST_BYTES && is_array(&value) => data.add(bytes)?,
            None if may_compute
                && is_work
                && constants.is_worth_keeping(value)
                && origin.weights.iter().chain([&value]).all(is_array) =>
            {
                data.add_table(value, &constants).map_err(|error| error.or_at(op.place()))?
            }
            _ => {
                pending.extend(op.captures().into_iter().rev());
                continue;
            }
        };
        stored.push((value, offset, origin));
    }
    if stored.is_empty() {
        return Ok(());
    }
    let start = Builder::at_start(kernel.body().expect("the kernel has a body"));
    let block = llvm::external_data(module.op(), start, DATA);
    let tables: Vec<_> =
        stored.iter().map(|(value, offset, origin)| table_at(start, block, *offset, *value, origin)).collect();
    for ((value, _, origin), table) in stored.into_iter().zip(tables) {
        let builder = Builder::after(value.def().expect("it is a result"));
        let trip = |counter: &Counter| {
            let past = affine(builder, &[(counter.value, 1)], -counter.start);
            builder.apply(ops::ARITH_DIVUI, &[past, builder.index(counter.step)])
        };
        let trips: Vec<_> = origin.counters.iter().map(trip).collect();
        value.replace_uses(if trips.is_empty() { table } else { entry(builder, &[table], value.ty(), origin, &trips) });
    }
    let mut known = kernel.walk();
    known.retain(|op| op.results().first().is_some_and(|result| constants.origin(*result).is_some()));
    known.into_iter().rev().filter(|op| op.results().iter().all(|result| result.is_unused())).for_each(Op::erase);
    Ok(())
}

fn is_view(op: Op) -> bool {
    matches!(
        op.name(),
        ops::TENSOR_EXTRACT_SLICE | ops::TENSOR_EXPAND_SHAPE | ops::TENSOR_COLLAPSE_SHAPE | ops::TENSOR_CAST
    )
}

fn table_type(entry: Type, origin: &Dependencies) -> Type {
    let mut shape = entry.shape();
    let count: i64 = origin.counters.iter().map(|counter| counter.trips).product();
    shape.iter_mut().take(1).flatten().for_each(|size| *size *= count);
    entry.element().tensor(&shape)
}

fn table_at(builder: Builder, block: Value, offset: usize, value: Value, origin: &Dependencies) -> Value {
    let (pointer, ty) = (llvm::buffer_in(builder, block, offset as i64), table_type(value.ty(), origin));
    let buffer = llvm::memref_at(builder, pointer, ty.element().memref(&ty.shape()));
    builder.value(ops::BUFFERIZATION_TO_TENSOR, &[buffer], ty, &[("restrict", Attr::unit())])
}

/// A sum of multiples of indices.
fn affine(builder: Builder, terms: &[(Value, i64)], constant: i64) -> Value {
    let dims: Vec<_> = (0..terms.len()).map(|dim| format!("d{dim}")).collect();
    let sum: String = dims.iter().zip(terms).map(|(dim, (_, factor))| format!("{dim} * {factor} + ")).collect();
    let map = Attr::parse(&format!("affine_map<({}) -> ({sum}{constant})>", dims.join(", ")));
    builder.value(ops::AFFINE_APPLY, &Vec::from_iter(terms.iter().map(|term| term.0)), Type::index(), &[("map", map)])
}

/// Like [`Builder::slice`], for the entry of a table at these trips of its counters.
fn entry(builder: Builder, tensors: &[Value], ty: Type, origin: &Dependencies, trips: &[Value]) -> Value {
    let shape = ty.static_shape().expect("its size is known");
    let stride = |at: usize| origin.counters[at + 1..].iter().map(|inner| inner.trips).product::<i64>() * shape[0];
    let terms: Vec<_> = trips.iter().enumerate().map(|(at, trip)| (*trip, stride(at))).collect();
    let mut offsets = vec![Mixed::Static(0); shape.len()];
    offsets[0] = Mixed::Dynamic(affine(builder, &terms, 0));
    builder.slice(tensors, &offsets, &Vec::from_iter(shape.into_iter().map(Mixed::Static)))
}

/// A function that returns the table of `value`, and the data for its arguments.
fn table_maker(value: Value, constants: &Constants) -> (Module, Vec<&'static [u8]>) {
    let origin = constants.origin(value).expect("it is known");
    let mut maker = Maker { extract: Extract::new("table"), constants, origin, levels: Vec::new() };
    origin.weights.iter().for_each(|weights| maker.extract.argument(*weights));
    let (mut builder, ty) = (Builder::at_end(maker.extract.body()), table_type(value.ty(), origin));
    let (mut table, mut trips, mut whole) = (builder.value(ops::TENSOR_EMPTY, &[], ty, &[]), Vec::new(), None);
    for counter in &origin.counters {
        let bounds = [0, counter.trips, 1].map(|bound| builder.index(bound));
        let (op, body) = builder.op_with_body(ops::SCF_FOR, &[&bounds[..], &[table]].concat(), &[ty], &[]);
        if whole.is_some() {
            builder.op(ops::SCF_YIELD, &op.results(), &[], &[]);
        }
        maker.levels.push(Builder::before(op));
        let trip = body.add_arg(Type::index());
        (builder, table, whole) = (Builder::at_end(body), body.add_arg(ty), whole.or(Some(op.result(0))));
        maker.extract.values.insert(counter.value, affine(builder, &[(trip, counter.step)], counter.start));
        trips.push(trip);
    }
    maker.levels.push(builder);
    let own = maker.compute(value);
    if whole.is_some() {
        builder.op(ops::SCF_YIELD, &[entry(builder, &[own, table], value.ty(), origin, &trips)], &[], &[]);
    }
    (maker.extract.finish(&[whole.unwrap_or(own)]), origin.weights.iter().filter_map(|value| value.weights()).collect())
}

struct Maker<'a> {
    extract: Extract,
    constants: &'a Constants,
    origin: &'a Dependencies,
    /// Where the ops go that depend on none of the counters, on the first, on the first two, and so on.
    levels: Vec<Builder>,
}

impl Maker<'_> {
    fn compute(&mut self, value: Value) -> Value {
        if let Some(op) = value.def().filter(|_| !self.extract.values.contains_key(&value)) {
            for operand in op.captures() {
                self.compute(operand);
            }
            let last = self.constants.origin(value).and_then(|own| own.counters.last());
            let level = self.origin.counters.iter().position(|counter| Some(counter) == last).map_or(0, |at| at + 1);
            // The tags of a schedule would tell equal tables apart.
            for inner in self.extract.copy(op, self.levels[level]).walk() {
                let is_tag = |(name, value): &(&str, Attr)| name.starts_with("sched.") && *value == Attr::unit();
                inner.attrs().into_iter().filter(is_tag).for_each(|(name, _)| inner.remove_attr(name));
            }
        }
        self.extract.values[&value]
    }
}
