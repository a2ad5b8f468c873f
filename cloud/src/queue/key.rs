//! The file with the AES key that a cloud shares with its workers.

use std::path::Path;

use anyhow::{Context, Result};
use protocol::{Blob, secret_file};
use zeroize::Zeroizing;

const PREFIX: &str = "blindprop-worker-key-1:";

/// Reads the key, after making it if it is missing. With the default file, one account's programs share a key.
pub fn open(file: Option<&Path>) -> Result<Zeroizing<Vec<u8>>> {
    let usual = || std::env::home_dir().map(|home| home.join(".blindprop").join("worker.key"));
    let file = file.map(Into::into).or_else(usual).context("this account has no home folder. Give --worker-key")?;
    service::create_once(&file, "the worker key; other machines need a copy", || {
        secret_file::create(
            &file,
            Zeroizing::new(format!("{PREFIX}{}\n", Blob(protocol::random::<32>().into()))).as_bytes(),
        )
    })?;
    let text = secret_file::read(&file)?;
    let key = str::from_utf8(&text).ok().and_then(|text| text.trim().strip_prefix(PREFIX)?.parse::<Blob>().ok());
    let key = key.map(|key| Zeroizing::new(key.0)).filter(|key| key.len() == 32);
    key.with_context(|| format!("{} is not a worker key. Copy the cloud's, or delete it for a new one", file.display()))
}
