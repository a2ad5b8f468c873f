//! HTTP to one service: TLS, the pinned key, tokens, retries and problems.

use std::{
    net::IpAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use ureq::{
    Agent as HttpClient,
    http::{Request, Uri},
    tls::{PemItem, RootCerts, TlsConfig},
};

use crate::{
    error::Error,
    identity::Identity,
    ids::Fingerprint,
    limits,
    owner::{Directory, RegisterEntries},
    problem::{Kind, printable},
    service::{Introduction, PROTOCOL, RELEASE, Role, Token},
    signed::Signed,
    to_json,
};

const JSON: &str = "application/json";
/// Tokens are reused, because signing one costs as much as the rest of a small request.
const TOKEN_REUSE_SECONDS: i64 = 10;

/// The cryptography of every TLS connection.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but the pairings it protects have none either")]
pub fn tls_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Where a service is, and whom to believe about its TLS certificate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ca: Option<String>,
}

impl Address {
    /// With `ca`, PEM certificates, only those are trusted; without, the public authorities are.
    pub fn new(url: impl AsRef<str>, ca: Option<String>) -> Result<Self, Error> {
        let address = Self { url: url.as_ref().trim().trim_end_matches('/').into(), ca };
        address.http_client().map(|_| address)
    }

    /// The URL, without a slash at the end.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The certificates that stand in for the public authorities.
    pub fn ca(&self) -> Option<&str> {
        self.ca.as_deref()
    }

    /// Asks the service who it is. The answer is signed, but by a key that the caller has yet to judge.
    pub fn introduce(&self, role: Role) -> Result<Signed<Introduction>, Error> {
        Connection::new(role, self.clone())?.introduce()
    }

    fn http_client(&self) -> Result<HttpClient, Error> {
        let url = &self.url;
        let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.ok_or_else(|| Error::Invalid(format!("{url:?} is not an address like https://example.org")))?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
        if !loopback && uri.scheme_str() != Some("https") {
            return Err(Error::Invalid(format!("{url} is not on this machine, so it must be reached by https://")));
        }
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(tls_provider())
            .root_certs(self.ca().map_or(Ok(RootCerts::WebPki), roots)?);
        let config = HttpClient::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(format!("blindprop/{RELEASE}"))
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_per_read(Some(Duration::from_secs(120)))
            .timeout_per_write(Some(Duration::from_secs(120)));
        Ok(if loopback { config.proxy(None) } else { config }.build().into())
    }
}

fn roots(pem: &str) -> Result<RootCerts, Error> {
    let certificates: Vec<_> = ureq::tls::parse_pem(pem.as_bytes())
        .filter_map(|item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None })
        .collect();
    if certificates.is_empty() {
        return Err(Error::invalid("the certificate file holds no PEM certificate (-----BEGIN CERTIFICATE-----)"));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}

struct Connection {
    role: Role,
    address: Address,
    http_client: HttpClient,
}

impl Connection {
    fn new(role: Role, address: Address) -> Result<Self, Error> {
        Ok(Self { role, http_client: address.http_client()?, address })
    }

    fn introduce(&self) -> Result<Signed<Introduction>, Error> {
        let signed: Signed<Introduction> = self.parse(&self.exchange("GET", "/v1/service", None, JSON, &[])?)?;
        let introduction = signed.by(signed.signer().fingerprint())?;
        if introduction.role != self.role {
            return Err(self.garbled(format!("it is a {}", introduction.role)));
        }
        if introduction.protocol != PROTOCOL {
            return Err(Error::Version { service: self.role, theirs: introduction.protocol, ours: PROTOCOL });
        }
        Ok(signed)
    }

    fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(if body.is_empty() { b"null" } else { body }).map_err(|cause| self.garbled(cause))
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        authorization: Option<String>,
        content_type: &str,
        body: &[u8],
    ) -> Result<Vec<u8>, Error> {
        interrupt::checkpoint();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.address.url));
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        let response = if body.is_empty() {
            self.http_client.run(request.body(()).map_err(Error::invalid)?)
        } else {
            self.http_client.run(request.header("content-type", content_type).body(body).map_err(Error::invalid)?)
        };
        let mut response = response.map_err(|cause| self.broken(cause))?;
        let status = response.status();
        let body = response.body_mut().with_config().limit(limits::LARGE_MESSAGE_BYTES as u64).read_to_vec();
        let body = body.map_err(|cause| self.broken(cause))?;
        if status.is_success() {
            return Ok(body);
        }
        Err(match serde_json::from_slice(&body) {
            Ok(problem) => Error::Refused { service: self.role, problem },
            // A proxy answers like this while the service behind it restarts.
            Err(_) if (502..=504).contains(&status.as_u16()) => self.broken(ureq::Error::StatusCode(status.as_u16())),
            Err(_) => self.garbled(format!("HTTP {status}")),
        })
    }

    fn broken(&self, cause: ureq::Error) -> Error {
        let (service, url) = (self.role, self.address.url.clone());
        if matches!(cause, ureq::Error::Protocol(_)) && url.starts_with("http://") {
            return Error::Unreachable { service, url, cause: format!("{cause}. If it serves TLS, write https://") };
        }
        let cause = cause.into_io();
        if cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) {
            Error::Tls { service, url, cause: cause.to_string() }
        } else {
            Error::Unreachable { service, url, cause: cause.to_string() }
        }
    }

    fn garbled(&self, cause: impl ToString) -> Error {
        Error::Garbled { service: self.role, url: self.address.url.clone(), cause: printable(&cause.to_string()) }
    }
}

