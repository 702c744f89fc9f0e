//! A median with its interval, and a test of two kernels.

use serde::{Deserialize, Serialize};
use statrs::distribution::{Binomial, DiscreteCDF};
use statrs::statistics::{Data, OrderStatistics};

/// The chance that the true median lies beyond one end of the interval.
const TAIL: f64 = 0.025;

/// A median, and a 95% interval for it that assumes nothing of the distribution.
/// With fewer than six samples the interval is their range, and covers less.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The median.
    pub median: f64,
    /// The interval's lower end.
    pub low: f64,
    /// The interval's upper end.
    pub high: f64,
}

impl Estimate {
    /// The estimate from at least one sample.
    pub fn of(samples: &[f64]) -> Estimate {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        let below_median = fair_coin(count);
        let outside = (1..count / 2).take_while(|rank| below_median.cdf(*rank as u64) <= TAIL).count();
        let median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2.0;
        Estimate { median, low: sorted[outside], high: sorted[count - 1 - outside] }
    }
}

/// The interquartile range of at least one sample, over its median.
pub fn spread(samples: &[f64]) -> f64 {
    let mut sorted = Data::new(samples.to_vec());
    sorted.interquartile_range() / sorted.median()
}

/// The one-sided sign test: the chance that a kernel which is no faster wins at least as many of these rounds.
/// Each ratio is its time over the other's.
pub fn chance_of_wins(ratios: &[f64]) -> f64 {
    let losses = ratios.iter().filter(|ratio| **ratio >= 1.0).count();
    fair_coin(ratios.len()).cdf(losses as u64)
}

fn fair_coin(throws: usize) -> Binomial {
    Binomial::new(0.5, throws as u64).expect("one half is a probability")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hundred_samples_give_the_textbook_ranks() {
        let samples: Vec<_> = (1..=100).rev().map(f64::from).collect();
        assert_eq!(Estimate::of(&samples), Estimate { median: 50.5, low: 40.0, high: 61.0 });
    }

    #[test]
    fn the_sign_test_gives_the_binomial_tail() {
        assert!((chance_of_wins(&[0.9; 5]) - 1.0 / 32.0).abs() < 1e-12);
        assert!((chance_of_wins(&[0.9, 0.9, 0.9, 50.0]) - 5.0 / 16.0).abs() < 1e-12);
        assert_eq!(chance_of_wins(&[1.0; 9]), 1.0);
    }

    #[test]
    fn few_samples_give_their_range() {
        assert_eq!(Estimate::of(&[3.0, 1.0, 2.0]), Estimate { median: 2.0, low: 1.0, high: 3.0 });
        assert_eq!(Estimate::of(&[7.0]), Estimate { median: 7.0, low: 7.0, high: 7.0 });
    }
}
