//! Using the files of split agents and their collectors. Each has its one-time pads in a file beside it.

use std::io;
use std::path::{Path, PathBuf};

use elm::{Agent, Collector, Decision, Delivery, Device, Inbox, PadBook, Pads, Sender};
use protocol::Fingerprint;
use table::{ReadOptions, Table};

use super::remote::RemoteCloud;
use crate::client::Client;
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer, Work, during};

/// How many pads to make at once, unless the owner says otherwise.
pub const USUAL_PADS: usize = 1000;

/// An agent, with the place of its file.
pub struct StoredAgent {
    agent: Agent,
    path: PathBuf,
}

/// Where new pads were written.
pub struct PadFiles {
    /// The agent's file of pads.
    pub book: PathBuf,
    /// The collector's copy.
    pub copy: Option<PathBuf>,
}

impl StoredAgent {
    /// Reads an agent's file.
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self { agent: Agent::load(path)?, path: path.into() })
    }

    /// The agent.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// How many of its own pads are unused.
    pub fn pads_left(&self) -> Result<u64> {
        Ok(PadBook::open(&pads_of(&self.path), self.agent.sender())?.map_or(0, |book| book.pads() as u64))
    }

    /// Makes pads in place of those that are left: the agent's own, or else those of the `collector` in this file.
    pub fn make_pads(
        &self,
        count: usize,
        collector: Option<&Path>,
        client: &Client,
        observer: &dyn Observer,
    ) -> Result<PadFiles> {
        require!(collector != Some(&self.path), Error::CollectorIsAgent);
        let book = if collector.is_some() { self.inbox_pads() } else { pads_of(&self.path) };
        let (copy, cloud) = (collector.map(pads_of), RemoteCloud::new(client)?);
        during(observer, Work::MakingPads, || PadBook::make(&self.agent, count, &book, copy.as_deref(), &cloud))?;
        Ok(PadFiles { book, copy })
    }

    /// Classifies a file, and gives `each` batch's IDs and decisions. Without a `client` nothing leaves this machine.
    pub fn classify(
        &self,
        file: &Path,
        read: &ReadOptions,
        client: Option<&Client>,
        observer: &dyn Observer,
        mut each: impl FnMut(&[String], &[Decision]) -> io::Result<()>,
    ) -> Result<()> {
        let (agent, table) = (&self.agent, open_checked(file, read, self.agent.sender(), observer)?);
        let cloud = client.map(RemoteCloud::new).transpose()?;
        let mut device = cloud.as_ref().map(|cloud| Device { agent, pads: Pads::new(&pads_of(&self.path)), cloud });
        agent.sender().columns().each_batch(&table, |batch| -> Result<()> {
            let decisions = match &mut device {
                Some(device) => device.classify(&batch.rows)?,
                None => agent.classify_locally(&batch.rows)?,
            };
            Ok(each(&batch.ids, &decisions)?)
        })?;
        device.inspect(|device| tell_improvised(&device.pads, observer));
        Ok(())
    }

    /// Empties the mailbox, gives `each` letter's decisions, and returns the number of letters.
    ///
    /// An unreadable letter is dropped with a warning, and causes an error once the others are delivered.
    pub fn receive(
        &self,
        cloud: &RemoteCloud,
        observer: &dyn Observer,
        mut each: impl FnMut(Delivery) -> io::Result<()>,
    ) -> Result<usize> {
        let (mut letters, mut unreadable) = (0, 0);
        Inbox { agent: &self.agent, pads: &self.inbox_pads(), cloud }.drain(|delivery| -> Result<()> {
            letters += 1;
            match delivery {
                Ok(delivery) => each(delivery)?,
                Err(fault) => {
                    observer.on(Event::Warning(&format!("dropped a letter: {fault}")));
                    unreadable += 1;
                }
            }
            Ok(())
        })?;
        let noun = if unreadable == 1 { "letter" } else { "letters" };
        require!(unreadable == 0, "{unreadable} {noun} could not be read; have the collector send those rows again");
        Ok(letters)
    }

    /// The agent's copy of its collector's pads.
    fn inbox_pads(&self) -> PathBuf {
        pads_of(&self.path.with_added_extension("inbox"))
    }
}

/// Writes the new file `out`, with which a collector sends rows to an `agent`. Only `recipient` gets the answers.
pub fn write_collector(agent: &Path, recipient: Fingerprint, out: &Path) -> Result<()> {
    refuse_existing(out)?;
    Ok(Collector::new(&Agent::load(agent)?, recipient).save(out)?)
}

/// Sends a file's rows as the `collector` in this file, and returns their number.
pub fn send(
    collector: &Path,
    file: &Path,
    read: &ReadOptions,
    client: &Client,
    observer: &dyn Observer,
) -> Result<u64> {
    let (collector, mut pads, mut sent) = (Collector::load(collector)?, Pads::new(&pads_of(collector)), 0);
    let (table, cloud) = (open_checked(file, read, collector.sender(), observer)?, RemoteCloud::new(client)?);
    let outcome = collector.sender().columns().each_batch(&table, |batch| {
        let rows = batch.rows.len() as u64;
        collector.send(batch, &mut pads, &cloud).map(|()| sent += rows)
    });
    if outcome.is_err() && sent > 0 {
        observer.on(Event::Warning(&format!("only the first {sent} rows were sent")));
    }
    outcome?;
    tell_improvised(&pads, observer);
    Ok(sent)
}

pub(super) fn refuse_existing(out: &Path) -> Result<()> {
    require!(!out.exists(), Error::FileExists { path: out.into(), holds: "keys in use" });
    Ok(())
}

fn pads_of(path: &Path) -> PathBuf {
    path.with_added_extension("pads")
}

/// Finds any fault in the file before a pad is spent on it.
fn open_checked(file: &Path, read: &ReadOptions, sender: &Sender, observer: &dyn Observer) -> Result<Table> {
    let table = Table::open(file, read, Some(sender.columns().schema()))?;
    sender.columns().check(&table)?.iter().for_each(|warning| observer.on(Event::Warning(warning)));
    Ok(table)
}

fn tell_improvised(pads: &Pads, observer: &dyn Observer) {
    if pads.improvised() > 0 {
        observer.on(Event::PadsImprovised(pads.improvised()));
    }
}
