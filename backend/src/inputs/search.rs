//! Finds a range for each argument that meets the hazards, and that shows as many faults as it can.

use super::flow::Flow;
use super::hazards::{Hazard, Need};
use super::range::{NumberType, Range, below_power, lcm, power};
use super::style::Style;

const SIGNED_FLOATS: Range = Range::floats(-1.0, 1.0);
const POSITIVE_FLOATS: Range = Range::floats(0.25, 1.25);
/// For a float that is cast to an integer, and would otherwise always give 0 or 1.
const CAST_FLOATS: [Range; 2] = [Range::floats(-120.0, 120.0), Range::floats(0.0, 250.0)];
const SMALL_INTEGERS: Range = Range::integers(1.0, 3.0);

/// The lengths, in bits, of the magnitudes that are tried: those that fill a type, or leave room for a sum or product.
const LENGTHS: [u32; 16] = [63, 62, 31, 30, 22, 15, 14, 11, 9, 7, 6, 5, 4, 3, 2, 1];
/// Numbers of both signs show a swapped signedness, which is worth this many bits of variety.
const WORTH_OF_SIGNS: f64 = 8.0;
/// How many nodes may be evaluated for one hazard. A million take some tens of milliseconds.
const EFFORT_EACH: usize = 1 << 19;
/// How many nodes may be evaluated for all hazards.
const EFFORT: usize = 1 << 23;

/// A range for each argument. Where none is found that meets a hazard, its integers are small.
pub(super) fn ranges(flow: &Flow, hazards: &[Hazard], style: Style) -> Vec<Range> {
    let count = flow.arguments().len();
    let mut ranges: Vec<_> = (0..count).map(|position| first_choice(flow, hazards, position, style)).collect();
    ranges.resize(flow.nodes.len(), SMALL_INTEGERS);
    let mut search = Search { flow, positive: style == Style::Positive, ranges, met: Vec::new(), effort: 0, limit: 0 };
    hazards.iter().for_each(|hazard| search.meet(hazard));
    search.ranges.truncate(count);
    search.ranges
}

/// The range that the argument at `position` has before the search.
fn first_choice(flow: &Flow, hazards: &[Hazard], position: usize, style: Style) -> Range {
    let own: Vec<_> = hazards.iter().filter(|hazard| hazard.arguments.contains(&position)).collect();
    match flow.nodes[position].kind {
        NumberType::Float(_) => first_float_choice(flow, &own, style),
        integer => first_integer_choice(integer.whole(), &own, style),
    }
}

fn first_float_choice(flow: &Flow, hazards: &[&Hazard], style: Style) -> Range {
    let (usual, wide) = match style {
        Style::Positive => (POSITIVE_FLOATS, &CAST_FLOATS[1..]),
        Style::Signed | Style::Masks => (SIGNED_FLOATS, &CAST_FLOATS[..]),
    };
    let Some(cast) = hazards.iter().find(|hazard| hazard.casts_argument(flow)) else { return usual };
    let fits = |range: &Range| cast.is_met(flow, &mut vec![*range; flow.nodes.len()]);
    wide.iter().copied().find(fits).unwrap_or(usual)
}

/// `whole` holds all values of the argument's type.
fn first_integer_choice(whole: Range, hazards: &[&Hazard], style: Style) -> Range {
    let wanted = match style {
        Style::Positive if hazards.is_empty() => Some(SMALL_INTEGERS),
        Style::Masks if hazards.is_empty() => Some(Range::integers(0.0, 1.0)),
        // Even an index that the payload clamps or wraps should reach every row.
        _ => hazards.iter().copied().filter(|hazard| hazard.arguments.len() == 1).find_map(all_rows),
    };
    wanted.filter(|range| range.is_within(whole)).unwrap_or(whole)
}

/// For a hazard on an index, all the values that the index may have.
fn all_rows(hazard: &Hazard) -> Option<Range> {
    let Need::Index(size @ 1..) = hazard.need else { return None };
    Some(Range::integers(0.0, size as f64 - 1.0))
}

/// The ranges to try for the arguments of `hazards`, each with its worth.
fn candidates(flow: &Flow, hazards: &[&Hazard]) -> Vec<(Range, f64)> {
    let multiple = hazards.iter().filter_map(|hazard| hazard.multiple(flow)).reduce(lcm);
    let mut all: Vec<_> = hazards.iter().copied().filter_map(all_rows).collect();
    all.extend([0.0, 1.0, -1.0].map(|only| Range::integers(only, only)));
    for length in LENGTHS {
        let high = below_power(length);
        let signed = Range::signed(length + 1);
        all.extend([signed, Range { low: -high, skips_zero: true, ..signed }]);
        all.extend([0.0, 1.0, power(length - 1)].map(|low| Range::integers(low, high)));
        let fills_type = length % 8 == 7;
        if fills_type {
            all.push(Range { high: -1.0, ..signed });
        }
        if let Some(step) = multiple
            && step <= high
        {
            all.extend([-high, 0.0].map(|low| Range { low, step, ..signed }));
        }
    }
    for scale in [0, 2, 4, 8].map(|exponent| power(exponent).recip()) {
        all.extend([SIGNED_FLOATS, POSITIVE_FLOATS].map(|range| range.map(0.0, |end| end * scale)));
    }
    let mut weighed: Vec<_> = all.into_iter().map(|range| (range, worth(range))).collect();
    weighed.sort_by(|a, b| b.1.total_cmp(&a.1));
    weighed
}

