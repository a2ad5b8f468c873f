//! Works out how a file writes its numbers and dates.

use std::ops::ControlFlow::{Break, Continue};

use super::conventions::Conventions;
use super::notation::affix;
use super::notation::date::{DateOrder, read_date};
use super::notation::meaning::{Evidence, Meaning};
use super::notation::number::{Decimal, read_number};
use super::options::ReadOptions;
use super::source::{Format, Source};

const ROWS_AT_A_TIME: usize = 1000;

#[derive(Clone)]
struct Signs {
    decimal: Evidence<Decimal>,
    date_order: Evidence<DateOrder>,
    has_comma: bool,
    /// The unit of every number so far. It is empty once they have none, or differ.
    unit: Option<String>,
    has_flags: bool,
    has_bare_numbers: bool,
}

impl Signs {
    const NONE: Self = Self {
        decimal: Evidence::None,
        date_order: Evidence::None,
        has_comma: false,
        unit: None,
        has_flags: false,
        has_bare_numbers: false,
    };

    fn see(&mut self, cell: &str, century: Option<i16>) {
        let number = read_number(cell);
        if number.is_valid() {
            self.has_bare_numbers = true;
            return self.see_number(number, cell, "");
        }
        match (read_date(cell, century), affix::split(cell)) {
            (Meaning::Invalid, Some(parts)) => {
                self.has_flags |= !parts.flag.is_empty() && parts.flag != parts.possible_unit();
                self.see_number(read_number(&parts.number), cell, parts.possible_unit());
            }
            (date, _) => self.date_order.see(date),
        }
    }

    fn see_number(&mut self, number: Meaning<Decimal>, cell: &str, unit: &str) {
        self.decimal.see(number);
        self.has_comma |= cell.contains(',');
        let shared = self.unit.get_or_insert_with(|| unit.into());
        if !shared.eq_ignore_ascii_case(unit) {
            shared.clear();
        }
    }

    /// A column with a unit may well be text, such as `2.5mg`, so it says nothing of the others.
    fn of_file(columns: &[Self]) -> Self {
        columns.iter().fold(Self::NONE, |all, one| Self {
            decimal: if one.has_bare_numbers { all.decimal.and(one.decimal) } else { all.decimal },
            date_order: all.date_order.and(one.date_order),
            ..all
        })
    }
}

/// Reads from `first_line` until the ambiguous cells so far are explained, or the file ends.
///
/// `centuries` has an entry for each column. A fault in the file ends the survey, and shows when the rows are read.
pub(crate) fn survey(
    source: &Source,
    first_line: u64,
    used: &[usize],
    centuries: &[Option<i16>],
    options: &ReadOptions,
) -> Vec<Conventions> {
    // Where commas are decimal marks, files are saved with semicolons or tabs.
    let likely_point = !matches!(&source.format, Format::Delimited(dialect) if b";\t".contains(&dialect.separator));
    let resolve = |column: &Signs, file: &Signs| {
        let presumed = (likely_point && !column.has_comma).then_some(Decimal::Point);
        let decimal = match column.decimal {
            Evidence::For(_) | Evidence::Mixed => column.decimal.convention(),
            Evidence::None | Evidence::Ambiguous => file.decimal.convention().or(presumed),
        };
        Conventions {
            decimal: options.decimal.or(decimal),
            date_order: options.date_order.or(column.date_order.convention()).or(file.date_order.convention()),
            unit: column.unit.clone().filter(|unit| !unit.is_empty()),
            has_flags: column.has_flags,
        }
    };
    let is_settled = |columns: &[Signs]| {
        let file = Signs::of_file(columns);
        columns.iter().all(|column| {
            let Conventions { decimal, date_order, .. } = resolve(column, &file);
            (column.decimal != Evidence::Ambiguous || decimal.is_some())
                && (column.date_order != Evidence::Ambiguous || date_order.is_some())
        })
    };

    let (mut columns, mut rows) = (vec![Signs::NONE; centuries.len()], 0);
    let _ = source.scan(used, &mut |row| {
        if row.line >= first_line {
            let cells = row.cells().zip(centuries);
            columns.iter_mut().zip(cells).for_each(|(signs, (cell, &century))| signs.see(cell, century));
            rows += 1;
        }
        Ok(if rows > 0 && rows % ROWS_AT_A_TIME == 0 && is_settled(&columns) { Break(()) } else { Continue(()) })
    });
    let file = Signs::of_file(&columns);
    columns.iter().map(|column| resolve(column, &file)).collect()
}
