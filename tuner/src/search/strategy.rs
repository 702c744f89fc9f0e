//! Proposes candidates and hears their times. It touches neither MLIR nor a clock.
//!
//! The guided search is a descent: it changes one choice of one of the fastest candidates, and now and then two,
//! to cross a ridge. It takes first the change that looks best to the learned model, with credit for what that does
//! not know yet, and to the analytic one, which has put the options in order. A candidate whose changes have all
//! been tried gives way to the next fastest, so in the end every candidate is tried.

use super::surrogate::{Example, Point, Surrogate, Vocabulary, Word, changed};
use crate::records::Digest;
use crate::space::{Candidate, Space};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use sched_planner::generate::{Choices, Decision};
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};

/// How many of the fastest candidates are changed.
const PARENTS: usize = 3;
/// The most changes of one candidate that the model rates at a time.
const RATED: usize = 160;
/// How often changes are rated for one batch, if they turn out to give nothing new.
const RATINGS: usize = 3;
/// How many double changes of the fastest candidate are rated.
const LEAPS: usize = 24;
/// The model learns from this many of the fastest trials, and this many of the latest others.
const FASTEST_EXAMPLES: usize = 56;
const LATEST_EXAMPLES: usize = 56;
/// How slow a bad candidate is says little, so the logarithm of its time over the best is capped.
const WORST: f64 = 0.3;
/// The standard deviations that an uncertain candidate is given credit for.
const OPTIMISM: f64 = 0.8;
/// What the logarithm of an untried option's rank adds to a rating.
const RANK_COST: f64 = 0.012;
/// What each further change of one decision in one batch adds to a rating.
const REPEAT_COST: f64 = 0.01;
/// What a second change adds to a rating.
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
    changed: Option<Vec<Word>>,
}

/// What can be changed in one candidate.
struct Changes {
    /// The choices that differ from the model's, so that the others follow when one changes.
    overrides: Choices,
    untried: Vec<Change>,
}

#[derive(Clone, Copy, PartialEq)]
struct Change {
    word: Word,
    /// The option's place in the analytic model's order.
    rank: usize,
}

/// One or two changes of a candidate that has been tried.
struct Move {
    /// The lowest rating is the best.
    rating: f64,
    /// The candidate's position in [`Proposer::visited`].
    parent: usize,
    changes: Vec<Change>,
}

/// The state of a strategy.
pub struct Proposer {
    strategy: Strategy,
    random: SmallRng,
    /// What to try before anything else, the first last.
    starts: Vec<Choices>,
    proposed: HashSet<Digest>,
    vocabulary: Vocabulary,
    /// The candidates that have been tried, in the order of their trials.
    visited: Vec<Visited>,
    /// The positions in `visited`, fastest first.
    ranking: Vec<usize>,
    /// The options that some trial has had.
    tried: HashSet<Word>,
    /// The possible changes, by position in `visited`. Such lists are long, so only the present parents have one.
    changes: HashMap<usize, Changes>,
    /// What is left of the last [`Proposer::rate_moves`].
    rated: Vec<Move>,
    /// How many batches have drawn on `rated`.
    drawn: usize,
}

