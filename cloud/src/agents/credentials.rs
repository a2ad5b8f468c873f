//! The credentials that owners have issued to their devices and collectors.

use elm::enrolment::{Enrolled, Enrolment};
use protocol::{Fingerprint, Kind, Signed, now};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, OwnFact},
    sql,
};

use super::letters::LETTER_SECONDS;

/// The most credentials of one owner, with those that it has revoked lately.
const MAX_CREDENTIALS: usize = 10_000;

/// Enrolling the same credential again changes nothing, so it does not undo a revocation.
pub async fn enrol(
    context: &ServiceContext,
    owner: Fingerprint,
    id: Fingerprint,
    signed: &Signed<Enrolment>,
) -> Result<()> {
    let terms = signed.by(id)?;
    Kind::Forbidden.unless(terms.owner == owner, "this credential names another owner")?;
    Kind::Malformed.unless(terms.is_within_limits(), "a list in this credential is too long")?;
    let mut session = context.database.write().await?;
    sql!("DELETE FROM credentials WHERE owner = $1 AND revoked_at < $2", owner, now() - LETTER_SECONDS)
        .run(&mut session)
        .await?;
    let issued: usize = sql!("SELECT COUNT(*) FROM credentials WHERE owner = $1", owner).one(&mut session).await?;
    let full = format!("you have {MAX_CREDENTIALS} credentials. A revoked one counts for 30 days");
    Kind::OverLimit.unless(issued < MAX_CREDENTIALS, full)?;
    let insert = "INSERT INTO credentials (id, owner, enrolment) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    sql!(insert, id, owner, signed).run(&mut session).await?;
    session.commit().await
}

pub async fn list(context: &ServiceContext, owner: Fingerprint) -> Result<Vec<Enrolled>> {
    let all = sql!("SELECT enrolment, revoked_at FROM credentials WHERE owner = $1", owner);
    let all: Vec<(_, Option<i64>)> = all.all(&mut context.database.read()).await?;
    Ok(all
        .into_iter()
        .map(|(enrolment, revoked_at)| Enrolled { enrolment, is_revoked: revoked_at.is_some() })
        .collect())
}

pub async fn revoke(context: &ServiceContext, owner: Fingerprint, id: Fingerprint) -> Result<()> {
    let mut session = context.database.write().await?;
    let own = sql!("SELECT 1 FROM credentials WHERE id = $1 AND owner = $2", id, owner);
    Kind::NotFound.unless(own.exists(&mut session).await?, "you have no such credential")?;
    if mark_revoked(&mut session, owner, id).await? {
        facts::record_own(context, &mut session, &OwnFact::Revoked { owner, credential: id }).await?;
    }
    session.commit().await
}

/// Returns whether it was valid until now.
pub async fn mark_revoked(session: &mut DbSession, owner: Fingerprint, id: Fingerprint) -> Result<bool> {
    let revoke = "UPDATE credentials SET revoked_at = $3 WHERE id = $1 AND owner = $2 AND revoked_at IS NULL";
    Ok(sql!(revoke, id, owner, now()).run(session).await? > 0)
}

/// The terms of the credential with this key, if there is one.
pub(super) async fn enrolment(context: &ServiceContext, id: Fingerprint) -> Result<Option<Enrolment>> {
    let found = sql!("SELECT enrolment FROM credentials WHERE id = $1", id);
    Ok(found.optional::<Signed<Enrolment>>(&mut context.database.read()).await?.map(|signed| signed.claimed().clone()))
}

pub(super) async fn require_valid(context: &ServiceContext, id: Fingerprint) -> Result<()> {
    let valid = sql!("SELECT 1 FROM credentials WHERE id = $1 AND revoked_at IS NULL", id);
    let is_valid = valid.exists(&mut context.database.read()).await?;
    Ok(Kind::Unauthenticated.unless(is_valid, "this credential was revoked. Ask its owner for a new one")?)
}
