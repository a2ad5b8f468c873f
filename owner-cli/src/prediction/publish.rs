//! From an ONNX file to a model that the cloud can answer with.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use backprop::Output;
use backprop::predict::{Answer, Published};
use clap::Args;
use network::{Faithfulness, fit, fit_to_queries};
use network::{Imported, Model};
use owner::{Client, Job};
use protocol::model::{Interface, Picture};
use protocol::{JobState, Kind};

use super::images::{self, ends};
use super::rows::Rows;
use super::{ModelFile, RowArgs};
use crate::ui::{Ui, count};

/// Precision is chosen on at most this many rows, spread evenly over the file. Ranges come from all of them.
const CALIBRATION_ROWS: usize = 2000;

/// How a model is brought into fixed point.
#[derive(Args, Clone, Debug)]
pub struct FitArgs {
    /// What a classifier tells each query
    #[arg(long, default_value_t)]
    answer: Answer,
    /// A table or images like those that queries will bring. They stay on this machine
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub calibrate: Vec<PathBuf>,
    /// For an imported model: the values that every input may have [default: from the calibration, or -8,8]
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, value_parser = ends)]
    range: Option<[f64; 2]>,
    /// Whether the calibration rows are all that the model will be asked about.
    #[arg(skip)]
    pub calibrates_on_queries: bool,
}

/// A model in fixed point, with what its clients need to know.
pub struct Fitted {
    /// The network.
    pub model: Published,
    /// Its public side.
    pub interface: Interface,
    /// How close it is to the file's.
    pub faithfulness: Faithfulness,
}

#[derive(Default)]
struct Calibration {
    rows: Vec<Vec<f64>>,
    /// The least and greatest value of each input.
    extremes: Option<Vec<[f64; 2]>>,
    /// Black and white, if the rows are images or look like them.
    pixels: Option<[f64; 2]>,
}

impl Calibration {
    fn read(rows: &Rows<'_>) -> Result<Self> {
        let (mut kept, mut extremes, mut seen, mut stride) = (Vec::new(), Vec::new(), 0usize, 1);
        rows.each(true, &mut |_, row| {
            extremes.resize(row.len(), [f64::MAX, f64::MIN]);
            extremes.iter_mut().zip(row).for_each(|([low, high], &x)| (*low, *high) = (low.min(x), high.max(x)));
            if kept.len() == CALIBRATION_ROWS && seen.is_multiple_of(stride) {
                (kept, stride) = (std::mem::take(&mut kept).into_iter().step_by(2).collect(), 2 * stride);
            }
            kept.extend(seen.is_multiple_of(stride).then(|| row.to_vec()));
            seen += 1;
            Ok(())
        })?;
        let greatest = extremes.iter().map(|own| own[1]).fold(0.0, f64::max);
        let usual = images::usual_pixels(greatest).filter(|_| extremes.iter().all(|own| own[0] >= 0.0));
        Ok(Self { rows: kept, extremes: Some(extremes), pixels: rows.pixels.or(usual) })
    }
}

impl FitArgs {
    /// Chooses each layer's precision, or refuses a model that none would be faithful to.
    pub fn fit(&self, file: &ModelFile, args: &RowArgs, ui: Ui) -> Result<Fitted> {
        let (stated, is_own) = (args.images.over(file.picture()), matches!(file, ModelFile::Own(_)));
        ensure!(!is_own || self.range.is_none(), "this model's schema gives its ranges; leave out --range");
        let (calibration, is_images) = match self.calibrate[..] {
            [] => (Calibration::default(), stated.pixels.is_some()),
            _ => {
                let rows = Rows::open(&self.calibrate, file.columns(), stated, args, ui)?;
                (Calibration::read(&rows)?, rows.pixels.is_some() || stated.pixels.is_some())
            }
        };
        // A table's codes say nothing of pixels.
        let pixels = stated.pixels.or(calibration.pixels.filter(|_| is_images || !is_own));
        let ranges = |imported: &Imported| match self.range.or(pixels.filter(|_| is_images)) {
            Some([a, b]) => vec![[a.min(b), a.max(b)]; imported.network.inputs()],
            None => imported.ranges(calibration.extremes.as_deref()),
        };
        let (network, features) = file.network(ranges);
        let is_told_all = network.output != Output::Number || self.answer == Answer::Probabilities;
        ensure!(is_told_all, "a regression has no classes; leave out --answer");
        let fit = if self.calibrates_on_queries { fit_to_queries } else { fit };
        let (model, faithfulness) =
            ui.while_busy("Choosing precision", || fit(&network, &features, &calibration.rows, self.answer))?;

        let schema = if let ModelFile::Own(own) = file { Some(own.schema().clone()) } else { None };
        if stated.size.is_some() {
            images::size(stated, model.shape().input.width())?;
        }
        let classes = file.classes().into_iter().map(String::from).collect();
        let interface =
            Interface { shape: model.shape().clone(), schema, classes, picture: Picture { pixels, ..stated } };
        Ok(Fitted { model, interface, faithfulness })
    }
}

impl fmt::Display for Fitted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (shape, Faithfulness { rows, calibrated, agreement, largest_error }) =
            (self.model.shape(), self.faithfulness);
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
        )
    }
}

/// The job that trained this model, if it is one of this owner's.
pub fn training_job(client: &Client, model: &Model) -> Result<Option<Job>> {
    for listed in client.studies()? {
        if client.study(listed.id)?.schema != *model.schema() {
            continue;
        }
        for summary in client.jobs(listed.id)?.iter().filter(|job| job.state == JobState::Finished) {
            let job = match client.job(summary.id) {
                Err(error) if error.kind() == Some(Kind::NotFound) => continue,
                job => job?,
            };
            let is_same = |outcome: backprop::Outcome| {
                Model::new(model.schema(), &outcome.network).is_ok_and(|own| own == *model)
            };
            if job.settings.keep.is_none() && is_same(client.outcome(&job)?) {
                return Ok(Some(job));
            }
        }
    }
    Ok(None)
}
