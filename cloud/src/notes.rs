//! Comparing notes with the trust agent, which tells each of the other's facts and shows any restore.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use protocol::{Digest, JobId, JobState, Kind, Problem, Remote, UploadId};
use serde::Deserialize;
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, Fact, Mark, News, Notes, OwnFact},
    holdings::NotesInReply,
    models::{grants, removal},
    query, sql,
    sql::Json,
};
use tokio::sync::Mutex;

use crate::{agents::credentials, departures, holdings, jobs, state::Cloud, uploads, webhooks};

const INTERVAL: Duration = Duration::from_secs(1);

/// How far this process has come with the trust agent.
#[derive(Default)]
pub struct Comparison {
    /// False from the start, and from a restore, until all of the trust agent's facts are heard.
    is_caught_up: AtomicBool,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// How far the trust agent has heard this service's list.
    told: Option<Mark>,
    /// The trust agent's tenure when the holdings were last compared.
    checked: Option<Digest>,
    /// When the last comparison began, and how it ended.
    last: Option<(Instant, std::result::Result<(), Problem>)>,
}

/// Compares notes every second, until the service stops.
pub async fn run(cloud: Arc<Cloud>) {
    let rounds = async {
        loop {
            if let Err(cause) = compare(&cloud).await {
                tracing::debug!(%cause, "comparing notes must wait");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::select! {
        () = rounds => {}
        () = cloud.context.stopped() => {}
    }
    // A restore may follow this stop, so the last second's facts should not stay here alone.
    tokio::time::timeout(INTERVAL, compare(&cloud)).await.ok();
}

/// Returns once each service has heard all that the other knew at the call. Callers who wait together share one go.
pub async fn compare(cloud: &Cloud) -> Result<()> {
    let (called, mut progress) = (Instant::now(), cloud.comparison.progress.lock().await);
    if let Some((_, outcome)) = progress.last.as_ref().filter(|(begun, _)| *begun > called) {
        return Ok(outcome.clone()?);
    }
    let begun = Instant::now();
    let outcome = exchange(cloud, &mut progress).await.map_err(|error| error.0);
    progress.last = Some((begun, outcome.clone()));
    Ok(outcome?)
}

/// Like [`compare`], but fails only if this service may be behind. A full disk at either then still lets owners read.
pub async fn catch_up(cloud: &Cloud) -> Result<()> {
    compare(cloud).await.or_else(|error| if is_caught_up(cloud) { Ok(()) } else { Err(error) })
}

/// Whether this service has heard the trust agent out since its start, and since the last restore.
pub fn is_caught_up(cloud: &Cloud) -> bool {
    cloud.comparison.is_caught_up.load(Ordering::Relaxed)
}

/// What an owner is told when the trust agent fails the cloud. A wrong clock has its program compare all three.
pub fn kind_for_owners(cause: &protocol::Error) -> Kind {
    cause.kind().filter(|&kind| kind == Kind::Clock).unwrap_or(Kind::Unavailable)
}

/// Calls the trust agent. Whatever goes wrong there, the comparison is tried again.
pub async fn ask<T: Send + 'static>(
    cloud: &Cloud,
    call: impl FnOnce(&Remote) -> std::result::Result<T, protocol::Error> + Send + 'static,
) -> Result<T> {
    let unavailable =
        |cause| kind_for_owners(&cause).because(format!("it cannot compare notes with the trust agent: {cause}"));
    Ok(cloud.call_trust_agent(call).await?.map_err(unavailable)?)
}

async fn exchange(cloud: &Cloud, progress: &mut Progress) -> Result<()> {
    let mut session = cloud.context.database.read();
    let mut known_lost = None;
    loop {
        let own = Notes::write(&mut session, progress.told).await?;
        // The database can go back under a running process, at any moment. Asking afresh lets the answer show that.
        if let Some(told) = progress.told.filter(|&told| Some(told) != known_lost)
            && !facts::contains(&mut session, told).await?
        {
            progress.told = None;
            continue;
        }
        let head = own.head;
        let NotesInReply { notes: theirs, tenure } =
            ask(cloud, move |trust_agent| trust_agent.put("/v1/notes", &own)).await?;
        known_lost = (!facts::contains(&mut session, theirs.heard).await?).then_some(theirs.heard);
        if theirs.have_news(&mut session).await? {
            take_in(cloud, progress, &theirs).await?;
        }
        progress.told = Some(theirs.heard);
        if theirs.heard == head && theirs.are_heard(&mut session).await? {
            if progress.checked != Some(tenure) {
                holdings::compare(cloud).await?;
                progress.checked = Some(tenure);
            }
            cloud.comparison.is_caught_up.store(true, Ordering::Relaxed);
            return Ok(());
        }
    }
}

async fn take_in(cloud: &Cloud, progress: &mut Progress, theirs: &Notes) -> Result<()> {
    let (context, mut session) = (&cloud.context, cloud.context.database.write().await?);
    let news = theirs.take_in(context, &mut session).await?;
    let destroys = news.iter().any(News::destroys);
    for news in news {
        facts::skip_if_refused(match news {
            News::WentBack => {
                cloud.comparison.is_caught_up.store(false, Ordering::Relaxed);
                progress.checked = None;
                Ok(())
            }
            News::Shared(fact) => act_on(&mut session, fact).await,
            News::Own(OwnFact::Granted { publisher, name, owner, quota }) => {
                grants::store(&mut session, publisher, &name, owner, quota).await
            }
            News::Own(OwnFact::WebhookSet { owner, url }) => webhooks::store(&mut session, owner, url.as_ref()).await,
            // Overlaps are read from the list itself, and the other kinds are the trust agent's.
            News::Own(OwnFact::Revoked { owner, credential }) => {
                credentials::mark_revoked(&mut session, owner, credential).await.map(drop)
            }
            News::Own(_) => Ok(()),
        })?;
    }
    session.commit().await?;
    if destroys { context.database.scrub().await } else { Ok(()) }
}

async fn act_on(session: &mut DbSession, fact: Fact) -> Result<()> {
    match fact {
        Fact::UploadDestroyed(upload, owner) => {
            uploads::require_own(session, upload, owner).await?;
            uploads::destroy(session, upload).await
        }
        Fact::UploadWithdrawn(upload, owner) => {
            uploads::require_own(session, upload, owner).await?;
            uploads::destroy_with_models(session, upload).await
        }
        Fact::Departed(signed, Some(signer)) => departures::depart_as_heard(session, &signed, &signer).await,
        Fact::JobEnded(job, state) => end_again(session, job, state).await,
        Fact::KeptModelDestroyed(job, _) => jobs::destroy_kept(session, job).await.map(drop),
        Fact::OfferWithdrawn(model, _) => removal::withdraw_as_heard(session, model).await,
        Fact::Queried(count) => query::count_as_heard(session, &count).await,
        Fact::Departed(_, None) | Fact::Changed(_) | Fact::Restored { .. } | Fact::Sealed(..) => Ok(()),
    }
}

/// Ends a job that a restore has opened again.
async fn end_again(session: &mut DbSession, job: JobId, state: JobState) -> Result<()> {
    let has_share = sql!("SELECT 1 FROM job_details WHERE job = $1 AND share IS NOT NULL", job).exists(session).await?;
    let earlier = "it had ended before the cloud was restored from a backup";
    match state {
        // Its next attempt finds that it has finished.
        JobState::Finished if has_share => Ok(()),
        JobState::Finished => jobs::end(session, job, JobState::Failed, Some(jobs::LOST_HERE)).await,
        JobState::Failed | JobState::Cancelled => jobs::end(session, job, state, Some(earlier)).await,
        JobState::Proposed | JobState::Queued | JobState::Running => Ok(()),
    }
}

/// What releases up to 0.3.0 stored until the trust agent had been told.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Notice {
    Withdrawn(UploadId),
    Ended(JobId, JobState),
}

/// Makes facts of what the database held before there were any.
pub async fn record_earlier(context: &ServiceContext) -> Result<()> {
    let mut session = context.database.write().await?;
    let destroyed = sql!("SELECT id, owner FROM uploads WHERE aes_key IS NULL");
    for signed in facts::record_earlier(&mut session, destroyed).await? {
        facts::record(&mut session, &Fact::Departed(signed.into(), None)).await?;
    }
    for Json(notice) in sql!("SELECT notice FROM notices").all(&mut session).await? {
        let fact = match notice {
            Notice::Withdrawn(upload) => Fact::UploadDestroyed(upload, uploads::owner(&mut session, upload).await?),
            Notice::Ended(job, state) => Fact::JobEnded(job, state),
        };
        facts::record(&mut session, &fact).await?;
    }
    sql!("DELETE FROM notices").run(&mut session).await?;
    session.commit().await
}
