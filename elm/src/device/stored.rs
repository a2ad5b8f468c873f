//! The form of a device's files: a line that names kind and version, the fields, and a hash of both.

use std::path::Path;

use protocol::secret_file;
use serde::Serialize;
use zeroize::Zeroizing;

use crate::error::{Error, Result};

/// A kind of file.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub kind: &'static str,
    /// The one that is written. Every earlier one is read too.
    pub version: u8,
}

pub(crate) fn fault(path: &Path, fault: impl ToString) -> Error {
    Error::File { path: path.into(), fault: fault.to_string() }
}

impl Format {
    pub fn damaged(self, path: &Path) -> Error {
        let kind = self.kind;
        fault(
            path,
            format_args!("this {kind} file is damaged; copy it again from where it was made, or make a new one"),
        )
    }

    pub fn title(self) -> String {
        format!("blindprop elm {} {}\n", self.kind, self.version)
    }

    /// The file's version, and what follows its title.
    pub fn after_title<'a>(self, path: &Path, bytes: &'a [u8]) -> Result<(u8, &'a [u8])> {
        let kind = self.kind;
        if !bytes.starts_with(format!("blindprop elm {kind} ").as_bytes()) {
            return Err(fault(path, format_args!("this is no Blindprop {kind} file, or its start is damaged")));
        }
        let read = |version| Some((version, bytes.strip_prefix(Self { version, ..self }.title().as_bytes())?));
        let other_version =
            || fault(path, format_args!("this {kind} file is damaged or from a newer Blindprop; upgrade"));
        (1..=self.version).find_map(read).ok_or_else(other_version)
    }

    /// The contents of a file that holds `value`.
    pub fn encode(self, path: &Path, value: &impl Serialize) -> Result<Zeroizing<Vec<u8>>> {
        let bytes = postcard::to_extend(value, self.title().into_bytes()).map_err(|cause| fault(path, cause))?;
        let mut bytes = Zeroizing::new(bytes);
        let hash = blake3::hash(&bytes);
        bytes.extend(hash.as_bytes());
        Ok(bytes)
    }

    /// Never overwrites, since the old file's keys may be in use elsewhere.
    pub fn save(self, path: &Path, value: &impl Serialize) -> Result<()> {
        Ok(secret_file::create(path, &self.encode(path, value)?)?)
    }

    /// `decode` gets the version and the fields of an intact file.
    pub fn load<T>(self, path: &Path, decode: impl FnOnce(u8, &[u8]) -> Option<T>) -> Result<T> {
        let bytes = secret_file::read(path)?;
        let (version, rest) = self.after_title(path, &bytes)?;
        let (fields, hash) = rest.split_last_chunk().ok_or_else(|| self.damaged(path))?;
        let is_intact = blake3::hash(&bytes[..bytes.len() - blake3::OUT_LEN]) == *hash;
        is_intact.then(|| decode(version, fields)).flatten().ok_or_else(|| self.damaged(path))
    }
}

/// Stores a value as JSON, for those whose encoding needs a format that names its fields.
pub(crate) mod as_json {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(value).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, T: de::DeserializeOwned, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        serde_json::from_str(<&str>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
