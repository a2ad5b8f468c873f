//! Files as people save them, read through the public interface.

mod faults;
mod proposal;
mod variants;

use std::io::Write;

use blindprop_table::{
    Check, FileError, OutOfRange, Proposal, Pseudonyms, ReadOptions, Rows, Schema, SchemaOptions, Table, encode,
    propose,
};

const SAMPLE: &str = include_str!("fixtures/sample.csv");

fn open(bytes: impl AsRef<[u8]>, options: &ReadOptions, schema: Option<&Schema>) -> Result<Table, FileError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    Table::open(file.path(), options, schema)
}

fn draft(bytes: impl AsRef<[u8]>) -> Result<Proposal, FileError> {
    propose(&[open(bytes, &ReadOptions::default(), None)?], &SchemaOptions::default())
}

fn cells_with(
    bytes: impl AsRef<[u8]>,
    schema: &Schema,
    options: &ReadOptions,
    out_of_range: OutOfRange,
) -> Result<(Rows, Check), FileError> {
    let table = open(bytes, options, Some(schema))?;
    let (cells, check) = encode(&table, schema, &Pseudonyms::new(&[1; 32], &[2; 32]), out_of_range)?;
    Ok((cells.read(0..cells.rows())?, check))
}

fn cells(bytes: impl AsRef<[u8]>, schema: &Schema) -> Result<Rows, FileError> {
    Ok(cells_with(bytes, schema, &ReadOptions::default(), OutOfRange::Refuse)?.0)
}

/// An ID, a number whose code is its value plus one, a date and a label.
fn small_schema() -> Schema {
    let columns = r#"[
        { name = "x", type = "number", range = [0, 65534] },
        { name = "day", type = "date", range = ["2020-01-01", "2030-01-01"] },
        { name = "y", type = "category", values = ["a", "b", "NA"] },
    ]"#;
    Schema::from_toml(&format!("version = 1\nid = 'id'\nlabel = 'y'\ncolumns = {columns}")).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T, impl ToString>, parts: &[&str]) {
    let message = result.err().expect("it should be refused").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} should have {parts:?}");
}
