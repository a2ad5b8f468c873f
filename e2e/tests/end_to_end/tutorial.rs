//! Runs the commands of `docs/tutorial.md` in a shell.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::PROGRAMS;

/// Stops the services at the end, and answers `y` for the reader.
const PROLOGUE: &str = "set -eu\ntrap 'kill %1 %2; wait %1 %2 || true' EXIT\nexec < <(yes)\n";
/// The time that a reader takes between starting the services and using them.
const PAUSE: &str = "for port in 7700 7701; do
    for try in {1..300}; do (: > /dev/tcp/127.0.0.1/$port) 2> /dev/null && break; sleep 0.1; done
done\n";

#[test]
fn the_tutorial_leads_from_files_to_predictions() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for name in ["north.csv", "south.csv", "west.csv", "new-patients.csv"] {
        fs::copy(docs.join("example").join(name), folder.join(name)).unwrap();
    }
    for program in ["blindprop", "blindprop-cloud", "blindprop-trust-agent"] {
        fs::write(folder.join(program), format!("#!/bin/sh\nexec \"$PROGRAMS\" {program} \"$@\"\n")).unwrap();
        fs::set_permissions(folder.join(program), PermissionsExt::from_mode(0o755)).unwrap();
    }

    let text = fs::read_to_string(docs.join("tutorial.md")).unwrap();
    let mut blocks: Vec<&str> = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    blocks.insert(1, PAUSE);
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [trust_agent, cloud] = listeners.map(|listener| listener.local_addr().unwrap().port().to_string());
    let script =
        blocks.concat().replace("7700", "AGENT_PORT").replace("7701", &cloud).replace("AGENT_PORT", &trust_agent);

    let log = File::create(folder.join("log")).unwrap();
    let status = Command::new("bash")
        .args(["-c", &format!("{PROLOGUE}{script}")])
        .current_dir(folder)
        .env("PROGRAMS", PROGRAMS)
        .env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()))
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .status();
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let log = read("log");
    println!("{log}");
    assert!(status.unwrap().success());
    let expected = [
        "is waiting for the approval of",
        "this one and 2 more like it",
        "Differential privacy: epsilon 2",
        "Differential privacy: epsilon 8",
        "Differential privacy: epsilon 4",
        "With a job's default noise",
        "Scores on 145 rows",
        "patient_id,prediction,probability_benign,probability_malignant\nN21137,",
        "You have left study",
    ];
    for text in expected {
        assert!(log.contains(text), "{text}");
    }
    assert!(read("ethics.html").contains("malignant from benign"));
    assert!(read("cohort/cohort.csv").contains("South Hospital"));
    assert!(read("result/report.html").contains("South Hospital"));
    assert!(folder.join("validation/evaluation.html").exists());

    // The noise is random, so the bound leaves room: 60 dry runs with it gave 0.985 to 0.999.
    let scores = read("west-scores.txt");
    let auc: f64 = scores.split_whitespace().skip_while(|word| *word != "AUC").nth(1).unwrap().parse().unwrap();
    assert!(auc > 0.9, "{scores}");
}
