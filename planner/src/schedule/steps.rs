//! The transform ops that carry out a plan.
//!
//! Fusion and peeling copy ops without giving handles to the copies. So each op is tagged with its name
//! first, and found again by that tag in the loop that it has moved to.

use super::plan::{Action, Loop, LoopKind, Nest, OpId, Pack, PartialSums, Plan};
use super::prologue::{isolate, normalize};
use super::script::{self, Handle, HandleType, Patterns, Script, Sequence, Transform};
use crate::graph::Composite;
use sched_ir::{PREFETCH, VECTOR_SIZES, ops};
use std::collections::{BTreeMap, BTreeSet};

/// The tag of loops whose accumulators are kept in registers.
const ACCUMULATES: &str = "accumulates";

/// The tag of loops that several nests share.
const SHARED: &str = "shared";

/// The plan as an MLIR file, whose module has these string attributes.
pub fn print(plan: &Plan, attributes: &[(&str, String)]) -> String {
    script::print(&[Sequence::main(script_of(plan))], attributes)
}

/// Plans as one file, each for products of the sizes up to some number. Its entry point applies the last.
pub fn print_each(plans: &[(i64, &Plan)], attributes: &[(&str, String)]) -> String {
    let sequence = |(most, plan): &(i64, &Plan)| Sequence {
        name: format!("up_to_{most}"),
        up_to: Some(*most),
        script: script_of(plan),
    };
    let (mut sequences, mut main) = (Vec::from_iter(plans.iter().map(sequence)), Script::new());
    main.comment("Each sequence is right at every size. This one suits the largest.".to_owned());
    main.push(Transform::Include(sequences.last().expect("there is a plan").name.clone()), &[Script::ROOT], []);
    sequences.push(Sequence::main(main));
    script::print(&sequences, attributes)
}

fn script_of(plan: &Plan) -> Script {
    let mut script = Script::new();
    let function = normalize(&mut script, &plan.function, &plan.composites);
    if plan.nests.is_empty() && plan.layers.is_empty() {
        return script;
    }
    let mut handles = Handles::new();
    let (pads, structured): (Vec<_>, Vec<_>) = (0..plan.node_count).partition(|op| plan.pads.contains(op));
    for (ops, matcher) in
        [(structured, Transform::MatchStructured), (pads, Transform::MatchName(ops::TENSOR_PAD.to_string()))]
    {
        if !ops.is_empty() {
            let [all] = script.push(matcher, &[function], [("ops", HandleType::Any)]);
            let names: Vec<_> = ops.iter().map(|op| (plan.names[*op].as_str(), HandleType::Any)).collect();
            handles.extend(ops.into_iter().zip(script.push_many(Transform::SplitHandle, &[all], &names)));
        }
    }
    if !plan.layers.is_empty() {
        let [pads] =
            script.push(Transform::MatchName(ops::TENSOR_PAD.to_string()), &[function], [("pads", HandleType::Any)]);
        script.push(Transform::ToDestinationStyle, &[pads], [("padded", HandleType::Any)]);
    }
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
    // MLIR cleans up only whole functions. So the layers advance side by side, and share each clean-up.
    let mut layer = |nests: &Vec<Nest>| {
        let start = writer.script.end();
        writer.nests(nests, &mut handles);
        start
    };
    let starts: Vec<_> = plan.layers.iter().map(&mut layer).collect();
    writer.script.interleave(&starts, function);
    writer.finish();
    if plan.composites.iter().any(|composite| matches!(composite, Composite::Winograd(_))) {
        writer
            .script
            .comment("Vectorize Winograd's transforms. Stock mlir-opt needs sched's plugin for this.".to_owned());
        writer.script.push(
            Transform::Pass(sched_ir::WINOGRAD_PASS, Vec::new()),
            &[function],
            [("function", HandleType::Any)],
        );
    }
    writer.script
}

/// The handle to each op, in one loop body.
type Handles = BTreeMap<OpId, Handle>;

