//! Numbers, dates and empty cells as people write them.
//!
//! `1.234` and `01/02/2024` can each be read two ways. Such a cell is read as the unambiguous cells around it are
//! written, and refused if there are none.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use unicode_normalization::UnicodeNormalization;

use crate::column::days;
use crate::text::fold;

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// The order of a date that does not start with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// 31/12/2024
    DayFirst,
    /// 12/31/2024
    MonthFirst,
}

/// What a cell may mean, where there are two conventions `C`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Meaning<C> {
    Invalid,
    Plain(f64),
    Only(C, f64),
    Either([(C, f64); 2]),
}

impl<C: Copy + PartialEq> Meaning<C> {
    fn of(meanings: [(C, Option<f64>); 2]) -> Self {
        match meanings {
            [(_, Some(a)), (_, Some(b))] if a == b => Self::Plain(a),
            [(first, Some(a)), (second, Some(b))] => Self::Either([(first, a), (second, b)]),
            [(convention, Some(value)), _] | [_, (convention, Some(value))] => Self::Only(convention, value),
            _ => Self::Invalid,
        }
    }

    pub(crate) fn is_valid(self) -> bool {
        self != Self::Invalid
    }

    pub(crate) fn under(self, convention: Option<C>) -> Option<f64> {
        match self {
            Self::Invalid => None,
            Self::Plain(value) | Self::Only(_, value) => Some(value),
            Self::Either(both) => both.iter().find(|(under, _)| Some(*under) == convention).map(|(_, value)| *value),
        }
    }
}

/// What some cells show of the convention they follow.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Evidence<C> {
    #[default]
    None,
    /// Only cells that can be read both ways.
    Wanted,
    For(C),
    Mixed,
}

impl<C: Copy + PartialEq> Evidence<C> {
    pub(crate) fn see(&mut self, meaning: Meaning<C>) {
        match meaning {
            Meaning::Invalid | Meaning::Plain(_) => {}
            Meaning::Only(convention, _) => *self = self.and(Self::For(convention)),
            Meaning::Either(_) => *self = self.and(Self::Wanted),
        }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, known) | (known, Self::None) | (Self::Wanted, known) | (known, Self::Wanted) => known,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }

    pub(crate) fn convention(self) -> Option<C> {
        if let Self::For(convention) = self { Some(convention) } else { None }
    }
}

/// Spellings of an empty cell in any column.
pub(crate) const MISSING: [&str; 8] = ["", "?", "NA", "N/A", "#N/A", "<NA>", "NaN", "NULL"];
/// These too in a column of numbers or dates. Among categories they may be real values.
const MISSING_NUMBER: [&str; 8] = ["-", "--", "\u{2013}", "\u{2014}", ".", "none", "missing", "NaT"];

pub(crate) fn is_missing(text: &str) -> bool {
    is_one_of(text, &MISSING)
}

pub(crate) fn is_missing_number(text: &str) -> bool {
    is_missing(text) || is_one_of(text, &MISSING_NUMBER)
}

fn is_one_of(text: &str, spellings: &[&str]) -> bool {
    !text.starts_with(|c: char| c.is_ascii_digit()) && spellings.iter().any(|one| one.eq_ignore_ascii_case(text))
}

/// The form under which spellings of one category agree: `Male` and `male.`, or as a `number`, `1` and `1.0`.
pub(crate) fn category_key(text: &str, number: Option<f64>) -> String {
    // Adding zero turns -0 into 0.
    number.map_or_else(|| fold(text.strip_suffix('.').unwrap_or(text)), |number| (number + 0.0).to_string())
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) fn read_number(text: &str) -> Meaning<Decimal> {
    // Nearly every cell takes this path.
    if let Ok(value) = text.parse::<f64>() {
        match text.bytes().rev().position(|byte| byte == b'.') {
            _ if !value.is_finite() => return Meaning::Invalid,
            None => return Meaning::Plain(value),
            Some(3) if (1.0..1000.0).contains(&value.abs()) => {}
            Some(_) => return Meaning::Only(Decimal::Point, value),
        }
    }
    if text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return Meaning::Invalid;
    }
    let normal: String;
    let text = if text.is_ascii() {
        text
    } else if text.contains(['\u{b2}', '\u{b3}', '\u{b9}']) || text.contains(|c| ('\u{2070}'..='\u{209f}').contains(&c))
    {
        // Normalising would turn 10 cubed into 103.
        return Meaning::Invalid;
    } else {
        normal = text.nfkc().map(|c| if c == '\u{2212}' { '-' } else { c }).collect();
        &normal
    };
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let negated = text.strip_prefix('-').or(text.strip_suffix('-')).or(bracketed);
    let (sign, size) = negated.map_or((1.0, text.strip_prefix('+').unwrap_or(text)), |size| (-1.0, size));
    Meaning::of([
        (Decimal::Point, unsigned(size, '.', ',').map(|size| sign * size)),
        (Decimal::Comma, unsigned(size, ',', '.').map(|size| sign * size)),
    ])
}

fn unsigned(text: &str, point: char, grouping: char) -> Option<f64> {
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once(point).unwrap_or((digits, ""));
    let mut groups = whole.split([grouping, ' ', '\'', '\u{2019}']);
    let mut plain = groups.next()?.to_owned();
    let may_group = (1..=3).contains(&plain.len()) && !plain.starts_with('0');
    for group in groups {
        if !may_group || group.len() != 3 {
            return None;
        }
        plain += group;
    }
    let point_at = plain.len();
    plain += fraction;
    if !is_digits(&plain) {
        return None;
    }
    plain.insert(point_at, '.');
    plain.extend(["e", exponent]);
    plain.parse().ok().filter(|value: &f64| value.is_finite())
}

