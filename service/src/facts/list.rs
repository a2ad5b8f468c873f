//! A service's list of facts.

use protocol::{Blob, Digest, Signed, StudyId, study::Departure};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::kinds::{Fact, OwnFact, departures_from};
use crate::{
    context::ServiceContext,
    error::Result,
    session::DbSession,
    sql,
    sql::{Json, Query},
};

const OWN_FACT: &str = "own fact";

/// A point in one service's list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Mark {
    /// The number of facts before it.
    pub(super) place: usize,
    /// The hash of them all.
    pub(super) link: Digest,
}

impl Mark {
    pub(super) const START: Self = Self { place: 0, link: Digest([0; 32]) };
}

/// The end of the list.
pub(super) async fn head(session: &mut DbSession) -> Result<Mark> {
    let last = sql!("SELECT place, link FROM facts ORDER BY place DESC LIMIT 1").optional(session).await?;
    Ok(last.map_or(Mark::START, |(place, link)| Mark { place, link }))
}

/// Whether this service's list passes through `mark`.
pub async fn contains(session: &mut DbSession, mark: Mark) -> Result<bool> {
    let stored = sql!("SELECT 1 FROM facts WHERE place = $1 AND link = $2", mark.place, mark.link);
    Ok(mark == Mark::START || stored.exists(session).await?)
}

/// Appends a fact unless it is there. Returns whether it is new.
pub(super) async fn append(session: &mut DbSession, fact: &Fact, subject: Option<&str>, rank: i64) -> Result<bool> {
    let (id, last) = (fact.id(), head(session).await?);
    let appended = sql!(
        "INSERT INTO facts (place, id, link, fact, subject, rank) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (id) DO NOTHING",
        last.place + 1,
        id,
        Digest::of("link of facts", &[&last.link.0, &id.0]),
        Json(fact),
        subject,
        rank,
    );
    Ok(appended.run(session).await? == 1)
}

/// Records a fact in the transaction that makes it true. Returns whether it is new.
pub async fn record(session: &mut DbSession, fact: &Fact) -> Result<bool> {
    append(session, fact, fact.subject().as_deref(), 0).await
}

/// Records that this transaction stores something which a restore could lose.
pub async fn record_change(session: &mut DbSession) -> Result<()> {
    record(session, &Fact::Changed(Digest(protocol::random()))).await.map(drop)
}

/// The rank of the newest fact about `subject`.
pub(super) async fn newest_rank(session: &mut DbSession, subject: Option<&str>) -> Result<i64> {
    sql!("SELECT COALESCE(MAX(rank), 0) FROM facts WHERE subject = $1", subject).one(session).await
}

/// Records a fact that the other service holds for this one without being able to read it.
pub async fn record_own(context: &ServiceContext, session: &mut DbSession, own: &OwnFact) -> Result<()> {
    let subject = own.subject();
    // The clock puts it ahead of the facts that a restore has taken, and that have yet to come back.
    let rank = protocol::now_in_milliseconds().max(newest_rank(session, subject.as_deref()).await?.saturating_add(1));
    let contents = serde_json::to_vec(&(rank, own)).expect("a fact has string keys only");
    let fact = Fact::Sealed(context.role, Blob(context.cipher.wrap(OWN_FACT, &[], &contents)));
    append(session, &fact, subject.as_deref(), rank).await.map(drop)
}

/// The rank and contents of a fact that this service has sealed.
pub(super) fn open(context: &ServiceContext, fact: &Fact) -> Option<(i64, OwnFact)> {
    match fact {
        Fact::Sealed(role, envelope) if *role == context.role => {
            serde_json::from_slice(&context.cipher.open(OWN_FACT, &[], &envelope.0).ok()?).ok()
        }
        _ => None,
    }
}

pub(super) async fn about(session: &mut DbSession, subject: &str) -> Result<Vec<Fact>> {
    let facts = sql!("SELECT fact FROM facts WHERE subject = $1 ORDER BY rank, place", subject).all(session).await?;
    Ok(facts.into_iter().map(|Json(fact)| fact).collect())
}

/// This service's own facts about a study as a whole, oldest first.
pub async fn own_facts_of_study(
    context: &ServiceContext,
    session: &mut DbSession,
    study: StudyId,
) -> Result<Vec<OwnFact>> {
    Ok(about(session, &study.to_string()).await?.iter().filter_map(|fact| Some(open(context, fact)?.1)).collect())
}

/// The departures from a study that either service has recorded. Their signatures are unchecked.
pub async fn departures(session: &mut DbSession, study: StudyId) -> Result<Vec<Signed<Departure>>> {
    let facts = about(session, &departures_from(study)).await?.into_iter();
    Ok(facts.filter_map(|fact| if let Fact::Departed(signed, _) = fact { Some(*signed) } else { None }).collect())
}

/// Once for each database, makes facts of the `destroyed` uploads, each with its owner, from before there were facts.
/// Returns the departures of that time, in the order in which the caller must record them.
pub async fn record_earlier(session: &mut DbSession, destroyed: Query) -> Result<Vec<Signed<Departure>>> {
    if sql!("DELETE FROM settings WHERE name = 'earlier facts'").run(session).await? == 0 {
        return Ok(Vec::new());
    }
    for (upload, owner) in destroyed.all(session).await? {
        record(session, &Fact::UploadDestroyed(upload, owner)).await?;
    }
    // A creator who has left removes nobody, so removals come first.
    let mut departures: Vec<Signed<Departure>> = sql!("SELECT departure FROM departures").all(session).await?;
    departures.sort_by_key(|signed| signed.claimed().by == signed.claimed().member);
    Ok(departures)
}
