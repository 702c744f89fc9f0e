//! A worker's session for one payload.

use super::protocol::{Build, Built, Failure, Job, Loaded, Request, Rung, Sweep, Time, Timings};
use crate::blueprint::{Blueprint, origins};
use crate::measure::{Counters, Effort, Measurement, Roofs, Timer};
use crate::records::{Digest, Outcome, Shape, digest};
use sched_backend::{Evidence, Kernel, Mismatch, Object, Payload, Reference, pin_threads, set_threads, warm_up};
use sched_interpreter::{Checks, Program, Template};
use sched_ir::{Diagnostic, Source, ops};
use sched_machine::{Cpu, Target, allowed_cores};
use sched_planner::graph::layers::Layers;
use sched_system::{Death, isolate, isolate_each, try_isolate, watch};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::time::{Duration, Instant};

/// A kernel is stopped after this many times the time to beat, and [`EXTRA_PATIENCE`] more.
const PATIENCE_FACTOR: u32 = 6;
const EXTRA_PATIENCE: Duration = Duration::from_millis(300);
/// A kernel that takes this many times the time to beat is not timed beside the other.
const HOPELESS: f64 = 1.3;
/// What a first call may spend on page faults and on starting threads, besides a second call's time.
const FIRST_CALL: Duration = Duration::from_millis(20);
/// A race ends if the first kernel is slower by these factors after one round, and after two.
const LOST: [f64; 2] = [1.05, 1.005];

const SWEEP: Effort = Effort { rounds: 7, turn: Duration::from_millis(2), limit: Duration::MAX };

