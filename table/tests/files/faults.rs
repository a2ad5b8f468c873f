//! What is refused, and how the message places it.

use blindprop_table::{DateOrder, Decimal};

use super::*;

#[test]
fn faults_name_their_line_column_and_remedy() {
    let cases: &[(&[u8], &[&str])] = &[
        (b"", &["is empty"]),
        (b"id,x,y\n", &["no rows"]),
        (b"id,x,y\r\n1,2,a\r\n\r\n2,high,a\r\n3,low,b\r\n", &["line 4", "\"x\"", "\"high\" is not a number", "1 more"]),
        (
            b"id,x,y,note\n1,2,a,\"p\nq\"\n2,70000,a,\n",
            &["line 4", "outside the range 0 to 65534", "clamped or emptied"],
        ),
        (b"id,x,y\n1,2,c\n", &["line 2", "\"c\" is not one of \"a\", \"b\"", "other = true"]),
        (b"id,x,y\n1,2,a\n2,3\n3,4,a\n", &["line 3", "2 fields where the table has 3"]),
        (b"id,x,y\n1,2,a\n2,3,5,a\n3,4,a\n", &["line 3", "4 fields"]),
        (b"id,x,y\n1,2,\"a\n2,3,a\n", &["line 2", "quotation mark"]),
        (b"id,x,y,note\n1,2,a,\"p\n2,3,a,q\n3,3,a,r\"\n4,1,a,s\n", &["line 2", "quotation mark"]),
        (b"id,x,y\n1,2,a\n2,3,\xe9\n", &["line 3", "UTF-8"]),
        (b"id,x,y\n07,2,a\n8,3,a\n7.0,4,b\n", &["line 4", "also on line 2"]),
        (b"id,x,y\n1,2,a\n,3,a\n", &["line 3", "the ID is empty"]),
        (b"id,x,y\n1.23457E+11,2,a\n", &["line 2", "rounded the ID"]),
        (b"key,x,y\n1,2,a\n", &["the ID column \"id\""]),
        (b"id,x,X,y\n1,2,3,a\n", &["columns 2 and 3 are both named"]),
        (b"p,q\n1,2\n", &["include none of"]),
        (b"1,2,a\n5,3,b\n", &["no header"]),
        (b"id;x;y\n1;1.234;a\n", &["line 2", "1.234 or 1234", "the decimal one"]),
        (b"id,day,y\n1,01/02/2024,a\n", &["line 2", "which comes first"]),
        (b"id,day,y\n1,45123,a\n", &["line 2", "a number, not a date"]),
        (b"PAR1 and nothing else", &["damaged"]),
        (b"PK\x03\x04 and nothing else", &["damaged"]),
    ];
    for (bytes, parts) in cases {
        assert_refused(cells(bytes, &small_schema()), parts);
    }
}

#[test]
fn an_endless_row_is_refused() {
    assert_refused(cells(format!("id,x,y\n1,2,\"{}", "a".repeat(5 << 20)), &small_schema()), &["4 MiB"]);
}

#[test]
fn options_settle_ambiguity() {
    let options =
        ReadOptions { decimal: Some(Decimal::Comma), date_order: Some(DateOrder::DayFirst), ..Default::default() };
    let (rows, _) =
        cells_with("id;x;day\n1;1.234;01/02/2024\n", &small_schema(), &options, OutOfRange::Refuse).unwrap();
    assert_eq!(rows, cells("id,x,day\n1,1234,2024-02-01\n", &small_schema()).unwrap());
}

#[test]
fn numbers_out_of_range_change_only_on_request_and_are_counted() {
    for (choice, code) in [(OutOfRange::Clamp, u16::MAX), (OutOfRange::Empty, 0)] {
        let (rows, check) = cells_with("id,x\n1,70000\n", &small_schema(), &ReadOptions::default(), choice).unwrap();
        assert_eq!((rows.codes[0], check.columns[0].out_of_range), (code, 1));
    }
}

#[test]
fn ids_that_really_differ_stay_apart() {
    let ids = ["1", "1000", "1.10", "1.1", "10", "1e1", "0", "a01", "a1"];
    let text: String = ids.iter().map(|id| format!("{id},1\n")).collect();
    assert_eq!(cells(format!("id,x\n{text}"), &small_schema()).unwrap().pseudonyms.len(), ids.len());
}

#[test]
fn schemas_are_validated_in_toml_and_json() {
    let good = small_schema().to_toml();
    let cases = [
        ("version = 1", "version = 3", "upgrade"),
        ("[0, 65534]", "[5, 5]", "range must be"),
        ("[0, 65534]", "[0, inf]", "range must be"),
        ("range = [0", "rang = [0", "rang"),
        ("\"b\"", "\"a\"", "listed twice"),
        ("\"b\"", "\"\\u001b\"", "control character"),
        ("name = \"day\"", "name = \"X\"", "named twice"),
        ("label = \"y\"", "label = \"z\"", "not among the columns"),
        ("label = \"y\"", "label = \"day\"", "must be a category"),
    ];
    for (from, to, cause) in cases {
        assert_refused(Schema::from_toml(&good.replace(from, to)), &[cause]);
    }
    assert_eq!(Schema::from_toml(&good).unwrap(), small_schema());
    let json = serde_json::to_string(&small_schema()).unwrap();
    assert_eq!(serde_json::from_str::<Schema>(&json).unwrap(), small_schema());
    assert_refused(serde_json::from_str::<Schema>(&json.replace("\"b\"", "\"a\"")), &["listed twice"]);
}
