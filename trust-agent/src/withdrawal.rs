//! Destroying keys: when an upload is withdrawn, when a member departs, and when a study ends.

use std::sync::Arc;

use protocol::{Fingerprint, JobId, JobState, Kind, Owner, Signed, StudyId, UploadId, audit::Event, study::Departure};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, Fact},
    kept, membership, sql,
};

use crate::{audit, jobs, models, register, state::TrustAgentState, studies, upload_keys::withdrawn};

/// A transaction that destroys keys, and the jobs whose links it must cut afterwards.
pub struct Destruction<'a> {
    state: &'a TrustAgentState,
    pub session: DbSession,
    jobs: Vec<JobId>,
}

impl<'a> Destruction<'a> {
    pub async fn begin(state: &'a TrustAgentState) -> Result<Self> {
        Ok(Self { state, session: state.context.database.write().await?, jobs: Vec::new() })
    }

    /// Destroys the key of an upload, which must be the `caller`'s if there is one, and those of its running jobs.
    /// Returns its owner.
    async fn key(&mut self, upload: UploadId, caller: Option<Fingerprint>, reason: &str) -> Result<Fingerprint> {
        let session = &mut self.session;
        let owner: Option<Fingerprint> =
            sql!("SELECT owner FROM upload_keys WHERE id = $1", upload).optional(session).await?;
        let owner = (owner.filter(|&owner| caller.is_none_or(|caller| caller == owner)))
            .ok_or_else(|| Kind::NotFound.because(format!("you have no upload {upload}")))?;
        let live = sql!("UPDATE upload_keys SET seed = NULL WHERE id = $1 AND seed IS NOT NULL", upload);
        if live.run(session).await? == 1 {
            audit::append(session, Event::UploadKeyDestroyed { upload }, &[owner]).await?;
        }
        // Do the rest even if the key was gone already: an earlier call may have stopped when its client disconnected.
        for job in sql!("SELECT job FROM job_uploads WHERE upload = $1", upload).all(session).await? {
            jobs::end(session, job, JobState::Cancelled, Some(reason)).await?;
            self.jobs.push(job);
        }
        Ok(owner)
    }

    /// Destroys the keys of an upload that is withdrawn or replaced. Returns its owner.
    pub async fn upload(&mut self, upload: UploadId, caller: Option<Fingerprint>) -> Result<Fingerprint> {
        self.key(upload, caller, &withdrawn(upload).detail).await
    }

    /// The same, and ends the kept models that were trained on it. Returns their jobs.
    pub async fn upload_with_models(&mut self, upload: UploadId, owner: Fingerprint) -> Result<Vec<JobId>> {
        self.upload(upload, Some(owner)).await?;
        self.models(upload, owner).await
    }

    /// Destroys the share of a job's kept model, at the wish of `owner`. Returns whether there was one.
    pub async fn model(&mut self, job: JobId, owner: Fingerprint) -> Result<bool> {
        let is_kept = kept::is_held(&mut self.session, job).await?;
        if is_kept {
            kept::destroy(&mut self.session, job).await?;
            jobs::log(&mut self.session, job, Event::ModelDestroyed { job, owner }).await?;
        }
        Ok(is_kept)
    }

    /// Ends a job as the cloud has. One that finished there has failed if a restore has taken its share here.
    pub async fn job(&mut self, job: JobId, state: JobState) -> Result<()> {
        Kind::Malformed.unless(state.has_ended(), "a job ends as finished, failed or cancelled")?;
        let is_lost = state == JobState::Finished && !jobs::has_share(&mut self.session, job).await?;
        self.jobs.push(job);
        let (state, reason) =
            if is_lost { (JobState::Failed, Some(protocol::run::LOST_RESULT)) } else { (state, None) };
        jobs::end_even_if_unknown(&mut self.session, job, state, reason).await
    }

    /// Records a checked departure, and withdraws every upload that the member ever had in the study.
    async fn departure(&mut self, signed: &Signed<Departure>, signer: &Owner) -> Result<Vec<JobId>> {
        let (Departure { study, member, by }, session) = (*signed.claimed(), &mut self.session);
        if by != member {
            membership::require_not_departed(session, study, by).await?;
        }
        // Logged first, while the member is still among the readers.
        if !membership::has_departed(session, study, member).await? {
            studies::log(session, study, Event::MemberDeparted { departure: signed.clone().into() }).await?;
        }
        membership::record_departure(session, signed, &signer.keys).await?;
        let (own, mut ended) =
            (sql!("SELECT id FROM upload_keys WHERE study = $1 AND owner = $2", study, member), Vec::new());
        for upload in own.all(session).await? {
            self.key(upload, None, &format!("the contributor {member} is no longer in the study")).await?;
            ended.extend(self.models(upload, by).await?);
        }
        Ok(ended)
    }

    /// Checks and carries out a departure that the cloud has passed on.
    pub async fn departure_heard(&mut self, signed: &Signed<Departure>) -> Result<()> {
        let creator = studies::creator(&mut self.session, signed.claimed().study).await?;
        let signer = register::require(&mut self.session, signed.claimed().by).await?;
        signed.check(&signer, creator)?;
        self.departure(signed, &signer).await.map(drop)
    }

