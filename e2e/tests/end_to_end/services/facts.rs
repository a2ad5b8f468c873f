//! What a fact must show before it is acted on, and how many an owner can cause.

use owner::Client;
use protocol::{
    Digest, Kind, Signed, UploadId, limits,
    owner::{KeyChain, Succession},
    study::Departure,
    upload::KeyRequest,
};
use service::{
    facts::{self, Fact},
    sql,
};

use super::{
    fixture::{Pair, Table},
    harness::{Consortium, refused},
    queries::publish,
};

#[test]
fn an_upload_id_that_a_restore_has_freed_gives_no_power_over_its_upload() {
    let services = Consortium::start();
    let (trust_agent, Pair { north, south, study, tables, .. }) = (&services.trust_agent, Pair::new(&services));
    trust_agent.back_up("before");
    let upload = tables[0].send(&north, &study).id;
    services.settle();
    trust_agent.restore("before");
    trust_agent.restart(&[]);
    services.settle();

    let (other, path) = (south.trust_agent(), format!("/v1/uploads/{upload}"));
    other.put::<String>(&format!("{path}/key"), &KeyRequest { study: study.id }).unwrap();
    other.delete(&format!("{path}/key")).unwrap();
    other.put::<Vec<UploadId>>(&format!("{path}/withdrawal"), &()).unwrap();
    services.settle();
    let held = || services.cloud.count(sql!("SELECT COUNT(aes_key) FROM uploads"));
    assert_eq!(held(), 1);
    north.withdraw(upload).unwrap();
    assert_eq!(held(), 0);
}

#[test]
fn the_cloud_checks_a_departure_that_it_hears_of() {
    let services = Consortium::start();
    let (trust_agent, Pair { north, south, study, tables, .. }) = (&services.trust_agent, Pair::new(&services));
    tables[1].send(&south, &study);
    let (stranger, member) = (protocol::Identity::generate(), south.fingerprint());
    let signed = |by| Signed::new(&stranger, Departure { study: study.id, member, by });
    let succession = Signed::new(&stranger, Succession { owner: member, next: stranger.public_keys() });
    let grafted = KeyChain { successions: vec![succession], ..south.identity().key_chain() };
    let recorded: service::Result<()> = trust_agent.runtime.block_on(async {
        let mut session = trust_agent.runtime.context.database.write().await?;
        for (by, keys) in [
            (member, None),
            (member, Some(south.identity().key_chain())),
            (member, Some(stranger.key_chain())),
            (member, Some(grafted)),
            (stranger.fingerprint(), Some(stranger.key_chain())),
        ] {
            facts::record(&mut session, &Fact::Departed(signed(by).into(), keys.map(Box::new))).await?;
        }
        session.commit().await
    });
    recorded.unwrap();
    let departures_and_uploads = || {
        services.settle();
        [sql!("SELECT COUNT(*) FROM departures"), sql!("SELECT COUNT(aes_key) FROM uploads")]
            .map(|query| services.cloud.count(query))
    };
    assert_eq!(departures_and_uploads(), [0, 1]);

    let creator = Client::new(north.identity().rotated(), services.endpoints()).unwrap();
    creator.publish_keys().unwrap();
    let removal = Signed::new(creator.identity(), Departure { study: study.id, member, by: north.fingerprint() });
    creator.trust_agent().put::<Vec<UploadId>>("/v1/departures", &removal).unwrap();
    assert_eq!(departures_and_uploads(), [1, 0]);
}

#[test]
fn a_repeat_adds_no_fact_and_changes_have_a_daily_limit() {
    let services = Consortium::start();
    let (both, Pair { north, south, study, .. }) = ([&services.cloud, &services.trust_agent], Pair::new(&services));
    let model = publish(&north, None, 1).summary.id;
    let repeat = || {
        north.trust_agent().put::<String>(&format!("/v1/pseudonym-keys/{}", Digest([1; 32])), &()).unwrap();
        north.set_cap(&study, 2.0).unwrap();
        north.grant(model, south.fingerprint(), 5).unwrap();
        north.remove_webhook().unwrap();
        services.settle();
        services.cloud.count(sql!("SELECT COUNT(*) FROM facts"))
    };
    let facts = repeat();
    both.iter()
        .for_each(|service| service.tamper(sql!("UPDATE daily_changes SET changes = $1", limits::DAILY_CHANGES)));
    assert_eq!(repeat(), facts);

    assert!(refused(Kind::OverLimit, north.set_cap(&study, 3.0)).contains("in a day"));
    refused(Kind::OverLimit, north.grant(model, south.fingerprint(), 6));
    refused(Kind::OverLimit, Table::of(&[0], 0..1).upload(&north, &study, None));
    south.set_cap(&study, 3.0).unwrap();
    north.set_cap(&study, 0.0).unwrap();
    north.grant(model, south.fingerprint(), 0).unwrap();

    both.iter().for_each(|service| service.tamper(sql!("UPDATE daily_changes SET day = day - 1")));
    assert!(repeat() > facts);
}
