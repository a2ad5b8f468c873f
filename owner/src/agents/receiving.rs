//! Receiving the decisions on what collectors have sent.

use std::collections::HashSet;
use std::io;
use std::thread::sleep;
use std::time::Duration;

use elm::{Absence, Custody, Delivery, Inbox, Survey, Unreadable};
use protocol::Digest;

use super::remote::{RemoteCloud, tell_change};
use super::stored::StoredAgent;
use crate::error::{Error, Result, require};
use crate::events::{Event, Observer};

/// How often a device that follows its mailbox looks into it.
const POLL: Duration = Duration::from_secs(1);
const POLLS_BETWEEN_SURVEYS: usize = 300;

/// What a device has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Received {
    /// The letters that it has read.
    pub letters: usize,
    /// Those of them that still wait, since their reader has only seen them.
    pub unacknowledged: usize,
    /// The letters that wait for agents which this one does not replace.
    pub elsewhere: usize,
}

struct Reception<'a> {
    observer: &'a dyn Observer,
    received: Received,
    unreadable: usize,
    /// Each warning is given once.
    told: HashSet<String>,
}

impl StoredAgent {
    /// Gives `each` the decisions of every letter that waits. A letter is removed only if `each` answers that it has
    /// it for good. With `follow`, it goes on with letters as they come, and returns only on a failure.
    ///
    /// An unreadable letter stays, with a warning, and causes an error once the others are delivered.
    pub fn receive(
        &self,
        cloud: &RemoteCloud,
        follow: bool,
        observer: &dyn Observer,
        mut each: impl FnMut(&Delivery) -> io::Result<Custody>,
    ) -> Result<Received> {
        let (mut inbox, mut absence) = (Inbox::new(&self.agent, &self.path, cloud), Absence::default());
        let mut reception = Reception { observer, received: Received::default(), unreadable: 0, told: HashSet::new() };
        let mut polls = 0;
        let mut poll = || -> Result<()> {
            if polls % POLLS_BETWEEN_SURVEYS == 0 {
                reception.tell_of(inbox.survey()?, cloud);
            }
            polls += 1;
            inbox.drain(|letter| reception.take(letter, &mut each))
        };
        if follow {
            loop {
                // Only the cloud's absence is waited out, and not a fault of the reader's.
                let outcome = absence.attempt(|| match poll() {
                    Err(Error::Agent(cause)) => Err(cause),
                    outcome => Ok(outcome),
                });
                outcome?.transpose()?;
                tell_change(&mut absence, "the letters wait", observer);
                interrupt::checkpoint();
                sleep(POLL);
            }
        }
        poll()?;
        require!(reception.unreadable == 0, Error::UnreadableLetters(reception.unreadable));
        Ok(reception.received)
    }

    /// Removes `letters` that their reader has for good, and returns how many of them still waited.
    pub fn acknowledge(&self, letters: &[Digest], cloud: &RemoteCloud) -> Result<usize> {
        let inbox = Inbox::new(&self.agent, &self.path, cloud);
        letters.iter().map(|&letter| Ok(usize::from(inbox.acknowledge(letter)?))).sum()
    }
}

impl Reception<'_> {
    fn take(
        &mut self,
        letter: Result<Delivery, Unreadable>,
        each: &mut impl FnMut(&Delivery) -> io::Result<Custody>,
    ) -> Result<Custody> {
        let delivery = match letter {
            Ok(delivery) => delivery,
            Err(Unreadable { letter, fault }) => {
                self.warn(format!("cannot read the letter {letter}: {fault}"));
                self.unreadable += 1;
                return Ok(Custody::Seen);
            }
        };
        if delivery.is_outdated {
            let name = &delivery.collector;
            self.warn(format!(
                "{name:?} sends for an earlier agent, which decides on its rows; give it a new collector file"
            ));
        }
        let custody = each(&delivery)?;
        self.received.letters += 1;
        self.received.unacknowledged += usize::from(custody == Custody::Seen);
        Ok(custody)
    }

    fn tell_of(&mut self, Survey { is_replaced, elsewhere }: Survey, cloud: &RemoteCloud) {
        if is_replaced {
            self.warn(
                "this agent was retrained, and new collectors' letters wait for its successor; use that file".into(),
            );
        }
        self.received.elsewhere = elsewhere.iter().fold(0, |all, (_, letters)| all.saturating_add(*letters));
        for (mailbox, letters) in elsewhere {
            let waiting = if letters == 1 { "1 letter waits".into() } else { format!("{letters} letters wait") };
            let copy = cloud.copy_of(mailbox).map(|copy| format!(", of which {} is a copy", copy.display()));
            self.warn(format!(
                "{waiting} for another agent ({mailbox:.8}), as when a collector still has its file from before a \
                 retraining. To read them, receive with that agent's file{}",
                copy.unwrap_or_default()
            ));
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.told.contains(&warning) {
            self.observer.on(Event::Warning(&warning));
            self.told.insert(warning);
        }
    }
}
