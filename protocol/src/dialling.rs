//! What the cloud needs to open a WebSocket to the trust agent.

use std::sync::Arc;

use rustls::ClientConfig;

use crate::{certificates::system_tls, error::Error, proxy::Proxy, remote::Remote};

/// All that is needed to open a WebSocket to a service.
pub struct Dialling {
    /// The `ws://` or `wss://` URL.
    pub url: String,
    /// The service's host and port.
    pub place: (String, u16),
    /// The proxy on the way to it.
    pub proxy: Option<Proxy>,
    /// Whom to believe about the service's certificate, unless it is reached without TLS.
    pub tls: Option<Arc<ClientConfig>>,
}

impl Remote {
    /// Prepares a WebSocket to `path`.
    pub fn dialling(&self, path: &str) -> Result<Dialling, Error> {
        let address = self.address();
        let (pinned, is_secure) = (address.pinned_tls()?, address.url().starts_with("https"));
        Ok(Dialling {
            url: format!("ws{}{path}", &address.url()["http".len()..]),
            place: address.place()?,
            proxy: address.proxy()?,
            tls: is_secure.then(|| pinned.unwrap_or_else(system_tls)),
        })
    }
}
