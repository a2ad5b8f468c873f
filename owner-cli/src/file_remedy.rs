//! The flags behind the remedies in the messages about files.

use std::error::Error;

use table::{FileError, Remedy};

/// A remedy as the command line offers it.
pub(crate) fn flag(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::Separator => "check its separator, or pass --separator",
        Remedy::Header => "pass --header yes or --header no",
        Remedy::Decimal => "pass --decimal point or --decimal comma",
        Remedy::DateOrder => "pass --dates day-first or --dates month-first",
        Remedy::Sheet => "choose one with --sheet",
        Remedy::OutOfRange => "correct it, widen the schema's range, or pass --out-of-range clamp or empty",
        Remedy::Label => "choose another with --label",
        Remedy::Id => "choose another ID with --id, or none with --ignore",
        Remedy::Ignore => "or leave the column out with --ignore",
    }
}

/// The `message` of `error`, with flags in the remedies of any file's faults that it quotes.
pub(crate) fn with_flags(error: &anyhow::Error, message: String) -> String {
    match error.chain().find_map(file_error) {
        Some(faults) => message.replace(&faults.to_string(), &faults.worded(flag)),
        None => message,
    }
}

/// A variant marked `#[error(transparent)]` hides its inner error from the chain.
fn file_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a FileError> {
    if let Some(owner::Error::Table(inner) | owner::Error::Agent(elm::Error::Table(inner))) = error.downcast_ref() {
        return Some(inner);
    }
    match error.downcast_ref() {
        Some(elm::Error::Table(inner)) => Some(inner),
        _ => error.downcast_ref(),
    }
}
