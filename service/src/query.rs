//! A query as each service verifies, counts and answers it for itself.

use backprop::{fixed::Words, predict::Shape};
use protocol::{
    Digest, Fingerprint, JobId, Kind, Owner, Signed,
    model::{Grant, Offer},
    query::{AnswerShare, Query, Subject},
    service::Role,
};
use twoparty::{
    Channel,
    query::{Inputs, Parameters, answer_as_cloud, answer_as_trust_agent},
};

use crate::{
    context::ServiceContext,
    error::Result,
    facts::{self, Counted, Fact, QueryCount},
    kept::{self, KeptShare},
    models::{Version, grants, views},
    session::DbSession,
    sql,
};

/// How often one query may be begun. Without a limit, a server could repeat a query with other shares of the rows,
/// and get answers that the other server never counted.
const MAX_TRIES: usize = 3;

/// The model that answers a query.
pub enum Asked {
    /// A published one.
    Published(Box<Version>),
    /// That of a job, by its ID or by an offer.
    Kept(JobId),
}

/// The model that `subject` stands for, and what `sender` may ask it.
async fn resolve(session: &mut DbSession, subject: Subject, sender: Fingerprint) -> Result<(Asked, Grant)> {
    let version = match subject {
        Subject::Job(job) => return Ok((Asked::Kept(job), kept::grant(session, job, sender).await?)),
        Subject::Offer(id) => views::visible(session, id, sender).await?,
    };
    Kind::NotReady.unless(version.is_approved(), "the model waits for the approval of its contributors")?;
    let grant = grants::of_version(session, &version, sender).await?;
    Kind::Forbidden.unless(grant.quota > 0, "you have no grant for this model. Ask its publisher")?;
    Ok((version.offer().kept_job().map_or_else(|| Asked::Published(version.into()), Asked::Kept), grant))
}

/// Fills in a statement about the row of `query_tries` which says that a query was counted on the other service's word.
/// It goes by the fact's ID, so it stands for that sender and that number of rows alone.
fn heard_counts(statement: &'static str, count: &QueryCount) -> sql::Query {
    sql!(statement, count.model.id(), Fact::Queried(count.clone()).id())
}

/// Counts a query that the other service has counted, and that this one has lost in a restore or has yet to begin.
pub async fn count_as_heard(session: &mut DbSession, count: &QueryCount) -> Result<()> {
    if grants::count(session, count).await? {
        heard_counts("INSERT INTO query_tries (model, digest, tries) VALUES ($1, $2, 0)", count).run(session).await?;
    }
    Ok(())
}

/// A query that this service has verified for itself.
pub struct VerifiedQuery {
    /// What the sender signed.
    pub query: Query,
    /// Its model.
    pub asked: Asked,
    digest: Digest,
    sender: Owner,
    shape: Shape,
    /// A kept model's share and run.
    kept: Option<(Words, String)>,
    rows: Words,
}

impl VerifiedQuery {
    /// Checks that `sender` is active, signed the query, and has quota left for its rows.
    pub async fn new(context: &ServiceContext, signed: &Signed<Query>, sender: Owner) -> Result<Self> {
        sender.require_active()?;
        let (query, mut session) = (sender.signs(signed)?.clone(), context.database.read());
        Kind::BadSignature.unless(query.sender == sender.id(), "the query names another sender")?;
        let (asked, grant) = resolve(&mut session, query.subject, query.sender).await?;
        let (shape, kept) = match &asked {
            Asked::Published(version) => (version.offer().interface.shape.clone(), None),
            Asked::Kept(job) => {
                let KeptShare { shape, share, run, has_noise: _ } = kept::load(context, &mut session, *job).await?;
                (shape, Some((share, run)))
            }
        };
        let most = shape.batch();
        Kind::OverLimit
            .unless((1..=most).contains(&query.rows), format!("a query of this model has 1 to {most} rows"))?;
        let rows = query.share(context.role, &context.identity, query.rows * shape.input.width())?;
        let verified = Self { query, asked, digest: signed.digest(), sender, shape, kept, rows };
        verified.require_quota(&mut session, grant).await.map(|_| verified)
    }

    fn count(&self) -> QueryCount {
        let model = match &self.asked {
            Asked::Published(version) => {
                let Offer { publisher, name, .. } = version.offer();
                Counted::Published { version: version.id, publisher: *publisher, name: name.clone() }
            }
            Asked::Kept(job) => Counted::Kept(*job),
        };
        QueryCount { query: self.digest, sender: self.query.sender, rows: self.query.rows, model }
    }

    /// Fails unless the query may be begun. Returns how often it has been before, if it is counted already.
    async fn require_quota(&self, session: &mut DbSession, grant: Grant) -> Result<Option<usize>> {
        let count = self.count();
        let tries =
            sql!("SELECT tries FROM query_tries WHERE model = $1 AND digest = $2", count.model.id(), self.digest);
        if let Some(tries) = tries.optional(session).await? {
            let detail = format!("this query was begun {MAX_TRIES} times already. Send a new one");
            return Ok(Kind::Conflict.unless(tries < MAX_TRIES, detail).map(|()| Some(tries))?);
        }
        // Rows that were counted on the other service's word must fit the quota all the same.
        let was_heard =
            heard_counts("SELECT 1 FROM query_tries WHERE model = $1 AND digest = $2", &count).exists(session).await?;
        let used = if was_heard { grant.used.saturating_sub(count.rows) } else { grant.used };
        Grant { used, ..grant }.require(count.rows)?;
        Ok(was_heard.then_some(0))
    }

    /// Counts the rows against the sender's quota, unless this very query was counted before. Returns whether it is new.
    pub async fn charge(&self, session: &mut DbSession) -> Result<bool> {
        let (_, grant) = resolve(session, self.query.subject, self.query.sender).await?;
        let (count, counted) = (self.count(), self.require_quota(session, grant).await?);
        let tries = counted.unwrap_or(0);
        let record_try = "INSERT INTO query_tries (model, digest, tries) VALUES ($1, $2, $3)
                          ON CONFLICT (model, digest) DO UPDATE SET tries = $3";
        sql!(record_try, count.model.id(), self.digest, tries + 1).run(session).await?;
        if counted.is_none() {
            grants::count(session, &count).await?;
            facts::record(session, &Fact::Queried(count)).await?;
        }
        Ok(tries == 0)
    }

    /// Computes with the other service, and seals this one's share of the answers to the sender. It blocks.
    ///
    /// Only the cloud has the `weights` of a published model.
    pub fn answer(
        &self,
        context: &ServiceContext,
        weights: Option<&[i64]>,
        link: &mut dyn Channel,
    ) -> Result<Signed<AnswerShare>> {
        let zeros = vec![0; self.shape.parameters()];
        let parameters = match &self.kept {
            Some((share, run)) => Parameters::Kept { share, run: run.as_bytes() },
            None => Parameters::Published(weights.unwrap_or(&zeros)),
        };
        let inputs = Inputs { query: self.digest.0, shape: &self.shape, parameters, rows: &self.rows };
        let compute = if context.role == Role::Cloud { answer_as_cloud } else { answer_as_trust_agent };
        let answered = compute(inputs, link).map_err(|cause| {
            if cause.is_transient() { Kind::Unavailable } else { Kind::Conflict }.because(cause.to_string())
        })?;
        Ok(self.query.answer(&context.identity, &self.sender, &answered)?)
    }
}
