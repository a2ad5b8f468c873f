//! Split agents on devices and collectors that are no owners: credentials, streams, letters and retraining.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Command, Output, Stdio},
};

use elm::{
    Cloud, Connection, Window,
    enrolment::{CREDENTIALS_PATH, Enrolment, Holder},
    wire::{Claim, Letter, Query},
};
use owner::{Client, Home, agents::RemoteCloud};
use protocol::{Blob, Digest, Identity, Kind, Signed, Standing};
use serde_json::Value;
use service::sql;
use tempfile::TempDir;

use super::harness::{Consortium, eventually, refused};
use crate::{PROGRAMS, agents::write_board, assert_refused, json_result};

const WINDOW: Window = Window { row: 0, column: 0, inputs: 1, units: 2 };
const MAILBOX: Digest = Digest([1; 32]);

/// An owner with the agent `x` and its pads, the credential `phone`, and the collector `hub` with its pads.
pub struct Fleet {
    pub services: Consortium,
    folder: TempDir,
}

/// A command that runs, whose lines are JSON.
pub struct Running {
    pub child: Child,
    lines: BufReader<ChildStdout>,
}

impl Fleet {
    pub fn new() -> Self {
        let fleet = Self { services: Consortium::start(), folder: TempDir::new().unwrap() };
        let Consortium { cloud, trust_agent } = &fleet.services;
        fleet.own(&format!(
            "register --organisation O --contact c --trust-agent {} --cloud {}",
            trust_agent.url(""),
            cloud.url("")
        ));
        fleet.services.set_standing(&Home::new(Some(fleet.path("owner"))).client().unwrap(), Standing::Active);
        write_board(fleet.folder.path(), "board.csv", 0..200);
        write_board(fleet.folder.path(), "new.csv", 3..8);
        fleet.own("elm train board.csv --hidden 40 --out x");
        fleet.own("elm issue --agent x --name phone --out phone");
        fleet.own("elm collector --agent x --out hub");
        fleet.own("elm pads --agent x --count 2000");
        fleet.own("elm pads --agent x --count 2000 --collector hub");
        fleet
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, home: &str, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAMS);
        command.current_dir(&self.folder).args(["blindprop", "--json", "--home", home]).args(arguments.split(' '));
        command
    }

    #[track_caller]
    pub fn own(&self, arguments: &str) -> Value {
        json_result(self.command("owner", arguments).output().unwrap())
    }

    /// Runs on a machine that has no owner's key.
    pub fn run(&self, arguments: &str) -> Output {
        self.command("nobody", arguments).output().unwrap()
    }

    pub fn start(&self, arguments: &str) -> Running {
        let mut command = self.command("nobody", arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Running { lines: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn letters(&self) -> usize {
        self.services.cloud.count(sql!("SELECT COUNT(*) FROM letters"))
    }

    /// One field of each line of a file.
    pub fn column(&self, file: &str, field: &str) -> Vec<Value> {
        let lines = fs::read_to_string(self.path(file)).unwrap();
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[field].clone()).collect()
    }
}

impl Running {
    pub fn write(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// The next whole line, if there is one.
    pub fn read(&mut self) -> Option<Value> {
        let mut line = String::new();
        self.lines.read_line(&mut line).unwrap();
        line.ends_with('\n').then(|| serde_json::from_str(&line).unwrap())
    }

    pub fn ask(&mut self, line: &str) -> Value {
        self.write(line);
        self.read().expect("the line has an answer")
    }

    /// Ends its input, and returns whether it succeeded and what it said.
    fn finish(&mut self) -> (bool, String) {
        self.child.stdin.take();
        let said = std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap();
        (self.child.wait().unwrap().success(), said)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// A credential of `owner` for one window and one mailbox, with its terms.
pub fn enrolled(owner: &Client, holder: Holder) -> (Identity, Signed<Enrolment>) {
    let (key, name, windows) = (Identity::generate(), Blob(Vec::new()), vec![WINDOW]);
    let terms = Enrolment {
        owner: owner.fingerprint(),
        holder,
        name,
        issued_at: 0,
        mailbox: MAILBOX,
        windows,
        earlier: vec![],
        watched: vec![],
    };
    let terms = Signed::new(&key, terms);
    owner.cloud().unwrap().put::<()>(&format!("{CREDENTIALS_PATH}/{}", key.fingerprint()), &terms).unwrap();
    (key, terms)
}

#[track_caller]
fn assert_said(output: &Output, words: &str) {
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains(words), "{said}");
}

#[test]
fn a_credential_serves_one_agent_and_one_task_until_it_is_revoked() {
    let services = Consortium::with(&[], &["--standing-seconds=0"]);
    let (owner, stranger) = (services.owner("Home"), services.owner("Stranger"));
    let [(device_key, terms), (hub_key, _)] =
        [Holder::Device, Holder::Collector].map(|holder| enrolled(&owner, holder));
    let [device, hub] = [&device_key, &hub_key].map(|key| Connection::new(services.cloud.called_by(key)));
    let query = |window| Query { window, gain: None, values: vec![1] }.to_bytes();
    let letter = |id, window| Letter { id: Digest([id; 32]), note: &[], body: &query(window) }.to_bytes();
    let (me, elsewhere, other_window) = (owner.fingerprint(), Digest([2; 32]), Window { row: 1, ..WINDOW });
    let kind = |result: elm::Result<()>| if let Err(elm::Error::Api(error)) = result { error.kind() } else { None };

    let forbidden = [
        device.multiply(&query(other_window)).map(drop),
        device.post(me, MAILBOX, &letter(1, WINDOW)).map(drop),
        device.fetch(elsewhere, 0).map(drop),
        device.discard(elsewhere, MAILBOX).map(drop),
        device.survey(MAILBOX, vec![elsewhere]).map(drop),
        device.open_book(MAILBOX, 1),
        hub.multiply(&query(WINDOW)).map(drop),
        hub.post(me, MAILBOX, &letter(1, other_window)).map(drop),
        hub.post(me, elsewhere, &letter(1, WINDOW)).map(drop),
        hub.post(stranger.fingerprint(), MAILBOX, &letter(1, WINDOW)).map(drop),
        hub.fetch(MAILBOX, 0).map(drop),
        hub.discard(MAILBOX, MAILBOX).map(drop),
    ];
    assert_eq!(forbidden.map(kind), [Some(Kind::Forbidden); 12]);
    let strangers = RemoteCloud::new(&stranger).unwrap();
    strangers.open_book(elsewhere, 5).unwrap();
    strangers.post(me, elsewhere, &letter(2, WINDOW)).unwrap();
    assert_eq!(device.claim(elsewhere, Claim { below: 5, count: 1 }).unwrap().count, 0);
    assert_eq!(device.survey(MAILBOX, Vec::new()).unwrap().elsewhere, []);

    // A letter whose receipt was lost comes again after its delivery, and is known.
    hub.post(me, MAILBOX, &letter(1, WINDOW)).unwrap();
    assert!(device.discard(MAILBOX, Digest([1; 32])).unwrap());
    hub.post(me, MAILBOX, &letter(1, WINDOW)).unwrap();
    assert_eq!(device.fetch(MAILBOX, 0).unwrap(), None);

    let path = format!("{CREDENTIALS_PATH}/{}", device_key.fingerprint());
    refused(Kind::NotFound, stranger.cloud().unwrap().delete(&path));
    refused(Kind::Forbidden, stranger.cloud().unwrap().put::<()>(&path, &terms));
    refused(
        Kind::BadSignature,
        owner.cloud().unwrap().put::<()>(&format!("{CREDENTIALS_PATH}/{}", stranger.fingerprint()), &terms),
    );
    device.multiply(&query(WINDOW)).unwrap();
    owner.cloud().unwrap().delete(&path).unwrap();
    owner.cloud().unwrap().put::<()>(&path, &terms).unwrap();
    assert_eq!(kind(device.multiply(&query(WINDOW)).map(drop)), Some(Kind::Unauthenticated));
    hub.post(me, MAILBOX, &letter(3, WINDOW)).unwrap();
    services.set_standing(&owner, Standing::Suspended);
    assert_eq!(kind(hub.post(me, MAILBOX, &letter(4, WINDOW)).map(drop)), Some(Kind::NotActive));
}

#[test]
fn a_stream_is_answered_by_the_line_over_one_connection_and_without_the_cloud() {
    let fleet = Fleet::new();
    let cloud = &fleet.services.cloud;
    cloud.relay.record();
    let before = cloud.relay.conversations().len();
    let mut phone = fleet.start("elm classify --agent x --credential phone -");
    phone.write("id,y,x");
    let first = phone.ask("p,12,1");
    assert_eq!([&first["id"], &first["prediction"]], ["p", "light"]);
    for (line, fault) in [("q,tall,1", "line 3, column \"y\""), ("q,1", "2 fields"), ("\"q,1,1", "quotation mark")] {
        let answer = phone.ask(line);
        assert!(answer["prediction"].is_null() && answer["error"].as_str().unwrap().contains(fault), "{answer}");
    }
    assert_eq!(phone.ask("e,,"), serde_json::json!({ "id": "e", "prediction": null, "scores": null }));
    (0..10).for_each(|_| assert_eq!(phone.ask("p,12,1"), first));
    assert_eq!(cloud.relay.conversations().len(), before + 1);

    cloud.kill();
    assert_eq!(phone.ask("p,12,1"), first);
    let (succeeded, said) = phone.finish();
    assert!(
        !succeeded && said.contains("computed on this machine") && said.contains("3 rows could not be read"),
        "{said}"
    );

    assert_eq!(json_result(fleet.run("elm send --collector hub new.csv"))["queued"], 5);
    let mut hub = fleet.start("elm send --collector hub -");
    hub.write("id,x,y");
    let statuses = ["a,1,1", "b,?!,1", "c,,"].map(|line| hub.ask(line)["status"].clone());
    assert_eq!(statuses, ["queued", "unreadable", "queued"]);
    cloud.restart(&[]);
    eventually("the queue is sent without further input", || (fleet.letters() == 3).then_some(()));
    fleet.run("elm receive --agent x --credential phone --out out");
    assert_eq!(fleet.column("out", "id"), ["p3", "p4", "p5", "p6", "p7", "a", "c"]);
    assert!(fleet.column("out", "prediction")[6].is_null());

    cloud.back_up("valid");
    fleet.own("elm revoke phone");
    assert_refused(fleet.run("elm classify --agent x --credential phone new.csv"), &["was revoked"]);
    fleet.services.settle();
    cloud.restore("valid");
    assert_eq!(json_result(fleet.run("elm send --collector hub new.csv"))["queued"], 5);
    cloud.restart(&[]);
    assert_eq!(json_result(fleet.run("elm send --collector hub"))["sent"], 5);
    assert_refused(fleet.run("elm classify --agent x --credential phone new.csv"), &["was revoked"]);
    assert_eq!(json_result(fleet.run("elm send --collector hub new.csv"))["queued"], 0);
    let listed = fleet.own("elm credentials");
    assert!(listed.as_array().unwrap().iter().all(|own| own["revoked"] == (own["name"] == "phone")), "{listed}");
    assert!(memchr::memmem::find(&cloud.database_bytes(), b"phone").is_none());
}

#[test]
fn a_letter_goes_only_when_its_reader_has_it_for_good() {
    let fleet = Fleet::new();
    write_board(fleet.folder.path(), "many.csv", 0..1000);
    json_result(fleet.run("elm send --collector hub many.csv"));
    let receive = "elm receive --agent x --credential phone";
    let mut piped = fleet.command("nobody", receive).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(piped.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    piped.wait().unwrap();
    assert_said(&fleet.run(receive), "stay at the cloud");
    assert_eq!(fleet.letters(), 4);

    assert!(
        fleet
            .command("nobody", receive)
            .stdout(fs::File::create(fleet.path("out")).unwrap())
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(fleet.column("out", "id"), Vec::from_iter((0..1000).map(|row| format!("p{row}"))));
    assert_eq!(fleet.letters(), 0);

    let mut follower = fleet.start(&format!("{receive} --follow"));
    for _ in 0..2 {
        json_result(fleet.run("elm send --collector hub new.csv"));
        let last = std::iter::from_fn(|| follower.read()).find(|row| row["rows_left"] == 0).unwrap();
        fleet.own(&format!("elm acknowledge --agent x {}", last["letter"].as_str().unwrap()));
        assert_eq!(fleet.letters(), 0);
    }
}

#[test]
fn retraining_strands_no_reading_and_both_ends_hear_of_it() {
    let fleet = Fleet::new();
    let send = || fleet.run("elm send --collector hub new.csv");
    assert_eq!(json_result(send())["outdated"], false);

    // The owner deletes the agent, and trains another without saying that it replaces one.
    fs::remove_file(fleet.path("x")).unwrap();
    fleet.own("elm train board.csv --hidden 30 --out x");
    assert_refused(fleet.run("elm receive --agent x --credential phone"), &["another agent's"]);
    fleet.own("elm issue --agent x --name phone --out x.credential");
    assert_said(&fleet.run("elm receive --agent x"), "1 letter waits for another agent");
    assert_said(&send(), "left unread while another agent receives");
    fs::remove_file(fleet.path("x.credential")).unwrap();
    let copy = fs::read_dir(fleet.path("owner/agents")).unwrap().next().unwrap().unwrap().file_name();
    let copy = format!("owner/agents/{}", copy.display());
    assert_said(&fleet.command("owner", "elm receive --agent x").output().unwrap(), &copy);
    assert_eq!(fleet.own(&format!("elm receive --agent {copy} --out first"))["letters"], 2);

    // A successor reads them itself, also after it has been replaced in its turn.
    json_result(send());
    fleet.own(&format!("elm train board.csv --hidden 20 --replaces {copy} --out y"));
    fleet.own("elm train board.csv --hidden 20 --replaces y --out y");
    fleet.own("elm issue --agent y --name tablet --out y.credential");
    assert_said(&fleet.run("elm receive --agent y --out second"), "\"hub\" sends for an earlier agent");
    assert_eq!(fleet.column("second", "scores"), fleet.column("first", "scores")[..5]);
    assert_said(&send(), "was retrained");
    assert_said(&fleet.run(&format!("elm receive --agent {copy} --credential phone")), "was retrained");
}
