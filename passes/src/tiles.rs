//! Selects vector ops for the register tiles that MLIR's vectorizer refuses: windows, strides, and
//! reductions whose body is more than one associative op.
//!
//! The schedule tiles the op, orders its loops, and annotates it with [`VECTOR_SIZES`].

use crate::transfers::Window;
use crate::vector::lanes::{coordinates, number};
use rustc_hash::FxHashMap;
use sched_ir::body::combiner;
use sched_ir::{Attr, Builder, Diagnostic, Linear, Module, Op, Structure, Type, VECTOR_SIZES, Value, is_lanewise, ops};

/// The most iterations in a tile.
const LARGEST_TILE: i64 = 1 << 16;

/// Keeps tiles in registers from one op to the next, and across reduction loops.
const FORWARD: &str = "canonicalize,cse,loop-invariant-subset-hoisting,canonicalize";

pub(super) fn vectorize(module: &Module) -> Result<(), Diagnostic> {
    let annotated: Vec<_> = module.op().walk().into_iter().filter(|op| op.attr(VECTOR_SIZES).is_some()).collect();
    for op in &annotated {
        Tile::of(*op).map_err(|why| op.error(format!("`{VECTOR_SIZES}` cannot be followed: {why}")))?.rewrite();
    }
    if annotated.is_empty() { Ok(()) } else { module.run_passes(FORWARD) }
}

struct Tile {
    op: Op,
    structure: Structure,
    indices: Vec<Vec<Linear>>,
    sizes: Vec<i64>,
    builder: Builder,
}

/// Some iterations of a tile, as the elements of a vector.
struct Points {
    shape: Vec<i64>,
    /// The position on every loop, for each element.
    positions: Vec<Vec<i64>>,
}

