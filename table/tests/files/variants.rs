//! Every form of one table gives the same schema and the same cells.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The sample with `change` applied to the data cells of one column, and written with `separator`.
fn rewritten(separator: &str, columns: &[usize], change: impl Fn(&str) -> String) -> String {
    let lines = SAMPLE.lines().enumerate().map(|(line, text)| {
        let cell =
            |(at, cell): (usize, &str)| if line > 0 && columns.contains(&at) { change(cell) } else { cell.into() };
        text.split(',').enumerate().map(cell).collect::<Vec<_>>().join(separator) + "\n"
    });
    lines.collect()
}

fn date_as(pattern: &str) -> String {
    rewritten(",", &[1], |iso| pattern.replace('Y', &iso[..4]).replace('M', &iso[5..7]).replace('D', &iso[8..]))
}

#[test]
fn variants_give_the_clean_schema_and_cells() {
    let texts = [
        ("semicolons and decimal commas", rewritten(";", &[2, 3], |cell| cell.replace('.', ","))),
        ("quoted decimal commas", rewritten(",", &[2, 3], |cell| format!("\"{}\"", cell.replace('.', ",")))),
        ("tabs", SAMPLE.replace(',', "\t")),
        ("bars", SAMPLE.replace(',', "|")),
        ("padding and quotes", rewritten(", ", &[4], |cell| format!("\"{cell}\""))),
        ("mark and CRLF", format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))),
        ("CR", SAMPLE.replace('\n', "\r")),
        ("no last line end", SAMPLE.trim_end().into()),
        ("separator line", format!("sep=;\n{}", SAMPLE.replace(',', ";"))),
        ("title", format!("Admissions, by ward\nExported,2024-05-01\n,,,,,,\n{SAMPLE}")),
        ("group names", format!("Patient,,Measures,,,,\n{SAMPLE}")),
        ("empty rows", SAMPLE.replace('\n', "\n\n,,,,,,\n  \n")),
        ("trailing separators", SAMPLE.replace('\n', ",\n")),
        ("totals", format!("{SAMPLE}Total,,2100.5,99000,,,\n")),
        ("repeated header", SAMPLE.replace("\n12,", &format!("\n{}\n12,", SAMPLE.lines().next().unwrap()))),
        ("NA", SAMPLE.replace(",,", ",NA,")),
        ("question mark", SAMPLE.replace(",,", ",?,")),
        ("IDs as decimals", rewritten(",", &[0], |id| format!("{id}.0"))),
        ("IDs with zeros", rewritten(",", &[0], |id| format!(" 00{id} "))),
        ("yes and no", rewritten(",", &[5], |cell| if cell == "True" { "yes" } else { "NO" }.into())),
        ("one capital", SAMPLE.replacen("north", "North", 1)),
        ("one full stop", SAMPLE.replacen("well", "well.", 1)),
        ("dashes for units", SAMPLE.replacen('\n', "\n,,-,-,,,\n", 1)),
        ("day first", date_as("D.M.Y")),
        ("month first", date_as("M/D/Y")),
    ];
    let binaries: [(&str, Vec<u8>); 4] = [
        ("UTF-16", format!("\u{feff}{SAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("xlsx", include_bytes!("fixtures/sample.xlsx").into()),
        ("Parquet", include_bytes!("fixtures/snappy.parquet").into()),
        ("Parquet with nanoseconds", include_bytes!("fixtures/zstd.parquet").into()),
    ];
    let schema = draft_sample(SAMPLE).unwrap().schema;
    assert_eq!(schema.columns().len(), 6);
    let clean = cells(SAMPLE, &schema).unwrap();
    for (name, bytes) in texts.into_iter().map(|(name, text)| (name, text.into_bytes())).chain(binaries) {
        assert_eq!(draft_sample(&bytes).expect(name).schema, schema, "{name}");
        assert_eq!(cells(&bytes, &schema).expect(name), clean, "{name}");
    }
}

#[test]
fn columns_match_by_name_and_row_order_says_nothing() {
    let schema = small_schema();
    let clean = cells("id,x,y\nAb,5,a\nc,,NA\n", &schema).unwrap();
    assert_eq!(cells(" Y ,notes,X,ID\nNA,\"two\nlines\",n/a,C\nA,,5.0, aB\n", &schema).unwrap(), clean);
    let mut rows: Vec<_> = clean.codes.chunks(2).collect();
    rows.sort();
    assert_eq!(rows, [[0, 3], [6, 1]]);
    assert!(clean.pseudonyms.is_sorted());
}

#[test]
fn a_file_without_a_header_keeps_its_first_row() {
    let text: String = (0..20).map(|row| format!("  {}.5   {} {}\n", row * 7, ["u", "v"][row % 2], row % 2)).collect();
    let schema = draft(&text).unwrap().schema;
    assert_eq!(schema.column_names(), ["column_1", "column_2", "column_3"]);
    assert_eq!(cells(&text, &schema).unwrap().pseudonyms.len(), 20);
    assert_refused(cells("1.5 u\n2.5 v\n3.5 u\n", &schema), &["no header", "too few columns"]);
}

#[test]
fn pseudonyms_depend_on_the_secret_and_without_ids_on_the_salt() {
    let of = |schema: &Schema, secret, salt| {
        let table = open("id,x,y\n1,5,a\n", &ReadOptions::default(), Some(schema)).unwrap();
        let (cells, _) =
            encode(&table, schema, &Pseudonyms::new(&[secret; 32], &[salt; 32]), OutOfRange::Refuse).unwrap();
        cells.read(0..1).unwrap().pseudonyms
    };
    let with_id = small_schema();
    let without = Schema::new(None, "y", with_id.columns().to_vec()).unwrap();
    assert_eq!(of(&with_id, 1, 1), of(&with_id, 1, 2));
    assert_ne!(of(&with_id, 1, 1), of(&with_id, 2, 1));
    assert_ne!(of(&without, 1, 1), of(&without, 1, 2));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_panics(text in "(id|x|y|day|[,;\t\n\n\r\" .:é(-]|[0-9]{1,4}|1e300|NA|total){0,60}") {
        let _ = cells(&text, &small_schema());
        let _ = draft(&text);
    }

    #[test]
    fn whole_numbers_get_their_own_code(value in 0u16..65535) {
        prop_assert_eq!(cells(format!("id,x\n1,{value}\n"), &small_schema()).unwrap().codes, [value + 1]);
    }
}

/// Uploads made by different releases must join and agree. The pseudonym comes from Python's BLAKE3.
#[test]
fn pseudonyms_and_codes_are_pinned() {
    let rows = cells("id,x,day,y\n007,12.4,2022-07-02,b\n", &small_schema()).unwrap();
    assert_eq!(u128::from_be_bytes(rows.pseudonyms[0]), 0xd4e0_e76b_e535_da37_b7b7_bb11_c367_0f1f);
    // The date is day 913 of 3653.
    assert_eq!(rows.codes, [13, 16380, 2]);
}

#[test]
fn pseudonyms_may_come_from_elsewhere_and_that_may_fail() {
    struct Lengths(bool);
    impl blindprop_table::PseudonymSource for Lengths {
        fn pseudonyms(&self, ids: &[String]) -> Result<Vec<[u8; 16]>, Box<dyn std::error::Error + Send + Sync>> {
            if self.0 { Ok(ids.iter().map(|id| [id.len() as u8; 16]).collect()) } else { Err("no answer".into()) }
        }
    }
    let schema = small_schema();
    let table = open("id,x\nabc,1\n007,2\n", &ReadOptions::default(), Some(&schema)).unwrap();
    let with = |source| encode(&table, &schema, &Pseudonyms::from_source(source, &[0; 32]), OutOfRange::Refuse);
    let rows = with(Lengths(true)).unwrap().0.read(0..2).unwrap();
    assert_eq!(rows, Rows { pseudonyms: vec![[1; 16], [3; 16]], codes: vec![3, 2] });
    assert_eq!(std::error::Error::source(&with(Lengths(false)).err().unwrap()).unwrap().to_string(), "no answer");
}
