//! Commands that run inside another program, such as Python, which then takes the terminal's place.
//!
//! They have the same flags, defaults, checks and wording there, since they are the same code.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc::Sender;

use owner::ResultFiles;

thread_local! {
    static HOST: RefCell<Option<Sender<Told>>> = const { RefCell::new(None) };
}

/// What a command tells its host.
pub enum Told {
    /// A part of what it would print: the result as JSON.
    Output(Vec<u8>),
    /// The same result in words.
    Text(String),
    /// What it would save.
    Files(ResultFiles),
    /// A step or a decision.
    Note(String),
    /// Something that may make the result wrong.
    Warning(String),
    /// What it is busy with, or that this has ended.
    Progress(Option<Activity>),
    /// A question, and where to send whether the answer is yes.
    Question(String, Sender<bool>),
}

/// Work that takes a while.
pub struct Activity {
    /// What it is.
    pub doing: String,
    /// How much of it is done, if that is known.
    pub share: Option<f64>,
    /// The time that is left, in words, or nothing.
    pub left: String,
}

/// Runs commands on this thread that tell `host`, and leave the terminal alone.
pub fn with<T>(host: Sender<Told>, commands: impl FnOnce() -> T) -> T {
    let outer = HOST.replace(Some(host));
    let outcome = commands();
    HOST.set(outer);
    outcome
}

pub(crate) fn is_attached() -> bool {
    HOST.with_borrow(Option::is_some)
}

/// Returns whether there is a host to tell. One that has stopped listening has interrupted the command too.
pub(crate) fn tell(told: impl FnOnce() -> Told) -> bool {
    HOST.with_borrow(|host| host.as_ref().map(|host| host.send(told())).is_some())
}

/// Where to save a result. A host gets the files themselves, so for it they are saved only where it has `chosen`.
pub(crate) fn place_or(chosen: Option<PathBuf>, usual: impl FnOnce() -> PathBuf) -> Option<PathBuf> {
    chosen.or_else(|| (!is_attached()).then(usual))
}

/// Standard output, or the host in its place.
pub(crate) struct Output;

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(host) = HOST.with_borrow(Clone::clone) else { return io::stdout().write(bytes) };
        interrupt::checkpoint();
        host.send(Told::Output(bytes.into())).map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        if is_attached() { Ok(()) } else { io::stdout().flush() }
    }
}
