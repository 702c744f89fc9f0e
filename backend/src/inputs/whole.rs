//! Inputs of -1, 0 and 1, on which a payload's sums are exact in any order.
//!
//! The rounding errors of a long sum, or of one in 16 bits, may exceed a term, and so hide the loss of one.

use super::scales::unwidened;
use crate::array::Array;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;
use sched_ir::body::combiner;
use sched_ir::{Attr, Diagnostic, Element, Op, Role, Signature, Value, ops};

/// A sum of terms with random signs stays within this many standard deviations, but for a chance of 10^-11.
const DEVIATIONS: f64 = 7.0;
/// The largest argument is thinned out by halves, at most this often.
const MOST_HALVINGS: i32 = 10;

/// An array for each parameter, if all are floats, and `function` has a sum and never rounds a sum or product of them.
pub(crate) fn whole_numbers(function: Op, signature: &Signature, seed: u64) -> Result<Option<Vec<Array>>, Diagnostic> {
    let largest = signature.inputs().max_by_key(|(_, parameter)| parameter.ty.count()).map(|(position, _)| position);
    let is_exact = |density: &f64| {
        let mut bounds = Bounds { function, sparse: largest, density: *density, sizes: FxHashMap::default(), sums: 0 };
        bounds.block_of(function, |_, _| Some(1.0)).is_some() && bounds.sums > 0
    };
    let all_floats = signature.inputs().all(|(_, parameter)| parameter.ty.element.epsilon().is_some());
    let mut densities = (0..=MOST_HALVINGS).map(|halvings| 0.5_f64.powi(halvings));
    let Some(density) = densities.find(is_exact).filter(|_| all_floats) else { return Ok(None) };
    let (mut random, mut arrays) = (SmallRng::seed_from_u64(seed), Vec::new());
    for (position, parameter) in signature.parameters.iter().enumerate() {
        let (mut array, share) = (Array::zeros(&parameter.ty)?, if Some(position) == largest { density } else { 1.0 });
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
        let reduced = structure.extents().into_iter().zip(&structure.reductions).filter(|(_, reduces)| **reduces);
        let terms = reduced.map(|(extent, _)| Some(extent? as f64)).product::<Option<f64>>()?;
        for (output, yielded) in op.body()?.yielded().into_iter().enumerate() {
            let (destination, mut size) = (structure.operands[structure.input_count + output], self.size(yielded)?);
            if terms > 1.0 {
                let (combine, term) = combiner(op, output).filter(|(combine, _)| !combine.is(ops::ARITH_MULF))?;
                if combine.is(ops::ARITH_ADDF) {
                    let likely = self.share_of_signs(op, term).map(|share| DEVIATIONS * (terms * share + 1.0).sqrt());
                    let added = likely.unwrap_or(terms).min(terms) * self.size(term)?;
                    size = unrounded(yielded, self.size(destination)? + added)?;
                    self.sums += 1;
                }
            }
            match op.results().get(output) {
                Some(result) => self.sizes.insert(*result, size),
                // No other name of the buffer may keep its old bound.
                None if destination.def().is_none() && op.next().is_some_and(|next| next.is(ops::FUNC_RETURN)) => None,
                None => return None,
            };
        }
        Some(())
    }

    /// The share of a sum's terms that are not zero, if they have independent signs: each is a new element of an
    /// argument, or a product of such elements of different arguments.
    fn share_of_signs(&self, op: Op, term: Value) -> Option<f64> {
        let structure = op.structure()?;
        let argument = |factor: Value| {
            let element = Some(unwidened(factor)).filter(|it| it.def().is_none() && Some(it.block()) == op.body())?;
            let (source, indices) =
                (structure.operands[element.position()], structure.maps[element.position()].linear()?);
            let reduced = || (0..structure.reductions.len()).filter(|dim| structure.reductions[*dim]);
            let has_own_axis =
                |dim| indices.iter().any(|index| reduced().all(|other| (index.factor(other) != 0) == (other == dim)));
            let is_argument = source.def().is_none() && Some(source.block()) == self.function.body();
            (is_argument && reduced().all(has_own_axis)).then(|| source.position())
        };
        let factors = unwidened(term).def_named(ops::ARITH_MULF).map_or(vec![term], Op::operands);
        let arguments = factors.into_iter().map(argument).collect::<Option<Vec<_>>>()?;
        let share = if self.sparse.is_some_and(|sparse| arguments.contains(&sparse)) { self.density } else { 1.0 };
        (arguments.get(1) != arguments.first()).then_some(share)
    }
}

/// `size`, if the type of `value` holds every whole number up to it.
fn unrounded(value: Value, size: f64) -> Option<f64> {
    (size <= 2.0 / Element::of(value.ty())?.epsilon()?).then_some(size)
}
