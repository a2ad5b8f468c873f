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
    for name in ["clinic.csv", "lab.csv", "new-patients.csv"] {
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
    let log = fs::read_to_string(folder.join("log")).unwrap();
    println!("{log}");
    assert!(status.unwrap().success());
    let expected = [
        "is waiting for the approval of",
        "this one and 2 more like it",
        "SHARED IDS",
        "Differential privacy: epsilon 8",
        "unbounded towards North Clinic",
        "The uploads join into 160 rows.",
        "(City Lab)  154",
        "patient_id,prediction,probability_no,probability_yes\n009101,no,",
        "\n009102,yes,",
        "Destroyed upload",
    ];
    for text in expected {
        assert!(log.contains(text), "{text}");
    }
    assert!(fs::read_to_string(folder.join("ethics.html")).unwrap().contains("at risk of relapse"));
    assert!(fs::read_to_string(folder.join("result/report.html")).unwrap().contains("City Lab"));
}
