//! Turns a graph back into ops, which replace those of the function.
//!
//! `tensors` makes the ops that move or view tensors, and `generic` the `linalg.generic` of a nest.

mod generic;
mod tensors;

use super::body::{TensorId, View};
use super::graph::{Assembly, Graph, Node, Work};
use super::parts::Parts;
use crate::make::assign;
use rustc_hash::{FxHashMap, FxHashSet};
use sched_ir::{Attr, Builder, Mixed, Op, PARTS, Type, Value, ops};
use tensors::{empty, extract, insert, pad, reshape, without_units};

pub(super) fn write(function: Op, graph: &Graph, parts: Option<&Parts>) {
    let old_ops = function.body_ops();
    // All goes before this marker, which stands after the old ops.
    let marker = Builder::before(*old_ops.last().expect("a function returns")).index(0).def().expect("it is a result");
    let mut writer = Writer {
        graph,
        users: graph.users(),
        marker,
        builder: Builder::before(marker),
        values: graph.tensors.iter().map(|tensor| tensor.value).collect(),
        unfinished: FxHashMap::default(),
        destinations: FxHashMap::default(),
        open_loop: None,
    };
    let inside = parts.map_or(0..0, |parts| parts.nodes.clone());
    (0..inside.start).for_each(|position| writer.node(position));
    parts.into_iter().for_each(|parts| writer.loop_over(parts));
    (inside.end..graph.nodes.len()).for_each(|position| writer.node(position));

    marker.erase();
    let is_foreign = |node: &&Node| matches!(node.work, Work::Foreign { .. });
    let kept: FxHashSet<_> = graph.nodes.iter().filter(is_foreign).map(|node| node.op).collect();
    old_ops.into_iter().rev().filter(|op| !kept.contains(op)).for_each(Op::erase);
}

struct Writer<'a> {
    graph: &'a Graph,
    users: Vec<Vec<usize>>,
    marker: Op,
    builder: Builder,
    /// Each tensor that has been made, in any shape.
    values: Vec<Option<Value>>,
    /// The assemblies that some pieces have been written into, by their result, with those pieces.
    unfinished: FxHashMap<TensorId, (Value, Vec<TensorId>)>,
    /// Where the results of the loop over parts are to be computed.
    destinations: FxHashMap<TensorId, Value>,
    /// The loop over parts and its variable, while its body is written.
    open_loop: Option<(&'a Parts, Op, Value)>,
}

impl<'a> Writer<'a> {
    fn view(&mut self, view: &View) -> Value {
        if let Some(value) = self.values[view.tensor] {
            return if value.ty().is_tensor() { reshape(self.builder, value, &view.shape) } else { value };
        }
        // This is a part of a tensor from outside the loop.
        let (parts, op, variable) = self.open_loop.expect("a tensor is made before it is used");
        let whole = self.values[parts.wholes[&view.tensor]].expect("the whole is made before the loop");
        let whole = reshape(Builder::before(op), whole, &stacked(parts.count, &view.shape));
        tensors::extract_part(self.builder, whole, variable)
    }

    fn node(&mut self, position: usize) {
        let graph = self.graph;
        let node = &graph.nodes[position];
        self.builder = self.builder.located_at(node.op);
        match &node.work {
            Work::Nest(nest) => {
                let destinations: Vec<_> = nest.outputs.iter().map(|output| self.destination(&output.view)).collect();
                let results = generic::write(self.builder, nest, &destinations, &mut |view| self.view(view));
                for (output, result) in nest.outputs.iter().zip(results) {
                    self.define(output.view.tensor, result);
                }
            }
            Work::Assembly(assembly) => {
                let result = self.assemble(assembly);
                self.values[assembly.result.tensor] = Some(result);
            }
            Work::Slice { source, region, result } => {
                let source = self.view(source);
                self.values[*result] = Some(extract(self.builder, source, region));
            }
            Work::Foreign { uses, .. } => self.keep(node.op, uses),
        }
    }

    /// Moves an op that stays to the new ops, and has it use their results.
    fn keep(&mut self, op: Op, uses: &[(Value, TensorId)]) {
        for (old, tensor) in uses {
            let mut new = self.values[*tensor].expect("a tensor is made before it is used");
            if new.ty() != old.ty() {
                new = reshape(self.builder, new, &old.ty().static_shape().expect("only static shapes are rewritten"));
            }
            let own_uses = old.uses().into_iter().filter(|(user, _)| op.contains(*user));
            own_uses.for_each(|(user, position)| user.set_operand(position, new));
        }
        if !op.is(ops::FUNC_RETURN) {
            op.move_before(self.marker);
        }
    }

    /// The assembly that `tensor` can be computed in, and its position among the pieces.
    fn place_of(&self, view: &View) -> Option<(&'a Assembly, usize)> {
        let [user] = self.users[view.tensor][..] else { return None };
        let Work::Assembly(assembly) = &self.graph.nodes[user].work else { return None };
        let piece = assembly.pieces.iter().position(|(piece, _)| *piece == view.tensor)?;
        let has_its_shape = without_units(&assembly.pieces[piece].1.sizes) == view.shape;
        let is_once = assembly.pieces.iter().filter(|(piece, _)| *piece == view.tensor).count() == 1;
        let is_constant = self.graph.tensors[view.tensor].is_constant;
        let leaves_loop = self.destinations.contains_key(&view.tensor);
        (assembly.background.is_none() && has_its_shape && is_once && !is_constant && !leaves_loop)
            .then_some((assembly, piece))
    }

