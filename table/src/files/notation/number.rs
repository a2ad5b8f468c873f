//! Bare numbers.

use unicode_normalization::UnicodeNormalization;

use super::meaning::Meaning;

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a text has the form of `2024-01-31`.
pub(crate) fn is_iso_day(text: &str) -> bool {
    let fits = |(at, byte): (usize, u8)| if at == 4 || at == 7 { byte == b'-' } else { byte.is_ascii_digit() };
    text.len() == 10 && text.bytes().enumerate().all(fits)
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
    if text.starts_with(|c: char| c.is_ascii_alphabetic()) || is_iso_day(text) {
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
    // In India only the last group has three digits: 12,34,567.
    let is_indian = grouping == ',' && whole.rsplit(',').skip(1).all(|group| group.len() <= 2);
    let mut groups = groups.peekable();
    while let Some(group) = groups.next() {
        if !may_group || group.len() != if is_indian && whole.contains(',') && groups.peek().is_some() { 2 } else { 3 }
        {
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

/// A stored number as text that cannot be taken for digit grouping, as `1.234` could.
pub(crate) fn number_text(value: impl std::fmt::Display) -> String {
    let text = value.to_string();
    if looks_grouped(&text) { text + "0" } else { text }
}

/// Whether a stored number's text has three decimals.
pub(crate) fn looks_grouped(text: &str) -> bool {
    matches!(text.as_bytes(), [.., b'.', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'])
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
            ("12,34,567.5", 1_234_567.5),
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
    }
}
