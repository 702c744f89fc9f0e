//! What the trials so far say of the candidates that have not been tried: a Gaussian process over their choices.
//!
//! Each decision adds an effect of its own to the logarithm of the time, and all together one more. Options that
//! differ only in their numbers have similar effects. That suits a few dozen trials which each change one choice.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use sched_planner::generate::{Choices, numbers_in};
use std::collections::HashMap;

/// The typical effect of one decision.
const OWN_EFFECT: f64 = 0.04;
/// The typical effect of the interplay of all decisions.
const JOINT_EFFECT: f64 = 0.07;
/// How much of the interplay is left when one decision changes.
const KEPT: f64 = 0.8;
/// The typical error of a time, and of a count of misses, as logarithms.
const TIME_NOISE: f64 = 0.015;
const COUNT_NOISE: f64 = 0.003;
/// How alike two options with nearly the same numbers are.
const KINSHIP: f64 = 0.7;

/// A number for the option of each decision, in the order of a [`Vocabulary`]. 0 is a decision that was not made.
pub type Point = Vec<u16>;

/// One option of one decision, by their numbers in a [`Vocabulary`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Word {
    pub decision: usize,
    pub option: u16,
}

/// The decisions and options that have been seen.
#[derive(Default)]
pub struct Vocabulary {
    positions: HashMap<String, usize>,
    decisions: Vec<Options>,
}

struct Options {
    name: String,
    labels: Vec<String>,
    /// How alike each option is to the earlier ones and to itself, from 0 to 1.
    likeness: Vec<Vec<f64>>,
}

impl Vocabulary {
    /// The word for an option of a decision. What is new gets the next number.
    pub fn word(&mut self, name: &str, label: &str) -> Word {
        let position = *self.positions.entry(name.to_owned()).or_insert_with(|| {
            self.decisions.push(Options {
                name: name.to_owned(),
                labels: vec![String::new()],
                likeness: vec![vec![1.0]],
            });
            self.decisions.len() - 1
        });
        let Options { labels, likeness, .. } = &mut self.decisions[position];
        let option = labels.iter().position(|known| known == label).unwrap_or_else(|| {
            likeness.push(labels.iter().map(|known| kinship(known, label)).chain([1.0]).collect());
            labels.push(label.to_owned());
            labels.len() - 1
        });
        Word { decision: position, option: option as u16 }
    }

    pub fn point(&mut self, choices: &Choices) -> Point {
        choices.iter().fold(Point::new(), |point, (name, label)| changed(point, self.word(name, label)))
    }

    pub fn choices(&self, point: &Point) -> Choices {
        let made = self.decisions.iter().zip(point).filter(|(_, option)| **option != 0);
        made.map(|(decision, option)| (decision.name.clone(), decision.labels[*option as usize].clone())).collect()
    }

    fn covariance(&self, a: &Point, b: &Point) -> f64 {
        let (mut own, mut joint) = (0.0, 1.0);
        for (position, decision) in self.decisions.iter().enumerate() {
            let [a, b] = [a, b].map(|point| point.get(position).copied().unwrap_or(0) as usize);
            let likeness = decision.likeness[a.max(b)][a.min(b)];
            own += likeness;
            joint *= KEPT + (1.0 - KEPT) * likeness;
        }
        OWN_EFFECT.powi(2) * own + JOINT_EFFECT.powi(2) * joint
    }
}

/// `point` with one option changed.
pub fn changed(mut point: Point, word: Word) -> Point {
    point.resize(point.len().max(word.decision + 1), 0);
    point[word.decision] = word.option;
    point
}

/// How alike two different options are: not at all, unless they are the same but for their numbers.
fn kinship(a: &str, b: &str) -> f64 {
    let without_digits = |label: &str| label.replace(|c: char| c.is_ascii_digit(), "");
    let (ours, theirs) = (numbers_in(a), numbers_in(b));
    if ours.is_empty() || ours.len() != theirs.len() || without_digits(a) != without_digits(b) {
        return 0.0;
    }
    let mut distance = 0.0;
    for (ours, theirs) in ours.into_iter().zip(theirs) {
        let ratio = (ours as f64 + 0.1) / (theirs as f64 + 0.1);
        distance += ratio.ln().powi(2);
    }
    KINSHIP * (-distance).exp()
}

/// What is known of one trial, as logarithms.
pub struct Example<'a> {
    pub point: &'a Point,
    pub time: f64,
    /// Its cache misses, where the machine counts them.
    pub misses: Option<f64>,
}

