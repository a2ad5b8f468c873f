//! Encryption of the secrets in the database.

use protocol::{Digest, Kind, envelope::EnvelopeKey};
use zeroize::Zeroizing;

use crate::error::Result;

/// Wraps what goes into the database under a key that stays outside it.
pub struct RecordCipher(pub(crate) EnvelopeKey);

impl RecordCipher {
    /// Wraps `contents` so that they open only with the same `label` and `ids`.
    pub fn wrap(&self, label: &str, ids: &[&[u8]], contents: &[u8]) -> Vec<u8> {
        self.0.wrap(&Digest::of(label, ids), contents)
    }

    /// The contents, unless the row was damaged or moved.
    pub fn open(&self, label: &str, ids: &[&[u8]], wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        self.0.open(&Digest::of(label, ids), wrapped).map_err(|_| {
            tracing::error!(what = label, "a stored record is damaged");
            Kind::Damaged.because(format!("a stored {label} is damaged")).into()
        })
    }
}
