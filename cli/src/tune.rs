//! `sched tune`, and the worker that it starts.

use crate::arguments::{StrategyName, Tune};
use crate::import::{is_model, read_payload};
use crate::loading::{files_in_all, read_schedule};
use crate::output::{Reported, contained, note, note_crowding, print, show};
use indicatif::{ProgressBar, ProgressStyle};
use sched_backend::function_names;
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Place};
use sched_system::isolate;
use sched_tuner::{Assignment, Event, Launch, Settings, Stop, Strategy, Summary, duration, rounded};
use std::collections::{HashMap, HashSet};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub fn run(arguments: &Tune) -> Result<(), Reported> {
    if !arguments.budget.is_zero() && arguments.launcher.is_none() {
        arguments
            .compiling
            .refuse_foreign_cpu("tune on such a machine, or take the model's choice with `--budget 0`")?;
    } else if let Some(cpu) =
        arguments.compiling.cpu.as_ref().filter(|cpu| !cpu.runs_here() && arguments.launcher.is_none())
    {
        note(format!("the schedules are for `{}`, but are checked and timed on this machine's CPU", cpu.name));
    }
    arguments.threads.filter(|_| arguments.launcher.is_none()).into_iter().for_each(note_crowding);
    let template = arguments.template.as_deref().map(read_schedule).transpose()?;
    let (start, symbols) = (Instant::now(), arguments.compiling.symbols());
    let read = |path: &PathBuf| {
        let program = arguments.loading.program(read_payload(path, &symbols, None)?, template.clone())?;
        Ok(arguments.compiling.sized(program)?)
    };
    let programs = files_in_all(&arguments.payloads)?.iter().map(read).collect::<Result<Vec<_>, Reported>>()?;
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
    let (bar, mut bests, mut outcome) = (progress_bar(arguments.budget), HashMap::new(), Ok(()));
    let (sources, mut noted) = (Vec::from_iter(programs.iter().flat_map(Program::sources)), HashSet::new());
    let tuned = sched_tuner::tune(&assignments, &settings, &mut |event| match event {
        Event::Working(payload) => {
            bar.set_prefix(payload.name().to_owned());
            bar.set_message(if bests.contains_key(payload.name()) { "" } else { "running the unscheduled payload" });
        }
        // Each band of sizes has the same to say.
        Event::Note(note) if noted.insert((bar.prefix(), note.to_string())) => bar.suspend(|| show(&note, &sources)),
        Event::Note(_) => {}
        Event::Improved(summary) => drop(bests.insert(bar.prefix(), format!(", best {}", speed(summary)))),
        Event::Trial(trial) => {
            bar.set_position(bar.elapsed().as_millis() as u64);
            bar.set_message(format!("{} trials{}", trial.number, bests.get(&bar.prefix()).map_or("", String::as_str)));
        }
        Event::Finished(summary, path) => bar.suspend(|| {
            if let Err(error) = print(&verdict(summary, path)) {
                outcome = Err(error.into());
            }
            summary.noise.into_iter().for_each(|noise| note(crate::bench::noisy(noise)));
        }),
        Event::Failed(error) => {
            bar.suspend(|| show(&error, &sources));
            outcome = Err(Reported);
        }
    });
    bar.finish_and_clear();
    tuned.map_err(Reported::from).and(outcome)
}

/// The functions of a file that are to be tuned, each with its bands.
fn assignments_of(program: &Program) -> Result<Vec<Assignment>, Reported> {
    // A model has one function, and takes long to parse.
    let is_model = is_model(Path::new(program.payload.name()));
    // A file that cannot be read fails in its turn, after which the others are still tuned.
    let offered = (!is_model).then(|| isolate(Duration::MAX, || function_names(program)).ok()?.ok()).flatten();
    let offered = offered.unwrap_or_default();
    let (functions, is_alone) = match (&program.function, &offered[..]) {
        (Some(chosen), _) => (vec![Some(chosen.clone())], is_model || offered == [chosen.clone()]),
        (None, [] | [_]) => (vec![None], true),
        (None, several) => (several.iter().cloned().map(Some).collect(), false),
    };
    let assign = |function| {
        let program = Program { function, ..program.clone() };
        let bands = match program.dims.is_empty() {
            true => Vec::new(),
            false => contained(&program.sources(), |_| sched_tuner::bands(&program))?,
        };
        Ok(Assignment { program, is_alone, bands })
    };
    functions.into_iter().map(assign).collect()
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

pub fn serve(is_session: bool) -> Result<(), Reported> {
    sched_system::die_with_parent();
    let served = match is_session {
        true => sched_tuner::serve(std::io::stdin().lock(), std::io::stdout().lock()),
        // Unlike its path, this still names the same program after an upgrade.
        false => sched_tuner::relay(Command::new("/proc/self/exe").arg0("sched").args(["worker", "--session"])),
    };
    // An error here means that the tuner has gone, and has said why if it could.
    served.map_err(|_| Reported)
}

/// A bar on standard error, which shows only on a terminal.
fn progress_bar(allowed: Duration) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {prefix} [{bar:20}] {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new(allowed.as_millis() as u64).with_style(style.progress_chars("=> "));
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}

fn speed(summary: &Summary) -> String {
    let rate = summary.operations_per_second.map(|rate| {
        let unit = crate::bench::rate_unit(summary.arithmetic.map(|arithmetic| arithmetic.element));
        let share =
            summary.roofs.operations_per_second.map(|peak| format!(", {}% of peak", rounded(100.0 * rate / peak)));
        format!(" ({} {unit}{})", rounded(rate / 1e9), share.unwrap_or_default())
    });
    let (seconds, rate) = (summary.seconds, rate.unwrap_or_default());
    let interval = format!(" ± {:.1}%", 50.0 * (seconds.high - seconds.low) / seconds.median);
    format!("{}{}{rate}", duration(seconds.median), if seconds.low < seconds.high { &interval } else { "" })
}

fn verdict(summary: &Summary, path: &Path) -> String {
    if !summary.schedules.is_empty() {
        let ends: Vec<_> = summary.schedules.iter().map(|share| share.up_to.to_string()).collect();
        return format!(
            "{}: {} on average, with schedules up to {}\n",
            path.display(),
            speed(summary),
            ends.join(", ")
        );
    }
    if !summary.layers.is_empty() {
        let (layers, kinds) = (summary.layers.iter().map(|kind| kind.names.len()).sum::<usize>(), summary.layers.len());
        let (path, spent) = (path.display(), duration(summary.elapsed_seconds));
        return format!("{path}: {}, with {layers} layers of {kinds} kinds tuned in {spent}\n", speed(summary));
    }
    let why = match summary.stop {
        Stop::Budget => "",
        Stop::Exhausted => ", all that there are",
        Stop::Interrupted => ", until interrupted",
    };
    let trials = if summary.trials == 1 { "1 trial".to_owned() } else { format!("{} trials", summary.trials) };
    let earlier =
        Some(summary.resumed_trials).filter(|count| *count > 0).map(|count| format!(" ({count} from earlier runs)"));
    let (earlier, spent) = (earlier.unwrap_or_default(), duration(summary.elapsed_seconds));
    format!("{}: {}, best of {trials}{earlier} in {spent}{why}\n", path.display(), speed(summary))
}
