//! `sched tune`.

use crate::arguments::{StrategyName, Tune};
use crate::output::{Reported, contained, note, note_crowding, print, show};
use crate::reading::{files_in_all, is_model, read_payload, read_schedule};
use crate::summaries::{noisy, speed, verdict};
use indicatif::{ProgressBar, ProgressStyle};
use sched_backend::function_names;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place, Source};
use sched_system::try_isolate;
use sched_tuner::{Assignment, Event, Launch, Settings, Strategy};
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub fn run(arguments: &Tune) -> Result<(), Reported> {
    if arguments.launcher.is_none() {
        check_this_machine(arguments)?;
    }
    let template = arguments.template.as_deref().map(read_schedule).transpose()?;
    let start = Instant::now();
    let symbols = arguments.compiling.symbols();
    let mut programs = Vec::new();
    for path in files_in_all(&arguments.payloads)? {
        let program = arguments.loading.program(read_payload(&path, &symbols, None)?, template.clone())?;
        programs.push(arguments.compiling.sized(program)?);
    }
    let mut assignments = Vec::new();
    for program in &programs {
        assignments.extend(assignments_of(program)?);
    }
    let settings = Settings {
        // A budget that reading the files has used up is still not the same as none.
        budget: arguments.budget.saturating_sub(start.elapsed()).max(arguments.budget.min(Duration::from_nanos(1))),
        threads: arguments.threads,
        numerics: arguments.compiling.numerics.unwrap_or_default(),
        cpu: arguments.compiling.cpu.clone(),
        caches: arguments.timing.caches(),
        strategy: match arguments.strategy {
            StrategyName::Guided => Strategy::Guided,
            StrategyName::Random => Strategy::Random,
        },
        fixed: arguments.loading.set.clone(),
        symbols,
        seed: arguments.seed,
        out: arguments.out.clone(),
        workers: launch(arguments)?,
    };
    let mut progress = Progress {
        bar: progress_bar(arguments.budget),
        sources: programs.iter().flat_map(Program::sources).collect(),
        bests: HashMap::new(),
        noted: HashSet::new(),
        outcome: Ok(()),
    };
    let tuned = sched_tuner::tune(&assignments, &settings, &mut |event| progress.show(event));
    progress.bar.finish_and_clear();
    tuned?;
    progress.outcome
}

/// Refuses or remarks on options that do not suit this machine, for a run whose worker is here.
fn check_this_machine(arguments: &Tune) -> Result<(), Diagnostic> {
    if !arguments.budget.is_zero() {
        arguments
            .compiling
            .refuse_foreign_cpu("tune on such a machine, or take the model's choice with `--budget 0`")?;
    } else if let Some(cpu) = &arguments.compiling.cpu
        && !cpu.runs_here()
    {
        note(format!("the schedules are for `{}`, but are checked and timed on this machine's CPU", cpu.name));
    }
    if let Some(threads) = arguments.threads {
        note_crowding(threads);
    }
    Ok(())
}

/// What the user sees of a run.
struct Progress<'a> {
    /// Its prefix is the name of the payload that is being worked on.
    bar: ProgressBar,
    sources: Vec<&'a Source>,
    /// The words for the best speed of each payload.
    bests: HashMap<String, String>,
    /// The notes that have been shown, each with its payload.
    noted: HashSet<(String, String)>,
    outcome: Result<(), Reported>,
}

impl Progress<'_> {
    fn show(&mut self, event: Event) {
        let bar = &self.bar;
        match event {
            Event::Working(payload) => {
                bar.set_prefix(payload.name().to_owned());
                let has_best = self.bests.contains_key(payload.name());
                bar.set_message(if has_best { "" } else { "running the unscheduled payload" });
            }
            Event::Note(note) => {
                // Each band of sizes has the same to say.
                if self.noted.insert((bar.prefix(), note.to_string())) {
                    bar.suspend(|| show(&note, &self.sources));
                }
            }
            Event::Improved(summary) => {
                self.bests.insert(bar.prefix(), format!(", best {}", speed(summary)));
            }
            Event::Trial(trial) => {
                let best = self.bests.get(&bar.prefix()).map_or("", String::as_str);
                bar.set_position(bar.elapsed().as_millis() as u64);
                bar.set_message(format!("{} trials{best}", trial.number));
            }
            Event::Finished(summary, path) => bar.suspend(|| {
                if let Err(error) = print(&verdict(summary, path)) {
                    self.outcome = Err(error.into());
                }
                if let Some(noise) = summary.noise {
                    note(noisy(noise));
                }
            }),
            Event::Failed(error) => {
                bar.suspend(|| show(&error, &self.sources));
                self.outcome = Err(Reported);
            }
        }
    }
}

/// The functions of a file that are to be tuned, each with its bands.
fn assignments_of(program: &Program) -> Result<Vec<Assignment>, Reported> {
    let is_model = is_model(Path::new(program.payload.name()));
    let offered = if is_model {
        // A model has one function, and takes long to parse.
        Vec::new()
    } else {
        // A file that cannot be read fails in its turn, after which the others are still tuned.
        try_isolate(Duration::MAX, || function_names(program)).unwrap_or_default()
    };
    let (functions, is_alone) = match (&program.function, &offered[..]) {
        (Some(chosen), _) => (vec![Some(chosen.clone())], is_model || offered == [chosen.clone()]),
        (None, [] | [_]) => (vec![None], true),
        (None, several) => (several.iter().cloned().map(Some).collect(), false),
    };
    let mut assignments = Vec::new();
    for function in functions {
        let program = Program { function, ..program.clone() };
        let bands = if program.dims.is_empty() {
            Vec::new()
        } else {
            contained(&program.sources(), |_| sched_tuner::bands(&program))?
        };
        assignments.push(Assignment { program, is_alone, bands });
    }
    Ok(assignments)
}

pub fn own_path() -> Result<PathBuf, Diagnostic> {
    std::env::current_exe().map_err(|error| Diagnostic::io("find", Path::new("sched"), &error))
}

fn launch(arguments: &Tune) -> Result<Launch, Diagnostic> {
    let path = arguments.worker_path.clone().map_or_else(own_path, Ok)?;
    // `ssh` hands its arguments to a shell, and `srun` does not. No way of quoting suits both.
    let is_plain = path.to_str().is_some_and(|path| path.chars().all(|c| c.is_alphanumeric() || "/._+-@".contains(c)));
    if arguments.launcher.is_some() && !is_plain {
        let error = Diagnostic::error(Place::start_of(path.display()), "a launcher might take this path for a command");
        return Err(error.with_help("give one without spaces or signs, as in `--worker-path sched`"));
    }
    let launcher = arguments.launcher.iter().flat_map(|words| &words.0).map(Into::into);
    Ok(Launch {
        command: launcher.chain([path.into(), "worker".into()]).collect(),
        count: arguments.workers,
        on_note: note,
    })
}

/// A bar on standard error, which shows only on a terminal.
fn progress_bar(allowed: Duration) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {prefix} [{bar:20}] {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new(allowed.as_millis() as u64).with_style(style.progress_chars("=> "));
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}
