//! The open links of running jobs.

use std::{collections::HashMap, sync::Mutex};

use protocol::JobId;
use tokio::sync::oneshot;

/// The open link of each job. Dropping its entry cuts it.
#[derive(Default)]
pub struct Links(Mutex<HashMap<JobId, oneshot::Sender<()>>>);

impl Links {
    /// Registers a link, and returns what resolves when it must be cut. It replaces any earlier link of the job, which
    /// the cloud may have lost without this side noticing.
    pub fn open(&self, job: JobId) -> oneshot::Receiver<()> {
        let (holder, cut) = oneshot::channel();
        let mut links = self.0.lock().expect("no holder of this lock panics");
        links.retain(|_, holder| !holder.is_closed());
        links.insert(job, holder);
        cut
    }

    /// The jobs that have a link.
    pub fn jobs(&self) -> Vec<JobId> {
        let links = self.0.lock().expect("no holder of this lock panics");
        links.iter().filter(|(_, holder)| !holder.is_closed()).map(|(&job, _)| job).collect()
    }

    pub fn cut(&self, job: JobId) {
        self.0.lock().expect("no holder of this lock panics").remove(&job);
    }
}
