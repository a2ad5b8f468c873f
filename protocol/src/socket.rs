//! A blocking WebSocket to a service, on which each message gets one reply.

use std::{
    io::{self, ErrorKind, IoSlice, Read, Write},
    net::{TcpStream, ToSocketAddrs},
    time::Duration,
};

use rustls::{ClientConnection, StreamOwned};
use tungstenite::{Bytes, HandshakeError, Message, WebSocket, client::IntoClientRequest, protocol::WebSocketConfig};

use crate::{dialling::Dialling, problem::Problem, remote::Remote};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY_BYTES: usize = 32 << 20;
/// This much is cleared before every read.
const READ_BYTES: usize = 16 << 10;

trait Duplex: Read + Write + Send {}

impl<T: Read + Write + Send> Duplex for T {}

/// TLS writes several buffers at once, and on a closed socket that raises SIGPIPE, which would end a program in C.
/// A write of one buffer does not.
struct WithoutSignal(TcpStream);

impl Read for WithoutSignal {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for WithoutSignal {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.write(buffer)
    }

    fn write_vectored(&mut self, buffers: &[IoSlice]) -> io::Result<usize> {
        self.0.write(&buffers.iter().map(|buffer| &**buffer).collect::<Vec<_>>().concat())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// An open connection. A reply is binary, or a problem's JSON as text.
pub struct Socket(WebSocket<Box<dyn Duplex>>);

impl Socket {
    /// Connects to `path`. Where that fails at once, an ordinary request can tell why, and can also pass a proxy.
    pub fn open(remote: &Remote, path: &str) -> io::Result<Self> {
        let Dialling { url, place: (host, port), proxy, tls } = remote.dialling(path).map_err(io::Error::other)?;
        if proxy.is_some() {
            return Err(ErrorKind::Unsupported.into());
        }
        let mut request = url.into_client_request().map_err(broken)?;
        request.headers_mut().insert("authorization", remote.authorization().parse().map_err(io::Error::other)?);
        let mut tcp = Err(ErrorKind::NotFound.into());
        for address in (&*host, port).to_socket_addrs()? {
            tcp = tcp.or_else(|_: io::Error| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let tcp = tcp?;
        tcp.set_nodelay(true)?;
        tcp.set_read_timeout(Some(REPLY_TIMEOUT))?;
        tcp.set_write_timeout(Some(REPLY_TIMEOUT))?;
        let stream: Box<dyn Duplex> = match tls {
            Some(tls) => {
                let session = ClientConnection::new(tls, host.try_into().map_err(io::Error::other)?);
                Box::new(StreamOwned::new(session.map_err(io::Error::other)?, WithoutSignal(tcp)))
            }
            None => Box::new(tcp),
        };
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BYTES)
            .max_frame_size(Some(MAX_REPLY_BYTES))
            .max_message_size(Some(MAX_REPLY_BYTES));
        match tungstenite::client::client_with_config(request, stream, Some(config)) {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(HandshakeError::Interrupted(_)) => Err(ErrorKind::TimedOut.into()),
            Err(HandshakeError::Failure(cause)) => Err(broken(cause)),
        }
    }

    /// The reply to `message`. After an error the connection is of no more use.
    pub fn exchange(&mut self, message: &[u8]) -> io::Result<Result<Vec<u8>, Problem>> {
        self.0.send(Message::Binary(Bytes::copy_from_slice(message))).map_err(broken)?;
        loop {
            match self.0.read().map_err(broken) {
                Ok(Message::Binary(reply)) => return Ok(Ok(reply.into())),
                Ok(Message::Text(problem)) => return Ok(Err(Problem::from_json(problem.as_bytes())?)),
                Err(cause) if cause.kind() != ErrorKind::Interrupted => return Err(cause),
                _ => {}
            }
        }
    }
}

/// Every timeout becomes [`ErrorKind::TimedOut`].
fn broken(cause: tungstenite::Error) -> io::Error {
    match cause {
        tungstenite::Error::Io(cause) if cause.kind() == ErrorKind::WouldBlock => ErrorKind::TimedOut.into(),
        tungstenite::Error::Io(cause) => cause,
        cause => io::Error::other(cause),
    }
}
