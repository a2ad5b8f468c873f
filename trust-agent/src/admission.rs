//! Admitting a job: verifying it, charging it, and pinning its run.

use std::sync::Arc;

use actix_web::web::Bytes;
use protocol::{
    Digest, JobId, JobState, Kind,
    audit::Event,
    job::{Admission, AdmissionRequest, SignedJob},
    owner::Directory,
    run::SeedHashes,
    service::Role,
};
use service::{
    DbSession, Result, ServiceContext,
    run::{self, Computation, NoiseSource},
    run_blocking, sql,
};
use twoparty::Seed;

use crate::{audit, budgets, era, jobs, register, state::TrustAgentState, studies, upload_keys};

/// A request whose join fits its statements, which are as yet unverified.
struct Request {
    job: JobId,
    signed_job: SignedJob,
    seeds: SeedHashes,
    computation: Computation,
    /// Covers the terms and the join.
    kept_run: Option<String>,
    digest: Digest,
    wrapped: Vec<u8>,
}

impl Request {
    fn parse(context: &ServiceContext, noise: NoiseSource, job: JobId, bytes: &[u8]) -> Result<Self> {
        let AdmissionRequest { case: signed_job, join, seeds, kept_run } =
            serde_json::from_slice(bytes).map_err(|cause| Kind::Malformed.because(cause.to_string()))?;
        let program = jobs::program(&signed_job, join)?;
        Kind::BadSignature.unless(signed_job.terms.id() == job, "the terms are those of another job")?;
        let join = serde_json::to_vec(program.join()).expect("a join has string keys only");
        Ok(Self {
            job,
            seeds,
            kept_run,
            computation: Computation::new(&program, noise)?,
            digest: Digest::of("admitted job", &[&signed_job.terms.digest().0, &join]),
            wrapped: context.cipher.wrap(jobs::ADMISSION_REQUEST, &[&job.0], bytes),
            signed_job,
        })
    }

    fn verify(&self, directory: &Directory) -> Result<()> {
        self.signed_job.check_approved(directory)?;
        self.signed_job.check_approvals_stand(directory)?;
        let recipients = &self.signed_job.terms.claimed().recipients;
        Ok(recipients.iter().try_for_each(|&recipient| directory.get(recipient).map(drop))?)
    }
}

/// Admits a job, or says how it stands if that was done before.
pub async fn admit(state: &TrustAgentState, job: JobId, request: Bytes) -> Result<Admission> {
    let (context, parser, noise) = (&state.context, state.context.clone(), state.noise);
    let request = Arc::new(run_blocking(move || Request::parse(&parser, noise, job, &request)).await??);
    state.mark.notice_restore(context).await?;
    if !is_known(&mut context.database.read(), job).await? {
        if request.seeds.trust_agent.is_some() {
            return refuse_forgotten(state, &request.signed_job).await;
        }
        admit_first(context, &request).await?;
    }
    let admission = pin_run(context, &request).await?;
    if admission.state.has_ended() {
        state.links.cut(job);
        context.database.scrub().await?;
    }
    // Only now does the cloud hear of the admission, so no job runs that the file does not know of.
    state.mark.update(context).await.map(|()| admission)
}

async fn is_known(session: &mut DbSession, job: JobId) -> Result<bool> {
    sql!("SELECT 1 FROM jobs WHERE id = $1", job).exists(session).await
}

