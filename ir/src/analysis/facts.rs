//! Linear facts about indices and sizes, and whether some of them can hold together.
//!
//! An index is followed back through arithmetic to loop variables and the function's arguments. MLIR's
//! Presburger library answers the questions.

use crate::mlir::{AffineExpr, Attr, Mixed, Op, Structure, Value, has_integer_solution};
use crate::ops;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

/// A size that can reach this is taken to have no bound.
pub const UNBOUNDED: i64 = 1 << 31;
/// The most minima and maxima whose cases are told apart. The rest count as bounds only.
const MOST_CASES: usize = 8;

/// A sum of unknowns with constant factors, plus a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Form {
    terms: BTreeMap<usize, i64>,
    constant: i64,
}

impl Form {
    /// Whether its numbers are so small that sums and products of them stay exact.
    pub(super) fn is_modest(&self) -> bool {
        self.terms.values().chain([&self.constant]).all(|number| number.unsigned_abs() < 1 << 31)
    }

    /// The number, if it has no unknowns.
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }
}

impl From<i64> for Form {
    fn from(constant: i64) -> Form {
        Form { terms: BTreeMap::new(), constant }
    }
}

impl From<&Form> for Form {
    fn from(form: &Form) -> Form {
        form.clone()
    }
}

impl<T: Into<Form>> Add<T> for Form {
    type Output = Form;

    fn add(mut self, other: T) -> Form {
        let other = other.into();
        for (unknown, factor) in other.terms {
            let sum = self.terms.entry(unknown).or_default();
            *sum = sum.saturating_add(factor);
        }
        self.terms.retain(|_, factor| *factor != 0);
        Form { constant: self.constant.saturating_add(other.constant), ..self }
    }
}

impl<T: Into<Form>> Sub<T> for Form {
    type Output = Form;

    fn sub(self, other: T) -> Form {
        self + other.into() * -1
    }
}

impl Mul<i64> for Form {
    type Output = Form;

    fn mul(self, scale: i64) -> Form {
        let terms = self.terms.into_iter().filter(|_| scale != 0);
        Form {
            terms: terms.map(|(unknown, factor)| (unknown, factor.saturating_mul(scale))).collect(),
            constant: self.constant.saturating_mul(scale),
        }
    }
}

/// The condition `high >= low`.
pub fn at_least(high: impl Into<Form>, low: impl Into<Form>) -> Form {
    high.into() - low
}

/// The condition `high > low`.
pub fn above(high: impl Into<Form>, low: impl Into<Form>) -> Form {
    high.into() - low - 1
}

/// The two conditions that make `a == b`.
pub fn equal(a: impl Into<Form>, b: impl Into<Form>) -> [Form; 2] {
    let difference = a.into() - b;
    [difference.clone(), difference * -1]
}

/// An index, or one size of a tensor or memref.
pub type Quantity = (Value, Option<usize>);

#[derive(Clone, Default)]
pub struct Facts {
    unknowns: usize,
    /// Each is zero or more.
    conditions: Vec<Form>,
    /// In each list, one is zero or more.
    cases: Vec<Vec<Form>>,
    known: FxHashMap<(Quantity, usize), Form>,
    /// What each operation that needs an unknown gave on each list of operands, so that equal ones stay equal.
    derived: FxHashMap<(&'static str, Vec<Form>), Form>,
    /// Values inside these ops have a copy for each `instance`, to compare two iterations of a loop.
    pub repeated: Vec<Op>,
    pub instance: usize,
    /// Whether something was met that is not understood, and so was allowed any value.
    pub inexact: bool,
    /// Whether integers may be negative and wrap around, as a payload's may. A schedule's indices do not.
    pub(super) wraps: bool,
    /// Whether this serves [`super::numbers::Numbers`], which counts work and proves nothing.
    pub(super) evaluates: bool,
    /// The arguments of functions that were met.
    pub arguments: Vec<(Quantity, Form)>,
}

impl Facts {
    pub fn unknown(&mut self) -> Form {
        self.unknowns += 1;
        Form { terms: BTreeMap::from([(self.unknowns - 1, 1)]), constant: 0 }
    }

