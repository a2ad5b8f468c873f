//! Files that only their owner can read, written whole or not at all.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::RwLock,
};

use tempfile::{Builder, TempPath};
use zeroize::Zeroizing;

use crate::error::Error;

/// The exit code that shells give a program ended by Ctrl-C.
const INTERRUPTED: i32 = 130;
const STAGED_PREFIX: &str = ".tmp";
const STAGED_RANDOM_CHARS: usize = 6;

/// Each write holds this for reading.
static WRITING: RwLock<()> = RwLock::new(());

/// Writes a new file, and refuses to overwrite one.
pub fn create(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    write(path, bytes, |staged| Ok(staged.persist_noclobber(path)?))
}

/// Writes a file in place of any earlier one.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    write(path, bytes, |mut staged| system::rename(&staged, path).map(|()| staged.disable_cleanup(true)))
}

/// Reads a file into memory that is wiped afterwards.
pub fn read(path: &Path) -> Result<Zeroizing<Vec<u8>>, Error> {
    fs::read(path).map(Zeroizing::new).map_err(|cause| Error::File { path: path.into(), cause })
}

/// Makes a folder, and any missing parent, that only its owner can enter.
pub fn create_folder(path: &Path) -> Result<(), Error> {
    system::create_folder(path).map_err(|cause| Error::File { path: path.into(), cause })
}

/// For a handler of Ctrl-C: waits until no file is half written, then runs `clean_up` and ends the program.
pub fn exit_between_writes(clean_up: impl FnOnce()) -> ! {
    let _alone = WRITING.write();
    clean_up();
    std::process::exit(INTERRUPTED)
}

/// The files in `folder` that are being written, or were when their program was killed.
pub fn staged_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_staged = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        name.to_str().and_then(|name| name.strip_prefix(STAGED_PREFIX)).map(str::len) == Some(STAGED_RANDOM_CHARS)
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter(is_staged).map(|entry| entry.path())
}

fn write(path: &Path, bytes: &[u8], publish: impl FnOnce(TempPath) -> io::Result<()>) -> Result<(), Error> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let _writing = WRITING.read();
    create_folder(folder)?;
    let written = stage(folder, bytes).and_then(publish).and_then(|()| system::sync_name(folder, path));
    written.map_err(|cause| Error::File { path: path.into(), cause })
}

fn stage(folder: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let fill = |mut file: &File| file.write_all(bytes).and_then(|()| file.sync_all());
    let mut names = Builder::new();
    names.prefix(STAGED_PREFIX).rand_bytes(STAGED_RANDOM_CHARS);
    // The file gets a name only once it is on the disk, so a program that is killed before then leaves nothing.
    #[cfg(target_os = "linux")]
    if let Ok(file) = system::create_unnamed(folder) {
        fill(&file)?;
        if let Ok(named) = names.make_in(folder, |name| system::give_name(&file, name)) {
            return Ok(named.into_temp_path());
        }
    }
    let staged = names.make_in(folder, system::create_file)?;
    fill(staged.as_file()).map(|()| staged.into_temp_path())
}
