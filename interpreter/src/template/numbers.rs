//! Makes knobs of the plain numbers in a schedule: tile sizes, unroll factors, loop orders and the like.
//!
//! ```text
//! %tile, %loop = transform.structured.tile_using_for %matmul tile_sizes [8]      the knob `tile.tile_sizes.0`
//! transform.structured.vectorize %tile vector_sizes [8]                          follows that knob
//! ```

use super::knobs::FOLLOWS;
use super::text::{find_entries, span, tokens_of};
use super::{Form, Knob, Setting, Slot, State, Template};
use crate::describe::Step;
use crate::lists::{NumberList, Tuning};
use crate::names::Names;
use crate::program::Program;
use crate::table::transform_op;
use crate::walk::{Checks, Observer};
use sched_ir::{Mixed, Op, Place, Size, Value, ops};
use std::ops::Range;

/// The values to try for a small count.
const COUNTS: [i64; 7] = [1, 2, 3, 4, 6, 8, 16];
/// The most loops whose orders are all tried.
const LONGEST_ORDER: usize = 5;
/// The bound on a size whose loop is not known, and the largest divisor that is looked for.
const LARGEST_SIZE: i64 = 1024;

/// The first target of each step that has numbers to tune, as one run of the schedule finds it.
#[derive(Default)]
struct Survey(Vec<SurveyedTarget>);

struct SurveyedTarget {
    step: Option<Place>,
    extents: Vec<Size>,
    is_in_loop: bool,
}

impl Observer for Survey {
    fn before(&mut self, step: Step) {
        if tunable_lists(step.op).next().is_none() {
            return;
        }
        let Some(target) = step.state.ops(step.op.operand(0)).first().copied() else { return };
        let Some(structure) = target.structure() else { return };
        let is_in_loop = target.ancestors().any(|op| op.dialect() == "scf");
        self.0.push(SurveyedTarget { step: step.op.place(), extents: structure.extents(), is_in_loop });
    }
}

impl Survey {
    /// The sizes to try for loop `dim` of a step, the nearest to `written` first.
    fn sizes(&self, step: Op, dim: usize, written: i64) -> Vec<i64> {
        let target = self.0.iter().find(|target| target.step == step.place());
        let extent = target.and_then(|target| *target.extents.get(dim)?);
        // A target in a loop is a tile, which may itself grow.
        let growth = if target.is_some_and(|target| target.is_in_loop) { 4 } else { 1 };
        let most = extent.map_or(LARGEST_SIZE, |extent| extent.saturating_mul(growth).min(LARGEST_SIZE));
        let divides = |size: &i64| extent.is_none_or(|extent| extent % size == 0);
        // A round size is a power of two, or three times one.
        let is_round = |size: &i64| matches!(size >> size.trailing_zeros(), 1 | 3);
        let mut sizes: Vec<_> =
            (1..=most).filter(|size| is_round(size) || (extent.is_some() && divides(size))).collect();
        sizes.extend(extent.filter(|extent| *extent > LARGEST_SIZE));
        let distance = |size: &i64| {
            let remainder_penalty = if divides(size) { 0.0 } else { 1.0 };
            (*size as f64 / written as f64).ln().abs() + remainder_penalty
        };
        sizes.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        sizes
    }
}

fn tunable_lists(step: Op) -> impl Iterator<Item = &'static NumberList> {
    transform_op(step).lists.iter().filter(|list| list.tuning != Tuning::Fixed)
}

/// A list of numbers as one step writes it.
struct WrittenList {
    step: Op,
    list: &'static NumberList,
    entries: Vec<Mixed>,
    /// Where each entry stands in the text.
    ranges: Vec<Range<usize>>,
}

/// A number in the text.
struct WrittenNumber {
    /// The step that has it in a list, or the constant parameter that stands for it there.
    owner: Op,
    value: i64,
    range: Range<usize>,
}

/// A tile size that has got a knob, and that later sizes may follow.
struct TileSize {
    dim: usize,
    value: i64,
    knob: usize,
}

impl WrittenList {
    /// The knob of the latest tile size that `value`, which is entry `dim` of this list, should stay equal to.
    fn knob_to_follow(&self, dim: usize, value: i64, tile_sizes: &[TileSize]) -> Option<usize> {
        let mut equal_sizes = tile_sizes.iter().filter(|size| size.value == value);
        if let Some(same_loop) = equal_sizes.clone().rfind(|size| size.dim == dim) {
            return Some(same_loop.knob);
        }
        if value == 1 {
            return None;
        }
        // Another op may have that loop in another place. A size that this list repeats in its own place is taken.
        let own = self.entries[dim].constant();
        let is_taken = |size: &TileSize| self.entries.get(size.dim).is_some_and(|entry| entry.constant() == own);
        equal_sizes.rfind(|size| !is_taken(size)).map(|size| size.knob)
    }
}