/// The fitted model of the logarithm of a candidate's time.
pub struct Surrogate<'a> {
    vocabulary: &'a Vocabulary,
    points: Vec<&'a Point>,
    factor: Cholesky<f64, Dyn>,
    mean: f64,
    weights: DVector<f64>,
}

impl<'a> Surrogate<'a> {
    /// Counts of misses are far more exact than times. The part of the time that they explain is learned from them.
    pub fn fit(vocabulary: &'a Vocabulary, examples: &[Example<'a>]) -> Option<Surrogate<'a>> {
        let count = examples.len();
        let covariances =
            DMatrix::from_fn(count, count, |a, b| vocabulary.covariance(examples[a].point, examples[b].point));
        let factor = |noise: f64| Cholesky::new(&covariances + DMatrix::identity(count, count) * noise.powi(2));
        let times = DVector::from_iterator(count, examples.iter().map(|example| example.time));
        let mean = times.mean();
        let times = times.add_scalar(-mean);
        let time_factor = factor(TIME_NOISE)?;

        let counted: Vec<_> = examples.iter().filter_map(|example| example.misses).collect();
        let mean_misses = counted.iter().sum::<f64>() / counted.len().max(1) as f64;
        let misses = examples.iter().map(|example| example.misses.map_or(0.0, |misses| misses - mean_misses));
        let misses = DVector::from_iterator(count, misses);
        // This is a least-squares fit, in which more misses never make a kernel faster.
        let slope = misses.dot(&times) / misses.norm_squared().max(f64::MIN_POSITIVE);
        let explained = &misses * slope.max(0.0);

        let mut weights = time_factor.solve(&(times - &explained));
        if !counted.is_empty() {
            weights += factor(COUNT_NOISE)?.solve(&explained);
        }
        let points = examples.iter().map(|example| example.point).collect();
        Some(Surrogate { vocabulary, points, factor: time_factor, mean, weights })
    }

    /// The expected logarithm of a candidate's time, and its standard deviation.
    pub fn predict(&self, point: &Point) -> (f64, f64) {
        let mut related = DVector::from_iterator(
            self.points.len(),
            self.points.iter().map(|known| self.vocabulary.covariance(point, known)),
        );
        let expected = self.mean + related.dot(&self.weights);
        self.factor.l_dirty().solve_lower_triangular_mut(&mut related);
        (expected, (self.vocabulary.covariance(point, point) - related.norm_squared()).max(0.0).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(vocabulary: &mut Vocabulary, all: &[[&str; 2]]) -> Vec<Point> {
        let choices = |[size, order]: &[&str; 2]| {
            Choices::from([("size".into(), (*size).into()), ("order".into(), (*order).into())])
        };
        all.iter().map(|labels| vocabulary.point(&choices(labels))).collect()
    }

    #[test]
    fn gains_add_up_and_carry_over_to_near_sizes() {
        let mut vocabulary = Vocabulary::default();
        let all = points(
            &mut vocabulary,
            &[["8", "i j"], ["64", "i j"], ["8", "j i"], ["64", "j i"], ["48", "i j"], ["6", "i j"]],
        );
        let examples: Vec<_> =
            all.iter().zip([0.2, 0.1, 0.1]).map(|(point, time)| Example { point, time, misses: None }).collect();
        let model = Surrogate::fit(&vocabulary, &examples).unwrap();
        let [tried, both, near_good, near_bad] = [1, 3, 4, 5].map(|at| model.predict(&all[at]));
        assert!(both.0 < tried.0 && near_good.0 < near_bad.0 && tried.1 < both.1.min(near_good.1));
    }

    #[test]
    fn counted_misses_sharpen_what_noisy_times_leave_vague() {
        let mut vocabulary = Vocabulary::default();
        let all = points(&mut vocabulary, &[["8", "i j"], ["9", "i j"], ["8", "j i"], ["9", "j i"]]);
        let gap = |counts: bool| {
            let example = |(point, time): (_, f64)| Example { point, time, misses: counts.then_some(20.0 * time) };
            let model =
                Surrogate::fit(&vocabulary, &Vec::from_iter(all.iter().zip([0.0, 0.02, 0.0, 0.02]).map(example)))
                    .unwrap();
            model.predict(&all[1]).0 - model.predict(&all[0]).0
        };
        assert!(gap(false) < 0.019 && (gap(true) - 0.02).abs() < 0.0005, "{} {}", gap(false), gap(true));
    }
}
