//! The report's markup. `maud` escapes every name that goes into it.

use backprop::privacy::guarantee;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::chart::{BOTTOM, Chart, LEFT, RIGHT};
use super::facts::{ClassRow, Report, describe};

fn privacy(report: &Report) -> Markup {
    html! {
        h2 { "Privacy" }
        @if let Some(epsilon) = report.settings.epsilon {
            p { (guarantee(epsilon)) }
            p {
                "Every count and score on this page has noise too. The guarantee does not cover the schema, the settings, "
                "or which IDs are present, and a person's rows in other jobs add to it."
            }
            @if report.job.is_none() { p { "In a dry run the noise is a simulation, and protects nothing." } }
        } @else {
            p { "There is no noise. Whoever has this model or these scores may be able to read single rows from them." }
        }
    }
}

impl Report<'_> {
    /// The page, with no script and no outside resource.
    pub fn to_html(&self) -> String {
        table::user_text::lines(&page(self).into_string())
    }
}

fn page(report: &Report) -> Markup {
    let holdout = report.outcome.holdout.as_ref();
    let classes = holdout.map(|score| report.classes(&score.confusion)).unwrap_or_default();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (report.title) ": model report" }
                style { (PreEscaped(include_str!("../../assets/report.css"))) }
            }
            body {
                (heading(report))
                @if holdout.is_none() && report.outcome.epochs.is_empty() {
                    p { "There is no holdout, or too small a one to score through the noise." }
                } @else if holdout.is_none() {
                    p { "There is no holdout, or too small a one to score, so these figures may flatter the model." }
                }
                @if !report.outcome.epochs.is_empty() {
                    h2 { "Learning" }
                    .charts { @for chart in report.charts() { (figure(&chart)) } }
                    p { "Training figures are gathered while an epoch runs. The model never learns from the holdout." }
                }
                @if !classes.is_empty() {
                    h2 { "Confusion on the holdout" }
                    .scroll { (confusion(&classes)) }
                }
                (privacy(report))
                h2 { "Contributors" }
                .scroll { (contributors(report)) }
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

fn confusion(classes: &[ClassRow]) -> Markup {
    html! {
        table.confusion {
            thead {
                tr { th {} th colspan=(classes.len()) { "Predicted" } }
                tr {
                    th { "Actual" }
                    @for class in classes { th scope="col" { (class.name) } }
                    th { "Recall" } th { "Precision" }
                }
            }
            @for (actual, class) in classes.iter().enumerate() {
                tr {
                    th scope="row" { (class.name) }
                    @for (predicted, (count, share)) in class.counts.iter().enumerate() {
                        td.(if predicted == actual { "right" } else { "wrong" }) style={ "--share: " (share) "%" } {
                            (count)
                        }
                    }
                    td { (class.recall) } td { (class.precision) }
                }
            }
        }
    }
}

fn contributors(report: &Report) -> Markup {
    let is_job = report.job.is_some();
    html! {
        table.wide {
            thead { tr { th { "Owner" } th.count { "Rows" } th { "Columns" } @if is_job { th { "Approved" } } } }
            @for contribution in report.contributions {
                tr {
                    th scope="row" { (contribution.owner) }
                    td.count { (contribution.rows) }
                    td { (report.held(contribution)) }
                    @if is_job { td { @if contribution.approved { "signed" } @else { "no" } } }
                }
            }
        }
    }
}
