//! One try at a job: verify it, join its rows, have it admitted, train, and keep the share.

use std::sync::Arc;

use backprop::{Join, Program};
use protocol::{
    JobState, Overlaps,
    job::{Admission, AdmissionRequest, Closing, SignedJob},
    owner::Directory,
    service::RELEASE,
};
use service::{Refusal, compute, link, sql, sql::Json};
use tokio::sync::mpsc;
use twoparty::{Channel, Finished};

use super::{AttemptError, Lease, host::DatabaseHost};
use crate::{Cloud, dial, jobs, owners, queue::Dispatcher, uploads};

/// A job whose approvals this service has verified.
struct Approved {
    case: SignedJob,
    directory: Directory,
}

impl Approved {
    async fn load(cloud: &Cloud, lease: &Lease) -> service::Result<Arc<Self>> {
        let mut session = cloud.core.database.read();
        let terms = jobs::terms(&mut session, lease.job).await?;
        let case = jobs::case(&mut session, terms).await?;
        let directory = owners::look_up(cloud, case.parties()).await?;
        // The join shows overlaps, so it cannot wait for the trust agent's check. A job that has begun goes on.
        if sql!("SELECT 1 FROM job_details WHERE job = $1 AND joined IS NULL", lease.job).exists(&mut session).await? {
            case.check_approvals_stand(&directory)?;
        }
        Ok(compute(move || case.check_approved(&directory).map(|()| Arc::new(Self { case, directory }))).await??)
    }

    /// Fails the job, naming the upload at fault if there is one.
    fn refuse(&self, cause: &backprop::Error) -> AttemptError {
        let outline = cause.upload().and_then(|position| self.case.outlines().nth(position));
        let culprit = outline.and_then(|outline| {
            Some(format!("upload {} of {}: ", outline.id, self.directory.get(outline.owner).ok()?.organisation))
        });
        AttemptError::Final(JobState::Failed, format!("{}{cause}", culprit.unwrap_or_default()))
    }
}

pub async fn run(cloud: &Arc<Cloud>, lease: &Arc<Lease>, thread_guard: mpsc::Sender<()>) -> Result<(), AttemptError> {
    let job = lease.job;
    let release = cloud.ask(|trust_agent| trust_agent.introduce()).await??.release;
    if release != RELEASE {
        let reason = format!("the trust agent runs release {release} and the cloud {RELEASE}; both must run the same");
        return Err(AttemptError::Passing(reason));
    }
    let approved = Approved::load(cloud, lease).await?;
    let program = Arc::new(prepare(lease, &approved).await?);

    let dossier = AdmissionRequest { case: approved.case.clone(), join: program.join().clone() };
    let admission: Admission =
        cloud.ask(move |trust_agent| trust_agent.put(&format!("/v1/jobs/{job}"), &dossier)).await??;
    match admission.state {
        JobState::Running => {}
        // The trust agent is told of a finish only after the cloud's share is stored.
        JobState::Finished => {
            let stored = sql!("SELECT 1 FROM job_details WHERE job = $1 AND share IS NOT NULL", job);
            let lost = "the job finished once, but this database no longer has its result. Propose it again";
            let stored = stored.exists(&mut cloud.core.database.read()).await?;
            return if stored { Ok(()) } else { Err(AttemptError::Final(JobState::Failed, lost.into())) };
        }
        state => {
            return Err(AttemptError::Final(
                state,
                admission.reason.unwrap_or_else(|| "the trust agent has ended it".into()),
            ));
        }
    }

    let mut finished = train(cloud, lease, &approved, program.clone(), thread_guard).await?;
    let mut session = lease.write().await?;
    service::kept::withhold(&cloud.core, &mut session, job, &program, &mut finished.share).await?;
    let share = cloud.core.vault.wrap(jobs::SHARE, &[&job.0], &protocol::words::to_bytes(&finished.share));
    sql!("UPDATE job_details SET share = $2 WHERE job = $1", job, share).run(&mut session).await?;
    sql!("UPDATE jobs SET tally = $2 WHERE id = $1", job, Json(finished.tally)).run(&mut session).await?;
    session.commit().await?;
    let closing = Closing { state: JobState::Finished };
    Ok(cloud.ask(move |trust_agent| trust_agent.put(&format!("/v1/jobs/{job}/closing"), &closing)).await??)
}

/// The only place where pseudonyms of different uploads meet, and it takes an approved job.
async fn prepare(lease: &Lease, approved: &Arc<Approved>) -> Result<Program, AttemptError> {
    let mut pseudonyms = Vec::new();
    for outline in approved.case.outlines() {
        pseudonyms.push(uploads::pseudonyms(&lease.core, outline).await?);
    }
    let job = approved.clone();
    let joined = compute(move || {
        let (layout, settings) =
            (job.case.membership.charter.claimed().schema.layout(), &job.case.terms.claimed().settings);
        let uploads: Vec<_> =
            job.case.outlines().zip(&pseudonyms).map(|(outline, rows)| (&outline.columns[..], &rows[..])).collect();
        let join = Join::new(&layout, settings.rows, &uploads)?;
        let shared = |first| (0..uploads.len()).map(|second| join.overlap(first, second)).collect();
        let overlaps = Overlaps {
            rows: join.rows(),
            shared: (0..uploads.len()).map(shared).collect(),
            coverage: (0..=layout.inputs.len()).map(|column| join.coverage(column)).collect(),
        };
        Ok((overlaps, Program::new(layout, settings.clone(), join)))
    });
    let (overlaps, program) = joined.await?.map_err(|cause| approved.refuse(&cause))?;
    // Stored even if there are too few rows, since the overlaps then show why.
    let mut session = lease.write().await?;
    sql!("UPDATE job_details SET joined = $2 WHERE job = $1", lease.job, Json(overlaps)).run(&mut session).await?;
    session.commit().await?;
    program.map_err(|cause| approved.refuse(&cause))
}

async fn train(
    cloud: &Cloud,
    lease: &Arc<Lease>,
    approved: &Approved,
    program: Arc<Program>,
    thread_guard: mpsc::Sender<()>,
) -> Result<Finished, AttemptError> {
    let mut host = DatabaseHost::new(lease.clone(), &approved.case.manifests).await?;
    if let Some(queue) = &cloud.queue {
        let workers = Dispatcher::connect(queue.clone(), lease.clone()).await;
        host.workers = Some(Box::new(workers.map_err(|cause| AttemptError::Passing(format!("{cause:#}")))?));
    }
    let (outlet, frames) = dial::connect(&cloud.trust_agent, &format!("/v1/jobs/{}/link", lease.job))
        .await
        .map_err(AttemptError::Passing)?;
    lease.set_state(JobState::Running, None).await?;
    let (mut link, pump) = link::pair();
    let training = compute(move || {
        let _alive = thread_guard;
        let outcome = twoparty::train_as_cloud(&program, &mut link, &mut host);
        match &outcome {
            // The trust agent hangs up once its share is stored.
            Ok(_) => drop(link.receive()),
            // What was computed is worth keeping for the next attempt.
            Err(_) => drop(host.flush()),
        }
        outcome
    });
    let (outcome, ()) = tokio::join!(training, pump.run(outlet, frames));
    outcome?.map_err(|error| match error {
        twoparty::Error::Program(cause) => approved.refuse(&cause),
        twoparty::Error::Host(cause) => cause
            .downcast::<Refusal>()
            .map_or_else(|cause| AttemptError::Passing(cause.to_string()), AttemptError::from),
        error if error.is_transient() => AttemptError::Passing(error.to_string()),
        error => AttemptError::Final(JobState::Failed, error.to_string()),
    })
}
