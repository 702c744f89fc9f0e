//! Types.

use super::{context, handle};
use melior::ir::TypeLike;
use melior::ir::attribute::StridedLayoutAttribute;
use melior::ir::r#type::{FunctionType, IntegerType, MemRefType, RankedTensorType};
use mlir_sys as sys;

handle! {
    /// A type.
    Type(melior::ir::Type<'static>), MlirType
}

/// A size, stride or offset: `None` if it is known only at run time.
pub type Size = Option<i64>;

/// How MLIR spells a dynamic size.
pub(super) const DYNAMIC: i64 = i64::MIN;

fn size(raw: i64) -> Size {
    (raw != DYNAMIC).then_some(raw)
}

impl Type {
    /// Parses a type that the program spelled, and so must be well formed.
    pub fn parse(text: &str) -> Type {
        Type(melior::ir::Type::parse(context(), text).unwrap_or_else(|| panic!("{text} is not a type")))
    }

    /// The type of a function.
    pub fn function(inputs: &[Type], results: &[Type]) -> Type {
        let [inputs, results] = [inputs, results].map(|types| Vec::from_iter(types.iter().map(|ty| ty.inner())));
        Type(FunctionType::new(context(), &inputs, &results).into())
    }

    /// `index`.
    pub fn index() -> Type {
        Type(melior::ir::Type::index(context()))
    }

    pub(crate) fn f16() -> Type {
        Type(melior::ir::Type::float16(context()))
    }

    pub(crate) fn bf16() -> Type {
        Type(melior::ir::Type::bfloat16(context()))
    }

    pub(crate) fn f32() -> Type {
        Type(melior::ir::Type::float32(context()))
    }

    pub(crate) fn f64() -> Type {
        Type(melior::ir::Type::float64(context()))
    }

    pub(crate) fn none() -> Type {
        Type(melior::ir::Type::none(context()))
    }

    /// A signless integer.
    pub fn int(bits: u32) -> Type {
        Type(IntegerType::new(context(), bits).into())
    }

    /// A vector of this scalar.
    pub fn vector(self, shape: &[i64]) -> Type {
        // SAFETY: the shape outlives the call.
        let vector = unsafe { sys::mlirVectorTypeGet(shape.len() as isize, shape.as_ptr(), self.raw()) };
        Type::wrap(vector).expect("the type is well formed")
    }

    /// A tensor of this scalar.
    pub fn tensor(self, shape: &[Size]) -> Type {
        let shape: Vec<_> = shape.iter().map(|size| size.unwrap_or(DYNAMIC).cast_unsigned()).collect();
        Type(RankedTensorType::new(&shape, self.0, None).into())
    }

    /// A dense row-major memref of this scalar.
    pub fn memref(self, shape: &[Size]) -> Type {
        let shape: Vec<_> = shape.iter().map(|size| size.unwrap_or(DYNAMIC)).collect();
        Type(MemRefType::contiguous(self.0, &shape, None).into())
    }

    /// A memref of this scalar whose sizes, strides and offset are all static.
    pub(crate) fn strided_memref(self, shape: &[i64], strides: &[i64], offset: i64) -> Type {
        let layout = StridedLayoutAttribute::new(context(), offset, strides);
        Type(MemRefType::new(self.0, shape, Some(layout.into()), None).into())
    }

    /// Whether this is a ranked tensor.
    pub fn is_tensor(self) -> bool {
        self.0.is_ranked_tensor()
    }

    /// Whether this is a ranked memref.
    pub fn is_memref(self) -> bool {
        self.0.is_mem_ref()
    }

    /// Whether this is a tensor or a memref without a rank.
    pub fn is_unranked(self) -> bool {
        self.0.is_unranked_tensor() || self.0.is_unranked_mem_ref()
    }

    /// Whether this is a memref, ranked or not.
    pub fn is_buffer(self) -> bool {
        self.is_memref() || self.0.is_unranked_mem_ref()
    }

    /// Whether this is a tensor or a memref, ranked or not.
    pub fn is_array(self) -> bool {
        self.is_tensor() || self.is_memref() || self.is_unranked()
    }

    /// Whether this is a vector, scalable or not.
    pub fn is_vector(self) -> bool {
        self.0.is_vector()
    }

    /// Whether this is a vector whose length depends on the machine.
    pub fn is_scalable(self) -> bool {
        self.is_vector() && self.0.is_scalable_vector()
    }

    /// Whether this is a floating-point scalar.
    pub fn is_float(self) -> bool {
        self.0.is_float()
    }

    /// Whether this is an integer scalar other than `index`.
    pub fn is_int(self) -> bool {
        self.0.is_integer()
    }

    /// Whether this is `index`.
    pub fn is_index(self) -> bool {
        self.0.is_index()
    }

    /// The width of a scalar, with `index` as 64 bits.
    pub fn bits(self) -> Option<u32> {
        if self.is_float() {
            Some(self.0.float_width())
        } else if self.is_int() {
            Some(IntegerType::try_from(self.0).ok()?.width())
        } else {
            self.is_index().then_some(64)
        }
    }

    /// The element type of a shaped type, or the type itself.
    pub fn element(self) -> Type {
        if !self.0.is_shaped() {
            return self;
        }
        // SAFETY: the type is shaped.
        Type::wrap(unsafe { sys::mlirShapedTypeGetElementType(self.raw()) }).expect("a shaped type has elements")
    }

    /// The sizes of a ranked tensor, memref or vector. Any other type has none.
    pub fn shape(self) -> Vec<Size> {
        if !(self.is_tensor() || self.is_memref() || self.is_vector()) {
            return Vec::new();
        }
        // SAFETY: the type is ranked, and each axis is in range.
        unsafe {
            let axes = 0..sys::mlirShapedTypeGetRank(self.raw());
            axes.map(|axis| size(sys::mlirShapedTypeGetDimSize(self.raw(), axis as isize))).collect()
        }
    }

    /// The sizes, if all are static.
    pub fn static_shape(self) -> Option<Vec<i64>> {
        self.shape().into_iter().collect()
    }

    /// The strides and the offset of a strided memref, in elements.
    pub fn strides(self) -> Option<(Vec<Size>, Size)> {
        if !self.is_memref() {
            return None;
        }
        let (mut strides, mut offset) = (vec![0; self.shape().len()], 0);
        // melior's wrapper does not tell whether the layout has strides.
        // SAFETY: the type is a memref, and `strides` has room for its rank.
        let status =
            unsafe { sys::mlirMemRefTypeGetStridesAndOffset(self.raw(), strides.as_mut_ptr(), &raw mut offset) };
        (status.value != 0).then(|| (strides.into_iter().map(size).collect(), size(offset)))
    }

    /// Whether this is a memref whose elements are known to follow each other in row-major order, from any offset.
    pub fn is_contiguous(self) -> bool {
        let Some((strides, _)) = self.strides() else { return false };
        let (shape, mut expected) = (self.shape(), Some(1));
        let has_no_gaps = shape.iter().zip(strides).rev().all(|(size, stride)| {
            let fits = *size == Some(1) || (stride.is_some() && stride == expected);
            expected = expected.zip(*size).map(|(count, size)| count * size);
            fits
        });
        has_no_gaps || self == self.element().memref(&shape)
    }

    /// Whether this is a memref that names no memory space.
    pub fn in_default_memory_space(self) -> bool {
        self.is_memref() && MemRefType::try_from(self.0).is_ok_and(|memref| memref.memory_space().is_none())
    }

    /// The argument and result types of a function type.
    pub fn signature(self) -> Option<(Vec<Type>, Vec<Type>)> {
        let function = FunctionType::try_from(self.0).ok()?;
        let inputs = (0..function.input_count()).filter_map(|index| function.input(index).ok().map(Type));
        let results = (0..function.result_count()).filter_map(|index| function.result(index).ok().map(Type));
        Some((inputs.collect(), results.collect()))
    }
}
