//! Shares at rest. The cloud stores both servers' halves in one record, so they can never be of different moments.
//! The trust agent's half is sealed under a key that only it has.

use aes_gcm::aead::{Aead, Payload};
use backprop::PROGRAM_VERSION;
use backprop::arithmetic::RecordName;
use zeroize::Zeroizing;

use super::sides::{Secure, Side};
use crate::{Error, RecordKind, Result};

const DAMAGED: Error = Error::Malformed("stored record of the job");
const NONCE_BYTES: usize = 12;

fn place(name: RecordName<'_>) -> (RecordKind, &str) {
    match name {
        RecordName::Cells(key) => (RecordKind::Cells, key),
        RecordName::Labels(key) | RecordName::Operand(key) => (RecordKind::Batches, key),
        RecordName::Checkpoint => (RecordKind::Checkpoint, RecordKind::LATEST),
    }
}

/// What a sealed half is bound to. The key is the job's own, and a checkpoint holds its step.
fn binding(name: RecordName<'_>) -> Vec<u8> {
    let (kind, key) = place(name);
    format!("{PROGRAM_VERSION}/{}/{key}", kind.name()).into_bytes()
}

impl Secure<'_> {
    /// A record is the program's version, the length of the sealed half, that half, and the cloud's.
    pub(super) fn store_record(&mut self, name: RecordName<'_>, own: &[u8]) -> Result<()> {
        match &mut self.side {
            Side::TrustAgent(trust_agent) => {
                let nonce: [u8; NONCE_BYTES] = rand::random();
                let sealed = trust_agent.seal.encrypt(&nonce.into(), Payload { msg: own, aad: &binding(name) });
                self.party.link.send_blob(&[&nonce[..], &sealed.map_err(|_| DAMAGED)?].concat())
            }
            Side::Cloud(cloud) => {
                let sealed = self.party.link.read_blob()?;
                let record =
                    [&PROGRAM_VERSION.to_le_bytes(), &(sealed.len() as u32).to_le_bytes(), sealed, own].concat();
                match place(name) {
                    (RecordKind::Checkpoint, _) => cloud.host.checkpoint(record),
                    (kind, key) => cloud.host.put(kind, key, record),
                }
                .map_err(Error::Host)
            }
        }
    }

    /// A record of another version counts as absent, so the job starts again from its uploads.
    pub(super) fn load_record(&mut self, name: RecordName<'_>) -> Result<Option<Zeroizing<Vec<u8>>>> {
        match &mut self.side {
            Side::TrustAgent(trust_agent) => {
                let Some((nonce, sealed)) = self.party.link.read_blob()?.split_first_chunk::<NONCE_BYTES>() else {
                    return Ok(None);
                };
                let own = trust_agent.seal.decrypt(nonce.into(), Payload { msg: sealed, aad: &binding(name) });
                Ok(Some(own.map_err(|_| DAMAGED)?.into()))
            }
            Side::Cloud(cloud) => {
                let (kind, key) = place(name);
                let record = Zeroizing::new(cloud.host.get(kind, key).map_err(Error::Host)?.unwrap_or_default());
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
