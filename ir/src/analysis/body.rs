//! What the body of a structured op computes.

use crate::mlir::{AffineExpr, Attr, Op, OpName, Structure, Trait, Type, Value};
use crate::ops;
use rustc_hash::{FxHashMap, FxHashSet};

/// The ops that trap, or are undefined, when their second operand is zero.
pub const DIVISIONS: [OpName; 7] = [
    ops::ARITH_DIVSI,
    ops::ARITH_DIVUI,
    ops::ARITH_REMSI,
    ops::ARITH_REMUI,
    ops::ARITH_CEILDIVSI,
    ops::ARITH_CEILDIVUI,
    ops::ARITH_FLOORDIVSI,
];

/// The value that changes nothing under `combiner`, if that is an associative and commutative op.
pub fn neutral(combiner: OpName, element: Type) -> Option<Attr> {
    let top_bit = 1_i64 << (element.bits()?.clamp(1, 64) - 1);
    Some(match combiner {
        ops::ARITH_ADDF => Attr::float(element, -0.0),
        ops::ARITH_MULF => Attr::float(element, 1.0),
        ops::ARITH_MINIMUMF => Attr::float(element, f64::INFINITY),
        ops::ARITH_MAXIMUMF => Attr::float(element, f64::NEG_INFINITY),
        ops::ARITH_MINNUMF | ops::ARITH_MAXNUMF => Attr::float(element, f64::NAN),
        ops::ARITH_MULI => Attr::int(element, 1),
        ops::ARITH_ANDI | ops::ARITH_MINUI => Attr::int(element, -1),
        ops::ARITH_MINSI => Attr::int(element, top_bit.wrapping_sub(1)),
        ops::ARITH_MAXSI => Attr::int(element, top_bit.wrapping_neg()),
        ops::ARITH_ADDI | ops::ARITH_ORI | ops::ARITH_XORI | ops::ARITH_MAXUI => Attr::int(element, 0),
        _ => return None,
    })
}

/// The op in `accumulator = combine(accumulator, term)` for one output, with the term, if the body
/// makes no other use of the accumulator or the new value. The order of such terms does not matter.
pub fn combiner(op: Op, output: usize) -> Option<(Op, Value)> {
    let body = op.body()?;
    let (arguments, yielded) = (body.args(), body.yielded());
    let first_output = arguments.len().checked_sub(yielded.len())?;
    let accumulator = *arguments.get(first_output + output)?;
    let result = yielded[output];
    let combine = result.def().filter(|combine| neutral(combine.name(), result.ty()).is_some())?;
    let term = combine.operands().into_iter().find(|operand| *operand != accumulator)?;
    (accumulator.users() == [combine] && result.uses().len() == 1).then_some((combine, term))
}

/// Whether the body reads the element of this operand.
pub fn reads_operand(op: Op, operand: usize) -> bool {
    op.body().and_then(|body| body.args().get(operand).copied()).is_none_or(|element| !element.is_unused())
}

/// The `linalg.index` ops of a body, each with the loop that it reads.
pub fn indices(op: Op) -> Vec<(Op, usize)> {
    op.find_all(ops::LINALG_INDEX).into_iter().map(|index| (index, index.int("dim").unwrap_or(0) as usize)).collect()
}

/// Whether `value`, in the body of `op`, is computed from a value that `wanted` accepts.
pub fn depends_on(op: Op, value: Value, wanted: impl Fn(Value) -> bool) -> bool {
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        if wanted(value) {
            return true;
        }
        let operands = value.def().filter(|def| op.contains(*def)).map_or_default(Op::operands);
        pending.extend(operands.into_iter().filter(|operand| seen.insert(*operand)));
    }
    false
}

/// What is known of a value in the body when some inputs are constants.
#[derive(Clone, Copy, PartialEq)]
pub enum Known {
    /// It is this constant.
    Constant(Attr),
    /// It is this other value.
    Same(Value),
}

/// Follows constant inputs, by position, through the body. Every value gets an entry.
/// Zero times anything is taken to be zero, which is so for finite data.
pub fn propagate(op: Op, inputs: &[Option<Attr>]) -> impl Fn(Value) -> Known + use<> {
    let mut known = FxHashMap::default();
    let look_up = |known: &FxHashMap<Value, Known>, value: Value| {
        known.get(&value).copied().or(value.constant().map(Known::Constant)).unwrap_or(Known::Same(value))
    };
    let body = op.body().expect("a structured op has a body");
    for (argument, input) in body.args().into_iter().zip(inputs) {
        if let Some(constant) = input {
            known.insert(argument, Known::Constant(*constant));
        }
    }
    for inner in body.ops().into_iter().filter(|inner| inner.results().len() == 1 && !inner.operands().is_empty()) {
        let operands: Vec<_> = inner.operands().into_iter().map(|operand| look_up(&known, operand)).collect();
        known.extend(simplify(inner, &operands).map(|result| (inner.result(0), result)));
    }
    move |value| look_up(&known, value)
}

