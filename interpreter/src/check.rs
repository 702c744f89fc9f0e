//! Finds uses after consume in a schedule, without a payload.
//!
//! A handle stands for *groups*: sets of payload ops of which nothing is known, except how they relate to
//! each other. Groups are taken to be non-empty, since a schedule that is right only if it matches nothing
//! is not what its author meant.
//!
//! ```text
//! %matmul = transform.structured.match ops{["linalg.matmul"]} in %function      a group inside that of %function
//! transform.apply_registered_pass "cse" to %function                            consumes both groups
//! transform.structured.vectorize %matmul                                        an error
//! ```

use crate::handles::Handles;
use crate::legality::op_names;
use crate::names::Names;
use crate::table::{Control, Results, transform_op};
use rustc_hash::FxHashMap;
use sched_ir::state::{HandleKind, consumed_operands};
use sched_ir::{Attr, Block, Diagnostic, Op, OpName, Severity, Trait, Type, Value};

/// Includes are followed until this many steps have been looked at, which bounds the time on any input.
const MOST_STEPS: usize = 200_000;

/// A position in [`Checker::groups`].
type GroupId = usize;

#[derive(Default)]
struct Group {
    /// Groups that together have all the ops of this one.
    part_of: Vec<GroupId>,
    /// Each op of this group is nested in an op of each of these lists of groups.
    inside: Vec<Vec<GroupId>>,
}

/// The handles of one run of a named sequence.
#[derive(Clone)]
struct Frame<'a> {
    points_to: FxHashMap<Value, Vec<GroupId>>,
    handles: Handles<'a>,
}

