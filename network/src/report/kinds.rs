//! The reports of the jobs that train nothing.

use backprop::GivenModel;
use maud::{Markup, html};
use table::Schema;

use super::cohort::CohortTable;
use super::facts::Contribution;
use super::scores::Scores;
use super::{plots, sections};

/// What a report says of its job, whatever the kind.
pub struct JobFacts<'a> {
    /// The study's name, or the files' for a dry run.
    pub title: &'a str,
    /// The job's ID. A dry run has none.
    pub job: Option<&'a str>,
    /// The study's schema.
    pub schema: &'a Schema,
    /// The job's differential privacy, or `None` if it was exact.
    pub epsilon: Option<f64>,
    /// Who gave what.
    pub contributions: &'a [Contribution],
}

impl JobFacts<'_> {
    /// The page of a `describe` job.
    pub fn cohort_page(&self, table: &CohortTable) -> String {
        let body = html! {
            @for warning in &table.warnings { p.warning { (warning) } }
            (sections::grid(&table.grid()))
            @if table.columns.iter().any(|column| column.overall.readable().is_some()) {
                h2 { "The numbers by owner" }
                .charts.small { @for column in &table.columns { (plots::histograms(column)) } }
            }
        };
        self.page("cohort table", &html! { "How each column is distributed." }, &body)
    }

    /// The page of an `evaluate` job.
    pub fn scores_page(&self, model: &GivenModel, scores: Option<&Scores>) -> String {
        let subject = html! {
            "How well " @match model {
                GivenModel::Sealed { sha256, .. } => { "the model with the SHA-256 " code { (sha256) } }
                GivenModel::Kept { job, .. } => { "the kept model of job " code { (job) } }
            }
            " predicts " b { (self.schema.label().name) } "."
        };
        let body = html! {
            @match scores {
                Some(scores) => (sections::scores(self.schema, scores)),
                None => p { "Too few rows have a label to give any score." },
            }
        };
        self.page("evaluation", &subject, &body)
    }

    fn page(&self, kind: &str, subject: &Markup, body: &Markup) -> String {
        let body = html! {
            h1 { (self.title) }
            p {
                (subject) " "
                @match self.job {
                    Some(job) => { "Computed on encrypted data by job " code { (job) } "." }
                    None => "A dry run: computed on one machine, without encryption.",
                }
            }
            (body)
            (sections::privacy(self.epsilon, self.job.is_some(), "these figures"))
            (sections::contributors(self.schema, self.contributions, self.job.is_some()))
        };
        sections::document(self.title, kind, &body)
    }
}
