//! A channel over pipes that can pretend to be a long, narrow network.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// The link to imitate.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub round_trip: Duration,
    pub bits_a_second: f64,
}

impl Network {
    pub const LOCAL: Self = Self { round_trip: Duration::ZERO, bits_a_second: f64::MAX };
    pub const DISTANT: Self = Self { round_trip: Duration::from_millis(20), bits_a_second: 100e6 };
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::LOCAL {
            return f.write_str("loopback");
        }
        write!(f, "{} ms, {} Mbit/s", self.round_trip.as_millis(), self.bits_a_second / 1e6)
    }
}

pub struct Pipe<R> {
    reader: R,
    queue: Sender<(Instant, Vec<u8>)>,
    pub network: Network,
    /// When the imitated wire has taken all that was sent so far.
    free_at: Instant,
}

impl<R> Pipe<R> {
    pub fn new(reader: R, mut writer: impl Write + Send + 'static, network: Network) -> Self {
        let (queue, queued) = channel::<(Instant, Vec<u8>)>();
        std::thread::spawn(move || {
            queued.iter().try_for_each(|(due, framed)| {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                writer.write_all(&framed).and_then(|()| writer.flush())
            })
        });
        Self { reader, queue, network, free_at: Instant::now() }
    }
}

impl<R: Read + Send> twoparty::Channel for Pipe<R> {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        let on_the_wire = Duration::from_secs_f64(8.0 * message.len() as f64 / self.network.bits_a_second);
        self.free_at = self.free_at.max(Instant::now()) + on_the_wire;
        let framed = [&message.len().to_le_bytes(), &message[..]].concat();
        self.queue.send((self.free_at + self.network.round_trip / 2, framed)).map_err(io::Error::other)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; size_of::<usize>()];
        self.reader.read_exact(&mut length)?;
        let mut message = vec![0; usize::from_le_bytes(length)];
        self.reader.read_exact(&mut message).map(|()| message)
    }
}
