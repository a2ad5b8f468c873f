//! A service's share of each kept model, and its own count of every owner's rows. Both services use this code.

use backprop::{Program, fixed::Words, predict::Shape};
use protocol::{Fingerprint, JobId, Kind, Problem, job::Terms, model::Grant};
use twoparty::Finished;

use crate::{context::ServiceContext, error::Result, models::removal, session::DbSession, sql, sql::Json};

const MODEL_LABEL: &str = "share of a kept model";

/// This service's part of a kept model.
pub(crate) struct KeptShare {
    pub shape: Shape,
    pub share: Words,
    /// The training run that left it. Empty if release 0.2.0 stored it.
    pub run: String,
    pub has_noise: bool,
}

fn absent(job: JobId) -> Problem {
    let detail = format!("job {job} keeps no model for you. It has not finished, or a contributor destroyed the model");
    Kind::NotFound.because(detail)
}

/// If the job keeps its model, stores the service's share of that.
pub async fn store(
    context: &ServiceContext,
    session: &mut DbSession,
    job: JobId,
    program: &Program,
    finished: &Finished,
) -> Result<()> {
    let (Some(keep), Some(model)) = (program.settings().keep, &finished.kept_model) else { return Ok(()) };
    let model = protocol::words::to_bytes(model);
    let run = crate::run::id(context, session, job).await?.map(|run| run.to_string());
    sql!(
        "INSERT INTO kept_models (job, shape, quota, share, run, has_noise) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (job) DO UPDATE SET share = $4, run = $5",
        job,
        Json(keep.shape(program.layout(), program.settings())),
        i64::from(keep.quota),
        context.cipher.wrap(MODEL_LABEL, &[&job.0], &model),
        run.as_deref(),
        i64::from(program.settings().epsilon.is_some()),
    )
    .run(session)
    .await
    .map(drop)
}

pub(crate) async fn load(context: &ServiceContext, session: &mut DbSession, job: JobId) -> Result<KeptShare> {
    let row =
        sql!("SELECT shape, share, run, has_noise FROM kept_models WHERE job = $1", job).optional(session).await?;
    let (Json(shape), wrapped, run, has_noise): (_, Vec<u8>, Option<String>, i64) = row.ok_or_else(|| absent(job))?;
    let share = protocol::words::from_bytes(&context.cipher.open(MODEL_LABEL, &[&job.0], &wrapped)?);
    Ok(KeptShare { shape, share, run: run.unwrap_or_default(), has_noise: has_noise == 1 })
}

/// The training run that left the service's share of the kept model that a job applies, if it applies one.
pub async fn applied_run(session: &mut DbSession, terms: &Terms) -> Result<Option<String>> {
    let Some(job) = terms.kept_model()? else { return Ok(None) };
    let run = sql!("SELECT run FROM kept_models WHERE job = $1", job).optional(session).await?;
    Ok(run.ok_or_else(|| absent(job))?)
}

/// Whether the service has a share of a job's model.
pub async fn is_held(session: &mut DbSession, job: JobId) -> Result<bool> {
    sql!("SELECT 1 FROM kept_models WHERE job = $1", job).exists(session).await
}

/// Deletes the service's share of a job's model, if it has one, and every offer of it.
pub async fn destroy(session: &mut DbSession, job: JobId) -> Result<()> {
    removal::of_kept_model(session, job).await?;
    sql!("DELETE FROM query_tries WHERE model = $1", job).run(session).await?;
    sql!("DELETE FROM kept_models WHERE job = $1", job).run(session).await.map(drop)
}

/// Deletes the service's share of each model that was trained on `upload`, and returns their jobs.
pub async fn destroy_trained_on(session: &mut DbSession, upload: protocol::UploadId) -> Result<Vec<JobId>> {
    let trained =
        sql!("SELECT k.job FROM kept_models k JOIN job_uploads u ON u.job = k.job WHERE u.upload = $1", upload);
    let jobs = trained.all(session).await?;
    for &job in &jobs {
        destroy(session, job).await?;
    }
    Ok(jobs)
}

/// What `member` may still ask of a finished job's model. Fails unless the job names it.
pub async fn grant(session: &mut DbSession, job: JobId, member: Fingerprint) -> Result<Grant> {
    let grant = crate::models::grants::of_job(session, job, member).await?;
    Ok(Some(grant).filter(|grant| grant.quota > 0).ok_or_else(|| absent(job))?)
}
