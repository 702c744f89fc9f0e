//! The types of elements, and the arithmetic on single ones.

use std::fmt::{self, Write};
use tract_onnx::prelude::*;
use tract_onnx::tract_core::ops::element_wise::ElementWiseOp;
use tract_onnx::tract_core::ops::{math, nn};

/// The type of an element. Unlike MLIR's, an integer has a sign or none.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Float(u32),
    Signed(u32),
    Unsigned(u32),
}

pub const FLAG: Element = Element::Unsigned(1);

impl Element {
    /// The type that is computed in. Sums of 16-bit floats would stall, so those are widened, as ONNX Runtime does.
    pub fn of(ty: DatumType) -> Result<Element, String> {
        Element::stored(if ty == DatumType::F16 { DatumType::F32 } else { ty })
    }

    /// The type of an argument or a result.
    pub fn stored(ty: DatumType) -> Result<Element, String> {
        let bits = 8 * ty.size_of() as u32;
        match ty {
            DatumType::Bool => Ok(FLAG),
            DatumType::TDim => Ok(Element::Signed(64)),
            DatumType::F16 | DatumType::F32 | DatumType::F64 => Ok(Element::Float(bits)),
            _ if ty.is_integer() && !ty.is_quantized() => {
                Ok(if ty.is_signed() { Element::Signed(bits) } else { Element::Unsigned(bits) })
            }
            _ => Err(format!(" on elements of type {ty:?}")),
        }
    }

    /// The one of three that is for floats, for signed integers, or for unsigned ones.
    pub fn choose<T: Copy>(self, options: [T; 3]) -> T {
        match self {
            Element::Float(_) => options[0],
            Element::Signed(_) => options[1],
            Element::Unsigned(_) => options[2],
        }
    }

    fn bits(self) -> u32 {
        let (Element::Float(bits) | Element::Signed(bits) | Element::Unsigned(bits)) = self;
        bits
    }

    /// A number as MLIR reads it.
    pub fn literal(self, number: f64) -> String {
        match self {
            Element::Float(32) if !number.is_finite() => format!("{:#X}", (number as f32).to_bits()),
            Element::Float(_) if !number.is_finite() => format!("{:#X}", number.to_bits()),
            Element::Float(bits) => {
                let text = if bits == 32 { format!("{:?}", number as f32) } else { format!("{number:?}") };
                if text.contains('.') { text } else { text.replace('e', ".0e") }
            }
            // An infinity stands for the end of the range.
            Element::Signed(bits) => (number as i128).clamp(-(1 << (bits - 1)), (1 << (bits - 1)) - 1).to_string(),
            Element::Unsigned(bits) => (number as i128).clamp(0, (1 << bits) - 1).to_string(),
        }
    }

    /// The first element of a tensor as MLIR reads it.
    pub fn first_of(self, tensor: &Tensor) -> TractResult<String> {
        let first = tensor.as_uniform().unwrap_or_else(|| tensor.clone());
        Ok(match self {
            Element::Float(_) => self.literal(first.cast_to_scalar()?),
            Element::Signed(_) => first.cast_to_scalar::<i64>()?.to_string(),
            Element::Unsigned(_) => first.cast_to_scalar::<u64>()?.to_string(),
        })
    }

    pub fn constant(self, literal: &str) -> String {
        format!("arith.constant {literal} : {self}")
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{}", self.choose(["f", "i", "i"]), self.bits())
    }
}

