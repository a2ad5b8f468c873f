//! What the reader tells its user. A front end words each remedy for its own options.

use std::fmt;

/// An option that settles a fault or changes a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// `ReadOptions::separator`
    Separator,
    /// `ReadOptions::header`
    Header,
    /// `ReadOptions::decimal`
    Decimal,
    /// `ReadOptions::date_order`
    DateOrder,
    /// `ReadOptions::sheet`
    Sheet,
    /// `ReadOptions::encoding`
    Encoding,
    /// `ReadOptions::missing`
    Missing,
    /// `ReadOptions::at_bounds`
    Bounds,
    /// `ReadOptions::century`
    Century,
    /// `ReadOptions::hidden_rows`
    HiddenRows,
    /// `ReadOptions::mapping`
    Mapping,
    /// `ReadOptions::mapping`, or `ReadOptions::trust_units`
    Units,
    /// `ReadOptions::mapping`, to take the parts of a cell
    Split,
    /// `OutOfRange`
    OutOfRange,
    /// `ReadOptions::missing`, or `OutOfRange`
    MissingOrOutOfRange,
    /// `SchemaOptions::label`
    Label,
    /// `SchemaOptions::id`
    Id,
    /// `SchemaOptions::id`, with several columns
    SeveralIdColumns,
    /// `SchemaOptions::categories`
    Category,
    /// `SchemaOptions::numbers`
    Number,
    /// `SchemaOptions::numbers`, for a time that only rises
    Time,
    /// `SchemaOptions::prefixes`
    Group,
    /// `SchemaOptions::blank_is_no`
    BlankIsNo,
    /// `SchemaOptions::ignore`
    Ignore,
}

impl Remedy {
    /// The remedy in words that name no option.
    pub fn plain(self) -> &'static str {
        match self {
            Self::Separator => "check its separator",
            Self::Header => "say whether the file has a header",
            Self::Decimal => "say which mark is the decimal one",
            Self::DateOrder => "say which comes first",
            Self::Sheet => "choose one",
            Self::OutOfRange => "correct it, widen the schema's range, or have such numbers clamped or emptied",
            Self::MissingOrOutOfRange => "declare it a code for missing, or have such numbers clamped or emptied",
            Self::Label => "choose another label",
            Self::Id => "choose another ID, or ignore the column to have none",
            Self::Ignore => "or ignore the column",
            Self::Encoding => "name the file's encoding, or save it as \"CSV UTF-8\"",
            Self::Missing => "correct it, or declare it a code for missing",
            Self::Bounds => "have such values taken at their bounds, or declare them missing",
            Self::Century => "give the century, or write dates as YYYY-MM-DD",
            Self::HiddenRows => "clear the filter, or say whether hidden rows count",
            Self::Mapping => "a mapping can translate a file's own names, codes and units",
            Self::Split => "a mapping can take each part",
            Self::Units => "convert it with a mapping, or confirm that the unit is right",
            Self::SeveralIdColumns => "to join the rows of one person, name an ID of several columns",
            Self::Category => "if it is an ordinary category, say so",
            Self::Number => "if it holds plain numbers, say so",
            Self::Time => "to learn from it all the same, say that it holds numbers",
            Self::Group => "group its codes by prefix, or by lists in the schema",
            Self::BlankIsNo => "if a blank means no, say so",
        }
    }
}

/// One finding, and perhaps the option that deals with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The place and the cause.
    pub text: String,
    /// What to do, if it is a matter of an option.
    pub remedy: Option<Remedy>,
}

impl Message {
    pub(crate) fn new(text: impl fmt::Display, remedy: Remedy) -> Self {
        Self { text: text.to_string(), remedy: Some(remedy) }
    }

    /// The text, and then the remedy in a front end's `words`.
    pub fn worded(&self, words: impl Fn(Remedy) -> &'static str) -> String {
        self.remedy.map_or_else(|| self.text.clone(), |remedy| format!("{}; {}", self.text, words(remedy)))
    }

    pub(crate) fn prefixed(self, prefix: impl fmt::Display) -> Self {
        Self { text: format!("{prefix}: {}", self.text), ..self }
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { text, remedy: None }
    }
}

impl serde::Serialize for Message {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.worded(Remedy::plain))
    }
}

/// A cell for a message: quoted, escaped and short.
pub(crate) fn shown(text: &str) -> String {
    match text.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few of `texts`, for a message.
pub(crate) fn listed<S: AsRef<str>>(texts: &[S]) -> String {
    const MOST: usize = 12;
    let first = texts.iter().take(MOST).map(|text| shown(text.as_ref())).collect::<Vec<_>>().join(", ");
    if texts.len() > MOST { format!("{first} and {} more", texts.len() - MOST) } else { first }
}
