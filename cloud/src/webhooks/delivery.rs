//! The background task that posts notifications, and tries again until each is taken or too old.

use std::sync::Arc;

use futures_util::future::join_all;
use protocol::{
    Digest, Fingerprint, JobId, JobState, Signed, limits,
    webhook::{Delivery, Notification, Occasion},
};
use service::{DbSession, Result, membership, run_blocking, sql};

use crate::{notes, owners, state::Cloud, studies};

/// So many owners are served at once, with one notification each.
const AT_ONCE: usize = 16;
/// How long a notification is left to the process that has claimed it. A try takes less.
const CLAIM_SECONDS: i64 = 60;
const LONGEST_PAUSE_SECONDS: i64 = 3600;

/// A notification's ID, owner, job, state and time.
type Row = (Digest, Fingerprint, Option<JobId>, Option<JobState>, i64);

/// Runs until the service stops.
pub async fn deliver(cloud: Arc<Cloud>) {
    let round = || async {
        let claimed = claim(&cloud).await?;
        join_all(claimed.into_iter().map(|row| try_once(&cloud, row))).await.into_iter().collect()
    };
    cloud.context.every_second(round).await;
}

/// Each owner's oldest notification that is due, for the owners who have waited longest.
async fn due(session: &mut DbSession) -> Result<Vec<Row>> {
    let now = session.now().await?;
    let due = sql!(
        "SELECT id, owner, job, state, created_at FROM notifications
         WHERE place IN (SELECT MIN(place) FROM notifications WHERE due_at <= $1 GROUP BY owner)
         ORDER BY due_at LIMIT $2",
        now,
        AT_ONCE,
    );
    due.all(session).await
}

async fn claim(cloud: &Cloud) -> Result<Vec<Row>> {
    if due(&mut cloud.context.database.read()).await?.is_empty() {
        return Ok(Vec::new());
    }
    let mut session = cloud.context.database.write().await?;
    let (rows, until) = (due(&mut session).await?, session.now().await? + CLAIM_SECONDS);
    for (id, ..) in &rows {
        sql!("UPDATE notifications SET due_at = $2 WHERE id = $1", id, until).run(&mut session).await?;
    }
    session.commit().await.map(|()| rows)
}

async fn try_once(cloud: &Cloud, (id, owner, job, state, at): Row) -> Result<()> {
    let (context, mut session) = (&cloud.context, cloud.context.database.read());
    // A restore may have brought back a URL that its owner has given up.
    notes::catch_up(cloud).await?;
    let url = super::wrapped_url(&mut session, owner).await?;
    let posted = match (url, occasion(cloud, owner, job.zip(state)).await?) {
        (Some(url), Some(occasion)) => {
            let delivery = Delivery::new(Signed::new(&context.identity, Notification { id, owner, at, occasion }));
            let (destinations, url) = (cloud.destinations.clone(), super::open_url(context, owner, &url)?);
            Some(run_blocking(move || destinations.post(&url, &delivery)).await?)
        }
        _ => None,
    };

    let mut session = context.database.write().await?;
    let now = session.now().await?;
    if let Some(posted) = &posted {
        let failure = posted.as_ref().err().map(String::as_str);
        failure.inspect(|cause| tracing::warn!(%owner, cause, "a notification was not taken"));
        sql!("UPDATE webhooks SET failure = $2 WHERE owner = $1", owner, failure).run(&mut session).await?;
    }
    match next_try(at, now).filter(|_| matches!(posted, Some(Err(_)))) {
        // The others wait as well, so that a dead receiver takes one try at a time, and gets them in order.
        Some(next) => sql!("UPDATE notifications SET due_at = $2 WHERE owner = $1", owner, next),
        None => sql!("DELETE FROM notifications WHERE id = $1", id),
    }
    .run(&mut session)
    .await?;
    session.commit().await
}

/// Each pause is as long as all before it, up to an hour.
fn next_try(created_at: i64, now: i64) -> Option<i64> {
    let age = now - created_at;
    (age < limits::NOTIFICATION_SECONDS).then(|| now + age.clamp(1, LONGEST_PAUSE_SECONDS))
}

/// What to tell, unless that is outdated, or the API would no longer show it to this owner.
async fn occasion(cloud: &Cloud, owner: Fingerprint, subject: Option<(JobId, JobState)>) -> Result<Option<Occasion>> {
    let Some((job, state)) = subject else { return Ok(Some(Occasion::Test)) };
    let mut session = cloud.context.database.read();
    let study = studies::of_job(&mut session, job).await?;
    let is_active = owners::look_up(cloud, vec![owner]).await?.get(owner).is_ok_and(|it| it.require_active().is_ok());
    if !is_active || membership::has_departed(&mut session, study, owner).await? {
        return Ok(None);
    }
    if state.has_ended() {
        return Ok(Some(Occasion::JobEnded { study, job, state }));
    }
    let awaited = sql!(
        "SELECT 1 FROM recipients r JOIN jobs j ON j.id = r.job
         WHERE r.job = $1 AND r.owner = $2 AND r.approval IS NULL AND j.state = 'proposed'",
        job,
        owner,
    );
    Ok(awaited.exists(&mut session).await?.then_some(Occasion::ApprovalNeeded { study, job }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tries_begin_at_once_grow_rare_and_end_after_three_days() {
        let tries: Vec<_> = std::iter::successors(Some(0), |&now| next_try(0, now)).collect();
        assert_eq!(tries[..5], [0, 1, 2, 4, 8]);
        assert_eq!(tries[tries.len() - 2..], [4096 + 70 * 3600, 4096 + 71 * 3600]);
    }
}
