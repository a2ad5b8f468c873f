//! A model in an ONNX file, and predictions with it on this machine.

use std::io;
use std::path::{Path, PathBuf};

use backprop::predict::Entry;
use network::{Imported, Meaning, Model, ModelError, NamedNetwork, Prediction};
use protocol::model::Picture;

use super::columns::Columns;
use super::images;
use super::rows::{RowOptions, Rows, are_images};
use crate::error::{Error, Result, Within, require};
use crate::events::{Event, Observer, Work, during};

/// Receives each row's ID, if it has one, and its prediction.
pub type EachPrediction<'a> = &'a mut dyn FnMut(Option<&str>, &Prediction) -> io::Result<()>;

type Predict<'a> = Box<dyn Fn(&[Entry]) -> Prediction + 'a>;

/// What a table of predictions holds.
pub struct Heading<'a> {
    /// The name of the ID column, if the rows have IDs.
    pub id_name: Option<&'a str>,
    /// The names of the classes. A regression has none.
    pub classes: Vec<&'a str>,
    /// Whether a class comes with probabilities.
    pub is_scored: bool,
    /// The times by which a survival model gives its risks. Any other model has none.
    pub horizons: &'a [f64],
}

/// Rows that are ready for predictions on this machine.
pub struct LocalRows<'a> {
    model: &'a ModelFile,
    rows: Rows<'a>,
    predict: Predict<'a>,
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
        Self::load_as(path, None)
    }

    /// The same, with the meaning of the outputs of an imported graph that does not say.
    pub fn load_as(path: &Path, meaning: Option<Meaning>) -> Result<Self> {
        require!(
            !path.is_dir(),
            "{} is a folder; name the file, as in {}",
            path.display(),
            path.join("model.onnx").display()
        );
        let context = || format!("cannot use {}", path.display());
        let bytes = table::lent::read(path).within(context)?;
        match Model::from_onnx(&bytes) {
            Err(ModelError::Foreign) => {
                Imported::from_onnx(&bytes, path.parent().unwrap_or(path), meaning).map(Self::Imported).within(context)
            }
            own => own.map(Self::Own).within(context),
        }
    }

    /// Either kind as plain layers over a file's columns.
    pub fn named(&self) -> NamedNetwork {
        match self {
            Self::Own(model) => model.named(),
            Self::Imported(imported) => imported.named.clone(),
        }
    }

    /// Its columns as a private query would have them.
    pub(super) fn columns(&self) -> Columns<'_> {
        match self {
            Self::Own(model) => Columns::Codes(model.schema()),
            Self::Imported(imported) => Columns::unlimited(&imported.named.fields),
        }
    }

    pub(super) fn classes(&self) -> Vec<&str> {
        match self {
            Self::Own(model) => model.schema().label().kind.categories(),
            Self::Imported(imported) => imported.named.classes.iter().map(String::as_str).collect(),
        }
    }

    /// The times by which a survival model gives its risks. Any other model has none.
    pub fn horizons(&self) -> &[f64] {
        if let Self::Own(model) = self { model.horizons() } else { &[] }
    }

    pub(super) fn picture(&self) -> Picture {
        if let Self::Imported(imported) = self { images::declared(&imported.axes) } else { Picture::default() }
    }

    /// Predicts rows of [`Self::columns`], or of [`Columns::Exact`] for a model trained here if `is_exact`.
    pub(super) fn predictor(&self, is_exact: bool) -> Predict<'_> {
        match self {
            Self::Own(model) if is_exact => {
                let predict = model.on_cells();
                Box::new(move |row| predict(&row.iter().map(|entry| entry.number()).collect::<Vec<_>>()))
            }
            Self::Own(model) => {
                let (network, format) = model.on_codes();
                Box::new(move |row| network.predict(&format.of(&self.columns().numbers(row))).into())
            }
            Self::Imported(imported) => Box::new(|row| imported.named.predict(row)),
        }
    }

    /// Opens tables, which join by ID, or reads any number of images.
    pub fn open(&self, files: &[PathBuf], options: &RowOptions, observer: &dyn Observer) -> Result<LocalRows<'_>> {
        let columns = match self {
            Self::Own(model) if !are_images(files)? => Columns::Exact(model),
            _ => self.columns(),
        };
        let predict = self.predictor(matches!(columns, Columns::Exact(_)));
        Ok(LocalRows { model: self, rows: Rows::open(files, columns, self.picture(), options, observer)?, predict })
    }
}

impl LocalRows<'_> {
    /// What the predictions will hold.
    pub fn heading(&self) -> Heading<'_> {
        let is_scored = !matches!(self.model, ModelFile::Imported(imported) if imported.named.tells_only_class);
        Heading {
            id_name: self.rows.id_name(),
            classes: self.model.classes(),
            is_scored,
            horizons: self.model.horizons(),
        }
    }

    /// Predicts row by row. A fault in a row ends it, after `each` has had the rows before.
    pub fn predict(&self, observer: &dyn Observer, each: EachPrediction) -> Result<()> {
        let warnings = during(observer, Work::Predicting, || {
            self.rows.each_record(true, &mut |record| Ok(each(record.id, &(self.predict)(record.entries))?))
        })?;
        warnings.iter().for_each(|warning| observer.on(Event::Warning(warning)));
        Ok(())
    }
}
