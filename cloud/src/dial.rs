//! Dialling the link of a job or a query.

use std::{fmt::Display, time::Duration};

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use protocol::{Dialling, Remote};
use service::link::{Frame, FrameSink};
use tokio_tungstenite::{
    Connector, MaybeTlsStream, WebSocketStream,
    tungstenite::{ClientRequestBuilder, Error, Message, protocol::WebSocketConfig},
};
use twoparty::MAX_MESSAGE;

use crate::tunnel::{self, Duplex};

const HANDSHAKE: Duration = Duration::from_secs(60);
const NOT_PASSED_ON: &str = "a proxy in front of it does not pass WebSockets on. In nginx, its operator must set \
    `proxy_http_version 1.1`, `proxy_set_header Upgrade $http_upgrade` and `proxy_set_header Connection upgrade`";

pub struct Socket<S>(S);

impl<S: Sink<Message> + Unpin> FrameSink for Socket<S> {
    async fn send(&mut self, frame: Frame) -> bool {
        let message = match frame {
            Frame::Data(message) => Message::Binary(message.into()),
            Frame::Heartbeat => Message::Pong(Default::default()),
            Frame::Close => Message::Close(None),
        };
        self.0.send(message).await.is_ok()
    }
}

/// Opens the WebSocket.
pub async fn connect(
    trust_agent: &Remote,
    path: &str,
) -> Result<(Socket<impl Sink<Message> + Unpin + use<>>, impl Stream<Item = Frame> + use<>), String> {
    let failed = |cause: &dyn Display| format!("cannot open the link to the trust agent: {cause}");
    let dialling = trust_agent.dialling(path).map_err(|cause| failed(&cause))?;
    let opened = tokio::time::timeout(HANDSHAKE, handshake(dialling, trust_agent.authorization())).await;
    let socket = opened.unwrap_or_else(|late| Err(Error::Io(late.into()))).map_err(|cause| match cause {
        Error::Io(cause) => failed(&trust_agent.cut_off(cause)),
        // A proxy that drops the header `Upgrade` leaves a plain request, which the trust agent calls malformed.
        Error::Http(answer) if matches!(answer.status().as_u16(), 200 | 400 | 426) => failed(&NOT_PASSED_ON),
        Error::Protocol(cause) => failed(&format_args!("{cause}. Most likely {NOT_PASSED_ON}")),
        cause => failed(&cause),
    })?;
    let (sink, messages) = socket.split();
    let frames = messages.map(|message| match message {
        Ok(Message::Binary(message)) => Frame::Data(message.into()),
        Ok(Message::Ping(_) | Message::Pong(_)) => Frame::Heartbeat,
        _ => Frame::Close,
    });
    Ok((Socket(sink), frames))
}

async fn handshake(
    Dialling { url, place: (host, port), proxy, tls }: Dialling,
    authorization: String,
) -> Result<WebSocketStream<MaybeTlsStream<Box<dyn Duplex>>>, Error> {
    let request = ClientRequestBuilder::new(url.parse()?).with_header("authorization", authorization);
    let config = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE)).max_frame_size(Some(MAX_MESSAGE));
    let connection = tunnel::open(&host, port, proxy.as_ref()).await?;
    let tls = tls.map_or(Connector::Plain, Connector::Rustls);
    Ok(tokio_tungstenite::client_async_tls_with_config(request, connection, Some(config), Some(tls)).await?.0)
}
