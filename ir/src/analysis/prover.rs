//! What holds at one point of a function, on any input: for rewrites, which may not assume that indices behave.

use super::facts::{Facts, Form, above, at_least, equal};
use super::ranges::Dim;
use crate::mlir::{Op, Value};
use crate::ops;

/// No array has this many elements.
const LARGEST_SIZE: i64 = 1 << 48;

/// Answers questions about integers from the loops and branches around an op, and the ranges of some arguments.
pub struct Prover(Facts);

impl Prover {
    /// What is known where `op` stands. Each of `ranges` is that of an argument of type `index`.
    pub fn at(op: Op, ranges: &[(Value, Dim)]) -> Prover {
        let mut facts = Facts::default();
        facts.wraps = true;
        for (value, dim) in ranges {
            let size = facts.unknown();
            facts.assume_range(&size, *dim);
            facts.define((*value, None), size);
        }
        let mut inner = op;
        while let Some(outer) = inner.parent() {
            let block = inner.block().expect("it has a parent");
            if outer.is(ops::SCF_IF) {
                facts.assume_condition(outer.operand(0), outer.body() == Some(block));
            }
            // A loop whose body runs has a trip.
            let is_open = |range: &[_; 3]| range.iter().any(|bound: &crate::mlir::Mixed| bound.constant().is_none());
            for (variable, _) in block.args().into_iter().zip(outer.loop_ranges()).filter(|(_, range)| is_open(range)) {
                facts.index(variable);
            }
            inner = outer;
        }
        Prover(facts)
    }

    /// An integer, as a signed number.
    pub fn number(&mut self, value: Value) -> Form {
        self.0.index(value)
    }

    /// One size of a tensor or memref.
    pub fn size(&mut self, shaped: Value, axis: usize) -> Form {
        self.0.size(shaped, axis)
    }

    /// The results of the map of an op of the affine dialect.
    pub fn mapped(&mut self, op: Op) -> Vec<Form> {
        self.0.mapped(op, "map", &op.operands())
    }

    /// Whether `high >= low` always.
    pub fn at_least(&self, high: &Form, low: &Form) -> bool {
        self.0.proves(at_least(high, low))
    }

    /// Whether the end of a loop never lies before its start.
    pub fn runs_forward(&mut self, counted_loop: Op) -> bool {
        self.0.loop_range(counted_loop, 0).is_some_and(|[start, end, _]| self.at_least(&end, &start))
    }

    /// The most that an index can be.
    pub fn most(&mut self, value: Value) -> Option<i64> {
        let form = self.0.index(value);
        self.0.maximum(&form)
    }

    /// What an `arith.cmpi` always gives.
    pub fn decide(&mut self, comparison: Op) -> Option<bool> {
        [true, false].into_iter().find(|outcome| {
            let ways = self.0.ways(comparison, !outcome);
            ways.is_some_and(|ways| ways.into_iter().all(|way| !self.0.allow(way)))
        })
    }
}

impl Facts {
    /// The ways in which an `arith.cmpi` gives `outcome`, each a list of conditions.
    fn ways(&mut self, comparison: Op, outcome: bool) -> Option<Vec<Vec<Form>>> {
        width(comparison.operand(0))?;
        let [a, b] = [0, 1].map(|position| self.index(comparison.operand(position)));
        // MLIR numbers them eq, ne, then lt, le, gt, ge with signs, and the same four without.
        let predicate = comparison.int("predicate")?;
        if predicate < 2 {
            let differ = vec![vec![above(&a, &b)], vec![above(&b, &a)]];
            return Some(if (predicate == 0) == outcome { vec![equal(a, b).to_vec()] } else { differ });
        }
        let holds =
            [above(&b, &a), at_least(&b, &a), above(&a, &b), at_least(&a, &b)][(predicate as usize - 2) % 4].clone();
        let same_as_signed = predicate < 6 || (self.proves(a) && self.proves(b));
        same_as_signed.then(|| vec![vec![if outcome { holds } else { above(0, holds) }]])
    }

