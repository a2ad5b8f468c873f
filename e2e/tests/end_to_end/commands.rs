//! The owner's commands against running services. The tutorial's test covers the way to a model.

use std::fs;
use std::net::TcpListener;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::process::{Command, Output};

use owner::{Client, Endpoints};
use protocol::{Identity, Standing};
use serde_json::{Value, json};
use table::{Cells, Rows};

use crate::{PROGRAMS, assert_refused, database_url, json_result, write_csv};

pub const SCHEMA: &str = r#"version = 1
id = "id"
label = "y"
columns = [{ name = "x", type = "number", range = [0, 100] }, { name = "y", type = "boolean" }]"#;

fn closed_url() -> String {
    format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap())
}

/// Both services, and a study `s` of the active owners `a` and `b`.
pub struct Site {
    _cloud: service::Running,
    trust_agent: trust_agent::TrustAgent,
    pub endpoints: Endpoints,
    pub folder: tempfile::TempDir,
}

impl Site {
    pub fn new(schema: &str) -> Self {
        let (folder, url) = (tempfile::tempdir().unwrap(), database_url());
        let trust_agent =
            trust_agent::start(trust_agent::Config::local(&folder.path().join("agent"), url.as_deref())).unwrap();
        let config = cloud::Config::local(
            &folder.path().join("cloud"),
            url.as_deref(),
            trust_agent.address(),
            trust_agent.fingerprint(),
        );
        let cloud = cloud::start(config).unwrap();
        trust_agent.admin().trust_cloud(cloud.fingerprint()).unwrap();
        let endpoints = Endpoints {
            trust_agent: trust_agent.address(),
            cloud: cloud.address(),
            trust_agent_key: trust_agent.fingerprint(),
        };
        let site = Self { _cloud: cloud, trust_agent, endpoints, folder };
        let [_, b] = ["a", "b"].map(|owner| {
            let fingerprint = json_result(site.register(owner, site.endpoints.cloud.url(), ""))["fingerprint"].clone();
            let fingerprint = serde_json::from_value(fingerprint).unwrap();
            site.activate(fingerprint);
            fingerprint
        });
        fs::write(site.folder.path().join("schema.toml"), schema).unwrap();
        site.ask("a", &format!("study create s --schema schema.toml --member {b}"));
        write_csv(site.folder.path(), "good.csv", "id,x,y", 0..40, |row| format!("{row},{},{}", row % 7, row % 2));
        site
    }

    pub fn activate(&self, owner: protocol::Fingerprint) {
        self.trust_agent.admin().set_standing(owner, Standing::Active).unwrap();
    }

    fn register(&self, owner: &str, cloud: &str, more: &str) -> Output {
        let trust_agent = self.endpoints.trust_agent.url();
        self.run(
            owner,
            &format!("register --organisation {owner} --contact c --trust-agent {trust_agent} --cloud {cloud} {more}"),
        )
    }

    pub fn run(&self, owner: &str, arguments: &str) -> Output {
        let mut command = Command::new(PROGRAMS);
        command.current_dir(self.folder.path()).args(["blindprop", "--json", "--home", owner]);
        command.args(arguments.split_whitespace()).output().unwrap()
    }

    /// What a command prints for people.
    pub fn text(&self, owner: &str, arguments: &str) -> String {
        let mut command = Command::new(PROGRAMS);
        command.current_dir(self.folder.path()).args(["blindprop", "--home", owner]);
        String::from_utf8(command.args(arguments.split_whitespace()).output().unwrap().stdout).unwrap()
    }

    #[track_caller]
    pub fn ask(&self, owner: &str, arguments: &str) -> Value {
        json_result(self.run(owner, arguments))
    }

    /// Changes the address at which an owner looks for the cloud to one where nothing listens.
    pub fn lose_the_cloud(&self, owner: &str) {
        let file = self.folder.path().join(owner).join("services.json");
        fs::write(&file, fs::read_to_string(&file).unwrap().replace(self.endpoints.cloud.url(), &closed_url()))
            .unwrap();
    }

    fn uploaded_rows(&self) -> Vec<u64> {
        let study = self.ask("b", "study show s");
        study["uploads"].as_array().unwrap().iter().map(|upload| upload["rows"].as_u64().unwrap()).collect()
    }
}

