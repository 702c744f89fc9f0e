//! A whole tuning run, from the functions to tune to their winners.
//!
//! - A `subject` is what one search is about: a function, a band of its sizes (`range`) or a kind of its `layers`.
//! - `run` shares the budget among subjects, and `waiting` lets Ctrl-C end it.
//! - A `task` is the work on one subject, which its `book` writes down.
//! - `assemble` makes one schedule of the winners of bands or layers.

mod assemble;
mod book;
mod layers;
mod range;
mod run;
mod settings;
mod subject;
mod task;
mod waiting;

pub use range::bands;
pub use settings::{Assignment, Event, Settings};

use crate::deadline::until;
use crate::records::Stop;
use crate::worker::Pool;
use run::Run;
use sched_ir::Diagnostic;
use std::rc::Rc;
use std::time::{Duration, Instant};
use subject::Subject;
use task::{Task, Winner};
use waiting::Waiting;

/// The share of the budget for making one schedule of the winners of bands.
const COMBINING_SHARE: f64 = 0.1;
/// The most time that combining takes for one payload.
const COMBINING_LIMIT: Duration = Duration::from_secs(20);

/// Tunes each function, in its bands if it has any.
/// SIGINT and SIGTERM end the run, and keep the best so far.
pub fn tune(assignments: &[Assignment], settings: &Settings, report: &mut dyn FnMut(Event)) -> Result<(), Diagnostic> {
    let budget = settings.budget.min(Duration::from_secs(u32::MAX.into()));
    let end = Instant::now() + budget;
    let searches_end = end - budget.mul_f64(COMBINING_SHARE).min(COMBINING_LIMIT * count_with_bands(assignments));
    let wholes = Subject::of_each(assignments, &settings.out, settings.caches)?;
    let mut subjects = Vec::new();
    for (whole, Assignment { bands, .. }) in wholes.iter().zip(assignments) {
        if bands.is_empty() {
            subjects.push(whole.clone());
        } else {
            subjects.extend(bands.iter().map(|band| whole.narrowed(band)));
        }
    }

    let cannot = |error| Diagnostic::error(None, format!("cannot start the tuner: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot)?;
    runtime.block_on(async {
        let waiting = Waiting::new(settings, end).map_err(cannot)?;
        let pool = Rc::new(Pool::start(&settings.workers, settings.threads));
        let mut run = Run { settings, pool, waiting, report };
        let winners = run.tune_all(&subjects, searches_end).await;
        combine_bands(&mut run, assignments, &wholes, winners, end).await;
        run.pool.close().await;
        Ok(())
    })
}

fn count_with_bands(assignments: &[Assignment]) -> u32 {
    assignments.iter().filter(|assignment| !assignment.bands.is_empty()).count() as u32
}

/// Makes one schedule for each function with bands. `winners` has an entry for each band, and for each other function.
async fn combine_bands(
    run: &mut Run<'_>,
    assignments: &[Assignment],
    wholes: &[Subject],
    winners: Vec<Option<Winner>>,
    end: Instant,
) {
    // After one signal this still gives a whole result. A second ends it.
    let was_interrupted = std::mem::take(&mut run.waiting.is_interrupted);
    let (stop, end) = if was_interrupted { (Stop::Interrupted, Instant::now()) } else { (Stop::Budget, end) };
    let mut winners = winners.into_iter();
    for (position, (whole, Assignment { bands, .. })) in wholes.iter().zip(assignments).enumerate() {
        let own: Vec<_> = winners.by_ref().take(bands.len().max(1)).collect();
        let found: Vec<_> = bands.iter().zip(own).filter_map(|(band, winner)| Some((&band[..], winner?))).collect();
        if found.is_empty() {
            continue;
        }
        let allowed = (until(end) / count_with_bands(&assignments[position..])).min(COMBINING_LIMIT);
        let end = Instant::now() + allowed;
        let combine = async {
            let task = Task::open(whole, run.settings, &run.pool).await?;
            task.combine(&found, stop, end, run.report).await
        };
        if let Some(Err(error)) = run.waiting.unless_interrupted(combine).await {
            (run.report)(Event::Failed(error));
        }
    }
}
