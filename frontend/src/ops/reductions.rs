//! Reductions along axes, and pools over whole images.

use super::node::Node;
use crate::Outcome;
use crate::scalar::{Binary, Element, F64, Formula, I64, Unary};
use crate::tensor::{Builder, Tensor, shape};

pub fn reduce(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.input(0)?;
    let mut axes = node.list("axes", 1)?.unwrap_or_default();
    // Without any axis to reduce, the steps before and after the reduction still apply.
    if axes.is_empty() && !node.flag("noop_with_empty_axes", false)? {
        axes.extend(0..input.rank() as i64);
    }
    let axes = axes.iter().map(|axis| shape::axis(*axis, input.rank())).collect::<Outcome<Vec<_>>>()?;
    let needs_floats = matches!(node.op(), "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp");
    let terms = &if needs_floats && !input.element().is_float() { builder.cast(input, F64)? } else { input.clone() };
    let result = match node.op() {
        "ReduceL1" => lp_norm(builder, terms, &axes, 1)?,
        "ReduceL2" => lp_norm(builder, terms, &axes, 2)?,
        "ReduceLogSum" => {
            let sum = builder.reduce(Binary::Add, terms, &axes)?;
            builder.apply([&sum], |[sum]| sum.unary(Unary::Log))?
        }
        "ReduceLogSumExp" => log_sum_exp(builder, terms, &axes)?,
        "ReduceMax" => builder.reduce(Binary::Max, terms, &axes)?,
        "ReduceMean" => mean(builder, terms, &axes)?,
        "ReduceMin" => builder.reduce(Binary::Min, terms, &axes)?,
        "ReduceProd" => builder.reduce(Binary::Mul, terms, &axes)?,
        "ReduceSumSquare" => {
            let squares = squares(builder, terms)?;
            builder.reduce(Binary::Add, &squares, &axes)?
        }
        _ => builder.reduce(Binary::Add, terms, &axes)?,
    };
    let result = builder.cast(&result, input.element())?;
    Ok(if node.flag("keepdims", true)? { result } else { result.without_axes(&axes) })
}

pub fn global_pool(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.ranked(0, 2)?;
    let image: Vec<_> = (2..input.rank()).collect();
    match node.op() {
        "GlobalAveragePool" => mean(builder, input, &image),
        "GlobalMaxPool" => builder.reduce(Binary::Max, input, &image),
        _ => lp_norm(builder, input, &image, node.int("p")?.unwrap_or(2)),
    }
}

pub fn squares(builder: &mut Builder, input: &Tensor) -> Outcome<Tensor> {
    builder.apply([input], |[x]| &x * &x)
}

/// Integers are summed in 64 bits, since their mean fits their type even if their sum does not.
pub fn mean(builder: &mut Builder, input: &Tensor, axes: &[usize]) -> Outcome<Tensor> {
    let element = input.element();
    let terms = builder.cast(input, element.choose([element, I64, Element::Unsigned(64)]))?;
    let sum = builder.reduce(Binary::Add, &terms, axes)?;
    let count = input.count() / sum.count().max(1);
    builder.apply([&sum], |[sum]| (sum / count).cast(element))
}

pub fn lp_norm(builder: &mut Builder, input: &Tensor, axes: &[usize], p: i64) -> Outcome<Tensor> {
    let powers = match p {
        ..1 => return Err(format!("with the p {p}")),
        1 => builder.apply([input], |[x]| x.abs())?,
        2 => squares(builder, input)?,
        _ => builder.apply([input], |[x]| x.abs().binary(Binary::Pow, p))?,
    };
    let sum = builder.reduce(Binary::Add, &powers, axes)?;
    match p {
        1 => Ok(sum),
        2 => builder.apply([&sum], |[sum]| sum.unary(Unary::Sqrt)),
        _ => builder.apply([&sum], |[sum]| sum.binary(Binary::Pow, 1.0 / p as f64)),
    }
}

/// The largest term is taken out, so that the sum neither overflows nor vanishes. If it is infinite, it is the result.
fn log_sum_exp(builder: &mut Builder, input: &Tensor, axes: &[usize]) -> Outcome<Tensor> {
    let largest = builder.reduce(Binary::Max, input, axes)?;
    let shifted = builder.binary(Binary::Sub, input, &largest)?;
    let logarithm = log_sum_exp_below_zero(builder, &shifted, axes)?;
    builder.apply([&largest, &logarithm], |[largest, logarithm]| {
        largest.abs().equals(f64::INFINITY).select(&largest, &largest + logarithm)
    })
}

/// `log(sum(exp(x)))` where the largest `x` is zero. The ones that such zeros give are counted apart, since the sum
/// would otherwise round away small terms, which are all of a result near zero.
pub fn log_sum_exp_below_zero(builder: &mut Builder, shifted: &Tensor, axes: &[usize]) -> Outcome<Tensor> {
    let small = builder.apply([shifted], |[x]| x.equals(0).select(&x.number(0), x.exp()))?;
    let small = builder.reduce(Binary::Add, &small, axes)?;
    let ones = builder.apply([shifted], |[x]| x.equals(0).select(&x.number(1), 0))?;
    let ones = builder.reduce(Binary::Add, &ones, axes)?;
    builder.apply([&ones, &small], |[ones, small]| (ones - 1.0 + small).log_of_one_plus())
}

/// ArgMax and ArgMin. As in NumPy, a NaN is the extreme.
pub fn position_of_extreme(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, axis) = (node.input(0)?, node.axis(0)?);
    let last = input.shape()[axis] - 1;
    let (pick, elsewhere) = if node.flag("select_last_index", false)? { (Binary::Max, 0) } else { (Binary::Min, last) };
    let extreme = builder.reduce(if node.op() == "ArgMax" { Binary::Max } else { Binary::Min }, input, &[axis])?;
    let candidates = builder.apply([input, &extreme], |[x, extreme]| {
        (x.equals(extreme) | x.is_nan()).select(&Formula::position(axis).cast(I64), elsewhere)
    })?;
    let found = builder.reduce(pick, &candidates, &[axis])?;
    // This changes nothing, but shows the range of the result to whoever chooses inputs for a gather after it.
    let found = builder.apply([&found], |[found]| found.max(0).min(last))?;
    Ok(if node.flag("keepdims", true)? { found } else { found.without_axes(&[axis]) })
}
