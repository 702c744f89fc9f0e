//! `report.html`: one page, with no script and no outside file, that explains a search and its winner.

mod plots;
mod trials;

use crate::measure::Caches;
use crate::records::{BEST, LayerTime, SUMMARY, Stop, Summary, Trial, payload_folders, read_summary};
use crate::units::{duration, rounded};
use html_escape::encode_text;
use plots::Dot;
use sched_ir::{Diagnostic, Place};
use sched_planner::generate::numbers_in;
use sched_system::write_atomically;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use trials::Trials;

/// How many decisions get a plot of their sizes, and how many causes of failure a row.
const MOST_SIZE_PLOTS: usize = 4;
const MOST_CAUSES: usize = 12;

/// Writes the report of a payload's folder, or of each such folder in `folder`. Returns their paths.
pub fn write_reports(folder: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    payload_folders(folder, SUMMARY)?.iter().map(|folder| write_report(folder)).collect()
}

pub fn write_report(folder: &Path) -> Result<PathBuf, Diagnostic> {
    let (best, path) = (folder.join(BEST), folder.join("report.html"));
    let summary = read_summary(folder)?.ok_or_else(|| Diagnostic::io("read", &folder.join(SUMMARY), &"it has gone"))?;
    let schedule = sched_ir::Source::read(&best)?;
    let trials = Trials::read(folder, &summary)?;
    let page = Page { summary: &summary, timed: &trials.shown };
    let sections = [
        ("Result", page.facts()),
        ("Time by layer", page.layers()),
        ("Best so far", page.progress()),
        ("Roofline", page.roofline()),
        ("Time against tile sizes", page.sizes()),
        ("Time against cache misses", page.misses()),
        ("Failures", failures(&trials)),
        ("The winner's choices", page.choices()),
        ("The winning schedule", format!("<pre>{}</pre>", encode_text(schedule.text()))),
    ];
    // The searches of a model are those of its layers, which have reports of their own.
    let of_search =
        ["Best so far", "Time against tile sizes", "Time against cache misses", "Failures", "The winner's choices"];
    let is_shown =
        |title: &str| if summary.layers.is_empty() { title != "Time by layer" } else { !of_search.contains(&title) };
    let body: String = sections
        .iter()
        .filter(|(title, _)| is_shown(title))
        .map(|(title, content)| format!("<h2>{title}</h2>\n{content}\n"))
        .collect();
    let (name, style) = (encode_text(&summary.function), include_str!("style.css"));
    let html = format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{name}: sched</title>\n<style>\n{style}</style>\n<h1>@{name}</h1>\n{body}</html>\n"
    );
    if std::fs::read(&path).is_ok_and(|old| !String::from_utf8_lossy(&old).contains(": sched</title>")) {
        let message = format!("this would replace {}, which is no report of sched's", path.display());
        return Err(
            Diagnostic::error(Place::start_of(path.display()), message).with_help("move it, and run `sched report`")
        );
    }
    write_atomically(&[(&path, html.as_bytes())]).map(|()| path)
}

fn paragraph(text: &str) -> String {
    format!("<p>{}</p>\n", encode_text(text))
}

/// A table whose first column names its rows, under `titles` if there are any.
fn table<const N: usize>(titles: Option<[&str; N]>, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let row = |cells: &[&str], headers: usize| {
        let cell = |(at, text): (usize, &&str)| {
            format!("<{0}>{1}</{0}>", if at < headers { "th" } else { "td" }, encode_text(text))
        };
        format!("<tr>{}</tr>\n", cells.iter().enumerate().map(cell).collect::<String>())
    };
    let body: String = rows.into_iter().map(|cells| row(&cells.each_ref().map(String::as_str), 1)).collect();
    format!("<table>\n{}{body}</table>\n", titles.map_or_default(|titles| row(&titles, N)))
}

struct Page<'a> {
    summary: &'a Summary,
    timed: &'a [Trial],
}

