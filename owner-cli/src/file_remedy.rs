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
        Remedy::Encoding => "pass --encoding, such as windows-1252 or utf-16le, or save the file as \"CSV UTF-8\"",
        Remedy::Missing => "correct it, or pass it to --missing if it stands for an empty cell",
        Remedy::MissingOrOutOfRange => {
            "pass it to --missing if it stands for an empty cell, or else pass --out-of-range clamp or empty"
        }
        Remedy::Bounds => "pass --at-bounds to take such values at their bounds, or pass them to --missing",
        Remedy::Century => "pass --century with the earliest year that it may mean, such as --century 1950",
        Remedy::HiddenRows => "clear the filter, or pass --hidden-rows read or --hidden-rows skip",
        Remedy::Mapping => "correct the file, or translate its names, codes and units with --mapping",
        Remedy::Split => "a file for --mapping can take each part, with `part = 1` and `part = 2`",
        Remedy::Units => "convert it with --mapping, or pass --trust-units if the unit is right",
        Remedy::SeveralIdColumns => "to tell one person's rows apart, name several columns, as in --id patient,visit",
        Remedy::Category => "if it is an ordinary category, name it with --category",
        Remedy::Number => "if it holds plain numbers, name it with --number",
        Remedy::Time => "to learn from it all the same, name it with --number",
        Remedy::Group => "group its codes by their first characters with --group COL=N, or by `groups` in the schema",
        Remedy::BlankIsNo => "if a blank means no, name it with --blank-is-no",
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
