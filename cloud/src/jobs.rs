//! A job's life as members see it: proposed, approved, ended, released.

use backprop::{JobKind, MAX_UPLOADS, ModelWords};
use protocol::{
    Fingerprint, JobId, JobState, JobStatus, JobSummary, Kind, Owner, Signed, StudyId,
    given_model::SOLE_RECIPIENT,
    job::{Approval, JobView, Release, SignedJob, Terms},
    limits, now,
};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, Fact},
    kept, run, run_blocking, sql,
    sql::Json,
};
use twoparty::Tally;

use crate::{models, owners, state::Cloud, studies, uploads, webhooks};

/// Why a job fails whose result this service has lost.
pub const LOST_HERE: &str = "the job finished once, but the cloud no longer has that result, most likely since it was \
                             restored from a backup. Propose the job again";

/// Fails unless `owner` gets the job's model. Returns whether it contributes too.
pub async fn require_recipient(session: &mut DbSession, job: JobId, owner: Fingerprint) -> Result<bool> {
    let row = sql!("SELECT contributes FROM recipients WHERE job = $1 AND owner = $2", job, owner)
        .optional::<i64>(session)
        .await?;
    let detail = || format!("there is no job {job} for you. A job is for the recipients that it names");
    let contributes = row.ok_or_else(|| Kind::NotFound.because(detail()))? == 1;
    let study = studies::of_job(session, job).await?;
    service::membership::require_not_departed(session, study, owner).await.map(|()| contributes)
}

/// Fails unless `owner` is the job's proposer or a recipient. Returns whether it is a recipient.
pub async fn require_party(session: &mut DbSession, job: JobId, owner: Fingerprint) -> Result<bool> {
    let refusal = match require_recipient(session, job, owner).await {
        Err(refusal) if refusal.0.kind == Kind::NotFound => refusal,
        found => return found.map(|_| true),
    };
    let proposed = sql!("SELECT 1 FROM jobs WHERE id = $1 AND proposer = $2", job, owner).exists(session).await?;
    if !proposed {
        return Err(refusal);
    }
    let study = studies::of_job(session, job).await?;
    service::membership::require_not_departed(session, study, owner).await.map(|()| false)
}

pub async fn terms(session: &mut DbSession, job: JobId) -> Result<Signed<Terms>> {
    let terms: Signed<Terms> = sql!("SELECT terms FROM job_details WHERE job = $1", job).one(session).await?;
    Kind::Damaged.unless(terms.id() == job, "the job's stored terms are damaged")?;
    Ok(terms)
}

pub async fn approvals(session: &mut DbSession, job: JobId) -> Result<Vec<Signed<Approval>>> {
    sql!("SELECT approval FROM recipients WHERE job = $1 AND approval IS NOT NULL ORDER BY owner", job)
        .all(session)
        .await
}

/// Gathers the statements that `terms` rest on, as yet unchecked.
pub async fn load_signed(session: &mut DbSession, terms: Signed<Terms>) -> Result<SignedJob> {
    let view = studies::view(session, terms.claimed().study()).await?;
    let manifest = |(id, _): &(_, _)| {
        Kind::Conflict.unless(!view.lost.contains(id), uploads::lost(*id))?;
        let manifest = view.uploads.iter().find(|manifest| manifest.claimed().outline.id == *id);
        manifest
            .cloned()
            .ok_or_else(|| Kind::Gone.because(format!("upload {id} is not in the study, or was withdrawn")))
    };
    let manifests = terms.claimed().uploads.iter().map(manifest).collect::<std::result::Result<_, _>>()?;
    Ok(SignedJob { approvals: approvals(session, terms.id()).await?, membership: view.membership, terms, manifests })
}

/// This service's words of the model that a job applies.
pub async fn model_words(context: &ServiceContext, session: &mut DbSession, job: &SignedJob) -> Result<ModelWords> {
    let owners = models::contributors(session, job.terms.claimed().kept_model()?).await?;
    service::given_model::words(context, session, job, &owners).await
}

