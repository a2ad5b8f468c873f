//! The operator's power over admitted jobs.

use std::sync::Arc;

use protocol::{JobId, JobState};
use service::{
    Result, ServiceContext,
    open_jobs::{OpenJob, load, reason_to_cancel},
    sql,
};

use crate::{jobs, state::TrustAgentState};

pub async fn all(context: &ServiceContext) -> Result<Vec<OpenJob>> {
    let open = sql!(
        "SELECT DISTINCT j.id, k.study, j.state
         FROM jobs j JOIN job_uploads u ON u.job = j.id JOIN upload_keys k ON k.id = u.upload
         WHERE j.state = 'running' ORDER BY k.study, j.id"
    );
    load(context, open).await
}

/// The cloud hears of it when it next asks for the job's admission, as it does once the link is cut.
pub async fn cancel(context: &ServiceContext, job: JobId) -> Result<()> {
    let mut session = context.database.write().await?;
    let reason = reason_to_cancel(context, &mut session, job).await?;
    jobs::end(&mut session, job, JobState::Cancelled, Some(&reason)).await?;
    session.commit().await?;
    context.database.scrub().await
}

/// Cuts the link of each cancelled job, until the service stops. The command line cancels from another process.
pub async fn cut_cancelled_links(state: Arc<TrustAgentState>) {
    let round = || async {
        for job in state.links.jobs() {
            let cancelled = sql!("SELECT 1 FROM jobs WHERE id = $1 AND state = 'cancelled'", job);
            if cancelled.exists(&mut state.context.database.read()).await? {
                state.links.cut(job);
            }
        }
        Ok(())
    };
    state.context.every_second(round).await;
}
