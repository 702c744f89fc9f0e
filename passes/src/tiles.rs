//! Selects vector ops for the register tiles that MLIR's vectorizer refuses: windows, strides, and
//! reductions whose body is more than one associative op.
//!
//! The schedule tiles the op, orders its loops, and annotates it with [`VECTOR_SIZES`]. Each operand is read once,
//! and the body then runs on vectors, once for each iteration of the reduction loops:
//!
//! ```text
//! out[i] += in[i + k] * w[k]           %in = vector.transfer_read : vector<9xf32>
//!   {sched.vector_sizes = [8, 2]}  =>  %out += (lanes 0..8 of %in) * %w[0]
//!                                      %out += (lanes 1..9 of %in) * %w[1]
//! ```

use crate::make::with_constant;
use crate::shapes::{coordinates, number};
use crate::spelled::CombiningKind;
use crate::transfers::Window;
use rustc_hash::FxHashMap;
use sched_ir::body::combiner;
use sched_ir::{
    Attr, Block, Builder, Diagnostic, Linear, Module, Op, Structure, Type, VECTOR_SIZES, Value, is_lanewise, ops,
};
use std::ops::Range;

/// The most iterations in a tile.
const LARGEST_TILE: i64 = 1 << 16;

/// Keeps tiles in registers from one op to the next, and across reduction loops.
const FORWARD: &str = "canonicalize,cse,loop-invariant-subset-hoisting,canonicalize";

pub(crate) fn vectorize(module: &Module) -> Result<(), Diagnostic> {
    let annotated: Vec<_> = module.op().walk().into_iter().filter(|op| op.attr(VECTOR_SIZES).is_some()).collect();
    if annotated.is_empty() {
        return Ok(());
    }
    for op in annotated {
        let tile = Tile::of(op).map_err(|why| op.error(format!("`{VECTOR_SIZES}` cannot be followed: {why}")))?;
        tile.rewrite();
    }
    module.run_passes(FORWARD)
}

/// A structured op that is small enough for registers.
struct Tile {
    op: Op,
    structure: Structure,
    /// For each operand, its index on each axis.
    indices: Vec<Vec<Linear>>,
    /// The most iterations of each loop.
    sizes: Vec<i64>,
    builder: Builder,
}

/// Some iterations of a tile, as the elements of a vector.
struct Points {
    shape: Vec<i64>,
    /// The position on every loop, for each element.
    positions: Vec<Vec<i64>>,
}

/// The indices of each operand, if all are sums of loops with no offset and no negative factor.
fn growing_indices(structure: &Structure) -> Option<Vec<Vec<Linear>>> {
    structure.maps.iter().map(sched_ir::tileable_indices).collect()
}

/// Whether `bounds` has a bound for each loop, and all reductions have static trip counts.
fn bounds_loops(bounds: &[i64], structure: &Structure) -> bool {
    let is_bounded = |(dim, extent): (usize, Option<i64>)| match extent {
        Some(extent) => (1..=bounds[dim]).contains(&extent),
        None => !structure.reductions[dim],
    };
    bounds.len() == structure.reductions.len() && structure.extents().into_iter().enumerate().all(is_bounded)
}