/// Stores a proposal. Nothing here looks at pseudonyms, so a refusal says nothing about overlaps.
pub async fn propose(cloud: &Cloud, job: JobId, proposer: &Owner, terms: Signed<Terms>) -> Result<()> {
    let (study, mut session) = (terms.claimed().study(), cloud.context.database.read());
    studies::require_member(&mut session, study, proposer.id()).await?;
    let own = terms.id() == job && proposer.signs(&terms)?.proposer == proposer.id();
    Kind::BadSignature.unless(own, "the terms are those of another job")?;
    let within = terms.claimed().uploads.len() <= MAX_UPLOADS && terms.claimed().recipients.len() <= limits::MEMBERS;
    Kind::OverLimit
        .unless(within, format!("a job has at most {MAX_UPLOADS} uploads and {} recipients", limits::MEMBERS))?;
    let signed_job = load_signed(&mut session, terms).await?;
    let directory = owners::look_up(cloud, signed_job.parties()).await?;
    let signed_job = run_blocking(move || signed_job.check(&directory).map(|_| signed_job)).await??;
    model_words(&cloud.context, &mut session, &signed_job).await?;

    let mut session = cloud.context.database.write().await?;
    if sql!("SELECT 1 FROM jobs WHERE id = $1", job).exists(&mut session).await? {
        return Ok(());
    }
    let open = sql!(
        "SELECT COUNT(*) FROM jobs WHERE study = $1 AND proposer = $2 AND state IN ('proposed', 'queued', 'running')",
        study,
        proposer.id(),
    );
    let too_many = format!("a member has at most {} open jobs in a study. Cancel one", limits::OPEN_JOBS);
    Kind::OverLimit.unless(open.one::<usize>(&mut session).await? < limits::OPEN_JOBS, too_many)?;
    sql!(
        "INSERT INTO jobs (id, place, study, proposer, proposed_at, state)
         VALUES ($1, (SELECT COALESCE(MAX(place), 0) + 1 FROM jobs), $2, $3, $4, 'proposed')",
        job,
        study,
        proposer.id(),
        now(),
    )
    .run(&mut session)
    .await?;
    sql!("INSERT INTO job_details (job, terms) VALUES ($1, $2)", job, signed_job.terms).run(&mut session).await?;
    for upload in signed_job.outlines().map(|outline| outline.id) {
        let live = sql!(
            "INSERT INTO job_uploads (upload, job) SELECT id, $2 FROM uploads WHERE id = $1 AND aes_key IS NOT NULL",
            upload,
            job
        );
        Kind::Gone.unless(live.run(&mut session).await? == 1, format!("upload {upload} was withdrawn"))?;
    }
    let contributors = signed_job.contributors();
    for recipient in &signed_job.terms.claimed().recipients {
        let contributes = i64::from(contributors.contains(recipient));
        sql!("INSERT INTO recipients (job, owner, contributes) VALUES ($1, $2, $3)", job, recipient, contributes)
            .run(&mut session)
            .await?;
    }
    webhooks::announce(&mut session, job, JobState::Proposed).await?;
    session.after_commit(move || tracing::info!(%job, %study, "job proposed"));
    facts::count_change(&mut session, proposer.id()).await?;
    facts::record_change(&mut session).await?;
    session.commit().await
}

/// Records an approval, and queues the job if it was the last. One from a member without an upload changes nothing.
pub async fn approve(cloud: &Cloud, job: JobId, owner: &Owner, signed: &Signed<Approval>) -> Result<JobStatus> {
    let mut session = cloud.context.database.read();
    require_recipient(&mut session, job, owner.id()).await?;
    let (approval, terms) = (owner.signs(signed)?, terms(&mut session, job).await?);
    let fits = approval.owner == owner.id() && approval.terms == terms.digest();
    Kind::BadSignature.unless(fits, "the approval is for another job")?;
    let contributors: Vec<Fingerprint> =
        sql!("SELECT owner FROM recipients WHERE job = $1 AND contributes = 1", job).all(&mut session).await?;
    if contributors.contains(&owner.id()) {
        approval.check_complete(owner, terms.claimed().needs_waiver(contributors))?;
    }

    let mut session = cloud.context.database.write().await?;
    let before = status(&mut session, job).await?;
    let cancelled = format!("the job was cancelled: {}", before.reason.as_deref().unwrap_or_default());
    Kind::Gone.unless(before.state != JobState::Cancelled, cancelled)?;
    // An approval under a new key replaces the old one, which would not start the job.
    let is_retired = |old: &Signed<Approval>| old.claimed().owner == owner.id() && old.signer() != signed.signer();
    let replaces = !before.state.has_ended() && approvals(&mut session, job).await?.iter().any(is_retired);
    if before.state == JobState::Proposed || replaces {
        sql!(
            "UPDATE recipients SET approval = $3 WHERE job = $1 AND owner = $2 AND contributes = 1",
            job,
            owner.id(),
            signed
        )
        .run(&mut session)
        .await?;
        if before.awaiting == [owner.id()] {
            sql!("UPDATE jobs SET state = 'queued' WHERE id = $1", job).run(&mut session).await?;
        }
        let owner = owner.id();
        session.after_commit(move || tracing::info!(%job, %owner, "job approved"));
        facts::record_change(&mut session).await?;
    }
    let after = status(&mut session, job).await?;
    session.commit().await?;
    cloud.wake_scheduler.notify_one();
    Ok(after)
}

