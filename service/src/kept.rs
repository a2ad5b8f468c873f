//! A service's share of each kept model, and its own count of every member's queries. Both services use this code.

use backprop::{Program, fixed::Words, predict::Shape};
use protocol::{
    Digest, Fingerprint, JobId, Kind, Owner, Signed,
    model::Grant,
    query::{AnswerShare, Query},
};
use twoparty::{Channel, Finished, kept::Shares};

use crate::{context::ServiceContext, error::Result, session::DbSession, sql, sql::Json};

const MODEL_LABEL: &str = "share of a kept model";
/// How often one query may be begun. Without a limit, a server could repeat a query with other shares of the rows,
/// and get answers that the other server never counted.
const MAX_TRIES: usize = 3;

/// If the job keeps its model, stores the service's share of that.
pub async fn store(
    context: &ServiceContext,
    session: &mut DbSession,
    job: JobId,
    program: &Program,
    finished: &Finished,
) -> Result<()> {
    let (Some(keep), Some(model)) = (program.settings().keep, &finished.kept_model) else { return Ok(()) };
    let model = protocol::words::to_bytes(model);
    sql!(
        "INSERT INTO kept_models (job, shape, quota, share) VALUES ($1, $2, $3, $4)
         ON CONFLICT (job) DO UPDATE SET share = $4",
        job,
        Json(keep.shape(program.layout(), program.settings())),
        i64::from(keep.quota),
        context.cipher.wrap(MODEL_LABEL, &[&job.0], &model),
    )
    .run(session)
    .await
    .map(drop)
}

/// Deletes the service's share of a job's model, if it has one.
pub async fn destroy(session: &mut DbSession, job: JobId) -> Result<()> {
    sql!("DELETE FROM kept_charges WHERE job = $1", job).run(session).await?;
    sql!("DELETE FROM kept_models WHERE job = $1", job).run(session).await.map(drop)
}

/// What `member` may still ask of a finished job's model. Fails unless the job names it.
pub async fn grant(session: &mut DbSession, job: JobId, member: Fingerprint) -> Result<Grant> {
    let row = sql!(
        "SELECT k.quota, q.used FROM kept_models k
         JOIN jobs j ON j.id = k.job AND j.state = 'finished'
         JOIN recipients r ON r.job = k.job AND r.owner = $2
         LEFT JOIN kept_queries q ON q.job = k.job AND q.owner = $2
         WHERE k.job = $1",
        job,
        member,
    );
    let absent =
        || format!("job {job} keeps no model for you. It has not finished, or a contributor destroyed the model");
    let (quota, used): (_, Option<_>) = row.optional(session).await?.ok_or_else(|| Kind::NotFound.because(absent()))?;
    Ok(Grant { owner: member, quota, used: used.unwrap_or(0) })
}

/// The function by which the cloud or the trust agent computes its share of the answers.
pub type AnswerFn = fn(Shares<'_>, &mut dyn Channel) -> twoparty::Result<Words>;

/// A query that this service has verified for itself.
pub struct VerifiedQuery {
    query: Query,
    digest: Digest,
    sender: Owner,
    shape: Shape,
    model: Words,
    rows: Words,
    count: usize,
}

impl VerifiedQuery {
    /// Checks that `sender` is active, signed the query, and has quota left for its rows.
    pub async fn new(context: &ServiceContext, signed: &Signed<Query>, sender: Owner) -> Result<Self> {
        sender.require_active()?;
        let (query, mut session) = (sender.signs(signed)?.clone(), context.database.read());
        Kind::BadSignature.unless(query.sender == sender.id(), "the query names another sender")?;
        grant(&mut session, query.job, query.sender).await?;
        let stored = sql!("SELECT shape, share FROM kept_models WHERE job = $1", query.job);
        let (Json(shape), wrapped): (Json<Shape>, Vec<u8>) = stored.one(&mut session).await?;
        let model = protocol::words::from_bytes(&context.cipher.open(MODEL_LABEL, &[&query.job.0], &wrapped)?);
        let rows = query.rows(context.role, &context.identity)?;
        let count = shape.count_rows(&rows).map_err(|cause| Kind::Malformed.because(cause.to_string()))?;
        Kind::OverLimit
            .unless(count <= shape.batch(), format!("a query of this model has at most {} rows", shape.batch()))?;
        let verified = Self { query, digest: signed.digest(), sender, shape, model, rows, count };
        verified.require_quota(&mut session).await.map(|_| verified)
    }

    /// Fails unless the query may be begun. Returns how often it has been before.
    async fn require_quota(&self, session: &mut DbSession) -> Result<usize> {
        let grant = grant(session, self.query.job, self.query.sender).await?;
        let tries = sql!("SELECT tries FROM kept_charges WHERE job = $1 AND digest = $2", self.query.job, self.digest);
        let tries: usize = tries.optional(session).await?.unwrap_or(0);
        if tries == 0 {
            grant.require(self.count)?;
        }
        Kind::Conflict
            .unless(tries < MAX_TRIES, format!("this query was begun {MAX_TRIES} times already. Send a new one"))?;
        Ok(tries)
    }

    /// Counts the rows against the sender's quota, unless this very query was counted before. Returns whether it is new.
    pub async fn charge(&self, session: &mut DbSession) -> Result<bool> {
        let (Query { job, sender, .. }, tries) = (&self.query, self.require_quota(session).await?);
        let record_try = "INSERT INTO kept_charges (job, digest, tries) VALUES ($1, $2, $3)
                    ON CONFLICT (job, digest) DO UPDATE SET tries = $3";
        sql!(record_try, *job, self.digest, tries + 1).run(session).await?;
        if tries == 0 {
            let count = "INSERT INTO kept_queries (job, owner, used) VALUES ($1, $2, $3)
                         ON CONFLICT (job, owner) DO UPDATE SET used = kept_queries.used + $3";
            sql!(count, *job, *sender, self.count).run(session).await?;
        }
        Ok(tries == 0)
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.count
    }

    /// Computes with the other service, and seals this one's share of the answers to the sender. It blocks.
    pub fn answer(
        &self,
        context: &ServiceContext,
        compute_share: AnswerFn,
        link: &mut dyn Channel,
    ) -> Result<Signed<AnswerShare>> {
        let share = compute_share(Shares { shape: &self.shape, model: &self.model, rows: &self.rows }, link).map_err(
            |cause| if cause.is_transient() { Kind::Unavailable } else { Kind::Malformed }.because(cause.to_string()),
        )?;
        Ok(self.query.answer(&context.identity, &self.sender, &share)?)
    }
}
