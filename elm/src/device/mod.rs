//! All that runs on a device or a collector.

mod absence;
pub(crate) mod agent;
mod asking;
mod collector;
mod columns;
mod conceal;
mod connection;
mod credential;
mod decision;
pub(crate) mod features;
mod inbox;
mod note;
mod outbox;
pub(crate) mod outline;
mod pad;
mod pads;
pub(crate) mod sender;
mod stored;

pub use absence::{Absence, Change};
pub use agent::Agent;
pub use asking::{Device, Pending};
pub use collector::Collector;
pub use columns::{Batch, Columns};
pub use connection::Connection;
pub use credential::Credential;
pub use decision::Decision;
pub use inbox::{Custody, Delivery, Inbox, Unreadable};
pub use outbox::Outbox;
pub use outline::Field;
pub use pads::{PadBook, Pads, pads_of};
pub use sender::Sender;
