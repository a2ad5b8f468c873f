//! What the cloud needs to open a WebSocket to the trust agent.

use std::sync::Arc;

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tungstenite::{client::IntoClientRequest, handshake::client::Request, protocol::WebSocketConfig};
use twoparty::MAX_MESSAGE;

use crate::{
    error::Error,
    remote::{Remote, tls_provider},
};

/// All that is needed to open a WebSocket to a service.
pub struct Dialling {
    /// The handshake, with a fresh token.
    pub request: Request,
    /// The limits on messages.
    pub config: WebSocketConfig,
    /// Whom to believe about the service's certificate.
    pub tls: Arc<ClientConfig>,
}

impl Remote {
    /// Prepares a WebSocket to `path`.
    pub fn dialling(&self, path: &str) -> Result<Dialling, Error> {
        let mut roots = RootCertStore::empty();
        match self.address().ca() {
            Some(pem) => _ = roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten()),
            None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        let tls = ClientConfig::builder_with_provider(tls_provider()).with_safe_default_protocol_versions();
        let tls = tls.map_err(Error::invalid)?.with_root_certificates(roots).with_no_client_auth();
        let url = format!("ws{}{path}", &self.address().url()["http".len()..]);
        let mut request = url.into_client_request().map_err(Error::invalid)?;
        request.headers_mut().insert("authorization", self.authorization().parse().map_err(Error::invalid)?);
        let config = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE)).max_frame_size(Some(MAX_MESSAGE));
        Ok(Dialling { request, config, tls: Arc::new(tls) })
    }
}
