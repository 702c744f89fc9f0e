//! From a file to a graph whose shapes are all known.

use crate::attention;
use sched_ir::Diagnostic;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use tract_onnx::pb::tensor_shape_proto::dimension::Value as Size;
use tract_onnx::pb::type_proto::Value as Kind;
use tract_onnx::pb::{GraphProto, NodeProto};
use tract_onnx::prelude::*;

/// How many nodes are named for each op that is not supported.
const NAMED_NODES: usize = 8;

/// A model as tract has reduced it.
pub struct Model {
    pub graph: TypedModel,
    /// The name and the op of each node of the file.
    nodes: BTreeMap<String, String>,
    /// Those of its nodes that are not known, as [`unsupported`] takes them.
    pub unknown: Vec<(String, String)>,
}

impl Model {
    /// The name and the op of the node of the file that one of the graph came from. tract adds to its name.
    pub fn origin<'a>(&'a self, node: &'a TypedNode) -> (&'a str, Option<&'a str>) {
        let stems = node.name.rmatch_indices(['.', '-']).map(|(at, _)| &node.name[..at]);
        let found = [&*node.name].into_iter().chain(stems).find_map(|stem| self.nodes.get_key_value(stem));
        found.map_or((&node.name, None), |(name, op)| (name, Some(op)))
    }
}

/// One error for all nodes that cannot be imported, each given by what it is and its name.
pub fn unsupported(nodes: impl IntoIterator<Item = (String, String)>) -> Diagnostic {
    let mut by_op = BTreeMap::<_, BTreeSet<_>>::new();
    for (op, name) in nodes {
        by_op.entry(op).or_default().insert(format!("{name:?}"));
    }
    let note = |error: Diagnostic, (op, names): (String, BTreeSet<String>)| {
        let more = names.len().checked_sub(NAMED_NODES + 1).map(|rest| format!(" and {} more", rest + 1));
        let names: Vec<_> = names.into_iter().take(NAMED_NODES).collect();
        error.with_note(None, format!("{op}, in {}{}", names.join(", "), more.unwrap_or_default()))
    };
    by_op.into_iter().fold(Diagnostic::error(None, "the model has ops that cannot be imported"), note)
}

/// What is not known of a node: its op, or an attribute. tract would pass over an attribute that is new to it.
fn unknown_part(node: &NodeProto) -> Option<String> {
    let (op, lines) = (&node.op_type, include_str!("ops.txt").lines());
    if !["", "ai.onnx"].contains(&&*node.domain) {
        return Some(format!("{op} of {}", node.domain));
    }
    let mut entries = lines.map(|line| line.split_once(':').unwrap_or((line, "")));
    let Some((_, known)) = entries.find(|(ops, _)| ops.split(' ').any(|known| known == op)) else {
        return Some(op.clone());
    };
    let new = node.attribute.iter().find(|own| !known.split_whitespace().any(|known| known == own.name))?;
    Some(format!("{op} with the attribute `{}`", new.name))
}

pub fn node_name(node: &NodeProto) -> String {
    [&node.name].into_iter().chain(&node.output).find(|name| !name.is_empty()).cloned().unwrap_or_default()
}

