//! Applying models to tables and images: on this machine, or privately at the services.

mod images;
pub mod publish;
pub mod query;
mod rows;
pub(crate) mod sheet;

use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use images::ImageArgs;
use network::{FloatNetwork, RowFormat};
use network::{Imported, Model, ModelError, Predictor};
use protocol::model::Picture;
pub use rows::RowArgs;
use rows::{Columns, Rows};
use sheet::Sheet;
use table::Table;

use crate::ui::Ui;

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
        ensure!(
            !path.is_dir(),
            "{} is a folder; name the file, as in {}",
            path.display(),
            path.join("model.onnx").display()
        );
        let read = || {
            let bytes = std::fs::read(path)?;
            anyhow::Ok(match Model::from_onnx(&bytes) {
                Err(ModelError::Foreign) => Self::Imported(Imported::from_onnx(&bytes, path.parent().unwrap_or(path))?),
                own => Self::Own(own?),
            })
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    fn columns(&self) -> Columns<'_> {
        match self {
            Self::Own(model) => Columns::Schema(model.schema()),
            Self::Imported(imported) => Columns::Numbers(imported.network.inputs()),
        }
    }

    fn classes(&self) -> Vec<&str> {
        match self {
            Self::Own(model) => model.schema().label().kind.categories(),
            Self::Imported(imported) => imported.classes.iter().map(String::as_str).collect(),
        }
    }

    fn picture(&self) -> Picture {
        Picture { size: if let Self::Imported(imported) = self { imported.image } else { None }, pixels: None }
    }

    /// The network, and how its inputs are made. An imported one takes numbers in these `ranges`.
    fn network(&self, ranges: impl FnOnce(&Imported) -> Vec<[f64; 2]>) -> (FloatNetwork, RowFormat) {
        match self {
            Self::Own(model) => model.on_codes(),
            Self::Imported(imported) => (imported.network.clone(), RowFormat::Values(ranges(imported))),
        }
    }

    /// Writes a prediction for each row or image, or nothing if any is at fault.
    pub fn predict(&self, files: &[PathBuf], args: &RowArgs, ui: Ui, out: &mut dyn Write) -> Result<()> {
        let rows = Rows::open(files, self.columns(), self.picture(), args, ui)?;
        let mut spool = BufWriter::new(tempfile::spooled_tempfile(16 << 20));
        let mut sheet = Sheet::new(self.classes(), true, rows.id_name(), ui.json, &mut spool)?;
        let warnings = ui.while_busy("Predicting", || match (self, rows.table()) {
            (Self::Own(model), Some(table)) => predict_as_onnx_does(model, table, args.allow_absent, &mut sheet),
            _ => {
                let (network, features) = self.network(|_| Vec::new());
                rows.each(true, &mut |id, row| Ok(sheet.add(id, &network.predict(&features.of(row)).into())?))
            }
        })?;
        warnings.iter().for_each(|warning| ui.warn(warning));
        sheet.finish()?;
        let mut spool = spool.into_inner()?;
        spool.rewind()?;
        std::io::copy(&mut spool, out)?;
        Ok(())
    }
}

/// Works on the values themselves, where a private query has only their codes. Returns warnings.
fn predict_as_onnx_does(
    model: &Model,
    table: &Table,
    allow_absent: bool,
    sheet: &mut Sheet<impl Write>,
) -> Result<Vec<String>> {
    let mut predictor = Predictor::new(model, table)?;
    rows::require_present(table, &predictor.absent(), allow_absent)?;
    let id = predictor.id();
    let totals_line = table.each_row(|row| Ok(sheet.add(id.map(|id| row.cell(id)), &predictor.predict(row)?)?))?;
    Ok(predictor.warnings().into_iter().chain(totals_line.map(crate::check::skipped_totals)).collect())
}