    /// An unknown from 0 to just below `end`.
    pub fn below(&mut self, end: impl Into<Form>) -> Form {
        let unknown = self.unknown();
        self.assume([unknown.clone(), above(end, &unknown)]);
        unknown
    }

    pub fn assume(&mut self, conditions: impl IntoIterator<Item = Form>) {
        self.conditions.extend(conditions);
    }

    /// Assumes those of `conditions` that say anything new. Returns whether there were any.
    pub(super) fn assume_new(&mut self, conditions: Vec<Form>) -> bool {
        let known = self.conditions.len();
        for condition in conditions {
            if condition.as_constant().is_none_or(|constant| constant < 0) && !self.conditions.contains(&condition) {
                self.conditions.push(condition);
            }
        }
        self.conditions.len() > known
    }

    pub(super) fn assume_one_of(&mut self, conditions: Vec<Form>) {
        self.cases.push(conditions);
        self.inexact |= self.cases.len() > MOST_CASES;
    }

    pub(super) fn define(&mut self, quantity: Quantity, form: Form) {
        self.known.insert((quantity, 0), form);
    }

    /// Drops what is known of the values in `op`.
    pub(super) fn forget_inside(&mut self, op: Op) {
        self.known.retain(|((value, _), _), _| !value.block().parent().is_some_and(|owner| op.contains(owner)));
    }

    /// Whether a condition follows from all that is known.
    pub fn proves(&self, condition: Form) -> bool {
        !self.allow([above(0, condition)])
    }

    /// Whether these conditions can hold beside all that is known.
    pub fn allow(&self, more: impl IntoIterator<Item = Form>) -> bool {
        let mut conditions: Vec<_> = self.conditions.iter().cloned().chain(more).collect();
        self.solvable(&mut conditions, &self.cases[..self.cases.len().min(MOST_CASES)])
    }

    fn solvable(&self, conditions: &mut Vec<Form>, cases: &[Vec<Form>]) -> bool {
        if conditions.iter().any(|condition| condition.as_constant().is_some_and(|constant| constant < 0)) {
            return false;
        }
        let row = |form: &Form| {
            (0..self.unknowns)
                .map(|at| form.terms.get(&at).copied().unwrap_or(0))
                .chain([form.constant])
                .collect::<Vec<_>>()
        };
        let rows: Vec<_> = conditions.iter().flat_map(row).collect();
        if self.unknowns > 0 && !has_integer_solution(&rows, self.unknowns + 1) {
            return false;
        }
        cases.split_first().is_none_or(|(case, rest)| {
            case.iter().any(|condition| {
                conditions.push(condition.clone());
                let solvable = self.solvable(conditions, rest);
                conditions.pop();
                solvable
            })
        })
    }

    /// The most that `form` can be, if that is from 0 to below [`UNBOUNDED`].
    pub fn maximum(&self, form: &Form) -> Option<i64> {
        form.as_constant().or_else(|| {
            (!self.allow([at_least(form, UNBOUNDED)])).then(|| first(|limit| !self.allow([above(form, limit)])))
        })
    }

    /// The least that `form` can be, from `floor` on.
    pub fn minimum_from(&self, form: &Form, floor: i64) -> Option<i64> {
        let within = |limit| self.allow([at_least(form, floor), at_least(limit, form)]);
        within(UNBOUNDED).then(|| floor + first(|excess| within(floor + excess)))
    }

    /// The least of `forms`, which must not be empty.
    pub fn least(&mut self, forms: Vec<Form>) -> Form {
        if let Some(constants) = forms.iter().map(Form::as_constant).collect::<Option<Vec<_>>>() {
            return constants.into_iter().min().unwrap_or(0).into();
        }
        self.once("least", forms.clone(), |facts| {
            let least = facts.unknown();
            facts.assume(forms.iter().map(|form| at_least(form, &least)));
            facts.assume_one_of(forms.iter().map(|form| at_least(&least, form)).collect());
            least
        })
    }

    pub(super) fn once(
        &mut self,
        operation: &'static str,
        operands: Vec<Form>,
        derive: impl FnOnce(&mut Facts) -> Form,
    ) -> Form {
        let key = (operation, operands);
        let form = self.derived.remove(&key).unwrap_or_else(|| derive(self));
        self.derived.entry(key).or_insert(form).clone()
    }

