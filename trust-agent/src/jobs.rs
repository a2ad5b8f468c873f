//! Admitting jobs, ending them, and releasing their shares.

use std::sync::Arc;

use actix_web::web::Bytes;
use backprop::Program;
use protocol::{
    Digest, Fingerprint, JobId, JobState, Kind, Owner, Problem,
    audit::Event,
    job::{Admission, AdmissionRequest, Release, SignedJob},
    owner::Directory,
};
use service::{DbSession, Result, ServiceContext, kept, run_blocking, sql};
use twoparty::{Finished, Seed, TrustAgentKeys};

use crate::{audit, register, upload_keys};

/// The label and the column of a stored admission request are both `"dossier"`, as version 1 stored them.
const ADMISSION_REQUEST: &str = "dossier";
const SEED: &str = "job seed";
const SHARE: &str = "result share";

fn unknown(job: JobId) -> Problem {
    Kind::NotFound.because(format!("there is no job {job} for you here"))
}

/// The program that an admission request describes. Its join must have the shapes that the owners signed.
fn parse_request(request: &[u8]) -> Result<(SignedJob, Program)> {
    let AdmissionRequest { case: signed_job, join } =
        serde_json::from_slice(request).map_err(|cause| Kind::Malformed.because(cause.to_string()))?;
    let fits = signed_job.outlines().map(|outline| outline.shape()).eq(join.shapes());
    Kind::BadSignature.unless(fits, "the join is not one of the job's uploads")?;
    let (layout, settings) =
        (signed_job.membership.charter.claimed().schema.layout(), signed_job.terms.claimed().settings.clone());
    let program = Program::new(layout, settings, join).map_err(|cause| Kind::Unsuitable.because(cause.to_string()))?;
    Ok((signed_job, program))
}

fn verify(signed_job: &SignedJob, directory: &Directory) -> Result<()> {
    signed_job.check_approved(directory)?;
    signed_job.check_approvals_stand(directory)?;
    Ok(signed_job.terms.claimed().recipients.iter().try_for_each(|&recipient| directory.get(recipient).map(drop))?)
}

/// Verifies a job and draws its key. A repeated request returns the job's state.
pub async fn admit(context: &Arc<ServiceContext>, job: JobId, request: Bytes) -> Result<Admission> {
    let wrapper = context.clone();
    let (signed_job, digest, wrapped) = run_blocking(move || -> Result<_> {
        let (signed_job, program) = parse_request(&request)?;
        Kind::BadSignature.unless(signed_job.terms.id() == job, "the terms are those of another job")?;
        let join = serde_json::to_vec(program.join()).expect("a join has string keys only");
        let digest = Digest::of("admitted job", &[&signed_job.terms.digest().0, &join]);
        Ok((Arc::new(signed_job), digest, wrapper.cipher.wrap(ADMISSION_REQUEST, &[&job.0], &request)))
    })
    .await??;
    if let Some(admission) = earlier_admission(&mut context.database.read(), job, digest).await? {
        return Ok(admission);
    }
    let (checked, directory) =
        (signed_job.clone(), register::directory(&mut context.database.read(), &signed_job.parties()).await?);
    run_blocking(move || verify(&checked, &directory)).await??;

    let mut session = context.database.write().await?;
    if let Some(admission) = earlier_admission(&mut session, job, digest).await? {
        return Ok(admission);
    }
    let seed = context.cipher.wrap(SEED, &[&job.0], Seed::random().expose());
    sql!(
        "INSERT INTO jobs (id, state, digest, dossier, seed) VALUES ($1, 'running', $2, $3, $4)",
        job,
        digest,
        wrapped,
        seed
    )
    .run(&mut session)
    .await?;
    for manifest in &signed_job.manifests {
        upload_keys::seed(context, &mut session, manifest.claimed()).await?;
        sql!("INSERT INTO job_uploads (upload, job) VALUES ($1, $2)", manifest.claimed().outline.id, job)
            .run(&mut session)
            .await?;
    }
    let terms = signed_job.terms.claimed();
    for recipient in &terms.recipients {
        sql!("INSERT INTO recipients (job, owner) VALUES ($1, $2)", job, recipient).run(&mut session).await?;
    }
    let (recipients, approvals) = (terms.recipients.clone(), signed_job.approvals.clone());
    audit::append(
        &mut session,
        Event::JobAdmitted { job, study: terms.study(), recipients, approvals },
        &terms.recipients,
    )
    .await?;
    session.commit().await?;
    Ok(Admission { state: JobState::Running, reason: None })
}

async fn earlier_admission(session: &mut DbSession, job: JobId, digest: Digest) -> Result<Option<Admission>> {
    let row: Option<(JobState, Option<String>, Option<Digest>)> =
        sql!("SELECT state, reason, digest FROM jobs WHERE id = $1", job).optional(session).await?;
    let Some((state, reason, first)) = row else { return Ok(None) };
    Kind::Conflict.unless(first.is_none_or(|first| first == digest), "the job was admitted with another join")?;
    Ok(Some(Admission { state, reason }))
}

