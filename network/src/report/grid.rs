//! Tables of text, which the report and a terminal both show, and the ways in which figures are written.

use backprop::Figure;

/// What stands for a figure that there are too few rows for.
pub(crate) const NONE: &str = "–";

/// A table whose first column names its rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    /// What it shows.
    pub title: String,
    /// The name of each column.
    pub header: Vec<String>,
    /// A cell for each column. A row whose name starts with a space belongs to the last one that does not.
    pub rows: Vec<Vec<String>>,
    /// Sentences that help to read it.
    pub notes: Vec<String>,
}

/// The decimals with which a value of this size has three digits.
pub(crate) fn decimals_for(size: f64) -> usize {
    if size == 0.0 { 0 } else { (2.0 - size.abs().log10().floor()).clamp(0.0, 12.0) as usize }
}

/// How a number is written.
#[derive(Clone, Copy)]
pub(crate) enum Notation {
    Percent,
    Decimals(usize),
}

impl Notation {
    pub fn value(self, value: f64) -> String {
        match self {
            Self::Percent => format!("{}%", Self::Decimals(1).value(100.0 * value)),
            Self::Decimals(decimals) => {
                let text = format!("{value:.decimals$}");
                let is_zero = !text.contains(|digit| ('1'..='9').contains(&digit));
                if is_zero { text.trim_start_matches('-').into() } else { text }
            }
        }
    }

    pub fn optional(self, value: Option<f64>) -> String {
        value.map_or(NONE.into(), |value| self.value(value))
    }

    /// With its interval, if it has one.
    pub fn figure(self, figure: Option<Figure>) -> String {
        let interval = figure.and_then(|figure| figure.interval).map(|ends| {
            let [low, high] = ends.map(|end| self.value(end).replace('%', ""));
            format!(" ({low} to {high})")
        });
        self.optional(figure.map(|figure| figure.value)) + &interval.unwrap_or_default()
    }
}
