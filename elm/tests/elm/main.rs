//! Agents against a cloud in memory, which records all that it sees.

mod files;
mod matrix;
mod pads;
mod protocols;

use std::{
    collections::HashMap,
    fmt::Write,
    path::{Path, PathBuf},
    sync::Mutex,
};

use blindprop_elm::{
    Agent, Cloud, Device, Examples, Matrix, Pads, Result, Settings, train,
    wire::{Claim, Letter, Query},
};
use protocol::{Digest, Fingerprint};
use table::{ReadOptions, SchemaOptions, Table};
use tempfile::TempDir;

#[derive(Default)]
struct MemoryCloud {
    books: Mutex<HashMap<Digest, u32>>,
    letters: Mutex<Vec<Vec<u8>>>,
    seen: Mutex<Vec<Query>>,
}

impl MemoryCloud {
    fn rows_seen(&self) -> Vec<Vec<u32>> {
        let seen = self.seen.lock().unwrap();
        seen.iter().flat_map(|query| query.values.chunks(query.window.inputs).map(<[u32]>::to_vec)).collect()
    }
}

impl Cloud for MemoryCloud {
    fn multiply(&self, query: &[u8]) -> Result<Vec<u8>> {
        let query = Query::from_bytes(query)?;
        let answer = query.answer(Matrix::default())?;
        self.seen.lock().unwrap().push(query);
        Ok(answer.to_bytes())
    }

    fn open_book(&self, book: Digest, pads: u32) -> Result<()> {
        self.books.lock().unwrap().insert(book, pads);
        Ok(())
    }

    fn claim(&self, book: Digest, wanted: Claim) -> Result<Claim> {
        let mut books = self.books.lock().unwrap();
        let free = books.entry(book).or_default();
        let granted = wanted.grant(*free);
        *free = granted.serials().start;
        Ok(granted)
    }

    fn post(&self, _: Fingerprint, _: Digest, letter: &[u8]) -> Result<()> {
        let letter = Letter::from_bytes(letter)?;
        let answer = self.multiply(letter.body)?;
        self.letters.lock().unwrap().push(Letter { body: &answer, ..letter }.to_bytes());
        Ok(())
    }

    fn oldest_letter(&self, _: Digest) -> Result<Option<Vec<u8>>> {
        Ok(self.letters.lock().unwrap().first().cloned())
    }

    fn discard(&self, _: Digest, id: Digest) -> Result<()> {
        self.letters.lock().unwrap().retain(|letter| Letter::from_bytes(letter).unwrap().id != id);
        Ok(())
    }
}

/// Three classes that no straight line separates: rings around a point, whose order a category reverses.
fn rings() -> String {
    let mut text = "id,x,y,side,ring\n".to_owned();
    for row in 0..600 {
        let (ring, angle, is_left) = (row % 3, f64::from(row) * 0.7, row % 7 < 3);
        let radius = f64::from(1 + 2 * if is_left { ring } else { 2 - ring });
        let (x, y) = (1e9 + radius * angle.cos(), radius * angle.sin());
        let (side, ring) = (if is_left { "left" } else { "right" }, ["a", "b", "c"][ring as usize]);
        writeln!(text, "r{row},{x:.4},{y:.4},{side},{ring}").unwrap();
    }
    text
}

struct World {
    folder: TempDir,
    examples: Examples,
    agent: Agent,
    cloud: MemoryCloud,
}

impl World {
    /// Trains on the first 400 rings.
    fn with(settings: Settings) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let examples = Examples::read(&[table(folder.path(), &rings())], &SchemaOptions::default()).unwrap();
        let agent = train(&examples, &Vec::from_iter(0..400), &Settings { seed: Some(1), ..settings }).unwrap();
        Self { folder, examples, agent, cloud: MemoryCloud::default() }
    }

    fn new() -> Self {
        Self::with(Settings::new(100))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn device(&self, book: &str) -> Device<'_> {
        Device { agent: &self.agent, pads: Pads::new(&self.path(book)), cloud: &self.cloud }
    }
}

fn table(folder: &Path, text: &str) -> Table {
    let path = folder.join(format!("{}.csv", Digest(protocol::random())));
    std::fs::write(&path, text).unwrap();
    Table::open(&path, &ReadOptions::default(), None).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("it was accepted").to_string();
    assert!(message.contains(words), "{message}");
}
