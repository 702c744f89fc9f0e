//! Finds uses after consume in a schedule, without a payload.
//!
//! A handle stands for *groups*: sets of payload ops of which nothing is known, except how they relate to
//! each other. Groups are taken to be non-empty, since a schedule that is right only if it matches nothing
//! is not what its author meant.

use crate::handles::Handles;
use crate::legality::check_op_names;
use crate::names::Names;
use rustc_hash::FxHashMap;
use sched_ir::state::{HandleKind, consumed_operands};
use sched_ir::{Attr, Block, Diagnostic, Op, OpName, Severity, Trait, Value, ops};

/// Rewrites whose results stand where their target stood, and so inside all that held it.
const IN_PLACE: [&str; 16] = [
    "structured.decompose",
    "structured.decompose_interface",
    "structured.fuse",
    "structured.generalize",
    "structured.interchange",
    "structured.pack",
    "structured.pack_greedily",
    "structured.scalarize",
    "structured.specialize",
    "structured.split",
    "structured.split_reduction",
    "structured.tile_reduction_using_for",
    "structured.tile_reduction_using_forall",
    "structured.tile_using_for",
    "structured.tile_using_forall",
    "loop.peel",
];
/// Includes are followed until this many steps have been looked at, which bounds the time on any input.
const MOST_STEPS: usize = 200_000;

/// A position in [`Checker::groups`].
type GroupId = usize;

#[derive(Default)]
struct Group {
    /// Groups that together hold all of its ops.
    part_of: Vec<GroupId>,
    /// Each of its ops is nested in an op of each of these lists of groups.
    inside: Vec<Vec<GroupId>>,
}

/// The handles of one run of a named sequence.
#[derive(Clone)]
struct Frame<'a> {
    points_to: FxHashMap<Value, Vec<GroupId>>,
    handles: Handles<'a>,
}

