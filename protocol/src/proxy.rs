//! The egress proxy that the usual environment variables name.

use std::{fmt, net::IpAddr};

use base64::{Engine, engine::general_purpose::STANDARD};
use ureq::ProxyProtocol;
use zeroize::Zeroizing;

use crate::error::Error;

/// The first of these that is set wins.
const VARIABLES: [&str; 6] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "http_proxy", "HTTP_PROXY"];

/// A proxy that opens tunnels with `CONNECT`. Its text form has no user or password.
#[derive(Clone)]
pub struct Proxy {
    variable: &'static str,
    pub(crate) setting: ureq::Proxy,
}

impl Proxy {
    /// The proxy for a host, unless it is on loopback or `NO_PROXY` lists it.
    pub fn from_environment(host: &str, port: u16) -> Result<Option<Self>, Error> {
        Self::choose(host, port, |name| std::env::var(name).ok())
    }

    fn choose(host: &str, port: u16, read: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, Error> {
        let set = |name| Some((name, read(name).filter(|value| !value.trim().is_empty())?));
        let exempt = ["no_proxy", "NO_PROXY"].into_iter().find_map(set).unwrap_or_default().1.to_lowercase();
        let host = host.trim_end_matches('.').to_lowercase();
        if is_loopback(&host) || exempt.split([',', ';', ' ']).any(|entry| covers(entry, &host, port)) {
            return Ok(None);
        }
        VARIABLES.into_iter().find_map(set).map(|(variable, url)| Self::parse(variable, url.trim())).transpose()
    }

    fn parse(variable: &'static str, url: &str) -> Result<Self, Error> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        // A password with one of these would be cut there, and its start would pass for the host or the port.
        let is_whole = !rest.trim_end_matches('/').contains(['/', '?', '#']);
        let setting = ureq::Proxy::new(&format!("{scheme}://{rest}")).ok();
        let tunnels = |setting: &ureq::Proxy| matches!(setting.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
        let setting = setting.filter(|setting| is_whole && tunnels(setting)).ok_or_else(|| {
            Error::Invalid(format!(
                "{variable} must name an HTTP proxy, like http://proxy.example:3128, with any password \
                 percent-encoded. To connect without it, add the host to NO_PROXY"
            ))
        })?;
        Ok(Self { variable, setting })
    }

    /// Its host and port.
    pub fn place(&self) -> (&str, u16) {
        (self.setting.host().trim_matches(['[', ']']), self.setting.port())
    }

    /// Whether the proxy itself is reached over TLS.
    pub fn is_https(&self) -> bool {
        self.setting.protocol() == ProxyProtocol::Https
    }

    /// The request for a tunnel to a host.
    pub fn tunnel_request(&self, host: &str, port: u16) -> Zeroizing<String> {
        let target = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let mut request = Zeroizing::new(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"));
        if let Some(user) = self.setting.username() {
            let credentials = Zeroizing::new(format!("{user}:{}", self.setting.password().unwrap_or_default()));
            request.push_str("Proxy-Authorization: Basic ");
            STANDARD.encode_string(&*credentials, &mut request);
            request.push_str("\r\n");
        }
        request.push_str("\r\n");
        request
    }
}

impl From<Proxy> for ureq::Proxy {
    fn from(proxy: Proxy) -> Self {
        proxy.setting
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the proxy {}:{} that {} names", self.setting.host(), self.setting.port(), self.variable)
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// Whether an entry of `NO_PROXY` covers a host. It is `*`, a domain, an address or a network, and may have a port.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    let is_bare_address = entry.parse::<IpAddr>().is_ok();
    let entry = entry.strip_suffix(&format!(":{port}")).filter(|_| !is_bare_address).unwrap_or(entry);
    match host.parse() {
        _ if entry == "*" => true,
        Ok(address) => is_in_network(address, entry.trim_matches(['[', ']'])).unwrap_or(false),
        Err(_) => {
            let domain = entry.trim_start_matches('*').trim_matches('.');
            !domain.is_empty() && host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
    }
}

fn is_in_network(address: IpAddr, network: &str) -> Option<bool> {
    let (start, length) = network.split_once('/').unwrap_or((network, "128"));
    let shared_bits = match (address, start.parse().ok()?) {
        (address, start) if address == start => u32::MAX,
        (IpAddr::V4(address), IpAddr::V4(start)) => (address.to_bits() ^ start.to_bits()).leading_zeros(),
        (IpAddr::V6(address), IpAddr::V6(start)) => (address.to_bits() ^ start.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared_bits >= length.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(host: &str, variables: &[(&str, &str)]) -> Result<Option<Proxy>, Error> {
        Proxy::choose(host, 7700, |name| variables.iter().find(|(set, _)| *set == name).map(|(_, url)| (*url).into()))
    }

    #[test]
    fn no_proxy_takes_domains_addresses_networks_and_ports() {
        for (list, host, is_exempt) in [
            ("", "cloud.example", false),
            ("", "127.0.0.2", true),
            ("*", "cloud.example", true),
            ("other, .Example", "cloud.example", true),
            ("*.example", "cloud.example.", true),
            ("oud.example", "cloud.example", false),
            ("cloud.example:7700", "cloud.example", true),
            ("cloud.example:443", "cloud.example", false),
            ("192.0.2.0/25", "192.0.2.127", true),
            ("192.0.2.0/25", "192.0.2.128", false),
            ("2.1", "192.0.2.1", false),
            ("192.0.2.2", "192.0.2.3", false),
            ("2001:db8::/32", "2001:db8::1", true),
            ("2001:db8::1:7700", "2001:db8::1:7700", true),
            ("[2001:db8::1]:7700", "2001:db8::1", true),
        ] {
            let chosen = choose(host, &[("HTTPS_PROXY", "proxy.example:3128"), ("NO_PROXY", list)]).unwrap();
            assert_eq!(chosen.is_none(), is_exempt, "{host} in {list:?}");
        }
    }

    #[test]
    fn a_proxy_is_named_without_its_password_even_if_that_is_badly_written() {
        let variables = [
            ("https_proxy", ""),
            ("HTTPS_PROXY", "http://Aladdin:open%20sesame@proxy.example:3128/"),
            ("ALL_PROXY", "socks5://other.example"),
        ];
        let proxy = choose("cloud.example", &variables).unwrap().unwrap();
        assert_eq!(proxy.to_string(), "the proxy proxy.example:3128 that HTTPS_PROXY names");
        // The example of RFC 7617.
        let request = "CONNECT [2001:db8::1]:443 HTTP/1.1\r\nHost: [2001:db8::1]:443\r\n\
                       Proxy-Authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==\r\n\r\n";
        assert_eq!(*proxy.tunnel_request("2001:db8::1", 443), request);
        for url in ["http://me:4711/x@proxy.example", "me:4711 x@proxy.example", "socks5://me:4711@proxy.example"] {
            let refusal = choose("cloud.example", &[("ALL_PROXY", url)]).err().unwrap().to_string();
            assert!(refusal.starts_with("ALL_PROXY must") && !refusal.contains("4711"), "{refusal}");
        }
    }
}
