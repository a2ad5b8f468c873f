//! What an operator relies on: TLS, limits, metrics, and clear errors at the start.

use std::{
    fs,
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use backprop::Settings;
use owner::Client;
use protocol::{
    Address, Error, Identity, Kind, Profile, Signed, limits,
    service::{Introduction, PROTOCOL, Role},
};

use super::{
    faults::{stall_at, waits_because},
    fixture::{Pair, Table, approve, expected, schema, settings},
    harness::{Consortium, Service, http, refused},
    secrecy::holds,
};

#[test]
fn a_job_runs_over_tls_and_an_unknown_certificate_is_refused() {
    let services = Consortium::with(&["--tls-name=127.0.0.1"], &["--tls-name=127.0.0.1"]);
    let certificate = services.trust_agent.address();
    services.trust_agent.restart(&[]);
    assert_eq!(services.trust_agent.address(), certificate);
    services.trust_agent.relay.record();
    let pair = Pair::new(&services);
    let job = pair.propose();
    pair.approve(&job);
    pair.finish(&job);
    let traffic = services.trust_agent.relay.conversations().concat().concat();
    assert!(traffic.len() as u64 > pair.link_bytes() / 2 && !holds(&traffic, b"/v1/jobs/"));

    for ca in [None, services.cloud.address().ca().map(String::from)] {
        let error = Address::new(certificate.url(), ca).unwrap().introduce(Role::TrustAgent).unwrap_err();
        assert!(matches!(error, Error::Tls { .. }), "{error}");
    }
}

#[test]
fn a_service_refuses_to_start_unsafely() {
    let trust_agent = Service::new(Role::TrustAgent, &[]);
    let refusal = |flags: &[&str]| trust_agent.spawn(flags).listening().unwrap_err();
    assert!(refusal(&["--listen=0.0.0.0:0"]).contains("TLS is required"));
    if crate::database_url().is_none() {
        trust_agent.restart(&[]);
        assert!(refusal(&[]).contains("another process is serving"));
        trust_agent.kill();
    }
    for secret in ["service.key", "admin-token"] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(fs::metadata(trust_agent.file(secret)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    fs::remove_file(trust_agent.file("service.key")).unwrap();
    assert!(refusal(&[]).contains("Restore service.key"));
}

#[test]
fn limits_are_refused_at_once_and_metrics_count_them() {
    let services = Consortium::with(&["--registrations-per-minute=2"], &[]);
    let owner = services.owner("North Clinic");
    let register = || {
        let profile = Profile { organisation: "Another".into(), contact: "data@example.org".into() };
        Client::new(Identity::generate(), services.endpoints()).unwrap().register(&profile)
    };
    // The minute may turn once on the way.
    refused(Kind::TooFast, (0..5).try_for_each(|_| register().map(drop)));

    // The answer comes on the strength of the announced length, before any of the body.
    let mut socket = TcpStream::connect(services.trust_agent.relay.address).unwrap();
    let (path, length) = (format!("/v1/owners/{}", owner.fingerprint()), limits::JSON_BYTES + 1);
    write!(
        socket,
        "PUT {path} HTTP/1.1\r\nhost: a\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n"
    )
    .unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    let study = owner.create_study("limits", &schema(), &[]).unwrap();
    refused(Kind::Conflict, owner.create_study("limits", &schema(), &[]));
    let upload = [Table::of(&[0, 2], 0..30).send(&owner, &study).id];
    let huge = Settings { hidden: vec![100_000], ..settings() };
    assert!(owner.propose(&study, &huge, &upload).unwrap_err().to_string().contains("hidden layer"));
    let job = owner.propose(&study, &settings(), &upload).unwrap();
    let view: protocol::job::JobView = owner.cloud().unwrap().get(&format!("/v1/jobs/{}", job.id)).unwrap();
    let propose = |settings: &Settings| {
        let (nonce, settings) = (protocol::Digest(protocol::random()), settings.clone());
        let terms =
            Signed::new(owner.identity(), protocol::job::Terms { nonce, settings, ..view.terms.claimed().clone() });
        owner.cloud().unwrap().put::<()>(&format!("/v1/jobs/{}", terms.id()), &terms)
    };
    refused(Kind::Unsuitable, propose(&huge));
    (1..limits::OPEN_JOBS).for_each(|_| propose(&settings()).unwrap());
    refused(Kind::OverLimit, propose(&settings()));

    let request = http()
        .get(services.cloud.url("/metrics"))
        .header("authorization", format!("Bearer {}", services.cloud.admin_token()));
    let metrics = request.call().unwrap().body_mut().read_to_string().unwrap();
    assert!(metrics.contains("blindprop_jobs{state=\"proposed\"} 32"), "{metrics}");
    assert!(metrics.contains("blindprop_http_requests_total{route=\"/v1/jobs/{job}\",status=\"422\"} 2"), "{metrics}");
    for path in ["/healthz", "/readyz"] {
        assert_eq!(http().get(services.cloud.url(path)).call().unwrap().status(), 200);
    }
}

/// Stands in for a service of another release: it gives every caller this introduction.
fn introduce_as(identity: &Identity, role: Role, protocol: u32) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let introduction = Introduction { role, protocol, release: "9.0.0".into(), partner: None, time: None };
    let body = format!("\"{}\"", Signed::new(identity, introduction));
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
            _ = socket.read(&mut [0; 4096]).and_then(|_| socket.write_all((head + &body).as_bytes()));
        }
    });
    address
}

