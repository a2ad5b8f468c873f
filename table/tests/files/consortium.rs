//! What owners need to agree on one table.

use backprop::{Join, PERSON_BYTES, Program, Settings};
use blindprop_table::{Kind, Mapping, merge};

use super::*;

fn visits(header: &str, row: impl Fn(usize, usize) -> String) -> String {
    generated(header, 120, |i| row(i % 40, i / 40))
}

#[test]
fn rows_join_on_several_columns_and_a_person_is_counted_once() {
    let clinic =
        visits("visit,patient_id,x,y", |who, visit| format!("2024-01-2{visit},P{who},{},{}", who % 9, who % 2));
    let lab = visits("Patient ID,visit,z", |who, visit| format!("p{who},2{visit}.01.2024,{}", who % 7));
    let options = SchemaOptions { id: names(&["visit", "patient_id"]), label: Some("y".into()), ..Default::default() };
    let schema = draft_with(&[&clinic, &lab], &Default::default(), &options).unwrap().schema;
    assert_eq!(schema.key().columns, ["patient_id", "visit"]);
    assert_eq!(schema.layout().rows_per_person, 3);
    assert_eq!(Schema::from_toml(&schema.to_toml()).unwrap(), schema);

    let [ours, theirs] = [&clinic, &lab].map(|text| cells(text, &schema).unwrap().pseudonyms);
    assert_eq!(ours, theirs);
    assert!(ours.chunk_by(|a, b| a[..PERSON_BYTES] == b[..PERSON_BYTES]).all(|rows| rows.len() == 3));
    // The holdout would start after 94 rows, within a person's.
    let settings = Settings { holdout: 26.0 / 120.0, ..Settings::default() };
    let join = Join::new(&schema.layout(), &settings, &[(&[0, 2], &ours), (&[1], &theirs)]).unwrap();
    let program = Program::new(schema.layout(), settings, join).unwrap();
    let codes = [&clinic, &lab].map(|text| cells(text, &schema).unwrap().codes);
    let holdout = backprop::train_clear(&program, &codes, &[], &mut |_| ()).unwrap().holdout.unwrap();
    assert_eq!(holdout.confusion.iter().flatten().sum::<u64>(), 27);

    assert_refused(cells(clinic + "2024-02-01,P1,1,1\n", &schema), &["this person has 4 rows", "allows 3"]);
}

#[test]
fn a_site_and_a_number_name_a_person_together() {
    let text = visits("site,mrn,x,y", |who, site| format!("{site},{who},{},{}", who % 9, who % 2));
    let options = SchemaOptions { id: names(&["site", "mrn"]), ..Default::default() };
    let schema = draft_with(&[&text], &Default::default(), &options).unwrap().schema;
    assert_eq!((schema.key().person_columns, schema.key().rows_per_person), (2, 1));
    assert_eq!(cells(&text, &schema).unwrap().pseudonyms.len(), 120);
    assert_refused(Schema::from_toml(&schema.to_toml().replace("person_columns = 2\n", "")), &["give rows_per_person"]);
}

#[test]
fn repeats_of_a_person_are_found_however_far_apart() {
    let text = generated("row_id,patient_id,x,y", 3000, |i| format!("{i},{},{},{}", i % 1500, i % 7, scattered(i, 2)));
    let schema = draft(text).unwrap().schema;
    assert_eq!((schema.id(), schema.key().rows_per_person), (Some("patient_id"), 2));
}

