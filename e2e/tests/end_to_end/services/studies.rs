//! A study's servers, pseudonyms, departures and end.

use std::fs;

use backprop::{
    Pseudonym, Settings,
    predict::{Answer, Keep},
};
use owner::{Client, Job, Silent, Study, StudyOptions, UploadOptions};
use protocol::{
    Digest, Error, Identity, JobState, Kind, Signed, StudySecret, UploadId,
    audit::Event,
    pseudonym::{BATCH_IDS, BlindedBatch},
    study::{Charter, Departure, Membership},
    upload::KeyRequest,
};
use service::sql;
use table::{Pseudonyms, ReadOptions};
use tempfile::NamedTempFile;

use super::{
    fixture::{Pair, ROWS, Table, approve, schema, settings, wait},
    harness::{Consortium, eventually, refused},
};

pub fn file(ids: impl Iterator<Item = usize>) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(".csv").unwrap();
    fs::write(&file, ids.fold("patient,age\n".to_owned(), |text, id| text + &format!("p{id},50\n"))).unwrap();
    file
}

/// The pseudonyms that the cloud would see of these IDs. Without an `owner`, those that the study secret alone gives.
pub fn pseudonyms(owner: Option<&Client>, study: &Study, ids: impl Iterator<Item = usize>) -> Vec<Pseudonym> {
    let file = file(ids);
    let table = table::Table::open(file.path(), &ReadOptions::default(), Some(&study.schema)).unwrap();
    let pseudonyms = match owner {
        Some(owner) => {
            owner.study(study.id).unwrap().pseudonyms(&table, &[0; 32], Default::default(), &Silent).unwrap()
        }
        None => Pseudonyms::new(study.secret.expose(), &[0; 32]),
    };
    let (cells, _) = table::encode(&table, &study.schema, &pseudonyms, Default::default()).unwrap();
    cells.read(0..cells.rows()).unwrap().pseudonyms
}

fn shared(first: &[Pseudonym], second: &[Pseudonym]) -> usize {
    first.iter().filter(|pseudonym| second.contains(pseudonym)).count()
}

pub fn events(owner: &Client) -> Vec<Event> {
    let entries = owner.audit_log().unwrap().verify(owner.trust_agent().key()).unwrap();
    entries.into_iter().map(|entry| entry.event).collect()
}

/// A study of the creator alone, under a charter of its own making.
fn membership(creator: &Client, study: &Study, charter: Charter) -> (String, Membership) {
    let secret = StudySecret::random();
    let charter = Charter { secret_commitment: secret.commitment(&charter.nonce), name: "other".into(), ..charter };
    let charter = Signed::new(creator.identity(), charter);
    let invitation = Signed::new(creator.identity(), charter.invitation(&study.members[0], &secret).unwrap());
    (format!("/v1/studies/{}", charter.id()), Membership { charter, invitations: vec![invitation] })
}

#[test]
fn a_study_serves_only_with_the_servers_that_its_charter_names() {
    let services = Consortium::start();
    let Pair { north, study, .. } = Pair::new(&services);
    let named = study.charter().servers.clone().unwrap();
    assert_eq!((named.trust_agent.key, named.cloud.key), (services.trust_agent.key(), services.cloud.key()));

    let (mut other_cloud, mut other_trust_agent) = (named.clone(), named);
    other_cloud.cloud.key = Identity::generate().fingerprint();
    other_trust_agent.trust_agent.key = Identity::generate().fingerprint();
    for (servers, place) in [(other_cloud, 10), (other_trust_agent, 11)] {
        let (path, other) = membership(&north, &study, Charter { servers: Some(servers), ..study.charter().clone() });
        for server in [north.cloud().unwrap(), north.trust_agent()] {
            assert!(refused(Kind::BadSignature, server.put::<()>(&path, &other)).contains("charter names"));
        }
        let (id, creator) = (other.charter.id(), north.fingerprint());
        services.cloud.tamper(sql!(
            "INSERT INTO studies VALUES ($1, $2, $3, $1, $4)",
            id,
            place as i64,
            creator,
            other.charter
        ));
        services.cloud.tamper(sql!("INSERT INTO members VALUES ($1, $2, 0, $3)", id, creator, other.invitations[0]));
        assert!(matches!(north.study(id), Err(owner::Error::Protocol(Error::Untrusted(_)))));
    }
    let (path, unnamed) = membership(&north, &study, Charter { servers: None, ..study.charter().clone() });
    refused(Kind::Malformed, north.cloud().unwrap().put::<()>(&path, &unnamed));
}

