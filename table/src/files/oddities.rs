//! Values that a model takes all the same, though its owner should hear of them.

use std::collections::BTreeMap;

use super::error::FileError;

/// For each column, the first odd value and how many there were.
#[derive(Default)]
pub struct Oddities(BTreeMap<usize, (FileError, u64)>);

impl Oddities {
    /// Counts one. Only a column's first is described.
    pub fn note(&mut self, column: usize, describe: impl FnOnce() -> FileError) {
        self.0.entry(column).or_insert_with(|| (describe(), 0)).1 += 1;
    }

    /// A line for each column that had any.
    pub fn warnings(&self) -> Vec<String> {
        self.0.values().map(|(first, count)| format!("{first} ({count} in this column)")).collect()
    }
}
