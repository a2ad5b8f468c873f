//! From an ONNX file to a model that the cloud can answer with.

use std::path::{Path, PathBuf};

use backprop::predict::{Answer, Field, Published};
use network::{Calibration, Faithfulness, FittedImport, ImportOptions, Meaning, Model, fit, fit_to_queries};
use protocol::model::{Interface, Picture};

use super::images;
use super::model_file::ModelFile;
use super::rows::RowOptions;
use super::samples::{Accuracy, Samples};
use crate::error::{Error, Result, require};
use crate::events::{Observer, Work, during};

/// How a model is brought into fixed point.
#[derive(Clone, Debug, Default)]
pub struct FitOptions {
    /// What a classifier tells each query.
    pub answer: Answer,
    /// A table or images like those that queries will bring. They stay on this machine.
    pub calibrate: Vec<PathBuf>,
    /// The calibration table's column of true classes.
    pub label: Option<String>,
    /// For an imported graph that does not say: what its outputs are.
    pub meaning: Option<Meaning>,
    /// For an imported model: the values that every number may have.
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
    /// How the file's model does on the calibration rows, if they are labelled.
    pub accuracy: Option<Accuracy>,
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

impl FitOptions {
    /// Reads an ONNX file and chooses each layer's precision. Refuses a model that no precision is faithful to.
    pub fn fit(&self, path: &Path, options: &RowOptions, observer: &dyn Observer) -> Result<Fitted> {
        let mut file = ModelFile::load_as(path, self.meaning)?;
        require!(file.horizons().is_empty(), Error::SurvivalAtServers);
        require!(matches!(file, ModelFile::Imported(_)) || self.range.is_none(), Error::RangeFromSchema);
        require!(!file.classes().is_empty() || self.answer == Answer::Probabilities, Error::RegressionHasNoClasses);
        let picture = options.picture_over(file.picture());
        if options.picture.size.is_some() || options.picture.colour.is_some() {
            images::size(picture, file.columns().width())?;
        }
        let Samples { calibration, accuracy } =
            file.calibrate(&self.calibrate, self.label.as_deref(), options, observer)?;
        let (model, fields, faithfulness) =
            during(observer, Work::ChoosingPrecision, || self.in_fixed_point(&file, &calibration, picture))?;

        let classes = file.classes().into_iter().map(String::from).collect();
        let trained_here = if let ModelFile::Own(own) = file { Some(own) } else { None };
        let schema = trained_here.as_ref().map(|own| own.schema().clone());
        let interface = Interface { shape: model.shape().clone(), schema, fields, classes, picture };
        let file_stem = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(Fitted { model, interface, faithfulness, accuracy, file_stem, trained_here })
    }

    fn in_fixed_point(
        &self,
        file: &ModelFile,
        calibration: &Calibration,
        picture: Picture,
    ) -> Result<(Published, Vec<Field>, Faithfulness)> {
        let Self { answer, calibrates_on_queries, .. } = *self;
        match file {
            ModelFile::Imported(imported) => {
                let options = ImportOptions { answer, range: self.range.or(picture.pixels), calibrates_on_queries };
                let FittedImport { model, fields, faithfulness } = imported.fit(calibration, options)?;
                Ok((model, fields, faithfulness))
            }
            ModelFile::Own(own) => {
                let ((network, format), columns) = (own.on_codes(), file.columns());
                let rows: Vec<Vec<f64>> = calibration.sample().iter().map(|row| columns.numbers(row)).collect();
                let fit = if calibrates_on_queries { fit_to_queries } else { fit };
                let (model, faithfulness) = fit(&network, &format, &rows, answer)?;
                Ok((model, Vec::new(), faithfulness))
            }
        }
    }
}
