//! The worker's side.

use super::{Failure, Job, Loaded, Reply, Request};
use crate::graph::{Composite, Graph};
use crate::measure::{Counters, Effort, measure};
use crate::records::Outcome;
use crate::schedule::prologue;
use sched_backend::{Cpu, Death, Kernel, Payload, Reference, Target, isolate, set_threads, watch};
use sched_interpreter::{Diagnostic, Program, Source};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::{self, BufRead, Write};
use std::time::Duration;

/// A kernel is stopped after this many times the cutoff, and this much more.
const PATIENCE: (u32, Duration) = (20, Duration::from_millis(500));

/// Answers a tuner until `input` ends. The process must have a single thread.
pub fn serve(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let Some(job) = receive::<Job>(&mut input)? else { return Ok(()) };
    let mut session = match Session::open(job) {
        Ok((session, loaded)) => send(&mut output, &Ok::<_, ()>(loaded)).map(|()| session)?,
        Err(error) => return send(&mut output, &Err::<(), _>(error)),
    };
    while let Some(request) = receive::<Request>(&mut input)? {
        let reply =
            isolate(request.deadline.unwrap_or(Duration::MAX), || session.run(&request)).unwrap_or_else(|death| {
                let outcome = if matches!(death, Death::TimedOut(_)) { Outcome::TimedOut } else { Outcome::Crashed };
                Err(Failure { outcome, error: death.into() })
            });
        send(&mut output, &reply)?;
    }
    Ok(())
}

fn receive<T: DeserializeOwned>(input: &mut impl BufRead) -> io::Result<Option<T>> {
    let mut line = String::new();
    Ok(if input.read_line(&mut line)? == 0 { None } else { Some(serde_json::from_str(&line)?) })
}

fn send(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    output.write_all((serde_json::to_string(message)? + "\n").as_bytes())?;
    output.flush()
}

struct Session {
    job: Job,
    payload: Payload,
    reference: Reference,
    target: Target,
}

fn with_schedule(job: &Job, schedule: String) -> Program {
    Program::new(job.payload.clone(), Some(Source::new("<candidate>", schedule)))
}

fn analyze(job: &Job) -> Result<(Payload, Graph), Diagnostic> {
    let payload = Payload::load(&Program::new(job.payload.clone(), None))?;
    let composites = Composite::all_in(payload.function());
    let normalized = payload.scheduled(&with_schedule(job, prologue(&payload.signature.name, &composites)), &drop)?;
    let graph = Graph::of(payload.signature.function(&normalized)?, composites);
    Ok((payload, graph))
}

impl Session {
    fn open(job: Job) -> Result<(Session, Loaded), Diagnostic> {
        // Once a child has survived it, do it here too: every later child then starts with MLIR warm.
        isolate(Duration::MAX, || analyze(&job).map(drop))??;
        let (payload, graph) = analyze(&job)?;
        let reference = Reference::compute(&payload, job.numerics, job.seed)?;
        let target = Target::new(job.cpu.clone().unwrap_or_else(Cpu::host), job.numerics).or_host();
        let loaded = Loaded { graph, workload: payload.workload.clone(), cpu: target.cpu.clone() };
        Ok((Session { job, payload, reference, target }, loaded))
    }

    /// Runs in a child.
    fn run(&mut self, request: &Request) -> Reply {
        let failed = |outcome| move |error| Failure { outcome, error };
        set_threads(self.job.threads);
        let mut counters = Counters::hardware();
        let mut kernels = Vec::new();
        for schedule in &request.schedules {
            let object = self.payload.compile(&with_schedule(&self.job, schedule.clone()), &self.target, &drop);
            let kernel = object.and_then(|object| Kernel::load(&object)).map_err(failed(Outcome::Rejected))?;
            match request.cutoff {
                Some(cutoff) => watch("the kernel", None, cutoff * PATIENCE.0 + PATIENCE.1),
                None => self.payload.watch_calls("the kernel", 1),
            }
            if let Some(mismatch) = self.reference.check(&kernel).map_err(failed(Outcome::Crashed))? {
                return Err(failed(Outcome::Wrong)(self.payload.signature.error(mismatch.to_string())));
            }
            kernels.push(kernel);
        }
        self.payload.watch_calls("the kernel", 2 * (request.effort.turns + 1) * kernels.len() as u32);
        let mut time = |effort| {
            measure(&kernels, self.reference.arrays(), &mut counters, effort).map_err(failed(Outcome::Crashed))
        };
        if let Some(cutoff) = request.cutoff {
            let glance = time(Effort { turns: 1, turn: request.effort.turn / 4 })?;
            if glance.iter().all(|measurement| measurement.seconds().low > cutoff.as_secs_f64()) {
                return Ok(glance);
            }
        }
        time(request.effort)
    }
}
