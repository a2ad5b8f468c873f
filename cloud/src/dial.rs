//! Dialling the link of a job or a query.

use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use protocol::{Dialling, Remote};
use service::link::{Frame, FrameSink};
use tokio_tungstenite::{Connector, tungstenite::Message};

const HANDSHAKE: Duration = Duration::from_secs(60);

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

/// Opens the WebSocket, with Nagle's algorithm off: a step waits for each of hundreds of small messages.
pub async fn connect(
    trust_agent: &Remote,
    path: &str,
) -> Result<(Socket<impl Sink<Message> + Unpin + use<>>, impl Stream<Item = Frame> + use<>), String> {
    let dial = async {
        let Dialling { request, config, tls } = trust_agent.dialling(path)?;
        let connecting =
            tokio_tungstenite::connect_async_tls_with_config(request, Some(config), true, Some(Connector::Rustls(tls)));
        anyhow::Ok(tokio::time::timeout(HANDSHAKE, connecting).await??.0)
    };
    let (sink, messages) =
        dial.await.map_err(|cause| format!("cannot open the link to the trust agent: {cause}"))?.split();
    let frames = messages.map(|message| match message {
        Ok(Message::Binary(message)) => Frame::Data(message.into()),
        Ok(Message::Ping(_) | Message::Pong(_)) => Frame::Heartbeat,
        _ => Frame::Close,
    });
    Ok((Socket(sink), frames))
}
