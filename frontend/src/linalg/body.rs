//! Writes the scalar code inside a structured op.

use crate::scalar::{Binary, Comparison, Element, Formula, Number, Step, Unary};
use std::collections::HashMap;
use std::fmt::Write;

#[derive(Default)]
pub struct Body {
    pub text: String,
    /// The result of each op, by its text, so that a shared part of a formula is written once.
    results: HashMap<String, String>,
    count: usize,
}

/// What the leaves of a formula stand for.
pub struct Leaves<'a> {
    /// The name of each operand's element.
    pub operands: &'a [String],
    /// The axis that each loop runs over.
    pub order: &'a [usize],
}

/// The op that makes a number.
pub fn constant(number: Number, element: Element) -> String {
    let literal = match element.fit(number) {
        Number::Integer(integer) => integer.to_string(),
        Number::Float(float) => float_literal(float, element.bits()),
    };
    format!("arith.constant {literal} : {element}")
}

/// MLIR wants a point in every float, and the bits of one that is not finite.
fn float_literal(float: f64, bits: u32) -> String {
    let text = match (bits, float.is_finite()) {
        (32, false) => return format!("{:#X}", (float as f32).to_bits()),
        (_, false) => return format!("{:#X}", float.to_bits()),
        (32, true) => format!("{:?}", float as f32),
        (_, true) => format!("{float:?}"),
    };
    if text.contains('.') { text } else { text.replace('e', ".0e") }
}

impl Body {
    pub fn fresh(&mut self) -> String {
        self.count += 1;
        format!("%{}", self.count - 1)
    }

    /// Writes an op, and returns its result.
    pub fn op(&mut self, text: String) -> String {
        if let Some(known) = self.results.get(&text) {
            return known.clone();
        }
        let name = self.fresh();
        let _ = writeln!(self.text, "    {name} = {text}");
        self.results.insert(text, name.clone());
        name
    }

    pub fn binary(&mut self, op: Binary, [left, right]: [&str; 2], element: Element) -> String {
        self.op(format!("{} {left}, {right} : {element}", element.choose(binary_names(op))))
    }

    pub fn formula(&mut self, formula: &Formula, leaves: &Leaves) -> String {
        let element = formula.element;
        let mut write = |part: &Formula| self.formula(part, leaves);
        let text = match &*formula.step {
            Step::Operand(number) => return leaves.operands[*number].clone(),
            Step::Position(axis) => match leaves.order.iter().position(|other| other == axis) {
                Some(dim) => format!("linalg.index {dim} : index"),
                None => constant(0.into(), element),
            },
            Step::Number(number) => constant(*number, element),
            Step::Cast(part) => match cast_name(part.element, element) {
                Some(name) => format!("arith.{name} {} : {} to {element}", write(part), part.element),
                None => return write(part),
            },
            Step::Unary(Unary::Neg, part) => format!("arith.negf {} : {element}", write(part)),
            Step::Unary(function, part) => {
                format!("math.{} {} : {element}", format!("{function:?}").to_lowercase(), write(part))
            }
            Step::Binary(op, parts) => {
                let [left, right] = parts.each_ref().map(write);
                return self.binary(*op, [&left, &right], element);
            }
            Step::Compare(comparison, parts) => {
                let ty = parts[0].element;
                let (kind, predicate) = (ty.choose(["f", "i", "i"]), ty.choose(predicates(*comparison)));
                format!("arith.cmp{kind} {predicate}, {} : {ty}", parts.each_ref().map(write).join(", "))
            }
            Step::Select(parts) => format!("arith.select {} : {element}", parts.each_ref().map(write).join(", ")),
        };
        self.op(text)
    }
}

/// The op of `arith` that casts, unless MLIR has one type for both.
fn cast_name(from: Element, to: Element) -> Option<&'static str> {
    if from.to_string() == to.to_string() {
        return None;
    }
    let narrows = from.bits() > to.bits();
    Some(match (from.is_float(), to.is_float()) {
        (true, true) if narrows => "truncf",
        (true, true) => "extf",
        (true, false) if to.is_unsigned() => "fptoui",
        (true, false) => "fptosi",
        (false, true) if from.is_unsigned() => "uitofp",
        (false, true) => "sitofp",
        _ if from == Element::Index || to == Element::Index => "index_cast",
        _ if narrows => "trunci",
        _ if from.is_unsigned() => "extui",
        _ => "extsi",
    })
}

/// For floats, signed and unsigned integers. `Formula::check` refuses the types that have no such op.
fn binary_names(op: Binary) -> [&'static str; 3] {
    match op {
        Binary::Add => ["arith.addf", "arith.addi", "arith.addi"],
        Binary::Sub => ["arith.subf", "arith.subi", "arith.subi"],
        Binary::Mul => ["arith.mulf", "arith.muli", "arith.muli"],
        Binary::Div => ["arith.divf", "arith.divsi", "arith.divui"],
        Binary::Rem => ["arith.remf", "arith.remsi", "arith.remui"],
        Binary::Min => ["arith.minimumf", "arith.minsi", "arith.minui"],
        Binary::Max => ["arith.maximumf", "arith.maxsi", "arith.maxui"],
        Binary::Pow => ["math.powf"; 3],
        Binary::CopySign => ["math.copysign"; 3],
        Binary::And => ["arith.andi"; 3],
        Binary::Or => ["arith.ori"; 3],
        Binary::Xor => ["arith.xori"; 3],
        Binary::ShiftLeft => ["arith.shli"; 3],
        Binary::ShiftRight => ["arith.shrsi", "arith.shrsi", "arith.shrui"],
    }
}

/// For floats, signed and unsigned integers.
fn predicates(comparison: Comparison) -> [&'static str; 3] {
    match comparison {
        Comparison::Equal => ["oeq", "eq", "eq"],
        Comparison::Unequal => ["une", "ne", "ne"],
        Comparison::Less => ["olt", "slt", "ult"],
        Comparison::LessOrEqual => ["ole", "sle", "ule"],
        Comparison::Greater => ["ogt", "sgt", "ugt"],
        Comparison::GreaterOrEqual => ["oge", "sge", "uge"],
    }
}
