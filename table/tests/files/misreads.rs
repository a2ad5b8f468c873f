//! What would give a wrong model without a word is read rightly, or refused with its cause.

use blindprop_table::{HiddenRows, Kind, check_agreement};

use super::*;

#[test]
fn codes_for_missing_that_stand_apart_are_declared() {
    let cases: [(&str, Cell, &str, &str); 10] = [
        ("x", |i| format!("3.{}", scattered(i, 10)), "-999.0", "-999"),
        ("x", |i| (1 + scattered(i, 5)).to_string(), "99", "99"),
        ("x", |i| (1 + scattered(i, 7)).to_string(), "9", "9"),
        ("x", |i| scattered(i, 900).to_string(), "-1", "-1"),
        ("x", |i| scattered(i, 900).to_string(), "1.797e308", "1.797e308"),
        ("bmi", |i| (20 + scattered(i, 15)).to_string(), "0", "0"),
        ("x", |i| format!("2021-03-{}", 10 + scattered(i, 19)), "9999-12-31 23:59:59", "9999-12-31"),
        ("x", |i| format!("{}/03/2021", 10 + scattered(i, 19)), "01/01/1900", "1900-01-01"),
        ("x", |i| format!("202103{}", 10 + scattered(i, 19)), "00000000", "0"),
        ("x", |i| ["red", "green"][scattered(i, 2)].into(), "-99", "-99"),
    ];
    for (name, value, code, declared) in cases {
        let with = |code: &str| with_column(name, |i| if i % 15 == 0 { code.into() } else { value(i) });
        let proposal = draft(with(code)).unwrap();
        assert_eq!(proposal.schema.inputs()[1].details.missing, [declared]);
        assert!(said(&proposal).contains("count as missing"));
        assert_eq!(cells(with(code), &proposal.schema).unwrap(), cells(with(""), &proposal.schema).unwrap(), "{code}");
    }
    let label = generated("x,y", 300, |i| format!("{},{}", i % 17, if i % 15 == 0 { 9 } else { i % 2 }));
    assert_eq!(draft(label).unwrap().schema.label().kind.categories(), ["0", "1"]);
}

#[test]
fn the_same_numbers_among_their_like_are_values() {
    let scales: [&[i32]; 5] =
        [&[90, 93, 96, 97, 98, 99], &[-1, 0, 1, 2], &[-2, -1, 1, 2], &[9, 19, 29, 99], &[0, 500, 510, 520]];
    for values in scales {
        let (column, _) = drafted("x", |i| values[scattered(i, values.len())].to_string());
        assert_eq!(column.unwrap().details.missing, [""; 0], "{values:?}");
    }
}

#[test]
fn codes_that_look_like_numbers_are_categories() {
    let cases: [(&str, &[&str]); 4] = [
        ("ward_code", &["3", "7", "12"]),
        ("x", &["001", "010", "100"]),
        ("x", &["0389", "389", "V450"]),
        ("icd9", &["250.0", "250.00", "401.9"]),
    ];
    for (name, values) in cases {
        let text = with_column(name, |i| values[i % 3].into());
        let schema = draft(&text).unwrap().schema;
        assert_eq!(schema.inputs()[1].kind.categories().len(), 3, "{values:?}");
        let codes = cells(&text, &schema).unwrap().codes;
        assert!((1..=3).all(|code| codes.chunks(3).filter(|row| row[1] == code).count() == 100));
    }
    let jumping = generated("a,x,y", 600, |i| format!("{},{},{}", scattered(i, 9), i % 12, i % 12 / 2 % 2));
    assert!(matches!(draft(jumping).unwrap().schema.inputs()[1].kind, Kind::Category { .. }));
}

#[test]
fn the_order_of_rows_is_no_input_and_a_leak_is_named() {
    assert_eq!(drafted("x", |i| (48_210_000 + 19 * i + scattered(i, 19)).to_string()).0, None);
    let (_, said) = drafted("paid", |i| (scattered(i, 2) * (100 + scattered(i, 5000))).to_string());
    assert!(said.contains("\"paid\" alone gives the label away") && !said.contains("\"filler\""), "{said}");
}

