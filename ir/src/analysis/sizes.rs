//! Chooses small values for the dynamic sizes of a function, on which it can run.

use super::facts::Facts;
use super::form::{Form, at_least, equal};
use crate::mlir::Op;
use crate::ops;
use serde::{Deserialize, Serialize};

/// Sizes to try in turn: small, odd and different, so that tiles leave edges and swapped axes show.
const PREFERRED_SIZES: [i64; 6] = [13, 11, 19, 7, 17, 5];
const PREFERRED_INDICES: [i64; 3] = [3, 5, 2];

/// What a schedule takes for granted about an argument of a function.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assumption {
    /// The function's name.
    pub function: String,
    /// The argument's position.
    pub argument: usize,
    /// Which of its sizes is meant, or `None` if it is an index itself.
    pub axis: Option<usize>,
    /// The values that it may have.
    pub range: std::ops::RangeInclusive<i64>,
}

/// Concrete sizes for a call of a function.
#[derive(Clone, Debug)]
pub struct Sizes {
    /// The shape of each argument, then of each result.
    pub shapes: Vec<Vec<i64>>,
    /// The value of each argument of type `index`, by position.
    pub indices: Vec<(usize, i64)>,
}

impl Sizes {
    /// Small sizes that fit the ops of `function` and the assumptions, if there are any that also fix the results' sizes.
    pub fn choose(function: Op, assumptions: &[Assumption]) -> Option<Sizes> {
        let body = function.body()?;
        let arguments = body.args();
        let results = function.find_all(ops::FUNC_RETURN).first().map_or_default(|exit| exit.operands());
        let mut facts = Facts::default();
        let mut shapes: Vec<Vec<Form>> = Vec::new();
        for value in arguments.iter().chain(&results) {
            shapes.push((0..value.ty().shape().len()).map(|axis| facts.size(*value, axis)).collect());
        }
        let index_arguments = arguments.iter().filter(|argument| argument.ty().is_index());
        let indices: Vec<_> = index_arguments.map(|argument| (argument.position(), facts.index(*argument))).collect();
        if facts.arguments.is_empty() && !facts.inexact {
            let shapes = evaluate_shapes(&shapes, |size| facts.minimum_from(size, 0))?;
            return Some(Sizes { shapes, indices: Vec::new() });
        }

        for op in body.ops() {
            let requirements = facts.requirements(op);
            facts.assume_new(requirements);
        }
        for assumption in assumptions.iter().filter(|assumed| function.symbol_name() == Some(&assumed.function)) {
            let argument = *arguments.get(assumption.argument)?;
            let form = match assumption.axis {
                Some(axis) => shapes[assumption.argument].get(axis)?.clone(),
                None => facts.index(argument),
            };
            facts.assume([at_least(&form, *assumption.range.start()), at_least(*assumption.range.end(), form)]);
        }

        // Each choice narrows the later ones.
        let dynamic_sizes = shapes[..arguments.len()].iter().flatten().filter(|size| size.as_constant().is_none());
        let size_choices = dynamic_sizes.zip(PREFERRED_SIZES.iter().cycle());
        let index_choices = indices.iter().map(|(_, index)| index).zip(PREFERRED_INDICES.iter().cycle());
        for (form, preferred) in size_choices.chain(index_choices) {
            let value = facts.minimum_from(form, *preferred).or_else(|| facts.maximum(form))?;
            facts.assume(equal(form, value));
        }
        let only_value = |form: &Form| facts.maximum(form).filter(|most| facts.minimum_from(form, 0) == Some(*most));
        let shapes = evaluate_shapes(&shapes, only_value)?;
        let indices = indices.iter().map(|(position, index)| Some((*position, only_value(index)?)));
        Some(Sizes { shapes, indices: indices.collect::<Option<_>>()? })
    }
}

fn evaluate_shapes(shapes: &[Vec<Form>], value_of: impl Fn(&Form) -> Option<i64>) -> Option<Vec<Vec<i64>>> {
    shapes.iter().map(|shape| shape.iter().map(&value_of).collect()).collect()
}
