//! The most arithmetic that this machine can do, measured through the same backend as any kernel.

use super::{Counters, Effort, measure};
use sched_backend::{Array, Element, Kernel, Numerics, Payload, Target};
use sched_interpreter::{Diagnostic, Program, Source};
use std::time::Duration;

const STEPS: usize = 50_000;

/// Floating-point operations a second in independent multiply-adds on `threads` threads, at their fastest.
/// `None` for a type that the machine does not multiply in.
pub fn peak_operations(element: Element, threads: usize) -> Result<Option<f64>, Diagnostic> {
    if !matches!(element, Element::F32 | Element::F64) {
        return Ok(None);
    }
    let target = Target::host(Numerics::Default);
    let (rows, lanes) = (target.cpu.vector_registers() - 4, target.cpu.vector_bytes() / element.bytes());
    let text = format!(
        "!sums = vector<{rows}x{lanes}x{element}>
         !memory = memref<{threads}x{rows}x{lanes}x{element}>
         func.func @peak(%memory: !memory) {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %steps = arith.constant {STEPS} : index
           %scale = arith.constant dense<0.75> : !sums
           scf.forall (%thread) in ({threads}) {{
             %start = vector.load %memory[%thread, %c0, %c0] : !memory, !sums
             %end = scf.for %step = %c0 to %steps step %c1 iter_args(%sums = %start) -> !sums {{
               %scaled = arith.mulf %sums, %scale : !sums
               %next = arith.addf %scaled, %scale : !sums
               scf.yield %next : !sums
             }}
             vector.store %end, %memory[%thread, %c0, %c0] : !memory, !sums
           }}
           return
         }}"
    );
    let program = Program::new(Source::new("<peak>", text), None);
    let payload = Payload::load(&program)?;
    let kernel = Kernel::load(&payload.compile(&program, &target, &drop)?)?;
    let mut arrays = [Array::zeros(&payload.signature.parameters[0].ty)?];
    let effort = Effort { turns: 4, turn: Duration::from_millis(20) };
    let samples = measure(&[kernel], &mut arrays, &mut Counters::hardware(), effort)?.remove(0).samples_seconds;
    let fastest = samples.into_iter().fold(f64::INFINITY, f64::min);
    Ok(Some((2 * STEPS * rows * lanes * threads) as f64 / fastest))
}
