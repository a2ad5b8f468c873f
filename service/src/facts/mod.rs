//! What a restore must not undo. Each service records such facts, and holds a copy of the other's.
//!
//! A fact is recorded in the transaction that makes it true, in a list that only grows. The services compare these
//! lists all the time, and each appends and acts on what is new to it. So one that has gone back in time lacks an entry
//! that the other has heard from it, which shows the restore, and it then hears again all that it has lost.
//!
//! A fact that the other service can read only ever takes away: it destroys, ends or counts. Whatever grants a right is
//! sealed by the service that it concerns, so neither takes the other's word for more than before.

mod daily_limit;
mod kinds;
mod list;
mod notes;
pub mod restores;

pub use daily_limit::count_change;
pub(crate) use kinds::Counted;
pub use kinds::{Fact, OwnFact, QueryCount};
pub use list::{Mark, contains, departures, own_facts_of_study, record, record_change, record_earlier, record_own};
pub use notes::{News, Notes, skip_if_refused};
