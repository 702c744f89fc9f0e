//! The sections of the report, as HTML.

use super::plots::{self, Dot};
use super::trials::Trials;
use crate::measure::{Caches, Estimate};
use crate::records::{LayerTime, Stop, Summary, Trial};
use crate::units::{duration, rounded};
use html_escape::encode_text;
use sched_planner::generate::numbers_in;
use std::collections::{BTreeMap, BTreeSet};

/// How many decisions get a plot of their sizes.
const MOST_SIZE_PLOTS: usize = 4;
/// How many causes of failure get a row.
const MOST_CAUSES: usize = 12;

/// The title and the content of each section.
pub fn all(summary: &Summary, trials: &Trials, schedule: &str) -> Vec<(&'static str, String)> {
    let page = Page { summary, timed: &trials.shown };
    let mut sections = vec![("Result", page.facts())];
    if summary.layers.is_empty() {
        sections.extend([
            ("Best so far", page.progress()),
            ("Roofline", page.roofline()),
            ("Time against tile sizes", page.sizes()),
            ("Time against cache misses", page.misses()),
            ("Failures", failures(trials)),
            ("The winner's choices", page.choices()),
        ]);
    } else {
        // The searches of a model are those of its layers, which have reports of their own.
        sections.extend([("Time by layer", page.layers()), ("Roofline", page.roofline())]);
    }
    sections.push(("The winning schedule", format!("<pre>{}</pre>", encode_text(schedule))));
    sections
}

fn paragraph(text: &str) -> String {
    format!("<p>{}</p>\n", encode_text(text))
}

/// A table whose first column names its rows, under `titles` if there are any.
fn table<const N: usize>(titles: Option<[&str; N]>, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut html = String::from("<table>\n");
    if let Some(titles) = titles {
        html += &table_row(&titles, N);
    }
    for cells in rows {
        html += &table_row(&cells, 1);
    }
    html + "</table>\n"
}

/// A row whose first `headers` cells are headers.
fn table_row(cells: &[impl AsRef<str>], headers: usize) -> String {
    let mut html = String::from("<tr>");
    for (position, text) in cells.iter().enumerate() {
        let tag = if position < headers { "th" } else { "td" };
        html += &format!("<{tag}>{}</{tag}>", encode_text(text.as_ref()));
    }
    html + "</tr>\n"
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
        let Summary { seconds, setup, operations_per_second, runner_up, noise, unscheduled, trials, .. } = self.summary;
        let mut rows = Vec::new();
        let mut add = |name: &str, value: String| rows.push([name.to_owned(), value]);

        let Estimate { median, low, high } = *seconds;
        add("Time", format!("{} (95% interval: {} to {})", duration(median), duration(low), duration(high)));
        if let Some(speed) = operations_per_second {
            add("Speed", format!("{} billion operations a second", rounded(speed / 1e9)));
        }
        if let Some(gain) = self.gain_over_first() {
            add("Over the first candidate", format!("{gain:.2} times as fast"));
        }
        if let Some(second) = runner_up {
            add(
                "Runner-up",
                format!("{:.3} times the time (sign test: p = {:.3})", second.ratio.median, second.p_value),
            );
        }
        if let Some(noise) = noise {
            add("Noise", format!("the machine was noisy: turns differed by {:.0}%", 100.0 * noise));
        }
        if !unscheduled.is_empty() {
            add("No schedule", unscheduled.join("; "));
        }
        let stop = match self.summary.stop {
            Stop::Budget => "its budget ran out",
            Stop::Exhausted => "it had tried every candidate",
            Stop::Interrupted => "it was interrupted",
        };
        add("Search", format!("{trials} trials, until {stop}"));
        let caches = match setup.caches {
            Caches::Warm => "warm caches",
            Caches::Cold => "cold caches",
            Caches::ColdWeights => "weights in main memory",
        };
        add("Machine", format!("{}, threads: {}, {caches}", setup.cpu, setup.threads));
        add("Compiler", format!("sched {}, {} numerics", setup.compiler, setup.numerics));
        table(None, rows)
    }

    /// How many times as fast the winner is as the first candidate.
    fn gain_over_first(&self) -> Option<f64> {
        let winner = self.timed.iter().find(|trial| trial.choices == self.summary.choices)?;
        Some(self.timed.first()?.adjusted_seconds? / winner.adjusted_seconds?)
    }

    fn layers(&self) -> String {
        let of_all_copies = |layer: &LayerTime| layer.seconds * layer.names.len() as f64;
        let total: f64 = self.summary.layers.iter().map(of_all_copies).sum();
        let mut layers = Vec::from_iter(&self.summary.layers);
        layers.sort_by(|a, b| of_all_copies(b).total_cmp(&of_all_copies(a)));
        let row = |layer: &LayerTime| {
            let share = format!("{:.1}%", 100.0 * of_all_copies(layer) / total);
            let copies = layer.names.len().to_string();
            let speed = layer.operations.map_or_default(|count| rounded(count / layer.seconds / 1e9));
            [layer.folder.clone(), share, copies, duration(layer.seconds), speed, layer.names.join(", ")]
        };
        let titles = ["Folder", "Share", "Copies", "Time of one", "GFLOP/s", "Layers"];
        let text = format!(
            "Each kind of layer was tuned and timed on its own, and has a report in its folder. \
             Their times add up to {}. The whole was measured at {}.",
            duration(total),
            duration(self.summary.seconds.median)
        );
        paragraph(&text) + &table(Some(titles), layers.into_iter().map(row))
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
        for (name, label) in self.timed.iter().flat_map(|trial| &trial.choices) {
            if !numbers_in(label).is_empty() {
                decisions.entry(name).or_default().insert(label);
            }
        }
        let mut varied: Vec<_> = decisions.into_iter().filter(|(_, labels)| labels.len() > 1).collect();
        varied.sort_by_key(|(_, labels)| std::cmp::Reverse(labels.len()));
        if varied.is_empty() {
            return paragraph("No size was varied.");
        }
        varied.into_iter().take(MOST_SIZE_PLOTS).map(|(name, labels)| self.size_plot(name, labels)).collect()
    }

    /// The times of the trials by their option for one decision, with the options in the order of their sizes.
    fn size_plot(&self, name: &str, labels: BTreeSet<&str>) -> String {
        let mut labels = Vec::from_iter(labels);
        labels.sort_by_cached_key(|label| {
            let sizes = numbers_in(label);
            (sizes.iter().copied().fold(1, u64::saturating_mul), sizes)
        });
        let dots = self.dots(|trial| {
            let chosen = trial.choices.get(name)?;
            Some(labels.iter().position(|label| chosen == label)? as f64)
        });
        format!("<h3>{}</h3>\n{}", encode_text(name), plots::by_option(&labels, &dots))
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
