//! Loop bounds, and the lists in which MLIR mixes constants with operands.

use super::types::DYNAMIC;
use super::{AffineExpr, Attr, Builder, Op, Type, Value};
use crate::ops;

/// An index that is either spelled out or computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mixed {
    /// A number in an attribute.
    Static(i64),
    /// An operand.
    Dynamic(Value),
}

impl Mixed {
    /// The number, if it is spelled out or comes from a constant op.
    pub fn constant(self) -> Option<i64> {
        match self {
            Mixed::Static(number) => Some(number),
            Mixed::Dynamic(value) => value.constant_int(),
        }
    }

    /// The index as a value.
    pub fn materialize(self, builder: Builder) -> Value {
        match self {
            Mixed::Static(number) => builder.index(number),
            Mixed::Dynamic(value) => value,
        }
    }
}

impl Builder {
    /// Makes a `tensor.extract_slice` of one tensor, or a `tensor.insert_slice` of one into another, that skips nothing.
    pub fn slice(self, tensors: &[Value], offsets: &[Mixed], sizes: &[Mixed]) -> Value {
        let split = |list: &[Mixed]| {
            let number = |entry: &Mixed| if let Mixed::Static(number) = entry { Some(*number) } else { None };
            let value = |entry: &Mixed| if let Mixed::Dynamic(value) = entry { Some(*value) } else { None };
            (list.iter().map(number).collect::<Vec<_>>(), list.iter().filter_map(value).collect::<Vec<_>>())
        };
        let ((starts, moving), (shape, varying)) = (split(offsets), split(sizes));
        let spelled = |list: &[Option<i64>]| Attr::i64s(&Vec::from_iter(list.iter().map(|at| at.unwrap_or(DYNAMIC))));
        let groups = [vec![1; tensors.len()], vec![moving.len() as i32, varying.len() as i32, 0]].concat();
        let attrs = [
            ("static_offsets", spelled(&starts)),
            ("static_sizes", spelled(&shape)),
            ("static_strides", Attr::i64s(&vec![1; sizes.len()])),
            ("operandSegmentSizes", Attr::i32s(&groups)),
        ];
        let (name, ty) = match tensors {
            [_, destination] => (ops::TENSOR_INSERT_SLICE, destination.ty()),
            _ => (ops::TENSOR_EXTRACT_SLICE, tensors[0].ty().element().tensor(&shape)),
        };
        self.value(name, &[tensors, &moving, &varying].concat(), ty, &attrs)
    }

    /// The size of a tensor or memref on one axis.
    pub fn size(self, shaped: Value, axis: usize) -> Mixed {
        let name = if shaped.ty().is_tensor() { ops::TENSOR_DIM } else { ops::MEMREF_DIM };
        let ask = || Mixed::Dynamic(self.value(name, &[shaped, self.index(axis as i64)], Type::index(), &[]));
        shaped.ty().shape()[axis].map_or_else(ask, Mixed::Static)
    }
}

impl Op {
    /// The list in the attribute `name`, with its gaps filled from `operands`.
    pub fn mixed(self, name: &str, operands: &[Value]) -> Vec<Mixed> {
        let mut operands = operands.iter();
        let entry = |number| {
            if number == DYNAMIC { operands.next().copied().map(Mixed::Dynamic) } else { Some(Mixed::Static(number)) }
        };
        self.ints(name).unwrap_or_default().into_iter().filter_map(entry).collect()
    }

    /// The offset, size and stride on each axis, for `memref.subview` and the slice ops of tensors.
    pub fn slice_ranges(self) -> Vec<[Mixed; 3]> {
        // The three groups of indices follow the one or two shaped operands.
        let first = self.ints("operandSegmentSizes").unwrap_or_default().len() - 3;
        let [offsets, sizes, strides] = [("static_offsets", 0), ("static_sizes", 1), ("static_strides", 2)]
            .map(|(name, group)| self.mixed(name, &self.operand_group(first + group)));
        offsets.into_iter().zip(sizes).zip(strides).map(|((offset, size), stride)| [offset, size, stride]).collect()
    }

    /// The lower bound, upper bound and step of each induction variable. Empty for a loop that does not
    /// have them as plain indices, and for any other op.
    pub fn loop_ranges(self) -> Vec<[Mixed; 3]> {
        let dynamic = |values: &[Value]| values.iter().copied().map(Mixed::Dynamic).collect();
        let [lower, upper, step]: [Vec<Mixed>; 3] = match self.name() {
            ops::SCF_FOR => [0, 1, 2].map(|position| dynamic(&[self.operand(position)])),
            ops::SCF_PARALLEL => [0, 1, 2].map(|group| dynamic(&self.operand_group(group))),
            ops::SCF_FORALL => [("staticLowerBound", 0), ("staticUpperBound", 1), ("staticStep", 2)]
                .map(|(name, group)| self.mixed(name, &self.operand_group(group))),
            ops::AFFINE_FOR => {
                let bound =
                    |name, group| match self.attr(name).and_then(Attr::as_map).as_ref().map(|map| &map.results[..]) {
                        Some([AffineExpr::Constant(number)]) => vec![Mixed::Static(*number)],
                        Some([AffineExpr::Input(input)]) => dynamic(&[self.operand_group(group)[*input]]),
                        _ => Vec::new(),
                    };
                [
                    bound("lowerBoundMap", 0),
                    bound("upperBoundMap", 1),
                    self.int("step").map(Mixed::Static).into_iter().collect(),
                ]
            }
            _ => return Vec::new(),
        };
        lower.into_iter().zip(upper).zip(step).map(|((lower, upper), step)| [lower, upper, step]).collect()
    }

    /// How often the body of a loop runs, if its bounds are constant.
    pub fn trip_count(self) -> Option<i64> {
        let trips = self.loop_ranges().into_iter().map(|range| {
            let [lower, upper, step] = range.map(Mixed::constant);
            let (span, step) = (upper?.checked_sub(lower?)?.max(0), step.filter(|step| *step > 0)?);
            Some(span / step + i64::from(span % step != 0))
        });
        trips.reduce(|product, count| product?.checked_mul(count?))?
    }
}
