//! What a workbook's XML says of a sheet beyond its values: hidden rows, merged cells and uncalculated formulas.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::BufReader;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::content::Content;
use super::record::damaged;
use crate::files::error::FileError;

/// A workbook may unpack to this much, or to [`MAX_RATIO`] times its size. Ordinary ones reach about 10 times.
const UNPACKED_BYTES: u128 = 128 << 20;
const MAX_RATIO: u128 = 100;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Rows and columns count from 0.
#[derive(Default)]
pub(crate) struct Sheet {
    pub(super) name: String,
    /// Ascending.
    pub(super) hidden_rows: Vec<u32>,
    /// The rows with a formula over its own column, ascending.
    pub(super) total_rows: Vec<u32>,
    /// The first and the last cell of each range, as row and column, ascending.
    pub(super) merged: Vec<[(u32, u32); 2]>,
    /// Ascending.
    pub(super) uncalculated: Vec<(u32, u32)>,
}

impl Sheet {
    pub(super) fn has_uncalculated(&self, row: u32, column: u32) -> bool {
        self.uncalculated.binary_search(&(row, column)).is_ok()
    }
}

pub(super) struct Archive<'a> {
    zip: ZipArchive<BufReader<&'a Content>>,
    name: &'a str,
    packed_bytes: u64,
    pub entries: Vec<String>,
}

impl<'a> Archive<'a> {
    pub(super) fn open(file: &'a Content, name: &'a str) -> Result<Self, FileError> {
        let zip = ZipArchive::new(BufReader::new(file)).map_err(|error| damaged(name, error))?;
        let entries = zip.file_names().map(|entry| entry.map(String::from).unwrap_or_default()).collect();
        Ok(Self { zip, name, packed_bytes: file.length(), entries })
    }

    /// The library stops at each entry's declared size, so their sum bounds what is unpacked.
    pub(super) fn check_size(&mut self) -> Result<(), FileError> {
        let sizes = (0..self.zip.len()).map(|index| Ok(u128::from(self.zip.by_index_raw(index)?.size())));
        let unpacked = sizes.sum::<Outcome<u128>>().map_err(|error| damaged(self.name, error))?;
        if unpacked > UNPACKED_BYTES.max(MAX_RATIO * u128::from(self.packed_bytes)) {
            return Err(damaged(self.name, format_args!("it would unpack to {} MiB", unpacked >> 20)));
        }
        Ok(())
    }

    pub(super) fn sheet(&mut self, sheet: String) -> Result<Sheet, FileError> {
        self.read_sheet(sheet).map_err(|error| damaged(self.name, error))
    }

    fn read_sheet(&mut self, name: String) -> Outcome<Sheet> {
        let (mut relation, mut is_stale, mut path) = (None, false, None);
        self.each_event("workbook.xml", |event| {
            match tag(event) {
                Some(("sheet", tag)) if attribute(tag, "name").as_ref() == Some(&name) => {
                    relation = attribute(tag, "id")
                }
                Some(("calcPr", tag)) => is_stale = is_set(tag, "fullCalcOnLoad"),
                _ => {}
            };
        })?;
        self.each_event("workbook.xml.rels", |event| {
            if let Some((_, tag)) = tag(event).filter(|(_, tag)| relation.is_some() && attribute(tag, "Id") == relation)
            {
                path = attribute(tag, "Target");
            }
        })?;
        let mut walk = Walk { sheet: Sheet { name, ..Sheet::default() }, ..Walk::default() };
        self.each_event(path.ok_or("a sheet is missing")?.trim_start_matches(['.', '/']), |event| walk.see(event))?;

        // A writer that cannot calculate stores 0 for every formula, and asks the next reader to recalculate.
        let mut sheet = walk.sheet;
        for (column, rows) in walk.zero_formulas.into_iter().filter(|_| is_stale) {
            sheet.uncalculated.extend(rows.into_iter().flatten().map(|row| (row, column)));
        }
        sheet.hidden_rows.sort_unstable();
        sheet.total_rows.sort_unstable();
        sheet.merged.sort_unstable();
        sheet.uncalculated.sort_unstable();
        Ok(sheet)
    }

    /// Visits the XML of the entry whose path ends in `path`.
    fn each_event(&mut self, path: &str, mut visit: impl FnMut(&Event)) -> Outcome<()> {
        let canonical = |path: &str| format!("/{path}").replace('\\', "/").to_ascii_lowercase();
        let index = self.entries.iter().position(|entry| canonical(entry).ends_with(&canonical(path)));
        let entry = self.zip.by_index(index.ok_or("a part is missing")?)?;
        let (mut xml, mut buffer) = (quick_xml::Reader::from_reader(BufReader::new(entry)), Vec::new());
        xml.config_mut().expand_empty_elements = true;
        xml.config_mut().check_end_names = false;
        loop {
            match xml.read_event_into(&mut buffer)? {
                Event::Eof => return Ok(()),
                event => visit(&event),
            }
            buffer.clear();
        }
    }
}

