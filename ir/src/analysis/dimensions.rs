//! Which dynamic sizes of a function are independent, and how all others follow from them.

use super::facts::{Facts, Form, above, at_least, equal};
use super::ranges::{Dim, SizeRule};
use crate::diagnostic::Diagnostic;
use crate::mlir::{Linear, Op, Value};
use num_integer::Integer;
use rustc_hash::FxHashMap;

/// The strides by which a size may have been divided.
const DIVISORS: [i64; 7] = [1, 2, 3, 4, 8, 16, 32];

/// The sizes in one function.
#[derive(Clone, Default)]
pub struct Dimensions {
    /// The independent sizes that have more than one value, in the order of their first appearance.
    pub sizes: Vec<Dim>,
    /// The arguments that are integers and have been given a value, by position.
    pub integers: Vec<(usize, i64)>,
    /// The form of each of `sizes`.
    forms: Vec<Form>,
    /// The rule for each of the [`dynamic_axes`].
    arguments: Vec<SizeRule>,
    facts: Facts,
    /// The rules that have been looked for, with `None` where there is none.
    rules: FxHashMap<Form, Option<SizeRule>>,
}

impl Facts {
    /// Whether the size that `dim` is about always equals `form`.
    fn size_is(&mut self, function: Op, dim: Dim, form: &Form) -> bool {
        let size = self.size(function.body_args()[dim.argument], dim.axis);
        equal(size, form).into_iter().all(|half| self.proves(half))
    }

    /// Assumes that `size` is one of the values of `dim`.
    pub(super) fn assume_range(&mut self, size: &Form, dim: Dim) {
        self.assume([at_least(size, dim.low), at_least(dim.high, size)]);
        if dim.multiple > 1 {
            let count = self.unknown();
            self.assume(equal(size, count * dim.multiple));
        }
    }
}

/// The axes of the arguments of `function` whose size is dynamic.
pub fn dynamic_axes(function: Op) -> Vec<(Value, usize)> {
    let mut axes = Vec::new();
    for argument in function.body_args() {
        for (axis, size) in argument.ty().shape().into_iter().enumerate() {
            if size.is_none() {
                axes.push((argument, axis));
            }
        }
    }
    axes
}

impl Dimensions {
    /// Works out the sizes of `function` from the ranges of some of them.
    pub fn infer(function: Op, dims: &[Dim]) -> Result<Dimensions, Diagnostic> {
        let mut all = Dimensions::given(function, dims)?;
        let open = dynamic_axes(function);
        if open.is_empty() {
            return Ok(all);
        }
        for (argument, axis) in &open {
            let form = all.facts.size(*argument, *axis);
            let rule = match all.fit(&form) {
                Some(rule) => rule,
                None => {
                    all.sizes.push(all.range_of(&form, *argument, *axis)?);
                    all.forms.push(form.clone());
                    SizeRule { sum: Linear::input(all.sizes.len() - 1, all.sizes.len()), divisor: 1 }
                }
            };
            all.rules.insert(form, Some(rule.clone()));
            all.arguments.push(rule);
        }
        let mut of_arrays = dims.to_vec();
        of_arrays.retain(|dim| all.integers.iter().all(|(position, _)| *position != dim.argument));
        of_arrays.iter().try_for_each(|dim| all.check_all_of(function, *dim, &of_arrays))?;
        all.check_every_combination(function, &function.body_ops())?;
        Ok(all)
    }

    /// The position and the axis of each dynamic size of an argument to which `dims` and the ops give no range.
    pub fn open_axes(function: Op, dims: &[Dim]) -> Result<Vec<(usize, usize)>, Diagnostic> {
        let mut facts = Dimensions::given(function, dims)?.facts;
        let mut axes = dynamic_axes(function);
        axes.retain(|(argument, axis)| {
            let size = facts.size(*argument, *axis);
            facts.maximum(&size).is_none()
        });
        Ok(axes.into_iter().map(|(argument, axis)| (argument.position(), axis)).collect())
    }

    /// Takes in `dims`, and what the ops need of dynamic sizes.
    fn given(function: Op, dims: &[Dim]) -> Result<Dimensions, Diagnostic> {
        let mut all = Dimensions::default();
        dims.iter().try_for_each(|dim| all.assume_given(function, *dim))?;
        if dynamic_axes(function).is_empty() {
            return Ok(all);
        }
        for op in function.body_ops() {
            let requirements = all.facts.requirements(op);
            if all.facts.assume_new(requirements) && !all.facts.allow([]) {
                return Err(mismatch(op, "cannot fit each other", dims));
            }
        }
        Ok(all)
    }

