//! The report's square plots, and the histograms of a cohort table.

use backprop::{CalibrationGroup, RegressionScores};
use maud::{Markup, html};

use super::chart::round_step;
use super::cohort::DescribedColumn;
use super::grid::{Notation, decimals_for};
use super::scores::ClassScores;

/// The edges of the square, in a view box of 320 by 310.
const LEFT: f64 = 56.0;
const TOP: f64 = 10.0;
const SIDE: f64 = 250.0;

/// Two axes with the same scale, and the diagonal between them.
struct Square {
    /// The first and the last tick, in steps.
    ticks: [i32; 2],
    step: f64,
}

impl Square {
    fn around(least: f64, greatest: f64) -> Self {
        let step = round_step((greatest - least).max(greatest.abs() * 1e-6).max(1e-12) / 5.0);
        let first = (least / step).floor() as i32;
        Self { ticks: [first, ((greatest / step).ceil() as i32).clamp(first + 1, first + 8)], step }
    }

    fn along(&self, value: f64) -> f64 {
        SIDE * ((value / self.step - f64::from(self.ticks[0])) / f64::from(self.ticks[1] - self.ticks[0]))
            .clamp(0.0, 1.0)
    }

    fn x(&self, value: f64) -> String {
        format!("{:.1}", LEFT + self.along(value))
    }

    fn y(&self, value: f64) -> String {
        format!("{:.1}", TOP + SIDE - self.along(value))
    }

    fn draw(&self, title: &str, [across, up]: [&str; 2], marks: &Markup) -> Markup {
        let notation = Notation::Decimals(decimals_for(self.step).saturating_sub(2));
        html! {
            figure.square {
                figcaption { b { (title) } }
                svg viewBox="0 0 320 310" role="img" aria-label=(title) {
                    @for tick in (self.ticks[0]..=self.ticks[1]).map(|tick| f64::from(tick) * self.step) {
                        line x1=(LEFT) x2=(LEFT + SIDE) y1=(self.y(tick)) y2=(self.y(tick)) {}
                        line x1=(self.x(tick)) x2=(self.x(tick)) y1=(TOP) y2=(TOP + SIDE) {}
                        text x=(LEFT - 6.0) y=(self.y(tick)) dy="4" text-anchor="end" { (notation.value(tick)) }
                        text x=(self.x(tick)) y=(TOP + SIDE + 17.0) text-anchor="middle" { (notation.value(tick)) }
                    }
                    line.diagonal x1=(LEFT) y1=(TOP + SIDE) x2=(LEFT + SIDE) y2=(TOP) {}
                    text x=(LEFT + SIDE / 2.0) y=(TOP + SIDE + 38.0) text-anchor="middle" { (across) }
                    text x=(-TOP - SIDE / 2.0) y="12" transform="rotate(-90)" text-anchor="middle" { (up) }
                    g.holdout { (marks) }
                }
            }
        }
    }
}

pub(super) fn calibration(title: &str, axes: [&str; 2], groups: &[CalibrationGroup], least: f64) -> Markup {
    let ends = |group: &CalibrationGroup| group.observed.interval.unwrap_or([group.observed.value; 2]);
    let values = || groups.iter().flat_map(|group| ends(group).into_iter().chain([group.predicted]));
    let Some(greatest) = values().reduce(f64::max) else { return html! {} };
    let square = Square::around(values().fold(least, f64::min), greatest);
    let marks = html! {
        @for group in groups {
            @let (x, [low, high]) = (square.x(group.predicted), ends(group).map(|end| square.y(end)));
            polyline.interval points={ (x) "," (low) " " (x) "," (high) } {}
            circle cx=(x) cy=(square.y(group.observed.value)) r="3.5" { title { (group.rows) " rows" } }
        }
    };
    square.draw(title, axes, &marks)
}

/// A class's ROC curve and calibration plot.
pub(super) fn of_class(ClassScores { name, scores }: &ClassScores) -> Markup {
    let square = Square::around(0.0, 1.0);
    let curve = html! { polyline points={ @for [x, y] in &scores.roc { (square.x(*x)) "," (square.y(*y)) " " } } {} };
    html! {
        @if !scores.roc.is_empty() { (square.draw(&format!("ROC curve of \"{name}\""), ["1 − specificity", "sensitivity"], &curve)) }
        (calibration(&format!("Calibration of \"{name}\""), ["predicted risk", "observed share"], &scores.calibration, 0.0))
    }
}

pub(super) fn of_regression(scores: &RegressionScores) -> Markup {
    calibration("Calibration", ["mean prediction", "mean label"], &scores.calibration, f64::INFINITY)
}

/// A number's histogram at each owner, one above the other on the same axis.
pub(super) fn histograms(column: &DescribedColumn) -> Markup {
    const WIDTH: f64 = 300.0;
    const ROW: f64 = 52.0;
    let owners = column.by_owner.iter().filter_map(|own| Some((&own.owner, &own.cells.readable()?.histogram)));
    let owners: Vec<_> = owners.collect();
    let used = || owners.iter().flat_map(|(_, counts)| (0..counts.len()).filter(|&bin| counts[bin] > 0));
    let (Some(first), Some(last), Some(axis)) = (used().min(), used().max(), column.column.kind.axis()) else {
        return html! {};
    };
    let (bar, height) = (WIDTH / (last + 1 - first) as f64, ROW * owners.len() as f64);
    let edge = |bin: usize| column.value(axis.value(1.0 + 65_534.0 * bin as f64 / owners[0].1.len() as f64));
    html! {
        figure {
            figcaption { b { (column.name) } @if axis.log_above.is_some() { " (logarithmic)" } }
            svg viewBox={ "0 0 " (WIDTH) " " (height + 18.0) } role="img" aria-label={ (column.name) " by owner" } {
                @for ((owner, counts), row) in owners.iter().zip(1..) {
                    @let (base, most) = (ROW * f64::from(row), counts.iter().copied().fold(1, u64::max) as f64);
                    text y=(base - ROW + 14.0) { (owner) }
                    line x2=(WIDTH) y1=(base) y2=(base) {}
                    @for (bin, &count) in counts[first..=last].iter().enumerate().filter(|(_, count)| **count > 0) {
                        @let tall = (ROW - 20.0) * count as f64 / most;
                        rect.(if column.is_doubtful { "holdout" } else { "training" })
                            x=(format!("{:.1}", bar * bin as f64)) y=(format!("{:.1}", base - tall))
                            width=(format!("{:.1}", bar - 0.6)) height=(format!("{tall:.1}")) { title { (count) } }
                    }
                }
                text y=(height + 15.0) { (edge(first)) }
                text x=(WIDTH) y=(height + 15.0) text-anchor="end" { (edge(last + 1)) }
            }
        }
    }
}
