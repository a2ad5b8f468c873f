//! What the trust agent's handlers share.

use std::sync::{Arc, atomic::AtomicBool};

use protocol::Digest;
use service::{ServiceContext, run::NoiseSource};

use crate::{era::MarkFile, links::Links, throttle::Throttle};

pub struct TrustAgentState {
    pub context: Arc<ServiceContext>,
    pub throttle: Throttle,
    pub links: Links,
    pub mark: MarkFile,
    pub noise: NoiseSource,
    /// Tells this start from every other.
    pub start: Digest,
    /// Whether the cloud has been heard out since then.
    pub has_compared: AtomicBool,
}