    /// Takes in one range that the user has given, or refuses it if its argument cannot have it.
    fn assume_given(&mut self, function: Op, dim: Dim) -> Result<(), Diagnostic> {
        let arguments = function.body_args();
        let refuse = |place, why: &str| Err(Diagnostic::error(place, format!("the size {dim} does not fit: {why}")));
        let Some(&argument) = arguments.get(dim.argument) else {
            return refuse(function.place(), &format!("there are {} arguments, counted from 0", arguments.len()));
        };
        let ty = argument.ty();
        let what = format!("argument {} is a `{ty}`", dim.argument);
        if let Some(bits) = ty.bits()
            && !ty.is_float()
            && dim.axis == 0
        {
            let has_another = self.integers.iter().any(|(at, value)| *at == dim.argument && *value != dim.low);
            if dim.low != dim.high || has_another {
                return refuse(argument.place(), &format!("{what}, which takes one value"));
            }
            if dim.low.ilog2() + 1 >= bits {
                return refuse(argument.place(), &what);
            }
            self.facts.define((argument, None), dim.low.into());
            self.integers.retain(|(position, _)| *position != dim.argument);
            self.integers.push((dim.argument, dim.low));
            return Ok(());
        }
        let Some(static_size) = ty.shape().get(dim.axis).copied() else {
            return refuse(argument.place(), &format!("{what}, whose axes are counted from 0"));
        };
        let form = self.facts.size(argument, dim.axis);
        self.facts.assume_range(&form, dim);
        if self.facts.allow([]) {
            return Ok(());
        }
        let why = if static_size.is_some() { &what } else { "it lies outside the other range of this size" };
        refuse(argument.place(), why)
    }

    /// The values that the facts allow for `form`, which is one size of `argument`.
    fn range_of(&self, form: &Form, argument: Value, axis: usize) -> Result<Dim, Diagnostic> {
        let position = argument.position();
        let (Some(low), Some(high)) = (self.facts.minimum_from(form, 0), self.facts.maximum(form)) else {
            let message = format!("axis {axis} of argument {position} has a dynamic size with no range");
            let help = format!("give it one, as in `--dim {position}.{axis}=1..512`, or a single value");
            return Err(Diagnostic::error(argument.place(), message).with_help(help));
        };
        // The two least values suggest a common divisor, which must then be proved for all.
        let divisor = self.facts.minimum_from(form, low + 1).map_or(1, |next| next.gcd(&low));
        let mut facts = self.facts.clone();
        let remainder = facts.modulo(form.clone(), divisor.into());
        let multiple = if facts.allow([above(remainder, 0)]) { 1 } else { divisor };
        Ok(Dim { argument: position, axis, low, high, multiple })
    }

    /// Refuses a range of which the ops allow only a part: the user expects a kernel for all of it.
    fn check_all_of(&mut self, function: Op, dim: Dim, dims: &[Dim]) -> Result<(), Diagnostic> {
        let argument = function.body_args()[dim.argument];
        let form = self.facts.size(argument, dim.axis);
        let found = self.range_of(&form, argument, dim.axis)?;
        // Other ranges may narrow it, as a band or a file does.
        let is_narrowed = dims.iter().any(|other| *other != dim && self.facts.size_is(function, *other, &form));
        let has_same_ends = (found.low, found.high) == (dim.low, dim.high);
        let has_same_values = has_same_ends && (found.multiple == dim.multiple || dim.low == dim.high);
        if is_narrowed || has_same_values {
            return Ok(());
        }
        Err(Diagnostic::error(argument.place(), format!("the payload cannot take all of {dim}: it takes only {found}")))
    }

    /// The sizes in a function that takes the same arguments, such as a rewritten copy.
    pub fn carried_to(&self, function: Op) -> Dimensions {
        let (mut facts, mut rules) = (Facts::default(), FxHashMap::default());
        let arguments = function.body_args();
        for (position, value) in &self.integers {
            facts.define((arguments[*position], None), (*value).into());
        }
        let forms: Vec<_> = self.sizes.iter().map(|_| facts.unknown()).collect();
        forms.iter().zip(&self.sizes).for_each(|(form, dim)| facts.assume_range(form, *dim));
        for ((argument, axis), rule) in dynamic_axes(function).into_iter().zip(&self.arguments) {
            let size = facts.size(argument, axis);
            facts.assume(follows(&size, rule, &forms));
            rules.insert(size, Some(rule.clone()));
        }
        let (sizes, integers, arguments) = (self.sizes.clone(), self.integers.clone(), self.arguments.clone());
        Dimensions { sizes, integers, arguments, forms, facts, rules }
    }

