//! Types.

use super::{context, handle};
use melior::ir::TypeLike;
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
    pub(super) fn melior(self) -> melior::ir::Type<'static> {
        self.0
    }

    fn made(raw: sys::MlirType) -> Type {
        Type::wrap(raw).expect("the type is well formed")
    }

    /// Parses a type that the program spelled, and so must be well formed.
    pub fn parse(text: &str) -> Type {
        Type(melior::ir::Type::parse(context(), text).unwrap_or_else(|| panic!("{text} is not a type")))
    }

    /// The type of a function.
    pub fn function(inputs: &[Type], results: &[Type]) -> Type {
        let [inputs, results] = [inputs, results].map(|types| Vec::from_iter(types.iter().map(|ty| ty.melior())));
        Type(melior::ir::r#type::FunctionType::new(context(), &inputs, &results).into())
    }

    /// `index`.
    pub fn index() -> Type {
        Type(melior::ir::Type::index(context()))
    }

    /// A signless integer.
    pub fn int(bits: u32) -> Type {
        Type(melior::ir::r#type::IntegerType::new(context(), bits).into())
    }

    /// A vector of this scalar.
    pub fn vector(self, shape: &[i64]) -> Type {
        // SAFETY: the shape outlives the call.
        Type::made(unsafe { sys::mlirVectorTypeGet(shape.len() as isize, shape.as_ptr(), self.raw()) })
    }

    /// A tensor of this scalar.
    pub fn tensor(self, shape: &[Size]) -> Type {
        let shape: Vec<_> = shape.iter().map(|size| size.unwrap_or(DYNAMIC)).collect();
        // SAFETY: the shape outlives the call, and a null encoding means none.
        Type::made(unsafe {
            sys::mlirRankedTensorTypeGet(shape.len() as isize, shape.as_ptr(), self.raw(), sys::mlirAttributeGetNull())
        })
    }

    /// A dense row-major memref of this scalar.
    pub fn memref(self, shape: &[Size]) -> Type {
        let shape: Vec<_> = shape.iter().map(|size| size.unwrap_or(DYNAMIC)).collect();
        // SAFETY: the shape outlives the call, and a null memory space means the default.
        Type::made(unsafe {
            sys::mlirMemRefTypeContiguousGet(self.raw(), shape.len() as _, shape.as_ptr(), sys::mlirAttributeGetNull())
        })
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
        // SAFETY: the type is a vector.
        self.is_vector() && unsafe { sys::mlirVectorTypeIsScalable(self.raw()) }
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
            // SAFETY: the type is a float.
            Some(unsafe { sys::mlirFloatTypeGetWidth(self.raw()) })
        } else if self.is_int() {
            // SAFETY: the type is an integer.
            Some(unsafe { sys::mlirIntegerTypeGetWidth(self.raw()) })
        } else {
            self.is_index().then_some(64)
        }
    }

    /// The element type of a shaped type, or the type itself.
    pub fn element(self) -> Type {
        // SAFETY: the type is shaped.
        if self.0.is_shaped() { Type::made(unsafe { sys::mlirShapedTypeGetElementType(self.raw()) }) } else { self }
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
        let (mut strides, mut offset) = (vec![0; self.shape().len()], 0);
        // SAFETY: the type is a memref, and `strides` has room for its rank.
        let known = self.is_memref()
            && unsafe { sys::mlirMemRefTypeGetStridesAndOffset(self.raw(), strides.as_mut_ptr(), &raw mut offset) }
                .value
                != 0;
        known.then(|| (strides.into_iter().map(size).collect(), size(offset)))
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
        // SAFETY: the type is a memref.
        self.is_memref() && unsafe { sys::mlirMemRefTypeGetMemorySpace(self.raw()) }.ptr.is_null()
    }

    /// The argument and result types of a function type.
    pub fn signature(self) -> Option<(Vec<Type>, Vec<Type>)> {
        let function = melior::ir::r#type::FunctionType::try_from(self.0).ok()?;
        let inputs = (0..function.input_count()).filter_map(|index| function.input(index).ok().map(Type));
        let results = (0..function.result_count()).filter_map(|index| function.result(index).ok().map(Type));
        Some((inputs.collect(), results.collect()))
    }
}