/// tract's ops of two operands, and MLIR's for floats, signed and unsigned integers.
const BINARY: [(&str, [&str; 3]); 17] = [
    ("Add", ["arith.addf", "arith.addi", "arith.addi"]),
    ("Sub", ["arith.subf", "arith.subi", "arith.subi"]),
    ("Mul", ["arith.mulf", "arith.muli", "arith.muli"]),
    ("Div", ["arith.divf", "arith.divsi", "arith.divui"]),
    ("Rem", ["arith.remf", "arith.remsi", "arith.remui"]),
    ("Min", ["arith.minimumf", "arith.minsi", "arith.minui"]),
    ("Max", ["arith.maximumf", "arith.maxsi", "arith.maxui"]),
    ("Pow", ["math.powf", "", ""]),
    ("ShiftLeft", ["", "arith.shli", "arith.shli"]),
    ("ShiftRight", ["", "arith.shrsi", "arith.shrui"]),
    ("And", ["", "", "arith.andi"]),
    ("Or", ["", "", "arith.ori"]),
    ("Xor", ["", "", "arith.xori"]),
    ("BitAnd", ["", "arith.andi", "arith.andi"]),
    ("BitOr", ["", "arith.ori", "arith.ori"]),
    ("BitXor", ["", "arith.xori", "arith.xori"]),
    ("Select", ["arith.select"; 3]),
];
const COMPARISONS: [(&str, [&str; 3]); 6] = [
    ("Eq", ["oeq", "eq", "eq"]),
    ("NE", ["une", "ne", "ne"]),
    ("LT", ["olt", "slt", "ult"]),
    ("LTE", ["ole", "sle", "ule"]),
    ("GT", ["ogt", "sgt", "ugt"]),
    ("GTE", ["oge", "sge", "uge"]),
];
/// The functions of a float that MLIR's math dialect has under tract's name.
const FUNCTIONS: [&str; 19] = [
    "Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Ceil", "Cos", "Cosh", "Erf", "Exp", "Floor", "Round", "Rsqrt",
    "Sin", "Sinh", "Sqrt", "Tan", "Tanh",
];

/// The body of a structured op.
#[derive(Default)]
pub struct Body {
    pub text: String,
    /// Whether the index that was last taken from a tensor is valid.
    pub is_in_range: Option<String>,
    count: usize,
}

impl Body {
    pub fn fresh(&mut self) -> String {
        self.count += 1;
        format!("%{}", self.count - 1)
    }

    pub fn op(&mut self, text: &str) -> String {
        let name = self.fresh();
        let _ = writeln!(self.text, "    {name} = {text}");
        name
    }

    pub fn call(&mut self, name: &str, operands: &[&str], ty: impl fmt::Display) -> String {
        self.op(&format!("{name} {} : {ty}", operands.join(", ")))
    }

    pub fn number(&mut self, number: f64, element: Element) -> String {
        self.op(&element.constant(&element.literal(number)))
    }

