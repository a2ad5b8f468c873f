//! Split agents, through the commands and the real cloud.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use elm::wire::{Claim, Letter, Query};
use elm::{Cloud, Window};
use owner::Client;
use owner::agents::RemoteCloud;
use protocol::{Digest, Identity, Kind};
use serde_json::Value;

use crate::commands::{SCHEMA, Site};
use crate::{PROGRAMS, assert_refused, database_url, demo_program, json_result, write_csv};

const WINDOW: Window = Window { row: 0, column: 0, inputs: 2, units: 3 };

/// A chessboard of four squares, which no straight line separates.
pub fn write_board(folder: &Path, name: &str, rows: std::ops::Range<usize>) {
    write_csv(folder, name, "id,x,y,square", rows, |row| {
        let [x, y] = [row % 10, row / 10 % 10].map(|step| step + if step < 5 { 0 } else { 4 });
        format!("p{row},{x},{y},{}", if (x < 5) == (y < 5) { "=dark" } else { "light" })
    });
}

fn lines(site: &Site, owner: &str, arguments: &str) -> Vec<Value> {
    let output = site.run(owner, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

fn client(site: &Site, owner: &str) -> Client {
    let identity = Identity::load(&site.folder.path().join(owner).join("identity.key")).unwrap();
    Client::new(identity, site.endpoints.clone()).unwrap()
}

#[test]
fn an_agent_goes_from_a_file_to_decisions_in_both_arrangements() {
    let site = Site::new(SCHEMA);
    let folder = site.folder.path();
    write_board(folder, "board.csv", 0..300);
    write_board(folder, "new.csv", 3..8);
    let trained = site.ask("a", "elm train board.csv --hidden 40 --out x");
    assert_eq!([&trained["accuracy"], &trained["classes"][1]["recall"]], [1.0, 1.0]);
    assert_refused(site.run("a", "elm train board.csv --out x"), &["x exists"]);
    assert!(site.text("a", "elm show --agent x").contains("  x      a number\n  y      a number\n"));
    let local = lines(&site, "nobody", "elm classify --agent x --local new.csv");
    assert_eq!([&local[1]["id"], &local[1]["prediction"], &local[2]["prediction"]], ["p4", "=dark", "light"]);

    site.ask("a", "elm pads --agent x --count 12");
    let backup = fs::read(folder.join("x.pads")).unwrap();
    for left in [7, 2, 0] {
        fs::write(folder.join("x.pads"), &backup).unwrap();
        assert_eq!(lines(&site, "a", "elm classify --agent x new.csv"), local);
        assert_eq!(site.ask("a", "elm show --agent x")["pads"], left);
    }
    let mut command = Command::new(PROGRAMS);
    command.current_dir(folder).args("blindprop --home a elm classify --agent x new.csv".split(' '));
    let csv = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(csv.starts_with("id,prediction,score_=dark,score_light\np3,'=dark,"), "{csv}");

    // A collector needs no home, and another owner cannot fetch the answers even with the agent's file.
    site.ask("a", "elm collector --agent x --out c");
    site.ask("a", "elm pads --agent x --count 3");
    site.ask("a", "elm pads --agent x --count 7 --collector c");
    assert_eq!(site.ask("a", "elm show --agent x")["pads"], 3);
    (0..2).for_each(|_| assert_eq!(site.ask("nobody", "elm send --collector c new.csv")["rows"], 5));
    assert!(lines(&site, "b", "elm receive --agent x").is_empty());
    let mut received = lines(&site, "a", "elm receive --agent x");
    for (row, left) in received.iter_mut().zip([4, 3, 2, 1, 0].repeat(2)) {
        let [time, collector, letter, rows_left] = ["sent_at", "collector", "letter", "rows_left"]
            .map(|field| row.as_object_mut().unwrap().remove(field).unwrap());
        assert!(time.is_string() && collector == "c" && rows_left == left);
        if left == 0 {
            assert_eq!(site.ask("a", &format!("elm acknowledge --agent x {}", letter.as_str().unwrap()))["removed"], 1);
        }
    }
    assert_eq!(received, [&local[..], &local[..]].concat());
    assert!(lines(&site, "a", "elm receive --agent x").is_empty());

    write_csv(folder, "narrow.csv", "id,x", 0..3, |row| format!("{row},1"));
    assert_refused(site.run("a", "elm classify --agent x narrow.csv"), &["lacks 1 of the agent's 2 columns"]);
    assert_refused(site.run("a", "elm classify --agent c new.csv"), &["no Blindprop agent file"]);
    fs::write(folder.join("cut"), &fs::read(folder.join("x")).unwrap()[..200]).unwrap();
    assert_refused(site.run("a", "elm classify --agent cut new.csv"), &["cut: this agent file is damaged"]);
    site.ask("a", "elm train board.csv --hidden 40 --redundancy 300 --matrix 16000 --out large");
    assert_refused(site.run("a", "elm classify --agent large new.csv"), &["outside the 10000 by 10000 matrix"]);
}

#[test]
fn the_cloud_counts_pads_and_keeps_letters_for_their_recipient() {
    let site = Site::new(SCHEMA);
    let (a, b) = (client(&site, "a"), client(&site, "b"));
    let (cloud, other) = (RemoteCloud::new(&a).unwrap(), RemoteCloud::new(&b).unwrap());
    let (book, mailbox, two) = (Digest([1; 32]), Digest([2; 32]), Claim { below: u32::MAX, count: 2 });

    assert_eq!(cloud.claim(book, two).unwrap().count, 0);
    cloud.open_book(book, 50).unwrap();
    assert_eq!(cloud.claim(book, Claim { below: 42, count: 2 }).unwrap().serials(), 40..42);
    other.open_book(book, 50).unwrap();
    let serials: Vec<u32> = std::thread::scope(|scope| {
        let claims = [&cloud, &cloud, &other, &other].map(|cloud| {
            scope.spawn(move || Vec::from_iter((0..6).flat_map(|_| cloud.claim(book, two).unwrap().serials())))
        });
        claims.into_iter().flat_map(|claims| claims.join().unwrap()).collect()
    });
    assert_eq!((serials.len(), BTreeSet::from_iter(serials)), (40, (0..40).collect()));

    let query = Query { window: WINDOW, gain: None, values: vec![1, 2] }.to_bytes();
    let letter = |id: u8| Letter { id: Digest([id; 32]), note: b"note", body: &query }.to_bytes();
    [9, 3, 9].into_iter().for_each(|id| assert_eq!(other.post(a.fingerprint(), mailbox, &letter(id)).unwrap(), None));
    for id in [Digest([9; 32]), Digest([3; 32])] {
        assert!(!other.discard(mailbox, id).unwrap());
        let waiting = Letter { id, note: b"note", body: &cloud.multiply(&query).unwrap() }.to_bytes();
        assert_eq!(cloud.fetch(mailbox, 0).unwrap().unwrap().letter, waiting);
        cloud.discard(mailbox, id).unwrap();
    }
    assert_eq!(cloud.fetch(mailbox, 0).unwrap(), None);

    let kind = |error| if let elm::Error::Api(error) = error { error.kind() } else { None };
    let narrow = Query { window: WINDOW, gain: None, values: vec![1] }.to_bytes();
    assert_eq!(kind(cloud.multiply(&narrow).unwrap_err()), Some(Kind::Malformed));
}

#[test]
fn the_demo_classifies_through_the_cloud_under_either_protocol() {
    let folder = tempfile::tempdir().unwrap();
    write_board(folder.path(), "board.csv", 0..200);
    for (flags, held_out) in [("--holdout 0.25", 50), ("--folds 3 --protocol reveal-shuffled-values --keys 2,2,2", 200)]
    {
        let mut command = demo_program();
        command.current_dir(&folder).args("elm board.csv --hidden 40 --label square --seed 3 --json".split(' '));
        command.args(flags.split(' ')).args(database_url().map(|url| format!("--database-url={url}")));
        let results = json_result(command.output().unwrap());
        assert!(results["held_out"] == held_out && results["accuracy"].as_f64() > Some(0.97), "{results}");
    }
}
