//! Selects vector code for the three transforms that `transform.structured.winograd_conv2d` makes, with the lanes along
//! the channels. MLIR's own decomposition takes one channel at a time.
//!
//! ```text
//! linalg.winograd_input_transform   =>   for image, tile row, tile column, channels step 8 {
//!                                          read a tile of vectors d, and write B * d * transpose(B)
//!                                        }
//! ```

use crate::transfers::Window;
use sched_ir::{Attr, Builder, Op, Value, ops};
use sched_machine::Target;

type Matrix = &'static [&'static [f64]];

/// The matrices that MLIR's ops stand for, by their `fmr`: for the filter, the input and the output.
const MATRICES: [[Matrix; 3]; 2] = [
    [
        &[&[-1.0, 0.0, 0.0], &[0.5, -0.5, 0.5], &[0.5, 0.5, 0.5], &[0.0, 0.0, 1.0]],
        &[&[-1.0, 0.0, 1.0, 0.0], &[0.0, -1.0, 1.0, 0.0], &[0.0, 1.0, 1.0, 0.0], &[0.0, -1.0, 0.0, 1.0]],
        &[&[1.0, 1.0, 1.0, 0.0], &[0.0, -1.0, 1.0, 1.0]],
    ],
    [
        &[
            &[1.0, 0.0, 0.0],
            &[-THIRD, THIRD, -THIRD],
            &[-THIRD, -THIRD, -THIRD],
            &[THIRD / 4.0, -THIRD / 2.0, THIRD],
            &[THIRD / 4.0, THIRD / 2.0, THIRD],
            &[0.0, 0.0, 1.0],
        ],
        &[
            &[0.25, 0.0, -0.3125, 0.0, 0.0625, 0.0],
            &[0.0, 0.25, -0.25, -0.0625, 0.0625, 0.0],
            &[0.0, -0.25, -0.25, 0.0625, 0.0625, 0.0],
            &[0.0, 0.25, -0.125, -0.25, 0.125, 0.0],
            &[0.0, -0.25, -0.125, 0.25, 0.125, 0.0],
            &[0.0, 0.25, 0.0, -0.3125, 0.0, 0.0625],
        ],
        &[
            &[4.0, 8.0, 8.0, 4.0, 4.0, 0.0],
            &[0.0, -8.0, 8.0, -8.0, 8.0, 0.0],
            &[0.0, 8.0, 8.0, 16.0, 16.0, 0.0],
            &[0.0, -8.0, 8.0, -32.0, 32.0, 16.0],
        ],
    ],
];
const THIRD: f64 = 1.0 / 3.0;
/// How many channels of the filters are transposed at a time.
const FILTER_CHANNELS: i64 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Filter,
    Input,
    Output,
}

/// Marks the loop nest that a transform has become.
pub(crate) const TRANSFORM: &str = "sched.winograd";

/// Rewrites the transforms in `root`. One of dynamic size, or for a filter that is not 3x3, stays as it is.
pub(crate) fn select(root: Op, target: &Target) {
    for op in root.walk() {
        let Some(transform) = Transform::of(op, target) else { continue };
        let result = transform.nest(Builder::before(op), op.operand(1), &[]);
        result.def().expect("it is a loop's result").set_attr(TRANSFORM, Attr::unit());
        op.replace_with(&[result]);
    }
}

/// One of the three transforms. Each maps between a *plain* tensor, which is a filter or an image, and a *transformed*
/// one, whose first two axes are the rows and columns of a tile.
struct Transform {
    stage: Stage,
    matrix: Matrix,
    source: Value,
    /// The length and the step of each loop. Vectors run along the loops whose step is not 1.
    loops: Vec<(i64, i64)>,
}

impl Transform {
    fn of(op: Op, target: &Target) -> Option<Transform> {
        let stage = match op.name() {
            ops::LINALG_WINOGRAD_FILTER_TRANSFORM => Stage::Filter,
            ops::LINALG_WINOGRAD_INPUT_TRANSFORM => Stage::Input,
            ops::LINALG_WINOGRAD_OUTPUT_TRANSFORM => Stage::Output,
            _ => return None,
        };
        let matrix = MATRICES.get(op.int("fmr")? as usize)?[stage as usize];
        let (source, destination) = (op.operand(0), op.operand(1));
        let (source_shape, result_shape) = (source.ty().static_shape()?, destination.ty().static_shape()?);
        let transformed = if stage == Stage::Output { source_shape } else { result_shape };
        let element = destination.ty().element();
        if transformed[0] != transformed[1] || !element.is_float() || element != source.ty().element() {
            return None;
        }
        let lanes = target.cpu.lanes(element.bits()? as usize / 8, true) as i64;
        let loops = match transformed[2..] {
            [channels, filters] => vec![(channels, FILTER_CHANNELS), (filters, lanes)],
            [rows, columns, images, channels] => vec![(images, 1), (rows, 1), (columns, 1), (channels, lanes)],
            _ => return None,
        };
        Some(Transform { stage, matrix, source, loops })
    }

