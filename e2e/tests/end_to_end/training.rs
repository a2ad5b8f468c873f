//! `blindprop-demo train`, run as its users run it.

use std::fs;
use std::path::Path;
use std::process::Output;

use serde_json::Value;

use crate::{assert_refused, database_url, demo_program, json_result, write_csv};

/// A small job: the encrypted ones dominate the suite's time.
const TINY: &str = "--hidden 3 --epochs 5 --batch 10 --holdout 0.1";

fn run(folder: &Path, arguments: &str) -> Output {
    let mut command = demo_program();
    command.current_dir(folder).args(["train", "--json"]).args(arguments.split_whitespace());
    if let Some(url) = database_url() {
        command.args(["--database-url", &url]);
    }
    command.output().unwrap()
}

#[track_caller]
fn train(folder: &Path, arguments: &str) -> Value {
    json_result(run(folder, arguments))
}

/// A folder with `data.csv`: a number with gaps, a category, and a label of three classes that follows the number.
fn with_data(rows: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_csv(folder.path(), "data.csv", "x,group,y", 0..rows, |row| {
        let x = if row % 11 == 5 { String::new() } else { format!("{}.5", row * 7 % 30) };
        format!("{x},{},{}", ["u", "v"][row % 2], ["low", "middle", "high"][row * 7 % 30 / 10])
    });
    folder
}

#[track_caller]
fn assert_encrypted_equals_clear(folder: &Path, arguments: &str) {
    let clear = train(folder, &format!("{arguments} --clear --out clear"));
    let encrypted = train(folder, &format!("{arguments} --out encrypted"));
    let model = |out: &str| fs::read(folder.join(out).join("model.onnx")).unwrap();
    assert!(model("encrypted") == model("clear"), "the models differ");
    for figure in ["loss", "accuracy", "rmse", "concordance", "horizons", "rows", "model_sha256"] {
        assert_eq!(encrypted[figure], clear[figure], "{figure}");
    }
    assert!(encrypted["pairings"].as_u64() > Some(0) && clear["pairings"] == 0);
}

#[test]
fn cells_with_relu_adam_and_two_hidden_layers() {
    let arguments = "data.csv --partition cells --hidden 3,2 --epochs 5 --batch 10 --seed 1";
    assert_encrypted_equals_clear(with_data(50).path(), arguments);
}

#[test]
fn columns_with_sigmoid_and_rmsprop() {
    let arguments = format!("data.csv --partition columns --activation sigmoid --optimizer rmsprop --seed 2 {TINY}");
    assert_encrypted_equals_clear(with_data(44).path(), &arguments);
}

#[test]
fn one_owner_with_tanh_sgd_and_regression() {
    let arguments = format!("data.csv --owners 1 --label x --activation tanh --optimizer sgd --seed 3 {TINY}");
    assert_encrypted_equals_clear(with_data(48).path(), &arguments);
}

#[test]
fn a_simulated_noise_is_that_of_the_dry_run() {
    let (folder, arguments) = (with_data(60), "data.csv --partition cells --epsilon 20 --hidden 2 --epochs 2 --seed 4");
    assert_encrypted_equals_clear(folder.path(), arguments);
    let again = run(folder.path(), &format!("{arguments} --out encrypted"));
    assert!(String::from_utf8_lossy(&again.stderr).contains("The noise is a simulation"));
    assert_eq!(json_result(again)["epsilon"], 20.0);
}