pub async fn cancel(context: &ServiceContext, job: JobId, owner: &Owner) -> Result<()> {
    let mut session = context.database.write().await?;
    let contributes =
        require_party(&mut session, job, owner.id()).await? && require_recipient(&mut session, job, owner.id()).await?;
    let (state, proposer): (JobState, Fingerprint) =
        sql!("SELECT state, proposer FROM jobs WHERE id = $1", job).one(&mut session).await?;
    Kind::Forbidden
        .unless(contributes || proposer == owner.id(), "only its proposer or a contributor can cancel a job")?;
    Kind::Conflict.unless(state != JobState::Finished, "the job has already finished")?;
    end(&mut session, job, JobState::Cancelled, Some(&format!("{} asked for that", owner.organisation))).await?;
    session.commit().await?;
    context.database.scrub().await
}

/// Ends a job that is still open: voids its lease, deletes its records and its seed, and asks the trust agent to destroy its key.
pub async fn end(session: &mut DbSession, job: JobId, state: JobState, reason: Option<&str>) -> Result<()> {
    let open = sql!(
        "UPDATE jobs SET state = $2, reason = $3, lease = NULL WHERE id = $1 AND state IN ('proposed', 'queued', 'running')",
        job,
        state,
        reason,
    );
    if open.run(session).await? == 0 {
        return Ok(());
    }
    sql!("DELETE FROM records WHERE job = $1", job).run(session).await?;
    run::end(session, job).await?;
    webhooks::announce(session, job, state).await?;
    let reason = reason.map(String::from);
    session.after_commit(move || tracing::info!(%job, %state, reason, "job ended"));
    if state != JobState::Finished {
        kept::destroy(session, job).await?;
        sql!("UPDATE job_details SET share = NULL WHERE job = $1", job).run(session).await?;
    }
    facts::record(session, &Fact::JobEnded(job, state)).await.map(drop)
}

/// Destroys this service's share of a job's kept model. Returns whether there was one.
pub async fn destroy_kept(session: &mut DbSession, job: JobId) -> Result<bool> {
    let is_kept = kept::is_held(session, job).await?;
    if is_kept {
        kept::destroy(session, job).await?;
        cancel_those_applying(session, job).await?;
    }
    Ok(is_kept)
}

/// Cancels the open jobs of its study that apply the kept model of `kept_by`, which has been destroyed.
pub async fn cancel_those_applying(session: &mut DbSession, kept_by: JobId) -> Result<()> {
    let study = studies::of_job(session, kept_by).await?;
    let open = sql!("SELECT id FROM jobs WHERE study = $1 AND state IN ('proposed', 'queued', 'running')", study);
    let reason = format!("it applies the kept model of job {kept_by}, which was destroyed");
    for job in open.all(session).await? {
        if terms(session, job).await?.claimed().kept_model()? == Some(kept_by) {
            end(session, job, JobState::Cancelled, Some(&reason)).await?;
        }
    }
    Ok(())
}