/// What the result of `op` is on these operands, if the op folds or gives one of them back.
fn simplify(op: Op, operands: &[Known]) -> Option<Known> {
    let constant = |known: &Known| if let Known::Constant(constant) = known { Some(*constant) } else { None };
    let constants: Option<Vec<_>> = operands.iter().map(constant).collect();
    if let Some(folded) = constants.and_then(|constants| op.fold(&constants)) {
        return Some(Known::Constant(folded));
    }
    let position = operands.iter().position(|operand| constant(operand).is_some())?;
    let value = constant(&operands[position])?;
    match op.name() {
        ops::ARITH_SELECT if position == 0 => Some(operands[if is_zero(value) { 2 } else { 1 }]),
        ops::ARITH_MULF | ops::ARITH_MULI | ops::ARITH_ANDI | ops::COMPLEX_MUL if is_zero(value) => {
            Some(operands[position])
        }
        ops::ARITH_SUBF | ops::ARITH_SUBI if position == 1 && is_zero(value) => Some(operands[0]),
        name => (operands.len() == 2 && is_neutral(name, value)).then(|| operands[1 - position]),
    }
}

/// Whether a number is zero, or all parts of a complex number or a dense constant are.
pub fn is_zero(value: Attr) -> bool {
    value.as_float() == Some(0.0)
        || value.as_int() == Some(0)
        || value.as_list().is_some_and(|parts| parts.into_iter().all(is_zero))
}

fn is_neutral(combiner: OpName, value: Attr) -> bool {
    match combiner {
        ops::ARITH_ADDF | ops::COMPLEX_ADD => is_zero(value),
        ops::ARITH_MAXNUMF => value.as_float().is_some_and(|value| value.is_nan() || value == f64::NEG_INFINITY),
        ops::ARITH_MINNUMF => value.as_float().is_some_and(|value| value.is_nan() || value == f64::INFINITY),
        _ => neutral(combiner, value.ty()) == Some(value),
    }
}

/// The value of each output as a formula. `leaf` names the element of an operand.
/// Two bodies that compute the same by the same ops give the same text.
pub fn formulas(op: Op, leaf: &dyn Fn(usize) -> String) -> Vec<String> {
    /// Longer formulas are cut, which keeps a body that reuses its values from growing without end.
    const LONGEST: usize = 2000;
    let body = op.body().expect("a structured op has a body");
    let mut texts: FxHashMap<Value, String> =
        body.args().into_iter().map(|argument| (argument, leaf(argument.position()))).collect();
    let text =
        |texts: &FxHashMap<Value, String>, value: Value| texts.get(&value).cloned().unwrap_or_else(|| outside(value));
    for inner in body.ops_before_terminator().into_iter().filter(|inner| !inner.is(ops::ARITH_CONSTANT)) {
        let mut operands: Vec<_> = inner.operands().into_iter().map(|operand| text(&texts, operand)).collect();
        if inner.has(Trait::Commutative) || matches!(inner.name(), ops::COMPLEX_ADD | ops::COMPLEX_MUL) {
            operands.sort();
        }
        let telling =
            inner.attrs().into_iter().filter(|(name, _)| matches!(*name, "predicate" | "dim" | "roundingmode"));
        operands.extend(telling.map(|(name, value)| format!("{name} {value}")));
        let short_name = inner.name().as_str().rsplit('.').next().unwrap_or_default();
        let formula = format!("{short_name}({})", operands.join(", "));
        texts.extend(inner.results().into_iter().map(|result| (result, formula.chars().take(LONGEST).collect())));
    }
    body.yielded().into_iter().map(|value| text(&texts, value)).collect()
}

/// Names a value from outside the body.
fn outside(value: Value) -> String {
    match (value.constant(), value.place()) {
        (Some(constant), _) => constant.to_string(),
        (None, Some(place)) => format!("value {} of line {}:{}", value.position(), place.line, place.column),
        (None, None) => "an outer value".to_owned(),
    }
}

/// Like [`formulas`], with each element spelled as an operand of `operands` and its indices. Loops are
/// numbered as they first appear there, from the last operand back, so their order does not matter.
pub fn indexed_formulas(op: Op, structure: &Structure, operands: &[Value]) -> Vec<String> {
    let position = |operand: Value| operands.iter().position(|other| *other == operand).unwrap_or(operands.len());
    let mut outputs_first: Vec<_> = (0..structure.maps.len()).collect();
    outputs_first.sort_by_key(|at| (*at < structure.input_count, position(structure.operands[*at])));
    let all_indices: Vec<_> = outputs_first.iter().flat_map(|at| &structure.maps[*at].results).collect();
    let mut loops: Vec<_> = (0..structure.reductions.len()).collect();
    loops.sort_by_key(|dim| all_indices.iter().position(|index| index.as_input() == Some(*dim)));

    let element = |at: usize| {
        let operand = structure.operands[at];
        if operand.ty() == operand.ty().element() {
            return outside(operand);
        }
        let indices: Vec<_> = structure.maps[at].results.iter().map(|index| spell_index(index, &loops)).collect();
        format!("operand{}[{}]", position(operand), indices.join(", "))
    };
    let outputs = formulas(op, &element).into_iter().enumerate();
    outputs.map(|(output, formula)| format!("{} = {formula}", element(structure.input_count + output))).collect()
}

/// Spells an index as in `2*i0 + i3 + 1`, where `i0` is the first of `loops`.
fn spell_index(index: &AffineExpr, loops: &[usize]) -> String {
    let Some(linear) = index.linear(loops.len()) else { return index.to_string() };
    let mut terms = Vec::new();
    for (number, dim) in loops.iter().enumerate() {
        match linear.factors[*dim] {
            0 => {}
            1 => terms.push(format!("i{number}")),
            factor => terms.push(format!("{factor}*i{number}")),
        }
    }
    if linear.offset != 0 {
        terms.push(linear.offset.to_string());
    }
    terms.join(" + ")
}
