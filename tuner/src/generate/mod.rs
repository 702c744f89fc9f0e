//! The search space: builds a plan from a graph, the machine and a set of choices.
//!
//! `groups` cuts the graph into groups, each a reduction with the elementwise ops around it, or
//! elementwise ops alone. For each, `tiles` ranks register tiles by a model of the core, `loops` decides
//! on the loops around the tile, and `nest` writes those down, with what happens at their edges.
//!
//! Every open decision goes through a [`Chooser`], with its options best first. So the empty set of
//! choices gives the model's first choice, and changing one choice gives a neighbour.

mod choices;
mod groups;
mod loops;
mod nest;
mod tiles;

pub use choices::{Choices, Decision};

use crate::graph::Graph;
use crate::schedule::plan::Plan;
use choices::Chooser;
use sched_backend::Target;

/// The schedules of one payload on one machine.
pub struct Space {
    pub graph: Graph,
    pub target: Target,
    pub threads: usize,
}

/// One point of a [`Space`].
pub struct Candidate {
    /// Every decision that was made on the way, with its options.
    pub decisions: Vec<Decision>,
    pub plan: Plan,
}

impl Space {
    /// The candidate with these choices. A choice that is missing, or no longer an option, is the model's.
    pub fn candidate(&self, choices: &Choices) -> Candidate {
        let mut chooser = Chooser::new(choices);
        let mut plan = self.empty_plan();
        for group in groups::partition(&self.graph) {
            let nests = nest::build(self, &group, &mut chooser, &mut plan.names);
            plan.nests.extend(nests);
        }
        Candidate { decisions: chooser.finish(), plan }
    }

    /// The plan that leaves the payload as it is.
    pub fn empty_plan(&self) -> Plan {
        let names: Vec<_> = self.graph.nodes.iter().map(|node| node.name.clone()).collect();
        let on_buffers = self.graph.nodes.iter().any(|node| node.on_buffers);
        Plan { on_buffers, node_count: names.len(), names, function: self.graph.function.clone(), nests: Vec::new() }
    }
}
