//! The shares of an upload's opened chunks, which serve every later job on it.
//!
//! When a chunk has been opened, the trust agent trades its shares for pseudorandom ones, which follow from the upload's
//! secret seed and a fresh nonce. The cloud stores the other shares with a ticket: that nonce and its tag. So the trust
//! agent's shares are always those of the opening that the cloud's come from, whichever server is restored and however
//! many jobs run at once. They end with the upload's seed.

use backprop::arithmetic::{Chunk, Opened};
use backprop::fixed::Words;
use zeroize::Zeroizing;

use super::cells::RESIDUE_WORDS;
use super::sides::{Secure, Side, TrustAgent};
use crate::ot::party::Role;
use crate::{Error, Result, words};

/// The first byte of a record. One of another version counts as absent.
const VERSION: u8 = 1;
const NONCE_BYTES: usize = 32;
const TICKET_BYTES: usize = NONCE_BYTES + blake3::OUT_LEN;
const MALFORMED: Error = Error::Malformed("ticket of an opened chunk");

fn word_count(chunk: &Chunk<'_>) -> usize {
    chunk.rows * chunk.columns.len() + RESIDUE_WORDS
}

fn as_opened(mut codes: Words) -> Opened {
    let cells = codes.len() - RESIDUE_WORDS;
    Opened { residue: Words::new(codes.split_off(cells)), codes }
}

fn plus(opened: &Opened, other: &[i64], sign: i64) -> Words {
    let own = opened.codes.iter().chain(opened.residue.iter());
    Words::new(own.zip(other).map(|(own, other)| own.wrapping_add(other.wrapping_mul(sign))).collect())
}

impl TrustAgent<'_> {
    /// The tag of a nonce, and the shares that it stands for.
    fn derive(&self, chunk: &Chunk<'_>, nonce: &[u8]) -> Result<(blake3::Hash, Words)> {
        let seed = self.keys.uploads.get(chunk.upload).ok_or(Error::Mismatch)?;
        let mut hasher = Zeroizing::new(blake3::Hasher::new_derive_key("Blindprop 1 shares of an opened chunk"));
        hasher.update(seed.expose()).update(nonce);
        for size in [chunk.index, chunk.rows, chunk.columns.len()] {
            hasher.update(&(size as u64).to_le_bytes());
        }
        let (mut stream, mut tag) = (Zeroizing::new(hasher.finalize_xof()), [0; blake3::OUT_LEN]);
        let mut shares = Zeroizing::new(vec![0; word_count(chunk) * size_of::<i64>()]);
        stream.fill(&mut tag);
        stream.fill(&mut shares);
        Ok((tag.into(), words::from_bytes(&shares)))
    }
}

impl Secure<'_> {
    /// This party's shares of a chunk that some job has opened before.
    pub(super) fn opened_before(&mut self, chunk: &Chunk<'_>) -> Result<Option<Opened>> {
        self.party.pass_turn_to(Role::Cloud);
        let shares = match &mut self.side {
            Side::Cloud(cloud) => {
                let record = cloud.host.opened_chunk(chunk.upload, chunk.index).map_err(Error::Host)?;
                let record = Zeroizing::new(record.unwrap_or_default());
                let parts = record.strip_prefix(&[VERSION]).and_then(|rest| rest.split_at_checked(TICKET_BYTES));
                let parts = parts.filter(|(_, shares)| shares.len() == word_count(chunk) * size_of::<i64>());
                self.party.link.send_blob(parts.map_or(&[], |(ticket, _)| ticket))?;
                parts.map(|(_, shares)| words::from_bytes(shares))
            }
            Side::TrustAgent(trust_agent) => match self.party.link.read_blob_within(TICKET_BYTES)? {
                [] => None,
                ticket => {
                    let (nonce, claimed) = ticket.split_at_checked(NONCE_BYTES).ok_or(MALFORMED)?;
                    let (tag, shares) = trust_agent.derive(chunk, nonce)?;
                    Some((tag == *claimed).then_some(shares).ok_or(MALFORMED)?)
                }
            },
        };
        Ok(shares.map(as_opened))
    }

    /// Stores a chunk that has just been opened.
    pub(super) fn store_opened(&mut self, chunk: &Chunk<'_>, opened: &Opened) -> Result<()> {
        let link = &mut self.party.link;
        match &mut self.side {
            Side::TrustAgent(trust_agent) => {
                let nonce: [u8; NONCE_BYTES] = rand::random();
                let (tag, shares) = trust_agent.derive(chunk, &nonce)?;
                for part in [&nonce, tag.as_bytes(), &words::to_bytes(&plus(opened, &shares, -1))[..]] {
                    link.write(part);
                }
                Ok(())
            }
            Side::Cloud(cloud) => {
                let message = link.read(TICKET_BYTES + word_count(chunk) * size_of::<i64>())?;
                let (ticket, difference) = message.split_at(TICKET_BYTES);
                let shares = words::to_bytes(&plus(opened, &words::from_bytes(difference), 1));
                let record = [&[VERSION], ticket, &shares].concat();
                cloud.host.store_opened_chunk(chunk.upload, chunk.index, record).map_err(Error::Host)
            }
        }
    }
}
