//! Commands that share a home folder, and what a rotation does to them.

use std::{fs, process::Command, sync::mpsc, thread};

use owner::Client;
use protocol::{JobState, secret_file};
use serde_json::json;

use super::{
    desk::Desk,
    fixture::{Pair, approve, schema},
    harness::{Consortium, eventually},
    queries::publish,
};
use crate::{PROGRAMS, assert_refused, json_result, write_csv};

/// A pair whose second owner works at `desk`.
fn pair_with(services: &Consortium, desk: &Desk) -> Pair {
    let pair = Pair::new(services);
    let south = desk.client();
    Pair { study: pair.north.create_study("at-a-desk", &schema(), &[south.fingerprint()]).unwrap(), south, ..pair }
}

#[test]
fn commands_at_once_take_turns() {
    let services = Consortium::with(&["--registrations-per-minute=100"], &[]);
    let desk = Desk::active(&services);
    let outputs = desk.run_at_once(&["rotate-key", "audit", "status"].repeat(4));
    outputs.into_iter().for_each(|output| drop(json_result(output)));
    let client = desk.client();
    let registered = client.trust_agent().look_up(&[client.fingerprint()]).unwrap();
    assert_eq!(registered.get(client.fingerprint()).unwrap().keys.successions.len(), 4);

    let study = client.create_study("twice", &schema(), &[]).unwrap();
    for (name, age) in [("a.csv", 20), ("b.csv", 40)] {
        write_csv(desk.0.path(), name, "patient,age", 0..30, |row| format!("p{row},{}", age + row));
    }
    let mut outputs = desk.run_at_once(&["upload twice a.csv", "upload twice b.csv"]);
    outputs.sort_by_key(|output| output.status.success());
    json_result(outputs.pop().unwrap());
    assert_refused(outputs.pop().unwrap(), &["is already in this study"]);
    assert_eq!(client.study(study.id).unwrap().uploads.len(), 1);
}

#[test]
fn approvals_and_running_clients_outlive_a_rotation() {
    let services = Consortium::with(&[], &["--max-jobs=0"]);
    let desk = Desk::active(&services);
    let pair = pair_with(&services, &desk);
    let [queued, waiting, foreign] = [(); 3].map(|()| pair.propose());
    pair.approve(&queued);
    approve(&pair.south, &waiting).unwrap();
    approve(&Client::new(pair.south.identity().clone(), services.endpoints()).unwrap(), &foreign).unwrap();
    approve(&pair.north, &foreign).unwrap();
    let (watcher, (watching, has_begun)) = (desk.client(), mpsc::channel());
    let watch = thread::spawn(move || watcher.wait(queued.id, &mut |_| _ = watching.send(())));
    has_begun.recv().unwrap();

    let rotation = json_result(desk.run("rotate-key"));
    assert_eq!(rotation["carried_over"], json!([queued.id, waiting.id]));
    assert_eq!(rotation["to_approve_again"], json!([foreign.id]));
    services.cloud.restart(&["--max-jobs=3"]);
    assert_eq!(approve(&pair.north, &waiting).unwrap().awaiting, []);
    let status = eventually("the job waits again", || {
        Some(pair.north.status(foreign.id).unwrap()).filter(|status| status.state == JobState::Proposed)
    });
    assert_eq!(status.awaiting, [pair.south.fingerprint()]);
    assert_eq!(watch.join().unwrap().unwrap().state, JobState::Finished);
    pair.finish(&waiting);

    // The cloud still takes the old key's token, and it is the trust agent that refuses the query's signature.
    let target = pair.south.target(&publish(&pair.south, None, 10)).unwrap();
    let before = pair.south.query(&target, &[1, 2]).unwrap().replies;
    desk.home().rotate_key().unwrap();
    assert_eq!(pair.south.query(&target, &[1, 2]).unwrap().replies, before);

    services.cloud.kill();
    let rotation = desk.home().rotate_key().unwrap();
    assert!(rotation.unchecked.is_some() && desk.client().standing().is_ok());
}

#[test]
#[ignore = "needs faketime"]
fn a_wrong_clock_is_not_taken_for_an_unfinished_rotation() {
    let services = Consortium::start();
    let desk = Desk::active(&services);
    let key = json_result(desk.run("rotate-key"))["public_key"].clone();
    for offset in ["+200s", "-200s"] {
        assert_refused(desk.command(&["faketime", "-f", offset], "rotate-key").output().unwrap(), &["clock"]);
        assert_eq!(json_result(desk.run("public-key"))["public_key"], key);
    }
}

#[test]
fn a_killed_command_leaves_no_copy_of_a_key() {
    let desk = Desk::empty();
    if cfg!(target_os = "linux") {
        // With this limit a signal kills the program as it writes the key.
        let limited = ["sh", "-c", "ulimit -c 0; ulimit -f 0; exec \"$@\"", "sh"];
        assert_eq!(desk.command(&limited, "public-key").output().unwrap().status.code(), None);
        assert_eq!(secret_file::staged_in(desk.0.path()).count(), 0);
    }
    json_result(desk.run("public-key"));
    let [copy, other] = [".tmpAbc123", ".tmpDef456"].map(|name| desk.0.path().join(name));
    fs::copy(desk.home().key_path().unwrap(), &copy).unwrap();
    fs::write(&other, "a budget that is being written").unwrap();
    json_result(desk.run("public-key"));
    assert!(!copy.exists() && other.exists());
}

#[test]
fn ctrl_c_deletes_the_keys_of_a_demo() {
    let (scratch, iris) = (Desk::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/../demo/data/iris.csv"));
    let mut command = Command::new(PROGRAMS);
    command.args(["blindprop-demo", "--quiet", "elm", iris, "--label=species", "--folds=20"]);
    let mut demo = command.env("TMPDIR", scratch.0.path()).spawn().unwrap();
    let keys = || Command::new("find").arg(scratch.0.path()).args(["-name", "*.key"]).output().unwrap().stdout;
    eventually("the demo has a key", || (!keys().is_empty() || demo.try_wait().unwrap().is_some()).then_some(()));
    Command::new("sh").arg("-c").arg(format!("kill -INT {}", demo.id())).status().unwrap();
    assert_eq!((demo.wait().unwrap().code(), keys()), (Some(130), Vec::new()));
}
