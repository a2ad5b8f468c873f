//! Callers behind an egress proxy, and certificates that `openssl req -x509` made.

use std::fs;

use protocol::{Address, service::Role};

use super::programs::{Daemon, authority_and_server, certificate, free_port, key_of};
use crate::{
    assert_refused, json_result,
    services::{
        desk::Desk,
        fixture::Pair,
        harness::{Consortium, Service},
        queries::publish,
        relay::Relay,
    },
};

fn serve_with(service: &Service, certificate: &str) {
    fs::copy(certificate, service.file("tls-cert.pem")).unwrap();
    service.restart(&[&format!("--tls-cert={certificate}"), &format!("--tls-key={}", key_of(certificate))]);
}

#[test]
#[ignore = "needs tinyproxy, socat and openssl"]
fn requests_and_links_go_through_the_proxy_which_errors_name_without_its_password() {
    let (services, desk, [port, secure_port]) = (Consortium::start(), Desk::empty(), [free_port(), free_port()]);
    let settings = format!("Port {port}\nListen 127.0.0.1\nTimeout 600\nLogFile \"log\"\nBasicAuth desk s3cret\n");
    let _tinyproxy = Daemon::start("tinyproxy -d -c settings", &settings, port);
    let proxy = Relay::new();
    proxy.point_at(Some(&format!("127.0.0.1:{port}")));
    proxy.record();
    let pinned = certificate(desk.0.path(), "trust-agent", "");
    serve_with(&services.trust_agent, &pinned);
    // Loopback is never sent to a proxy. This address reaches the same socket.
    let trust_agent = services.trust_agent.url("").replace("127.0.0.1", "0.0.0.0");
    let restart_cloud = |variables: &[(&str, &str)]| {
        let flags = [&*format!("--trust-agent={trust_agent}"), &format!("--trust-agent-ca={pinned}")];
        let variables = [variables, &[("no_proxy", "none.example")]].concat();
        services.cloud.kill();
        services.cloud.adopt(services.cloud.spawn_with(&flags, &variables));
    };
    let (right, wrong) = (format!("http://desk:s3%63ret@{}", proxy.address), format!("desk:s3cre@{}", proxy.address));
    restart_cloud(&[("https_proxy", &right)]);

    let register = format!(
        "register --organisation a --contact c --trust-agent {trust_agent} --trust-agent-ca {pinned} --cloud {}",
        services.cloud.url("")
    );
    let refusal = desk.command(&[], &register).env("HTTPS_PROXY", &wrong).output().unwrap();
    assert!(!String::from_utf8_lossy(&refusal.stderr).contains("s3cre"));
    assert_refused(refusal, &[&format!("through the proxy {} that HTTPS_PROXY names", proxy.address)]);
    for variables in [[("ALL_PROXY", &*right), ("NO_PROXY", "")], [("HTTPS_PROXY", &wrong), ("NO_PROXY", "0.0.0.0")]] {
        json_result(desk.command(&[], &register).envs(variables).output().unwrap());
    }

    let pair = Pair::new(&services);
    let target = pair.north.target(&publish(&pair.north, None, 2)).unwrap();
    let carried = || proxy.conversations().concat().concat().len() as u64;
    let (before, answer) = (carried(), pair.north.query(&target, &[1, 2]).unwrap().replies);
    // A query's link carries the base transfers, and the requests around it far less.
    assert!(carried() > before + 20_000 && !services.cloud.log().contains("s3"), "{before} {}", carried());

    // A proxy that is itself reached over TLS is checked against the system's authorities, not the pinned certificate.
    let [authority, server] = authority_and_server(desk.0.path());
    let listen = format!("OPENSSL-LISTEN:{secure_port},bind=127.0.0.1,fork,verify=0,nodelay,cert={server}");
    let socat = format!("socat -lf log {listen},key={} TCP:{},nodelay", key_of(&server), proxy.address);
    let _socat = Daemon::start(&socat, "", secure_port);
    let secure = format!("https://desk:s3cret@127.0.0.1:{secure_port}");
    restart_cloud(&[("https_proxy", &secure), ("SSL_CERT_FILE", &authority)]);
    assert_eq!(pair.north.query(&target, &[1, 2]).unwrap().replies, answer);
}

#[test]
#[ignore = "needs openssl and faketime"]
fn a_pinned_certificate_counts_for_its_own_key_dates_and_names() {
    let (service, desk) = (Service::new(Role::TrustAgent, &[]), Desk::empty());
    let make = |name, flags| certificate(desk.0.path(), name, flags);
    let introduce = |pinned: &str| {
        let address = Address::new(service.url(""), fs::read_to_string(pinned).ok()).unwrap();
        address.introduce(Role::TrustAgent).map(drop).map_err(|error| error.to_string())
    };
    let plain = make("plain", "-days 30");
    serve_with(&service, &plain);
    assert_eq!(introduce(&plain), Ok(()));
    let url = service.url("");
    let register = format!("register --organisation a --contact c --trust-agent {url} --cloud {url} --trust-agent-ca");
    let later = desk.command(&["faketime", "-f", "+31d"], &format!("{register} {plain}")).output().unwrap();
    assert!(!String::from_utf8_lossy(&later.stderr).contains("--trust-agent-ca"));
    assert_refused(later, &["expired", "renew"]);
    // Another key under the same subject.
    assert!(introduce(&make("plain", "-days 30")).unwrap_err().contains("that has changed"));

    let named = make("named", "-addext subjectAltName=DNS:other.example");
    serve_with(&service, &named);
    assert!(introduce(&named).unwrap_err().contains("Use a name that the certificate lists"));
}
