//! A trained model's figures and files, in words.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use owner::{Summary, Trained};

use crate::reporter::Reporter;
use crate::ui::{Ui, count};

/// Saves a model and its report, and says so.
pub fn save(trained: &Trained, folder: &Path, ui: Ui) -> Result<()> {
    trained.save(folder, &Reporter::new(ui))?;
    let written = if trained.onnx().is_empty() { "report.html" } else { "model.onnx and report.html" };
    ui.note(format_args!("Wrote {written} in {}.", folder.display()));
    Ok(())
}

/// The headline figures, one to a line.
pub fn describe(summary: &Summary) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        writeln!(
            out,
            "Trained on {} rows and {} features for {}.",
            summary.rows - summary.holdout_rows,
            summary.features,
            count(summary.epochs as u64, "epoch")
        )?;
        match summary.loss[..] {
            [first, .., last] => writeln!(out, "Training loss: {first:.3} in the first epoch, {last:.3} in the last")?,
            [only] => writeln!(out, "Training loss: {only:.3}")?,
            [] => {}
        }
        let (of, rows) =
            if summary.holdout_rows > 0 { ("Holdout", summary.holdout_rows) } else { ("Training", summary.rows) };
        if let Some(accuracy) = summary.accuracy {
            writeln!(out, "{of} accuracy: {:.1}% on {rows} rows", 100.0 * accuracy)?;
        }
        if let Some(rmse) = summary.rmse {
            let decimals = (3.0 - rmse.log10().floor()).clamp(0.0, 12.0) as usize;
            writeln!(out, "{of} error (root mean square): {rmse:.decimals$} on {rows} rows")?;
        }
        match &*summary.model_sha256 {
            "" => write!(out, "The servers keep the model. Ask it with `blindprop query`."),
            hash => write!(out, "Model SHA-256: {hash}"),
        }
    })
}
