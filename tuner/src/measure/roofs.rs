//! The most that this machine can compute and move, measured through the same backend as any kernel.

use super::{Caches, Counters, Effort, Timer};
use sched_backend::{Array, Element, Kernel, Numerics, Payload, Target};
use sched_interpreter::{Diagnostic, Program, Source};
use serde::{Deserialize, Serialize};
use std::time::Duration;

const STEPS: usize = 50_000;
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
        let peak = payload.workload.element.map(|element| peak_operations(element, target, threads)).transpose()?;
        let lanes = 2 * target.cpu.vector_bytes();
        let steps = payload
            .signature
            .bytes()
            .saturating_add(payload.weight_bytes())
            .clamp(*READ_BYTES.start(), *READ_BYTES.end())
            .div_ceil(4 * lanes * threads);
        let step = "%read = vector.load %memory[%thread, %step, %c0] : !memory, !sums
                    %next = arith.addi %sums, %read : !sums";
        let types = [format!("{lanes}xi32"), format!("{threads}x{steps}x{lanes}xi32")];
        let caches = if caches == Caches::ColdWeights { Caches::Cold } else { caches };
        let seconds = fastest(&types, steps, step, target, threads, caches)?;
        Ok(Roofs {
            operations_per_second: peak.flatten(),
            bytes_per_second: Some((4 * lanes * steps * threads) as f64 / seconds),
        })
    }
}

/// Floating-point operations a second in independent multiply-adds on `threads` threads, at their fastest.
/// `None` for a type that the machine does not multiply in.
pub fn peak_operations(element: Element, target: &Target, threads: usize) -> Result<Option<f64>, Diagnostic> {
    if !matches!(element, Element::F32 | Element::F64) {
        return Ok(None);
    }
    let (rows, lanes) = (target.cpu.vector_registers() - 4, target.cpu.vector_bytes() / element.bytes());
    let step = "%scale = arith.constant dense<0.75> : !sums
                %scaled = arith.mulf %sums, %scale : !sums
                %next = arith.addf %scaled, %scale : !sums";
    let types = [format!("{rows}x{lanes}x{element}"), format!("{threads}x{rows}x{lanes}x{element}")];
    Ok(Some((2 * STEPS * rows * lanes * threads) as f64 / fastest(&types, STEPS, step, target, threads, Caches::Warm)?))
}

/// The least time for a loop on each thread, whose `step` makes `%next` of `%sums`, with these two types.
fn fastest(
    [sums, memory]: &[String; 2],
    steps: usize,
    step: &str,
    target: &Target,
    threads: usize,
    caches: Caches,
) -> Result<f64, Diagnostic> {
    let text = format!(
        "!sums = vector<{sums}>
         !memory = memref<{memory}>
         func.func @roof(%memory: !memory) {{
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
    let program = Program::new(Source::new("<roof>", text), None);
    let payload = Payload::load(&program)?;
    let mut timer = Timer::new(Counters::hardware(), caches);
    timer.add(
        Kernel::load(&payload.compile(&program, &Target::new(target.cpu.clone(), Numerics::Default), &drop)?)?,
        None,
    );
    let mut arrays = [Array::zeros(&payload.signature.parameters[0].ty)?];
    // Pages that were never written are all the same page.
    arrays[0].bytes_mut().fill(0);
    Ok(timer
        .run(&mut arrays, EFFORT, |_, _| false)?
        .remove(0)
        .samples_seconds
        .into_iter()
        .fold(f64::INFINITY, f64::min))
}
