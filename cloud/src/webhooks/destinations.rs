//! Where the cloud may post. Any member can name a URL, so none may lead into the operator's own network.

use std::time::Duration;

use protocol::{Kind, Problem, limits, service::RELEASE, webhook::Delivery};
use ureq::{
    Agent,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver},
        transport::NextTimeout,
    },
};

use super::public_address::is_public;

const PATIENCE: Duration = Duration::from_secs(15);
const HTTPS_PORT: u16 = 443;

/// The operator's rules for webhooks.
#[derive(clap::Args, Clone, Default)]
pub struct Destinations {
    /// Hosts, each with or without a :PORT, that webhooks may name though they are not public or serve no HTTPS
    #[arg(long, env = "BLINDPROP_WEBHOOK_ALLOW", value_name = "HOST", value_delimiter = ',', value_parser = host_entry)]
    webhook_allow: Vec<String>,
    /// Refuse webhooks on all other hosts, public ones too
    #[arg(long, env = "BLINDPROP_WEBHOOK_ALLOW_ONLY")]
    webhook_allow_only: bool,
}

fn host_entry(text: &str) -> Result<String, &'static str> {
    let is_host = text.parse::<ureq::http::uri::Authority>().is_ok() && !text.contains(['*', '@']);
    is_host.then(|| text.to_lowercase()).ok_or("write a host like chat.example.org, 192.0.2.1:8080 or [2001:db8::1]")
}

/// A URL that the rules admit.
pub struct Destination {
    host: String,
    port: u16,
    /// Whether the operator has listed its host. If not, each of its addresses must be public.
    is_allowed: bool,
}

impl Destinations {
    /// Applies the rules that need no lookup.
    pub fn admit(&self, url: &str) -> Result<Destination, Problem> {
        let uri = url.parse::<Uri>().ok().filter(|_| url.len() <= limits::WEBHOOK_BYTES);
        let parts = uri.as_ref().and_then(|uri| match (uri.scheme_str()?, uri.authority()?) {
            (_, authority) if authority.as_str().contains('@') || authority.host().is_empty() => None,
            (scheme @ ("http" | "https"), authority) => Some((scheme == "https", authority)),
            _ => None,
        });
        let (is_secure, authority) = parts.ok_or_else(|| {
            Kind::Malformed.because("a webhook is a URL like https://example.org/hook, without a user or password")
        })?;
        let (host, port) = (authority.host().to_lowercase(), authority.port_u16());
        let port = port.unwrap_or(if is_secure { HTTPS_PORT } else { 80 });
        let is_allowed = self.webhook_allow.contains(&host) || self.webhook_allow.contains(&format!("{host}:{port}"));
        let host = host.trim_matches(['[', ']']).to_owned();
        if !is_allowed {
            let remedy = "Ask the cloud's operator to allow yours";
            Kind::Forbidden
                .unless(!self.webhook_allow_only, format!("this cloud calls only the hosts that it lists. {remedy}"))?;
            let is_usual = is_secure && port == HTTPS_PORT && host.parse().map_or(true, is_public);
            Kind::Forbidden.unless(is_usual, format!("a webhook needs https, port 443 and a public host. {remedy}"))?;
        }
        Ok(Destination { host, port, is_allowed })
    }

    /// Posts once. The cause of a failure is for the owner, so it has nothing of the URL's path or the answer's body.
    pub(super) fn post(&self, url: &str, delivery: &Delivery) -> Result<(), String> {
        // The rules may have changed since the webhook was set.
        let Destination { host, port, is_allowed } = self.admit(url).map_err(|refusal| refusal.detail)?;
        // A proxy would look the name up again, where its answer cannot be checked.
        let proxy = if is_allowed { protocol::Proxy::from_environment(&host, port) } else { Ok(None) };
        let config = Agent::config_builder()
            .proxy(proxy.map_err(|_| "the cloud's proxy is not set up correctly")?.map(Into::into))
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(format!("blindprop/{RELEASE}"))
            .timeout_global(Some(PATIENCE));
        let client = protocol::http_client(config.build(), None, Guard { is_allowed });
        let body = serde_json::to_vec(delivery).expect("a delivery has string keys only");
        match client.post(url).content_type("application/json").send(&body).map(|answer| answer.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(status) if status.is_redirection() => Err(format!("HTTP {status}, and redirects are not followed")),
            Ok(status) => Err(format!("HTTP {status}")),
            Err(ureq::Error::HostNotFound) => Err("its host has no address that the cloud may call".into()),
            Err(ureq::Error::Timeout(_)) => Err("no answer in time".into()),
            Err(ureq::Error::Io(cause)) => Err(cause.to_string()),
            Err(_) => Err("no usable answer".into()),
        }
    }
}

/// A URL's scheme, host and port.
pub fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    Some(format!("{}://{}", uri.scheme()?, uri.authority()?))
}

/// Checks the very addresses that are then dialled, so that a name cannot change in between.
#[derive(Debug)]
struct Guard {
    is_allowed: bool,
}

impl Resolver for Guard {
    fn resolve(&self, uri: &Uri, config: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let found = DefaultResolver::default().resolve(uri, config, timeout).ok();
        // One error for both, so that a member cannot find out which names the operator's network has.
        found
            .filter(|addresses| self.is_allowed || addresses.iter().all(|address| is_public(address.ip())))
            .ok_or(ureq::Error::HostNotFound)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn only_listed_hosts_are_excused() {
        let webhook_allow = ["Chat.internal", "192.0.2.1:8080"].map(|host| host_entry(host).unwrap()).into();
        let rules = Destinations { webhook_allow, webhook_allow_only: false };
        let verdict = |rules: &Destinations, url| rules.admit(url).map(|it| it.is_allowed).map_err(|it| it.kind);
        for (url, expected) in [
            ("https://example.org/hook?key=1", Ok(false)),
            ("https://chat.internal.example.org/", Ok(false)),
            ("http://CHAT.internal:81/", Ok(true)),
            ("http://192.0.2.1:8080/", Ok(true)),
            ("http://192.0.2.1:8081/", Err(Kind::Forbidden)),
            ("https://192.0.2.1/", Err(Kind::Forbidden)),
            ("https://[::ffff:192.0.2.1]/", Err(Kind::Forbidden)),
            ("http://example.org:443/", Err(Kind::Forbidden)),
            ("https://example.org:8443/", Err(Kind::Forbidden)),
            ("https://chat.internal@example.org/", Err(Kind::Malformed)),
            ("ftp://chat.internal/", Err(Kind::Malformed)),
            ("https://example.org/a b", Err(Kind::Malformed)),
            ("example.org", Err(Kind::Malformed)),
        ] {
            assert_eq!(verdict(&rules, url), expected, "{url}");
        }
        let strict = Destinations { webhook_allow_only: true, ..rules };
        assert_eq!(verdict(&strict, "https://example.org/"), Err(Kind::Forbidden));
        assert_eq!(verdict(&strict, "https://chat.internal/"), Ok(true));
    }

    #[test]
    fn a_name_for_a_private_address_is_never_dialled() {
        let receiver = TcpListener::bind("127.0.0.1:0").unwrap();
        receiver.set_nonblocking(true).unwrap();
        let url = format!("http://localhost:{}/", receiver.local_addr().unwrap().port());
        let config = Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build();
        let refusal = protocol::http_client(config, None, Guard { is_allowed: false }).post(url).send_empty();
        assert!(matches!(refusal, Err(ureq::Error::HostNotFound)) && receiver.accept().is_err());
    }
}
