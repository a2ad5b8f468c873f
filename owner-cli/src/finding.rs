//! The result of a job of any kind, in words and in files.

use std::path::Path;

use anyhow::Result;
use backprop::privacy::DELTA;
use network::Grid;
use owner::{Evaluation, Finding, Predictions, ResultFiles};
use serde_json::Value;

use crate::host::{self, Told};
use crate::prediction::sheet::Sheet;
use crate::reporter::Reporter;
use crate::trained;
use crate::ui::{Ui, aligned, count, stdout};

/// A result in both forms of output.
pub struct Shown {
    /// For programs.
    pub json: Value,
    /// For people.
    pub text: String,
}

/// A table under its title.
pub(crate) fn table(Grid { title, header, rows, notes }: &Grid) -> String {
    let lines: Vec<&[String]> = [header].into_iter().chain(rows).map(Vec::as_slice).collect();
    [format!("{title}:"), aligned(&lines)].into_iter().chain(notes.iter().cloned()).collect::<Vec<_>>().join("\n")
}

fn privacy(epsilon: Option<f64>) -> Option<String> {
    epsilon.map(|epsilon| format!("Differential privacy: epsilon {epsilon}, delta {DELTA:e}"))
}

fn describe(Evaluation { epsilon, needs, scores, .. }: &Evaluation) -> String {
    let mut sections: Vec<String> = scores.iter().flat_map(|scores| scores.grids()).map(|grid| table(&grid)).collect();
    sections.extend(scores.is_none().then(|| "Too few rows have a label to give any score.".into()));
    sections.extend((!needs.is_empty()).then(|| {
        format!(
            "The model takes no empty cell in {}, so a row that has one is not scored.",
            count(needs.len() as u64, "column")
        )
    }));
    sections.extend(privacy(*epsilon));
    sections.join("\n\n")
}

/// Saves a result's files, and says so.
pub fn save(files: &ResultFiles, folder: &Path, ui: Ui) -> Result<()> {
    let names = files.save(folder, &Reporter::new(ui))?;
    ui.note(format_args!("Wrote {} in {}.", names.join(" and "), folder.display()));
    Ok(())
}

/// Saves a result's files if there is a folder for them, and gives its figures. Predictions have neither.
pub fn show(finding: &Finding, folder: Option<&Path>, ui: Ui) -> Result<Shown> {
    let files = finding.files()?;
    if let Some(folder) = folder.filter(|_| !files.0.is_empty()) {
        save(&files, folder, ui)?;
    }
    host::tell(|| Told::Files(files));
    Ok(match finding {
        Finding::Trained(model) => {
            let summary = model.summary();
            Shown { json: serde_json::to_value(&summary)?, text: trained::describe(&summary).to_string() }
        }
        Finding::Described(described) => {
            let cohort = &described.table;
            let warnings = cohort.warnings.iter().map(|warning| format!("(!) {warning}"));
            let sections = [table(&cohort.grid())].into_iter().chain(privacy(cohort.epsilon)).chain(warnings);
            Shown { json: serde_json::to_value(cohort)?, text: Vec::from_iter(sections).join("\n\n") }
        }
        Finding::Evaluated(evaluated) => {
            Shown { json: serde_json::to_value(&evaluated.evaluation)?, text: describe(&evaluated.evaluation) }
        }
        Finding::Scored(_) => {
            anyhow::bail!(
                "to put these predictions beside their IDs, run `blindprop fetch JOB --ids FILE` with the file that you uploaded"
            )
        }
    })
}

/// Prints a `score` job's predictions as `predict` does.
pub fn print_predictions(predictions: &Predictions, ui: Ui) -> Result<()> {
    let mut sheet = Sheet::new(predictions.heading(), ui.json, stdout())?;
    predictions.each(&mut |id, prediction| sheet.add(id, prediction))?;
    sheet.finish()?;
    if let unpredicted @ [first, ..] = &predictions.unpredicted()[..] {
        let rows = count(unpredicted.len() as u64, "row");
        ui.warn(format_args!("no prediction for {rows}, such as {first:?}: a cell that the model needs is empty"));
    }
    Ok(())
}
