//! Reads a model's file.
//!
//! `proto` is its format, `sizes` fixes the symbolic sizes, `order` sorts the nodes, and `weights` decodes tensors.

mod order;
pub mod proto;
mod sizes;
mod weights;

pub use weights::element_of;

use prost::Message;
use prost::bytes::Bytes;
use proto::{GraphProto, ModelProto, is_standard};
use sched_ir::Diagnostic;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub struct Model {
    /// Its inputs have fixed sizes, and none is a weight. Its nodes are those that the outputs need, in order.
    pub graph: GraphProto,
    /// The version of ONNX's own ops.
    pub opset: i64,
    /// Where external data lies.
    folder: PathBuf,
}

impl Model {
    pub fn read(path: &Path, sizes: &[(String, i64)]) -> Result<Model, Diagnostic> {
        let foreign =
            |why: &str| Diagnostic::error(None, format!("this is no ONNX model, or one that is cut short: {why}"));
        let bytes = std::fs::read(path).map_err(|error| Diagnostic::io("read", path, &error))?;
        let file = ModelProto::decode(Bytes::from(bytes)).map_err(|error| foreign(&error.to_string()))?;
        let mut graph = file.graph.unwrap_or_default();
        if graph.output.is_empty() || file.opset_import.is_empty() {
            return Err(foreign("it lacks a graph, its outputs or its opset"));
        }
        let opset = file.opset_import.iter().find(|set| is_standard(&set.domain)).map(|set| set.version);
        if opset.is_none() && graph.node.iter().any(|node| is_standard(&node.domain)) {
            return Err(foreign("it does not say which version of ONNX's ops it uses"));
        }

        let weights: HashSet<_> = graph.initializer.iter().map(|weight| &weight.name).collect();
        graph.input.retain(|input| !weights.contains(&input.name));
        sizes::fix(&mut graph.input, sizes)?;
        order::sort(&mut graph)?;
        let folder = Path::new(".").join(path.parent().unwrap_or(Path::new("")));
        Ok(Model { graph, opset: opset.unwrap_or_default(), folder })
    }
}
