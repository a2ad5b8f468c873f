//! nginx in front of the services.

use std::{fs, sync::Arc, time::Duration};

use backprop::{CHUNK_ROWS, Join};
use elm::{Cloud, Matrix, Window, wire::Query};
use owner::{Client, Endpoints, agents::RemoteCloud};
use protocol::{
    Address, Fingerprint, JobState, Remote, Signed,
    job::{Admission, Approval, Terms},
    service::Role,
    upload::{Manifest, Outline},
};
use table::Schema;

use super::programs::{Daemon, authority_and_server, free_port, key_of};
use crate::{
    assert_refused, json_result,
    services::{
        desk::Desk,
        faults::waits_because,
        fixture::{Pair, Table, admission_request, schema},
        harness::Consortium,
        queries::publish,
    },
};

fn through(owner: &Client, services: &Consortium, [trust_agent, cloud]: [Address; 2]) -> Client {
    Client::new(owner.identity().clone(), Endpoints { trust_agent, cloud, ..services.endpoints() }).unwrap()
}

/// Has a job admitted whose two uploads claim so many rows. The trust agent never sees more of them than that.
fn admit_large(pair: &Pair, trust_agent: &Remote, rows: usize) -> Admission {
    let (mut case, owners) = (pair.signed_job(pair.propose().id), [pair.north.identity(), pair.south.identity()]);
    for (signed, owner) in case.manifests.iter_mut().zip(owners) {
        let outline = Outline { rows, ..signed.claimed().outline.clone() };
        *signed = Signed::new(owner, Manifest { outline, ..signed.claimed().clone() });
    }
    let uploads = case.manifests.iter().map(|signed| (signed.claimed().outline.id, signed.digest())).collect();
    case.terms = Signed::new(owners[0], Terms { uploads, ..case.terms.claimed().clone() });
    for (signed, owner) in case.approvals.iter_mut().zip(owners) {
        *signed = Signed::new(owner, Approval { terms: case.terms.digest(), ..signed.claimed().clone() });
    }
    let pseudonyms = Vec::from_iter((0..rows as u128).map(u128::to_be_bytes));
    let uploads = pair.tables.each_ref().map(|table| (&table.columns[..], &pseudonyms[..]));
    let join = Join::new(&schema().layout(), &pair.settings, &uploads).unwrap();
    trust_agent.put(&format!("/v1/jobs/{}", case.terms.id()), &admission_request(case, join)).unwrap()
}

#[test]
#[ignore = "needs nginx"]
fn nginx_with_its_defaults_passes_large_requests_and_is_told_what_to_set() {
    let (services, ports) = (Consortium::start(), [(); 3].map(|()| free_port()));
    let (trust_agent, cloud) = (services.trust_agent.url(""), services.cloud.url(""));
    let servers = [(&trust_agent, ""), (&cloud, ""), (&trust_agent, "client_max_body_size 1k;")]
        .into_iter()
        .zip(ports)
        .map(|((url, more), port)| {
            format!("server {{ listen 127.0.0.1:{port}; {more} location / {{ proxy_pass {url}; }} }}")
        });
    let _nginx = Daemon::nginx(&servers.collect::<String>(), ports[2]);
    let [trust_agent, cloud, strict] =
        ports.map(|port| Address::new(format!("http://127.0.0.1:{port}"), None).unwrap());
    let pair = Pair::new(&services);
    let owner = through(&pair.north, &services, [trust_agent.clone(), cloud]);

    let columns = (0..100).map(|at| format!("{{ name = 'c{at}', type = 'number', range = [0, 1] }},"));
    let wide = format!("version = 1\nlabel = 'c0'\ncolumns = [{}]", columns.collect::<String>());
    let study = owner.create_study("wide", &Schema::from_toml(&wide).unwrap(), &[]).unwrap();
    let table =
        Table { columns: (0..100).collect(), codes: vec![1; 100 * CHUNK_ROWS], ..Table::of(&[], 0..CHUNK_ROWS) };
    assert_eq!(table.send(&owner, &study).id, owner.study(study.id).unwrap().uploads[0].id);

    let window = Window { row: 3, column: 5, inputs: 2500, units: 2 };
    // Nearly the largest call. No WebSocket passes here, so it goes as a request.
    let query = Query { window, gain: None, values: (0..99 * 2500).collect() };
    let answer = RemoteCloud::new(&owner).unwrap().multiply(&query.to_bytes()).unwrap();
    assert_eq!(answer, query.answer(Matrix::default()).unwrap().to_bytes());

    let as_cloud = |address| {
        let cloud = Arc::clone(&services.cloud.runtime.context.identity);
        Remote::new(Role::TrustAgent, address, services.trust_agent.key(), cloud, Duration::ZERO).unwrap()
    };
    assert_eq!(admit_large(&pair, &as_cloud(trust_agent.clone()), 240_000).state, JobState::Running);

    let refusal = as_cloud(strict).look_up(&[Fingerprint([0; 16]); 100]).unwrap_err().to_string();
    assert!(refusal.contains("3501 bytes") && refusal.contains("client_max_body_size 1m"), "{refusal}");
    services.cloud.restart(&[&format!("--trust-agent={}", trust_agent.url())]);
    let job = pair.propose();
    pair.approve(&job);
    waits_because(&pair, &job, "proxy_set_header Upgrade $http_upgrade");
}

#[test]
#[ignore = "needs nginx and openssl"]
fn the_shipped_configuration_carries_a_job_and_a_query_under_the_systems_authority() {
    let (services, desk, ports) = (Consortium::start(), Desk::empty(), [free_port(), free_port()]);
    let [authority, server] = authority_and_server(desk.0.path());
    let shipped = ports.iter().fold(include_str!("../../../../../deploy/nginx.conf").to_owned(), |text, port| {
        text.replacen("listen 443", &format!("listen 127.0.0.1:{port}"), 1)
    });
    let shipped = (shipped.replace("/etc/ssl/blindprop/fullchain.pem", &server))
        .replace("/etc/ssl/blindprop/privkey.pem", &key_of(&server))
        .replace("http://127.0.0.1:7700", &services.trust_agent.url(""))
        .replace("http://127.0.0.1:7701", &services.cloud.url(""));
    let _nginx = Daemon::nginx(&shipped, ports[1]);
    let urls @ [trust_agent, cloud] = &ports.map(|port| format!("https://127.0.0.1:{port}"));

    let register = format!("register --organisation a --contact c --trust-agent {trust_agent} --cloud {cloud}");
    assert_refused(desk.run(&register), &["--trust-agent-ca"]);
    json_result(desk.command(&[], &register).env("SSL_CERT_FILE", &authority).output().unwrap());

    services.cloud.kill();
    let flag = format!("--trust-agent={trust_agent}");
    services.cloud.adopt(services.cloud.spawn_with(&[&flag], &[("SSL_CERT_FILE", &authority)]));
    let pair = Pair::new(&services);
    let addresses = urls.each_ref().map(|url| Address::new(url, fs::read_to_string(&authority).ok()).unwrap());
    let pair = Pair { north: through(&pair.north, &services, addresses), ..pair };
    let job = pair.propose();
    pair.approve(&job);
    pair.finish(&job);
    let target = pair.north.target(&publish(&pair.north, None, 1)).unwrap();
    assert_eq!(pair.north.query(&target, &[1, 2]).unwrap().replies.len(), 1);
}