async fn admit_first(context: &ServiceContext, request: &Arc<Request>) -> Result<()> {
    let Request { job, signed_job, digest, wrapped, .. } = &**request;
    let (checked, directory) =
        (request.clone(), register::directory(&mut context.database.read(), &signed_job.parties()).await?);
    let directory = run_blocking(move || checked.verify(&directory).map(|()| directory)).await??;

    let mut session = context.database.write().await?;
    if is_known(&mut session, *job).await? {
        return Ok(());
    }
    let (charter, proposer) = (&signed_job.membership.charter, signed_job.terms.claimed().proposer);
    studies::require_fit_for_job(context, &mut session, charter, proposer).await?;
    let seed = context.cipher.wrap(jobs::SEED, &[&job.0], Seed::random().expose());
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
    if let Some(recipient) = signed_job.sole_recipient() {
        sql!("UPDATE jobs SET sole_recipient = $2 WHERE id = $1", job, recipient).run(&mut session).await?;
    }
    jobs::model_words(context, &mut session, signed_job).await?;
    // Shares of two runs add up to random weights, and nothing later would notice.
    let is_one_model = service::kept::applied_run(&mut session, terms).await? == request.kept_run;
    let detail = "the servers' shares of the kept model come from different training runs, most likely since one was \
                  restored from a backup. Train the model again";
    Kind::Conflict.unless(is_one_model, detail)?;
    budgets::charge(context, &mut session, signed_job, &directory).await?;
    // In the same transaction as the charge, so that no backup holds a job that is paid for and has yet to draw its seed.
    pin_seeds(context, &mut session, request).await?;
    era::advance(&mut session, 0).await?;
    let (recipients, approvals) = (terms.recipients.clone(), signed_job.approvals.clone());
    let event = Event::JobAdmitted { job: *job, study: terms.study(), recipients, approvals };
    audit::append(&mut session, event, &terms.recipients).await?;
    session.commit().await
}

/// The cloud remembers an admission that this database does not, which shows a restore even if nothing else has.
async fn refuse_forgotten(state: &TrustAgentState, signed_job: &SignedJob) -> Result<Admission> {
    let mut session = state.context.database.write().await?;
    let era = era::current(&mut session).await?;
    if signed_job.approvals.iter().any(|approval| approval.claimed().allowance.is_some_and(|signed| signed.era == era))
    {
        era::begin(&mut session, era::Evidence::CloudsWord).await?;
    }
    session.commit().await?;
    state.mark.update(&state.context).await?;
    Err(Kind::Conflict.because(run::lost_by(Role::TrustAgent)).into())
}

/// Ends a running job for good if either server is no longer in the run that it began as.
async fn pin_run(context: &ServiceContext, request: &Request) -> Result<Admission> {
    let (job, mut session) = (request.job, context.database.write().await?);
    let (state, reason, first): (JobState, _, Option<Digest>) =
        sql!("SELECT state, reason, digest FROM jobs WHERE id = $1", job).one(&mut session).await?;
    Kind::Conflict
        .unless(first.is_none_or(|first| first == request.digest), "the job was admitted with another join")?;
    let admission = match state {
        JobState::Running => match pin_seeds(context, &mut session, request).await {
            Ok(own) => Admission { state, reason, seed: Some(own) },
            Err(error) if error.0.kind == Kind::Conflict => {
                jobs::end(&mut session, job, JobState::Failed, Some(&error.0.detail)).await?;
                Admission { state: JobState::Failed, reason: Some(error.0.detail), seed: None }
            }
            Err(error) => return Err(error),
        },
        _ => Admission { state, reason, seed: run::pins(&mut session, job).await?.map(|pins| pins.own) },
    };
    session.commit().await.map(|()| admission)
}

/// Returns the hash of this service's seed.
async fn pin_seeds(context: &ServiceContext, session: &mut DbSession, request: &Request) -> Result<Digest> {
    let Request { job, seeds, computation, .. } = *request;
    let pins = run::begin(context, session, job, computation).await?;
    if pins.other.is_none() {
        // A job from before runs had IDs starts over.
        sql!("UPDATE jobs SET share = NULL WHERE id = $1", job).run(session).await?;
    }
    Kind::Conflict.unless(seeds.trust_agent.is_none_or(|pinned| pinned == pins.own), run::lost_by(Role::TrustAgent))?;
    run::pin(session, job, Role::Cloud, seeds.cloud).await.map(|()| pins.own)
}
