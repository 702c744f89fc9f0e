//! A node of the graph, with its inputs and attributes as its op reads them.

use crate::Outcome;
use crate::onnx::Model;
use crate::onnx::proto::{AttributeProto, AttributeType, NodeProto};
use crate::scalar::Number;
use crate::tensor::{Constant, Tensor, shape};

pub struct Node<'a> {
    pub model: &'a Model,
    pub proto: &'a NodeProto,
    /// One that is named "" is absent.
    pub inputs: Vec<Option<Tensor>>,
}

impl Node<'_> {
    pub fn op(&self) -> &str {
        &self.proto.op_type
    }

    pub fn optional(&self, position: usize) -> Option<&Tensor> {
        self.inputs.get(position)?.as_ref()
    }

    pub fn input(&self, position: usize) -> Outcome<&Tensor> {
        self.optional(position).ok_or_else(|| format!("without its input {position}"))
    }

    /// An input that has at least `rank` axes.
    pub fn ranked(&self, position: usize, rank: usize) -> Outcome<&Tensor> {
        let input = self.input(position)?;
        if input.rank() < rank {
            return Err(format!("whose input {position} has fewer than {rank} axes"));
        }
        Ok(input)
    }

    /// The inputs of an op that takes one or more.
    pub fn all_inputs(&self) -> Outcome<Vec<&Tensor>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position)).collect()
    }

    pub fn constant(&self, position: usize) -> Outcome<&Constant> {
        self.input(position)?.constant().ok_or_else(|| format!("whose input {position} is not constant"))
    }

    /// A constant input with one element.
    pub fn scalar(&self, position: usize) -> Outcome<Number> {
        let constant = self.constant(position)?;
        if constant.shape.iter().any(|size| *size != 1) {
            return Err(format!("whose input {position} is no scalar"));
        }
        Ok(constant.numbers()[0])
    }

    /// A constant input that lists integers.
    pub fn integers(&self, position: usize) -> Outcome<Vec<i64>> {
        let constant = self.constant(position)?;
        if constant.element.is_float() {
            return Err(format!("whose input {position} holds no integers"));
        }
        Ok(constant.numbers().iter().map(|number| number.integer() as i64).collect())
    }

    /// A list that older opsets have as an attribute, and newer ones as an input.
    pub fn list(&self, name: &str, position: usize) -> Outcome<Option<Vec<i64>>> {
        if self.optional(position).is_some() { self.integers(position).map(Some) } else { self.ints(name) }
    }

    pub fn wants_output(&self, position: usize) -> bool {
        self.proto.output.get(position).is_some_and(|name| !name.is_empty())
    }

    pub fn attribute(&self, name: &str, ty: AttributeType) -> Outcome<Option<&AttributeProto>> {
        let found = self.proto.attribute.iter().find(|attribute| attribute.name == name);
        if found.is_some_and(|attribute| attribute.r#type != ty as i32) {
            return Err(format!("whose attribute `{name}` has the wrong type"));
        }
        Ok(found)
    }

    pub fn int(&self, name: &str) -> Outcome<Option<i64>> {
        Ok(self.attribute(name, AttributeType::Int)?.map(|attribute| attribute.i))
    }

    pub fn required_int(&self, name: &str) -> Outcome<i64> {
        self.int(name)?.ok_or_else(|| without(name))
    }

    pub fn flag(&self, name: &str, default: bool) -> Outcome<bool> {
        Ok(self.int(name)?.map_or(default, |number| number != 0))
    }

    pub fn ints(&self, name: &str) -> Outcome<Option<Vec<i64>>> {
        Ok(self.attribute(name, AttributeType::Ints)?.map(|attribute| attribute.ints.clone()))
    }

    pub fn float(&self, name: &str, default: f32) -> Outcome<f64> {
        Ok(self.attribute(name, AttributeType::Float)?.map_or(default, |attribute| attribute.f).into())
    }

    /// A text that must be one of `choices`. The first is the default.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Outcome<&'static str> {
        let Some(attribute) = self.attribute(name, AttributeType::String)? else { return Ok(choices[0]) };
        let chosen = choices.iter().copied().find(|choice| choice.as_bytes() == attribute.s);
        chosen.ok_or_else(|| format!("with the {name} {:?}", String::from_utf8_lossy(&attribute.s)))
    }

    pub fn tensor(&self, name: &str) -> Outcome<Option<Constant>> {
        let proto = self.attribute(name, AttributeType::Tensor)?.and_then(|attribute| attribute.t.as_ref());
        proto.map(|proto| self.model.decode(proto)).transpose()
    }

    /// The attribute `axis`, as an axis of the first input.
    pub fn axis(&self, default: i64) -> Outcome<usize> {
        shape::axis(self.int("axis")?.unwrap_or(default), self.input(0)?.rank())
    }
}

/// The words for a missing attribute.
pub fn without(name: &str) -> String {
    format!("without its `{name}`")
}