#[test]
fn an_owner_is_told_of_a_newer_protocol() {
    let cloud = introduce_as(&Identity::generate(), Role::Cloud, PROTOCOL + 1);
    let error = Address::new(format!("http://{cloud}"), None).unwrap().introduce(Role::Cloud).unwrap_err();
    assert!(error.to_string().contains("Upgrade the older one"), "{error}");
}

#[test]
fn a_job_waits_while_the_servers_run_different_releases() {
    let services = Consortium::with(&[], &["--standing-seconds=60"]);
    let (trust_agent, pair) = (&services.trust_agent, Pair::new(&services));
    let job = pair.propose();
    stall_at(&services, &pair, &job, 10);
    let upgraded = introduce_as(&trust_agent.runtime.context.identity, Role::TrustAgent, PROTOCOL);
    trust_agent.relay.point_at(Some(&upgraded.to_string()));
    trust_agent.relay.cut();
    waits_because(&pair, &job, "the trust agent runs release 9.0.0");
    trust_agent.restart(&[]);
    pair.finish(&job);
}

/// Prints how long status requests take while a job trains and 100 owners register and upload, then trains on theirs.
#[test]
#[ignore = "a measurement; run it with --release --nocapture"]
fn a_hundred_owners() {
    let services = Consortium::with(&["--registrations-per-minute=1000"], &[]);
    let pair = Pair::new(&services);
    let uploads: Vec<_> = pair.propose().uploads.iter().map(|upload| upload.id).collect();
    let long = pair
        .north
        .propose(&pair.study, &Settings { hidden: vec![32], epochs: Some(1000), ..settings() }, &uploads)
        .unwrap();
    pair.approve(&long);
    let tables: Vec<_> = (0..100).map(|owner| Table::of(&[0, 1, 2], 3 * owner..3 * owner + 3)).collect();
    let (start, busy) = (Instant::now(), AtomicBool::new(true));
    fn each<T: Sync, U: Send>(items: &[T], work: impl Fn(usize, &T) -> U + Sync) -> Vec<U> {
        thread::scope(|scope| {
            let work = &work;
            let threads: Vec<_> =
                items.iter().enumerate().map(|(index, item)| scope.spawn(move || work(index, item))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }
    let (mut times, owners, study, uploads) = thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut times = Vec::new();
            while busy.load(Ordering::Relaxed) && start.elapsed() < Duration::from_secs(600) {
                let asked = Instant::now();
                assert!(!pair.north.status(long.id).unwrap().state.has_ended());
                times.push(asked.elapsed());
                thread::sleep(Duration::from_millis(5));
            }
            times
        });
        let owners = each(&tables, |index, _| services.owner(&format!("Owner {index}")));
        let members: Vec<_> = owners.iter().map(Client::fingerprint).collect();
        let study = owners[0].create_study("hundred", &schema(), &members).unwrap();
        let uploads = each(&owners, |index, owner| tables[index].send(owner, &owner.study(study.id).unwrap()).id);
        busy.store(false, Ordering::Relaxed);
        (watcher.join().unwrap(), owners, study, uploads)
    });
    times.sort();
    let (median, p99) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    println!(
        "uploaded after {:?}; {} status requests: median {median:?}, 99th percentile {p99:?}",
        start.elapsed(),
        times.len()
    );

    pair.north.cancel(long.id).unwrap();
    let settings = Settings { batch: Some(64), epochs: Some(1), ..settings() };
    let job = owners[0].propose(&study, &settings, &uploads).unwrap();
    each(&owners, |_, owner| approve(owner, &owner.job(job.id).unwrap()).unwrap());
    println!("approved after {:?}", start.elapsed());
    owners[0].wait(job.id, &mut |_| ()).unwrap();
    let expected = expected(&tables, &settings);
    each(&owners, |_, owner| assert_eq!(owner.outcome(&job).unwrap(), expected));
    println!("every owner has the model after {:?}", start.elapsed());
}
