//! The folder that holds an owner's key and the services' addresses.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use owner::{Client, Endpoints};
use protocol::{Identity, secret_file};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// The folder that was asked for, if any.
pub(crate) struct Home(pub Option<PathBuf>);

#[derive(Serialize, Deserialize)]
struct Services {
    version: u32,
    #[serde(flatten)]
    endpoints: Endpoints,
}

impl Home {
    fn folder(&self) -> Result<PathBuf> {
        let usual = || std::env::home_dir().map(|home| home.join(".blindprop"));
        self.0.clone().or_else(usual).context("this account has no home folder; pass --home")
    }

    pub(crate) fn key_path(&self) -> Result<PathBuf> {
        Ok(self.folder()?.join("identity.key"))
    }

    fn services_path(&self) -> Result<PathBuf> {
        Ok(self.folder()?.join("services.json"))
    }

    /// The services of an earlier registration.
    pub(crate) fn endpoints(&self) -> Result<Option<Endpoints>> {
        let path = self.services_path()?;
        if !path.exists() {
            return Ok(None);
        }
        let services: Services = serde_json::from_slice(&secret_file::read(&path)?)
            .with_context(|| format!("{} is damaged; delete it and run `blindprop register` again", path.display()))?;
        if services.version != VERSION {
            bail!("{} has version {}; upgrade Blindprop to read it", path.display(), services.version);
        }
        Ok(Some(services.endpoints))
    }

    pub(crate) fn save_endpoints(&self, endpoints: Endpoints) -> Result<()> {
        let text = serde_json::to_vec_pretty(&Services { version: VERSION, endpoints })?;
        Ok(secret_file::replace(&self.services_path()?, &text)?)
    }

    pub(crate) fn client(&self) -> Result<Client> {
        let Some(endpoints) = self.endpoints()? else {
            bail!("{} holds no registration; run `blindprop register`, or pass --home", self.folder()?.display());
        };
        Ok(Client::new(Identity::load(&self.key_path()?)?, endpoints)?)
    }
}