/// One pass over a sheet's XML.
#[derive(Default)]
struct Walk {
    sheet: Sheet,
    row: u32,
    column: u32,
    in_value: bool,
    in_formula: bool,
    has_formula: bool,
    /// The cell's stored result: `None` if it has none, and else whether it is 0.
    is_zero: Option<bool>,
    /// For each column, the rows of its formulas, or `None` once one has a result other than 0.
    zero_formulas: BTreeMap<u32, Option<Vec<u32>>>,
}

impl Walk {
    fn see(&mut self, event: &Event) {
        match (tag(event), event) {
            (Some(("row", tag)), _) => {
                let given = attribute(tag, "r").and_then(|row| row.parse::<u32>().ok()?.checked_sub(1));
                (self.row, self.column) = (given.unwrap_or(self.row), 0);
                self.sheet.hidden_rows.extend(is_set(tag, "hidden").then_some(self.row));
            }
            (Some(("c", tag)), _) => {
                self.column = attribute(tag, "r").and_then(|cell| position(&cell)).map_or(self.column, |cell| cell.1);
                // A formula's result may be the empty text.
                self.is_zero = attribute(tag, "t").filter(|kind| kind == "str").map(|_| false);
                self.has_formula = false;
            }
            (Some(("f", _)), _) => (self.has_formula, self.in_formula) = (true, true),
            (Some(("v" | "t", _)), _) => self.in_value = true,
            (Some(("mergeCell", tag)), _) => self.sheet.merged.extend(attribute(tag, "ref").and_then(|range| {
                let (first, last) = range.split_once(':')?;
                Some([position(first)?, position(last)?])
            })),
            (_, Event::Text(text)) if self.in_value => self.is_zero = Some(text.trim() == "0"),
            (_, Event::Text(formula)) if self.in_formula && sums_column(formula, self.column) => {
                self.sheet.total_rows.push(self.row);
            }
            (_, Event::End(end)) => match end.local_name().as_ref() {
                "row" => self.row = self.row.saturating_add(1),
                "c" => self.end_cell(),
                _ => (self.in_value, self.in_formula) = (false, false),
            },
            _ => {}
        }
    }

    fn end_cell(&mut self) {
        if self.has_formula {
            let zeros = self.zero_formulas.entry(self.column).or_insert(Some(Vec::new()));
            match self.is_zero {
                None => self.sheet.uncalculated.push((self.row, self.column)),
                Some(true) => zeros.iter_mut().for_each(|rows| rows.push(self.row)),
                Some(false) => *zeros = None,
            }
        }
        self.column = self.column.saturating_add(1);
    }
}

/// Whether a formula is like `SUM(C2:C81)` in column C, or is the total of one of Excel's tables.
fn sums_column(formula: &str, column: u32) -> bool {
    let range = formula.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')')?.split_once(':'));
    let is_above = |cell: &str| position(&cell.replace('$', "")).is_some_and(|cell| cell.1 == column);
    let is_of_table = formula.starts_with("SUBTOTAL(10") && formula.ends_with("])");
    let is_summary =
        ["SUM(", "AVERAGE(", "MEDIAN(", "STDEV", "MIN(", "MAX(", "COUNT"].iter().any(|name| formula.starts_with(name));
    is_of_table || (is_summary && range.is_some_and(|(first, last)| is_above(first) && is_above(last)))
}

fn tag<'e>(event: &'e Event) -> Option<(&'e str, &'e BytesStart<'e>)> {
    if let Event::Start(tag) = event { Some((tag.local_name().into_inner(), tag)) } else { None }
}

fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let found = tag.attributes().with_checks(false).flatten().find(|found| found.key.local_name().as_ref() == name)?;
    Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into())
}

fn is_set(tag: &BytesStart, name: &str) -> bool {
    attribute(tag, name).is_some_and(|value| value == "1" || value == "true")
}

/// The row and column of a cell such as `B7`.
fn position(cell: &str) -> Option<(u32, u32)> {
    let (letters, digits) =
        cell.split_at(cell.bytes().position(|byte| !byte.is_ascii_uppercase()).filter(|&at| at <= 3)?);
    let column = letters.bytes().fold(0, |column, letter| column * 26 + u32::from(letter - b'A') + 1);
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?))
}
