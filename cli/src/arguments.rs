//! The command line.

use crate::compiling::{Compiling, symbol};
use crate::loading::Loading;
use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use sched_backend::compiler_version;
use sched_machine::allowed_cores;
use sched_tuner::Caches;
use std::path::PathBuf;
use std::time::Duration;

/// More threads than any one machine has cores.
const MOST_THREADS: u64 = 4096;

/// Each takes three descriptors, of the 1,024 that a process usually has.
const MOST_WORKERS: u64 = 256;

/// Applies, tunes and exports MLIR transform schedules.
#[derive(Parser)]
#[command(name = "sched", version = compiler_version())]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Apply a schedule to a payload, and print the result
    Apply(Apply),
    /// Find uses of consumed handles in a schedule, with no payload
    Check(Check),
    /// Run a payload on .npy files
    Run(Run),
    /// Check and time a payload under each of some schedules
    Bench(Bench),
    /// Search for the fastest schedule of each payload
    Tune(Tune),
    /// Make a C kernel, a C++ pass or a transform library of a schedule
    Export(Export),
    /// Turn an ONNX model into a payload
    Import(Import),
    /// Write report.html again from the records of `tune`
    Report(Report),
    /// Print the path of the plugin that gives stock mlir-opt sched's passes
    Plugin,
    /// Show what this machine offers, and what is missing
    Doctor,
    /// Print a script that completes sched's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Measure candidates for `tune`, which starts this by itself
    #[command(hide = true)]
    Worker {
        /// Serve one payload for such a worker
        #[arg(long)]
        session: bool,
    },
}

