//! Destroying keys: when an upload is withdrawn, when a member departs, and when a study ends.

use std::{sync::Arc, time::Duration};

use protocol::{Fingerprint, JobId, JobState, Kind, Owner, Signed, StudyId, UploadId, audit::Event, study::Departure};
use service::{DbSession, Result, kept, membership, sql};

use crate::{audit, jobs, state::TrustAgentState, studies, upload_keys::withdrawn};

const INTERVAL: Duration = Duration::from_secs(1);

/// A transaction that destroys keys, and the jobs whose links it must cut afterwards.
struct Destruction<'a> {
    state: &'a TrustAgentState,
    session: DbSession,
    jobs: Vec<JobId>,
}

impl<'a> Destruction<'a> {
    async fn begin(state: &'a TrustAgentState) -> Result<Self> {
        Ok(Self { state, session: state.context.database.write().await?, jobs: Vec::new() })
    }

    /// Destroys the key of an upload, which must be the `caller`'s if there is one, and those of its running jobs.
    async fn key(&mut self, upload: UploadId, caller: Option<Fingerprint>, reason: &str) -> Result<()> {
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
        Ok(())
    }

    /// Destroys the shares of the kept models that were trained on an upload, at the wish of `owner`.
    async fn models(&mut self, upload: UploadId, owner: Fingerprint) -> Result<Vec<JobId>> {
        let ended = kept::destroy_trained_on(&mut self.session, upload).await?;
        for &job in &ended {
            jobs::log(&mut self.session, job, Event::ModelDestroyed { job, owner }).await?;
        }
        Ok(ended)
    }

    async fn commit(self) -> Result<()> {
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
    destruction.key(upload, caller, &withdrawn(upload).detail).await?;
    destruction.commit().await
}

/// Like [`destroy_keys`], and ends the kept models that were trained on the upload. Returns their jobs.
pub async fn withdraw(state: &TrustAgentState, upload: UploadId, owner: Fingerprint) -> Result<Vec<JobId>> {
    let mut destruction = Destruction::begin(state).await?;
    destruction.key(upload, Some(owner), &withdrawn(upload).detail).await?;
    let ended = destruction.models(upload, owner).await?;
    destruction.commit().await.map(|()| ended)
}

/// Records a departure, and withdraws every upload that the member ever had in the study.
pub async fn depart(state: &TrustAgentState, caller: &Owner, signed: &Signed<Departure>) -> Result<Vec<JobId>> {
    let Departure { study, member, by } = *signed.claimed();
    let mut destruction = Destruction::begin(state).await?;
    let session = &mut destruction.session;
    signed.check_new(caller, studies::require_invited(session, study, caller.id()).await?)?;
    studies::require_invited(session, study, member).await?;
    // Logged first, while the member is still among the readers.
    if !membership::has_departed(session, study, member).await? {
        studies::log(session, study, Event::MemberDeparted { departure: signed.clone().into() }).await?;
    }
    membership::record_departure(session, signed).await?;
    let mut ended = Vec::new();
    for upload in sql!("SELECT id FROM upload_keys WHERE study = $1 AND owner = $2", study, member).all(session).await?
    {
        destruction.key(upload, None, &format!("the contributor {member} is no longer in the study")).await?;
        ended.extend(destruction.models(upload, by).await?);
    }
    destruction.commit().await.map(|()| ended)
}

/// Destroys the keys of each study that ends, until the service stops.
pub async fn end_studies(state: Arc<TrustAgentState>) {
    let rounds = async {
        loop {
            // Failures are logged where they arise, and the next round tries again.
            for study in membership::due(&mut state.context.database.read()).await.unwrap_or_default() {
                end_study(&state, study).await.ok();
            }
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::select! {
        () = rounds => {}
        () = state.context.stopped() => {}
    }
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
