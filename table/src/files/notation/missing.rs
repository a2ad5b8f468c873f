//! The ways to write that a cell is empty.

use jiff::civil::Date;

use crate::axis::days;
use crate::text::fold;

/// Spellings of an empty cell in any column.
pub(crate) const MISSING: [&str; 8] = ["", "?", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL"];
/// These too in a column of numbers or dates. Among categories they may be real values.
const MISSING_NUMBER: [&str; 8] = ["-", "--", "\u{2013}", "\u{2014}", ".", "none", "missing", "NaT"];

pub(crate) fn is_missing(text: &str) -> bool {
    is_one_of(text, &MISSING)
}

pub(crate) fn is_missing_number(text: &str) -> bool {
    // No such spelling starts with one of these digits, and most cells do.
    !matches!(text.as_bytes(), [b'1'..=b'8', ..])
        && (is_missing(text) || is_one_of(text, &MISSING_NUMBER) || is_tool_null(text))
}

/// What databases and statistics packages write for no value.
pub(crate) fn is_tool_null(text: &str) -> bool {
    const NULLS: [&str; 9] = ["\\N", "(null)", "[null]", "<null>", "#NULL!", "n.a.", "NA_real_", "-nan", "<missing>"];
    match text.as_bytes() {
        [b'0', b'0', ..] => ["0000-00-00", "0000/00/00", "00/00/0000", "00.00.0000"]
            .iter()
            .any(|zero| text.strip_prefix(zero).is_some_and(|time| time.bytes().all(|byte| b"0 :.T".contains(&byte)))),
        b"9999-99-99" | b"infinity" | b"-infinity" => true,
        // Stata and SAS have 27 kinds of missing.
        [b'.'] | [b'.', b'a'..=b'z' | b'A'..=b'Z' | b'_'] => true,
        _ => is_one_of(text, &NULLS),
    }
}

/// What people write where they have no answer. Only a schema or an option makes it an empty cell.
pub(crate) fn is_word_for_missing(text: &str) -> bool {
    const WORDS: [&str; 12] = [
        "unknown",
        "unk",
        "missing",
        "not known",
        "not recorded",
        "not available",
        "not done",
        "don't know",
        "no data",
        "refused",
        "declined",
        "pending",
    ];
    is_one_of(text, &WORDS)
}

#[inline]
fn is_one_of(text: &str, spellings: &[&str]) -> bool {
    !matches!(text.as_bytes(), [b'0'..=b'9', ..]) && spellings.iter().any(|one| one.eq_ignore_ascii_case(text))
}

/// Codes that a schema or a user has declared to mean an empty cell.
#[derive(Clone, Default)]
pub(crate) struct MissingCodes {
    texts: Vec<String>,
    numbers: Vec<f64>,
    days: Vec<f64>,
}

impl MissingCodes {
    pub(crate) fn new<'a>(codes: impl IntoIterator<Item = &'a String>) -> Self {
        let mut all = Self::default();
        for code in codes {
            all.texts.push(fold(code));
            all.numbers.extend(code.trim().parse::<f64>());
            all.days.extend(code.trim().parse::<Date>().map(days));
        }
        all
    }

    pub(crate) fn has_text(&self, text: &str) -> bool {
        self.texts
            .iter()
            .any(|code| if text.is_ascii() { code.eq_ignore_ascii_case(text) } else { *code == fold(text) })
    }

    pub(crate) fn has_numbers(&self) -> bool {
        !self.numbers.is_empty()
    }

    pub(crate) fn has_number(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }

    /// Whether a moment is on one of the days, at any time.
    pub(crate) fn has_moment(&self, moment: f64) -> bool {
        self.days.iter().any(|&day| day == moment.floor())
    }
}
