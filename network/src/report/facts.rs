//! What the report that comes with a model says. `page.rs` lays it out.

use backprop::{Figure, Outcome, Score, Settings};
use table::{Kind, Schema};

use super::chart::Chart;
use super::grid::{Notation, decimals_for};

const SUITED: &str = "suited to the rows";

/// The facts of one training run.
pub struct Report<'a> {
    /// The study's name, or the file's for a dry run.
    pub title: &'a str,
    /// The job's ID. A dry run has none.
    pub job: Option<&'a str>,
    /// The study's schema.
    pub schema: &'a Schema,
    /// The job's settings.
    pub settings: &'a Settings,
    /// What the job gave.
    pub outcome: &'a Outcome,
    /// Who gave what.
    pub contributions: &'a [Contribution],
    /// The SHA-256 of `model.onnx`, in hexadecimal.
    pub model_sha256: &'a str,
}

/// One upload that a model was trained on.
#[derive(Clone, Debug)]
pub struct Contribution {
    /// Its owner's name.
    pub owner: String,
    /// Its number of rows.
    pub rows: usize,
    /// The schema's columns that it holds.
    pub columns: Vec<usize>,
    /// Whether its owner signed the job.
    pub approved: bool,
}

/// A root mean squared error in codes, in the label's own units.
pub fn label_error(schema: &Schema, rmse: Option<f64>) -> Option<f64> {
    Some(rmse? * schema.label().kind.axis()?.step)
}

pub(crate) struct ClassRow<'a> {
    pub name: &'a str,
    /// Each predicted class's count, and its share of the row in percent.
    pub counts: Vec<(u64, u64)>,
    pub recall: String,
    pub precision: String,
}

