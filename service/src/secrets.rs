//! The secrets in a service's folder.

use std::{io, path::Path};

use anyhow::ensure;
use protocol::{Blob, Digest, Identity, secret_file};
use zeroize::Zeroizing;

pub const KEY_FILE: &str = "service.key";
const TOKEN_FILE: &str = "admin-token";

/// The secrets in a state folder. They never enter the database.
pub struct Secrets {
    /// The service's keys.
    pub identity: Identity,
    /// The hash of the token.
    pub admin_token: Digest,
}

impl Secrets {
    /// Reads the secrets, after making any that are missing.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let (key, token) = (folder.join(KEY_FILE), folder.join(TOKEN_FILE));
        create_once(&key, "the service's key; back it up", || Identity::generate().save_new(&key))?;
        create_once(&token, "the administrator's token", || {
            secret_file::create(
                &token,
                Zeroizing::new(format!("{}\n", Blob(protocol::random::<32>().into()))).as_bytes(),
            )
        })?;
        let text = secret_file::read(&token)?;
        ensure!(text.trim_ascii().len() >= 32, "{} is too short. Delete it to get a new token", token.display());
        Ok(Self { identity: Identity::load(&key)?, admin_token: token_digest(&text) })
    }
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
