//! Numbers, dates and empty cells as people write them.

pub(crate) mod affix;
pub(crate) mod date;
pub(crate) mod meaning;
pub(crate) mod missing;
pub(crate) mod number;
