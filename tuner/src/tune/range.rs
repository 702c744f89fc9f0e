//! Tuning over ranges of sizes: a search for each band of them, and then the thresholds between the winners.
//!
//! A generated schedule is right at every size, so a winner may take over any part of its neighbours' bands.

use sched_backend::Payload;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim};

const MOST_BANDS: usize = 4;
/// The least ratio between the ends of a band.
const BAND_RATIO: f64 = 4.0;
/// The least ratio between the ends of a rung, which is a narrow range on which winners are compared.
const RUNG_RATIO: f64 = 1.4;
const MOST_RUNGS: usize = 24;
/// What a further schedule must gain, as a sum of logarithms over the rungs.
const WORTH_A_SCHEDULE: f64 = 0.05;

/// The ranges to search separately, smallest first. None if no size has a range, or if there is a template.
/// Call it in a child process.
pub fn bands(program: &Program) -> Result<Vec<Vec<Dim>>, Diagnostic> {
    let sizes = Payload::load(program)?.signature.sizes;
    let bands = cut(&sizes, BAND_RATIO, MOST_BANDS, 2);
    Ok(if program.schedule.is_none() && bands.len() > 1 { bands } else { Vec::new() })
}

/// The narrow ranges on which winners are compared, smallest first.
pub fn rungs(sizes: &[Dim]) -> Vec<Vec<Dim>> {
    cut(sizes, RUNG_RATIO, MOST_RUNGS, 1)
}

/// Cuts all sizes together into at most `most` geometric steps. Sizes up to `floor` are not told apart.
fn cut(sizes: &[Dim], ratio: f64, most: usize, floor: i64) -> Vec<Vec<Dim>> {
    let count = sizes.iter().map(|dim| span(dim, floor).log(ratio).round() as usize).max().unwrap_or(0).clamp(1, most);
    let mut steps: Vec<Vec<Dim>> = Vec::new();
    for number in 0..count {
        if let Some(step) = sizes.iter().map(|dim| step_of(dim, number, count, floor)).collect() {
            steps.push(step);
        }
    }
    steps.dedup_by_key(|step| largest_product(step));
    steps
}

/// The ratio between the ends of a range.
fn span(dim: &Dim, floor: i64) -> f64 {
    (dim.high as f64 / dim.low.max(floor) as f64).max(1.0)
}

/// The values of `dim` in one of `count` geometric steps. A step that holds none gets the nearest value below it.
fn step_of(dim: &Dim, number: usize, count: usize, floor: i64) -> Option<Dim> {
    let edge = |number: usize| {
        let share_above = 1.0 - number as f64 / count as f64;
        (dim.high as f64 / span(dim, floor).powf(share_above)).round() as i64
    };
    let low = if number == 0 { 0 } else { edge(number) + 1 };
    let high = edge(number + 1);
    let nearest = dim.within(0, high).map(|below| Dim { low: below.high, ..below });
    dim.within(low, high).or(nearest)
}

/// The product of the largest sizes.
pub fn largest_product(sizes: &[Dim]) -> i64 {
    sizes.iter().map(|dim| dim.high).fold(1, i64::saturating_mul)
}

/// The name of a band's folder.
pub fn folder_name(band: &[Dim]) -> String {
    band.iter().fold("sizes".to_owned(), |name, dim| format!("{name}_{}-{}", dim.low, dim.high))
}

/// Which winner serves each rung, given their times there. Larger sizes never go back to an earlier winner.
pub fn assign(seconds: &[Vec<Option<f64>>]) -> Vec<usize> {
    // For each winner, the cheapest assignment so far that ends with it.
    let mut paths: Vec<(f64, Vec<usize>)> = vec![(0.0, Vec::new()); seconds.first().map_or(0, Vec::len)];
    for times in seconds {
        let mut longer = Vec::new();
        for (winner, time) in times.iter().enumerate() {
            let cost = |from: usize| paths[from].0 + if from == winner { 0.0 } else { WORTH_A_SCHEDULE };
            let from = (0..=winner).min_by(|a, b| cost(*a).total_cmp(&cost(*b))).expect("it may stay");
            let mut path = paths[from].1.clone();
            path.push(winner);
            longer.push((cost(from) + time.map_or(f64::INFINITY, f64::ln), path));
        }
        paths = longer;
    }
    paths.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).map_or_default(|(_, path)| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bands_and_rungs_cover_each_value_once() {
        for text in ["0.0=1..512", "0.0=3..7", "0.0=32..4096%32", "0.0=1..2000000", "0.0=100..101"] {
            let dim: Dim = text.parse().unwrap();
            for parts in [cut(&[dim], BAND_RATIO, MOST_BANDS, 2), rungs(&[dim])] {
                let next = parts.iter().fold(dim.low, |next, part| {
                    assert_eq!(part[0].low, next, "{text}");
                    part[0].high + dim.multiple
                });
                assert_eq!(next, dim.high + dim.multiple, "{text}");
            }
        }
    }

    #[test]
    fn a_threshold_lies_where_the_winners_cross_unless_nothing_is_gained() {
        let table = |rows: [[f64; 3]; 4]| rows.map(|row| row.map(Some).to_vec());
        assert_eq!(assign(&table([[1.0, 2.0, 3.0], [2.0, 2.5, 3.0], [4.0, 3.5, 3.0], [8.0, 5.0, 4.0]])), [0, 0, 2, 2]);
        assert_eq!(assign(&table([[1.0, 1.01, 3.0], [2.0, 2.0, 3.0], [4.0, 3.0, 3.0], [8.0, 4.0, 4.0]])), [1; 4]);
    }
}
