//! Numbers with something written around them: `$1,200`, `12 kg`, `<0.5`, `146 H`.

use super::number::read_number;

const BOUNDS: [&str; 6] = ["<=", ">=", "<", ">", "≤", "≥"];
/// How laboratories mark a result as high, low or abnormal.
const FLAGS: [&str; 20] = [
    "H", "L", "HH", "LL", "(H)", "(L)", "[H]", "[L]", "H*", "L*", "*", "!", "↑", "↓", "High", "Low", "HIGH", "LOW",
    "CRIT", "(A)",
];
const CURRENCY_CODES: &str =
    "USD EUR GBP CHF JPY CNY CAD AUD NZD SEK NOK DKK PLN CZK HUF INR BRL MXN ZAR kr Rs Rs. Fr.";
const MAX_UNIT_BYTES: usize = 16;

/// A cell taken apart. A part that it lacks is empty.
#[derive(Debug, PartialEq)]
pub(crate) struct Affixed<'a> {
    /// The sign that makes the number a bound.
    pub bound: &'a str,
    /// The bare number.
    pub number: String,
    pub unit: &'a str,
    pub flag: &'a str,
}

impl Affixed<'_> {
    /// The unit, or a flag that may be one, as `L` may be litres.
    pub(crate) fn possible_unit(&self) -> &str {
        if self.unit.is_empty() && self.flag == "L" { self.flag } else { self.unit }
    }
}

/// Takes apart a cell that is not a bare number.
pub(crate) fn split(text: &str) -> Option<Affixed<'_>> {
    // A spreadsheet's format for accounts writes zero so.
    if let Some(unit) = text.strip_suffix('-').map(str::trim).filter(|sign| is_currency(sign)) {
        return Some(Affixed { bound: "", number: "0".into(), unit, flag: "" });
    }
    let (first, last) = (text.find(|c: char| c.is_ascii_digit())?, text.len() - 1);
    let mut bound = BOUNDS.into_iter().find(|bound| text.starts_with(bound)).unwrap_or_default();
    let is_numeral = |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'\u{2019}".contains(c);
    let digits = text[first..].split(|c| !is_numeral(c)).next()?.trim_end_matches(|c: char| !c.is_ascii_digit());
    let (before, mut after) = (&text[bound.len()..first], text[first + digits.len()..].trim());

    let (before, point) = match before.strip_suffix(['.', ',']) {
        Some(rest) if !is_currency(before) => (rest, &before[rest.len()..]),
        _ => (before, ""),
    };
    let is_bracketed = before.contains('(');
    if is_bracketed {
        after = after.strip_prefix(')').or(after.strip_suffix(')'))?.trim();
    }
    let is_sign = |c: char| c.is_whitespace() || "(+-\u{2212}".contains(c);
    let currency = before.trim_matches(is_sign);
    let minuses = before.matches(['(', '-', '\u{2212}']).count();
    if minuses > 1 || !(currency.is_empty() || is_currency(currency)) {
        return None;
    }
    if after == "+" && bound.is_empty() {
        (bound, after) = (&text[last..], "");
    }
    let (suffix, flag) = match after.rsplit_once(' ').unwrap_or(("", after)) {
        (suffix, flag) if FLAGS.contains(&flag) => (suffix.trim(), flag),
        _ => (after, ""),
    };
    let unit = match (currency, suffix) {
        (unit, "") => unit,
        ("", unit) if is_unit(unit) => unit,
        _ => return None,
    };
    let number = format!("{}{point}{digits}", if minuses == 1 { "-" } else { "" });
    read_number(&number).is_valid().then_some(Affixed { bound, number, unit, flag })
}

fn is_currency_sign(character: char) -> bool {
    matches!(character, '$' | '£' | '¥' | '\u{20a0}'..='\u{20bf}')
}

fn is_currency(text: &str) -> bool {
    let country = text.strip_suffix(is_currency_sign);
    country.is_some_and(|country| country.len() <= 2 && country.bytes().all(|byte| byte.is_ascii_uppercase()))
        || (text.len() > 1 && CURRENCY_CODES.split(' ').any(|code| code == text))
}

fn is_unit(text: &str) -> bool {
    let is_symbol = |c: char| c.is_alphabetic() || is_currency_sign(c) || "%‰°".contains(c);
    text.len() <= MAX_UNIT_BYTES
        && text.strip_prefix('/').unwrap_or(text).starts_with(is_symbol)
        && !text.contains(char::is_whitespace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_come_apart() {
        let cases = [
            ("$1,200.50", ["", "1,200.50", "$", ""]),
            ("-$5", ["", "-5", "$", ""]),
            ("($5.25)", ["", "-5.25", "$", ""]),
            ("$ (5.25)", ["", "-5.25", "$", ""]),
            ("1.234,5 €", ["", "1.234,5", "€", ""]),
            ("CHF 1'200", ["", "1'200", "CHF", ""]),
            ("$ -", ["", "0", "$", ""]),
            ("12%", ["", "12", "%", ""]),
            ("<.5 mg/L", ["<", ".5", "mg/L", ""]),
            ("> 89", [">", "89", "", ""]),
            ("90+", ["+", "90", "", ""]),
            ("146 mmol/L H", ["", "146", "mmol/L", "H"]),
            ("3.1L", ["", "3.1", "", "L"]),
        ];
        for (text, parts) in cases {
            let Affixed { bound, number, unit, flag } = split(text).expect(text);
            assert_eq!([bound, &number, unit, flag], parts);
        }
        for text in ["V45.0", "130/75", "10-20", "4 Elm Road", "10³", "$5k", "--5 kg", "(5", "5é é", "2*10"] {
            assert_eq!(split(text), None, "{text}");
        }
    }
}
