//! Facts are never deleted, so one owner may cause only so many in a day.

use protocol::{Fingerprint, Kind, limits::DAILY_CHANGES, now};

use crate::{error::Result, session::DbSession, sql};

const DAY_SECONDS: i64 = 24 * 3600;

/// Counts a change that `owner` makes in this transaction, and fails if it is one too many.
///
/// Ending something is never counted: it must always work, and each end needs a counted change before it.
pub async fn count_change(session: &mut DbSession, owner: Fingerprint) -> Result<()> {
    let counted = sql!(
        "INSERT INTO daily_changes (owner, day, changes) VALUES ($1, $2, 1)
         ON CONFLICT (owner) DO UPDATE
         SET day = $2, changes = CASE WHEN daily_changes.day = $2 THEN daily_changes.changes + 1 ELSE 1 END
         WHERE daily_changes.day <> $2 OR daily_changes.changes < $3",
        owner,
        now() / DAY_SECONDS,
        DAILY_CHANGES,
    );
    let detail = format!(
        "an owner makes at most {DAILY_CHANGES} uploads, jobs, offers, grants, caps and webhooks in a day. Try again \
         after midnight UTC"
    );
    Ok(Kind::OverLimit.unless(counted.run(session).await? == 1, detail)?)
}
