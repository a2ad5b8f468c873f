//! Published models: offered, consented to, stored, granted and withdrawn.

use backprop::predict::Published;
use protocol::{
    Fingerprint, JobState, Kind, ModelId, Owner, Signed,
    limits::MODELS,
    model::{Consent, Grant, ModelSummary, ModelView, Offer},
};
use service::{DbSession, Result, ServiceContext, run_blocking, sql};

use crate::{jobs, owners, state::Cloud};

const WEIGHTS: &str = "weights of a published model";
/// Lists show this many digits of an ID.
const SHORT_ID: usize = 8;

/// Where a model stands, if `caller` publishes it, contributed to it or has a grant.
pub async fn summary(session: &mut DbSession, id: ModelId, caller: Fingerprint) -> Result<ModelSummary> {
    let unknown = || Kind::NotFound.because(format!("there is no model {id} for you. Ask its publisher for a grant"));
    let row = sql!(
        "SELECT name, publisher, CAST(CASE WHEN weights IS NULL THEN 0 ELSE 1 END AS BIGINT) FROM models WHERE id = $1",
        id
    );
    let (name, publisher, live): (_, Fingerprint, i64) = row.optional(session).await?.ok_or_else(unknown)?;
    let awaiting = sql!("SELECT owner FROM model_contributors WHERE model = $1 AND consent IS NULL ORDER BY owner", id)
        .all(session)
        .await?;
    let grants = sql!("SELECT owner, quota, used FROM grants WHERE model = $1 AND quota > 0 ORDER BY owner", id)
        .all(session)
        .await?;
    let mut grants: Vec<Grant> = grants.into_iter().map(|(owner, quota, used)| Grant { owner, quota, used }).collect();
    if caller != publisher && !contributed(session, id, caller).await? {
        grants.retain(|grant| grant.owner == caller);
        grants.first().ok_or_else(unknown)?;
    }
    Ok(ModelSummary { id, name, publisher, live: live == 1, awaiting, grants })
}

async fn contributed(session: &mut DbSession, id: ModelId, owner: Fingerprint) -> Result<bool> {
    sql!("SELECT 1 FROM model_contributors WHERE model = $1 AND owner = $2", id, owner).exists(session).await
}

pub async fn list(session: &mut DbSession, caller: Fingerprint) -> Result<Vec<ModelSummary>> {
    let ids = sql!(
        "SELECT id FROM models WHERE publisher = $1
             OR id IN (SELECT model FROM model_contributors WHERE owner = $1)
             OR id IN (SELECT model FROM grants WHERE owner = $1 AND quota > 0)
         ORDER BY place",
        caller,
    );
    let mut models = Vec::new();
    for id in ids.all(session).await? {
        match summary(session, id, caller).await {
            Err(withdrawn) if withdrawn.0.kind == Kind::NotFound => {}
            summary => models.push(summary?),
        }
    }
    Ok(models)
}

pub async fn view(session: &mut DbSession, id: ModelId, caller: Fingerprint) -> Result<ModelView> {
    let summary = summary(session, id, caller).await?;
    let offer: Signed<Offer> = sql!("SELECT offer FROM models WHERE id = $1", id).one(session).await?;
    Kind::Damaged.unless(offer.id() == id, "the model's stored offer is damaged")?;
    let consents = sql!("SELECT consent FROM model_contributors WHERE model = $1 AND consent IS NOT NULL", id)
        .all(session)
        .await?;
    Ok(ModelView { offer, consents, summary })
}

/// The view of a model, for its publisher alone.
pub async fn own(session: &mut DbSession, id: ModelId, caller: Fingerprint) -> Result<ModelView> {
    let view = view(session, id, caller).await?;
    Kind::Forbidden.unless(view.summary.publisher == caller, "only the model's publisher may do this")?;
    Ok(view)
}

pub async fn offer(context: &ServiceContext, id: ModelId, publisher: &Owner, signed: &Signed<Offer>) -> Result<()> {
    Kind::Forbidden.unless(signed.claimed().publisher == publisher.id(), "the offer is another owner's")?;
    let (offer, publisher) = (publisher.signs(signed)?, publisher.id());
    Kind::BadSignature.unless(signed.id() == id, "the offer is that of another model")?;
    offer.check()?;
    // Refusing only the IDs of real jobs would tell strangers which exist.
    let is_like_id = offer.name.len() >= SHORT_ID && offer.name.bytes().all(|byte| byte.is_ascii_hexdigit());
    Kind::Malformed.unless(!is_like_id, "the model's name could pass for the ID of a job or model. Choose another")?;
    let mut session = context.database.write().await?;
    let own: Vec<(ModelId, String)> =
        sql!("SELECT id, name FROM models WHERE publisher = $1", publisher).all(&mut session).await?;
    if let Some((taken, _)) = own.iter().find(|(_, name)| *name == offer.name) {
        let detail =
            format!("you already offer another model named {:?}. Withdraw it, or choose another name", offer.name);
        return Ok(Kind::Conflict.unless(*taken == id, detail)?);
    }
    Kind::OverLimit.unless(own.len() < MODELS, format!("an owner offers at most {MODELS} models. Withdraw one"))?;
    sql!(
        "INSERT INTO models (id, place, publisher, name, offer) VALUES ($1, (SELECT COALESCE(MAX(place), 0) + 1 FROM models), $2, $3, $4)",
        id,
        publisher,
        offer.name,
        signed,
    )
    .run(&mut session)
    .await?;
    if let Some(job) = offer.job {
        jobs::require_recipient(&mut session, job, publisher).await?;
        Kind::NotReady
            .unless(jobs::status(&mut session, job).await?.state == JobState::Finished, "the job has not finished")?;
        sql!(
            "INSERT INTO model_contributors (model, owner)
             SELECT $1, owner FROM recipients WHERE job = $2 AND contributes = 1 AND owner <> $3",
            id,
            job,
            publisher,
        )
        .run(&mut session)
        .await?;
    }
    set_quota(&mut session, id, publisher, offer.quota).await?;
    tracing::info!(model = %id, %publisher, "model offered");
    session.commit().await
}

