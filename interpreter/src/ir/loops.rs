//! Loop bounds, and the lists in which MLIR mixes constants with operands.

use super::types::DYNAMIC;
use super::{AffineExpr, Attr, Builder, Op, Value};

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

impl Op {
    /// The list in the attribute `name`, with its gaps filled from `operands`.
    pub fn mixed(self, name: &str, operands: &[Value]) -> Vec<Mixed> {
        let mut operands = operands.iter();
        let entry = |number| {
            if number == DYNAMIC { operands.next().copied().map(Mixed::Dynamic) } else { Some(Mixed::Static(number)) }
        };
        self.ints(name).into_iter().filter_map(entry).collect()
    }

    /// The offset, size and stride on each axis, for `memref.subview` and the slice ops of tensors.
    pub fn slice_ranges(self) -> Vec<[Mixed; 3]> {
        // The three groups of indices follow the one or two shaped operands.
        let first = self.ints("operandSegmentSizes").len() - 3;
        let [offsets, sizes, strides] = [("static_offsets", 0), ("static_sizes", 1), ("static_strides", 2)]
            .map(|(name, group)| self.mixed(name, &self.operand_group(first + group)));
        offsets.into_iter().zip(sizes).zip(strides).map(|((offset, size), stride)| [offset, size, stride]).collect()
    }

    /// The lower bound, upper bound and step of each induction variable. Empty for a loop that does not
    /// have them as plain indices, and for any other op.
    pub fn loop_ranges(self) -> Vec<[Mixed; 3]> {
        let dynamic = |values: &[Value]| values.iter().copied().map(Mixed::Dynamic).collect();
        let [lower, upper, step]: [Vec<Mixed>; 3] = match self.name() {
            "scf.for" => [0, 1, 2].map(|position| dynamic(&[self.operand(position)])),
            "scf.parallel" => [0, 1, 2].map(|group| dynamic(&self.operand_group(group))),
            "scf.forall" => [("staticLowerBound", 0), ("staticUpperBound", 1), ("staticStep", 2)]
                .map(|(name, group)| self.mixed(name, &self.operand_group(group))),
            "affine.for" => {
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