impl Proposer {
    /// A guided search begins with the analytic model's choice, and then with `seeds`.
    pub fn new(strategy: Strategy, seed: u64, seeds: Vec<Choices>) -> Proposer {
        let starts = match strategy {
            Strategy::Guided => seeds.into_iter().rev().chain([Choices::new()]).collect(),
            Strategy::Random => Vec::new(),
        };
        Proposer {
            strategy,
            random: SmallRng::seed_from_u64(seed),
            starts,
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
        let mut batch = self.starting_points(space, count);
        if self.drawn >= sharing {
            self.rated.clear();
        }
        for _ in 0..RATINGS {
            if self.rated.is_empty() && batch.len() < count {
                self.rated = self.rate_moves(space);
                self.drawn = 0;
            }
            if self.rated.is_empty() && batch.is_empty() {
                return None;
            }
            while batch.len() < count
                && let Some(best) = self.take_best_move()
            {
                let candidate = space.candidate(&self.make(&best));
                if self.is_new(candidate.digest) {
                    batch.push(candidate);
                    self.discourage_moves_like(best.changes[0].word);
                }
            }
        }
        self.drawn += 1;
        Some(batch)
    }

    /// Up to `count` new candidates that are no change of an earlier one.
    fn starting_points(&mut self, space: &Space, count: usize) -> Vec<Candidate> {
        let mut batch = Vec::new();
        for _ in 0..RANDOM_TRIES {
            if batch.len() >= count {
                break;
            }
            let choices = match self.strategy {
                Strategy::Random => Some(self.by_chance(space)),
                Strategy::Guided => self.starts.pop(),
            };
            let Some(choices) = choices else { break };
            let candidate = space.candidate(&choices);
            if self.is_new(candidate.digest) {
                batch.push(candidate);
            }
        }
        batch
    }

    /// Makes each decision in turn by chance. The earlier ones decide which follow.
    fn by_chance(&mut self, space: &Space) -> Choices {
        let mut choices = Choices::new();
        loop {
            let mut decisions = space.candidate(&choices).decisions.into_iter();
            let Some(open) = decisions.find(|decision| !choices.contains_key(&decision.name)) else { return choices };
            choices.insert(open.name, open.options.choose(&mut self.random).cloned().unwrap_or_default());
        }
    }

    fn take_best_move(&mut self) -> Option<Move> {
        let (position, _) = self.rated.iter().enumerate().min_by(|(_, a), (_, b)| a.rating.total_cmp(&b.rating))?;
        Some(self.rated.swap_remove(position))
    }

    /// The choices that a move leads to. A single change counts as tried from now on.
    fn make(&mut self, Move { parent, changes, .. }: &Move) -> Choices {
        let possible = self.changes.get_mut(parent).expect("the changes of a parent have been listed");
        if let ([only], Some(changed)) = (&changes[..], &mut self.visited[*parent].changed) {
            possible.untried.retain(|change| change != only);
            changed.push(only.word);
        }
        let mut choices = possible.overrides.clone();
        choices.extend(self.vocabulary.choices(&with_changes(Point::new(), changes)));
        choices
    }

    /// Spreads a batch over the decisions, once a move to `word` is in it.
    fn discourage_moves_like(&mut self, word: Word) {
        for other in &mut self.rated {
            let others_word = other.changes[0].word;
            if others_word == word {
                other.rating += WORST;
            } else if others_word.decision == word.decision {
                other.rating += REPEAT_COST;
            }
        }
    }

    /// The positions of the fastest candidates that still have untried changes.
    fn parents(&mut self, space: &Space) -> Vec<usize> {
        let mut parents = Vec::new();
        let mut listed = std::mem::take(&mut self.changes);
        for position in self.ranking.iter().copied() {
            let visited = &mut self.visited[position];
            let Some(changed) = &visited.changed else { continue };
            let changes = listed.remove(&position).unwrap_or_else(|| {
                let candidate = space.candidate(&self.vocabulary.choices(&visited.point));
                Changes::of(candidate, changed, &mut self.vocabulary)
            });
            if changes.untried.is_empty() {
                visited.changed = None;
                continue;
            }
            self.changes.insert(position, changes);
            parents.push(position);
            if parents.len() == PARENTS {
                break;
            }
        }
        parents
    }

    /// The moves to choose from, each with its rating.
    fn rate_moves(&mut self, space: &Space) -> Vec<Move> {
        let mut moves = self.unrated_moves(space);
        if moves.is_empty() {
            return moves;
        }
        let model = Surrogate::fit(&self.vocabulary, &self.examples());
        for Move { rating, parent, changes } in &mut moves {
            let point = with_changes(self.visited[*parent].point.clone(), changes);
            let (expected, doubt) = model.as_ref().map_or((0.0, 0.0), |model| model.predict(&point));
            let unknown = changes.iter().filter(|change| !self.tried.contains(&change.word));
            let ranks: f64 = unknown.map(|change| (change.rank as f64).ln_1p()).sum();
            *rating = expected - OPTIMISM * doubt + RANK_COST * ranks + LEAP_COST * (changes.len() - 1) as f64;
        }
        moves
    }

    /// The single changes of each parent, and some random double changes of the fastest.
    fn unrated_moves(&mut self, space: &Space) -> Vec<Move> {
        let mut moves = Vec::new();
        for (place, parent) in self.parents(space).into_iter().enumerate() {
            let untried = &self.changes[&parent].untried;
            for change in untried.iter().take(RATED) {
                moves.push(Move { rating: 0.0, parent, changes: vec![*change] });
            }
            if place > 0 {
                continue;
            }
            for _ in 0..LEAPS {
                let changes: Vec<_> = untried.sample(&mut self.random, 2).copied().collect();
                if matches!(changes[..], [a, b] if a.word.decision != b.word.decision) {
                    moves.push(Move { rating: 0.0, parent, changes });
                }
            }
        }
        moves
    }

    /// The trials that the model learns from. There must have been one.
    fn examples(&self) -> Vec<Example<'_>> {
        let best_seconds = self.visited[self.ranking[0]].seconds;
        let fastest = &self.ranking[..self.ranking.len().min(FASTEST_EXAMPLES)];
        let latest = (0..self.visited.len()).rev().filter(|position| !fastest.contains(position)).take(LATEST_EXAMPLES);
        let example = |position: usize| {
            let Visited { point, seconds, misses, .. } = &self.visited[position];
            Example { point, time: (seconds / best_seconds).ln().min(WORST), misses: misses.map(f64::ln_1p) }
        };
        fastest.iter().copied().chain(latest).map(example).collect()
    }

    /// Hears the time of a candidate, or that it has none, and its cache misses if they were counted.
    pub fn observe(&mut self, choices: &Choices, seconds: Option<f64>, misses: Option<f64>) {
        let point = self.vocabulary.point(choices);
        let seconds = seconds.unwrap_or(f64::INFINITY);
        self.tried.extend(point.iter().enumerate().map(|(decision, &option)| Word { decision, option }));
        let place = self.ranking.partition_point(|other| self.visited[*other].seconds <= seconds);
        self.ranking.insert(place, self.visited.len());
        self.visited.push(Visited { point, seconds, misses, changed: Some(Vec::new()) });
    }
}

impl Changes {
    /// The changes of `candidate` that are not among `tried`, the analytic model's favourites first.
    fn of(candidate: Candidate, tried: &[Word], vocabulary: &mut Vocabulary) -> Changes {
        let mut overrides = Choices::new();
        let mut untried = Vec::new();
        for Decision { name, options, chosen } in candidate.decisions {
            for (rank, label) in options.iter().enumerate() {
                if rank != chosen {
                    untried.push(Change { word: vocabulary.word(&name, label), rank });
                }
            }
            if chosen != 0 {
                overrides.insert(name, options[chosen].clone());
            }
        }
        untried.retain(|change| !tried.contains(&change.word));
        untried.sort_by_key(|change| change.rank);
        Changes { overrides, untried }
    }
}

fn with_changes(point: Point, changes: &[Change]) -> Point {
    changes.iter().map(|change| change.word).fold(point, changed)
}
