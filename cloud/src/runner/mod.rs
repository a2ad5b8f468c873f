//! Takes approved jobs from the database and runs each until it ends, trying again after transient failures.

mod attempt;
mod error;
mod host;
mod lease;
mod overlaps;
mod progress;
mod stale_approvals;
mod turns;

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use error::AttemptError;
use lease::Lease;
use protocol::JobState;
use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep},
};

use turns::Queue;

use crate::state::Cloud;

/// How often to look for jobs that another process queued or dropped.
const POLL: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How one process runs jobs.
pub struct Slots {
    pub count: usize,
    pub lease_seconds: i64,
    /// How long a job may hold a slot that another has as good a claim to.
    pub turn: Duration,
}

/// Runs until the service stops, and then until every job has been handed back.
pub async fn schedule(cloud: Arc<Cloud>, slots: Slots) {
    let (mut running, mut leases) = (JoinSet::new(), Vec::<Weak<Lease>>::new());
    if cloud.context.database.is_embedded() {
        // No other process can be serving this database, so any lease in it is stale.
        Lease::void_all(&cloud.context).await.ok();
    }
    loop {
        while running.len() < slots.count
            && let Ok(Some(lease)) = Lease::take(&cloud.context, slots.lease_seconds).await
        {
            let lease = Arc::new(lease);
            leases.push(Arc::downgrade(&lease));
            running.spawn(run_job(cloud.clone(), lease));
        }
        leases.retain(|lease| lease.strong_count() > 0);
        if !leases.is_empty()
            && let Ok(queue) = Queue::load(&mut cloud.context.database.read()).await
        {
            ask_to_give_way(&queue, leases.iter().filter_map(Weak::upgrade).collect(), slots.turn);
        }
        tokio::select! {
            biased;
            () = cloud.context.stopped() => break,
            () = cloud.wake_scheduler.notified() => {}
            Some(_) = running.join_next() => {}
            () = sleep(POLL) => {}
        }
    }
    while running.join_next().await.is_some() {}
}

/// Asks the job that has least claim to its slot to free it, if another has more.
fn ask_to_give_way(queue: &Queue, leases: Vec<Arc<Lease>>, turn: Duration) {
    let asked = queue.to_give_way(leases.iter().map(|lease| (lease.job, lease.taken.elapsed())), turn);
    leases.iter().for_each(|lease| lease.ask_to_give_way(Some(lease.job) == asked));
}

async fn run_job(cloud: Arc<Cloud>, lease: Arc<Lease>) {
    // Each training thread holds a sender, so the channel closes when the last has returned.
    let (thread_guard, mut threads) = mpsc::channel::<()>(1);
    let renewing = tokio::spawn(lease.clone().renew_until_lost());
    let renewing_handle = renewing.abort_handle();
    tokio::select! {
        () = attempt_until_over(&cloud, &lease, thread_guard) => {}
        _ = renewing => {}
        () = cloud.context.stopped() => {}
    }
    renewing_handle.abort();
    lease.stop_work();
    threads.recv().await;
    lease.hand_back().await.ok();
}

/// Returns when the job has ended or gives way.
async fn attempt_until_over(cloud: &Arc<Cloud>, lease: &Arc<Lease>, thread_guard: mpsc::Sender<()>) {
    let (job, mut pause) = (lease.job, FIRST_PAUSE);
    loop {
        let start = Instant::now();
        let is_over = match attempt::run(cloud, lease, thread_guard.clone()).await {
            Ok(()) => lease.end(JobState::Finished, None).await.is_ok(),
            Err(AttemptError::Final(state, reason)) => lease.end(state, Some(&reason)).await.is_ok(),
            Err(AttemptError::StaleApproval) => stale_approvals::ask_again(cloud, lease).await.is_ok(),
            Err(AttemptError::Transient(_)) if lease.give_way_if_asked() => true,
            Err(AttemptError::Transient(reason)) => {
                tracing::warn!(%job, reason, "job interrupted");
                lease.set_state(JobState::Queued, Some(&reason)).await.ok();
                false
            }
        };
        if is_over {
            return;
        }
        pause = if start.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { (2 * pause).min(LONGEST_PAUSE) };
        sleep(pause).await;
    }
}
