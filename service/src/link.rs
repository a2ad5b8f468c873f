//! A job's connection between the servers: a blocking [`Channel`] at one end, WebSocket frames at the other.

use std::{io, pin::pin, sync::mpsc, time::Duration};

use futures_util::{Stream, StreamExt};
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    time::timeout,
};
use twoparty::Channel;

/// Each side sends a frame at least this often, however long it computes.
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A link that stays silent this long is cut.
const SILENCE: Duration = Duration::from_secs(30);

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
    incoming: mpsc::Receiver<Vec<u8>>,
}

/// The network's end. Dropping it breaks the [`Link`].
pub struct Forwarder {
    outgoing: UnboundedReceiver<Vec<u8>>,
    incoming: mpsc::Sender<Vec<u8>>,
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
        self.incoming.recv().map_err(|_| broken())
    }
}

impl Forwarder {
    /// Carries messages both ways until the peer closes or falls silent.
    pub async fn run(self, mut sink: impl FrameSink, frames: impl Stream<Item = Frame>) {
        let Self { mut outgoing, incoming } = self;
        let mut read = pin!(async {
            let mut frames = pin!(frames);
            loop {
                match timeout(SILENCE, frames.next()).await {
                    Ok(Some(Frame::Data(message))) => drop(incoming.send(message)),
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
