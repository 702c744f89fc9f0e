//! The most that this machine can compute and move, measured through the same backend as any kernel.

use super::counters::Counters;
use super::measurement::Caches;
use super::timer::{Effort, Timer};
use sched_backend::{Arithmetic, Array, Kernel, Payload};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Element, Source};
use sched_machine::{Cpu, Numerics, Target};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const STEPS: usize = 50_000;
/// A loop of dot products takes its factors from this many slices in turn, which stay in the first-level cache.
const DOT_SLICES: usize = 16;
const EFFORT: Effort = Effort { rounds: 4, turn: Duration::from_millis(5), limit: Duration::from_millis(100) };
/// Reading less than this shows the cost of a call, and reading more than this shows nothing new.
const READ_BYTES: std::ops::RangeInclusive<usize> = 16 << 10..=128 << 20;

/// The two limits of the roofline model, for one payload.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Roofs {
    /// See [`peak_operations`].
    pub operations_per_second: Option<f64>,
    /// How fast a buffer of the size of the payload's arguments, results and weights is read.
    pub bytes_per_second: Option<f64>,
}

impl Roofs {
    pub(crate) fn measure(
        payload: &Payload,
        target: &Target,
        threads: usize,
        caches: Caches,
    ) -> Result<Roofs, Diagnostic> {
        let peak = payload.workload.arithmetic.map(|kind| peak_operations(kind, target, threads)).transpose()?;
        let lanes = 2 * target.cpu.vector_bytes();
        let bytes = payload.signature.bytes().saturating_add(payload.weight_bytes());
        let steps = bytes.clamp(*READ_BYTES.start(), *READ_BYTES.end()).div_ceil(4 * lanes * threads);
        let reading = Loop {
            sums: format!("1x{lanes}xi32"),
            data: format!("{threads}x{steps}x{lanes}xi32"),
            step: "%read = vector.load %data[%thread, %step, %c0] : !data, !sums
                   %next = arith.addi %sums, %read : !sums"
                .to_owned(),
            steps,
            amount: 4 * lanes,
        };
        let caches = if caches == Caches::ColdWeights { Caches::Cold } else { caches };
        Ok(Roofs { operations_per_second: peak, bytes_per_second: Some(reading.rate(target, threads, caches)?) })
    }
}

/// The most operations of this kind that `threads` threads do in a second, in the best of a few loops of nothing else.
pub fn peak_operations(arithmetic: Arithmetic, target: &Target, threads: usize) -> Result<f64, Diagnostic> {
    let Arithmetic { element, factor } = arithmetic;
    // Floats of 16 bits are computed in `f32`.
    let element = match element {
        Element::F16 | Element::Bf16 => Element::F32,
        Element::I1 => Element::I8,
        other => other,
    };
    let (rows, lanes) = (target.cpu.vector_registers() - 4, target.cpu.vector_bytes() / element.bytes());
    // LLVM cannot merge two steps of any of these.
    let steps: &[[&str; 3]] = match element.epsilon() {
        Some(_) => &[["0.75", "mulf %sums, %number", "addf"]],
        None => &[["3", "muli %sums, %sums", "addi"], ["37", "xori %sums, %number", "addi"]],
    };
    let plain = steps.iter().map(|[number, first, second]| Loop {
        sums: format!("{rows}x{lanes}x{element}"),
        step: format!(
            "%number = arith.constant dense<{number}> : !sums
             %part = arith.{first} : !sums
             %next = arith.{second} %part, %number : !sums"
        ),
        amount: 2 * rows * lanes,
        ..Loop::on_registers()
    });
    let mut peak = 0.0;
    for work in plain.chain(dot_products(factor, &target.cpu)) {
        peak = work.rate(target, threads, Caches::Warm)?.max(peak);
    }
    Ok(peak)
}

