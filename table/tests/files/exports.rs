//! What R, pandas, spreadsheets, REDCap, statistics packages and databases write.

use blindprop_table::{Binding, Value};

use super::*;

/// The number that a cell stands for under the schema that is drafted from its like.
fn read_among(cell: &str, like: impl Fn(usize) -> String, options: &ReadOptions) -> Result<Value, FileError> {
    let text = with_column("x", |i| if i == 0 { cell.into() } else { like(i) });
    let schema = draft_with(&[&text], options, &Default::default())?.schema;
    let (table, mut values) = (open(&text, options, Some(&schema))?, Vec::new());
    let binding = Binding::new(&table, &schema)?;
    table.each_row(|row| binding.value(row, 1).map(|value| values.push(value)))?;
    Ok(values[0])
}

#[test]
fn cells_are_read_as_they_are_meant() {
    let plain: Cell = |i| (100 + scattered(i, 50)).to_string();
    let date: Cell = |i| format!("{}MAR1970", 10 + scattered(i, 19));
    let clock: Cell = |i| format!("{}:{}", scattered(i, 24), 10 + scattered(i, 50));
    let dollars: Cell = |i| format!("${}.50", scattered(i, 900));
    let cases = [
        ("($1,200.25)", dollars, Value::Number(-1200.25)),
        ("$ -", dollars, Value::Number(0.0)),
        ("146 H", plain, Value::Number(146.0)),
        ("\\N", plain, Value::Empty),
        (".b", plain, Value::Empty),
        ("02JAN1970", date, Value::Number(1.0)),
        ("Feb-1970", date, Value::Number(31.0)),
        ("0000-00-00", date, Value::Empty),
        ("6:30 PM", clock, Value::Number(18.5)),
        ("", |i| ["X", ""][i % 2].into(), Value::Category(0)),
    ];
    for (cell, like, value) in cases {
        assert_eq!(read_among(cell, like, &Default::default()).unwrap(), value, "{cell}");
    }
}

#[test]
fn a_refusal_names_the_option_that_reads_the_cell() {
    let plain: Cell = |i| scattered(i, 80).to_string();
    let oracle: Cell = |i| format!("{}-MAR-70", 10 + scattered(i, 19));
    let cases = [
        ("> 89", plain, "at their bounds", ReadOptions { at_bounds: true, ..Default::default() }, Value::Number(89.0)),
        (
            "UNK",
            plain,
            "code for missing",
            ReadOptions { missing: names(&["unk"]), ..Default::default() },
            Value::Empty,
        ),
        ("02-JAN-70", oracle, "century", ReadOptions { century: Some(1950), ..Default::default() }, Value::Number(1.0)),
    ];
    for (cell, like, remedy, options, value) in cases {
        assert_refused(read_among(cell, like, &Default::default()), &["line 2", remedy]);
        assert_eq!(read_among(cell, like, &options).unwrap(), value);
        // The schema carries the decision to the other owners.
        let text = with_column("x", |i| if i == 0 { cell.into() } else { like(i) });
        cells(&text, &draft_with(&[&text], &options, &Default::default()).unwrap().schema).unwrap();
    }
}

#[test]
fn a_column_is_left_out_for_its_true_reason() {
    let cases: [(Cell, &str); 4] = [
        (|i| format!("{}/{}", 100 + scattered(i, 60), 60 + scattered(i, 30)), "two numbers"),
        (|i| format!("{}{}", ["I", "K"][i % 2], 10 + scattered(i, 90)), "too many values"),
        (|i| format!("{i} Nowhere St"), "free text"),
        (|i| format!("2021-03-{} 10:00:00 CET", 10 + scattered(i, 19)), "YYYY-MM-DD"),
    ];
    for (cell, reason) in cases {
        let (column, said) = drafted("x", cell);
        assert!(column.is_none() && said.contains(reason), "{said}");
    }
}

#[test]
fn blanks_in_a_label_mean_no_only_on_request() {
    let text = generated("x,y", 60, |i| format!("{},{}", i % 7, ["1", ""][i % 2]));
    assert_refused(draft(&text), &["if a blank means no"]);
    let options = SchemaOptions { blank_is_no: names(&["y"]), ..Default::default() };
    let schema = draft_with(&[&text], &Default::default(), &options).unwrap().schema;
    assert_eq!(cells(&text, &schema).unwrap().codes.chunks(2).filter(|row| row[1] == 1).count(), 30);
}

