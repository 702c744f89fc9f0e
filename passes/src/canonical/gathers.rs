//! Turns a lookup into a plain read, if its indices are known before any call and move in equal steps.
//!
//! PyTorch prints some reshapes and transpositions so, with a constant table for each index:
//!
//! ```text
//! for i, j: y[i, j] = x[rows[i, j], groups[i, j], members[i, j]]      =>      for i, j: y[i, j] = x[i, j]
//! ```

use super::body::{Access, Application, Term, TermId, View};
use super::graph::{Graph, Tensor, Work};
use super::nest::{Nest, flatten, separate_axes};
use crate::shapes::coordinates;
use sched_ir::{Linear, ops};

/// Every iteration of the nest is tried, so it may have at most this many.
const MOST_ITERATIONS: i64 = 1 << 20;

pub(super) fn make_regular(graph: &mut Graph) {
    for node in &mut graph.nodes {
        let Work::Nest(nest) = &mut node.work else { continue };
        for id in 0..nest.body.terms.len() {
            if let Some(access) = regular_access(nest, id, &graph.tensors) {
                nest.body.terms[id] = Term::Read(access);
            }
        }
        nest.body.tidy();
    }
}

fn regular_access(nest: &Nest, id: TermId, tensors: &[Tensor]) -> Option<Access> {
    let (table, index_terms) = nest.body.applied(id, &[ops::TENSOR_EXTRACT])?.operands.split_first()?;
    let Term::Captured(view) = &nest.body.terms[*table] else { return None };
    if nest.iterations() > MOST_ITERATIONS {
        return None;
    }
    let evaluator = Evaluator::new(nest, index_terms, tensors)?;
    let address_at = |point: &[i64]| {
        let values = evaluator.values_at(point)?;
        index_terms.iter().zip(&view.shape).try_fold(0, |address, (term, size)| {
            (0..*size).contains(&values[*term]).then(|| address * size + values[*term])
        })
    };
    // The first step along each loop gives the only strides that can be right.
    let count = nest.extents.len();
    let offset = address_at(&vec![0; count])?;
    let first_step = |dim| Some(address_at(&Linear::input(dim, count).factors)? - offset);
    let address = Linear { factors: (0..count).map(first_step).collect::<Option<_>>()?, offset };
    let holds_at = |iteration| {
        let point = coordinates(iteration, &nest.extents);
        address_at(&point) == Some(address.at(&point))
    };
    if address.factors.iter().any(|step| *step < 0) || !(0..nest.iterations()).all(holds_at) {
        return None;
    }
    let flat = View { tensor: view.tensor, shape: vec![tensors[view.tensor].count] };
    let mut access = Access { view: flat, indices: vec![address] };
    separate_axes(&mut access, &nest.extents);
    Some(access)
}

/// Computes some integer terms of a body for one iteration.
struct Evaluator<'a> {
    nest: &'a Nest,
    is_needed: Vec<bool>,
    /// For each term that reads a constant: its bytes, the size of an element, and which element is read.
    tables: Vec<Option<(&'static [u8], usize, Linear)>>,
}

impl<'a> Evaluator<'a> {
    fn new(nest: &'a Nest, wanted: &[TermId], tensors: &[Tensor]) -> Option<Evaluator<'a>> {
        let is_needed = nest.body.needed_by(wanted.iter().copied());
        let mut tables = vec![None; is_needed.len()];
        for (id, access) in nest.body.reads().filter(|(id, _)| is_needed[*id]) {
            let tensor = &tensors[access.view.tensor];
            let element = flatten(&access.indices, &access.view.shape, nest.extents.len());
            let size = (tensor.bytes() / tensor.count) as usize;
            if !tensor.element.is_int() {
                return None;
            }
            tables[id] = Some((tensor.value?.weights()?, size, element));
        }
        Some(Evaluator { nest, is_needed, tables })
    }

    /// The value of each term, with a sign. It is 0 for those that are not needed.
    fn values_at(&self, point: &[i64]) -> Option<Vec<i64>> {
        let mut values = Vec::with_capacity(self.is_needed.len());
        for (id, term) in self.nest.body.terms.iter().enumerate() {
            values.push(match term {
                _ if !self.is_needed[id] => 0,
                Term::Index(index) => index.at(point),
                Term::Constant(constant) if constant.ty().bits() != Some(1) => constant.as_int()?,
                Term::Apply(application) => apply(application, &values)?,
                _ => {
                    let (bytes, size, element) = self.tables[id].as_ref()?;
                    let bytes = &bytes[element.at(point) as usize * size..][..*size];
                    match size {
                        4 => i32::from_le_bytes(bytes.try_into().ok()?).into(),
                        _ => i64::from_le_bytes(bytes.try_into().ok()?),
                    }
                }
            });
        }
        Some(values)
    }
}

/// The result of an op that front ends use on indices. There is none if it would wrap.
fn apply(application: &Application, values: &[i64]) -> Option<i64> {
    let operand = |position: usize| values[application.operands[position]];
    let result = match application.name {
        ops::ARITH_ADDI => operand(0).checked_add(operand(1))?,
        ops::ARITH_SUBI => operand(0).checked_sub(operand(1))?,
        ops::ARITH_MULI => operand(0).checked_mul(operand(1))?,
        ops::ARITH_DIVSI => operand(0).checked_div(operand(1))?,
        ops::ARITH_REMSI => operand(0).checked_rem(operand(1))?,
        ops::ARITH_INDEX_CAST | ops::ARITH_EXTSI => operand(0),
        ops::ARITH_SELECT => operand(if operand(0) != 0 { 1 } else { 2 }),
        ops::ARITH_CMPI => {
            let (_, predicate) = application.attrs.iter().find(|(name, _)| *name == "predicate")?;
            let order = operand(0).cmp(&operand(1));
            // The signed predicates come first, in this order. A true `i1` is -1.
            let outcomes = [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
            -i64::from(*outcomes.get(predicate.as_int()? as usize)?)
        }
        _ => return None,
    };
    let spare_bits = 64_u32.saturating_sub(application.ty.bits().unwrap_or(64));
    (result << spare_bits >> spare_bits == result).then_some(result)
}