#[test]
fn pseudonyms_need_the_trust_agent_which_counts_them_for_all_members() {
    let services = Consortium::start();
    let Pair { north, south, study, .. } = Pair::new(&services);
    let many = BATCH_IDS + 6;
    let (norths, souths) = (pseudonyms(Some(&north), &study, 0..10), pseudonyms(Some(&south), &study, 6..6 + many));
    assert_eq!(shared(&norths, &souths), 4);
    assert_eq!(shared(&norths, &pseudonyms(None, &study, 0..10)), 0);
    let second = north.create_study("second", &schema(), &[]).unwrap();
    assert_eq!(shared(&norths, &pseudonyms(Some(&north), &second, 0..10)), 0);

    // The same IDs in another order are free, after a restart too, and so is a faulty file.
    services.trust_agent.restart(&[]);
    let upload = |file: NamedTempFile| north.upload_file(&study, file.path(), &UploadOptions::default(), &Silent);
    upload(file((0..20).chain([3]))).unwrap_err();
    upload(file((0..10).rev())).unwrap();
    let seen = north.study(study.id).unwrap();
    assert_eq!([&north, &south].map(|owner| seen.ids_asked_by(owner.fingerprint())), [10, many]);
    let [warning] = &seen.warnings()[..] else { panic!("{:?}", seen.warnings()) };
    assert!(warning.starts_with("South Laboratory") && warning.contains(&many.to_string()), "{warning}");
    let counted = |owner| events(owner).iter().filter(|event| matches!(event, Event::IdsCounted { .. })).count();
    assert_eq!([counted(&north), counted(&south), counted(&services.owner("Outsider"))], [3, 2, 0]);

    // Nor does a list go unnoticed for having been uploaded and withdrawn.
    north.withdraw(seen.uploads[0].id).unwrap();
    assert_eq!(south.study(study.id).unwrap().warnings().len(), 2);

    // A list that was counted as one ID gives one pseudonym.
    let list = format!("/v1/studies/{}/id-lists/{}", study.id, Digest([1; 32]));
    let ask = |position: usize, ids: &[&[u8]]| {
        let batch = BlindedBatch::new(ids.iter().copied(), &[0; 32]).unwrap();
        north.trust_agent().call_bytes("PUT", &format!("{list}/batches/{position}"), batch.request())
    };
    refused(Kind::NotReady, ask(0, &[b"a"]));
    refused(Kind::OverLimit, north.trust_agent().put::<()>(&list, &protocol::limits::IDS));
    north.trust_agent().put::<()>(&list, &1).unwrap();
    refused(Kind::Conflict, north.trust_agent().put::<()>(&list, &2));
    refused(Kind::OverLimit, ask(0, &[b"a", b"b"]));
    refused(Kind::OverLimit, ask(1, &[b"a"]));
    ask(0, &[b"a"]).unwrap();
    services.trust_agent.restart(&[]);
    ask(0, &[b"a"]).unwrap();
    refused(Kind::Conflict, ask(0, &[b"b"]));

    // Nor does the key serve a second charter, whose counts the other members would not see.
    let (path, twin) = membership(&north, &study, study.charter().clone());
    north.trust_agent().put::<()>(&path, &twin).unwrap();
    refused(Kind::Gone, north.trust_agent().put::<()>(&format!("{path}/id-lists/{}", Digest([1; 32])), &1));
}

/// Trains and keeps a model of the creator's upload, which every member may query.
pub fn keep_model(contributor: &Client, study: &Study) -> Job {
    let upload = Table::of(&[0, 1, 2], 0..ROWS).send(contributor, study).id;
    let keep = Some(Keep { answer: Answer::Probabilities, quota: 10 });
    let members: Vec<_> = study.members[1..].iter().map(|member| member.id()).collect();
    let job = contributor.propose_for(study, &Settings { keep, ..settings() }, &[upload], &members).unwrap();
    approve(contributor, &job).unwrap();
    wait(contributor, &job).unwrap();
    contributor.job(job.id).unwrap()
}

fn kept_models(services: &Consortium) -> [usize; 2] {
    [&services.cloud, &services.trust_agent].map(|service| service.count(sql!("SELECT COUNT(*) FROM kept_models")))
}