/// A step that only looks: its name, attributes, operands' groups and result types.
type Query = (OpName, Vec<(&'static str, Attr)>, Vec<Vec<GroupId>>, Vec<Type>);

struct Checker<'a> {
    names: Names<'a>,
    groups: Vec<Group>,
    /// The answers to the queries since the payload last changed.
    answers: FxHashMap<Query, Vec<Vec<GroupId>>>,
    found: Vec<Diagnostic>,
    steps: usize,
}

/// The errors and warnings for all sequences in `module`.
pub(crate) fn check(module: Op, names: Names) -> Vec<Diagnostic> {
    let mut checker = Checker { names, groups: Vec::new(), answers: FxHashMap::default(), found: Vec::new(), steps: 0 };
    let is_outermost =
        |op: &Op| op.dialect() == "transform" && op.parent().is_some_and(|parent| parent.dialect() != "transform");
    for body in module.walk().into_iter().filter(is_outermost).filter_map(Op::body) {
        let arguments = checker.unrelated(body.args().len());
        checker.call(body, arguments);
    }
    checker.found
}

/// For each step, the results of the block's steps that nothing after it needs.
fn last_uses(block: Block) -> Vec<Vec<Value>> {
    let (steps, mut last) = (block.ops(), FxHashMap::default());
    for (position, step) in steps.iter().enumerate() {
        for operand in step.walk().into_iter().flat_map(Op::operands) {
            last.entry(operand).and_modify(|at| *at = position);
        }
        last.extend(step.results().into_iter().map(|result| (result, position)));
    }
    let mut done = vec![Vec::new(); steps.len()];
    last.into_iter().filter(|(_, at)| at + 1 < steps.len()).for_each(|(handle, at)| done[at].push(handle));
    done
}

impl<'a> Checker<'a> {
    fn fresh(&mut self, group: Group) -> Vec<GroupId> {
        self.groups.push(group);
        vec![self.groups.len() - 1]
    }

    /// The groups for `count` handles of which nothing is known.
    fn unrelated(&mut self, count: usize) -> Vec<Vec<GroupId>> {
        (0..count).map(|_| self.fresh(Group::default())).collect()
    }

    /// A new group that has some of the ops of `whole`.
    fn part_of(&mut self, whole: &[GroupId]) -> Vec<GroupId> {
        self.fresh(Group { part_of: whole.to_vec(), ..Group::default() })
    }

    /// A new group whose ops are nested in those of `holders`.
    fn inside(&mut self, holders: &[GroupId]) -> Vec<GroupId> {
        self.fresh(Group { inside: vec![holders.to_vec()], ..Group::default() })
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        // A sequence is looked at on its own, and again for each include.
        if !self.found.iter().any(|other| other.place == diagnostic.place) {
            self.found.push(diagnostic);
        }
    }

    fn call(&mut self, body: Block, arguments: Vec<Vec<GroupId>>) -> Vec<Vec<GroupId>> {
        self.block(&mut Frame { points_to: FxHashMap::default(), handles: Handles::new(self.names) }, body, arguments)
    }

    /// Returns what the block yields.
    fn block(&mut self, frame: &mut Frame<'a>, block: Block, arguments: Vec<Vec<GroupId>>) -> Vec<Vec<GroupId>> {
        frame.points_to.extend(block.args().into_iter().zip(arguments));
        for (step, done) in block.ops().into_iter().zip(last_uses(block)) {
            self.step(frame, step);
            // Each consuming step looks at all handles that are left.
            done.iter().for_each(|handle| drop(frame.points_to.remove(handle)));
        }
        let yielded = block.yielded().iter().map(|handle| frame.of(*handle)).collect();
        frame.handles.leave(block);
        yielded
    }

    fn step(&mut self, frame: &mut Frame<'a>, step: Op) {
        self.steps += 1;
        let operands = step.operands();
        let consumed = if step.has(Trait::Transform) { consumed_operands(step) } else { Vec::new() };
        let mut errors = Vec::from_iter(op_names::check(step).err());
        errors.extend(operands.iter().filter_map(|operand| frame.handles.check(step, *operand).err()));
        for (position, operand) in operands.iter().enumerate() {
            let groups = frame.of(*operand);
            if !step.has(Trait::RepeatsHandles) {
                errors.extend(frame.handles.check(step, *operand).err());
                let repeats = groups.iter().enumerate().any(|(at, group)| groups[..at].contains(group));
                if repeats && consumed.contains(&position) {
                    errors.push(frame.handles.listed_twice(step, *operand));
                }
            }
            if consumed.contains(&position) {
                self.consume(frame, step, *operand);
            }
        }
        errors.into_iter().for_each(|error| self.report(error));
        let inputs: Vec<_> = operands.iter().map(|operand| frame.of(*operand)).collect();
        let mut results = self.control(frame, step, &inputs).unwrap_or_else(|| self.plain(step, inputs));
        results.resize_with(step.results().len(), || self.fresh(Group::default()));
        frame.points_to.extend(step.results().into_iter().zip(results));
        if step.has(Trait::Rewrites) {
            self.answers.clear();
        }
    }

    /// Whether all ops of `group` are among those of `consumed` or, if `nested`, inside them.
    fn is_within(
        &self,
        group: GroupId,
        consumed: &[GroupId],
        nested: bool,
        known: &mut FxHashMap<GroupId, bool>,
    ) -> bool {
        if let Some(known) = known.get(&group) {
            return *known;
        }
        let Group { part_of, inside } = &self.groups[group];
        // A group is never inside itself, and this ends any cycle.
        known.insert(group, false);
        let mut all_within = |holders: &Vec<GroupId>| {
            !holders.is_empty() && holders.iter().all(|holder| self.is_within(*holder, consumed, nested, known))
        };
        let within = consumed.contains(&group) || all_within(part_of) || (nested && inside.iter().any(all_within));
        known.insert(group, within);
        within
    }

    fn consume(&self, frame: &mut Frame<'a>, step: Op, through: Value) {
        let consumed = frame.of(through);
        let (mut among, mut inside) = Default::default();
        for (handle, groups) in &frame.points_to {
            let holds_consumed =
                consumed.iter().any(|group| self.is_within(*group, groups, false, &mut FxHashMap::default()));
            if *handle == through
                || holds_consumed
                || groups.iter().any(|group| self.is_within(*group, &consumed, false, &mut among))
            {
                frame.handles.mark(*handle, step, through, false, None);
            } else if groups.iter().any(|group| self.is_within(*group, &consumed, true, &mut inside)) {
                frame.handles.mark(*handle, step, through, true, None);
            }
        }
    }

    /// The results of a step that runs other steps, or `None` if it runs none that can be followed.
    fn control(&mut self, frame: &mut Frame<'a>, step: Op, inputs: &[Vec<GroupId>]) -> Option<Vec<Vec<GroupId>>> {
        match transform_op(step).control {
            Some(Control::Include) if self.steps >= MOST_STEPS => None,
            Some(Control::Include) => {
                let callee = step.lookup(step.attr("target")?)?;
                Some(self.call(callee.body()?, inputs.to_vec()))
            }
            Some(Control::Sequence) if !inputs.is_empty() => Some(self.block(frame, step.body()?, inputs.to_vec())),
            Some(Control::Foreach) => Some(self.foreach(frame, step.body()?, inputs)),
            _ => {
                frame.handles = self.after_any_region(frame, step)?;
                Some(Vec::new())
            }
        }
    }

    /// Follows two rounds of a loop. What goes wrong only in the second is a warning, since there may be just one.
    fn foreach(&mut self, frame: &mut Frame<'a>, body: Block, inputs: &[Vec<GroupId>]) -> Vec<Vec<GroupId>> {
        let first_round = inputs.iter().map(|all| self.part_of(all)).collect();
        let yielded = self.block(frame, body, first_round);
        if self.steps < MOST_STEPS {
            let certain = self.found.len();
            let second_round = inputs.iter().map(|all| self.part_of(all)).collect();
            self.block(&mut frame.clone(), body, second_round);
            for doubtful in &mut self.found[certain..] {
                doubtful.severity = Severity::Warning;
                doubtful.message += " in an earlier round, if the loop has more than one";
            }
        }
        yielded
    }

    /// The handles after one region of `step` has run, or `None` if it has no region. Unless one region is selected,
    /// only what all of them consume is certain.
    fn after_any_region(&mut self, frame: &Frame<'a>, step: Op) -> Option<Handles<'a>> {
        let blocks = step.blocks();
        let selected = step.int("selected_region_attr").and_then(|index| blocks.get(usize::try_from(index).ok()?));
        let mut outcomes = Vec::new();
        for block in &blocks {
            let mut own = frame.clone();
            let arguments = self.unrelated(block.args().len());
            self.block(&mut own, *block, arguments);
            if selected.is_none_or(|selected| selected == block) {
                outcomes.push(own.handles);
            }
        }
        outcomes.into_iter().reduce(Handles::stale_in_both)
    }

    /// The results of a step that runs no other. The caller gives a group of its own to each that is left out.
    fn plain(&mut self, step: Op, inputs: Vec<Vec<GroupId>>) -> Vec<Vec<GroupId>> {
        let results = step.results();
        if results.first().is_none_or(|result| HandleKind::of(*result) == HandleKind::Param) || inputs.is_empty() {
            return Vec::new();
        }
        let query = (step.name(), step.attrs(), inputs.clone(), results.iter().map(|result| result.ty()).collect());
        if let Some(answer) = self.answers.get(&query) {
            return answer.clone();
        }
        let (target, count) = (&inputs[0], results.len());
        let answer = match transform_op(step).results {
            Results::Anywhere => self.unrelated(count),
            Results::Target => vec![target.clone()],
            Results::OtherOperands => inputs[1..].to_vec(),
            Results::AllOperands => {
                let mut all = inputs.concat();
                if step.attr("deduplicate").is_some() {
                    all.sort_unstable();
                    all.dedup();
                }
                vec![all]
            }
            Results::PartsOfTarget => (0..count).map(|_| self.part_of(target)).collect(),
            Results::InsideTarget => vec![self.inside(target)],
            Results::AroundTarget => {
                let parents = self.fresh(Group::default());
                for child in target {
                    self.groups[*child].inside.push(parents.clone());
                }
                vec![parents]
            }
            Results::InsideContainer => vec![self.inside(&inputs[1]), inputs[1].clone()],
            Results::TileAndLoops => self.in_place(target, count, &Vec::from_iter((1..count).chain([0]))),
            Results::PartialReduction if count == 4 => self.in_place(target, count, &[3, 1]),
            Results::InPlace | Results::PartialReduction => self.in_place(target, count, &[]),
        };
        self.answers.insert(query, answer.clone());
        answer
    }

    /// The groups for `count` results that stand where `target` stood. `nesting` lists those of them that hold each
    /// other, from the outside in.
    fn in_place(&mut self, target: &[GroupId], count: usize, nesting: &[usize]) -> Vec<Vec<GroupId>> {
        let mut around = Vec::new();
        let mut whole = target;
        while let [only] = whole {
            around.extend(self.groups[*only].inside.iter().cloned());
            whole = &self.groups[*only].part_of;
        }
        let results: Vec<_> =
            (0..count).map(|_| self.fresh(Group { inside: around.clone(), ..Group::default() })).collect();
        for &[outer, inner] in nesting.array_windows() {
            self.groups[results[inner][0]].inside.push(results[outer].clone());
        }
        results
    }
}

impl Frame<'_> {
    /// The groups that a handle points to. A parameter points to none.
    fn of(&self, handle: Value) -> Vec<GroupId> {
        if HandleKind::of(handle) == HandleKind::Param {
            return Vec::new();
        }
        self.points_to.get(&handle).cloned().unwrap_or_default()
    }
}
