//! The measured pace, on a clock that only the link's traffic moves.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use backprop::arithmetic::pace::Resource;

use super::both;
use crate::{Channel, MemoryChannel, pace};

/// A link of 8 Mbit/s on which one server sends at a time.
struct Narrow<'a> {
    channel: MemoryChannel,
    microseconds: &'a AtomicU64,
}

impl Channel for Narrow<'_> {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.microseconds.fetch_add(message.len() as u64, Ordering::Relaxed);
        self.channel.send(message)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.channel.receive()
    }
}

#[test]
fn the_probes_find_the_rate_of_a_link() {
    let microseconds = &AtomicU64::new(0);
    let clock = || Duration::from_micros(microseconds.load(Ordering::Relaxed));
    let (pace, taken_part) = both(
        |channel| pace::measure(&mut Narrow { channel, microseconds }, &clock).unwrap(),
        |channel| pace::take_part(&mut Narrow { channel, microseconds }),
    );
    taken_part.unwrap();
    assert!((pace.bits_a_second() / 8e6 - 1.0).abs() < 0.01, "{pace:?}");
    assert!(pace.round_trip_seconds() < 1e-4 && pace.seconds[Resource::Pairing] < 3e-7, "{pace:?}");
}
