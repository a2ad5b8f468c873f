//! Private files on Windows, by access lists that name this user alone and inherit nothing.

use std::{
    fs::{self, File},
    io,
    os::windows::fs::OpenOptionsExt,
    path::Path,
    thread,
    time::Duration,
};

use windows_permissions::{
    LocalBox, SecurityDescriptor,
    constants::{SeObjectType, SecurityInformation},
    utilities::current_process_sid,
    wrappers::SetSecurityInfo,
};

const GENERIC_WRITE: u32 = 0x4000_0000;
const READ_CONTROL: u32 = 0x0002_0000;
const WRITE_DAC: u32 = 0x0004_0000;
const FILE_LIST_DIRECTORY: u32 = 1;
const FILE_READ_ATTRIBUTES: u32 = 0x80;
/// Without this flag a folder does not open.
const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
const ERROR_ACCESS_DENIED: i32 = 5;
const ERROR_SHARING_VIOLATION: i32 = 32;

pub fn create_folder(path: &Path) -> io::Result<()> {
    if path.as_os_str().is_empty() || path.is_dir() {
        return Ok(());
    }
    path.parent().map_or(Ok(()), create_folder)?;
    match fs::create_dir(path) {
        Err(_) if path.is_dir() => return Ok(()),
        created => created?,
    }
    let access = READ_CONTROL | WRITE_DAC | FILE_LIST_DIRECTORY | FILE_READ_ATTRIBUTES;
    let folder = File::options().access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    // The files and folders in it inherit the entry, SQLite's log among them.
    let restricted = folder.and_then(|mut folder| restrict(&mut folder, "OICI"));
    restricted.inspect_err(|_| drop(fs::remove_dir(path)))
}

pub fn create_file(path: &Path) -> io::Result<File> {
    // It is not shared, so nobody can open it before it has its access list.
    let access = GENERIC_WRITE | READ_CONTROL | WRITE_DAC | FILE_READ_ATTRIBUTES;
    let mut file = File::options().write(true).create_new(true).access_mode(access).share_mode(0).open(path)?;
    if let Err(cause) = restrict(&mut file, "") {
        drop(file);
        return fs::remove_file(path).and(Err(cause));
    }
    Ok(file)
}

fn restrict(file: &mut File, inheritance: &str) -> io::Result<()> {
    let user = current_process_sid()?;
    let descriptor: LocalBox<SecurityDescriptor> = format!("D:P(A;{inheritance};FA;;;{user})").parse()?;
    let change = SecurityInformation::Dacl | SecurityInformation::ProtectedDacl;
    SetSecurityInfo(file, SeObjectType::SE_FILE_OBJECT, change, None, None, descriptor.dacl(), None).map_err(|cause| {
        io::Error::other(format!("it cannot be closed to other users ({cause}). Choose a folder on a local NTFS disk"))
    })
}

/// Waits up to five seconds for a virus scanner or an indexer, which holds each new file open for a moment.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    for _ in 0..100 {
        match fs::rename(from, to) {
            Err(cause) if matches!(cause.raw_os_error(), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION)) => {
                thread::sleep(Duration::from_millis(50));
            }
            renamed => return renamed,
        }
    }
    fs::rename(from, to)
}

/// Flushes the file's metadata, since Windows has no such call for a folder. A scanner may be in the way.
pub fn sync_name(_folder: &Path, file: &Path) -> io::Result<()> {
    File::options().write(true).open(file).map_or(Ok(()), |file| file.sync_all())
}