#[test]
fn emptiness_is_an_input_where_it_is_common() {
    let layout = |every: usize| {
        drafted("x", |i| if i % every == 0 { String::new() } else { scattered(i, 50).to_string() }).0.unwrap().layout()
    };
    assert_eq!([layout(3), layout(50)], [backprop::Column::NumberOrEmpty, backprop::Column::Number]);
    assert!(drafted("region", |i| ["EU", "APAC", "NA"][i % 3].into()).1.contains("Namibia"));
    let (_, check) =
        cells_with("id,x,y\n1,1,a\n2,2,\n", &small_schema(), &Default::default(), OutOfRange::Refuse).unwrap();
    assert!(check.notes[0].text.starts_with("1 of 2 rows have no label"));
}

#[test]
fn a_sheet_is_read_as_it_shows_or_refused() {
    let schema = draft_sample(SAMPLE).unwrap().schema;
    let read = |sheet: &str, hidden_rows| {
        let options = ReadOptions { sheet: Some(sheet.into()), hidden_rows, ..Default::default() };
        cells_with(include_bytes!("fixtures/sheets.xlsx"), &schema, &options, OutOfRange::Refuse).map(|(rows, _)| rows)
    };
    for (sheet, hidden_rows) in [("merged", None), ("totals", None), ("hidden", Some(HiddenRows::Read))] {
        assert_eq!(read(sheet, hidden_rows).unwrap(), cells(SAMPLE, &schema).unwrap(), "{sheet}");
    }
    assert_eq!(read("hidden", Some(HiddenRows::Skip)).unwrap().pseudonyms.len(), 29);
    assert_refused(read("hidden", None), &["row 31", "hidden"]);
    assert_refused(read("formula", None), &["row 3", "\"weight\"", "never calculated", "recalculate"]);
}

fn site(first: usize, factor: f64, classes: [&str; 2]) -> String {
    let row = |i| format!("P{},{:.1},{}", first + i, (80 + scattered(i, 50)) as f64 * factor, classes[scattered(i, 2)]);
    generated("id,glucose,y", 60, row)
}

#[test]
fn sites_must_agree_on_units_and_on_the_label() {
    let north = site(0, 1.0, ["no", "yes"]);
    let both = |south: String| draft_with(&[&north, &south], &Default::default(), &Default::default());
    assert_eq!(both(site(100, 1.1, ["0", "1"])).unwrap().schema.label().kind.categories().len(), 2);
    assert_refused(both(site(100, 1.0, ["well", "ill"])), &["\"y\"", "\"well\"", "mapping"]);
    let in_mmol = site(100, 1.0 / 18.0, ["no", "yes"]);
    assert_refused(both(in_mmol.clone()), &["\"glucose\"", "different units"]);

    let schema = draft(&north).unwrap().schema;
    assert_refused(cells(&in_mmol, &schema), &["\"glucose\"", "another unit"]);
    let trusting = ReadOptions { trust_units: true, ..Default::default() };
    assert!(cells_with(&in_mmol, &schema, &trusting, OutOfRange::Refuse).is_ok());
}

#[test]
fn a_join_that_matches_almost_nothing_is_refused() {
    let schema = small_schema();
    let join = |shared: usize| {
        let lab = generated("id,x", 100, |i| format!("{}{i},1", if i < shared { "P" } else { "L" }));
        let tables = [generated("id,y", 100, |i| format!("P{i},a")), lab];
        let tables = tables.map(|text| open(text, &Default::default(), Some(&schema)).unwrap());
        let pseudonyms = Pseudonyms::new(&[1; 32], &[2; 32]);
        let [a, b] = tables.each_ref().map(|table| encode(table, &schema, &pseudonyms, OutOfRange::Refuse).unwrap());
        check_agreement(&[(&tables[0], &a.0, &a.1), (&tables[1], &b.0, &b.1)], &schema)
    };
    assert_refused(join(3), &["only 3 of its 100 IDs", "\"L99\"", "\"P99\""]);
    join(30).unwrap();
}

#[test]
fn a_tail_that_thins_out_below_zero_is_values() {
    let years = |i: usize| match i {
        0..2 => -3,
        2..7 => -2,
        7..19 => -1,
        19..50 => 0,
        _ => 1 + scattered(i, 40) as i32,
    };
    let proposal = draft(with_column("experience", |i| years(i).to_string())).unwrap();
    assert_eq!(proposal.schema.inputs()[1].details.missing, [""; 0]);
}
