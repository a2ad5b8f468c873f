//! Finds where the table starts among a file's first rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::names::is_named_id;
use super::notation::affix;
use super::notation::date::read_date;
use super::notation::missing::{MissingCodes, is_missing_number, is_word_for_missing};
use super::notation::number::read_number;
use crate::text::name_key;

/// Titles and notes may fill this many rows above the header.
const MAX_PREAMBLE: usize = 30;
/// Units, questions and the like may fill this many rows below it.
const MAX_SUBHEADERS: usize = 3;

/// The table's first row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Start {
    Header(usize),
    Data(usize),
    /// The row is part names and part numbers.
    Unclear(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Nothing,
    Quantity,
    Text,
}

/// `rows` has no blank row and is not empty. `known` holds the keys of the names to expect, if any.
pub(crate) fn find_start(rows: &[Vec<String>], known: &[String]) -> Start {
    let top = 0..rows.len().min(MAX_PREAMBLE);
    let matches = |row: usize| rows[row].iter().filter(|cell| known.contains(&name_key(cell))).count();
    if let Some(row) = top.clone().max_by_key(|&row| (matches(row), Reverse(row))).filter(|&row| matches(row) > 1) {
        return Start::Header(row);
    }

    let contents: Vec<Vec<Content>> = rows.iter().map(|row| row.iter().map(|cell| content(cell)).collect()).collect();
    let at = |row: usize, column: usize| contents[row].get(column).copied().unwrap_or(Content::Nothing);
    let filled = |row: usize| rows[row].iter().filter(|cell| !cell.is_empty()).count();
    let lower_half = rows.len() / 2..rows.len();
    let count = |column, wanted| lower_half.clone().filter(|&row| at(row, column) == wanted).count();
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let numeric: Vec<usize> =
        (0..width).filter(|&c| count(c, Content::Quantity) > 2 * count(c, Content::Text)).collect();
    let among_numeric = |row, wanted| numeric.iter().filter(|&&column| at(row, column) == wanted).count();

    // The header is the fullest row down to the first row of figures. Titles and group names have fewer cells.
    let mut fills: Vec<usize> = lower_half.clone().map(filled).collect();
    fills.sort_unstable();
    let is_wide = |row: usize| 2 * filled(row) > fills[fills.len() / 2];
    let is_figures = |row| 2 * among_numeric(row, Content::Quantity) > numeric.len() && is_wide(row);
    let figures = top.clone().find(|&row| is_figures(row));
    let names = |row: usize| (contents[row].iter().filter(|&&content| content == Content::Text).count(), filled(row));
    let last = match figures {
        // A line such as `Exported, 2024-05-01` can pass for figures, but names in every column outdo it.
        Some(row) => (row..top.end)
            .find(|&later| among_numeric(later, Content::Text) == numeric.len() && filled(later) > filled(row))
            .unwrap_or(row),
        None => top.end - 1,
    };
    let candidates = (0..=last).filter(|&row| is_wide(row));
    let row = candidates.max_by_key(|&row| (names(row), Reverse(row))).unwrap_or(0);

    let texts = among_numeric(row, Content::Text);
    let is_header = if matches(row) > 0 || counts_up(&rows[row]) {
        true
    } else if numeric.is_empty() {
        // Among categories, a name is a value that its column never has again.
        let below = |column| rows[row + 1..].iter().filter_map(|later| later.get(column)).collect::<HashSet<_>>();
        let columns = rows[row].iter().enumerate().map(|(column, cell)| (cell, below(column)));
        let novel: Vec<_> = columns.filter(|(cell, below)| !cell.is_empty() && !below.contains(cell)).collect();
        let is_header = 2 * novel.len() > filled(row);
        if !is_header && novel.iter().any(|(_, below)| 20 * below.len() < rows.len()) {
            return Start::Unclear(row);
        }
        is_header
    } else if texts > 0 && 2 * texts < numeric.len() {
        return Start::Unclear(row);
    } else {
        texts > 0
    };
    if is_header { Start::Header(row) } else { Start::Data(top.into_iter().find(|&r| is_wide(r)).unwrap_or(0)) }
}

