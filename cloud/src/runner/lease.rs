//! One process's exclusive right to run a job. Every write checks it, so a process that lost it changes nothing.
//!
//! Its times are by the database's clock, since those of the processes may differ.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use backprop::Progress;
use protocol::{Digest, JobId, JobState, Kind};
use service::{DbSession, Result, ServiceContext, sql, sql::Json};

use super::turns::Queue;
use crate::{jobs, queue::dispatcher::JobMonitor};

/// How often progress is stored, if it has moved.
const REPORT: Duration = Duration::from_millis(300);

pub struct Lease {
    pub context: Arc<ServiceContext>,
    pub job: JobId,
    pub taken: Instant,
    token: Digest,
    seconds: i64,
    unreported: Mutex<Option<Progress>>,
    stopped: AtomicBool,
    asked_to_give_way: AtomicBool,
    gives_way: AtomicBool,
}

impl Lease {
    /// Takes the approved job whose turn it is, of those that no live process holds.
    pub async fn take(context: &Arc<ServiceContext>, seconds: i64) -> Result<Option<Self>> {
        if Queue::load(&mut context.database.read()).await?.next().is_none() {
            return Ok(None);
        }
        let mut session = context.database.write().await?;
        let Some(job) = Queue::load(&mut session).await?.next() else { return Ok(None) };
        let token = Digest(protocol::random());
        sql!("UPDATE jobs SET state = 'running', reason = NULL, lease = $2 WHERE id = $1", job, token)
            .run(&mut session)
            .await?;
        let lease = Self {
            context: context.clone(),
            job,
            taken: Instant::now(),
            token,
            seconds,
            unreported: Mutex::default(),
            stopped: false.into(),
            asked_to_give_way: false.into(),
            gives_way: false.into(),
        };
        lease.extend(&mut session).await?;
        session.commit().await?;
        tracing::info!(%job, "job taken up");
        Ok(Some(lease))
    }

    async fn extend(&self, session: &mut DbSession) -> Result<()> {
        let now = session.now().await?;
        let extended =
            sql!("UPDATE jobs SET lease_expires = $2, served_at = $3 WHERE id = $1", self.job, now + self.seconds, now);
        extended.run(session).await.map(drop)
    }

    pub async fn void_all(context: &ServiceContext) -> Result<()> {
        let mut session = context.database.write().await?;
        sql!("UPDATE jobs SET lease = NULL, lease_expires = 0 WHERE lease IS NOT NULL").run(&mut session).await?;
        session.commit().await
    }

    /// A transaction in which the lease is certain to hold.
    pub async fn write(&self) -> Result<DbSession> {
        let mut session = self.context.database.write().await?;
        let held =
            sql!("SELECT 1 FROM jobs WHERE id = $1 AND lease = $2", self.job, self.token).exists(&mut session).await?;
        Kind::Gone.unless(held, "the job has ended, or another process has taken it over")?;
        Ok(session)
    }

    /// Renews the lease and stores progress. Returns when the lease is lost.
    pub async fn renew_until_lost(self: Arc<Self>) {
        let mut renewed = Instant::now();
        loop {
            tokio::time::sleep(REPORT).await;
            let progress = self.take_progress();
            if progress.is_some() || renewed.elapsed().as_secs_f64() >= (self.seconds as f64 / 4.0).min(2.0) {
                match self.renew(progress).await {
                    Ok(()) => renewed = Instant::now(),
                    Err(error) if error.0.kind == Kind::Gone => return,
                    Err(_) => {}
                }
            }
        }
    }

    async fn renew(&self, progress: Option<Progress>) -> Result<()> {
        let mut session = self.write().await?;
        self.extend(&mut session).await?;
        if let Some(progress) = progress {
            sql!("UPDATE jobs SET progress = $2 WHERE id = $1", self.job, Json(progress)).run(&mut session).await?;
        }
        session.commit().await
    }

    fn take_progress(&self) -> Option<Progress> {
        self.unreported.lock().expect("no holder of this lock panics").take()
    }

    /// Notes progress, and returns whether the work should go on.
    pub fn report(&self, progress: Progress) -> bool {
        *self.unreported.lock().expect("no holder of this lock panics") = Some(progress);
        self.should_continue()
    }

    pub fn stop_work(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    pub fn ask_to_give_way(&self, is_asked: bool) {
        self.asked_to_give_way.store(is_asked, Ordering::Relaxed);
    }

    /// For a moment at which stopping loses no work. Returns whether the job is to free its slot.
    pub fn give_way_if_asked(&self) -> bool {
        if self.asked_to_give_way.load(Ordering::Relaxed) {
            self.gives_way.store(true, Ordering::Relaxed);
            self.stop_work();
        }
        self.gives_way.load(Ordering::Relaxed)
    }

    pub async fn set_state(&self, state: JobState, reason: Option<&str>) -> Result<()> {
        let mut session = self.write().await?;
        sql!("UPDATE jobs SET state = $2, reason = $3 WHERE id = $1", self.job, state, reason)
            .run(&mut session)
            .await?;
        session.commit().await
    }

    pub async fn end(&self, state: JobState, reason: Option<&str>) -> Result<()> {
        self.renew(self.take_progress()).await?;
        let mut session = self.write().await?;
        jobs::end(&mut session, self.job, state, reason).await?;
        session.commit().await?;
        self.context.database.scrub().await
    }

    /// Lets another process, or the next start of this one, resume the job without waiting.
    pub async fn hand_back(&self) -> Result<()> {
        let mut session = self.write().await?;
        let reason = if self.gives_way.load(Ordering::Relaxed) {
            "it has paused so that other jobs get their turn, and will go on where it stopped"
        } else {
            "the process that ran it was shut down, and no other is free yet"
        };
        tracing::info!(job = %self.job, reason, "job handed back");
        // A second ahead, which puts it behind the jobs that are being served right now.
        let served_at = session.now().await? + 1;
        sql!(
            "UPDATE jobs SET state = 'queued', reason = $2, lease = NULL, lease_expires = 0, served_at = $3 WHERE id = $1",
            self.job,
            reason,
            served_at,
        )
        .run(&mut session)
        .await?;
        session.commit().await
    }
}

impl JobMonitor for Lease {
    fn should_continue(&self) -> bool {
        !self.stopped.load(Ordering::Relaxed)
    }

    fn report_stall(&self, reason: Option<&str>) {
        reason.inspect(|reason| tracing::warn!(job = %self.job, reason, "job held up"));
        tokio::runtime::Handle::current().block_on(self.set_state(JobState::Running, reason)).ok();
    }
}
