//! The channel of work that runs on a thread of its own and shares a link.
//!
//! The link's owner carries the branch's messages whenever it waits for the other server. Both then travel in the same
//! flights, and the link's delay is paid once.

use std::collections::VecDeque;
use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::Channel;

enum Event {
    Sends(Vec<u8>),
    Waits,
}

/// The branch's end.
pub struct BranchChannel {
    events: Sender<Event>,
    messages: Receiver<Vec<u8>>,
}

impl Channel for BranchChannel {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.events.send(Event::Sends(message)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.events.send(Event::Waits).map_err(|_| io::ErrorKind::BrokenPipe)?;
        self.messages.recv().map_err(|_| io::ErrorKind::UnexpectedEof.into())
    }
}

/// The end that the link's owner has.
pub(super) struct Carrier {
    events: Receiver<Event>,
    messages: Sender<Vec<u8>>,
    /// False once the branch has ended.
    pub is_waiting: bool,
}

impl Carrier {
    pub fn new() -> (Self, BranchChannel) {
        let ((to_carrier, events), (to_branch, messages)) = (channel(), channel());
        (Self { events, messages: to_branch, is_waiting: false }, BranchChannel { events: to_carrier, messages })
    }

    /// The next message that the branch sends. `None` once it has ended, or waits for one that has not arrived.
    pub fn next_message(&mut self, arrived: &mut VecDeque<Vec<u8>>) -> Option<Vec<u8>> {
        loop {
            if self.is_waiting {
                let message = arrived.pop_front()?;
                self.is_waiting = false;
                self.messages.send(message).ok()?;
            }
            match self.events.recv().ok()? {
                Event::Sends(message) => return Some(message),
                Event::Waits => self.is_waiting = true,
            }
        }
    }
}
