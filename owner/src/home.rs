//! The folder that holds an owner's key and the services' addresses.

use std::path::{Path, PathBuf};

use protocol::{Identity, Keyring, secret_file};
use serde::{Deserialize, Serialize};

use crate::client::{Client, Endpoints, Pins};
use crate::error::{Error, Result, require};
use crate::files::read_text;
use crate::locks::Locks;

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

    pub(crate) fn require_endpoints(&self) -> Result<Endpoints> {
        self.endpoints()?.ok_or(Error::NotRegistered(self.folder()?))
    }

    pub(crate) fn locks(&self) -> Result<Locks> {
        Ok(Locks(Some(self.folder()?)))
    }

    /// The owner's keys, which are made if there are none yet.
    pub fn identity(&self) -> Result<Identity> {
        if self.key_path()?.exists() {
            return self.settled_identity();
        }
        let _alone = self.locks()?.changing_keys()?;
        load_or_create_identity(&self.key_path()?)
    }

    /// The keys once no rotation is under way.
    fn settled_identity(&self) -> Result<Identity> {
        let _settled = self.locks()?.using_keys();
        self.load_identity()
    }

    /// Loads the keys, and deletes any copy that a killed command has left. The caller holds the lock on the keys.
    pub(crate) fn load_identity(&self) -> Result<Identity> {
        let identity = Identity::load(&self.key_path()?)?;
        for copy in secret_file::staged_in(&self.folder()?).filter(|file| Identity::load(file).is_ok()) {
            std::fs::remove_file(copy).ok();
        }
        Ok(identity)
    }

    /// Connects a registered owner to its services. The client follows a rotation of the key in this folder.
    pub fn client(&self) -> Result<Client> {
        let (endpoints, home) = (self.require_endpoints()?, self.clone());
        let keys = Keyring::following(self.settled_identity()?, move || home.settled_identity().ok());
        let mut client = Client::with_keyring(keys, endpoints)?;
        client.pins = Pins::Folder(self.folder()?.join("model-names"));
        Ok(client.with_accounts_in(self.folder()?))
    }
}

/// Reads an owner's file of the services' addresses and keys.
pub(crate) fn read_endpoints(path: &Path, unreadable: impl FnOnce(serde_json::Error) -> Error) -> Result<Endpoints> {
    let text = read_text(path).map_err(|cause| protocol::Error::File { path: path.into(), cause })?;
    let services: Services = serde_json::from_str(&text).map_err(unreadable)?;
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
