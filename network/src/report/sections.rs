//! The parts that the reports of all kinds of job share. `maud` escapes every name that goes into them.

use backprop::privacy::guarantee;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use table::Schema;

use super::facts::{ClassRow, Contribution, classes, held};
use super::grid::Grid;
use super::plots;
use super::scores::Scores;

/// A page with no script and no outside resource.
pub(super) fn document(title: &str, subject: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) ": " (subject) }
                style { (PreEscaped(include_str!("../../assets/report.css"))) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

pub(super) fn grid(Grid { title, header, rows, notes }: &Grid) -> Markup {
    let groups = rows.chunk_by(|_, next| next[0].starts_with(' '));
    html! {
        section.short[rows.len() <= 16] {
            h2 { (title) }
            .scroll { table.grid {
                thead { tr { @for name in header { th scope="col" { (name) } } } }
                @for group in groups { tbody { @for row in group {
                    tr.part[row[0].starts_with(' ')] { th scope="row" { (row[0].trim()) } @for cell in &row[1..] { td { (cell) } } }
                } } }
            } }
            @for note in notes { p { (note) } }
        }
    }
}

pub(super) fn scores(schema: &Schema, scores: &Scores) -> Markup {
    let (grids, classes) = (scores.grids(), classes(schema, &scores.confusion));
    html! {
        @for own in grids.iter().take(1) { (grid(own)) }
        .charts.plots {
            @for class in &scores.classes { (plots::of_class(class)) }
            @if let Some(scores) = &scores.regression { (plots::of_regression(scores)) }
        }
        @for own in grids.iter().skip(1) { (grid(own)) }
        @if !classes.is_empty() {
            section.short { h2 { "Confusion" } .scroll { (confusion(&classes)) } }
        }
    }
}

/// `result` names what the job gives.
pub(super) fn privacy(epsilon: Option<f64>, is_job: bool, result: &str) -> Markup {
    html! {
        h2 { "Privacy" }
        @if let Some(epsilon) = epsilon {
            p { (guarantee(epsilon)) }
            p {
                "Every figure on this page has noise. The guarantee does not cover the schema, the settings, "
                "or which IDs are present, and a person's rows in other jobs add to it."
            }
            @if !is_job { p { "In a dry run the noise is a simulation, and protects nothing." } }
        } @else {
            p { "There is no noise. Whoever has " (result) " may be able to read single rows from them." }
        }
    }
}

pub(super) fn contributors(schema: &Schema, contributions: &[Contribution], is_job: bool) -> Markup {
    html! {
        h2 { "Contributors" }
        .scroll { table.wide {
            thead { tr { th { "Owner" } th.count { "Rows" } th { "Columns" } @if is_job { th { "Approved" } } } }
            @for contribution in contributions {
                tr {
                    th scope="row" { (contribution.owner) }
                    td.count { (contribution.rows) }
                    td { (held(schema, contribution)) }
                    @if is_job { td { @if contribution.approved { "signed" } @else { "no" } } }
                }
            }
        } }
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
