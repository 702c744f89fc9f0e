//! The types of the arrays that a kernel takes.

use crate::mlir::Type;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is the MLIR type of the same name")]
pub enum Element {
    F16,
    Bf16,
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    Index,
}

impl Element {
    pub(crate) const ALL: [Element; 10] = {
        use Element::*;
        [F16, Bf16, F32, F64, I1, I8, I16, I32, I64, Index]
    };

    /// The element of a scalar or shaped type, if arrays can hold it.
    pub fn of(ty: Type) -> Option<Element> {
        let scalar = ty.element();
        Element::ALL.into_iter().find(|element| element.ty() == scalar)
    }

    /// The size in memory. An `i1` takes a byte.
    pub fn bytes(self) -> usize {
        match self {
            Element::I1 | Element::I8 => 1,
            Element::F16 | Element::Bf16 | Element::I16 => 2,
            Element::F32 | Element::I32 => 4,
            Element::F64 | Element::I64 | Element::Index => 8,
        }
    }

    /// The distance from 1 to the next value, for a float.
    pub fn epsilon(self) -> Option<f64> {
        match self {
            Element::F16 => Some(half::f16::EPSILON.into()),
            Element::Bf16 => Some(half::bf16::EPSILON.into()),
            Element::F32 => Some(f32::EPSILON.into()),
            Element::F64 => Some(f64::EPSILON),
            _ => None,
        }
    }

    /// The scalar type in MLIR.
    pub fn ty(self) -> Type {
        match self {
            Element::F16 => Type::f16(),
            Element::Bf16 => Type::bf16(),
            Element::F32 => Type::f32(),
            Element::F64 => Type::f64(),
            Element::I1 => Type::int(1),
            Element::I8 => Type::int(8),
            Element::I16 => Type::int(16),
            Element::I32 => Type::int(32),
            Element::I64 => Type::int(64),
            Element::Index => Type::index(),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The type of a dense, row-major array. A scalar has no axes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArrayType {
    /// The sizes.
    pub shape: Vec<i64>,
    /// The elements' type.
    pub element: Element,
}

impl ArrayType {
    /// The number of elements, or `usize::MAX` if there are more.
    pub fn count(&self) -> usize {
        self.shape.iter().fold(1, |count, size| count.saturating_mul(*size as usize))
    }

    /// The size in memory, or `usize::MAX` if it is more.
    pub fn bytes(&self) -> usize {
        self.count().saturating_mul(self.element.bytes())
    }
}

impl fmt::Display for ArrayType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.shape.iter().try_for_each(|size| write!(formatter, "{size}x"))?;
        self.element.fmt(formatter)
    }
}

/// The dense memref type of an array.
pub fn memref_type(array: &ArrayType) -> Type {
    array.element.ty().memref(&array.shape.iter().copied().map(Some).collect::<Vec<_>>())
}