impl Tile {
    fn of(op: Op) -> Result<Tile, &'static str> {
        let structure = op.structure().ok_or("this is no structured op")?;
        let indices = growing_indices(&structure).ok_or("an index is no sum of loops")?;
        // An attribute that is no list of integers bounds no loop.
        let bounds = op.ints(VECTOR_SIZES).unwrap_or_default();
        if !bounds_loops(&bounds, &structure) {
            return Err("it must bound the trip count of each loop, and those of reductions must be static");
        }
        let iterations = bounds.iter().fold(1_i64, |count, bound| count.saturating_mul((*bound).max(0)));
        if !(1..=LARGEST_TILE).contains(&iterations) {
            return Err("the tile is empty, or too large for registers");
        }
        if !structure.reductions.contains(&false) {
            return Err("there is no parallel loop for the lanes");
        }
        if !is_lanewise(op) {
            return Err("the body holds more than arithmetic");
        }
        let sizes =
            structure.extents().into_iter().zip(bounds).map(|(extent, bound)| extent.unwrap_or(bound)).collect();
        let tile = Tile { op, structure, indices, sizes, builder: Builder::before(op) };
        if !tile.outputs().all(|output| tile.permutes_parallel_dims(output)) {
            return Err("an output is not indexed by just the parallel loops");
        }
        Ok(tile)
    }

    /// The positions of the outputs among the operands.
    fn outputs(&self) -> Range<usize> {
        self.structure.input_count..self.indices.len()
    }

    fn parallel_dims(&self) -> Vec<usize> {
        (0..self.sizes.len()).filter(|dim| !self.structure.reductions[*dim]).collect()
    }

    fn reduction_dims(&self) -> Vec<usize> {
        (0..self.sizes.len()).filter(|dim| self.structure.reductions[*dim]).collect()
    }

    fn permutes_parallel_dims(&self, operand: usize) -> bool {
        let mut dims: Vec<_> = self.indices[operand].iter().map(Linear::as_input).collect();
        dims.sort_unstable();
        dims.into_iter().eq(self.parallel_dims().into_iter().map(Some))
    }

    fn body(&self) -> Block {
        self.op.body().expect("a structured op has a body")
    }

    /// All iterations of the loops `dims`, with the others as in `origin`.
    fn points(&self, dims: &[usize], origin: &[i64]) -> Points {
        let shape: Vec<_> = dims.iter().map(|dim| self.sizes[*dim]).collect();
        let position = |element| {
            let mut position = origin.to_vec();
            for (dim, coordinate) in dims.iter().zip(coordinates(element, &shape)) {
                position[*dim] = coordinate;
            }
            position
        };
        Points { positions: (0..shape.iter().product()).map(position).collect(), shape }
    }

    fn rewrite(&self) {
        let inputs: Vec<_> = (0..self.structure.input_count).map(|operand| self.read(operand)).collect();
        let mut sums: Vec<_> = self.outputs().map(|operand| self.read(operand)).collect();
        if let Some(term) = self.term_of_widening_sum() {
            sums[0] = self.add_at_once(&inputs, term, sums[0]);
        } else {
            let origin = vec![0; self.sizes.len()];
            for step in self.points(&self.reduction_dims(), &origin).positions {
                let points = self.points(&self.parallel_dims(), &step);
                let vectors = self.evaluate(&inputs, &sums, &points);
                sums = self.body().yielded().into_iter().map(|value| vectors.of(value)).collect();
            }
        }
        let mut results = Vec::new();
        for (operand, sum) in self.outputs().zip(sums) {
            results.extend(self.window(operand).write(self.builder, sum).results());
        }
        self.op.replace_with(&results);
    }

    /// What each iteration adds, if the op sums narrow inputs into a wider output. The CPU may then have an instruction
    /// for several terms at once.
    fn term_of_widening_sum(&self) -> Option<Value> {
        let [left, _, sum] = self.structure.operands[..] else { return None };
        let (combining, term) = combiner(self.op, 0)?;
        let adds = matches!(combining.name(), ops::ARITH_ADDF | ops::ARITH_ADDI);
        let widens = self.structure.input_count == 2 && left.ty().element().bits() < sum.ty().element().bits();
        let has_several_terms = self.reduction_dims().iter().any(|dim| self.sizes[*dim] > 1);
        (adds && widens && has_several_terms).then_some(term)
    }

    /// Computes `term` for all iterations, and adds it to `initial` with one `vector.multi_reduction`.
    fn add_at_once(&self, inputs: &[Value], term: Value, initial: Value) -> Value {
        let dims = [self.reduction_dims(), self.parallel_dims()].concat();
        let points = self.points(&dims, &vec![0; self.sizes.len()]);
        let unused_sum = self.builder.value(ops::UB_POISON, &[], term.ty().vector(&points.shape), &[]);
        let terms = self.evaluate(inputs, &[unused_sum], &points).of(term);
        let reduced: Vec<_> = (0..self.reduction_dims().len() as i64).collect();
        let attrs = [("kind", CombiningKind::add_attr()), ("reduction_dims", Attr::i64s(&reduced))];
        self.builder.value(ops::VECTOR_MULTI_REDUCTION, &[terms, initial], initial.ty(), &attrs)
    }

    /// Runs the body on `points`.
    fn evaluate<'a>(&self, inputs: &[Value], sums: &[Value], points: &'a Points) -> Vectors<'a> {
        let elements = inputs.iter().enumerate().map(|(operand, read)| self.pick(operand, *read, points));
        let known = self.body().args().into_iter().zip(elements.chain(sums.iter().copied())).collect();
        let mut vectors = Vectors { builder: self.builder, points, known };
        for inner in self.body().ops_before_terminator() {
            let results = vectors.vectorize(inner);
            vectors.known.extend(inner.results().into_iter().zip(results));
        }
        vectors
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
        // The tile is in bounds on each axis of static size.
        let mut axes: Vec<_> = shaped.ty().shape().iter().map(Option::is_some).enumerate().collect();
        if operand >= self.structure.input_count {
            axes.sort_by_key(|(axis, _)| self.indices[operand][*axis].as_input());
        }
        Window { axes, ..Window::whole(self.builder, shaped) }
    }

    /// Reads all of an operand that the tile touches. A scalar stays one.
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

/// The values of a tile's body at some points.
struct Vectors<'a> {
    builder: Builder,
    points: &'a Points,
    known: FxHashMap<Value, Value>,
}

impl Vectors<'_> {
    fn vector_type(&self, scalar: Value) -> Type {
        scalar.ty().vector(&self.points.shape)
    }

    /// The vector for a scalar. One from outside the body is broadcast.
    fn of(&self, scalar: Value) -> Value {
        match self.known.get(&scalar) {
            Some(vector) => *vector,
            None => self.builder.cast(ops::VECTOR_BROADCAST, scalar, self.vector_type(scalar)),
        }
    }

    /// Makes the vector form of an op of the body, and returns its results.
    fn vectorize(&self, op: Op) -> Vec<Value> {
        let builder = self.builder;
        let operands: Vec<_> = op.operands().into_iter().map(|operand| self.of(operand)).collect();
        let types: Vec<_> = op.results().into_iter().map(|result| self.vector_type(result)).collect();
        match op.name() {
            ops::ARITH_CONSTANT => vec![builder.filled(types[0], op.attr("value").expect("a constant has a value"))],
            ops::LINALG_INDEX => {
                let dim = op.int("dim").unwrap_or(0) as usize;
                let indices: Vec<_> =
                    self.points.positions.iter().map(|at| Attr::int(Type::index(), at[dim])).collect();
                vec![builder.constant(Attr::dense(types[0], &indices))]
            }
            ops::AFFINE_APPLY => {
                let linear = op.attr("map").and_then(Attr::as_map).and_then(|map| map.linear()?.pop());
                let Linear { factors, offset } = linear.expect("`is_lanewise` checked this");
                let mut sum = builder.int(types[0], offset);
                for (operand, factor) in operands.into_iter().zip(factors) {
                    let term = with_constant(builder, ops::ARITH_MULI, operand, factor);
                    sum = builder.apply(ops::ARITH_ADDI, &[sum, term]);
                }
                vec![sum]
            }
            name => builder.located_at(op).op(name, &operands, &types, &op.attrs()).results(),
        }
    }
}
