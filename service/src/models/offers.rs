//! Taking offers, and the consents to them.

use backprop::predict::Shape;
use protocol::{
    Fingerprint, JobId, JobState, Kind, ModelId, Owner, Signed,
    limits::MODELS,
    model::{Consent, Grant, Offer, Offering},
};

use super::{Version, grants, removal, views};
use crate::{error::Result, facts, session::DbSession, sql, sql::Json};

/// Lists show this many digits of an ID.
const SHORT_ID: usize = 8;

/// Takes a new version from its publisher. `contributors` are those of its job, by this service's own records.
pub async fn take(
    session: &mut DbSession,
    id: ModelId,
    publisher: &Owner,
    offering: &Offering,
    contributors: &[Fingerprint],
) -> Result<()> {
    Kind::Forbidden.unless(offering.offer.claimed().publisher == publisher.id(), "the offer is another owner's")?;
    let offer = publisher.signs(&offering.offer)?;
    // Refusing only the IDs of real jobs would tell strangers which exist.
    let is_like_id = offer.name.len() >= SHORT_ID && offer.name.bytes().all(|byte| byte.is_ascii_hexdigit());
    Kind::Malformed.unless(!is_like_id, "the model's name could pass for the ID of a job or model. Choose another")?;
    if record(session, id, offering, contributors).await? && offer.kept_job().is_none() {
        grants::add(session, offer, Grant { owner: offer.publisher, quota: offer.quota as usize, used: 0 }).await?;
    }
    Ok(())
}

/// Stores an offer whose signature has been checked. Returns whether it is new.
pub async fn record(
    session: &mut DbSession,
    id: ModelId,
    Offering { offer: signed, audience }: &Offering,
    contributors: &[Fingerprint],
) -> Result<bool> {
    let offer @ Offer { publisher, name, .. } = signed.claimed();
    Kind::BadSignature.unless(signed.id() == id, "the offer is that of another model")?;
    offer.check()?;
    offer.check_audience(audience.as_ref())?;
    if sql!("SELECT 1 FROM offers WHERE id = $1", id).exists(session).await? {
        return Ok(false);
    }
    if let Some(job) = offer.job {
        check_job(session, offer, job).await?;
    }
    let others = sql!("SELECT COUNT(DISTINCT name) FROM offers WHERE publisher = $1 AND name <> $2", publisher, name);
    let has_room = others.one::<usize>(session).await? < MODELS;
    Kind::OverLimit.unless(has_room, format!("an owner offers at most {MODELS} models. Withdraw one"))?;

    removal::make_room(session, offer).await?;
    let insert = "INSERT INTO offers (id, place, publisher, name, offer)
                  VALUES ($1, (SELECT COALESCE(MAX(place), 0) + 1 FROM offers), $2, $3, $4)";
    sql!(insert, id, publisher, name, signed).run(session).await?;
    if let Some((job, audience)) = offer.kept_job().zip(audience.as_ref()) {
        sql!("UPDATE offers SET kept_job = $2, audience = $3 WHERE id = $1", id, job, Json(audience))
            .run(session)
            .await?;
    }
    for contributor in contributors.iter().filter(|&contributor| contributor != publisher) {
        sql!("INSERT INTO offer_contributors (model, owner) VALUES ($1, $2)", id, contributor).run(session).await?;
    }
    let publisher = *publisher;
    session.after_commit(move || tracing::info!(model = %id, %publisher, "model offered"));
    facts::count_change(session, publisher).await?;
    facts::record_change(session).await?;
    start_if_kept_and_approved(session, id).await.map(|()| true)
}

/// Checks that the job has finished for the publisher, and that a kept model is offered as it was trained.
async fn check_job(session: &mut DbSession, offer: &Offer, job: JobId) -> Result<()> {
    let state = "SELECT j.state FROM jobs j JOIN recipients r ON r.job = j.id WHERE j.id = $1 AND r.owner = $2";
    let state: Option<JobState> = sql!(state, job, offer.publisher).optional(session).await?;
    Kind::NotFound.unless(state.is_some(), format!("there is no job {job} for you"))?;
    Kind::NotReady.unless(state == Some(JobState::Finished), "the job has not finished")?;
    if offer.kept_job().is_some() {
        let stored = sql!("SELECT shape FROM kept_models WHERE job = $1", job).optional::<Json<Shape>>(session).await?;
        let Json(shape) = stored.ok_or_else(|| Kind::NotFound.because(format!("job {job} keeps no model")))?;
        Kind::Malformed.unless(shape == offer.interface.shape, "the offer does not describe the job's model")?;
    }
    Ok(())
}

/// Takes a consent from its contributor.
pub async fn consent(session: &mut DbSession, id: ModelId, owner: &Owner, signed: &Signed<Consent>) -> Result<()> {
    let version = views::visible(session, id, owner.id()).await?;
    owner.signs(signed)?;
    record_consent(session, &version, owner.id(), signed).await
}

/// Stores a consent that `owner` is known to have signed.
pub async fn record_consent(
    session: &mut DbSession,
    version: &Version,
    owner: Fingerprint,
    signed: &Signed<Consent>,
) -> Result<()> {
    let fits = (signed.claimed().owner, signed.claimed().offer) == (owner, version.signed.digest());
    Kind::BadSignature.unless(fits, "the consent is for another model")?;
    let noted =
        sql!("UPDATE offer_contributors SET consent = $3 WHERE model = $1 AND owner = $2", version.id, owner, signed);
    Kind::Forbidden.unless(noted.run(session).await? == 1, "this model does not need your approval")?;
    start_if_kept_and_approved(session, version.id).await
}

/// A kept model has no weights to wait for, so it takes over with the last consent.
async fn start_if_kept_and_approved(session: &mut DbSession, id: ModelId) -> Result<()> {
    let start = "UPDATE offers SET live_at = $2 WHERE id = $1 AND kept_job IS NOT NULL AND live_at IS NULL
                 AND NOT EXISTS (SELECT 1 FROM offer_contributors WHERE model = $1 AND consent IS NULL)";
    sql!(start, id, protocol::now()).run(session).await.map(drop)
}
