//! Key rotation and the audit log.

use std::{fs, process::Command};

use owner::Client;
use protocol::{Identity, Kind, Standing};
use service::sql;

use super::{
    fixture::{Pair, approve},
    harness::{Consortium, eventually, refused},
};
use crate::{PROGRAMS, assert_refused, json_result};

#[test]
fn rotation_retires_the_old_key_and_keeps_the_studies() {
    let services = Consortium::with(&[], &["--standing-seconds=0"]);
    let mut pair = Pair::new(&services);
    let stale = pair.propose();
    approve(&pair.south, &stale).unwrap();
    let rotated = |owner: &Client| Client::new(owner.identity().rotated(), services.endpoints()).unwrap();
    let (new, thief) = (rotated(&pair.south), rotated(&pair.south));
    refused(Kind::Unauthenticated, new.studies());
    new.publish_keys().unwrap();
    new.publish_keys().unwrap();

    let old = std::mem::replace(&mut pair.south, new);
    refused(Kind::Unauthenticated, old.studies());
    refused(Kind::Unauthenticated, old.standing());
    refused(Kind::Conflict, old.publish_keys());
    refused(Kind::Conflict, thief.publish_keys());
    approve(&pair.north, &stale).unwrap();
    let awaits_south = || pair.north.status(stale.id).unwrap().awaiting == [pair.south.fingerprint()];
    eventually("the job waits for the new key", || awaits_south().then_some(()));

    assert_eq!(pair.south.study(pair.study.id).unwrap().secret.expose(), pair.study.secret.expose());
    assert_eq!(pair.propose().uploads, stale.uploads);
    approve(&pair.south, &stale).unwrap();
    pair.finish(&stale);
}

#[test]
fn a_rewritten_audit_log_is_noticed() {
    let services = Consortium::start();
    let owner = services.owner("North Clinic");
    services.set_standing(&owner, Standing::Suspended);
    services.set_standing(&owner, Standing::Active);
    let earlier = owner.audit_log().unwrap();
    services.owner("South Laboratory");
    let later = owner.audit_log().unwrap();
    later.continues(&earlier).unwrap();
    assert_eq!((later.lines.len(), later.verify(services.trust_agent.key()).unwrap().len()), (5, 4));
    assert!(later.verify(services.cloud.key()).is_err());

    // The trust agent drops the suspension and signs a consistent log without it.
    services.trust_agent.tamper(sql!("DELETE FROM audit_readers WHERE length > 2"));
    services.trust_agent.tamper(sql!("DELETE FROM audit_entries WHERE length > 2"));
    for name in ["A", "B", "C"] {
        services.owner(name);
    }
    assert!(owner.audit_log().unwrap().continues(&earlier).unwrap_err().detail.contains("from entry 3"));
    services
        .trust_agent
        .tamper(sql!("UPDATE audit_entries SET entry = REPLACE(entry, 'active', 'pending') WHERE length = 2"));
    refused(Kind::Damaged, owner.audit_log());
}

#[test]
fn an_owner_rotates_and_audits_from_the_command_line() {
    let (services, folder) = (Consortium::start(), tempfile::tempdir().unwrap());
    let run = |arguments: &str| {
        let mut command = Command::new(PROGRAMS);
        command.current_dir(&folder).args(["blindprop", "--json", "--home", "."]);
        command.args(arguments.split(' ')).output().unwrap()
    };
    let key_file = folder.path().join("identity.key");
    let first = json_result(run("public-key"))["public_key"].clone();
    let (trust_agent, cloud) = (services.trust_agent.url(""), services.cloud.url(""));
    json_result(run(&format!("register --organisation a --contact c --trust-agent {trust_agent} --cloud {cloud}")));
    assert_refused(run("rotate-key"), &["not activated"]);
    assert_eq!(json_result(run("public-key"))["public_key"], first);
    let old = Client::new(Identity::load(&key_file).unwrap(), services.endpoints()).unwrap();
    services.set_standing(&old, Standing::Active);

    assert_ne!(json_result(run("rotate-key"))["public_key"], first);
    refused(Kind::Unauthenticated, old.standing());
    // As if the program had died between saving a key and publishing it.
    let unpublished = Identity::load(&key_file).unwrap().rotated();
    unpublished.save_rotated(&key_file).unwrap();
    assert_eq!(json_result(run("rotate-key"))["public_key"], unpublished.public_keys().to_string());

    let entries = json_result(run("audit --out log.json"));
    assert_eq!(entries[3]["event"]["event"], "key-rotated");
    services.trust_agent.tamper(sql!("DELETE FROM audit_readers WHERE length = 4"));
    services.trust_agent.tamper(sql!("DELETE FROM audit_entries WHERE length = 4"));
    assert_refused(run("audit"), &["rewritten its audit log from entry 4"]);
    services.trust_agent.kill();
    assert_eq!(json_result(run("audit --verify log.json")), entries);
    let log = folder.path().join("log.json");
    fs::write(&log, fs::read_to_string(&log).unwrap().replace("active", "pending")).unwrap();
    assert_refused(run("audit --verify log.json"), &["does not match its signed head"]);
}
