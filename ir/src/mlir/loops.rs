//! Loop bounds, and the lists in which MLIR mixes constants with operands.

use super::types::DYNAMIC;
use super::{AffineExpr, Attr, Builder, Op, Size, Type, Value};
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

/// Splits a list as MLIR stores it: the numbers, with a gap for each operand, and the operands.
fn split(list: &[Mixed]) -> (Vec<Size>, Vec<Value>) {
    let (mut numbers, mut operands) = (Vec::new(), Vec::new());
    for entry in list {
        match *entry {
            Mixed::Static(number) => numbers.push(Some(number)),
            Mixed::Dynamic(value) => {
                numbers.push(None);
                operands.push(value);
            }
        }
    }
    (numbers, operands)
}

fn static_list(numbers: &[Size]) -> Attr {
    Attr::i64s(&Vec::from_iter(numbers.iter().map(|number| number.unwrap_or(DYNAMIC))))
}

impl Builder {
    /// Makes a `tensor.extract_slice` of one tensor, or a `tensor.insert_slice` of one into another, that skips nothing.
    pub fn slice(self, tensors: &[Value], offsets: &[Mixed], sizes: &[Mixed]) -> Value {
        let (static_offsets, dynamic_offsets) = split(offsets);
        let (static_sizes, dynamic_sizes) = split(sizes);
        let mut groups = vec![1; tensors.len()];
        groups.extend([dynamic_offsets.len() as i32, dynamic_sizes.len() as i32, 0]);
        let attrs = [
            ("static_offsets", static_list(&static_offsets)),
            ("static_sizes", static_list(&static_sizes)),
            ("static_strides", Attr::i64s(&vec![1; sizes.len()])),
            ("operandSegmentSizes", Attr::i32s(&groups)),
        ];
        let (name, ty) = match tensors {
            [_, destination] => (ops::TENSOR_INSERT_SLICE, destination.ty()),
            _ => (ops::TENSOR_EXTRACT_SLICE, tensors[0].ty().element().tensor(&static_sizes)),
        };
        self.value(name, &[tensors, &dynamic_offsets, &dynamic_sizes].concat(), ty, &attrs)
    }

    /// The size of a tensor or memref on one axis.
    pub fn size(self, shaped: Value, axis: usize) -> Mixed {
        if let Some(size) = shaped.ty().shape()[axis] {
            return Mixed::Static(size);
        }
        let name = if shaped.ty().is_tensor() { ops::TENSOR_DIM } else { ops::MEMREF_DIM };
        Mixed::Dynamic(self.value(name, &[shaped, self.index(axis as i64)], Type::index(), &[]))
    }
}

impl Op {
    /// The list in the attribute `name`, with its gaps filled from `operands`. MLIR may omit an empty list.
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
        let first = self.ints("operandSegmentSizes").expect("the op is a slice").len() - 3;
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
                let lower = self.plain_affine_bound("lowerBoundMap", 0);
                let upper = self.plain_affine_bound("upperBoundMap", 1);
                [lower, upper, self.int("step").map(Mixed::Static)].map(Vec::from_iter)
            }
            _ => return Vec::new(),
        };
        lower.into_iter().zip(upper).zip(step).map(|((lower, upper), step)| [lower, upper, step]).collect()
    }

    /// How often the body of a loop runs, if its bounds are constant.
    pub fn trip_count(self) -> Option<i64> {
        let ranges = self.loop_ranges();
        if ranges.is_empty() {
            return None;
        }
        let mut product = 1_i64;
        for range in ranges {
            let [Some(lower), Some(upper), Some(step @ 1..)] = range.map(Mixed::constant) else { return None };
            let span = upper.checked_sub(lower)?.max(0);
            product = product.checked_mul(num_integer::div_ceil(span, step))?;
        }
        Some(product)
    }

    /// A bound of an `affine.for`, if its map gives one constant or one of the operands in `group`.
    fn plain_affine_bound(self, map: &str, group: usize) -> Option<Mixed> {
        match self.attr(map)?.as_map()?.results[..] {
            [AffineExpr::Constant(number)] => Some(Mixed::Static(number)),
            [AffineExpr::Input(input)] => Some(Mixed::Dynamic(self.operand_group(group)[input])),
            _ => None,
        }
    }
}
