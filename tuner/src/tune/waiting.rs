//! Waiting for work, unless a signal ends the run, and saying so if that takes longer than the budget.

use super::settings::Settings;
use sched_ir::Source;
use std::time::{Duration, Instant};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// With no budget, the user expects to wait for the first choice, but not longer than this without a word.
const SILENCE_WITHOUT_BUDGET: Duration = Duration::from_secs(15);

/// The signals that end a run, and whether one has come.
pub struct Waiting {
    signals: [Signal; 2],
    /// Whether a signal has come.
    pub is_interrupted: bool,
    /// When the run is late, until that has been said.
    late: Option<Instant>,
    on_note: fn(String),
}

impl Waiting {
    /// For a run that should end at `end`.
    pub fn new(settings: &Settings, end: Instant) -> std::io::Result<Waiting> {
        Ok(Waiting {
            signals: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?],
            is_interrupted: false,
            late: Some(if settings.budget.is_zero() { end + SILENCE_WITHOUT_BUDGET } else { end }),
            on_note: settings.workers.on_note,
        })
    }

    /// The result of `work`, unless a signal comes first.
    pub async fn unless_interrupted<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        if self.is_interrupted {
            return None;
        }
        let [interrupt, terminate] = &mut self.signals;
        tokio::select! {
            result = work => return Some(result),
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        self.is_interrupted = true;
        None
    }

    /// Like [`Waiting::unless_interrupted`], for work that the budget cannot cut short because
    /// `payload` has no checked schedule until it ends.
    pub async fn for_first_schedule<T>(&mut self, payload: &Source, work: impl Future<Output = T>) -> Option<T> {
        let mut late = self.late.take();
        let on_note = self.on_note;
        let announced = async {
            let mut work = std::pin::pin!(work);
            if let Some(moment) = late {
                if let Ok(result) = tokio::time::timeout_at(moment.into(), &mut work).await {
                    return result;
                }
                late = None;
                on_note(format!(
                    "the budget is spent, but {} has no checked schedule yet; going on until it has one",
                    payload.name()
                ));
            }
            work.await
        };
        let result = self.unless_interrupted(announced).await;
        self.late = late;
        result
    }
}
