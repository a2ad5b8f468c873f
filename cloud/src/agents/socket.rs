//! Calls over one WebSocket. A reply is binary, or a problem's JSON as text.
//!
//! The response's body pulls each call, so the next is read only when the client has taken the last reply. A client
//! that sends and does not read then holds one reply in memory, and its turn.

use std::{any::Any, convert::Infallible, time::Duration};

use actix_http::ws::{self, OpCode, Parser};
use actix_web::{
    HttpRequest, HttpResponse,
    body::{BodyStream, MessageBody},
    web::{Bytes, BytesMut, Data, Payload},
};
use elm::wire::MAX_CALL_BYTES;
use futures_util::{StreamExt, stream};
use protocol::Kind;
use service::Result;
use tokio::time::timeout;

use super::{asker::Asker, perform};
use crate::state::Cloud;

/// A connection ends when no whole call has come for this long. The device opens another when it needs one.
const IDLE: Duration = Duration::from_secs(300);
/// A call takes its turn before more of it than this is read. Smaller ones wait until they are whole.
const SMALL_CALL_BYTES: usize = 64 << 10;

struct Conversation {
    cloud: Data<Cloud>,
    asker: Asker,
    input: Payload,
    unparsed: BytesMut,
    /// The fragments so far of the next call.
    call: BytesMut,
    turn: Option<Box<dyn Any>>,
}

/// The response that upgrades a request.
pub fn accept(cloud: Data<Cloud>, asker: Asker, request: &HttpRequest, input: Payload) -> Result<HttpResponse> {
    let mut response = ws::handshake(request.head()).map_err(|cause| Kind::Malformed.because(cause.to_string()))?;
    let start = Conversation { cloud, asker, input, unparsed: BytesMut::new(), call: BytesMut::new(), turn: None };
    let frames = stream::unfold(start, |mut conversation| async {
        conversation.turn = None;
        let cloud = conversation.cloud.clone();
        let frame = tokio::select! {
            frame = timeout(IDLE, conversation.next_frame()) => frame.ok()??,
            () = cloud.context.stopped() => return None,
        };
        Some((Ok::<_, Infallible>(frame), conversation))
    });
    Ok(response.body(BodyStream::new(frames).boxed()).map_into_boxed_body().into())
}

impl Conversation {
    /// The next frame to send, or `None` to end the connection.
    async fn next_frame(&mut self) -> Option<Bytes> {
        loop {
            let room = MAX_CALL_BYTES - self.call.len();
            let Some((is_last, code, part)) = Parser::parse(&mut self.unparsed, true, room).ok()? else {
                let held = self.unparsed.len() + self.call.len();
                if held > MAX_CALL_BYTES + SMALL_CALL_BYTES {
                    return None;
                } else if held > SMALL_CALL_BYTES {
                    self.take_turn().await.ok()?;
                } else if self.unparsed.is_empty() {
                    // An idle connection holds no buffer.
                    self.unparsed = BytesMut::new();
                }
                self.unparsed.extend_from_slice(&self.input.next().await?.ok()?);
                continue;
            };
            let part = part.unwrap_or_default();
            match code {
                OpCode::Binary | OpCode::Continue => self.call.extend_from_slice(&part),
                OpCode::Ping => return Some(frame(OpCode::Pong, &part)),
                OpCode::Pong => continue,
                _ => return None,
            }
            if is_last {
                return Some(match self.reply().await {
                    Ok(reply) => frame(OpCode::Binary, &reply),
                    Err(refusal) => frame(OpCode::Text, &serde_json::to_vec(&refusal.0).ok()?),
                });
            }
        }
    }

    async fn take_turn(&mut self) -> Result<()> {
        if self.turn.is_none() {
            self.turn = Some(Box::new(self.asker.turn(&self.cloud).await?));
        }
        Ok(())
    }

    async fn reply(&mut self) -> Result<Vec<u8>> {
        let call = std::mem::take(&mut self.call);
        self.asker.check_standing(&self.cloud).await?;
        self.take_turn().await?;
        perform(&self.cloud, &self.asker, &call).await
    }
}

fn frame(code: OpCode, payload: &[u8]) -> Bytes {
    let mut frame = BytesMut::new();
    Parser::write_message(&mut frame, payload, code, true, false);
    frame.freeze()
}
