//! Agents against a cloud in memory, which records all that it sees.

mod files;
mod holdout;
mod letters;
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
    Agent, Batch, Call, Cloud, Collector, Credential, Custody, Decision, Delivery, Device, Error, Examples, Fetched,
    Inbox, Matrix, Notice, PadBook, Pads, Result, Settings,
    enrolment::Holder,
    train,
    wire::{Letter, Query, head},
};
use protocol::{Address, Blob, Digest, Fingerprint, Identity, Remote, service::Role};
use table::{ReadOptions, SchemaOptions, Table};
use tempfile::TempDir;

const OWNER: Fingerprint = Fingerprint([1; 16]);

#[derive(Default)]
struct MemoryCloud {
    books: Mutex<HashMap<Digest, u32>>,
    letters: Mutex<Vec<(Digest, Fetched)>>,
    seen: Mutex<Vec<Query>>,
}

impl MemoryCloud {
    fn rows_seen(&self) -> Vec<Vec<u32>> {
        let seen = self.seen.lock().unwrap();
        seen.iter().flat_map(|query| query.values.chunks(query.window.inputs).map(<[u32]>::to_vec)).collect()
    }
}

impl MemoryCloud {
    fn answer(&self, query: &[u8]) -> Result<Vec<u8>> {
        let query = Query::from_bytes(query)?;
        let answer = query.answer(Matrix::default())?;
        self.seen.lock().unwrap().push(query);
        Ok(answer.to_bytes())
    }
}

impl Cloud for MemoryCloud {
    fn call(&self, message: &[u8]) -> Result<Vec<u8>> {
        let (call, body) = Call::from_bytes(message)?;
        let (mut books, mut letters) = (self.books.lock().unwrap(), self.letters.lock().unwrap());
        Ok(match call {
            Call::Multiply => self.answer(body)?,
            Call::OpenBook { book, pads } => {
                books.insert(book, pads);
                head(&())
            }
            Call::Claim { book, wanted } => {
                let free = books.entry(book).or_default();
                let granted = wanted.grant(*free);
                *free = granted.serials().start;
                head(&granted)
            }
            Call::Post { mailbox, .. } => {
                let letter = Letter::from_bytes(body)?;
                let letter = Letter { body: &self.answer(letter.body)?, ..letter }.to_bytes();
                let place = letters.last().map_or(1, |(_, last)| last.place + 1);
                letters.push((mailbox, Fetched { place, sender: OWNER, letter }));
                head(&None::<Notice>)
            }
            Call::Fetch { mailbox, after } => head(
                &letters.iter().find(|(own, letter)| *own == mailbox && letter.place > after).map(|(_, letter)| letter),
            ),
            Call::Discard { letter, .. } => {
                letters.retain(|(_, waiting)| Letter::from_bytes(&waiting.letter).unwrap().id != letter);
                head(&true)
            }
            Call::Survey { .. } => unreachable!(),
        })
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

    fn accuracy(&self, rows: std::ops::Range<usize>, classify: impl FnOnce(&[&[f64]]) -> Decisions) -> f64 {
        let rows = Vec::from_iter(rows);
        self.examples.scores(&rows, &self.examples.decisions(&rows, classify).unwrap()).accuracy().unwrap()
    }

    /// Sends one letter, whose rows have the IDs `r0`, `r1` and so on.
    fn collect(&self, collector: &Collector, pads: &mut Pads, rows: &[impl AsRef<[f64]>]) {
        collector.send(Digest(protocol::random()), 0, batch(rows), pads, &self.cloud).unwrap();
    }

    /// Takes every letter that `agent` can read, and the faults of the others.
    fn receive<'a>(&'a self, agent: &'a Agent) -> Vec<Result<Delivery<'a>>> {
        let mut all = Vec::new();
        let take = |letter: std::result::Result<_, blindprop_elm::Unreadable>| {
            let custody = if letter.is_ok() { Custody::Taken } else { Custody::Seen };
            all.push(letter.map_err(|unreadable| unreadable.fault));
            Ok::<_, Error>(custody)
        };
        Inbox::new(agent, &self.path("agent"), &self.cloud).drain(take).unwrap();
        all
    }
}

type Decisions = Result<Vec<Option<Decision>>>;

fn batch(rows: &[impl AsRef<[f64]>]) -> Batch {
    let ids = (0..rows.len()).map(|row| format!("r{row}")).collect();
    Batch { ids, rows: rows.iter().map(|row| row.as_ref().to_vec()).collect() }
}

/// Its credential names an address that is never called.
fn collector(agent: &Agent, name: &str) -> Collector {
    let (address, identity) =
        (Address::new("http://localhost", None).unwrap(), std::sync::Arc::new(Identity::generate()));
    let cloud = Remote::new(Role::Cloud, address, OWNER, identity, std::time::Duration::ZERO).unwrap();
    let (credential, _) = Credential::issue(agent, (OWNER, &cloud), Holder::Collector, Blob(Vec::new()), Vec::new());
    Collector::new(agent, OWNER, name, credential).unwrap()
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