/// Register tiles of the instructions that add several products of `factor` to a lane, if `cpu` has such.
fn dot_products(factor: Element, cpu: &Cpu) -> Vec<Loop> {
    let terms = cpu.products_per_lane(factor) as usize;
    if terms == 1 {
        return Vec::new();
    }
    let (sum, multiply, widenings): (_, _, &[[&str; 2]]) = match factor {
        Element::Bf16 => (Element::F32, "mulf", &[["extf"; 2]]),
        // x86 is quickest with one factor that has no sign, and AArch64 with two that have.
        Element::I8 => (Element::I32, "muli", &[["extui", "extsi"], ["extsi"; 2]]),
        _ => (Element::I32, "muli", &[["extsi"; 2]]),
    };
    let (rows, columns) = (6, cpu.vector_registers() / 8 * cpu.vector_bytes() / 4);
    let (narrow, wide) = (format!("{rows}x{columns}x{terms}x{factor}"), format!("{rows}x{columns}x{terms}x{sum}"));
    let tile = |[left, right]: &[&str; 2]| Loop {
        sums: format!("{rows}x{columns}x{sum}"),
        data: format!("{DOT_SLICES}x{columns}x{terms}x{factor}"),
        step: format!(
            "%slices = arith.constant {DOT_SLICES} : index
             %at = arith.remui %step, %slices : index
             %pad = ub.poison : {factor}
             %a = vector.transfer_read %data[%at, %c0, %c0], %pad {{in_bounds = [true, true, true],
               permutation_map = affine_map<(s, i, k) -> (i, 0, k)>}} : !data, vector<{narrow}>
             %b = vector.transfer_read %data[%at, %c0, %c0], %pad {{in_bounds = [true, true, true],
               permutation_map = affine_map<(s, j, k) -> (0, j, k)>}} : !data, vector<{narrow}>
             %left = arith.{left} %a : vector<{narrow}> to vector<{wide}>
             %right = arith.{right} %b : vector<{narrow}> to vector<{wide}>
             %terms = arith.{multiply} %left, %right : vector<{wide}>
             %next = vector.multi_reduction <add>, %terms, %sums [2] : vector<{wide}> to !sums"
        ),
        amount: 2 * rows * columns * terms,
        ..Loop::on_registers()
    };
    widenings.iter().map(tile).collect()
}

/// A loop that each thread runs. Its `step` makes `%next` of `%sums`, and may read `%data`.
struct Loop {
    /// The shape and the element of `%sums`, as in `4x16xf32`.
    sums: String,
    /// The shape and the element of `%data`.
    data: String,
    step: String,
    steps: usize,
    /// The operations or the bytes in one step.
    amount: usize,
}

impl Loop {
    fn on_registers() -> Loop {
        Loop { sums: String::new(), data: "1xi8".to_owned(), step: String::new(), steps: STEPS, amount: 0 }
    }

    /// The amount that all threads get through in a second, at their fastest.
    fn rate(&self, target: &Target, threads: usize, caches: Caches) -> Result<f64, Diagnostic> {
        let Loop { sums, data, step, steps, amount } = self;
        let text = format!(
            "!sums = vector<{sums}>
             !memory = memref<{threads}x{sums}>
             !data = memref<{data}>
             func.func @roof(%memory: !memory, %data: !data) {{
               %c0 = arith.constant 0 : index
               %c1 = arith.constant 1 : index
               %steps = arith.constant {steps} : index
               scf.forall (%thread) in ({threads}) {{
                 %start = vector.load %memory[%thread, %c0, %c0] : !memory, !sums
                 %end = scf.for %step = %c0 to %steps step %c1 iter_args(%sums = %start) -> !sums {{
                   {step}
                   scf.yield %next : !sums
                 }}
                 vector.store %end, %memory[%thread, %c0, %c0] : !memory, !sums
               }}
               return
             }}"
        );
        Ok((amount * steps * threads) as f64 / least_seconds(text, target, caches)?)
    }
}

/// The shortest call of the function in `text`, on arrays of zeros.
fn least_seconds(text: String, target: &Target, caches: Caches) -> Result<f64, Diagnostic> {
    let program = Program::new(Source::new("<roof>", text), None);
    let payload = Payload::load(&program)?;
    let mut timer = Timer::new(Counters::hardware(), caches);
    let object = payload.compile(&program, &Target::new(target.cpu.clone(), Numerics::Default), &drop)?;
    timer.add(Kernel::load(&object)?, None);
    let mut arrays = Vec::new();
    for parameter in &payload.signature.parameters {
        let mut array = Array::zeros(&parameter.ty)?;
        // Pages that were never written are all the same page.
        array.bytes_mut().fill(0);
        arrays.push(array);
    }
    let measurement = timer.run(&mut arrays, EFFORT)?.remove(0);
    Ok(measurement.samples_seconds.into_iter().fold(f64::INFINITY, f64::min))
}
