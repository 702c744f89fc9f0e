//! The values of a function's indices, sizes and loop bounds in one call.

use super::facts::{Facts, Form, above, at_least};
use crate::mlir::{Op, Structure, Value};
use crate::ops;
use rustc_hash::FxHashSet;

/// Works out integers from the few that it is told: those of arguments, and the variables of the loops around them.
#[derive(Clone)]
pub struct Numbers(Facts);

impl Default for Numbers {
    fn default() -> Numbers {
        let mut facts = Facts::default();
        facts.evaluates = true;
        Numbers(facts)
    }
}

impl Numbers {
    /// The same numbers, and this one. Nothing that follows from it may have been asked for yet.
    pub fn with(mut self, value: Value, number: i64) -> Numbers {
        self.0.define((value, None), number.into());
        self
    }

    /// The same numbers, and this size of a tensor or memref.
    pub fn with_size(mut self, shaped: Value, axis: usize, size: i64) -> Numbers {
        self.0.define((shaped, Some(axis)), size.into());
        self
    }

    /// An integer or an index. A condition that holds is 1.
    pub fn integer(&mut self, value: Value) -> Option<i64> {
        self.0.index(value).as_constant()
    }

    /// One size of a tensor or memref.
    pub fn size(&mut self, shaped: Value, axis: usize) -> Option<i64> {
        self.0.size(shaped, axis).as_constant()
    }

    /// The sizes of a tensor, memref or vector.
    pub fn shape(&mut self, shaped: Value) -> Vec<Option<i64>> {
        (0..shaped.ty().shape().len()).map(|axis| self.size(shaped, axis)).collect()
    }

    /// The trip count of each loop of a structured op.
    pub fn extents(&mut self, structure: &Structure) -> Vec<Option<i64>> {
        let extent = |dim| structure.axes_of(dim).find_map(|(operand, axis)| self.size(operand, axis));
        (0..structure.reductions.len()).map(extent).collect()
    }

    /// The first value, the step and the trip count of one variable of a loop.
    pub fn trips(&mut self, variable: Value) -> Option<[i64; 3]> {
        let range = self.0.loop_range(variable.block().parent()?, variable.position())?;
        let [Some(start), Some(end), Some(step @ 1..)] = range.map(|bound| bound.as_constant()) else { return None };
        Some([start, step, num_integer::div_ceil(end.checked_sub(start)?.max(0), step)])
    }

    /// Whether `op` can be shown to reach outside an array whose size is known.
    pub fn overruns(&self, op: Op) -> bool {
        if matches!(op.name(), ops::TENSOR_EXTRACT_SLICE | ops::TENSOR_INSERT_SLICE | ops::MEMREF_SUBVIEW) {
            let requirements = self.0.clone().requirements(op);
            return requirements.iter().any(|needed| needed.as_constant().is_some_and(|slack| slack < 0));
        }
        let Some((mut facts, array, element)) = self.element_touched(op) else { return false };
        if facts.inexact || !facts.arguments.is_empty() {
            return false;
        }
        element.iter().enumerate().any(|(axis, index)| {
            facts.size(array, axis).as_constant().is_some_and(|size| facts.allow([at_least(index, size)]))
        })
    }

    /// The array that `op` loads from or stores to, and the size that each of its axes needs, where that has a bound.
    pub fn reach(&self, op: Op) -> Option<(Value, Vec<Option<i64>>)> {
        let (facts, array, element) = self.element_touched(op)?;
        let needed = |index: &Form| if facts.allow([above(index, -1)]) { facts.maximum(index) } else { Some(0) };
        Some((array, element.iter().map(|index| needed(index).map(|last| last + 1)).collect()))
    }

    /// The array and the indices of a scalar load or store, with the facts that those are stated in.
    fn element_touched(&self, op: Op) -> Option<(Facts, Value, Vec<Form>)> {
        if !matches!(op.name(), ops::AFFINE_LOAD | ops::AFFINE_STORE | ops::MEMREF_LOAD | ops::MEMREF_STORE) {
            return None;
        }
        let memref = op.operands().into_iter().find(|operand| operand.ty().is_memref())?;
        let mut facts = self.0.clone();
        facts.assume_runs(op);
        let (array, element) = facts.element_touched(op, memref)?;
        Some((facts, array, element))
    }
}

