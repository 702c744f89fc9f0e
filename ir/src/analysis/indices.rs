//! Follows an integer back through the ops that compute it, to a linear form in loop variables and arguments.

use super::facts::{Facts, Quantity};
use super::form::{Form, above};
use crate::mlir::{Attr, Mixed, Op, Structure, Value};
use crate::ops;

impl Facts {
    /// The form of an integer or index.
    pub fn index(&mut self, value: Value) -> Form {
        if let Some(constant) = value.constant_int().map(Form::from)
            && (!self.wraps || constant.is_modest())
        {
            return constant;
        }
        self.remember((value, None), |facts| facts.derive_index(value))
    }

    fn derive_index(&mut self, value: Value) -> Form {
        let Some(op) = value.def() else {
            if self.wraps && !self.is_counted(value) {
                return self.any_integer(value);
            }
            return self.loop_variable(value);
        };
        if self.wraps && op.dialect() != "affine" && !op.name().ends_with(".dim") {
            return self.wrapping(op).unwrap_or_else(|| self.any_integer(value));
        }
        if self.evaluates
            && let Some(form) = self.evaluated(op, value)
        {
            return form;
        }
        self.computed(op)
    }

    /// Derives a quantity once for each instance of the op that it is in.
    pub(super) fn remember(&mut self, quantity: Quantity, derive: impl FnOnce(&mut Facts) -> Form) -> Form {
        let (value, axis) = quantity;
        let owner = value.block().parent();
        let repeats = owner.is_some_and(|owner| self.repeated.iter().any(|repeated| repeated.contains(owner)));
        let key = (quantity, if repeats { self.instance } else { 0 });
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let is_argument = value.def().is_none() && owner.is_some_and(|owner| owner.is(ops::FUNC_FUNC));
        let form = if is_argument { self.argument(value, axis) } else { derive(self) };
        self.known.insert(key, form.clone());
        form
    }

    /// A new unknown for an argument of a function, or for one of its sizes. A size is taken to be above zero.
    fn argument(&mut self, value: Value, axis: Option<usize>) -> Form {
        let form = match axis {
            _ if !self.wraps => self.unknown(),
            Some(_) => self.any_size(),
            None => self.any_integer(value),
        };
        if axis.is_some() {
            self.assume([above(&form, 0)]);
        }
        self.arguments.push(((value, axis), form.clone()));
        form
    }

    /// The result of an op on indices. Signed and unsigned division count alike, since indices are not negative.
    fn computed(&mut self, op: Op) -> Form {
        let operands = op.operands();
        let combine: fn(&mut Facts, Form, Form) -> Form = match op.name() {
            ops::AFFINE_APPLY => return self.mapped(op, "map", &operands).remove(0),
            ops::AFFINE_MIN | ops::AFFINE_MAX => {
                let results = self.mapped(op, "map", &operands);
                return if op.is(ops::AFFINE_MIN) { self.least(results) } else { self.greatest(results) };
            }
            ops::TENSOR_DIM | ops::MEMREF_DIM => {
                let axis = operands[1].constant_int().and_then(|axis| usize::try_from(axis).ok());
                return match axis.filter(|axis| *axis < operands[0].ty().shape().len()) {
                    Some(axis) => self.size(operands[0], axis),
                    None => self.anything(),
                };
            }
            ops::VECTOR_VSCALE => return self.vector_scale(),
            ops::ARITH_INDEX_CAST if op.result(0).ty().is_index() => return self.index(operands[0]),
            ops::ARITH_ADDI => |_, a, b| a + b,
            ops::ARITH_SUBI => |_, a, b| a - b,
            ops::ARITH_MULI => Facts::product,
            ops::ARITH_DIVSI | ops::ARITH_DIVUI | ops::ARITH_FLOORDIVSI => |facts, a, b| facts.floor_div(a, &b),
            ops::ARITH_CEILDIVSI | ops::ARITH_CEILDIVUI => Facts::ceil_div,
            ops::ARITH_REMSI | ops::ARITH_REMUI => Facts::modulo,
            ops::ARITH_MINSI | ops::ARITH_MINUI => |facts, a, b| facts.least(vec![a, b]),
            ops::ARITH_MAXSI | ops::ARITH_MAXUI => |facts, a, b| facts.greatest(vec![a, b]),
            _ => return self.anything(),
        };
        let (a, b) = (self.index(operands[0]), self.index(operands[1]));
        combine(self, a, b)
    }

