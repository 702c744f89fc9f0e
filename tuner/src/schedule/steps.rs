//! The transform ops that carry out a plan.
//!
//! Fusion and peeling copy ops without giving handles to the copies. So each op is tagged with its name
//! first, and found again by that tag in the loop that it has moved to.

use super::plan::{Action, Loop, LoopKind, Nest, OpId, Pack, PartialSums, Plan};
use super::script::{Handle, Kind, Patterns, Script, Transform};
use crate::graph::Composite;
use sched_backend::{PREFETCH, VECTOR_SIZES};
use std::collections::{BTreeMap, BTreeSet};

/// The tag of loops whose accumulators are kept in registers.
const ACCUMULATES: &str = "accumulates";

/// The tag of loops that several nests share.
const SHARED: &str = "shared";

/// The schedule that brings a function into the form that plans are made for.
pub fn prologue(function: &str, composites: &[Composite]) -> String {
    let mut script = Script::new();
    normalize(&mut script, function, composites);
    script.print(&[])
}

/// Leaves only structured ops for fusion to take in, and only those that cleaning up will not remove.
fn normalize(script: &mut Script, name: &str, composites: &[Composite]) -> Handle {
    let [function] = script.push(Transform::MatchFunction(name.to_owned()), &[Script::ROOT], [("function", Kind::Any)]);
    for composite in composites {
        let (kind, transform, parts) = match composite {
            Composite::Softmax => (Kind::Any, Transform::Decompose, &[Kind::Any][..]),
            Composite::Pack => (Kind::Pack, Transform::LowerPack, &[Kind::Pad, Kind::Expand, Kind::Transpose][..]),
            Composite::Unpack => {
                (Kind::Unpack, Transform::LowerUnpack, &[Kind::Empty, Kind::Transpose, Kind::Collapse, Kind::Slice][..])
            }
        };
        let [whole] = script.push(Transform::MatchName(composite.name()), &[function], [("composite", kind)]);
        script.push_many(transform, &[whole], &parts.iter().map(|kind| ("part", *kind)).collect::<Vec<_>>());
    }
    script.push(Transform::Patterns(vec![Patterns::DecomposePad, Patterns::Canonicalize]), &[function], []);
    function
}

/// The plan as an MLIR file, whose module has these string attributes.
pub fn print(plan: &Plan, attributes: &[(&str, String)]) -> String {
    let mut script = Script::new();
    let function = normalize(&mut script, &plan.function, &plan.composites);
    if plan.nests.is_empty() {
        return script.print(attributes);
    }
    let [all] = script.push(Transform::MatchStructured, &[function], [("ops", Kind::Any)]);
    let names: Vec<_> = plan.names[..plan.node_count].iter().map(|name| (name.as_str(), Kind::Any)).collect();
    let mut handles: Handles =
        script.push_many(Transform::SplitHandle, &[all], &names).into_iter().enumerate().collect();
    let mut writer = Writer {
        plan,
        script,
        function,
        unrolls: BTreeSet::new(),
        masks: false,
        shares: false,
        packs: false,
        copies: 0,
        several_results: plan.several_results.clone(),
    };
    handles.iter().for_each(|(op, handle)| writer.tag(*op, *handle));
    writer.nests(&plan.nests, &mut handles);
    writer.finish();
    writer.script.print(attributes)
}

/// The handle to each op, in one loop body.
type Handles = BTreeMap<OpId, Handle>;

struct Writer<'a> {
    plan: &'a Plan,
    script: Script,
    function: Handle,
    /// The unroll factors that loops are tagged with.
    unrolls: BTreeSet<i64>,
    masks: bool,
    shares: bool,
    packs: bool,
    /// How many copies of ops have got a tag of their own.
    copies: usize,
    several_results: Vec<OpId>,
}

