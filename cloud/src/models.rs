//! What only the cloud does for models under a name: it holds the weights of published ones.

use actix_web::web::Bytes;
use backprop::predict::Published;
use protocol::{Fingerprint, JobId, Kind, ModelId, Signed, limits::REPLACED_MODEL_SECONDS, model::Offer};
use service::{
    DbSession, Result, ServiceContext,
    models::{Version, removal, views},
    run_blocking, sql,
};

use crate::state::Cloud;

const WEIGHTS: &str = "weights of a published model";

/// Those whose uploads a job used.
pub async fn contributors(session: &mut DbSession, job: Option<JobId>) -> Result<Vec<Fingerprint>> {
    let Some(job) = job else { return Ok(Vec::new()) };
    sql!("SELECT owner FROM recipients WHERE job = $1 AND contributes = 1", job).all(session).await
}

/// Takes the weights of a model to which every contributor has consented. It then replaces its earlier versions.
pub async fn store(context: &ServiceContext, offer: Signed<Offer>, salted: Bytes) -> Result<()> {
    let (id, wrapped) = (offer.id(), context.cipher.wrap(WEIGHTS, &[&offer.id().0], &salted));
    run_blocking(move || offer.claimed().model(&salted).map(drop)).await??;
    let mut session = context.database.write().await?;
    let is_approved = Version::load(&mut session, id).await?.is_approved();
    Kind::NotApproved.unless(is_approved, "a contributor to the model has not approved")?;
    let store = "UPDATE offers SET weights = $2, live_at = COALESCE(live_at, $3) WHERE id = $1";
    sql!(store, id, wrapped, protocol::now()).run(&mut session).await?;
    session.after_commit(move || tracing::info!(model = %id, "model published"));
    service::facts::record_change(&mut session).await?;
    session.commit().await
}

pub async fn load(context: &ServiceContext, offer: Signed<Offer>) -> Result<Published> {
    let row = sql!("SELECT weights FROM offers WHERE id = $1 AND weights IS NOT NULL", offer.id());
    let waiting = || {
        Kind::NotReady.because("the model has no weights yet. Its publisher sends them once all contributors approve")
    };
    let wrapped: Vec<u8> = row.optional(&mut context.database.read()).await?.ok_or_else(waiting)?;
    let salted = context.cipher.open(WEIGHTS, &[&offer.id().0], &wrapped)?;
    Ok(run_blocking(move || offer.claimed().model(&salted)).await??)
}

/// Tells the trust agent of a model that release 0.2.0 published here alone, if it is one and that is still to do.
pub async fn hand_over(cloud: &Cloud, id: ModelId) -> Result<()> {
    let (database, mut session) = (&cloud.context.database, cloud.context.database.read());
    let publisher = sql!("SELECT publisher FROM offers JOIN inherited_offers ON model = id WHERE id = $1", id);
    let Some(publisher) = publisher.optional(&mut session).await? else { return Ok(()) };
    let view = views::view(&mut session, id, publisher).await?;
    let handed = cloud.call_trust_agent(move |agent| agent.put::<()>(&format!("/v1/models/{id}/inherited"), &view));
    handed.await?.map_err(|cause| Kind::Unavailable.because(format!("it cannot hand the model over: {cause}")))?;
    let mut session = database.write().await?;
    sql!("DELETE FROM inherited_offers WHERE model = $1", id).run(&mut session).await?;
    session.commit().await
}

/// Deletes the versions that were replaced long enough ago.
pub async fn expire_replaced(context: &ServiceContext) -> Result<()> {
    let mut session = context.database.write().await?;
    let expired = sql!(
        "SELECT DISTINCT o.id FROM offers o JOIN offers later ON later.publisher = o.publisher AND later.name = o.name
         WHERE later.place > o.place AND later.live_at < $1",
        protocol::now() - REPLACED_MODEL_SECONDS,
    );
    let expired: Vec<ModelId> = expired.all(&mut session).await?;
    removal::delete(&mut session, &expired).await?;
    session.commit().await?;
    if expired.is_empty() { Ok(()) } else { context.database.scrub().await }
}