    /// Makes the loops that have no variable in `outer` yet, and returns `result` with their tiles written.
    fn nest(&self, builder: Builder, result: Value, outer: &[Value]) -> Value {
        let Some((length, step)) = self.loops.get(outer.len()) else { return self.tile(builder, result, outer) };
        let range = [0, *length, *step].map(|bound| builder.index(bound));
        let for_loop = builder.for_loop(range, &[result], |builder, variable, carried| {
            vec![self.nest(builder, carried[0], &[outer, &[variable]].concat())]
        });
        for_loop.result(0)
    }

    fn vector_loops(&self) -> impl Iterator<Item = (i64, i64)> {
        self.loops.iter().copied().filter(|(_, step)| *step > 1)
    }

    /// Computes `matrix * tile * transpose(matrix)` for the tile and the channels at the loop variables `at`.
    fn tile(&self, builder: Builder, mut result: Value, at: &[Value]) -> Value {
        let shape: Vec<_> = self.vector_loops().map(|(_, step)| step).collect();
        let ty = result.ty().element().vector(&shape);
        let (size, is_output) = (self.matrix[0].len(), self.stage == Stage::Output);
        let mut columns = Vec::new();
        for column in 0..size {
            let read = |row| self.window(builder, self.source, is_output, at, [row, column]).read(builder, ty);
            columns.push((0..size).map(read).collect::<Vec<_>>());
        }
        for (row, left) in self.matrix.iter().enumerate() {
            let halfway: Vec<_> = columns.iter().map(|column| dot(builder, left, column)).collect();
            for (column, right) in self.matrix.iter().enumerate() {
                let mut value = dot(builder, right, &halfway);
                let window = self.window(builder, result, !is_output, at, [row, column]);
                if is_output {
                    value = builder.apply(ops::ARITH_ADDF, &[window.read(builder, ty), value]);
                }
                result = window.write(builder, value).result(0);
            }
        }
        result
    }

    /// Where one point of the tile at `at` lies in the transformed tensor, or in the plain one.
    fn window(&self, builder: Builder, shaped: Value, is_transformed: bool, at: &[Value], point: [usize; 2]) -> Window {
        let [row, column] = point.map(|index| builder.index(index as i64));
        // With a 3x3 filter, neighbouring tiles of the input overlap by two.
        let stride = builder.index(self.matrix.len().max(self.matrix[0].len()) as i64 - 2);
        let in_image = |tile, offset| {
            let start = builder.apply(ops::ARITH_MULI, &[tile, stride]);
            builder.apply(ops::ARITH_ADDI, &[start, offset])
        };
        let (indices, axes) = match *at {
            [channel, filter] if is_transformed => (vec![row, column, channel, filter], vec![2, 3]),
            [channel, filter] => (vec![filter, row, column, channel], vec![3, 0]),
            [image, y, x, channel] if is_transformed => (vec![row, column, y, x, image, channel], vec![5]),
            [image, y, x, channel] => (vec![image, in_image(y, row), in_image(x, column), channel], vec![3]),
            _ => unreachable!("a transform has two loops or four"),
        };
        let in_bounds = self.vector_loops().map(|(length, step)| length % step == 0);
        Window { shaped, indices, axes: axes.into_iter().zip(in_bounds).collect() }
    }
}

/// The sum of `values`, each times its weight.
fn dot(builder: Builder, weights: &[f64], values: &[Value]) -> Value {
    let nonzero = weights.iter().zip(values).filter(|(weight, _)| **weight != 0.0);
    let terms =
        nonzero.map(|(weight, value)| builder.apply(ops::ARITH_MULF, &[*value, builder.float(value.ty(), *weight)]));
    terms.reduce(|sum, term| builder.apply(ops::ARITH_ADDF, &[sum, term])).expect("no row is all zeros")
}
