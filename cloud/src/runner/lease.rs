//! One process's exclusive right to run a job. Every write checks it, so a process that lost it changes nothing.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use backprop::Progress;
use protocol::{Digest, JobId, JobState, Kind, now};
use service::{DbSession, Result, ServiceContext, sql, sql::Json};

use crate::{jobs, queue::dispatcher::JobMonitor};

/// How often progress is stored, if it has moved.
const REPORT: Duration = Duration::from_millis(300);

pub struct Lease {
    pub context: Arc<ServiceContext>,
    pub job: JobId,
    token: Digest,
    seconds: i64,
    unreported: Mutex<Option<Progress>>,
    stopped: AtomicBool,
}

impl Lease {
    /// Takes the oldest approved job that no live process holds.
    pub async fn take(context: &Arc<ServiceContext>, seconds: i64) -> Result<Option<Self>> {
        let free = || {
            sql!(
                "SELECT id FROM jobs WHERE state IN ('queued', 'running') AND lease_expires < $1 ORDER BY place LIMIT 1",
                now()
            )
        };
        if !free().exists(&mut context.database.read()).await? {
            return Ok(None);
        }
        let mut session = context.database.write().await?;
        let Some(job) = free().optional(&mut session).await? else { return Ok(None) };
        let token = Digest(protocol::random());
        sql!(
            "UPDATE jobs SET state = 'running', reason = NULL, lease = $2, lease_expires = $3 WHERE id = $1",
            job,
            token,
            now() + seconds
        )
        .run(&mut session)
        .await?;
        session.commit().await?;
        tracing::info!(%job, "job taken up");
        Ok(Some(Self {
            context: context.clone(),
            job,
            token,
            seconds,
            unreported: Mutex::default(),
            stopped: false.into(),
        }))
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
        sql!("UPDATE jobs SET lease_expires = $2 WHERE id = $1", self.job, now() + self.seconds)
            .run(&mut session)
            .await?;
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
        let reason = "the process that ran it was shut down, and no other is free yet";
        sql!(
            "UPDATE jobs SET state = 'queued', reason = $2, lease = NULL, lease_expires = 0 WHERE id = $1",
            self.job,
            reason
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
