//! What an owner may see of a model.

use protocol::{
    Fingerprint, Kind, ModelId,
    model::{ModelSummary, ModelView},
};

use super::{Version, grants, version::unknown};
use crate::{error::Result, session::DbSession, sql};

/// A version that `caller` publishes, contributed to or may use. Others see one only once it is approved.
pub async fn visible(session: &mut DbSession, id: ModelId, caller: Fingerprint) -> Result<Version> {
    let version = Version::load(session, id).await?;
    let is_visible = version.is_governed_by(caller)
        || (version.is_approved() && grants::of_version(session, &version, caller).await?.quota > 0);
    Ok(Some(version).filter(|_| is_visible).ok_or_else(|| unknown(id))?)
}

/// A version, for its publisher alone.
pub async fn own(session: &mut DbSession, id: ModelId, caller: Fingerprint) -> Result<Version> {
    let version = visible(session, id, caller).await?;
    Kind::Forbidden.unless(version.offer().publisher == caller, "only the model's publisher may do this")?;
    Ok(version)
}

/// A version as `caller` may see it.
pub async fn view(session: &mut DbSession, id: ModelId, caller: Fingerprint) -> Result<ModelView> {
    let version = visible(session, id, caller).await?;
    let governs = version.is_governed_by(caller);
    let mut owners = if governs { grants::holders(session, &version).await? } else { Vec::new() };
    owners.extend(Some(caller).filter(|caller| !owners.contains(caller)));
    let mut grants = Vec::new();
    for owner in owners {
        grants.extend(Some(grants::of_version(session, &version, owner).await?).filter(|grant| grant.quota > 0));
    }
    let offer = version.offer();
    let summary = ModelSummary {
        id,
        name: offer.name.clone(),
        publisher: offer.publisher,
        version: offer.version,
        kept_job: offer.kept_job(),
        live: version.is_live,
        awaiting: version.awaiting(),
        grants,
    };
    let consents = version.contributors.into_iter().filter_map(|(_, consent)| consent).collect();
    Ok(ModelView { offer: version.signed, consents, audience: version.audience.filter(|_| governs), summary })
}

/// The versions that concern `caller` and that no other has replaced, oldest first.
pub async fn list(session: &mut DbSession, caller: Fingerprint) -> Result<Vec<ModelSummary>> {
    let ids = sql!(
        "SELECT id FROM offers o
         WHERE (publisher = $1
                OR id IN (SELECT model FROM offer_contributors WHERE owner = $1)
                OR kept_job IN (SELECT job FROM recipients WHERE owner = $1)
                OR (publisher, name) IN (SELECT publisher, name FROM name_grants WHERE owner = $1 AND quota > 0))
           AND NOT EXISTS (SELECT 1 FROM offers later WHERE later.publisher = o.publisher AND later.name = o.name
                           AND later.place > o.place AND later.live_at IS NOT NULL)
         ORDER BY place",
        caller,
    );
    let mut models = Vec::new();
    for id in ids.all(session).await? {
        match view(session, id, caller).await {
            Err(hidden) if hidden.0.kind == Kind::NotFound => {}
            view => models.push(view?.summary),
        }
    }
    Ok(models)
}
