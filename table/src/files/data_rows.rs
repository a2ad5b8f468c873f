//! Tells a table's rows of data from the totals, notes and blank lines around them.

use std::ops::ControlFlow::Continue;

use csv::StringRecord;

use super::error::FileError;
use super::message::{Message, Remedy, shown};
use super::options::HiddenRows;
use super::source::record::{CellFault, Row};
use super::source::{Format, Source};

const MAX_FOOTER_ROWS: usize = 30;

/// What was passed over in reading a table's rows.
#[derive(Clone, Debug, Default)]
pub struct Skipped {
    /// The line of a closing row of totals.
    pub totals_line: Option<u64>,
    /// All of it, in words.
    pub notes: Vec<Message>,
}

/// Where a file's data is.
pub(crate) struct DataRows {
    pub first_line: u64,
    /// The header's cells, if there is one.
    pub header: Option<Vec<String>>,
    pub width: usize,
    /// A row of text has at least this many fields.
    pub least_fields: usize,
    pub hidden_rows: Option<HiddenRows>,
}

/// A row that is a total or a note if no data follows it.
struct Held {
    line: u64,
    record: StringRecord,
    faults: Vec<(usize, CellFault)>,
    is_total: bool,
}

impl DataRows {
    /// Bare separators between rows of data are a row whose cells are all empty. Below the data they are nothing.
    pub(crate) fn each(
        &self,
        source: &Source,
        name: &str,
        used: &[usize],
        visit: &mut dyn FnMut(Row) -> Result<(), FileError>,
    ) -> Result<Skipped, FileError> {
        let is_columnar = matches!(source.format, Format::Columnar(_));
        let (mut rows, mut totals, mut hidden, mut last_line) = (0u64, Vec::new(), 0u64, 0);
        let (mut held, mut hollow) = (Vec::<Held>::new(), 0..0);
        // A data frame's columns may be numbered, and a row of the same numbers is then no repeat of the header.
        let is_numbered = |header: &&Vec<String>| is_columnar && header.iter().all(|name| name.parse::<f64>().is_ok());
        let header = self.header.as_ref().filter(|header| !is_numbered(header));
        // This spares writing out a frame's first number in every row.
        let starts_with_word =
            header.and_then(|header| header.first()).is_some_and(|name| name.parse::<f64>().is_err());
        let may_be_header = |row: Row| !starts_with_word || row.stored_number(0).is_none();
        source.scan(used, &mut |row| {
            let line = row.line;
            if line < self.first_line || header.is_some_and(|header| may_be_header(row) && row.cells().eq(header)) {
                return Ok(Continue(()));
            }
            // Of a columnar table only some columns are read, so a row may look blank and not be.
            if !is_columnar && row.is_blank() {
                if row.record.len() >= self.width {
                    hollow = if hollow.is_empty() { line..line + 1 } else { hollow.start..hollow.end + 1 };
                }
                return Ok(Continue(()));
            }
            let follows_gap = line > std::mem::replace(&mut last_line, line) + 1;
            match self.hidden_rows {
                None if row.is_hidden => {
                    let fault = format_args!("{name}, row {line}: the row is hidden, as by a filter");
                    return Err(FileError::new(Message::new(fault, Remedy::HiddenRows)));
                }
                Some(HiddenRows::Skip) if row.is_hidden => {
                    hidden += 1;
                    return Ok(Continue(()));
                }
                _ => {}
            }
            let is_set_apart = follows_gap || !held.is_empty();
            // A word that comes twice is a value of its column.
            let word =
                total_word(row, is_set_apart && row.cells().filter(|cell| !cell.is_empty()).count() < self.width);
            let is_new = word.is_some_and(|word| !totals.contains(&word));
            totals.extend(word.filter(|_| is_new));
            let may_end = rows > 0 && !is_columnar && held.len() < MAX_FOOTER_ROWS;
            let is_total = is_new || (may_end && row.sums_column);
            if is_total || (may_end && self.is_note(row, is_set_apart)) {
                held.push(Held { line, record: row.fields().collect(), faults: row.faults.into(), is_total });
                return Ok(Continue(()));
            }
            for Held { line, record, faults, .. } in held.drain(..) {
                visit(self.complete(name, Row { faults: &faults, ..Row::new(line, &record) })?)?;
            }
            std::mem::take(&mut hollow).try_for_each(|line| visit(Row::new(line, &StringRecord::new())))?;
            rows += 1;
            visit(if is_columnar { row } else { self.complete(name, row)? }).map(Continue)
        })?;
        if rows == 0 {
            return Err(FileError::new(format!("{name}: there are no rows below the header")));
        }
        let describe = |Held { line, record, is_total, .. }: &Held| match is_total {
            true => format!("skipped line {line}, which holds totals"),
            false => format!("skipped line {line}, a note below the table: {}", shown(Row::new(0, record).cell(0))),
        };
        let notes = held.iter().map(describe).chain((hidden > 0).then(|| format!("skipped {hidden} hidden rows")));
        let totals_line = held.iter().find(|row| row.is_total).map(|row| row.line);
        Ok(Skipped { totals_line, notes: notes.map(Message::from).collect() })
    }