impl Template {
    /// Adds a knob for each plain number in `steps`. If there is a `surveyed` program, its payload bounds the sizes.
    pub(super) fn find_numbers(&mut self, steps: &[Op], surveyed: Option<&Program>) {
        let mut survey = Survey::default();
        if let Some(program) = surveyed {
            // A schedule that fails as it is written may yet work with other numbers.
            let program = Program { checks: Checks::Handles, ..program.clone() };
            let _ = program.parse_payload().and_then(|payload| program.apply(&payload, &mut survey));
        }
        let mut tile_sizes = Vec::new();
        for &step in steps {
            for list in tunable_lists(step) {
                let Some(written) = self.find_list(step, list) else { continue };
                if list.tuning == Tuning::Order {
                    self.add_order(&written);
                } else {
                    self.add_entries(&written, &survey, &mut tile_sizes);
                }
            }
        }
    }

    /// Finds a list in the text of `step`, unless the author has linked it to knobs of their own.
    fn find_list(&self, step: Op, list: &'static NumberList) -> Option<WrittenList> {
        let keywords = [list.attribute, list.keyword];
        if keywords.iter().any(|name| step.attr(&format!("{FOLLOWS}{name}")).is_some()) {
            return None;
        }
        let entries = transform_op(step).entries(step, list.attribute);
        let ranges = find_entries(&tokens_of(&self.source, step)?, &keywords, &entries)?;
        Some(WrittenList { step, list, entries, ranges })
    }

    /// Finds entry `dim` of a list in the text. A constant parameter stands for its number.
    fn find_number(&self, written: &WrittenList, dim: usize) -> Option<WrittenNumber> {
        let parameter = match written.entries[dim] {
            Mixed::Static(value) => {
                return Some(WrittenNumber { owner: written.step, value, range: written.ranges[dim].clone() });
            }
            Mixed::Dynamic(parameter) => parameter,
        };
        let owner = parameter.def_named(ops::TRANSFORM_PARAM_CONSTANT)?;
        let value = owner.int("value")?;
        let range = find_entries(&tokens_of(&self.source, owner)?, &[], &[Mixed::Static(value)])?.pop()?;
        Some(WrittenNumber { owner, value, range })
    }

    /// Adds one knob for a whole order of loops.
    fn add_order(&mut self, written: &WrittenList) {
        let order: Option<Vec<_>> = written.entries.iter().map(|entry| entry.constant()).collect();
        let Some(order) = order.filter(|order| (2..=LONGEST_ORDER).contains(&order.len())) else { return };
        let options = permutations(&order).into_iter().map(|order| Setting::of_list(&order));
        let knob = self.add_plain(written.step, self.knob_name(written, None), options);
        self.slots.push(Slot { range: span(&written.ranges), knob, form: Form::Bare });
    }

    /// Gives each positive entry of a list a knob: a new one, or that of the tile size which it follows.
    fn add_entries(&mut self, written: &WrittenList, survey: &Survey, tile_sizes: &mut Vec<TileSize>) {
        let (step, tuning) = (written.step, written.list.tuning);
        for dim in 0..written.entries.len() {
            let Some(WrittenNumber { owner, value, range }) = self.find_number(written, dim) else { continue };
            if value <= 0 || self.slots.iter().any(|slot| slot.range == range) {
                continue;
            }
            let knob = if tuning == Tuning::FollowsSizes {
                let Some(knob) = written.knob_to_follow(dim, value, tile_sizes) else { continue };
                knob
            } else {
                let name =
                    if owner == step { self.knob_name(written, Some(dim)) } else { self.bare_name(owner.result(0)) };
                let mut options =
                    if tuning == Tuning::Sizes { survey.sizes(step, dim, value) } else { COUNTS.to_vec() };
                options.retain(|other| *other != value);
                options.insert(0, value);
                self.add_plain(owner, name, options.into_iter().map(Setting::of_number))
            };
            if tuning == Tuning::Sizes {
                tile_sizes.push(TileSize { dim, value, knob });
            }
            self.numbers.push((step.place(), written.list.attribute.to_owned(), dim, knob));
            self.slots.push(Slot { range, knob, form: Form::Bare });
        }
    }

    /// The name for the knob of a list or of one entry, as in `tile.tile_sizes.0` or `loop.factor`.
    fn knob_name(&self, written: &WrittenList, entry: Option<usize>) -> String {
        let (step, NumberList { attribute, keyword, .. }) = (written.step, written.list);
        let handle = self.bare_name(step.results().first().copied().unwrap_or(step.operand(0)));
        if step.int(attribute).is_some() {
            return format!("{handle}.{attribute}");
        }
        match entry {
            Some(dim) => format!("{handle}.{keyword}.{dim}"),
            None => format!("{handle}.{keyword}"),
        }
    }

    /// The name of a handle, without its `%`.
    fn bare_name(&self, handle: Value) -> String {
        Names(&[&self.source]).of(handle).trim_matches(['`', '%']).replace("#0", "")
    }

    /// Adds a knob for a plain number of `op`, with a name that no other has. Returns its position.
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
