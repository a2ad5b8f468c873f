//! Tables and files in memory, which stand in for files on disk while one piece of work runs.
//!
//! So everything that takes a file's name takes a data frame too, and nothing has to be written for it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::source::frame::Frame;

type Loans = HashMap<PathBuf, Lent>;

thread_local! {
    static LOANS: RefCell<Loans> = RefCell::default();
}

/// What a name stands for.
#[derive(Clone)]
pub enum Lent {
    /// A table, for [`Table::open`](crate::Table::open).
    Frame(Arc<Frame>),
    /// A whole file, such as a schema or a model, for [`read`].
    Bytes(Arc<[u8]>),
}

/// Runs `work`, for which these names stand for what is lent, and not for any file. Other threads see none of it.
pub fn with<T>(loans: Loans, work: impl FnOnce() -> T) -> T {
    struct Restore(Loans);
    impl Drop for Restore {
        fn drop(&mut self) {
            LOANS.set(std::mem::take(&mut self.0));
        }
    }
    let _outer = Restore(LOANS.replace(loans));
    work()
}

fn find(path: &Path) -> Option<Lent> {
    LOANS.with_borrow(|loans| loans.get(path).cloned())
}

/// Whether a name stands for something in memory.
pub fn is_lent(path: &Path) -> bool {
    find(path).is_some()
}

pub(crate) fn frame(path: &Path) -> Option<Arc<Frame>> {
    if let Lent::Frame(frame) = find(path)? { Some(frame) } else { None }
}

/// The bytes that were lent under a name, or else those of its file.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    match find(path) {
        Some(Lent::Bytes(bytes)) => Ok(bytes.to_vec()),
        Some(Lent::Frame(_)) => Err(io::Error::other("it is a table")),
        None => std::fs::read(path),
    }
}

/// The same for text.
pub fn read_to_string(path: &Path) -> io::Result<String> {
    io::read_to_string(&read(path)?[..])
}
