//! What the trust agent's handlers share.

use std::sync::Arc;

use service::{ServiceContext, run::NoiseSource};

use crate::{era::MarkFile, links::Links, throttle::Throttle};

pub struct TrustAgentState {
    pub context: Arc<ServiceContext>,
    pub throttle: Throttle,
    pub links: Links,
    pub mark: MarkFile,
    pub noise: NoiseSource,
}
