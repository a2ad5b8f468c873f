//! Deleting versions. A name's grants and counts go with its last one.

use protocol::{Fingerprint, JobId, Kind, ModelId, limits::MODEL_VERSIONS, model::Offer};

use super::{Version, views};
use crate::{
    error::Result,
    facts::{self, Fact},
    session::DbSession,
    sql,
};

/// Deletes these versions, and nothing else.
pub async fn delete(session: &mut DbSession, ids: &[ModelId]) -> Result<()> {
    for id in ids {
        sql!("DELETE FROM query_tries WHERE model = $1", id).run(session).await?;
        sql!("DELETE FROM offers WHERE id = $1", id).run(session).await?;
    }
    Ok(())
}

/// The versions under an offer's name, oldest first.
async fn versions(session: &mut DbSession, offer: &Offer) -> Result<Vec<Version>> {
    let ids =
        sql!("SELECT id FROM offers WHERE publisher = $1 AND name = $2 ORDER BY place", offer.publisher, offer.name);
    let mut versions = Vec::new();
    for id in ids.all(session).await? {
        versions.push(Version::load(session, id).await?);
    }
    Ok(versions)
}

/// Before a new offer: deletes one of its name that still waits for consent, and the oldest past the limit.
pub(super) async fn make_room(session: &mut DbSession, offer: &Offer) -> Result<()> {
    let (mut approved, waiting): (Vec<_>, Vec<_>) =
        versions(session, offer).await?.into_iter().partition(Version::is_approved);
    let excess = (approved.len() + 1).saturating_sub(MODEL_VERSIONS);
    if let Some(current) = approved.iter().rposition(|version| version.is_live) {
        approved.remove(current);
    }
    let ids: Vec<ModelId> = waiting.iter().chain(approved.iter().take(excess)).map(|version| version.id).collect();
    delete(session, &ids).await
}

/// Deletes a version, and those that it replaced: they would otherwise answer in its place. Returns all of them.
async fn end(
    session: &mut DbSession,
    ended: &Version,
    is_also_ended: impl Fn(&Version) -> bool,
) -> Result<Vec<ModelId>> {
    let is_ended =
        |other: &Version| other.id == ended.id || (ended.is_live && other.place < ended.place) || is_also_ended(other);
    let (gone, left): (Vec<_>, Vec<_>) = versions(session, ended.offer()).await?.into_iter().partition(is_ended);
    let gone = Vec::from_iter(gone.iter().map(|version| version.id));
    delete(session, &gone).await?;
    if left.is_empty() {
        let Offer { publisher, name, .. } = ended.offer();
        sql!("DELETE FROM name_grants WHERE publisher = $1 AND name = $2", publisher, name).run(session).await?;
    }
    Ok(gone)
}

/// Withdraws a version. If it is approved, so are the others of its name that `caller` publishes or contributed to.
pub async fn withdraw(session: &mut DbSession, id: ModelId, caller: Fingerprint) -> Result<()> {
    let version = views::visible(session, id, caller).await?;
    Kind::Forbidden
        .unless(version.is_governed_by(caller), "only its publisher or a contributor can withdraw a model")?;
    session.after_commit(move || tracing::info!(model = %id, by = %caller, "model withdrawn"));
    for gone in end(session, &version, |other| version.is_approved() && other.is_governed_by(caller)).await? {
        let mut earlier = 0;
        while !facts::record(session, &Fact::OfferWithdrawn(gone, earlier)).await? {
            earlier += 1;
        }
    }
    Ok(())
}

/// Withdraws a version that the other service knows to be withdrawn.
pub async fn withdraw_as_heard(session: &mut DbSession, id: ModelId) -> Result<()> {
    let version = Version::load(session, id).await?;
    session.after_commit(move || tracing::info!(model = %id, "model withdrawn"));
    end(session, &version, |_| false).await.map(drop)
}

/// Deletes every offer of a job's kept model.
pub(crate) async fn of_kept_model(session: &mut DbSession, job: JobId) -> Result<()> {
    while let Some(id) = sql!("SELECT id FROM offers WHERE kept_job = $1 LIMIT 1", job).optional(session).await? {
        let version = Version::load(session, id).await?;
        end(session, &version, |_| false).await?;
    }
    Ok(())
}
