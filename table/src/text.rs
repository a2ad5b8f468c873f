//! The forms under which two spellings count as the same.

use unicode_normalization::UnicodeNormalization;

/// Drops differences of case, padding, inner spacing and Unicode form.
pub(crate) fn fold(text: &str) -> String {
    let lower =
        if text.is_ascii() { text.to_ascii_lowercase() } else { text.nfkc().collect::<String>().to_lowercase() };
    if lower.contains(char::is_whitespace) { lower.split_whitespace().collect::<Vec<_>>().join(" ") } else { lower }
}

/// The form by which columns match: `Blood Pressure` is `blood_pressure`.
pub(crate) fn name_key(name: &str) -> String {
    fold(&name.replace('_', " "))
}

/// As [`name_key`], but it counts underscores, since REDCap tells `race___9` from `race____9`.
pub(crate) fn exact_name_key(name: &str) -> String {
    fold(name).replace(' ', "_")
}
