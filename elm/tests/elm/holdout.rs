//! The reported scores are those that the device will see.

use blindprop_elm::Scores;

use super::*;

/// Between -1 and 1, in no pattern.
fn noise(row: usize, column: usize) -> f64 {
    let hash = blake3::hash(&[row, column].map(|number| (number as u64).to_le_bytes()).concat());
    f64::from(hash.as_bytes()[0]) / 127.5 - 1.0
}

fn examples(
    header: &str,
    rows: std::ops::Range<usize>,
    options: &SchemaOptions,
    row: impl Fn(usize) -> String,
) -> Examples {
    let (folder, text) =
        (tempfile::tempdir().unwrap(), rows.fold(format!("{header}\n"), |text, at| text + &row(at) + "\n"));
    Examples::read(&[table(folder.path(), &text)], options).unwrap()
}

fn scores(agent: &Agent, examples: &Examples, rows: &[usize]) -> Scores {
    examples.scores(rows, &examples.decisions(rows, |rows| agent.classify_locally(rows)).unwrap())
}

fn trained(examples: &Examples, settings: Settings) -> (Agent, Scores) {
    let (training, held_out) = examples.split(&examples.shuffled(0), 0, 0.2);
    let agent = train(examples, &training, &Settings { seed: Some(1), ..settings }).unwrap();
    let scores = scores(&agent, examples, &held_out);
    (agent, scores)
}

#[test]
fn an_agent_does_not_learn_the_clock() {
    // Each activity is one stretch, and the next month has them in another order.
    let row = |row: usize| {
        let class = (row / 400 + row / 1200) % 3;
        let (month, seconds) = (1 + row / 1200, row % 1200);
        format!(
            "2026-0{month}-01 10:{:02}:{:02},{:.3},{:.3},c{class}",
            seconds / 60,
            seconds % 60,
            class as f64 + noise(row, 0),
            noise(row, 1)
        )
    };
    let [this, next] =
        [0..1200, 1200..2400].map(|rows| examples("when,a,b,activity", rows, &SchemaOptions::default(), row));
    assert_eq!(this.columns.schema().column_names(), ["a", "b", "activity"]);
    let (agent, reported) = trained(&this, Settings::new(40));
    assert_eq!(Vec::from_iter(reported.0.iter().map(|class| class.rows)), [80; 3]);
    let [reported, seen] = [reported, scores(&agent, &next, &next.shuffled(0))].map(|all| all.accuracy().unwrap());
    // The best rule is right two times in three.
    assert!((reported - 2.0 / 3.0).abs() < 0.08 && (seen - 2.0 / 3.0).abs() < 0.05, "{reported} and {seen}");

    let asked = SchemaOptions { numbers: vec!["when".into()], ..SchemaOptions::default() };
    assert_eq!(examples("when,a,b,activity", 0..1200, &asked, row).columns.width(), 3);
}

#[test]
fn whole_stretches_are_held_out_even_without_a_column_of_times() {
    // The readings tell the stretch, and nothing of its class.
    let row = |row: usize| {
        let readings = (0..4).map(|column| format!("{:.3},", noise(row / 30, column) + 0.02 * noise(row, column + 9)));
        format!("{}c{}", readings.collect::<String>(), row / 30 % 2)
    };
    let mut examples = examples("a,b,c,d,state", 0..3090, &SchemaOptions::default(), row);
    let (training, held_out) = examples.split(&examples.shuffled(0), 0, 0.2);
    assert!(held_out.len() == 600 && held_out.iter().all(|held| training.iter().all(|row| row / 30 != held / 30)));
    let mut folds: Vec<usize> =
        (0..7).flat_map(|fold| examples.split(&examples.shuffled(0), fold, 1.0 / 7.0).1).collect();
    folds.sort_unstable();
    assert_eq!(folds, Vec::from_iter(0..3090));

    let honest = trained(&examples, Settings::new(100)).1.accuracy().unwrap();
    examples.is_in_time_order = false;
    let flattering = trained(&examples, Settings::new(100)).1.accuracy().unwrap();
    // Guessing the classes of 20 stretches gives 0.5, with a standard deviation of 0.11.
    assert!(honest < 0.75 && flattering > 0.95, "{honest} and {flattering}");
}

#[test]
fn a_rare_class_shows_in_its_recall_and_can_be_weighted_up() {
    let row = |row: usize| match row % 25 {
        0 => format!("{:.3},{:.3},fall", 0.9 + 0.15 * noise(row, 0), noise(row, 1)),
        _ => format!("{:.3},{:.3},walk", noise(row, 0), noise(row, 1)),
    };
    let examples = examples("a,b,state", 0..2500, &SchemaOptions::default(), row);
    let [plain, balanced] =
        [false, true].map(|balance_classes| trained(&examples, Settings { balance_classes, ..Settings::new(30) }).1);
    assert!(plain.accuracy() > Some(0.94) && plain.0[0].class == "fall" && plain.0[0].recall < Some(0.5), "{plain:?}");
    assert!(balanced.0[0].recall > Some(0.9) && balanced.0[1].recall > Some(0.75), "{balanced:?}");
    assert_eq!(balanced.0[0].false_alarms, balanced.0[1].rows - balanced.0[1].found);
}