/// A step that only looks: its name, attributes, operands' groups and result types.
type Query = (OpName, Vec<(&'static str, Attr)>, Vec<Vec<GroupId>>, Vec<sched_ir::Type>);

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
        let arguments = body.args().iter().map(|_| checker.fresh(Group::default())).collect();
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
        let mut errors = Vec::from_iter(check_op_names(step).err());
        errors.extend(operands.iter().filter_map(|operand| frame.handles.check(step, *operand).err()));
        for (position, operand) in operands.iter().enumerate() {
            let groups = frame.of(*operand);
            if !step.has(Trait::RepeatsHandles) {
                errors.extend(frame.handles.check(step, *operand).err());
                let repeats = groups.iter().enumerate().any(|(at, group)| groups[..at].contains(group));
                errors.extend(
                    (repeats && consumed.contains(&position)).then(|| frame.handles.listed_twice(step, *operand)),
                );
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
        let mut holders =
            [part_of].into_iter().chain(inside.iter().filter(|_| nested)).filter(|holders| !holders.is_empty());
        let within = consumed.contains(&group)
            || holders.any(|holders| holders.iter().all(|holder| self.is_within(*holder, consumed, nested, known)));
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

    /// The results of a step that runs other steps.
    fn control(&mut self, frame: &mut Frame<'a>, step: Op, inputs: &[Vec<GroupId>]) -> Option<Vec<Vec<GroupId>>> {
        let blocks = step.blocks();
        let unknown = |checker: &mut Self, block: Block| {
            block.args().iter().map(|_| checker.fresh(Group::default())).collect::<Vec<_>>()
        };
        Some(match step.name() {
            ops::TRANSFORM_INCLUDE => {
                let body = step.lookup(step.attr("target")?)?.body().filter(|_| self.steps < MOST_STEPS)?;
                self.call(body, inputs.to_vec())
            }
            ops::TRANSFORM_SEQUENCE if !inputs.is_empty() => self.block(frame, blocks[0], inputs.to_vec()),
            ops::TRANSFORM_FOREACH => {
                let one_of_each = |checker: &mut Self| {
                    inputs.iter().map(|all| checker.fresh(Group { part_of: all.clone(), ..Group::default() })).collect()
                };
                let first = one_of_each(self);
                let yielded = self.block(frame, blocks[0], first);
                if self.steps < MOST_STEPS {
                    let (certain, second) = (self.found.len(), one_of_each(self));
                    self.block(&mut frame.clone(), blocks[0], second);
                    for doubtful in &mut self.found[certain..] {
                        doubtful.severity = Severity::Warning;
                        doubtful.message += " in an earlier round, if the loop has more than one";
                    }
                }
                yielded
            }
            _ if blocks.is_empty() => return None,
            // Any one region may be the one that runs, so only what all of them consume is certain.
            _ => {
                let selected =
                    step.int("selected_region_attr").and_then(|index| blocks.get(usize::try_from(index).ok()?));
                let mut outcomes = Vec::new();
                for block in &blocks {
                    let (mut own, arguments) = (frame.clone(), unknown(self, *block));
                    self.block(&mut own, *block, arguments);
                    outcomes.extend(selected.is_none_or(|selected| selected == block).then_some(own.handles));
                }
                frame.handles = outcomes.into_iter().reduce(Handles::stale_in_both)?;
                Vec::new()
            }
        })
    }

    /// The results of any other step. Those that are left out get groups of their own.
    fn plain(&mut self, step: Op, inputs: Vec<Vec<GroupId>>) -> Vec<Vec<GroupId>> {
        let (name, results) = (step.name().as_str().trim_start_matches("transform."), step.results());
        if results.first().is_none_or(|result| HandleKind::of(*result) == HandleKind::Param) || inputs.is_empty() {
            return Vec::new();
        }
        let query = (step.name(), step.attrs(), inputs.clone(), results.iter().map(|result| result.ty()).collect());
        if let Some(answer) = self.answers.get(&query) {
            return answer.clone();
        }
        let (first, inside) =
            (inputs[0].clone(), |holders: &[GroupId]| Group { inside: vec![holders.to_vec()], ..Group::default() });
        let answer = match name {
            "cast" | "get_result" => vec![first],
            "replicate" => inputs[1..].to_vec(),
            "merge_handles" => {
                let mut all = inputs.concat();
                if step.attr("deduplicate").is_some() {
                    all.sort_unstable();
                    all.dedup();
                }
                vec![all]
            }
            "split_handle" | "select" => {
                results.iter().map(|_| self.fresh(Group { part_of: first.clone(), ..Group::default() })).collect()
            }
            "structured.match" => vec![self.fresh(inside(&first))],
            "get_parent_op" => {
                let parents = self.fresh(Group::default());
                first.iter().for_each(|child| self.groups[*child].inside.push(parents.clone()));
                vec![parents]
            }
            "structured.fuse_into_containing_op" => vec![self.fresh(inside(&inputs[1])), inputs[1].clone()],
            _ if IN_PLACE.contains(&name) => self.rewritten(name, &first, results.len()),
            _ => results.iter().map(|_| self.fresh(Group::default())).collect(),
        };
        self.answers.insert(query, answer.clone());
        answer
    }

    fn rewritten(&mut self, name: &str, target: &[GroupId], count: usize) -> Vec<Vec<GroupId>> {
        let mut around = Vec::new();
        let mut pending = if let [only] = target { vec![*only] } else { Vec::new() };
        while let Some(Group { part_of, inside }) = pending.pop().map(|group| &self.groups[group]) {
            around.extend(inside.iter().cloned());
            pending.extend(if let [whole] = part_of[..] { Some(whole) } else { None });
        }
        let results: Vec<_> =
            (0..count).map(|_| self.fresh(Group { inside: around.clone(), ..Group::default() })).collect();
        // Tiling returns the tiled op, then its loops from the outside in. For a reduction, the loop comes last.
        let nesting: Vec<_> = match name {
            "structured.tile_using_for" | "structured.tile_using_forall" | "structured.fuse" => {
                (1..count).chain([0]).collect()
            }
            "structured.tile_reduction_using_for" | "structured.tile_reduction_using_forall" if count == 4 => {
                vec![3, 1]
            }
            _ => Vec::new(),
        };
        for &[outer, inner] in nesting.array_windows() {
            self.groups[results[inner][0]].inside.push(results[outer].clone());
        }
        results
    }
}

impl Frame<'_> {
    fn of(&self, handle: Value) -> Vec<GroupId> {
        self.points_to.get(&handle).filter(|_| HandleKind::of(handle) != HandleKind::Param).cloned().unwrap_or_default()
    }
}
