//! Integer arithmetic as a payload has it: numbers may be negative, and results may wrap around.
//!
//! A result gets a linear form only where that is shown to be exact. Otherwise it may be any value of its type.

use super::facts::Facts;
use super::form::{Form, above, at_least, equal};
use crate::mlir::{Op, Value};
use crate::ops;

/// No array has this many elements.
const LARGEST_SIZE: i64 = 1 << 48;

/// The bits of a scalar integer that is no flag, and no wider than an index.
pub(super) fn width(value: Value) -> Option<u32> {
    let ty = value.ty();
    if !ty.is_int() && !ty.is_index() {
        return None;
    }
    ty.bits().filter(|bits| (2..=64).contains(bits))
}

impl Facts {
    /// An unknown for any value of the type of `value`.
    pub(super) fn any_integer(&mut self, value: Value) -> Form {
        let form = self.unknown();
        if let Some(bits) = width(value) {
            let bounds = self.fits_bits(&form, bits);
            self.assume(bounds);
        }
        form
    }

    /// An unknown that is no larger than an array can be.
    pub(super) fn any_size(&mut self) -> Form {
        let form = self.unknown();
        self.assume([at_least(LARGEST_SIZE, &form)]);
        form
    }

    /// The conditions under which `form` is a signed number of this many bits.
    fn fits_bits(&mut self, form: &Form, bits: u32) -> [Form; 2] {
        // 2^63 is no `i64`, but it is twice an unknown.
        let half = match bits {
            64 => {
                self.once("2^62", Vec::new(), |facts| {
                    let quarter = facts.unknown();
                    facts.assume(equal(&quarter, 1 << 62));
                    quarter
                }) * 2
            }
            _ => Form::from(1 << (bits - 1)),
        };
        [form.clone() + &half, above(half, form)]
    }

    /// The result of an op of `arith` or a `linalg.index`, minding signs and wrap-around.
    pub(super) fn wrapping(&mut self, op: Op) -> Option<Form> {
        let [result] = op.results()[..] else { return None };
        let bits = width(result)?;
        if op.is(ops::LINALG_INDEX) {
            let structure = op.parent()?.structure()?;
            let extent = self.extent(&structure, op.int("dim")? as usize);
            return Some(self.below(extent));
        }
        let mut operands = Vec::new();
        for operand in op.operands() {
            width(operand)?;
            operands.push(self.index(operand));
        }
        let (a, b) = (operands.first()?.clone(), operands.last()?.clone());
        if op.dialect() != "arith" {
            return None;
        }
        let signs_matter = op.name().ends_with("ui") || matches!(op.name(), ops::ARITH_DIVSI | ops::ARITH_REMSI);
        if signs_matter && !operands.iter().all(|operand| self.proves(operand.clone())) {
            return self.with_negative_operands(op, a, b);
        }

        let divisor = positive_constant(&b);
        let shift = b.as_constant().filter(|shift| (0..31.min(bits.into())).contains(shift));
        let shift_factor = shift.map(|shift| 1_i64 << shift);
        let unwrapped = match op.name() {
            // These results always fit their type.
            ops::ARITH_DIVSI | ops::ARITH_DIVUI | ops::ARITH_FLOORDIVSI => {
                return Some(self.floor_div(a, &divisor?.into()));
            }
            ops::ARITH_CEILDIVSI | ops::ARITH_CEILDIVUI => return Some(self.floor_div(a + (divisor? - 1), &b)),
            ops::ARITH_REMSI | ops::ARITH_REMUI => return Some(self.modulo(a, divisor?.into())),
            ops::ARITH_SHRSI | ops::ARITH_SHRUI => return Some(self.floor_div(a, &shift_factor?.into())),
            ops::ARITH_ANDI => {
                let mask = divisor?;
                let keeps_low_bits = mask < LARGEST_SIZE && (mask + 1).count_ones() == 1;
                return keeps_low_bits.then(|| self.modulo(a, (mask + 1).into()));
            }
            ops::ARITH_MINSI | ops::ARITH_MINUI => return Some(self.least(operands)),
            ops::ARITH_MAXSI | ops::ARITH_MAXUI => return Some(self.greatest(operands)),
            // These may overflow.
            ops::ARITH_ADDI => a + b,
            ops::ARITH_SUBI => a - b,
            ops::ARITH_MULI if a.as_constant().is_some() || b.as_constant().is_some() => self.product(a, b),
            ops::ARITH_SHLI => a * shift_factor?,
            ops::ARITH_INDEX_CAST
            | ops::ARITH_INDEX_CASTUI
            | ops::ARITH_EXTSI
            | ops::ARITH_EXTUI
            | ops::ARITH_TRUNCI => a,
            _ => return None,
        };
        let cannot_wrap = op.attr("overflowFlags").is_some_and(|flags| flags.to_string().contains("nsw"));
        let fits = cannot_wrap || self.fits_bits(&unwrapped, bits).into_iter().all(|bound| self.proves(bound));
        (fits && unwrapped.is_modest()).then_some(unwrapped)
    }

    /// The result of an unsigned op or of a signed division, when an operand may be negative.
    fn with_negative_operands(&mut self, op: Op, a: Form, b: Form) -> Option<Form> {
        let divisor = positive_constant(&b)?;
        match op.name() {
            // The low bits do not depend on how the sign is read.
            ops::ARITH_REMUI if divisor.count_ones() == 1 => Some(self.modulo(a, b)),
            ops::ARITH_REMUI => Some(self.below(b)),
            ops::ARITH_DIVSI => Some(self.truncating_div(&a, divisor)),
            ops::ARITH_REMSI => {
                let quotient = self.truncating_div(&a, divisor);
                Some(a - quotient * divisor)
            }
            _ => None,
        }
    }

    /// The quotient by a positive number, rounded towards zero.
    fn truncating_div(&mut self, dividend: &Form, divisor: i64) -> Form {
        self.once("divsi", vec![dividend.clone(), divisor.into()], |facts| {
            let quotient = facts.unknown();
            let whole = quotient.clone() * divisor;
            facts.assume([above(whole.clone() + divisor, dividend), above(dividend.clone() + divisor, &whole)]);
            facts.assume_one_of(vec![at_least(dividend, &whole), above(0, dividend)]);
            facts.assume_one_of(vec![at_least(whole, dividend), above(dividend, 0)]);
            quotient
        })
    }
}

fn positive_constant(form: &Form) -> Option<i64> {
    form.as_constant().filter(|constant| *constant > 0)
}
