//! The command line.

use crate::loading::Loading;
use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand, ValueEnum};
use sched_backend::compiler_version;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, InputFile};
use sched_machine::{Cpu, Numerics, Target, allowed_cores};
use sched_tuner::{Caches, TunedFor};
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

#[derive(Args)]
pub struct Compiling {
    /// The function to compile [default: the one that the schedule was tuned for, or those that compute]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// `strict` is bit-equal to the unscheduled payload, and `fast` admits Winograd [default: what the schedule was tuned for, or `default`]
    #[arg(long, value_name = "strict|default|fast")]
    pub numerics: Option<Numerics>,
    /// LLVM's name of the CPU to compile for, as in x86-64-v3 [default: what the schedule was tuned for, or this one]
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<Cpu>,
    /// The value or the range of a dynamic size, as in 0.0=64, 0.0=1..512, or 0.0=8..512%8 for multiples of 8. The
    /// value of an integer argument that bounds a loop, as in 2=1000. For a model, the value of a symbolic size, as in batch=1
    #[arg(long = "dim", value_name = "ARG.AXIS=LO..HI|NAME=SIZE", value_parser = size)]
    sizes: Vec<Size>,
    /// One file for each argument of the function [default, but for `run`: random values]
    #[arg(long, num_args = 1.., value_name = "A.npy")]
    input: Vec<PathBuf>,
}

#[derive(Clone)]
enum Size {
    Dynamic(Dim),
    Symbolic((String, i64)),
}

fn size(text: &str) -> Result<Size, String> {
    match text.split('=').next().is_some_and(|name| name.chars().all(|c| c.is_ascii_digit() || c == '.')) {
        true => text.parse().map(Size::Dynamic),
        false => symbol(text).map(Size::Symbolic),
    }
}

fn symbol(text: &str) -> Result<(String, i64), String> {
    let split =
        text.rsplit_once('=').and_then(|(name, size)| Some((name.to_owned(), size.parse::<i32>().ok()?.into())));
    let expected = || "expected NAME=SIZE with one size of at least 1, as in batch=1, or ARG.AXIS=LO..HI".to_owned();
    split.filter(|(_, size)| *size > 0).ok_or_else(expected)
}

impl Compiling {
    /// The program for this function, with these inputs, and these ranges for its dynamic sizes.
    pub fn sized(&self, program: Program) -> Result<Program, Diagnostic> {
        let dims = self.sizes.iter().filter_map(|size| if let Size::Dynamic(dim) = size { Some(*dim) } else { None });
        let inputs = self.input.iter().map(|path| InputFile::read(path)).collect::<Result<_, _>>()?;
        let function = self.function.as_deref().map(|name| name.trim_prefix('@').to_owned());
        Ok(Program { function, dims: dims.collect(), inputs, ..program })
    }

    /// The values of a model's symbolic sizes.
    pub fn symbols(&self) -> Vec<(String, i64)> {
        self.sizes
            .iter()
            .filter_map(|size| if let Size::Symbolic(symbol) = size { Some(symbol.clone()) } else { None })
            .collect()
    }

    /// The target for these programs. Call it in a child process.
    pub fn target_for(&self, programs: &[Program]) -> Target {
        let tuned: Vec<_> =
            programs.iter().map(|program| program.schedule.as_ref().map_or_default(TunedFor::of)).collect();
        let (numerics, cpu) = tuned
            .into_iter()
            .map(|tuned| (tuned.numerics, tuned.cpu))
            .reduce(|a, b| (a.0.filter(|_| a.0 == b.0), a.1.filter(|own| Some(own) == b.1.as_ref())))
            .unwrap_or_default();
        Target::new(self.cpu.clone().or(cpu).unwrap_or_else(Cpu::host), self.numerics.or(numerics).unwrap_or_default())
    }

    /// Like [`Compiling::target_for`], for code that is to run here.
    pub fn target_to_run(&self, programs: &[Program]) -> Result<Target, Diagnostic> {
        self.refuse_foreign_cpu("`sched export` compiles for it")?;
        Ok(self.target_for(programs).or_host())
    }

    /// Refuses a `--cpu` whose code this machine cannot run.
    pub fn refuse_foreign_cpu(&self, help: &str) -> Result<(), Diagnostic> {
        let Some(cpu) = self.cpu.as_ref().filter(|cpu| !cpu.runs_here()) else { return Ok(()) };
        Err(Diagnostic::error(None, format!("this machine cannot run code for `{}`", cpu.name)).with_help(help))
    }
}
