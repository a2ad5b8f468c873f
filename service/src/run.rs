//! A service's seed for each job, and what it has pinned of that run. Both services use this code.
//!
//! Fresh noise after a crash would spend the budget again, and the same noise on another computation would cancel.
//! So the seed is stored, and serves only the program and the other server's seed that it was first used with.

use std::{io, sync::Arc};

use backprop::{Program, Settings, privacy::NoiseSeed};
use protocol::{Digest, JobId, Kind, Owner, RunId, job::Release, service::Role};
use tokio::runtime::Handle;
use twoparty::{Journal, Run, Seed};
use zeroize::Zeroizing;

use crate::{context::ServiceContext, error::Result, session::DbSession, sql};

const SEED: &str = "seed of the run";
const REVEAL: &str = "record of a reveal";
const SHARE: &str = "result share";

/// Where a service's noise comes from. No flag or variable sets it.
#[derive(Clone, Copy, Default)]
pub enum NoiseSource {
    /// A secret seed for each job.
    #[default]
    Secret,
    /// A seed that follows from the job's public settings. It protects nothing, and is for the demo alone.
    Simulated(fn(&Settings) -> NoiseSeed),
}

impl NoiseSource {
    /// The cloud's seed for hiding the size of a job's join. It is needed before the run begins, and in every attempt.
    pub fn blur_seed(self, context: &ServiceContext, job: JobId, settings: &Settings) -> NoiseSeed {
        match self {
            Self::Secret => {
                NoiseSeed::from_bytes(Digest::of("blur", &[&*context.identity.derive_key("blurs of joins"), &job.0]).0)
            }
            Self::Simulated(derive) => derive(settings),
        }
    }
}

/// The hash of everything but the seeds that decides what a service computes, the release's versions included.
#[derive(Clone, Copy)]
pub struct Computation(Digest);

impl Computation {
    /// Hashes the whole join, so it can take a while.
    pub fn new(program: &Program, noise: NoiseSource) -> Result<Self> {
        let program = twoparty::program_digest(program).map_err(|cause| Kind::Internal.because(cause.to_string()))?;
        Ok(Self(Digest::of("computation", &[&program, &[matches!(noise, NoiseSource::Secret).into()]])))
    }
}

/// The hashes of the two seeds, as one service has stored them.
#[derive(Clone, Copy)]
pub struct Pins {
    /// That of its own.
    pub own: Digest,
    /// That of the other service's, once it has heard it.
    pub other: Option<Digest>,
}

/// What is pinned for a job, if its seed was ever drawn.
pub async fn pins(session: &mut DbSession, job: JobId) -> Result<Option<Pins>> {
    let row = sql!("SELECT own_hash, other_hash FROM runs WHERE job = $1", job).optional(session).await?;
    Ok(row.map(|(own, other)| Pins { own, other }))
}

/// Draws the job's seed, unless there is one. Fails if that was drawn for another computation.
pub async fn begin(
    context: &ServiceContext,
    session: &mut DbSession,
    job: JobId,
    computation: Computation,
) -> Result<Pins> {
    let seed = Seed::random();
    sql!(
        "INSERT INTO runs (job, computation, seed, own_hash) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        job,
        computation.0,
        context.cipher.wrap(SEED, &[&job.0], seed.expose()),
        Digest::of("hash of a run's seed", &[seed.expose()]),
    )
    .run(session)
    .await?;
    require_computation(session, job, computation).await?;
    let (own, other) = sql!("SELECT own_hash, other_hash FROM runs WHERE job = $1", job).one(session).await?;
    Ok(Pins { own, other })
}

async fn require_computation(session: &mut DbSession, job: JobId, computation: Computation) -> Result<()> {
    let pinned: Digest = sql!("SELECT computation FROM runs WHERE job = $1", job).one(session).await?;
    let detail = "the job began under a release that computes it differently, so it cannot go on. Propose it again";
    Ok(Kind::Conflict.unless(pinned == computation.0, detail)?)
}

/// Pins the hash of the other service's seed. Fails if another is pinned.
pub async fn pin(session: &mut DbSession, job: JobId, other: Role, hash: Digest) -> Result<()> {
    let pinned =
        sql!("UPDATE runs SET other_hash = $2 WHERE job = $1 AND (other_hash IS NULL OR other_hash = $2)", job, hash);
    Ok(Kind::Conflict.unless(pinned.run(session).await? == 1, lost_by(other))?)
}

/// Why a job fails when a service no longer has the seed that the other has pinned.
pub fn lost_by(role: Role) -> String {
    format!(
        "the {role} no longer has the seed that the job began with, most likely since it was restored from a backup. \
         Propose the job again"
    )
}