/// A service with a pinned key, called as one identity.
pub struct Remote {
    connection: Connection,
    key: Fingerprint,
    caller: Arc<Identity>,
    patience: Duration,
    introduced: AtomicBool,
    /// The last token, and the period in which it was signed.
    token: Mutex<Option<(i64, String)>>,
}

impl Remote {
    /// Once the service has answered, requests are repeated for as long as `patience` while it is away.
    pub fn new(
        role: Role,
        address: Address,
        key: Fingerprint,
        caller: Arc<Identity>,
        patience: Duration,
    ) -> Result<Self, Error> {
        Ok(Self {
            connection: Connection::new(role, address)?,
            key,
            caller,
            patience,
            introduced: false.into(),
            token: Mutex::default(),
        })
    }

    /// Where the service is.
    pub fn address(&self) -> &Address {
        &self.connection.address
    }

    /// The pinned key.
    pub fn key(&self) -> Fingerprint {
        self.key
    }

    /// A current value for the `Authorization` header.
    pub fn authorization(&self) -> String {
        let period = crate::now() / TOKEN_REUSE_SECONDS;
        let mut token = self.token.lock().expect("no holder of this lock panics");
        token.take_if(|(signed_in, _)| *signed_in != period);
        token.get_or_insert_with(|| (period, format!("Bearer {}", Token::issue(&self.caller, self.key)))).1.clone()
    }

    /// Asks the service who it is, and checks the answer against the pinned key.
    pub fn introduce(&self) -> Result<Introduction, Error> {
        let signed = self.connection.introduce()?;
        require_key(&signed, self.key)?;
        Ok(signed.claimed().clone())
    }

    /// Reads from the service.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.call("GET", path, JSON, &[])
    }

    /// Sends JSON.
    pub fn put<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Error> {
        self.call("PUT", path, JSON, &to_json(body))
    }

    /// Sends bytes.
    pub fn put_bytes<T: DeserializeOwned>(&self, path: &str, body: &[u8]) -> Result<T, Error> {
        self.call("PUT", path, "application/octet-stream", body)
    }

    /// Withdraws or cancels.
    pub fn delete(&self, path: &str) -> Result<(), Error> {
        self.call("DELETE", path, JSON, &[])
    }

    /// Fetches register entries from the trust agent. Unknown fingerprints are left out.
    pub fn look_up(&self, owners: &[Fingerprint]) -> Result<Directory, Error> {
        let signed: Signed<RegisterEntries> = self.call("POST", "/v1/register/extracts", JSON, &to_json(&owners))?;
        let entries = signed.by(self.key)?;
        let fresh = entries.issued_at.abs_diff(crate::now()) <= limits::TOKEN_SECONDS.unsigned_abs();
        Kind::BadSignature.unless(fresh, "the extract from the register is stale")?;
        Ok(Directory::new(entries.owners.iter().cloned())?)
    }

    /// Sends bytes, and returns the answer's bytes.
    pub fn call_bytes(&self, method: &str, path: &str, body: &[u8]) -> Result<Vec<u8>, Error> {
        self.send(method, path, "application/octet-stream", body)
    }

    fn call<T: DeserializeOwned>(&self, method: &str, path: &str, content_type: &str, body: &[u8]) -> Result<T, Error> {
        self.connection.parse(&self.send(method, path, content_type, body)?)
    }

    /// Every request is safe to repeat, so one whose answer was lost is simply sent again.
    fn send(&self, method: &str, path: &str, content_type: &str, body: &[u8]) -> Result<Vec<u8>, Error> {
        if !self.introduced.load(Ordering::Relaxed) {
            self.introduce()?;
            self.introduced.store(true, Ordering::Relaxed);
        }
        let deadline = Instant::now() + self.patience;
        let mut pause = Duration::from_millis(50);
        loop {
            match self.connection.exchange(method, path, Some(self.authorization()), content_type, body) {
                Err(error) if error.is_transient() && Instant::now() + pause < deadline => thread::sleep(pause),
                result => return result,
            }
            pause = (2 * pause).min(Duration::from_secs(2));
        }
    }
}

/// Fails unless a service introduced itself with the `expected` key.
pub fn require_key(introduction: &Signed<Introduction>, expected: Fingerprint) -> Result<(), Error> {
    let (role, found) = (introduction.claimed().role, introduction.signer().fingerprint());
    let detail = format!("the {role} has the key {found}, where {expected} was expected");
    Ok(Kind::BadSignature.unless(found == expected, detail)?)
}
