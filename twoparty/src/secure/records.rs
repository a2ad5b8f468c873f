//! Shares at rest. The cloud stores both servers' halves in one record, so they can never be of different moments.
//! The trust agent's half is sealed under a key that only it has.

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes256Gcm, KeyInit};
use backprop::PROGRAM_VERSION;
use backprop::arithmetic::Name;
use zeroize::Zeroizing;

use super::{Secure, Side};
use crate::{Error, RecordKind, Result, Seed};

const DAMAGED: Error = Error::Malformed("stored record of the job");
const NONCE_BYTES: usize = 12;

pub fn sealing_key(job: &Seed) -> Aes256Gcm {
    let key = Zeroizing::new(blake3::derive_key("Blindprop 1 sealed shares", job.expose()));
    Aes256Gcm::new((&*key).into())
}

fn place(name: Name<'_>) -> (RecordKind, &str) {
    match name {
        Name::Cells(key) => (RecordKind::Cells, key),
        Name::Labels(key) => (RecordKind::Batches, key),
        Name::Checkpoint => (RecordKind::Checkpoint, RecordKind::LATEST),
    }
}

/// What a sealed half is bound to. The key is the job's own, and a checkpoint holds its step.
fn binding(name: Name<'_>) -> Vec<u8> {
    let (shelf, key) = place(name);
    format!("{PROGRAM_VERSION}/{}/{key}", shelf.name()).into_bytes()
}

impl Secure<'_> {
    /// A record is the program's version, the length of the sealed half, that half, and the cloud's.
    pub(super) fn store_record(&mut self, name: Name<'_>, own: &[u8]) -> Result<()> {
        match &mut self.side {
            Side::Agent(agent) => {
                let nonce: [u8; NONCE_BYTES] = rand::random();
                let sealed = agent.seal.encrypt(&nonce.into(), Payload { msg: own, aad: &binding(name) });
                self.party.link.send_blob(&[&nonce[..], &sealed.map_err(|_| DAMAGED)?].concat())
            }
            Side::Cloud(cloud) => {
                let sealed = self.party.link.read_blob()?;
                let record =
                    [&PROGRAM_VERSION.to_le_bytes(), &(sealed.len() as u32).to_le_bytes(), sealed, own].concat();
                match place(name) {
                    (RecordKind::Checkpoint, _) => cloud.host.checkpoint(record),
                    (shelf, key) => cloud.host.put(shelf, key, record),
                }
                .map_err(Error::Host)
            }
        }
    }

    /// A record of another version counts as absent, so the job starts again from its uploads.
    pub(super) fn load_record(&mut self, name: Name<'_>) -> Result<Option<Zeroizing<Vec<u8>>>> {
        match &mut self.side {
            Side::Agent(agent) => {
                let Some((nonce, sealed)) = self.party.link.read_blob()?.split_first_chunk::<NONCE_BYTES>() else {
                    return Ok(None);
                };
                let own = agent.seal.decrypt(nonce.into(), Payload { msg: sealed, aad: &binding(name) });
                Ok(Some(own.map_err(|_| DAMAGED)?.into()))
            }
            Side::Cloud(cloud) => {
                let (shelf, key) = place(name);
                let record = Zeroizing::new(cloud.host.get(shelf, key).map_err(Error::Host)?.unwrap_or_default());
                let Some(rest) = record.strip_prefix(&PROGRAM_VERSION.to_le_bytes()) else {
                    return self.party.link.send_blob(&[]).map(|()| None);
                };
                let (length, rest) = rest.split_first_chunk().ok_or(DAMAGED)?;
                let (sealed, own) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or(DAMAGED)?;
                self.party.link.send_blob(sealed)?;
                Ok(Some(own.to_vec().into()))
            }
        }
    }
}
