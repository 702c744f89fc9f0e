//! Puts speeds and the results of tuning into words.

use sched_ir::Element;
use sched_tuner::{Stop, Summary, duration, rounded};
use std::path::Path;

/// What billions of operations a second are called for this type.
pub fn rate_unit(element: Option<Element>) -> &'static str {
    if element.is_some_and(|element| element.epsilon().is_none()) { "GOP/s" } else { "GFLOP/s" }
}

/// What to say of times whose turns differ by this share.
pub fn noisy(noise: f64) -> String {
    format!("the machine is noisy, and turns differed by {:.0}%; stop other work for steadier times", 100.0 * noise)
}

/// A winner's time and speed, as in `14.7 µs ± 0.3% (98.1 GFLOP/s, 87.0% of peak)`.
pub fn speed(summary: &Summary) -> String {
    let seconds = summary.seconds;
    let mut text = duration(seconds.median);
    if seconds.low < seconds.high {
        text += &format!(" ± {:.1}%", 50.0 * (seconds.high - seconds.low) / seconds.median);
    }
    if let Some(rate) = summary.operations_per_second {
        let unit = rate_unit(summary.arithmetic.map(|arithmetic| arithmetic.element));
        let peak = summary.roofs.operations_per_second;
        let share = peak.map_or_default(|peak| format!(", {}% of peak", rounded(100.0 * rate / peak)));
        text += &format!(" ({} {unit}{share})", rounded(rate / 1e9));
    }
    text
}

/// The line that `sched tune` prints for the winner in `path`.
pub fn verdict(summary: &Summary, path: &Path) -> String {
    let path = path.display();
    let speed = speed(summary);
    let spent = duration(summary.elapsed_seconds);
    if !summary.schedules.is_empty() {
        let ends: Vec<_> = summary.schedules.iter().map(|share| share.up_to.to_string()).collect();
        return format!("{path}: {speed} on average, with schedules up to {}\n", ends.join(", "));
    }
    if !summary.layers.is_empty() {
        let layers: usize = summary.layers.iter().map(|kind| kind.names.len()).sum();
        let kinds = summary.layers.len();
        return format!("{path}: {speed}, with {layers} layers of {kinds} kinds tuned in {spent}\n");
    }
    let why = match summary.stop {
        Stop::Budget => "",
        Stop::Exhausted => ", all that there are",
        Stop::Interrupted => ", until interrupted",
    };
    let mut trials = if summary.trials == 1 { "1 trial".to_owned() } else { format!("{} trials", summary.trials) };
    if summary.resumed_trials > 0 {
        trials += &format!(" ({} from earlier runs)", summary.resumed_trials);
    }
    format!("{path}: {speed}, best of {trials} in {spent}{why}\n")
}
