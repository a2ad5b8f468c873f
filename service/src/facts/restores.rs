//! Telling both operators of a restore, and what to do about it.

use maud::{Markup, html};
use protocol::{now, service::Role};

use super::{
    kinds::{Fact, RESTORES},
    list::{self, Mark},
};
use crate::{error::Result, page, session::DbSession};

/// How long the consoles show a restore.
const SHOWN_SECONDS: i64 = 14 * 24 * 3600;

fn advice(restored: Role) -> &'static str {
    match restored {
        Role::TrustAgent => {
            "the trust agent has gone back in time, as after a restore from a backup. The cloud gives it back the \
             withdrawals, departures, decisions, rotations, budgets and counts since then. Tell the owners to create \
             again the studies, and to repeat the uploads, offers, approvals and jobs, that are newer than the backup. \
             If there is a newer backup, restore that first"
        }
        Role::Cloud => {
            "the cloud has gone back in time, as after a restore from a backup. The trust agent gives it back the \
             withdrawals, departures, grants and counts since then. Tell the owners to create again the studies, and \
             to repeat the invitations, uploads, offers and jobs, that are newer than the backup. If there is a newer \
             backup, restore that first"
        }
    }
}

/// Records that this service, in its `role`, lacks the fact at `lost`. Returns whether that is new.
pub(super) async fn record(session: &mut DbSession, role: Role, lost: Mark) -> Result<bool> {
    let is_same = |fact: &Fact| matches!(*fact, Fact::Restored { lost: link, .. } if link == lost.link);
    if list::about(session, RESTORES).await?.iter().any(is_same) {
        return Ok(false);
    }
    session.after_commit(move || tracing::warn!("{}", advice(role)));
    list::record(session, &Fact::Restored { role, lost: lost.link, at: now() }).await
}

/// Logs a fact that this service has just heard, if it says that the other was restored.
pub(super) fn log(session: &mut DbSession, own_role: Role, fact: &Fact) {
    if let Fact::Restored { role, at, .. } = *fact
        && role != own_role
    {
        session.after_commit(move || tracing::warn!(noticed_at = at, "{}", advice(role)));
    }
}

/// For a console: the last restore of each service, if it is recent.
pub async fn alerts(session: &mut DbSession) -> Result<Markup> {
    let facts = list::about(session, RESTORES).await?;
    let last = |wanted: Role| {
        let times = facts.iter().filter_map(|fact| match *fact {
            Fact::Restored { role, at, .. } if role == wanted && at > now() - SHOWN_SECONDS => Some(at),
            _ => None,
        });
        times.max()
    };
    Ok(html! {
        @for role in [Role::TrustAgent, Role::Cloud] {
            @if let Some(at) = last(role) { p.alert role="alert" { "Noticed on " (page::time(at)) ": " (advice(role)) "." } }
        }
    })
}
