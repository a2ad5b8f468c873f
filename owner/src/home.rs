//! The folder that holds an owner's key and the services' addresses.

use std::path::{Path, PathBuf};

use protocol::{Identity, secret_file};
use serde::{Deserialize, Serialize};

use crate::client::{Client, Endpoints, Pins};
use crate::error::{Error, Result, require};

const VERSION: u32 = 1;

/// The folder that holds an owner's key, the services' addresses, its budgets and its last copy of the audit log.
#[derive(Clone, Debug, Default)]
pub struct Home(Option<PathBuf>);

#[derive(Serialize, Deserialize)]
struct Services {
    version: u32,
    #[serde(flatten)]
    endpoints: Endpoints,
}

impl Home {
    /// The given folder, or else `~/.blindprop`. Nothing is read or made yet.
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self(folder)
    }

    fn folder(&self) -> Result<PathBuf> {
        let usual = || std::env::home_dir().map(|home| home.join(".blindprop"));
        self.0.clone().or_else(usual).ok_or(Error::NoHomeFolder)
    }

    /// The key file, which the owner must back up.
    pub fn key_path(&self) -> Result<PathBuf> {
        Ok(self.folder()?.join("identity.key"))
    }

    /// The file with the services' addresses and keys. It holds no secret, so a new owner may register with a copy.
    pub fn services_path(&self) -> Result<PathBuf> {
        Ok(self.folder()?.join("services.json"))
    }

    /// The services of an earlier registration.
    pub(crate) fn endpoints(&self) -> Result<Option<Endpoints>> {
        let path = self.services_path()?;
        let damaged = |source| Error::DamagedRegistration { path: path.clone(), source };
        path.exists().then(|| read_endpoints(&path, damaged)).transpose()
    }

    pub(crate) fn save_endpoints(&self, endpoints: Endpoints) -> Result<()> {
        let text = serde_json::to_vec_pretty(&Services { version: VERSION, endpoints }).map_err(Error::invalid)?;
        Ok(secret_file::replace(&self.services_path()?, &text)?)
    }

    /// The owner's keys, which are made if there are none yet.
    pub fn identity(&self) -> Result<Identity> {
        load_or_create_identity(&self.key_path()?)
    }

    /// Connects a registered owner to its services.
    pub fn client(&self) -> Result<Client> {
        let Some(endpoints) = self.endpoints()? else { return Err(Error::NotRegistered(self.folder()?)) };
        let mut client = Client::new(Identity::load(&self.key_path()?)?, endpoints)?;
        client.pins = Pins::Folder(self.folder()?.join("model-names"));
        Ok(client.with_accounts_in(self.folder()?))
    }
}

/// Reads an owner's file of the services' addresses and keys.
pub(crate) fn read_endpoints(path: &Path, unreadable: impl FnOnce(serde_json::Error) -> Error) -> Result<Endpoints> {
    let services: Services = serde_json::from_slice(&secret_file::read(path)?).map_err(unreadable)?;
    let (file, version) = (path.display(), services.version);
    require!(version == VERSION, "{file} has version {version}; upgrade Blindprop to read it");
    Ok(services.endpoints)
}

/// Loads the key at `path`, or makes one there.
pub fn load_or_create_identity(path: &Path) -> Result<Identity> {
    if !path.exists() {
        Identity::generate().save_new(path)?;
    }
    Ok(Identity::load(path)?)
}
