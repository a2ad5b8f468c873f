//! Comparing lists of facts. The cloud sends its notes, and the trust agent answers with its own.

use protocol::{Digest, Kind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    kinds::{Fact, OwnFact},
    list::{self, Mark},
    restores,
};
use crate::{context::ServiceContext, error::Result, session::DbSession, sql, sql::Json};

/// Notes hold at most this many facts, so that taking them in is a short transaction.
const PAGE_FACTS: usize = 200;
/// They end with the fact that takes them past this size, which proxies pass on.
const PAGE_BYTES: usize = 256 << 10;

/// What one service tells the other.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Notes {
    /// How far the sender has heard the receiver's list.
    pub heard: Mark,
    /// The end of the sender's list.
    pub head: Mark,
    /// The next part of it, unless the sender has yet to learn how far it was heard.
    page: Option<Page>,
}

/// The facts between two marks.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
struct Page {
    from: Mark,
    to: Mark,
    #[schema(value_type = Vec<Object>)]
    facts: Vec<Fact>,
}

/// What a service must act on after taking in the other's notes.
pub enum News {
    /// It has itself gone back in time.
    WentBack,
    /// A fact that is new to it.
    Shared(Fact),
    /// A fact of its own that it had lost.
    Own(OwnFact),
}

/// How far this service has heard the other's list.
async fn heard(session: &mut DbSession) -> Result<Mark> {
    let stored = sql!("SELECT value FROM settings WHERE name = 'heard'").optional(session).await?;
    Ok(stored.map_or(Mark::START, |Json(mark)| mark))
}

impl Page {
    /// What follows `from`. If this list does not pass through that, it is told from the start.
    async fn after(session: &mut DbSession, from: Mark) -> Result<Self> {
        let from = if list::contains(session, from).await? { from } else { Mark::START };
        let rows = sql!(
            "SELECT place, link, fact FROM facts WHERE place > $1 ORDER BY place LIMIT $2",
            from.place,
            PAGE_FACTS
        );
        let (mut page, mut bytes) = (Self { from, to: from, facts: Vec::new() }, 0);
        for (place, link, text) in rows.all::<(usize, Digest, String)>(session).await? {
            // One damaged row must not cut the services off from each other.
            match serde_json::from_str(&text) {
                Ok(fact) => page.facts.push(fact),
                Err(cause) => tracing::error!(place, %cause, "a stored fact is damaged"),
            }
            (page.to, bytes) = (Mark { place, link }, bytes + text.len());
            if bytes > PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }
}

impl Notes {
    /// This service's notes, for another that has heard its list as far as `told`.
    pub async fn write(session: &mut DbSession, told: Option<Mark>) -> Result<Self> {
        // The head is read first, so that a page which is not full reaches it.
        let (heard, head) = (heard(session).await?, list::head(session).await?);
        let page = match told {
            Some(told) => Some(Page::after(session, told).await?),
            None => None,
        };
        let head = page.as_ref().map(|page| page.to).filter(|to| to.place > head.place).unwrap_or(head);
        Ok(Self { heard, head, page })
    }

    /// Whether taking them in would change anything. An idle pair of services writes nothing.
    pub async fn have_news(&self, session: &mut DbSession) -> Result<bool> {
        Ok(self.next_page(session).await?.is_some() || !list::contains(session, self.heard).await?)
    }

    /// Whether this service has heard all of the sender's list.
    pub async fn are_heard(&self, session: &mut DbSession) -> Result<bool> {
        Ok(heard(session).await? == self.head)
    }

    /// Their page, if it goes on from what was heard, or begins anew because the sender has gone back in time.
    async fn next_page(&self, session: &mut DbSession) -> Result<Option<&Page>> {
        let heard = heard(session).await?;
        Ok(self.page.as_ref().filter(|page| [heard, Mark::START].contains(&page.from) && page.to != heard))
    }

    /// Appends what is new to this service's list. The caller acts on it in the same transaction.
    pub async fn take_in(&self, context: &ServiceContext, session: &mut DbSession) -> Result<Vec<News>> {
        let mut news = Vec::new();
        if !list::contains(session, self.heard).await? && restores::record(session, context.role, self.heard).await? {
            news.push(News::WentBack);
        }
        let Some(page) = self.next_page(session).await? else { return Ok(news) };
        for fact in &page.facts {
            if let Some((rank, own)) = list::open(context, fact) {
                let subject = own.subject();
                let is_newest = rank > list::newest_rank(session, subject.as_deref()).await?;
                if list::append(session, fact, subject.as_deref(), rank).await? && is_newest {
                    news.push(News::Own(own));
                }
            } else if list::record(session, fact).await? {
                restores::log(session, context.role, fact);
                news.push(News::Shared(fact.clone()));
            }
        }
        sql!(
            "INSERT INTO settings (name, value) VALUES ('heard', $1) ON CONFLICT (name) DO UPDATE SET value = $1",
            Json(page.to)
        )
        .run(session)
        .await?;
        Ok(news)
    }
}

impl News {
    /// Whether acting on it may delete a secret.
    pub fn destroys(&self) -> bool {
        !matches!(
            self,
            Self::WentBack
                | Self::Own(_)
                | Self::Shared(Fact::Changed(_) | Fact::Restored { .. } | Fact::Queried(_) | Fact::Sealed(..))
        )
    }
}

/// Passes over a fact that cannot be acted on, since it would block all later ones. Only a failing database is an error.
pub fn skip_if_refused(outcome: Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.0.kind == Kind::Unavailable => return Err(error),
        // It concerns something that this service never had, or has lost.
        Err(error) if error.0.kind == Kind::NotFound => {}
        Err(cause) => tracing::warn!(%cause, "a fact from the other service is passed over"),
        Ok(()) => {}
    }
    Ok(())
}