#[test]
fn survival_with_the_time_and_the_event_at_different_owners() {
    let folder = tempfile::tempdir().unwrap();
    write_csv(folder.path(), "data.csv", "x,days,status", 0..64, |row| {
        let status = if row == 7 { "" } else { ["dead", "dead", "alive"][row % 3] };
        format!("{}.5,{},{status}", row * 7 % 30, 900 - row * 7 % 30 * 25 + row % 5 * 30)
    });
    let arguments = "data.csv --event status --horizons 400,700 --hidden 2 --epochs 2 --holdout 0.4 --batch 10";
    assert_encrypted_equals_clear(folder.path(), &format!("{arguments} --partition columns"));
    let summary = train(folder.path(), &format!("{arguments} --clear"));
    assert!(summary["features"] == 1 && summary["rows"] == 63 && summary["event"]["values"][0] == "dead", "{summary}");
    assert!(summary["concordance"].is_f64() && summary["horizons"][1]["horizon"] == 700.0, "{summary}");
    let reversed = train(folder.path(), &format!("{arguments} --clear --event-value alive"));
    assert_ne!(reversed["model_sha256"], summary["model_sha256"]);
    assert_refused(run(folder.path(), "data.csv --event status --label status"), &["cannot be the label"]);
}

#[test]
fn rows_of_a_hundred_owners() {
    let arguments = "data.csv --owners 100 --partition rows --hidden 2 --epochs 2 --batch 10 --holdout 0";
    assert_encrypted_equals_clear(with_data(100).path(), arguments);
}

#[test]
fn files_join_by_id_and_a_repeat_finds_the_finished_job() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write_csv(folder, "a.csv", "id,x", 0..46, |row| format!("{row:04},{}", row * 7 % 30));
    write_csv(folder, "b.csv", "Y;ID", 3..48, |row| format!("{};{row}", row * 7 % 30 > 14));
    let arguments = format!("a.csv b.csv {TINY}");
    assert_encrypted_equals_clear(folder, &arguments);
    let again = run(folder, &format!("{arguments} --out encrypted"));
    assert!(again.status.success() && String::from_utf8_lossy(&again.stderr).contains("Resuming"));
}

#[test]
fn the_seed_shapes_the_model_and_the_dealing_does_not() {
    let folder = with_data(120);
    let hash = |arguments: &str| train(folder.path(), &format!("data.csv --clear {arguments}"))["model_sha256"].clone();
    let whole = hash("--owners 1");
    for partition in ["rows", "columns", "cells"] {
        for owners in [2, 7, 50] {
            assert_eq!(hash(&format!("--partition {partition} --owners {owners}")), whole, "{partition} {owners}");
        }
    }
    assert_ne!(hash("--owners 1 --seed 1"), whole);
}

#[test]
fn defaults_learn_the_bundled_data() {
    for (data, least) in [("iris", 0.94), ("breast-cancer", 0.96)] {
        let accuracy =
            |seed| train(Path::new("."), &format!("--data {data} --clear --seed {seed}"))["accuracy"].as_f64();
        let mean = (0..10).map(|seed| accuracy(seed).unwrap()).sum::<f64>() / 10.0;
        assert!(mean >= least, "{data}: {mean}");
    }
}

#[test]
fn bad_files_and_joins_give_one_error_and_store_nothing() {
    let folder = with_data(60);
    let folder = folder.path();
    let good = fs::read_to_string(folder.join("data.csv")).unwrap();
    fs::write(folder.join("ragged.csv"), format!("{good}1.5,u\n")).unwrap();
    assert_refused(run(folder, "ragged.csv --out out"), &["ragged.csv, line 62", "2 fields"]);

    write_csv(folder, "labels.csv", "id,x,y", 0..60, |row| format!("{row},{},{}", row * 7 % 30, row % 2));
    write_csv(folder, "strangers.csv", "id,z", 100..160, |row| format!("{row},{}", row % 9));
    assert_refused(
        run(folder, "labels.csv strangers.csv --label y --out out"),
        &["strangers.csv", "IDs probably differ"],
    );
    assert_refused(run(folder, "data.csv --epochs 1 --out out"), &["training steps"]);
    assert!(!folder.join("out").exists());

    write_csv(folder, "others.csv", "id,x,y", 0..60, |row| format!("{row},{},{}", row * 11 % 23, row / 30));
    assert_refused(run(folder, &format!("labels.csv others.csv {TINY}")), &["same ID seems to mean different rows"]);
}
