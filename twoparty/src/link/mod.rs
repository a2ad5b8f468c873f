//! A byte stream over a channel. The job fixes nearly every length, so few are sent.

mod branch;

use std::collections::VecDeque;

use self::branch::{BranchChannel, Carrier};
use crate::{Channel, Error, MAX_MESSAGE, Result};

/// The most branches that one link carries at a time, and how deep they nest.
pub const MAX_BRANCHES: usize = 4;
pub const MAX_NESTING: u32 = 3;
/// A message ends with its depth, whose highest byte is the number of its branch, or 0.
const TRAILER_BYTES: usize = size_of::<u64>();
const DEPTH_BITS: u32 = 56;
/// Each link that carries a branch's message adds a trailer.
const MAX_PART: usize = MAX_MESSAGE - (1 + MAX_NESTING as usize) * TRAILER_BYTES;
/// Above the largest ciphertext, border or record of a job that is within the limits.
const MAX_BLOB: usize = 256 << 20;

/// Gathers writes into one message until an answer is needed, and counts the traffic.
pub struct Link<'a> {
    channel: &'a mut dyn Channel,
    outgoing: Vec<u8>,
    incoming: Vec<u8>,
    consumed: usize,
    /// The longest chain of messages so far in which each was sent after the one before arrived. Every message ends
    /// with its own place in such a chain.
    depth: u64,
    bytes: u64,
    carriers: Vec<Carrier>,
    /// What has arrived for each branch, which may not have started here yet.
    arrived: [VecDeque<Vec<u8>>; MAX_BRANCHES],
}

impl<'a> Link<'a> {
    pub fn new(channel: &'a mut dyn Channel) -> Self {
        let (outgoing, incoming, carriers, arrived) = Default::default();
        Self { channel, outgoing, incoming, consumed: 0, depth: 0, bytes: 0, carriers, arrived }
    }

    /// Traffic in both directions.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// How often the latency of the connection has been paid in full.
    pub fn round_trips(&self) -> u64 {
        self.depth.div_ceil(2)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.outgoing.extend_from_slice(bytes);
    }

    /// Writes so many bytes, for the caller to fill in.
    pub fn space(&mut self, count: usize) -> &mut [u8] {
        grow(&mut self.outgoing, count)
    }

    /// Sends what has been written. Call it before any long computation, so that the other side need not wait.
    pub fn flush(&mut self) -> Result<()> {
        let written = std::mem::take(&mut self.outgoing);
        let parts = match written.len() {
            1..=MAX_PART => vec![written],
            _ => written.chunks(MAX_PART).map(|part| part.to_vec()).collect(),
        };
        parts.into_iter().try_for_each(|message| self.send(message, 0))
    }

    fn send(&mut self, mut message: Vec<u8>, branch: usize) -> Result<()> {
        message.extend(((self.depth + 1) | (branch as u64) << DEPTH_BITS).to_le_bytes());
        self.bytes += message.len() as u64;
        self.channel.send(message).map_err(Error::Link)
    }

    /// Sends all that this party and its branches have to say.
    fn speak(&mut self) -> Result<()> {
        self.flush()?;
        for place in 0..self.carriers.len() {
            while let Some(message) = self.carriers[place].next_message(&mut self.arrived[place]) {
                self.send(message, place + 1)?;
            }
        }
        Ok(())
    }

    /// Waits for one message, whoever it is for.
    fn listen(&mut self) -> Result<()> {
        const MALFORMED: Error = Error::Malformed("message");
        let mut message = self.channel.receive().map_err(Error::Link)?;
        let trailer = u64::from_le_bytes(*message.last_chunk().ok_or(MALFORMED)?);
        self.depth = self.depth.max(trailer & !(u64::MAX << DEPTH_BITS));
        self.bytes += message.len() as u64;
        message.truncate(message.len() - TRAILER_BYTES);
        self.incoming.drain(..std::mem::take(&mut self.consumed));
        match ((trailer >> DEPTH_BITS) as usize).checked_sub(1) {
            Some(place) => self.arrived.get_mut(place).ok_or(MALFORMED)?.push_back(message),
            None if self.incoming.is_empty() => self.incoming = message,
            None => self.incoming.append(&mut message),
        }
        // The other side can be ahead by one flight at most.
        let for_branches = self.arrived.iter().flatten().map(|message| message.len().max(MAX_BLOB >> 12));
        if self.incoming.len() + for_branches.sum::<usize>() > 2 * MAX_BLOB { Err(MALFORMED) } else { Ok(()) }
    }

    /// The channel for a further branch.
    pub fn open_branch(&mut self) -> Result<BranchChannel> {
        if self.carriers.len() == MAX_BRANCHES {
            return Err(Error::Malformed("program: it has too many branches"));
        }
        let (carrier, channel) = Carrier::new();
        self.carriers.push(carrier);
        Ok(channel)
    }

    /// Carries messages until the last branch that was opened has dropped its channel.
    pub fn close_branch(&mut self) -> Result<()> {
        self.speak()?;
        while self.carriers.last().is_some_and(|carrier| carrier.is_waiting) {
            self.listen()?;
            self.speak()?;
        }
        self.carriers.pop();
        Ok(())
    }

    pub fn read(&mut self, count: usize) -> Result<&[u8]> {
        Ok(self.read_and_reply(count, 0)?.0)
    }

    /// Reads `count` bytes, and makes space for a reply to them.
    pub fn read_and_reply(&mut self, count: usize, reply: usize) -> Result<(&[u8], &mut [u8])> {
        while self.incoming.len() - self.consumed < count {
            self.speak()?;
            self.listen()?;
        }
        self.consumed += count;
        Ok((&self.incoming[self.consumed - count..self.consumed], grow(&mut self.outgoing, reply)))
    }

    pub fn read_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.read(N)?.try_into().map_err(|_| Error::Malformed("message"))
    }

    /// Sends bytes of a length that the other side does not know, at once.
    pub fn send_blob(&mut self, blob: &[u8]) -> Result<()> {
        self.write(&(blob.len() as u64).to_le_bytes());
        self.write(blob);
        self.flush()
    }

    pub fn read_blob(&mut self) -> Result<&[u8]> {
        self.read_blob_within(MAX_BLOB)
    }

    pub fn read_blob_within(&mut self, most: usize) -> Result<&[u8]> {
        let length = usize::try_from(u64::from_le_bytes(self.read_array()?)).ok().filter(|&length| length <= most);
        self.read(length.ok_or(Error::Malformed("message"))?)
    }
}

/// The number with up to 16 little-endian bytes.
pub fn number(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte))
}

/// Fills up to 16 bytes with the low end of a number.
pub fn put_number(number: u128, bytes: &mut [u8]) {
    bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
}

fn grow(buffer: &mut Vec<u8>, count: usize) -> &mut [u8] {
    let start = buffer.len();
    buffer.reserve(count + TRAILER_BYTES);
    buffer.resize(start + count, 0);
    &mut buffer[start..]
}
