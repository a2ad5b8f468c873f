//! Models that several owners trained: kept for the members, offered to others, or published, each only by consent.

use backprop::{
    Settings,
    predict::{Answer, Keep, Reply},
};
use owner::{
    Client, Job, Model, Reviewed,
    prediction::{Found, Served},
};
use protocol::{
    Identity, Kind, Signed,
    model::{Consent, Offer, Offering, Weights},
};
use service::sql;

use super::{
    fixture::{Pair, Table, expected, forged, schema, settings},
    harness::{Consortium, refused},
    queries::{counts, publish, small_model},
};

fn consent(owner: &Client, model: &Model) -> owner::Result<()> {
    let id = model.summary.id;
    owner.consent(Reviewed::by_whole_id(&owner.model(id)?, &id.to_string())?)
}

#[test]
fn a_joint_model_answers_its_members_and_others_only_by_consent() {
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
    let mut weights = released.network.layers.iter().flat_map(|layer| layer.weights.iter().chain(&layer.bias));
    assert!(weights.all(|&weight| weight == 0.0));
    let (network, features) = network::Model::new(&schema(), &clear.network).unwrap().on_codes();
    let (kept, codes) = (south.kept_target(&job).unwrap(), Table::of(&[0, 1], 50..54).codes);
    let replies = south.query(&kept, &codes.iter().map(|&code| code.into()).collect::<Vec<_>>()).unwrap().replies;
    for (reply, row) in replies.into_iter().zip(codes.chunks(2)) {
        let probability =
            |reply| if let Reply::Class { probabilities, .. } = reply { probabilities[1] } else { f64::NAN };
        let wanted = network.predict(&features.of(&[row[0].into(), row[1].into()]));
        assert!((probability(reply) - probability(wanted)).abs() < 0.03);
    }

    // A cloud that forgets the count gains its accomplice nothing: the trust agent has its own.
    services.cloud.tamper(sql!("DELETE FROM kept_queries"));
    assert!(refused(Kind::OverLimit, south.query(&kept, &[1, 1, 2, 2])).contains("room for 1 more, not 2"));
    refused(Kind::NotFound, outsider.query(&kept, &[1, 1]));
    let insert = "INSERT INTO recipients (job, owner, contributes) VALUES ($1, $2, 0)";
    services.cloud.tamper(sql!(insert, job.id, outsider.fingerprint()));
    refused(Kind::NotFound, outsider.query(&kept, &[1, 1]));
    services.cloud.tamper(sql!("DELETE FROM recipients WHERE owner = $1", outsider.fingerprint()));
    assert_eq!(format!("{:?}", north.audit_log().unwrap()).matches("model-queried").count(), 1);

    // A later proposal does not take the study's name from its kept model.
    north.propose(&pair.study, &settings(), &uploads).unwrap();
    assert!(matches!(Served::find(north, &pair.study.name).unwrap().found, Found::Kept(found) if found.id == job.id));

    let offered = grants_wait_for_consent(&services, &pair, &job, &outsider);
    services.cloud.tamper(sql!("UPDATE kept_models SET run = 'another'"));
    assert!(refused(Kind::Conflict, north.query(&kept, &[1, 1])).contains("different training runs"));

    south.destroy_kept(job.id).unwrap();
    refused(Kind::NotFound, north.query(&kept, &[1, 1]));
    refused(Kind::NotFound, north.model(offered.summary.id));
    for service in [&services.cloud, &services.trust_agent] {
        let left = "SELECT (SELECT COUNT(*) FROM kept_models) + (SELECT COUNT(*) FROM name_grants)";
        assert_eq!(service.count(sql!(left)), 0);
    }
    weights_wait_for_consent(&services, &pair, &job);
}

