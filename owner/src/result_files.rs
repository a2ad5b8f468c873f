//! The files that a job's result is saved as.

use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::error::{Result, Within};
use crate::events::{Event, Observer};

pub(crate) const MODEL: &str = "model.onnx";

/// Each file's name and content.
#[derive(Clone, Debug, Default)]
pub struct ResultFiles(pub Vec<(String, Vec<u8>)>);

impl ResultFiles {
    pub(crate) fn new<const N: usize>(files: [(&str, Vec<u8>); N]) -> Self {
        Self(files.map(|(name, bytes)| (name.into(), bytes)).into())
    }

    /// Writes them into `folder`, each whole or not at all, for this user alone, and returns their names.
    ///
    /// An empty model is one that the servers keep, and is not written.
    pub fn save(&self, folder: &Path, observer: &dyn Observer) -> Result<Vec<&str>> {
        let mut written = Vec::new();
        for (name, bytes) in &self.0 {
            if name == MODEL {
                move_other_model_aside(folder, bytes, observer)?;
            }
            if !bytes.is_empty() {
                protocol::secret_file::replace(&folder.join(name), bytes)
                    .within(|| format!("cannot write into {}", folder.display()))?;
                written.push(name.as_str());
            }
        }
        Ok(written)
    }
}

/// Renames a different model that is already there, so that it is neither lost nor taken for the new report's.
fn move_other_model_aside(folder: &Path, onnx: &[u8], observer: &dyn Observer) -> Result<()> {
    if let Some(other) = fs::read(folder.join(MODEL)).ok().filter(|other| other != onnx) {
        let aside = folder.join(format!("model-{:.8}.onnx", hex::encode(Sha256::digest(&other))));
        fs::rename(folder.join(MODEL), &aside).within(|| format!("cannot write {}", aside.display()))?;
        observer.on(Event::ModelMovedAside(&aside));
    }
    Ok(())
}