    /// Refuses ops that need more than each size's own range, which is all that a kernel checks.
    fn check_every_combination(&self, function: Op, ops: &[Op]) -> Result<(), Diagnostic> {
        let mut facts = self.carried_to(function).facts;
        for op in ops {
            let requirements = facts.requirements(*op);
            if !facts.inexact && requirements.into_iter().any(|needed| !facts.proves(needed)) {
                return Err(mismatch(*op, "do not fit each other for all values", &self.sizes));
            }
        }
        Ok(())
    }

    /// How one size of a value follows from the independent ones, if that is simple enough.
    pub fn rule(&mut self, shaped: Value, axis: usize) -> Option<SizeRule> {
        let form = self.facts.size(shaped, axis);
        if !self.rules.contains_key(&form) {
            self.rules.insert(form.clone(), self.fit(&form));
        }
        self.rules[&form].clone()
    }

    /// Guesses a rule from a few values, and proves it.
    fn fit(&self, form: &Form) -> Option<SizeRule> {
        if let Some(size) = form.as_constant() {
            return Some(SizeRule::constant(size));
        }
        let lows: Vec<_> = self.sizes.iter().map(|dim| dim.low).collect();
        let least = self.value_at(form, &lows)?;
        DIVISORS.into_iter().find_map(|stride| self.fit_with_stride(form, stride, &lows, least))
    }

    /// The least value of `form` when the independent sizes have these values.
    fn value_at(&self, form: &Form, sizes: &[i64]) -> Option<i64> {
        let mut facts = self.facts.clone();
        facts.assume(self.forms.iter().zip(sizes).flat_map(|(form, size)| equal(form, *size)));
        facts.minimum_from(form, 0)
    }

    /// A rule under which `form` grows evenly with every `stride` steps of each independent size.
    /// `least` is its value at `lows`, where all of those are least.
    fn fit_with_stride(&self, form: &Form, stride: i64, lows: &[i64], least: i64) -> Option<SizeRule> {
        let grain = self.sizes.iter().fold(1, |grain, dim| grain.lcm(&dim.multiple));
        let divisor = stride * grain;
        let mut factors = Vec::new();
        for (position, dim) in self.sizes.iter().enumerate() {
            let mut sizes = lows.to_vec();
            sizes[position] += stride * dim.multiple;
            let growth = self.value_at(form, &sizes)? - least;
            if growth < 0 {
                return None;
            }
            factors.push(growth * (grain / dim.multiple));
        }
        // The division rounds down, so `stride` different offsets give `least` at `lows`.
        let sum_at_lows: i64 = factors.iter().zip(lows).map(|(factor, low)| factor * low).sum();
        let first_offset = least * divisor - sum_at_lows;
        let mut rules = (0..stride).map(|phase| reduced_rule(&factors, first_offset + phase * grain, divisor));
        rules.find(|rule| follows(form, rule, &self.forms).into_iter().all(|condition| self.facts.proves(condition)))
    }
}

/// The rule with these numbers, in lowest terms.
fn reduced_rule(factors: &[i64], offset: i64, divisor: i64) -> SizeRule {
    let common = factors.iter().fold(offset.gcd(&divisor), |common, factor| common.gcd(factor));
    let factors = factors.iter().map(|factor| factor / common).collect();
    SizeRule { sum: Linear { factors, offset: offset / common }, divisor: divisor / common }
}

/// The conditions under which `size` is what `rule` makes of `independent`.
fn follows(size: &Form, rule: &SizeRule, independent: &[Form]) -> [Form; 2] {
    let sum =
        rule.terms().fold(Form::from(rule.sum.offset), |sum, (at, factor)| sum + independent[at].clone() * factor);
    [at_least(&sum, size.clone() * rule.divisor), above((size.clone() + 1) * rule.divisor, sum)]
}

fn mismatch(op: Op, what: &str, dims: &[Dim]) -> Diagnostic {
    let dims: Vec<_> = dims.iter().map(Dim::to_string).collect();
    let given = if dims.is_empty() { String::new() } else { format!(", given {}", dims.join(" and ")) };
    op.error(format!("the sizes in this `{}` {what}{given}", op.name()))
}
