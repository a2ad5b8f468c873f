//! The answers that wait for a device.

use std::time::UNIX_EPOCH;

use elm::{Fetched, wire::Letter};
use protocol::{Digest, Fingerprint, Kind, now};
use service::{Result, ServiceContext, sql};

use super::asker::Asker;

/// The most unread letters that one sender has, and their most bytes.
const MAX_UNREAD: (usize, usize) = (10_000, 256 << 20);
/// An owner's collectors together may have this many times as much.
const OWNERS_SHARES: usize = 10;
pub(super) const LETTER_SECONDS: i64 = 30 * 24 * 3600;
const LETTER: &str = "letter";

/// Stores an answered letter for its recipient, unless it has come before.
pub async fn store(
    context: &ServiceContext,
    asker: &Asker,
    (recipient, mailbox): (Fingerprint, Digest),
    letter: Letter<'_>,
) -> Result<()> {
    let envelope = context.cipher.wrap(LETTER, &[&recipient.0, &mailbox.0, &letter.id.0], &letter.to_bytes());
    let mut session = context.database.write().await?;
    let sender = asker.id;
    let known =
        "SELECT 1 FROM letters WHERE id = $1 UNION ALL SELECT 1 FROM credentials WHERE id = $2 AND last_letter = $1";
    if sql!(known, letter.id, sender).exists(&mut session).await? {
        return Ok(());
    }
    sql!("DELETE FROM letters WHERE expires < $1", now()).run(&mut session).await?;
    let own = "SELECT COUNT(*), CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM letters WHERE sender = $1";
    let owners = "SELECT COUNT(*), CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM letters \
                  WHERE sender IN (SELECT id FROM credentials WHERE owner = $1)";
    for (waiting, whose, shares) in [(own, sender, 1), (owners, asker.owner, OWNERS_SHARES)] {
        let (letters, bytes): (usize, usize) = sql!(waiting, whose).one(&mut session).await?;
        Kind::OverLimit.unless(
            letters < shares * MAX_UNREAD.0 && bytes + envelope.len() <= shares * MAX_UNREAD.1,
            format!(
                "{letters} letters of yours, of {bytes} bytes, are unread. Run `blindprop elm receive` on the device"
            ),
        )?;
    }
    sql!("UPDATE credentials SET last_letter = $2 WHERE id = $1", sender, letter.id).run(&mut session).await?;
    let next = "SELECT COALESCE(MAX(place), 0) + 1 FROM letters WHERE recipient = $1 AND mailbox = $2";
    // By the clock, places go on rising after the mailbox has been empty, so a reader can ask for those after its last.
    let microseconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
    let place = microseconds.max(sql!(next, recipient, mailbox).one(&mut session).await?);
    let insert = "INSERT INTO letters (id, recipient, mailbox, place, sender, expires, bytes, envelope) \
                  VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    sql!(insert, letter.id, recipient, mailbox, place, sender, now() + LETTER_SECONDS, envelope.len(), envelope)
        .run(&mut session)
        .await?;
    session.commit().await
}

/// A damaged letter is reported once and dropped, or it would block the mailbox.
pub async fn fetch(
    context: &ServiceContext,
    recipient: Fingerprint,
    mailbox: Digest,
    after: i64,
) -> Result<Option<Fetched>> {
    let first = "SELECT id, place, sender, envelope FROM letters \
                 WHERE recipient = $1 AND mailbox = $2 AND expires >= $3 AND place > $4 ORDER BY place LIMIT 1";
    let found: Option<(Digest, i64, Fingerprint, Vec<u8>)> =
        sql!(first, recipient, mailbox, now(), after).optional(&mut context.database.read()).await?;
    let Some((id, place, sender, envelope)) = found else { return Ok(None) };
    let letter = context.cipher.open(LETTER, &[&recipient.0, &mailbox.0, &id.0], &envelope);
    if letter.is_err() {
        discard(context, recipient, mailbox, id).await?;
    }
    Ok(Some(Fetched { place, sender, letter: letter?.to_vec() }))
}

pub async fn discard(
    context: &ServiceContext,
    recipient: Fingerprint,
    mailbox: Digest,
    letter: Digest,
) -> Result<bool> {
    let mut session = context.database.write().await?;
    let delete = "DELETE FROM letters WHERE recipient = $1 AND mailbox = $2 AND id = $3";
    let deleted = sql!(delete, recipient, mailbox, letter).run(&mut session).await?;
    session.commit().await.map(|()| deleted > 0)
}
