//! Takes approved jobs from the database and sees each through, whatever breaks on the way.

mod attempt;
mod host;
mod lease;

use std::{sync::Arc, time::Duration};

use lease::Lease;
use protocol::{JobState, Kind};
use service::Refusal;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep},
};

use crate::Cloud;

/// How often to look for jobs that another process queued or dropped.
const POLL: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Why an attempt at a job did not finish it.
enum AttemptError {
    /// Something is away, and the job waits for it.
    Passing(String),
    /// The job ends in this state.
    Final(JobState, String),
}

impl AttemptError {
    fn of(kind: Option<Kind>, reason: String) -> Self {
        match kind {
            None | Some(Kind::Unavailable | Kind::Unauthenticated | Kind::NotReady | Kind::Other) => {
                Self::Passing(reason)
            }
            Some(Kind::Gone) => Self::Final(JobState::Cancelled, reason),
            Some(_) => Self::Final(JobState::Failed, reason),
        }
    }
}

impl From<Refusal> for AttemptError {
    fn from(Refusal(problem): Refusal) -> Self {
        let at = if problem.status >= 500 { "at the cloud, " } else { "" };
        Self::of(Some(problem.kind), format!("{at}{problem}"))
    }
}

impl From<protocol::Error> for AttemptError {
    fn from(error: protocol::Error) -> Self {
        Self::of(error.kind(), error.to_string())
    }
}

/// Runs until the service stops, and then until every job has been handed back.
pub async fn schedule(cloud: Arc<Cloud>, max_jobs: usize, lease_seconds: i64) {
    let mut running = JoinSet::new();
    if cloud.core.database.is_embedded() {
        // No other process can be serving this database, so there is no lease to wait out.
        Lease::void_all(&cloud.core).await.ok();
    }
    loop {
        while running.len() < max_jobs
            && let Ok(Some(lease)) = Lease::take(&cloud.core, lease_seconds).await
        {
            running.spawn(see_through(cloud.clone(), Arc::new(lease)));
        }
        tokio::select! {
            biased;
            () = cloud.core.stopped() => break,
            () = cloud.wake.notified() => {}
            Some(_) = running.join_next() => {}
            () = sleep(POLL) => {}
        }
    }
    while running.join_next().await.is_some() {}
}

async fn see_through(cloud: Arc<Cloud>, lease: Arc<Lease>) {
    // Each training thread holds a sender, so the channel closes when the last has returned.
    let (thread_guard, mut threads) = mpsc::channel::<()>(1);
    let kept = tokio::spawn(lease.clone().keep());
    let keeper = kept.abort_handle();
    tokio::select! {
        () = persevere(&cloud, &lease, thread_guard) => {}
        _ = kept => {}
        () = cloud.core.stopped() => {}
    }
    keeper.abort();
    lease.stop_work();
    threads.recv().await;
    lease.hand_back().await.ok();
}

async fn persevere(cloud: &Arc<Cloud>, lease: &Arc<Lease>, thread_guard: mpsc::Sender<()>) {
    let (job, mut pause) = (lease.job, FIRST_PAUSE);
    loop {
        let start = Instant::now();
        let ended = match attempt::run(cloud, lease, thread_guard.clone()).await {
            Ok(()) => lease.end(JobState::Finished, None).await.is_ok(),
            Err(AttemptError::Final(state, reason)) => lease.end(state, Some(&reason)).await.is_ok(),
            Err(AttemptError::Passing(reason)) => {
                tracing::warn!(%job, reason, "job interrupted");
                lease.set_state(JobState::Queued, Some(&reason)).await.ok();
                false
            }
        };
        if ended {
            return;
        }
        pause = if start.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { (2 * pause).min(LONGEST_PAUSE) };
        sleep(pause).await;
    }
}