/// The ID of the job's run, once both seeds are pinned.
pub async fn id(context: &ServiceContext, session: &mut DbSession, job: JobId) -> Result<Option<RunId>> {
    let Some(Pins { own, other: Some(other) }) = pins(session, job).await? else { return Ok(None) };
    Ok(Some(if context.role == Role::Cloud { RunId::new(job, own, other) } else { RunId::new(job, other, own) }))
}

async fn seed(context: &ServiceContext, session: &mut DbSession, job: JobId) -> Result<Seed> {
    let wrapped = sql!("SELECT seed FROM runs WHERE job = $1 AND seed IS NOT NULL", job).optional(session).await?;
    let wrapped: Vec<u8> = wrapped.ok_or_else(|| Kind::NotFound.because(format!("job {job} is not running here")))?;
    let bytes = context.cipher.open(SEED, &[&job.0], &wrapped)?;
    Ok(Seed::from_bytes(bytes[..].try_into().map_err(|_| Kind::Damaged.because("a stored seed is damaged"))?))
}

/// This service's part in the run of an admitted job.
pub async fn load(
    context: &Arc<ServiceContext>,
    job: JobId,
    computation: Computation,
    settings: &Settings,
    source: NoiseSource,
) -> Result<Run> {
    let mut session = context.database.read();
    let secret = seed(context, &mut session, job).await?;
    require_computation(&mut session, job, computation).await?;
    let run = id(context, &mut session, job).await?.ok_or_else(|| Kind::NotReady.because("the job is not admitted"))?;
    let noise = match source {
        NoiseSource::Secret => NoiseSeed::from_bytes(Digest::of("noise of a run", &[secret.expose()]).0),
        NoiseSource::Simulated(derive) => derive(settings),
    };
    let journal = Box::new(Reveals { context: context.clone(), runtime: Handle::current(), job, run });
    Ok(Run { id: run.0, noise: Some(noise), secret, journal })
}

/// Destroys the seed. Its hash stays, since the result's shares are bound to it.
pub async fn end(session: &mut DbSession, job: JobId) -> Result<()> {
    sql!("DELETE FROM reveals WHERE job = $1", job).run(session).await?;
    sql!("UPDATE runs SET seed = NULL WHERE job = $1", job).run(session).await.map(drop)
}

/// Wraps this service's share of the result, so that it opens for this run alone.
pub async fn wrap_share(
    context: &ServiceContext,
    session: &mut DbSession,
    job: JobId,
    share: &[i64],
) -> Result<Vec<u8>> {
    let run = id(context, session, job).await?;
    Ok(context.cipher.wrap(SHARE, &share_ids(&job, &run), &protocol::words::to_bytes(share)))
}

/// Seals a share from [`wrap_share`] to a recipient, with the ID of its run.
pub async fn release(
    context: &ServiceContext,
    session: &mut DbSession,
    job: JobId,
    wrapped: &[u8],
    recipient: &Owner,
) -> Result<Release> {
    let run = id(context, session, job).await?;
    Ok(Release::seal(job, run, recipient, &context.cipher.open(SHARE, &share_ids(&job, &run), wrapped)?)?)
}

fn share_ids<'a>(job: &'a JobId, run: &'a Option<RunId>) -> Vec<&'a [u8]> {
    [&job.0[..]].into_iter().chain(run.as_ref().map(|run| &run.0[..])).collect()
}

/// This service's one try at each reveal of a run.
struct Reveals {
    context: Arc<ServiceContext>,
    runtime: Handle,
    job: JobId,
    run: RunId,
}

impl Reveals {
    async fn store(&self, name: &str, entry: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let (Self { context, job, run, .. }, mut session) = (self, self.context.database.write().await?);
        // The records go when the job ends, so a thread that outlives it must not get a first try again.
        let is_running =
            sql!("SELECT 1 FROM runs WHERE job = $1 AND seed IS NOT NULL", job).exists(&mut session).await?;
        Kind::Gone.unless(is_running, "the job has ended")?;
        let ids = [&run.0, name.as_bytes()];
        let wrapped = context.cipher.wrap(REVEAL, &ids, entry);
        sql!("INSERT INTO reveals (job, name, entry) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", job, name, wrapped)
            .run(&mut session)
            .await?;
        let first: Vec<u8> =
            sql!("SELECT entry FROM reveals WHERE job = $1 AND name = $2", job, name).one(&mut session).await?;
        session.commit().await?;
        context.cipher.open(REVEAL, &ids, &first)
    }
}

impl Journal for Reveals {
    fn first(&mut self, name: &str, entry: &[u8]) -> io::Result<Vec<u8>> {
        Ok(self.runtime.block_on(self.store(name, entry))?.to_vec())
    }
}
