//! The markup of a trained model's report. `maud` escapes every name that goes into it.

use maud::{Markup, html};

use super::chart::{BOTTOM, Chart, LEFT, RIGHT};
use super::facts::{Report, describe};
use super::scores::Scores;
use super::sections;

impl Report<'_> {
    /// The page, with no script and no outside resource.
    pub fn to_html(&self) -> String {
        table::user_text::lines(&sections::document(self.title, "model report", &page(self)))
    }
}

fn page(report: &Report) -> Markup {
    let holdout = report.outcome.holdout.as_ref();
    html! {
        (heading(report))
        @if holdout.is_none() && report.outcome.epochs.is_empty() {
            p { "There is no holdout, or too small a one to score through the noise." }
        } @else if holdout.is_none() {
            p { "There is no holdout, or too small a one to score, so these figures may flatter the model." }
        }
        @if let Some(coefficients) = crate::Coefficients::new(report.schema, report.settings, report.outcome) {
            (sections::grid(&coefficients.grid()))
        }
        @if let Some(scores) = holdout.and_then(|holdout| Scores::of_holdout(report.schema, holdout, report.contributions)) {
            (sections::scores(report.schema, &scores))
        }
        (super::survival::section(report))
        @if !report.outcome.epochs.is_empty() {
            h2 { "Learning" }
            .charts { @for chart in report.charts() { (figure(&chart)) } }
            p { "Training figures are gathered while an epoch runs. The model never learns from the holdout." }
        }
        (sections::privacy(report.settings.epsilon, report.job.is_some(), "this model or these scores"))
        (sections::contributors(report.schema, report.contributions, report.job.is_some()))
        h2 { "Settings" }
        dl.settings { @for (name, value) in report.settings() { div { dt { (name) } dd { (value) } } } }
        h2 { "Columns" }
        .scroll { table.wide {
            @for column in report.schema.columns() {
                tr { th scope="row" { (column.name) } td { (describe(&column.kind)) } }
            }
        } }
        footer {
            @if report.settings.keep.is_some() {
                p { "The model stays as shares at the two servers." }
            } @else {
                p { "SHA-256 of model.onnx: " code { (report.model_sha256) } }
            }
        }
    }
}

fn heading(report: &Report) -> Markup {
    html! {
        h1 { (report.title) }
        p {
            "A model that predicts " b { (report.schema.label().name) } ". "
            @if let Some(job) = report.job {
                "Trained on encrypted data by job " code { (job) } "."
            } @else {
                "A dry run: trained on one machine, without encryption."
            }
        }
        .figures {
            @for (figure, caption) in report.figures() {
                div { b { (figure) } (caption) }
            }
        }
    }
}

fn figure(chart: &Chart) -> Markup {
    html! {
        figure {
            figcaption { b { (chart.title) } @for line in &chart.lines { span.(line.name) { (line.name) } } }
            svg viewBox="0 0 440 250" role="img" aria-label={ (chart.title) " by epoch" } {
                @for tick in &chart.y_ticks {
                    line x1=(LEFT) x2=(RIGHT) y1=(tick.at) y2=(tick.at) {}
                    text x=(LEFT - 8.0) y=(tick.at) dy="4" text-anchor="end" { (tick.label) }
                }
                @for tick in &chart.x_ticks {
                    text x=(tick.at) y=(BOTTOM + 19.0) text-anchor="middle" { (tick.label) }
                }
                text x=((LEFT + RIGHT) / 2.0) y=(BOTTOM + 37.0) text-anchor="middle" { "epoch" }
                @for line in &chart.lines {
                    g.(line.name) {
                        polyline points={ @for point in &line.points { (point.x) "," (point.y) " " } } {}
                        @for point in &line.points {
                            circle cx=(point.x) cy=(point.y) r="2.5" { title { (line.name) ", " (point.tip) } }
                        }
                    }
                }
            }
        }
    }
}
