//! Published models: who may ask, how often, under which name, and what a client that cheats or breaks off gets.

use std::thread;

use backprop::{
    Activation, Output,
    predict::{Answer, Published},
};
use network::{FloatLayer, FloatNetwork, RowFormat, fit};
use owner::{
    Client, Job, Model,
    prediction::{Found, Served},
};
use protocol::{
    Identity, Kind, ModelId, Signed, Standing,
    model::{Interface, ModelView, Picture},
    query::{Answers, Query, Subject},
};
use service::sql;

use super::{
    harness::{Consortium, eventually, refused},
    secrecy::holds,
};

pub fn small_model() -> (Published, Interface) {
    let layers = vec![
        FloatLayer { weights: vec![1.5, -0.7, 0.3, 2.1], bias: vec![0.2, -0.4], activation: Some(Activation::Relu) },
        FloatLayer { weights: vec![1.0, -1.3], bias: vec![0.1], activation: None },
    ];
    let network = FloatNetwork { layers, relu_cap: f64::INFINITY, output: Output::Sigmoid };
    let (model, _) = fit(&network, &RowFormat::Values(vec![[0.0, 1.0]; 2]), &[], Answer::Probabilities).unwrap();
    let classes = vec!["no".into(), "yes".into()];
    let interface = Interface {
        shape: model.shape().clone(),
        schema: None,
        fields: Vec::new(),
        classes,
        picture: Picture::default(),
    };
    (model, interface)
}

pub fn publish(owner: &Client, job: Option<&Job>, quota: u32) -> Model {
    let (model, interface) = small_model();
    owner.publish_imported("risk", &model, interface, job, quota).unwrap()
}

/// The rows that the cloud and the trust agent have each counted for `owner`.
pub fn counts(owner: &Client, model: ModelId) -> [usize; 2] {
    [owner.cloud().unwrap(), owner.trust_agent()].map(|server| {
        let view: ModelView = server.get(&format!("/v1/models/{model}")).unwrap();
        view.summary.grants.iter().find(|grant| grant.owner == owner.fingerprint()).unwrap().used
    })
}

#[test]
fn many_clients_share_a_model_and_each_server_holds_them_to_their_quota() {
    let services = Consortium::with(&[], &["--standing-seconds=0"]);
    let [publisher, first, second] = ["Publisher", "First", "Second"].map(|name| services.owner(name));
    let (model, clear) = (publish(&publisher, None, 4), small_model().0);
    let (id, target) = (model.summary.id, publisher.target(&model).unwrap());
    refused(Kind::NotFound, first.query(&target, &[0, 0]));
    refused(Kind::NotActive, publisher.grant(id, services.pending_owner("Pending").fingerprint(), 4));
    [&first, &second].iter().for_each(|client| publisher.grant(id, client.fingerprint(), 4).unwrap());
    refused(Kind::Forbidden, first.grant(id, first.fingerprint(), 400));
    refused(Kind::Forbidden, first.withdraw_model(id));
    assert_eq!(first.model(id).unwrap().summary.grants.len(), 1);

    let ask = |client: &Client, row: i64| {
        let words = [row, -7, 9, -row];
        client.query(&target, &words).map(|got| assert_eq!(got.replies, clear.predict_clear(&words).unwrap()))
    };
    let outcomes: Vec<_> = thread::scope(|scope| {
        let asking: Vec<_> = (0..6)
            .zip([&first, &second].into_iter().cycle())
            .map(|(row, client)| scope.spawn(move || ask(client, row)))
            .collect();
        asking.into_iter().map(|asking| asking.join().unwrap()).collect()
    });
    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 4, "{outcomes:?}");
    assert!(refused(Kind::OverLimit, ask(&first, 0)).contains("your quota of 4 rows for this model is spent"));
    assert_eq!(counts(&first, id), [4, 4]);
    assert_eq!(format!("{:?}", publisher.audit_log().unwrap()).matches("published-model-queried").count(), 4);

    // Ending a grant and giving it again does not clear its count.
    [0, 6].into_iter().for_each(|quota| publisher.grant(id, first.fingerprint(), quota).unwrap());
    assert_eq!(first.model(id).unwrap().summary.grants[0].left(), 2);
    // Either server refuses, whatever the other's records say.
    for service in [&services.cloud, &services.trust_agent] {
        service.tamper(sql!("UPDATE name_grants SET used = 0 WHERE owner = $1", second.fingerprint()));
        refused(Kind::OverLimit, ask(&second, 0));
        service.tamper(sql!("UPDATE name_grants SET used = 4 WHERE owner = $1", second.fingerprint()));
    }
    let stranger = services.owner("Stranger");
    services.cloud.tamper(sql!(
        "UPDATE name_grants SET owner = $2, used = 0 WHERE owner = $1",
        second.fingerprint(),
        stranger.fingerprint()
    ));
    refused(Kind::NotFound, ask(&stranger, 0));

    services.set_standing(&first, Standing::Suspended);
    refused(Kind::NotActive, ask(&first, 0));
    assert!(!holds(&services.cloud.database_bytes(), &clear.to_bytes()[1..21]));
    publisher.withdraw_model(id).unwrap();
    refused(Kind::NotFound, ask(&publisher, 0));
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(*) FROM name_grants")), 0);
}