#[test]
fn each_server_shuts_out_a_member_who_departs() {
    let services = Consortium::start();
    let Pair { north, south, study, .. } = Pair::new(&services);
    let (finished, souths) = (keep_model(&north, &study), Table::of(&[1], 0..ROWS).send(&south, &study).id);
    let (norths, member) = (finished.uploads[0].id, south.fingerprint());
    let model = south.kept_target(&south.job(finished.id).unwrap()).unwrap();
    south.query(&model, &[1, 1]).unwrap();
    let waiting =
        [north.propose(&study, &settings(), &[norths, souths]), south.propose(&study, &settings(), &[norths])];
    let unaffected = north.propose(&study, &settings(), &[norths]).unwrap();

    let mutiny = Signed::new(south.identity(), Departure { study: study.id, member: north.fingerprint(), by: member });
    for server in [south.cloud().unwrap(), south.trust_agent()] {
        refused(Kind::Forbidden, server.put::<serde_json::Value>("/v1/departures", &mutiny));
    }
    assert_eq!(north.remove(&study, member).unwrap(), []);
    let after = north.study(study.id).unwrap();
    assert_eq!((after.members.len(), after.uploads.len(), after.departures[0].member), (1, 1, member));
    waiting.into_iter().for_each(|job| assert_eq!(north.status(job.unwrap().id).unwrap().state, JobState::Cancelled));
    assert_eq!(north.job(unaffected.id).unwrap().status.state, JobState::Proposed);
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(seed) FROM upload_keys")), 1);
    assert_eq!(services.cloud.count(sql!("SELECT COUNT(*) FROM chunks")), 1);
    assert!(events(&south).iter().any(|event| matches!(event, Event::MemberDeparted { .. })));
    refused(Kind::Forbidden, north.invite(&after, &[member]));

    let share = format!("/v1/jobs/{}/share", finished.id);
    assert!(south.studies().unwrap().is_empty());
    refused(Kind::Forbidden, south.study(study.id));
    refused(Kind::Forbidden, south.cloud().unwrap().get::<String>(&share));
    assert!(refused(Kind::Forbidden, south.query(&model, &[1, 1]).map(drop)).contains("removed"));

    // The trust agent holds to it even if the cloud forgets.
    services.cloud.tamper(sql!("DELETE FROM departures"));
    let trust_agent = south.trust_agent();
    assert_eq!(north.study(study.id).unwrap().members.len(), 1);
    refused(Kind::Forbidden, trust_agent.get::<String>(&share));
    assert!(refused(Kind::Forbidden, south.query(&model, &[1, 1]).map(drop)).contains("removed"));
    let key = format!("/v1/uploads/{}/key", UploadId([1; 16]));
    refused(Kind::Forbidden, trust_agent.put::<String>(&key, &KeyRequest { study: study.id }));
    refused(
        Kind::Forbidden,
        trust_agent.put::<()>(&format!("/v1/studies/{}/id-lists/{}", study.id, Digest([1; 32])), &1),
    );

    assert_eq!(kept_models(&services), [1, 1]);
    assert_eq!(north.leave(study.id).unwrap(), [finished.id]);
    assert_eq!(kept_models(&services), [0, 0]);
}

#[test]
fn a_kept_model_outlasts_a_replacement_and_ends_with_a_withdrawal() {
    let services = Consortium::start();
    let Pair { north, study, .. } = Pair::new(&services);
    let job = keep_model(&north, &study);
    let old = job.uploads[0].id;
    let new = Table::of(&[0], 0..1).upload(&north, &north.study(study.id).unwrap(), Some(old)).unwrap();
    services.settle();
    assert_eq!((north.withdraw(new.id).unwrap(), kept_models(&services)), (vec![], [1, 1]));
    assert_eq!((north.withdraw(old).unwrap(), kept_models(&services)), (vec![job.id], [0, 0]));
}

#[test]
fn each_server_destroys_what_it_holds_when_a_study_ends() {
    let services = Consortium::start();
    let (cloud, trust_agent, owner) = (&services.cloud, &services.trust_agent, services.owner("North Clinic"));
    let create = |name, ends_at| {
        owner.create_study_with(name, &schema(), &[], &StudyOptions { ends_at: Some(ends_at), ..Default::default() })
    };
    assert!(create("past", protocol::now()).unwrap_err().to_string().contains("future"));
    let end = protocol::now() + 100_000;
    let (study, lasting) = (create("ending", end).unwrap(), create("lasting", end + 1).unwrap());
    let job = keep_model(&owner, &study);
    let waiting = owner.propose(&study, &settings(), &[job.uploads[0].id]).unwrap();
    Table::of(&[0], 0..1).send(&owner, &lasting);

    // Each server's end comes by itself, so neither relies on the other.
    let at_trust_agent =
        ["seed) FROM upload_keys", "seed) FROM pseudonym_keys", "share) FROM jobs", "*) FROM kept_models"];
    let at_cloud = ["aes_key) FROM uploads", "*) FROM chunks", "share) FROM job_details", "*) FROM kept_models"];
    let servers = [(trust_agent, owner.trust_agent(), at_trust_agent), (cloud, owner.cloud().unwrap(), at_cloud)];
    for (service, remote, secrets) in servers {
        let held = || secrets.map(|what| service.count(sql!(format!("SELECT COUNT({what}").leak())));
        assert_eq!(held(), [2, 2, 1, 1]);
        service.tamper(sql!("UPDATE study_ends SET ends_at = 1 WHERE ends_at = $1", end));
        refused(Kind::Gone, remote.get::<String>(&format!("/v1/jobs/{}/share", job.id)));
        eventually("the study's secrets are gone", || (held() == [1, 1, 0, 0]).then_some(()));
    }
    assert_eq!(owner.job(waiting.id).unwrap().status.reason.unwrap(), "the study has ended");
    refused(Kind::Gone, Table::of(&[0], 0..2).upload(&owner, &study, None));
    assert!(events(&owner).iter().any(|event| matches!(event, Event::StudyEnded { study: id } if *id == study.id)));
}
