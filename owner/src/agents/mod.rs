//! Split agents: classifiers for small devices, whose hidden layer the cloud computes.

mod remote;
mod stored;
mod training;

pub use remote::RemoteCloud;
pub use stored::{PadFiles, StoredAgent, USUAL_PADS, send, write_collector};
pub use training::{AgentOptions, TrainedAgent};
