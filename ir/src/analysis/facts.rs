//! Linear facts about indices and sizes, and whether some of them can hold together.
//!
//! An index is followed back through arithmetic to loop variables and the function's arguments. MLIR's
//! Presburger library answers the questions. A condition is a [`Form`] that is zero or more.

pub use super::form::{Form, above, at_least, equal};

use crate::mlir::{AffineExpr, Op, Value, has_integer_solution};
use rustc_hash::FxHashMap;

/// A size that can reach this is taken to have no bound.
pub const UNBOUNDED: i64 = 1 << 31;
/// The most minima and maxima whose cases are told apart. The rest count as bounds only.
const MOST_CASES: usize = 8;

/// An index, or one size of a tensor or memref.
pub type Quantity = (Value, Option<usize>);

/// Linear conditions on integer unknowns, with the form that each value met so far has in those unknowns.
#[derive(Clone, Default)]
pub struct Facts {
    unknowns: usize,
    /// Each of these forms is zero or more.
    conditions: Vec<Form>,
    /// In each list, at least one form is zero or more.
    cases: Vec<Vec<Form>>,
    /// The form of each quantity, by instance.
    pub(super) known: FxHashMap<(Quantity, usize), Form>,
    /// What each operation that needs an unknown gave on each list of operands, so that equal ones stay equal.
    derived: FxHashMap<(&'static str, Vec<Form>), Form>,
    /// Values inside these ops have a copy for each `instance`, to compare two iterations of a loop.
    pub repeated: Vec<Op>,
    /// Which copy of the values inside `repeated` is being described.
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
    /// A new unknown, which may be any integer.
    pub fn unknown(&mut self) -> Form {
        self.unknowns += 1;
        Form::unknown(self.unknowns - 1)
    }

    /// An unknown from 0 to just below `end`.
    pub fn below(&mut self, end: impl Into<Form>) -> Form {
        let unknown = self.unknown();
        self.assume([unknown.clone(), above(end, &unknown)]);
        unknown
    }

    /// Adds conditions to what is known.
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

    /// Assumes that at least one of `conditions` holds.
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

    /// Whether `conditions` can hold together with one condition from each of `cases`.
    fn solvable(&self, conditions: &mut Vec<Form>, cases: &[Vec<Form>]) -> bool {
        if conditions.iter().any(|condition| condition.as_constant().is_some_and(|constant| constant < 0)) {
            return false;
        }
        let rows: Vec<_> = conditions.iter().flat_map(|condition| condition.row(self.unknowns)).collect();
        if self.unknowns > 0 && !has_integer_solution(&rows, self.unknowns + 1) {
            return false;
        }
        let Some((alternatives, other_cases)) = cases.split_first() else { return true };
        alternatives.iter().any(|alternative| {
            conditions.push(alternative.clone());
            let solvable = self.solvable(conditions, other_cases);
            conditions.pop();
            solvable
        })
    }

    /// The most that `form` can be, if that is from 0 to below [`UNBOUNDED`].
    pub fn maximum(&self, form: &Form) -> Option<i64> {
        if let Some(constant) = form.as_constant() {
            return Some(constant);
        }
        if self.allow([at_least(form, UNBOUNDED)]) {
            return None;
        }
        Some(first(|limit| !self.allow([above(form, limit)])))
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

    /// Derives the result of an operation on these operands, unless it has been derived before.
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

    /// A new unknown for something that is not understood.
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

    /// The quotient, rounded down. It may be anything unless the divisor is a positive constant.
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

    /// The quotient, rounded up.
    pub(super) fn ceil_div(&mut self, dividend: Form, divisor: Form) -> Form {
        self.floor_div(dividend + &divisor - 1, &divisor)
    }

    /// The remainder of [`Facts::floor_div`].
    pub fn modulo(&mut self, dividend: Form, divisor: Form) -> Form {
        let quotient = self.floor_div(dividend.clone(), &divisor);
        dividend - self.product(quotient, divisor)
    }

    /// The value of an affine expression on these inputs.
    pub fn affine(&mut self, expr: &AffineExpr, inputs: &[Form]) -> Form {
        let (sides, combine): (_, fn(&mut Facts, Form, Form) -> Form) = match expr {
            AffineExpr::Input(input) => return inputs[*input].clone(),
            AffineExpr::Constant(constant) => return (*constant).into(),
            AffineExpr::Add(sides) => (sides, |_, a, b| a + b),
            AffineExpr::Mul(sides) => (sides, Facts::product),
            AffineExpr::Mod(sides) => (sides, Facts::modulo),
            AffineExpr::FloorDiv(sides) => (sides, |facts, a, b| facts.floor_div(a, &b)),
            AffineExpr::CeilDiv(sides) => (sides, Facts::ceil_div),
        };
        let (a, b) = (self.affine(&sides[0], inputs), self.affine(&sides[1], inputs));
        combine(self, a, b)
    }

    /// The hardware's multiplier of scalable vectors.
    pub fn vector_scale(&mut self) -> Form {
        self.once("vscale", Vec::new(), |facts| facts.below(16) + 1)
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
