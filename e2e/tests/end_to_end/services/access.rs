//! Who gets in, and for how long.

use owner::{Client, Endpoints};
use protocol::{
    Error, Fingerprint, Identity, Kind, Problem, Profile, Signed, Standing, UploadId,
    budget::Cap,
    job::Closing,
    model::{Consent, ModelView},
    now,
    query::{Query, Subject},
    service::Token,
    study::Departure,
    upload::{Completion, Draft, KeyRequest, UploadKey},
};
use serde_json::{Value, json};
use service::sql;
use ureq::http::Request;

use super::{
    fixture::{Pair, program, schema, settings},
    harness::{Consortium, eventually, http, refused},
};

/// The routes that need no token. Those with a body are authenticated by its signature.
const OPEN: [&str; 6] = [
    "get /healthz",
    "get /readyz",
    "get /openapi.json",
    "get /v1/service",
    "put /v1/owners/{owner}",
    "put /v1/owners/{owner}/keys",
];
/// The routes on which an active owner sees only what is its own, or whose fingerprint it knows.
const FOR_ANY_ACTIVE_OWNER: [&str; 10] = [
    "get /v1/webhook",
    "put /v1/webhook",
    "delete /v1/webhook",
    "get /v1/budgets/{study}",
    "put /v1/pseudonym-keys/{nonce}",
    "get /v1/models",
    "get /v1/studies",
    "get /v1/standing",
    "get /v1/audit",
    "post /v1/register/extracts",
];

