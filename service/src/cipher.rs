//! Secrets at rest.

use protocol::{Digest, Kind, envelope::EnvelopeKey};
use zeroize::Zeroizing;

use crate::Result;

/// Wraps what goes into the database under a key that stays outside it.
pub struct Vault(pub(crate) EnvelopeKey);

impl Vault {
    /// Wraps `contents` so that they open only as the `what` of `whose`.
    pub fn wrap(&self, what: &str, whose: &[&[u8]], contents: &[u8]) -> Vec<u8> {
        self.0.wrap(&Digest::of(what, whose), contents)
    }

    /// The contents, unless the row was damaged or moved.
    pub fn open(&self, what: &str, whose: &[&[u8]], wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        self.0.open(&Digest::of(what, whose), wrapped).map_err(|_| {
            tracing::error!(what, "a stored record is damaged");
            Kind::Damaged.because(format!("a stored {what} is damaged")).into()
        })
    }
}
