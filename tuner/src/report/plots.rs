//! The report's plots, as SVG.

use crate::units::{duration, rounded};
use plotters::coord::Shift;
use plotters::prelude::*;
use std::ops::Range;

const WIDTH: u32 = 800;
const HEIGHT: u32 = 340;
const ROW_HEIGHT: u32 = 17;
const FONT: (&str, u32) = ("sans-serif", 16);
const INK: RGBColor = RGBColor(28, 36, 48);
const GRID: RGBColor = RGBColor(228, 232, 238);
const TRIAL: RGBColor = RGBColor(44, 111, 187);
const WINNER: RGBColor = RGBColor(205, 48, 48);
/// Trials this many times as slow as the best are drawn on the edge, so that the others can be told apart.
const SLOWEST: f64 = 2.0;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// A trial: its time, and what that is plotted against.
pub struct Dot {
    pub x: f64,
    pub y: f64,
    pub has_won: bool,
}

fn svg(height: u32, draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut text = String::new();
    draw(&SVGBackend::with_string(&mut text, (WIDTH, height)).into_drawing_area())
        .expect("drawing into a string cannot fail");
    text
}

fn frame<'a, 'b>(area: &'a Area<'b>, left: u32) -> ChartBuilder<'a, 'static, SVGBackend<'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin(10).margin_right(30).x_label_area_size(44).y_label_area_size(left);
    builder
}

/// Draws the axes of a chart, whatever its kinds of coordinates.
macro_rules! axes {
    ($chart:expr, $x_title:expr, $x_label:expr, $y_title:expr, $y_label:expr, $y_count:expr) => {
        $chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(GRID)
            .label_style(FONT.into_font().color(&INK))
            .x_desc($x_title)
            .x_labels(8)
            .x_label_formatter($x_label)
            .y_desc($y_title)
            .y_labels($y_count)
            .y_label_formatter($y_label)
            .draw()
    };
}

/// The least and the greatest of the positive values.
fn bounds(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (least, most) = values
        .filter(|value| *value > 0.0)
        .fold((f64::MAX, 0.0_f64), |(least, most), value| (least.min(value), most.max(value)));
    if most > 0.0 { least..most } else { 1.0..1.0 }
}

/// The range of the time axis, and its title.
fn times(dots: &[Dot]) -> (Range<f64>, &'static str) {
    let Range { start, end } = bounds(dots.iter().map(|dot| dot.y));
    let title = if end > SLOWEST * start { "time of a call (slower ones are at the edge)" } else { "time of a call" };
    (start * 0.95..end.min(SLOWEST * start) * 1.02, title)
}

/// A circle for each dot. The winner is drawn last.
fn circles<C>(dots: &[Dot], at: impl Fn(&Dot) -> C) -> impl Iterator<Item = Circle<C, u32>> {
    let others = dots.iter().filter(|dot| !dot.has_won);
    others.chain(dots.iter().filter(|dot| dot.has_won)).map(move |dot| match dot.has_won {
        true => Circle::new(at(dot), 5, WINNER.filled()),
        false => Circle::new(at(dot), 3, TRIAL.mix(0.45).filled()),
    })
}

/// Each trial at its moment, under a line for the best so far.
pub fn progress(dots: &[Dot]) -> String {
    let (range, title) = times(dots);
    let end = bounds(dots.iter().map(|dot| dot.x)).end * 1.02;
    let mut steps: Vec<(f64, f64)> = Vec::new();
    for dot in dots {
        match steps.last() {
            Some((_, best)) if *best <= dot.y => {}
            last => steps.extend([(dot.x, last.map_or(dot.y, |(_, best)| *best)), (dot.x, dot.y)]),
        }
    }
    steps.extend(steps.last().map(|(_, best)| (end, *best)));
    svg(HEIGHT, |area| {
        let mut chart = frame(area, 90).build_cartesian_2d(0.0..end, range.clone())?;
        axes!(
            chart,
            "seconds of search",
            &|seconds| format!("{}", (seconds * 1e3).round() / 1e3),
            title,
            &|time| duration(*time),
            8
        )?;
        chart
            .draw_series(LineSeries::new(steps.into_iter().map(|(x, y)| (x, y.min(range.end))), INK.stroke_width(2)))?;
        chart.draw_series(circles(dots, |dot| (dot.x, dot.y.min(range.end)))).map(drop)
    })
}

