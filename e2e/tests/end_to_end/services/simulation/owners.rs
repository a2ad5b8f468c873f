//! The owners' side of a sequence.

use std::{thread, time::Duration};

use backprop::Outcome;
use owner::{Client, Endpoints, Job, Result, Study, Upload};
use protocol::{Identity, JobState, JobStatus, UploadId};
use tempfile::TempDir;

use super::{
    steps::{Action, Holder, JobKind, Served},
    template::{QUESTION, ROWS, TEMPLATE, settings, table},
};
use crate::services::fixture::approve;

/// What an owner was told has taken effect.
#[derive(Clone, Debug)]
pub enum Promise {
    Replaced(UploadId),
    Withdrawn(UploadId),
    Removed,
    /// These keys no longer sign in.
    Retired(Identity),
    /// A row was answered, and so counted.
    Answered(Served),
}

/// A promise, and whether the cloud and the trust agent each gave it.
pub type Given = (Promise, [bool; 2]);

pub struct Owners {
    /// North and South, each with its own account of its budget.
    pub holders: [Client; 2],
    pub jobs: Vec<(JobKind, Job)>,
    /// Each model that was fetched, with the position of its job.
    pub fetched: Vec<(usize, Outcome)>,
    /// The queries that were sent to each of [`Served`].
    pub asked: [usize; 2],
    endpoints: Endpoints,
    homes: [TempDir; 2],
    tables_sent: usize,
}

fn client(identity: Identity, endpoints: &Endpoints, home: &TempDir) -> Client {
    Client::new(identity, endpoints.clone()).unwrap().with_accounts_in(home.path().into())
}

impl Owners {
    pub fn new(endpoints: Endpoints) -> Self {
        let homes = [(); 2].map(|()| TempDir::new().unwrap());
        let holders = [0, 1].map(|at| client(TEMPLATE.identities[at].clone(), &endpoints, &homes[at]));
        Self { holders, jobs: Vec::new(), fetched: Vec::new(), asked: [0; 2], endpoints, homes, tables_sent: 0 }
    }

    pub fn north(&self) -> &Client {
        &self.holders[Holder::North as usize]
    }

    pub fn study(&self) -> Result<Study> {
        self.north().study(TEMPLATE.study.id)
    }

    fn newest(&self, study: &Study, holder: Holder) -> Option<Upload> {
        study.uploads.iter().rfind(|upload| upload.owner == self.holders[holder as usize].fingerprint()).cloned()
    }

    /// Sends rows that no earlier upload has.
    fn send(&mut self, study: &Study, holder: Holder, replaces: Option<UploadId>) -> Result<Upload> {
        self.tables_sent += 1;
        table(holder, ROWS + self.tables_sent).upload(&self.holders[holder as usize], study, replaces)
    }

    pub fn act(&mut self, action: Action) -> Result<Option<Given>> {
        match action {
            Action::Propose(kind) => self.propose(kind).map(|()| None),
            Action::ApproveAgain => {
                self.jobs.last().map(|(_, job)| approve(self.north(), job)).transpose().map(|_| None)
            }
            Action::Run => self.jobs.len().checked_sub(1).map(|newest| self.run(newest)).transpose().map(|_| None),
            Action::Replace(holder) | Action::Withdraw(holder) => {
                let study = self.study()?;
                let Some(old) = self.newest(&study, holder).map(|upload| upload.id) else { return Ok(None) };
                let promise = match action {
                    Action::Replace(_) => self.send(&study, holder, Some(old)).map(|_| Promise::Replaced(old))?,
                    _ => self.holders[holder as usize].withdraw(old).map(|_| Promise::Withdrawn(old))?,
                };
                Ok(Some((promise, [true, !study.is_lost(old)])))
            }
            Action::Rotate(holder) => {
                let (at, old) = (holder as usize, self.holders[holder as usize].identity().clone());
                self.holders[at] = client(old.rotated(), &self.endpoints, &self.homes[at]);
                self.holders[at].publish_keys().map(|()| Some((Promise::Retired(old), [false, true])))
            }
            Action::Remove => {
                let removed = self.north().remove(&TEMPLATE.study, TEMPLATE.identities[2].fingerprint());
                removed.map(|_| Some((Promise::Removed, [true; 2])))
            }
            Action::Query(served) => {
                let (target, answer) = &TEMPLATE.models[served as usize];
                self.asked[served as usize] += 1;
                let replies = self.holders[Holder::South as usize].query(target, &QUESTION)?.replies;
                assert_eq!(&replies, answer, "a query got a wrong answer");
                Ok(Some((Promise::Answered(served), [true; 2])))
            }
        }
    }

    fn propose(&mut self, kind: JobKind) -> Result<()> {
        let (study, mut uploads) = (self.study()?, Vec::new());
        for holder in [Holder::North, Holder::South] {
            uploads.push(match self.newest(&study, holder) {
                Some(upload) if !study.is_lost(upload.id) => upload.id,
                lost => self.send(&study, holder, lost.map(|upload| upload.id))?.id,
            });
        }
        let job = self.north().propose(&study, &settings(kind), &uploads)?;
        self.jobs.push((kind, job.clone()));
        approve(self.north(), &job).map(drop)
    }

    /// Approves a job as far as it waits for that, follows it until it ends or waits again, and fetches any model.
    pub fn run(&mut self, position: usize) -> Result<JobStatus> {
        let job = &self.jobs[position].1;
        let mut status = self.north().status(job.id)?;
        for holder in &self.holders {
            if status.awaiting.contains(&holder.fingerprint()) {
                status = approve(holder, job)?;
            }
        }
        // The bound only turns a hang into a failure.
        for _ in 0..1500 {
            if status.state == JobState::Finished {
                self.fetched.push((position, self.north().outcome(job)?));
            }
            if status.state.has_ended() || status.state == JobState::Proposed {
                return Ok(status);
            }
            thread::sleep(Duration::from_millis(200));
            status = self.north().status(job.id)?;
        }
        panic!("a job is stuck: {status:?}")
    }
}
