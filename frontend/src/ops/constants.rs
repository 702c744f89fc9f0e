//! Ops whose results must be known at import: constants, shapes, and those that have no form in the payload.

use super::gathers;
use super::node::{Node, without};
use crate::Outcome;
use crate::onnx::element_of;
use crate::onnx::proto::AttributeType;
use crate::scalar::{Binary, F32, Formula, I64, Number};
use crate::tensor::shape::{self, for_each_position};
use crate::tensor::{Builder, Constant, Tensor};

fn integers(list: &[i64]) -> Tensor {
    Tensor::Constant(Constant::from_numbers(I64, &[list.len() as i64], list.iter().copied().map(Number::from)))
}

pub fn constant(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    if let Some(tensor) = node.tensor("value")? {
        Ok(Tensor::Constant(tensor))
    } else if let Some(number) = node.int("value_int")? {
        Ok(Tensor::filled(I64, &[], number))
    } else if let Some(list) = node.ints("value_ints")? {
        Ok(integers(&list))
    } else if let Some(number) = node.attribute("value_float", AttributeType::Float)? {
        Ok(Tensor::filled(F32, &[], f64::from(number.f)))
    } else {
        let list = &node.attribute("value_floats", AttributeType::Floats)?.ok_or_else(|| without("value"))?.floats;
        let numbers = list.iter().map(|float| Number::Float((*float).into()));
        Ok(Tensor::Constant(Constant::from_numbers(F32, &[list.len() as i64], numbers)))
    }
}

pub fn constant_of_shape(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let value = node.tensor("value")?.map_or(Tensor::filled(F32, &[], 0), Tensor::Constant);
    builder.reshape(&value, &[])?.broadcast(&node.integers(0)?)
}

pub fn shape(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let sizes = node.input(0)?.shape();
    let rank = sizes.len() as i64;
    let clamped = |axis: i64| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize;
    let (start, end) = (clamped(node.int("start")?.unwrap_or(0)), clamped(node.int("end")?.unwrap_or(rank)));
    Ok(integers(&sizes[start..end.max(start)]))
}

pub fn size(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    Ok(Tensor::filled(I64, &[], node.input(0)?.count()))
}

pub fn range(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (element, [start, limit, step]) =
        (node.input(0)?.element(), [node.scalar(0)?, node.scalar(1)?, node.scalar(2)?]);
    if step.float() == 0.0 {
        return Err("with a step of zero".to_owned());
    }
    let count = if element.is_float() {
        (element.fit((limit.float() - start.float()).into()).float() / step.float()).ceil() as i128
    } else {
        let distance = (limit.integer() - start.integer()) * step.integer().signum();
        (distance + step.integer().abs() - 1) / step.integer().abs()
    };
    let starts = Tensor::filled(element, &[], start).broadcast(&[count.clamp(0, i64::MAX.into()) as i64])?;
    builder.apply([&starts], |[start]| start + Formula::position(0).cast(I64).cast(element) * step)
}

pub fn eye(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, k) = (node.ranked(0, 2)?, node.int("k")?.unwrap_or(0));
    let element = node.int("dtype")?.map_or(Ok(input.element()), element_of)?;
    let is_on_diagonal = (Formula::position(1) - Formula::position(0)).equals(k);
    builder.apply([&Tensor::filled(element, input.shape(), 1)], |[one]| is_on_diagonal.select(&one, 0))
}

pub fn non_zero(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (input, mut positions) = (node.constant(0)?, Vec::new());
    for_each_position(&input.shape, |position| {
        if input.at(position).float() != 0.0 {
            positions.push(position.to_vec());
        }
    });
    let sizes = [input.shape.len(), positions.len()].map(|size| size as i64);
    Ok(Tensor::Constant(Constant::generate(I64, &sizes, |at| positions[at[1] as usize][at[0] as usize].into())))
}

pub fn cumulative_sum(_: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let input = node.constant(0)?;
    let axis = shape::axis(node.scalar(1)?.integer() as i64, input.shape.len())?;
    let (is_exclusive, is_reversed) = (node.flag("exclusive", false)?, node.flag("reverse", false)?);
    let length = input.shape[axis];
    let turned = |tensor: Constant| if is_reversed { tensor.sliced(axis, length - 1, -1, length) } else { tensor };
    // There is a running total for each line along the axis.
    let lines = shape::resized(&input.shape, axis, 1);
    let (mut totals, mut strides) = (vec![Number::Integer(0); shape::count(&lines)? as usize], shape::strides(&lines));
    strides[axis] = 0;
    let terms = turned(input.clone());
    let sums = Constant::generate(input.element, &input.shape, |position| {
        let total = &mut totals[shape::offset(position, &strides) as usize];
        let before = *total;
        *total = Binary::Add.evaluate(before, terms.at(position), input.element);
        if is_exclusive { before } else { *total }
    });
    Ok(Tensor::Constant(turned(sums)))
}

/// ScatterND writes to the places that a GatherND of the same indices would read.
pub fn scatter(builder: &mut Builder, node: &Node) -> Outcome<Tensor> {
    let (data, updates) = (node.constant(0)?, node.constant(2)?);
    node.constant(1)?;
    let combine = match node.choice("reduction", &["none", "add", "mul", "max", "min"])? {
        "add" => Some(Binary::Add),
        "mul" => Some(Binary::Mul),
        "max" => Some(Binary::Max),
        "min" => Some(Binary::Min),
        _ => None,
    };
    let strides = shape::strides(&data.shape);
    let offsets = Constant::generate(I64, &data.shape, |position| shape::offset(position, &strides).into());
    let places = gathers::look_up_tuples(builder, &Tensor::Constant(offsets), node.ranked(1, 1)?, 0)?;
    let places = places.constant().filter(|places| places.shape == updates.shape);
    let places = places.ok_or("whose updates do not fit its indices")?;
    let mut numbers = data.numbers();
    for (place, update) in places.numbers().into_iter().zip(updates.numbers()) {
        let number = &mut numbers[place.integer() as usize];
        *number = combine.map_or(update, |op| op.evaluate(*number, update, data.element));
    }
    Ok(Tensor::Constant(Constant::from_numbers(data.element, &data.shape, numbers)))
}