#[test]
fn a_client_that_sends_any_shares_gets_a_refusal_or_the_answers_to_valid_rows() {
    let services = Consortium::start();
    let [client, other] = ["Client", "Other"].map(|name| services.owner(name));
    let layers = vec![FloatLayer { weights: vec![1.5], bias: vec![0.2], activation: None }];
    let network = FloatNetwork { layers, relu_cap: f64::INFINITY, output: Output::Number };
    let (clear, _) = fit(&network, &RowFormat::Values(vec![[0.0, 1.0]]), &[], Answer::Probabilities).unwrap();
    let interface = Interface { shape: clear.shape().clone(), classes: Vec::new(), ..small_model().1 };
    let model = client.publish_imported("line", &clear, interface, None, 100).unwrap();
    let (id, target, valid) = (model.summary.id, client.target(&model).unwrap(), clear.shape().input.range());
    let sealed = |rows, cloud: &[u8], seed: &[u8]| {
        Query::from_shares(target.subject, client.fingerprint(), rows, [cloud, seed], &target.servers).unwrap()
    };

    let honest = clear.predict_clear(&Vec::from_iter(valid.min..=valid.max)).unwrap();
    let noise: Vec<u8> = (0..60u32).map(|at| (at * at * 37) as u8).collect();
    let arbitrary = client.send_query(&target, sealed(20, &noise, &[255; 32])).unwrap().replies;
    let outside = client.query(&target, &[valid.min - 1, valid.max + 1, 1 << 22, i64::MIN]).unwrap().replies;
    assert!(arbitrary.iter().chain(&outside).all(|reply| honest.contains(reply)));

    for (kind, query) in [
        (Kind::Malformed, sealed(2, &[0; 5], &[0; 32])),
        (Kind::Malformed, sealed(1, &[0; 6], &[0; 32])),
        (Kind::Malformed, sealed(1, &[0; 3], &[0; 31])),
        (Kind::OverLimit, sealed(0, &[], &[0; 32])),
        (Kind::OverLimit, sealed(33, &[0; 99], &[0; 32])),
        (Kind::OverLimit, sealed(usize::MAX, &[0; 3], &[0; 32])),
    ] {
        refused(kind, client.send_query(&target, query));
    }
    // Nor can it claim fewer rows than it sealed, or have another owner's rows answered to itself.
    client.grant(id, other.fingerprint(), 9).unwrap();
    let (mut fewer, mut taken) = (sealed(2, &[0; 6], &[0; 32]), sealed(1, &[0; 3], &[0; 32]));
    (fewer.rows, taken.sender) = (1, other.fingerprint());
    refused(Kind::BadEnvelope, client.send_query(&target, fewer));
    refused(Kind::BadEnvelope, other.send_query(&target, taken));
    let forged = Signed::new(&Identity::generate(), sealed(1, &[0; 3], &[0; 32]));
    refused(Kind::BadSignature, client.cloud().unwrap().put::<Answers>("/v1/queries", &forged));
    assert_eq!(counts(&client, id), [24, 24]);

    // A query that is sent again is counted once, and the shares of two of its runs are not taken for an answer.
    let again = Signed::new(client.identity(), sealed(1, &[0; 3], &[0; 32]));
    let send = || client.cloud().unwrap().put::<Answers>("/v1/queries", &again);
    let [first, second, _] = [(); 3].map(|()| send().unwrap());
    refused(Kind::Conflict, send());
    assert_eq!(counts(&client, id), [25, 25]);
    let open = |answers: &Answers| again.claimed().open(client.identity(), answers, &target.servers).map(drop);
    open(&first).unwrap();
    assert_eq!(open(&Answers { trust_agent: second.trust_agent, ..first }).unwrap_err().kind, Kind::Damaged);
    assert!(![&services.cloud, &services.trust_agent].iter().any(|service| service.log().contains("panicked")));
}