    /// The tensor in which a nest computes this output.
    fn destination(&mut self, view: &View) -> Value {
        match self.place_of(view) {
            Some((assembly, piece)) => extract(self.builder, self.so_far(assembly), &assembly.pieces[piece].1),
            None => self.fresh(view),
        }
    }

    fn fresh(&self, view: &View) -> Value {
        match self.destinations.get(&view.tensor) {
            Some(destination) => reshape(self.builder, *destination, &view.shape),
            None => empty(self.builder, self.graph.tensors[view.tensor].element, &view.shape),
        }
    }

    /// An assembly with the pieces that have been computed in it.
    fn so_far(&mut self, assembly: &Assembly) -> Value {
        if let Some((value, _)) = self.unfinished.get(&assembly.result.tensor) {
            return *value;
        }
        let mut value = self.fresh(&assembly.result);
        if let Some(background) = assembly.background {
            value = assign(self.builder, ops::LINALG_FILL, self.builder.constant(background), value).result(0);
        }
        self.unfinished.insert(assembly.result.tensor, (value, Vec::new()));
        value
    }

    /// Records the result of a nest, and puts it back where its destination came from.
    fn define(&mut self, tensor: TensorId, value: Value) {
        self.values[tensor] = Some(value);
        let view = View { tensor, shape: value.ty().static_shape().expect("a nest has static shapes") };
        if let Some((assembly, piece)) = self.place_of(&view) {
            let (whole, done) = self.unfinished.get_mut(&assembly.result.tensor).expect("it gave the destination");
            *whole = insert(self.builder, value, *whole, &assembly.pieces[piece].1);
            done.push(tensor);
        }
    }

    fn assemble(&mut self, assembly: &Assembly) -> Value {
        if let (Some(background), [(piece, region)]) = (assembly.background, &assembly.pieces[..])
            && region.steps.iter().all(|step| *step == 1)
        {
            // Axes of one element would only stand between the pad and the nests around it.
            let axes: Vec<_> = (0..region.sizes.len()).filter(|axis| assembly.result.shape[*axis] > 1).collect();
            let on_axes = |list: &[i64]| Vec::from_iter(axes.iter().map(|axis| list[*axis]));
            let source = self.view(&View { tensor: *piece, shape: on_axes(&region.sizes) });
            return pad(self.builder, source, background, &on_axes(&region.offsets), &on_axes(&assembly.result.shape));
        }
        let mut whole = self.so_far(assembly);
        let (_, done) = self.unfinished.remove(&assembly.result.tensor).expect("it was just begun");
        for (piece, region) in assembly.pieces.iter().filter(|(piece, _)| !done.contains(piece)) {
            let source = self.view(&View { tensor: *piece, shape: without_units(&region.sizes) });
            whole = insert(self.builder, source, whole, region);
        }
        whole
    }

    /// The parts that are made in the loop and used after it, each in the shape that its node gives it.
    fn results_of(&self, parts: &Parts) -> Vec<View> {
        let mut results = Vec::new();
        for node in &self.graph.nodes[parts.nodes.clone()] {
            match &node.work {
                Work::Nest(nest) => results.extend(nest.outputs.iter().map(|output| output.view.clone())),
                Work::Assembly(assembly) => results.push(assembly.result.clone()),
                Work::Slice { region, result, .. } => {
                    results.push(View { tensor: *result, shape: without_units(&region.sizes) })
                }
                Work::Foreign { .. } => {}
            }
        }
        results.retain(|part| !self.users[parts.wholes[&part.tensor]].is_empty());
        results
    }

    fn loop_over(&mut self, parts: &'a Parts) {
        let (outside, results) = (self.builder, self.results_of(parts));
        let whole_of =
            |part: &View| empty(outside, self.graph.tensors[part.tensor].element, &stacked(parts.count, &part.shape));
        let wholes: Vec<_> = results.iter().map(whole_of).collect();
        let types: Vec<_> = wholes.iter().map(|whole| whole.ty()).collect();
        let (op, body) = if parts.is_threaded {
            let attrs = [
                ("staticLowerBound", Attr::i64s(&[0])),
                ("staticUpperBound", Attr::i64s(&[parts.count])),
                ("staticStep", Attr::i64s(&[1])),
                ("operandSegmentSizes", Attr::i32s(&[0, 0, 0, wholes.len() as i32])),
            ];
            outside.op_with_body(ops::SCF_FORALL, &wholes, &types, &attrs)
        } else {
            let bounds = [0, parts.count, 1].map(|bound| Mixed::Static(bound).materialize(outside));
            outside.op_with_body(ops::SCF_FOR, &[&bounds[..], &wholes].concat(), &types, &[])
        };
        op.set_attr(PARTS, Attr::unit());
        let variable = body.add_arg(Type::index());
        let carried: Vec<_> = types.iter().map(|ty| body.add_arg(*ty)).collect();

        (self.builder, self.open_loop) = (Builder::at_end(body), Some((parts, op, variable)));
        for (part, whole) in results.iter().zip(&carried) {
            self.destinations.insert(part.tensor, tensors::extract_part(self.builder, *whole, variable));
        }
        parts.nodes.clone().for_each(|position| self.node(position));
        let made: Vec<_> = results.iter().map(|part| self.view(part)).collect();
        tensors::end_part(self.builder, &made, &carried, variable);

        (self.builder, self.open_loop) = (outside, None);
        for (part, result) in results.iter().zip(op.results()) {
            self.values[parts.wholes[&part.tensor]] = Some(result);
        }
    }
}

/// The shape of `count` parts of this shape, one after another along a new first axis.
fn stacked(count: i64, shape: &[i64]) -> Vec<i64> {
    [&[count], shape].concat()
}
