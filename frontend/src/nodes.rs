//! Translates each node of a graph.

use crate::load::{Model, unsupported};
use crate::scalars::Element;
use crate::views::View;
use crate::writer::{Writer, tensor_type};
use sched_ir::{Diagnostic, RESERVED};
use std::collections::HashMap;
use tract_onnx::prelude::*;
use tract_onnx::tract_core::ops::{self, array, cnn};

/// What is wrong with a node, as words that follow the name of its op.
pub type Outcome<T> = Result<T, String>;

pub struct Translator<'a> {
    pub graph: &'a TypedModel,
    pub writer: Writer,
    pub views: HashMap<OutletId, View>,
}

pub fn translate(model: &Model, name: &str) -> Result<String, Diagnostic> {
    let graph = &model.graph;
    let mut translator = Translator { graph, writer: Writer::default(), views: HashMap::new() };
    let (mut refused, mut arguments, mut results) = (model.unknown.clone(), Vec::new(), Vec::new());
    for input in &graph.inputs {
        let node = graph.node(input.node);
        match translator.argument(*input, &node.name) {
            Ok(view) => arguments.push((view.name, tensor_type(&view.shape, view.element))),
            Err(why) => refused.push((format!("an input{why}"), node.name.clone())),
        }
    }
    let order = graph.eval_order().map_err(|error| Diagnostic::error(None, error.to_string()))?;
    for node in order.into_iter().map(|id| graph.node(id)).filter(|node| !node.inputs.is_empty()) {
        if translator.views.contains_key(&node.id.into()) {
            continue;
        }
        let (name, op) = model.origin(node);
        name.clone_into(&mut translator.writer.node);
        match translator.node(node) {
            Ok(view) => drop(translator.views.insert(node.id.into(), view)),
            Err(why) => {
                if model.unknown.iter().all(|(_, known)| known != name) {
                    refused.push((format!("{}{why}", op.unwrap_or(&node.op.name())), name.to_owned()));
                }
                // Go on, to find the others.
                (0..node.outputs.len()).for_each(|slot| drop(translator.stand_in(OutletId::new(node.id, slot), name)));
            }
        }
    }
    for output in &graph.outputs {
        translator.writer.node = graph.outlet_label(*output).unwrap_or_default().to_owned();
        match translator
            .view(*output)
            .and_then(|view| Ok((view, Element::stored(translator.fact(*output).datum_type)?)))
        {
            Ok((view, element)) => {
                let view = translator.converted(&view, element);
                let whole = translator.writer.dense(&view, &Vec::from_iter(0..view.shape.len()));
                results.push((whole.name, tensor_type(&view.shape, view.element)));
            }
            Err(why) => refused.push((format!("an output{why}"), translator.writer.node.clone())),
        }
    }
    if !refused.is_empty() {
        return Err(unsupported(refused));
    }
    // It will be the name of a C function.
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_fine = name.starts_with(char::is_alphabetic) && !RESERVED.split_whitespace().any(|word| word == name);
    Ok(translator.writer.finish(&if is_fine { name } else { format!("model_{name}") }, &arguments, &results))
}

fn because(error: TractError) -> String {
    format!(" ({error})")
}

