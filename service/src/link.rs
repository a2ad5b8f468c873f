//! A job's connection between the servers: a blocking [`Channel`] at one end, WebSocket frames at the other.

use std::{
    io,
    pin::pin,
    sync::{Arc, mpsc},
    time::Duration,
};

use futures_util::{Stream, StreamExt};
use tokio::{
    sync::{
        OwnedSemaphorePermit, Semaphore,
        mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    },
    time::timeout,
};
use twoparty::Channel;

/// Each side sends a frame at least this often, however long it computes.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A link that stays silent this long is cut.
const SILENCE: Duration = Duration::from_secs(30);

/// Unread messages are counted in units of so many bytes.
const UNIT: usize = 64 << 10;
/// A link with more unread is cut. The largest job is never ahead by half as much, and a sender may not be held up.
const MOST_UNREAD: usize = (2 << 30) / UNIT;

/// A message, and the room that it takes until it is read.
type Unread = (Vec<u8>, OwnedSemaphorePermit);

/// What the link needs of a WebSocket frame.
pub enum Frame {
    /// A message of the protocol.
    Data(Vec<u8>),
    /// Shows that the peer is still there.
    Heartbeat,
    /// Closes the connection.
    Close,
}

/// The sending half of a WebSocket.
pub trait FrameSink {
    /// Returns whether the connection is still open.
    fn send(&mut self, frame: Frame) -> impl Future<Output = bool>;
}

/// The training thread's end. Dropping it closes the connection once all that was sent has left.
pub struct Link {
    outgoing: UnboundedSender<Vec<u8>>,
    incoming: mpsc::Receiver<Unread>,
}

/// The network's end. Dropping it breaks the [`Link`].
pub struct Forwarder {
    outgoing: UnboundedReceiver<Vec<u8>>,
    incoming: mpsc::Sender<Unread>,
}

/// Makes both ends of a link.
pub fn pair() -> (Link, Forwarder) {
    let ((to_network, outgoing), (incoming, from_network)) = (unbounded_channel(), mpsc::channel());
    (Link { outgoing: to_network, incoming: from_network }, Forwarder { outgoing, incoming })
}

fn broken() -> io::Error {
    io::Error::new(io::ErrorKind::ConnectionAborted, "the connection was closed")
}

impl Channel for Link {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.outgoing.send(message).map_err(|_| broken())
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.incoming.recv().map(|(message, _)| message).map_err(|_| broken())
    }
}

impl Forwarder {
    /// Carries messages both ways until the peer closes, falls silent or floods the link.
    pub async fn run(self, mut sink: impl FrameSink, frames: impl Stream<Item = Frame>) {
        let Self { mut outgoing, incoming } = self;
        let mut read = pin!(async {
            let (mut frames, room) = (pin!(frames), Arc::new(Semaphore::new(MOST_UNREAD)));
            loop {
                match timeout(SILENCE, frames.next()).await {
                    Ok(Some(Frame::Data(message))) => {
                        let units = (1 + message.len() / UNIT) as u32;
                        let Ok(taken) = room.clone().try_acquire_many_owned(units) else { return };
                        drop(incoming.send((message, taken)));
                    }
                    Ok(Some(Frame::Heartbeat)) => {}
                    _ => return,
                }
            }
        });
        let write = async {
            loop {
                let frame = timeout(HEARTBEAT, outgoing.recv()).await;
                let frame = frame.map_or(Frame::Heartbeat, |message| message.map_or(Frame::Close, Frame::Data));
                let last = matches!(frame, Frame::Close);
                if !sink.send(frame).await || last {
                    return;
                }
            }
        };
        tokio::select! {
            () = &mut read => {}
            // Wait for the peer to close. Closing first resets the connection, which can lose our last messages.
            () = write => drop(timeout(SILENCE, read).await),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Open;

    impl FrameSink for Open {
        async fn send(&mut self, _: Frame) -> bool {
            true
        }
    }

    #[test]
    fn a_peer_that_floods_the_link_is_cut_off() {
        let (mut link, forwarder) = pair();
        let flood = futures_util::stream::repeat_with(|| Frame::Data(vec![7])).take(2 * MOST_UNREAD);
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap()
            .block_on(forwarder.run(Open, flood));
        assert_eq!(std::iter::from_fn(|| link.receive().ok()).count(), MOST_UNREAD);
    }
}