#[test]
fn a_mapping_gives_the_cells_of_a_file_in_the_studys_terms() {
    let columns = r#"[
        { name = "mass", type = "number", range = [0, 200], unit = "kg", description = "On admission" },
        { name = "systolic", type = "number", range = [0, 300] },
        { name = "diastolic", type = "number", range = [0, 300] },
        { name = "sex", type = "category", values = ["male", "female"] },
    ]"#;
    let schema = Schema::from_toml(&format!("version = 2\nid = 'id'\nlabel = 'sex'\ncolumns = {columns}")).unwrap();
    assert_eq!(Schema::from_toml(&schema.to_toml()).unwrap(), schema);
    let mapping = r#"version = 1
        [columns]
        id = { from = "MRN" }
        mass = { from = "GRAMS", multiply = 0.001, missing = [-1] }
        systolic = { from = "BP", part = 1 }
        diastolic = { from = "BP", part = 2 }
        sex = { values = { 1 = "male", 2 = "female" } }"#;
    let options = ReadOptions { mapping: Some(Mapping::from_toml(mapping).unwrap()), ..Default::default() };
    let own = "MRN,GRAMS,BP,sex\n1,71000,130/75,2\n2,-1,,1.0\n";
    let agreed = "id,mass,systolic,diastolic,sex\n1,71 kg,130,75,female\n2,,,,male\n";
    assert_eq!(cells_with(own, &schema, &options, OutOfRange::Refuse).unwrap().0, cells(agreed, &schema).unwrap());
    assert_refused(cells("id,mass\n1,150 lb\n", &schema), &["is not in \"kg\""]);
}

#[test]
fn merged_drafts_take_every_owners_file() {
    let site = |scale: usize, wards: [&str; 2], classes: [&str; 2], extra: &str| {
        let row = |i| format!("{},{},{},{}", scale * (20 + i % 30), wards[i % 2], i % 5, classes[scattered(i, 2)]);
        generated(&format!("weight,ward,{extra},y"), 60, row)
    };
    let merged = |texts: &[&String]| {
        let drafts: Vec<_> = texts.iter().map(|text| ("draft".to_owned(), draft(text).unwrap().schema)).collect();
        merge(&drafts, &Default::default())
    };
    let (north, south) = (site(1, ["a", "b"], ["no", "yes"], "p"), site(1, ["B", "c"], ["0", "1"], "q"));
    let schema = merged(&[&north, &south]).unwrap().schema;
    assert_eq!(schema.column_names(), ["weight", "ward", "p", "q", "y"]);
    assert_eq!((schema.inputs()[1].kind.categories(), &schema.label().kind), (vec!["a", "b", "c"], &Kind::Boolean {}));
    assert!(cells(&north, &schema).is_ok() && cells(&south, &schema).is_ok());
    assert_refused(merged(&[&north, &site(3, ["a", "b"], ["no", "yes"], "p")]), &["\"weight\"", "unit"]);
    assert_refused(merged(&[&north, &site(1, ["a", "b"], ["ill", "well"], "p")]), &["\"y\"", "unlike"]);
}

#[test]
fn codes_are_grouped_by_prefix_or_by_list() {
    let text = with_column("dx", |i| format!("{}{}", ["I", "K"][i % 2], 10 + scattered(i, 90)));
    let options = SchemaOptions { prefixes: vec![("dx".into(), 1)], ..Default::default() };
    let schema = draft_with(&[&text], &Default::default(), &options).unwrap().schema;
    assert_eq!(schema.inputs()[1].kind.categories(), ["I", "K"]);

    let groups = "groups = { heart = ['I*', 'R00.2'], stroke = ['I6*'] }";
    let dx = format!("{{ name = 'dx', type = 'category', values = ['heart', 'stroke'], other = true, {groups} }}");
    let text = format!("version = 2\nlabel = 'y'\ncolumns = [{dx}, {{ name = 'y', type = 'boolean' }}]");
    let schema = Schema::from_toml(&text).unwrap();
    assert_eq!(Schema::from_toml(&schema.to_toml()).unwrap(), schema);
    let code = |dx: &str| cells(format!("dx,y\n{dx},yes\n"), &schema).unwrap().codes[0];
    assert_eq!(["i21.0", "R00.2", "I63", "R00.1"].map(code), [1, 1, 2, 3]);
}
