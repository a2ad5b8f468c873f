//! Split agents: classifiers for small devices, whose hidden layer the cloud computes.

mod credentials;
mod decision_file;
mod feed;
mod receiving;
mod remote;
mod sending;
mod stored;
mod training;

pub use credentials::{Issued, credentials, revoke};
pub use decision_file::DecisionFile;
pub use feed::{Answer, RowSource};
pub use receiving::Received;
pub use remote::RemoteCloud;
pub use sending::{Sent, StoredCollector};
pub use stored::{PadFiles, StoredAgent, USUAL_PADS};
pub use training::{AgentOptions, TrainedAgent};