    /// The results of the affine map in the attribute `name`, on these operands.
    pub fn mapped(&mut self, op: Op, name: &str, operands: &[Value]) -> Vec<Form> {
        let inputs: Vec<_> = operands.iter().map(|operand| self.index(*operand)).collect();
        let results = op.attr(name).and_then(Attr::as_map).map_or_default(|map| map.results);
        results.iter().map(|result| self.affine(result, &inputs)).collect()
    }

    /// The form of an index that is either a number or an operand.
    pub fn mixed(&mut self, index: Mixed) -> Form {
        match index {
            Mixed::Static(number) => number.into(),
            Mixed::Dynamic(value) => self.index(value),
        }
    }

    /// The trip count of one loop of a structured op.
    pub fn extent(&mut self, structure: &Structure, dim: usize) -> Form {
        match (structure.extents()[dim], structure.axes_of(dim).next()) {
            (Some(extent), _) => extent.into(),
            (None, Some((operand, axis))) => self.size(operand, axis),
            (None, None) => self.anything(),
        }
    }

    /// The lower bound, upper bound and step of one variable of a loop.
    pub fn loop_range(&mut self, op: Op, position: usize) -> Option<[Form; 3]> {
        if op.is(ops::AFFINE_FOR) && position == 0 {
            let lower = self.mapped(op, "lowerBoundMap", &op.operand_group(0));
            let upper = self.mapped(op, "upperBoundMap", &op.operand_group(1));
            return Some([self.greatest(lower), self.least(upper), op.int("step")?.into()]);
        }
        if op.is(ops::AFFINE_PARALLEL) {
            let step = *op.ints("steps")?.get(position)?;
            let operands = op.operands();
            let (lower, upper) = operands.split_at(op.attr("lowerBoundsMap")?.as_map()?.inputs);
            let lower = self.parallel_bounds(op, "lowerBounds", lower, position);
            let upper = self.parallel_bounds(op, "upperBounds", upper, position);
            return Some([self.greatest(lower), self.least(upper), step.into()]);
        }
        Some(op.loop_ranges().get(position)?.map(|bound| self.mixed(bound)))
    }

    /// The bounds on one side of one variable of an `affine.parallel`. One map lists them for all variables, in groups.
    fn parallel_bounds(&mut self, op: Op, side: &str, operands: &[Value], position: usize) -> Vec<Form> {
        let groups = op.ints(&format!("{side}Groups")).expect("the op is valid");
        let start: i64 = groups[..position].iter().sum();
        let bounds = self.mapped(op, &format!("{side}Map"), operands);
        bounds.into_iter().skip(start as usize).take(groups[position] as usize).collect()
    }

    /// Whether this is the variable of a loop with signed bounds.
    fn is_counted(&mut self, variable: Value) -> bool {
        let counting = variable.block().parent().filter(|op| op.attr("unsignedCmp").is_none());
        counting.and_then(|op| self.loop_range(op, variable.position())).is_some()
    }

    /// The form `lower + count * step` of an induction variable, for any count that stays below the upper bound.
    fn loop_variable(&mut self, variable: Value) -> Form {
        let range = variable.block().parent().and_then(|op| self.loop_range(op, variable.position()));
        let Some([lower, upper, step]) = range else { return self.anything() };
        let count = self.unknown();
        let advance = self.product(count.clone(), step);
        self.assume([count, advance.clone(), above(upper, lower.clone() + &advance)]);
        lower + advance
    }
}
