//! A collector's rows on disk, from when it takes them in until the cloud has them.
//!
//! The folder has a file for each letter. A row gets its pad only when it is sent, so a letter that is sent again after
//! a crash has new pads and its old ID, by which the cloud knows it. The folder also describes the columns of its rows,
//! so that they outlive the collector's file.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use protocol::{Digest, secret_file};
use serde::{Deserialize, Serialize};

use super::{
    collector::Collector,
    columns::{Batch, Columns},
    pads::Pads,
    stored::{self, Format},
};
use crate::{
    calls::{Cloud, Notice},
    error::Result,
    wire,
};

const ROWS: Format = Format { kind: "rows", version: 1 };
const COLUMNS: Format = Format { kind: "columns", version: 1 };

/// The letters that a collector has yet to send, oldest first.
pub struct Outbox<'a> {
    collector: &'a Collector,
    folder: PathBuf,
    /// Names the collector's columns.
    columns: Digest,
    /// Held while a letter is sent and removed, so that two processes do not both send it.
    lock: File,
    waiting: VecDeque<Name>,
}

/// A letter's file is named by its place in the queue and its number of rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    place: u128,
    rows: usize,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    letter: Digest,
    taken_at: i64,
    columns: Digest,
    batch: Batch,
}

impl Name {
    fn parse(file: &str) -> Option<Self> {
        let (place, rows) = file.strip_suffix(".rows")?.split_once('-')?;
        Some(Self { place: place.parse().ok()?, rows: rows.parse().ok()? })
    }

    fn path(self, folder: &Path) -> PathBuf {
        folder.join(format!("{}-{}.rows", self.place, self.rows))
    }
}

impl<'a> Outbox<'a> {
    /// Opens the queue beside the `collector`'s `file`, and makes it if there is none.
    pub fn open(collector: &'a Collector, file: &Path) -> Result<Self> {
        let folder = file.with_added_extension("queue");
        secret_file::create_folder(&folder)?;
        let failed = |cause| stored::fault(&folder, cause);
        let lock = File::create(folder.join("lock")).map_err(failed)?;
        let columns = Digest::of("ELM columns", &[&wire::head(collector.sender().columns())]);
        let path = columns_path(&folder, columns);
        if !path.exists() {
            secret_file::replace(&path, &COLUMNS.encode(&path, collector.sender().columns())?)?;
            sync_folder(&folder.join("..")).map_err(failed)?;
        }
        let files = fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(failed)?;
        let mut waiting: Vec<Name> = files.iter().filter_map(|file| Name::parse(file.file_name().to_str()?)).collect();
        waiting.sort_unstable();
        Ok(Self { collector, folder, columns, lock, waiting: waiting.into() })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether every letter is sent.
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// The rows that wait.
    pub fn rows(&self) -> usize {
        self.waiting.iter().fold(0, |rows, name| rows.saturating_add(name.rows))
    }

    /// Queues one letter's rows, which are on disk when this returns.
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        self.collector.check(&batch)?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let place = self.waiting.back().map_or(now, |last| now.max(last.place.saturating_add(1)));
        let name = Name { place, rows: batch.rows.len() };
        let entry =
            Entry { letter: Digest(protocol::random()), taken_at: protocol::now(), columns: self.columns, batch };
        ROWS.save(&name.path(&self.folder), &entry)?;
        self.waiting.push_back(name);
        Ok(())
    }

    /// Sends the oldest letter, if there is one, and then removes it.
    pub fn send_oldest(&mut self, pads: &mut Pads, cloud: &dyn Cloud) -> Result<Option<Notice>> {
        let Some(path) = self.waiting.front().map(|name| name.path(&self.folder)) else { return Ok(None) };
        self.lock.lock().map_err(|cause| stored::fault(&self.folder, cause))?;
        let sent = if path.exists() { self.send(&path, pads, cloud) } else { Ok(None) };
        self.lock.unlock().map_err(|cause| stored::fault(&self.folder, cause))?;
        sent.inspect(|_| _ = self.waiting.pop_front())
    }

    fn send(&self, path: &Path, pads: &mut Pads, cloud: &dyn Cloud) -> Result<Option<Notice>> {
        let damaged =
            |_| stored::fault(path, "these queued rows cannot be read; move the file away to send the others");
        let Entry { letter, taken_at, columns, batch: Batch { ids, mut rows } } =
            ROWS.load(path, |_, fields| postcard::from_bytes(fields).ok()).map_err(damaged)?;
        let sender = self.collector.sender();
        if columns != self.columns {
            let old: Columns =
                COLUMNS.load(&columns_path(&self.folder, columns), |_, fields| postcard::from_bytes(fields).ok())?;
            rows.iter_mut().for_each(|row| *row = sender.columns().translated(&old, row));
        }
        // A wider agent than the one that they were queued for may need several letters.
        let (most, mut notice) = (sender.rows_a_query(), None);
        for (part, rows) in rows.chunks(most).enumerate() {
            let id = Digest::of("ELM letter", &[&letter.0, &(part as u64).to_le_bytes()]);
            let batch = Batch { ids: ids.iter().skip(part * most).take(most).cloned().collect(), rows: rows.into() };
            notice = self.collector.send(id, taken_at, batch, pads, cloud)?;
        }
        // The cloud remembers only a collector's last letter once it is delivered, so this one must not come back.
        fs::remove_file(path).and_then(|()| sync_folder(&self.folder)).map_err(|cause| stored::fault(path, cause))?;
        Ok(notice)
    }
}

fn columns_path(folder: &Path, columns: Digest) -> PathBuf {
    folder.join(format!("{columns:.16}.columns"))
}

fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
