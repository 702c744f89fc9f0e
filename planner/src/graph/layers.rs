//! Cuts a large function into layers, each of which is tuned as a payload of its own.
//!
//! A layer begins at each product with weights, and holds what follows from that directly. Pads, reshapes and all
//! else that is no structured op lie between layers. Constants, fills and slices are copied into each that uses them.

use super::{Graph, NodeId, Support, node_ops};
use sched_ir::{Attr, Block, Builder, Constants, Element, Extract, Op, Source, Value, ops};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap, HashSet};

/// The attribute of a layer's function. It says whether the layer shares no op with another.
pub const LAYER: &str = "sched.layer";
/// A function is cut if it has this many products with weights, or this many ops. With fewer, loops around several gain more.
const MANY_PRODUCTS: usize = 5;
const MANY_NODES: usize = 100;
/// The most ops in a layer.
const LARGEST: usize = 40;

/// A function as layers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layers {
    /// All of it.
    pub graph: Graph,
    /// Each comes after those whose results it needs.
    pub layers: Vec<Layer>,
    /// The distinct layers, each of which is tuned once.
    pub kinds: Vec<LayerKind>,
    /// The size of the weights that layers read in full.
    pub weight_bytes: usize,
}

/// A product with weights, and the ops that follow from it directly.
#[derive(Clone, Serialize, Deserialize)]
pub struct Layer {
    /// A position in [`Layers::kinds`].
    pub kind: usize,
    /// The name or the place of its main op.
    pub label: String,
    /// Its ops.
    pub nodes: BTreeSet<NodeId>,
    /// Those whose results it hands on.
    pub results: Vec<NodeId>,
}

/// What layers that differ only in their weights have in common.
#[derive(Clone, Serialize, Deserialize)]
pub struct LayerKind {
    /// The first of them.
    pub payload: Source,
    /// Its instructions on single elements.
    pub work: f64,
}

impl Layers {
    /// The layers of `function`, which `graph` describes, if it is large and all of its sizes are static.
    pub fn of(function: Op, graph: &Graph) -> Option<Layers> {
        sched_ir::load_dialects(&["ub"]);
        let (ops, body) = (node_ops(function), function.body().filter(|_| function.blocks().len() == 1)?);
        let mut cutter = Cutter {
            graph,
            ids: ops.iter().copied().zip(0..).collect(),
            constants: Constants::of(function),
            members: Vec::new(),
            home: HashMap::new(),
            behind: HashMap::new(),
        };
        let products = ops.iter().filter(|op| cutter.is_member(**op) && cutter.begins_layer(**op)).count();
        let dead = sched_ir::unneeded_ops(function);
        let live = || body.ops().into_iter().filter(|op| !dead.contains(op));
        let values = || live().flat_map(Op::results).chain(body.args());
        let is_plain = |value: Value| match value.ty() {
            ty if ty.is_tensor() => ty.static_shape().is_some() && Element::of(ty).is_some(),
            ty => value.constant().is_some() || (ty == ty.element() && Element::of(ty).is_some()),
        };
        ((products >= MANY_PRODUCTS || ops.len() >= MANY_NODES) && values().all(is_plain)).then_some(())?;
        body.ops().into_iter().for_each(|op| cutter.place(op));
        body.ops().into_iter().rev().for_each(|op| cutter.join_users(op));

        let mut model = Layers { graph: graph.clone(), layers: Vec::new(), kinds: Vec::new(), weight_bytes: 0 };
        let (mut kinds, mut weights) = (HashMap::new(), HashSet::new());
        for members in cutter.in_order().into_iter().map(|layer| &cutter.members[layer]) {
            let (outline, copied) = cutter.extract(members, false);
            let kind = *kinds.entry(outline.text().to_owned()).or_insert_with(|| {
                let operations = members.iter().filter_map(|op| Some(graph.nodes[*cutter.ids.get(op)?].work()));
                model.kinds.push(LayerKind { payload: cutter.extract(members, true).0, work: operations.sum() });
                model.kinds.len() - 1
            });
            weights.extend(copied.iter().flat_map(|op| op.results()).filter(|value| value.weights().is_some()));
            let work = |op: &&Op| graph.nodes[cutter.ids[*op]].work() as u64;
            let main = *members.iter().rev().max_by_key(work)?;
            let place = || main.place().map(|place| format!("line {}", place.line));
            let label =
                main.label().map(str::to_owned).or_else(place).unwrap_or_else(|| main.name().as_str().to_owned());
            let nodes = copied.iter().filter_map(|op| cutter.ids.get(op).copied()).collect();
            let is_result = |op: &&Op| op.results().into_iter().any(|result| leaves(result, &copied, body));
            let results = members.iter().filter(is_result).map(|op| cutter.ids[op]).collect();
            model.layers.push(Layer { kind, label, nodes, results });
        }
        model.weight_bytes = weights.into_iter().filter_map(Value::weights).map(<[u8]>::len).sum();
        (model.layers.len() > 1).then_some(model)
    }

