//! A schema is public, so a draft lists nothing that points to a person.

use blindprop_table::personal_values;

use super::*;

const SURNAMES: [&str; 10] =
    ["Haddad", "Lindqvist", "Mbeki", "Fontaine", "Dvorak", "Horvat", "Popescu", "Ueda", "Quinn", "Farouk"];

#[test]
fn values_that_point_to_people_are_not_listed_however_often_they_repeat() {
    let cases: [(&str, Cell); 14] = [
        ("x", |who| format!("p{who}@clinic.example")),
        ("x", |who| format!("{} {}", ["Zuri", "Anouk"][who % 2], SURNAMES[who])),
        ("x", |who| format!("Dr. {}", SURNAMES[who])),
        ("x", |who| format!("{} {} Crescent", who + 3, SURNAMES[who])),
        ("x", |who| format!("{}straße {}", SURNAMES[who], who + 1)),
        ("x", |who| format!("+44 7700 90{}", 1234 + who * 371)),
        ("x", |who| format!("P{who:03}")),
        ("x", |who| blake3::hash(&[who as u8]).to_hex()[..8].into()),
        ("x", |who| format!("**** **** {}", 1234 + who * 371)),
        ("x", |who| format!("SW{who} {who}AB")),
        ("surgeon", |who| SURNAMES[who % 3].to_lowercase()),
        ("lastName", |who| SURNAMES[who].into()),
        ("Kundennummer", |who| format!("k{}", SURNAMES[who])),
        ("account", |who| (4_100_200_300 + who * 7919).to_string()),
    ];
    for (name, value) in cases {
        let (column, said) = drafted(name, |row| value(scattered(row, 10)));
        assert_eq!(column, None, "{}", value(0));
        assert!(said.contains(name), "{said}");
    }
}

#[test]
fn ordinary_categories_are_listed() {
    let cases: [(&str, &[&str]); 6] = [
        ("x", &["Life Sciences", "Human Resources", "Laboratory Technician", "Sales Executive"]),
        ("x", &["$0-$24,999", "$25,000-$49,999", "$50,000+"]),
        ("x", &["A121", "A122", "A123", "A124"]),
        ("home_owner", &["MORTGAGE", "OWN", "RENT"]),
        ("phone", &["cell", "landline"]),
        ("hospital_name", &["John Radcliffe Hospital", "St Mary"]),
    ];
    for (name, values) in cases {
        let (column, said) = drafted(name, |row| values[scattered(row, values.len())].into());
        assert_eq!(column.expect(&said).kind.categories().len(), values.len());
    }
}

#[test]
fn a_value_needs_five_people_and_not_five_rows() {
    let job = |person: usize| if person < 2 { "astronaut" } else { ["clerk", "baker"][person % 2] };
    let text = generated("patient_id,job,y", 300, |i| format!("{},{},{}", i / 6, job(i / 6), scattered(i, 2)));
    let proposal = draft(text).unwrap();
    assert_eq!(proposal.schema.inputs()[0].kind.categories(), ["baker", "clerk", "other"]);
    assert_eq!(proposal.schema.key().rows_per_person, 6);
    assert!(said(&proposal).contains("IDs repeat") && said(&proposal).contains("several columns"));
}

#[test]
fn a_written_schema_is_searched_for_people_and_hidden_text() {
    let with = |name: &str, values: &str| {
        let columns =
            format!("{{ name = '{name}', type = 'category', values = {values} }}, {{ name = 'y', type = 'boolean' }}");
        Schema::from_toml(&format!("version = 1\nlabel = 'y'\ncolumns = [{columns}]")).unwrap()
    };
    assert_eq!(personal_values(&with("patient_id", "['a1', 'a2']")), [("patient_id", "a1")]);
    assert_eq!(personal_values(&with("x", "['none', 'a@b.example']")), [("x", "a@b.example")]);
    assert_eq!(personal_values(&with("stage", "['I', 'II']")), []);
    let reversed = with("x", "['a', \"b\\u202e\"]");
    assert_refused(reversed.check_visible(), &["hidden character"]);
    assert!(reversed.to_toml().is_ascii() && Schema::from_toml(&reversed.to_toml()).unwrap() == reversed);
}

#[test]
fn the_row_count_does_not_show_that_a_persons_cells_are_empty() {
    let schema = Schema::new(None, "y", small_schema().columns().to_vec()).unwrap().in_latest_version().unwrap();
    assert_eq!(cells("x,day,note\n1,,\nNA,NA,\n,,seen\n2,,\n", &schema).unwrap().pseudonyms.len(), 4);
}
