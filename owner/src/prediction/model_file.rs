//! A model in an ONNX file, and predictions with it on this machine.

use std::io;
use std::path::{Path, PathBuf};

use backprop::predict::Field;
use network::{FloatNetwork, NamedNetwork, RowFormat};
use network::{Imported, Model, ModelError, Prediction, Predictor};
use protocol::model::Picture;
use table::Table;

use super::rows::{self, Columns, RowOptions, Rows};
use crate::error::{Error, Result, Within, require};
use crate::events::{Event, Observer, Work, during};

/// Receives each row's ID, if it has one, and its prediction.
pub type EachPrediction<'a> = &'a mut dyn FnMut(Option<&str>, &Prediction) -> io::Result<()>;

/// What a table of predictions holds.
pub struct Heading<'a> {
    /// The name of the ID column, if the rows have IDs.
    pub id_name: Option<&'a str>,
    /// The names of the classes. A regression has none.
    pub classes: Vec<&'a str>,
    /// Whether a class comes with probabilities.
    pub is_scored: bool,
}

/// Rows that are ready for predictions on this machine.
pub struct LocalRows<'a> {
    model: &'a ModelFile,
    rows: Rows<'a>,
    allow_absent: bool,
}

/// The contents of an ONNX file.
pub enum ModelFile {
    /// Trained by Blindprop.
    Own(Model),
    /// Written by another program.
    Imported(Imported),
}

impl ModelFile {
    /// Reads either kind.
    pub fn load(path: &Path) -> Result<Self> {
        require!(
            !path.is_dir(),
            "{} is a folder; name the file, as in {}",
            path.display(),
            path.join("model.onnx").display()
        );
        let context = || format!("cannot use {}", path.display());
        let bytes = std::fs::read(path).within(context)?;
        match Model::from_onnx(&bytes) {
            Err(ModelError::Foreign) => {
                Imported::from_onnx(&bytes, path.parent().unwrap_or(path)).map(Self::Imported).within(context)
            }
            own => own.map(Self::Own).within(context),
        }
    }

    /// Either kind as plain layers over a file's columns.
    pub fn named(&self) -> NamedNetwork {
        match self {
            Self::Own(model) => model.named(),
            Self::Imported(imported) => NamedNetwork {
                network: imported.network.clone(),
                fields: vec![Field::number(String::new()); imported.network.inputs()],
                classes: imported.classes.clone(),
                tells_only_class: false,
            },
        }
    }

    pub(super) fn columns(&self) -> Columns<'_> {
        match self {
            Self::Own(model) => Columns::Schema(model.schema()),
            Self::Imported(imported) => Columns::Numbers(imported.network.inputs()),
        }
    }

    pub(super) fn classes(&self) -> Vec<&str> {
        match self {
            Self::Own(model) => model.schema().label().kind.categories(),
            Self::Imported(imported) => imported.classes.iter().map(String::as_str).collect(),
        }
    }

    pub(super) fn picture(&self) -> Picture {
        Picture { size: if let Self::Imported(imported) = self { imported.image } else { None }, ..Picture::default() }
    }

    /// The network, and how its inputs are made. An imported one takes numbers in these `ranges`.
    pub(super) fn network(&self, ranges: impl FnOnce(&Imported) -> Vec<[f64; 2]>) -> (FloatNetwork, RowFormat) {
        match self {
            Self::Own(model) => model.on_codes(),
            Self::Imported(imported) => (imported.network.clone(), RowFormat::Values(ranges(imported))),
        }
    }

    /// Opens one table, or reads any number of images.
    pub fn open(&self, files: &[PathBuf], options: &RowOptions, observer: &dyn Observer) -> Result<LocalRows<'_>> {
        let rows = Rows::open(files, self.columns(), self.picture(), options, observer)?;
        Ok(LocalRows { model: self, rows, allow_absent: options.allow_absent })
    }
}

impl LocalRows<'_> {
    /// What the predictions will hold.
    pub fn heading(&self) -> Heading<'_> {
        Heading { id_name: self.rows.id_name(), classes: self.model.classes(), is_scored: true }
    }

    /// Predicts row by row. A fault in a row ends it, after `each` has had the rows before.
    pub fn predict(&self, observer: &dyn Observer, each: EachPrediction) -> Result<()> {
        let warnings = during(observer, Work::Predicting, || match (self.model, self.rows.table()) {
            (ModelFile::Own(model), Some(table)) => predict_as_onnx_does(model, table, self.allow_absent, each),
            _ => {
                let (network, features) = self.model.network(|_| Vec::new());
                self.rows.each(true, &mut |id, row| Ok(each(id, &network.predict(&features.of(row)).into())?))
            }
        })?;
        warnings.iter().for_each(|warning| observer.on(Event::Warning(warning)));
        Ok(())
    }
}

/// Works on the values themselves, where a private query has only their codes. Returns warnings.
fn predict_as_onnx_does(model: &Model, table: &Table, allow_absent: bool, each: EachPrediction) -> Result<Vec<String>> {
    let mut predictor = Predictor::new(model, table)?;
    rows::require_present(table, &predictor.absent(), allow_absent)?;
    let id = predictor.id();
    let skipped = rows::each_row(table, |row| Ok(each(id.map(|id| row.cell(id)), &predictor.predict(row)?)?))?;
    Ok(predictor.warnings().into_iter().chain(skipped).collect())
}
