//! The trust agent's part in withdrawing an upload.

use protocol::{Fingerprint, JobId, JobState, Kind, UploadId, audit::Event};
use service::{Result, sql};

use crate::{audit, jobs, state::TrustAgentState, upload_keys::withdrawn};

/// Destroys an upload's key, and the keys of the running jobs that use it, and cuts their links.
///
/// An owner can destroy its own keys. The cloud, for which `caller` is `None`, can destroy any, since it could also
/// delete the data.
pub async fn destroy_keys(state: &TrustAgentState, upload: UploadId, caller: Option<Fingerprint>) -> Result<()> {
    let mut session = state.context.database.write().await?;
    let owner: Option<Fingerprint> =
        sql!("SELECT owner FROM upload_keys WHERE id = $1", upload).optional(&mut session).await?;
    let owner = (owner.filter(|&owner| caller.is_none_or(|caller| caller == owner)))
        .ok_or_else(|| Kind::NotFound.because(format!("you have no upload {upload}")))?;
    let live = sql!("UPDATE upload_keys SET seed = NULL WHERE id = $1 AND seed IS NOT NULL", upload);
    if live.run(&mut session).await? == 1 {
        audit::append(&mut session, Event::UploadKeyDestroyed { upload }, &[owner]).await?;
    }
    // Do the rest even if the key was gone already: an earlier call may have stopped when its client disconnected.
    let users: Vec<JobId> = sql!("SELECT job FROM job_uploads WHERE upload = $1", upload).all(&mut session).await?;
    for &job in &users {
        jobs::end(&mut session, job, JobState::Cancelled, Some(&withdrawn(upload).detail)).await?;
    }
    session.commit().await?;
    users.into_iter().for_each(|job| state.links.cut(job));
    state.context.database.scrub().await
}