    /// The layers of one kind.
    pub fn copies(&self, kind: usize) -> impl Iterator<Item = &Layer> {
        self.layers.iter().filter(move |layer| layer.kind == kind)
    }
}

struct Cutter<'a> {
    graph: &'a Graph,
    ids: HashMap<Op, NodeId>,
    constants: Constants,
    /// The ops of each layer.
    members: Vec<Vec<Op>>,
    home: HashMap<Op, usize>,
    /// For each op, the nearest members of layers that it depends on.
    behind: HashMap<Op, Vec<Op>>,
}

impl Cutter<'_> {
    /// Whether an op costs nothing at run time, or so little that each user may have its own.
    fn is_free(&self, op: Op) -> bool {
        let is_small = |value: Value| !value.ty().is_tensor() && value.constant().is_some();
        let is_broadcast = |value: Value| value.def().is_some_and(|def| def.is(ops::TENSOR_EMPTY)) || is_small(value);
        matches!(op.name(), ops::ARITH_CONSTANT | ops::TENSOR_EMPTY)
            || (op.is(ops::LINALG_FILL) && op.operands().into_iter().all(is_broadcast))
            || op.results().first().is_some_and(|result| self.constants.origin(*result).is_some())
    }

    fn is_member(&self, op: Op) -> bool {
        let node = self.ids.get(&op).map(|id| &self.graph.nodes[*id]);
        // A result must be made somewhere, even if it is constant.
        node.is_some_and(|node| {
            node.support > Support::None && node.padding.is_none() && (node.escapes || !self.is_free(op))
        })
    }

    /// Whether an op is a product with an input that no op computes.
    fn begins_layer(&self, op: Op) -> bool {
        let is_given = |value: &Value| {
            let mut views = std::iter::successors(value.def(), |op| {
                op.operands().first().filter(|_| op.dialect() == "tensor")?.def()
            });
            views.all(|op| op.dialect() == "tensor" || self.is_free(op))
        };
        self.graph.nodes[self.ids[&op]].multiplies && op.operands()[..2].iter().any(is_given)
    }

    /// The members whose results an op reads as they are, or in slices.
    fn producers(&self, op: Op) -> impl Iterator<Item = Op> {
        let whole = |value: Value| {
            std::iter::successors(value.def(), |op| op.is(ops::TENSOR_EXTRACT_SLICE).then(|| op.operand(0).def())?)
                .last()
        };
        op.operands().into_iter().filter_map(whole).filter(|producer| self.home.contains_key(producer))
    }

    /// The other layers that these ops need, directly or not.
    fn needed_by(&self, ops: &[Op], found: &mut Vec<usize>, seen: &mut HashSet<usize>) {
        for layer in ops.iter().flat_map(|op| &self.behind[op]).map(|member| self.home[member]) {
            if seen.insert(layer) {
                self.needed_by(&self.members[layer], found, seen);
                found.push(layer);
            }
        }
    }

    /// Whether one of `others` needs `layer`, which may then not need them.
    fn is_behind(&self, layer: usize, others: impl Iterator<Item = usize>) -> bool {
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for other in others.filter(|other| *other != layer) {
            self.needed_by(&self.members[other], &mut found, &mut seen);
        }
        found.contains(&layer)
    }

    /// Puts an op into the layer of its largest and latest producer, or into a new one.
    fn place(&mut self, op: Op) {
        let nearest = |def: Op| if self.home.contains_key(&def) { vec![def] } else { self.behind[&def].clone() };
        let mut behind: Vec<_> = op.captures().into_iter().filter_map(Value::def).flat_map(nearest).collect();
        let mut seen = HashSet::new();
        behind.retain(|member| seen.insert(*member));
        if self.is_member(op) {
            let has_room = |layer: &usize| {
                self.members[*layer].len() < LARGEST
                    && !self.is_behind(*layer, behind.iter().map(|member| self.home[member]))
            };
            let size = |producer: Op| producer.result(0).ty().shape().into_iter().flatten().product::<i64>();
            let direct: BTreeSet<_> =
                self.producers(op).map(|producer| (size(producer), self.home[&producer])).collect();
            let layer =
                direct.into_iter().rev().map(|(_, layer)| layer).filter(|_| !self.begins_layer(op)).find(has_room);
            let layer = layer.unwrap_or(self.members.len());
            self.members.resize(self.members.len().max(layer + 1), Vec::new());
            self.members[layer].push(op);
            self.home.insert(op, layer);
        }
        self.behind.insert(op, behind);
    }

    /// Merges the layer that ends in `op` into the one that reads it, if it has no reduction and no other reader.
    fn join_users(&mut self, op: Op) {
        let Some(own) = self.home.get(&op).copied().filter(|own| self.members[*own].last() == Some(&op)) else {
            return;
        };
        let users = self.members[own].iter().flat_map(|member| member.results()).flat_map(Value::users);
        let readers: BTreeSet<_> =
            users.map(|user| self.home.get(&user).copied()).filter(|layer| *layer != Some(own)).collect();
        let is_light = self.members[own].iter().all(|member| !self.graph.nodes[self.ids[member]].is_reduction());
        let [Some(reader)] = Vec::from_iter(readers)[..] else { return };
        // A product reads its input many times, so there is nothing to fuse.
        let is_fusable = op.results().into_iter().flat_map(Value::users).all(|user| !self.begins_layer(user));
        if is_light && is_fusable && self.members[own].len() + self.members[reader].len() <= LARGEST {
            let moved = std::mem::take(&mut self.members[own]);
            self.home.extend(moved.iter().map(|member| (*member, reader)));
            self.members[reader].extend(moved);
            self.members[reader].sort_by_key(|member| self.ids[member]);
        }
    }

    /// The layers, each after those that it needs.
    fn in_order(&self) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        for layer in (0..self.members.len()).filter(|layer| !self.members[*layer].is_empty()) {
            if seen.insert(layer) {
                self.needed_by(&self.members[layer], &mut order, &mut seen);
                order.push(layer);
            }
        }
        order
    }

    /// A payload that computes `members`, and the ops that it has copies of. Weights may be left out.
    fn extract(&self, members: &[Op], with_weights: bool) -> (Source, HashSet<Op>) {
        let (mut wanted, mut pending) = (HashSet::<Op>::from_iter(members.iter().copied()), members.to_vec());
        while let Some(op) = pending.pop() {
            // A table that is only looked into may be large, and its values do not matter.
            let is_table = |value: &Value| value.ty().is_tensor() && !op.operands().contains(value);
            let feeders = op.captures().into_iter().filter(|value| !is_table(value)).filter_map(Value::def);
            let is_copied = |feeder: &Op| {
                !self.home.contains_key(feeder) && (self.is_free(*feeder) || feeder.is(ops::TENSOR_EXTRACT_SLICE))
            };
            pending.extend(feeders.filter(|feeder| is_copied(feeder) && wanted.insert(*feeder)));
        }
        let mut nodes: Vec<_> = wanted.iter().copied().filter(|op| self.ids.contains_key(op)).collect();
        nodes.sort_by_key(|op| self.ids[op]);
        let mut copier = Copier { extract: Extract::new("layer"), wanted: &wanted, with_weights };
        nodes.iter().for_each(|op| copier.copy(*op));
        let block = members[0].block().expect("it stands in the function");
        let leaves = |value: &Value| leaves(*value, &wanted, block);
        let results = members.iter().flat_map(|member| member.results()).filter(leaves);
        let results: Vec<_> = results.map(|result| copier.extract.values[&result]).collect();
        let is_private =
            nodes.iter().filter(|op| !members.contains(op)).flat_map(|op| op.results()).all(|value| !leaves(&value));
        copier.extract.function.set_attr(LAYER, Attr::parse(&is_private.to_string()));
        (Source::new("layer.mlir", copier.extract.finish(&results).to_string()), wanted)
    }
}

/// Whether an op that is not among `inside` uses `value`, or a slice of it.
fn leaves(value: Value, inside: &HashSet<Op>, block: Block) -> bool {
    let mut users = value.users().into_iter().filter_map(|user| user.ancestor_in(block));
    users.any(|user| {
        !inside.contains(&user) || (user.is(ops::TENSOR_EXTRACT_SLICE) && leaves(user.result(0), inside, block))
    })
}

struct Copier<'a> {
    extract: Extract,
    wanted: &'a HashSet<Op>,
    with_weights: bool,
}

impl Copier<'_> {
    fn copy(&mut self, op: Op) {
        for value in op.captures() {
            match value.def().filter(|def| self.wanted.contains(def)) {
                _ if self.extract.values.contains_key(&value) => {}
                Some(_) if value.weights().is_some() && !self.with_weights => {
                    let stand_in = Builder::at_end(self.extract.body()).poison(value.ty());
                    self.extract.values.insert(value, stand_in);
                }
                Some(def) => self.copy(def),
                None => self.extract.argument(value),
            }
        }
        if op.results().iter().all(|result| !self.extract.values.contains_key(result)) {
            self.extract.copy(op, Builder::at_end(self.extract.body()));
        }
    }
}