pub async fn consent(context: &ServiceContext, id: ModelId, owner: &Owner, signed: &Signed<Consent>) -> Result<()> {
    let (consent, mut session) = (owner.signs(signed)?, context.database.write().await?);
    let fits = consent.owner == owner.id() && consent.offer == view(&mut session, id, owner.id()).await?.offer.digest();
    Kind::BadSignature.unless(fits, "the consent is for another model")?;
    let noted =
        sql!("UPDATE model_contributors SET consent = $3 WHERE model = $1 AND owner = $2", id, owner.id(), signed);
    Kind::Forbidden.unless(noted.run(&mut session).await? == 1, "this model does not need your approval")?;
    session.commit().await
}

/// Takes the weights of a model to which every contributor has consented.
pub async fn store(context: &ServiceContext, offer: Signed<Offer>, salted: actix_web::web::Bytes) -> Result<()> {
    let (id, wrapped) = (offer.id(), context.cipher.wrap(WEIGHTS, &[&offer.id().0], &salted));
    run_blocking(move || offer.claimed().model(&salted).map(drop)).await??;
    let mut session = context.database.write().await?;
    let stored = sql!(
        "UPDATE models SET weights = $2
         WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM model_contributors WHERE model = $1 AND consent IS NULL)",
        id,
        wrapped,
    );
    Kind::NotApproved.unless(stored.run(&mut session).await? == 1, "a contributor to the model has not approved")?;
    tracing::info!(model = %id, "model published");
    session.commit().await
}

pub async fn load(context: &ServiceContext, offer: Signed<Offer>) -> Result<Published> {
    let row = sql!("SELECT weights FROM models WHERE id = $1 AND weights IS NOT NULL", offer.id());
    let waiting = || {
        Kind::NotReady.because("the model has no weights yet. Its publisher sends them once all contributors approve")
    };
    let wrapped: Vec<u8> = row.optional(&mut context.database.read()).await?.ok_or_else(waiting)?;
    let salted = context.cipher.open(WEIGHTS, &[&offer.id().0], &wrapped)?;
    Ok(run_blocking(move || offer.claimed().model(&salted)).await??)
}

pub async fn grant(cloud: &Cloud, id: ModelId, publisher: Fingerprint, owner: Fingerprint, quota: u32) -> Result<()> {
    if quota > 0 {
        owners::look_up(cloud, vec![owner]).await?.get(owner)?.require_active()?;
    }
    let mut session = cloud.context.database.write().await?;
    let Offer { job, quota: approved, .. } = *own(&mut session, id, publisher).await?.offer.claimed();
    let past = format!("the model's contributors approve at most {approved} rows for each owner");
    Kind::OverLimit.unless(job.is_none() || quota <= approved, past)?;
    if quota > 0 {
        set_quota(&mut session, id, owner, quota).await?;
    } else {
        sql!("UPDATE grants SET quota = 0 WHERE model = $1 AND owner = $2", id, owner).run(&mut session).await?;
    }
    session.commit().await
}

async fn set_quota(session: &mut DbSession, id: ModelId, owner: Fingerprint, quota: u32) -> Result<()> {
    sql!(
        "INSERT INTO grants (model, owner, quota, used) VALUES ($1, $2, $3, 0) ON CONFLICT (model, owner) DO UPDATE SET quota = $3",
        id,
        owner,
        i64::from(quota),
    )
    .run(session)
    .await
    .map(drop)
}

/// Fails unless `owner` may ask about so many more rows.
pub fn require_quota(model: &ModelSummary, owner: Fingerprint, rows: usize) -> Result<()> {
    let grant = model.grants.iter().find(|grant| grant.owner == owner);
    Ok(grant
        .ok_or_else(|| Kind::Forbidden.because("you have no grant for this model. Ask its publisher"))?
        .require(rows)?)
}

pub async fn charge(context: &ServiceContext, id: ModelId, owner: Fingerprint, rows: usize) -> Result<()> {
    let mut session = context.database.write().await?;
    require_quota(&summary(&mut session, id, owner).await?, owner, rows)?;
    sql!("UPDATE grants SET used = used + $3 WHERE model = $1 AND owner = $2", id, owner, rows)
        .run(&mut session)
        .await?;
    session.commit().await
}

pub async fn withdraw(context: &ServiceContext, id: ModelId, caller: Fingerprint) -> Result<()> {
    let mut session = context.database.write().await?;
    let may =
        summary(&mut session, id, caller).await?.publisher == caller || contributed(&mut session, id, caller).await?;
    Kind::Forbidden.unless(may, "only its publisher or a contributor can withdraw a model")?;
    sql!("DELETE FROM grants WHERE model = $1", id).run(&mut session).await?;
    sql!("DELETE FROM model_contributors WHERE model = $1", id).run(&mut session).await?;
    sql!("DELETE FROM models WHERE id = $1", id).run(&mut session).await?;
    tracing::info!(model = %id, by = %caller, "model withdrawn");
    session.commit().await?;
    context.database.scrub().await
}
