//! The first arrangement: one device sends the row and gets the answer.
//!
//! A row has one value for each input column: a number, a date as days since 1970, a category's index, or NaN.

use super::{
    absence::Absence,
    agent::Agent,
    decision::{Decision, unless_empty},
    pads::Pads,
    sender::AnswerKey,
};
use crate::{
    calls::{Call, Cloud},
    error::Result,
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

/// What reads the reply to one query.
pub struct Pending {
    answer_key: AnswerKey,
    empty: Vec<usize>,
}

impl Device<'_> {
    /// Classifies rows through the cloud, in as few queries as they fit. A row without a reading gets no decision.
    pub fn classify(&mut self, rows: &[impl AsRef<[f64]>]) -> Result<Vec<Option<Decision>>> {
        self.agent.classify_through(self.cloud, &mut self.pads, rows)
    }
}

impl Agent {
    /// The call that asks about `rows`, and what reads its reply. The `cloud` is called only to claim pads.
    pub fn make_query(
        &self,
        cloud: &dyn Cloud,
        pads: &mut Pads,
        rows: &[impl AsRef<[f64]>],
    ) -> Result<(Vec<u8>, Pending)> {
        // Empty rows are sent like any other, so that the cloud cannot tell them.
        let (query, answer_key) = self.sender.conceal(rows, pads, cloud)?;
        Ok((
            Call::Multiply.to_bytes(&query.to_bytes()),
            Pending { answer_key, empty: self.sender.columns.empty_rows(rows) },
        ))
    }

    /// The decisions in the cloud's `reply` to a query.
    pub fn read_answer(&self, Pending { answer_key, empty }: Pending, reply: &[u8]) -> Result<Vec<Option<Decision>>> {
        Ok(unless_empty(self.conclude(answer_key, reply)?, &empty))
    }

    /// Classifies rows through the cloud, or here while that is away.
    pub fn classify(
        &self,
        cloud: &dyn Cloud,
        pads: &mut Pads,
        absence: &mut Absence,
        rows: &[impl AsRef<[f64]>],
    ) -> Result<Vec<Option<Decision>>> {
        absence.attempt(|| self.classify_through(cloud, pads, rows))?.map_or_else(|| self.classify_locally(rows), Ok)
    }

    fn classify_through(
        &self,
        cloud: &dyn Cloud,
        pads: &mut Pads,
        rows: &[impl AsRef<[f64]>],
    ) -> Result<Vec<Option<Decision>>> {
        let mut decisions = Vec::with_capacity(rows.len());
        for batch in rows.chunks(self.sender.rows_a_query()) {
            let (call, pending) = self.make_query(cloud, pads, batch)?;
            decisions.extend(self.read_answer(pending, &cloud.call(&call)?)?);
        }
        Ok(decisions)
    }
}