    /// One of tract's ops of two operands, by its name there.
    pub fn try_binary(&mut self, name: &str, operands: &[&str], element: Element) -> Option<String> {
        let find = |table: &[(&str, [&'static str; 3])]| {
            table.iter().find(|(own, _)| *own == name).map(|(_, ops)| element.choose(*ops))
        };
        let comparison =
            find(&COMPARISONS).map(|predicate| format!("arith.cmp{} {predicate},", element.choose(["f", "i", "i"])));
        let op = comparison.or_else(|| find(&BINARY).filter(|op| !op.is_empty()).map(str::to_owned))?;
        let result = self.call(&op, operands, element);
        if !name.starts_with("Shift") {
            return Some(result);
        }
        // MLIR leaves it open what a shift by the width or more gives.
        let width = self.number(element.bits().into(), element);
        let fits = self.call("arith.cmpi ult,", &[operands[1], &width], element);
        let rest = if op == "arith.shrsi" {
            let most = self.number(f64::from(element.bits() - 1), element);
            self.call(&op, &[operands[0], &most], element)
        } else {
            self.number(0.0, element)
        };
        Some(self.call("arith.select", &[&fits, &result, &rest], element))
    }

    /// One that every type has.
    pub fn binary(&mut self, name: &str, operands: &[&str], element: Element) -> String {
        self.try_binary(name, operands, element).expect("every type has this op")
    }

    /// The same, with a constant on the right.
    pub fn with(&mut self, name: &str, x: &str, number: f64, element: Element) -> String {
        let number = self.number(number, element);
        self.binary(name, &[x, &number], element)
    }

    pub fn cast(&mut self, x: &str, from: Element, to: Element) -> String {
        let name = match (from, to) {
            _ if to == FLAG && from != FLAG => return self.with("NE", x, 0.0, from),
            _ if from.to_string() == to.to_string() => return x.to_owned(),
            (Element::Float(old), Element::Float(new)) => {
                if old < new {
                    "extf"
                } else {
                    "truncf"
                }
            }
            (Element::Float(_), _) => to.choose(["", "fptosi", "fptoui"]),
            (_, Element::Float(_)) => from.choose(["", "sitofp", "uitofp"]),
            _ if from.bits() > to.bits() => "trunci",
            _ => from.choose(["", "extsi", "extui"]),
        };
        self.op(&format!("arith.{name} {x} : {from} to {to}"))
    }

    /// One of tract's ops of one operand.
    pub fn unary(&mut self, op: &ElementWiseOp, x: &str, element: Element) -> Option<String> {
        let (name, is_float) = (op.0.name(), matches!(element, Element::Float(_)));
        Some(match &*name {
            name if FUNCTIONS.contains(&name) && is_float => {
                self.call(&format!("math.{}", name.to_lowercase()), &[x], element)
            }
            "Ln" if is_float => self.call("math.log", &[x], element),
            "RoundHalfToEven" if is_float => self.call("math.roundeven", &[x], element),
            "Neg" if is_float => self.call("arith.negf", &[x], element),
            "Neg" => self.with("Mul", x, -1.0, element),
            "Abs" if matches!(element, Element::Unsigned(_)) => x.to_owned(),
            "Abs" => self.call(if is_float { "math.absf" } else { "math.absi" }, &[x], element),
            "Square" => self.binary("Mul", &[x, x], element),
            "Recip" => self.reciprocal(x, element),
            "Sigmoid" if is_float => self.sigmoid(x, element),
            "Silu" if is_float => {
                let gate = self.sigmoid(x, element);
                self.binary("Mul", &[x, &gate], element)
            }
            "HardSwish" => {
                let steps = [("Mul", 1.0 / 6.0), ("Add", 0.5), ("Min", 1.0), ("Max", 0.0)];
                let gate = steps
                    .into_iter()
                    .fold(x.to_owned(), |gate, (name, number)| self.with(name, &gate, number, element));
                self.binary("Mul", &[x, &gate], element)
            }
            "LeakyRelu" => {
                let leak = self.with("Mul", x, op.0.downcast_ref::<nn::LeakyRelu>()?.alpha.into(), element);
                let is_negative = self.with("LT", x, 0.0, element);
                self.binary("Select", &[&is_negative, &leak, x], element)
            }
            "GeluApproximate" if is_float && !op.0.downcast_ref::<nn::GeluApproximate>()?.fast_impl => {
                let square = self.binary("Mul", &[x, x], element);
                let steps = [("Mul", 0.044_715), ("Add", 1.0), ("Mul", std::f64::consts::FRAC_2_PI.sqrt())];
                let factor =
                    steps.into_iter().fold(square, |factor, (name, number)| self.with(name, &factor, number, element));
                let inner = self.binary("Mul", &[x, &factor], element);
                let mut gate = self.call("math.tanh", &[&inner], element);
                gate = [("Add", 1.0), ("Mul", 0.5)]
                    .into_iter()
                    .fold(gate, |gate, (name, number)| self.with(name, &gate, number, element));
                self.binary("Mul", &[x, &gate], element)
            }
            "Sign" => [("GT", 1.0), ("LT", -1.0)].into_iter().fold(x.to_owned(), |sign, (test, number)| {
                let (holds, number) = (self.with(test, x, 0.0, element), self.number(number, element));
                self.binary("Select", &[&holds, &number, &sign], element)
            }),
            "IsNan" => self.binary("NE", &[x, x], element),
            "IsInf" if is_float => {
                let math::IsInf { detect_positive, detect_negative } = op.0.downcast_ref::<math::IsInf>()?;
                let ends = [(detect_positive, f64::INFINITY), (detect_negative, f64::NEG_INFINITY)];
                let [above, below] =
                    ends.map(|(counts, end)| self.with("Eq", x, if *counts { end } else { f64::NAN }, element));
                self.binary("Or", &[&above, &below], FLAG)
            }
            "Not" | "BitNot" if !is_float => {
                self.with("BitXor", x, element.choose([0.0, -1.0, f64::INFINITY]), element)
            }
            _ => return None,
        })
    }

    fn reciprocal(&mut self, x: &str, element: Element) -> String {
        let one = self.number(1.0, element);
        self.binary("Div", &[&one, x], element)
    }

    fn sigmoid(&mut self, x: &str, element: Element) -> String {
        let negated = self.call("arith.negf", &[x], element);
        let power = self.call("math.exp", &[&negated], element);
        let sum = self.with("Add", &power, 1.0, element);
        self.reciprocal(&sum, element)
    }
}
