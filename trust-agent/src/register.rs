//! The register of owners, and the cloud that the trust agent works with.

use protocol::{
    Fingerprint, Kind, Owner, Profile, PublicKeys, Signed, Standing,
    audit::Event,
    limits, now,
    owner::{Directory, KeyChain},
};
use serde::Serialize;
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, OwnFact},
    sql,
    sql::Json,
};

use crate::audit;

/// An owner as the administrator sees it.
#[derive(Clone, Debug, Serialize)]
pub struct Registration {
    /// Its fingerprint.
    pub id: Fingerprint,
    /// Its name.
    pub organisation: String,
    /// How to reach it.
    pub contact: String,
    /// The decision so far.
    pub standing: Standing,
    /// When it applied, in seconds since 1970.
    pub registered_at: i64,
}

/// Adds a pending owner. While it is pending, a profile that the key's holder signed replaces the one before.
pub async fn apply(
    context: &ServiceContext,
    keys: PublicKeys,
    profile: &Profile,
    proof: Option<&Signed<Profile>>,
) -> Result<Standing> {
    profile.check()?;
    let id = keys.fingerprint();
    let mut session = context.database.write().await?;
    let known = sql!("SELECT standing FROM owners WHERE id = $1", id).optional(&mut session).await?;
    if known.is_none() {
        let pending: usize = sql!("SELECT COUNT(*) FROM owners WHERE standing = 'pending'").one(&mut session).await?;
        Kind::OverLimit.unless(pending < limits::PENDING_OWNERS, "too many registrations await the administrator")?;
        sql!(
            "INSERT INTO owners (id, organisation, contact, standing, key_chain, registered_at)
             VALUES ($1, $2, $3, 'pending', $4, $5)",
            id,
            profile.organisation,
            profile.contact,
            Json(KeyChain { first: keys, successions: Vec::new() }),
            now(),
        )
        .run(&mut session)
        .await?;
    }
    // The signed profile is stored as the administrator's evidence of who claimed the name.
    if let Some(proof) = proof {
        sql!(
            "UPDATE owners SET organisation = $2, contact = $3, signed_profile = $4 WHERE id = $1 AND standing = 'pending'",
            id,
            profile.organisation,
            profile.contact,
            proof,
        )
        .run(&mut session)
        .await?;
    }
    session.commit().await?;
    Ok(known.unwrap_or(Standing::Pending))
}

pub async fn find(session: &mut DbSession, id: Fingerprint) -> Result<Option<Owner>> {
    let row = sql!("SELECT organisation, standing, key_chain FROM owners WHERE id = $1", id).optional(session).await?;
    let owner = row.map(|(organisation, standing, Json(keys))| Owner { organisation, standing, keys });
    Kind::Damaged
        .unless(owner.as_ref().is_none_or(|owner| owner.id() == id), format!("the keys of {id} are damaged"))?;
    Ok(owner)
}

pub async fn require(session: &mut DbSession, id: Fingerprint) -> Result<Owner> {
    Ok(find(session, id).await?.ok_or_else(|| Kind::NotFound.because(format!("no owner is registered as {id}")))?)
}

/// Those of `ids` that are registered.
pub async fn directory(session: &mut DbSession, ids: &[Fingerprint]) -> Result<Directory> {
    Kind::OverLimit
        .unless(ids.len() <= limits::MEMBERS + 1, format!("a study has at most {} members", limits::MEMBERS))?;
    let mut owners = Vec::new();
    for &id in ids {
        owners.extend(find(session, id).await?);
    }
    Ok(Directory::new(owners)?)
}

pub async fn all(context: &ServiceContext) -> Result<Vec<Registration>> {
    let rows = sql!("SELECT id, organisation, contact, standing, registered_at FROM owners ORDER BY registered_at, id");
    let registration = |(id, organisation, contact, standing, registered_at)| Registration {
        id,
        organisation,
        contact,
        standing,
        registered_at,
    };
    Ok(rows.all(&mut context.database.read()).await?.into_iter().map(registration).collect())
}

