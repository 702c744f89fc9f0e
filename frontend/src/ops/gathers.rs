//! Ops that read a table at indices which another tensor holds.
//!
//! An index that is out of range is an error: at import if it is constant, and else a failed `cf.assert`.
//! The lookup also clamps it, since nothing orders the lookup after the assertion.

use super::node::Node;
use crate::Outcome;
use crate::scalar::{Element, Formula, I64};
use crate::tensor::{Builder, Tensor};

pub fn gather(builder: &mut Builder, table: &Tensor, indices: &Tensor, axis: usize) -> Outcome<Tensor> {
    let (sizes, end) = (table.shape(), axis + indices.rank());
    let shape = [&sizes[..axis], indices.shape(), &sizes[axis + 1..]].concat();
    let found = checked_index(builder, indices, 0, sizes[axis])?;
    if let (1, Some(only)) = (indices.count(), indices.uniform()) {
        let start = (only.integer() as i64).rem_euclid(sizes[axis]);
        let part = builder.slice(table, axis, [start, 1, 1])?;
        return builder.reshape(&part, &shape);
    }
    let mut source: Vec<_> = (0..axis).chain(end..shape.len()).map(Formula::position).collect();
    source.insert(axis, found);
    builder.look_up(table, &shape, &[indices.placed(axis, shape.len())], &source)
}

pub fn gather_elements(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (table, indices, axis) = (node.input(0)?, node.input(1)?, node.axis(0)?);
    let fits = |own: usize| own == axis || indices.shape()[own] <= table.shape()[own];
    if indices.rank() != table.rank() || !(0..table.rank()).all(fits) {
        return Err(misfit(indices, table));
    }
    let mut source: Vec<_> = (0..table.rank()).map(Formula::position).collect();
    source[axis] = checked_index(builder, indices, 0, table.shape()[axis])?;
    builder.look_up(table, indices.shape(), std::slice::from_ref(indices), &source)
}

pub fn gather_tuples(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    look_up_tuples(builder, node.input(0)?, node.ranked(1, 1)?, node.int("batch_dims")?.unwrap_or(0) as usize)
}

/// The last axis of `indices` holds tuples, which index the table's axes after the first `batch`.
pub fn look_up_tuples(builder: &mut Builder, table: &Tensor, indices: &Tensor, batch: usize) -> Outcome<Tensor> {
    let last = indices.rank() - 1;
    let end = batch.saturating_add(indices.shape()[last] as usize);
    if batch > last || end > table.rank() || indices.shape()[..batch] != table.shape()[..batch] {
        return Err(misfit(indices, table));
    }
    let shape = [&indices.shape()[..last], &table.shape()[end..]].concat();
    let (mut source, mut columns) = (Vec::from_iter((0..batch).map(Formula::position)), Vec::new());
    for (number, size) in table.shape()[batch..end].iter().enumerate() {
        let column = builder.slice(indices, last, [number as i64, 1, 1])?.without_axes(&[last]);
        source.push(checked_index(builder, &column, number, *size)?);
        columns.push(column.placed(0, shape.len()));
    }
    source.extend((last..shape.len()).map(Formula::position));
    builder.look_up(table, &shape, &columns, &source)
}

fn misfit(indices: &Tensor, table: &Tensor) -> String {
    format!("whose indices {:?} do not fit its data {:?}", indices.shape(), table.shape())
}

/// Requires all `indices` to lie on an axis of this size, where a negative one counts from the end.
/// Returns the position that one of them stands for, if they are the lookup's operand with this number.
fn checked_index(builder: &mut Builder, indices: &Tensor, operand: usize, size: i64) -> Outcome<Formula> {
    if !matches!(indices.element(), Element::Signed(_)) {
        return Err(format!("with indices of type {}", indices.element().name()));
    }
    if let Some(constant) = indices.constant() {
        let mut numbers = constant.numbers().into_iter().map(|index| index.integer() as i64);
        if let Some(index) = numbers.find(|index| !(-size..size).contains(index)) {
            return Err(format!("with the index {index} on an axis of size {size}"));
        }
    } else {
        // One unsigned comparison covers both ends.
        let shifted = builder.apply([indices], |[index]| (index.cast(I64) + size).cast(Element::Unsigned(64)))?;
        let message = format!("an index is out of range for an axis of size {size}");
        builder.assert_below(&shifted, (2 * size).into(), &message)?;
    }
    let index = Formula::operand(operand, indices.element()).cast(Element::Index);
    Ok(index.is_below(0).select(&(&index + size), &index).max(0).min(size - 1))
}
