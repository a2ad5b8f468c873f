//! The first arrangement: one device sends the row and gets the answer.

use super::{agent::Agent, decision::Decision, pads::Pads};
use crate::{
    error::Result,
    wire::{Cloud, MAX_ROWS},
};

/// An agent at work.
pub struct Device<'a> {
    /// The classifier.
    pub agent: &'a Agent,
    /// Its pads.
    pub pads: Pads,
    /// Who computes its hidden layer.
    pub cloud: &'a dyn Cloud,
}

impl Device<'_> {
    /// Classifies rows, in as few queries as they fit.
    ///
    /// A row has one value for each input column: a number, a date as days since 1970, a category's index, or NaN.
    pub fn classify(&mut self, rows: &[impl AsRef<[f64]>]) -> Result<Vec<Decision>> {
        let mut decisions = Vec::with_capacity(rows.len());
        for batch in rows.chunks(MAX_ROWS) {
            let (query, answer_key) = self.agent.sender.conceal(batch, &mut self.pads, self.cloud)?;
            decisions.extend(self.agent.conclude(answer_key, &self.cloud.multiply(&query.to_bytes())?)?);
        }
        Ok(decisions)
    }
}
