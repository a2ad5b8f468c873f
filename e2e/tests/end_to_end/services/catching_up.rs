//! A restored service hears from the other what it has lost, and both say so.

use std::fs;

use owner::{Client, EarlierUploads, Silent, UploadOptions};
use protocol::{Digest, JobState, Kind, Standing, UploadId, audit::Event, budget::Ledger, model::ModelView};
use serde_json::{Value, json};
use service::{
    facts::{self, Fact},
    sql,
};

use super::{
    disk,
    fixture::{Pair, ROWS, Table, approve},
    harness::{Consortium, Service, eventually, refused},
    queries::{counts, publish},
    studies::{events, file},
};

impl Consortium {
    /// Waits until the two services hold the same facts.
    pub fn settle(&self) {
        let ids = |service: &Service| service.read::<String>(sql!("SELECT id FROM facts ORDER BY id"));
        eventually("the services have compared notes", || (ids(&self.cloud) == ids(&self.trust_agent)).then_some(()));
    }

    /// Waits until both logs and both consoles tell of a restore.
    fn both_tell(&self, words: &str) {
        for service in [&self.cloud, &self.trust_agent] {
            eventually(words, || service.log().contains(words).then_some(()));
            let alerts =
                service.runtime.block_on(facts::restores::alerts(&mut service.runtime.context.database.read()));
            assert!(alerts.unwrap().into_string().contains(words));
        }
    }
}

#[test]
fn uploads_and_results_that_the_trust_agent_has_lost_are_marked_and_can_be_made_again() {
    let services = Consortium::start();
    let (trust_agent, pair) = (&services.trust_agent, Pair::new(&services));
    let (north, south, east) = (&pair.north, &pair.south, services.owner("East"));
    let study = north.invite(&pair.study, &[east.fingerprint()]).unwrap();
    trust_agent.back_up("old");
    let job = pair.propose();
    pair.approve(&job);
    pair.finish(&job);
    let (rows, withdrawn) = (file(0..3), Table::of(&[0], 0..1).send(south, &study).id);
    let upload = |earlier| {
        let options = UploadOptions { earlier, ..Default::default() };
        east.upload_file(&east.study(study.id).unwrap(), rows.path(), &options, &Silent).unwrap().0.id
    };
    let easts = upload(EarlierUploads::Refuse);
    trust_agent.back_up("new");
    services.settle();

    let restore = |name, state| {
        trust_agent.restore(name);
        trust_agent.restart(&[]);
        eventually("the cloud has noticed", || (north.status(job.id).unwrap().state == state).then_some(()));
        north.study(study.id).unwrap()
    };
    assert_eq!(restore("old", JobState::Failed).losses().len(), 4);
    services.both_tell("the trust agent has gone back in time");
    for told in [pair.failure(&job), north.outcome(&job).unwrap_err().to_string()] {
        assert!(
            told.contains("the trust agent no longer has its share") && told.contains("Propose the job again"),
            "{told}"
        );
    }
    let [norths, souths] = [0, 1].map(|position| job.uploads[position].id);
    assert!(refused(Kind::Conflict, north.propose(&study, &pair.settings, &[norths])).contains("must upload again"));
    south.withdraw(withdrawn).unwrap();

    // The wrong backup has cost nothing, and the right one does not undo what was withdrawn in between.
    let mended = restore("new", JobState::Finished);
    assert_eq!((mended.uploads.len(), mended.losses().len()), (3, 0));
    pair.finish(&job);
    assert_eq!(trust_agent.count(sql!("SELECT COUNT(seed) FROM upload_keys WHERE id = $1", withdrawn)), 0);

    let study = restore("old", JobState::Failed);
    let replaced = Table::of(&[0, 2], 0..ROWS + 1).upload(north, &study, Some(norths)).unwrap().id;
    let again = [replaced, pair.tables[1].send(south, &study).id, upload(EarlierUploads::Refuse)];
    let after = north.study(study.id).unwrap();
    assert_eq!((Vec::from_iter(after.uploads.iter().map(|upload| upload.id)), after.losses()), (again.into(), vec![]));
    assert!([norths, souths, easts].iter().all(|lost| !again.contains(lost)));
    // The IDs were counted before the restore, so sending them again is free.
    assert_eq!(after.ids_asked_by(east.fingerprint()), 3);
}

#[test]
fn the_trust_agent_gets_its_decisions_back_and_serves_no_owner_before() {
    let services = Consortium::start();
    let (trust_agent, Pair { north, south, study, tables, .. }) = (&services.trust_agent, Pair::new(&services));
    let (upload, souths) = (tables[0].send(&north, &study).id, tables[1].send(&south, &study).id);
    trust_agent.back_up("before");
    let later = services.owner("Later");
    services.set_standing(&south, Standing::Suspended);
    [2.0, 1.0].into_iter().for_each(|cap| drop(north.set_cap(&study, cap).unwrap()));
    let rotated = Client::new(north.identity().rotated(), services.endpoints()).unwrap();
    rotated.publish_keys().unwrap();
    services.settle();

    services.cloud.kill();
    trust_agent.restore("before");
    fs::remove_file(trust_agent.file("last-admission")).unwrap();
    trust_agent.restart(&[]);
    let impatient = trust_agent.called_by(south.identity());
    assert!(refused(Kind::Unavailable, impatient.get::<Standing>("/v1/standing")).contains("waits for the cloud"));
    let withdraw = |owner: &Client, upload| {
        trust_agent.called_by(owner.identity()).put::<Vec<UploadId>>(&format!("/v1/uploads/{upload}/withdrawal"), &())
    };
    // The one key is retired and the other owner is suspended, which the backup does not show.
    refused(Kind::Unavailable, withdraw(&north, upload));
    refused(Kind::Unavailable, withdraw(&south, souths));

    services.cloud.restart(&[]);
    assert_eq!([&south, &later].map(|owner| owner.standing().unwrap()), [Standing::Suspended, Standing::Active]);
    refused(Kind::Unauthenticated, north.standing());
    let ledger: Ledger = rotated.trust_agent().get(&format!("/v1/budgets/{}", study.id)).unwrap();
    assert_eq!(ledger.cap.unwrap().claimed().epsilon, 1.0);
    assert_eq!(events(&rotated).iter().filter(|event| matches!(event, Event::Restored)).count(), 1);
    assert_eq!(rotated.study(study.id).unwrap().uploads.len(), 2);

    // A cloud that claims a restore and goes away holds up no withdrawal, and hears of it later.
    services.cloud.kill();
    let mark = json!({ "place": 1_000_000, "link": Digest([1; 32]) });
    services.as_cloud().put::<Value>("/v1/notes", &json!({ "heard": mark, "head": mark })).unwrap();
    refused(Kind::Unavailable, impatient.get::<Standing>("/v1/standing"));
    withdraw(&rotated, upload).unwrap();
    services.cloud.restart(&[]);
    assert_eq!(Vec::from_iter(rotated.study(study.id).unwrap().uploads.iter().map(|upload| upload.id)), [souths]);
}