/// Returns the owner's name. A pending owner can change it, so a decision holds only for the one that was `shown`.
pub async fn set_standing(
    context: &ServiceContext,
    id: Fingerprint,
    standing: Standing,
    shown: Option<&str>,
) -> Result<String> {
    use Standing::{Active, Pending, Rejected, Suspended};
    let mut session = context.database.write().await?;
    let owner = require(&mut session, id).await?;
    let renamed = format!("{owner} had another name when this page was loaded. Confirm the new one first");
    Kind::Conflict.unless(shown.is_none_or(|shown| shown == owner.organisation), renamed)?;
    match (owner.standing, standing) {
        (old, new) if old == new => return Ok(owner.organisation),
        (_, Active) | (Pending, Rejected) | (Active, Suspended) => {}
        (old, new) => Err(Kind::Conflict.because(format!(
            "{owner} is {old}, and so cannot become {new}. Reject a pending owner; suspend an active one"
        )))?,
    }
    sql!("UPDATE owners SET standing = $2 WHERE id = $1", id, standing).run(&mut session).await?;
    audit::append(&mut session, Event::StandingSet { owner: id, standing }, &[id]).await?;
    let (contact, registered_at) =
        sql!("SELECT contact, registered_at FROM owners WHERE id = $1", id).one(&mut session).await?;
    let entry = OwnFact::Registered { owner: Owner { standing, ..owner.clone() }, contact, registered_at };
    facts::record_own(context, &mut session, &entry).await?;
    session.commit().await.map(|()| owner.organisation)
}

/// Takes a chain that continues the registered one, signed by its newest key.
pub async fn rotate(context: &ServiceContext, id: Fingerprint, signed: &Signed<KeyChain>) -> Result<()> {
    let chain = signed.by(signed.claimed().current().fingerprint())?;
    chain.check()?;
    Kind::BadSignature.unless(chain.first.fingerprint() == id, "the keys are those of another owner")?;
    let mut session = context.database.write().await?;
    let owner = require(&mut session, id).await?;
    let forked = "the registered keys are not in this key file. If you did not rotate them elsewhere, somebody else \
                  has your old key: have the administrator suspend you at once";
    Kind::Conflict.unless(chain.continues(&owner.keys), forked)?;
    owner.require_active()?;
    if store_keys(&mut session, chain).await? {
        facts::record_own(context, &mut session, &OwnFact::Rotated(chain.clone())).await?;
    }
    session.commit().await
}

/// Puts back a decision that a restore has undone, and the owner's whole entry if that is lost too.
pub async fn take_back_decision(
    session: &mut DbSession,
    entry: &Owner,
    contact: &str,
    registered_at: i64,
) -> Result<()> {
    let (id, standing) = (entry.id(), entry.standing);
    let changed = sql!(
        "INSERT INTO owners (id, organisation, contact, standing, key_chain, registered_at)
         VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (id) DO UPDATE SET organisation = $2, contact = $3, standing = $4 WHERE owners.standing <> $4",
        id,
        entry.organisation,
        contact,
        standing,
        Json(&entry.keys),
        registered_at,
    );
    if changed.run(session).await? == 1 {
        audit::append(session, Event::StandingSet { owner: id, standing }, &[id]).await?;
    }
    Ok(())
}

/// Stores a checked chain, unless the registered one already goes as far.
pub async fn store_keys(session: &mut DbSession, chain: &KeyChain) -> Result<bool> {
    let id = chain.first.fingerprint();
    if require(session, id).await?.keys.continues(chain) {
        return Ok(false);
    }
    sql!("UPDATE owners SET key_chain = $2 WHERE id = $1", id, Json(chain)).run(session).await?;
    audit::append(session, Event::KeyRotated { owner: id, key: chain.current().fingerprint() }, &[id]).await?;
    Ok(true)
}

pub async fn trusted_cloud(session: &mut DbSession) -> Result<Option<Fingerprint>> {
    sql!("SELECT value FROM settings WHERE name = 'cloud'").optional(session).await
}

pub async fn trust_cloud(context: &ServiceContext, cloud: Fingerprint) -> Result<()> {
    let mut session = context.database.write().await?;
    let taken = cloud == context.fingerprint()
        || find(&mut session, cloud).await?.is_some_and(|o| o.standing == Standing::Active);
    Kind::Conflict
        .unless(!taken, "that key is an owner's or this service's. Give the one from `blindprop-cloud init`")?;
    if trusted_cloud(&mut session).await? != Some(cloud) {
        sql!(
            "INSERT INTO settings (name, value) VALUES ('cloud', $1) ON CONFLICT (name) DO UPDATE SET value = $1",
            cloud
        )
        .run(&mut session)
        .await?;
        audit::append(&mut session, Event::CloudTrusted { cloud }, &[]).await?;
    }
    session.commit().await
}
