//! The attributes and types that `sched_ir` has no constructor for, and that must therefore be parsed from text.
//!
//! No other module of the lowering spells one out.

use sched_ir::{AffineExpr, AffineMap, Attr, Linear, Op, OpName, Type, ops};

pub(crate) fn bf16_type() -> Type {
    Type::parse("bf16")
}

pub(crate) fn f32_type() -> Type {
    Type::parse("f32")
}

pub(crate) fn f64_type() -> Type {
    Type::parse("f64")
}

/// The 8-bit float that is only an exponent, as the scale of a block of numbers is.
pub(crate) fn exponent_type() -> Type {
    Type::parse("f8E8M0FNU")
}

/// `!llvm.ptr`.
pub(crate) fn pointer_type() -> Type {
    Type::parse("!llvm.ptr")
}

/// The LLVM struct that a memref of this rank becomes.
pub(crate) fn descriptor_type(rank: usize) -> Type {
    if rank == 0 {
        return Type::parse("!llvm.struct<(ptr, ptr, i64)>");
    }
    Type::parse(&format!("!llvm.struct<(ptr, ptr, i64, array<{rank} x i64>, array<{rank} x i64>)>"))
}

/// An affine map as an attribute.
pub(crate) fn map_attr(map: &AffineMap) -> Attr {
    Attr::parse(&map.to_string())
}

/// The affine map from `count` loops to these sums of them, as an attribute.
pub(crate) fn linear_map_attr(indices: &[Linear], count: usize) -> Attr {
    let term = |(dim, factor): (usize, &i64)| {
        AffineExpr::Mul(Box::new([AffineExpr::Input(dim), AffineExpr::Constant(*factor)]))
    };
    let sum = |index: &Linear| {
        let terms = index.factors.iter().enumerate().map(term).chain([AffineExpr::Constant(index.offset)]);
        terms.reduce(|sum, term| AffineExpr::Add(Box::new([sum, term]))).expect("there is the constant")
    };
    map_attr(&AffineMap { inputs: count, results: indices.iter().map(sum).collect() })
}

/// The iterator type of a loop of a `linalg.generic`.
pub(crate) fn iterator_attr(is_reduction: bool) -> Attr {
    Attr::parse(if is_reduction { "#linalg.iterator_type<reduction>" } else { "#linalg.iterator_type<parallel>" })
}

/// The overflow flag which promises that signed arithmetic does not wrap.
pub(crate) fn no_signed_wrap() -> Attr {
    Attr::parse("#arith.overflow<nsw>")
}

/// The flags of `arith`'s `fastmath` attribute.
#[derive(Clone, Copy)]
pub(crate) enum FastMath {
    /// The op rounds as IEEE 754 says.
    None,
    /// The op may become part of a fused multiply-add.
    Contract,
}

impl FastMath {
    pub fn attr(self) -> Attr {
        Attr::parse(match self {
            FastMath::None => "#arith.fastmath<none>",
            FastMath::Contract => "#arith.fastmath<contract>",
        })
    }
}

/// Whether an LLVM global is defined in its module or outside.
#[derive(Clone, Copy)]
pub(crate) enum Linkage {
    Internal,
    External,
}

impl Linkage {
    pub fn attr(self) -> Attr {
        Attr::parse(match self {
            Linkage::Internal => "#llvm.linkage<internal>",
            Linkage::External => "#llvm.linkage<external>",
        })
    }
}

/// How a vector reduction combines its terms.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CombiningKind {
    Add,
    Mul,
    /// A minimum, a maximum or a bitwise op. None of these rounds, and each has one `arith` op.
    Exact(OpName),
}

impl CombiningKind {
    /// The kind of a reduction, a contraction or an outer product. One that states none adds.
    pub fn of(op: Op) -> CombiningKind {
        let Some(kind) = op.attr("kind") else { return CombiningKind::Add };
        let exact = match kind.to_string().trim_start_matches("#vector.kind<").trim_end_matches('>') {
            "add" => return CombiningKind::Add,
            "mul" => return CombiningKind::Mul,
            "minui" => ops::ARITH_MINUI,
            "minsi" => ops::ARITH_MINSI,
            "maxui" => ops::ARITH_MAXUI,
            "maxsi" => ops::ARITH_MAXSI,
            "minnumf" => ops::ARITH_MINNUMF,
            "maxnumf" => ops::ARITH_MAXNUMF,
            "minimumf" => ops::ARITH_MINIMUMF,
            "maximumf" => ops::ARITH_MAXIMUMF,
            "and" => ops::ARITH_ANDI,
            "or" => ops::ARITH_ORI,
            "xor" => ops::ARITH_XORI,
            other => unreachable!("MLIR 22 has no combining kind {other}"),
        };
        CombiningKind::Exact(exact)
    }

    /// The `kind` attribute of a reduction that adds.
    pub fn add_attr() -> Attr {
        Attr::parse("#vector.kind<add>")
    }

    /// The op that combines two values of type `element`.
    pub fn combiner(self, element: Type) -> OpName {
        match self {
            CombiningKind::Add if element.is_float() => ops::ARITH_ADDF,
            CombiningKind::Add => ops::ARITH_ADDI,
            CombiningKind::Mul if element.is_float() => ops::ARITH_MULF,
            CombiningKind::Mul => ops::ARITH_MULI,
            CombiningKind::Exact(name) => name,
        }
    }
}