    /// Destroys the shares of the kept models that were trained on an upload, at the wish of `owner`.
    async fn models(&mut self, upload: UploadId, owner: Fingerprint) -> Result<Vec<JobId>> {
        let ended = kept::destroy_trained_on(&mut self.session, upload).await?;
        for &job in &ended {
            jobs::log(&mut self.session, job, Event::ModelDestroyed { job, owner }).await?;
        }
        Ok(ended)
    }

    pub async fn commit(self) -> Result<()> {
        self.session.commit().await?;
        self.jobs.into_iter().for_each(|job| self.state.links.cut(job));
        self.state.context.database.scrub().await
    }
}

/// Destroys an upload's key, and the keys of the running jobs that use it, and cuts their links.
///
/// An owner can destroy its own keys. The cloud, for which `caller` is `None`, can destroy any, since it could also
/// delete the data.
pub async fn destroy_keys(state: &TrustAgentState, upload: UploadId, caller: Option<Fingerprint>) -> Result<()> {
    let mut destruction = Destruction::begin(state).await?;
    let owner = destruction.upload(upload, caller).await?;
    facts::record(&mut destruction.session, &Fact::UploadDestroyed(upload, owner)).await?;
    destruction.commit().await
}

/// Like [`destroy_keys`], and ends the kept models that were trained on the upload. Returns their jobs.
pub async fn withdraw(state: &TrustAgentState, upload: UploadId, owner: Fingerprint) -> Result<Vec<JobId>> {
    let mut destruction = Destruction::begin(state).await?;
    let ended = destruction.upload_with_models(upload, owner).await?;
    facts::record(&mut destruction.session, &Fact::UploadWithdrawn(upload, owner)).await?;
    destruction.commit().await.map(|()| ended)
}

/// For a contributor: destroys this service's share of a kept model.
pub async fn destroy_model(state: &TrustAgentState, job: JobId, owner: Fingerprint) -> Result<()> {
    let mut destruction = Destruction::begin(state).await?;
    let contributes = models::contributors(&mut destruction.session, Some(job)).await?.contains(&owner);
    Kind::Forbidden.unless(contributes, "only a contributor can destroy a kept model")?;
    if destruction.model(job, owner).await? {
        facts::record(&mut destruction.session, &Fact::KeptModelDestroyed(job, owner)).await?;
    }
    destruction.commit().await
}

/// Checks and carries out a departure that `caller` has signed. Returns the jobs whose kept models have ended.
pub async fn depart(state: &TrustAgentState, caller: &Owner, signed: &Signed<Departure>) -> Result<Vec<JobId>> {
    let Departure { study, member, .. } = *signed.claimed();
    let mut destruction = Destruction::begin(state).await?;
    let session = &mut destruction.session;
    signed.check_new(caller, studies::require_invited(session, study, caller.id()).await?)?;
    studies::require_invited(session, study, member).await?;
    let ended = destruction.departure(signed, caller).await?;
    destruction.commit().await.map(|()| ended)
}

/// Carries out the departures that the cloud passed on while a restore had taken their study away.
pub async fn recall_departures(state: &TrustAgentState, study: StudyId) -> Result<()> {
    let mut session = state.context.database.read();
    for signed in facts::departures(&mut session, study).await? {
        if !membership::has_departed(&mut session, study, signed.claimed().member).await? {
            let mut destruction = Destruction::begin(state).await?;
            facts::skip_if_refused(destruction.departure_heard(&signed).await)?;
            destruction.commit().await?;
        }
    }
    Ok(())
}

/// Makes facts of what the database held before there were any.
pub async fn record_earlier(context: &ServiceContext) -> Result<()> {
    let mut session = context.database.write().await?;
    let destroyed = sql!("SELECT id, owner FROM upload_keys WHERE seed IS NULL");
    for signed in facts::record_earlier(&mut session, destroyed).await? {
        let signer = register::find(&mut session, signed.claimed().by).await?;
        facts::record(&mut session, &Fact::Departed(signed.into(), signer.map(|signer| signer.keys.into()))).await?;
    }
    session.commit().await
}

/// Destroys the keys of each study that ends, until the service stops.
pub async fn end_studies(state: Arc<TrustAgentState>) {
    let round = || async {
        for study in membership::due(&mut state.context.database.read()).await? {
            end_study(&state, study).await.ok();
        }
        Ok(())
    };
    state.context.every_second(round).await;
}

async fn end_study(state: &TrustAgentState, study: StudyId) -> Result<()> {
    let mut destruction = Destruction::begin(state).await?;
    if !membership::mark_destroyed(&mut destruction.session, study).await? {
        return Ok(());
    }
    for upload in sql!("SELECT id FROM upload_keys WHERE study = $1", study).all(&mut destruction.session).await? {
        destruction.key(upload, None, "the study has ended").await?;
        kept::destroy_trained_on(&mut destruction.session, upload).await?;
    }
    let session = &mut destruction.session;
    for job in &destruction.jobs {
        sql!("UPDATE jobs SET share = NULL WHERE id = $1", job).run(session).await?;
    }
    sql!("UPDATE pseudonym_keys SET seed = NULL WHERE study = $1", study).run(session).await?;
    sql!("DELETE FROM id_batches WHERE study = $1", study).run(session).await?;
    studies::log(session, study, Event::StudyEnded { study }).await?;
    destruction.commit().await
}
