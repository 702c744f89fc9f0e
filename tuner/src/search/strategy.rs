//! Proposes candidates and hears their times. It touches neither MLIR nor a clock.
//!
//! The guided search is a descent: it changes one choice of one of the fastest candidates, and now and then two,
//! to cross a ridge. It takes first the change that looks best to the learned model, with credit for what that does
//! not know yet, and to the analytic one, which has put the options in order. A candidate whose changes have all
//! been tried gives way to the next fastest, so in the end every candidate is tried.

use super::surrogate::{Example, Point, Surrogate, Vocabulary, changed};
use crate::records::Digest;
use crate::space::{Candidate, Space};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use sched_planner::generate::{Choices, Decision};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

/// How many of the fastest candidates are changed, and the most changes of each that the model rates at a time.
const PARENTS: usize = 3;
const RATED: usize = 160;
/// How often it rates changes for one batch, if those turn out to give nothing new.
const RATINGS: usize = 3;
/// How many double changes of the fastest it rates.
const LEAPS: usize = 24;
/// It learns from this many of the fastest trials, and this many of the latest.
const EXAMPLES: [usize; 2] = [56, 56];
/// How slow a bad candidate is says little, so the logarithm of its time over the best is capped.
const WORST: f64 = 0.3;
/// The standard deviations that an uncertain candidate is given credit for.
const OPTIMISM: f64 = 0.8;
/// What the logarithm of an untried option's rank costs, and each further change of one decision in one batch.
const RANK_COST: f64 = 0.012;
const REPEAT_COST: f64 = 0.01;
const LEAP_COST: f64 = 0.03;
/// After this many random candidates that are not new, the descent finds those that are left.
const RANDOM_TRIES: usize = 200;

/// How candidates are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// By the models.
    #[default]
    Guided,
    /// Every decision by chance, as a baseline.
    Random,
}

/// A candidate that has been tried.
struct Visited {
    point: Point,
    seconds: f64,
    misses: Option<f64>,
    /// The single changes of it that have been tried. `None` once all have.
    changed: Option<Vec<(usize, u16)>>,
}

/// What can be changed in one candidate.
struct Changes {
    /// The choices that differ from the model's, so that the others follow when one changes.
    overrides: Choices,
    untried: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq)]
struct Change {
    word: (usize, u16),
    /// The option's place in the analytic model's order.
    rank: usize,
}

pub struct Proposer {
    strategy: Strategy,
    random: SmallRng,
    /// What to try before anything else, the first last.
    starts: Vec<Choices>,
    proposed: HashSet<Digest>,
    vocabulary: Vocabulary,
    /// In the order of the trials, and their positions from the fastest on.
    visited: Vec<Visited>,
    ranking: Vec<usize>,
    tried: HashSet<(usize, u16)>,
    /// By position. Such lists are long, so only the present parents have one.
    changes: HashMap<usize, Changes>,
    /// What is left of the last [`Proposer::rate_changes`], and how many batches have drawn on it.
    rated: Vec<(f64, usize, Vec<Change>)>,
    drawn: usize,
}

impl Proposer {
    /// A guided search begins with the analytic model's choice, and then with `seeds`.
    pub fn new(strategy: Strategy, seed: u64, seeds: Vec<Choices>) -> Proposer {
        let starts = seeds.into_iter().rev().chain([Choices::new()]).filter(|_| strategy == Strategy::Guided);
        Proposer {
            strategy,
            random: SmallRng::seed_from_u64(seed),
            starts: starts.collect(),
            proposed: HashSet::new(),
            vocabulary: Vocabulary::default(),
            visited: Vec::new(),
            ranking: Vec::new(),
            tried: HashSet::new(),
            changes: HashMap::new(),
            rated: Vec::new(),
            drawn: 0,
        }
    }

    /// Whether a candidate has not come up before. From now on it has.
    pub fn is_new(&mut self, schedule: Digest) -> bool {
        self.proposed.insert(schedule)
    }

    /// Up to `count` new candidates, after a bounded search. `None` if all have been proposed and heard of.
    /// The models are asked again once `sharing` batches have drawn on their ratings.
    pub fn propose(&mut self, space: &Space, count: usize, sharing: usize) -> Option<Vec<Candidate>> {
        let mut batch = Vec::new();
        for _ in 0..RANDOM_TRIES {
            let is_random = self.strategy == Strategy::Random;
            let choices =
                (batch.len() < count).then(|| if is_random { Some(self.by_chance(space)) } else { self.starts.pop() });
            let Some(choices) = choices.flatten() else { break };
            batch.extend(Some(space.candidate(&choices)).filter(|candidate| self.is_new(candidate.digest)));
        }
        if self.drawn >= sharing {
            self.rated.clear();
        }
        for _ in 0..RATINGS {
            if self.rated.is_empty() && batch.len() < count {
                (self.rated, self.drawn) = (self.rate_changes(space), 0);
            }
            if self.rated.is_empty() && batch.is_empty() {
                return None;
            }
            let mut rated = std::mem::take(&mut self.rated);
            while let Some(best) =
                (0..rated.len()).min_by(|a, b| rated[*a].0.total_cmp(&rated[*b].0)).filter(|_| batch.len() < count)
            {
                let (_, parent, changes) = rated.swap_remove(best);
                let own = self.changes.get_mut(&parent).expect("they have been listed");
                if let ([only], Some(changed)) = (&changes[..], &mut self.visited[parent].changed) {
                    own.untried.retain(|change| change != only);
                    changed.push(only.word);
                }
                let mut choices = own.overrides.clone();
                choices.extend(
                    self.vocabulary.choices(&changes.iter().map(|change| change.word).fold(Point::new(), changed)),
                );
                let candidate = space.candidate(&choices);
                if self.is_new(candidate.digest) {
                    batch.push(candidate);
                    let alike = rated.iter_mut().filter(|(.., others)| others[0].word.0 == changes[0].word.0);
                    alike.for_each(|(rating, _, others)| {
                        *rating += if others[0].word == changes[0].word { WORST } else { REPEAT_COST }
                    });
                }
            }
            self.rated = rated;
        }
        self.drawn += 1;
        Some(batch)
    }

