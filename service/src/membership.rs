//! Who has departed from a study, and when it ends. Each service records and enforces both for itself.

use protocol::{
    Fingerprint, Kind, Signed, StudyId, now,
    owner::KeyChain,
    study::{Charter, Departure},
};

use crate::{
    error::Result,
    facts::{self, Fact},
    session::DbSession,
    sql,
};

/// Whether `owner` has left the study or was removed.
pub async fn has_departed(session: &mut DbSession, study: StudyId, owner: Fingerprint) -> Result<bool> {
    sql!("SELECT 1 FROM departures WHERE study = $1 AND owner = $2", study, owner).exists(session).await
}

/// Fails if `owner` has departed.
pub async fn require_not_departed(session: &mut DbSession, study: StudyId, owner: Fingerprint) -> Result<()> {
    let detail = format!("{owner} has left study {study:.8} or was removed from it, and that is final");
    Ok(Kind::Forbidden.unless(!has_departed(session, study, owner).await?, detail)?)
}

/// Fails if `owner` has departed, or from the moment that the study ends, even if its data is not destroyed yet.
pub async fn require_taking_part(session: &mut DbSession, study: StudyId, owner: Fingerprint) -> Result<()> {
    require_not_departed(session, study, owner).await?;
    let ended = sql!("SELECT 1 FROM study_ends WHERE study = $1 AND ends_at <= $2", study, now());
    Ok(Kind::Gone.unless(!ended.exists(session).await?, format!("study {study:.8} has ended"))?)
}

/// Stores a departure that was checked against the keys of its `signer`. Returns whether it is new.
pub async fn record_departure(session: &mut DbSession, signed: &Signed<Departure>, signer: &KeyChain) -> Result<bool> {
    let Departure { study, member, by } = *signed.claimed();
    if by != member {
        require_not_departed(session, study, by).await?;
    }
    let added = sql!(
        "INSERT INTO departures (study, owner, departure) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        study,
        member,
        signed,
    );
    let is_new = added.run(session).await? == 1;
    if is_new {
        facts::record(session, &Fact::Departed(signed.clone().into(), Some(signer.clone().into()))).await?;
    }
    Ok(is_new)
}

/// Stores a new study's end, if it has one.
pub async fn record_end(session: &mut DbSession, charter: &Signed<Charter>) -> Result<()> {
    if let Some(ends_at) = charter.claimed().ends_at {
        sql!("INSERT INTO study_ends (study, ends_at, destroyed) VALUES ($1, $2, 0)", charter.id(), ends_at)
            .run(session)
            .await?;
    }
    Ok(())
}

/// The studies that have ended, and whose keys or data are still here.
pub async fn due(session: &mut DbSession) -> Result<Vec<StudyId>> {
    sql!("SELECT study FROM study_ends WHERE destroyed = 0 AND ends_at <= $1", now()).all(session).await
}

/// Notes that this transaction destroys what an ended study had. Returns false if another process has done so.
pub async fn mark_destroyed(session: &mut DbSession, study: StudyId) -> Result<bool> {
    Ok(sql!("UPDATE study_ends SET destroyed = 1 WHERE study = $1 AND destroyed = 0", study).run(session).await? == 1)
}