    pub(super) fn greatest(&mut self, forms: Vec<Form>) -> Form {
        self.least(forms.into_iter().map(|form| form * -1).collect()) * -1
    }

    pub(super) fn anything(&mut self) -> Form {
        self.inexact = true;
        self.unknown()
    }

    pub(super) fn product(&mut self, a: Form, b: Form) -> Form {
        match (a.as_constant(), b.as_constant()) {
            (Some(scale), _) => b * scale,
            (_, Some(scale)) => a * scale,
            _ => self.once("product", vec![a, b], Facts::anything),
        }
    }

    pub fn floor_div(&mut self, dividend: Form, divisor: &Form) -> Form {
        let Some(divisor) = divisor.as_constant().filter(|divisor| *divisor > 0) else { return self.anything() };
        if let Some(constant) = dividend.as_constant() {
            return constant.div_euclid(divisor).into();
        }
        self.once("floordiv", vec![dividend.clone(), divisor.into()], |facts| {
            let quotient = facts.unknown();
            let whole = quotient.clone() * divisor;
            facts.assume([at_least(&dividend, &whole), above(whole + divisor, dividend)]);
            quotient
        })
    }

    pub fn modulo(&mut self, dividend: Form, divisor: Form) -> Form {
        let quotient = self.floor_div(dividend.clone(), &divisor);
        dividend - self.product(quotient, divisor)
    }

    pub fn affine(&mut self, expr: &AffineExpr, inputs: &[Form]) -> Form {
        let (sides, combine): (_, fn(&mut Facts, Form, Form) -> Form) = match expr {
            AffineExpr::Input(input) => return inputs[*input].clone(),
            AffineExpr::Constant(constant) => return (*constant).into(),
            AffineExpr::Add(sides) => (sides, |_, a, b| a + b),
            AffineExpr::Mul(sides) => (sides, Facts::product),
            AffineExpr::Mod(sides) => (sides, Facts::modulo),
            AffineExpr::FloorDiv(sides) => (sides, |facts, a, b| facts.floor_div(a, &b)),
            AffineExpr::CeilDiv(sides) => (sides, |facts, a, b| facts.floor_div(a + &b - 1, &b)),
        };
        let (a, b) = (self.affine(&sides[0], inputs), self.affine(&sides[1], inputs));
        combine(self, a, b)
    }

    /// The results of the affine map in the attribute `name`, on these operands.
    pub fn mapped(&mut self, op: Op, name: &str, operands: &[Value]) -> Vec<Form> {
        let inputs: Vec<_> = operands.iter().map(|operand| self.index(*operand)).collect();
        let results = op.attr(name).and_then(Attr::as_map).map_or_default(|map| map.results);
        results.iter().map(|result| self.affine(result, &inputs)).collect()
    }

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

    /// The hardware's multiplier of scalable vectors.
    pub fn vector_scale(&mut self) -> Form {
        self.once("vscale", Vec::new(), |facts| facts.below(16) + 1)
    }

    /// Derives a quantity once for each instance of the op that it is in.
    pub(super) fn remember(&mut self, quantity: Quantity, derive: impl FnOnce(&mut Facts) -> Form) -> Form {
        let owner = quantity.0.block().parent();
        let repeats = owner.is_some_and(|owner| self.repeated.iter().any(|repeated| repeated.contains(owner)));
        let key = (quantity, if repeats { self.instance } else { 0 });
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let is_argument = quantity.0.def().is_none() && owner.is_some_and(|owner| owner.is(ops::FUNC_FUNC));
        let form = match (is_argument, self.wraps) {
            (true, true) => self.any_of(quantity.0, quantity.1.is_some()),
            (true, false) => self.unknown(),
            (false, _) => derive(self),
        };
        if is_argument {
            self.assume(quantity.1.map(|_| above(&form, 0)));
            self.arguments.push((quantity, form.clone()));
        }
        self.known.insert(key, form.clone());
        form
    }

