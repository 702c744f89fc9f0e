//! Prints a function: its ops, each with its node's name as the location, and its weights as resources.

use crate::scalars::{Body, Element};
use crate::views::View;
use sched_ir::{Quoted, unused_name};
use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use tract_onnx::prelude::Tensor;

/// A blob begins with its alignment: 64, as four bytes.
const BLOB_START: &str = "0x40000000";

#[derive(Default)]
pub struct Writer {
    /// The node that ops are being written for.
    pub node: String,
    names: HashSet<String>,
    /// The name of each scalar constant, by its text.
    scalars: HashMap<String, String>,
    constants: String,
    ops: String,
    resources: Vec<String>,
}

pub fn tensor_type(sizes: &[i64], element: Element) -> String {
    sizes.iter().fold("tensor<".to_owned(), |text, size| format!("{text}{size}x")) + &format!("{element}>")
}

/// The index on each of an operand's own axes, in terms of the loops `d0`, `d1` and so on.
pub type Indices = Vec<String>;

pub fn dim(number: usize) -> String {
    format!("d{number}")
}

/// The loops of a `linalg.generic`.
pub struct Loops {
    pub extents: Vec<i64>,
    /// How many of the first index the result. The others are reductions.
    pub parallel: usize,
}

impl Writer {
    /// A name for a value, after the end of a node's or an input's.
    pub fn fresh(&mut self, name: &str) -> String {
        let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem = words[words.len().saturating_sub(3)..].join("_").to_lowercase();
        // The values inside a body have only digits.
        let stem = if stem.starts_with(char::is_alphabetic) { format!("%{stem}") } else { format!("%v{stem}") };
        let name = unused_name(&stem, '.', 1, |name| !self.names.contains(name));
        self.names.insert(name.clone());
        name
    }

    /// Writes an op, and returns its result.
    pub fn op(&mut self, text: &str) -> String {
        let name = self.fresh(&self.node.clone());
        let _ = writeln!(self.ops, "  {name} = {text} loc({})", Quoted(&self.node));
        name
    }

    pub fn scalar(&mut self, literal: &str, element: Element) -> String {
        let text = element.constant(literal);
        if !self.scalars.contains_key(&text) {
            let name = self.fresh("constant");
            let _ = writeln!(self.constants, "  {name} = {text}");
            self.scalars.insert(text.clone(), name);
        }
        self.scalars[&text].clone()
    }

    /// A constant of these sizes, which has the elements of `tensor`.
    pub fn weight(&mut self, tensor: &Tensor, sizes: &[i64], element: Element) -> String {
        let (name, ty) = (self.fresh(&format!("{} weight", self.node)), tensor_type(sizes, element));
        let key = format!("weight{}", self.resources.len());
        let _ = writeln!(self.constants, "  {name} = arith.constant dense_resource<{key}> : {ty}");
        self.resources.push(format!("      {key}: \"{BLOB_START}{}\"", const_hex::encode_upper(tensor.as_bytes())));
        name
    }

    /// A tensor that holds `literal` everywhere, or else nothing yet.
    pub fn blank(&mut self, sizes: &[i64], element: Element, literal: Option<&str>) -> String {
        let (ty, empty) = (tensor_type(sizes, element), self.fresh("empty"));
        let _ = writeln!(self.ops, "  {empty} = tensor.empty() : {ty}");
        let Some(value) = literal.map(|literal| self.scalar(literal, element)) else { return empty };
        self.op(&format!("linalg.fill ins({value} : {element}) outs({empty} : {ty}) -> {ty}"))
    }

    /// A `linalg.generic`. `compute` gets an element of each input, then the result's, which starts as `initial`.
    pub fn generic(
        &mut self,
        Loops { extents, parallel }: &Loops,
        inputs: &[(&View, Indices)],
        (element, initial): (Element, Option<&str>),
        compute: impl FnOnce(&mut Body, &[String]) -> String,
    ) -> String {
        let dims: Vec<_> = (0..extents.len()).map(dim).collect();
        let map = |indices: &[String]| format!("affine_map<({}) -> ({})>", dims.join(", "), indices.join(", "));
        let (mut body, mut arguments) = (Body::default(), Vec::new());
        let (mut names, mut types, mut maps, mut elements) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut argument = |element: Element| {
            let name = body.fresh();
            arguments.push(format!("{name}: {element}"));
            name
        };
        for (view, indices) in inputs {
            let Some(sizes) = &view.sizes else {
                elements.push(view.name.clone());
                continue;
            };
            elements.push(argument(view.element));
            names.push(&*view.name);
            types.push(tensor_type(sizes, view.element));
            maps.push(map(&view.stored(indices)));
        }
        elements.push(argument(element));
        maps.push(map(&dims[..*parallel]));
        let (ty, start) =
            (tensor_type(&extents[..*parallel], element), self.blank(&extents[..*parallel], element, initial));
        let kinds: Vec<_> =
            (0..extents.len()).map(|dim| if dim < *parallel { "parallel" } else { "reduction" }).collect();
        let ins =
            if names.is_empty() { String::new() } else { format!("ins({} : {}) ", names.join(", "), types.join(", ")) };
        let result = compute(&mut body, &elements);
        self.op(&format!(
            "linalg.generic {{iterator_types = {kinds:?},\n      indexing_maps = [{}]}}\n      {ins}outs({start} : {ty}) {{\n  \
             ^bb0({}):\n{}    linalg.yield {result} : {element}\n  }} -> {ty}",
            maps.join(", "),
            arguments.join(", "),
            body.text
        ))
    }

    /// The file. Arguments and results are given by their names and types.
    pub fn finish(self, name: &str, arguments: &[(String, String)], results: &[(String, String)]) -> String {
        let arguments: Vec<_> = arguments.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        let (values, types): (Vec<_>, Vec<_>) = results.iter().cloned().unzip();
        let (types, Writer { constants, ops, resources, .. }) = (types.join(", "), self);
        let mut text = format!(
            "func.func @{name}({}) -> ({types}) {{\n{constants}\n{ops}  return {} : {types}\n}}\n",
            arguments.join(", "),
            values.join(", ")
        );
        for (position, resource) in resources.iter().enumerate() {
            text += if position == 0 { "\n{-#\n  dialect_resources: {\n    builtin: {\n" } else { ",\n" };
            text += resource;
        }
        text + if resources.is_empty() { "" } else { "\n    }\n  }\n#-}\n" }
    }
}
