//! The accepting end of a WebSocket, as a link needs it.

use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse, web::Payload};
use actix_ws::{Item, Message};
use futures_util::{Stream, StreamExt};
use protocol::Kind;
use twoparty::MAX_MESSAGE;

use crate::{
    context::ServiceContext,
    error::Result,
    link::{self, Frame, FrameSink, Link},
};

/// The sending half.
pub struct Socket(actix_ws::Session);

impl FrameSink for Socket {
    async fn send(&mut self, frame: Frame) -> bool {
        match frame {
            Frame::Data(message) => self.0.binary(message).await,
            Frame::Heartbeat => self.0.pong(&[]).await,
            Frame::Close => self.0.clone().close(None).await,
        }
        .is_ok()
    }
}

/// The response that upgrades a request, and both halves of the connection.
pub fn accept(
    request: &HttpRequest,
    body: Payload,
) -> Result<(HttpResponse, Socket, impl Stream<Item = Frame> + use<>)> {
    let (response, session, messages) =
        actix_ws::handle(request, body).map_err(|cause| Kind::Malformed.because(cause.to_string()))?;
    let mut fragments = Vec::new();
    let frames = messages.max_frame_size(MAX_MESSAGE).map(move |message| frame(&mut fragments, message.ok()));
    Ok((response, Socket(session), frames))
}

/// The same response, and a link that lasts until either side drops it or the service stops.
pub fn accept_link(context: Arc<ServiceContext>, request: &HttpRequest, body: Payload) -> Result<(HttpResponse, Link)> {
    let ((response, sink, frames), (link, forwarder)) = (accept(request, body)?, link::pair());
    actix_web::rt::spawn(async move {
        tokio::select! {
            () = forwarder.run(sink, frames) => {}
            () = context.stopped() => {}
        }
    });
    Ok((response, link))
}

/// Bytes are copied out. As slices, even a few would prevent the whole read buffer from being freed.
fn frame(fragments: &mut Vec<u8>, message: Option<Message>) -> Frame {
    let (part, is_last) = match message {
        Some(Message::Binary(part) | Message::Continuation(Item::Last(part))) => (part, true),
        Some(Message::Continuation(Item::FirstBinary(part) | Item::Continue(part))) => (part, false),
        Some(Message::Ping(_) | Message::Pong(_)) => return Frame::Heartbeat,
        _ => return Frame::Close,
    };
    if fragments.len() + part.len() > MAX_MESSAGE {
        return Frame::Close;
    }
    fragments.extend_from_slice(&part);
    if is_last { Frame::Data(std::mem::take(fragments)) } else { Frame::Heartbeat }
}

#[cfg(test)]
mod tests {
    use actix_web::web::Bytes;

    use super::*;

    #[test]
    fn fragments_are_joined_within_the_limit_and_hold_no_buffer() {
        let (buffer, mut fragments) = (Bytes::from(vec![7; MAX_MESSAGE]), Vec::new());
        let mut take = |item| frame(&mut fragments, Some(Message::Continuation(item)));
        assert!(matches!(take(Item::FirstBinary(buffer.slice(..1))), Frame::Heartbeat) && buffer.is_unique());
        assert!(matches!(take(Item::Last(buffer.slice(..2))), Frame::Data(message) if message == [7; 3]));
        take(Item::FirstBinary(buffer.slice(..1)));
        assert!(matches!(take(Item::Continue(buffer)), Frame::Close));
    }
}
