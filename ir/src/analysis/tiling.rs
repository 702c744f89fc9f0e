//! Which indexing maps can be tiled.
//!
//! MLIR slices each operand from the index of a tile's first iteration to that of its last, and applies the old map
//! within the slice. That is right only if the index grows, and moves in the same way from the start of every tile.
//!
//! ```text
//! (i, j) -> (2 * i + j)       right in any tiles
//! (i) -> (i floordiv 3)       right in tiles of 6, wrong in tiles of 4
//! (i) -> (7 - i)              wrong, because it shrinks
//! ```

use super::facts::{Facts, Form, above};
use crate::mlir::{AffineExpr, AffineMap, Linear};

/// Whether an index is right in tiles of any size, because no loop makes it shrink.
fn grows(index: &Linear) -> bool {
    index.factors.iter().all(|factor| *factor >= 0)
}

/// The indices of `map` as sums of loops, if each starts at zero and is right in tiles of any size.
pub fn tileable_indices(map: &AffineMap) -> Option<Vec<Linear>> {
    map.linear().filter(|indices| indices.iter().all(|index| index.offset == 0 && grows(index)))
}

/// Whether a tile of an op with `loop_count` loops may read other elements through `index` than the whole op does.
/// `tile_of` describes any one tile of a loop in `facts`, as its start and its size.
pub fn tile_may_misread(
    index: &AffineExpr,
    loop_count: usize,
    facts: &mut Facts,
    mut tile_of: impl FnMut(&mut Facts, usize) -> (Form, Form),
) -> bool {
    if index.linear(loop_count).is_some_and(|sum| grows(&sum)) {
        return false;
    }
    // Each list is a point in the loop nest. `in_tile` and `in_whole` are one iteration, counted from the start of
    // its tile and from the start of the op. `last` is the tile's last iteration, counted from the tile's start.
    let origin = vec![Form::default(); loop_count];
    let [mut start, mut last, mut in_tile, mut in_whole] = std::array::repeat(origin.clone());
    for dim in (0..loop_count).filter(|dim| index.uses(*dim)) {
        let (first, size) = tile_of(facts, dim);
        in_tile[dim] = facts.below(&size);
        in_whole[dim] = first.clone() + &in_tile[dim];
        last[dim] = size - 1;
        start[dim] = first;
    }
    let [at_origin, at_start, at_last, in_slice, wanted] =
        [origin, start, last, in_tile, in_whole].map(|point| facts.affine(index, &point));
    let read = at_start.clone() - &at_origin + &in_slice;
    let faults = [above(&read, &wanted), above(&wanted, &read), above(&in_slice, at_last), above(at_origin, at_start)];
    faults.into_iter().any(|fault| facts.allow([fault]))
}

/// The first axis that `map` indexes by loop `dim` and nothing else. A tile of that loop is a slice of that axis.
pub fn axis_of_loop(map: &AffineMap, dim: usize) -> Option<usize> {
    map.results.iter().position(|index| index.as_input() == Some(dim))
}
