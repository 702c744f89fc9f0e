//! The generator: builds a plan from a graph, the machine and a set of choices.
//!
//! `groups` cuts the graph into groups that share a register tile, and `clusters` gives several groups common
//! outer loops, whose sizes `cuts` picks. For each group, `tiles` ranks register tiles by a model of the core, `loops`,
//! `layout` and `threads` decide on the loops around the tile, and `nest` writes those down, with their edges.
//!
//! Every open decision goes through a [`Chooser`], with its options best first. So the empty set of
//! choices gives the model's first choice, and changing one choice gives a neighbour.

mod choices;
mod clusters;
mod cuts;
mod groups;
mod layout;
mod loops;
mod nest;
mod pack;
mod site;
mod threads;
mod tiles;

pub use choices::{Choices, Chooser, Decision, numbers_in};

use crate::graph::{Access, Graph, Length, Node, NodeId};
use crate::schedule::plan::Plan;
use clusters::Scope;
use groups::Group;
use sched_ir::Technique;
use sched_machine::Target;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use tiles::{Tile, TileModel};

/// An op, and the loops that its tiles hold whole.
type TileQuery = (Node, Vec<usize>);
type LabelledTiles = Rc<[(String, Tile)]>;

/// The schedules of one payload on one machine.
pub struct Generator {
    /// The payload.
    pub graph: Graph,
    /// The machine and the numerics.
    pub target: Target,
    /// How many threads a kernel may use.
    pub threads: usize,
    /// What it does without, to show what that is worth. Without tiling, a tile is a single vector.
    pub forgoes: Option<Technique>,
    ranked: RefCell<HashMap<TileQuery, LabelledTiles>>,
}

impl Generator {
    /// A generator that may use every technique.
    pub fn new(graph: Graph, target: Target, threads: usize) -> Generator {
        // The threads share the parts, so each part gets one.
        let threads = if graph.parts.is_some() { 1 } else { threads };
        Generator { graph, target, threads, forgoes: None, ranked: RefCell::default() }
    }

    fn may(&self, technique: Technique) -> bool {
        self.forgoes != Some(technique)
    }

    /// How many elements of an operand fill a register.
    fn lanes(&self, access: &Access) -> i64 {
        self.target.cpu.lanes(access.element.bytes(), access.element.epsilon().is_some()) as i64
    }

    /// Whether the arguments that these ops read, and what the last one writes, cannot stay in a core's caches.
    fn overflows_cache(&self, ops: impl Iterator<Item = NodeId>) -> bool {
        let nodes: Vec<_> = ops.map(|id| &self.graph.nodes[id]).collect();
        let read =
            nodes.iter().flat_map(|node| &node.inputs).filter(|input| input.source.is_none() || input.is_constant);
        let bytes = |access: &Access| access.shape.iter().product::<i64>() as u64 * access.element.bytes() as u64;
        read.chain(nodes.last().and_then(|node| node.outputs.first())).map(bytes).sum::<u64>()
            > self.target.cpu.l2_bytes * 3 / 4
    }

    /// [`TileModel::ranked_tiles`] with their labels. Every candidate asks for them.
    fn ranked_tiles(&self, node: &Node, unrolled: &[usize]) -> LabelledTiles {
        let labelled = |tile| (loops::describe_tile(node, &tile), tile);
        let rank = || TileModel::new(self, node).ranked_tiles(unrolled).into_iter().map(labelled).collect();
        self.ranked.borrow_mut().entry((node.clone(), unrolled.to_vec())).or_insert_with(rank).clone()
    }

    /// The plan that follows from the chooser's answers.
    pub fn plan(&self, chooser: &mut Chooser) -> Plan {
        let (mut plan, together) = (self.empty_plan(), self.results_together(chooser));
        let groups = match self.may(Technique::Fuse) {
            true => groups::partition(&self.graph, together, chooser),
            false => self.graph.nodes.iter().enumerate().map(|(id, node)| Group::alone(node, id)).collect(),
        };
        plan.nests = Scope::whole(self, groups, together).build(self, chooser, &mut plan.names);
        plan
    }

    /// Whether several results may share loops.
    fn results_together(&self, chooser: &mut Chooser) -> bool {
        let nodes = &self.graph.nodes;
        let pays = self.threads > 1 || self.overflows_cache(0..nodes.len());
        let label = |together: &bool| if *together { "together" } else { "apart" }.to_owned();
        !self.graph.is_layer
            && nodes.iter().filter(|node| node.is_returned).count() > 1
            && chooser.pick("function.results".to_owned(), [pays, !pays], label)
    }

    /// The plan that leaves the payload as it is.
    pub fn empty_plan(&self) -> Plan {
        let names: Vec<_> = self.graph.nodes.iter().map(|node| node.name.clone()).collect();
        let on_buffers = self.graph.nodes.iter().any(|node| node.on_buffers);
        let several_results = (0..names.len()).filter(|op| self.graph.nodes[*op].outputs.len() > 1).collect();
        Plan {
            composites: self.graph.composites.clone(),
            // MLIR's patterns never come to rest on a vector that is read from a reshaped buffer.
            hoists_transfers: on_buffers && !self.graph.reshapes_buffers,
            is_dynamic: self.graph.nodes.iter().flat_map(|node| &node.lengths).any(|length| *length != Length::Static),
            several_results,
            pads: (0..names.len()).filter(|op| self.graph.nodes[*op].padding.is_some()).collect(),
            node_count: names.len(),
            names,
            function: self.graph.function.clone(),
            ..Plan::default()
        }
    }
}
