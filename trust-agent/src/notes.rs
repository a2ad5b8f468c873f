//! Comparing notes with the cloud: acting on its facts, and taking back this service's own after a restore.

use std::sync::atomic::Ordering;

use protocol::{Digest, JobState, Kind};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, Fact, News, Notes, OwnFact},
    holdings::{Differences, Holdings, NotesInReply},
    models::{grants, removal},
    query, run, sql,
};

use crate::{budgets, era, pseudonyms, register, state::TrustAgentState, withdrawal::Destruction};

const CATCHING_UP: &str = "it was restored from a backup, and waits for the cloud to tell it what has happened since. \
                           If this lasts, ask the cloud's operator whether the cloud is running";

/// Takes in the cloud's notes, and answers with this service's.
pub async fn compare(state: &TrustAgentState, theirs: &Notes) -> Result<NotesInReply> {
    let (context, mut session) = (&state.context, state.context.database.read());
    if theirs.have_news(&mut session).await? {
        take_in(state, theirs).await?;
    }
    if theirs.are_heard(&mut session).await? {
        era::note_caught_up(context).await?;
        state.has_compared.store(true, Ordering::Relaxed);
    }
    let tenure = Digest::of("tenure", &[&state.start.0, &era::current(&mut session).await?.0]);
    Ok(NotesInReply { notes: Notes::write(&mut session, Some(theirs.heard)).await?, tenure })
}

async fn take_in(state: &TrustAgentState, theirs: &Notes) -> Result<()> {
    let (context, mut destruction) = (&state.context, Destruction::begin(state).await?);
    let news = theirs.take_in(context, &mut destruction.session).await?;
    let destroys = news.iter().any(News::destroys);
    for news in news {
        let session = &mut destruction.session;
        facts::skip_if_refused(match news {
            // The file in the state folder may have shown this restore already.
            News::WentBack if era::is_catching_up(session).await? => Ok(()),
            News::WentBack => era::begin(session, era::Evidence::CloudsWord).await,
            News::Shared(fact) => act_on(&mut destruction, fact).await,
            News::Own(own) => take_back(session, own).await,
        })?;
    }
    if destroys { destruction.commit().await } else { destruction.session.commit().await }
}

async fn act_on(destruction: &mut Destruction<'_>, fact: Fact) -> Result<()> {
    match fact {
        Fact::UploadDestroyed(upload, owner) => destruction.upload(upload, Some(owner)).await.map(drop),
        Fact::UploadWithdrawn(upload, owner) => destruction.upload_with_models(upload, owner).await.map(drop),
        Fact::Departed(signed, _) => destruction.departure_heard(&signed).await,
        Fact::JobEnded(job, state) => destruction.job(job, state).await,
        Fact::KeptModelDestroyed(job, by) => destruction.model(job, by).await.map(drop),
        Fact::OfferWithdrawn(model, _) => removal::withdraw_as_heard(&mut destruction.session, model).await,
        Fact::Queried(count) => query::count_as_heard(&mut destruction.session, &count).await,
        Fact::Changed(_) | Fact::Restored { .. } | Fact::Sealed(..) => Ok(()),
    }
}

async fn take_back(session: &mut DbSession, own: OwnFact) -> Result<()> {
    match own {
        OwnFact::Registered { owner, contact, registered_at } => {
            register::take_back_decision(session, &owner, &contact, registered_at).await
        }
        OwnFact::Rotated(chain) => register::store_keys(session, &chain).await.map(drop),
        OwnFact::Admitted { job, study, is_exact, totals, recipients } => {
            // Its seeds are lost, and its approvals must not serve again.
            let reason = run::lost_by(protocol::service::Role::TrustAgent);
            sql!("INSERT INTO jobs (id, state, reason) VALUES ($1, 'failed', $2) ON CONFLICT DO NOTHING", job, reason)
                .run(session)
                .await?;
            for owner in recipients {
                let named = "INSERT INTO recipients (job, owner) SELECT $1, id FROM owners WHERE id = $2
                             ON CONFLICT DO NOTHING";
                sql!(named, job, owner).run(session).await?;
            }
            for (owner, total) in totals {
                register::require(session, owner).await?;
                budgets::store_charge(session, job, owner, study, total, is_exact).await?;
            }
            Ok(())
        }
        OwnFact::Capped(signed) => {
            register::require(session, signed.claimed().owner).await?;
            budgets::store_cap(session, &signed).await
        }
        OwnFact::IdsCounted { study, owner, list, ids } => {
            pseudonyms::IdList { study, owner, name: list }.store_count(session, ids).await
        }
        OwnFact::IdsAnswered { study, owner, list, position, digest } => {
            pseudonyms::IdList { study, owner, name: list }.store_batch(session, position, digest).await.map(drop)
        }
        OwnFact::Granted { publisher, name, owner, quota } => {
            grants::store(session, publisher, &name, owner, quota).await
        }
        OwnFact::OverlapsCounted { .. } | OwnFact::WebhookSet { .. } | OwnFact::Revoked { .. } => Ok(()),
    }
}

/// The cloud is served only once it has been heard out since this start, and since the last restore.
pub async fn require_compared(state: &TrustAgentState) -> Result<()> {
    let has_compared =
        state.has_compared.load(Ordering::Relaxed) && !era::is_catching_up(&mut state.context.database.read()).await?;
    Ok(Kind::NotReady.unless(has_compared, "it has yet to compare notes with the cloud. Try again")?)
}

/// After a restore that this service knows of, owners wait until it has heard again what it has lost.
pub async fn require_caught_up(context: &ServiceContext) -> Result<()> {
    Ok(Kind::Unavailable.unless(!era::is_catching_up(&mut context.database.read()).await?, CATCHING_UP)?)
}

/// The same for a withdrawal, which the cloud must not be able to hold up by claiming a restore.
pub async fn require_caught_up_by_own_evidence(context: &ServiceContext) -> Result<()> {
    let waits = era::is_catching_up_by_own_evidence(&mut context.database.read()).await?;
    Ok(Kind::Unavailable.unless(!waits, CATCHING_UP)?)
}

/// Which of the cloud's uploads and results this service has no half of.
pub async fn differences(context: &ServiceContext, Holdings { uploads, results }: Holdings) -> Result<Differences> {
    let (mut session, mut differences) = (context.database.read(), Differences::default());
    for (upload, key) in uploads {
        let issued = sql!("SELECT 1 FROM upload_keys WHERE id = $1 AND public_key_digest = $2", upload, key);
        if !issued.exists(&mut session).await? {
            differences.lost_uploads.push(upload);
        }
    }
    for (job, clouds_run) in results {
        let state = sql!("SELECT state FROM jobs WHERE id = $1", job).optional(&mut session).await?;
        if state != Some(JobState::Finished) || run::id(context, &mut session, job).await? != clouds_run {
            differences.lost_results.push(job);
        }
    }
    differences.running = sql!("SELECT id FROM jobs WHERE state = 'running'").all(&mut session).await?;
    Ok(differences)
}
