//! `sched tune`, and the worker that it starts.

use crate::arguments::{Tune, read_all};
use crate::output::{Reported, duration, print, rounded, show};
use indicatif::{ProgressBar, ProgressStyle};
use sched_interpreter::{Diagnostic, Severity, Source};
use sched_tuner::{Event, Settings, Stop, Summary};
use std::path::Path;
use std::time::Duration;

pub fn run(arguments: &Tune) -> Result<(), Reported> {
    if !arguments.budget.is_zero() {
        arguments
            .compiling
            .refuse_foreign_cpu("tune on such a machine, or take the model's choice with `--budget 0`")?;
    } else if let Some(cpu) = arguments.compiling.cpu.as_ref().filter(|cpu| !cpu.runs_here()) {
        let note = format!("the schedules are for `{}`, but are checked and timed on this machine's CPU", cpu.name);
        show(&Diagnostic::new(Severity::Note, None, note), &[]);
    }
    let payloads = read_all(&arguments.payloads)?;
    let own_path = std::env::current_exe().map_err(|error| Diagnostic::io("find", Path::new("sched"), &error))?;
    let settings = Settings {
        budget: arguments.budget,
        threads: arguments.threads.count,
        numerics: arguments.compiling.numerics.unwrap_or_default(),
        cpu: arguments.compiling.cpu.clone(),
        seed: arguments.seed,
        out: arguments.out.clone(),
        worker: vec![own_path.into(), "worker".into()],
    };
    let (mut bar, mut best, mut outcome) = (ProgressBar::hidden(), String::new(), Ok(()));
    sched_tuner::tune(&payloads, &settings, &mut |event| match event {
        Event::Started(payload, allowed) => (bar, best) = (progress_bar(payload, allowed), String::new()),
        Event::Improved(summary) => best = format!(", best {}", speed(summary)),
        Event::Trial(trial) => {
            bar.set_position((trial.elapsed_seconds * 1e3) as u64);
            bar.set_message(format!("{} trials{best}", trial.number));
        }
        Event::Finished(summary, path) => {
            bar.finish_and_clear();
            if let Err(error) = print(&verdict(summary, path)) {
                outcome = Err(error.into());
            }
        }
        Event::Failed(error) => {
            bar.finish_and_clear();
            show(&error, &payloads.iter().collect::<Vec<_>>());
            outcome = Err(Reported);
        }
    })?;
    outcome
}

pub fn serve() -> Result<(), Reported> {
    // An error here means that the tuner has gone, and has said why if it could.
    sched_tuner::serve(std::io::stdin().lock(), std::io::stdout().lock()).map_err(|_| Reported)
}

/// A bar on standard error, which shows only on a terminal.
fn progress_bar(payload: &Source, allowed: Duration) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {prefix} [{bar:20}] {wide_msg}").expect("the template is valid");
    let bar = ProgressBar::new(allowed.as_millis() as u64).with_style(style.progress_chars("=> "));
    let bar = bar.with_prefix(payload.name().to_owned()).with_message("running the unscheduled payload");
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}

fn speed(summary: &Summary) -> String {
    let rate = summary.operations_per_second.map(|rate| format!(" ({} GFLOP/s)", rounded(rate / 1e9)));
    format!("{}{}", duration(summary.seconds.median), rate.unwrap_or_default())
}

fn verdict(summary: &Summary, path: &Path) -> String {
    let why = match summary.stop {
        Stop::Budget => "",
        Stop::Exhausted => ", all that there are",
        Stop::Interrupted => ", until interrupted",
    };
    let trials = if summary.trials == 1 { "1 trial".to_owned() } else { format!("{} trials", summary.trials) };
    format!("{}: {}, best of {trials} in {}{why}\n", path.display(), speed(summary), duration(summary.elapsed_seconds))
}
