//! Sending rows as a collector.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use elm::{Absence, Batch, Collector, Notice, Outbox, Pads};

use super::feed::{Answer, RowSource};
use super::remote::{RemoteCloud, tell_change};
use super::stored::{pads_for, tell_improvised};
use crate::error::{Result, Within};
use crate::events::{Event, Observer};
use crate::home::Home;

/// While a long queue is sent, new rows are taken in after every so many letters.
const LETTERS_A_TURN: usize = 8;

/// A collector, with the place of its file. Its pads and its queue are beside that.
pub struct StoredCollector {
    collector: Collector,
    path: PathBuf,
}

/// What a collector has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    /// The rows that it took in.
    pub rows: usize,
    /// The rows that it could not read.
    pub unreadable: usize,
    /// The rows that earlier runs had left on its disk.
    pub were_queued: usize,
    /// The rows, of this run or an earlier one, that wait on its disk for the cloud.
    pub queued: usize,
    /// Why its letters may not be read, if the cloud knows a reason.
    pub notice: Option<Notice>,
}

struct Sending<'a> {
    outbox: Outbox<'a>,
    pads: Pads,
    absence: Absence,
    cloud: &'a RemoteCloud,
    observer: &'a dyn Observer,
    sent: Sent,
}

impl StoredCollector {
    /// Reads a collector's file.
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self { collector: Collector::load(path)?, path: path.into() })
    }

    /// The collector.
    pub fn collector(&self) -> &Collector {
        &self.collector
    }

    /// The cloud, called with the collector's credential. A file of version 1 has none, and needs the owner of `home`.
    pub fn cloud(&self, home: &Home) -> Result<RemoteCloud> {
        RemoteCloud::of(self.collector.credential(), home)
    }

    /// Sends what is queued, and then the `rows`. While the cloud is away they stay in the queue.
    ///
    /// `each` gets a row's answer once the row is on disk. From then on no crash loses it.
    pub fn send(
        &self,
        rows: Option<RowSource>,
        cloud: &RemoteCloud,
        observer: &dyn Observer,
        mut each: impl FnMut(Vec<Answer<()>>) -> io::Result<()>,
    ) -> Result<Sent> {
        let (outbox, pads) = (Outbox::open(&self.collector, &self.path)?, pads_for(&self.path, rows));
        let sent = Sent { were_queued: outbox.rows(), ..Sent::default() };
        let mut sending = Sending { outbox, pads, absence: Absence::default(), cloud, observer, sent };
        let mut outcome = rows.map_or(Ok(()), |rows| {
            rows.each(self.collector.sender(), observer, &mut |rows| {
                if !rows.is_empty() {
                    each(sending.take_in(rows)?).within(|| "cannot say which rows were taken in".into())?;
                }
                sending.send_queued(LETTERS_A_TURN)
            })
        });
        outcome = outcome.and_then(|()| sending.send_queued(usize::MAX).map(drop));
        tell_improvised(&sending.pads, observer);
        let (Sent { rows, .. }, queued) = (sending.sent, sending.outbox.rows());
        if outcome.is_err() && rows + queued > 0 {
            let folder = sending.outbox.folder().display();
            observer.on(Event::Warning(&format!("rows taken in before this: {rows}; waiting in {folder}: {queued}")));
        }
        outcome.map(|()| Sent { queued, ..sending.sent })
    }
}

impl Sending<'_> {
    fn take_in(&mut self, rows: Vec<Answer<Vec<f64>>>) -> Result<Vec<Answer<()>>> {
        let (mut batch, mut answers) = (Batch::default(), Vec::new());
        for mut row in rows {
            if let Some(Err(fault)) = row.id.as_deref().map(Collector::check_id) {
                row.outcome = Err(format!("line {}: {fault}", row.line).into());
            }
            batch.ids.extend(row.id.clone().filter(|_| row.outcome.is_ok()));
            answers.push(row.then(self.observer, |inputs| batch.rows.push(inputs)));
        }
        let taken = batch.rows.len();
        if taken > 0 {
            self.outbox.push(batch)?;
        }
        self.sent.rows += taken;
        self.sent.unreadable += answers.len() - taken;
        Ok(answers)
    }

    /// Sends up to `most` letters, and returns how soon to go on if others wait.
    fn send_queued(&mut self, most: usize) -> Result<Option<Duration>> {
        for _ in 0..most {
            if self.outbox.is_empty() {
                break;
            }
            let receipt = self.absence.attempt(|| self.outbox.send_oldest(&mut self.pads, self.cloud))?;
            let meanwhile = format!("the rows wait in {}", self.outbox.folder().display());
            tell_change(&mut self.absence, &meanwhile, self.observer);
            let Some(notice) = receipt else { break };
            if let Some(new) = notice.filter(|_| self.sent.notice != notice) {
                self.observer.on(Event::Warning(warning(new)));
                self.sent.notice = notice;
            }
        }
        Ok((!self.outbox.is_empty()).then(|| self.absence.time_to_wait()))
    }
}

fn warning(notice: Notice) -> &'static str {
    match notice {
        Notice::Replaced => {
            "this collector's agent was retrained. Its rows are still received, but the old agent decides on them; \
             ask its owner for a new collector file"
        }
        Notice::PassedOver => {
            "this collector's letters are left unread while another agent receives. If its agent was retrained, ask \
             its owner for a new collector file"
        }
    }
}
