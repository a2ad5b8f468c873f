//! The secrets in a service's folder.

use std::{io, path::Path};

use anyhow::ensure;
use protocol::{Blob, Digest, secret_file};
use zeroize::Zeroizing;

pub const KEY_FILE: &str = "service.key";
const TOKEN_FILE: &str = "admin-token";

/// The hash of the administrator's token, which is made if it is missing. It never enters the database.
pub fn admin_token(folder: &Path) -> anyhow::Result<Digest> {
    let token = folder.join(TOKEN_FILE);
    create_once(&token, "the administrator's token", || {
        secret_file::create(&token, Zeroizing::new(format!("{}\n", Blob(protocol::random::<32>().into()))).as_bytes())
    })?;
    let text = secret_file::read(&token)?;
    ensure!(text.trim_ascii().len() >= 32, "{} is too short. Delete it to get a new token", token.display());
    Ok(token_digest(&text))
}

pub fn token_digest(token: &[u8]) -> Digest {
    Digest::of("administrator's token", &[token.trim_ascii()])
}

/// Makes a secret file unless it is there, and logs that it did.
pub fn create_once(
    file: &Path,
    what: &str,
    create: impl FnOnce() -> Result<(), protocol::Error>,
) -> anyhow::Result<()> {
    if !file.exists() {
        match create() {
            Ok(()) => tracing::info!(file = %file.display(), "made {what}"),
            // Another process on the same folder was quicker.
            Err(protocol::Error::File { cause, .. }) if cause.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
