//! Parquet files, read a row at a time.

use std::fs::File;

use csv::StringRecord;
use jiff::Timestamp;
use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use super::record::{Visitor, damaged, number_text};
use crate::files::error::FileError;

pub(super) fn scan(file: &File, name: &str, visit: Visitor) -> Result<(), FileError> {
    let reader = SerializedFileReader::new(file.try_clone()?).map_err(|error| damaged(name, error))?;
    let fields = reader.metadata().file_metadata().schema().get_fields();
    let mut record: StringRecord = fields.iter().map(|field| field.name()).collect();
    // The row reader gives these, which are pandas's dates, as bare integers.
    let in_nanoseconds: Vec<bool> = fields
        .iter()
        .map(|field| field.get_basic_info().logical_type_ref())
        .map(|logical| matches!(logical, Some(LogicalType::Timestamp(stamp)) if stamp.unit == TimeUnit::NANOS))
        .collect();
    if visit(0, &record)?.is_break() {
        return Ok(());
    }
    for (line, row) in (1..).zip(reader.get_row_iter(None).map_err(|error| damaged(name, error))?) {
        record.clear();
        for ((_, field), &nanoseconds) in row.map_err(|e| damaged(name, e))?.get_column_iter().zip(&in_nanoseconds) {
            record.push_field(&text(field, nanoseconds));
        }
        if visit(line, &record)?.is_break() {
            break;
        }
    }
    Ok(())
}

fn text(field: &Field, in_nanoseconds: bool) -> String {
    let moment = |second| Timestamp::from_second(second).map_or_else(|_| "invalid date".into(), |at| at.to_string());
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bytes(bytes) => bytes.as_utf8().map_or_else(|_| field.to_string(), String::from),
        Field::Float(value) => number_text(value),
        Field::Double(value) => number_text(value),
        Field::Float16(_) | Field::Decimal(_) => number_text(field),
        Field::Date(days) => moment(i64::from(*days) * 86_400),
        Field::TimestampMillis(count) => moment(count.div_euclid(1_000)),
        Field::TimestampMicros(count) => moment(count.div_euclid(1_000_000)),
        Field::Long(count) if in_nanoseconds => moment(count.div_euclid(1_000_000_000)),
        _ => field.to_string(),
    }
}
