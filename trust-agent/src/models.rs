//! The trust agent's own record of models under a name.

use protocol::{
    Fingerprint, JobId, Kind, ModelId,
    model::{ModelView, Offering},
};
use service::{
    DbSession, Result,
    models::{Version, grants, offers},
    sql,
};

use crate::register;

/// Those whose uploads a job used.
pub async fn contributors(session: &mut DbSession, job: Option<JobId>) -> Result<Vec<Fingerprint>> {
    let Some(job) = job else { return Ok(Vec::new()) };
    sql!("SELECT DISTINCT k.owner FROM job_uploads j JOIN upload_keys k ON k.id = j.upload WHERE j.job = $1", job)
        .all(session)
        .await
}

/// Takes over a model that release 0.2.0 published at the cloud alone.
///
/// The offer and the consents are signed. The grants and counts are the cloud's word, by which it gains nothing: it
/// has these weights.
pub async fn inherit(session: &mut DbSession, id: ModelId, view: ModelView) -> Result<()> {
    let offering = Offering { offer: view.offer, audience: None };
    let offer = register::require(session, offering.offer.claimed().publisher).await?.once_signed(&offering.offer)?;
    Kind::Forbidden.unless(offer.version == 0, "this model's publisher must offer it here itself")?;
    let contributors = contributors(session, offer.job).await?;
    if !offers::record(session, id, &offering, &contributors).await? {
        return Ok(());
    }
    let version = Version::load(session, id).await?;
    for signed in &view.consents {
        let owner = register::require(session, signed.claimed().owner).await?;
        owner.once_signed(signed)?;
        offers::record_consent(session, &version, owner.id(), signed).await?;
    }
    for grant in view.summary.grants {
        grants::add(session, offer, grant).await?;
    }
    Ok(())
}
