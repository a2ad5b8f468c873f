//! Studies and their members.

use protocol::{
    Fingerprint, JobId, Kind, Owner, Problem, Signed, StudyId, StudySummary, limits,
    study::{Charter, Membership, StudyView},
};
use service::{DbSession, Result, facts, membership, run_blocking, sql};

use crate::{owners, state::Cloud};

/// The error is the same whether the study is missing or somebody else's.
fn unknown(study: StudyId) -> Problem {
    Kind::NotFound.because(format!("you are not a member of a study {study}"))
}

/// Fails unless `owner` was invited, though it may have departed since.
pub async fn require_invited(session: &mut DbSession, study: StudyId, owner: Fingerprint) -> Result<()> {
    let member = sql!("SELECT 1 FROM members WHERE study = $1 AND owner = $2", study, owner).exists(session).await?;
    if member { Ok(()) } else { Err(unknown(study).into()) }
}

pub async fn require_member(session: &mut DbSession, study: StudyId, owner: Fingerprint) -> Result<()> {
    require_invited(session, study, owner).await?;
    membership::require_not_departed(session, study, owner).await
}

/// The study of a job that exists.
pub async fn of_job(session: &mut DbSession, job: JobId) -> Result<StudyId> {
    sql!("SELECT study FROM jobs WHERE id = $1", job).one(session).await
}

/// Fails if the job's study has ended, or `owner` has departed from it.
pub async fn require_in_study_of(session: &mut DbSession, job: JobId, owner: Fingerprint) -> Result<()> {
    let study = of_job(session, job).await?;
    membership::require_taking_part(session, study, owner).await
}

pub async fn charter(session: &mut DbSession, study: StudyId) -> Result<Signed<Charter>> {
    let charter: Option<Signed<Charter>> =
        sql!("SELECT charter FROM studies WHERE id = $1", study).optional(session).await?;
    let charter = charter.ok_or_else(|| unknown(study))?;
    Kind::Damaged.unless(charter.id() == study, "the study's stored charter is damaged")?;
    Ok(charter)
}

pub async fn membership(session: &mut DbSession, study: StudyId) -> Result<Membership> {
    let invitations =
        sql!("SELECT invitation FROM members WHERE study = $1 ORDER BY place", study).all(session).await?;
    Ok(Membership { charter: charter(session, study).await?, invitations })
}

pub async fn view(session: &mut DbSession, study: StudyId) -> Result<StudyView> {
    // One query reads all uploads, so a replacement is never seen half done. Invitations are read afterwards and are
    // never deleted, so they include every upload's owner.
    let rows: Vec<(_, Option<Vec<u8>>)> =
        sql!("SELECT manifest, aes_key FROM uploads WHERE study = $1 AND manifest IS NOT NULL ORDER BY place", study)
            .all(session)
            .await?;
    let lost = sql!(
        "SELECT id FROM lost_uploads JOIN uploads ON id = upload
         WHERE study = $1 AND manifest IS NOT NULL AND aes_key IS NOT NULL ORDER BY place",
        study
    );
    let (lost, membership) = (lost.all(session).await?, membership(session, study).await?);
    let mut view = StudyView { membership, uploads: Vec::new(), withdrawn: Vec::new(), lost };
    for (manifest, key) in rows {
        if key.is_some() { &mut view.uploads } else { &mut view.withdrawn }.push(manifest);
    }
    Ok(view)
}

pub async fn of_member(session: &mut DbSession, owner: Fingerprint) -> Result<Vec<StudySummary>> {
    let rows = sql!(
        "SELECT s.id, s.name, s.creator FROM studies s JOIN members m ON m.study = s.id
         WHERE m.owner = $1 AND s.id NOT IN (SELECT study FROM departures WHERE owner = $1) ORDER BY s.place",
        owner,
    );
    Ok(rows.all(session).await?.into_iter().map(|(id, name, creator)| StudySummary { id, name, creator }).collect())
}

/// Creates the study if it is new, and adds those invited who are not members yet.
pub async fn admit(cloud: &Cloud, study: StudyId, creator: Owner, membership: Membership) -> Result<()> {
    let Membership { charter, invitations } = &membership;
    Kind::Forbidden.unless(charter.claimed().creator == creator.id(), "only the study's creator can invite members")?;
    Kind::BadSignature.unless(charter.id() == study, "the charter is that of another study")?;
    charter.claimed().require_servers(cloud.trust_agent.key(), cloud.context.fingerprint())?;
    let too_many = format!("a study has at most {} members", limits::MEMBERS);
    Kind::OverLimit.unless(invitations.len() <= limits::MEMBERS, &too_many)?;
    charter.claimed().schema.layout().check().map_err(|cause| Kind::OverLimit.because(cause.to_string()))?;
    let checked = membership.clone();
    let invited = run_blocking(move || checked.charter.members(&creator, &checked.invitations)).await??;
    let directory = owners::look_up(cloud, invited.clone()).await?;
    invited.iter().try_for_each(|&member| directory.get(member)?.require_active())?;

    let mut session = cloud.context.database.write().await?;
    if !sql!("SELECT 1 FROM studies WHERE id = $1", study).exists(&mut session).await? {
        Kind::Malformed.unless(invited.contains(&charter.claimed().creator), "the creator must be a member")?;
        create(&mut session, charter).await?;
    }
    for &member in invited.iter().chain([&charter.claimed().creator]) {
        membership::require_taking_part(&mut session, study, member).await?;
    }
    let mut members: usize = sql!("SELECT COUNT(*) FROM members WHERE study = $1", study).one(&mut session).await?;
    for invitation in invitations {
        let added = sql!(
            "INSERT INTO members (study, owner, place, invitation) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            study,
            invitation.claimed().member,
            members,
            invitation,
        );
        members += added.run(&mut session).await? as usize;
    }
    Kind::OverLimit.unless(members <= limits::MEMBERS, too_many)?;
    session.after_commit(move || tracing::info!(%study, members, "members admitted"));
    facts::record_change(&mut session).await?;
    session.commit().await
}

async fn create(session: &mut DbSession, charter: &Signed<Charter>) -> Result<()> {
    let Charter { creator, name, servers, .. } = charter.claimed();
    Kind::Malformed.unless(servers.is_some(), "a new study's charter must name its servers. Upgrade Blindprop")?;
    let names: Vec<String> = sql!("SELECT name FROM studies WHERE creator = $1", creator).all(session).await?;
    Kind::Conflict
        .unless(!names.contains(name), format!("you already have a study named {name:?}. Choose another name"))?;
    Kind::OverLimit
        .unless(names.len() < limits::STUDIES, format!("an owner creates at most {} studies", limits::STUDIES))?;
    sql!(
        "INSERT INTO studies (id, place, creator, name, charter)
         VALUES ($1, (SELECT COALESCE(MAX(place), 0) + 1 FROM studies), $2, $3, $4)",
        charter.id(),
        creator,
        name,
        charter,
    )
    .run(session)
    .await?;
    membership::record_end(session, charter).await
}
