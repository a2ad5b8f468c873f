//! Matching what an owner typed against names and IDs.

use crate::error::{Error, Result};

/// The one thing that a name or the start of an ID stands for.
pub(crate) fn only<T: std::fmt::Display>(what: &'static str, wanted: &str, mut matches: Vec<T>) -> Result<T> {
    if matches.len() > 1 {
        let ids = matches.iter().map(T::to_string).collect();
        return Err(Error::SeveralMatches { what, wanted: wanted.into(), ids });
    }
    matches.pop().ok_or_else(|| Error::NoMatch { what, wanted: wanted.into() })
}

/// A whole ID is never matched against names, since anyone can name a study or a model after an ID.
pub(crate) fn is_meant<Id: std::str::FromStr + PartialEq + ToString>(wanted: &str, id: Id, name: &str) -> bool {
    match wanted.parse::<Id>() {
        Ok(whole) => whole == id,
        Err(_) => name == wanted || starts_with(id, wanted),
    }
}

pub(super) fn starts_with(id: impl ToString, prefix: &str) -> bool {
    prefix.len() >= 4 && id.to_string().starts_with(&prefix.to_ascii_lowercase())
}
