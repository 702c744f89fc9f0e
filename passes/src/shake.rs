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
use crate::math::{is_approximated, like};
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

pub(super) fn shake(module: &Module) {
    let ty = Type::int(32).memref(&[Some(2)]);
    let zeros = Attr::dense(Type::int(32).tensor(&[Some(2)]), &[Attr::int(Type::int(32), 0)]);
    let attrs = [("sym_name", Attr::string(SHAKE)), ("type", Attr::of_type(ty)), ("initial_value", zeros)];
    Builder::at_start(module.body()).op(ops::MEMREF_GLOBAL, &[], &[], &attrs);
    for (number, op) in module.op().walk().into_iter().enumerate() {
        let Some(epsilon) = op.results().first().and_then(|result| Element::of(result.ty())?.epsilon()) else {
            continue;
        };
        let is_sum = matches!(op.name(), ops::ARITH_ADDF | ops::ARITH_SUBF);
        let factor = match op.name() {
            ops::ARITH_ADDF | ops::ARITH_SUBF | ops::ARITH_MULF | ops::MATH_FMA | ops::VECTOR_FMA => 1.0,
            ops::VECTOR_REDUCTION | ops::VECTOR_MULTI_REDUCTION | ops::VECTOR_CONTRACT | ops::VECTOR_OUTERPRODUCT => {
                FUNCTION_FACTOR
            }
            _ if is_approximated(op) => FUNCTION_FACTOR,
            _ => continue,
        };
        if op.result(0).ty().is_scalable() || op.parent().is_some_and(|parent| parent.is(ops::VECTOR_MASK)) {
            continue;
        }
        let amplitude = if epsilon > f32::EPSILON.into() { AMPLITUDE_IN_16_BITS } else { AMPLITUDE };
        add_error(op, number as i64, factor * amplitude * epsilon, is_sum);
    }
}

/// The error is added in a wider type, so that terms which are too small for their sum still count on average.
fn add_error(op: Op, number: i64, amplitude: f64, is_sum: bool) {
    let (builder, result, uses) = (Builder::after(op), op.result(0), op.result(0).uses());
    let wide = like(result.ty(), Type::parse(if result.ty().element().bits() == Some(16) { "f32" } else { "f64" }));
    let convert = |name, value: Value, ty| if value.ty() == ty { value } else { builder.cast(name, value, ty) };
    let size_of = |value| builder.apply(ops::MATH_ABSF, &[value]);
    let (exact, size) = if is_sum {
        let terms = [0, 1].map(|position| convert(ops::ARITH_EXTF, op.operand(position), wide));
        (builder.apply(op.name(), &terms), builder.apply(ops::ARITH_ADDF, &terms.map(size_of)))
    } else {
        let value = convert(ops::ARITH_EXTF, result, wide);
        (value, size_of(value))
    };
    let noise = convert(ops::VECTOR_BROADCAST, noise(builder, op, number, amplitude, wide.element()), wide);
    let shaken = builder.apply(ops::ARITH_ADDF, &[exact, builder.apply(ops::ARITH_MULF, &[size, noise])]);
    let is_finite = compare_floats(builder, size, FloatPredicate::Less, builder.float(wide, f64::INFINITY));
    let chosen = builder.value(ops::ARITH_SELECT, &[is_finite, shaken, exact], wide, &[]);
    let mut rounded = convert(ops::ARITH_TRUNCF, chosen, result.ty());
    if let Some(is_open) = may_overflow_or_not(builder, op) {
        let [zero, nan] = [0.0, f64::NAN].map(|number| builder.float(result.ty(), number));
        let is_positive = compare(builder, builder.int(Type::int(32), 0), Predicate::Less, settings(builder)[1]);
        let anything = builder.value(ops::ARITH_SELECT, &[is_positive, zero, nan], result.ty(), &[]);
        rounded = builder.value(ops::ARITH_SELECT, &[is_open, anything, rounded], result.ty(), &[]);
    }
    uses.into_iter().for_each(|(user, position)| user.set_operand(position, rounded));
}

/// Whether another order of the terms, or a product that is not rounded, may decide if a sum or a product overflows.
fn may_overflow_or_not(builder: Builder, op: Op) -> Option<Value> {
    let ty = op.result(0).ty();
    let lies_between = |value: Value, low: f64| {
        let size = builder.apply(ops::MATH_ABSF, &[value]);
        let is_large = compare_floats(builder, size, FloatPredicate::Greater, builder.float(ty, low));
        let is_finite = compare_floats(builder, size, FloatPredicate::Less, builder.float(ty, f64::INFINITY));
        builder.apply(ops::ARITH_ANDI, &[is_large, is_finite])
    };
    let both =
        |low: f64| builder.apply(ops::ARITH_ANDI, &[0, 1].map(|position| lies_between(op.operand(position), low)));
    let huge = match Element::of(ty)? {
        Element::F16 => f64::from(half::f16::MAX) / 4.0,
        Element::F64 => f64::MAX / 64.0,
        _ => f64::from(f32::MAX) / 64.0,
    };
    match op.name() {
        ops::ARITH_ADDF | ops::ARITH_SUBF => Some(both(huge)),
        ops::ARITH_MULF => {
            let size = builder.apply(ops::MATH_ABSF, &[op.result(0)]);
            let has_overflowed = compare_floats(builder, size, FloatPredicate::Equal, builder.float(ty, f64::INFINITY));
            Some(builder.apply(ops::ARITH_ANDI, &[both(0.0), has_overflowed]))
        }
        _ => None,
    }
}

/// The two numbers of [`SHAKE`].
fn settings(builder: Builder) -> [Value; 2] {
    let (word, name) = (Type::int(32), [("name", Attr::symbol(SHAKE))]);
    let both = builder.value(ops::MEMREF_GET_GLOBAL, &[], word.memref(&[Some(2)]), &name);
    [0, 1].map(|at| builder.value(ops::MEMREF_LOAD, &[both, builder.index(at)], word, &[]))
}

/// A number from `-amplitude` to `amplitude`, times the caller's factor.
fn noise(builder: Builder, op: Op, number: i64, amplitude: f64, ty: Type) -> Value {
    let word = Type::int(32);
    let [pair, factor] = settings(builder);
    let with = |name, value: Value, constant: i32| builder.apply(name, &[value, builder.int(word, constant.into())]);
    let stir =
        |hash: Value, more: Value| with(ops::ARITH_MULI, builder.apply(ops::ARITH_ADDI, &[hash, more]), MIXERS[0]);

    let mut blocks: Vec<_> = [op].into_iter().chain(op.ancestors()).filter_map(Op::block).collect();
    blocks.reverse();
    let in_loops = blocks.into_iter().filter(|block| block.parent().is_some_and(|owner| !owner.is(ops::FUNC_FUNC)));
    let variables = in_loops.flat_map(|block| block.args()).filter(|argument| argument.ty().is_index());
    let start = stir(with(ops::ARITH_MULI, pair, MIXERS[1]), builder.int(word, number));
    let hash = variables.fold(start, |hash, variable| stir(hash, builder.cast(ops::ARITH_INDEX_CAST, variable, word)));
    let hash =
        with(ops::ARITH_MULI, builder.apply(ops::ARITH_XORI, &[hash, with(ops::ARITH_SHRUI, hash, 15)]), MIXERS[2]);

    let [hash, factor] = [hash, factor].map(|integer| builder.cast(ops::ARITH_SITOFP, integer, ty));
    let unit = builder.apply(ops::ARITH_MULF, &[factor, builder.float(ty, amplitude / f64::from(i32::MAX))]);
    builder.apply(ops::ARITH_MULF, &[hash, unit])
}
