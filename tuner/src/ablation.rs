//! Builds a schedule without one of its techniques, to show what the technique is worth.
//!
//! A schedule is normally edited, by [`Program::without`]. That cannot work for a generated one, whose steps build on
//! each other. Here packing adds a loop, which the later steps count on:
//!
//! ```text
//! %packed = structured.pack %conv packed_sizes = [0, 0, 0, 0, 0, 0, 4]
//! structured.interchange %packed iterator_interchange = [0, 1, 2, 4, 5, 6, 7, 3]
//! ```
//!
//! In the same way, a fused producer has no loops but its consumer's, and vectors have the size of a tile. So a
//! schedule that the generator wrote is generated again, with the same choices but without the technique.

use crate::blueprint::Blueprint;
use crate::records::TunedFor;
use crate::space::Space;
use sched_backend::{Object, Payload};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Source, Technique, VECTOR_SIZES};
use sched_machine::Target;
use sched_system::{try_isolate, watch};
use std::time::Duration;

/// How long a schedule may take to compile once a technique has been taken out of it.
const PATIENCE: Duration = Duration::from_secs(20);

/// `program` without a technique, and its code. `None` if that is the same as `object`, the whole program's code.
pub fn ablate(
    payload: &Payload,
    program: &Program,
    object: &Object,
    technique: Technique,
    threads: usize,
) -> Result<Option<(Program, Object)>, Diagnostic> {
    let target = Target { serial: technique == Technique::Distribute, ..object.target().clone() };
    watch("taking a technique out", None, Duration::MAX);
    let built = try_isolate(PATIENCE, || {
        let Some(ablated) = program_without(payload, program, technique, threads)? else { return Ok(None) };
        let code = payload.compile(&ablated, &target, &drop)?;
        Ok(Some((ablated, code)))
    })?;
    Ok(built.filter(|(_, code)| code.bytes() != object.bytes()))
}

/// The program to compile, or `None` if it does not use the technique.
fn program_without(
    payload: &Payload,
    program: &Program,
    technique: Technique,
    threads: usize,
) -> Result<Option<Program>, Diagnostic> {
    match technique {
        // The target takes the threads away, and the schedule stays.
        Technique::Distribute => Ok((threads > 1).then(|| program.clone())),
        // No step builds on unrolling.
        Technique::Unroll => program.without(technique, VECTOR_SIZES),
        Technique::Tile | Technique::Fuse | Technique::Pack | Technique::Vectorize => {
            match regenerate(payload, program, technique) {
                Some(schedule) => Ok(Some(Program { schedule: Some(schedule), ..program.clone() })),
                None => program.without(technique, VECTOR_SIZES),
            }
        }
    }
}

/// The schedule that the generator writes without a technique. `None` unless it wrote the program's schedule.
fn regenerate(payload: &Payload, program: &Program, technique: Technique) -> Option<Source> {
    let schedule = program.schedule.as_ref()?;
    let TunedFor { numerics, cpu, threads, symbols, choices } = TunedFor::of(schedule);
    let target = Target::new(cpu?, numerics?);
    let threads = threads?;
    let (blueprint, _) = Blueprint::of_payload(payload, target.numerics, threads).ok()?;
    let mut space = Space::new(blueprint, target, threads);
    space.dims = payload.dims.clone();
    space.symbols = symbols;

    let generated = space.schedule(&space.candidate(&choices));
    if generated.text().split_whitespace().ne(schedule.text().split_whitespace()) {
        return None;
    }
    space.forgo(technique);
    Some(space.schedule(&space.candidate(&choices)))
}
