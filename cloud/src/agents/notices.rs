//! Noticing that letters go to an agent which its device no longer runs.

use elm::{MAX_EARLIER, Notice, Survey};
use protocol::{Digest, Fingerprint, Kind, now};
use service::{DbSession, Result, ServiceContext, sql, sql::Json};

use super::asker::Asker;

/// The most notices for one owner's mailboxes.
const MAX_NOTICES: usize = 100_000;
/// The most other mailboxes that a survey tells of.
const MAX_ELSEWHERE: usize = 100;

pub async fn of(session: &mut DbSession, owner: Fingerprint, mailbox: Digest) -> Result<Option<Notice>> {
    let notice = sql!("SELECT notice FROM mailbox_notices WHERE owner = $1 AND mailbox = $2", owner, mailbox);
    Ok(notice.optional(session).await?.map(|Json(notice)| notice))
}

/// Records that `mailbox` is being read and replaces the `earlier` ones, and that the others with letters are passed
/// over. An owner hears of all its others, and a device only of those that it has had.
pub async fn survey(context: &ServiceContext, asker: &Asker, mailbox: Digest, earlier: &[Digest]) -> Result<Survey> {
    Kind::Malformed.unless(earlier.len() <= MAX_EARLIER, format!("an agent replaces {MAX_EARLIER} others at most"))?;
    let waiting = "SELECT mailbox, COUNT(*) FROM letters WHERE recipient = $1 AND mailbox <> $2 AND expires >= $3 \
                   GROUP BY mailbox ORDER BY mailbox";
    let mut elsewhere: Vec<(Digest, usize)> =
        sql!(waiting, asker.owner, mailbox, now()).all(&mut context.database.read()).await?;
    let is_watched = |other: &Digest| asker.enrolment.as_ref().is_none_or(|terms| terms.watched.contains(other));
    elsewhere.retain(|(other, _)| !earlier.contains(other) && is_watched(other));
    elsewhere.truncate(MAX_ELSEWHERE);

    let (mut session, [replaced, passed_over]) =
        (context.database.write().await?, [Notice::Replaced, Notice::PassedOver].map(Json));
    let clear = "DELETE FROM mailbox_notices WHERE owner = $1 AND mailbox = $2 AND notice = $3";
    for read in earlier.iter().chain([&mailbox]) {
        sql!(clear, asker.owner, read, passed_over).run(&mut session).await?;
    }
    let count = sql!("SELECT COUNT(*) FROM mailbox_notices WHERE owner = $1", asker.owner);
    let room = MAX_NOTICES.saturating_sub(count.one(&mut session).await?);
    let notices =
        earlier.iter().map(|old| (old, &replaced)).chain(elsewhere.iter().map(|(other, _)| (other, &passed_over)));
    for (other, notice) in notices.take(room) {
        let insert = "INSERT INTO mailbox_notices (owner, mailbox, notice) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        sql!(insert, asker.owner, other, notice).run(&mut session).await?;
    }
    let is_replaced = of(&mut session, asker.owner, mailbox).await?.is_some();
    session.commit().await.map(|()| Survey { is_replaced, elsewhere })
}
