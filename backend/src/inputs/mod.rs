//! Seeded inputs on which a payload has one meaning.

use crate::array::Array;
use crate::signature::{Element, Role, Signature};
use rand::rngs::SmallRng;
use rand::{Rng, RngCore, SeedableRng};
use sched_interpreter::ir::Op;
use sched_interpreter::{Diagnostic, body};

/// A kind of random values.
#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    /// Whether floats are from -1 to 1. Otherwise they are from 0.25 to 1.25, where roots and logarithms are finite.
    signed_floats: bool,
    /// Whether integers span their type. Otherwise they are from 1 to 3: valid as divisors, shifts and most indices.
    any_integers: bool,
}

impl Inputs {
    /// The kinds that suit `function`, the most telling first.
    pub fn sets_for(function: Op) -> [Inputs; 2] {
        let module = function.parent().unwrap_or(function);
        let any_integers = !module.walk().into_iter().any(has_undefined_inputs);
        [Inputs { signed_floats: true, any_integers }, Inputs { signed_floats: false, any_integers: false }]
    }

    /// An array for each parameter. `indices` gives the values of some scalar arguments, by position.
    pub fn arrays(self, signature: &Signature, indices: &[(usize, i64)], seed: u64) -> Result<Vec<Array>, Diagnostic> {
        let (mut random, mut arrays) = (SmallRng::seed_from_u64(seed), Vec::new());
        for (position, parameter) in signature.parameters.iter().enumerate() {
            let mut array = Array::zeros(&parameter.ty).map_err(|error| error.or_at(signature.place.clone()))?;
            match (parameter.ty.element, indices.iter().find(|(at, _)| *at == position)) {
                _ if parameter.role == Role::Output => {}
                (_, Some((_, index))) => array.update(|_| *index as f64),
                (Element::I1, _) => array.update(|_| random.random_range(0..2).into()),
                (element, _) if element.epsilon().is_some() => {
                    let (low, span) = if self.signed_floats { (-1.0, 2.0) } else { (0.25, 1.0) };
                    array.update(|_| low + span * random.random::<f64>());
                }
                (element, _) if self.any_integers && element != Element::Index => random.fill_bytes(array.bytes_mut()),
                _ => array.update(|_| random.random_range(1..=3).into()),
            }
            arrays.push(array);
        }
        Ok(arrays)
    }
}

/// Whether the op is undefined, or runs for ages, on some integers that the payload may be given.
fn has_undefined_inputs(op: Op) -> bool {
    let by_variable = || op.operand(1).constant().is_none() && !op.operand(1).ty().is_index();
    let promises = op.attr("overflowFlags").is_some_and(|flags| !flags.to_string().contains("none"))
        || op.attr("isExact").is_some();
    match op.name() {
        "arith.shli" | "arith.shrsi" | "arith.shrui" | "math.ipowi" | "math.fpowi" => by_variable(),
        "arith.index_cast" | "arith.index_castui" => op.result(0).ty().element().is_index(),
        "scf.for" => !op.operand(0).ty().is_index(),
        "scf.while" | "tensor.gather" | "vector.gather" | "vector.scatter" => true,
        name if body::DIVISIONS.contains(&name) => by_variable(),
        _ => promises && op.results().iter().any(|result| !result.ty().is_index()),
    }
}
