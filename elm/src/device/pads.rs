//! The books that hold pads made ahead of time.
//!
//! A book is a header and then records of one size: a pad's seed, its product with the agent's weights, and a hash.
//! A record's place is its serial number, and pads are used from the end. Two guards stop a pad from being used twice,
//! and either is enough. The cloud gives out each serial number once, which holds when the file is copied or restored.
//! The file is cut before its pads are used, which holds when the cloud forgets or lies.
//! That guard works within one file only, so the agent's copy of a collector's book never gives out a pad.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use protocol::{Digest, secret_file};
use zeroize::Zeroizing;

use super::{
    agent::Agent,
    pad::{Pad, SEED_BYTES},
    sender::{Secret, Sender},
    stored::{self, Format},
};
use crate::{
    calls::Cloud,
    error::{Error, Result, require},
    wire::{Claim, MAX_ROWS, with_words, words},
};

const MAX_BOOK_BYTES: usize = 1 << 30;
const FORMAT: Format = Format { kind: "pads", version: 1 };
/// The most pads that a stream claims ahead of its rows. They take memory, and are lost when it ends.
const STREAM_CLAIM: usize = 64;
/// After the title: the book's ID, the agent's, the words in a product, and a hash of those three.
const HEADER_BYTES: usize = 32 + 32 + 2 + blake3::OUT_LEN;
const AGENT_ID: &str = "ELM agent ID";
/// Takes the place of [`AGENT_ID`] in the agent's copy of a collector's book.
const RECEIVER_ID: &str = "ELM receiver ID";

/// A file of pads, locked against other users of it while it is open.
pub struct PadBook {
    path: PathBuf,
    file: File,
    pub(crate) id: Digest,
    product_words: usize,
    pads: u32,
    only_receives: bool,
}

fn header_end() -> usize {
    FORMAT.title().len() + HEADER_BYTES
}

fn record_bytes(product_words: usize) -> usize {
    SEED_BYTES + 4 * product_words + blake3::OUT_LEN
}

/// Appends `contents` and their hash.
fn append(bytes: &mut Vec<u8>, contents: &[&[u8]]) {
    let start = bytes.len();
    contents.iter().for_each(|part| bytes.extend(*part));
    let hash = blake3::hash(&bytes[start..]);
    bytes.extend(hash.as_bytes());
}

/// What [`append`] was given, if it is intact.
fn verified(bytes: &[u8]) -> Option<&[u8]> {
    bytes.split_last_chunk().filter(|(contents, hash)| blake3::hash(contents) == **hash).map(|(contents, _)| contents)
}

impl PadBook {
    /// The most pads that a book of this agent can hold.
    pub fn capacity(agent: &Agent) -> usize {
        MAX_BOOK_BYTES / record_bytes(agent.hidden())
    }

    /// Makes a book of `count` pads in place of any at `path`, and has the cloud start its count.
    ///
    /// A collector's copy has the same pads without their products. The book at `path` then only receives.
    pub fn make(
        agent: &Agent,
        count: usize,
        path: &Path,
        collector: Option<(&Sender, &Path)>,
        cloud: &dyn Cloud,
    ) -> Result<()> {
        require!(agent.sender.uses_pads(), "this agent reveals its rows' values, and has no use for pads");
        let most = Self::capacity(agent);
        require!((1..=most).contains(&count), "a book holds 1 to {most} of this agent's pads, not {count}");
        require!(collector.is_none_or(|(_, copy)| copy != path), "the collector's pads need a file of their own");
        let own = (path, agent.hidden(), if collector.is_some() { RECEIVER_ID } else { AGENT_ID });
        let copies: Vec<_> = [own].into_iter().chain(collector.map(|(_, path)| (path, 0, AGENT_ID))).collect();
        let secret = &collector.map_or(&agent.sender, |(sender, _)| sender).secret;
        copies.iter().try_for_each(|(path, ..)| refuse_other_file(path))?;
        let id = Digest(protocol::random());
        cloud.open_book(id, count as u32)?;

        let start = |&(_, words, holder): &(_, usize, &str)| {
            let mut bytes = Zeroizing::new(Vec::with_capacity(header_end() + count * record_bytes(words)));
            bytes.extend(FORMAT.title().as_bytes());
            append(&mut bytes, &[&id.0, &secret.derive(holder).0, &(words as u16).to_le_bytes()]);
            bytes
        };
        let mut books: Vec<_> = copies.iter().map(start).collect();
        for first in (0..count).step_by(MAX_ROWS) {
            let mut pads: Vec<Pad> = (first..count.min(first + MAX_ROWS)).map(|_| Pad::fresh()).collect();
            agent.fill_products(&mut pads);
            for (bytes, &(_, words, _)) in books.iter_mut().zip(&copies) {
                for pad in &pads {
                    append(bytes, &[&*pad.seed, &Zeroizing::new(with_words(Vec::new(), &pad.product[..words]))]);
                }
            }
        }
        Ok(copies.iter().zip(books).try_for_each(|((path, ..), bytes)| secret_file::replace(path, &bytes))?)
    }

