//! Opens ureq's connections with the same TLS settings as the link's. ureq's own TLS cannot pin a certificate.

use std::{
    fmt,
    io::{self, Read, Write},
    sync::Arc,
};

use rustls::{ClientConfig, ClientConnection, StreamOwned, pki_types::ServerName};
use ureq::{
    Agent, Error,
    config::Config,
    unversioned::{
        resolver::Resolver,
        transport::{
            Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout,
            TcpConnector, Transport, TransportAdapter,
        },
    },
};

use crate::certificates::system_tls;

/// An HTTP client that trusts the `pinned` certificates, or else the system's.
pub fn http_client(config: Config, pinned: Option<Arc<ClientConfig>>, resolver: impl Resolver) -> Agent {
    let tls = TlsConnector { pinned, has_proxy: config.proxy().is_some() };
    let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default()).chain(tls);
    Agent::with_parts(config, connector, resolver)
}

#[derive(Debug)]
struct TlsConnector {
    pinned: Option<Arc<ClientConfig>>,
    has_proxy: bool,
}

impl<Inner: Transport> Connector<Inner> for TlsConnector {
    type Out = Either<Inner, TlsTransport<Inner>>;

    fn connect(&self, details: &ConnectionDetails, inner: Option<Inner>) -> Result<Option<Self::Out>, Error> {
        let inner = match inner {
            Some(inner) if details.needs_tls() => inner,
            plain => return Ok(plain.map(Either::A)),
        };
        // ureq reaches the proxy itself through this connector too, with the proxy left out of the settings.
        let is_to_proxy = self.has_proxy && details.config.proxy().is_none();
        let config = self.pinned.clone().filter(|_| !is_to_proxy).unwrap_or_else(system_tls);
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let mut connection = ClientConnection::new(config, name).map_err(io::Error::other)?;
        let mut socket = TransportAdapter::new(inner, details.current_time.clone());
        socket.set_timeout(details.timeout);
        connection.complete_io(&mut socket)?;
        let buffers = LazyBuffers::new(details.config.input_buffer_size(), details.config.output_buffer_size());
        Ok(Some(Either::B(TlsTransport { stream: StreamOwned::new(connection, socket), buffers })))
    }
}

struct TlsTransport<Inner: Transport> {
    stream: StreamOwned<ClientConnection, TransportAdapter<Inner>>,
    buffers: LazyBuffers,
}

impl<Inner: Transport> Transport for TlsTransport<Inner> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        self.stream.write_all(&self.buffers.output()[..amount])?;
        // rustls reports a failed write only at the next flush.
        Ok(self.stream.flush()?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}

impl<Inner: Transport> fmt::Debug for TlsTransport<Inner> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TlsTransport")
    }
}
