//! A function as a list of nodes that read and write numbered tensors.

use super::body::{TensorId, Term, View};
use super::nest::Nest;
use sched_ir::{Attr, Op, Type, Value};

pub(super) struct Tensor {
    pub element: Type,
    /// How many elements it has.
    pub count: i64,
    /// Its value in the function, if it is an argument or the result of a [`Work::Foreign`].
    pub value: Option<Value>,
    /// Whether it depends on no argument.
    pub is_constant: bool,
}

/// A regular part of a tensor: on each axis, `sizes` elements that are `steps` apart, from `offsets` on.
#[derive(Clone)]
pub(super) struct Region {
    pub offsets: Vec<i64>,
    pub sizes: Vec<i64>,
    pub steps: Vec<i64>,
}

/// A tensor that is put together from others, as a pad or a concatenation is.
#[derive(Clone)]
pub(super) struct Assembly {
    /// What lies between the pieces. Without it, those elements are undefined.
    pub background: Option<Attr>,
    /// The pieces do not overlap.
    pub pieces: Vec<(TensorId, Region)>,
    pub result: View,
}

#[derive(Clone)]
pub(super) enum Work {
    Nest(Nest),
    Assembly(Assembly),
    Slice {
        source: View,
        region: Region,
        result: TensorId,
    },
    /// An op that stays as it is, with each value that it uses, and its results.
    Foreign {
        uses: Vec<(Value, TensorId)>,
        results: Vec<TensorId>,
    },
}

#[derive(Clone)]
pub(super) struct Node {
    pub work: Work,
    /// The op that it comes from.
    pub op: Op,
}

#[derive(Default)]
pub(super) struct Graph {
    pub tensors: Vec<Tensor>,
    /// Each comes after those whose results it uses. The last is the function's `return`.
    pub nodes: Vec<Node>,
}

impl Tensor {
    pub fn bytes(&self) -> i64 {
        self.count * i64::from(self.element.bits().unwrap_or(64).div_ceil(8))
    }
}

impl Region {
    pub fn dense(offsets: Vec<i64>, sizes: Vec<i64>) -> Region {
        Region { steps: vec![1; sizes.len()], offsets, sizes }
    }
}

impl Node {
    pub fn nest(&self) -> Option<&Nest> {
        if let Work::Nest(nest) = &self.work { Some(nest) } else { None }
    }

    /// The tensors that it uses, each once.
    pub fn inputs(&self) -> Vec<TensorId> {
        let of_term = |term: &Term| match term {
            Term::Read(access) => Some(access.view.tensor),
            Term::Captured(view) => Some(view.tensor),
            _ => None,
        };
        let mut inputs = match &self.work {
            Work::Nest(nest) => nest.body.terms.iter().filter_map(of_term).collect(),
            Work::Assembly(assembly) => assembly.pieces.iter().map(|(piece, _)| *piece).collect(),
            Work::Slice { source, .. } => vec![source.tensor],
            Work::Foreign { uses, .. } => uses.iter().map(|(_, tensor)| *tensor).collect(),
        };
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    pub fn results(&self) -> Vec<TensorId> {
        match &self.work {
            Work::Nest(nest) => nest.outputs.iter().map(|output| output.view.tensor).collect(),
            Work::Assembly(assembly) => vec![assembly.result.tensor],
            Work::Slice { result, .. } => vec![*result],
            Work::Foreign { results, .. } => results.clone(),
        }
    }
}

impl Graph {
    /// A new tensor with the elements of `like`, which is constant if that is.
    pub fn add_like(&mut self, like: TensorId, shape: Vec<i64>) -> View {
        self.tensors.push(Tensor { count: shape.iter().product(), value: None, ..self.tensors[like] });
        View { tensor: self.tensors.len() - 1, shape }
    }

    /// For each tensor, the position of the node that makes it.
    pub fn producers(&self) -> Vec<Option<usize>> {
        let mut producers = vec![None; self.tensors.len()];
        for (position, node) in self.nodes.iter().enumerate() {
            node.results().into_iter().for_each(|result| producers[result] = Some(position));
        }
        producers
    }

    /// For each tensor, the positions of the nodes that use it.
    pub fn users(&self) -> Vec<Vec<usize>> {
        let mut users = vec![Vec::new(); self.tensors.len()];
        for (position, node) in self.nodes.iter().enumerate() {
            node.inputs().into_iter().for_each(|input| users[input].push(position));
        }
        users
    }

    /// Drops the nodes and the outputs that nothing uses.
    pub fn drop_unused(&mut self) {
        let (mut is_used, mut kept) = (vec![false; self.tensors.len()], Vec::new());
        for mut node in std::mem::take(&mut self.nodes).into_iter().rev() {
            let is_foreign = matches!(node.work, Work::Foreign { .. });
            if !is_foreign && !node.results().iter().any(|result| is_used[*result]) {
                continue;
            }
            if let Work::Nest(nest) = &mut node.work {
                drop_unused_outputs(nest, &is_used);
            }
            node.inputs().into_iter().for_each(|input| is_used[input] = true);
            kept.push(node);
        }
        self.nodes.extend(kept.into_iter().rev());
    }
}

/// An output stays if it is used, or if one that stays reads its accumulator, as an index reads the maximum so far.
fn drop_unused_outputs(nest: &mut Nest, is_used: &[bool]) {
    let mut kept: Vec<_> = (0..nest.outputs.len()).filter(|at| is_used[nest.outputs[*at].view.tensor]).collect();
    let body = &mut nest.body;
    while kept.len() < nest.outputs.len() {
        let is_needed = body.needed_by(kept.iter().map(|output| body.yields[*output]));
        let lacking = body.terms.iter().zip(is_needed).find_map(|(term, is_needed)| match term {
            Term::Accumulator(output) if is_needed && !kept.contains(output) => Some(*output),
            _ => None,
        });
        let Some(output) = lacking else { break };
        kept.push(output);
    }
    if kept.len() == nest.outputs.len() {
        return;
    }
    nest.outputs = kept.iter().map(|output| nest.outputs[*output].clone()).collect();
    body.yields = kept.iter().map(|output| body.yields[*output]).collect();
    body.starts = kept.iter().map(|output| body.starts[*output]).collect();
    body.tidy();
    for term in &mut body.terms {
        if let Term::Accumulator(output) = term {
            *output = kept.iter().position(|other| other == output).expect("a needed accumulator stays");
        }
    }
    nest.simplify();
}
