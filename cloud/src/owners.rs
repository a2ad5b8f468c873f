//! Who is calling. The cloud has no register: it asks the trust agent, and caches the answer for a short time.

use std::time::Instant;

use protocol::{Fingerprint, Kind, Owner, Signed, owner::Directory, service::Token};
use service::{Result, bearer, extractor};

use crate::{notes, state::Cloud};

/// The trust agent's entries for those of `ids` that are registered.
pub async fn look_up(cloud: &Cloud, ids: Vec<Fingerprint>) -> Result<Directory> {
    // After a restore of either service, neither the register nor this database can be relied on before this.
    notes::catch_up(cloud).await?;
    let asked = Instant::now();
    let directory = cloud.call_trust_agent(move |trust_agent| trust_agent.look_up(&ids)).await?.map_err(|cause| {
        tracing::warn!(%cause, "cannot read the register");
        notes::kind_for_owners(&cause).because(format!("it cannot check owners with the trust agent: {cause}"))
    })?;
    cloud.active_owners.update(asked, &directory);
    Ok(directory)
}

/// An active owner.
pub struct Caller(pub Owner);

extractor!(Caller, |cloud: Cloud, request| Self(
    active_signer(&cloud, &bearer(&request, cloud.context.fingerprint())?).await?
));

/// The owner whose current key signed `token`, if that owner is active.
pub async fn active_signer(cloud: &Cloud, token: &Signed<Token>) -> Result<Owner> {
    let id = token.claimed().sub;
    let owner = match cloud.active_owners.get(id, token.signer()).filter(|_| notes::is_caught_up(cloud)) {
        Some(owner) => owner,
        None => (look_up(cloud, vec![id]).await?.get(id).cloned()).map_err(|_| {
            Kind::Unauthenticated.because(format!(
                "the key {id} is not registered. Register first, or for a device ask its owner for a new credential"
            ))
        })?,
    };
    token.check_signer(&owner)?;
    Ok(owner.require_active().map(|()| owner)?)
}

/// Fails unless this owner is active.
pub async fn require_active(cloud: &Cloud, id: Fingerprint) -> Result<()> {
    if !cloud.active_owners.has(id) || !notes::is_caught_up(cloud) {
        look_up(cloud, vec![id]).await?.get(id)?.require_active()?;
    }
    Ok(())
}
