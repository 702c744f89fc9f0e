//! Single elements: their types, their values, and formulas on them.

mod element;
mod evaluate;
mod formula;

pub use element::{Element, F32, F64, FLAG, I64, Number};
pub use formula::{Binary, Comparison, Formula, Step, Unary};
