//! Inputs of -1, 0 and 1, on which a payload's sums are exact in any order.
//!
//! The rounding errors of a long sum, or of one in 16 bits, may exceed a term, and so hide the loss of one.

use super::scales::unwidened;
use crate::array::Array;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;
use sched_ir::body::combiner;
use sched_ir::{Attr, Diagnostic, Element, Op, Role, Signature, Structure, Value, ops};

/// A sum of terms with random signs stays within this many standard deviations, but for a chance of 10^-11.
const DEVIATIONS: f64 = 7.0;
/// The largest argument is thinned out by halves, at most this often.
const MOST_HALVINGS: i32 = 10;

/// An array for each parameter, if all are floats, and `function` has a sum and never rounds a sum or product of them.
pub(crate) fn whole_numbers(function: Op, signature: &Signature, seed: u64) -> Result<Option<Vec<Array>>, Diagnostic> {
    let all_floats = signature.inputs().all(|(_, parameter)| parameter.ty.element.epsilon().is_some());
    if !all_floats {
        return Ok(None);
    }
    let largest = signature.inputs().max_by_key(|(_, parameter)| parameter.ty.count()).map(|(position, _)| position);
    let is_exact = |density: &f64| {
        let mut bounds = Bounds { function, sparse: largest, density: *density, sizes: FxHashMap::default(), sums: 0 };
        bounds.block_of(function, |_, _| Some(1.0)).is_some() && bounds.sums > 0
    };
    let mut densities = (0..=MOST_HALVINGS).map(|halvings| 0.5_f64.powi(halvings));
    let Some(density) = densities.find(is_exact) else { return Ok(None) };

    let mut random = SmallRng::seed_from_u64(seed);
    let mut arrays = Vec::new();
    for (position, parameter) in signature.parameters.iter().enumerate() {
        let mut array = Array::zeros(&parameter.ty)?;
        let share = if Some(position) == largest { density } else { 1.0 };
        if parameter.role != Role::Output {
            array.update(|_| if random.random_bool(share) { [-1.0, 1.0][random.random_range(0..2)] } else { 0.0 });
        }
        arrays.push(array);
    }
    Ok(Some(arrays))
}

/// Bounds the magnitude of each float, all of which are whole. Methods give `None` where that cannot be shown.
struct Bounds {
    function: Op,
    /// The argument of which only a share, `density`, is not zero.
    sparse: Option<usize>,
    density: f64,
    sizes: FxHashMap<Value, f64>,
    /// How many reductions by addition have been seen.
    sums: usize,
}

impl Bounds {
    fn size(&self, value: Value) -> Option<f64> {
        self.sizes.get(&value).copied()
    }

    /// Goes through the body of `op`, whose arguments have the given sizes.
    fn block_of(&mut self, op: Op, given: impl Fn(&Self, usize) -> Option<f64>) -> Option<()> {
        for argument in op.body()?.args() {
            self.sizes.insert(argument, given(self, argument.position())?);
        }
        op.body()?.ops_before_terminator().into_iter().try_for_each(|inner| self.op(inner))
    }

    fn op(&mut self, op: Op) -> Option<()> {
        if op.structure().is_some() {
            return self.structured(op);
        }
        let [result] = op.results()[..] else { return None };
        let operand = |position: usize| self.size(op.operand(position));
        let size = match op.name() {
            ops::ARITH_CONSTANT => {
                let value = op.attr("value").map(|value| value.as_splat().unwrap_or(value));
                value.and_then(Attr::as_float).filter(|value| value.fract() == 0.0)?.abs()
            }
            ops::ARITH_ADDF | ops::ARITH_SUBF => unrounded(result, operand(0)? + operand(1)?)?,
            ops::ARITH_MULF => unrounded(result, operand(0)? * operand(1)?)?,
            ops::ARITH_MAXIMUMF | ops::ARITH_MINIMUMF | ops::ARITH_MAXNUMF | ops::ARITH_MINNUMF => {
                operand(0)?.max(operand(1)?)
            }
            ops::ARITH_SELECT => operand(1)?.max(operand(2)?),
            // A cast may round, but every schedule casts the same number.
            ops::ARITH_TRUNCF => operand(0)? * (1.0 + Element::of(result.ty())?.epsilon()?),
            ops::ARITH_EXTF | ops::ARITH_NEGF | ops::MATH_ABSF | ops::ARITH_CMPF => operand(0)?,
            ops::TENSOR_EXPAND_SHAPE | ops::TENSOR_COLLAPSE_SHAPE | ops::TENSOR_EXTRACT_SLICE => operand(0)?,
            ops::TENSOR_PAD => operand(0)?.max(self.size(op.body()?.yielded()[0])?),
            ops::TENSOR_EMPTY => 0.0,
            _ => return None,
        };
        self.sizes.insert(result, size);
        Some(())
    }

