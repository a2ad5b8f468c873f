//! Cross-validation in a dry run, so that settings are chosen before any budget is spent.

use backprop::{GivenModel, JobKind, ModelWords, PERSON_BYTES, Settings};
use network::Model;
use serde::Serialize;
use table::{Cells, Rows, Schema};

use crate::dry_run::{Holding, compute};
use crate::error::{Error, Result, require};
use crate::events::Observer;
use crate::finding::{Evaluation, Finding};

const MAX_FOLDS: usize = 100;

/// How models with the same settings do on rows that each has not seen.
#[derive(Clone, Debug, Serialize)]
pub struct CrossValidation {
    /// The parts into which the persons were divided.
    pub folds: usize,
    /// A classifier's accuracy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<OverFolds>,
    /// The area under the ROC curve; for several classes, its mean over them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auc: Option<OverFolds>,
    /// For two classes: the mean squared error of the risks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brier: Option<OverFolds>,
    /// A regression's root mean squared error, in the label's units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rmse: Option<OverFolds>,
}

/// One score of each fold that has it. They are exact, even where the training has noise.
#[derive(Clone, Debug, Serialize)]
pub struct OverFolds {
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation.
    pub sd: f64,
    /// Each of them.
    pub each: Vec<f64>,
}

/// Trains on all folds but one, and scores the model on that one, for each fold in turn.
pub(crate) fn cross_validate(
    schema: &Schema,
    settings: &Settings,
    holdings: &[Holding],
    folds: usize,
    observer: &dyn Observer,
) -> Result<CrossValidation> {
    require!((2..=MAX_FOLDS).contains(&folds), "the number of folds must be from 2 to {MAX_FOLDS}");
    require!(settings.survival.is_none(), "a survival model cannot be cross-validated; judge it by its holdout");
    let tables = holdings.iter().map(|own| own.cells.read(0..own.cells.rows())).collect::<Result<Vec<_>, _>>()?;
    let labelled = holdings.iter().zip(&tables).filter(|(own, _)| own.cells.columns().contains(&schema.inputs().len()));
    let mut persons: Vec<&[u8]> =
        labelled.flat_map(|(_, rows)| &rows.pseudonyms).map(|own| &own[..PERSON_BYTES]).collect();
    persons.sort_unstable();
    persons.dedup();

    // Rows in time order go into folds by whole stretches, and others by their person.
    let folds_of = |(holding, all): (&Holding, &Rows)| -> Result<Vec<Option<usize>>> {
        if !schema.is_in_time_order() {
            let place = |own: &backprop::Pseudonym| persons.binary_search(&&own[..PERSON_BYTES]).ok();
            return Ok(all.pseudonyms.iter().map(|own| place(own).map(|at| at % folds)).collect());
        }
        let lines = holding.cells.lines()?;
        let mut sorted = lines.clone();
        sorted.sort_unstable();
        let stretch = |line| table::stretch_of(sorted.partition_point(|other| other < line), lines.len());
        Ok(lines.iter().map(|line| Some(stretch(line) % folds)).collect())
    };
    let places = holdings.iter().zip(&tables).map(folds_of).collect::<Result<Vec<_>>>()?;

    let mut evaluations = Vec::new();
    for fold in 0..folds {
        // An owner that has no row in a part takes no part in it.
        let part = |is_in_fold: bool| {
            let own = |((holding, all), places): ((&Holding, &Rows), &Vec<Option<usize>>)| {
                let (mut rows, columns) = (Rows::default(), holding.cells.columns());
                for ((pseudonym, codes), place) in
                    all.pseudonyms.iter().zip(all.codes.chunks(columns.len())).zip(places)
                {
                    if place.is_some_and(|own| (own == fold) == is_in_fold) {
                        rows.pseudonyms.push(*pseudonym);
                        rows.codes.extend(codes);
                    }
                }
                let cells = (!rows.codes.is_empty()).then(|| Cells::from_rows(columns.into(), &rows))?;
                Some(cells.map(|cells| Holding { name: holding.name.clone(), cells }))
            };
            holdings.iter().zip(&tables).zip(&places).filter_map(own).collect::<Result<Vec<_>, _>>()
        };
        let training = Settings { holdout: 0.0, keep: None, ..settings.clone() };
        let trained = compute("", schema, &training, &ModelWords::default(), &part(false)?, observer)?.trained()?;
        let (network, words) = Model::from_onnx(trained.onnx())?.named().on_cells(schema)?;
        let model = GivenModel::Sealed { network, sha256: String::new() };
        let scoring = Settings { kind: JobKind::Evaluate(model), rows: settings.rows, ..Settings::default() };
        match compute("", schema, &scoring, &words, &part(true)?, observer)? {
            Finding::Evaluated(own) if own.evaluation.scores.is_some() => evaluations.push(own.evaluation),
            _ => return Err(Error::invalid("a fold has too few labelled rows to be scored; use fewer folds")),
        }
    }
    let over_folds = |score: fn(&Evaluation) -> Option<f64>| {
        let each: Vec<f64> = evaluations.iter().filter_map(score).collect();
        let (count, mean) = (each.len() as f64, each.iter().sum::<f64>() / each.len() as f64);
        let sd = (each.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / (count - 1.0)).sqrt();
        (each.len() > 1).then_some(OverFolds { mean, sd, each })
    };
    Ok(CrossValidation {
        folds,
        accuracy: over_folds(|own| own.accuracy),
        auc: over_folds(|own| own.auc.or(own.scores.as_ref()?.macro_auc)),
        brier: over_folds(|own| own.brier),
        rmse: over_folds(|own| own.rmse),
    })
}