impl Translator<'_> {
    pub fn fact(&self, outlet: OutletId) -> &TypedFact {
        &self.graph.node(outlet.node).outputs[outlet.slot].fact
    }

    fn shape_and_element(&self, outlet: OutletId) -> Outcome<(Vec<i64>, Element)> {
        let shape = self.fact(outlet).shape.as_concrete().ok_or(" whose shape depends on the input's values")?;
        if shape.contains(&0) {
            return Err(" without any elements".to_owned());
        }
        Ok((shape.iter().map(|size| *size as i64).collect(), Element::of(self.fact(outlet).datum_type)?))
    }

    /// An argument of the function.
    fn argument(&mut self, outlet: OutletId, name: &str) -> Outcome<View> {
        let computed = self.stand_in(outlet, name)?;
        let given = View { element: Element::stored(self.fact(outlet).datum_type)?, ..computed.clone() };
        name.clone_into(&mut self.writer.node);
        let widened = self.converted(&given, computed.element);
        self.views.insert(outlet, widened);
        Ok(given)
    }

    fn converted(&mut self, view: &View, to: Element) -> View {
        match view.element.to_string() == to.to_string() {
            true => View { element: to, ..view.clone() },
            false => self
                .writer
                .map(std::slice::from_ref(view), &view.shape, to, |body, x| body.cast(&x[0], view.element, to)),
        }
    }

    /// Gives an outlet a value that no op makes.
    fn stand_in(&mut self, outlet: OutletId, name: &str) -> Outcome<View> {
        let (shape, element) = self.shape_and_element(outlet)?;
        let view = View::new(self.writer.fresh(name), element, &shape, &Vec::from_iter(0..shape.len()));
        Ok(self.views.entry(outlet).or_insert(view).clone())
    }

    pub fn view(&mut self, outlet: OutletId) -> Outcome<View> {
        let (shape, _) = self.shape_and_element(outlet)?;
        if !self.views.contains_key(&outlet) {
            let tensor = self
                .fact(outlet)
                .konst
                .clone()
                .ok_or_else(|| format!(" that reads {}", self.graph.node(outlet.node).op.name()))?;
            let view = self.constant(&tensor, &Vec::from_iter((0..shape.len()).filter(|axis| shape[*axis] > 1)))?;
            self.views.insert(outlet, view);
        }
        Ok(self.views[&outlet].clone())
    }

    /// A constant that is stored with these axes, in this order.
    pub fn constant(&mut self, tensor: &Tensor, order: &[usize]) -> Outcome<View> {
        let (element, shape) =
            (Element::of(tensor.datum_type())?, Vec::from_iter(tensor.shape().iter().map(|size| *size as i64)));
        let ty = match tensor.datum_type() {
            DatumType::TDim => DatumType::I64,
            DatumType::F16 => DatumType::F32,
            ty => ty,
        };
        let mut tensor = tensor.cast_to_dt(ty).map_err(because)?;
        // Zeros of both signs are equal, but not the same.
        if tensor.as_bytes().chunks(ty.size_of()).all(|bytes| *bytes == tensor.as_bytes()[..ty.size_of()]) {
            let name = self.writer.scalar(&element.first_of(&tensor).map_err(because)?, element);
            return Ok(View { sizes: None, ..View::new(name, element, &shape, &[]) });
        }
        if !order.is_sorted() {
            tensor = std::borrow::Cow::Owned(tensor.into_owned().permute_axes(order).map_err(because)?);
        }
        let name = self.writer.weight(&tensor, &crate::views::pick(&shape, order), element);
        Ok(View::new(name, element, &shape, order))
    }

    fn node(&mut self, node: &TypedNode) -> Outcome<View> {
        let (shape, element) = self.shape_and_element(node.id.into())?;
        if node.outputs.len() > 1 {
            return Err(" with several results".to_owned());
        } else if let Some(conv) = node.op_as::<cnn::Conv>() {
            return self.convolution(node, conv, &shape);
        }
        let present = node.inputs.iter().filter(|input| {
            !node.op_is::<array::TypedConcat>() || self.fact(**input).shape.volume().as_i64() != Some(0)
        });
        let inputs = present
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .map(|input| self.view(input))
            .collect::<Outcome<Vec<_>>>()?;
        let found = self.arithmetic(node, &inputs, (&shape, element)).or_else(|| self.movement(node, &inputs, &shape));
        let found = found.or_else(|| self.reduction(node, &inputs, (&shape, element)));
        found
            .filter(|view| view.shape == shape && view.element.to_string() == element.to_string())
            .ok_or_else(String::new)
    }

    fn arithmetic(&mut self, node: &TypedNode, inputs: &[View], (shape, element): (&[i64], Element)) -> Option<View> {
        let (from, mut is_known) = (inputs[0].element, true);
        let is_square = || {
            node.op.name() == "Pow"
                && self
                    .fact(node.inputs[1])
                    .konst
                    .as_ref()
                    .and_then(|power| power.as_uniform()?.cast_to_scalar::<f64>().ok())
                    == Some(2.0)
        };
        let (is_binary, is_square) = (node.op_is::<ops::binary::TypedBinOp>(), is_square());
        // Each Gemm multiplies by one.
        let uniform =
            |slot: usize| self.fact(node.inputs[slot]).konst.as_ref()?.as_uniform()?.cast_to_scalar::<f64>().ok();
        let is_scaled_by_one = |slot: &usize| is_binary && node.op.name() == "Mul" && uniform(1 - slot) == Some(1.0);
        if let Some(slot) = (0..2).find(is_scaled_by_one) {
            return Some(inputs[slot].broadcast(shape));
        } else if node.op_is::<ops::cast::Cast>() {
            let rounded = self.converted(&inputs[0], Element::stored(self.fact(node.id.into()).datum_type).ok()?);
            return Some(self.converted(&rounded, element));
        } else if !(is_binary || node.op_is::<ops::element_wise::ElementWiseOp>() || node.op_is::<ops::logic::Iff>()) {
            return None;
        }
        let view = self.writer.map(inputs, shape, element, |body, x| {
            let result = match node.op_as::<ops::element_wise::ElementWiseOp>() {
                Some(unary) => body.unary(unary, &x[0], from),
                None if is_square => Some(body.binary("Mul", &[&x[0], &x[0]], from)),
                None if is_binary => {
                    let right = body.cast(&x[1], inputs[1].element, from);
                    body.try_binary(&node.op.name(), &[&x[0], &right], from)
                }
                None => Some(body.binary("Select", &[&x[0], &x[1], &x[2]], element)),
            };
            is_known = result.is_some();
            result.unwrap_or_default()
        });
        is_known.then_some(view)
    }
}
