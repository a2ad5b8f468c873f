//! A trained model's figures, in words.

use std::fmt;

use backprop::privacy::DELTA;
use owner::{CrossValidation, NoiseCost, Summary, TrainingOptions};

use crate::finding;
use crate::ui::{Ui, count};

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn four_digits(value: f64) -> String {
    format!("{value:.*}", (3.0 - value.log10().floor()).clamp(0.0, 12.0) as usize)
}

/// Says so if a run's noise follows from its seed.
pub fn note_simulated_noise(training: &TrainingOptions, ui: Ui) {
    if training.epsilon.is_some() {
        ui.note("The noise is a simulation: it follows from --seed, so it protects nothing.");
    }
}

/// The main scores without their intervals.
fn headline(summary: &Summary, about: &str) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let (of, rows) =
            if summary.holdout_rows > 0 { ("Holdout", summary.holdout_rows) } else { ("Training", summary.rows) };
        if let Some(accuracy) = summary.accuracy {
            writeln!(out, "{of} accuracy: {} on {about}{rows} rows", percent(accuracy))?;
        }
        if let Some(baseline) = summary.baseline {
            writeln!(out, "Always naming the commonest class: {}", percent(baseline))?;
        }
        if let Some((auc, brier)) = summary.auc.zip(summary.brier) {
            writeln!(out, "Holdout AUC: {auc:.3}, Brier score: {brier:.3}")?;
        }
        if let Some(rmse) = summary.rmse {
            writeln!(out, "{of} error (root mean square): {} on {about}{rows} rows", four_digits(rmse))?;
        }
        Ok(())
    })
}

/// The headline figures, one to a line.
pub fn describe(summary: &Summary) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let about = if summary.epsilon.is_some() { "about " } else { "" };
        let (trained, epochs) = (summary.rows - summary.holdout_rows, count(summary.epochs as u64, "epoch"));
        writeln!(out, "Trained on {about}{trained} rows and {} features for {epochs}.", summary.features)?;
        match summary.loss[..] {
            [first, .., last] => writeln!(out, "Training loss: {first:.3} in the first epoch, {last:.3} in the last")?,
            [only] => writeln!(out, "Training loss: {only:.3}")?,
            [] => {}
        }
        // A noisy score means little without its interval, which the tables have.
        if summary.epsilon.is_none() || summary.scores.is_none() {
            write!(out, "{}", headline(summary, about))?;
        }
        for grid in summary.scores.iter().flat_map(|scores| scores.grids()) {
            writeln!(out, "\n{}", finding::table(&grid))?;
        }
        if summary.scores.is_some() {
            writeln!(out)?;
        }
        if let Some(CrossValidation { folds, accuracy, auc, brier, rmse }) = &summary.cross_validation {
            let three: fn(f64) -> String = |value| format!("{value:.3}");
            let scores = [
                ("accuracy", accuracy, percent as fn(f64) -> String),
                ("AUC", auc, three),
                ("Brier score", brier, three),
                ("error", rmse, four_digits),
            ];
            let scores = scores.into_iter().filter_map(|(name, score, written)| {
                score.as_ref().map(|score| format!("{name} {} (SD {})", written(score.mean), written(score.sd)))
            });
            writeln!(out, "Cross-validated in {folds} folds: {}", Vec::from_iter(scores).join(", "))?;
        }
        if let Some(survival) = &summary.survival {
            write!(out, "{}", crate::survival::describe(survival, summary.holdout_rows, about))?;
        }
        if let Some(NoiseCost { epsilon, accuracy, auc, rmse, concordance }) = summary.with_noise {
            let accuracy = accuracy.map(|accuracy| format!("accuracy {}", percent(accuracy)));
            let scores = [
                accuracy,
                auc.map(|auc| format!("AUC {auc:.3}")),
                concordance.map(|concordance| format!("concordance {concordance:.3}")),
                rmse.map(|rmse| format!("error {}", four_digits(rmse))),
            ];
            let scores = Vec::from_iter(scores.into_iter().flatten()).join(", ");
            writeln!(out, "With a job's default noise (epsilon {epsilon}): {scores}")?;
        }
        if let Some(epsilon) = summary.epsilon {
            if summary.holdout_rows == 0 {
                writeln!(out, "There is no holdout, or too small a one to score through the noise.")?;
            }
            writeln!(out, "Differential privacy: epsilon {epsilon}, delta {DELTA:e}")?;
        }
        if let Some(coefficients) = &summary.coefficients {
            writeln!(out, "\n{}\n", finding::table(&coefficients.grid()))?;
        }
        match &*summary.model_sha256 {
            "" => write!(out, "The servers keep the model. Ask it with `blindprop query`."),
            hash => write!(out, "Model SHA-256: {hash}"),
        }
    })
}
