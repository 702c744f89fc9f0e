//! The shapes of vectors, and the row-major numbering of their elements.

use sched_ir::{Type, Value};

/// The scalar or vector type `ty` with another element type.
pub(crate) fn with_element(ty: Type, element: Type) -> Type {
    if ty.is_vector() { element.vector(&ty.static_shape().expect("a vector has static sizes")) } else { element }
}

/// The sizes of a vector, or of a tensor of static shape. A scalar has none.
pub(crate) fn shape_of(value: Value) -> Vec<i64> {
    value.ty().shape().into_iter().flatten().collect()
}

/// The number of elements of a vector. A scalar has one.
pub(crate) fn element_count(value: Value) -> i64 {
    shape_of(value).iter().product()
}

/// The type of a vector of one axis that holds all elements of `vector`.
pub(crate) fn flat_type(vector: Value) -> Type {
    vector.ty().element().vector(&[element_count(vector)])
}

/// The dense row-major memref with the shape and the elements of a tensor or memref.
pub(crate) fn dense_memref(ty: Type) -> Type {
    ty.element().memref(&ty.shape())
}

/// The position on each axis of the element with this row-major number.
pub(crate) fn coordinates(mut element: i64, shape: &[i64]) -> Vec<i64> {
    let mut coordinates = vec![0; shape.len()];
    for (coordinate, size) in coordinates.iter_mut().zip(shape).rev() {
        *coordinate = element % size;
        element /= size;
    }
    coordinates
}

/// The row-major number of the element at these coordinates.
pub(crate) fn number(coordinates: impl IntoIterator<Item = i64>, shape: &[i64]) -> i64 {
    coordinates.into_iter().zip(shape).fold(0, |number, (coordinate, size)| number * size + coordinate)
}