#[test]
fn the_largest_query_is_under_a_mebibyte() {
    let (owner, rows) = (Identity::generate(), backprop::predict::Shape::MAX_BATCH);
    let (words, servers) = (vec![0; rows * backprop::MAX_FEATURES], [owner.public_keys(); 2]);
    let query = Query::new(Subject::Offer(ModelId([0; 16])), owner.fingerprint(), rows, &words, &servers).unwrap();
    assert!(serde_json::to_vec(&Signed::new(&owner, query)).unwrap().len() < 1 << 20);
}

#[test]
fn a_query_whose_link_breaks_over_tls_is_sent_again_and_counted_once() {
    let services = Consortium::with(&["--tls-name=127.0.0.1"], &["--tls-name=127.0.0.1"]);
    let owner = services.owner("Publisher");
    let model = publish(&owner, None, 100);
    let (target, expected) = (owner.target(&model).unwrap(), small_model().0.predict_clear(&[1, 2]).unwrap());
    // More than may run at once, so that a turn which was not given back would show.
    for _ in 0..9 {
        services.trust_agent.relay.stall_after(25_000);
        thread::scope(|scope| {
            let asking = scope.spawn(|| owner.query(&target, &[1, 2]));
            eventually("the query stalls", || services.trust_agent.relay.stalled().then_some(()));
            services.trust_agent.relay.cut();
            assert_eq!(asking.join().unwrap().unwrap().replies, expected);
        });
    }
    assert_eq!(counts(&owner, model.summary.id), [9, 9]);
}

#[test]
fn a_new_version_takes_over_with_the_grants_and_a_name_stays_with_its_publisher() {
    let services = Consortium::start();
    let [vendor, rival, client] = ["Vendor", "Rival", "Client"].map(|name| services.owner(name));
    let found = |wanted: &str| {
        Served::find(&client, wanted).map(|served| match served.found {
            Found::Offered(model) => (model.offer.publisher, model.offer.version),
            Found::Kept(job) => panic!("{job:?}"),
        })
    };
    let first = publish(&vendor, None, 5);
    assert_eq!(publish(&vendor, None, 5).summary.id, first.summary.id);
    vendor.grant(first.summary.id, client.fingerprint(), 3).unwrap();
    assert_eq!(found("risk").unwrap(), (vendor.fingerprint(), 1));
    let prefix = format!("{:.8}", first.summary.id);
    assert_eq!(found(&prefix).unwrap().1, 1);
    let under_way = client.target(&first).unwrap();
    client.query(&under_way, &[1, 2]).unwrap();

    let second = publish(&vendor, None, 6);
    assert_eq!((found("risk").unwrap(), client.models().unwrap().len()), ((vendor.fingerprint(), 2), 1));
    client.query(&under_way, &[1, 2]).unwrap();
    client.query(&client.target(&second).unwrap(), &[1, 2]).unwrap();
    refused(Kind::OverLimit, client.query(&under_way, &[1, 2]));
    assert_eq!(counts(&client, second.summary.id), [3, 3]);
    assert_eq!(found(&prefix).unwrap().1, 1);

    // Old versions go when there are too many, and a day after they were replaced.
    let versions = || services.cloud.count(sql!("SELECT COUNT(*) FROM offers"));
    (7..15).for_each(|quota| drop(publish(&vendor, None, quota)));
    assert_eq!(versions(), protocol::limits::MODEL_VERSIONS);
    services.cloud.tamper(sql!("UPDATE offers SET live_at = live_at - 90000"));
    services.cloud.restart(&[]);
    eventually("replaced versions are deleted", || (versions() == 1).then_some(()));
    refused(Kind::NotFound, vendor.model(second.summary.id));
    // The start of an ID is not free for another offer that begins like it.
    assert!(matches!(found(&prefix), Err(owner::Error::PinnedModelGone { .. })));

    // Another owner's model of the same name changes nothing, even once the first is withdrawn.
    rival.grant(publish(&rival, None, 5).summary.id, client.fingerprint(), 5).unwrap();
    assert_eq!(found("risk").unwrap().0, vendor.fingerprint());
    vendor.withdraw_model(vendor.model_to_grant("risk").unwrap().summary.id).unwrap();
    assert!(matches!(found("risk"), Err(owner::Error::PinnedModelGone { .. })));
    assert!(found(&format!("{}/risk", vendor.fingerprint())).is_err());
    assert_eq!(found(&format!("{}/risk", rival.fingerprint())).unwrap().0, rival.fingerprint());
    assert!(client.unpin("risk").unwrap());
    assert_eq!(found("risk").unwrap().0, rival.fingerprint());
}
