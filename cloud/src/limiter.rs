//! How many queries run at once, so that no owner can take all of the cloud's threads or memory.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use protocol::{Fingerprint, Kind};
use service::Result;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

/// Queries that run at once, in all and of one owner. Others wait.
const MAX_RUNNING: usize = 32;
const MAX_RUNNING_PER_OWNER: usize = 8;
const MAX_WAIT: Duration = Duration::from_secs(60);

/// Limits the queries that run at once, in all and for each owner.
pub struct QueryLimiter {
    all: Arc<Semaphore>,
    by_owner: Mutex<HashMap<Fingerprint, Arc<Semaphore>>>,
}

impl Default for QueryLimiter {
    fn default() -> Self {
        Self { all: Semaphore::new(MAX_RUNNING).into(), by_owner: Mutex::default() }
    }
}

impl QueryLimiter {
    /// Waits until a query of `owner` may run. It counts as running until the permits are dropped.
    pub async fn acquire(&self, owner: Fingerprint) -> Result<[OwnedSemaphorePermit; 2]> {
        let own = (self.by_owner.lock().expect("no holder of this lock panics").entry(owner))
            .or_insert_with(|| Semaphore::new(MAX_RUNNING_PER_OWNER).into())
            .clone();
        let both = async { Some([own.acquire_owned().await.ok()?, self.all.clone().acquire_owned().await.ok()?]) };
        let busy = || Kind::Unavailable.because("it is busy with other queries. Try again later").into();
        timeout(MAX_WAIT, both).await.ok().flatten().ok_or_else(busy)
    }
}
