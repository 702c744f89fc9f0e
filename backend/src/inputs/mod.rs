//! Makes seeded random inputs on which every op of a payload is defined: no index is out of bounds, no divisor is zero.
//!
//! `hazards` lists what the payload's ops need in order to be defined, `flow` traces their operands back to the
//! arguments, and `rules` says what an op makes of a `range`. `search` then gives each argument the most telling
//! range under which all needs are met, in a given `style`. `scales` shrinks the weights of long sums, and `whole` makes
//! inputs on which sums are exact.

mod flow;
mod hazards;
mod range;
mod rules;
mod scales;
mod search;
mod style;
mod whole;

pub(crate) use style::Style;
pub(crate) use whole::whole_numbers;

use crate::array::Array;
use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};
use range::Range;
use sched_ir::{Diagnostic, Element, Op, Role, Signature};

/// A kind of random values for a function.
#[derive(Clone, Copy)]
pub(crate) struct Inputs {
    function: Op,
    style: Style,
    /// A factor for all floats that no op puts a condition on.
    scale: f64,
}

impl Inputs {
    pub fn of(function: Op, style: Style) -> Inputs {
        Inputs { function, style, scale: 1.0 }
    }

    pub fn scaled(self, scale: f64) -> Inputs {
        Inputs { scale, ..self }
    }

    /// An array for each parameter. `indices` gives the values of some scalar arguments, by position.
    pub fn arrays(self, signature: &Signature, indices: &[(usize, i64)], seed: u64) -> Result<Vec<Array>, Diagnostic> {
        let shapes = signature.parameters.iter().map(|parameter| parameter.seen_type().shape).collect();
        let mut flow = flow::Flow::new(self.function, shapes, indices);
        let hazards = hazards::find(&mut flow);
        let mut ranges = search::ranges(&flow, &hazards, self.style);
        let scales = scales::of_arguments(self.function, signature, self.style);
        for (position, (range, scale)) in ranges.iter_mut().zip(scales).enumerate() {
            let is_float = signature.parameters[position].ty.element.epsilon().is_some();
            if is_float && !hazards.iter().any(|hazard| hazard.arguments.contains(&position)) {
                *range = range.map(0.0, |end| end * scale * self.scale);
            }
        }
        let mut random = SmallRng::seed_from_u64(seed);
        let mut arrays = Vec::new();
        for (position, parameter) in signature.parameters.iter().enumerate() {
            let mut array = Array::zeros(&parameter.ty).map_err(|error| error.or_at(signature.place.clone()))?;
            if parameter.role != Role::Output {
                match indices.iter().find(|(at, _)| *at == position) {
                    Some((_, index)) => array.update(|_| *index as f64),
                    None => fill(&mut array, ranges[position], &mut random),
                }
            }
            arrays.push(array);
        }
        Ok(arrays)
    }
}

/// Fills `array` with values that are drawn evenly from `range`.
fn fill(array: &mut Array, range: Range, random: &mut SmallRng) {
    let element = array.ty().element;
    if element.epsilon().is_some() {
        return array.update(|_| range.low + (range.high - range.low) * random.random::<f64>());
    }
    if range == Range::signed(8 * element.bytes() as u32) {
        return random.fill_bytes(array.bytes_mut());
    }
    let step = range.step as i64;
    let multiples = range.low as i64 / step..=range.high as i64 / step;
    for bytes in array.bytes_mut().chunks_mut(element.bytes()) {
        let mut draws = std::iter::repeat_with(|| step * random.random_range(multiples.clone()));
        let value = draws.find(|value| *value != 0 || range.has_zero()).expect("the draws have no end");
        let value = if element == Element::I1 { value & 1 } else { value };
        bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
    }
}