    fn structured(&mut self, op: Op) -> Option<()> {
        let structure = op.structure()?;
        self.block_of(op, |bounds, position| bounds.size(structure.operands[position]))?;
        let extents = structure.extents();
        let mut terms = 1.0;
        for dim in structure.reduction_loops() {
            terms *= extents[dim]? as f64;
        }
        for (output, yielded) in op.body()?.yielded().into_iter().enumerate() {
            let destination = structure.operands[structure.input_count + output];
            let mut size = self.size(yielded)?;
            if terms > 1.0 {
                let (combine, term) = combiner(op, output)?;
                if combine.is(ops::ARITH_MULF) {
                    return None;
                }
                if combine.is(ops::ARITH_ADDF) {
                    // Terms with random signs mostly cancel.
                    let likely = self.share_of_signs(op, term).map(|share| DEVIATIONS * (terms * share + 1.0).sqrt());
                    let added = likely.unwrap_or(terms).min(terms) * self.size(term)?;
                    size = unrounded(yielded, self.size(destination)? + added)?;
                    self.sums += 1;
                }
            }
            if let Some(result) = op.results().get(output) {
                self.sizes.insert(*result, size);
                continue;
            }
            // Other names of a buffer would keep its old bound, so only the last op may write to one.
            let is_last = op.next().is_some_and(|next| next.is(ops::FUNC_RETURN));
            if destination.def().is_some() || !is_last {
                return None;
            }
        }
        Some(())
    }

    /// The share of a sum's terms that are not zero, if they have independent signs: each is a new element of an
    /// argument, or a product of such elements of different arguments.
    fn share_of_signs(&self, op: Op, term: Value) -> Option<f64> {
        let structure = op.structure()?;
        let factors = unwidened(term).def_named(ops::ARITH_MULF).map_or(vec![term], Op::operands);
        let mut arguments = Vec::new();
        for factor in factors {
            arguments.push(self.argument_read_anew(op, &structure, unwidened(factor))?);
        }
        let is_square = arguments.get(1) == arguments.first();
        if is_square {
            return None;
        }
        let is_sparse = self.sparse.is_some_and(|sparse| arguments.contains(&sparse));
        Some(if is_sparse { self.density } else { 1.0 })
    }

    /// The position of the function's argument of which `element` is another element in each step of `op`'s reduction.
    fn argument_read_anew(&self, op: Op, structure: &Structure, element: Value) -> Option<usize> {
        if !element.is_argument_of(op) {
            return None;
        }
        let source = structure.operands[element.position()];
        let indices = structure.maps[element.position()].linear()?;
        // A reduction loop has an axis of its own if no other reduction loop takes part in that index.
        let has_own_axis = |dim| {
            indices.iter().any(|index| structure.reduction_loops().filter(|used| index.factor(*used) != 0).eq([dim]))
        };
        let is_read_anew = source.is_argument_of(self.function) && structure.reduction_loops().all(has_own_axis);
        is_read_anew.then(|| source.position())
    }
}

/// `size`, if the type of `value` holds every whole number up to it.
fn unrounded(value: Value, size: f64) -> Option<f64> {
    (size <= 2.0 / Element::of(value.ty())?.epsilon()?).then_some(size)
}
