//! The cloud's routes for split agents.

use elm::{Result, wire::Claim};
use protocol::{Digest, Fingerprint, Remote};

use crate::client::Client;

/// The real cloud, called as one owner.
pub struct RemoteCloud<'a>(&'a Remote);

impl<'a> RemoteCloud<'a> {
    /// Asks the trust agent for the cloud's key, unless `client` has it.
    pub fn new(client: &'a Client) -> Result<Self> {
        Ok(Self(client.cloud()?))
    }
}

/// Each call is safe to repeat if its answer is lost: a repeated query shows the cloud the same bytes, and a repeated
/// claim only wastes pads.
impl elm::Cloud for RemoteCloud<'_> {
    fn multiply(&self, query: &[u8]) -> Result<Vec<u8>> {
        Ok(self.0.call_bytes("POST", "/v1/elm/queries", query)?)
    }

    fn open_book(&self, book: Digest, pads: u32) -> Result<()> {
        Ok(self.0.put(&format!("/v1/elm/pad-books/{book}"), &pads)?)
    }

    fn claim(&self, book: Digest, wanted: Claim) -> Result<Claim> {
        Claim::from_bytes(&self.0.call_bytes(
            "POST",
            &format!("/v1/elm/pad-books/{book}/claims"),
            &wanted.to_bytes(),
        )?)
    }

    fn post(&self, owner: Fingerprint, mailbox: Digest, letter: &[u8]) -> Result<()> {
        Ok(self.0.call_bytes("POST", &format!("/v1/elm/owners/{owner}/mailboxes/{mailbox}"), letter).map(drop)?)
    }

    fn oldest_letter(&self, mailbox: Digest) -> Result<Option<Vec<u8>>> {
        let letter = self.0.call_bytes("GET", &format!("/v1/elm/mailboxes/{mailbox}"), &[])?;
        Ok((!letter.is_empty()).then_some(letter))
    }

    fn discard(&self, mailbox: Digest, letter: Digest) -> Result<()> {
        Ok(self.0.delete(&format!("/v1/elm/mailboxes/{mailbox}/letters/{letter}"))?)
    }
}
