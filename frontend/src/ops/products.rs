//! Matrix products and Einstein sums.

use super::arithmetic::multiply;
use super::node::{Node, without};
use crate::Outcome;
use crate::onnx::proto::AttributeType;
use crate::scalar::{Binary, F64};
use crate::tensor::{Builder, Tensor};

/// A letter is its own label. The axes that an ellipsis stands for have labels from this one on.
const FIRST_OF_ELLIPSIS: usize = 128;

/// As NumPy's `matmul`: the axes before the last two are broadcast, and a vector has no rows or no columns.
pub fn matmul(builder: &mut Builder, left: &Tensor, right: &Tensor) -> Outcome<Tensor> {
    let batch = left.rank().max(right.rank()).saturating_sub(2);
    let [row, column, inner] = [batch, batch + 1, batch + 2];
    let labels = |factor: &Tensor, matrix: [usize; 2]| match factor.rank() {
        1 => vec![inner],
        rank => (batch + 2 - rank..batch).chain(matrix).collect(),
    };
    let factors = [(left, labels(left, [row, inner])), (right, labels(right, [inner, column]))];
    let [depth, other_depth] = [left.shape()[left.rank() - 1], right.shape()[right.rank().saturating_sub(2)]];
    if depth != other_depth {
        return Err(format!("that cannot multiply the shapes {:?} and {:?}", left.shape(), right.shape()));
    }
    let mut result: Vec<_> = (0..batch).collect();
    result.extend((left.rank() > 1).then_some(row));
    result.extend((right.rank() > 1).then_some(column));
    builder.product(&factors, &result)
}

/// Swaps the last two axes, if there are two.
pub fn transposed(matrix: &Tensor) -> Tensor {
    let mut order: Vec<_> = (0..matrix.rank()).collect();
    if let [.., rows, columns] = &mut order[..] {
        std::mem::swap(rows, columns);
    }
    matrix.transposed(&order)
}

pub fn gemm(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let factor = |position: usize, rank: usize, name: &str| -> Outcome<Tensor> {
        let input = node.ranked(position, rank)?;
        Ok(if node.flag(name, false)? { transposed(input) } else { input.clone() })
    };
    let product = matmul(builder, &factor(0, 1, "transA")?, &factor(1, 2, "transB")?)?;
    let (alpha, beta) = (node.float("alpha", 1.0)?, node.float("beta", 1.0)?);
    let has_fraction = alpha.fract() != 0.0 || beta.fract() != 0.0;
    let working = if has_fraction && !product.element().is_float() { F64 } else { product.element() };
    let scaled = |builder: &mut Builder, term: &Tensor, scale: f64| {
        let term = builder.cast(term, working)?;
        multiply(builder, &term, &Tensor::filled(working, &[], scale))
    };
    let mut sum = scaled(builder, &product, alpha)?;
    // As in a BLAS, a `beta` of zero hides even a NaN.
    if beta != 0.0
        && let Some(addend) = node.optional(2)
    {
        addend.broadcast(product.shape())?;
        let addend = scaled(builder, addend, beta)?;
        sum = builder.binary(Binary::Add, &sum, &addend)?;
    }
    builder.cast(&sum, product.element())
}

pub fn einsum(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let attribute = node.attribute("equation", AttributeType::String)?.ok_or_else(|| without("equation"))?;
    let equation = String::from_utf8_lossy(&attribute.s).replace(' ', "");
    let inputs = node.all_inputs()?;
    let ranks: Vec<_> = inputs.iter().map(|input| input.rank()).collect();
    let (labels, result) = parse_equation(&equation, &ranks)
        .ok_or_else(|| format!("whose equation {equation:?} does not fit inputs of the ranks {ranks:?}"))?;
    let factors: Vec<_> = inputs.into_iter().zip(labels).collect();
    builder.product(&factors, &result)
}

/// The labels of each input, and those of the result.
fn parse_equation(equation: &str, ranks: &[usize]) -> Option<(Vec<Vec<usize>>, Vec<usize>)> {
    let (left, right) = equation.split_once("->").map_or((equation, None), |(left, right)| (left, Some(right)));
    let terms: Vec<_> = left.split(',').collect();
    if terms.len() != ranks.len() {
        return None;
    }
    let unnamed = |(term, rank): (&&str, &usize)| rank.checked_sub(term.replace("...", "").len());
    let unnamed: Vec<_> = terms.iter().zip(ranks).map(unnamed).collect::<Option<_>>()?;
    let ellipsis: Vec<_> = (FIRST_OF_ELLIPSIS..).take(*unnamed.iter().max()?).collect();
    let mut inputs = Vec::new();
    for ((term, count), rank) in terms.iter().zip(unnamed).zip(ranks) {
        let labels = parse_term(term, &ellipsis[ellipsis.len() - count..])?;
        if labels.len() != *rank {
            return None;
        }
        inputs.push(labels);
    }
    let all = inputs.concat();
    let uses = |labels: &[usize], label: usize| labels.iter().filter(|other| **other == label).count();
    let result = match right {
        Some(term) => parse_term(term, &ellipsis)?,
        // The ellipsis comes first, and then each letter that is used once, in ASCII order.
        None => ellipsis.into_iter().chain((0..FIRST_OF_ELLIPSIS).filter(|label| uses(&all, *label) == 1)).collect(),
    };
    let is_valid = result.iter().all(|label| all.contains(label) && uses(&result, *label) == 1);
    is_valid.then_some((inputs, result))
}

fn parse_term(term: &str, ellipsis: &[usize]) -> Option<Vec<usize>> {
    let letters = |text: &str| -> Option<Vec<usize>> {
        text.bytes().map(|letter| letter.is_ascii_alphabetic().then_some(letter.into())).collect()
    };
    match term.split_once("...") {
        Some((before, after)) => Some([&letters(before)?[..], ellipsis, &letters(after)?].concat()),
        None => letters(term),
    }
}