#[test]
fn every_route_turns_away_whoever_has_no_business_there() {
    let services = Consortium::with(&[], &["--standing-seconds=0", "--webhook-allow=127.0.0.1"]);
    let pair = Pair::new(&services);
    let (pending, outsider, stranger) =
        (services.pending_owner("Pending"), services.owner("Outsider"), Identity::generate());
    let job = pair.propose();
    let (signed_job, upload) = (pair.signed_job(job.id), job.uploads[0].id);
    let key_request = KeyRequest { study: pair.study.id };
    let key: Signed<UploadKey> =
        pair.north.trust_agent().put(&format!("/v1/uploads/{upload}/key"), &key_request).unwrap();
    let (model, interface) = super::queries::small_model();
    let model = pair.north.publish_imported("risk", &model, interface, None, 1).unwrap().summary.id;
    let view: ModelView = pair.north.cloud().unwrap().get(&format!("/v1/models/{model}")).unwrap();
    let offer = &view.offer;
    let (keys, sender) = (outsider.identity().public_keys(), outsider.fingerprint());
    let query =
        Signed::new(outsider.identity(), Query::new(Subject::Offer(model), sender, 1, &[1, 1], &[keys; 2]).unwrap());
    let (device, enrolment) = super::devices::enrolled(&pair.north, elm::enrolment::Holder::Device);
    services.set_standing(&pair.south, Standing::Suspended);

    // Each body is one that the route would take from the right caller, so only the caller can be the reason to refuse.
    let body = |operation: &str, is_cloud| match operation {
        "put /v1/studies/{study}" => json!(signed_job.membership),
        "put /v1/studies/{study}/id-lists/{list}" => json!(1),
        "put /v1/departures" => {
            let departure = Departure { study: pair.study.id, member: pair.north.fingerprint(), by: sender };
            json!(Signed::new(outsider.identity(), departure))
        }
        "put /v1/uploads/{upload}" => {
            json!(Draft { outline: signed_job.manifests[0].claimed().outline.clone(), key: key.clone() })
        }
        "put /v1/uploads/{upload}/key" => json!(key_request),
        "put /v1/uploads/{upload}/manifest" => {
            json!(Completion { manifest: signed_job.manifests[0].clone(), replaces: None })
        }
        "put /v1/jobs/{job}" if is_cloud => json!(signed_job.terms),
        "put /v1/jobs/{job}" => {
            json!(super::fixture::admission_request(
                signed_job.clone(),
                program(&pair.tables, &settings()).join().clone()
            ))
        }
        "put /v1/jobs/{job}/approval" => json!(signed_job.approvals[0]),
        "put /v1/jobs/{job}/closing" => json!(Closing { state: protocol::JobState::Cancelled }),
        "put /v1/budgets/{study}/cap" => {
            let cap = Cap { study: pair.study.id, owner: pair.north.fingerprint(), epsilon: 8.0 };
            json!(Signed::new(pair.north.identity(), cap))
        }
        "put /v1/elm/credentials/{credential}" => json!(enrolment),
        "put /v1/models/{model}" => json!({ "offer": offer }),
        "put /v1/models/{model}/consent" => {
            json!(Signed::new(outsider.identity(), Consent { offer: offer.digest(), owner: sender }))
        }
        "put /v1/models/{model}/grants/{owner}" => json!(1),
        "put /v1/models/{model}/inherited" => json!(view),
        "put /v1/queries" => json!(query),
        "put /v1/webhook" => json!(format!("http://{}/", services.cloud.relay.address)),
        _ => json!([]),
    };
    let mut walked = 0;
    for (service, other) in [(&services.cloud, &services.trust_agent), (&services.trust_agent, &services.cloud)] {
        let north = pair.north.fingerprint();
        let token = |identity: &Identity| Some(Token::issue(identity, service.key()).to_string());
        let norths =
            |signer: &Identity, aud, exp| Some(Signed::new(signer, Token { sub: north, aud, exp }).to_string());
        let callers = [
            ("nobody", None, &[401][..]),
            ("an unregistered key", token(&stranger), &[401]),
            ("a device", token(&device), &[401]),
            ("an impostor", norths(outsider.identity(), service.key(), now() + 60), &[401]),
            ("the other service's token", norths(pair.north.identity(), other.key(), now() + 60), &[401]),
            ("an expired token", norths(pair.north.identity(), service.key(), now() - 1), &[401]),
            ("a lasting token", norths(pair.north.identity(), service.key(), now() + 3600), &[401]),
            ("a pending owner", token(pending.identity()), &[403]),
            ("a suspended member", token(pair.south.identity()), &[403]),
            ("a non-member", token(outsider.identity()), &[403, 404, 409]),
        ];
        let document = http().get(service.url("/openapi.json")).call().unwrap().body_mut().read_to_vec().unwrap();
        let document: Value = serde_json::from_slice(&document).unwrap();
        for (pattern, item) in document["paths"].as_object().unwrap() {
            for method in item.as_object().unwrap().keys() {
                let operation = format!("{method} {pattern}");
                assert_eq!(item[method]["parameters"].as_array().unwrap().len(), pattern.matches('{').count());
                if OPEN.contains(&&*operation) {
                    continue;
                }
                let ids = [
                    ("{study}", pair.study.id.to_string()),
                    ("{upload}", upload.to_string()),
                    ("{job}", job.id.to_string()),
                    ("{request}", "f".repeat(64)),
                    ("{owner}", north.to_string()),
                    ("{nonce}", "c".repeat(64)),
                    ("{list}", "d".repeat(64)),
                    ("{credential}", "b".repeat(32)),
                    ("{model}", model.to_string()),
                ];
                let path =
                    ids.iter().fold(pattern.replace("{position}", "0"), |path, (name, id)| path.replace(name, id));
                let body = if matches!(&**method, "put" | "post") {
                    body(&operation, service.key() == services.cloud.key()).to_string()
                } else {
                    String::new()
                };
                for (caller, token, statuses) in &callers {
                    // Split agents belong to no study.
                    if *caller == "a non-member" && pattern.starts_with("/v1/elm/")
                        || *caller == "a device" && pattern == elm::CALLS_PATH
                    {
                        continue;
                    }
                    let mut request = Request::builder().method(&*method.to_uppercase()).uri(service.url(&path));
                    if let Some(token) = token {
                        request = request.header("authorization", format!("Bearer {token}"));
                    }
                    let mut response =
                        http().run(request.header("content-type", "application/json").body(&body).unwrap()).unwrap();
                    let (status, answer) = (response.status().as_u16(), response.body_mut().read_to_string().unwrap());
                    // Any active owner may send a piece ahead. The request that it belongs to is checked like any other.
                    if *caller == "a non-member" && pattern.starts_with("/v1/pieces/") {
                        assert_eq!(status, 204, "{answer}");
                        continue;
                    }
                    let allowed = *caller == "a non-member" && FOR_ANY_ACTIVE_OWNER.contains(&&*operation)
                        || *statuses == [403] && operation == "get /v1/standing";
                    let statuses = if allowed {
                        &[200]
                    } else if pattern == "/metrics" {
                        &[401]
                    } else {
                        *statuses
                    };
                    assert!(statuses.contains(&status), "{operation} as {caller}: {status} {answer}");
                    if allowed {
                        assert!(!answer.contains(&pair.study.id.to_string()), "{operation} as {caller}: {answer}");
                    } else {
                        assert_eq!(response.headers()["content-type"], "application/problem+json");
                        let problem: Problem = serde_json::from_str(&answer).unwrap();
                        let kinds = document["components"]["schemas"]["Kind"]["enum"].as_array().unwrap();
                        assert!(problem.status == status && kinds.contains(&json!(problem.kind)), "{answer}");
                    }
                }
                walked += 1;
            }
        }
    }
    assert!(walked >= 26, "only {walked} routes are documented");
    let untouched = pair.north.job(job.id).unwrap();
    assert_eq!((untouched.status.awaiting.len(), untouched.study.uploads.len()), (2, 2));
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(seed) FROM upload_keys")), 2);
}

