//! Loading admitted jobs, ending them, and releasing their shares.

use std::sync::Arc;

use backprop::{Join, ModelWords, Program};
use protocol::{
    Fingerprint, JobId, JobState, Kind, Owner, Problem,
    audit::Event,
    given_model::SOLE_RECIPIENT,
    job::{Release, SignedJob},
};
use serde::Deserialize;
use service::{
    DbSession, Result, ServiceContext, facts, kept,
    run::{self, Computation, NoiseSource},
    run_blocking, sql,
};
use twoparty::{Finished, Run, TrustAgentKeys};

use crate::{audit, models, studies, upload_keys};

/// The label and the column of a stored admission request are both `"dossier"`, as version 1 stored them.
pub const ADMISSION_REQUEST: &str = "dossier";
pub const SEED: &str = "job seed";

/// What every release has stored of an admission request.
#[derive(Deserialize)]
struct StoredRequest {
    case: SignedJob,
    join: Join,
}

/// What a running job is trained with.
pub struct Loaded {
    pub program: Program,
    pub keys: TrustAgentKeys,
    pub run: Run,
}

fn unknown(job: JobId) -> Problem {
    Kind::NotFound.because(format!("there is no job {job} for you here"))
}

/// A job's program. The join must have the shapes that the owners signed.
pub fn program(signed_job: &SignedJob, join: Join) -> Result<Program> {
    let fits = signed_job.outlines().map(|outline| outline.shape()).eq(join.shapes());
    Kind::BadSignature.unless(fits, "the join is not one of the job's uploads")?;
    Ok(signed_job.program(join).map_err(|cause| Kind::Unsuitable.because(cause.to_string()))?)
}

/// This service's words of the model that a job applies.
pub async fn model_words(context: &ServiceContext, session: &mut DbSession, job: &SignedJob) -> Result<ModelWords> {
    let owners = models::contributors(session, job.terms.claimed().kept_model()?).await?;
    service::given_model::words(context, session, job, &owners).await
}

pub async fn load(context: &Arc<ServiceContext>, job: JobId, noise: NoiseSource) -> Result<Loaded> {
    let mut session = context.database.read();
    let row =
        sql!("SELECT dossier, seed FROM jobs WHERE id = $1 AND state = 'running'", job).optional(&mut session).await?;
    let (request, seed): (Vec<u8>, Vec<u8>) = row.ok_or_else(|| unknown(job))?;
    let opener = context.clone();
    let (signed_job, computation, program) = run_blocking(move || -> Result<_> {
        let request = opener.cipher.open(ADMISSION_REQUEST, &[&job.0], &request)?;
        let StoredRequest { case, join } =
            serde_json::from_slice(&request).map_err(|cause| Kind::Malformed.because(cause.to_string()))?;
        let program = program(&case, join)?;
        Ok((case, Computation::new(&program, noise)?, program))
    })
    .await??;
    let run = run::load(context, job, computation, program.settings(), noise).await?;
    let mut keys = TrustAgentKeys { job: upload_keys::open_seed(context, SEED, &job.0, &seed)?, uploads: Vec::new() };
    for manifest in &signed_job.manifests {
        keys.uploads.push(upload_keys::seed(context, &mut session, manifest.claimed()).await?);
    }
    let program = program.with_model(model_words(context, &mut session, &signed_job).await?);
    Ok(Loaded { program, keys, run })
}

pub async fn store_share(context: &ServiceContext, job: JobId, program: &Program, finished: &Finished) -> Result<()> {
    let mut session = context.database.write().await?;
    if sql!("SELECT 1 FROM jobs WHERE id = $1 AND state = 'running'", job).exists(&mut session).await? {
        kept::store(context, &mut session, job, program, finished).await?;
        let wrapped = run::wrap_share(context, &mut session, job, &finished.share).await?;
        sql!("UPDATE jobs SET share = $2 WHERE id = $1", job, wrapped).run(&mut session).await?;
    }
    session.commit().await
}

/// Ends a job for good.
pub async fn close(context: &ServiceContext, job: JobId, state: JobState, reason: Option<&str>) -> Result<()> {
    Kind::Malformed.unless(state.has_ended(), "a job ends as finished, failed or cancelled")?;
    let mut session = context.database.write().await?;
    if state == JobState::Finished {
        Kind::NotReady.unless(has_share(&mut session, job).await?, "it has no share of this job's result")?;
    }
    end_even_if_unknown(&mut session, job, state, reason).await?;
    session.commit().await?;
    context.database.scrub().await
}

pub async fn has_share(session: &mut DbSession, job: JobId) -> Result<bool> {
    sql!("SELECT 1 FROM jobs WHERE id = $1 AND share IS NOT NULL", job).exists(session).await
}

/// Like [`end`]. A job that was never admitted is recorded too, so that it never will be.
pub async fn end_even_if_unknown(
    session: &mut DbSession,
    job: JobId,
    state: JobState,
    reason: Option<&str>,
) -> Result<()> {
    sql!("INSERT INTO jobs (id, state, reason) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", job, state, reason)
        .run(session)
        .await?;
    end(session, job, state, reason).await
}

/// Destroys a running job's seeds, which makes the cloud's records of the job useless.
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
        run::end(session, job).await?;
        facts::record_change(session).await?;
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
    studies::require_in_study_of(&mut session, job, recipient.id()).await?;
    let is_anothers = sql!("SELECT 1 FROM jobs WHERE id = $1 AND sole_recipient <> $2", job, recipient.id());
    Kind::Forbidden.unless(!is_anothers.exists(&mut session).await?, SOLE_RECIPIENT)?;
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
    let release = run::release(context, &mut session, job, &share, recipient).await?;
    session.commit().await.map(|()| release)
}
