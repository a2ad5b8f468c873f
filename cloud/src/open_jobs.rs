//! The operator's power over jobs.

use protocol::{JobId, JobState};
use service::{
    Result, ServiceContext,
    open_jobs::{OpenJob, load, reason_to_cancel},
    sql,
};

use crate::jobs;

/// The running ones first, then the queued, then the proposed.
pub async fn all(context: &ServiceContext) -> Result<Vec<OpenJob>> {
    let open = sql!(
        "SELECT id, study, state FROM jobs WHERE state IN ('proposed', 'queued', 'running') ORDER BY state DESC, place"
    );
    load(context, open).await
}

/// The process that runs the job stops when it finds its lease gone.
pub async fn cancel(context: &ServiceContext, job: JobId) -> Result<()> {
    let mut session = context.database.write().await?;
    let reason = reason_to_cancel(context, &mut session, job).await?;
    jobs::end(&mut session, job, JobState::Cancelled, Some(&reason)).await?;
    session.commit().await?;
    context.database.scrub().await
}