/// How well values from `range` show faults. This grows ever more slowly with the range, so that two
/// arguments share the room that an op leaves them.
fn worth(range: Range) -> f64 {
    let step = if range.step == 0.0 { f32::EPSILON.into() } else { range.step };
    let variety = ((range.high - range.low) / step + 1.0).log2();
    let has_both_signs = range.low < 0.0 && range.high > 0.0;
    let bonus = if has_both_signs { WORTH_OF_SIGNS.min(variety) } else { 0.0 };
    (variety + bonus).sqrt()
}

struct Search<'a> {
    flow: &'a Flow,
    /// Whether floats must be positive.
    positive: bool,
    /// One for each node, starting with the arguments.
    ranges: Vec<Range>,
    /// The hazards that have been met, and must stay so.
    met: Vec<&'a Hazard>,
    /// How many nodes have been evaluated.
    effort: usize,
    /// The effort at which the search for the present hazard ends.
    limit: usize,
}

impl<'a> Search<'a> {
    /// Changes the ranges so that they meet `hazard` too. Failing that, it makes the hazard's integers small.
    fn meet(&mut self, hazard: &'a Hazard) {
        self.limit = EFFORT.min(self.effort + EFFORT_EACH);
        // The second attempt may also change the arguments that share a hazard with this one's.
        let mut wider = hazard.arguments.clone();
        for other in self.touching(&hazard.arguments) {
            wider.extend(&other.arguments);
        }
        wider.sort_unstable();
        wider.dedup();
        if hazard.is_met(self.flow, &mut self.ranges)
            || self.improve(hazard, &hazard.arguments)
            || (wider != hazard.arguments && self.improve(hazard, &wider))
        {
            self.met.push(hazard);
            return;
        }
        for position in hazard.arguments.iter().copied() {
            let before = self.ranges[position];
            self.assign(&[position], SMALL_INTEGERS);
            if !self.all_met(&self.touching(&[position])) {
                self.ranges[position] = before;
            }
        }
    }

    /// The hazards that have been met and depend on one of `arguments`.
    fn touching(&self, arguments: &[usize]) -> Vec<&'a Hazard> {
        self.met.iter().copied().filter(|other| other.arguments.iter().any(|at| arguments.contains(at))).collect()
    }

    fn all_met(&mut self, hazards: &[&Hazard]) -> bool {
        hazards.iter().all(|hazard| {
            self.effort += hazard.cone.len();
            hazard.is_met(self.flow, &mut self.ranges)
        })
    }

    fn suits(&self, position: usize, range: Range) -> bool {
        let kind = self.flow.nodes[position].kind;
        match kind {
            NumberType::Float(_) => range.step == 0.0 && !(self.positive && range.low < 0.0),
            NumberType::Integer(_) => range.step != 0.0 && range.is_within(kind.whole()),
        }
    }

    /// Gives `range` to each of `arguments` whose type can hold it.
    fn assign(&mut self, arguments: &[usize], range: Range) {
        for position in arguments {
            if self.suits(*position, range) {
                self.ranges[*position] = range;
            }
        }
    }

    /// Gives `arguments` the best ranges that meet `hazard`, and returns whether there are any. It tries to keep all
    /// ranges or to give all a common one, while at most one odd argument gets a range of its own.
    fn improve(&mut self, hazard: &'a Hazard, arguments: &[usize]) -> bool {
        let hazards = [vec![hazard], self.touching(arguments)].concat();
        let mut candidates = candidates(self.flow, &hazards);
        candidates.retain(|(range, _)| arguments.iter().any(|position| self.suits(*position, *range)));
        let start: Vec<_> = arguments.iter().map(|position| self.ranges[*position]).collect();
        let mut best = start.clone();
        let mut best_worth = None;
        // One range for all comes first, since with many arguments the effort reaches no further.
        for odd in [None].into_iter().chain(arguments.iter().copied().map(Some)) {
            for common in [None].into_iter().chain(candidates.iter().map(|(range, _)| Some(*range))) {
                if self.effort > self.limit {
                    break;
                }
                self.restore(arguments, &start);
                if let Some(range) = common {
                    self.assign(arguments, range);
                }
                let others = arguments.iter().filter(|position| Some(**position) != odd);
                let others: f64 = others.map(|position| worth(self.ranges[*position])).sum();
                let own = match odd {
                    Some(odd) => self.best_range(odd, &candidates, best_worth.map(|best| best - others), &hazards),
                    None => self.all_met(&hazards).then_some(0.0),
                };
                let Some(own) = own else { continue };
                let total = own + others;
                if Some(total) > best_worth {
                    best = arguments.iter().map(|position| self.ranges[*position]).collect();
                    best_worth = Some(total);
                }
            }
        }
        self.restore(arguments, &best);
        best_worth.is_some()
    }

    /// Gives an argument the first candidate that meets `hazards` and is worth more than `least`. Returns its worth.
    fn best_range(
        &mut self,
        position: usize,
        candidates: &[(Range, f64)],
        least: Option<f64>,
        hazards: &[&Hazard],
    ) -> Option<f64> {
        for (range, worth) in candidates.iter().take_while(|(_, worth)| Some(*worth) > least) {
            self.ranges[position] = *range;
            if self.suits(position, *range) && self.all_met(hazards) {
                return Some(*worth);
            }
        }
        None
    }

    fn restore(&mut self, arguments: &[usize], ranges: &[Range]) {
        for (position, range) in arguments.iter().zip(ranges) {
            self.ranges[*position] = *range;
        }
    }
}
