//! Tuning a large function: a search for each kind of layer, and one schedule of the winners.
//!
//! A first pass takes the first choice for each layer, so that there is a result early. It also shows how long making
//! one takes, which the searches then leave room for.

use super::task::{Task, Winner, too_early};
use super::{Run, Subject, until};
use crate::measure::Caches;
use crate::records::{LayerTime, Stop};
use sched_interpreter::Program;
use sched_ir::{Diagnostic, Source};
use sched_planner::graph::layers::Layers;
use std::time::{Duration, Instant};

impl Run<'_> {
    pub(super) async fn tune_model(
        &mut self,
        task: &mut Task<'_>,
        model: &Layers,
        end: Instant,
    ) -> Result<(), Diagnostic> {
        // Each call reads all weights, which pushes those of every layer out of the caches before their next use.
        let room = self.pool.hello().await?.last_cache_bytes / 2;
        let streams = model.weight_bytes as u64 > room && self.settings.caches == Caches::Warm;
        let subject = |kind: usize| {
            let folder = task.folder().join(folder_name(kind));
            let payload = Source::new(
                folder.join(crate::records::PAYLOAD).display().to_string(),
                model.kinds[kind].payload.text(),
            );
            let copies = model.copies(kind).count() as f64;
            Subject {
                program: Program::new(payload, None),
                folder,
                caches: if streams { Caches::ColdWeights } else { self.settings.caches },
                copies: Some(copies),
                share: (copies * model.kinds[kind].work).sqrt(),
            }
        };
        let mut subjects: Vec<_> = (0..model.kinds.len()).map(subject).collect();
        let start = Instant::now();
        let first = self.tune_all(&subjects, start).await;
        let mut winners =
            first.into_iter().collect::<Option<Vec<_>>>().ok_or_else(|| match self.waiting.is_interrupted {
                true => too_early(task.program),
                false => task.error("a layer of this function could not be tuned"),
            })?;
        let (searched, times) = (start.elapsed(), |winners: &[Winner]| layer_times(model, winners));
        let (payload, joined) = (&task.program.payload, task.join(model, &winners, times(&winners), self.report));
        self.waiting.for_first_schedule(payload, joined).await.transpose()?;
        let searches_end = end.checked_sub((start.elapsed() - searched).mul_f64(1.2)).unwrap_or(start);
        if until(searches_end) > 2 * searched + Duration::from_secs(1) && !self.waiting.is_interrupted {
            for (subject, winner) in subjects.iter_mut().zip(&winners) {
                subject.share = subject.copies.unwrap_or(1.0) * winner.seconds;
            }
            let better = self.tune_all(&subjects, searches_end).await;
            winners = better.into_iter().zip(winners).map(|(better, first)| better.unwrap_or(first)).collect();
            // After one signal this still gives a whole result. A second ends it.
            let was_interrupted = std::mem::take(&mut self.waiting.is_interrupted);
            self.waiting
                .unless_interrupted(task.join(model, &winners, times(&winners), self.report))
                .await
                .transpose()?;
            self.waiting.is_interrupted |= was_interrupted;
        }
        task.stop = Some(if self.waiting.is_interrupted { Stop::Interrupted } else { Stop::Budget });
        task.finish(self.report)
    }
}

fn folder_name(kind: usize) -> String {
    format!("layer_{}", kind + 1)
}

fn layer_times(model: &Layers, winners: &[Winner]) -> Vec<LayerTime> {
    let time = |(kind, winner): (usize, &Winner)| LayerTime {
        folder: folder_name(kind),
        names: model.copies(kind).map(|layer| layer.label.clone()).collect(),
        seconds: winner.seconds,
        operations: winner.operations,
    };
    winners.iter().enumerate().map(time).collect()
}