pub async fn status(session: &mut DbSession, job: JobId) -> Result<JobStatus> {
    let row = sql!("SELECT state, reason, progress, lease_expires FROM jobs WHERE id = $1", job);
    let (mut state, mut reason, progress, expires): (JobState, _, Option<Json<_>>, i64) = row.one(session).await?;
    let (mut awaiting, mut shown_tally) = (Vec::new(), None);
    match state {
        // The work follows from the number of joined rows, which a job with noise hides.
        JobState::Finished if terms(session, job).await?.claimed().settings.epsilon.is_none() => {
            shown_tally = tally(session, job).await?;
        }
        JobState::Proposed => {
            let missing = sql!(
                "SELECT owner FROM recipients WHERE job = $1 AND contributes = 1 AND approval IS NULL ORDER BY owner",
                job
            );
            awaiting = missing.all(session).await?;
        }
        JobState::Running if expires < session.now().await? => {
            (state, reason) =
                (JobState::Queued, Some("the process that ran it has stopped, and no other is free yet".into()));
        }
        JobState::Queued if reason.is_none() => {
            let busy: usize = sql!("SELECT COUNT(*) FROM jobs WHERE state = 'running'").one(session).await?;
            reason = Some(if busy == 0 {
                "it is about to start".into()
            } else {
                format!("its turn comes after other jobs ({busy} running)")
            });
        }
        _ => {}
    }
    Ok(JobStatus { state, awaiting, reason, progress: progress.map(|json| json.0), tally: shown_tally })
}

/// For a proposer who is no recipient: all that could tell of an exact job's joined rows is left out.
pub fn without_sizes(status: JobStatus) -> JobStatus {
    let withheld = (status.state == JobState::Failed).then(|| "its recipients are told why".into());
    JobStatus { reason: withheld.or(status.reason), progress: None, tally: None, ..status }
}

pub async fn tally(session: &mut DbSession, job: JobId) -> Result<Option<Tally>> {
    let tally: Option<Json<_>> = sql!("SELECT tally FROM jobs WHERE id = $1", job).one(session).await?;
    Ok(tally.map(|json| json.0))
}

pub async fn view(session: &mut DbSession, job: JobId) -> Result<JobView> {
    let status = status(session, job).await?;
    let (exact, noisy): (Option<Json<_>>, Option<Json<_>>) =
        sql!("SELECT joined, noisy_overlaps FROM job_details WHERE job = $1", job).one(session).await?;
    let (terms, approvals) = (terms(session, job).await?, approvals(session, job).await?);
    Ok(JobView {
        terms,
        approvals,
        status,
        overlaps: exact.map(|json| json.0),
        noisy_overlaps: noisy.map(|json| json.0),
    })
}

pub async fn of_study(session: &mut DbSession, study: StudyId) -> Result<Vec<JobSummary>> {
    let rows = sql!(
        "SELECT j.id, j.state, j.proposed_at, d.terms FROM jobs j JOIN job_details d ON d.job = j.id WHERE j.study = $1 ORDER BY j.place",
        study,
    );
    let summary = |(id, state, proposed_at, terms): (_, _, _, Signed<Terms>)| {
        let Terms { uploads, proposer, settings, .. } = terms.claimed();
        JobSummary {
            id,
            state,
            uploads: uploads.iter().map(|&(upload, _)| upload).collect(),
            proposer: *proposer,
            proposed_at,
            epsilon: settings.epsilon,
        }
    };
    Ok(rows.all(session).await?.into_iter().map(summary).collect())
}

/// Seals this service's share to a recipient named in the terms that every contributor approved.
pub async fn release(context: &ServiceContext, job: JobId, recipient: &Owner) -> Result<Release> {
    let mut session = context.database.read();
    require_recipient(&mut session, job, recipient.id()).await?;
    studies::require_in_study_of(&mut session, job, recipient.id()).await?;
    let terms = terms(&mut session, job).await?;
    if let JobKind::Score { upload, .. } = terms.claimed().settings.kind {
        let &(scored, _) = terms.claimed().uploads.get(upload).ok_or_else(|| Kind::Damaged.because(SOLE_RECIPIENT))?;
        let is_own = sql!("SELECT 1 FROM uploads WHERE id = $1 AND owner = $2", scored, recipient.id());
        Kind::Forbidden.unless(is_own.exists(&mut session).await?, SOLE_RECIPIENT)?;
    }
    let named = terms.claimed().recipients.contains(&recipient.id());
    Kind::Damaged.unless(named, "the job's stored recipients are not those of its terms")?;
    let (state, reason): (JobState, Option<String>) =
        sql!("SELECT state, reason FROM jobs WHERE id = $1", job).one(&mut session).await?;
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    Kind::NotReady
        .unless(state == JobState::Finished, format!("there is no model, since the job's state is {state}{reason}"))?;
    let share: Vec<u8> = sql!("SELECT share FROM job_details WHERE job = $1", job).one(&mut session).await?;
    run::release(context, &mut session, job, &share, recipient).await
}
