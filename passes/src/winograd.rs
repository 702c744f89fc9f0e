//! Selects vector code for the three transforms that `transform.structured.winograd_conv2d` makes, with the lanes along
//! the channels. MLIR's own decomposition takes one channel at a time.

use crate::transfers::Window;
use sched_ir::{Builder, Op, Type, Value, ops};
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
    let rewrite = |op: &Op| {
        let stage = match op.name().as_str().strip_prefix("linalg.winograd_")? {
            "filter_transform" => Stage::Filter,
            "input_transform" => Stage::Input,
            _ => Stage::Output,
        };
        let matrix = MATRICES.get(op.int("fmr")? as usize)?[stage as usize];
        let [source, result] = [op.operand(0).ty().static_shape()?, op.operand(1).ty().static_shape()?];
        let element = op.operand(1).ty().element();
        let points = if stage == Stage::Output { &source } else { &result };
        (points[0] == points[1] && element.is_float() && element == op.operand(0).ty().element()).then_some(())?;
        let lanes = target.cpu.lanes(element.bits()? as usize / 8, true) as i64;
        // The length and the step of each loop. Vectors run along those whose step is not 1.
        let loops = match stage {
            Stage::Filter => vec![(points[2], FILTER_CHANNELS), (points[3], lanes)],
            _ => vec![(points[4], 1), (points[2], 1), (points[3], 1), (points[5], lanes)],
        };
        let transform = Transform { stage, matrix, source: op.operand(0), loops };
        let result = transform.nest(Builder::before(*op), op.operand(1), &[]);
        result.def().expect("it is a loop's result").set_attr(TRANSFORM, sched_ir::Attr::unit());
        op.replace_with(&[result]);
        Some(())
    };
    root.walk().iter().filter_map(rewrite).for_each(drop);
}

struct Transform {
    stage: Stage,
    matrix: Matrix,
    source: Value,
    loops: Vec<(i64, i64)>,
}

impl Transform {
    fn nest(&self, builder: Builder, result: Value, outer: &[Value]) -> Value {
        let Some((length, step)) = self.loops.get(outer.len()) else { return self.tile(builder, result, outer) };
        let bounds = [0, *length, *step].map(|bound| builder.index(bound));
        let (op, body) = builder.op_with_body(ops::SCF_FOR, &[&bounds[..], &[result]].concat(), &[result.ty()], &[]);
        let [variable, carried] = [Type::index(), result.ty()].map(|ty| body.add_arg(ty));
        let written = self.nest(Builder::at_end(body), carried, &[outer, &[variable]].concat());
        Builder::at_end(body).op(ops::SCF_YIELD, &[written], &[], &[]);
        op.result(0)
    }

    /// `matrix * tile * transpose(matrix)` for one tile of one vector of channels.
    fn tile(&self, builder: Builder, mut result: Value, at: &[Value]) -> Value {
        let wide: Vec<_> = self.loops.iter().filter(|(_, step)| *step > 1).collect();
        let ty = result.ty().element().vector(&Vec::from_iter(wide.iter().map(|(_, step)| *step)));
        let window = |shaped: Value, is_points: bool, [row, column]: [usize; 2]| {
            let [row, column] = [row, column].map(|index| builder.index(index as i64));
            let stride = builder.index(self.matrix.len().max(self.matrix[0].len()) as i64 - 2);
            let moved = |tile, offset| {
                builder.apply(ops::ARITH_ADDI, &[builder.apply(ops::ARITH_MULI, &[tile, stride]), offset])
            };
            let (indices, axes) = match (self.stage, is_points) {
                (Stage::Filter, true) => (vec![row, column, at[0], at[1]], vec![2, 3]),
                (Stage::Filter, false) => (vec![at[1], row, column, at[0]], vec![3, 0]),
                (_, true) => (vec![row, column, at[1], at[2], at[0], at[3]], vec![5]),
                (_, false) => (vec![at[0], moved(at[1], row), moved(at[2], column), at[3]], vec![3]),
            };
            Window {
                shaped,
                indices,
                axes: axes.into_iter().zip(wide.iter().map(|(length, step)| length % step == 0)).collect(),
            }
        };
        let combine = |weights: &[f64], values: &[Value]| {
            let term =
                |(weight, value): (&f64, &Value)| builder.apply(ops::ARITH_MULF, &[*value, builder.float(ty, *weight)]);
            let terms = weights.iter().zip(values).filter(|(weight, _)| **weight != 0.0).map(term);
            terms.reduce(|sum, term| builder.apply(ops::ARITH_ADDF, &[sum, term])).expect("no row is all zeros")
        };
        let (size, is_output) = (self.matrix[0].len(), self.stage == Stage::Output);
        let read = |column| {
            Vec::from_iter((0..size).map(|row| window(self.source, is_output, [row, column]).read(builder, ty)))
        };
        let columns: Vec<_> = (0..size).map(read).collect();
        for (row, weights) in self.matrix.iter().enumerate() {
            let halfway: Vec<_> = columns.iter().map(|column| combine(weights, column)).collect();
            for (column, weights) in self.matrix.iter().enumerate() {
                let (value, place) = (combine(weights, &halfway), window(result, !is_output, [row, column]));
                let value =
                    if is_output { builder.apply(ops::ARITH_ADDF, &[place.read(builder, ty), value]) } else { value };
                result = place.write(builder, value).result(0);
            }
        }
        result
    }
}