/// Answers a tuner until `input` ends. The process must have a single thread.
pub fn serve(mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    sched_system::repeat_killed_work();
    let Some(job) = receive::<Job>(&mut input)? else { return Ok(()) };
    let mut session = match Session::open(job) {
        Ok((session, loaded)) => {
            send(&mut output, &Ok::<_, ()>(loaded))?;
            session
        }
        Err(error) => return send(&mut output, &Err::<(), _>(error)),
    };
    while let Some(request) = receive(&mut input)? {
        match request {
            Request::Build(request) => send(&mut output, &session.build(request))?,
            Request::Time(request) => send(&mut output, &session.time(&request))?,
            Request::Roofs => send(&mut output, &session.roofs())?,
            Request::Sweep { codes, rungs, allowed } => send(&mut output, &session.sweep(&codes, &rungs, allowed))?,
            Request::Origins(composites, winograd) => {
                let found = try_isolate(Duration::MAX, || origins(&session.payload, &composites, winograd));
                send(&mut output, &found)?;
            }
            Request::Verify(code, allowed) => send(&mut output, &session.verify(code, allowed))?,
        }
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
    objects: HashMap<Digest, Object>,
    /// The code that has given the right results, with how that was checked.
    checked: HashMap<Digest, Evidence>,
}

/// Why a child has no times.
#[derive(Serialize, Deserialize)]
enum Unmeasured {
    Failed(Failure),
    /// A result differs, perhaps only by a rounding that the payload magnifies.
    Differs(Box<Mismatch>),
}

impl From<Failure> for Unmeasured {
    fn from(failure: Failure) -> Unmeasured {
        Unmeasured::Failed(failure)
    }
}

/// What the candidates of a job are made from, and its layers if it is tuned layer by layer. Call it in a child.
fn analyze(job: &Job) -> Result<(Blueprint, Option<Layers>), Diagnostic> {
    let payload = Payload::load(&job.program)?;
    let Some(file) = &job.program.schedule else {
        return Blueprint::of_payload(&payload, job.numerics, job.threads);
    };
    watch("this template", sched_ir::Place::start_of(file.name()), Duration::from_mins(1));
    let mut template = Template::read(&job.program, true)?;
    job.fixed.iter().try_for_each(|(name, value)| template.fix(name, value))?;
    template.check_not_empty()?;
    Ok((Blueprint::Template(Box::new(template)), None))
}

fn failure(outcome: Outcome) -> impl Fn(Diagnostic) -> Failure {
    move |error| Failure { outcome, error }
}

fn of_death(death: Death) -> Failure {
    let outcome = if matches!(death, Death::TimedOut(_)) { Outcome::TimedOut } else { Outcome::Crashed };
    Failure { outcome, error: death.into() }
}

/// Whether the payload's file defines other functions too.
fn has_neighbours(payload: &Payload) -> bool {
    let Some(module) = payload.function_in_file().parent() else { return false };
    module.find_all(ops::FUNC_FUNC).iter().filter(|function| function.body().is_some()).count() > 1
}

/// Whether the first of two kernels has lost their race after this many rounds.
fn has_lost(timer: &Timer, rounds: usize) -> bool {
    let Some(limit) = LOST.get(rounds - 1) else { return false };
    matches!(&timer.measurements()[..], [own, other] if own.over(other).median > *limit)
}

impl Session {
    fn open(job: Job) -> Result<(Session, Loaded), Diagnostic> {
        // Once a child has survived the payload, load it here too: every later child then starts with it.
        let (blueprint, model) = isolate(Duration::MAX, || analyze(&job))??;
        let payload = Payload::load(&job.program)?;
        let target = Target::new(job.cpu.clone().unwrap_or_else(Cpu::host), job.numerics).or_host();
        warm_up(&target)?;
        let reference = Reference::compute(&payload, job.numerics, job.seed)?;
        let libraries: Vec<_> = job.program.libraries.iter().map(Source::text).collect();
        let template = match &blueprint {
            Blueprint::Template(template) => {
                let Program { entry_point, root_tag, trailing_arguments, .. } = &job.program;
                Some((&template.structure, entry_point, root_tag, trailing_arguments, &job.fixed, libraries))
            }
            Blueprint::Graphs(_) => None,
        };
        let loaded = Loaded {
            function: payload.signature.name.clone(),
            has_neighbours: has_neighbours(&payload),
            notes: payload.notes.clone(),
            workload: payload.workload.clone(),
            shape: Shape::of(&payload, digest(&template)),
            structure: digest(&(payload.structure(), template)),
            dims: payload.dims.clone(),
            cpu: target.cpu.clone(),
            blueprint,
            model,
        };
        Ok((Session { job, payload, reference, target, objects: HashMap::new(), checked: HashMap::new() }, loaded))
    }

    fn build(&mut self, request: Build) -> Vec<Result<Built, Failure>> {
        self.objects.retain(|code, _| request.keep.contains(code));
        self.checked.retain(|code, _| request.keep.contains(code));
        let start = Instant::now();
        let session = &*self;
        let tasks = request.schedules.into_iter().map(|schedule| move || session.compile(schedule));
        let limit = || request.deadline.saturating_sub(start.elapsed()).min(request.each);
        let outcomes = isolate_each(tasks, allowed_cores(), limit);
        let keep = |outcome: Result<Result<(Object, String), Diagnostic>, Death>| {
            let (object, schedule) = outcome.map_err(of_death)?.map_err(failure(Outcome::Rejected))?;
            let code = digest(&object.bytes());
            self.objects.insert(code, object);
            Ok(Built { code, schedule })
        };
        outcomes.into_iter().map(keep).collect()
    }

    /// The code of a schedule, and its text as `best.mlir` would hold it. Call it in a child.
    fn compile(&self, schedule: Source) -> Result<(Object, String), Diagnostic> {
        let is_template = self.job.program.schedule.is_some();
        let program = if is_template {
            Program { schedule: Some(schedule), ..self.job.program.clone() }
        } else {
            Program { checks: Checks::Run, ..Program::new(self.job.program.payload.clone(), Some(schedule)) }
        };
        let object = self.payload.compile(&program, &self.target, &drop)?;
        self.payload.check_applies_to_file(&program)?;
        let text = if is_template { program.standalone_schedule()? } else { program.schedule_file().text().to_owned() };
        Ok((object, text))
    }

    /// Measures in a child. If a result differs, the reference may learn that it was too strict, and all is done again.
    fn time(&mut self, request: &Time) -> Timings {
        let start = Instant::now();
        let time_left = || request.deadline.saturating_sub(start.elapsed());
        let mut measurements = loop {
            let measure = || (self.measure(request), std::mem::take(&mut self.checked));
            let (outcome, checked) = isolate(time_left(), measure).map_err(of_death)?;
            self.checked = checked;
            match outcome {
                Ok(measurements) => break measurements,
                Err(Unmeasured::Failed(failure)) => return Err(failure),
                Err(Unmeasured::Differs(mismatch)) => {
                    let has_learnt = self.reference.reconsider(&mismatch, time_left());
                    let if_failed = if time_left().is_zero() { Outcome::TimedOut } else { Outcome::Crashed };
                    if !has_learnt.map_err(failure(if_failed))? {
                        return Err(failure(Outcome::Wrong)(self.payload.signature.error(mismatch.to_string())));
                    }
                }
            }
        };
        for (measurement, code) in measurements.iter_mut().zip(&request.codes) {
            measurement.check = self.checked.get(code).cloned();
        }
        Ok(measurements)
    }

    /// Checks the code that is new, and times all of it. Call it in a child.
    fn measure(&mut self, request: &Time) -> Result<Vec<Measurement>, Unmeasured> {
        pin_threads(self.job.threads);
        let mut timer = Timer::new(Counters::hardware(), self.job.caches);
        let crashed = failure(Outcome::Crashed);
        let calls = 2 * self.payload.signature.timed_sizes().len() as u32 - 1;
        for (position, code) in request.codes.iter().enumerate() {
            let kernel = Kernel::load(&self.objects[code]).map_err(failure(Outcome::Rejected))?;
            match request.to_beat {
                Some(usual) => watch("the kernel", None, usual * calls * PATIENCE_FACTOR + EXTRA_PATIENCE),
                None => self.payload.watch_calls("the kernel", 1),
            }
            let mut first_call = None;
            if !self.checked.contains_key(code) {
                if let Some(mismatch) = self.reference.check(&kernel).map_err(&crashed)? {
                    return Err(Unmeasured::Differs(Box::new(mismatch)));
                }
                self.checked.insert(*code, self.reference.evidence.clone());
                first_call = Some(self.reference.last_call);
            }
            self.payload.watch_calls("the kernel", 2 * request.codes.len() as u32);
            timer.add(kernel, first_call);

            // A challenger that is far slower is not worth a race.
            if position == 0
                && let Some(usual) = request.to_beat
            {
                if first_call.is_some_and(|call| call > 2 * usual + FIRST_CALL) {
                    return Ok(vec![Timer::single(self.reference.last_call)]);
                }
                timer.round(self.reference.arrays(), request.effort.turn).map_err(&crashed)?;
                if timer.measurements()[0].seconds().median > HOPELESS * usual.as_secs_f64() {
                    return Ok(timer.measurements());
                }
            }
        }
        self.payload.watch_calls("the kernel", 2 * (request.effort.rounds * request.codes.len()) as u32);
        let is_decided = |timer: &Timer, rounds| request.to_beat.is_some() && has_lost(timer, rounds);
        Ok(timer.run_until(self.reference.arrays(), request.effort, is_decided).map_err(crashed)?)
    }

    fn sweep(&mut self, codes: &[Digest], rungs: &[Rung], allowed: Duration) -> Sweep {
        let effort = Effort { limit: allowed / rungs.len() as u32, ..SWEEP };
        isolate(Duration::MAX, || {
            pin_threads(self.job.threads);
            let kernels = codes.iter().map(|code| Kernel::load(&self.objects[code])).collect::<Result<Vec<_>, _>>()?;
            rungs.iter().map(|rung| self.time_rung(&kernels, rung, effort)).collect()
        })?
    }

    /// The seconds of each of `kernels` that competes on a rung. Call it in a child.
    fn time_rung(
        &mut self,
        kernels: &[Kernel],
        (sizes, players): &Rung,
        effort: Effort,
    ) -> Result<Vec<Option<f64>>, Diagnostic> {
        let mut timer = Timer::new(Counters::hardware(), self.job.caches);
        for mut kernel in kernels[players.clone()].iter().cloned() {
            kernel.signature.sizes = sizes.clone();
            timer.add(kernel, None);
        }
        self.payload.watch_calls("the kernel", 100);
        let mut seconds = vec![None; kernels.len()];
        for (player, measurement) in players.clone().zip(timer.run(self.reference.arrays(), effort)?) {
            seconds[player] = Some(measurement.seconds().median);
        }
        Ok(seconds)
    }

    fn verify(&self, code: Digest, allowed: Duration) -> Result<Evidence, Diagnostic> {
        isolate(Duration::MAX, || {
            set_threads(self.job.threads);
            Reference::verify(&self.payload, &self.job.program, &self.objects[&code], self.job.seed, allowed)
        })?
    }

    fn roofs(&self) -> Roofs {
        let measure = || {
            pin_threads(self.job.threads);
            Roofs::measure(&self.payload, &self.target, self.job.threads, self.job.caches).unwrap_or_default()
        };
        isolate(Duration::from_secs(10), measure).unwrap_or_default()
    }
}
