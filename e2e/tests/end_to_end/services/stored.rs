//! State that earlier releases wrote, which every later release must open.
//!
//! Each folder in `e2e/tests/stored/` holds both services' keys and databases and an owner's key, as
//! `write_a_fixture` left them: two uploads, a finished job, and a job that was killed after a checkpoint. From
//! v0.2 on there is also a second study with a kept model, a published model and the audit log. The keys protect
//! nothing else. Never rewrite a fixture. A new format gets a migration, and a new fixture beside these.

use std::{fs, path::Path, process::Command};

use backprop::{
    Settings,
    predict::{Answer, Keep, Reply},
};
use owner::{Client, Endpoints};
use protocol::{
    Identity, JobState,
    model::{Grant, ModelView},
    secret_file,
};
use service::{Storage, sql};

use super::{
    fixture::{Pair, ROWS, Table, approve, expected, schema, settings, wait},
    harness::{Consortium, eventually},
    queries::small_model,
    studies::pseudonyms,
};
use crate::database_url;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
/// Each service's folder, and its SQLite file.
const SERVICES: [(&str, &str); 2] = [("agent", "trust_agent.sqlite"), ("cloud", "cloud.sqlite")];

#[track_caller]
fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

#[test]
fn the_first_releases_state_opens_and_its_job_resumes() {
    opens_and_resumes("v0.1", copy_sqlite);
}

#[test]
fn the_third_releases_state_opens_and_its_uploads_train() {
    opens_and_resumes("v0.3", copy_sqlite);
}

fn copy_sqlite(stored: &Path, sqlite: &str, storage: &mut Storage) {
    secret_file::create(&storage.state_dir.join(sqlite), &fs::read(stored.join(sqlite)).unwrap()).unwrap();
}

#[test]
fn a_job_that_had_not_begun_at_the_upgrade_waits_for_new_approvals() {
    let (stored, folder) = (Path::new(FIXTURES).join("v0.1/cloud"), tempfile::tempdir().unwrap());
    for file in ["service.key", "cloud.sqlite"] {
        secret_file::create(&folder.path().join(file), &fs::read(stored.join(file)).unwrap()).unwrap();
    }
    let storage = Storage::local(folder.path(), None);
    let released = [
        include_str!("../../../../migrations/cloud/0001_initial.sql"),
        include_str!("../../../../migrations/cloud/0002_elm.sql"),
    ];
    let before =
        service::ServiceRuntime::open(protocol::service::Role::Cloud, &storage, &released, service::Opening::Existing)
            .unwrap();
    let unjoin = sql!("UPDATE job_details SET joined = NULL WHERE share IS NULL");
    assert_eq!(before.block_on(unjoin.run(&mut before.context.database.read())).unwrap(), 1);
    drop(before);

    let after = cloud::open(&storage).unwrap();
    let jobs = sql!("SELECT state, (SELECT COUNT(approval) FROM recipients WHERE job = id) FROM jobs ORDER BY place");
    let jobs: Vec<(JobState, usize)> = after.block_on(jobs.all(&mut after.context.database.read())).unwrap();
    assert_eq!(jobs, [(JobState::Finished, 2), (JobState::Proposed, 0)]);
}

/// This is also the backup and restore of docs/deploy.md.
#[test]
fn a_restored_postgres_opens_and_its_job_resumes() {
    let Some(url) = database_url() else { return eprintln!("skipped: it needs Postgres") };
    opens_and_resumes("v0.2-postgres", |stored, _, storage| {
        let schema = fs::read_to_string(stored.join("schema")).unwrap();
        run(Command::new("psql").args([
            &url,
            "--quiet",
            "--command",
            &format!("DROP SCHEMA IF EXISTS {schema} CASCADE"),
        ]));
        run(Command::new("pg_restore").args(["--no-owner", "--dbname", &url]).arg(stored.join("postgres.dump")));
        (storage.database_url, storage.database_schema) = (Some(url.clone()), Some(schema));
    });
}

