//! The rate limit on requests that need no token.

use std::{collections::HashMap, net::IpAddr, sync::Mutex};

use actix_web::HttpRequest;
use protocol::{Kind, now};
use service::Result;

/// Counts this minute's registrations and rotations, which need no token, by address.
pub struct Throttle {
    per_minute: u32,
    counts: Mutex<(i64, HashMap<Option<IpAddr>, u32>)>,
}

impl Throttle {
    pub fn new(per_minute: u32) -> Self {
        Self { per_minute, counts: Mutex::default() }
    }

    pub fn admit(&self, request: &HttpRequest) -> Result<()> {
        // One IPv6 subscriber has a whole /64.
        let address = request.peer_addr().map(|peer| match peer.ip().to_canonical() {
            IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
            address => address,
        });
        let (minute, counts) = &mut *self.counts.lock().expect("counting does not panic");
        if std::mem::replace(minute, now() / 60) != *minute {
            counts.clear();
        }
        let count = counts.entry(address).or_default();
        *count = count.saturating_add(1);
        let detail = format!("at most {} registrations a minute are accepted. Try again in a minute", self.per_minute);
        Ok(Kind::TooFast.unless(*count <= self.per_minute, detail)?)
    }
}