#[test]
fn a_new_study_shows_its_schema_and_asks_if_that_lists_people() {
    let site = Site::new(SCHEMA);
    let shown = String::from_utf8(site.run("a", "study create t --schema schema.toml").stderr).unwrap();
    assert!(shown.contains("becomes public") && shown.contains("range = [0, 100]"), "{shown}");

    let people =
        SCHEMA.replace(r#""number", range = [0, 100]"#, r#""category", values = ["a@x.example", "b@x.example"]"#);
    fs::write(site.folder.path().join("people.toml"), people).unwrap();
    let asked = site.run("a", "study create u --schema people.toml");
    assert!(!asked.status.success() && String::from_utf8(asked.stderr).unwrap().contains("point to people"));
    assert_eq!(site.ask("a", "study list").as_array().unwrap().len(), 2);
    site.ask("a", "study create u --schema people.toml --yes");
}

#[test]
fn a_bad_file_key_or_address_gives_one_error_and_stores_nothing() {
    let site = Site::new(SCHEMA);
    let folder = site.folder.path();
    write_csv(folder, "bad.csv", "id,x,y", 0..300, |row| {
        format!("{row},{},yes", if row == 299 { "high" } else { "1" })
    });
    assert_refused(site.run("a", "upload s bad.csv"), &["bad.csv, line 301", "\"x\"", "not a number"]);
    assert!(site.uploaded_rows().is_empty());

    let closed = closed_url();
    assert_refused(site.register("c", &closed, ""), &["cannot reach the cloud", &closed]);
    let wrong_key = format!("--trust-agent-key {}", Identity::generate().fingerprint());
    assert_refused(site.register("c", site.endpoints.cloud.url(), &wrong_key), &["was expected"]);
    assert!(!folder.join("c").exists());
    assert_refused(site.run("c", "status"), &["blindprop register"]);

    let key = folder.join("a/identity.key");
    fs::write(&key, "not a key").unwrap();
    assert_refused(site.run("a", "upload s good.csv"), &["identity.key"]);
    fs::remove_file(&key).unwrap();
    Identity::generate().save_new(&key).unwrap();
    assert_refused(site.run("a", "upload s good.csv"), &["regist"]);
    assert!(site.uploaded_rows().is_empty());
}

#[test]
fn uploads_are_added_replaced_and_withdrawn_only_on_purpose() {
    let site = Site::new(SCHEMA);
    write_csv(site.folder.path(), "more.csv", "id,x", 0..5, |row| format!("{row},1"));
    let first = site.ask("a", "upload s good.csv")["id"].as_str().unwrap().to_owned();
    assert_refused(site.run("a", "upload s more.csv"), &["--replace", "--add"]);
    assert_eq!(site.ask("a", "upload s more.csv --add")["columns"], json!(["x"]));
    assert_eq!(site.uploaded_rows(), [40, 5]);

    write_csv(site.folder.path(), "fixed.csv", "id,y", 0..6, |row| format!("{row},no"));
    assert_refused(site.run("a", "upload s fixed.csv --replace"), &["name one of your uploads"]);
    let fixed = site.ask("a", &format!("upload s fixed.csv --replace {first:.8}"))["id"].as_str().unwrap().to_owned();
    assert_eq!(site.uploaded_rows(), [5, 6]);

    assert_refused(site.run("b", &format!("withdraw s {fixed:.8} --yes")), &["none of your uploads"]);
    assert_refused(site.run("b", &format!("withdraw s {fixed} --yes")), &["you have no upload"]);
    assert_refused(site.run("a", &format!("withdraw s {fixed}")), &["nothing was done"]);
    site.ask("a", &format!("withdraw s {fixed} --yes"));
    assert_eq!(site.uploaded_rows(), [5]);
}

#[test]
fn an_upload_is_withdrawn_while_the_cloud_is_away() {
    let site = Site::new(SCHEMA);
    let upload = site.ask("a", "upload s good.csv")["id"].as_str().unwrap().to_owned();
    site.lose_the_cloud("a");
    assert_refused(site.run("a", &format!("withdraw s {upload} --yes")), &["key is destroyed", "cannot reach"]);
    assert!(site.ask("a", "audit").to_string().contains("upload-key-destroyed"));
}

#[test]
fn without_ids_the_same_file_is_the_same_upload_and_owners_share_no_row() {
    let site = Site::new(&SCHEMA.replace("id = \"id\"", ""));
    assert_eq!(site.ask("a", "upload s good.csv")["id"], site.ask("a", "upload s good.csv --add")["id"]);
    site.ask("b", "upload s good.csv");
    let job = site.ask("a", "propose s --hidden 2 --exact")["id"].as_str().unwrap().to_owned();
    site.ask("a", &format!("approve {job} --yes --exact"));
    assert_eq!(site.ask("b", "review s")["overlaps"], Value::Null);
    site.ask("b", &format!("approve {job} --yes --exact"));
    site.ask("b", "cancel s");
    assert_eq!(site.ask("b", "review s")["overlaps"]["rows"], 80);
}

#[test]
fn a_job_says_whom_it_waits_for_and_how_it_ended() {
    let site = Site::new(SCHEMA);
    write_csv(site.folder.path(), "strangers.csv", "id,x", 100..140, |row| format!("{row},1"));
    site.ask("a", "upload s good.csv");
    let b = site.ask("b", "upload s strangers.csv")["owner"].clone();
    let first = site.ask("a", "propose s")["id"].as_str().unwrap().to_owned();
    for vague in ["s", &first[..8]] {
        assert_refused(site.run("a", &format!("approve {vague} --yes")), &["needs the whole ID"]);
    }
    assert_refused(site.run("a", "approve s"), &[&first, "Estimate", "nothing was done"]);
    // A study that is named like a job, or like another study, does not stand in for it.
    site.ask("a", &format!("study create {first} --schema schema.toml"));
    let study = site.ask("a", "study show s")["id"].as_str().unwrap().to_owned();
    site.ask("a", &format!("study create {study} --schema schema.toml"));
    assert_eq!(site.ask("a", &format!("study show {study}"))["name"], "s");
    site.ask("a", &format!("approve {first} --yes"));
    assert_eq!(site.ask("a", "status")["studies"][0]["jobs"][0]["status"]["awaiting"], json!([b]));
    assert_refused(site.run("a", "fetch s"), &["waiting for the approval of b"]);
    site.ask("b", "cancel s");
    assert_refused(site.run("a", "watch s"), &["cancelled"]);

    let late = json_result(site.register("c", site.endpoints.cloud.url(), ""))["fingerprint"].clone();
    site.activate(serde_json::from_value(late.clone()).unwrap());
    site.ask("a", &format!("study invite s {}", late.as_str().unwrap()));
    assert_eq!(site.ask("c", "status")["studies"][0]["jobs"], json!([]));

    let second = site.ask("a", "propose s --exact");
    assert_eq!(second["earlier"][0]["id"], first);
    for owner in ["a", "b"] {
        site.run(owner, &format!("approve {} --yes --exact", second["id"].as_str().unwrap()));
    }
    assert_refused(site.run("a", "watch s"), &["IDs differ"]);
}

#[test]
fn a_job_has_noise_unless_every_contributor_waives_it() {
    let site = Site::new(SCHEMA);
    for owner in ["a", "b"] {
        site.ask(owner, "upload s good.csv");
    }
    let noisy = site.ask("a", "propose s");
    assert_eq!([&noisy["epsilon"], &site.ask("b", "status")["studies"][0]["jobs"][0]["epsilon"]], [8.0; 2]);
    let review = site.text("b", "review s");
    assert!(review.contains("about 77 times in 100") && review.contains("this one and 2 more like it"), "{review}");
    let approve = |job: &Value, flags| site.run("b", &format!("approve {} --yes {flags}", job["id"].as_str().unwrap()));
    assert_eq!(site.ask("b", "budget s --cap 4")["left"], 4.0);
    assert_refused(approve(&noisy, ""), &["pays for 4 at most", "blindprop budget"]);
    assert_refused(site.run("b", "budget s --cap NaN"), &["a cap must be from 0"]);

    let exact = site.ask("a", "propose s --exact");
    assert!(exact["epsilon"].is_null() && site.text("b", "review s").contains("NO NOISE"));
    assert_refused(approve(&exact, ""), &["could read your rows", "--exact"]);
    json_result(approve(&exact, "--exact"));
    assert_eq!(site.run("a", "propose s --exact --epsilon 2").status.code(), Some(2));
}

#[test]
fn a_broken_upload_is_unseen_and_then_resumes() {
    let site = Site::new(SCHEMA);
    let identity = Identity::load(&site.folder.path().join("a/identity.key")).unwrap();
    let client = Client::new(identity, site.endpoints.clone()).unwrap();
    let study = client.find_study("s").unwrap();
    let rows = Rows { pseudonyms: (0..300u128).map(u128::to_be_bytes).collect(), codes: vec![7; 300] };
    let cells = Cells::from_rows(vec![0], &rows).unwrap();
    let begun = || client.cloud().unwrap().get::<Vec<Value>>(&format!("/v1/studies/{}/own-uploads", study.id)).unwrap();

    let upload = |progress: &mut dyn FnMut(usize)| client.upload_cells(&study, &cells, None, progress);
    assert!(catch_unwind(AssertUnwindSafe(|| upload(&mut |_| resume_unwind(Box::new(()))))).is_err());
    assert!(site.uploaded_rows().is_empty());
    let broken = begun()[0]["id"].clone();
    assert_eq!(json!(upload(&mut |_| ()).unwrap().id), broken);
    assert_eq!((site.uploaded_rows(), begun().len()), (vec![300], 1));
}
