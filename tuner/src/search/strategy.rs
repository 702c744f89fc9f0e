//! Proposes candidates and hears their times. It touches neither MLIR nor a clock.
//!
//! The search is best-first: it changes one choice of the fastest candidate so far, and takes the options
//! in the model's order. When that candidate has no untried neighbour, the next fastest takes its place.
//! Now and then it changes two choices at once, to cross a ridge.

use crate::generate::{Candidate, Choices, Decision, Space};
use crate::schedule::plan::Plan;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use std::collections::HashSet;

/// The share of proposals that change two choices.
const LEAP_CHANCE: f64 = 0.15;

/// A candidate that has been tried.
struct Visited {
    seconds: f64,
    decisions: Vec<Decision>,
    /// The changes that are still to be tried from here, as (decision, option), the most promising last.
    moves: Vec<(usize, usize)>,
}

impl Visited {
    /// The choices that differ from the model's, so that the others follow when one changes.
    fn overrides(&self) -> Choices {
        let changed = self.decisions.iter().filter(|decision| decision.chosen != 0);
        changed.map(|decision| (decision.name.clone(), decision.options[decision.chosen].clone())).collect()
    }
}

pub struct Descent {
    random: SmallRng,
    /// What to try before anything else, the first last.
    starts: Vec<Choices>,
    proposed: HashSet<Plan>,
    /// Fastest first.
    visited: Vec<Visited>,
    /// How often each option has been tried, by the names of its decision and itself.
    tried: std::collections::HashMap<(String, String), usize>,
}

impl Descent {
    /// A search that begins with `first`, if given, and then with the model's choice.
    pub fn new(seed: u64, first: Option<Choices>) -> Descent {
        let starts = [Choices::new()].into_iter().chain(first).collect();
        Descent {
            random: SmallRng::seed_from_u64(seed),
            starts,
            proposed: HashSet::new(),
            visited: Vec::new(),
            tried: Default::default(),
        }
    }

    /// A candidate that has not been proposed before, unless none is left.
    pub fn propose(&mut self, space: &Space) -> Option<Candidate> {
        loop {
            let choices = self.starts.pop().or_else(|| self.neighbour())?;
            let candidate = space.candidate(&choices);
            if self.proposed.insert(candidate.plan.clone()) {
                return Some(candidate);
            }
        }
    }

    fn neighbour(&mut self) -> Option<Choices> {
        let from = self.visited.iter_mut().find(|visited| !visited.moves.is_empty())?;
        let mut choices = from.overrides();
        let changes = match self.random.random_bool(LEAP_CHANCE) {
            true => from.moves.choose_multiple(&mut self.random, 2).copied().collect(),
            false => Vec::from_iter(from.moves.pop()),
        };
        for (decision, option) in changes {
            let Decision { name, options, .. } = &from.decisions[decision];
            choices.insert(name.clone(), options[option].clone());
        }
        Some(choices)
    }

    /// Hears the time of a candidate, or that it has none.
    pub fn observe(&mut self, decisions: Vec<Decision>, seconds: Option<f64>) {
        let mut moves = Vec::new();
        for (position, Decision { name, options, chosen }) in decisions.iter().enumerate() {
            *self.tried.entry((name.clone(), options[*chosen].clone())).or_default() += 1;
            moves.extend((0..options.len()).filter(|option| option != chosen).map(|option| (position, option)));
        }
        // An option that has lost before waits behind those that have never been tried.
        let losses = |(decision, option): (usize, usize)| {
            let Decision { name, options, .. } = &decisions[decision];
            self.tried.get(&(name.clone(), options[option].clone())).map_or(0, |count| (*count).min(2))
        };
        moves.sort_by_cached_key(|change| std::cmp::Reverse(change.1 + 4 * losses(*change)));
        let seconds = seconds.unwrap_or(f64::INFINITY);
        let position = self.visited.partition_point(|other| other.seconds <= seconds);
        self.visited.insert(position, Visited { seconds, decisions, moves });
    }
}
