//! Rewrites that copy or reorder the iterations of loops.
//!
//! ```text
//! for i { A(i) };  for i { B(i) }      becomes      for i { A(i); B(i) }
//! ```

use super::case::{Case, Verdict};
use super::ranges::{is_loop, keep_remainder_empty};
use rustc_hash::FxHashMap;
use sched_ir::facts::{Facts, Form, above, at_least, equal};
use sched_ir::memory::{Access, accesses};
use sched_ir::{ForLoop, Op, Value, ops};

/// The most ops that one step may add. More would take minutes to compile, and overflow any instruction cache.
const MOST_NEW_OPS: i64 = 100_000;

/// The induction variables of a loop.
fn variables(op: Op) -> Vec<Value> {
    op.body().map_or_default(|body| body.args()).into_iter().filter(|argument| argument.initial().is_none()).collect()
}

/// The values of two loop variables, each at a time of its own: the first in instance 0, the second in instance 1.
fn twice(facts: &mut Facts, variables: [Value; 2]) -> [Form; 2] {
    [0, 1].map(|instance| {
        facts.instance = instance;
        facts.index(variables[instance])
    })
}

/// The number of the iteration of `op`, in two instances.
fn iterations(facts: &mut Facts, op: Op) -> [Form; 2] {
    let [lower, _, step] = facts.loop_range(op, 0).expect("it is a loop");
    twice(facts, [variables(op)[0]; 2]).map(|variable| facts.floor_div(variable - &lower, &step))
}

/// Refuses a step that would add more than [`MOST_NEW_OPS`] by copying its target.
fn stays_small(case: &Case, copies: i64) -> Verdict {
    let size = case.target.walk().len() as i64;
    if copies.saturating_mul(size) <= MOST_NEW_OPS {
        return Ok(());
    }
    let why = format!("{copies} copies of a loop of {size} ops are more than the limit of {MOST_NEW_OPS} new ops");
    Err(case.illegal(why, format!("make at most {}", (MOST_NEW_OPS / size).max(1))))
}

/// Refuses the step if an access of `earlier` and one of `later` can touch one element in iterations
/// that the step swaps. `swapped` gives the ways in which that can be, each as a list of conditions.
fn keeps_dependences(
    case: &mut Case,
    repeated: &[Op],
    [earlier, later]: [&[Access]; 2],
    instead: &str,
    swapped: impl Fn(&mut Facts, Op, Op) -> Vec<Vec<Form>>,
) -> Verdict {
    let is_private = |access: &Access| {
        access.buffer().and_then(Value::def).is_some_and(|alloc| repeated.iter().any(|op| op.contains(alloc)))
    };
    let mut doubtful = false;
    for (first, second) in earlier.iter().flat_map(|first| later.iter().map(move |second| (first, second))) {
        if !first.may_conflict(second) || is_private(first) || is_private(second) {
            continue;
        }
        let mut facts = Facts::default();
        facts.repeated = repeated.to_vec();
        facts.assume_overlap(first, second);
        if !swapped(&mut facts, first.op, second.op).into_iter().any(|way| facts.allow(way)) {
            continue;
        }
        doubtful = true;
        if !facts.inexact {
            let verb = |access: &Access| if access.writes { "write" } else { "read" };
            let why = format!(
                "this would move a {} before a {} of the same element, on which it depends",
                verb(second),
                verb(first)
            );
            let error =
                case.illegal(why, instead).with_note(first.op.place(), format!("this {} must come first", verb(first)));
            return Err(error.with_note(second.op.place(), format!("this {} would overtake it", verb(second))));
        }
    }
    if doubtful {
        case.unproved("it reorders accesses to memory that may overlap");
    }
    Ok(())
}

/// MLIR copies the body `factor` times even where the loop is shorter.
pub(crate) fn unroll(case: &mut Case) -> Verdict {
    let factor = case.step.int("factor").unwrap_or(1);
    case.at_least("the factor", &[Some(factor)], 1)?;
    stays_small(case, factor)?;
    if factor > 1 { keep_remainder_empty(case) } else { Ok(()) }
}

/// Jammed iterations of the outer loop advance through the inner loops together.
///
///     for i { for j { a[i][j] += a[i - 1][j + 1] } }
pub(crate) fn unroll_and_jam(case: &mut Case) -> Verdict {
    let (outer, factor) = (case.target, case.step.int("factor").unwrap_or(1));
    case.at_least("the factor", &[Some(factor)], 1)?;
    let factor = outer.trip_count().map_or(factor, |count| factor.min(count.max(1)));
    if !is_loop(outer) || factor == 1 {
        return Ok(());
    }
    stays_small(case, factor)?;
    keep_remainder_empty(case)?;
    let all = accesses(outer);
    let instead = "unroll without jamming, or jam a loop that carries no dependence";
    let ops = outer.walk();
    keeps_dependences(case, &[outer], [&all, &all], instead, |facts, first, second| {
        // Only iterations of one group of `factor` are jammed, and `first` is in the earlier of the two.
        let [early, late] = iterations(facts, outer);
        let groups = [&early, &late].map(|iteration| facts.floor_div(iteration.clone(), &factor.into()));
        let mut same_so_far = equal(&groups[0], &groups[1]).to_vec();
        same_so_far.push(above(late, early));
        // They are swapped if `first` comes later in the outermost inner loop in which the two differ.
        let inner_loops = first.ancestors().take_while(|op| *op != outer).filter(|op| op.name() == outer.name());
        let shared: Vec<_> = inner_loops.filter(|op| op.contains(second)).collect();
        let mut ways = Vec::new();
        for inner in shared.into_iter().rev() {
            let [a, b] = twice(facts, [variables(inner)[0]; 2]);
            ways.push([&same_so_far[..], &[above(&a, &b)]].concat());
            same_so_far.extend(equal(a, b));
        }
        if is_in_earlier_run(&ops, second, first) {
            ways.push(same_so_far);
        }
        ways
    })
}