impl Tile {
    fn of(op: Op) -> Result<Tile, &'static str> {
        let (structure, sizes) =
            (op.structure().ok_or("this is no structured op")?, op.ints(VECTOR_SIZES).unwrap_or_default());
        let indices: Option<Vec<_>> = structure.maps.iter().map(|map| map.linear()).collect();
        let grows = |index: &Linear| index.offset == 0 && index.factors.iter().all(|factor| *factor >= 0);
        let indices = indices.filter(|all| all.iter().flatten().all(grows)).ok_or("an index is no sum of loops")?;
        let covers = |(dim, extent): (usize, Option<i64>)| match extent {
            Some(extent) => (1..=sizes[dim]).contains(&extent),
            None => !structure.reductions[dim],
        };
        let tile_size = sizes.iter().fold(1_i64, |count, size| count.saturating_mul((*size).max(0)));
        if sizes.len() != structure.reductions.len() || !structure.extents().into_iter().enumerate().all(covers) {
            return Err("it must bound the trip count of each loop, and those of reductions must be static");
        } else if !(1..=LARGEST_TILE).contains(&tile_size) {
            return Err("the tile is empty, or too large for registers");
        } else if !structure.reductions.contains(&false) {
            return Err("there is no parallel loop for the lanes");
        } else if !is_lanewise(op) {
            return Err("the body holds more than arithmetic");
        }
        let sizes = structure.extents().into_iter().zip(sizes).map(|(extent, size)| extent.unwrap_or(size)).collect();
        let tile = Tile { op, structure, indices, sizes, builder: Builder::before(op) };
        let is_permutation = |output: &Vec<Linear>| {
            let mut dims: Vec<_> = output.iter().map(Linear::as_input).collect();
            dims.sort_unstable();
            dims.into_iter().eq(tile.dims(false).into_iter().map(Some))
        };
        match tile.indices[tile.structure.input_count..].iter().all(is_permutation) {
            true => Ok(tile),
            false => Err("an output is not indexed by just the parallel loops"),
        }
    }

    fn dims(&self, reductions: bool) -> Vec<usize> {
        (0..self.sizes.len()).filter(|dim| self.structure.reductions[*dim] == reductions).collect()
    }

    /// All iterations of the loops `dims`, with the others as in `origin`.
    fn points(&self, dims: &[usize], origin: &[i64]) -> Points {
        let shape: Vec<_> = dims.iter().map(|dim| self.sizes[*dim]).collect();
        let position = |element| {
            let mut position = origin.to_vec();
            dims.iter().zip(coordinates(element, &shape)).for_each(|(dim, at)| position[*dim] = at);
            position
        };
        Points { positions: (0..shape.iter().product()).map(position).collect(), shape }
    }

    fn rewrite(&self) {
        let (count, origin) = (self.structure.input_count, vec![0; self.sizes.len()]);
        let outputs = count..self.indices.len();
        let inputs: Vec<_> = (0..count).map(|operand| self.read(operand)).collect();
        let mut sums: Vec<_> = outputs.clone().map(|operand| self.read(operand)).collect();
        if self.is_widening_sum() {
            sums[0] = self.reduce(&inputs, sums[0]);
        } else {
            for term in self.points(&self.dims(true), &origin).positions {
                let values = self.evaluate(&inputs, &sums, &self.points(&self.dims(false), &term));
                sums = self.op.body().expect("it is structured").yielded().iter().map(|value| values(*value)).collect();
            }
        }
        let written =
            outputs.zip(sums).flat_map(|(operand, sum)| self.window(operand).write(self.builder, sum).results());
        self.op.replace_with(&written.collect::<Vec<_>>());
    }

    /// Whether the CPU may have an instruction for several terms at once.
    fn is_widening_sum(&self) -> bool {
        let [left, _, sum] = self.structure.operands[..] else { return false };
        let adds = combiner(self.op, 0).is_some_and(|(add, _)| matches!(add.name(), ops::ARITH_ADDF | ops::ARITH_ADDI));
        adds && self.structure.input_count == 2
            && left.ty().element().bits() < sum.ty().element().bits()
            && self.dims(true).iter().any(|dim| self.sizes[*dim] > 1)
    }

    fn reduce(&self, inputs: &[Value], initial: Value) -> Value {
        let (terms, (_, term)) = (self.dims(true), combiner(self.op, 0).expect("it is a sum"));
        let points = self.points(&[&terms[..], &self.dims(false)].concat(), &vec![0; self.sizes.len()]);
        let unused = self.builder.value(ops::UB_POISON, &[], term.ty().vector(&points.shape), &[]);
        let reduced: Vec<_> = (0..terms.len() as i64).collect();
        let attrs = [("kind", Attr::parse("#vector.kind<add>")), ("reduction_dims", Attr::i64s(&reduced))];
        let terms = self.evaluate(inputs, &[unused], &points)(term);
        self.builder.value(ops::VECTOR_MULTI_REDUCTION, &[terms, initial], initial.ty(), &attrs)
    }

    /// Runs the body on `points`. Returns the vector for each of its values.
    fn evaluate(&self, inputs: &[Value], sums: &[Value], points: &Points) -> impl Fn(Value) -> Value + use<> {
        let (builder, body, shape) = (self.builder, self.op.body().expect("it is structured"), points.shape.clone());
        let elements = inputs.iter().enumerate().map(|(operand, read)| self.pick(operand, *read, points));
        let mut known: FxHashMap<_, _> = body.args().into_iter().zip(elements.chain(sums.iter().copied())).collect();
        let vector_of = move |known: &FxHashMap<Value, Value>, value: Value| {
            let spread = || builder.cast(ops::VECTOR_BROADCAST, value, value.ty().vector(&shape));
            known.get(&value).copied().unwrap_or_else(spread)
        };
        for inner in body.ops_before_terminator() {
            let operands: Vec<_> = inner.operands().into_iter().map(|operand| vector_of(&known, operand)).collect();
            let ty = inner.result(0).ty().vector(&points.shape);
            let vector = match inner.name() {
                ops::ARITH_CONSTANT => builder.filled(ty, inner.attr("value").expect("a constant has a value")),
                ops::LINALG_INDEX => {
                    let dim = inner.int("dim").unwrap_or(0) as usize;
                    let steps: Vec<_> = points.positions.iter().map(|at| Attr::int(Type::index(), at[dim])).collect();
                    builder.constant(Attr::dense(ty, &steps))
                }
                ops::AFFINE_APPLY => {
                    let sum = inner.attr("map").and_then(Attr::as_map).and_then(|map| map.linear()?.pop());
                    let Linear { factors, offset } = sum.expect("`is_lanewise` checked this");
                    operands.iter().zip(factors).fold(builder.int(ty, offset), |sum, (operand, factor)| {
                        let term = builder.apply(ops::ARITH_MULI, &[*operand, builder.int(ty, factor)]);
                        builder.apply(ops::ARITH_ADDI, &[sum, term])
                    })
                }
                name => {
                    let types: Vec<_> =
                        inner.results().iter().map(|result| result.ty().vector(&points.shape)).collect();
                    let made = builder.located_at(inner).op(name, &operands, &types, &inner.attrs());
                    known.extend(inner.results().into_iter().zip(made.results()));
                    continue;
                }
            };
            known.insert(inner.result(0), vector);
        }
        move |value| vector_of(&known, value)
    }

    /// The elements of an input that `points` use, out of all that the tile has `read`.
    fn pick(&self, operand: usize, read: Value, points: &Points) -> Value {
        let (builder, element, spans) = (self.builder, read.ty().element(), self.spans(operand));
        if spans.is_empty() {
            return builder.cast(ops::VECTOR_BROADCAST, read, element.vector(&points.shape));
        }
        let place = |position: &Vec<i64>| number(self.indices[operand].iter().map(|index| index.at(position)), &spans);
        let mask: Vec<_> = points.positions.iter().map(place).collect();
        let flat = builder.cast(ops::VECTOR_SHAPE_CAST, read, element.vector(&[spans.iter().product()]));
        let ty = element.vector(&[mask.len() as i64]);
        let picked = builder.value(ops::VECTOR_SHUFFLE, &[flat, flat], ty, &[("mask", Attr::i64s(&mask))]);
        builder.cast(ops::VECTOR_SHAPE_CAST, picked, element.vector(&points.shape))
    }

    /// How much of each axis of an operand the tile touches.
    fn spans(&self, operand: usize) -> Vec<i64> {
        self.indices[operand].iter().map(|index| index.span(&self.sizes)).collect()
    }

    /// Where the tile lies in an operand. The axes of an output follow the loops.
    fn window(&self, operand: usize) -> Window {
        let shaped = self.structure.operands[operand];
        let mut axes: Vec<_> = shaped.ty().shape().iter().map(Option::is_some).enumerate().collect();
        if operand >= self.structure.input_count {
            axes.sort_by_key(|(axis, _)| self.indices[operand][*axis].as_input());
        }
        Window { axes, ..Window::whole(self.builder, shaped) }
    }

    fn read(&self, operand: usize) -> Value {
        let source = self.structure.operands[operand];
        if source.ty() == source.ty().element() {
            return source;
        }
        let (window, spans) = (self.window(operand), self.spans(operand));
        let shape: Vec<_> = window.axes.iter().map(|(axis, _)| spans[*axis]).collect();
        window.read(self.builder, source.ty().element().vector(&shape))
    }
}
