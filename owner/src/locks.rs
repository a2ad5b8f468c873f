//! The locks in a home folder. The system releases one when its program ends, however that happens.
//!
//! Whoever changes the keys takes no other lock meanwhile, so no two commands can wait for each other.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use protocol::{StudyId, secret_file};

use crate::error::{Result, Within};

const POLL: Duration = Duration::from_millis(100);
const KEYS: &str = "identity.lock";

/// The locks of one folder. Without a folder nothing is shared, so nothing is locked.
#[derive(Clone, Default)]
pub(crate) struct Locks(pub Option<PathBuf>);

/// Holds a lock until it is dropped.
#[must_use]
pub(crate) struct Held(Option<File>);

impl Locks {
    /// For making or rotating the key, and for changing the registration.
    pub fn changing_keys(&self) -> Result<Held> {
        self.take(KEYS, File::lock)
    }

    /// Waits for a rotation to end, and holds off the next. A folder that cannot be written to has none.
    pub fn using_keys(&self) -> Held {
        self.take(KEYS, File::lock_shared).unwrap_or(Held(None))
    }

    /// For reading, changing and writing the account of a budget.
    pub fn budgets(&self) -> Result<Held> {
        self.take("budget.lock", File::lock)
    }

    /// For fetching the audit log, comparing it with the stored copy and replacing that.
    pub fn audit(&self) -> Result<Held> {
        self.take("audit.lock", File::lock)
    }

    /// For a whole upload to a study. That may take hours, so it calls `must_wait` if another is under way.
    pub fn uploads(&self, study: StudyId, must_wait: impl FnOnce()) -> Result<Held> {
        let mut must_wait = Some(must_wait);
        self.take(&format!("upload-{study}.lock"), |file| {
            loop {
                match file.try_lock() {
                    Err(TryLockError::WouldBlock) => must_wait.take().into_iter().for_each(|tell| tell()),
                    tried => return Ok(tried?),
                }
                interrupt::checkpoint();
                std::thread::sleep(POLL);
            }
        })
    }

    fn take(&self, name: &str, lock: impl FnOnce(&File) -> io::Result<()>) -> Result<Held> {
        let Some(folder) = &self.0 else { return Ok(Held(None)) };
        secret_file::create_folder(folder)?;
        let path = folder.join(name);
        let locked = open(&path).and_then(|file| lock(&file).map(|()| Held(Some(file))));
        locked.within(|| format!("cannot lock {}", path.display()))
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

impl Drop for Held {
    /// Closing the file is not enough: a forked child may share it, and Windows takes its time.
    fn drop(&mut self) {
        self.0.as_ref().map(File::unlock);
    }
}