#[test]
fn only_an_active_owner_can_upload() {
    let services = Consortium::with(&[], &["--standing-seconds=1"]);
    let pair = Pair::new(&services);
    let pending = services.pending_owner("Pending");
    let upload = |owner: &Client| pair.tables[1].upload(owner, &pair.study, None);

    assert!(refused(Kind::NotActive, upload(&pending)).contains("not activated yet"));
    let key_path = format!("/v1/uploads/{}/key", UploadId([1; 16]));
    refused(Kind::NotActive, pending.trust_agent().put::<String>(&key_path, &KeyRequest { study: pair.study.id }));
    refused(Kind::NotActive, pair.north.invite(&pair.study, &[pending.fingerprint()]));
    refused(Kind::NotActive, pending.create_study("own", &schema(), &[]));
    assert_eq!(services.trust_agent.count(sql!("SELECT COUNT(*) FROM upload_keys")), 0);
    assert_eq!(services.cloud.count(sql!("SELECT COUNT(*) FROM uploads")), 0);

    pair.south.studies().unwrap();
    services.set_standing(&pair.south, Standing::Suspended);
    let error = eventually("the cloud learns of the suspension", || pair.south.studies().err());
    assert_eq!(error.kind(), Some(Kind::NotActive));
    let profile = Profile { organisation: "A new name".into(), contact: "new@example.org".into() };
    assert_eq!(pair.south.register(&profile).unwrap(), Standing::Suspended);
    services.set_standing(&pair.south, Standing::Active);
    upload(&pair.south).unwrap();
    assert_eq!(pair.north.study(pair.study.id).unwrap().organisation(pair.south.fingerprint()), "South Laboratory");
}

#[test]
fn a_wrong_key_or_address_gives_one_clear_error() {
    let services = Consortium::start();
    let (trust_agent, cloud) = (services.trust_agent.address(), services.cloud.address());
    let discover = |trust_agent: &protocol::Address, key| Endpoints::discover(trust_agent.clone(), cloud.clone(), key);
    assert_eq!(discover(&trust_agent, None).unwrap(), services.endpoints());
    assert!(matches!(discover(&trust_agent, Some(Fingerprint([0; 16]))), Err(Error::Untrusted(_))));
    assert!(discover(&cloud, None).unwrap_err().to_string().contains("it is a cloud"));

    let owner = services.owner("North Clinic");
    trust_agent::Admin(&services.trust_agent.runtime).trust_cloud(Fingerprint([1; 16])).unwrap();
    assert!(
        owner.studies().unwrap_err().to_string().contains(&format!("the cloud has the key {}", services.cloud.key()))
    );
    refused(Kind::Unauthenticated, services.as_cloud().look_up(&[]));
    services.trust_agent.kill();
    assert!(discover(&trust_agent, None).unwrap_err().to_string().starts_with("cannot reach the trust agent"));
}