/// The fault and its remedy, if `text` is almost a number or a date: `12 kg`, `$3`, `1/31/24`.
pub(crate) fn near_miss(text: &str) -> Option<&'static str> {
    let bare = text.trim_start_matches(['$', '€', '£', '¥']).trim_end_matches(|c: char| !c.is_ascii_digit());
    if bare.len() < text.len() && read_number(bare.trim()).is_valid() {
        return Some("has a unit; move it to the header");
    }
    let (start, year) = text.split(' ').next()?.rsplit_once(['/', '.', '-'])?;
    let is_date = year.len() == 2 && read_date(&format!("{start}/20{year}")).is_valid();
    is_date.then_some("has a two-digit year; write dates as YYYY-MM-DD")
}

/// Reads a date, perhaps with a time, as days since 1970-01-01. A time with an offset counts in UTC.
pub(crate) fn read_date(text: &str) -> Meaning<DateOrder> {
    if !(6..=40).contains(&text.len()) || !text.contains(['-', '/', '.', ' ']) {
        return Meaning::Invalid;
    }
    if text.as_bytes()[4] == b'-' {
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Meaning::Plain(instant.as_second() as f64 / 86_400.0);
        }
        if let Ok(moment) = text.parse::<DateTime>() {
            return Meaning::Plain(days(moment.date()) + day_fraction(moment.time()));
        }
    }
    read_local_date(text).unwrap_or(Meaning::Invalid)
}

fn read_local_date(text: &str) -> Option<Meaning<DateOrder>> {
    let (date, time) = match text.find(':') {
        None => (text, Time::midnight()),
        Some(colon) => {
            let (date, time) = text.split_at(text[..colon].rfind([' ', 'T'])?);
            let formats = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
            (date, formats.iter().find_map(|format| Time::strptime(format, &time[1..]).ok())?)
        }
    };
    let parts: Vec<&str> = date.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).collect();
    let on = |year: &str, month: &str, day: &str| {
        let year = year.parse().ok().filter(|_| year.len() == 4)?;
        let date = Date::new(year, month_number(month)?, day.parse().ok()?).ok()?;
        Some(days(date) + day_fraction(time))
    };
    match parts[..] {
        [year, month, day] if year.len() == 4 && is_digits(year) => on(year, month, day).map(Meaning::Plain),
        [a, b, year] if is_digits(a) && is_digits(b) => {
            Some(Meaning::of([(DateOrder::DayFirst, on(year, b, a)), (DateOrder::MonthFirst, on(year, a, b))]))
        }
        [a, b, year] => on(year, b, a).or_else(|| on(year, a, b)).map(Meaning::Plain),
        _ => None,
    }
}

fn month_number(text: &str) -> Option<i8> {
    const MONTHS: &str = "january february march april may june july august september october november december";
    let named = |month: &str| text.len() >= 3 && month.get(..text.len()).is_some_and(|m| m.eq_ignore_ascii_case(text));
    text.parse().ok().or_else(|| MONTHS.split(' ').position(named).map(|index| index as i8 + 1))
}

fn day_fraction(time: Time) -> f64 {
    time.duration_since(Time::midnight()).as_secs() as f64 / 86_400.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_with_one_meaning() {
        let cases = [
            ("12", 12.0),
            ("-0.125", -0.125),
            ("0,125", 0.125),
            ("1,5", 1.5),
            ("1234,567", 1234.567),
            ("1,234.5", 1234.5),
            ("1.234,5", 1234.5),
            ("1.234.567", 1_234_567.0),
            ("1\u{a0}234,5", 1234.5),
            ("1'234.5", 1234.5),
            ("1,5E-3", 0.0015),
            ("\u{2212}3", -3.0),
            ("(3.5)", -3.5),
            ("3.5-", -3.5),
            ("１２", 12.0),
        ];
        for (text, value) in cases {
            assert_eq!(read_number(text).under(None), Some(value), "{text}");
        }
    }

    #[test]
    fn not_numbers() {
        for text in ["", "-", "inf", "1e999", "1,2,3", "12 kg", "<5", "1.2.3", "--1", "e5", "10³", "12 34", "1e"] {
            assert_eq!(read_number(text), Meaning::Invalid, "{text}");
        }
    }

    #[test]
    fn ambiguous_cells_need_a_convention() {
        assert_eq!(read_number("1.234").under(None), None);
        assert_eq!(read_number("1.234").under(Some(Decimal::Comma)), Some(1234.0));
        assert_eq!(read_number("-1,234").under(Some(Decimal::Comma)), Some(-1.234));
        assert_eq!(read_date("01/02/1970").under(None), None);
        assert_eq!(read_date("01/02/1970").under(Some(DateOrder::DayFirst)), Some(31.0));
        assert_eq!(read_date("01/02/1970").under(Some(DateOrder::MonthFirst)), Some(1.0));
    }

    #[test]
    fn dates_with_one_meaning() {
        for text in ["1970-01-14", "1970/1/14", "14.01.1970", "1/14/1970", "14 Jan 1970", "January 14, 1970"] {
            assert_eq!(read_date(text).under(None), Some(13.0), "{text}");
        }
        for text in ["1970-01-14 18:00", "1970-01-14T20:00:00+02:00", "1/14/1970 6:00 PM", "14.01.1970 18:00:00"] {
            assert_eq!(read_date(text).under(None), Some(13.75), "{text}");
        }
        for text in ["1970-02-30", "14/01/70", "19700114", "1.5e-10", "éé:éé é:"] {
            assert_eq!(read_date(text), Meaning::Invalid, "{text}");
        }
    }
}
