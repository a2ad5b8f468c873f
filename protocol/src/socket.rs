//! A client's WebSocket to a service, as a channel of the two-party protocol.

use std::{
    io,
    net::{TcpStream, ToSocketAddrs},
    sync::Arc,
    time::{Duration, Instant},
};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use tungstenite::{
    Connector, HandshakeError, Message, WebSocket, client::IntoClientRequest, handshake::client::Request,
    protocol::WebSocketConfig, stream::MaybeTlsStream,
};
use twoparty::{Channel, MAX_MESSAGE};

use crate::{
    error::Error,
    remote::{Remote, tls_provider},
    role::Role,
};

const CONNECTING: Duration = Duration::from_secs(10);
/// Longer than the time that a query may wait in the cloud's queue.
const SILENCE: Duration = Duration::from_secs(120);
/// The service hangs up on a client that says nothing for half a minute.
const HEARTBEAT: Duration = Duration::from_secs(2);

/// All that is needed to open a WebSocket to a service.
pub struct Dialling {
    /// The handshake, with a fresh token.
    pub request: Request,
    /// The limits on messages.
    pub config: WebSocketConfig,
    /// Whom to believe about the service's certificate.
    pub tls: Arc<ClientConfig>,
}

/// An open WebSocket to the cloud.
pub struct Socket {
    socket: WebSocket<MaybeTlsStream<TcpStream>>,
    spoke: Instant,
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

impl Socket {
    /// Connects to `path` at the cloud.
    pub fn to_cloud(cloud: &Remote, path: &str) -> Result<Self, Error> {
        let Dialling { request, config, tls } = cloud.dialling(path)?;
        let (service, url) = (Role::Cloud, cloud.address().url());
        let unreachable =
            |cause: &dyn ToString| Error::Unreachable { service, url: url.into(), cause: cause.to_string() };
        let stream = connect(&request).map_err(|cause| unreachable(&cause))?;
        match tungstenite::client_tls_with_config(request, stream, Some(config), Some(Connector::Rustls(tls))) {
            Ok((socket, _)) => Ok(Self { socket, spoke: Instant::now() }),
            Err(HandshakeError::Failure(tungstenite::Error::Http(response))) => {
                Err(match serde_json::from_slice(response.body().as_deref().unwrap_or_default()) {
                    Ok(problem) => Error::Refused { service, problem },
                    Err(_) => unreachable(&format_args!("a WebSocket was refused with HTTP {}", response.status())),
                })
            }
            Err(cause) => Err(unreachable(&cause)),
        }
    }

    fn say(&mut self, message: Message) -> io::Result<()> {
        self.spoke = Instant::now();
        self.socket.send(message).map_err(io::Error::other)
    }
}

fn connect(request: &Request) -> io::Result<TcpStream> {
    let uri = request.uri();
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("wss") { 443 } else { 80 });
    let mut stream = Err(io::ErrorKind::NotFound.into());
    for address in (uri.host().unwrap_or_default().trim_matches(['[', ']']), port).to_socket_addrs()? {
        stream = stream.or_else(|_| TcpStream::connect_timeout(&address, CONNECTING));
    }
    let stream = stream?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(SILENCE))?;
    stream.set_write_timeout(Some(SILENCE))?;
    Ok(stream)
}

impl Channel for Socket {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.say(Message::Binary(message.into()))
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        loop {
            if self.spoke.elapsed() > HEARTBEAT {
                self.say(Message::Pong(Default::default()))?;
            }
            match self.socket.read().map_err(io::Error::other)? {
                Message::Binary(message) => return Ok(message.into()),
                Message::Ping(_) | Message::Pong(_) => {}
                _ => return Err(io::Error::new(io::ErrorKind::ConnectionAborted, "the cloud hung up")),
            }
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.socket.close(None).ok();
    }
}
