//! Owners' webhooks, and the notifications that wait for them.
//!
//! A notification is stored in the transaction that causes it, so no crash can lose it.

mod delivery;
mod destinations;
mod public_address;

pub use delivery::deliver;
pub use destinations::Destinations;
use protocol::{Blob, Digest, Fingerprint, JobId, JobState, limits, webhook::Webhook};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, OwnFact},
    sql,
};
use zeroize::Zeroizing;

use crate::state::Cloud;

const URL: &str = "URL of a webhook";

/// Sets an owner's webhook, and sends it a test and whatever waited for the last one.
pub async fn set(cloud: &Cloud, owner: Fingerprint, url: &str) -> Result<()> {
    cloud.destinations.admit(url)?;
    let wrapped = Blob(cloud.context.cipher.wrap(URL, &[&owner.0], url.as_bytes()));
    let mut session = cloud.context.database.write().await?;
    let earlier = wrapped_url(&mut session, owner).await?;
    let earlier = earlier.and_then(|earlier| open_url(&cloud.context, owner, &earlier).ok());
    store(&mut session, owner, Some(&wrapped)).await?;
    if earlier.is_none_or(|earlier| *earlier != url) {
        facts::count_change(&mut session, owner).await?;
        facts::record_own(&cloud.context, &mut session, &OwnFact::WebhookSet { owner, url: Some(wrapped) }).await?;
    }
    sql!("DELETE FROM notifications WHERE owner = $1 AND job IS NULL", owner).run(&mut session).await?;
    sql!("UPDATE notifications SET due_at = 0 WHERE owner = $1", owner).run(&mut session).await?;
    add(&mut session, owner, None).await?;
    session.commit().await
}

pub async fn remove(context: &ServiceContext, owner: Fingerprint) -> Result<()> {
    let mut session = context.database.write().await?;
    if wrapped_url(&mut session, owner).await?.is_some() {
        store(&mut session, owner, None).await?;
        facts::record_own(context, &mut session, &OwnFact::WebhookSet { owner, url: None }).await?;
    }
    session.commit().await?;
    context.database.scrub().await
}

/// Stores an owner's wrapped URL. With none, deletes its webhook and what waits for it.
pub async fn store(session: &mut DbSession, owner: Fingerprint, url: Option<&Blob>) -> Result<()> {
    let Some(Blob(url)) = url else {
        sql!("DELETE FROM notifications WHERE owner = $1", owner).run(session).await?;
        return sql!("DELETE FROM webhooks WHERE owner = $1", owner).run(session).await.map(drop);
    };
    let store =
        "INSERT INTO webhooks (owner, url) VALUES ($1, $2) ON CONFLICT (owner) DO UPDATE SET url = $2, failure = NULL";
    sql!(store, owner, url).run(session).await.map(drop)
}

async fn wrapped_url(session: &mut DbSession, owner: Fingerprint) -> Result<Option<Vec<u8>>> {
    sql!("SELECT url FROM webhooks WHERE owner = $1", owner).optional(session).await
}

pub async fn view(context: &ServiceContext, owner: Fingerprint) -> Result<Webhook> {
    let row = sql!(
        "SELECT url, failure, (SELECT COUNT(*) FROM notifications WHERE owner = $1) FROM webhooks WHERE owner = $1",
        owner
    );
    let Some((url, failure, waiting)) = row.optional::<(Vec<u8>, _, _)>(&mut context.database.read()).await? else {
        return Ok(Webhook::default());
    };
    Ok(Webhook { origin: destinations::origin(&open_url(context, owner, &url)?), waiting, failure })
}

fn open_url(context: &ServiceContext, owner: Fingerprint, wrapped: &[u8]) -> Result<Zeroizing<String>> {
    Ok(String::from_utf8_lossy(&context.cipher.open(URL, &[&owner.0], wrapped)?).into_owned().into())
}

/// Tells a job's contributors that it waits for them, or its recipients and proposer that it has ended.
pub async fn announce(session: &mut DbSession, job: JobId, state: JobState) -> Result<()> {
    let owners = if state.has_ended() {
        sql!(
            "SELECT owner FROM webhooks WHERE owner IN
                 (SELECT owner FROM recipients WHERE job = $1 UNION SELECT proposer FROM jobs WHERE id = $1)",
            job
        )
    } else {
        sql!(
            "SELECT w.owner FROM webhooks w JOIN recipients r ON r.owner = w.owner WHERE job = $1 AND contributes = 1",
            job
        )
    };
    for owner in owners.all(session).await? {
        add(session, owner, Some((job, state))).await?;
    }
    Ok(())
}

async fn add(session: &mut DbSession, owner: Fingerprint, subject: Option<(JobId, JobState)>) -> Result<()> {
    let (job, state) = subject.map(|(job, state)| (job.to_string(), state.to_string())).unzip();
    let now = session.now().await?;
    sql!(
        "INSERT INTO notifications (id, place, owner, job, state, created_at, due_at)
         VALUES ($1, (SELECT COALESCE(MAX(place), 0) + 1 FROM notifications), $2, $3, $4, $5, $5)",
        Digest(protocol::random()),
        owner,
        job.as_deref(),
        state.as_deref(),
        now,
    )
    .run(session)
    .await?;
    let oldest = sql!(
        "DELETE FROM notifications WHERE owner = $1
         AND place <= (SELECT place FROM notifications WHERE owner = $1 ORDER BY place DESC LIMIT 1 OFFSET $2)",
        owner,
        limits::NOTIFICATIONS,
    );
    oldest.run(session).await.map(drop)
}
