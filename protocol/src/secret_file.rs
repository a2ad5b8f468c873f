//! Files that only their owner can read, written whole or not at all.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::error::Error;

/// Writes a new file, and refuses to overwrite one.
pub fn create(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    write(path, bytes, |staged| Ok(staged.persist_noclobber(path).map(drop)?))
}

/// Writes a file in place of any earlier one.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    write(path, bytes, |staged| Ok(staged.persist(path).map(drop)?))
}

/// Reads a file into memory that is wiped afterwards.
pub fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>, Error> {
    fs::read(path).map(Zeroizing::new).map_err(|cause| Error::File { path: path.into(), cause })
}

/// Makes a folder, and any missing parent, that only its owner can enter.
pub fn create_folder(path: &Path) -> Result<(), Error> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(|cause| Error::File { path: path.into(), cause })
}

fn write(path: &Path, bytes: &[u8], publish: impl FnOnce(NamedTempFile) -> io::Result<()>) -> Result<(), Error> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    create_folder(folder)?;
    let attempt = || {
        // A temporary file is born with mode 0600.
        let mut staged = NamedTempFile::new_in(folder)?;
        staged.write_all(bytes)?;
        staged.as_file().sync_all()?;
        publish(staged)?;
        #[cfg(unix)]
        fs::File::open(folder)?.sync_all()?;
        Ok(())
    };
    attempt().map_err(|cause| Error::File { path: path.into(), cause })
}