#[test]
fn the_cloud_gets_back_its_grants_counts_and_endings_even_without_a_restart() {
    let services = Consortium::start();
    let (cloud, mut pair) = (&services.cloud, Pair::new(&services).with_noise(1.0));
    pair.settings.epochs = Some(1000);
    let (north, south, east) = (&pair.north, &pair.south, services.owner("East"));
    let (model, other) = (publish(north, None, 1), publish(south, None, 1).summary.id);
    let (id, target) = (model.summary.id, north.target(&model).unwrap());
    north.grant(id, east.fingerprint(), 5).unwrap();
    let [cancelled, waiting] = [(); 2].map(|()| pair.propose());
    cloud.back_up("before");

    north.grant(id, east.fingerprint(), 0).unwrap();
    north.query(&target, &[1, 1]).unwrap();
    south.withdraw_model(other).unwrap();
    let overlaps = |job: &owner::Job| {
        pair.approve(job);
        eventually("the job is running", || {
            (services.trust_agent.count(sql!("SELECT COUNT(seed) FROM runs")) == 1).then_some(())
        });
        north.job(job.id).unwrap().noisy_overlaps.unwrap()
    };
    let first = overlaps(&cancelled);
    north.cancel(cancelled.id).unwrap();
    services.settle();
    let forgotten = pair.propose();
    overlaps(&forgotten);
    services.settle();

    cloud.rewind("before");
    services.both_tell("the cloud has gone back in time");
    let seeds = || services.trust_agent.count(sql!("SELECT COUNT(seed) FROM runs"));
    eventually("the forgotten job's seed is destroyed", || (seeds() == 0).then_some(()));
    assert_eq!(counts(north, id), [1, 1]);
    refused(Kind::NotFound, east.cloud().unwrap().get::<ModelView>(&format!("/v1/models/{id}")));
    refused(Kind::NotFound, south.model(other));
    assert!(refused(Kind::Gone, approve(south, &cancelled)).contains("before the cloud was restored"));
    assert_eq!(overlaps(&waiting), first);
}

#[test]
fn a_model_that_is_offered_again_outlasts_the_fact_of_its_withdrawal() {
    let services = Consortium::start();
    let owner = services.owner("Publisher");
    for _ in 0..2 {
        owner.withdraw_model(publish(&owner, None, 1).summary.id).unwrap();
    }
    let id = publish(&owner, None, 1).summary.id;
    services.settle();
    assert_eq!(counts(&owner, id), [0, 0]);
}

#[test]
fn a_long_list_of_facts_is_heard_in_pages() {
    let services = Consortium::start();
    let (cloud, Pair { north, study, tables, .. }) = (&services.cloud, Pair::new(&services));
    let upload = tables[0].send(&north, &study).id;
    let recorded: service::Result<()> = cloud.runtime.block_on(async {
        let mut session = cloud.runtime.context.database.write().await?;
        for _ in 0..450 {
            facts::record_change(&mut session).await?;
        }
        facts::record(&mut session, &Fact::UploadDestroyed(upload, north.fingerprint())).await?;
        session.commit().await
    });
    recorded.unwrap();
    services.settle();
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(seed) FROM upload_keys")), 0);
    assert!(!cloud.log().contains("gone back in time"));
}

#[test]
fn with_a_full_disk_the_log_tells_of_no_change_and_owners_can_still_read() {
    let services = Consortium::with(&[], &["--standing-seconds=0"]);
    let Pair { north, study, tables, .. } = Pair::new(&services);
    for (service, method, path, line) in [
        (&services.trust_agent, "PUT", "/withdrawal", "is destroyed"),
        (&services.cloud, "DELETE", "", "upload destroyed"),
    ] {
        let upload = tables[0].send(&north, &study).id;
        let path = format!("/v1/uploads/{upload}{path}");
        let withdraw = || service.called_by(north.identity()).call_bytes(method, &path, &[]);
        let is_logged =
            || service.log().lines().any(|logged| logged.contains(line) && logged.contains(&upload.to_string()));
        disk::prepare(&service.runtime);
        disk::fill(&service.runtime);
        refused(Kind::Unavailable, withdraw());
        assert!(!is_logged() && north.study(study.id).unwrap().uploads.len() == 1);
        disk::free(&service.runtime);
        withdraw().unwrap();
        assert!(is_logged());
        services.settle();
    }
}
