//! Rules for shapes and axes.

use crate::Outcome;

/// No tensor has more elements, so that arithmetic on sizes cannot overflow.
const MOST_ELEMENTS: i64 = 1 << 40;

/// The number of elements of a shape that a tensor can have.
pub fn count(shape: &[i64]) -> Outcome<i64> {
    let bound = shape.iter().fold(1_i64, |bound, size| bound.saturating_mul((*size).max(1)));
    if bound > MOST_ELEMENTS || shape.iter().any(|size| *size < 0) {
        return Err(format!("with the impossible shape {shape:?}"));
    }
    Ok(shape.iter().product())
}

/// The shape that two broadcast to, by NumPy's rule.
pub fn common(left: &[i64], right: &[i64]) -> Outcome<Vec<i64>> {
    let (long, short) = if left.len() < right.len() { (right, left) } else { (left, right) };
    let mut shape = long.to_vec();
    for (size, other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = *other;
        } else if *other != 1 && other != size {
            return Err(format!("on the shapes {left:?} and {right:?}, which do not broadcast"));
        }
    }
    count(&shape)?;
    Ok(shape)
}

/// One of `rank` axes. A negative one counts from the end.
pub fn axis(axis: i64, rank: usize) -> Outcome<usize> {
    let own = if axis < 0 { axis + rank as i64 } else { axis };
    if !(0..rank as i64).contains(&own) {
        return Err(format!("with the axis {axis} on a tensor of rank {rank}"));
    }
    Ok(own as usize)
}

/// Several of `rank` axes, each at most once.
pub fn axes(given: &[i64], rank: usize) -> Outcome<Vec<usize>> {
    let own = given.iter().map(|given| axis(*given, rank)).collect::<Outcome<Vec<_>>>()?;
    if (1..own.len()).any(|at| own[..at].contains(&own[at])) {
        return Err(format!("that repeats one of the axes {given:?}"));
    }
    Ok(own)
}

/// The shape with another size on one axis.
pub fn resized(shape: &[i64], axis: usize, size: i64) -> Vec<i64> {
    [&shape[..axis], &[size], &shape[axis + 1..]].concat()
}

/// Visits every position of a shape, in row-major order.
pub fn for_each_position(shape: &[i64], mut visit: impl FnMut(&[i64])) {
    let mut position = vec![0; shape.len()];
    for _ in 0..shape.iter().product() {
        visit(&position);
        for (index, size) in position.iter_mut().zip(shape).rev() {
            *index += 1;
            if *index < *size {
                break;
            }
            *index = 0;
        }
    }
}

/// How many elements apart neighbours on each axis are, in row-major order.
pub fn strides(shape: &[i64]) -> Vec<i64> {
    (1..=shape.len()).map(|next| shape[next..].iter().product()).collect()
}

pub fn offset(position: &[i64], strides: &[i64]) -> i64 {
    position.iter().zip(strides).map(|(index, stride)| index * stride).sum()
}
