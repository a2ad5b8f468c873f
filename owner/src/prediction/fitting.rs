//! From an ONNX file to a model that the cloud can answer with.

use std::path::{Path, PathBuf};

use backprop::Output;
use backprop::predict::{Answer, Published};
use network::{Faithfulness, fit, fit_to_queries};
use network::{Imported, Model};
use protocol::model::{Interface, Picture};

use super::images;
use super::model_file::ModelFile;
use super::rows::{RowOptions, Rows};
use crate::error::{Error, Result, require};
use crate::events::{Observer, Work, during};

/// Precision is chosen on at most this many rows, spread evenly over the file. Ranges come from all of them.
const CALIBRATION_ROWS: usize = 2000;

/// How a model is brought into fixed point.
#[derive(Clone, Debug, Default)]
pub struct FitOptions {
    /// What a classifier tells each query.
    pub answer: Answer,
    /// A table or images like those that queries will bring. They stay on this machine.
    pub calibrate: Vec<PathBuf>,
    /// For an imported model: the values that every input may have.
    pub range: Option<[f64; 2]>,
    /// Whether the calibration rows are all that the model will be asked about.
    pub calibrates_on_queries: bool,
}

/// A model in fixed point, with what its clients need to know.
pub struct Fitted {
    /// The network.
    pub(super) model: Published,
    /// Its public side.
    pub(super) interface: Interface,
    /// How close it is to the file's.
    pub faithfulness: Faithfulness,
    /// The name of its file, without the extension.
    pub(super) file_stem: String,
    /// The file's model, if Blindprop trained it. Publishing looks for the job by this.
    pub(super) trained_here: Option<Model>,
}

impl Fitted {
    /// What clients will see of the model.
    pub fn interface(&self) -> &Interface {
        &self.interface
    }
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
        let (mut sample, mut extremes, mut seen, mut stride) = (Vec::new(), Vec::new(), 0usize, 1);
        rows.each(true, &mut |_, row| {
            extremes.resize(row.len(), [f64::MAX, f64::MIN]);
            extremes.iter_mut().zip(row).for_each(|([low, high], &x)| (*low, *high) = (low.min(x), high.max(x)));
            if sample.len() == CALIBRATION_ROWS && seen.is_multiple_of(stride) {
                (sample, stride) = (std::mem::take(&mut sample).into_iter().step_by(2).collect(), 2 * stride);
            }
            sample.extend(seen.is_multiple_of(stride).then(|| row.to_vec()));
            seen += 1;
            Ok(())
        })?;
        let greatest = extremes.iter().map(|own| own[1]).fold(0.0, f64::max);
        let usual = images::usual_pixels(greatest).filter(|_| extremes.iter().all(|own| own[0] >= 0.0));
        Ok(Self { rows: sample, extremes: Some(extremes), pixels: rows.pixels.or(usual) })
    }
}

impl FitOptions {
    /// Reads an ONNX file and chooses each layer's precision. Refuses a model that no precision is faithful to.
    pub fn fit(&self, path: &Path, options: &RowOptions, observer: &dyn Observer) -> Result<Fitted> {
        let file = ModelFile::load(path)?;
        let (stated, is_own) = (options.picture_over(file.picture()), matches!(file, ModelFile::Own(_)));
        require!(!is_own || self.range.is_none(), Error::RangeFromSchema);
        let (calibration, is_images) = match self.calibrate[..] {
            [] => (Calibration::default(), stated.pixels.is_some()),
            _ => {
                let rows = Rows::open(&self.calibrate, file.columns(), stated, options, observer)?;
                (Calibration::read(&rows)?, rows.pixels.is_some() || stated.pixels.is_some())
            }
        };
        // Do not guess black and white from the codes of a table with a schema.
        let pixels = stated.pixels.or(calibration.pixels.filter(|_| is_images || !is_own));
        let ranges = |imported: &Imported| match self.range.or(pixels.filter(|_| is_images)) {
            Some([a, b]) => vec![[a.min(b), a.max(b)]; imported.network.inputs()],
            None => imported.ranges(calibration.extremes.as_deref()),
        };
        let (network, features) = file.network(ranges);
        let is_told_all = network.output != Output::Number || self.answer == Answer::Probabilities;
        require!(is_told_all, Error::RegressionHasNoClasses);
        let fit = if self.calibrates_on_queries { fit_to_queries } else { fit };
        let (model, faithfulness) =
            during(observer, Work::ChoosingPrecision, || fit(&network, &features, &calibration.rows, self.answer))?;

        let schema = if let ModelFile::Own(own) = &file { Some(own.schema().clone()) } else { None };
        if stated.size.is_some() {
            images::size(stated, model.shape().input.width())?;
        }
        let classes = file.classes().into_iter().map(String::from).collect();
        let interface = Interface {
            shape: model.shape().clone(),
            schema,
            fields: Vec::new(),
            classes,
            picture: Picture { pixels, ..stated },
        };
        let file_stem = path.file_stem().unwrap_or_default().to_string_lossy().into();
        let trained_here = if let ModelFile::Own(own) = file { Some(own) } else { None };
        Ok(Fitted { model, interface, faithfulness, file_stem, trained_here })
    }
}
