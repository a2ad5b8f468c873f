//! The cloud's part in split agents: it multiplies, counts pads, and stores answers for devices that are offline.

use std::sync::Arc;

use elm::{
    Matrix,
    wire::{Claim, Letter, Query},
};
use protocol::{Digest, Fingerprint, Kind, now};
use service::{HttpError, Result, ServiceContext, run_blocking, sql};
use tokio::sync::Semaphore;

use crate::limiter::QueryLimiter;

/// The most books with pads left that one owner has. Opening another closes the oldest.
const MAX_BOOKS: usize = 10_000;
/// The most unread letters that one sender has, and their most bytes.
const MAX_UNREAD: (usize, usize) = (10_000, 256 << 20);
const LETTER_SECONDS: i64 = 30 * 24 * 3600;
const LETTER: &str = "letter";

/// The shared matrix, and the limits on its use.
pub struct Multiplier {
    matrix: Matrix,
    /// Limits how many queries, answers and letters are in memory at once.
    pub limiter: QueryLimiter,
    /// Limits how many multiplications run at once.
    threads: Arc<Semaphore>,
}

impl Multiplier {
    pub fn new(side: usize) -> elm::Result<Self> {
        let threads = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from));
        Ok(Self { matrix: Matrix::new(side)?, limiter: QueryLimiter::default(), threads: threads.into() })
    }

    pub async fn answer(&self, query: &[u8]) -> Result<Vec<u8>> {
        let (matrix, query) = (self.matrix, Query::from_bytes(query).map_err(malformed)?);
        let permit = self.threads.clone().acquire_owned().await;
        // Move the permit into the task, which outlives a disconnected client.
        let answer = run_blocking(move || {
            let _permit = permit;
            query.answer(matrix).map(|answer| answer.to_bytes())
        });
        answer.await?.map_err(malformed)
    }
}

/// The device gets only the text, so the remedy is added here.
pub fn malformed(cause: elm::Error) -> HttpError {
    let detail = match cause {
        elm::Error::OutsideMatrix { side, .. } => format!("{cause}; train the agent with --matrix {side} or less"),
        _ => cause.to_string(),
    };
    Kind::Malformed.because(detail).into()
}

/// Starts the count of a book of pads. Opening the same book again changes nothing.
pub async fn open_book(context: &ServiceContext, owner: Fingerprint, book: Digest, pads: u32) -> Result<()> {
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

/// Any active owner who knows the book's random ID may claim, since a collector can be another owner.
pub async fn claim(context: &ServiceContext, book: Digest, wanted: Claim) -> Result<Claim> {
    let mut session = context.database.write().await?;
    let free: Option<i64> = sql!("SELECT free FROM pad_books WHERE id = $1", book).optional(&mut session).await?;
    let granted = wanted.grant(free.and_then(|free| free.try_into().ok()).unwrap_or(0));
    match granted.serials().start {
        0 => sql!("DELETE FROM pad_books WHERE id = $1", book),
        free => sql!("UPDATE pad_books SET free = $2 WHERE id = $1", book, i64::from(free)),
    }
    .run(&mut session)
    .await?;
    session.commit().await.map(|()| granted)
}

/// Stores an answered letter for its recipient.
pub async fn store_letter(
    context: &ServiceContext,
    sender: Fingerprint,
    (recipient, mailbox): (Fingerprint, Digest),
    letter: Letter<'_>,
) -> Result<()> {
    let envelope = context.cipher.wrap(LETTER, &[&recipient.0, &mailbox.0, &letter.id.0], &letter.to_bytes());
    let mut session = context.database.write().await?;
    if sql!("SELECT 1 FROM letters WHERE id = $1", letter.id).exists(&mut session).await? {
        return Ok(());
    }
    sql!("DELETE FROM letters WHERE expires < $1", now()).run(&mut session).await?;
    let waiting = "SELECT COUNT(*), CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM letters WHERE sender = $1";
    let (letters, bytes): (usize, usize) = sql!(waiting, sender).one(&mut session).await?;
    Kind::OverLimit.unless(
        letters < MAX_UNREAD.0 && bytes + envelope.len() <= MAX_UNREAD.1,
        format!("{letters} letters of yours, of {bytes} bytes, are unread. Run `blindprop elm receive` on the device"),
    )?;
    let next = "SELECT COALESCE(MAX(place), 0) + 1 FROM letters WHERE recipient = $1 AND mailbox = $2";
    let place: usize = sql!(next, recipient, mailbox).one(&mut session).await?;
    let insert = "INSERT INTO letters (id, recipient, mailbox, place, sender, expires, bytes, envelope) \
                  VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    sql!(insert, letter.id, recipient, mailbox, place, sender, now() + LETTER_SECONDS, envelope.len(), envelope)
        .run(&mut session)
        .await?;
    session.commit().await
}

/// A damaged letter is reported once and dropped, or it would block the mailbox.
pub async fn oldest(context: &ServiceContext, recipient: Fingerprint, mailbox: Digest) -> Result<Option<Vec<u8>>> {
    let first = "SELECT id, envelope FROM letters WHERE recipient = $1 AND mailbox = $2 AND expires >= $3 \
                 ORDER BY place LIMIT 1";
    let found: Option<(Digest, Vec<u8>)> =
        sql!(first, recipient, mailbox, now()).optional(&mut context.database.read()).await?;
    let Some((id, envelope)) = found else { return Ok(None) };
    let letter = context.cipher.open(LETTER, &[&recipient.0, &mailbox.0, &id.0], &envelope);
    if letter.is_err() {
        discard(context, recipient, mailbox, id).await?;
    }
    Ok(Some(letter?.to_vec()))
}

pub async fn discard(context: &ServiceContext, recipient: Fingerprint, mailbox: Digest, letter: Digest) -> Result<()> {
    let mut session = context.database.write().await?;
    let delete = "DELETE FROM letters WHERE recipient = $1 AND mailbox = $2 AND id = $3";
    sql!(delete, recipient, mailbox, letter).run(&mut session).await?;
    session.commit().await
}
