//! The sizes at which a kernel with dynamic sizes is timed and checked.

use crate::analysis::ranges::Dim;
use crate::signature::Signature;
use std::collections::BTreeSet;

/// Where the sizes that are timed lie in their ranges. Uneven gaps give them different remainders.
const TIMED: [f64; 4] = [0.09, 0.37, 0.62, 0.91];
/// How many neighbouring sizes a thorough check takes from each start: enough for every remainder of a tile.
const RUN: i64 = 66;

impl Signature {
    /// The greatest value of each independent size.
    pub fn largest_sizes(&self) -> Vec<i64> {
        self.sizes.iter().map(|dim| dim.high).collect()
    }

    /// The sizes whose mean time stands for the whole range.
    pub fn timed_sizes(&self) -> Vec<Vec<i64>> {
        let mut points = BTreeSet::new();
        for turn in 0..TIMED.len() {
            let size = |(position, dim): (usize, &Dim)| dim.at_share(TIMED[(turn + position) % TIMED.len()]);
            points.insert(Vec::from_iter(self.sizes.iter().enumerate().map(size)));
        }
        points.into_iter().collect()
    }

    /// The sizes for a thorough check, the most telling first: the ends of the range, both sides of each of
    /// `thresholds`, and then the neighbours of all those.
    pub fn telling_sizes(&self, thresholds: &[i64]) -> Vec<Vec<i64>> {
        // A threshold bounds the product of all sizes.
        let root = |threshold: &i64| (*threshold as f64).powf(1.0 / self.sizes.len().max(1) as f64).round() as i64;
        let starts: Vec<_> = [0].into_iter().chain(thresholds.iter().map(root)).collect();
        let mut all = vec![self.largest_sizes()];
        for steps in 0..RUN {
            for start in &starts {
                let sizes = self.sizes_near(*start, steps);
                if !all.contains(&sizes) {
                    all.push(sizes);
                }
            }
        }
        all
    }

    /// The value of each independent size that lies this many steps after `start`.
    fn sizes_near(&self, start: i64, steps: i64) -> Vec<i64> {
        let value = |(position, dim): (usize, &Dim)| {
            // Several sizes move at different speeds, so that they meet in different ways.
            let moved = start.clamp(dim.low, dim.high) / dim.multiple + steps * (1 + 2 * position as i64);
            (moved * dim.multiple).clamp(dim.low, dim.high)
        };
        self.sizes.iter().enumerate().map(value).collect()
    }
}
