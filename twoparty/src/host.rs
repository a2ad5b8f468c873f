//! What the cloud provides to a running job.

use std::collections::HashMap;
use std::io;

use backprop::{CHUNK_ROWS, Progress};
use zeroize::Zeroizing;

use crate::upload::{Encryptor, public_key};
use crate::work::Workers;
use crate::{Result, Seed};

/// The kinds of record that a job stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RecordKind {
    /// Shares of opened and joined cells.
    Cells,
    /// Batches, encrypted or as shares, and shares of their labels.
    Batches,
    /// Level-2 inner products computed since the last checkpoint.
    Products,
    /// The checkpoint, under [`RecordKind::LATEST`].
    Checkpoint,
}

impl RecordKind {
    /// The key of the checkpoint.
    pub const LATEST: &str = "latest";

    /// A name that never changes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cells => "cells",
            Self::Batches => "batches",
            Self::Products => "products",
            Self::Checkpoint => "checkpoint",
        }
    }
}

/// The cloud's store, as one job sees it.
///
/// Records hold the cloud's shares. The host must wipe each one and store it wrapped, bound to the run, the kind and the key, and report
/// a damaged one as [`io::ErrorKind::InvalidData`].
pub trait Host {
    /// The BGN public key of the job's upload at this position.
    fn upload_key(&mut self, upload: usize) -> io::Result<Vec<u8>>;

    /// A chunk that passed [`upload::check`](crate::upload::check) when it arrived.
    fn upload_chunk(&mut self, upload: usize, chunk: usize) -> io::Result<Vec<u8>>;

    /// What any job last stored of this chunk with [`Host::store_opened_chunk`]. A damaged record counts as absent.
    fn opened_chunk(&mut self, upload: usize, chunk: usize) -> io::Result<Option<Vec<u8>>> {
        let _ = (upload, chunk);
        Ok(None)
    }

    /// Stores the cloud's shares of a chunk until its upload is destroyed. Without that, each job opens it anew.
    fn store_opened_chunk(&mut self, upload: usize, chunk: usize, record: Vec<u8>) -> io::Result<()> {
        let _ = (upload, chunk, Zeroizing::new(record));
        Ok(())
    }

    /// Deletes those shares of all of an upload's chunks.
    fn discard_opened_chunks(&mut self, upload: usize) -> io::Result<()> {
        let _ = upload;
        Ok(())
    }

    /// The record last put under this key.
    fn get(&mut self, kind: RecordKind, key: &str) -> io::Result<Option<Vec<u8>>>;

    /// Stores or replaces a record. It may be written later, but in order, and before the next checkpoint.
    fn put(&mut self, kind: RecordKind, key: &str, record: Vec<u8>) -> io::Result<()>;

    /// In one transaction, replaces the checkpoint and empties [`RecordKind::Products`].
    fn checkpoint(&mut self, record: Vec<u8>) -> io::Result<()>;

    /// Hears how far the job is. An error stops it.
    fn progress(&mut self, progress: Progress) -> io::Result<()>;

    /// Who does the pairings and walks, if not this process. It is asked once, when the run begins.
    fn workers(&mut self) -> Option<Box<dyn Workers>> {
        None
    }
}

/// A host that holds everything in memory and wraps nothing, for queries, which store nothing, and for tests.
#[derive(Clone, Default)]
pub struct MemoryHost {
    uploads: Vec<(Vec<u8>, Vec<Vec<u8>>)>,
    opened: HashMap<(usize, usize), Vec<u8>>,
    records: HashMap<(RecordKind, String), Vec<u8>>,
}

impl MemoryHost {
    /// Encrypts row-major codes as the job's next upload, and returns the trust agent's seed for it.
    pub fn add_upload(&mut self, codes: &[u16], columns: usize) -> Result<Seed> {
        let seed = Seed::random();
        let key = public_key(&seed);
        let encryptor = Encryptor::new(&key)?;
        let chunks = codes.chunks(CHUNK_ROWS * columns.max(1)).map(|chunk| encryptor.encrypt(chunk, columns));
        self.uploads.push((key, chunks.collect::<Result<_>>()?));
        Ok(seed)
    }

    /// The host of another job on the same uploads.
    pub fn for_next_job(&self) -> Self {
        Self { records: HashMap::new(), ..self.clone() }
    }
}

impl Host for MemoryHost {
    fn upload_key(&mut self, upload: usize) -> io::Result<Vec<u8>> {
        self.uploads.get(upload).map(|(key, _)| key.clone()).ok_or(io::ErrorKind::NotFound.into())
    }

    fn upload_chunk(&mut self, upload: usize, chunk: usize) -> io::Result<Vec<u8>> {
        self.uploads
            .get(upload)
            .and_then(|(_, chunks)| chunks.get(chunk))
            .cloned()
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn opened_chunk(&mut self, upload: usize, chunk: usize) -> io::Result<Option<Vec<u8>>> {
        Ok(self.opened.get(&(upload, chunk)).cloned())
    }

    fn store_opened_chunk(&mut self, upload: usize, chunk: usize, record: Vec<u8>) -> io::Result<()> {
        self.opened.insert((upload, chunk), record);
        Ok(())
    }

    fn discard_opened_chunks(&mut self, upload: usize) -> io::Result<()> {
        self.opened.retain(|&(of, _), _| of != upload);
        Ok(())
    }

    fn get(&mut self, kind: RecordKind, key: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.records.get(&(kind, key.to_owned())).cloned())
    }

    fn put(&mut self, kind: RecordKind, key: &str, record: Vec<u8>) -> io::Result<()> {
        self.records.insert((kind, key.to_owned()), record);
        Ok(())
    }

    fn checkpoint(&mut self, record: Vec<u8>) -> io::Result<()> {
        self.records.retain(|(kind, _), _| *kind != RecordKind::Products);
        self.put(RecordKind::Checkpoint, RecordKind::LATEST, record)
    }

    fn progress(&mut self, _: Progress) -> io::Result<()> {
        Ok(())
    }
}
