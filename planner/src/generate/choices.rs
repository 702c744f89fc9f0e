//! Named decisions, and the values chosen for them.

use crate::schedule::plan::Prefetch;
use std::collections::BTreeMap;
use std::fmt::Display;

/// A value for each of some decisions, by name.
pub type Choices = BTreeMap<String, String>;

/// The numbers in an option's label, as 6 and 64 in `i=6 j=64`.
pub fn numbers_in(label: &str) -> Vec<u64> {
    label.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// A point at which the generator had several options.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The op and what is decided about it, as in `matmul.tile`.
    pub name: String,
    /// The options, in the order in which the model prefers them.
    pub options: Vec<String>,
    /// A position in `options`.
    pub chosen: usize,
}

/// Answers the generator's questions from a set of choices, and keeps a list of them.
pub struct Chooser<'a> {
    wanted: &'a Choices,
    decisions: Vec<Decision>,
}

impl<'a> Chooser<'a> {
    /// A chooser that takes the first option of any decision that `wanted` does not name.
    pub fn new(wanted: &'a Choices) -> Self {
        Chooser { wanted, decisions: Vec::new() }
    }

    /// A chooser for a second copy of the same ops, such as a loop's remainder. It gives the same answers where it can.
    pub fn follower(&self) -> Chooser<'a> {
        Chooser::new(self.wanted)
    }

    /// One of `options`, of which there must be at least one. Options that read the same count once.
    pub fn pick<T>(&mut self, name: String, options: impl IntoIterator<Item = T>, label: impl Fn(&T) -> String) -> T {
        let (mut labels, mut distinct) = (Vec::new(), Vec::new());
        for option in options {
            let text = label(&option);
            if !labels.contains(&text) {
                labels.push(text);
                distinct.push(option);
            }
        }
        let chosen =
            self.wanted.get(&name).and_then(|wanted| labels.iter().position(|text| text == wanted)).unwrap_or(0);
        if labels.len() > 1 {
            self.decisions.push(Decision { name, options: labels, chosen });
        }
        distinct.swap_remove(chosen)
    }

    /// Like [`Chooser::pick`], for options that describe themselves.
    pub fn pick_plain<T: Display>(&mut self, name: String, options: impl IntoIterator<Item = T>) -> T {
        self.pick(name, options, T::to_string)
    }

    /// What a loop prefetches. There is no choice unless it `streams` more than a cache holds.
    pub fn pick_prefetch(&mut self, name: String, streams: bool, pays: bool) -> Prefetch {
        let mut options = vec![Prefetch::None, Prefetch::Reads, Prefetch::All];
        options.rotate_left(usize::from(streams && pays));
        options.truncate(if streams { 3 } else { 1 });
        self.pick(name, options, |option| format!("{option:?}").to_lowercase())
    }

    /// The decisions that were made, in their order.
    pub fn finish(self) -> Vec<Decision> {
        self.decisions
    }
}
