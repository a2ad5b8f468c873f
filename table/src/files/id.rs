//! The canonical form of a row's ID.

use super::message::{Message, shown};
use super::notation::missing::is_missing;
use super::notation::number::is_digits;
use super::pseudonyms::ID_SEPARATOR;
use super::source::record::Row;
use super::table::Table;
use crate::text::fold;

/// The ID in the columns at `places`. Those after the person's may be empty, or dates in any form.
pub(crate) fn canonical(table: &Table, row: Row, places: &[usize], person_columns: usize) -> Result<String, Message> {
    let mut id = String::new();
    for (index, &place) in places.iter().enumerate() {
        let text = row.cell(place);
        let part = match index {
            _ if index < person_columns => normalise(table, place, text),
            _ if is_missing(text) => Ok(String::new()),
            _ => table.conventions(place).date(text, None).and_then(|date| match date {
                Some(days) => Ok(format!("{} s", (days * 86_400.0).round())),
                None => normalise(table, place, text),
            }),
        };
        let part = part.map_err(|fault| table.message_at(row.line, place, fault))?;
        id = if index == 0 { part } else { format!("{id}{ID_SEPARATOR}{part}") };
    }
    Ok(id)
}

/// R writes a round number as `1e+05` where that is shorter, and loses nothing. Spreadsheets write a capital E.
fn written_by_r(text: &str) -> Option<String> {
    let (digits, _) = text.split_once("e+")?;
    let number = text.parse::<f64>().ok().filter(|number| (1.0..1e15).contains(number) && number.fract() == 0.0)?;
    Some(number.to_string()).filter(|whole| digits.len() <= 5 && text.len() < whole.len())
}

/// The form of an ID that survives case, padding and a trip through a spreadsheet.
///
/// Pseudonyms already uploaded depend on this, so it cannot change within a schema version.
fn normalise(table: &Table, column: usize, text: &str) -> Result<String, Message> {
    if is_missing(text) {
        return Err("the ID is empty; fill it in or remove the row".to_owned().into());
    }
    let id = fold(text);
    if id
        .split_once("e+")
        .is_some_and(|(digits, power)| digits.parse::<f64>().is_ok() || digits.contains(',') && is_digits(power))
    {
        let rounded = || format!("a spreadsheet has rounded the ID to {}; export the column as text", shown(text));
        return written_by_r(text).ok_or_else(|| rounded().into());
    }
    let whole = match id.split_once(['.', ',']) {
        Some((whole, zeros)) if is_digits(whole) && zeros.len() != 3 && zeros.bytes().all(|byte| byte == b'0') => whole,
        // Either grouped digits or three decimals: the file's convention says which.
        Some((whole, rest)) if is_digits(whole) && rest.split(['.', ',']).all(|group| group.len() == 3) => {
            let number =
                table.conventions(column).number(text)?.filter(|number| number.fract() == 0.0 && *number < 1e15);
            return Ok(number.map_or(id, |number| number.to_string()));
        }
        _ if is_digits(&id) => &id,
        _ => return Ok(id),
    };
    Ok(whole[whole.bytes().position(|digit| digit != b'0').unwrap_or(whole.len() - 1)..].into())
}
