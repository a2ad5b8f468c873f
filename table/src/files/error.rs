//! Why a file could not be used.

use std::error::Error;
use std::{fmt, io};

use super::message::{Message, Remedy};

/// The faults of a file, a line for each. Each names its place, its cause and a remedy.
#[derive(Debug)]
pub struct FileError {
    messages: Vec<Message>,
    cause: Option<Box<dyn Error + Send + Sync>>,
}

impl FileError {
    pub(crate) fn new(message: impl Into<Message>) -> Self {
        Self::of_all(vec![message.into()])
    }

    pub(crate) fn of_all(messages: Vec<Message>) -> Self {
        Self { messages, cause: None }
    }

    pub(crate) fn caused_by(self, cause: Box<dyn Error + Send + Sync>) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// Names the option that settles the last fault.
    pub(crate) fn with_remedy(mut self, remedy: Remedy) -> Self {
        if let Some(last) = self.messages.last_mut() {
            last.remedy = Some(remedy);
        }
        self
    }

    /// The faults.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// A line for each fault, with its remedy in a front end's `words`.
    pub fn worded(&self, words: impl Fn(Remedy) -> &'static str) -> String {
        self.messages.iter().map(|message| message.worded(&words)).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.worded(Remedy::plain))
    }
}

impl Error for FileError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<io::Error> for FileError {
    fn from(error: io::Error) -> Self {
        Self::new(error.to_string())
    }
}
