//! A finished model with its scores, and the files that it is saved as.

use std::fs;
use std::path::Path;

use backprop::{Epoch, Outcome, Settings};
use network::{Contribution, Model, Report, label_error};
use serde::Serialize;
use sha2::{Digest, Sha256};
use table::Schema;

use crate::error::{Result, Within};
use crate::events::{Event, Observer};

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
    epochs: Vec<Epoch>,
    /// Empty if the servers keep the model.
    onnx: Vec<u8>,
}

/// A model's headline figures.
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
    /// The training loss of each epoch.
    pub loss: Vec<f64>,
    /// A classifier's accuracy on the holdout, or without one on the training rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<f64>,
    /// A regression's root mean squared error on the same rows, in the label's units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<f64>,
    /// The SHA-256 of `model.onnx`, or empty if the servers keep the model.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub model_sha256: String,
}

impl Trained {
    pub(crate) fn new(origin: Origin, outcome: Outcome) -> Result<Self> {
        let is_kept = origin.settings.keep.is_some();
        let onnx = if is_kept { Vec::new() } else { Model::new(&origin.schema, &outcome.network)?.to_onnx() };
        Ok(Self { origin, epochs: outcome.epochs, onnx })
    }

    /// The bytes of `model.onnx`, or none if the servers keep the model.
    pub fn onnx(&self) -> &[u8] {
        &self.onnx
    }

    /// The headline figures.
    pub fn summary(&self) -> Summary {
        let last = self.epochs.last();
        let holdout = last.and_then(|epoch| epoch.holdout.as_ref());
        let score = holdout.or(last.map(|epoch| &epoch.training));
        let holdout_rows = holdout.map_or(0, |score| score.rows);
        Summary {
            rows: last.map_or(0, |epoch| epoch.training.rows) + holdout_rows,
            holdout_rows,
            features: self.origin.schema.layout().feature_count(),
            epochs: self.epochs.len(),
            loss: self.epochs.iter().map(|epoch| epoch.training.loss).collect(),
            accuracy: score.and_then(|score| score.accuracy),
            rmse: score.and_then(|score| label_error(&self.origin.schema, score)),
            model_sha256: if self.onnx.is_empty() { String::new() } else { hex::encode(Sha256::digest(&self.onnx)) },
        }
    }

    /// Writes `model.onnx` and `report.html` into `folder`, each whole or not at all, for this user alone.
    pub fn save(&self, folder: &Path, observer: &dyn Observer) -> Result<()> {
        let Origin { title, job, schema, settings, contributions } = &self.origin;
        let (epochs, model_sha256) = (&self.epochs, &self.summary().model_sha256);
        let report = Report { title, job: job.as_deref(), schema, settings, epochs, contributions, model_sha256 };
        let write = |name: &str, bytes: &[u8]| protocol::secret_file::replace(&folder.join(name), bytes);
        // Rename a different model that is already there, so that it is neither lost nor taken for this report's.
        if let Some(other) = fs::read(folder.join("model.onnx")).ok().filter(|other| *other != self.onnx) {
            let aside = folder.join(format!("model-{:.8}.onnx", hex::encode(Sha256::digest(&other))));
            fs::rename(folder.join("model.onnx"), &aside).within(|| format!("cannot write {}", aside.display()))?;
            observer.on(Event::ModelMovedAside(&aside));
        }
        let model = if self.onnx.is_empty() { Ok(()) } else { write("model.onnx", &self.onnx) };
        model
            .and_then(|()| write("report.html", report.to_html().as_bytes()))
            .within(|| format!("cannot write the model into {}", folder.display()))
    }
}
