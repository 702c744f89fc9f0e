//! The lowering that goes with an exported pass. It uses LLVM's own tools, and nothing of sched.

use crate::native::{Object, around_foreign, kernel_name};
use sched_ir::{Attr, Diagnostic, Module, Op, Signature, VECTOR_SIZES, Value, ops};
use sched_machine::{Numerics, Target};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

/// How long the tools may take for one function.
const PATIENCE_SECONDS: &str = "15";

/// The script and the transform library that lower some scheduled payloads.
#[derive(Default, Serialize, Deserialize)]
pub struct StockLowering {
    /// The sizes of each kind of annotated tile, and which of its loops are reductions.
    tiles: BTreeSet<(Vec<i64>, Vec<bool>)>,
}

impl StockLowering {
    /// The names of the script and of the library.
    pub const FILES: [&str; 2] = ["lower.sh", "lower.mlir"];

    /// The lowering for one scheduled payload.
    pub fn of(scheduled: &Module) -> StockLowering {
        let tile = |op: Op| Some((op.ints(VECTOR_SIZES)?, op.structure()?.reductions));
        StockLowering { tiles: scheduled.op().walk().into_iter().filter_map(tile).collect() }
    }

    /// Makes this lowering serve the payloads of `other` too.
    pub fn extend(&mut self, other: &StockLowering) {
        self.tiles.extend(other.tiles.iter().cloned());
    }

    /// The name and the text of each file.
    pub fn files(&self) -> [(&'static str, String); 2] {
        let [script_name, library_name] = Self::FILES;
        let library = include_str!("lower.mlir.in").replace("@TILES@", &self.tile_steps());
        [(script_name, include_str!("lower.sh").to_owned()), (library_name, library)]
    }

    /// The library's steps for the annotated tiles. They unroll each reduction loop, and then vectorize what is left.
    fn tile_steps(&self) -> String {
        let mut steps = String::new();
        if self.tiles.is_empty() {
            return steps;
        }
        for (kind, (sizes, reductions)) in self.tiles.iter().enumerate() {
            let find = match_tiles(sizes);
            for (dim, size) in sizes.iter().enumerate() {
                if !reductions[dim] || *size <= 1 {
                    continue;
                }
                let by_one = [vec![0; dim], vec![1]].concat();
                let _ = write!(
                    steps,
                    "    %window{kind}_{dim} = {find}
    %term{kind}_{dim}:2 = transform.structured.tile_using_for %window{kind}_{dim} tile_sizes {by_one:?} : (!op) -> (!op, !op)
    transform.loop.unroll %term{kind}_{dim}#1 {{factor = {size}}} : !op\n"
                );
            }
        }
        let mut handles = Vec::new();
        for (kind, (sizes, _)) in self.tiles.iter().enumerate() {
            let handle = format!("%tiles{kind}");
            steps += &format!("    {handle} = {}\n", match_tiles(sizes));
            handles.push(handle);
        }
        steps += &format!("    %tiles = transform.merge_handles deduplicate {} : !op\n", handles.join(", "));
        steps += "    transform.include @vectorize failures(suppress) (%functions, %tiles) : (!op, !op) -> ()\n";
        steps
    }

    /// The lists of the script's options that are worth timing, the plainest first.
    pub fn choices(scheduled: &Module, numerics: Numerics) -> Vec<Vec<&'static str>> {
        let mut choices = Vec::new();
        let mut base = Vec::new();
        if numerics != Numerics::Strict {
            base.push("fused");
            if scheduled.op().walk().iter().any(|op| op.dialect() == "math") {
                choices.push(base.clone());
                base.push("polynomials");
            }
        }
        let extras: [&[&str]; 4] = [&[], &["flat"], &["tight"], &["flat", "tight"]];
        choices.extend(extras.map(|extra| [&base, extra].concat()));
        choices
    }

    /// Runs the script on `scheduled`, whose function `signature` describes.
    pub fn compile(
        &self,
        scheduled: &Module,
        signature: &Signature,
        target: &Target,
        options: &[&str],
    ) -> Result<Object, Diagnostic> {
        let is_static_array =
            |value: Value| (value.ty().is_tensor() || value.ty().is_memref()) && value.ty().static_shape().is_some();
        let module = scheduled.clone();
        let function = signature.function(&module)?;
        if !function.body().is_some_and(|body| body.args().into_iter().chain(body.yielded()).all(is_static_array)) {
            return Err(signature.error("the function passes more than arrays of static sizes"));
        }
        function.set_attr("sym_name", Attr::string(&kernel_name(0)));
        function.remove_attr("sym_visibility");
        let bytes =
            self.run(&module.to_string(), target, options).map_err(|error| signature.error(error.to_string()))?;
        let threads =
            [ops::SCF_FORALL, ops::SCF_PARALLEL].into_iter().any(|name| !module.op().find_all(name).is_empty());
        around_foreign(bytes, threads, signature, target)
    }

    fn run(&self, input: &str, target: &Target, options: &[&str]) -> std::io::Result<Vec<u8>> {
        let folder = tempfile::tempdir()?;
        for (name, text) in self.files().into_iter().chain([("in.mlir", input.to_owned())]) {
            std::fs::write(folder.path().join(name), text)?;
        }
        let mut command = Command::new("timeout");
        command.args(["-s", "KILL", PATIENCE_SECONDS, "bash", "lower.sh", "in.mlir", "out.o", &target.cpu.name]);
        sched_system::stop_with_parent(&mut command);
        let tools = Path::new(sched_machine::LLVM_LIBRARIES).with_file_name("bin");
        if std::env::var_os("LLVM_BINDIR").is_none() && tools.is_dir() {
            command.env("LLVM_BINDIR", tools);
        }
        let ran = command.args(options).current_dir(folder.path()).output()?;
        if ran.status.success() {
            return std::fs::read(folder.path().join("out.o"));
        }
        let said = String::from_utf8_lossy(&ran.stderr);
        let timed_out = format!("the tools take more than {PATIENCE_SECONDS} s");
        Err(std::io::Error::other(said.lines().next().map_or(timed_out, str::to_owned)))
    }
}

/// The transform op that finds the tiles that are annotated with these vector sizes.
fn match_tiles(sizes: &[i64]) -> String {
    format!("transform.structured.match attributes{{{VECTOR_SIZES} = {sizes:?}}} in %root : (!op) -> !op")
}
