//! The connection under a link: straight to the trust agent, or through an egress proxy.

use std::io;

use protocol::{Proxy, system_tls};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;

const MOST_HEAD_BYTES: usize = 16 << 10;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// Connects with Nagle's algorithm off: a step waits for each of hundreds of small messages.
pub async fn open(host: &str, port: u16, proxy: Option<&Proxy>) -> io::Result<Box<dyn Duplex>> {
    let socket = TcpStream::connect(proxy.map_or((host, port), Proxy::place)).await?;
    socket.set_nodelay(true)?;
    let Some(proxy) = proxy else { return Ok(Box::new(socket)) };
    let mut tunnel: Box<dyn Duplex> = if proxy.is_https() {
        let name = proxy.place().0.to_owned().try_into().map_err(io::Error::other)?;
        Box::new(TlsConnector::from(system_tls()).connect(name, socket).await?)
    } else {
        Box::new(socket)
    };
    tunnel.write_all(proxy.tunnel_request(host, port).as_bytes()).await?;
    tunnel.flush().await?;
    // Byte by byte, since all that follows the head is the trust agent's.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < MOST_HEAD_BYTES {
        head.push(tunnel.read_u8().await?);
    }
    match String::from_utf8_lossy(&head).split_whitespace().nth(1).and_then(|status| status.parse::<u16>().ok()) {
        Some(200..300) => Ok(tunnel),
        Some(status) => Err(io::Error::other(format!("the proxy refused a tunnel with HTTP {status}"))),
        None => Err(io::Error::other("the proxy does not speak HTTP")),
    }
}