/// Whether the header lacks a name for the first column, as when R's `write.table` saves row names.
pub(crate) fn has_row_names(header: &[String], rows: &[Vec<String>]) -> bool {
    let rows: Vec<_> = rows.iter().filter(|row| row.len() > 1).collect();
    let is_unique = |column: usize| rows.iter().map(|row| &row[column]).collect::<HashSet<_>>().len() == rows.len();
    rows.len() > 1
        && rows.iter().all(|row| row.len() == header.len() + 1)
        && rows.iter().any(|row| !row[header.len()].is_empty())
        && is_unique(0)
        // An unquoted decimal comma in each row adds a field too, but leaves the IDs in the first column.
        && (!is_named_id(&header[0]) || is_unique(1))
}

/// How many of the `rows` below a header describe the columns: units, a survey's questions, or a rule of dashes.
pub(crate) fn count_subheaders(rows: &[Vec<String>], missing: &MissingCodes) -> usize {
    let describes = |row: usize| {
        let is_rule = |cell: &String| cell.bytes().all(|byte| b"-+=: ".contains(&byte));
        let is_rule = rows[row].iter().all(is_rule) && rows[row].iter().any(|cell| cell.len() > 2);
        is_rule
            || has_dashes_for_units(&rows[row], &rows[row + 1..])
            || is_description(&rows[row], &rows[row + 1..], missing)
    };
    (0..rows.len().min(MAX_SUBHEADERS)).take_while(|&row| describes(row)).count()
}

/// Whether a row has only dashes, above numbers, in a file that has no other use for them.
fn has_dashes_for_units(row: &[String], below: &[Vec<String>]) -> bool {
    let heads_number = |(cell, next): (&String, &String)| cell == "-" && content(next) == Content::Quantity;
    row.iter().all(|cell| cell.is_empty() || cell == "-")
        && below.first().is_some_and(|next| row.iter().zip(next).any(heads_number))
        && below.iter().flatten().all(|cell| cell != "-")
}

/// Whether a row has words above the numbers, and no cell like those below it.
fn is_description(row: &[String], below: &[Vec<String>], missing: &MissingCodes) -> bool {
    let mut heads_numbers = false;
    for (column, cell) in row.iter().enumerate().filter(|(_, cell)| content(cell) != Content::Nothing) {
        let later: Vec<&String> = below.iter().filter_map(|row| row.get(column)).collect();
        let count = |wanted| later.iter().filter(|cell| content(cell) == wanted).count();
        let is_data = content(cell) == Content::Quantity
            || affix::split(cell).is_some_and(|parts| !parts.unit.starts_with('/'))
            || is_word_for_missing(cell)
            || missing.has_text(cell)
            || later.iter().skip(MAX_SUBHEADERS - 1).any(|other| shape(other) == shape(cell));
        if is_data {
            return false;
        }
        heads_numbers |= count(Content::Quantity) > 2 * count(Content::Text).max(1);
    }
    heads_numbers
}

/// The form under which `P017` is like `P2`, and a word is like no other.
fn shape(cell: &str) -> String {
    if !cell.contains(|c: char| c.is_ascii_digit()) {
        return name_key(cell);
    }
    let mut shape: Vec<char> = cell.chars().map(|c| if c.is_alphanumeric() { '9' } else { c }).collect();
    shape.dedup();
    shape.into_iter().collect()
}

fn content(cell: &str) -> Content {
    if is_missing_number(cell) {
        Content::Nothing
    } else if read_number(cell).is_valid() || read_date(cell, None).is_valid() {
        Content::Quantity
    } else {
        Content::Text
    }
}

/// Whether the row's numbers are names: years in a run, or pandas's 0, 1, 2, 3.
fn counts_up(row: &[String]) -> bool {
    let numbers: Option<Vec<u16>> =
        row.iter().filter(|cell| content(cell) == Content::Quantity).map(|cell| cell.parse().ok()).collect();
    numbers.is_some_and(|numbers| {
        let is_run = numbers.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]));
        is_run && matches!(numbers[..], [0, _, _, _, ..] | [1900..=2100, _, ..])
    })
}
