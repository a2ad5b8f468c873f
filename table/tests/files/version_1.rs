//! Uploads depend on how a schema of version 1 encodes. The expected cells were written by release 0.2.0.

use super::*;

#[test]
fn version_1_encodes_as_in_its_release() {
    let with_id = include_str!("fixtures/version-1.toml");
    let mut written = String::new();
    for text in [with_id, &with_id.replace("id = \"id\"\n", "")] {
        let schema = Schema::from_toml(text).unwrap();
        assert_eq!(schema.to_toml(), text);
        let rows = cells(include_str!("fixtures/version-1.csv"), &schema).unwrap();
        for (pseudonym, codes) in rows.pseudonyms.iter().zip(rows.codes.chunks(schema.columns().len())) {
            written += &format!("{:032x} {codes:?}\n", u128::from_be_bytes(*pseudonym));
        }
    }
    assert_eq!(written, include_str!("fixtures/version-1.cells"));
}

#[test]
fn version_1_cannot_say_what_version_2_added() {
    let text = small_schema().to_toml().replace("65534]", "65534], missing = [-999]");
    assert_refused(Schema::from_toml(&text), &["write version = 2"]);
}
