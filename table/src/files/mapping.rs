//! An owner's own file that maps its names, codes and units to a study's.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::error::FileError;
use crate::details::{Code, codes};

const VERSION: u32 = 1;

/// How one owner's exports differ from a study's schema. It stays on the owner's machine.
///
/// ```
/// blindprop_table::Mapping::from_toml(r#"
///     version = 1
///     [columns]
///     glucose = { from = "GLU_MMOL", multiply = 18.016, missing = [-1] }
///     sex = { values = { 1 = "male", 2 = "female" } }
///     systolic = { from = "BP", part = 1 }
/// "#)?;
/// # Ok::<(), blindprop_table::FileError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Mapping {
    /// By the study's name for the column.
    pub(crate) columns: BTreeMap<String, ColumnMapping>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    version: u32,
    columns: BTreeMap<String, ColumnMapping>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ColumnMapping {
    /// The file's name for the column.
    pub from: Option<String>,
    /// Which of a cell's parts between slashes to take, counted from 1.
    pub part: Option<usize>,
    #[serde(default, deserialize_with = "codes")]
    pub missing: Vec<String>,
    #[serde(default)]
    pub values: BTreeMap<String, Code>,
    pub multiply: Option<f64>,
    /// Added after multiplying.
    pub add: Option<f64>,
}

impl Mapping {
    /// Reads and validates a mapping file.
    pub fn from_toml(text: &str) -> Result<Self, FileError> {
        let Written { version, columns } =
            toml::from_str(text).map_err(|error| FileError::new(error.to_string().trim_end().to_owned()))?;
        if version != VERSION {
            return Err(FileError::new(format!("this mapping has version {version}; upgrade Blindprop to read it")));
        }
        for (name, column) in &columns {
            if column.part == Some(0) || column.multiply.is_some_and(|factor| !factor.is_normal()) {
                return Err(FileError::new(format!("column {name:?}: part and multiply cannot be 0")));
            }
        }
        Ok(Self { columns })
    }

    /// The names that it looks for in a file.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|(name, column)| column.from.as_deref().unwrap_or(name))
    }
}
