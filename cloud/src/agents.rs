//! The cloud's part in split agents: it multiplies, counts pads, and stores answers for devices that are offline.

pub mod asker;
pub mod credentials;
mod letters;
mod notices;
pub mod socket;

use std::sync::Arc;

use elm::{
    Call, Matrix,
    wire::{Claim, Letter, Query, head},
};
use protocol::{Digest, Fingerprint, Kind};
use service::{HttpError, Result, ServiceContext, run_blocking, sql};
use tokio::sync::Semaphore;

use self::asker::{Asker, HolderLimiter};
use crate::{limiter::QueryLimiter, state::Cloud};

/// The most books with pads left that one owner has. Opening another closes the oldest.
const MAX_BOOKS: usize = 10_000;

/// The shared matrix, and the limits on its use.
pub struct Multiplier {
    matrix: Matrix,
    /// Limits how many queries, answers and letters are in memory at once.
    pub limiter: QueryLimiter,
    holders: HolderLimiter,
    /// Limits how many multiplications run at once.
    threads: Arc<Semaphore>,
}

impl Multiplier {
    pub fn new(side: usize) -> elm::Result<Self> {
        let threads = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        Ok(Self {
            matrix: Matrix::new(side)?,
            limiter: QueryLimiter::default(),
            holders: HolderLimiter::default(),
            threads: threads.into(),
        })
    }

    async fn answer(&self, asker: &Asker, query: &[u8]) -> Result<Vec<u8>> {
        let (matrix, query) = (self.matrix, Query::from_bytes(query).map_err(malformed)?);
        asker.check_window(query.window)?;
        let permit = self.threads.clone().acquire_owned().await;
        // Move the permit into the task, which outlives a disconnected client.
        let answer = run_blocking(move || {
            let _permit = permit;
            query.answer(matrix).map(|answer| answer.to_bytes())
        });
        answer.await?.map_err(malformed)
    }
}

/// Carries out a call, and returns the reply.
pub async fn perform(cloud: &Cloud, asker: &Asker, message: &[u8]) -> Result<Vec<u8>> {
    let (call, body) = Call::from_bytes(message).map_err(malformed)?;
    asker.check_call(&call)?;
    let (context, owner) = (&*cloud.context, asker.owner);
    Ok(match call {
        Call::Multiply => cloud.multiplier.answer(asker, body).await?,
        Call::OpenBook { book, pads } => head(&open_book(context, owner, book, pads).await?),
        Call::Claim { book, wanted } => head(&claim(context, asker, book, wanted).await?),
        Call::Post { owner: recipient, mailbox } => {
            let letter = Letter::from_bytes(body).map_err(malformed)?;
            let answer = cloud.multiplier.answer(asker, letter.body).await?;
            letters::store(context, asker, (recipient, mailbox), Letter { body: &answer, ..letter }).await?;
            head(&notices::of(&mut context.database.read(), recipient, mailbox).await?)
        }
        Call::Fetch { mailbox, after } => head(&letters::fetch(context, owner, mailbox, after).await?),
        Call::Discard { mailbox, letter } => head(&letters::discard(context, owner, mailbox, letter).await?),
        Call::Survey { mailbox, earlier } => head(&notices::survey(context, asker, mailbox, &earlier).await?),
    })
}

/// The device gets only the text, so the remedy is added here.
fn malformed(cause: elm::Error) -> HttpError {
    let detail = match cause {
        elm::Error::OutsideMatrix { side, .. } => format!("{cause}; train the agent with --matrix {side} or less"),
        _ => cause.to_string(),
    };
    Kind::Malformed.because(detail).into()
}

/// Starts the count of a book of pads. Opening the same book again changes nothing.
async fn open_book(context: &ServiceContext, owner: Fingerprint, book: Digest, pads: u32) -> Result<()> {
    let mut session = context.database.write().await?;
    let place: usize =
        sql!("SELECT COALESCE(MAX(place), 0) + 1 FROM pad_books WHERE owner = $1", owner).one(&mut session).await?;
    let insert = "INSERT INTO pad_books (id, owner, place, free) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
    sql!(insert, book, owner, place, i64::from(pads)).run(&mut session).await?;
    let close = "DELETE FROM pad_books WHERE owner = $1 AND place <= \
                 (SELECT place FROM pad_books WHERE owner = $1 ORDER BY place DESC LIMIT 1 OFFSET $2)";
    sql!(close, owner, MAX_BOOKS).run(&mut session).await?;
    session.commit().await
}

/// Any active owner who knows the book's random ID may claim, since another owner may run a collector's file of version 1.
/// A credential finds only its owner's books.
async fn claim(context: &ServiceContext, asker: &Asker, book: Digest, wanted: Claim) -> Result<Claim> {
    let mut session = context.database.write().await?;
    let found: Option<(Fingerprint, i64)> =
        sql!("SELECT owner, free FROM pad_books WHERE id = $1", book).optional(&mut session).await?;
    let Some((_, free)) = found.filter(|&(owner, _)| asker.enrolment.is_none() || owner == asker.owner) else {
        return Ok(wanted.grant(0));
    };
    let granted = wanted.grant(free.try_into().unwrap_or(0));
    match granted.serials().start {
        0 => sql!("DELETE FROM pad_books WHERE id = $1", book),
        free => sql!("UPDATE pad_books SET free = $2 WHERE id = $1", book, i64::from(free)),
    }
    .run(&mut session)
    .await?;
    session.commit().await.map(|()| granted)
}
