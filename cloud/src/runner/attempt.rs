//! One try at a job: verify it, join its rows, have it admitted, train, and store the share.

use std::sync::Arc;

use backprop::{Join, Program};
use protocol::{
    JobState, RunId,
    job::{Admission, AdmissionRequest, Closing, SignedJob},
    owner::Directory,
    run::SeedHashes,
    service::{RELEASE, Role},
};
use service::{
    HttpError, link,
    run::{self, Computation, NoiseSource},
    run_blocking, sql,
    sql::Json,
};
use tokio::sync::mpsc;
use twoparty::{Channel, Finished, Run};

use super::{error::AttemptError, host::DatabaseHost, lease::Lease, overlaps::Counted};
use crate::{dial, jobs, notes, owners, queue::dispatcher::Dispatcher, state::Cloud, uploads};

/// A job whose approvals this service has verified.
struct ApprovedJob {
    signed_job: SignedJob,
    directory: Directory,
}

impl ApprovedJob {
    async fn load(cloud: &Cloud, lease: &Lease) -> service::Result<Arc<Self>> {
        let mut session = cloud.context.database.read();
        let terms = jobs::terms(&mut session, lease.job).await?;
        let signed_job = jobs::load_signed(&mut session, terms).await?;
        let directory = owners::look_up(cloud, signed_job.parties()).await?;
        // The join reveals overlaps before the trust agent checks the job, so check here that the approvals stand.
        // A job that was joined before continues without that check.
        let unjoined =
            sql!("SELECT 1 FROM job_details WHERE job = $1 AND joined IS NULL AND noisy_overlaps IS NULL", lease.job);
        if unjoined.exists(&mut session).await? {
            signed_job.check_approvals_stand(&directory)?;
        }
        Ok(run_blocking(move || {
            signed_job.check_approved(&directory).map(|()| Arc::new(Self { signed_job, directory }))
        })
        .await??)
    }

    /// Fails the job, naming the upload at fault if there is one.
    fn failure(&self, cause: &backprop::Error) -> AttemptError {
        let outline = cause.upload().and_then(|position| self.signed_job.outlines().nth(position));
        let culprit = outline.and_then(|outline| {
            Some(format!("upload {} of {}: ", outline.id, self.directory.get(outline.owner).ok()?.organisation))
        });
        AttemptError::Final(JobState::Failed, format!("{}{cause}", culprit.unwrap_or_default()))
    }
}

pub async fn run(cloud: &Arc<Cloud>, lease: &Arc<Lease>, thread_guard: mpsc::Sender<()>) -> Result<(), AttemptError> {
    let job = lease.job;
    let release = cloud.call_trust_agent(|trust_agent| trust_agent.introduce()).await??.release;
    if release != RELEASE {
        let reason = format!("the trust agent runs release {release} and the cloud {RELEASE}; both must run the same");
        return Err(AttemptError::Transient(reason));
    }
    // A restore may have brought back a job that has ended, or an upload that was withdrawn.
    notes::compare(cloud).await?;
    let approved = ApprovedJob::load(cloud, lease).await?;
    let model = jobs::model_words(&cloud.context, &mut cloud.context.database.read(), &approved.signed_job).await?;
    let program = Arc::new(prepare(lease, &approved, cloud.noise).await?.with_model(model));
    let Some(run) = have_admitted(cloud, lease, &approved, &program).await? else { return Ok(()) };
    // Nothing is computed before both services hold the charge, and the counts of shared IDs.
    notes::compare(cloud).await?;

    let finished = train(cloud, lease, &approved, program.clone(), run, thread_guard).await?;
    let mut session = lease.write().await?;
    service::kept::store(&cloud.context, &mut session, job, &program, &finished).await?;
    let share = run::wrap_share(&cloud.context, &mut session, job, &finished.share).await?;
    sql!("UPDATE job_details SET share = $2 WHERE job = $1", job, share).run(&mut session).await?;
    sql!("UPDATE jobs SET tally = $2 WHERE id = $1", job, Json(finished.tally)).run(&mut session).await?;
    session.commit().await?;
    let closing = Closing { state: JobState::Finished };
    Ok(cloud
        .call_trust_agent(move |trust_agent| trust_agent.put(&format!("/v1/jobs/{job}/closing"), &closing))
        .await??)
}