    /// Opens the book at `path`, if there is one, and waits for its lock.
    pub fn open(path: &Path, sender: &Sender) -> Result<Option<Self>> {
        Self::open_for(path, &sender.secret)
    }

    pub(crate) fn open_for(path: &Path, secret: &Secret) -> Result<Option<Self>> {
        let failed = |cause| stored::fault(path, cause);
        let file = match File::options().read(true).write(true).open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(failed)?,
        };
        file.lock().map_err(failed)?;
        let mut start = Vec::with_capacity(header_end());
        (&file).take(header_end() as u64).read_to_end(&mut start).map_err(failed)?;
        let fields = verified(FORMAT.after_title(path, &start)?.1).and_then(|fields| {
            let (id, rest) = fields.split_first_chunk()?;
            let (agent, words) = rest.split_first_chunk()?;
            Some((Digest(*id), Digest(*agent), usize::from(u16::from_le_bytes(words.try_into().ok()?))))
        });
        let (id, agent, product_words) = fields.ok_or_else(|| FORMAT.damaged(path))?;
        let only_receives = agent == secret.derive(RECEIVER_ID);
        if !only_receives && agent != secret.derive(AGENT_ID) {
            return Err(Error::OtherAgentsPads(path.into()));
        }
        let records = file.metadata().map_err(failed)?.len().saturating_sub(header_end() as u64);
        let pads = u32::try_from(records / record_bytes(product_words) as u64).unwrap_or(u32::MAX);
        Ok(Some(Self { path: path.into(), file, id, product_words, pads, only_receives }))
    }

    /// The pads in the file. Those that a copy of it has used will be skipped.
    pub fn pads(&self) -> usize {
        self.pads as usize
    }

    fn claim(&mut self, count: usize, cloud: &dyn Cloud) -> Result<Vec<Pad>> {
        if self.pads == 0 || self.only_receives {
            return Ok(Vec::new());
        }
        let serials = cloud.claim(self.id, Claim { below: self.pads, count: count as u32 })?.serials();
        if serials.end > self.pads || serials.len() > count {
            return Err(Error::Untrusted("it offered pads that are used up or were not asked for"));
        }
        // A cloud that does not know the book may be the wrong one, so the pads stay in the file.
        if serials.is_empty() {
            return Ok(Vec::new());
        }
        let mut record = self.record();
        let pads = serials.clone().map(|serial| self.read(serial, &mut record)).collect::<Result<_>>()?;
        self.cut(serials.start)?;
        Ok(pads)
    }

    /// Gives a collector's pads the products that this book has for them, and returns the lowest such serial number.
    pub(crate) fn complete(&mut self, pads: &mut [Pad]) -> Result<Option<u32>> {
        let (mut lowest, mut record) = (None, self.record());
        for pad in pads {
            let Some(serial) = pad.serial.filter(|&serial| serial < self.pads) else { continue };
            let ours = self.read(serial, &mut record)?;
            if ours.seed == pad.seed {
                (*pad, lowest) = (ours, Some(serial.min(lowest.unwrap_or(serial))));
            }
        }
        Ok(lowest)
    }

    fn offset(&self, serial: u32) -> u64 {
        header_end() as u64 + u64::from(serial) * record_bytes(self.product_words) as u64
    }

    /// Room for one record. It serves many, since wiping it costs as much as reading one.
    fn record(&self) -> Zeroizing<Box<[u8]>> {
        Zeroizing::new(vec![0; record_bytes(self.product_words)].into())
    }

    fn read(&mut self, serial: u32, record: &mut [u8]) -> Result<Pad> {
        let read = self.file.seek(SeekFrom::Start(self.offset(serial))).and_then(|_| self.file.read_exact(record));
        read.map_err(|cause| stored::fault(&self.path, cause))?;
        let pad = verified(record).and_then(<[u8]>::split_first_chunk).and_then(|(seed, product)| {
            Some(Pad { seed: (*seed).into(), serial: Some(serial), product: Zeroizing::new(words(product)?.into()) })
        });
        pad.ok_or_else(|| FORMAT.damaged(&self.path))
    }

    /// Removes, for good, the pads from `serial` up.
    pub(crate) fn cut(&mut self, serial: u32) -> Result<()> {
        self.pads = self.pads.min(serial);
        let cut = self.file.set_len(self.offset(self.pads)).and_then(|()| self.file.sync_data());
        cut.map_err(|cause| stored::fault(&self.path, cause))
    }
}