    /// Each decision in turn by chance. The earlier ones decide which follow.
    fn by_chance(&mut self, space: &Space) -> Choices {
        let mut choices = Choices::new();
        while let Some(Decision { name, options, .. }) =
            space.candidate(&choices).decisions.into_iter().find(|decision| !choices.contains_key(&decision.name))
        {
            choices.insert(name, options.choose(&mut self.random).cloned().unwrap_or_default());
        }
        choices
    }

    /// The fastest candidates that still have untried changes.
    fn parents(&mut self, space: &Space) -> Vec<usize> {
        let (mut parents, mut listed) = (Vec::new(), std::mem::take(&mut self.changes));
        for position in self.ranking.iter().copied() {
            let visited = &mut self.visited[position];
            let Some(changed) = &visited.changed else { continue };
            let changes = listed.remove(&position).unwrap_or_else(|| {
                let (mut overrides, mut untried) = (Choices::new(), Vec::new());
                for Decision { name, options, chosen } in
                    space.candidate(&self.vocabulary.choices(&visited.point)).decisions
                {
                    let others = options.iter().enumerate().filter(|(rank, _)| *rank != chosen);
                    untried
                        .extend(others.map(|(rank, label)| Change { word: self.vocabulary.word(&name, label), rank }));
                    overrides.extend((chosen != 0).then(|| (name, options[chosen].clone())));
                }
                untried.retain(|change| !changed.contains(&change.word));
                untried.sort_by_key(|change| change.rank);
                Changes { overrides, untried }
            });
            if changes.untried.is_empty() {
                visited.changed = None;
            } else {
                self.changes.insert(position, changes);
                parents.push(position);
            }
            if parents.len() == PARENTS {
                break;
            }
        }
        parents
    }

    /// Changes to try, each with its rating, of which the lowest is best, and the candidate that it changes.
    fn rate_changes(&mut self, space: &Space) -> Vec<(f64, usize, Vec<Change>)> {
        let (parents, mut pool) = (self.parents(space), Vec::new());
        let Some(fastest) = self.ranking.first().map(|position| self.visited[*position].seconds) else {
            return Vec::new();
        };
        for (place, parent) in parents.into_iter().enumerate() {
            let untried = &self.changes[&parent].untried;
            pool.extend(untried.iter().take(RATED).map(|change| (parent, vec![*change])));
            let leaps =
                (0..LEAPS).filter(|_| place == 0).map(|_| Vec::from_iter(untried.sample(&mut self.random, 2).copied()));
            pool.extend(
                leaps.filter(|pair| matches!(pair[..], [a, b] if a.word.0 != b.word.0)).map(|pair| (parent, pair)),
            );
        }
        let mut learned: Vec<_> = self.ranking.iter().copied().take(EXAMPLES[0]).collect();
        learned.extend(
            (0..self.visited.len()).rev().filter(|at| !learned.contains(at)).take(EXAMPLES[1]).collect::<Vec<_>>(),
        );
        let example = |position: usize| {
            let Visited { point, seconds, misses, .. } = &self.visited[position];
            Example { point, time: (seconds / fastest).ln().min(WORST), misses: misses.map(f64::ln_1p) }
        };
        let model = Surrogate::fit(&self.vocabulary, &learned.into_iter().map(example).collect::<Vec<_>>());
        let rate = |(parent, changes): (usize, Vec<Change>)| {
            let point = changes.iter().map(|change| change.word).fold(self.visited[parent].point.clone(), changed);
            let (expected, doubt) = model.as_ref().map_or((0.0, 0.0), |model| model.predict(&point));
            let unknown = changes.iter().filter(|change| !self.tried.contains(&change.word));
            let ranks: f64 = unknown.map(|change| (change.rank as f64).ln_1p()).sum();
            (expected - OPTIMISM * doubt + RANK_COST * ranks + LEAP_COST * (changes.len() - 1) as f64, parent, changes)
        };
        pool.into_iter().map(rate).collect()
    }

    /// Hears the time of a candidate, or that it has none, and its cache misses if they were counted.
    pub fn observe(&mut self, choices: &Choices, seconds: Option<f64>, misses: Option<f64>) {
        let (point, seconds) = (self.vocabulary.point(choices), seconds.unwrap_or(f64::INFINITY));
        self.tried.extend(point.iter().copied().enumerate());
        let place = self.ranking.partition_point(|other| self.visited[*other].seconds <= seconds);
        self.ranking.insert(place, self.visited.len());
        self.visited.push(Visited { point, seconds, misses, changed: Some(Vec::new()) });
    }
}
