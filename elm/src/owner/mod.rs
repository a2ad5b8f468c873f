//! All that runs on an owner's machines.

mod agent;
mod columns;
mod conceal;
mod decision;
mod device;
mod features;
mod pad;
mod pads;
mod relay;
mod ridge;
mod sender;
mod stored;
mod train;

pub use agent::Agent;
pub use columns::{Batch, Columns, Examples};
pub use decision::Decision;
pub use device::Device;
pub use pads::{PadBook, Pads};
pub use relay::{Collector, Delivery, Inbox};
pub use sender::Sender;
pub use train::{Protocol, Settings, train};
