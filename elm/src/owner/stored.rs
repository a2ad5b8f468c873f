//! The form of agent and collector files: a line that names kind and version, the fields, and a hash of both.

use std::path::Path;

use protocol::secret_file;
use serde::{Serialize, de::DeserializeOwned};
use zeroize::Zeroizing;

use crate::error::{Error, Result};

const VERSION: u32 = 1;

pub(crate) fn fault(path: &Path, fault: impl ToString) -> Error {
    Error::File { path: path.into(), fault: fault.to_string() }
}

pub(crate) fn damaged(path: &Path, kind: &str) -> Error {
    fault(path, format_args!("this {kind} file is damaged; copy it again from where it was made, or make a new one"))
}

pub(crate) fn title(kind: &str) -> String {
    format!("blindprop elm {kind} {VERSION}\n")
}

/// What follows the title.
pub(crate) fn after_title<'a>(path: &Path, kind: &str, bytes: &'a [u8]) -> Result<&'a [u8]> {
    if !bytes.starts_with(format!("blindprop elm {kind} ").as_bytes()) {
        return Err(fault(path, format_args!("this is no Blindprop {kind} file, or its start is damaged")));
    }
    let other_version = || fault(path, format_args!("this {kind} file is damaged or from a newer Blindprop; upgrade"));
    bytes.strip_prefix(title(kind).as_bytes()).ok_or_else(other_version)
}

/// Never overwrites, since the old file's keys may be in use elsewhere.
pub(crate) fn save(path: &Path, kind: &str, value: &impl Serialize) -> Result<()> {
    let bytes = postcard::to_extend(value, title(kind).into_bytes()).map_err(|cause| fault(path, cause))?;
    let mut bytes = Zeroizing::new(bytes);
    let hash = blake3::hash(&bytes);
    bytes.extend(hash.as_bytes());
    Ok(secret_file::create(path, &bytes)?)
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path, kind: &str, is_consistent: fn(&T) -> bool) -> Result<T> {
    let bytes = secret_file::read(path)?;
    let (fields, hash) = after_title(path, kind, &bytes)?.split_last_chunk().ok_or_else(|| damaged(path, kind))?;
    let is_intact = blake3::hash(&bytes[..bytes.len() - blake3::OUT_LEN]) == *hash;
    is_intact
        .then(|| postcard::from_bytes(fields).ok())
        .flatten()
        .filter(is_consistent)
        .ok_or_else(|| damaged(path, kind))
}
