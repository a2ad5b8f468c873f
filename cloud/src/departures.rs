//! Deleting a member's data when it departs, and all of a study's when it ends.

use protocol::{JobId, JobState, Kind, Owner, Signed, StudyId, owner::KeyChain, study::Departure};
use service::{DbSession, Result, ServiceContext, membership, sql};

use crate::{jobs, studies, uploads};

/// Checks and carries out a departure that `caller` has signed.
pub async fn depart(context: &ServiceContext, caller: &Owner, signed: &Signed<Departure>) -> Result<()> {
    let Departure { study, member, .. } = *signed.claimed();
    let mut session = context.database.write().await?;
    studies::require_invited(&mut session, study, caller.id()).await?;
    signed.check_new(caller, studies::charter(&mut session, study).await?.claimed().creator)?;
    let invited = sql!("SELECT 1 FROM members WHERE study = $1 AND owner = $2", study, member);
    Kind::NotFound.unless(invited.exists(&mut session).await?, format!("{member} is not a member of the study"))?;
    carry_out(&mut session, signed, &caller.keys).await?;
    session.commit().await?;
    context.database.scrub().await
}

/// Checks and carries out a departure that the trust agent has passed on with the keys of its signer.
pub async fn depart_as_heard(session: &mut DbSession, signed: &Signed<Departure>, signer: &KeyChain) -> Result<()> {
    signer.check()?;
    signed.check_by_keys(signer, studies::charter(session, signed.claimed().study).await?.claimed().creator)?;
    carry_out(session, signed, signer).await
}

/// Records a checked departure, withdraws the member's uploads, and cancels the open jobs that it proposed.
async fn carry_out(session: &mut DbSession, signed: &Signed<Departure>, signer: &KeyChain) -> Result<()> {
    let Departure { study, member, .. } = *signed.claimed();
    if !membership::record_departure(session, signed, signer).await? {
        return Ok(());
    }
    let affected = sql!(
        "SELECT id FROM jobs WHERE study = $1 AND (proposer = $2 OR id IN
             (SELECT j.job FROM job_uploads j JOIN uploads u ON u.id = j.upload WHERE u.study = $1 AND u.owner = $2))",
        study,
        member,
    );
    let reason = format!("the member {member} is no longer in the study");
    for job in affected.all(session).await? {
        jobs::end(session, job, JobState::Cancelled, Some(&reason)).await?;
    }
    let own = sql!("SELECT id FROM uploads WHERE study = $1 AND owner = $2", study, member);
    for upload in own.all(session).await? {
        uploads::destroy_with_models(session, upload).await?;
    }
    session.after_commit(move || tracing::info!(%study, %member, "member departed"));
    Ok(())
}

/// Deletes the uploads, results and kept models of each study that has ended. The signed statements stay.
pub async fn end_studies(context: &ServiceContext) -> Result<()> {
    for study in membership::due(&mut context.database.read()).await? {
        end_study(context, study).await?;
    }
    Ok(())
}

async fn end_study(context: &ServiceContext, study: StudyId) -> Result<()> {
    let mut session = context.database.write().await?;
    if !membership::mark_destroyed(&mut session, study).await? {
        return Ok(());
    }
    for job in sql!("SELECT id FROM jobs WHERE study = $1", study).all::<JobId>(&mut session).await? {
        jobs::end(&mut session, job, JobState::Cancelled, Some("the study has ended")).await?;
        sql!("UPDATE job_details SET share = NULL, joined = NULL, noisy_overlaps = NULL WHERE job = $1", job)
            .run(&mut session)
            .await?;
    }
    for upload in sql!("SELECT id FROM uploads WHERE study = $1", study).all(&mut session).await? {
        uploads::destroy_with_models(&mut session, upload).await?;
    }
    sql!("DELETE FROM overlap_counts WHERE study = $1", study).run(&mut session).await?;
    session.after_commit(move || tracing::info!(%study, "study ended"));
    session.commit().await?;
    context.database.scrub().await
}
