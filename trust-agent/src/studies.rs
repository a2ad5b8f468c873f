//! The trust agent's own record of each study's members. It learns them from members, never from the cloud.

use protocol::{
    Fingerprint, JobId, Kind, Owner, Problem, Signed, StudyId,
    audit::Event,
    limits, now,
    study::{Charter, Membership, StudyRecord},
};
use service::{DbSession, Result, ServiceContext, membership, run_blocking, sql};

use crate::{audit, register};

/// The error is the same whether the study is missing or somebody else's.
fn unknown(study: StudyId) -> Problem {
    Kind::NotFound.because(format!("it knows of no study {study} with that member"))
}

/// Fails unless `owner` was invited, though it may have departed since. Returns the study's creator.
pub async fn require_invited(session: &mut DbSession, study: StudyId, owner: Fingerprint) -> Result<Fingerprint> {
    let creator = sql!(
        "SELECT s.creator FROM studies s JOIN members m ON m.study = s.id WHERE s.id = $1 AND m.owner = $2",
        study,
        owner
    );
    Ok(creator.optional(session).await?.ok_or_else(|| unknown(study))?)
}

pub async fn creator(session: &mut DbSession, study: StudyId) -> Result<Fingerprint> {
    Ok(sql!("SELECT creator FROM studies WHERE id = $1", study)
        .optional(session)
        .await?
        .ok_or_else(|| unknown(study))?)
}

async fn require_own_servers(context: &ServiceContext, session: &mut DbSession, charter: &Charter) -> Result<()> {
    let cloud = register::trusted_cloud(session).await?;
    let cloud = cloud.ok_or_else(|| Kind::NotReady.because("it works with no cloud yet. Ask its administrator"))?;
    Ok(charter.require_servers(context.fingerprint(), cloud)?)
}

/// What a job's study must be for its admission: meant for these servers, not ended, and still the proposer's.
pub async fn require_fit_for_job(
    context: &ServiceContext,
    session: &mut DbSession,
    charter: &Signed<Charter>,
    proposer: Fingerprint,
) -> Result<()> {
    require_own_servers(context, session, charter.claimed()).await?;
    membership::require_taking_part(session, charter.id(), proposer).await
}

/// Fails if the job's study has ended, or `owner` has departed from it.
pub async fn require_in_study_of(session: &mut DbSession, job: JobId, owner: Fingerprint) -> Result<()> {
    let studies =
        sql!("SELECT DISTINCT k.study FROM job_uploads j JOIN upload_keys k ON k.id = j.upload WHERE j.job = $1", job);
    for study in studies.all(session).await? {
        membership::require_taking_part(session, study, owner).await?;
    }
    Ok(())
}

/// Verifies a charter and invitations that one of those invited shows, and stores what is new.
pub async fn learn(context: &ServiceContext, study: StudyId, caller: &Owner, shown: Membership) -> Result<()> {
    let (charter, mut session) = (shown.charter.clone(), context.database.read());
    let creator = charter.claimed().creator;
    Kind::BadSignature.unless(charter.id() == study, "the charter is that of another study")?;
    let too_many = format!("a study has at most {} members", limits::MEMBERS);
    Kind::OverLimit.unless(shown.invitations.len() <= limits::MEMBERS, &too_many)?;
    let founder = register::directory(&mut session, &[creator]).await?.get(creator)?.clone();
    founder.require_once_activated()?;
    let invited = run_blocking(move || shown.charter.members(&founder, &shown.invitations)).await??;
    Kind::Forbidden.unless(invited.contains(&caller.id()), "only a member can show a study's invitations")?;
    require_own_servers(context, &mut session, charter.claimed()).await?;

    let mut session = context.database.write().await?;
    let added = sql!("INSERT INTO studies (id, creator) VALUES ($1, $2) ON CONFLICT DO NOTHING", study, creator);
    if added.run(&mut session).await? == 1 {
        let created: usize = sql!("SELECT COUNT(*) FROM studies WHERE creator = $1", creator).one(&mut session).await?;
        Kind::OverLimit
            .unless(created <= limits::STUDIES, format!("an owner creates at most {} studies", limits::STUDIES))?;
        membership::record_end(&mut session, &charter).await?;
        bind_pseudonym_key(&mut session, &charter).await?;
    }
    // A creator who has left invites nobody.
    membership::require_not_departed(&mut session, study, creator).await?;
    for member in invited {
        sql!("INSERT INTO members (study, owner) VALUES ($1, $2) ON CONFLICT DO NOTHING", study, member)
            .run(&mut session)
            .await?;
    }
    let members: usize = sql!("SELECT COUNT(*) FROM members WHERE study = $1", study).one(&mut session).await?;
    Kind::OverLimit.unless(members <= limits::MEMBERS, too_many)?;
    session.commit().await
}

/// A key serves the first charter that names it. In a second study, its creator could use it unseen.
async fn bind_pseudonym_key(session: &mut DbSession, signed: &Signed<Charter>) -> Result<()> {
    let Charter { creator, nonce, servers: Some(servers), .. } = signed.claimed() else { return Ok(()) };
    sql!(
        "UPDATE pseudonym_keys SET study = $1 WHERE creator = $2 AND nonce = $3 AND public_key = $4 AND study IS NULL",
        signed.id(),
        creator,
        nonce,
        servers.pseudonym_key.to_string(),
    )
    .run(session)
    .await
    .map(drop)
}

/// What a member may know. One who has departed is told only that.
pub async fn record(session: &mut DbSession, study: StudyId, caller: Fingerprint) -> Result<StudyRecord> {
    require_invited(session, study, caller).await?;
    let departures = sql!("SELECT departure FROM departures WHERE study = $1 ORDER BY owner", study);
    let ids = sql!("SELECT owner, CAST(SUM(ids) AS BIGINT) FROM id_lists WHERE study = $1 GROUP BY owner", study);
    let (departures, ids) = (departures.all(session).await?, ids.all(session).await?.into_iter().collect());
    let mut record = StudyRecord { study, issued_at: now(), departures, ids };
    if membership::has_departed(session, study, caller).await? {
        record.departures.retain(|departure| departure.claimed().member == caller);
        record.ids.clear();
    }
    Ok(record)
}

/// Adds an entry to the audit log that the study's present members can read.
pub async fn log(session: &mut DbSession, study: StudyId, event: Event) -> Result<()> {
    let present = sql!(
        "SELECT owner FROM members WHERE study = $1 AND owner NOT IN (SELECT owner FROM departures WHERE study = $1)",
        study
    );
    let readers = present.all(session).await?;
    // An entry without readers would be for every owner.
    if readers.is_empty() { Ok(()) } else { audit::append(session, event, &readers).await }
}
