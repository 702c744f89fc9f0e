//! Writes a nest as a `linalg.generic`, after the ops that give its outputs their first values.

use super::tensors::{empty, extract};
use crate::canonical::body::{Access, Body, Term, TermId, View};
use crate::canonical::graph::Region;
use crate::canonical::nest::Nest;
use crate::make::{assign, with_constant};
use crate::spelled::{iterator_attr, linear_map_attr};
use sched_ir::{Attr, Builder, Linear, Type, Value, ops};

/// Gives the value of a tensor in some shape, or of a scalar.
type Views<'a> = &'a mut dyn FnMut(&View) -> Value;

/// Returns the results, which are computed in `destinations`.
pub(super) fn write(builder: Builder, nest: &Nest, destinations: &[Value], views: Views) -> Vec<Value> {
    let body = &nest.body;
    if let ([value], [destination], false) = (&body.yields[..], destinations, nest.is_reduction())
        && let Some(scalar) = scalar(builder, &body.terms[*value], views)
    {
        return assign(builder, ops::LINALG_FILL, scalar, *destination).results();
    }
    let mut initial_values = destinations.to_vec();
    for (output, start) in body.starts.iter().enumerate() {
        if let Some(start) = start {
            initial_values[output] = write(builder, &starting(nest, output, *start), &[destinations[output]], views)[0];
        }
    }

    let is_needed = body.needed_by(body.yields.iter().copied());
    let reads: Vec<_> = body.reads().filter(|(id, _)| is_needed[*id]).collect();
    let mut operands: Vec<_> = reads.iter().map(|(_, access)| operand(builder, access, &nest.extents, views)).collect();
    operands.extend(window(builder, nest, &operands));
    let input_count = operands.len();
    operands.extend(initial_values.into_iter().zip(nest.outputs.iter().map(|output| output.indices.clone())));
    // These must come before the op, and so cannot wait until its body is written.
    let mut values: Vec<_> = body.terms.iter().map(|term| outer_value(builder, term, views)).collect();

    let (tensors, indices): (Vec<Value>, Vec<_>) = operands.into_iter().unzip();
    let maps: Vec<_> = indices.iter().map(|indices| linear_map_attr(indices, nest.extents.len())).collect();
    let attrs = [
        ("indexing_maps", Attr::array(&maps)),
        ("iterator_types", Attr::array(&Vec::from_iter(nest.reductions.iter().copied().map(iterator_attr)))),
        ("operandSegmentSizes", Attr::i32s(&[input_count as i32, destinations.len() as i32])),
    ];
    let types: Vec<_> = destinations.iter().map(|destination| destination.ty()).collect();
    let (op, block) = builder.op_with_body(ops::LINALG_GENERIC, &tensors, &types, &attrs);
    let elements: Vec<_> = tensors.iter().map(|tensor| block.add_arg(tensor.ty().element())).collect();
    reads.iter().zip(&elements).for_each(|((id, _), element)| values[*id] = Some(*element));

    let inside = Builder::at_end(block);
    for (id, term) in body.terms.iter().enumerate().filter(|(id, _)| is_needed[*id]) {
        values[id] = match term {
            Term::Accumulator(output) => Some(elements[input_count + output]),
            Term::Index(index) => Some(index_value(inside, index)),
            Term::Apply(application) => {
                let operands: Vec<_> = application.operands.iter().filter_map(|operand| values[*operand]).collect();
                Some(inside.value(application.name, &operands, application.ty, &application.attrs))
            }
            Term::Read(_) | Term::Constant(_) | Term::Captured(_) => values[id],
        };
    }
    inside.op(ops::LINALG_YIELD, &Vec::from_iter(body.yields.iter().filter_map(|id| values[*id])), &[], &[]);
    op.results()
}

/// The value of a term that is the same in all iterations.
fn outer_value(builder: Builder, term: &Term, views: Views) -> Option<Value> {
    match term {
        Term::Constant(constant) => Some(builder.constant(*constant)),
        Term::Captured(view) => Some(views(view)),
        _ => None,
    }
}

fn scalar(builder: Builder, term: &Term, views: Views) -> Option<Value> {
    outer_value(builder, term, views).filter(|value| !value.ty().is_tensor())
}

/// The nest that gives one output of a reduction the value of the term `start`.
fn starting(nest: &Nest, output: usize, start: TermId) -> Nest {
    let extents = nest.extents.iter().zip(&nest.reductions).map(|(extent, reduces)| if *reduces { 1 } else { *extent });
    let body = Body { terms: vec![nest.body.terms[start].clone()], yields: vec![0], starts: vec![None] };
    let outputs = vec![nest.outputs[output].clone()];
    let mut starting = Nest { extents: extents.collect(), reductions: nest.reductions.clone(), outputs, body };
    starting.simplify();
    starting
}

/// The tensor that an access reads, and its indices. MLIR tiles only an index that starts at zero, and wants a loop
/// that has an axis to itself to reach its end. A slice takes up the difference.
fn operand(builder: Builder, access: &Access, extents: &[i64], views: Views) -> (Value, Vec<Linear>) {
    let tensor = views(&access.view);
    let size_of = |(index, size): (&Linear, &i64)| {
        let is_window = index.factors.iter().sum::<i64>() > 1;
        if is_window { size - index.offset } else { index.span(extents) }
    };
    let sizes: Vec<_> = access.indices.iter().zip(&access.view.shape).map(size_of).collect();
    if sizes == access.view.shape {
        return (tensor, access.indices.clone());
    }
    let region = Region::dense(access.indices.iter().map(|index| index.offset).collect(), sizes);
    let moving = access.indices.iter().filter(|index| index.span(extents) > 1);
    (extract(builder, tensor, &region), moving.map(|index| Linear { offset: 0, ..index.clone() }).collect())
}

/// An input that is never read, for the reduction loops whose trip counts no other operand states.
fn window(builder: Builder, nest: &Nest, inputs: &[(Value, Vec<Linear>)]) -> Option<(Value, Vec<Linear>)> {
    let is_stated =
        |dim: usize| inputs.iter().flat_map(|(_, indices)| indices).any(|index| index.as_input() == Some(dim));
    let dims: Vec<_> = (0..nest.extents.len()).filter(|dim| nest.reductions[*dim] && !is_stated(*dim)).collect();

    let element = inputs.first().map_or(Type::int(8), |(input, _)| input.ty().element());
    let shape: Vec<_> = dims.iter().map(|dim| nest.extents[*dim]).collect();
    (!dims.is_empty()).then(|| (empty(builder, element, &shape), Linear::inputs(&dims, nest.extents.len())))
}

fn index_value(builder: Builder, index: &Linear) -> Value {
    let mut sum = builder.index(index.offset);
    for (dim, factor) in (0..).zip(&index.factors).filter(|(_, factor)| **factor != 0) {
        let counter = builder.value(ops::LINALG_INDEX, &[], Type::index(), &[("dim", Attr::int(Type::int(64), dim))]);
        sum = builder.apply(ops::ARITH_ADDI, &[with_constant(builder, ops::ARITH_MULI, counter, *factor), sum]);
    }
    sum
}
