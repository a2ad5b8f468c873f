//! Works out how a file writes its numbers and dates.

use std::ops::ControlFlow::{Break, Continue};

use super::error::FileError;
use super::notation::{DateOrder, Decimal, Evidence, Meaning, read_date, read_number};
use super::options::ReadOptions;
use super::source::record::clean;
use super::source::{Format, Source};

const ROWS_AT_A_TIME: usize = 1000;

/// How to read one column's ambiguous cells, where that is known.
#[derive(Clone, Copy)]
pub(crate) struct Conventions {
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
}

#[derive(Clone, Copy)]
struct Signs {
    decimal: Evidence<Decimal>,
    date_order: Evidence<DateOrder>,
    has_comma: bool,
}

impl Signs {
    const NONE: Self = Self { decimal: Evidence::None, date_order: Evidence::None, has_comma: false };

    fn see(&mut self, cell: &str) {
        match read_number(cell) {
            Meaning::Invalid => self.date_order.see(read_date(cell)),
            meaning => {
                self.decimal.see(meaning);
                self.has_comma |= cell.contains(',');
            }
        }
    }

    fn of_file(columns: &[Self]) -> Self {
        columns.iter().fold(Self::NONE, |all, one| Self {
            decimal: all.decimal.and(one.decimal),
            date_order: all.date_order.and(one.date_order),
            has_comma: all.has_comma || one.has_comma,
        })
    }
}

/// Reads from `first_line` until the ambiguous cells so far are explained, or the file ends.
pub(crate) fn survey(
    source: &Source,
    first_line: u64,
    width: usize,
    options: &ReadOptions,
) -> Result<Vec<Conventions>, FileError> {
    // Where commas are decimal marks, files are saved with semicolons or tabs.
    let likely_point = !matches!(source.format, Format::Delimited { separator: b';' | b'\t' });
    let resolve = |column: Signs, file: Signs| {
        let presumed = (likely_point && !column.has_comma).then_some(Decimal::Point);
        let decimal = match column.decimal {
            Evidence::For(_) | Evidence::Mixed => column.decimal.convention(),
            Evidence::None | Evidence::Wanted => file.decimal.convention().or(presumed),
        };
        let date_order = column.date_order.convention().or(file.date_order.convention());
        Conventions { decimal: options.decimal.or(decimal), date_order: options.date_order.or(date_order) }
    };
    let is_settled = |columns: &[Signs]| {
        let file = Signs::of_file(columns);
        columns.iter().all(|&column| {
            let Conventions { decimal, date_order } = resolve(column, file);
            (column.decimal != Evidence::Wanted || decimal.is_some())
                && (column.date_order != Evidence::Wanted || date_order.is_some())
        })
    };

    let (mut columns, mut rows) = (vec![Signs::NONE; width], 0);
    source.scan(&mut |line, record| {
        if line >= first_line {
            columns.iter_mut().zip(record).for_each(|(signs, cell)| signs.see(clean(cell)));
            rows += 1;
        }
        Ok(if rows > 0 && rows % ROWS_AT_A_TIME == 0 && is_settled(&columns) { Break(()) } else { Continue(()) })
    })?;
    let file = Signs::of_file(&columns);
    Ok(columns.into_iter().map(|column| resolve(column, file)).collect())
}