impl Facts {
    /// The further ops that [`Numbers`] follows. It takes no number to be cut short by a cast.
    pub(super) fn evaluated(&mut self, op: Op, result: Value) -> Option<Form> {
        let mut number = |position| self.index(op.operand(position)).as_constant();
        match op.name() {
            ops::ARITH_INDEX_CAST
            | ops::ARITH_INDEX_CASTUI
            | ops::ARITH_EXTSI
            | ops::ARITH_EXTUI
            | ops::ARITH_TRUNCI => Some(self.index(op.operand(0))),
            ops::ARITH_SELECT => {
                let chosen = if number(0)? == 0 { 2 } else { 1 };
                Some(self.index(op.operand(chosen)))
            }
            ops::SCF_FOR | ops::AFFINE_FOR => self.final_value(op, result).map(Form::from),
            // As on a CPU without scalable vectors.
            ops::VECTOR_VSCALE => Some(1.into()),
            ops::ARITH_ANDI => Some((number(0)? & number(1)?).into()),
            ops::ARITH_ORI => Some((number(0)? | number(1)?).into()),
            ops::ARITH_CMPI => {
                let (a, b) = (number(0)?, number(1)?);
                // MLIR numbers them eq, ne, then lt, le, gt, ge with signs, and the same four without.
                let outcomes = [a == b, a != b, a < b, a <= b, a > b, a >= b, a < b, a <= b, a > b, a >= b];
                Some(i64::from(outcomes[op.int("predicate")? as usize]).into())
            }
            _ => None,
        }
    }

    /// A result of a loop that follows from its last trip alone, as the start of a remainder does.
    fn final_value(&mut self, op: Op, result: Value) -> Option<i64> {
        let (body, mut numbers) = (op.body()?, Numbers(self.clone()));
        let variable = body.args()[0];
        match numbers.trips(variable)? {
            [_, _, 0] => numbers.integer(result.initial()?),
            [start, step, trips] => {
                // What has been worked out for another trip does not hold for this one.
                numbers.0.forget_inside(op);
                numbers.with(variable, start + (trips - 1) * step).integer(body.yielded()[result.position()])
            }
        }
    }
}

/// The integers in `function` from which a loop bound or a size follows, and perhaps the condition of a branch.
pub fn bounding_values(function: Op, with_conditions: bool) -> FxHashSet<Value> {
    let bounds = |op: Op| match op.name() {
        ops::SCF_FOR => op.operands()[..3].to_vec(),
        ops::AFFINE_FOR => [op.operand_group(0), op.operand_group(1)].concat(),
        ops::SCF_PARALLEL | ops::SCF_FORALL => [0, 1, 2].map(|group| op.operand_group(group)).concat(),
        ops::SCF_CONDITION | ops::CF_COND_BR => vec![op.operand(0)],
        ops::SCF_IF if with_conditions => op.operands(),
        ops::TENSOR_EXTRACT_SLICE | ops::MEMREF_SUBVIEW => op.operand_group(2),
        ops::AFFINE_PARALLEL | ops::TENSOR_EMPTY | ops::TENSOR_GENERATE | ops::MEMREF_ALLOC | ops::MEMREF_ALLOCA => {
            op.operands()
        }
        _ => Vec::new(),
    };
    let mut pending: Vec<_> = function.walk().into_iter().flat_map(bounds).collect();
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if (value.ty().is_int() || value.ty().is_index()) && found.insert(value) {
            let arithmetic = value.def().filter(|op| matches!(op.dialect(), "arith" | "affine" | "index"));
            pending.extend(value.initial());
            pending.extend(arithmetic.filter(|op| !op.is(ops::AFFINE_LOAD)).map_or_default(Op::operands));
        }
    }
    found
}
