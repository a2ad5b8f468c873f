//! Published and kept models: who may ask, how often, and what a client that breaks off leaves behind.

use std::thread;

use backprop::Output;
use backprop::{
    Activation, Settings,
    predict::{Answer, Keep, Published, Reply},
};
use network::{FloatLayer, FloatNetwork, RowFormat, fit};
use owner::{Client, Job, Model, Reviewed};
use protocol::{
    Identity, Kind, Signed, Standing,
    model::{Consent, Interface, Offer, Picture},
    query::{Answers, Query},
    service::Role,
};
use service::sql;

use super::{
    fixture::{Pair, Table, expected, forged, schema, settings},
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

fn publish(owner: &Client, job: Option<&Job>, quota: u32) -> Model {
    let (model, interface) = small_model();
    owner.publish_imported("risk", &model, interface, job, quota).unwrap()
}

#[test]
fn many_clients_share_a_model_and_none_passes_its_quota() {
    let services = Consortium::with(&[], &["--standing-seconds=0"]);
    let [publisher, first, second] = ["Publisher", "First", "Second"].map(|name| services.owner(name));
    let (model, clear) = (publish(&publisher, None, 4), small_model().0);
    let id = model.summary.id;
    refused(Kind::NotFound, first.query(&model, &[0, 0]));
    refused(Kind::NotActive, publisher.grant(id, services.pending_owner("Pending").fingerprint(), 4));
    [&first, &second].iter().for_each(|client| publisher.grant(id, client.fingerprint(), 4).unwrap());
    refused(Kind::Forbidden, first.grant(id, first.fingerprint(), 400));
    refused(Kind::Forbidden, first.withdraw_model(id));
    assert_eq!(first.model(id).unwrap().summary.grants.len(), 1);

    let ask = |client: &Client, row: i64| {
        let words = [row, -7, 9, -row];
        client.query(&model, &words).map(|(replies, _)| assert_eq!(replies, clear.predict_clear(&words).unwrap()))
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

    // Ending a grant and giving it again does not clear its count.
    [0, 6].into_iter().for_each(|quota| publisher.grant(id, first.fingerprint(), quota).unwrap());
    assert_eq!(first.model(id).unwrap().summary.grants[0].left(), 2);
    services.set_standing(&first, Standing::Suspended);
    refused(Kind::NotActive, ask(&first, 0));
    assert!(!holds(&services.cloud.database_bytes(), &clear.to_bytes()[1..21]));
    publisher.withdraw_model(id).unwrap();
    refused(Kind::NotFound, ask(&publisher, 0));
}

#[test]
fn clients_that_vanish_over_tls_leave_the_cloud_healthy() {
    let services = Consortium::with(&["--tls-name=127.0.0.1"], &["--tls-name=127.0.0.1"]);
    let owner = services.owner("Publisher");
    let model = publish(&owner, None, 100);
    // More than may run at once, so that a turn which was not given back would show.
    for _ in 0..9 {
        services.cloud.relay.stall_after(12_000);
        thread::scope(|scope| {
            let asking = scope.spawn(|| owner.query(&model, &[1, 2]));
            eventually("the query stalls", || services.cloud.relay.stalled().then_some(()));
            services.cloud.relay.cut();
            assert!(asking.join().unwrap().unwrap_err().to_string().contains("the query broke off"));
        });
    }
    assert_eq!(owner.query(&model, &[1, 2]).unwrap().0, small_model().0.predict_clear(&[1, 2]).unwrap());
    assert_eq!(owner.model(model.summary.id).unwrap().summary.grants[0].used, 10);
    assert!(!services.cloud.log().contains("panicked"));
}

#[test]
fn a_kept_model_answers_its_members_and_a_released_one_is_published_only_by_consent() {
    let services = Consortium::start();
    let (pair, outsider) = (Pair::new(&services), services.owner("Outsider"));
    let Pair { north, south, .. } = &pair;
    let uploads: Vec<_> =
        pair.tables.iter().zip([north, south]).map(|(table, owner)| table.send(owner, &pair.study).id).collect();
    let keep = Some(Keep { answer: Answer::Probabilities, quota: 5 });
    let job = north.propose(&pair.study, &Settings { keep, ..settings() }, &uploads).unwrap();
    pair.approve(&job);
    north.wait(job.id, &mut |_| ()).unwrap();

    let (released, clear) = (south.outcome(&job).unwrap(), expected(&pair.tables, &settings()));
    assert_eq!(released.epochs, clear.epochs);
    assert!(
        released
            .network
            .layers
            .iter()
            .flat_map(|layer| layer.weights.iter().chain(&layer.bias))
            .all(|&weight| weight == 0.0)
    );
    let (network, features) = network::Model::new(&schema(), &clear.network).unwrap().on_codes();
    let (kept, codes) = (south.kept_model(&job).unwrap(), Table::of(&[0, 1], 50..54).codes);
    let replies = south.query_kept(&kept, &codes.iter().map(|&code| code.into()).collect::<Vec<_>>()).unwrap();
    for (reply, row) in replies.into_iter().zip(codes.chunks(2)) {
        let probability =
            |reply| if let Reply::Class { probabilities, .. } = reply { probabilities[1] } else { f64::NAN };
        let wanted = network.predict(&features.of(&[row[0].into(), row[1].into()]));
        assert!((probability(reply) - probability(wanted)).abs() < 0.03);
    }

    // A cloud that forgets the count gains its accomplice nothing: the trust agent has its own.
    services.cloud.tamper(sql!("DELETE FROM kept_queries"));
    assert!(refused(Kind::OverLimit, south.query_kept(&kept, &[1, 1, 2, 2])).contains("room for 1 more, not 2"));
    assert!(refused(Kind::Malformed, north.query_kept(&kept, &[70_000, 1])).contains("not valid"));
    refused(Kind::NotFound, outsider.query_kept(&kept, &[1, 1]));
    services.cloud.tamper(sql!(
        "INSERT INTO recipients (job, owner, contributes) VALUES ($1, $2, 0)",
        job.id,
        outsider.fingerprint()
    ));
    refused(Kind::NotFound, outsider.query_kept(&kept, &[1, 1]));
    let logged =
        north.audit_log().unwrap().lines.iter().filter(|line| format!("{line:?}").contains("model-queried")).count();
    assert_eq!(logged, 2);

    // Another member cannot have a sender's rows answered to itself.
    let keys = [(&services.cloud, Role::Cloud), (&services.trust_agent, Role::TrustAgent)]
        .map(|(service, role)| *service.address().introduce(role).unwrap().signer());
    let mut taken = Query::new(job.id, south.fingerprint(), &[1, 1], &keys[0], &keys[1]).unwrap();
    taken.sender = north.fingerprint();
    let path = format!("/v1/jobs/{}/model/query", job.id);
    refused(Kind::BadEnvelope, north.cloud().unwrap().put::<()>(&path, &Signed::new(north.identity(), taken)));

    // A query that is sent again is counted and logged once, even if it spent the last of the quota.
    let last = Query::new(job.id, north.fingerprint(), &[1; 8], &keys[0], &keys[1]).unwrap();
    let last = Signed::new(north.identity(), last);
    let send = || north.cloud().unwrap().put::<Answers>(&path, &last);
    let lines = north.audit_log().unwrap().lines.len();
    (0..3).for_each(|_| drop(send().unwrap()));
    refused(Kind::Conflict, send());
    assert_eq!(north.audit_log().unwrap().lines.len(), lines + 1);
    for service in [&services.cloud, &services.trust_agent] {
        assert_eq!(service.count(sql!("SELECT used FROM kept_queries WHERE owner = $1", north.fingerprint())), 5);
    }

    south.destroy_kept(job.id).unwrap();
    refused(Kind::NotFound, north.query_kept(&kept, &[1, 1]));
    assert_eq!(
        [&services.cloud, &services.trust_agent].map(|service| service.count(sql!("SELECT COUNT(*) FROM kept_models"))),
        [0, 0]
    );
    weights_wait_for_consent(&services, &pair, &job);
}

fn weights_wait_for_consent(services: &Consortium, Pair { north, south, .. }: &Pair, job: &Job) {
    let weights = || services.cloud.count(sql!("SELECT COUNT(weights) FROM models"));
    let offered = publish(north, Some(job), 4);
    let id = offered.summary.id;
    assert_eq!((&offered.summary.awaiting[..], weights()), (&[south.fingerprint()][..], 0));
    refused(Kind::NotReady, north.query(&offered, &[0, 0]));
    refused(Kind::OverLimit, north.grant(id, south.fingerprint(), 5));

    // A cloud that makes up the consent is not sent the weights.
    let offer: Signed<Offer> = services.cloud.read(sql!("SELECT offer FROM models")).remove(0);
    let consent =
        |signer: &Identity| Signed::new(signer, Consent { offer: offer.digest(), owner: south.fingerprint() });
    services.cloud.tamper(sql!(
        "UPDATE model_contributors SET consent = $1",
        forged(&consent(south.identity()), &consent(north.identity()))
    ));
    let (model, interface) = small_model();
    assert!(north.publish_imported("risk", &model, interface, Some(job), 4).is_err() && weights() == 0);

    // Nor does a consent count once its key is retired.
    south.consent(Reviewed::by_whole_id(&south.model(id).unwrap(), &id.to_string()).unwrap()).unwrap();
    let south = Client::new(south.identity().rotated(), services.endpoints()).unwrap();
    south.publish_keys().unwrap();
    assert!(!publish(north, Some(job), 4).summary.live && weights() == 0);

    south.consent(Reviewed::by_whole_id(&south.model(id).unwrap(), &id.to_string()).unwrap()).unwrap();
    assert!(publish(north, Some(job), 4).summary.live && weights() == 1);
    south.withdraw_model(id).unwrap();
    assert_eq!(weights(), 0);
}
