//! Files whose rows are in time order.

use super::*;

#[test]
fn a_time_that_runs_through_the_file_is_no_input_unless_asked_for() {
    let times: [(&str, Cell); 6] = [
        ("taken", |i| format!("2024-03-01T10:{:02}:{:02}", i / 60, i % 60)),
        ("taken", |i| format!("2024-03-0{}", 9 - i / 100)),
        ("taken", |i| format!("{:02}:{:02}", 8 + i / 60, i % 60)),
        ("taken", |i| format!("{}.5", 1_700_000_000 + i)),
        ("time_s", |i| format!("{:.2}", i as f64 * 0.02)),
        ("timestamp", |i| (i / 10).to_string()),
    ];
    for (name, cell) in times {
        let (text, (column, said)) = (with_column(name, cell), drafted(name, cell));
        assert!(column.is_none() && said.contains("a time that runs through the file"), "{}: {said}", cell(0));
        let asked = SchemaOptions { numbers: names(&[name]), ..SchemaOptions::default() };
        let schema = draft_with(&[&text], &ReadOptions::default(), &asked).unwrap().schema;
        assert!(schema.find(name).is_some() && schema.is_in_time_order());
    }
    let ignored = SchemaOptions { ignore: names(&["time_s"]), ..SchemaOptions::default() };
    assert!(
        draft_with(&[&with_column("time_s", times[4].1)], &ReadOptions::default(), &ignored).unwrap().is_in_time_order
    );

    let others: [(&str, Cell); 3] = [
        ("age", |i| (20 + i / 5).to_string()),
        ("born", |i| format!("19{}-03-01", 30 + scattered(i, 60))),
        ("taken", |i| format!("{:02}:30", i % 24)),
    ];
    for (name, cell) in others {
        let schema = draft(with_column(name, cell)).unwrap().schema;
        assert!(schema.find(name).is_some() && !schema.is_in_time_order(), "{name}");
    }
}

#[test]
fn the_last_rows_of_a_job_are_whole_stretches_and_the_others_are_shuffled() {
    let text = generated("x,day,y", 1000, |i| format!("{i},2024-01-01,a"));
    let plain = small_schema().to_toml().replace("id = \"id\"\n", "").replace("version = 1", "version = 2");
    let schema = Schema::from_toml(&format!("in_time_order = true\n{plain}")).unwrap();
    assert_eq!(Schema::from_toml(&schema.to_toml()).unwrap(), schema);
    let stretches: Vec<u16> = cells(&text, &schema).unwrap().codes.chunks(3).map(|row| (row[0] - 1) / 20).collect();
    for edge in [800, 900] {
        assert!(stretches[edge..].iter().all(|held| !stretches[..edge].contains(held)));
    }
    assert!(stretches.windows(2).filter(|pair| pair[0] == pair[1]).count() < 100);

    assert!(!serde_json::to_string(&Schema::from_toml(&plain).unwrap()).unwrap().contains("in_time_order"));
    assert_refused(small_schema().in_time_order(), &["with an ID"]);
}
