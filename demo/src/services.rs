//! The cloud and the trust agent in this process, on loopback.

use std::path::Path;

use anyhow::Result;
use owner::Endpoints;
use protocol::{Fingerprint, Standing};
use service::{Running, run::NoiseSource};

/// Both services, which stop when this is dropped.
pub struct Services {
    pub(crate) cloud: Running,
    trust_agent: trust_agent::TrustAgent,
}

impl Services {
    /// Starts them with their data under `folder`, and with real noise.
    pub fn start(folder: &Path) -> Result<Self> {
        Self::start_with(folder, None, cloud::Nats::default(), Default::default())
    }

    pub(crate) fn start_with(
        folder: &Path,
        database_url: Option<&str>,
        nats: cloud::Nats,
        [cloud_noise, noise]: [NoiseSource; 2],
    ) -> Result<Self> {
        nats.probe()?;
        let local = trust_agent::Config::local(&folder.join("trust-agent"), database_url);
        let trust_agent = trust_agent::start(trust_agent::Config { noise, ..local })?;
        let local =
            cloud::Config::local(&folder.join("cloud"), database_url, trust_agent.address(), trust_agent.fingerprint());
        let cloud = cloud::start(cloud::Config { nats, noise: cloud_noise, ..local })?;
        trust_agent.admin().trust_cloud(cloud.fingerprint())?;
        Ok(Self { cloud, trust_agent })
    }

    /// Where owners find them.
    pub fn endpoints(&self) -> Endpoints {
        Endpoints {
            trust_agent: self.trust_agent.address(),
            cloud: self.cloud.address(),
            trust_agent_key: self.trust_agent.fingerprint(),
        }
    }

    /// Admits an owner who has registered, as the trust agent's administrator would.
    pub fn activate(&self, owner: Fingerprint) -> Result<()> {
        self.trust_agent.admin().set_standing(owner, Standing::Active)?;
        Ok(())
    }
}