impl Report<'_> {
    /// Pairs of a figure and what it is.
    pub(crate) fn figures(&self) -> Vec<(String, String)> {
        let Outcome { epochs, training_rows, holdout, .. } = self.outcome;
        let training = epochs.last().map(|epoch| &epoch.training);
        let (of, accuracy, rmse) = match holdout {
            Some(holdout) => ("holdout", holdout.accuracy, holdout.rmse),
            None => {
                let accuracy = training.and_then(|score| Some(Figure { value: score.accuracy?, ..Figure::default() }));
                ("training", accuracy, training.and_then(|score| score.rmse))
            }
        };
        let mut figures = self.survival_figures();
        let interval = |figure: Figure, notation: Notation| {
            let ends = figure.interval.map(|ends| ends.map(|end| notation.value(end)));
            ends.map(|[low, high]| format!(" (95% interval {low} to {high})")).unwrap_or_default()
        };
        figures.extend(accuracy.map(|figure| {
            (Notation::Percent.value(figure.value), format!("{of} accuracy{}", interval(figure, Notation::Percent)))
        }));
        if let Some(holdout) = holdout {
            let caption = "by always naming the commonest class";
            figures.extend(holdout.baseline.map(|share| (format!("{:.1}%", 100.0 * share), caption.into())));
            figures.extend(holdout.auc.map(|auc| {
                (
                    format!("{:.3}", auc.value),
                    format!("area under the ROC curve{}", interval(auc, Notation::Decimals(3))),
                )
            }));
            figures.extend(holdout.brier.map(|brier| {
                let interval = holdout.risks.first().map(|second| interval(second.brier, Notation::Decimals(3)));
                (format!("{brier:.3}"), format!("Brier score{}", interval.unwrap_or_default()))
            }));
        }
        if let Some(error) = label_error(self.schema, rmse) {
            let decimals = decimals_for(error);
            figures.push((format!("{error:.decimals$}"), format!("{of} error (root mean square)")));
        }
        let about = if self.settings.epsilon.is_some() { "about " } else { "" };
        figures.push((format!("{about}{training_rows}"), "training rows".into()));
        figures.extend(holdout.as_ref().map(|holdout| (format!("{about}{}", holdout.rows), "holdout rows".into())));
        figures
    }

    pub(crate) fn charts(&self) -> Vec<Chart> {
        let chart = |title: &str, unit, measure: &dyn Fn(&Score) -> Option<f64>| {
            let training = self.outcome.epochs.iter().filter_map(|epoch| measure(&epoch.training)).collect();
            let holdout = self.outcome.epochs.iter().filter_map(|epoch| measure(epoch.holdout.as_ref()?)).collect();
            Chart::new(title.into(), unit, [("training", training), ("holdout", holdout)])
        };
        let charts = [
            chart("Loss", "", &|score| Some(score.loss)),
            chart("Accuracy", "%", &|score| Some(100.0 * score.accuracy?)),
        ];
        charts.into_iter().flatten().collect()
    }

    pub(crate) fn settings(&self) -> Vec<(&'static str, String)> {
        let settings = self.settings;
        let hidden: Vec<String> = settings.hidden.iter().map(usize::to_string).collect();
        let mut lines = vec![
            ("Input features", settings.applied_to(&self.schema.layout()).feature_count().to_string()),
            ("Hidden layers", if hidden.is_empty() { "none".into() } else { hidden.join(", ") }),
            ("Activation", settings.activation.to_string()),
            ("Optimiser", settings.optimizer_for(&self.schema.layout()).to_string()),
            (
                "Learning rate",
                settings.fixed_rate(&self.schema.layout()).map_or(SUITED.into(), |rate| (rate as f32).to_string()),
            ),
            ("Epochs", self.outcome.epochs_run(settings).to_string()),
            ("Batch", settings.batch.map_or(SUITED.into(), |batch| batch.to_string())),
            ("Holdout", settings.holdout.to_string()),
            ("Rows", settings.rows.to_string()),
            ("Seed", settings.seed.to_string()),
        ];
        if settings.uses_newton(&self.schema.layout()) {
            lines.retain(|(name, _)| !["Activation", "Learning rate", "Batch"].contains(name));
        }
        lines.extend(settings.stop_below.map(|loss| ("Stop below loss", loss.to_string())));
        if self.schema.label().kind.axis().is_none() {
            lines.push(("Loss", settings.loss.to_string()));
            lines.push(("Class weights", if settings.balance_classes { "balanced" } else { "none" }.into()));
        }
        lines
    }
}

pub(crate) fn classes<'a>(schema: &'a Schema, confusion: &[Vec<u64>]) -> Vec<ClassRow<'a>> {
    let rows = schema.label().kind.categories().into_iter().zip(confusion).enumerate();
    rows.map(|(class, (name, row))| {
        let (right, actual) = (row.get(class).copied().unwrap_or(0), row.iter().sum::<u64>());
        ClassRow {
            name,
            counts: row.iter().map(|&count| (count, 100 * count / actual.max(1))).collect(),
            recall: percent(right, actual),
            precision: percent(right, confusion.iter().filter_map(|row| row.get(class)).sum()),
        }
    })
    .collect()
}

pub(crate) fn held(schema: &Schema, contribution: &Contribution) -> String {
    let names = schema.column_names();
    if contribution.columns.len() == names.len() {
        return "all".into();
    }
    contribution.columns.iter().filter_map(|&column| names.get(column).copied()).collect::<Vec<_>>().join(", ")
}

pub(crate) fn describe(kind: &Kind) -> String {
    match kind {
        Kind::Number { range: [low, high], log_above: None } => format!("number from {low} to {high}"),
        Kind::Number { range: [low, high], .. } => format!("number from {low} to {high}, on a logarithmic scale"),
        Kind::Date { range: [low, high] } => format!("date from {low} to {high}"),
        kind => kind.categories().join(", "),
    }
}

fn percent(part: u64, whole: u64) -> String {
    if whole == 0 { "–".into() } else { format!("{:.1}%", 100.0 * part as f64 / whole as f64) }
}
