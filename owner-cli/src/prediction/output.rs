//! Predictions, rankings and a fitted model's figures on standard output.

use std::fmt;
use std::io::{self, BufWriter, IntoInnerError};

use anyhow::Result;
use network::Faithfulness;
use owner::prediction::{Accuracy, Fitted, LocalRows, QueryRows, Ranking};
use scratch::Scratch;
use serde_json::{Value, json};

use super::sheet::Sheet;
use crate::reporter::Reporter;
use crate::ui::{Ui, count, stdout};

/// Prints a prediction for each row or image, or nothing if any is at fault.
pub(crate) fn print_predictions(rows: &LocalRows, ui: Ui) -> Result<()> {
    let mut spool = BufWriter::new(Scratch::new(16 << 20));
    let mut sheet = Sheet::new(rows.heading(), ui.json, &mut spool)?;
    rows.predict(&Reporter::new(ui), &mut |id, prediction| sheet.add(id, prediction))?;
    sheet.finish()?;
    io::copy(&mut spool.into_inner().map_err(IntoInnerError::into_error)?, &mut stdout())?;
    Ok(())
}

/// Sends a query and prints its answers. If it breaks off, the answers before that are still printed.
/// Each row of JSON also has the fields of `source`.
pub fn print_answers(rows: &QueryRows, source: Option<&Value>, ui: Ui) -> Result<()> {
    let mut sheet = None;
    let asked = rows.predict(&Reporter::new(ui), &mut |id, prediction| {
        // The header waits for the first answer, so that a refusal prints nothing.
        let start = || Sheet::new(rows.heading(), ui.json, stdout()).map(|sheet| sheet.with_source(source));
        let started = sheet.take().map_or_else(start, Ok)?;
        sheet.insert(started).add(id, prediction)
    });
    sheet.map(Sheet::finish).transpose()?;
    Ok(asked?)
}

pub(crate) fn print_ranking(Ranking { class, scores, higher }: &Ranking, mut source: Value, ui: Ui) -> Result<()> {
    let by = class.as_ref().map_or("prediction".into(), |class| format!("probability of {class:?}"));
    let verdict = higher
        .as_ref()
        .map_or(format!("Both have the same {by}."), |name| format!("{name} ranks higher, by its {by}."));
    let lines: Vec<String> = scores.iter().map(|(name, score)| format!("  {score:.7}  {name}")).collect();
    let listed: Vec<_> = scores.iter().map(|(name, score)| json!({ "id": name, "score": score })).collect();
    (source["higher"], source["class"], source["scores"]) = (json!(higher), json!(class), json!(listed));
    ui.result(&source, format_args!("{verdict}\n{}", lines.join("\n")))
}

pub(crate) fn describe_accuracy(accuracy: Accuracy) -> String {
    format!("It gets {:.1}% of {} right.", accuracy.percent(), count(accuracy.rows as u64, "labelled sample"))
}

/// The network's size, and how close it is to the file's.
pub fn describe_fit(fitted: &Fitted) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        let (shape, Faithfulness { rows, calibrated, agreement, largest_error }) =
            (&fitted.interface().shape, fitted.faithfulness);
        let widths: Vec<String> =
            [shape.input.feature_count()].iter().chain(&shape.units).map(usize::to_string).collect();
        let bounds: Vec<String> =
            shape.formats.iter().flat_map(|format| format.bound_bits).map(|bits| format!("2^{bits}")).collect();
        let rows = count(rows as u64, if calibrated { "calibration row" } else { "random row" });
        let what = if shape.classes() > 0 { "probability" } else { "prediction" };
        writeln!(out, "The network is {}, with bounds {}.", widths.join("-"), bounds.join(", "))?;
        write!(
            out,
            "It agrees with floating point on {:.1}% of {rows}; no {what} is off by more than {largest_error:.4}.",
            100.0 * agreement
        )?;
        match fitted.accuracy {
            Some(accuracy) => write!(out, "\n{}", describe_accuracy(accuracy)),
            None if fitted.interface().picture.pixels.is_some() && shape.classes() > 0 => out.write_str(
                "\nNo labelled samples confirm the scale of its pixels. To check it, calibrate on images in folders \
                 named for their classes.",
            ),
            None => Ok(()),
        }
    })
}
