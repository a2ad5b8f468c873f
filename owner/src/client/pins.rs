//! What each model's name stood for when this owner first asked it. Nobody else can then take the name over.

use std::{collections::HashMap, fmt, fs, io, path::PathBuf, sync::Mutex};

use protocol::{Digest, Fingerprint, JobId, ModelId, secret_file};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, Within, require};

const VERSION: u32 = 1;

/// What a name, or the start of an ID, is tied to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pin {
    /// The models that this owner offers under it.
    Publisher(Fingerprint),
    /// The one version whose ID starts like that.
    Version(ModelId),
    /// The kept model of this job, whose study has the name or whose ID starts like that.
    Job(JobId),
}

impl fmt::Display for Pin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Publisher(publisher) => write!(out, "the model of the publisher {publisher}"),
            Self::Version(id) => write!(out, "model {id}"),
            Self::Job(job) => write!(out, "the kept model of job {job:.8}"),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    name: String,
    #[serde(flatten)]
    pin: Pin,
}

/// An owner's pins.
pub(crate) enum Pins {
    /// A file for each name, so that queries which run at once cannot undo each other's.
    Folder(PathBuf),
    /// For a client without a home folder. They last as long as it does.
    Memory(Mutex<HashMap<String, Pin>>),
}

fn file_name(name: &str) -> String {
    format!("{:.32}.json", Digest::of("name of a model", &[name.as_bytes()]))
}

fn locked(pins: &Mutex<HashMap<String, Pin>>) -> std::sync::MutexGuard<'_, HashMap<String, Pin>> {
    pins.lock().expect("no holder of this lock panics")
}

impl Pins {
    pub fn get(&self, name: &str) -> Result<Option<Pin>> {
        let path = match self {
            Self::Memory(pins) => return Ok(locked(pins).get(name).copied()),
            Self::Folder(folder) => folder.join(file_name(name)),
        };
        if !path.try_exists()? {
            return Ok(None);
        }
        let Stored { version, pin, .. } = serde_json::from_slice(&secret_file::read(&path)?)
            .within(|| format!("{} is damaged; delete it", path.display()))?;
        require!(version == VERSION, "{} has version {version}; upgrade Blindprop to read it", path.display());
        Ok(Some(pin))
    }

    /// Pins a name, and fails if it is already pinned to something else.
    pub fn add(&self, name: &str, pin: Pin) -> Result<()> {
        match self {
            _ if self.get(name)?.is_some() => {}
            Self::Memory(pins) => _ = locked(pins).entry(name.into()).or_insert(pin),
            Self::Folder(folder) => {
                let text = serde_json::to_vec_pretty(&Stored { version: VERSION, name: name.into(), pin });
                let created = secret_file::create(&folder.join(file_name(name)), &text.map_err(Error::invalid)?);
                // Another query may have pinned it meanwhile.
                if self.get(name)?.is_none() {
                    created?;
                }
            }
        }
        require!(self.get(name)? == Some(pin), "the name {name:?} has just been pinned to another model; ask again");
        Ok(())
    }

    /// Returns whether the name was pinned.
    pub fn remove(&self, name: &str) -> Result<bool> {
        match self {
            Self::Memory(pins) => Ok(locked(pins).remove(name).is_some()),
            Self::Folder(folder) => match fs::remove_file(folder.join(file_name(name))) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
                removed => Ok(removed.map(|()| true)?),
            },
        }
    }
}
