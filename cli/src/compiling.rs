//! The options that say which function is compiled, for which sizes and for which machine.

use clap::Args;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Dim, InputFile};
use sched_machine::{Cpu, Numerics, Target};
use sched_tuner::TunedFor;
use std::path::PathBuf;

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
    let name = text.split('=').next().unwrap_or_default();
    let is_argument = name.chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_argument { text.parse().map(Size::Dynamic) } else { symbol(text).map(Size::Symbolic) }
}

/// Parses `NAME=SIZE`.
pub fn symbol(text: &str) -> Result<(String, i64), String> {
    if let Some((name, size)) = text.rsplit_once('=')
        && let Ok(size @ 1..) = size.parse::<i32>()
    {
        return Ok((name.to_owned(), size.into()));
    }
    Err("expected NAME=SIZE with one size of at least 1, as in batch=1, or ARG.AXIS=LO..HI".to_owned())
}

/// The value that all have, if there is one.
fn unanimous<T: PartialEq>(mut values: impl Iterator<Item = Option<T>>) -> Option<T> {
    let first = values.next()??;
    values.all(|value| value.as_ref() == Some(&first)).then_some(first)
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

    /// The target that the options name, or else the one that all programs were tuned for. Call it in a child process.
    pub fn target_for(&self, programs: &[Program]) -> Target {
        let tuned: Vec<_> =
            programs.iter().map(|program| program.schedule.as_ref().map_or_default(TunedFor::of)).collect();
        let numerics = unanimous(tuned.iter().map(|tuned| tuned.numerics));
        let cpu = unanimous(tuned.into_iter().map(|tuned| tuned.cpu));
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
