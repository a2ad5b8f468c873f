//! Using the file of a split agent. It has its one-time pads, and on a device its credential, in files beside it.

use std::io;
use std::path::{Path, PathBuf};

use elm::{Absence, Agent, Collector, Credential, Decision, Inbox, PadBook, Pads, pads_of};

use super::feed::{Answer, RowSource};
use super::remote::{RemoteCloud, tell_change};
use crate::client::Client;
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer, Work, during};
use crate::home::Home;

/// How many pads to make at once, unless the owner says otherwise.
pub const USUAL_PADS: usize = 1000;

/// An agent, with the place of its file.
pub struct StoredAgent {
    pub(super) agent: Agent,
    pub(super) path: PathBuf,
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

    /// The cloud, called with this `credential`, or else with one beside the agent's file, or else as the owner of `home`.
    pub fn cloud(&self, credential: Option<&Path>, home: &Home) -> Result<RemoteCloud> {
        RemoteCloud::of(Credential::find(credential, &self.path, &self.agent)?.as_ref(), home)
    }

    /// How many of its own pads are unused. Those of an agent that had its file before do not count.
    pub fn pads_left(&self) -> Result<u64> {
        match PadBook::open(&pads_of(&self.path), self.agent.sender()) {
            Err(elm::Error::OtherAgentsPads(_)) => Ok(0),
            book => Ok(book?.map_or(0, |book| book.pads() as u64)),
        }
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
        let (copy, collector) = (collector.map(pads_of), collector.map(Collector::load).transpose()?);
        let is_its = |agent: &&Agent| collector.as_ref().is_none_or(|collector| collector.mailbox() == agent.mailbox());
        let agent =
            self.agent.generations().find(is_its).ok_or_else(|| Error::invalid("the collector is another agent's"))?;
        let sender = collector.as_ref().map(Collector::sender);
        let book = sender.map_or_else(|| pads_of(&self.path), |sender| Inbox::book_for(&self.path, sender));
        let cloud = RemoteCloud::new(client)?;
        during(observer, Work::MakingPads, || PadBook::make(agent, count, &book, sender.zip(copy.as_deref()), &cloud))?;
        Ok(PadFiles { book, copy })
    }

    /// Classifies rows, gives `each` the answers as they are ready, and returns the number of rows that were unreadable.
    /// A row without a reading gets no decision.
    ///
    /// Without a `cloud` nothing leaves this machine. While the cloud is away, the same decisions are computed here.
    pub fn classify(
        &self,
        rows: RowSource,
        cloud: Option<&RemoteCloud>,
        observer: &dyn Observer,
        mut each: impl FnMut(Vec<Answer<Option<Decision>>>) -> io::Result<()>,
    ) -> Result<usize> {
        let (agent, mut pads, mut absence) = (&self.agent, pads_for(&self.path, Some(rows)), Absence::default());
        let mut unreadable = 0;
        rows.each(agent.sender(), observer, &mut |rows| {
            let inputs: Vec<&Vec<f64>> = rows.iter().flat_map(|row| &row.outcome).collect();
            unreadable += rows.len() - inputs.len();
            let decisions = match cloud.filter(|_| !inputs.is_empty()) {
                Some(cloud) => agent.classify(cloud, &mut pads, &mut absence, &inputs)?,
                None => agent.classify_locally(&inputs)?,
            };
            tell_change(&mut absence, "the decisions are computed on this machine", observer);
            let mut decisions = decisions.into_iter();
            if !rows.is_empty() {
                each(rows.into_iter().map(|row| row.then(observer, |_| decisions.next().flatten())).collect())?;
            }
            Ok(None)
        })?;
        tell_improvised(&pads, observer);
        Ok(unreadable)
    }
}

/// The pads beside `file`. A file's rows claim exactly as many as they need.
pub(super) fn pads_for(file: &Path, rows: Option<RowSource>) -> Pads {
    if rows.is_some_and(|rows| rows.is_stream()) { Pads::for_stream(&pads_of(file)) } else { Pads::new(&pads_of(file)) }
}

pub(super) fn tell_improvised(pads: &Pads, observer: &dyn Observer) {
    if pads.improvised() > 0 {
        observer.on(Event::PadsImprovised(pads.improvised()));
    }
}