#[test]
fn what_surrounds_the_rows_is_skipped_with_a_note() {
    let (header, rows) = SAMPLE.split_once('\n').unwrap();
    let named_rows: String = rows.lines().zip(1..).map(|(row, name)| format!("\"{name}\",{row}\n")).collect();
    let texts = [
        format!("{header}\n{named_rows}"),
        format!("{header}\n,yyyy-mm-dd,kg,EUR,,,\n{rows}"),
        format!("{header}\nWho?,When?,How heavy?,How dear?,Where?,Smoking?,How did it end?\n{rows}"),
        format!("{header}\n---,---,---,---,---,---,---\n{rows}\n(30 rows affected)\n"),
        format!("{SAMPLE}\n30 rows selected.\n\nElapsed: 00:00:00.01\n"),
        format!("{header}\n,,-,-,,,\n{rows}"),
        format!("{SAMPLE}TRL,30\n"),
        format!("{SAMPLE}Total (30 patients),,2100,99000,,,\nMean,,70,3300,,,\n"),
    ];
    let schema = draft_sample(SAMPLE).unwrap().schema;
    for text in texts {
        assert_eq!(draft_sample(&text).unwrap().schema, schema, "{text}");
        let (rows, check) = cells_with(&text, &schema, &Default::default(), OutOfRange::Refuse).unwrap();
        assert!(rows == cells(SAMPLE, &schema).unwrap() && !check.notes.is_empty(), "{text}");
    }
}

#[test]
fn names_that_differ_in_underscores_are_two_columns_and_equal_names_are_left_out() {
    let row = |i| format!("{},{},a,b,{}", i % 2, i % 3 / 2, scattered(i, 2));
    let text = generated("race___9,race____9,Complete?,Complete?,y", 60, row);
    let proposal = draft(&text).unwrap();
    assert_eq!(proposal.schema.column_names(), ["race___9", "race____9", "y"]);
    assert!(said(&proposal).contains("left out \"Complete?\""));
    assert!(cells(&text, &proposal.schema).unwrap().codes.chunks(3).any(|row| row[0] != row[1]));
}

#[test]
fn an_encoding_is_named_and_matters_only_in_the_schemas_columns() {
    let schema = small_schema();
    assert_eq!(
        cells(b"id,x,note\n1,2,caf\xe9\n2,3,a\0b\n", &schema).unwrap(),
        cells("id,x\n1,2\n2,3\n", &schema).unwrap()
    );
    assert_refused(cells(b"id,x\n\xe9,2\n", &schema), &["line 2", "encoding"]);
    let options = ReadOptions { encoding: Some("cp1252".into()), ..Default::default() };
    let (rows, _) = cells_with(b"id,x\n\xe9,2\n", &schema, &options, OutOfRange::Refuse).unwrap();
    assert_eq!(rows, cells("id,x\né,2\n", &schema).unwrap());
}

#[test]
fn ids_join_as_r_and_parquet_write_them() {
    assert_eq!(cells("id,x\n1e+05,1\n", &small_schema()).unwrap(), cells("id,x\n100000,1\n", &small_schema()).unwrap());
    let uuid = |index: usize| [4, 2, 2, 2, 6].map(|bytes| format!("{index:02X}").repeat(bytes)).join("-");
    let rows: Vec<&str> = SAMPLE.lines().collect();
    let text = generated(rows[0], 30, |i| format!("{},{}", uuid(i), rows[i + 1].split_once(',').unwrap().1));
    let schema = draft_sample(SAMPLE).unwrap().schema;
    assert_eq!(cells(include_bytes!("fixtures/odd.parquet"), &schema).unwrap(), cells(text, &schema).unwrap());
}

#[test]
fn other_formats_are_named_with_the_way_in() {
    let cases: [(&[u8], &str, &str); 4] = [
        (b"<stata_dta><header>", "Stata", "export delimited"),
        (b"$FL2@(#) IBM SPSS", "SPSS", "CSV"),
        (b"HEADER RECORD*******LIBRARY", "SAS", "proc export"),
        (b"\x1f\x8b\x08\0", "gzip", "gunzip"),
    ];
    for (start, format, way_in) in cases {
        assert_refused(draft(start), &[format, way_in]);
    }
}