#[derive(Args)]
pub struct Apply {
    /// The schedule, or one file that holds both; `-` is standard input
    pub schedule: PathBuf,
    /// The payload
    pub payload: Option<PathBuf>,
    /// How much to check
    #[arg(long, default_value = "run")]
    pub checks: CheckLevel,
    /// Show each step on standard error: its handles, what they point to, and its time
    #[arg(long)]
    pub trace: bool,
    /// Like --trace, with the payload after each rewrite
    #[arg(long, value_name = "FORM")]
    pub trace_ir: Option<IrForm>,
    /// Write the trace to this file, as a line of JSON for each step
    #[arg(long, value_name = "FILE")]
    pub trace_json: Option<PathBuf>,
    /// End the schedule after the step of this number in the trace
    #[arg(long, value_name = "STEP", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub stop_after: Option<usize>,
    /// Keep a schedule that the payload's file holds in the output
    #[arg(long)]
    pub keep_schedule: bool,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub loading: Loading,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CheckLevel {
    /// Only that no consumed handle is used, as mlir-opt does
    Handles,
    /// Also that each rewrite is legal
    Static,
    /// Also that the payload gives the same results before and after
    Run,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum IrForm {
    /// The lines that changed
    Diff,
    /// The loops, and the work in them
    Loops,
}

#[derive(Args)]
pub struct Check {
    /// The schedule; `-` is standard input
    pub schedule: PathBuf,
    #[command(flatten)]
    pub loading: Loading,
}

#[derive(Args)]
pub struct Run {
    /// The payload, or an ONNX model
    pub payload: PathBuf,
    /// The schedule [default: the one in the payload's file, if any]
    pub schedule: Option<PathBuf>,
    /// One file for each memref argument that the function writes, then one for each result
    #[arg(long, num_args = 1.., value_name = "B.npy")]
    pub output: Vec<PathBuf>,
    #[command(flatten)]
    pub threads: Threads,
    #[command(flatten)]
    pub compiling: Compiling,
    #[command(flatten)]
    pub loading: Loading,
}

#[derive(Args)]
pub struct Bench {
    /// The payload, or an ONNX model
    pub payload: PathBuf,
    /// The schedules to compare [default: the one in the payload's file, if any]
    pub schedules: Vec<PathBuf>,
    /// Also time each schedule without each of tile, fuse, pack, vectorize, unroll and distribute
    #[arg(long)]
    pub ablate: bool,
    /// Simulate cache misses with Cachegrind, on one thread and an AVX2 build
    #[arg(long)]
    pub simulate_cache: bool,
    /// The size of the simulated last-level cache [default: this machine's]
    #[arg(long, value_name = "KIB", requires = "simulate_cache", value_parser = clap::value_parser!(u64).range(64..1 << 21))]
    pub simulated_llc: Option<u64>,
    /// Print these for each schedule
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    pub show: Vec<Listing>,
    #[command(flatten)]
    pub timing: Timing,
    /// Print JSON, with every sample
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub threads: Threads,
    #[command(flatten)]
    pub compiling: Compiling,
    #[command(flatten)]
    pub loading: Loading,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Listing {
    /// The loops, and the work in them
    Loops,
    /// The machine's instructions
    Assembly,
    /// The boundary checks that remain, each with the fact that would remove it
    Checks,
    /// The IR once the other boundary checks are gone
    Proved,
}

#[derive(Args)]
pub struct Timing {
    /// Evict the arguments and results from all caches before each call
    #[arg(long)]
    cold: bool,
}

impl Timing {
    pub fn caches(&self) -> Caches {
        if self.cold { Caches::Cold } else { Caches::Warm }
    }
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("of_template").multiple(true).requires("template"))]
#[command(mut_group("of_template", |group| group.args(["set", "entry_point", "library", "payload_root_tag", "bind_trailing_args"])))]
pub struct Tune {
    /// Payloads, ONNX models, or folders of them
    #[arg(default_value = "payloads")]
    pub payloads: Vec<PathBuf>,
    /// Wall time for the whole command, as in 30s or 1h; 0 takes the model's first choice
    #[arg(long, default_value = "1m", value_parser = humantime::parse_duration, value_name = "TIME")]
    pub budget: Duration,
    /// Search the knobs of this schedule, or else its tile sizes, unroll factors and loop orders
    #[arg(long, value_name = "SCHEDULE")]
    pub template: Option<PathBuf>,
    /// How candidates are chosen
    #[arg(long, default_value = "guided", value_name = "NAME")]
    pub strategy: StrategyName,
    /// Where each payload's folder of results goes
    #[arg(long, default_value = "results", value_name = "DIR")]
    pub out: PathBuf,
    /// Seeds the search and the inputs
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// How many threads kernels use [default: all cores of a worker]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_THREADS))]
    pub threads: Option<usize>,
    /// Start each worker through this command, as in 'srun -N1 --exclusive --unbuffered' or 'ssh HOST'
    #[arg(long, value_name = "COMMAND", value_parser = words)]
    pub launcher: Option<Words>,
    /// How many workers the launcher starts
    #[arg(long, default_value_t = 1, requires = "launcher", value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_WORKERS))]
    pub workers: usize,
    /// Where sched is on the workers' machines [default: where it is here]
    #[arg(long, requires = "launcher", value_name = "PATH")]
    pub worker_path: Option<PathBuf>,
    #[command(flatten)]
    pub compiling: Compiling,
    #[command(flatten)]
    pub timing: Timing,
    #[command(flatten)]
    pub loading: Loading,
}

/// A command, split as a shell would split it.
#[derive(Clone)]
pub struct Words(pub Vec<String>);

fn words(text: &str) -> Result<Words, String> {
    let words = shell_words::split(text).map_err(|error| error.to_string())?;
    if words.is_empty() { Err("expected a command".to_owned()) } else { Ok(Words(words)) }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum StrategyName {
    /// By an analytic model, and one that is learned from the trials
    Guided,
    /// By chance, as a baseline
    Random,
}

#[derive(Args)]
pub struct Import {
    /// The model, with any files of external data beside it
    #[arg(value_name = "MODEL.onnx")]
    pub model: PathBuf,
    /// The value of a symbolic size of its inputs
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = symbol)]
    pub symbols: Vec<(String, i64)>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "PAYLOAD")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Report {
    /// A folder of results, or that of one payload
    #[arg(default_value = "results", value_name = "DIR")]
    pub folder: PathBuf,
}

#[derive(Args)]
pub struct Export {
    /// The schedule, one file that holds both, or a folder that `tune` has written to
    pub schedule: PathBuf,
    /// The payload, or an ONNX model
    pub payload: Option<PathBuf>,
    /// What to make
    #[arg(long)]
    pub format: Format,
    /// The file to write, with any header beside it, or the folder of a pass
    #[arg(short, long, value_name = "PATH")]
    pub output: PathBuf,
    /// The name of the C function or the pass [default: from the payload's]
    #[arg(long)]
    pub name: Option<String>,
    #[command(flatten)]
    pub compiling: Compiling,
    #[command(flatten)]
    pub loading: Loading,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// A shared library with a C header
    SharedLib,
    /// An object file with a C header
    Object,
    /// A folder with an MLIR pass in C++, which builds as a plugin for mlir-opt
    CppPass,
    /// Matchers and named sequences, for --transform-preload-library
    TransformLibrary,
}

#[derive(Args)]
pub struct Threads {
    /// How many threads kernels use
    #[arg(long = "threads", value_name = "N", default_value_t = allowed_cores())]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_THREADS))]
    pub count: usize,
}