/// Jamming copies each run of ops between two loops as a whole. This tells whether `earlier` is in a run before that of
/// `later`. `ops` is the walk of the jammed loop, and so starts with that loop.
fn is_in_earlier_run(ops: &[Op], earlier: Op, later: Op) -> bool {
    let is_like_outer = |op: &Op| op.name() == ops[0].name();
    let position = |op: Op| ops.iter().position(|other| *other == op);
    let loops_around = |op: Op| op.ancestors().filter(is_like_outer).collect::<Vec<_>>();
    let mut between = ops.iter().skip_while(|op| **op != earlier).take_while(|op| **op != later);
    position(earlier) < position(later) && (loops_around(earlier) != loops_around(later) || between.any(is_like_outer))
}

/// The target moves to the source, and each of its iterations runs just before the source's.
///
///     for i { a[i] = ... };  for i { ... = a[i + 1] }
pub(crate) fn fuse_sibling(case: &mut Case) -> Verdict {
    let (target, [source]) = (case.target, &case.ops(1)[..]) else { return Ok(()) };
    let alike = target != *source && target.name() == source.name() && target.block() == source.block();
    if !alike || target.loop_ranges().is_empty() || variables(target).len() != variables(*source).len() {
        return Ok(());
    }
    let [first, second] = if target.is_before(*source) { [target, *source] } else { [*source, target] };
    let between: Vec<_> =
        std::iter::successors(first.next(), |op| op.next()).take_while(|op| *op != second).flat_map(accesses).collect();
    let moved = accesses(target);
    let instead = "leave the loops apart";
    let crossing: [&[Access]; 2] = if first == target { [&moved, &between] } else { [&between, &moved] };
    keeps_dependences(case, &[], crossing, instead, |_, _, _| vec![Vec::new()])?;
    keeps_dependences(case, &[first, second], [&accesses(first), &accesses(second)], instead, |facts, _, _| {
        let pairs: Vec<_> =
            variables(first).into_iter().zip(variables(second)).map(|(a, b)| twice(facts, [a, b])).collect();
        let mut ways: Vec<_> = pairs.iter().map(|[a, b]| vec![above(a, b)]).collect();
        // The iterations of a parallel loop run in any order.
        if target.is(ops::SCF_FORALL) {
            ways.extend(pairs.iter().map(|[a, b]| vec![above(b, a)]));
        }
        // Within one iteration, the target's body comes first.
        if second == target {
            ways.push(pairs.iter().flat_map(|[a, b]| equal(a, b)).collect());
        }
        ways
    })
}

/// MLIR schedules each op by its operands alone, so a read of a later iteration can overtake a write.
///
///     for i { a[i + 1] = f(a[i]) }
pub(crate) fn pipeline(case: &mut Case) -> Verdict {
    let (interval, latency) =
        (case.step.int("iteration_interval").unwrap_or(1), case.step.int("read_latency").unwrap_or(10));
    case.at_least("`iteration_interval`", &[Some(interval)], 1)?;
    case.at_least("`read_latency`", &[Some(latency)], 0)?;
    let Some(for_loop) = ForLoop::of(case.target) else { return Ok(()) };
    let (outer, body) = (for_loop.op(), for_loop.body());
    let cycles = start_cycles(for_loop, latency);
    stays_small(case, cycles.values().max().unwrap_or(&0) / interval)?;
    let all = accesses(outer);
    let instead = "do not pipeline a loop that passes values through memory";
    keeps_dependences(case, &[outer], [&all, &all], instead, |facts, first, second| {
        let [first, second] = [first, second].map(|op| op.ancestor_in(body).expect("it is in the loop"));
        let [early, late] = iterations(facts, outer);
        let time = |iteration: &Form, op: Op| iteration.clone() * interval + cycles[&op];
        // In one iteration, and in one cycle, ops keep the order that they have in the body.
        let in_order = i64::from(first.is_before(second));
        let came_first = at_least(late.clone() + in_order, early.clone() + 1);
        let is_overtaken = at_least(time(&early, first), time(&late, second) + in_order);
        vec![vec![came_first, is_overtaken]]
    })
}

/// The cycle in which MLIR's pipeliner starts each op of the body: as soon as its operands are ready.
fn start_cycles(for_loop: ForLoop, read_latency: i64) -> FxHashMap<Op, i64> {
    let longest_delay = match (for_loop.lower().constant_int(), for_loop.upper().constant_int()) {
        (Some(lower), Some(upper)) => (upper.saturating_sub(lower) - 1).max(0),
        _ => i64::MAX,
    };
    let mut cycles = FxHashMap::<Op, i64>::default();
    for op in for_loop.body().ops_before_terminator() {
        let ready = |producer: Op| {
            let delay = if producer.is(ops::VECTOR_TRANSFER_READ) { read_latency } else { 1 };
            cycles.get(&producer).unwrap_or(&0).saturating_add(delay.min(longest_delay))
        };
        let cycle = op.operands().into_iter().filter_map(Value::def).map(ready).max().unwrap_or(0);
        cycles.insert(op, cycle);
    }
    cycles
}

pub(crate) fn take_assumed_branch(case: &mut Case) -> Verdict {
    case.asserts("takes a condition for granted");
    Ok(())
}
