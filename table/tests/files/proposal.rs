//! What a draft schema holds, and what it must not.

use blindprop_table::{Kind, Task};

use super::*;

#[test]
fn the_sample_gives_coarse_ranges_and_no_rare_value() {
    let schema = draft_sample(SAMPLE).unwrap().schema;
    let expected = r#"version = 2
id = "patient_id"
label = "outcome"
columns = [
  { name = "admitted", type = "date", range = ["2010-01-01", "2030-01-01"] },
  { name = "weight", type = "number", range = [0, 200], typical = [40, 120] },
  { name = "cost", type = "number", range = [-10000, 20000] },
  { name = "ward", type = "category", values = ["east", "north", "south"], other = true },
  { name = "smoker", type = "boolean" },
  { name = "outcome", type = "category", values = ["ill", "well"], other = false },
]
"#;
    assert_eq!(schema.to_toml(), expected);
    let (_, check) = cells_with(SAMPLE, &schema, &ReadOptions::default(), OutOfRange::Refuse).unwrap();
    assert_eq!((check.rows, check.columns[1].empty, check.columns[3].other), (30, 1, 1));
}

#[test]
fn text_constants_and_row_numbers_are_left_out_with_a_reason() {
    let row = |i| format!("{},seen on visit {i},A,{},,{}", i + 1, i * 37 % 11, i % 2);
    let Proposal { schema, notes, .. } = draft(generated("n,note,site,x,blank,y", 40, row)).unwrap();
    assert_eq!((schema.id(), schema.column_names()), (None, vec!["x", "y"]));
    let reasons = [("\"n\"", "like an ID"), ("note", "free text"), ("site", "same value"), ("blank", "empty")];
    for (name, reason) in reasons {
        assert!(notes.iter().any(|note| note.text.contains(name) && note.text.contains(reason)), "{name}: {notes:?}");
    }
}

#[test]
fn heavy_tails_and_tiny_ranges_keep_their_detail() {
    let row =
        |i: usize| format!("{},{},{}", if i == 7 { 100_001 } else { i * i % 900 }, 0.99 + (i % 90) as f64 / 1e4, i % 2);
    let schema = draft(generated("debt,density,y", 300, row)).unwrap().schema;
    let codes_between = |column: usize, a, b| {
        let axis = schema.columns()[column].kind.axis().unwrap();
        axis.code(b).unwrap() - axis.code(a).unwrap()
    };
    assert!(codes_between(0, 0.0, 900.0) > 10_000);
    assert!(codes_between(1, 0.99, 0.999) > 10_000);
}

#[test]
fn the_task_follows_the_label_unless_given() {
    let label = |values: usize, task| {
        let text = generated("x,y", 200, |i| format!("{},{}", i % 7, i % values));
        let table = open(text, &ReadOptions::default(), None).unwrap();
        propose(&[table], &SchemaOptions { task, ..SchemaOptions::default() }).unwrap().schema.label().kind.clone()
    };
    assert_eq!(label(3, None).categories(), ["0", "1", "2"]);
    assert!(matches!(label(20, None), Kind::Number { .. }));
    assert!(matches!(label(3, Some(Task::Regress)), Kind::Number { .. }));
    assert_eq!(label(20, Some(Task::Classify)).categories()[9..11], ["9", "10"]);
}

#[test]
fn files_with_different_columns_join_by_the_column_they_share() {
    let tables = [
        generated("age,patient", 30, |i| format!("{},P{i}", 30 + i % 9)),
        generated("Patient,y", 30, |i| format!("p{i},{}", i % 2)),
    ];
    let tables = tables.map(|text| open(text, &ReadOptions::default(), None).unwrap());
    let schema = propose(&tables, &SchemaOptions::default()).unwrap().schema;
    assert_eq!((schema.id(), schema.column_names()), (Some("patient"), vec!["age", "y"]));
}

#[test]
fn numbers_with_units_are_not_dropped_as_text() {
    let schema = draft(generated("x,dose,y", 30, |i| format!("{},{i} mg,{}", i % 4, i % 2))).unwrap().schema;
    assert_eq!(schema.inputs()[1].details.unit.as_deref(), Some("mg"));
    assert_refused(cells("dose\n5 mg\n5 g\n", &schema), &["line 3", "is not in \"mg\""]);
}

#[test]
fn a_stray_word_in_a_file_without_a_header_loses_no_rows() {
    let row =
        |i: usize| format!("{},{},{},{}", if i == 3 { "x".into() } else { (i * 7).to_string() }, i % 3, i % 5, i % 2);
    let text = generated(&row(41), 40, row);
    let schema = draft(&text).unwrap().schema;
    assert_refused(cells(&text, &schema), &["line 5", "is not a number"]);
}

#[test]
fn columns_that_are_almost_numbers_or_dates_name_their_fault() {
    let text = generated("day,x,y", 30, |i| format!("1/{}/24,{},{}", i + 1, i % 4, i % 2));
    assert_refused(draft(text), &["line 2", "two-digit year"]);
    let text =
        generated("crp,y", 60, |i| format!("{},{}", if i % 3 == 0 { "<5".into() } else { format!("{i}.5") }, i % 2));
    assert_refused(cells(&text, &draft(&text).unwrap().schema), &["line 2", "\"<5\" is not a number"]);
}

#[test]
fn serial_numbers_and_frame_indexes_are_no_inputs_and_extreme_values_are_noted() {
    let row =
        |i: usize| format!("{},{},{},{}", 1000 + i * 7, if i == 5 { 765_432 } else { 1000 + i % 9 }, i % 2, i * 3);
    let Proposal { schema, notes, .. } = draft(generated("patient,x,y,__index_level_0__", 100, row)).unwrap();
    assert_eq!(schema.column_names(), ["x", "y"]);
    assert!(notes.iter().any(|note| note.text.contains("extreme values")), "{notes:?}");
    assert_eq!(draft(generated("x,y", 40, |i| format!("{i},{}", i / 20))).unwrap().schema.inputs().len(), 1);
}

#[test]
fn names_that_are_also_values_need_an_answer() {
    let text =
        generated("a,b,class", 100, |i| format!("{},{},{}", ["a", "b"][i % 2], ["a", "b"][i / 50], ["p", "q"][i % 2]));
    assert_refused(draft(text), &["line 1", "has a header"]);
}
