//! What is kept of the rows that a model is calibrated on.

use backprop::predict::Entry;

use super::ranges::{Extremes, NOTHING, hull};

/// Precision is chosen on at most this many rows, spread evenly over the file. Ranges come from all of them.
const SAMPLE_ROWS: usize = 2000;

/// Rows like those that queries will bring.
#[derive(Default)]
pub struct Calibration {
    sample: Vec<Vec<Entry>>,
    /// One row in 2^halvings is in the sample.
    halvings: u32,
    seen: usize,
    /// For each column.
    pub(super) extremes: Vec<Extremes>,
}

impl Calibration {
    /// Adds a row with an entry for each column.
    pub fn add(&mut self, row: &[Entry]) {
        self.extremes.resize(row.len(), [NOTHING; 2]);
        for (halves, entry) in self.extremes.iter_mut().zip(row) {
            if let Entry::Number(number) = *entry {
                halves[self.seen % 2] = hull(halves[self.seen % 2], [number; 2]);
            }
        }
        if self.sample.len() == SAMPLE_ROWS && self.is_due() {
            self.sample = std::mem::take(&mut self.sample).into_iter().step_by(2).collect();
            self.halvings += 1;
        }
        if self.is_due() {
            self.sample.push(row.into());
        }
        self.seen += 1;
    }

    fn is_due(&self) -> bool {
        self.seen.is_multiple_of(1 << self.halvings)
    }

    /// Rows from all over the file.
    pub fn sample(&self) -> &[Vec<Entry>] {
        &self.sample
    }
}