fn grants_wait_for_consent(
    services: &Consortium,
    Pair { north, south, .. }: &Pair,
    job: &Job,
    first: &Client,
) -> Model {
    let second = services.owner("Second");
    let offered = north.offer_kept(job, "joint", &[first.fingerprint()], Some(3)).unwrap();
    let (target, row) = (north.target(&offered).unwrap(), [20_000, 9_000]);
    assert!(offered.summary.awaiting == [south.fingerprint()] && first.models().unwrap().is_empty());
    refused(Kind::NotFound, first.query(&target, &row));

    // A consent that only the cloud has on record counts for nothing.
    let signed: Signed<Offer> = services.cloud.read(sql!("SELECT offer FROM offers")).remove(0);
    let made_up = Signed::new(north.identity(), Consent { offer: signed.digest(), owner: south.fingerprint() });
    refused(
        Kind::BadSignature,
        north.trust_agent().put::<()>(&format!("/v1/models/{}/consent", signed.id()), &made_up),
    );
    services.cloud.tamper(sql!("UPDATE offer_contributors SET consent = $1", made_up));
    refused(Kind::NotFound, first.query(&target, &row));

    consent(south, &offered).unwrap();
    let seen = first.find_model("joint").unwrap().unwrap();
    assert!(seen.audience.is_none() && seen.summary.grants.len() == 1);
    let members = north.query(&north.kept_target(job).unwrap(), &row).unwrap().replies;
    assert_eq!(first.query(&first.target(&seen).unwrap(), &row).unwrap().replies, members);
    // A member's rows count once, by whichever name it asks.
    refused(Kind::OverLimit, south.query(&target, &[1, 1, 2, 2]));

    // The publisher's word alone admits nobody else, and raises no quota.
    [&second, first].iter().for_each(|owner| north.grant(offered.summary.id, owner.fingerprint(), 100).unwrap());
    refused(Kind::NotFound, second.query(&target, &row));
    refused(Kind::OverLimit, first.query(&target, &[1; 6]));
    let (_, wider) = north.grant_each(&offered, &[second.fingerprint()], Some(2)).unwrap();
    let wider_target = north.target(&wider).unwrap();
    refused(Kind::NotFound, second.query(&wider_target, &row));
    assert_eq!(first.find_model("joint").unwrap().unwrap().offer.version, 1);
    assert_eq!(south.model_to_approve("joint").unwrap().summary.id, wider.summary.id);
    consent(south, &wider).unwrap();
    [&second, first].iter().for_each(|owner| drop(owner.query(&wider_target, &row).unwrap()));
    assert_eq!(counts(first, wider.summary.id), [2, 2]);

    // Ending a grant needs nobody's consent.
    assert_eq!(north.grant_each(&wider, &[second.fingerprint()], Some(0)).unwrap().1.summary.id, wider.summary.id);
    refused(Kind::NotFound, second.query(&wider_target, &row));

    // No contributor consents to an offer that would turn the answers into other numbers.
    let Weights::Kept { audience, .. } = wider.offer.weights else { unreachable!() };
    let skewed = Offer { weights: Weights::Kept { audience, units: (2.0, 0.0) }, ..wider.offer.clone() };
    let skewed = Offering { offer: Signed::new(north.identity(), skewed), audience: wider.audience.clone() };
    north.cloud().unwrap().put::<()>(&format!("/v1/models/{}", skewed.offer.id()), &skewed).unwrap();
    let refusal = consent(south, &south.model(skewed.offer.id()).unwrap()).unwrap_err();
    assert!(refusal.to_string().contains("does not describe"));
    wider
}

fn weights_wait_for_consent(services: &Consortium, Pair { north, south, .. }: &Pair, job: &Job) {
    let weights = || services.cloud.count(sql!("SELECT COUNT(weights) FROM offers"));
    let offered = publish(north, Some(job), 4);
    let id = offered.summary.id;
    assert_eq!((&offered.summary.awaiting[..], weights()), (&[south.fingerprint()][..], 0));
    refused(Kind::NotReady, north.query(&north.target(&offered).unwrap(), &[0, 0]));
    refused(Kind::OverLimit, north.grant(id, south.fingerprint(), 5));

    // A cloud that makes up the consent is not sent the weights.
    let offer: Signed<Offer> = services.cloud.read(sql!("SELECT offer FROM offers")).remove(0);
    let consent =
        |signer: &Identity| Signed::new(signer, Consent { offer: offer.digest(), owner: south.fingerprint() });
    services.cloud.tamper(sql!(
        "UPDATE offer_contributors SET consent = $1",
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
