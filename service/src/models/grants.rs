//! Who may ask about how many rows, and the count of those asked.

use protocol::{
    Fingerprint, JobId, Kind,
    limits::GRANTS,
    model::{Grant, Offer},
};

use super::Version;
use crate::{
    context::ServiceContext,
    error::Result,
    facts::{self, Counted, OwnFact, QueryCount},
    session::DbSession,
    sql,
};

/// What a finished job's own terms allow `owner` to ask its kept model, and the rows that it has asked by any name.
pub(crate) async fn of_job(session: &mut DbSession, job: JobId, owner: Fingerprint) -> Result<Grant> {
    let quota = sql!(
        "SELECT k.quota FROM kept_models k
         JOIN jobs j ON j.id = k.job AND j.state = 'finished'
         JOIN recipients r ON r.job = k.job AND r.owner = $2
         WHERE k.job = $1",
        job,
        owner,
    );
    let quota = quota.optional(session).await?.unwrap_or(0);
    let used =
        sql!("SELECT used FROM kept_queries WHERE job = $1 AND owner = $2", job, owner).optional(session).await?;
    Ok(Grant { owner, quota, used: used.unwrap_or(0) })
}

/// What a version allows `owner` once it is approved: the publisher's grant, as far as the offer goes.
pub(crate) async fn of_version(session: &mut DbSession, version: &Version, owner: Fingerprint) -> Result<Grant> {
    let offer @ Offer { publisher, name, .. } = version.offer();
    let row = "SELECT quota, used FROM name_grants WHERE publisher = $1 AND name = $2 AND owner = $3";
    let (granted, used): (usize, _) = sql!(row, publisher, name, owner).optional(session).await?.unwrap_or_default();
    let Some((job, audience)) = offer.kept_job().zip(version.audience.as_ref()) else {
        let most = if offer.job.is_some() { offer.quota as usize } else { usize::MAX };
        return Ok(Grant { owner, quota: granted.min(most), used });
    };
    let (own, offered) = (of_job(session, job, owner).await?, audience.quotas.get(&owner).copied().unwrap_or(0));
    Ok(Grant { quota: own.quota.max(granted.min(offered as usize)), ..own })
}

/// The owners to whom the publisher has granted the version's name.
pub(super) async fn holders(session: &mut DbSession, version: &Version) -> Result<Vec<Fingerprint>> {
    let Offer { publisher, name, .. } = version.offer();
    sql!(
        "SELECT owner FROM name_grants WHERE publisher = $1 AND name = $2 AND quota > 0 ORDER BY owner",
        publisher,
        name
    )
    .all(session)
    .await
}

/// Sets what `owner` may ask under a version's name, in all. The caller has checked the publisher and the owner.
pub async fn set(
    context: &ServiceContext,
    session: &mut DbSession,
    version: &Version,
    owner: Fingerprint,
    quota: u32,
) -> Result<()> {
    let offer @ Offer { publisher, name, .. } = version.offer();
    let past = format!("the model's contributors approve at most {} rows for each owner", offer.quota);
    Kind::OverLimit.unless(offer.job.is_none() || offer.kept_job().is_some() || quota <= offer.quota, past)?;
    let known =
        sql!("SELECT quota FROM name_grants WHERE publisher = $1 AND name = $2 AND owner = $3", publisher, name, owner);
    let earlier: Option<usize> = known.optional(session).await?;
    if earlier.unwrap_or(0) == quota as usize {
        return Ok(());
    }
    if quota > 0 {
        facts::count_change(session, *publisher).await?;
    }
    if earlier.is_none() {
        let count = sql!("SELECT COUNT(*) FROM name_grants WHERE publisher = $1 AND name = $2", publisher, name);
        let has_room = count.one::<usize>(session).await? < GRANTS;
        Kind::OverLimit.unless(has_room, format!("a model has grants for at most {GRANTS} owners"))?;
    }
    store(session, *publisher, name, owner, quota).await?;
    facts::record_own(context, session, &OwnFact::Granted { publisher: *publisher, name: name.clone(), owner, quota })
        .await
}

/// Stores a grant's quota, if a model is on offer under that name.
pub async fn store(
    session: &mut DbSession,
    publisher: Fingerprint,
    name: &str,
    owner: Fingerprint,
    quota: u32,
) -> Result<()> {
    let store = "INSERT INTO name_grants (publisher, name, owner, quota, used)
                 SELECT $1, $2, $3, $4, 0 WHERE EXISTS (SELECT 1 FROM offers WHERE publisher = $1 AND name = $2)
                 ON CONFLICT (publisher, name, owner) DO UPDATE SET quota = $4";
    sql!(store, publisher, name, owner, i64::from(quota)).run(session).await.map(drop)
}

/// Records a grant under the offer's name, unless its owner has one.
pub async fn add(session: &mut DbSession, offer: &Offer, Grant { owner, quota, used }: Grant) -> Result<()> {
    let insert = "INSERT INTO name_grants (publisher, name, owner, quota, used) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
    sql!(insert, offer.publisher, offer.name, owner, quota, used).run(session).await.map(drop)
}

/// Counts a query's rows. Returns false if there is no such model here.
///
/// The versions of a published model are alike, so they share one count. No new name or offer starts that of a kept one again.
pub(crate) async fn count(
    session: &mut DbSession,
    QueryCount { sender, rows, model, .. }: &QueryCount,
) -> Result<bool> {
    // No quota is larger, and the sum stays in range whatever the other service says.
    let rows = i64::from(u32::try_from(*rows).unwrap_or(u32::MAX));
    let count = match model {
        Counted::Published { publisher, name, .. } => sql!(
            "INSERT INTO name_grants (publisher, name, owner, quota, used)
             SELECT $1, $2, $3, 0, $4 WHERE EXISTS (SELECT 1 FROM offers WHERE publisher = $1 AND name = $2)
             ON CONFLICT (publisher, name, owner) DO UPDATE SET used = name_grants.used + $4",
            publisher,
            name,
            sender,
            rows,
        ),
        Counted::Kept(job) => sql!(
            "INSERT INTO kept_queries (job, owner, used) SELECT job, $2, $3 FROM kept_models WHERE job = $1
             ON CONFLICT (job, owner) DO UPDATE SET used = kept_queries.used + $3",
            job,
            sender,
            rows,
        ),
    };
    Ok(count.run(session).await? == 1)
}