fn opens_and_resumes(name: &str, restore_database: impl Fn(&Path, &str, &mut Storage)) {
    let (fixture, folder) = (Path::new(FIXTURES).join(name), tempfile::tempdir().unwrap());
    let [at_agent, at_cloud] = SERVICES.map(|(service, sqlite)| {
        let (stored, mut storage) = (fixture.join(service), Storage::local(&folder.path().join(service), None));
        let key = fs::read(stored.join("service.key")).unwrap();
        secret_file::create(&storage.state_dir.join("service.key"), &key).unwrap();
        restore_database(&stored, sqlite, &mut storage);
        storage
    });
    let config = trust_agent::Config::local(folder.path(), None);
    let trust_agent = trust_agent::start(trust_agent::Config { storage: at_agent, ..config }).unwrap();
    let config = cloud::Config::local(folder.path(), None, trust_agent.address(), trust_agent.fingerprint());
    let cloud = cloud::start(cloud::Config { storage: at_cloud, ..config }).unwrap();
    let endpoints = Endpoints {
        trust_agent_key: trust_agent.fingerprint(),
        trust_agent: trust_agent.address(),
        cloud: cloud.address(),
    };
    let owner = Client::new(Identity::load(&fixture.join("north.key")).unwrap(), endpoints).unwrap();

    let study = owner.find_study("relapse-trial").unwrap();
    let has_older_pseudonyms = name < "v0.3";
    assert_eq!(study.warnings().iter().any(|warning| warning.contains("older kind")), has_older_pseudonyms);
    if has_older_pseudonyms {
        assert_eq!(pseudonyms(Some(&owner), &study, 0..5), pseudonyms(None, &study, 0..5));
    }
    let jobs: Vec<_> = owner.jobs(study.id).unwrap().iter().map(|job| owner.job(job.id).unwrap()).collect();
    let [finished, interrupted] = &jobs[..] else { panic!("{jobs:?}") };
    let known: Vec<Vec<f32>> = serde_json::from_slice(&fs::read(fixture.join("weights.json")).unwrap()).unwrap();
    assert_eq!(weights(&owner, finished), known);

    if name < "v0.3" {
        wait(&owner, interrupted).unwrap();
        let tables = [Table::of(&[0, 2], 0..study.uploads[0].rows), Table::of(&[1], 0..study.uploads[1].rows)];
        assert_eq!(owner.outcome(interrupted).unwrap(), expected(&tables, &interrupted.settings));
    } else {
        // From that release on, a job that has begun is bound to the program's version.
        assert!(wait(&owner, interrupted).unwrap_err().to_string().contains("Propose it again"));
        let own = owner.propose(&study, &interrupted.settings, &[interrupted.uploads[0].id]).unwrap();
        approve(&owner, &own).unwrap();
        wait(&owner, &own).unwrap();
        let table = Table::of(&[0, 2], 0..study.uploads[0].rows);
        assert_eq!(owner.outcome(&own).unwrap(), expected(&[table], &own.settings));
    }
    assert_eq!(owner.budget(&study).unwrap().unbounded_towards.len(), 1);
    let log = owner.audit_log().unwrap();
    if name == "v0.1" {
        return;
    }

    log.continues(&serde_json::from_slice(&fs::read(fixture.join("audit.json")).unwrap()).unwrap()).unwrap();
    let model = owner.find_model("risk").unwrap().unwrap();
    let published = owner.query(&owner.target(&model).unwrap(), &[3, -7]).unwrap().replies;
    let counted: ModelView = owner.trust_agent().get(&format!("/v1/models/{}", model.summary.id)).unwrap();
    assert_eq!(counted.summary.grants, [Grant { owner: owner.fingerprint(), quota: 10, used: 1 }]);
    assert_eq!(published, small_model().0.predict_clear(&[3, -7]).unwrap());
    let kept = owner.jobs(owner.find_study("kept").unwrap().id).unwrap()[0].id;
    assert_eq!(ask_kept(&owner, &owner.job(kept).unwrap()), fs::read_to_string(fixture.join("kept.txt")).unwrap());
}

fn ask_kept(owner: &Client, job: &owner::Job) -> String {
    let replies = owner.query(&owner.kept_target(job).unwrap(), &[50_000, 9_000]).unwrap().replies;
    let [Reply::Class { probabilities, .. }] = &replies[..] else { panic!("{replies:?}") };
    format!("{probabilities:.4?}")
}

fn write_models(pair: &Pair, fixture: &Path) {
    let (owner, (model, interface)) = (&pair.north, small_model());
    owner.publish_imported("risk", &model, interface, None, 10).unwrap();
    let study = owner.create_study("kept", &schema(), &[]).unwrap();
    let settings = Settings { keep: Some(Keep { answer: Answer::Probabilities, quota: 10 }), ..settings() };
    let job = owner.propose(&study, &settings, &[Table::of(&[0, 1, 2], 0..ROWS).send(owner, &study).id]).unwrap();
    approve(owner, &job).unwrap();
    wait(owner, &job).unwrap();
    secret_file::create(&fixture.join("kept.txt"), ask_kept(owner, &job).as_bytes()).unwrap();
    fs::write(fixture.join("audit.json"), serde_json::to_vec(&owner.audit_log().unwrap()).unwrap()).unwrap();
}

fn weights(owner: &Client, job: &owner::Job) -> Vec<Vec<f32>> {
    owner.outcome(job).unwrap().network.layers.into_iter().map(|layer| layer.weights).collect()
}

#[test]
#[ignore = "writes into the source tree"]
fn write_a_fixture() {
    let release = protocol::service::RELEASE.rsplit_once('.').unwrap().0;
    let name = format!("v{release}{}", if database_url().is_some() { "-postgres" } else { "" });
    let (fixture, services) = (Path::new(FIXTURES).join(name), Consortium::start());
    assert!(!fixture.exists());
    let pair = Pair::new(&services).with_checkpoint();
    write_models(&pair, &fixture);
    let (finished, interrupted) = (pair.propose(), pair.propose());
    pair.approve(&finished);
    let (whole, known) = (pair.finish(&finished).bytes, weights(&pair.north, &finished));
    services.trust_agent.relay.stall_after(whole * 3 / 4);
    pair.approve(&interrupted);
    eventually("the link stalls", || services.trust_agent.relay.stalled().then_some(()));
    let shelves = || services.cloud.count(sql!("SELECT COUNT(DISTINCT shelf) FROM records"));
    eventually("every kind of record is stored", || (shelves() == 4).then_some(()));
    assert_eq!(pair.north.status(interrupted.id).unwrap().state, JobState::Running);

    pair.north.identity().save_new(&fixture.join("north.key")).unwrap();
    fs::write(fixture.join("weights.json"), serde_json::to_vec(&known).unwrap()).unwrap();
    for (service, (name, sqlite)) in [&services.trust_agent, &services.cloud].into_iter().zip(SERVICES) {
        let folder = fixture.join(name);
        service.kill();
        secret_file::create(&folder.join("service.key"), &fs::read(service.file("service.key")).unwrap()).unwrap();
        if let (Some(url), Some(schema)) = (database_url(), &service.storage.database_schema) {
            fs::write(folder.join("schema"), schema).unwrap();
            let dump = ["--format=custom", "--schema", schema, &url, "--file"];
            run(Command::new("pg_dump").args(dump).arg(folder.join("postgres.dump")));
        } else {
            service.read::<i64>(sql!("VACUUM INTO $1", folder.join(sqlite).to_str().unwrap()));
        }
    }
}
