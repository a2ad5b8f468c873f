//! Hiding rows in a query, under pads or by transposition.

use super::{
    pads::Pads,
    sender::{AnswerKey, Sender, draw},
};
use crate::{
    calls::Cloud,
    error::{Result, require},
    wire::Query,
};

impl Sender {
    pub(crate) fn conceal(
        &self,
        rows: &[impl AsRef<[f64]>],
        pads: &mut Pads,
        cloud: &dyn Cloud,
    ) -> Result<(Query, AnswerKey)> {
        let most = self.rows_a_query();
        require!((1..=most).contains(&rows.len()), "a query has 1 to {most} rows, not {}", rows.len());
        self.check_rows(rows)?;
        let inputs = self.encoder.inputs();
        let mut values = Vec::with_capacity(rows.len() * inputs);
        if self.uses_pads() {
            let pads = pads.take(self, rows.len(), cloud)?;
            rows.iter().for_each(|row| self.encoder.encode(row.as_ref(), None, &mut values));
            pads.iter().zip(values.chunks_exact_mut(inputs)).for_each(|(pad, row)| pad.add_to(row));
            return Ok((Query { window: self.window(), gain: None, values }, AnswerKey::Padded(pads)));
        }
        let position = draw(self.windows.len());
        let keys: Vec<usize> = rows.iter().map(|_| draw(self.transpositions.len())).collect();
        for (row, &key) in rows.iter().zip(&keys) {
            self.encoder.encode(row.as_ref(), Some(&self.transpositions[key]), &mut values);
        }
        let query = Query { window: self.windows[position], gain: Some(self.encoder.gain), values };
        Ok((query, AnswerKey::Transposed { position, keys }))
    }
}
