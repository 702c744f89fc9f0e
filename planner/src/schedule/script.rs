//! Transform ops as typed data, and the one printer for them.

use sched_ir::{Quoted, UP_TO, unused_name};
use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display, Write};

/// The type of a handle. All but `Any` are needed by some op's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HandleType {
    Any,
    Value,
    For,
    Pack,
    Pad,
    Expand,
    Transpose,
    Param,
    Unpack,
    Empty,
    Collapse,
    Slice,
}

impl HandleType {
    fn alias_and_type(self) -> (&'static str, &'static str) {
        match self {
            HandleType::Any => ("!op", "!transform.any_op"),
            HandleType::Param => ("!param", "!transform.any_param"),
            HandleType::Value => ("!value", "!transform.any_value"),
            HandleType::For => ("!for", r#"!transform.op<"scf.for">"#),
            HandleType::Pack => ("!pack", r#"!transform.op<"linalg.pack">"#),
            HandleType::Unpack => ("!unpack", r#"!transform.op<"linalg.unpack">"#),
            HandleType::Empty => ("!empty", r#"!transform.op<"tensor.empty">"#),
            HandleType::Collapse => ("!collapse", r#"!transform.op<"tensor.collapse_shape">"#),
            HandleType::Slice => ("!slice", r#"!transform.op<"tensor.extract_slice">"#),
            HandleType::Pad => ("!pad", r#"!transform.op<"tensor.pad">"#),
            HandleType::Expand => ("!expand", r#"!transform.op<"tensor.expand_shape">"#),
            HandleType::Transpose => ("!transpose", r#"!transform.op<"linalg.transpose">"#),
        }
    }
}

/// A position in [`Script::handles`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(usize);

/// A group of rewrite patterns.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub enum Patterns {
    Canonicalize,
    FoldEmptyTensors,
    LowerMaskedTransfers,
    FoldSubviews,
    ResolveSizes,
}

/// A transform op, less its operands and results.
#[derive(Clone, Debug)]
#[cfg_attr(test, derive(strum::EnumIter))]
pub enum Transform {
    MatchFunction(String),
    MatchStructured,
    MatchName(String),
    MatchTag(String),
    Tag(String),
    Flag(&'static str),
    SplitHandle,
    Producer(usize),
    Result(usize),
    Promote,
    Decompose,
    Fuse {
        sizes: Vec<i64>,
        threads: bool,
        sliced: bool,
    },
    FuseInto,
    FuseSibling,
    /// A registered pass, with the name and the value of each option.
    Pass(&'static str, Vec<(&'static str, String)>),
    Enclosing(&'static str),
    TakeElseBranch,
    ToDestinationStyle,
    Numbers(Vec<i64>),
    Annotate(&'static str),
    Tile {
        sizes: Vec<i64>,
        threads: bool,
    },
    TileReduction {
        sizes: Vec<i64>,
        dim: usize,
        threads: bool,
    },
    Peel,
    Unroll(i64),
    Pack(Vec<i64>),
    PackTranspose(Vec<usize>),
    LowerPack,
    LowerUnpack,
    Generalize,
    Interchange(Vec<usize>),
    Vectorize(Option<Vec<i64>>),
    Patterns(Vec<Patterns>),
    Cse,
    Dce,
    Licm,
    HoistSubsets,
    HoistTransfers,
    Include(String),
    Winograd(i64),
}

enum Line {
    Comment(String),
    Step { transform: Transform, operands: Vec<Handle>, results: Vec<Handle> },
}

/// The body of a named sequence.
pub struct Script {
    handles: Vec<(String, HandleType)>,
    lines: Vec<Line>,
}

impl Script {
    /// The sequence's argument.
    pub const ROOT: Handle = Handle(0);

    pub fn new() -> Script {
        Script { handles: vec![("root".to_owned(), HandleType::Any)], lines: Vec::new() }
    }

    pub fn comment(&mut self, text: String) {
        self.lines.push(Line::Comment(text));
    }

    /// Appends a step whose results get these names, made distinct when printed.
    pub fn push_many(
        &mut self,
        transform: Transform,
        operands: &[Handle],
        results: &[(&str, HandleType)],
    ) -> Vec<Handle> {
        let first = self.handles.len();
        self.handles.extend(results.iter().map(|(name, kind)| ((*name).to_owned(), *kind)));
        let results: Vec<_> = (first..self.handles.len()).map(Handle).collect();
        self.lines.push(Line::Step { transform, operands: operands.to_vec(), results: results.clone() });
        results
    }

    pub fn push<const N: usize>(
        &mut self,
        transform: Transform,
        operands: &[Handle],
        results: [(&str, HandleType); N],
    ) -> [Handle; N] {
        self.push_many(transform, operands, &results).try_into().expect("there is a handle for each name")
    }

    /// Where the next line goes.
    pub fn end(&self) -> usize {
        self.lines.len()
    }

    /// Mixes the independent runs of lines that begin at `starts`, so that they apply patterns to `scope` together.
    /// Those must be the same patterns in all.
    pub fn interleave(&mut self, starts: &[usize], scope: Handle) {
        let mut runs: Vec<_> = starts.iter().rev().map(|start| self.lines.split_off(*start).into_iter()).collect();
        while runs.iter().any(|run| run.len() > 0) {
            let mut shared = None;
            for run in runs.iter_mut().rev() {
                for line in run {
                    if matches!(&line, Line::Step { transform: Transform::Patterns(_), operands, .. } if *operands == [scope])
                    {
                        shared = Some(line);
                        break;
                    }
                    self.lines.push(line);
                }
            }
            self.lines.extend(shared);
        }
    }

    /// The lines that matter: all but the matches whose handles are never used.
    fn live_lines(&self) -> Vec<&Line> {
        let mut used = BTreeSet::<Handle>::new();
        let mut live = Vec::new();
        for line in self.lines.iter().rev() {
            if let Line::Step { transform, operands, results } = line {
                if matches!(transform, Transform::MatchTag(_)) && !used.contains(&results[0]) {
                    continue;
                }
                used.extend(operands);
            }
            live.push(line);
        }
        live.reverse();
        live
    }

    /// The steps, and the types that they use.
    fn print(&self) -> (String, BTreeSet<HandleType>) {
        let (mut names, mut kinds) = (vec![String::new(); self.handles.len()], BTreeSet::from([HandleType::Any]));
        names[0] = "%root".to_owned();
        let (mut body, mut taken) = (String::new(), BTreeSet::from([names[0].clone()]));
        // Where the search for a stem's next name starts.
        let mut counts = HashMap::new();
        for line in self.live_lines() {
            let _ = match line {
                Line::Comment(text) => writeln!(body, "\n    // {text}"),
                Line::Step { transform, operands, results } => {
                    for Handle(result) in results {
                        let (stem, kind) = &self.handles[*result];
                        let count = counts.entry(stem).or_insert(0);
                        names[*result] =
                            unused_name(&format!("%{stem}"), '_', (*count).max(1), |name| !taken.contains(name));
                        *count += 1;
                        taken.insert(names[*result].clone());
                        kinds.insert(*kind);
                    }
                    let named = |handles: &[Handle]| {
                        handles.iter().map(|Handle(at)| (&*names[*at], self.handles[*at].1)).collect()
                    };
                    writeln!(body, "    {}", Step { transform, operands: named(operands), results: named(results) })
                }
            };
        }
        (body, kinds)
    }
}

/// A named sequence.
pub struct Sequence {
    pub name: String,
    /// Its [`UP_TO`].
    pub up_to: Option<i64>,
    pub script: Script,
}

impl Sequence {
    pub fn main(script: Script) -> Sequence {
        Sequence { name: "__transform_main".to_owned(), up_to: None, script }
    }
}

/// An MLIR file, whose module has these string attributes.
pub fn print(sequences: &[Sequence], attributes: &[(&str, String)]) -> String {
    let (mut texts, mut kinds) = (Vec::new(), BTreeSet::new());
    for Sequence { name, up_to, script } in sequences {
        let ((body, own), limit) = (script.print(), up_to.map(|most| format!(" attributes {{{UP_TO} = {most}}}")));
        kinds.extend(own);
        texts.push(format!(
            "  transform.named_sequence @{name}(%root: !op {{transform.readonly}}){} {{\n{body}    transform.yield\n  }}\n",
            limit.unwrap_or_default()
        ));
    }
    let aliases = kinds.into_iter().map(HandleType::alias_and_type).map(|(alias, ty)| format!("{alias} = {ty}\n"));
    let attributes = attributes.iter().map(|(name, value)| format!(", {name} = {}", Quoted(value)));
    format!(
        "{}module attributes {{transform.with_named_sequence{}}} {{\n{}}}\n",
        aliases.collect::<String>(),
        attributes.collect::<String>(),
        texts.join("\n")
    )
}

struct Step<'a> {
    transform: &'a Transform,
    operands: Vec<(&'a str, HandleType)>,
    results: Vec<(&'a str, HandleType)>,
}

impl Display for Step<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let types = |handles: &[(&str, HandleType)]| {
            handles.iter().map(|(_, kind)| kind.alias_and_type().0).collect::<Vec<_>>().join(", ")
        };
        if !self.results.is_empty() {
            write!(formatter, "{} = ", self.results.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", "))?;
        }
        let (operands, results) = (types(&self.operands), types(&self.results));
        if operands.is_empty() {
            return write!(formatter, "transform.{} -> {results}", self.syntax());
        }
        write!(formatter, "transform.{} : ", self.syntax())?;
        match self.results.len() {
            0 if matches!(self.transform, Transform::TakeElseBranch | Transform::Include(_)) => {
                write!(formatter, "({operands}) -> ()")
            }
            0 => formatter.write_str(&operands),
            _ if matches!(self.transform, Transform::Promote) => formatter.write_str(&operands),
            1 => write!(formatter, "({operands}) -> {results}"),
            _ => write!(formatter, "({operands}) -> ({results})"),
        }
    }
}

impl Step<'_> {
    /// All between `transform.` and the types.
    fn syntax(&self) -> String {
        let target = self.operands.first().map_or("", |(name, _)| name);
        match self.transform {
            Transform::MatchFunction(name) => {
                format!(
                    r#"structured.match ops{{["func.func"]}} attributes{{sym_name = {}}} in {target}"#,
                    Quoted(name)
                )
            }
            Transform::MatchStructured => format!("structured.match interface{{LinalgOp}} in {target}"),
            Transform::MatchName(name) => format!("structured.match ops{{[{}]}} in {target}", Quoted(name)),
            Transform::MatchTag(tag) => format!("structured.match attributes{{sched.{tag}}} in {target}"),
            Transform::Tag(tag) => format!(r#"annotate {target} "sched.{tag}""#),
            Transform::Flag(name) => format!("annotate {target} {}", Quoted(name)),
            Transform::SplitHandle => format!("split_handle {target}"),
            Transform::Producer(operand) => format!("get_producer_of_operand {target}[{operand}]"),
            Transform::Result(result) => format!("get_result {target}[{result}]"),
            Transform::Promote => format!("structured.promote_tensor {target}"),
            Transform::Decompose => format!("structured.decompose_interface {target}"),
            Transform::Fuse { sizes, threads, sliced } => {
                let flags: Vec<_> = [("apply_cleanup", sliced), ("use_forall", threads)]
                    .into_iter()
                    .filter_map(|(flag, set)| set.then_some(flag))
                    .collect();
                let flags = if flags.is_empty() { String::new() } else { format!(" {{{}}}", flags.join(", ")) };
                format!("structured.fuse {target} tile_sizes {sizes:?}{flags}")
            }
            Transform::FuseInto => format!("structured.fuse_into_containing_op {target} into {}", self.operands[1].0),
            Transform::FuseSibling => format!("loop.fuse_sibling {target} into {}", self.operands[1].0),
            Transform::Pass(name, options) => {
                let entries: Vec<_> = options.iter().map(|(key, value)| format!("{} = {value}", Quoted(key))).collect();
                let with = if entries.is_empty() {
                    String::new()
                } else {
                    format!(" with options = {{{}}}", entries.join(", "))
                };
                format!("apply_registered_pass {}{with} to {target}", Quoted(name))
            }
            Transform::Enclosing(name) => {
                format!("get_parent_op {target} {{op_name = {}, allow_empty_results}}", Quoted(name))
            }
            Transform::TakeElseBranch => format!("scf.take_assumed_branch {target} take_else_branch"),
            Transform::ToDestinationStyle => format!("structured.rewrite_in_destination_passing_style {target}"),
            Transform::Numbers(numbers) => format!("param.constant {numbers:?}"),
            Transform::Annotate(name) => format!("annotate {target} {} = {}", Quoted(name), self.operands[1].0),
            Transform::TileReduction { sizes, dim, threads } => {
                let kind = if *threads { "forall" } else { "for" };
                format!(
                    "structured.tile_reduction_using_{kind} {target} reduction_dims = [{dim}] by tile_sizes = {sizes:?}"
                )
            }
            Transform::Tile { sizes, threads } => {
                format!(
                    "structured.tile_using_{} {target} tile_sizes {sizes:?}",
                    if *threads { "forall" } else { "for" }
                )
            }
            Transform::HoistTransfers => format!("structured.hoist_redundant_vector_transfers {target}"),
            Transform::Include(name) => format!("include @{name} failures(propagate) ({target})"),
            // MLIR numbers F(2, 3) and F(4, 3) from 0.
            Transform::Winograd(tile) => format!("structured.winograd_conv2d {target} {{fmr = {} : i32}}", tile / 4),
            Transform::Peel => format!("loop.peel {target}"),
            Transform::Unroll(factor) => format!("loop.unroll {target} {{factor = {factor}}}"),
            Transform::Pack(sizes) => format!("structured.pack {target} packed_sizes = {sizes:?}"),
            Transform::PackTranspose(order) => {
                format!(
                    "structured.pack_transpose {target} with_compute_op({}) outer_perm = {order:?}",
                    self.operands[1].0
                )
            }
            Transform::LowerPack => format!("structured.lower_pack {target} {{lowerPadLikeWithInsertSlice = false}}"),
            Transform::LowerUnpack => {
                format!("structured.lower_unpack {target} {{lowerUnpadLikeWithExtractSlice = false}}")
            }
            Transform::Generalize => format!("structured.generalize {target}"),
            Transform::Interchange(order) => {
                format!("structured.interchange {target} iterator_interchange = {order:?}")
            }
            Transform::Vectorize(None) => format!("structured.vectorize {target}"),
            Transform::Vectorize(Some(sizes)) => format!("structured.vectorize {target} vector_sizes {sizes:?}"),
            Transform::Patterns(groups) => {
                let lines = groups.iter().map(|group| format!("      transform.apply_patterns.{}\n", group.name()));
                format!("apply_patterns to {target} {{\n{}    }}", lines.collect::<String>())
            }
            Transform::Cse => format!("apply_cse to {target}"),
            Transform::Dce => format!("apply_dce to {target}"),
            Transform::Licm => format!("apply_licm to {target}"),
            Transform::HoistSubsets => format!("loop.hoist_loop_invariant_subsets {target}"),
        }
    }
}

impl Patterns {
    fn name(self) -> &'static str {
        match self {
            Patterns::Canonicalize => "canonicalization",
            Patterns::FoldEmptyTensors => "tensor.fold_tensor_empty",
            Patterns::LowerMaskedTransfers => "vector.lower_masked_transfers",
            Patterns::ResolveSizes => "memref.resolve_ranked_shaped_type_result_dims",
            Patterns::FoldSubviews => "memref.fold_memref_alias_ops",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use strum::IntoEnumIterator;

    #[test]
    fn every_op_that_the_tuner_writes_can_be_exported() {
        let name = |transform: Transform| {
            let step =
                Step { transform: &transform, operands: vec![("%handle", HandleType::Any); 2], results: Vec::new() };
            step.syntax().split(' ').next().unwrap().to_owned()
        };
        let threaded = [
            Transform::Tile { sizes: Vec::new(), threads: true },
            Transform::TileReduction { sizes: Vec::new(), dim: 0, threads: true },
        ];
        let patterns = Patterns::iter().map(|group| format!("apply_patterns.{}", group.name()));
        for name in Transform::iter().chain(threaded).map(name).chain(patterns) {
            assert!(sched_export::exported_ops().contains(&format!("transform.{name}")), "{name}");
        }
    }
}
