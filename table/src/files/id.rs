//! The canonical form of a row's ID.

use super::message::{Message, shown};
use super::notation::{is_digits, is_missing};
use super::table::Table;
use crate::text::fold;

/// The form of an ID that survives case, padding and a trip through a spreadsheet.
///
/// Pseudonyms already uploaded depend on this, so it cannot change within a schema version.
pub(crate) fn normalise(table: &Table, column: usize, text: &str) -> Result<String, Message> {
    if is_missing(text) {
        return Err("the ID is empty; fill it in or remove the row".to_owned().into());
    }
    let id = fold(text);
    if id
        .split_once("e+")
        .is_some_and(|(digits, power)| digits.parse::<f64>().is_ok() || digits.contains(',') && is_digits(power))
    {
        return Err(format!("a spreadsheet has rounded the ID to {}; export the column as text", shown(text)).into());
    }
    let whole = match id.split_once(['.', ',']) {
        Some((whole, zeros)) if is_digits(whole) && zeros.len() != 3 && zeros.bytes().all(|byte| byte == b'0') => whole,
        // Either grouped digits or three decimals: the file's convention says which.
        Some((whole, rest)) if is_digits(whole) && rest.split(['.', ',']).all(|group| group.len() == 3) => {
            let number = table.number(column, text)?.filter(|number| number.fract() == 0.0 && *number < 1e15);
            return Ok(number.map_or(id, |number| number.to_string()));
        }
        _ if is_digits(&id) => &id,
        _ => return Ok(id),
    };
    Ok(whole[whole.bytes().position(|digit| digit != b'0').unwrap_or(whole.len() - 1)..].into())
}
