//! Walks a graph from its inputs to its outputs. What cannot be imported is collected into one error.

use crate::Outcome;
use crate::linalg::View;
use crate::onnx::proto::{GraphProto, NodeProto, TensorProto, ValueInfoProto};
use crate::onnx::{Model, element_of};
use crate::ops::{self, Node};
use crate::tensor::{Builder, Tensor, shape};
use sched_ir::{Diagnostic, RESERVED};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// How many nodes are named for each reason to refuse them.
const NAMED_NODES: usize = 8;

struct Translator<'a> {
    model: &'a Model,
    builder: Builder,
    /// The weights that nothing has read yet.
    weights: HashMap<&'a str, &'a TensorProto>,
    /// By name. What follows from a refused node is missing.
    tensors: HashMap<&'a str, Tensor>,
    /// Convolutions that wait for their only user, which may scale their filter, by the name of their result.
    waiting: HashMap<&'a str, Node<'a>>,
    /// The names of the refused nodes, by what is wrong with them.
    refused: BTreeMap<String, BTreeSet<&'a str>>,
}

/// The payload, whose function is called after `name`.
pub fn translate(model: &Model, name: &str) -> Result<String, Diagnostic> {
    let graph = &model.graph;
    let mut translator = Translator {
        model,
        builder: Builder::default(),
        weights: graph.initializer.iter().map(|weight| (weight.name.as_str(), weight)).collect(),
        tensors: HashMap::new(),
        waiting: HashMap::new(),
        refused: BTreeMap::new(),
    };
    let arguments: Vec<_> = graph.input.iter().filter_map(|input| translator.argument(input)).collect();
    let scaled = scaled_once(graph);
    for node in &graph.node {
        let waits = node.op_type == "Conv" && scaled.contains(node.output[0].as_str());
        translator.node(node, waits);
    }
    let results: Vec<_> = graph.output.iter().filter_map(|output| translator.result(&output.name)).collect();
    if !translator.refused.is_empty() {
        return Err(refusal(&translator.refused));
    }
    Ok(translator.builder.writer.finish(&function_name(name), &arguments, &results))
}

impl<'a> Translator<'a> {
    /// Does some work under a label, and notes it if that fails. `what` is the subject of the error's words.
    fn attempt<T>(&mut self, what: &str, label: &'a str, work: impl FnOnce(&mut Builder) -> Outcome<T>) -> Option<T> {
        label.clone_into(&mut self.builder.writer.node);
        let outcome = work(&mut self.builder);
        if let Err(why) = &outcome {
            self.refused.entry(format!("{what} {why}").trim_end().to_owned()).or_default().insert(label);
        }
        outcome.ok()
    }

    fn argument(&mut self, input: &'a ValueInfoProto) -> Option<View> {
        let (argument, tensor) = self.attempt("an input", &input.name, |builder| {
            let ty = input.r#type.as_ref().and_then(|ty| ty.tensor_type.as_ref()).ok_or("that is no tensor")?;
            let dims = &ty.shape.as_ref().ok_or("without a shape")?.dim;
            let sizes: Vec<_> = dims.iter().filter_map(|dim| dim.dim_value).collect();
            let element = element_of(ty.elem_type.into())?;
            if shape::count(&sizes)? == 0 {
                return Err("without any elements".to_owned());
            }
            let name = builder.writer.fresh(&input.name);
            let argument = View::new(name, element.stored(), &sizes, &Vec::from_iter(0..sizes.len()));
            let tensor = builder.cast(&Tensor::Computed(argument.clone()), element)?;
            Ok((argument, tensor))
        })?;
        self.tensors.insert(&input.name, tensor);
        Some(argument)
    }

    fn result(&mut self, name: &'a str) -> Option<View> {
        let tensor = self.tensor(name)?;
        self.attempt("an output", name, |builder| {
            let computed = Tensor::Computed(builder.view(&tensor)?);
            let stored = builder.cast(&computed, tensor.element().stored())?;
            let view = builder.view(&stored)?;
            Ok(builder.writer.dense(&view, &Vec::from_iter(0..tensor.rank())))
        })
    }

    fn tensor(&mut self, name: &'a str) -> Option<Tensor> {
        if let Some(weight) = self.weights.remove(name) {
            let model = self.model;
            let constant = self.attempt("a weight", name, |_| model.decode(weight))?;
            self.tensors.insert(name, Tensor::Constant(constant));
        }
        self.tensors.get(name).cloned()
    }

    fn node(&mut self, proto: &'a NodeProto, waits: bool) {
        let inputs = proto.input.iter().map(|name| self.tensor(name)).collect();
        let mut node = Node { model: self.model, proto, inputs };
        let is_known = self.attempt(&proto.op_type, proto.label(), |_| ops::check(proto)).is_some();
        for (position, name) in proto.input.iter().enumerate() {
            let Some(convolution) = self.waiting.remove(name.as_str()) else { continue };
            if is_known && let Some(scaling) = ops::Scaling::of(&mut self.builder, &convolution, &node) {
                let result = self.attempt("Conv", convolution.proto.label(), |builder| scaling.convolve(builder));
                self.tensors.extend(result.map(|result| (proto.output[0].as_str(), result)));
                return;
            }
            self.define(&convolution);
            node.inputs[position] = self.tensor(name);
        }
        let has_inputs = proto.input.iter().zip(&node.inputs).all(|(name, input)| name.is_empty() || input.is_some());
        if !is_known || !has_inputs {
            return;
        }
        if waits {
            self.waiting.insert(&proto.output[0], node);
        } else {
            self.define(&node);
        }
    }

    fn define(&mut self, node: &Node<'a>) {
        let proto = node.proto;
        let results = self.attempt(&proto.op_type, proto.label(), |builder| ops::translate(builder, node));
        for (name, result) in proto.output.iter().zip(results.unwrap_or_default()) {
            if !name.is_empty() {
                self.tensors.insert(name, result);
            }
        }
    }
}

/// The values whose only use is in a product or a batch norm.
fn scaled_once(graph: &GraphProto) -> HashSet<&str> {
    let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
    for node in &graph.node {
        for input in &node.input {
            users.entry(input).or_default().push(&node.op_type);
        }
    }
    for name in graph.output.iter().map(|output| output.name.as_str()).chain([""]) {
        users.remove(name);
    }
    users.retain(|_, ops| matches!(ops[..], ["Mul" | "BatchNormalization"]));
    users.into_keys().collect()
}

fn refusal(refused: &BTreeMap<String, BTreeSet<&str>>) -> Diagnostic {
    let mut error = Diagnostic::error(None, "the model has ops that cannot be imported");
    for (why, names) in refused {
        let named: Vec<_> = names.iter().take(NAMED_NODES).map(|name| format!("{name:?}")).collect();
        let more =
            if names.len() > named.len() { format!(" and {} more", names.len() - named.len()) } else { String::new() };
        error = error.with_note(None, format!("{why}, in {}{more}", named.join(", ")));
    }
    error
}

/// A name that a C function can have.
fn function_name(stem: &str) -> String {
    let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let is_fine = name.starts_with(char::is_alphabetic) && !RESERVED.split_whitespace().any(|word| word == name);
    if is_fine { name } else { format!("model_{name}") }
}