pub fn load(path: &Path, sizes: &[(String, i64)]) -> Result<Model, Diagnostic> {
    let cannot = |what: &str, error: TractError| {
        let causes: Vec<_> = error.chain().map(ToString::to_string).collect();
        Diagnostic::error(None, format!("{what}: {}", causes.join(": ")))
    };
    let onnx =
        tract_onnx::onnx().with_ignore_output_shapes(true).with_ignore_output_types(true).with_ignore_value_info(true);
    let mut file = std::fs::File::open(path).map_err(|error| Diagnostic::io("read", path, &error))?;
    let foreign = "this is no ONNX model, or one that is cut short";
    let mut proto = onnx.proto_model_for_read(&mut file).map_err(|error| cannot(foreign, error))?;
    let graph = proto.graph.as_mut().filter(|graph| !graph.output.is_empty() && !proto.opset_import.is_empty());
    let graph = graph
        .ok_or_else(|| Diagnostic::error(None, format!("{foreign}: it lacks a graph, its outputs or its opset")))?;
    fix_sizes(graph, sizes)?;
    check_names(graph)?;

    let nodes = graph.node.iter().map(|node| (node_name(node), node.op_type.clone())).collect();
    graph.node =
        graph.node.iter().flat_map(|node| attention::expand(node).unwrap_or_else(|| vec![node.clone()])).collect();
    let unknown: Vec<_> = graph.node.iter().filter_map(|node| Some((unknown_part(node)?, node_name(node)))).collect();
    let folder = path.parent().and_then(Path::to_str);
    let typed = onnx.parse(&proto, folder).and_then(|parsed| {
        let mut typed = parsed.model.into_typed()?;
        typed.prop_consts()?;
        // tract's other simplifications would change how the model rounds.
        for id in typed.eval_order()? {
            let node = Some(typed.node(id)).filter(|node| ["StridedSlice", "Dropout"].contains(&&*node.op.name()));
            let patch = node.map(|node| node.op.declutter(&typed, node)).transpose()?.flatten();
            patch.into_iter().try_for_each(|patch| patch.apply(&mut typed))?;
        }
        typed.prop_consts().map(|()| typed)
    });
    match typed {
        Ok(graph) => Ok(Model { graph, nodes, unknown }),
        Err(_) if !unknown.is_empty() => Err(unsupported(unknown)),
        Err(error) => Err(cannot("cannot read the model", error)),
    }
}

/// Gives each size of an input its value. One without a name is called `INPUT.AXIS`.
fn fix_sizes(graph: &mut GraphProto, sizes: &[(String, i64)]) -> Result<(), Diagnostic> {
    let (mut names, weights) =
        (BTreeSet::new(), BTreeSet::from_iter(graph.initializer.iter().map(|weight| &weight.name)));
    for input in graph.input.iter_mut().filter(|input| !weights.contains(&input.name)) {
        let Some(Kind::TensorType(ty)) = input.r#type.as_mut().and_then(|ty| ty.value.as_mut()) else { continue };
        for (axis, dim) in ty.shape.iter_mut().flat_map(|shape| &mut shape.dim).enumerate() {
            let name = match &dim.value {
                Some(Size::DimValue(size)) if *size >= 0 => continue,
                Some(Size::DimParam(name)) if !name.is_empty() => name.clone(),
                _ => format!("{}.{axis}", input.name),
            };
            dim.value = sizes.iter().rfind(|(given, _)| *given == name).map(|(_, size)| Size::DimValue(*size));
            names.insert(name);
        }
    }
    let list =
        |names: Vec<&String>| names.iter().map(|name| format!("--dim {name}=SIZE")).collect::<Vec<_>>().join(" ");
    if let Some((name, _)) = sizes.iter().find(|(name, _)| !names.contains(name)) {
        let error = Diagnostic::error(None, format!("the model's inputs have no symbolic size called {name:?}"));
        return Err(if names.is_empty() {
            error
        } else {
            error.with_help(format!("it takes `{}`", list(names.iter().collect())))
        });
    }
    let missing: Vec<_> = names.iter().filter(|name| sizes.iter().all(|(given, _)| given != *name)).collect();
    let error = Diagnostic::error(None, "the model's inputs have symbolic sizes");
    missing.is_empty().ok_or_else(|| error.with_help(format!("give each a value: `{}`", list(missing))))
}

/// Refuses a graph that uses a value which nothing defines.
fn check_names(graph: &GraphProto) -> Result<(), Diagnostic> {
    let given = graph.input.iter().map(|input| &input.name).chain(graph.initializer.iter().map(|weight| &weight.name));
    let defined: BTreeSet<_> = given.chain(graph.node.iter().flat_map(|node| &node.output)).collect();
    let mut used = graph.node.iter().flat_map(|node| &node.input).chain(graph.output.iter().map(|output| &output.name));
    let missing = used.find(|name| !name.is_empty() && !defined.contains(name));
    missing.map_or(Ok(()), |name| {
        Err(Diagnostic::error(None, format!("the model uses {name:?}, which nothing in it defines")))
    })
}
