//! Opening an upload's cells, which may be anything: nothing proves what an owner encrypted.
//!
//! A plaintext outside the walk's reach opens to a uniform word. So each cell is opened into whole words, and a copy is
//! widened from its low bits. The two are equal for a real code, and otherwise only with probability 2^-46.

use backprop::arithmetic::{Chunk, Opened};
use backprop::fixed::Words;
use backprop::{CODE, Column};
use bgn::{Border, Ciphertext, Gt, PublicKey};

use super::sides::{Cloud, Secure, Side, TrustAgent};
use crate::link::Link;
use crate::opening::Opening;
use crate::ot::party::Role;
use crate::upload::{Packing, secret_key};
use crate::work::Pair;
use crate::{Error, Result, Tally};

/// Codes are centred before the walk, which halves its bound.
fn middle(column: Column) -> u16 {
    column.max_code().div_ceil(2)
}

/// A chunk goes to the trust agent in pieces of whole columns and about this many cells, so that it need not wait.
const PIECE_CELLS: usize = 4096;

/// Each run of columns of one kind, with how it is opened.
fn runs<'e>(columns: &[Column], packing: Packing, mut entries: &'e [Gt]) -> Result<Vec<(Opening, &'e [Gt])>> {
    let run = |run: &[Column]| {
        let own = entries.split_off(..run.len() * packing.column_length).ok_or(Error::Malformed("border"))?;
        Ok((Opening::new(middle(run[0]).into(), u64::BITS)?, own))
    };
    columns.chunk_by(|a, b| a == b).map(run).collect()
}

fn pieces<'c>(chunk: &Chunk<'c>, packing: Packing) -> std::slice::Chunks<'c, Column> {
    chunk.columns.chunks(PIECE_CELLS / packing.column_length)
}

impl Secure<'_> {
    pub(super) fn open_chunk(&mut self, chunk: &Chunk<'_>) -> Result<Opened> {
        if let Some(opened) = self.opened_before(chunk)? {
            return Ok(opened);
        }
        let (packing, link) = (Packing::new(chunk.rows, chunk.columns.len())?, &mut self.party.link);
        let runs = match &mut self.side {
            Side::Cloud(cloud) => cloud.open(link, chunk, packing, &mut self.tally)?,
            Side::TrustAgent(trust_agent) => trust_agent.open(link, chunk, packing)?,
        };
        self.tally.openings += packing.entries() as u64;
        self.party.pass_turn_to(Role::Cloud);

        let columns: Vec<&[i64]> = runs.iter().flat_map(|run| run.chunks(packing.column_length)).collect();
        let cell = |cell: usize| {
            let (row, column) = (cell / columns.len(), cell % columns.len());
            columns[column][row].wrapping_add(self.party.constant(middle(chunk.columns[column]).into()))
        };
        let opened = Words::new((0..chunk.rows * columns.len()).map(cell).collect());
        let codes = self.party.widen_to_words(&[(&opened, CODE)])?;
        let opened = Opened { residue: residue(self.party.role, &opened, &codes), codes };
        self.store_opened(chunk, &opened)?;
        Ok(opened)
    }
}

/// The digests are compared in so many parts of 16 bits.
pub(super) const RESIDUE_WORDS: usize = 8;

/// Shares of the difference between two digests, which is zero if every `opened - codes` is. Each party digests its
/// own shares of those differences, one of them with the sign turned.
fn residue(role: Role, opened: &[i64], codes: &[i64]) -> Words {
    let sign = if role == Role::Cloud { 1 } else { -1 };
    let mut hasher = blake3::Hasher::new();
    for (opened, code) in opened.iter().zip(codes) {
        hasher.update(&opened.wrapping_sub(*code).wrapping_mul(sign).to_le_bytes());
    }
    let digest = hasher.finalize();
    Words::new(
        digest.as_bytes()[..2 * RESIDUE_WORDS]
            .as_chunks()
            .0
            .iter()
            .map(|&part| i64::from(u16::from_le_bytes(part)) * sign)
            .collect(),
    )
}

impl Cloud<'_> {
    /// Pairs the chunk's centred cells into GT under fresh randomness, and returns its shares of each run.
    fn open(
        &mut self,
        link: &mut Link<'_>,
        chunk: &Chunk<'_>,
        packing: Packing,
        tally: &mut Tally,
    ) -> Result<Vec<Words>> {
        let key = match self.upload_key.take() {
            Some((upload, key)) if upload == chunk.upload => key,
            _ => PublicKey::from_bytes(&self.host.upload_key(chunk.upload).map_err(Error::Host)?)?,
        };
        let bytes = self.host.upload_chunk(chunk.upload, chunk.index).map_err(Error::Host)?;
        let cells = packing.read(&bytes, Ciphertext::from_trusted_bytes)?;
        tally.pairings += (packing.entries() + cells.vectors()) as u64;
        let mut end = 0;
        let centred = |columns: &[Column]| {
            let centring = columns.iter().flat_map(|&column| vec![-i128::from(middle(column)); packing.column_length]);
            let start = end;
            end += columns.len() * packing.column_length / cells.slots();
            cells.part(start..end)?.add_plain(&centring.collect::<Vec<_>>())
        };
        let centred = pieces(chunk, packing).map(centred).collect::<Result<Vec<_>, _>>()?;

        let tasks: Vec<_> = centred.iter().map(|cells| Pair { key: &key, cells }).collect();
        let mut blinded = Vec::new();
        for piece in self.executor.run(&tasks) {
            let piece = piece?;
            link.send_blob(&piece.border().to_bytes())?;
            blinded.push(piece);
        }
        self.upload_key = Some((chunk.upload, key));
        let mut openings = Vec::new();
        for (columns, piece) in pieces(chunk, packing).zip(&blinded) {
            openings.extend(runs(columns, packing, piece.entries())?);
        }
        Opening::answer_all(link, &mut self.oprf, &mut self.executor, &openings)
    }
}

impl TrustAgent<'_> {
    /// Its shares of each run.
    fn open(&mut self, link: &mut Link<'_>, chunk: &Chunk<'_>, packing: Packing) -> Result<Vec<Words>> {
        let key = secret_key(self.keys.uploads.get(chunk.upload).ok_or(Error::Mismatch)?);
        let mut pending = Vec::new();
        for columns in pieces(chunk, packing) {
            let border = Border::from_bytes(link.read_blob()?)?;
            if border.entries() != columns.len() * packing.column_length {
                return Err(Error::Malformed("border"));
            }
            for (opening, pads) in runs(columns, packing, &border.paired_pads(&key)?)? {
                pending.push(opening.ask(link, &mut self.oprf, pads)?);
            }
        }
        pending.into_iter().map(|pending| pending.shares(link)).collect()
    }
}