/// Has the job admitted, and pins its run. Returns that, unless the job has finished already.
async fn have_admitted(
    cloud: &Cloud,
    lease: &Lease,
    approved: &ApprovedJob,
    program: &Arc<Program>,
) -> Result<Option<Run>, AttemptError> {
    let (job, hashed, noise) = (lease.job, program.clone(), cloud.noise);
    let computation = run_blocking(move || Computation::new(&hashed, noise)).await??;
    let mut session = lease.write().await?;
    let kept_run = service::kept::applied_run(&mut session, approved.signed_job.terms.claimed()).await?;
    let pins = run::begin(&cloud.context, &mut session, job, computation).await?;
    session.commit().await?;

    let seeds = SeedHashes { cloud: pins.own, trust_agent: pins.other };
    let request = AdmissionRequest { case: approved.signed_job.clone(), join: program.join().clone(), seeds, kept_run };
    let Admission { state, reason, seed } =
        cloud.call_trust_agent(move |trust_agent| trust_agent.put(&format!("/v1/jobs/{job}"), &request)).await??;
    match (state, seed) {
        (JobState::Running, Some(seed)) => {
            let mut session = lease.write().await?;
            run::pin(&mut session, job, Role::TrustAgent, seed).await?;
            session.commit().await?;
            Ok(Some(run::load(&cloud.context, job, computation, program.settings(), noise).await?))
        }
        // The trust agent is told of a finish only after the cloud's share is stored.
        (JobState::Finished, _) => {
            let stored = sql!("SELECT 1 FROM job_details WHERE job = $1 AND share IS NOT NULL", job);
            let stored = stored.exists(&mut cloud.context.database.read()).await? && seed == pins.other;
            if stored { Ok(None) } else { Err(AttemptError::Final(JobState::Failed, jobs::LOST_HERE.into())) }
        }
        (state, _) => {
            let state = if state.has_ended() { state } else { JobState::Failed };
            Err(AttemptError::Final(state, reason.unwrap_or_else(|| "the trust agent has ended it".into())))
        }
    }
}

/// Joins the rows. Only here are pseudonyms of different uploads compared, so it requires an approved job.
async fn prepare(lease: &Lease, approved: &Arc<ApprovedJob>, noise: NoiseSource) -> Result<Program, AttemptError> {
    let mut pseudonyms = Vec::new();
    for outline in approved.signed_job.outlines() {
        pseudonyms.push(uploads::pseudonyms(&lease.context, outline).await?);
    }
    let (id, job) = (lease.job, approved.clone());
    let blur_seed = noise.blur_seed(&lease.context, id, &job.signed_job.terms.claimed().settings);
    let joined = run_blocking(move || {
        let (layout, settings) =
            (job.signed_job.membership.charter.claimed().schema.layout(), &job.signed_job.terms.claimed().settings);
        let uploads: Vec<_> = job
            .signed_job
            .outlines()
            .zip(&pseudonyms)
            .map(|(outline, rows)| (&outline.columns[..], &rows[..]))
            .collect();
        let join = Join::new(&layout, settings, &uploads)?.blurred(&layout, settings, &blur_seed);
        let overlaps = match (settings.epsilon, job.signed_job.membership.charter.claimed().schema.id()) {
            (None, _) => Counted::exactly(&layout, &join),
            // Without IDs no two uploads share a row, as everyone knows.
            (Some(_), None) => Counted::Noisy(Vec::new()),
            (Some(_), Some(_)) => {
                let owners = job.signed_job.outlines().map(|outline| outline.owner);
                Counted::with_noise(id, &layout, &Vec::from_iter(owners.zip(pseudonyms.iter().map(|rows| &rows[..]))))
            }
        };
        Ok((overlaps, job.signed_job.program(join)))
    });
    let (overlaps, program) = joined.await?.map_err(|cause| approved.failure(&cause))?;
    // Stored even if there are too few rows, since the overlaps then show why.
    let mut session = lease.write().await?;
    overlaps.store(&lease.context, &mut session, approved.signed_job.terms.claimed().study(), id).await?;
    session.commit().await?;
    program.map_err(|cause| approved.failure(&cause))
}

async fn train(
    cloud: &Cloud,
    lease: &Arc<Lease>,
    approved: &ApprovedJob,
    program: Arc<Program>,
    run: Run,
    thread_guard: mpsc::Sender<()>,
) -> Result<Finished, AttemptError> {
    let mut host =
        DatabaseHost::new(lease.clone(), RunId(run.id), program.settings().clone(), &approved.signed_job.manifests)
            .await?;
    if let Some(queue) = &cloud.queue {
        let workers = Dispatcher::connect(queue.clone(), lease.clone()).await;
        host.workers = Some(Box::new(workers.map_err(|cause| AttemptError::Transient(format!("{cause:#}")))?));
    }
    let (sink, frames) = dial::connect(&cloud.trust_agent, &format!("/v1/jobs/{}/link", lease.job))
        .await
        .map_err(AttemptError::Transient)?;
    lease.set_state(JobState::Running, None).await?;
    let (mut link, forwarder) = link::pair();
    let training = run_blocking(move || {
        let _alive = thread_guard;
        let outcome = twoparty::train_as_cloud(&program, &mut link, &mut host, run);
        match &outcome {
            // The trust agent closes the link once its share is stored.
            Ok(_) => drop(link.receive()),
            // Store what was computed, for the next attempt.
            Err(_) => drop(host.flush()),
        }
        outcome
    });
    let (outcome, ()) = tokio::join!(training, forwarder.run(sink, frames));
    outcome?.map_err(|error| match error {
        twoparty::Error::Program(cause) => approved.failure(&cause),
        twoparty::Error::Host(cause) => cause
            .downcast::<HttpError>()
            .map_or_else(|cause| AttemptError::Transient(cause.to_string()), AttemptError::from),
        error if error.is_transient() => AttemptError::Transient(error.to_string()),
        error => AttemptError::Final(JobState::Failed, error.to_string()),
    })
}
