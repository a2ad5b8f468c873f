//! A frame's numbers are taken without their text, and must give all that the text would.

use std::sync::Arc;

use blindprop_table::lent::{self, Lent};
use blindprop_table::{Decimal, Frame, FrameCell, FrameColumn, FramePart, Mapping};
use proptest::prelude::*;

use super::*;

type Cells = Vec<FrameCell<'static>>;
type Columns = Vec<(&'static str, Cells)>;

struct Listed(Cells);

impl FrameColumn for Listed {
    fn cell(&self, row: usize) -> FrameCell<'_> {
        self.0[row].clone()
    }
}

fn open_frame(columns: &Columns, options: &ReadOptions, schema: Option<&Schema>) -> Table {
    let rows = columns[0].1.len();
    let part =
        FramePart { rows, columns: columns.iter().map(|(_, cells)| Box::new(Listed(cells.clone())) as _).collect() };
    let names = columns.iter().map(|&(name, _)| name.into()).collect();
    let frame = Lent::Frame(Arc::new(Frame { names, nested: Vec::new(), parts: vec![part] }));
    lent::with([("frame".into(), frame)].into(), || Table::open("frame".as_ref(), options, schema)).unwrap()
}

/// The same cells as text, which the standard library writes.
fn written(columns: &Columns) -> Columns {
    let text = |cell: &FrameCell<'static>| match *cell {
        FrameCell::Integer(number) => FrameCell::Decimal(number.to_string()),
        FrameCell::Double(number) if !number.is_nan() => FrameCell::Decimal(number.to_string()),
        _ => cell.clone(),
    };
    columns.iter().map(|(name, cells)| (*name, cells.iter().map(text).collect())).collect()
}

/// Each column takes another turn in the reader. The first is a double, since every row's first cell is looked at.
fn visits() -> Columns {
    use FrameCell::{Double, Integer};

    let column = |cell: fn(usize) -> FrameCell<'static>| (0..1500).map(cell).collect();
    fn whole(row: usize, count: usize) -> f64 {
        scattered(row, count) as f64
    }
    vec![
        ("three_decimals", column(|row| Double(whole(row, 9000) / 1000.0))),
        ("patient_id", column(|row| Double((row / 2 + 1) as f64))),
        ("long_id", column(|row| Integer((1 << 60) + row as i64))),
        ("zeros", column(|row| Double([0.0, -0.0, 1.0, 2.5, f64::NAN][scattered(row, 5)]))),
        ("coded", column(|row| Double(if row % 20 == 0 { -999.0 } else { 20.0 + whole(row, 600) / 10.0 }))),
        ("fraction_at_last", column(|row| Double(whole(row, 700) + if row > 1200 { 0.125 } else { 0.0 }))),
        ("diagnosis", column(|row| Integer(4100 + scattered(row, 40) as i64))),
        ("endless", column(|row| Double(if row == 1100 { f64::INFINITY } else { whole(row, 50) }))),
        ("day", column(|row| Integer(20_240_101 + scattered(row, 28) as i64))),
        ("y", column(|row| Double(whole(row, 2)))),
    ]
}

/// The draft, then the cells and the check under it, or else the refusal.
fn outcome(columns: &Columns, read: &ReadOptions, options: &SchemaOptions) -> Result<String, String> {
    let proposal = propose(&[open_frame(columns, read, None)], options).map_err(|error| error.to_string())?;
    let (schema, pseudonyms) = (&proposal.schema, Pseudonyms::new(&[1; 32], &[2; 32]));
    let (cells, check) = encode(&open_frame(columns, read, Some(schema)), schema, &pseudonyms, OutOfRange::Refuse)
        .map_err(|error| error.to_string())?;
    Ok(format!("{proposal:?} {check:?} {:?}", cells.digest()))
}

#[test]
fn stored_numbers_give_the_draft_and_the_cells_of_their_text() {
    let (stored, text) = (visits(), written(&visits()));
    let mapping = Mapping::from_toml("version = 1\ncolumns.coded = { multiply = 2, missing = [-999] }").ok();
    let reads = [
        ReadOptions::default(),
        ReadOptions { decimal: Some(Decimal::Comma), ..Default::default() },
        ReadOptions { missing: names(&["2.5", "inf"]), ..Default::default() },
        ReadOptions { mapping, ..Default::default() },
    ];
    let ignore = names(&["endless"]);
    let drafts = [
        SchemaOptions { ignore: ignore.clone(), ..Default::default() },
        SchemaOptions { ignore: ignore.clone(), categories: names(&["zeros"]), ..Default::default() },
        SchemaOptions { ignore, prefixes: vec![("diagnosis".into(), 3)], ..Default::default() },
    ];
    for read in &reads {
        for options in &drafts {
            assert_eq!(outcome(&stored, read, options).unwrap(), outcome(&text, read, options).unwrap());
        }
        assert_eq!(outcome(&stored, read, &Default::default()), outcome(&text, read, &Default::default()));
    }
}

#[test]
fn stored_numbers_have_the_digest_of_their_text() {
    let digest = |columns| open_frame(&columns, &ReadOptions::default(), None).digest().unwrap();
    assert_eq!(digest(visits()), digest(written(&visits())));
}

#[test]
fn a_refusal_quotes_a_stored_number() {
    for (number, quoted) in [(70_000.0, "\"70000\" is outside"), (f64::NEG_INFINITY, "\"-inf\" is not a number")] {
        let columns = vec![("id", vec![FrameCell::Integer(1)]), ("x", vec![FrameCell::Double(number)])];
        let table = open_frame(&columns, &ReadOptions::default(), Some(&small_schema()));
        let encoded = encode(&table, &small_schema(), &Pseudonyms::new(&[1; 32], &[2; 32]), OutOfRange::Refuse);
        assert_refused(encoded, &["frame, row 1, column \"x\"", quoted]);
    }
}

#[test]
fn a_repeat_of_the_header_is_skipped_though_it_starts_with_a_number() {
    let columns = vec![
        ("1.5", [1.5, 1.5, 2.5].map(FrameCell::Double).into()),
        ("ward", ["east", "ward", "ward"].map(FrameCell::Text).into()),
    ];
    let mut lines = Vec::new();
    let visit = |row: blindprop_table::Row| {
        lines.push(row.line);
        Ok(())
    };
    open_frame(&columns, &ReadOptions::default(), None).each_row(visit).unwrap();
    assert_eq!(lines, [1, 3]);
}

proptest! {
    #[test]
    fn a_stored_number_is_what_its_text_reads_as_under_either_decimal_mark(
        doubles in prop::collection::vec(
            prop_oneof![any::<f64>(), (-2_000_000..2_000_000).prop_map(|count| f64::from(count) / 1000.0)],
            20,
        ),
        integers in prop::collection::vec(any::<i64>(), 20),
        decimal in prop::sample::select(vec![None, Some(Decimal::Point), Some(Decimal::Comma)]),
    ) {
        let columns = vec![
            ("double", doubles.iter().copied().map(FrameCell::Double).collect()),
            ("integer", integers.iter().copied().map(FrameCell::Integer).collect()),
        ];
        let (table, mut read) = (open_frame(&columns, &ReadOptions { decimal, ..Default::default() }, None), Vec::new());
        table.each_row(|row| {
            read.push([0, 1].map(|column| table.number(column, row.cell(column)).unwrap().map(f64::to_bits)));
            Ok(())
        })?;
        let stored = doubles.iter().zip(integers).map(|(&double, integer)| [double, integer as f64]);
        prop_assert_eq!(read, stored.map(|row| row.map(|number| Some(number.to_bits()))).collect::<Vec<_>>());
    }
}
