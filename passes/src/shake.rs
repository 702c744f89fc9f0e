//! Makes a payload's roundings far larger than they are, to find the results that depend on them.
//!
//! Each float op that a schedule may round otherwise gets a small random error:
//!
//! ```text
//! a + b   =>   a + b + noise * (|a| + |b|)            exp(x)   =>   exp(x) * (1 + noise)
//! ```
//!
//! The noise is a hash of the op and of the loop variables around it. Runs come in pairs with opposite noise, so a value
//! that lies just beside a threshold crosses it in one of the two.

use crate::compare::{FloatPredicate, Predicate, compare, compare_floats};
use crate::make::{cast_if_needed, redirect, select, with_constant};
use crate::math::{expand_exact_ops, is_approximated};
use crate::shapes::with_element;
use crate::spelled::{f32_type, f64_type};
use sched_ir::{Attr, Builder, Element, Module, Op, Type, Value, ops};

/// The symbol of two `i32` that the caller sets: the number of the pair of runs, and a signed factor for the noise.
pub const SHAKE: &str = "sched_shake";

/// The largest error of an op, in units of its type's epsilon. The roundings of 16 bits leave no room for more.
const AMPLITUDE: f64 = 16.0;
const AMPLITUDE_IN_16_BITS: f64 = 2.0;
/// An approximated function is off by several roundings.
const FUNCTION_FACTOR: f64 = 4.0;
/// Odd numbers with well mixed bits.
const MIXERS: [i32; 3] = [0x2c1b_3c6d, 0x297a_2d39, 0x7feb_352d];

pub(crate) fn shake(module: &Module) {
    // Each result of a `math.sincos` needs an error of its own.
    expand_exact_ops(module);
    let ty = Type::int(32).memref(&[Some(2)]);
    let zeros = Attr::dense(Type::int(32).tensor(&[Some(2)]), &[Attr::int(Type::int(32), 0)]);
    let attrs = [("sym_name", Attr::string(SHAKE)), ("type", Attr::of_type(ty)), ("initial_value", zeros)];
    Builder::at_start(module.body()).op(ops::MEMREF_GLOBAL, &[], &[], &attrs);
    for (number, op) in module.op().walk().into_iter().enumerate() {
        let Some(epsilon) = op.results().first().and_then(|result| Element::of(result.ty())?.epsilon()) else {
            continue;
        };
        let Some(factor) = error_factor(op) else { continue };
        if op.result(0).ty().is_scalable() || op.parent().is_some_and(|parent| parent.is(ops::VECTOR_MASK)) {
            continue;
        }
        let amplitude = if epsilon > f32::EPSILON.into() { AMPLITUDE_IN_16_BITS } else { AMPLITUDE };
        add_error(op, number as i64, factor * amplitude * epsilon);
    }
}

/// How many roundings an op stands for, or `None` if no schedule can change its result.
fn error_factor(op: Op) -> Option<f64> {
    match op.name() {
        ops::ARITH_ADDF | ops::ARITH_SUBF | ops::ARITH_MULF | ops::MATH_FMA | ops::VECTOR_FMA => Some(1.0),
        ops::VECTOR_REDUCTION | ops::VECTOR_MULTI_REDUCTION | ops::VECTOR_CONTRACT | ops::VECTOR_OUTERPRODUCT => {
            Some(FUNCTION_FACTOR)
        }
        _ if is_approximated(op) => Some(FUNCTION_FACTOR),
        _ => None,
    }
}

/// Adds an error to the result of `op`, whose noise `number` seeds. It is added in a wider type, so that terms which are
/// too small for their sum still count on average.
fn add_error(op: Op, number: i64, amplitude: f64) {
    let (builder, ty, uses) = (Builder::after(op), op.result(0).ty(), op.result(0).uses());
    let wide = with_element(ty, if ty.element().bits() == Some(16) { f32_type() } else { f64_type() });
    let widen = |value| cast_if_needed(builder, ops::ARITH_EXTF, value, wide);
    let size_of = |value| builder.apply(ops::MATH_ABSF, &[value]);
    let (exact, size) = if matches!(op.name(), ops::ARITH_ADDF | ops::ARITH_SUBF) {
        let terms = [widen(op.operand(0)), widen(op.operand(1))];
        (builder.apply(op.name(), &terms), builder.apply(ops::ARITH_ADDF, &terms.map(size_of)))
    } else {
        let value = widen(op.result(0));
        (value, size_of(value))
    };
    let noise = noise(builder, op, number, amplitude, wide.element());
    let noise = cast_if_needed(builder, ops::VECTOR_BROADCAST, noise, wide);
    let shaken = builder.apply(ops::ARITH_ADDF, &[exact, builder.apply(ops::ARITH_MULF, &[size, noise])]);
    let is_finite = compare_floats(builder, size, FloatPredicate::Less, builder.float(wide, f64::INFINITY));
    let chosen = select(builder, is_finite, shaken, exact);
    let mut rounded = cast_if_needed(builder, ops::ARITH_TRUNCF, chosen, ty);
    if let Some(is_open) = may_overflow_or_not(builder, op) {
        // Such a result may be anything, so the two runs of a pair give it values that cannot agree. A comparison can
        // fail for both zero and NaN, so every other pair takes the infinities.
        let Settings { pair, factor } = settings(builder);
        let is_positive = compare(builder, builder.int(Type::int(32), 0), Predicate::Less, factor);
        let either = |[first, second]: [f64; 2]| {
            select(builder, is_positive, builder.float(ty, first), builder.float(ty, second))
        };
        let is_odd = builder.cast(ops::ARITH_TRUNCI, pair, Type::int(1));
        let anything = select(builder, is_odd, either([f64::INFINITY, f64::NEG_INFINITY]), either([0.0, f64::NAN]));
        rounded = select(builder, is_open, anything, rounded);
    }
    redirect(uses, rounded);
}