/// What a running job is trained with.
pub async fn load(context: &Arc<ServiceContext>, job: JobId) -> Result<(Program, TrustAgentKeys)> {
    let mut session = context.database.read();
    let row =
        sql!("SELECT dossier, seed FROM jobs WHERE id = $1 AND state = 'running'", job).optional(&mut session).await?;
    let (request, seed): (Vec<u8>, Vec<u8>) = row.ok_or_else(|| unknown(job))?;
    let opener = context.clone();
    let (signed_job, program) =
        run_blocking(move || parse_request(&opener.cipher.open(ADMISSION_REQUEST, &[&job.0], &request)?)).await??;
    let mut keys = TrustAgentKeys { job: upload_keys::open_seed(context, SEED, &job.0, &seed)?, uploads: Vec::new() };
    for manifest in &signed_job.manifests {
        keys.uploads.push(upload_keys::seed(context, &mut session, manifest.claimed()).await?);
    }
    Ok((program, keys))
}

pub async fn store_share(context: &ServiceContext, job: JobId, program: &Program, finished: &Finished) -> Result<()> {
    let mut session = context.database.write().await?;
    if sql!("SELECT 1 FROM jobs WHERE id = $1 AND state = 'running'", job).exists(&mut session).await? {
        kept::store(context, &mut session, job, program, finished).await?;
        let wrapped = context.cipher.wrap(SHARE, &[&job.0], &protocol::words::to_bytes(&finished.share));
        sql!("UPDATE jobs SET share = $2 WHERE id = $1", job, wrapped).run(&mut session).await?;
    }
    session.commit().await
}

/// Ends a job for good. One that was never admitted is recorded too, so that it never will be.
pub async fn close(context: &ServiceContext, job: JobId, state: JobState, reason: Option<&str>) -> Result<()> {
    Kind::Malformed.unless(state.has_ended(), "a job ends as finished, failed or cancelled")?;
    let mut session = context.database.write().await?;
    if state == JobState::Finished {
        let trained = sql!("SELECT 1 FROM jobs WHERE id = $1 AND share IS NOT NULL", job).exists(&mut session).await?;
        Kind::NotReady.unless(trained, "it has no share of this job's result")?;
    }
    sql!("INSERT INTO jobs (id, state) VALUES ($1, $2) ON CONFLICT DO NOTHING", job, state).run(&mut session).await?;
    end(&mut session, job, state, reason).await?;
    session.commit().await?;
    context.database.scrub().await
}

/// Destroys a running job's key, which makes the cloud's records of the job useless.
pub async fn end(session: &mut DbSession, job: JobId, state: JobState, reason: Option<&str>) -> Result<()> {
    let ended = sql!(
        "UPDATE jobs SET state = $2, reason = $3, dossier = NULL, seed = NULL,
             share = CASE WHEN $2 = 'finished' THEN share END
         WHERE id = $1 AND state = 'running'",
        job,
        state,
        reason,
    );
    if ended.run(session).await? == 1 {
        if state != JobState::Finished {
            kept::destroy(session, job).await?;
        }
        log(session, job, Event::JobEnded { job, state }).await?;
    }
    Ok(())
}

async fn recipients(session: &mut DbSession, job: JobId) -> Result<Vec<Fingerprint>> {
    sql!("SELECT owner FROM recipients WHERE job = $1", job).all(session).await
}

/// Adds an entry to the audit log that the job's recipients can read.
pub async fn log(session: &mut DbSession, job: JobId, event: Event) -> Result<()> {
    let readers = recipients(session, job).await?;
    audit::append(session, event, &readers).await
}

/// Seals this service's share to a recipient named in the terms that every contributor approved.
pub async fn release(context: &ServiceContext, job: JobId, recipient: &Owner) -> Result<Release> {
    let mut session = context.database.write().await?;
    let readers = recipients(&mut session, job).await?;
    if !readers.contains(&recipient.id()) {
        return Err(unknown(job).into());
    }
    let share = sql!("SELECT share FROM jobs WHERE id = $1 AND state = 'finished'", job)
        .optional::<Vec<u8>>(&mut session)
        .await?;
    let share = share.ok_or_else(|| Kind::NotReady.because("the job has not finished"))?;
    let first = sql!(
        "UPDATE recipients SET released_at = $3 WHERE job = $1 AND owner = $2 AND released_at IS NULL",
        job,
        recipient.id(),
        protocol::now(),
    );
    if first.run(&mut session).await? == 1 {
        audit::append(&mut session, Event::ShareReleased { job, recipient: recipient.id() }, &readers).await?;
    }
    let share = context.cipher.open(SHARE, &[&job.0], &share)?;
    session.commit().await?;
    Ok(Release::seal(job, recipient, &share)?)
}
