//! Small files that would unpack to far more.

use super::*;

fn of_sheet(sheet: &str, schema: &Schema) -> Result<Rows, FileError> {
    let options = ReadOptions { sheet: Some(sheet.into()), ..Default::default() };
    Ok(cells_with(include_bytes!("fixtures/sheets.xlsx"), schema, &options, OutOfRange::Refuse)?.0)
}

#[test]
fn long_text_matters_only_where_it_is_read() {
    let schema = draft_sample(SAMPLE).unwrap().schema;
    assert_eq!(of_sheet("long", &schema).unwrap(), cells(SAMPLE, &schema).unwrap());
    let options = ReadOptions { sheet: Some("long".into()), ..Default::default() };
    let table = open(include_bytes!("fixtures/sheets.xlsx"), &options, None).unwrap();
    assert_refused(table.each_row(|_| Ok(())), &["row 3", "4 MiB"]);
    assert_refused(draft(include_bytes!("fixtures/odd.parquet")), &["row 1", "4 MiB"]);
}

#[test]
fn a_column_of_lists_is_never_unpacked() {
    let text = draft_sample(SAMPLE).unwrap().schema.to_toml().replace("\"cost\"", "\"list\"");
    assert_refused(cells(include_bytes!("fixtures/odd.parquet"), &Schema::from_toml(&text).unwrap()), &["lists"]);
}

#[test]
fn cells_far_from_the_table_are_refused() {
    assert_refused(of_sheet("far", &draft_sample(SAMPLE).unwrap().schema), &["far apart"]);
}

#[test]
fn a_page_is_measured_before_it_is_unpacked() {
    let mut file = include_bytes!("fixtures/snappy.parquet").to_vec();
    // The first page's header follows the mark, and its second field is the unpacked size.
    file[7..12].copy_from_slice(&[0xfe, 0xff, 0xff, 0xff, 0x0f]);
    assert_refused(draft(file), &["would unpack to 2047 MiB"]);
}
