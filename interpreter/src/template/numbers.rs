//! Makes knobs of the plain numbers in a schedule: tile sizes, unroll factors, loop orders and the like.

use super::knobs::{FOLLOWS, entries};
use super::text::{find_entries, tokens_of};
use super::{Form, Knob, Setting, Slot, State, Template};
use crate::describe::Step;
use crate::names::Names;
use crate::program::{Checks, Program};
use crate::walk::Observer;
use sched_ir::{Mixed, Op, Place, Size, Value, ops};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A size for each loop of the target.
    Sizes,
    /// Sizes that stay equal to the tile sizes before them.
    Followers,
    /// A small count.
    Count,
    Order,
}

/// For each op, the attribute, the word before it in the text, and what it means.
const NUMBERS: [(&str, &str, &str, Role); 18] = [
    ("structured.tile_using_for", "static_sizes", "tile_sizes", Role::Sizes),
    ("structured.tile_using_for", "interchange", "interchange", Role::Order),
    ("structured.tile_using_forall", "static_tile_sizes", "tile_sizes", Role::Sizes),
    ("structured.tile_using_forall", "static_num_threads", "num_threads", Role::Count),
    ("structured.fuse", "static_tile_sizes", "tile_sizes", Role::Sizes),
    ("structured.fuse", "static_tile_interchange", "interchange", Role::Order),
    ("structured.tile_reduction_using_for", "tile_sizes", "tile_sizes", Role::Sizes),
    ("structured.tile_reduction_using_forall", "tile_sizes", "tile_sizes", Role::Sizes),
    ("structured.tile_reduction_using_forall", "num_threads", "num_threads", Role::Count),
    ("structured.split_reduction", "split_factor", "split_factor", Role::Count),
    ("structured.interchange", "iterator_interchange", "iterator_interchange", Role::Order),
    ("structured.pack", "static_packed_sizes", "packed_sizes", Role::Sizes),
    ("structured.pack_greedily", "static_matmul_packed_sizes", "matmul_packed_sizes", Role::Sizes),
    ("structured.pad", "static_pad_to_multiple_of", "pad_to_multiple_of", Role::Followers),
    ("structured.vectorize", "static_vector_sizes", "vector_sizes", Role::Followers),
    ("structured.hoist_pad", "num_loops", "by", Role::Count),
    ("loop.unroll", "factor", "factor", Role::Count),
    ("loop.unroll_and_jam", "factor", "factor", Role::Count),
];
const COUNTS: [i64; 7] = [1, 2, 3, 4, 6, 8, 16];
/// The most loops whose orders are all tried.
const LONGEST_ORDER: usize = 5;
/// The bound on a size whose loop is not known, and the largest divisor that is looked for.
const LARGEST_SIZE: i64 = 1024;

/// The extents of the first target of each step, and whether that stands in a loop.
#[derive(Default)]
struct Survey(Vec<(Option<Place>, Vec<Size>, bool)>);

impl Observer for Survey {
    fn before(&mut self, step: Step) {
        let target = rows(step.op).next().and_then(|_| step.state.ops(step.op.operand(0)).first().copied());
        if let Some((target, structure)) = target.and_then(|target| Some((target, target.structure()?))) {
            self.0.push((step.op.place(), structure.extents(), target.ancestors().any(|op| op.dialect() == "scf")));
        }
    }
}

impl Survey {
    /// The sizes to try for loop `dim` of a step, the nearest to `written` first.
    fn sizes(&self, step: Op, dim: usize, written: i64) -> Vec<i64> {
        let seen = self.0.iter().find(|(place, ..)| *place == step.place());
        let extent = seen.and_then(|(_, extents, _)| *extents.get(dim)?);
        // The tile that the target is may itself grow.
        let most = extent
            .map_or(LARGEST_SIZE, |extent| extent.saturating_mul(if seen.is_some_and(|seen| seen.2) { 4 } else { 1 }));
        let divides = |size: &i64| extent.is_none_or(|extent| extent % size == 0);
        let is_round = |size: &i64| matches!(size >> size.trailing_zeros(), 1 | 3);
        let small = (1..=most.min(LARGEST_SIZE)).filter(|size| is_round(size) || (extent.is_some() && divides(size)));
        let distance = |size: &i64| (*size as f64 / written as f64).ln().abs() + f64::from(u8::from(!divides(size)));
        let mut sizes: Vec<_> = small.chain(extent.filter(|extent| *extent > LARGEST_SIZE)).collect();
        sizes.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        sizes
    }
}

fn rows(op: Op) -> impl Iterator<Item = (&'static str, &'static str, Role)> {
    let own = NUMBERS.into_iter().filter(move |(name, ..)| op.name().as_str().strip_prefix("transform.") == Some(name));
    own.map(|(_, attribute, keyword, role)| (attribute, keyword, role))
}