    pub(crate) fn is_header(&self, row: Row) -> bool {
        self.header.as_ref().is_some_and(|header| row.cells().eq(header))
    }

    pub(crate) fn complete<'a>(&self, name: &str, row: Row<'a>) -> Result<Row<'a>, FileError> {
        let (fields, width) = (row.record.len(), self.width);
        if fields < self.least_fields || (fields > width && row.cells().skip(width).any(|cell| !cell.is_empty())) {
            return Err(FileError::new(format!(
                "{name}, line {}: {fields} fields where the table has {width}; complete or remove the line, and put \
                 quotes around text that holds the separator",
                row.line,
            )));
        }
        Ok(row)
    }

    /// Whether a row reads like `(80 rows affected)` or `Source: ...`. A row that was cut short must not.
    fn is_note(&self, row: Row, is_set_apart: bool) -> bool {
        const OPENINGS: [&str; 13] = [
            "(",
            "*",
            "#",
            "--",
            "©",
            "source",
            "note",
            "export",
            "generated",
            "printed",
            "end of",
            "elapsed",
            "completion time",
        ];
        let first = row.cell(0);
        let is_trailer =
            ["end", "eof", "trl", "trailer", "ftr", "\u{1a}"].iter().any(|mark| mark.eq_ignore_ascii_case(first));
        if row.record.len() < self.width && (is_trailer || first.starts_with("+-")) {
            return true;
        }
        if self.width < 2 || !first.bytes().any(|byte| byte == b' ' || byte == b':') {
            return false;
        }
        let (lower, filled) = (first.to_lowercase(), row.cells().filter(|cell| !cell.is_empty()).count());
        let counts_rows =
            lower.split(|c: char| !c.is_alphabetic()).any(|word| ["row", "rows", "records"].contains(&word));
        let is_marked = counts_rows || OPENINGS.iter().any(|opening| lower.starts_with(opening));
        let is_prose = (is_set_apart || self.width > 2)
            && lower.split(' ').filter(|word| word.contains(char::is_alphabetic)).count() > 2;
        (is_marked || is_prose) && (filled == 1 || (is_set_apart && filled < self.width && filled <= 3 && is_marked))
    }
}

/// The word that makes a row one of totals. One that may well be a name, such as `Max`, needs the row to stand out.
fn total_word(row: Row, stands_out: bool) -> Option<&'static str> {
    const TOTALS: [&str; 9] =
        ["total", "totals", "grand total", "sum", "subtotal", "summe", "gesamt", "totale", "totaal"];
    const STATISTICS: [&str; 8] = ["mean", "average", "median", "sd", "std", "min", "max", "count"];
    if row.stored_number(0).is_some() {
        return None;
    }
    let first = row.cells().find(|cell| !cell.is_empty()).filter(|cell| cell.starts_with(char::is_alphabetic))?;
    let first = first.split(['(', ':']).next()?.trim_end();
    let words = TOTALS.iter().chain(if stands_out { &STATISTICS[..] } else { &[] });
    words.copied().find(|word| word.eq_ignore_ascii_case(first))
}
