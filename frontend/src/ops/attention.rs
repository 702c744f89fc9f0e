//! Attention and rotary embeddings, spelled out in the forms that exporters write them in.

use super::gathers::gather;
use super::node::Node;
use super::norms::softmax_along;
use super::parts::pad_with;
use super::products::{matmul, transposed};
use crate::Outcome;
use crate::onnx::proto::AttributeType;
use crate::scalar::{Binary, FLAG, Formula, I64, Number, Unary};
use crate::tensor::{Builder, Tensor, shape};

/// The axes of an operand are the batch, the heads, the sequence and the features. Those of the scores end in the keys.
const HEADS: usize = 1;
const SEQUENCE: usize = 2;
const FEATURES: usize = 3;
const KEYS: usize = 3;

/// An input with four axes. If it has three, the attribute `count` says how many heads its last one holds.
fn split_heads(builder: &mut Builder, node: &Node, position: usize, count: &str) -> Outcome<Tensor> {
    let input = node.input(position)?;
    match *input.shape() {
        [_, _, _, _] => Ok(input.clone()),
        [batch, length, width] => {
            let heads = node.required_int(count)?;
            let sizes = [batch, length, heads, width / heads.max(1)];
            Ok(builder.reshape(input, &sizes)?.transposed(&[0, 2, 1, 3]))
        }
        _ => Err(format!("whose input {position} has neither three axes nor four")),
    }
}

/// Gives a result as many axes as the node's first input has.
fn join_heads(builder: &mut Builder, node: &Node, result: Tensor) -> Outcome<Tensor> {
    match (node.input(0)?.rank(), result.shape()) {
        (3, &[batch, heads, length, width]) => {
            builder.reshape(&result.transposed(&[0, 2, 1, 3]), &[batch, length, heads * width])
        }
        _ => Ok(result),
    }
}

/// The results are the output, the keys and the values with their past, and the scores at one of four stages.
pub fn attention(builder: &mut Builder, node: &Node) -> Outcome<Vec<Tensor>> {
    let queries = split_heads(builder, node, 0, "q_num_heads")?;
    let (keys, values) = (with_past(builder, node, 1, 4)?, with_past(builder, node, 2, 5)?);
    let (element, heads) = (queries.element(), queries.shape()[HEADS]);
    let scale = match node.attribute("scale", AttributeType::Float)? {
        Some(scale) => scale.f.into(),
        None => (queries.shape()[FEATURES] as f64).sqrt().recip(),
    };

    let shared_keys = share_heads(builder, &keys, heads)?;
    let products = matmul(builder, &queries, &transposed(&shared_keys))?;
    let scaled = builder.apply([&products], |[product]| product * scale)?;
    let capped = match node.float("softcap", 0.0)? {
        cap if cap > 0.0 => builder.apply([&scaled], |[score]| (score / cap).unary(Unary::Tanh) * cap)?,
        _ => scaled.clone(),
    };
    let bias = bias(builder, node, &capped)?;
    let biased = bias.as_ref().map_or(Ok(capped.clone()), |bias| builder.binary(Binary::Add, &capped, bias))?;
    let weights = softmax_along(builder, &biased, &[KEYS])?;
    let shared_values = share_heads(builder, &values, heads)?;
    let shared_values = builder.cast(&shared_values, element)?;
    let sums = matmul(builder, &weights, &shared_values)?;
    let sums = zero_where_blind(builder, sums, bias.as_ref())?;

    let mut results = vec![join_heads(builder, node, sums)?, keys, values];
    if node.wants_output(3) {
        results.push(match node.int("qk_matmul_output_mode")?.unwrap_or(0) {
            0 => scaled,
            1 => capped,
            2 => biased,
            3 => zero_where_blind(builder, weights, bias.as_ref())?,
            mode => return Err(format!("with the qk_matmul_output_mode {mode}")),
        });
    }
    Ok(results)
}

/// The keys or the values in the input `position`, after those in the input `past`.
fn with_past(builder: &mut Builder, node: &Node, position: usize, past: usize) -> Outcome<Tensor> {
    let new = split_heads(builder, node, position, "kv_num_heads")?;
    if node.optional(past).is_some() { builder.concat(&[node.ranked(past, 4)?, &new], SEQUENCE) } else { Ok(new) }
}

/// Repeats each head of the keys or the values for the group of query heads that shares it.
fn share_heads(builder: &mut Builder, input: &Tensor, heads: i64) -> Outcome<Tensor> {
    let group = heads / input.shape()[HEADS].max(1);
    let single = input.rearranged(&[Some(0), Some(HEADS), None, Some(SEQUENCE), Some(FEATURES)]);
    let copies = single.broadcast(&shape::resized(single.shape(), HEADS + 1, group))?;
    builder.reshape(&copies, &shape::resized(input.shape(), HEADS, heads))
}

