//! The rule by which text from users stays text, wherever it is shown.
//!
//! Names of columns, categories, studies and organisations reach other people's terminals, pages, spreadsheets and
//! models. No name may steer, and a new schema may hold no hidden character. Whatever is shown has them replaced.

use std::borrow::Cow;

/// Whether a character controls a terminal, or overrides the direction of writing so that one name poses as another.
pub fn is_steering(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Whether a character steers, breaks a line, marks a direction or cannot be seen.
///
/// The joiners U+200C and U+200D are not among them, since Persian and Indic words are spelled with them.
pub fn is_hidden(character: char) -> bool {
    is_steering(character)
        || matches!(character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}' | '\u{2029}' | '\u{2060}'..='\u{206f}'
            | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// The text for one line of a terminal or a page, with U+FFFD for each hidden character.
pub fn line(text: &str) -> Cow<'_, str> {
    if text.contains(is_hidden) { text.replace(is_hidden, "\u{fffd}").into() } else { text.into() }
}

/// As [`line()`], for output that has line feeds of its own.
pub fn lines(text: &str) -> String {
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// As [`line()`], with a leading `'` where a spreadsheet would run the cell as a formula.
pub fn spreadsheet_cell(text: &str) -> Cow<'_, str> {
    let (cell, bare) = (line(text), text.trim());
    let is_formula = bare.starts_with(['=', '+', '-', '@']) && bare.len() > 1 && bare.parse::<f64>().is_err();
    if is_formula { format!("'{cell}").into() } else { cell }
}

/// JSON with the same meaning, in which each hidden character is an escape.
pub fn json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if is_hidden(character) && character >= ' ' {
            escaped.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// The text without its hidden characters, which exports put around words in Arabic and Hebrew.
#[cfg(feature = "files")]
pub(crate) fn visible(text: &str) -> Cow<'_, str> {
    let is_dropped = |character: char| is_hidden(character) && !character.is_whitespace();
    if text.contains(is_dropped) { text.replace(is_dropped, "").trim().to_owned().into() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_bidirectional_marks_never_get_out() {
        for hidden in "\0\t\r\u{1b}\u{7f}\u{9b}\u{61c}\u{200e}\u{200f}\u{2028}\u{202a}\u{202e}\u{2066}\u{e0041}".chars()
        {
            let text = format!("a{hidden}b");
            assert_eq!([&*line(&text), &*lines(&text), &*spreadsheet_cell(&text)], ["a\u{fffd}b"; 3]);
            let escaped = json(&serde_json::to_string(&text).unwrap());
            assert!(escaped.is_ascii() && !escaped.contains(hidden));
            assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), text);
        }
        assert_eq!((&*line("a\nb"), &*lines("a\nb")), ("a\u{fffd}b", "a\nb"));
        assert_eq!(line("Größe می\u{200c}رود 体重"), "Größe می\u{200c}رود 体重");
    }

    #[test]
    fn formulas_are_marked_and_numbers_are_not() {
        for formula in ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1"] {
            assert_eq!(spreadsheet_cell(formula), format!("'{formula}"));
        }
        for plain in ["-1.5", "-", "a=b"] {
            assert_eq!(spreadsheet_cell(plain), plain);
        }
    }
}
