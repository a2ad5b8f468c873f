//! From shares to ciphertexts: the trust agent encrypts its share, and the cloud adds its own in the exponent.
//!
//! A packed operand is stored as such ciphertexts, or as shares if its products will be made from transfers.

use std::ops::Range;

use backprop::PROGRAM_VERSION;
use backprop::arithmetic::{RecordName, TILE};
use backprop::fixed::{self, Matrix};
use bgn::{Ciphertext, G1, Group, SecretKey};
use zeroize::Zeroizing;

use super::sides::{Cloud, Secure, Side};
use crate::link::Link;
use crate::ot::party::{Party, Role};
use crate::ot::transfers::Width;
use crate::tiles::tiles;
use crate::{Error, RecordKind, Result, words};

const MISSING: Error = Error::Malformed("store: a batch is missing");

/// Integer shares of a matrix whose rows are the vectors to encrypt. They are used once.
pub struct Lifted {
    shares: Zeroizing<Vec<i128>>,
    slots: usize,
}

/// Lifts several matrices in one layer of transfers.
pub fn lift<'m>(party: &mut Party<'_>, matrices: impl Iterator<Item = &'m Matrix> + Clone) -> Result<Vec<Lifted>> {
    let parts: Vec<_> = matrices.clone().map(|matrix| (matrix.words(), matrix.range())).collect();
    let shares = party.widen(&parts, Width::Integer)?;
    party.link.flush()?;
    let mut shares = shares.iter().copied();
    let own = |matrix: &Matrix| Lifted {
        shares: Zeroizing::new(shares.by_ref().take(matrix.words().len()).collect()),
        slots: matrix.columns(),
    };
    Ok(matrices.map(own).collect())
}

impl Lifted {
    fn tile(&self, slots: &Range<usize>) -> Zeroizing<Vec<i128>> {
        Zeroizing::new(self.shares.chunks(self.slots).map(|vector| &vector[slots.clone()]).collect::<Vec<_>>().concat())
    }

    /// The trust agent's part.
    pub fn send<G: Group>(self, link: &mut Link<'_>, key: &SecretKey<G>, most: usize) -> Result<()> {
        tiles(self.slots, most)
            .try_for_each(|slots| link.send_blob(&key.encrypt(&self.tile(&slots), slots.len())?.to_bytes()))
    }

    /// The cloud's part, which ends with a ciphertext of the whole value for each tile. `read` makes the checks that
    /// their use calls for.
    pub fn receive<G: Group>(
        self,
        link: &mut Link<'_>,
        most: usize,
        read: fn(&[u8]) -> Result<Ciphertext<G>, bgn::Error>,
    ) -> Result<Vec<Ciphertext<G>>> {
        let complete = |slots: Range<usize>| {
            let theirs = read(link.read_blob()?)?;
            if theirs.slots() != slots.len() {
                return Err(Error::Malformed("operand"));
            }
            Ok(theirs.add_plain(&self.tile(&slots))?)
        };
        tiles(self.slots, most).map(complete).collect()
    }
}

fn tile_key(name: &str, rows: &Range<usize>) -> String {
    format!("{PROGRAM_VERSION}/{name}/{rows:?}")
}

impl Cloud<'_> {
    /// The tiles of a left operand that was stored earlier.
    pub(super) fn stored_operand(&mut self, name: &str, rows: usize) -> Result<Vec<Ciphertext<G1>>> {
        let load = |rows| {
            let stored = self.host.get(RecordKind::Batches, &tile_key(name, &rows)).map_err(Error::Host)?;
            Ok(Ciphertext::from_trusted_bytes(&stored.ok_or(MISSING)?)?)
        };
        tiles(rows, TILE.0).map(load).collect()
    }
}

impl Secure<'_> {
    /// This party's shares of a left operand that was stored earlier.
    pub(super) fn stored_shares(
        &mut self,
        name: &str,
        (rows, columns): (usize, usize),
        range: fixed::Range,
    ) -> Result<Matrix> {
        let words = self.load_record(RecordName::Operand(name))?.map(|bytes| words::from_bytes(&bytes));
        self.party.pass_turn_to(Role::Cloud);
        let words = words.filter(|words| words.len() == rows * columns).ok_or(MISSING)?;
        Ok(Matrix::new(rows, columns, range, words))
    }

    pub(super) fn store_operands(&mut self, matrices: &[(String, Matrix)]) -> Result<()> {
        let (matrices, as_shares): (Vec<_>, Vec<_>) =
            matrices.iter().partition(|(_, matrix)| self.products.encrypts(matrix.columns()));
        for (name, matrix) in as_shares {
            self.store_record(RecordName::Operand(name), &words::to_bytes(matrix.words()))?;
        }
        if matrices.is_empty() {
            return Ok(());
        }
        let columns: Vec<Matrix> = matrices.iter().map(|(_, matrix)| matrix.transposed()).collect();
        for ((name, matrix), lifted) in matrices.iter().zip(lift(&mut self.party, columns.iter())?) {
            match &mut self.side {
                Side::TrustAgent(trust_agent) => lifted.send(&mut self.party.link, &trust_agent.left_key, TILE.0)?,
                Side::Cloud(cloud) => {
                    let received = lifted.receive::<G1>(&mut self.party.link, TILE.0, Ciphertext::from_bytes)?;
                    for (rows, tile) in tiles(matrix.rows(), TILE.0).zip(received) {
                        cloud
                            .host
                            .put(RecordKind::Batches, &tile_key(name, &rows), tile.to_bytes())
                            .map_err(Error::Host)?;
                    }
                }
            }
        }
        Ok(())
    }
}
