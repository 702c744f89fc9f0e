//! The results of constant work for all iterations of the loops around it, as one tensor.
//!
//! ```text
//! for %j = 0 to 64 step 16 { %panel = .. : tensor<8x16xf32> }   =>   tensor<32x16xf32>, with panel j at row 8 j
//! ```

use crate::make::affine_apply;
use sched_ir::{
    AffineExpr, Attr, Builder, Constants, Counter, Dependencies, Extract, Mixed, Module, Op, Type, Value, ops,
};

/// A value for each iteration of its counters, one after the other along its first axis.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub value: Value,
    pub dependencies: &'a Dependencies,
}

impl Table<'_> {
    fn counters(&self) -> &[Counter] {
        &self.dependencies.counters
    }

    /// The type of the whole table.
    pub fn ty(&self) -> Type {
        let mut shape = self.value.ty().shape();
        if let Some(Some(rows)) = shape.first_mut() {
            *rows *= iterations(self.counters());
        }
        self.value.ty().element().tensor(&shape)
    }

    /// Takes the entry for the present iteration out of `whole`, where the value is defined.
    pub fn look_up(&self, whole: Value) -> Value {
        if self.counters().is_empty() {
            return whole;
        }
        let builder = Builder::after(self.value.def().expect("it is a result"));
        let mut trips = Vec::new();
        for counter in self.counters() {
            let distance = weighted_sum(builder, &[(counter.value, 1)], -counter.start);
            trips.push(builder.apply(ops::ARITH_DIVUI, &[distance, builder.index(counter.step)]));
        }
        self.slice(builder, &[whole], &trips)
    }

    /// Like [`Builder::slice`], for the entry at these trips of the counters.
    fn slice(&self, builder: Builder, tensors: &[Value], trips: &[Value]) -> Value {
        let shape = self.value.ty().static_shape().expect("its size is known");
        let rows_per_trip = |level: usize| iterations(&self.counters()[level + 1..]) * shape[0];
        let terms: Vec<_> = trips.iter().enumerate().map(|(level, trip)| (*trip, rows_per_trip(level))).collect();
        let mut offsets = vec![Mixed::Static(0); shape.len()];
        offsets[0] = Mixed::Dynamic(weighted_sum(builder, &terms, 0));
        let sizes: Vec<_> = shape.into_iter().map(Mixed::Static).collect();
        builder.slice(tensors, &offsets, &sizes)
    }

    /// A module whose one function returns the table, and the data for its arguments.
    pub fn function(&self, constants: &Constants) -> (Module, Vec<&'static [u8]>) {
        let mut extract = Extract::new("table");
        for weights in &self.dependencies.weights {
            extract.argument(*weights);
        }
        let builder = Builder::at_end(extract.body());
        let empty = builder.value(ops::TENSOR_EMPTY, &[], self.ty(), &[]);
        let mut maker = Maker { table: *self, extract, constants, levels: Vec::new() };
        let result = maker.fill(builder, empty, &[]);
        let arguments = self.dependencies.weights.iter().filter_map(|value| value.weights()).collect();
        (maker.extract.finish(&[result]), arguments)
    }
}

fn iterations(counters: &[Counter]) -> i64 {
    counters.iter().map(|counter| counter.trips).product()
}

/// Makes an `affine.apply` that adds multiples of indices and a constant.
fn weighted_sum(builder: Builder, terms: &[(Value, i64)], constant: i64) -> Value {
    let (indices, factors): (Vec<_>, Vec<_>) = terms.iter().copied().unzip();
    let product = |(input, factor)| AffineExpr::Mul(Box::new([AffineExpr::Input(input), AffineExpr::Constant(factor)]));
    let summands = factors.into_iter().enumerate().map(product).chain([AffineExpr::Constant(constant)]);
    let sum = summands.reduce(|sum, summand| AffineExpr::Add(Box::new([sum, summand])));
    affine_apply(builder, sum.expect("there is a constant"), &indices)
}

/// Builds the function that computes a table.
struct Maker<'a> {
    table: Table<'a>,
    extract: Extract,
    constants: &'a Constants,
    /// Where the ops go that depend on none of the counters, on the first, on the first two, and so on.
    levels: Vec<Builder>,
}

impl Maker<'_> {
    /// Makes a loop for each counter that has no trip in `trips` yet. Returns `partial` with their entries inserted.
    fn fill(&mut self, builder: Builder, partial: Value, trips: &[Value]) -> Value {
        let Some(counter) = self.table.counters().get(trips.len()).copied() else {
            self.levels.push(builder);
            let entry = self.compute(self.table.value);
            return if trips.is_empty() { entry } else { self.table.slice(builder, &[entry, partial], trips) };
        };
        let range = [0, counter.trips, 1].map(|bound| builder.index(bound));
        let for_loop = builder.for_loop(range, &[partial], |inside, trip, carried| {
            self.levels.push(Builder::before(inside.block().parent().expect("it is the loop's body")));
            let index = weighted_sum(inside, &[(trip, counter.step)], counter.start);
            self.extract.values.insert(counter.value, index);
            vec![self.fill(inside, carried[0], &[trips, &[trip]].concat())]
        });
        for_loop.result(0)
    }

    /// Copies the ops that give `value`, each into the outermost loop in which it can stand.
    fn compute(&mut self, value: Value) -> Value {
        if let Some(known) = self.extract.values.get(&value) {
            return *known;
        }
        let op = value.def().expect("the only arguments that it needs are counters");
        for operand in op.captures() {
            self.compute(operand);
        }
        let innermost = self.constants.origin(value).and_then(|own| own.counters.last());
        let position = self.table.counters().iter().position(|counter| Some(counter) == innermost);
        let level = position.map_or(0, |position| position + 1);
        remove_tags(self.extract.copy(op, self.levels[level]));
        self.extract.values[&value]
    }
}

/// Removes the tags of a schedule, which would tell equal tables apart.
fn remove_tags(root: Op) {
    for op in root.walk() {
        for (name, value) in op.attrs() {
            if name.starts_with("sched.") && value == Attr::unit() {
                op.remove_attr(name);
            }
        }
    }
}