/// Whether another order of the terms, or a product that is not rounded, may decide if a sum or a product overflows.
fn may_overflow_or_not(builder: Builder, op: Op) -> Option<Value> {
    let ty = op.result(0).ty();
    let is_finite_above = |value: Value, low: f64| {
        let size = builder.apply(ops::MATH_ABSF, &[value]);
        let is_large = compare_floats(builder, size, FloatPredicate::Greater, builder.float(ty, low));
        let is_finite = compare_floats(builder, size, FloatPredicate::Less, builder.float(ty, f64::INFINITY));
        builder.apply(ops::ARITH_ANDI, &[is_large, is_finite])
    };
    let both_above =
        |low: f64| builder.apply(ops::ARITH_ANDI, &[0, 1].map(|position| is_finite_above(op.operand(position), low)));
    let huge = match Element::of(ty)? {
        Element::F16 => f64::from(half::f16::MAX) / 4.0,
        Element::F64 => f64::MAX / 64.0,
        _ => f64::from(f32::MAX) / 64.0,
    };
    match op.name() {
        ops::ARITH_ADDF | ops::ARITH_SUBF => Some(both_above(huge)),
        ops::ARITH_MULF => {
            let size = builder.apply(ops::MATH_ABSF, &[op.result(0)]);
            let has_overflowed = compare_floats(builder, size, FloatPredicate::Equal, builder.float(ty, f64::INFINITY));
            Some(builder.apply(ops::ARITH_ANDI, &[both_above(0.0), has_overflowed]))
        }
        _ => None,
    }
}

/// The two numbers of [`SHAKE`].
struct Settings {
    pair: Value,
    factor: Value,
}

fn settings(builder: Builder) -> Settings {
    let (word, name) = (Type::int(32), [("name", Attr::symbol(SHAKE))]);
    let both = builder.value(ops::MEMREF_GET_GLOBAL, &[], word.memref(&[Some(2)]), &name);
    let [pair, factor] = [0, 1].map(|at| builder.value(ops::MEMREF_LOAD, &[both, builder.index(at)], word, &[]));
    Settings { pair, factor }
}

/// The index arguments of the loops around `op`, outermost first.
fn loop_variables(op: Op) -> Vec<Value> {
    let mut blocks: Vec<_> = [op].into_iter().chain(op.ancestors()).filter_map(Op::block).collect();
    blocks.reverse();
    blocks.retain(|block| block.parent().is_some_and(|owner| !owner.is(ops::FUNC_FUNC)));
    blocks.into_iter().flat_map(|block| block.args()).filter(|argument| argument.ty().is_index()).collect()
}

/// A number from `-amplitude` to `amplitude`, times the caller's factor.
fn noise(builder: Builder, op: Op, number: i64, amplitude: f64, ty: Type) -> Value {
    let word = Type::int(32);
    let Settings { pair, factor } = settings(builder);
    let mix = |hash, mixer: i32| with_constant(builder, ops::ARITH_MULI, hash, mixer.into());
    let stir_in = |hash, more| mix(builder.apply(ops::ARITH_ADDI, &[hash, more]), MIXERS[0]);

    let mut hash = stir_in(mix(pair, MIXERS[1]), builder.int(word, number));
    for variable in loop_variables(op) {
        hash = stir_in(hash, builder.cast(ops::ARITH_INDEX_CAST, variable, word));
    }
    let high_bits = with_constant(builder, ops::ARITH_SHRUI, hash, 15);
    let hash = mix(builder.apply(ops::ARITH_XORI, &[hash, high_bits]), MIXERS[2]);

    let [hash, factor] = [hash, factor].map(|integer| builder.cast(ops::ARITH_SITOFP, integer, ty));
    let unit = builder.apply(ops::ARITH_MULF, &[factor, builder.float(ty, amplitude / f64::from(i32::MAX))]);
    builder.apply(ops::ARITH_MULF, &[hash, unit])
}