    fn assume_condition(&mut self, condition: Value, outcome: bool) {
        let Some(op) = condition.def() else { return };
        match (op.name(), outcome) {
            (ops::ARITH_ANDI, true) | (ops::ARITH_ORI, false) => {
                op.operands().into_iter().for_each(|part| self.assume_condition(part, outcome));
            }
            (ops::ARITH_XORI, _) if op.operand(1).constant_int().is_some_and(|bit| bit != 0) => {
                self.assume_condition(op.operand(0), !outcome);
            }
            (ops::ARITH_CMPI, _) => match &self.ways(op, outcome).unwrap_or_default()[..] {
                [] => {}
                [way] => self.assume(way.clone()),
                ways => self.assume_one_of(ways.concat()),
            },
            _ => {}
        }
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

    /// An unknown for any value of the type of `value`.
    pub(super) fn any_of(&mut self, value: Value, is_size: bool) -> Form {
        let form = self.unknown();
        let bounds = match width(value) {
            _ if is_size => vec![at_least(LARGEST_SIZE, &form)],
            Some(bits) => self.fits_bits(&form, bits).to_vec(),
            None => Vec::new(),
        };
        self.assume(bounds);
        form
    }

    /// The result of an op of `arith` or a `linalg.index`, minding signs and wrap-around.
    pub(super) fn wrapping(&mut self, op: Op) -> Option<Form> {
        let bits = width(op.result(0)).filter(|_| op.results().len() == 1)?;
        if op.is(ops::LINALG_INDEX) {
            let structure = op.parent()?.structure()?;
            let extent = self.extent(&structure, op.int("dim")? as usize);
            return Some(self.below(extent));
        }
        let operands = op.operands().into_iter().map(|operand| width(operand).map(|_| self.index(operand)));
        let operands: Vec<_> = operands.collect::<Option<_>>()?;
        let (a, b) = (operands.first()?.clone(), operands.last()?.clone());
        let name = op.name().as_str().strip_prefix("arith.")?;
        let is_unsigned = name.ends_with("ui");
        let divisor = b.as_constant().filter(|divisor| *divisor > 0);
        let is_negative = (is_unsigned || matches!(name, "divsi" | "remsi"))
            && !operands.iter().all(|form| self.proves(form.clone()));
        let shift =
            || b.as_constant().filter(|shift| (0..31.min(bits.into())).contains(shift)).map(|shift| 1_i64 << shift);
        let exact = match name {
            "remui" if is_negative && divisor?.count_ones() == 1 => return Some(self.modulo(a, b)),
            "remui" if is_negative => return Some(self.below(b)),
            _ if is_negative && is_unsigned => return None,
            "divsi" | "remsi" if is_negative => {
                let divisor = divisor?;
                let quotient = self.once("divsi", operands, |facts| {
                    let quotient = facts.unknown();
                    let whole = quotient.clone() * divisor;
                    facts.assume([above(whole.clone() + divisor, &a), above(a.clone() + divisor, &whole)]);
                    // It is rounded towards zero.
                    facts.assume_one_of(vec![at_least(&a, &whole), above(0, &a)]);
                    facts.assume_one_of(vec![at_least(whole, &a), above(&a, 0)]);
                    quotient
                });
                return Some(if name == "divsi" { quotient } else { a - quotient * divisor });
            }
            "divsi" | "divui" | "floordivsi" => return divisor.map(|_| self.floor_div(a, &b)),
            "ceildivsi" | "ceildivui" => return divisor.map(|divisor| self.floor_div(a + (divisor - 1), &b)),
            "remsi" | "remui" => return divisor.map(|_| self.modulo(a, b)),
            "shrsi" | "shrui" => return shift().map(|scale| self.floor_div(a, &scale.into())),
            "andi" => {
                return divisor
                    .filter(|mask| (mask & mask.wrapping_add(1)) == 0 && *mask < LARGEST_SIZE)
                    .map(|mask| self.modulo(a, (mask + 1).into()));
            }
            "minsi" | "minui" => return Some(self.least(operands)),
            "maxsi" | "maxui" => return Some(self.greatest(operands)),
            "addi" => a + b,
            "subi" => a - b,
            "muli" if a.as_constant().or(b.as_constant()).is_some() => self.product(a, b),
            "shli" => a * shift()?,
            "index_cast" | "index_castui" | "extsi" | "extui" | "trunci" => a,
            _ => return None,
        };
        let cannot_wrap = op.attr("overflowFlags").is_some_and(|flags| flags.to_string().contains("nsw"));
        let fits = cannot_wrap || self.fits_bits(&exact, bits).into_iter().all(|bound| self.proves(bound));
        (fits && exact.is_modest()).then_some(exact)
    }
}

/// The bits of an integer that is no flag, and no wider than an index.
fn width(value: Value) -> Option<u32> {
    let ty = value.ty();
    let bits = if ty.is_index() { Some(64) } else { ty.bits().filter(|_| ty.is_int()) };
    bits.filter(|bits| (2..=64).contains(bits) && ty == ty.element())
}

/// Whether a tensor that an `scf.for` carries has the same sizes in every iteration.
pub(super) fn keeps_its_sizes(carried: Value) -> bool {
    let Some(body) =
        carried.def().or(carried.block().parent()).filter(|op| op.name().ends_with(".for")).and_then(Op::body)
    else {
        return true;
    };
    let position = carried.position() - usize::from(carried.def().is_none());
    let origins = std::iter::successors(Some(body.yielded()[position]), |value| {
        value.initial().filter(|_| value.def().is_some() && keeps_its_sizes(*value))
    });
    origins.last() == Some(body.args()[position + 1])
}
