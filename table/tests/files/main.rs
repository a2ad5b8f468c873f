//! Files as people save them, read through the public interface.

mod consortium;
mod exports;
mod faults;
mod in_memory;
mod limits;
mod misreads;
mod privacy;
mod proposal;
mod stored_numbers;
mod time_order;
mod variants;
mod version_1;

use std::io::Write;

use blindprop_table::{
    Check, Column, FileError, OutOfRange, Proposal, Pseudonyms, ReadOptions, Rows, Schema, SchemaOptions, Table,
    encode, propose,
};

const SAMPLE: &str = include_str!("fixtures/sample.csv");

/// A column's cell in each row.
type Cell = fn(usize) -> String;

fn open(bytes: impl AsRef<[u8]>, options: &ReadOptions, schema: Option<&Schema>) -> Result<Table, FileError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    Table::open(file.path(), options, schema)
}

fn draft(bytes: impl AsRef<[u8]>) -> Result<Proposal, FileError> {
    propose(&[open(bytes, &ReadOptions::default(), None)?], &SchemaOptions::default())
}

/// The sample's dates only rise, so they are an input only because they are asked for.
fn draft_sample(bytes: impl AsRef<[u8]>) -> Result<Proposal, FileError> {
    let options = SchemaOptions { numbers: names(&["admitted"]), ..SchemaOptions::default() };
    propose(&[open(bytes, &ReadOptions::default(), None)?], &options)
}

fn draft_with(texts: &[&str], read: &ReadOptions, options: &SchemaOptions) -> Result<Proposal, FileError> {
    propose(&texts.iter().map(|text| open(text, read, None)).collect::<Result<Vec<_>, _>>()?, options)
}

fn generated(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    (0..rows).fold(format!("{header}\n"), |text, index| text + &row(index) + "\n")
}

/// A number below `count` that follows no pattern from one `row` to the next.
fn scattered(row: usize, count: usize) -> usize {
    let hash = blake3::hash(&[row, count].map(|number| (number as u64).to_le_bytes()).concat());
    u32::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index])) as usize % count
}

/// 300 rows of a filler, the column `name` and a label.
fn with_column(name: &str, cell: impl Fn(usize) -> String) -> String {
    generated(&format!("filler,{name},y"), 300, |i| format!("{},\"{}\",{}", scattered(i, 17), cell(i), scattered(i, 2)))
}

/// What a draft makes of such a column, if it takes it, and all that it says.
fn drafted(name: &str, cell: impl Fn(usize) -> String) -> (Option<Column>, String) {
    let text = with_column(name, cell);
    let proposal = draft(&text).unwrap();
    (proposal.schema.columns().iter().find(|column| column.name == name).cloned(), said(&proposal))
}

fn said(proposal: &Proposal) -> String {
    proposal.notes.iter().chain(&proposal.warnings).map(|note| format!("{note}\n")).collect()
}

fn names(list: &[&str]) -> Vec<String> {
    list.iter().map(|&name| name.into()).collect()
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
