//! A data frame's numbers, which are written out only for a reader that needs their text.
//!
//! That text reads as the same number under either decimal mark, so a reader may take whichever is quicker.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::files::notation::number::looks_grouped;

/// The number in one cell, if it has one.
pub(crate) struct StoredNumber {
    value: f64,
    text: OnceCell<String>,
}

impl StoredNumber {
    /// A `value` that is not finite stands for a cell that has only text.
    pub(super) fn new(value: f64) -> Self {
        Self { value, text: OnceCell::new() }
    }

    #[inline]
    pub(super) fn value(&self) -> Option<f64> {
        self.value.is_finite().then_some(self.value)
    }

    pub(super) fn text(&self) -> Option<&str> {
        let value = self.value()?;
        Some(self.text.get_or_init(|| unmistakable(zmij::Buffer::new().format_finite(value)).into()))
    }
}

/// One empty cell makes floats of a column of whole numbers, so a whole number has one text whatever its type.
pub(super) fn unmistakable(digits: &str) -> Cow<'_, str> {
    match looks_grouped(digits) {
        true => [digits, "0"].concat().into(),
        false => digits.strip_suffix(".0").unwrap_or(digits).into(),
    }
}
