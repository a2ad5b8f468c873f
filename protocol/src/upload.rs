//! Uploads: a key from the trust agent, chunks in envelopes, and the owner's signed manifest over them.

use std::ops::Range;

use backprop::{CHUNK_ROWS, Layout, MAX_ROWS, Pseudonym, UploadShape};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    envelope::{self, EnvelopeKey},
    ids::{Blob, Digest, Fingerprint, StudyId, UploadId},
    problem::{Kind, Problem},
    signed::{Signed, statements},
};

statements!(UploadKey = "upload-key", Manifest = "manifest");

/// The BGN public key that the trust agent made for one upload.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UploadKey {
    /// The upload.
    pub upload: UploadId,
    /// The study it is for.
    pub study: StudyId,
    /// Who asked for the key.
    pub owner: Fingerprint,
    /// The key.
    pub public_key: Blob,
}

/// Asks the trust agent for an upload's key.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct KeyRequest {
    /// The study that the upload is for.
    pub study: StudyId,
}

/// The public facts of an upload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Outline {
    /// The upload.
    pub id: UploadId,
    /// Its study.
    pub study: StudyId,
    /// Its owner.
    pub owner: Fingerprint,
    /// Ascending positions in the schema's layout.
    pub columns: Vec<usize>,
    /// The number of rows.
    pub rows: usize,
    /// A keyed hash by which the owner, and nobody else, recognises the same rows in order to resume.
    pub tag: Digest,
}

impl Outline {
    /// Checks the rows against the limit and the columns against the study's.
    pub fn check(&self, layout: &Layout) -> Result<(), Problem> {
        Kind::Malformed.unless(self.rows > 0, "an upload needs at least one row")?;
        let too_many = format!("an upload holds at most {MAX_ROWS} rows");
        Kind::OverLimit.unless(self.rows <= MAX_ROWS, too_many)?;
        let known = self.columns.last().is_some_and(|&last| last <= layout.inputs.len());
        let ordered = self.columns.is_sorted_by(|a, b| a < b);
        Kind::Malformed.unless(known && ordered, "an upload needs some of the schema's columns, in order")
    }

    /// Its columns and number of rows.
    pub fn shape(&self) -> UploadShape {
        UploadShape { columns: self.columns.clone(), rows: self.rows }
    }

    /// The number of chunks.
    pub fn chunks(&self) -> usize {
        self.rows.div_ceil(CHUNK_ROWS)
    }

    /// The rows in the chunk at `position`.
    pub fn rows_at(&self, position: usize) -> Range<usize> {
        position * CHUNK_ROWS..self.rows.min((position + 1) * CHUNK_ROWS)
    }

    /// The most bytes in a chunk's envelope.
    pub fn max_envelope_bytes(&self) -> usize {
        envelope::OVERHEAD + CHUNK_ROWS * size_of::<Pseudonym>() + twoparty::upload::max_chunk_bytes(self.columns.len())
    }

    /// The context in which the cloud seals the upload's AES key to its owner.
    pub fn key_context(&self) -> Digest {
        Digest::of("upload AES key", &[&self.study.0, &self.owner.0, &self.id.0])
    }

    /// Puts a chunk in an envelope that opens only at this position of this upload.
    pub fn wrap(&self, key: &EnvelopeKey, position: usize, chunk: &Chunk) -> Vec<u8> {
        key.wrap(&self.place(position), &[chunk.pseudonyms.as_flattened(), &chunk.ciphertext].concat())
    }

    /// Opens the envelope at `position`. The ciphertext inside is not validated here.
    pub fn open(&self, key: &EnvelopeKey, position: usize, envelope: &[u8]) -> Result<Chunk, Problem> {
        Kind::NotFound.unless(position < self.chunks(), format!("the upload has {} chunks", self.chunks()))?;
        let rows = self.rows_at(position).len();
        let contents = key.open(&self.place(position), envelope)?;
        let (pseudonyms, ciphertext) = (contents.split_at_checked(rows * size_of::<Pseudonym>()))
            .ok_or_else(|| Kind::Malformed.because("the chunk has too few rows"))?;
        Ok(Chunk { pseudonyms: pseudonyms.as_chunks().0.to_vec(), ciphertext: ciphertext.to_vec() })
    }

    fn place(&self, position: usize) -> Digest {
        Digest::of("upload chunk", &[&self.study.0, &self.owner.0, &self.id.0, &(position as u64).to_le_bytes()])
    }
}

/// Consecutive rows of an upload.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    /// One for each row.
    pub pseudonyms: Vec<Pseudonym>,
    /// The cells under BGN.
    pub ciphertext: Vec<u8>,
}

/// Starts or resumes an upload at the cloud.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Draft {
    /// What will be sent.
    pub outline: Outline,
    /// The upload's key, signed by the trust agent.
    #[schema(value_type = String)]
    pub key: Signed<UploadKey>,
}

/// The cloud's answer to a draft.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Ticket {
    /// The upload's AES key, sealed to its owner.
    pub aes_key: Blob,
    /// For each position, the digest of the envelope if the cloud has it.
    pub received: Vec<Option<Digest>>,
}

/// The owner's word on a finished upload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// The public facts.
    pub outline: Outline,
    /// The digest of the charter, and so of the schema by which the cells were encoded.
    pub charter: Digest,
    /// The [`key_digest`] of the BGN key that the owner used.
    pub key: Digest,
    /// The [`contents_digest`] of the envelopes.
    pub contents: Digest,
}

/// Finishes an upload.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Completion {
    /// The signed manifest.
    #[schema(value_type = String)]
    pub manifest: Signed<Manifest>,
    /// An upload of the same owner and study to withdraw in the same transaction.
    pub replaces: Option<UploadId>,
}

/// Names a BGN public key.
pub fn key_digest(public_key: &[u8]) -> Digest {
    Digest::of("upload key", &[public_key])
}

/// Names an envelope.
pub fn envelope_digest(envelope: &[u8]) -> Digest {
    Digest::of("envelope", &[envelope])
}

/// Names all of an upload's envelopes, in order.
pub fn contents_digest(envelopes: &[Digest]) -> Digest {
    Digest::of("upload contents", &envelopes.iter().map(|digest| &digest.0[..]).collect::<Vec<_>>())
}
