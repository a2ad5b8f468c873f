//! HTTP to one service: TLS, the pinned key, tokens, retries and problems.

use std::{
    io,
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
    unversioned::resolver::DefaultResolver,
};

use crate::{
    certificates, clocks, connector,
    error::Error,
    identity::PublicKeys,
    ids::Fingerprint,
    keyring::Keyring,
    limits,
    owner::{Directory, RegisterEntries},
    pieces::{self, Pieces},
    problem::{Kind, Problem, printable},
    proxy::{Proxy, is_loopback},
    service::{Introduction, PROTOCOL, RELEASE, Role, Token},
    signed::Signed,
    to_json,
};

const JSON: &str = "application/json";
/// Tokens are reused, because signing one costs as much as the rest of a small request.
const TOKEN_REUSE_SECONDS: i64 = 10;

/// Where a service is, and whom to believe about its TLS certificate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ca: Option<String>,
}

impl Address {
    /// With `ca`, PEM certificates, only those are trusted; without, the system's and the public authorities are.
    pub fn new(url: impl AsRef<str>, ca: Option<String>) -> Result<Self, Error> {
        let address = Self { url: url.as_ref().trim().trim_end_matches('/').into(), ca };
        address.place().and(address.pinned_tls()).map(|_| address)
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

    /// The host and port.
    pub(crate) fn place(&self) -> Result<(String, u16), Error> {
        let url = &self.url;
        let uri = url.parse::<Uri>().ok().filter(|_| url.starts_with("http://") || url.starts_with("https://"));
        let uri = uri.ok_or_else(|| Error::Invalid(format!("{url:?} is not an address like https://example.org")))?;
        let (host, is_secure) = (uri.host().unwrap_or_default().trim_matches(['[', ']']), url.starts_with("https"));
        if !is_secure && !is_loopback(host) {
            return Err(Error::Invalid(format!("{url} is not on this machine, so it must be reached by https://")));
        }
        Ok((host.into(), uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 })))
    }

    /// The egress proxy that the environment names for this address.
    pub fn proxy(&self) -> Result<Option<Proxy>, Error> {
        self.place().and_then(|(host, port)| Proxy::from_environment(&host, port))
    }

    pub(crate) fn pinned_tls(&self) -> Result<Option<Arc<rustls::ClientConfig>>, Error> {
        self.ca().map(certificates::pinned_tls).transpose()
    }

    /// An HTTP client for this address, with its proxy and its certificates.
    pub fn http_client(&self) -> Result<HttpClient, Error> {
        let config = HttpClient::config_builder()
            .proxy(self.proxy()?.map(|proxy| proxy.setting))
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(format!("blindprop/{RELEASE}"))
            // A service closes a connection after five idle seconds, and a request that meets that is lost.
            .max_idle_age(Duration::from_secs(2))
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_per_read(Some(Duration::from_secs(120)))
            .timeout_per_write(Some(Duration::from_secs(120)));
        Ok(connector::http_client(config.build(), self.pinned_tls()?, DefaultResolver::default()))
    }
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
        let signed: Signed<Introduction> = self.parse(&self.exchange("GET", "/v1/service", &[], JSON, &[])?)?;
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
        headers: &[(&str, String)],
        content_type: &str,
        body: &[u8],
    ) -> Result<Vec<u8>, Error> {
        interrupt::checkpoint();
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.address.url));
        for (name, value) in headers {
            request = request.header(*name, value);
        }
        let sent = body.len();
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
        Err(match Problem::from_json(&body) {
            Ok(problem) => Error::Refused { service: self.role, problem },
            // A proxy answers like this while the service behind it restarts.
            Err(_) if (502..=504).contains(&status.as_u16()) => self.broken(ureq::Error::StatusCode(status.as_u16())),
            Err(_) if status == 413 => Error::ProxyLimit { service: self.role, url: self.address.url.clone(), sent },
            Err(_) => self.garbled(format!("HTTP {status}")),
        })
    }

    fn broken(&self, cause: ureq::Error) -> Error {
        if matches!(cause, ureq::Error::Protocol(_)) && self.address.url.starts_with("http://") {
            return self.cut_off(io::Error::other(format!("{cause}. If it serves TLS, write https://")));
        }
        self.cut_off(cause.into_io())
    }

    fn cut_off(&self, error: io::Error) -> Error {
        let (service, url, cause) = (self.role, self.address.url.clone(), printable(&error.to_string()));
        let proxy = self.address.proxy().ok().flatten();
        let Some(tls) = error.get_ref().and_then(|inner| inner.downcast_ref()) else {
            return match proxy {
                Some(proxy) => Error::UnreachableByProxy { service, url, proxy: proxy.to_string(), cause },
                None => Error::Unreachable { service, url, cause },
            };
        };
        // A proxy that inspects traffic shows a certificate of its own.
        let cause = proxy.map_or(cause.clone(), |proxy| format!("{cause}, through {proxy}"));
        match certificates::remedy(tls) {
            Some(remedy) => Error::Certificate { service, url, cause, remedy },
            None => Error::Tls { service, url, cause },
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
    caller: Keyring,
    patience: Duration,
    other_service: Option<(Role, Address)>,
    introduced: AtomicBool,
    /// The last token, with the period in which it was signed and the keys.
    token: Mutex<Option<((i64, PublicKeys), String)>>,
}

impl Remote {
    /// Once the service has answered, requests are repeated for as long as `patience` while it is away.
    pub fn new(
        role: Role,
        address: Address,
        key: Fingerprint,
        caller: impl Into<Keyring>,
        patience: Duration,
    ) -> Result<Self, Error> {
        Ok(Self {
            connection: Connection::new(role, address)?,
            key,
            caller: caller.into(),
            patience,
            other_service: None,
            introduced: false.into(),
            token: Mutex::default(),
        })
    }

    /// Names the other service, whose clock settles whose is wrong.
    pub fn beside(self, role: Role, address: Address) -> Self {
        Self { other_service: Some((role, address)), ..self }
    }

    /// The refusal for a clock, with the verdict of all three if both services tell theirs.
    fn name_wrong_clock(&self) -> Option<Error> {
        let lead = |role, address: &Address| {
            Some((role, address.introduce(role).ok()?.claimed().time?.saturating_sub(crate::now())))
        };
        let ((other, its_address), service) = (self.other_service.as_ref()?, self.connection.role);
        let verdict = clocks::verdict([lead(service, self.address())?, lead(*other, its_address)?]);
        Some(Error::Refused { service, problem: Kind::Clock.because(verdict) })
    }

    /// Where the service is.
    pub fn address(&self) -> &Address {
        &self.connection.address
    }

    /// Another connection as the same identity, which repeats no request.
    pub fn impatient(&self) -> Result<Self, Error> {
        Self::new(self.connection.role, self.address().clone(), self.key, self.caller.clone(), Duration::ZERO)
    }

    /// The pinned key.
    pub fn key(&self) -> Fingerprint {
        self.key
    }

    /// A current value for the `Authorization` header.
    pub fn authorization(&self) -> String {
        let current = (crate::now() / TOKEN_REUSE_SECONDS, self.caller.public_keys());
        let mut token = self.token.lock().expect("no holder of this lock panics");
        token.take_if(|(signed, _)| *signed != current);
        token.get_or_insert_with(|| (current, format!("Bearer {}", Token::issue(&self.caller, self.key)))).1.clone()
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

    /// Asks a question that needs a body.
    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Error> {
        self.call("POST", path, JSON, &to_json(body))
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
        let signed: Signed<RegisterEntries> = self.post("/v1/register/extracts", &owners)?;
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
        let (pieces, last) = Pieces::split(body);
        let attempt = || {
            let mut headers = Vec::new();
            if let Some(pieces) = &pieces {
                self.send_ahead(pieces, body)?;
                headers.push((pieces::HEADER, pieces.header()));
            }
            headers.push(("authorization", self.authorization()));
            self.connection.exchange(method, path, &headers, content_type, last)
        };
        let (mut first_failure, mut pause) = (None, Duration::from_millis(50));
        loop {
            let keys = self.caller.public_keys();
            let result = attempt();
            let waited = first_failure.get_or_insert_with(Instant::now).elapsed();
            match result {
                Err(error) if error.kind() == Some(Kind::Unauthenticated) && self.caller.renew(keys) => {}
                Err(error) if error.is_transient() && waited + pause < self.patience => thread::sleep(pause),
                Err(error) if error.kind() == Some(Kind::Clock) => {
                    return Err(self.name_wrong_clock().unwrap_or(error));
                }
                result => return result,
            }
            pause = (2 * pause).min(Duration::from_secs(2));
        }
    }

    fn send_ahead(&self, pieces: &Pieces, body: &[u8]) -> Result<(), Error> {
        (0..pieces.count).try_for_each(|position| {
            let (path, envelope) =
                (format!("/v1/pieces/{}/{position}", pieces.request()), pieces.wrap(position, body)?);
            let headers = [("authorization", self.authorization())];
            self.connection.exchange("PUT", &path, &headers, "application/octet-stream", &envelope).map(drop)
        })
    }

    /// Words the failure of a connection that was opened with [`Remote::dialling`].
    pub fn cut_off(&self, cause: io::Error) -> Error {
        self.connection.cut_off(cause)
    }
}

/// Fails unless a service introduced itself with the `expected` key.
pub fn require_key(introduction: &Signed<Introduction>, expected: Fingerprint) -> Result<(), Error> {
    let (role, found) = (introduction.claimed().role, introduction.signer().fingerprint());
    let detail = format!("the {role} has the key {found}, where {expected} was expected");
    Ok(Kind::BadSignature.unless(found == expected, detail)?)
}