/// Fails if `path` exists and is not a book of pads, so that no other file is overwritten.
fn refuse_other_file(path: &Path) -> Result<()> {
    let (title, mut start) = (FORMAT.title(), Vec::new());
    let exists = File::open(path).and_then(|file| file.take(title.len() as u64).read_to_end(&mut start)).is_ok();
    if exists && start != title.as_bytes() {
        return Err(stored::fault(path, "this file exists and holds no pads; delete it or choose another name"));
    }
    Ok(())
}

/// Where a sender's pads come from: a book while it lasts, and then the operating system's randomness.
pub struct Pads {
    path: PathBuf,
    /// The least that the next claim asks for, and the most that this grows to.
    claim_size: usize,
    claim_limit: usize,
    claimed: Vec<Pad>,
    improvised: usize,
}

impl Pads {
    /// Draws on the book at `path`, which need not exist.
    pub fn new(path: &Path) -> Self {
        Self { path: path.into(), claim_size: 1, claim_limit: 1, claimed: Vec::new(), improvised: 0 }
    }

    /// Claims pads ahead, which saves a call and a disk write for most single rows. Each claim is twice the last, up to
    /// a limit, so a stream loses fewer pads when it ends than it has used.
    pub fn for_stream(path: &Path) -> Self {
        Self { claim_limit: STREAM_CLAIM, ..Self::new(path) }
    }

    /// How many pads have been made on the spot.
    pub fn improvised(&self) -> usize {
        self.improvised
    }

    pub(crate) fn take(&mut self, sender: &Sender, count: usize, cloud: &dyn Cloud) -> Result<Vec<Pad>> {
        let wanted = count.saturating_sub(self.claimed.len());
        if wanted > 0
            && let Some(mut book) = PadBook::open(&self.path, sender)?
        {
            self.claimed.splice(..0, book.claim(wanted.max(self.claim_size), cloud)?);
            self.claim_size = self.claim_limit.min(2 * self.claim_size);
        }
        self.improvised += count.saturating_sub(self.claimed.len());
        Ok((0..count).map(|_| self.claimed.pop().unwrap_or_else(Pad::fresh)).collect())
    }
}

/// Where the pads of the agent or the collector in this file are.
pub fn pads_of(file: &Path) -> PathBuf {
    file.with_added_extension("pads")
}
