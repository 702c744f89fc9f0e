//! Prints a function: its ops, each with its node's name as the location, and its weights as resources.

use super::body::{Body, constant};
use super::views::View;
use crate::scalar::{Element, Number};
use sched_ir::{Quoted, unused_name};
use std::collections::{HashMap, HashSet};
use std::fmt::Write;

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

/// The type of an argument or a result. MLIR's integers have no sign, so an attribute marks the unsigned ones.
fn declaration(view: &View) -> String {
    let ty = tensor_type(&view.shape, view.element);
    if matches!(view.element, Element::Unsigned(8..)) { ty + " {sched.unsigned}" } else { ty }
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

    pub fn scalar(&mut self, number: Number, element: Element) -> String {
        let text = constant(number, element);
        if !self.scalars.contains_key(&text) {
            let name = self.fresh("constant");
            let _ = writeln!(self.constants, "  {name} = {text}");
            self.scalars.insert(text.clone(), name);
        }
        self.scalars[&text].clone()
    }

    /// A constant of these sizes, with its elements in `bytes`.
    pub fn weight(&mut self, bytes: &[u8], sizes: &[i64], element: Element) -> String {
        let (name, ty) = (self.fresh(&format!("{} weight", self.node)), tensor_type(sizes, element));
        let key = format!("weight{}", self.resources.len());
        let _ = writeln!(self.constants, "  {name} = arith.constant dense_resource<{key}> : {ty}");
        self.resources.push(format!("      {key}: \"{BLOB_START}{}\"", const_hex::encode_upper(bytes)));
        name
    }

    /// A tensor that holds `number` everywhere, or else nothing yet.
    pub fn blank(&mut self, sizes: &[i64], element: Element, number: Option<Number>) -> String {
        let (ty, empty) = (tensor_type(sizes, element), self.fresh("empty"));
        let _ = writeln!(self.ops, "  {empty} = tensor.empty() : {ty}");
        let Some(value) = number.map(|number| self.scalar(number, element)) else { return empty };
        self.op(&format!("linalg.fill ins({value} : {element}) outs({empty} : {ty}) -> {ty}"))
    }

    /// Makes the function fail unless the one element of `value`, an unsigned integer, is below `limit`.
    pub fn assert_below(&mut self, value: &View, limit: Number, message: &str) {
        let (single, element) = (self.dense(value, &[]), value.element);
        let number = self.op(&format!("tensor.extract {}[] : {}", single.name, tensor_type(&[], element)));
        let limit = self.scalar(limit, element);
        let holds = self.op(&format!("arith.cmpi ult, {number}, {limit} : {element}"));
        let _ = writeln!(self.ops, "  cf.assert {holds}, {} loc({})", Quoted(message), Quoted(&self.node));
    }

    /// A `linalg.generic`. `compute` gets an element of each input, then the result's, which starts as `initial`.
    pub fn generic(
        &mut self,
        Loops { extents, parallel }: &Loops,
        inputs: &[(&View, Indices)],
        (element, initial): (Element, Option<Number>),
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

    /// The file. Arguments and results are stored in the order of their axes.
    pub fn finish(self, name: &str, arguments: &[View], results: &[View]) -> String {
        let list = |views: &[View], text: fn(&View) -> String| Vec::from_iter(views.iter().map(text)).join(", ");
        let arguments = list(arguments, |argument| format!("{}: {}", argument.name, declaration(argument)));
        let (declared, values) = (list(results, declaration), list(results, |result| result.name.clone()));
        let types = list(results, |result| tensor_type(&result.shape, result.element));
        let Writer { constants, ops, resources, .. } = self;
        let mut text = format!(
            "func.func @{name}({arguments}) -> ({declared}) {{\n{constants}\n{ops}  return {values} : {types}\n}}\n"
        );
        for (position, resource) in resources.iter().enumerate() {
            text += if position == 0 { "\n{-#\n  dialect_resources: {\n    builtin: {\n" } else { ",\n" };
            text += resource;
        }
        text + if resources.is_empty() { "" } else { "\n    }\n  }\n#-}\n" }
    }
}