/// What is added to the scores, with four axes: the mask, and minus infinity for each key that a query must not see.
fn bias(builder: &mut Builder, node: &Node, scores: &Tensor) -> Outcome<Option<Tensor>> {
    let (queries, keys) = (scores.shape()[SEQUENCE], scores.shape()[KEYS]);
    let mask = node.optional(3).map(|mask| additive_mask(builder, node, mask, scores)).transpose()?;
    let (is_causal, lengths) = (node.flag("is_causal", false)?, node.optional(6));
    if !is_causal && lengths.is_none() {
        return Ok(mask);
    }
    let mask = mask.unwrap_or(Tensor::filled(scores.element(), &[], 0));
    let mask = mask.broadcast(&shape::common(mask.shape(), &[1, 1, queries, keys])?)?;
    // For each sequence of the batch: how many keys there are, and where among them the queries begin.
    let (lengths, first) = match lengths {
        Some(lengths) => {
            let lengths = builder.reshape(lengths, &[scores.shape()[0], 1, 1, 1])?;
            (lengths.clone(), builder.apply([&lengths], |[length]| length - queries)?)
        }
        None => {
            let past = node.optional(4).map_or(0, |past| past.shape()[SEQUENCE]);
            (Tensor::filled(I64, &[], keys), Tensor::filled(I64, &[], past))
        }
    };
    let [query, key] = [SEQUENCE, KEYS].map(|axis| Formula::position(axis).cast(I64));
    let bias = builder.apply([&mask, &lengths, &first], |[mask, length, first]| {
        let end = if is_causal { length.min(first + query + 1) } else { length };
        key.is_below(end).select(&mask, f64::NEG_INFINITY)
    })?;
    Ok(Some(bias))
}

/// A mask of flags says which keys count. One that is shorter than the keys hides the rest.
fn additive_mask(builder: &mut Builder, node: &Node, mask: &Tensor, scores: &Tensor) -> Outcome<Tensor> {
    let never = Tensor::filled(scores.element(), &[], f64::NEG_INFINITY);
    let mask = if mask.element() == FLAG {
        builder.apply([mask, &never], |[counts, never]| counts.select(&never.number(0), never))?
    } else {
        builder.cast(mask, scores.element())?
    };
    let mut mask = mask.broadcast(&shape::common(mask.shape(), &[1; 4])?)?;
    let (length, keys) = (mask.shape()[KEYS], scores.shape()[KEYS]);
    // Before opset 24, a length of one is broadcast.
    if mask.rank() == 4 && length < keys && (length > 1 || node.model.opset >= 24) {
        mask = pad_with(builder, &mask, &[[0, 0], [0, 0], [0, 0], [0, keys - length]], &never)?;
    }
    mask.broadcast(scores.shape())?;
    Ok(mask)
}

/// A query that sees no key gives zeros, where a softmax has given NaN.
fn zero_where_blind(builder: &mut Builder, rows: Tensor, bias: Option<&Tensor>) -> Outcome<Tensor> {
    let Some(bias) = bias else { return Ok(rows) };
    let largest = builder.reduce(Binary::Max, bias, &[KEYS])?;
    let is_blind = builder.apply([&largest], |[largest]| largest.equals(f64::NEG_INFINITY))?;
    if is_blind.uniform() == Some(Number::Integer(0)) {
        return Ok(rows);
    }
    builder.apply([&is_blind, &rows], |[is_blind, x]| is_blind.select(&x.number(0), &x))
}

/// Turns pairs of features by an angle for each position. A pair is two neighbours, or one feature of each half.
pub fn rotary_embedding(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = split_heads(builder, node, 0, "num_heads")?;
    let (width, is_interleaved) = (input.shape()[FEATURES], node.flag("interleaved", false)?);
    let turned = node.int("rotary_embedding_dim")?.filter(|turned| *turned != 0).unwrap_or(width);
    if turned % 2 != 0 || !(0..=width).contains(&turned) {
        return Err(format!("that turns {turned} of {width} features"));
    }
    let pairs = turned / 2;
    let (cos, sin) = (rotation_table(builder, node, 1, pairs)?, rotation_table(builder, node, 2, pairs)?);
    let (second, step) = if is_interleaved { (1, 2) } else { (pairs, 1) };
    let x = builder.slice(&input, FEATURES, [0, step, pairs])?;
    let y = builder.slice(&input, FEATURES, [second, step, pairs])?;
    let real = builder.apply([&x, &y, &cos, &sin], |[x, y, cos, sin]| x * cos - y * sin)?;
    let imaginary = builder.apply([&x, &y, &cos, &sin], |[x, y, cos, sin]| x * sin + y * cos)?;
    let rotated = if is_interleaved {
        let side_by_side = builder.concat(&[&real.placed(0, 5), &imaginary.placed(0, 5)], FEATURES + 1)?;
        builder.reshape(&side_by_side, &shape::resized(input.shape(), FEATURES, turned))?
    } else {
        builder.concat(&[&real, &imaginary], FEATURES)?
    };
    let rest = builder.slice(&input, FEATURES, [turned, 1, width - turned])?;
    let whole = builder.concat(&[&rotated, &rest], FEATURES)?;
    join_heads(builder, node, whole)
}

/// The cosines or the sines in an input, for each position of each sequence, and the same for all heads.
fn rotation_table(builder: &mut Builder, node: &Node, position: usize, pairs: i64) -> Outcome<Tensor> {
    let cache = node.ranked(position, 2)?;
    let table = node.optional(3).map_or(Ok(cache.clone()), |ids| gather(builder, cache, ids, 0))?;
    if table.rank() != 3 || table.shape()[2] < pairs {
        return Err(format!("whose input {position} has the shape {:?}, for {pairs} pairs", cache.shape()));
    }
    Ok(builder.slice(&table, 2, [0, 1, pairs])?.rearranged(&[Some(0), None, Some(1), Some(2)]))
}