type Tags = BTreeMap<OpId, String>;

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

    /// Gives one copy of an op a tag that no other has.
    fn tag_apart(&mut self, op: OpId, handle: Handle) -> String {
        self.copies += 1;
        let tag = format!("{}_copy{}", self.name(op), self.copies);
        self.script.push(Transform::Tag(tag.clone()), &[handle], []);
        tag
    }

    /// Finds ops by their names, or by their tags in `apart`.
    fn find(&mut self, ops: impl IntoIterator<Item = OpId>, apart: &Tags, scope: Handle) -> Handles {
        let find = |op| {
            let name = self.name(op);
            let tag = apart.get(&op).map_or(name, String::as_str);
            (op, self.script.push(Transform::MatchTag(tag.to_owned()), &[scope], [(name, HandleType::Any)])[0])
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
            lost.push((self.tag_apart(*op, *handle), self.name(*op), handle));
        }
        self.clean_up(&[]);
        for (tag, name, handle) in lost {
            [*handle] = self.script.push(Transform::MatchTag(tag), &[self.function], [(name, HandleType::Any)]);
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
                Action::Loop(tiling) => self.tile(*op, handles, tiling),
                Action::PartialSums(sums) => self.partial_sums(*op, sums, handles),
                Action::Pack(pack) => self.pack(*op, pack, handles),
                Action::Interchange(order) => {
                    let [generic] = self.script.push(Transform::Generalize, &[handle], [(name, HandleType::Any)]);
                    let [reordered] =
                        self.script.push(Transform::Interchange(order.clone()), &[generic], [(name, HandleType::Any)]);
                    self.tag(*op, reordered);
                    handles.insert(*op, reordered);
                }
                Action::Vectorize { masked } => self.vectorize(handle, masked.as_ref()),
                Action::Select(sizes) => {
                    let [sizes] =
                        self.script.push(Transform::Numbers(sizes.clone()), &[], [("sizes", HandleType::Param)]);
                    self.script.push(Transform::Annotate(VECTOR_SIZES), &[handle, sizes], []);
                }
                Action::Unpad => {
                    self.script.push(Transform::ToDestinationStyle, &[handle], [(name, HandleType::Any)]);
                }
                Action::Isolate(result) => isolate(&mut self.script, handle, *result),
            }
        }
    }

    fn tile(&mut self, op: OpId, handles: &Handles, tiling: &Loop) {
        let (name, threads) = (self.name(op), tiling.kind == LoopKind::Threads);
        let sizes: Vec<_> = tiling.sizes.iter().filter(|size| **size != 0).map(i64::to_string).collect();
        let how = if threads { "across threads, in tiles of" } else { "in steps of" };
        self.script.comment(format!("{name}: {} {how} {}.", tiling.label, sizes.join("x")));
        let loop_name = if threads { "threads".to_owned() } else { format!("{}_loop", tiling.label) };
        let made = (&*loop_name, if threads { HandleType::Any } else { HandleType::For });
        let tile = |writer: &mut Self, op: OpId, sizes: &[i64]| {
            let transform = match tiling.fused.ops.is_empty() {
                true => Transform::Tile { sizes: sizes.to_vec(), threads },
                false => Transform::Fuse { sizes: sizes.to_vec(), threads, sliced: tiling.fused.sliced },
            };
            writer.script.push(transform, &[handles[&op]], [(writer.name(op), HandleType::Any), made])
        };
        if tiling.siblings.is_empty() && !self.takes_pads(tiling) {
            let [tiled, outer] = tile(self, op, &tiling.sizes);
            return self.bodies(op, Some(tiled), &Tags::new(), outer, tiling);
        }
        let (mut apart, mut loops) = (Tags::new(), Handles::new());
        for (root, sizes) in tiling.siblings.iter().map(|(root, sizes)| (*root, sizes)).chain([(op, &tiling.sizes)]) {
            let [tiled, outer] = tile(self, root, sizes);
            apart.insert(root, self.tag_apart(root, tiled));
            loops.insert(root, outer);
        }
        // Loops merge only if their bounds are the same values, and nothing between them uses the first.
        if loops.len() > 1 && !threads {
            self.script.push(Transform::Patterns(vec![Patterns::ResolveSizes]), &[self.function], []);
        }
        if loops.len() > 1 {
            self.script.push(Transform::Dce, &[self.function], []);
            self.script.push(Transform::Cse, &[self.function], []);
        }
        let merge = |first, second| self.script.push(Transform::FuseSibling, &[first, second], [made])[0];
        let outer = loops.into_values().reduce(merge).expect("the op has a loop");
        self.bodies(op, None, &apart, outer, tiling);
    }

    fn takes_pads(&self, tiling: &Loop) -> bool {
        tiling.fused.ops.iter().any(|op| self.plan.pads.contains(op))
    }

    /// Goes on inside the loop `outer`, in which `op` is `tiled`, or else is among those that are tagged `apart`.
    fn bodies(&mut self, op: OpId, tiled: Option<Handle>, apart: &Tags, outer: Handle, tiling: &Loop) {
        // Fusion leaves unused copies of the loops that it stopped at, with the tags in them.
        if !tiling.fused.ops.is_empty() {
            self.script.push(Transform::Dce, &[outer], []);
        }
        if self.takes_pads(tiling) {
            self.script.comment("No tile of a pad lies wholly in its border.".to_owned());
            let pads = tiling.fused.ops.iter().copied().filter(|op| self.plan.pads.contains(op));
            for pad in self.find(pads, apart, outer).into_values() {
                let [guard] =
                    self.script.push(Transform::Enclosing(ops::SCF_IF.as_str()), &[pad], [("guard", HandleType::Any)]);
                self.script.push(Transform::TakeElseBranch, &[guard], []);
            }
            self.script.push(Transform::Patterns(vec![Patterns::Canonicalize]), &[outer], []);
        }
        if tiling.fused.repeats && self.plan.is_dynamic {
            // Copies of an op merge only once their sizes are the same values.
            self.script.push(Transform::Patterns(vec![Patterns::ResolveSizes]), &[self.function], []);
            self.script.push(Transform::Cse, &[self.function], []);
        } else if tiling.fused.repeats || !tiling.siblings.is_empty() {
            self.script.push(Transform::Cse, &[outer], []);
        }
        let inside = || tiling.fused.ops.iter().copied().chain([op]);
        let Some(remainder) = &tiling.remainder else {
            self.mark(outer, tiling);
            let mut handles = self.find(inside(), apart, outer);
            handles.extend(tiled.map(|tiled| (op, tiled)));
            return self.nests(&tiling.body, &mut handles);
        };
        let names = ["full", "rest"].map(|part| format!("{}_{part}", tiling.label));
        let parts =
            self.script.push(Transform::Peel, &[outer], [(&names[0], HandleType::For), (&names[1], HandleType::For)]);
        self.mark(parts[0], tiling);
        let [mut full, mut rest] = parts.map(|part| self.find(inside(), apart, part));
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
        let (holder, kind) = if threads { ("thread", HandleType::Any) } else { ("lane", HandleType::For) };
        self.script.comment(format!("{}: {} in partial sums, one in each {holder}.", self.name(op), over.label));
        let (loop_name, count) = (format!("{}_loop", over.label), masked.len());
        let names = [vec!["start"; count], vec![self.name(*partial)], vec!["total"; count]].concat();
        let results: Vec<_> =
            names.into_iter().map(|name| (name, HandleType::Any)).chain([(&*loop_name, kind)]).collect();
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
            let results = [(self.name(*producer), HandleType::Any), ("same_loop", HandleType::Any)];
            self.script.push(Transform::FuseInto, &[handles[producer], outer], results);
        }
        self.bodies(*partial, Some(tiled), &Tags::new(), outer, over);
    }

    fn pack(&mut self, op: OpId, pack: &Pack, handles: &mut Handles) {
        let name = self.name(op);
        self.packs = true;
        self.script.comment(format!("{name}: pack its inputs in the order in which they are read."));
        let [mut packed] =
            self.script.push(Transform::Pack(pack.sizes.clone()), &[handles[&op]], [(name, HandleType::Any)]);
        for input in &pack.inputs {
            let [mut producer] =
                self.script.push(Transform::Producer(input.operand), &[packed], [("pack", HandleType::Pack)]);
            if let Some(order) = &input.order {
                let results = [(name, HandleType::Any), ("pack", HandleType::Pack), ("no_unpack", HandleType::Any)];
                [packed, producer, _] =
                    self.script.push(Transform::PackTranspose(order.clone()), &[producer, packed], results);
            }
            let transpose_name = input.transpose.map_or("identity", |transpose| self.name(transpose));
            let results =
                [("no_pad", HandleType::Pad), ("expand", HandleType::Expand), (transpose_name, HandleType::Transpose)];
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
            let [loops] = self.script.push(
                Transform::MatchTag(SHARED.to_owned()),
                &[self.function],
                [("shared", HandleType::Any)],
            );
            self.script.push(Transform::Licm, &[loops], []);
        }
        if self.unrolls.is_empty() {
            return;
        }
        self.script.push(Transform::Cse, &[self.function], []);
        let [loops] = self.script.push(
            Transform::MatchTag(ACCUMULATES.to_owned()),
            &[self.function],
            [("reductions", HandleType::Any)],
        );
        self.script.push(Transform::Licm, &[loops], []);
        self.script.push(Transform::HoistSubsets, &[loops], []);
        if self.plan.hoists_transfers {
            self.clean_up(&[Patterns::FoldSubviews]);
            [self.function] =
                self.script.push(Transform::HoistTransfers, &[self.function], [("function", HandleType::Any)]);
        }
        self.clean_up(&[]);
        for factor in std::mem::take(&mut self.unrolls).into_iter().filter(|factor| *factor > 1) {
            let [loops] = self.script.push(
                Transform::MatchTag(format!("unroll{factor}")),
                &[self.function],
                [("unrolled", HandleType::Any)],
            );
            self.script.push(Transform::Unroll(factor), &[loops], []);
        }
    }
}