impl Template {
    /// Adds a knob for each plain number in `steps`. If there is a program to `survey`, its payload bounds the sizes.
    pub(super) fn find_numbers(&mut self, steps: &[Op], survey: Option<&Program>) {
        let mut seen = Survey::default();
        if let Some(program) = survey {
            // A schedule that fails as it is written may yet work with other numbers.
            let program = Program { checks: Checks::Handles, ..program.clone() };
            let _ = program.parse_payload().and_then(|payload| program.apply(&payload, &mut seen));
        }
        let source = self.source.clone();
        // The loop, the value and the knob of each size so far.
        let mut sizes: Vec<(usize, i64, usize)> = Vec::new();
        for (op, (attribute, keyword, role)) in steps.iter().flat_map(|op| rows(*op).map(|row| (*op, row))) {
            let (written, keywords) = (entries(op, attribute), [attribute, keyword]);
            let is_linked = keywords.iter().any(|name| op.attr(&format!("{FOLLOWS}{name}")).is_some());
            let ranges = tokens_of(&source, op).and_then(|tokens| find_entries(&tokens, &keywords, &written));
            let Some(ranges) = ranges.filter(|_| !is_linked) else { continue };
            let handle = |value: Value| Names(&[&source]).of(value).trim_matches(['`', '%']).replace("#0", "");
            let stem = handle(op.results().first().copied().unwrap_or(op.operand(0)));
            let stem = format!("{stem}.{}", if op.int(attribute).is_some() { attribute } else { keyword });
            if role == Role::Order {
                let order: Option<Vec<_>> = written.iter().map(|entry| entry.constant()).collect();
                if let Some(order) = order.filter(|order| (2..=LONGEST_ORDER).contains(&order.len())) {
                    let knob =
                        self.add_plain(op, stem, permutations(&order).iter().map(|order| Setting::of_list(order)));
                    self.slots.push(Slot {
                        range: ranges[0].start..ranges[ranges.len() - 1].end,
                        knob,
                        form: Form::Bare,
                    });
                }
                continue;
            }
            let mut parameters = op.operands().into_iter().skip(1);
            for (dim, (entry, range)) in written.iter().zip(ranges).enumerate() {
                // A constant parameter stands for its number.
                let found = match entry {
                    Mixed::Static(number) => Some((op, *number, range)),
                    Mixed::Dynamic(_) => parameters.next().and_then(|parameter| {
                        let constant = parameter.def_named(ops::TRANSFORM_PARAM_CONSTANT)?;
                        let number = constant.int("value")?;
                        Some((
                            constant,
                            number,
                            find_entries(&tokens_of(&source, constant)?, &[], &[Mixed::Static(number)])?.pop()?,
                        ))
                    }),
                };
                let is_new = |(_, number, range): &(Op, i64, _)| {
                    *number > 0 && self.slots.iter().all(|slot| slot.range != *range)
                };
                let Some((owner, number, range)) = found.filter(is_new) else { continue };
                let name = match () {
                    () if owner != op => handle(owner.result(0)),
                    () if op.int(attribute).is_some() => stem.clone(),
                    () => format!("{stem}.{dim}"),
                };
                let others = if role == Role::Sizes { seen.sizes(op, dim, number) } else { COUNTS.to_vec() };
                let options = [number].into_iter().chain(others.into_iter().filter(|other| *other != number));
                let knob = match role {
                    Role::Followers => {
                        // Another op may have that loop in another place.
                        let is_elsewhere = |other: usize| written.get(other) != Some(entry);
                        let latest = |same_loop: bool| {
                            sizes.iter().rfind(|size| {
                                size.1 == number && if same_loop { size.0 == dim } else { is_elsewhere(size.0) }
                            })
                        };
                        let Some((.., knob)) = latest(true).or(latest(false).filter(|_| number > 1)) else { continue };
                        *knob
                    }
                    _ => self.add_plain(owner, name, options.map(Setting::of_number)),
                };
                self.numbers.push((op.place(), attribute.to_owned(), dim, knob));
                sizes.extend((role == Role::Sizes).then_some((dim, number, knob)));
                self.slots.push(Slot { range, knob, form: Form::Bare });
            }
        }
    }

    fn add_plain(&mut self, op: Op, stem: String, options: impl Iterator<Item = Setting>) -> usize {
        let name = sched_ir::unused_name(&stem, '#', 2, |name| self.knobs.iter().all(|knob| knob.name != name));
        let (options, reached_if) = (options.collect(), self.reached_if(op));
        self.knobs.push(Knob { name, place: op.place(), options, state: State::Plain, reached_if });
        self.knobs.len() - 1
    }
}

/// All orders of `items`, their own first.
fn permutations(items: &[i64]) -> Vec<Vec<i64>> {
    if items.is_empty() {
        return vec![Vec::new()];
    }
    let starting_with = |at: usize| {
        let rests = permutations(&[&items[..at], &items[at + 1..]].concat());
        rests.into_iter().map(move |rest| [&[items[at]], &rest[..]].concat())
    };
    (0..items.len()).flat_map(starting_with).collect()
}
