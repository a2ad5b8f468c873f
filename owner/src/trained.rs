//! A finished model with its scores, and the files that it is saved as.

use std::path::Path;

use backprop::{Holdout, Outcome, Settings};
use network::{Coefficients, Contribution, Model, Report, Scores, label_error};
use serde::Serialize;
use sha2::{Digest, Sha256};
use table::Schema;

use crate::error::Result;
use crate::events::Observer;
use crate::folds::CrossValidation;
use crate::result_files::{MODEL, ResultFiles};
use crate::survival::SurvivalSummary;

/// Where a model came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    /// The study's name, or the files' for a dry run.
    pub title: String,
    /// The job's ID. A dry run has none.
    pub job: Option<String>,
    /// The study's schema.
    pub schema: Schema,
    /// The job's settings.
    pub settings: Settings,
    /// The uploads, in the job's order.
    pub contributions: Vec<Contribution>,
}

/// The result of a job or a dry run.
pub struct Trained {
    origin: Origin,
    outcome: Outcome,
    /// For an exact dry run: how the model would do with the default noise.
    pub(crate) with_noise: Option<NoiseCost>,
    pub(crate) cross_validation: Option<CrossValidation>,
    /// Empty if the servers keep the model.
    onnx: Vec<u8>,
}

/// A model's headline figures. In a job with noise, the counts and scores have it too.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    /// Labelled rows, the holdout included.
    pub rows: u64,
    /// Labelled rows that were held out.
    pub holdout_rows: u64,
    /// The network's inputs.
    pub features: usize,
    /// The epochs that ran.
    pub epochs: usize,
    /// The training loss of each epoch. A job with noise has none.
    pub loss: Vec<f64>,
    /// A classifier's accuracy on the holdout, or without one on the training rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// What always naming the commonest class would get right of the holdout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<f64>,
    /// For two classes: the area under the holdout's ROC curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// For two classes: the mean squared error of the holdout's risks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brier: Option<f64>,
    /// The job's differential privacy, or `None` if it was exact.
    pub epsilon: Option<f64>,
    /// How far the noise moves the accuracy, 19 times in 20.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy_margin: Option<f64>,
    /// The same for the AUC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc_margin: Option<f64>,
    /// For an exact dry run: how a model with the default noise does on the same holdout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with_noise: Option<NoiseCost>,
    /// A regression's root mean squared error on the same rows, in the label's units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// All the holdout's scores, with their intervals, overall and by the owner of the label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scores: Option<Scores>,
    /// For a dry run that was asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cross_validation: Option<CrossValidation>,
    /// For a released model without hidden layers.
    #[serde(flatten)]
    pub coefficients: Option<Coefficients>,
    /// The figures of a survival model.
    #[serde(flatten)]
    pub survival: Option<SurvivalSummary>,
    /// The SHA-256 of `model.onnx`, or empty if the servers keep the model.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model_sha256: String,
}

/// The exact holdout scores of a model that was trained with noise.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct NoiseCost {
    /// The noise.
    pub epsilon: f64,
    /// A classifier's accuracy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// For two classes, the area under the ROC curve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<f64>,
    /// A regression's root mean squared error, in the label's units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// A survival model's concordance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concordance: Option<f64>,
}

impl NoiseCost {
    pub(crate) fn new(epsilon: f64, schema: &Schema, holdout: &Holdout) -> Self {
        let [accuracy, auc] = [holdout.accuracy, holdout.auc].map(|figure| Some(figure?.value));
        let concordance = holdout.survival.as_ref().and_then(|scores| Some(scores.concordance?.value));
        Self { epsilon, accuracy, auc, rmse: label_error(schema, holdout.rmse), concordance }
    }
}

impl Trained {
    pub(crate) fn new(origin: Origin, outcome: Outcome) -> Result<Self> {
        let is_kept = origin.settings.keep.is_some();
        let onnx = if is_kept { Vec::new() } else { Model::new(&origin.schema, &outcome.network)?.to_onnx() };
        Ok(Self { origin, outcome, with_noise: None, cross_validation: None, onnx })
    }

    /// The bytes of `model.onnx`, or none if the servers keep the model.
    pub fn onnx(&self) -> &[u8] {
        &self.onnx
    }

    /// The headline figures.
    pub fn summary(&self) -> Summary {
        let (Origin { schema, settings, .. }, Outcome { epochs, training_rows, holdout, .. }) =
            (&self.origin, &self.outcome);
        let training = epochs.last().map(|epoch| &epoch.training).filter(|_| holdout.is_none());
        let Holdout { rows, accuracy, baseline, auc, brier, rmse, .. } = holdout.clone().unwrap_or_default();
        let [accuracy_margin, auc_margin] =
            [accuracy, auc].map(|figure| settings.epsilon.and(Some(1.96 * figure?.noise)));
        Summary {
            rows: training_rows + rows,
            holdout_rows: rows,
            features: settings.applied_to(&schema.layout()).feature_count(),
            epochs: self.outcome.epochs_run(settings),
            loss: epochs.iter().map(|epoch| epoch.training.loss).collect(),
            accuracy: training.map_or(accuracy.map(|figure| figure.value), |score| score.accuracy),
            baseline,
            auc: auc.map(|figure| figure.value),
            brier,
            epsilon: settings.epsilon,
            accuracy_margin,
            auc_margin,
            with_noise: self.with_noise,
            rmse: label_error(schema, training.map_or(rmse, |score| score.rmse)),
            scores: holdout
                .as_ref()
                .and_then(|holdout| Scores::of_holdout(schema, holdout, &self.origin.contributions)),
            cross_validation: self.cross_validation.clone(),
            coefficients: Coefficients::new(schema, settings, &self.outcome),
            survival: SurvivalSummary::new(schema, settings, holdout.as_ref()),
            model_sha256: if self.onnx.is_empty() { String::new() } else { hex::encode(Sha256::digest(&self.onnx)) },
        }
    }

    /// Writes `model.onnx` and `report.html` into `folder`, each whole or not at all, for this user alone.
    pub fn save(&self, folder: &Path, observer: &dyn Observer) -> Result<()> {
        self.files().save(folder, observer).map(drop)
    }

    pub(crate) fn files(&self) -> ResultFiles {
        let Origin { title, job, schema, settings, contributions } = &self.origin;
        let (outcome, model_sha256) = (&self.outcome, &self.summary().model_sha256);
        let report = Report { title, job: job.as_deref(), schema, settings, outcome, contributions, model_sha256 };
        ResultFiles::new([(MODEL, self.onnx.clone()), ("report.html", report.to_html().into_bytes())])
    }
}