    pub fn index(&mut self, value: Value) -> Form {
        if let Some(constant) = value.constant_int().map(Form::from).filter(|form| !self.wraps || form.is_modest()) {
            return constant;
        }
        self.remember((value, None), |facts| match value.def() {
            Some(op) if facts.wraps && op.dialect() != "affine" && !op.name().ends_with(".dim") => {
                facts.wrapping(op).unwrap_or_else(|| facts.any_of(value, false))
            }
            None if facts.wraps && !facts.is_counted(value) => facts.any_of(value, false),
            Some(op)
                if facts.evaluates
                    && let Some(form) = facts.evaluated(op, value) =>
            {
                form
            }
            Some(op) => facts.computed(op),
            None => facts.loop_variable(value),
        })
    }

    /// Signed and unsigned division count alike: indices are not negative.
    fn computed(&mut self, op: Op) -> Form {
        let operands = op.operands();
        let all = |facts: &mut Facts| operands.iter().map(|operand| facts.index(*operand)).collect::<Vec<_>>();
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
            ops::ARITH_CEILDIVSI | ops::ARITH_CEILDIVUI => |facts, a, b| facts.floor_div(a + &b - 1, &b),
            ops::ARITH_REMSI | ops::ARITH_REMUI => Facts::modulo,
            ops::ARITH_MINSI | ops::ARITH_MINUI => |facts, a, b| facts.least(vec![a, b]),
            ops::ARITH_MAXSI | ops::ARITH_MAXUI => |facts, a, b| facts.greatest(vec![a, b]),
            _ => return self.anything(),
        };
        let [a, b] = all(self).try_into().expect("these ops have two operands");
        combine(self, a, b)
    }

    /// The lower bound, upper bound and step of one variable of a loop.
    pub fn loop_range(&mut self, op: Op, position: usize) -> Option<[Form; 3]> {
        if op.is(ops::AFFINE_FOR) && position == 0 {
            let lower = self.mapped(op, "lowerBoundMap", &op.operand_group(0));
            let upper = self.mapped(op, "upperBoundMap", &op.operand_group(1));
            return Some([self.greatest(lower), self.least(upper), op.int("step")?.into()]);
        }
        if op.is(ops::AFFINE_PARALLEL) {
            let (step, operands) = (*op.ints("steps").unwrap_or_default().get(position)?, op.operands());
            let (lower, upper) = operands.split_at(op.attr("lowerBoundsMap")?.as_map()?.inputs);
            let [lower, upper] = [("lowerBounds", lower), ("upperBounds", upper)].map(|(side, operands)| {
                let groups = op.ints(&format!("{side}Groups")).unwrap_or_default();
                let bounds = self.mapped(op, &format!("{side}Map"), operands).into_iter();
                bounds.skip(groups[..position].iter().sum::<i64>() as usize).take(groups[position] as usize).collect()
            });
            return Some([self.greatest(lower), self.least(upper), step.into()]);
        }
        Some(op.loop_ranges().get(position)?.map(|bound| self.mixed(bound)))
    }

    /// Whether this is the variable of a loop with signed bounds.
    fn is_counted(&mut self, variable: Value) -> bool {
        let counting = variable.block().parent().filter(|op| op.attr("unsignedCmp").is_none());
        counting.and_then(|op| self.loop_range(op, variable.position())).is_some()
    }

    fn loop_variable(&mut self, variable: Value) -> Form {
        let range = variable.block().parent().and_then(|op| self.loop_range(op, variable.position()));
        let Some([lower, upper, step]) = range else { return self.anything() };
        let count = self.unknown();
        let advance = self.product(count.clone(), step);
        self.assume([count, advance.clone(), above(upper, lower.clone() + &advance)]);
        lower + advance
    }
}

/// The first number from 0 on for which `holds`, which stays true from there.
fn first(holds: impl Fn(i64) -> bool) -> i64 {
    let mut high = 1;
    while !holds(high - 1) {
        high *= 2;
    }
    let (mut low, mut high) = (high / 2, high - 1);
    while low < high {
        let middle = (low + high) / 2;
        (low, high) = if holds(middle) { (low, middle) } else { (middle + 1, high) };
    }
    high
}