impl Page<'_> {
    /// A dot for each timed trial that `position` has a place for.
    fn dots(&self, position: impl Fn(&Trial) -> Option<f64>) -> Vec<Dot> {
        let dot = |trial: &Trial| {
            Some(Dot {
                x: position(trial)?,
                y: trial.adjusted_seconds?,
                has_won: trial.choices == self.summary.choices,
            })
        };
        self.timed.iter().filter_map(dot).collect()
    }

    fn facts(&self) -> String {
        let Summary { seconds, setup, .. } = self.summary;
        let stop = match self.summary.stop {
            Stop::Budget => "its budget ran out",
            Stop::Exhausted => "it had tried every candidate",
            Stop::Interrupted => "it was interrupted",
        };
        let first = self.timed.first().and_then(|trial| trial.adjusted_seconds);
        let winner = self
            .timed
            .iter()
            .find(|trial| trial.choices == self.summary.choices)
            .and_then(|trial| trial.adjusted_seconds);
        let facts = [
            (
                "Time",
                Some(format!(
                    "{} (95% interval: {} to {})",
                    duration(seconds.median),
                    duration(seconds.low),
                    duration(seconds.high)
                )),
            ),
            (
                "Speed",
                self.summary
                    .operations_per_second
                    .map(|speed| format!("{} billion operations a second", rounded(speed / 1e9))),
            ),
            (
                "Over the first candidate",
                first.zip(winner).map(|(first, winner)| format!("{:.2} times as fast", first / winner)),
            ),
            (
                "Runner-up",
                self.summary.runner_up.as_ref().map(|second| {
                    format!("{:.3} times the time (sign test: p = {:.3})", second.ratio.median, second.p_value)
                }),
            ),
            (
                "Noise",
                self.summary
                    .noise
                    .map(|noise| format!("the machine was noisy: turns differed by {:.0}%", 100.0 * noise)),
            ),
            ("No schedule", (!self.summary.unscheduled.is_empty()).then(|| self.summary.unscheduled.join("; "))),
            ("Search", Some(format!("{} trials, until {stop}", self.summary.trials))),
            (
                "Machine",
                Some(format!(
                    "{}, threads: {}, {}",
                    setup.cpu,
                    setup.threads,
                    match setup.caches {
                        Caches::Warm => "warm caches",
                        Caches::Cold => "cold caches",
                        Caches::ColdWeights => "weights in main memory",
                    }
                )),
            ),
            ("Compiler", Some(format!("sched {}, {} numerics", setup.compiler, setup.numerics))),
        ];
        table(None, facts.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])))
    }

    fn layers(&self) -> String {
        let all = |layer: &LayerTime| layer.seconds * layer.names.len() as f64;
        let (mut layers, total) =
            (Vec::from_iter(&self.summary.layers), self.summary.layers.iter().map(all).sum::<f64>());
        layers.sort_by(|a, b| all(b).total_cmp(&all(a)));
        let row = |layer: &LayerTime| {
            let speed = layer.operations.map_or_default(|count| rounded(count / layer.seconds / 1e9));
            let (share, copies) = (format!("{:.1}%", 100.0 * all(layer) / total), layer.names.len().to_string());
            [layer.folder.clone(), share, copies, duration(layer.seconds), speed, layer.names.join(", ")]
        };
        let text = format!(
            "Each kind of layer was tuned and timed on its own, and has a report in its folder. \
             Their times add up to {}. The whole was measured at {}.",
            duration(total),
            duration(self.summary.seconds.median)
        );
        paragraph(&text)
            + &table(
                Some(["Folder", "Share", "Copies", "Time of one", "GFLOP/s", "Layers"]),
                layers.into_iter().map(row),
            )
    }

    fn progress(&self) -> String {
        let text = "Each dot is a trial, with the machine's drift taken out. The red one won the finals. \
                    Of a long search, an even sample is drawn.";
        paragraph(text) + &plots::progress(&self.dots(|trial| Some(trial.elapsed_seconds)))
    }

    fn roofline(&self) -> String {
        let Summary { roofs, shape, seconds, operations_per_second, .. } = self.summary;
        let Some((bandwidth, shape)) = roofs.bytes_per_second.zip(shape.as_ref()) else {
            return paragraph("The limits of this machine were not measured.");
        };
        let moved = format!(
            "The winner moves its arguments, results and weights at {} GB/s. A loop that only reads as much was measured at {} GB/s.",
            rounded(shape.bytes as f64 / seconds.median / 1e9),
            rounded(bandwidth / 1e9)
        );
        let Some(speed) = operations_per_second else {
            return paragraph(&format!("{moved} It has no arithmetic that can be counted."));
        };
        let peak = match roofs.operations_per_second {
            Some(peak) => {
                format!("It computes at {:.0}% of the peak that was measured for its type.", 100.0 * speed / peak)
            }
            None => "No peak was measured, so only the memory's roof is drawn.".to_owned(),
        };
        let intensity = speed * seconds.median / shape.bytes as f64;
        paragraph(&format!("{moved} {peak}"))
            + &plots::roofline(intensity, *speed, bandwidth, roofs.operations_per_second)
    }

    /// A plot for each of the decisions with the most different sizes among their options.
    fn sizes(&self) -> String {
        let mut decisions = BTreeMap::<&str, BTreeSet<&str>>::new();
        for (name, label) in
            self.timed.iter().flat_map(|trial| &trial.choices).filter(|(_, label)| !numbers_in(label).is_empty())
        {
            decisions.entry(name).or_default().insert(label);
        }
        let mut varied: Vec<_> = decisions.into_iter().filter(|(_, labels)| labels.len() > 1).collect();
        varied.sort_by_key(|(_, labels)| std::cmp::Reverse(labels.len()));
        let plot = |(name, labels): (&str, BTreeSet<&str>)| {
            let mut labels = Vec::from_iter(labels);
            labels.sort_by_cached_key(|label| {
                (numbers_in(label).into_iter().fold(1, u64::saturating_mul), numbers_in(label))
            });
            let row =
                |trial: &Trial| labels.iter().position(|label| trial.choices.get(name).is_some_and(|own| own == label));
            format!(
                "<h3>{}</h3>\n{}",
                encode_text(name),
                plots::by_option(&labels, &self.dots(|trial| row(trial).map(|row| row as f64)))
            )
        };
        let plots: String = varied.into_iter().take(MOST_SIZE_PLOTS).map(plot).collect();
        if plots.is_empty() { paragraph("No size was varied.") } else { plots }
    }

    fn misses(&self) -> String {
        let plot = |(counter, title): (&str, &str)| {
            let dots = self.dots(|trial| trial.measurement.counters.get(counter).map(|misses| misses.max(1.0)));
            (!dots.is_empty()).then(|| plots::against(title, &dots))
        };
        let counters = [("l1d_misses", "L1d misses in a call"), ("llc_misses", "last-level misses in a call")];
        let plots: String = counters.into_iter().filter_map(plot).collect();
        let absent =
            "This machine counted no cache misses. To simulate those of a schedule, run: sched bench --simulate-cache";
        if plots.is_empty() { paragraph(absent) } else { plots }
    }

    fn choices(&self) -> String {
        let first =
            |name: &String| self.timed.first().and_then(|trial| trial.choices.get(name)).cloned().unwrap_or_default();
        let rows = self.summary.choices.iter().map(|(name, value)| [name.clone(), value.clone(), first(name)]);
        table(Some(["Choice", "Winner", "First candidate"]), rows)
    }
}

fn failures(Trials { outcomes, causes, .. }: &Trials) -> String {
    let rows = causes.iter().map(|(count, outcome, reason)| [count.to_string(), (*outcome).to_owned(), reason.clone()]);
    let listed = if causes.is_empty() {
        paragraph("No trial failed.")
    } else {
        table(Some(["Trials", "Outcome", "Cause, as in the first"]), rows.take(MOST_CAUSES))
    };
    plots::bars(&Vec::from_iter(outcomes.clone())) + &listed
}
