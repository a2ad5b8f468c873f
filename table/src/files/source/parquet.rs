//! Parquet files, read a row at a time. Only the columns that are used are unpacked.

use csv::StringRecord;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::content::Content;
use super::parquet_pages::MeasuredPages;
use super::record::{CellFault, MAX_ROW_BYTES, Row, Visitor, damaged, row_too_long, uuid_text};
use crate::files::error::FileError;
use crate::files::notation::date::moment_text;
use crate::files::notation::number::number_text;

/// One page of each column may together unpack to this much, or to [`MAX_RATIO`] times the file's size.
const PAGES_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 64;

fn open(file: &Content, name: &str, columns: usize) -> Result<(SerializedFileReader<MeasuredPages>, u64), FileError> {
    let budget = PAGES_BYTES.max(file.length().saturating_mul(MAX_RATIO));
    let pages = MeasuredPages { file: file.clone(), page_bytes: budget / columns.max(1) as u64 };
    Ok((SerializedFileReader::new(pages).map_err(|error| damaged(name, error))?, budget))
}

fn is_nested(field: &Type) -> bool {
    field.is_group() || field.get_basic_info().repetition() == Repetition::REPEATED
}

pub(super) fn nested_columns(file: &Content, name: &str) -> Result<Vec<usize>, FileError> {
    let (reader, _) = open(file, name, 0)?;
    let fields = reader.metadata().file_metadata().schema().get_fields();
    Ok((0..fields.len()).filter(|&column| is_nested(&fields[column])).collect())
}

pub(super) fn scan(file: &Content, name: &str, used: &[usize], visit: Visitor) -> Result<(), FileError> {
    let (reader, budget) = open(file, name, used.len())?;
    let schema = reader.metadata().file_metadata().schema();
    let fields = schema.get_fields();
    let mut record: StringRecord = fields.iter().map(|field| field.name()).collect();
    if visit(Row::new(0, &record))?.is_break() {
        return Ok(());
    }
    let used = (0..fields.len()).filter(|column| used.contains(column));
    let (nested, flat): (Vec<usize>, Vec<usize>) = used.partition(|&column| is_nested(&fields[column]));
    let faults: Vec<_> = nested.into_iter().map(|column| (column, CellFault::Nested)).collect();
    if !faults.is_empty() {
        return visit(Row { faults: &faults, ..Row::new(1, &StringRecord::new()) }).map(drop);
    }
    if flat.is_empty() {
        return Ok(());
    }

    let is_read = |column: &str| flat.iter().any(|&at| fields[at].name() == column);
    let mut text_bytes = 0u64;
    for chunk in reader.metadata().row_groups().iter().flat_map(|group| group.columns()) {
        if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO)
            && is_read(chunk.column_descr().name())
        {
            let way_in = "write it again with Snappy, LZ4, gzip or zstd";
            return Err(FileError::new(format!("{name} is compressed with Brotli or LZO; {way_in}")));
        }
        if matches!(chunk.column_type(), PhysicalType::BYTE_ARRAY | PhysicalType::FIXED_LEN_BYTE_ARRAY) {
            text_bytes = text_bytes.saturating_add(chunk.uncompressed_size() as u64);
        }
    }
    // Each text in a batch holds its whole page in memory.
    let batch = if text_bytes > budget { 1 } else { 1024 };
    let projection = Type::group_type_builder(schema.name());
    let projection = projection.with_fields(flat.iter().map(|&column| fields[column].clone()).collect()).build();
    let rows = projection.and_then(|projection| reader.get_row_iter(Some(projection)));
    for (line, row) in (1..).zip(rows.map_err(|error| damaged(name, error))?.with_batch_size(batch)) {
        record.clear();
        for ((_, value), &column) in row.map_err(|error| damaged(name, error))?.get_column_iter().zip(&flat) {
            let bytes = match value {
                Field::Str(text) => text.len(),
                Field::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
            if record.as_slice().len() + bytes > MAX_ROW_BYTES {
                return Err(row_too_long(name, line));
            }
            record.extend((record.len()..column).map(|_| ""));
            record.push_field(&text(value, fields[column].get_basic_info().logical_type_ref()));
        }
        if visit(Row::new(line, &record))?.is_break() {
            break;
        }
    }
    Ok(())
}

fn text(field: &Field, logical: Option<&LogicalType>) -> String {
    match (field, logical) {
        (Field::Null, _) => String::new(),
        (Field::Str(text), _) => text.clone(),
        (Field::Bytes(bytes), Some(LogicalType::Uuid)) => uuid_text(bytes.data()),
        (Field::Bytes(bytes), _) => bytes.as_utf8().map_or_else(|_| field.to_string(), String::from),
        (Field::Float(value), _) => number_text(value),
        (Field::Double(value), _) => number_text(value),
        (Field::Float16(_) | Field::Decimal(_), _) => number_text(field),
        (Field::Date(days), _) => moment_text(i64::from(*days) * 86_400),
        (Field::TimestampMillis(count), _) => moment_text(count.div_euclid(1_000)),
        (Field::TimestampMicros(count), _) => moment_text(count.div_euclid(1_000_000)),
        // The row reader gives nanoseconds, in which pandas stores its dates, as bare integers.
        (Field::Long(count), Some(LogicalType::Timestamp(stamp))) if stamp.unit == TimeUnit::NANOS => {
            moment_text(count.div_euclid(1_000_000_000))
        }
        (Field::Long(count), Some(LogicalType::Time(_))) => Field::TimeMicros(count / 1000).to_string(),
        _ => field.to_string(),
    }
}