/// The winner under the roofs of memory and arithmetic.
pub fn roofline(intensity: f64, speed: f64, bandwidth: f64, peak: Option<f64>) -> String {
    let ridge = peak.map_or(intensity, |peak| peak / bandwidth);
    let (left, right) = (intensity.min(ridge) / 8.0, intensity.max(ridge) * 8.0);
    let roof = [left, ridge, right].map(|x| (x, (x * bandwidth).min(peak.unwrap_or(f64::MAX)) / 1e9));
    let (low, high) = (roof[0].1.min(speed / 2e9), roof[2].1.max(speed / 1e9) * 1.2);
    // Whole decades, so that the axis has labels.
    let (low, high) = (10_f64.powf(low.log10().floor()), 10_f64.powf(high.log10().ceil()));
    svg(HEIGHT, |area| {
        let mut chart = frame(area, 90).build_cartesian_2d((left..right).log_scale(), (low..high).log_scale())?;
        let titles = ["operations for each byte of the arguments and results", "billion operations a second"];
        axes!(chart, titles[0], &|x| rounded(*x), titles[1], &|y| rounded(*y), 8)?;
        chart.draw_series(LineSeries::new(roof, INK.stroke_width(2)))?;
        chart.draw_series([Circle::new((intensity, speed / 1e9), 5, WINNER.filled())]).map(drop)
    })
}

fn row_label(labels: &[&str], row: &SegmentValue<usize>) -> String {
    let label = if let SegmentValue::CenterOf(row) = row { labels.get(*row) } else { None };
    label.map_or_default(|label| label.chars().take(28).collect())
}

/// A row for each option, which a dot's `x` is the position of.
pub fn by_option(labels: &[&str], dots: &[Dot]) -> String {
    let (range, title) = times(dots);
    svg(70 + ROW_HEIGHT * labels.len() as u32, |area| {
        let mut chart = frame(area, 180).build_cartesian_2d(range.clone(), (0..labels.len() - 1).into_segmented())?;
        axes!(chart, title, &|time| duration(*time), "", &|row| row_label(labels, row), labels.len())?;
        chart.draw_series(circles(dots, |dot| (dot.y.min(range.end), SegmentValue::CenterOf(dot.x as usize)))).map(drop)
    })
}

/// Times against a count.
pub fn against(count_title: &str, dots: &[Dot]) -> String {
    let (range, title) = times(dots);
    let counts = bounds(dots.iter().map(|dot| dot.x));
    svg(HEIGHT, |area| {
        let mut chart =
            frame(area, 90).build_cartesian_2d((counts.start / 1.5..counts.end * 1.5).log_scale(), range.clone())?;
        axes!(chart, count_title, &|count| format!("{count:.0}"), title, &|time| duration(*time), 8)?;
        chart.draw_series(circles(dots, |dot| (dot.x, dot.y.min(range.end)))).map(drop)
    })
}

/// A bar for each count.
pub fn bars(counts: &[(&str, usize)]) -> String {
    let labels: Vec<_> = counts.iter().map(|(label, count)| format!("{label}: {count}")).collect();
    let labels: Vec<_> = labels.iter().map(String::as_str).collect();
    let most = counts.iter().map(|(_, count)| *count).max().unwrap_or(1);
    let last = counts.len().max(2) - 1;
    svg(70 + 26 * (last as u32 + 1), |area| {
        let mut chart = frame(area, 200).build_cartesian_2d(0..most, (0..last).into_segmented())?;
        axes!(chart, "trials", &usize::to_string, "", &|row| row_label(&labels, row), last + 1)?;
        let bar = |(row, (_, count)): (usize, &(&str, usize))| {
            let top = if row == last { SegmentValue::Last } else { SegmentValue::Exact(row + 1) };
            let mut bar = Rectangle::new([(0, SegmentValue::Exact(row)), (*count, top)], TRIAL.filled());
            bar.set_margin(4, 4, 0, 0);
            bar
        };
        chart.draw_series(counts.iter().enumerate().map(bar)).map(drop)
    })
}