impl<'a> Writer<'a> {
    fn name(&self, op: OpId) -> &'a str {
        &self.plan.names[op]
    }

    fn tag(&mut self, op: OpId, handle: Handle) {
        self.script.push(Transform::Tag(self.name(op).to_owned()), &[handle], []);
    }

    fn find(&mut self, ops: impl IntoIterator<Item = OpId>, scope: Handle) -> Handles {
        let find = |op| {
            let name = self.name(op);
            (op, self.script.push(Transform::MatchTag(name.to_owned()), &[scope], [(name, Kind::Any)])[0])
        };
        ops.into_iter().map(find).collect()
    }

    fn clean_up(&mut self, patterns: &[Patterns]) {
        self.script.push(Transform::Patterns([&[Patterns::Canonicalize], patterns].concat()), &[self.function], []);
    }

    /// MLIR cannot follow a handle through the clean-up of an op with several results, so those are found again.
    fn clean_up_around<const N: usize>(&mut self, bodies: [&mut Handles; N]) {
        let mut lost = Vec::new();
        for (op, handle) in bodies.into_iter().flatten() {
            if !self.several_results.contains(op) {
                continue;
            }
            self.copies += 1;
            let tag = format!("{}_copy{}", self.name(*op), self.copies);
            self.script.push(Transform::Tag(tag.clone()), &[*handle], []);
            lost.push((tag, self.name(*op), handle));
        }
        self.clean_up(&[]);
        for (tag, name, handle) in lost {
            [*handle] = self.script.push(Transform::MatchTag(tag), &[self.function], [(name, Kind::Any)]);
        }
    }

    fn vectorize(&mut self, handle: Handle, masked: Option<&Vec<i64>>) {
        self.masks |= masked.is_some();
        self.script.push(Transform::Vectorize(masked.cloned()), &[handle], []);
    }

    fn nests(&mut self, nests: &[Nest], handles: &mut Handles) {
        for Nest { op, action } in nests {
            let (name, handle) = (self.name(*op), handles[op]);
            match action {
                Action::Loop(tiling) => self.tile(*op, handle, tiling),
                Action::PartialSums(sums) => self.partial_sums(*op, sums, handles),
                Action::Pack(pack) => self.pack(*op, pack, handles),
                Action::Interchange(order) => {
                    let [generic] = self.script.push(Transform::Generalize, &[handle], [(name, Kind::Any)]);
                    let [reordered] =
                        self.script.push(Transform::Interchange(order.clone()), &[generic], [(name, Kind::Any)]);
                    self.tag(*op, reordered);
                    handles.insert(*op, reordered);
                }
                Action::Vectorize { masked } => self.vectorize(handle, masked.as_ref()),
                Action::Select(sizes) => {
                    let [sizes] = self.script.push(Transform::Numbers(sizes.clone()), &[], [("sizes", Kind::Param)]);
                    self.script.push(Transform::Annotate(VECTOR_SIZES), &[handle, sizes], []);
                }
                Action::Isolate => {
                    let [result] = self.script.push(Transform::Result(0), &[handle], [("result", Kind::Value)]);
                    self.script.push(Transform::Promote, &[result], [("stored", Kind::Value)]);
                }
            }
        }
    }

    fn tile(&mut self, op: OpId, handle: Handle, tiling: &Loop) {
        let (name, threads) = (self.name(op), tiling.kind == LoopKind::Threads);
        let sizes: Vec<_> = tiling.sizes.iter().filter(|size| **size != 0).map(i64::to_string).collect();
        let how = if threads { "across threads, in tiles of" } else { "in steps of" };
        self.script.comment(format!("{name}: {} {how} {}.", tiling.label, sizes.join("x")));
        let loop_name = if threads { "threads".to_owned() } else { format!("{}_loop", tiling.label) };
        let results = [(name, Kind::Any), (&*loop_name, if threads { Kind::Any } else { Kind::For })];
        let sizes = tiling.sizes.clone();
        let transform = if tiling.fused.ops.is_empty() {
            Transform::Tile { sizes, threads }
        } else {
            Transform::Fuse { sizes, threads, sliced: tiling.fused.sliced }
        };
        let [tiled, outer] = self.script.push(transform, &[handle], results);
        self.bodies(op, tiled, outer, tiling);
    }

    /// Goes on inside the loop `outer`, which holds `tiled`.
    fn bodies(&mut self, op: OpId, tiled: Handle, outer: Handle, tiling: &Loop) {
        // Fusion leaves unused copies of the loops that it stopped at, with the tags in them.
        if !tiling.fused.ops.is_empty() {
            self.script.push(Transform::Dce, &[outer], []);
        }
        if tiling.fused.repeats {
            self.script.push(Transform::Cse, &[outer], []);
        }
        let Some(remainder) = &tiling.remainder else {
            self.mark(outer, tiling);
            let mut handles = self.find(tiling.fused.ops.iter().copied(), outer);
            handles.insert(op, tiled);
            return self.nests(&tiling.body, &mut handles);
        };
        let names = ["full", "rest"].map(|part| format!("{}_{part}", tiling.label));
        let parts = self.script.push(Transform::Peel, &[outer], [(&names[0], Kind::For), (&names[1], Kind::For)]);
        self.mark(parts[0], tiling);
        let [mut full, mut rest] = parts.map(|part| self.find(tiling.fused.ops.iter().copied().chain([op]), part));
        // This makes the sizes static on both sides.
        self.clean_up_around([&mut full, &mut rest]);
        self.nests(&tiling.body, &mut full);
        self.script.comment(format!("{}: the rest of {}.", self.name(op), tiling.label));
        self.nests(remainder, &mut rest);
    }

    /// Tags a loop for [`Writer::finish`]. A handle would not survive the clean-ups until then.
    fn mark(&mut self, outer: Handle, Loop { kind, prefetch, .. }: &Loop) {
        for name in &PREFETCH[..*prefetch as usize] {
            self.script.push(Transform::Flag(name), &[outer], []);
        }
        if *kind == LoopKind::Shared {
            self.shares = true;
            self.script.push(Transform::Tag(SHARED.to_owned()), &[outer], []);
        }
        if let LoopKind::Accumulate { unroll } = *kind {
            self.script.push(Transform::Tag(ACCUMULATES.to_owned()), &[outer], []);
            self.unrolls.insert(unroll);
            if unroll > 1 {
                self.script.push(Transform::Tag(format!("unroll{unroll}")), &[outer], []);
            }
        }
    }

    fn partial_sums(&mut self, op: OpId, sums: &PartialSums, handles: &Handles) {
        let PartialSums { over, partial, masked } = sums;
        let threads = over.kind == LoopKind::Threads;
        let (holder, kind) = if threads { ("thread", Kind::Any) } else { ("lane", Kind::For) };
        self.script.comment(format!("{}: {} in partial sums, one in each {holder}.", self.name(op), over.label));
        let (loop_name, count) = (format!("{}_loop", over.label), masked.len());
        let names = [vec!["start"; count], vec![self.name(*partial)], vec!["total"; count]].concat();
        let results: Vec<_> = names.into_iter().map(|name| (name, Kind::Any)).chain([(&*loop_name, kind)]).collect();
        let dim = over.sizes.iter().position(|size| *size != 0).expect("the loop has a step");
        let made = self.script.push_many(
            Transform::TileReduction { sizes: over.sizes.clone(), dim, threads },
            &[handles[&op]],
            &results,
        );
        let (tiled, outer) = (made[count], made[2 * count + 1]);
        self.tag(*partial, tiled);
        self.several_results.extend((count > 1).then_some(*partial));
        for (result, masked) in masked.iter().enumerate() {
            self.vectorize(made[result], masked.as_ref());
            self.vectorize(made[count + 1 + result], masked.as_ref());
        }
        for producer in over.fused.ops.iter().rev() {
            let results = [(self.name(*producer), Kind::Any), ("same_loop", Kind::Any)];
            self.script.push(Transform::FuseInto, &[handles[producer], outer], results);
        }
        self.bodies(*partial, tiled, outer, over);
    }

    fn pack(&mut self, op: OpId, pack: &Pack, handles: &mut Handles) {
        let name = self.name(op);
        self.packs = true;
        self.script.comment(format!("{name}: pack its inputs in the order in which they are read."));
        let [mut packed] = self.script.push(Transform::Pack(pack.sizes.clone()), &[handles[&op]], [(name, Kind::Any)]);
        for input in &pack.inputs {
            let [mut producer] =
                self.script.push(Transform::Producer(input.operand), &[packed], [("pack", Kind::Pack)]);
            if let Some(order) = &input.order {
                let results = [(name, Kind::Any), ("pack", Kind::Pack), ("no_unpack", Kind::Any)];
                [packed, producer, _] =
                    self.script.push(Transform::PackTranspose(order.clone()), &[producer, packed], results);
            }
            let transpose_name = input.transpose.map_or("identity", |transpose| self.name(transpose));
            let results = [("no_pad", Kind::Pad), ("expand", Kind::Expand), (transpose_name, Kind::Transpose)];
            let [_, _, transpose] = self.script.push(Transform::LowerPack, &[producer], results);
            if let Some(id) = input.transpose {
                self.tag(id, transpose);
                handles.insert(id, transpose);
            }
        }
        self.tag(op, packed);
        handles.insert(op, packed);
        self.clean_up(&[]);
    }

    /// Keeps accumulators and intermediate tiles in registers, and unrolls.
    fn finish(&mut self) {
        self.script.comment("Keep tiles in registers from one op to the next, and across reduction loops.".to_owned());
        let masks = if self.masks { &[Patterns::LowerMaskedTransfers][..] } else { &[] };
        self.clean_up(&[&[Patterns::FoldEmptyTensors], masks].concat());
        if self.shares && self.packs {
            let [loops] =
                self.script.push(Transform::MatchTag(SHARED.to_owned()), &[self.function], [("shared", Kind::Any)]);
            self.script.push(Transform::Licm, &[loops], []);
        }
        if self.unrolls.is_empty() {
            return;
        }
        self.script.push(Transform::Cse, &[self.function], []);
        let [loops] = self.script.push(
            Transform::MatchTag(ACCUMULATES.to_owned()),
            &[self.function],
            [("reductions", Kind::Any)],
        );
        self.script.push(Transform::Licm, &[loops], []);
        self.script.push(Transform::HoistSubsets, &[loops], []);
        if self.plan.on_buffers {
            self.clean_up(&[Patterns::FoldSubviews]);
            [self.function] = self.script.push(Transform::HoistTransfers, &[self.function], [("function", Kind::Any)]);
        }
        self.clean_up(&[]);
        for factor in std::mem::take(&mut self.unrolls).into_iter().filter(|factor| *factor > 1) {
            let [loops] = self.script.push(
                Transform::MatchTag(format!("unroll{factor}")),
                &[self.function],
                [("unrolled", Kind::Any)],
            );
            self.script.push(Transform::Unroll(factor), &[loops], []);
        }
    }
}
