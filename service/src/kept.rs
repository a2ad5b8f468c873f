//! A service's share of each kept model, and its own count of every member's queries. Both services do the same.

use backprop::{
    Program,
    fixed::Words,
    predict::{Keep, Shape},
};
use protocol::{
    Digest, Fingerprint, JobId, Kind, Owner, Signed,
    model::Grant,
    query::{AnswerShare, Query},
};
use twoparty::{Channel, kept::Shares};

use crate::{Core, Result, Session, sql, sql::Json};

const MODEL: &str = "share of a kept model";
/// How often one query may be begun. Without a limit, a server that changed its share of the rows each time would
/// have answers that the other never counted.
const TRIES: usize = 3;

/// If the job keeps its model, moves that out of the service's `share` of the result, which members may fetch.
pub async fn withhold(
    core: &Core,
    session: &mut Session,
    job: JobId,
    program: &Program,
    share: &mut [i64],
) -> Result<()> {
    let Some(keep) = program.settings().keep else { return Ok(()) };
    let model = protocol::words::to_bytes(&Keep::withhold(program.layout(), program.settings(), share));
    sql!(
        "INSERT INTO kept_models (job, shape, quota, share) VALUES ($1, $2, $3, $4)
         ON CONFLICT (job) DO UPDATE SET share = $4",
        job,
        Json(keep.shape(program.layout(), program.settings())),
        i64::from(keep.quota),
        core.vault.wrap(MODEL, &[&job.0], &model),
    )
    .run(session)
    .await
    .map(drop)
}

/// Deletes the service's share of a job's model, if it has one.
pub async fn destroy(session: &mut Session, job: JobId) -> Result<()> {
    sql!("DELETE FROM kept_charges WHERE job = $1", job).run(session).await?;
    sql!("DELETE FROM kept_models WHERE job = $1", job).run(session).await.map(drop)
}

/// What `member` may still ask of a finished job's model. Fails unless the job names it.
pub async fn grant(session: &mut Session, job: JobId, member: Fingerprint) -> Result<Grant> {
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

/// The arithmetic of one of the two services.
pub type Side = fn(Shares<'_>, &mut dyn Channel) -> twoparty::Result<Words>;

/// A query that this service has verified for itself.
pub struct Verified {
    query: Query,
    digest: Digest,
    sender: Owner,
    shape: Shape,
    model: Words,
    rows: Words,
    count: usize,
}

impl Verified {
    /// Checks that `sender` is active, signed the query, and has quota left for its rows.
    pub async fn new(core: &Core, signed: &Signed<Query>, sender: Owner) -> Result<Self> {
        sender.require_active()?;
        let (query, mut session) = (sender.signs(signed)?.clone(), core.database.read());
        Kind::BadSignature.unless(query.sender == sender.id(), "the query names another sender")?;
        grant(&mut session, query.job, query.sender).await?;
        let stored = sql!("SELECT shape, share FROM kept_models WHERE job = $1", query.job);
        let (Json(shape), wrapped): (Json<Shape>, Vec<u8>) = stored.one(&mut session).await?;
        let model = protocol::words::from_bytes(&core.vault.open(MODEL, &[&query.job.0], &wrapped)?);
        let rows = query.rows(core.role, &core.identity)?;
        let count = shape.count_rows(&rows).map_err(|cause| Kind::Malformed.because(cause.to_string()))?;
        Kind::OverLimit
            .unless(count <= shape.batch(), format!("a query of this model has at most {} rows", shape.batch()))?;
        let verified = Self { query, digest: signed.digest(), sender, shape, model, rows, count };
        verified.require_room(&mut session).await.map(|_| verified)
    }

    /// Fails unless the query may be begun. Returns how often it has been before.
    async fn require_room(&self, session: &mut Session) -> Result<usize> {
        let grant = grant(session, self.query.job, self.query.sender).await?;
        let tries = sql!("SELECT tries FROM kept_charges WHERE job = $1 AND digest = $2", self.query.job, self.digest);
        let tries: usize = tries.optional(session).await?.unwrap_or(0);
        if tries == 0 {
            grant.require(self.count)?;
        }
        Kind::Conflict.unless(tries < TRIES, format!("this query was begun {TRIES} times already. Send a new one"))?;
        Ok(tries)
    }

    /// Counts the rows against the sender's quota, unless this very query was counted before. Returns whether it is new.
    pub async fn charge(&self, session: &mut Session) -> Result<bool> {
        let (Query { job, sender, .. }, tries) = (&self.query, self.require_room(session).await?);
        let note = "INSERT INTO kept_charges (job, digest, tries) VALUES ($1, $2, $3)
                    ON CONFLICT (job, digest) DO UPDATE SET tries = $3";
        sql!(note, *job, self.digest, tries + 1).run(session).await?;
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
    pub fn answer(&self, core: &Core, side: Side, link: &mut dyn Channel) -> Result<Signed<AnswerShare>> {
        let share =
            side(Shares { shape: &self.shape, model: &self.model, rows: &self.rows }, link).map_err(|cause| {
                if cause.is_transient() { Kind::Unavailable } else { Kind::Malformed }.because(cause.to_string())
            })?;
        Ok(self.query.answer(&core.identity, &self.sender, &share)?)
    }
}
