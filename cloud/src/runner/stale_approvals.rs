//! A job that has not started waits again for each owner who has changed its key since approving it.

use protocol::{JobState, Kind, Signed, job::Approval};
use service::{Result, sql};

use super::lease::Lease;
use crate::{jobs, owners, state::Cloud, webhooks};

/// Forgets the approvals under retired keys and gives up the job. Fails if all have been replaced meanwhile.
pub async fn ask_again(cloud: &Cloud, lease: &Lease) -> Result<()> {
    let approvals = jobs::approvals(&mut cloud.context.database.read(), lease.job).await?;
    let approver = |approval: &Signed<Approval>| approval.claimed().owner;
    let directory = owners::look_up(cloud, approvals.iter().map(approver).collect()).await?;
    let (mut session, mut forgotten) = (lease.write().await?, 0);
    for approval in &approvals {
        if directory.get(approver(approval))?.keys.current() != approval.signer() {
            let forget = "UPDATE recipients SET approval = NULL WHERE job = $1 AND approval = $2";
            forgotten += sql!(forget, lease.job, approval).run(&mut session).await?;
        }
    }
    Kind::Conflict.unless(forgotten > 0, "every approval is current")?;
    let reopen = "UPDATE jobs SET state = 'proposed', reason = NULL, lease = NULL, lease_expires = 0 WHERE id = $1";
    sql!(reopen, lease.job).run(&mut session).await?;
    webhooks::announce(&mut session, lease.job, JobState::Proposed).await?;
    session.commit().await?;
    tracing::info!(job = %lease.job, "job waits for approvals under new keys");
    Ok(())
}
