//! Measuring how fast the two servers compute together, over their real link.
//!
//! They run the [probes](backprop::arithmetic::pace) on zeros, under throwaway keys. The cloud names each one and times it.

use std::time::Duration;

use backprop::Pace;
use backprop::arithmetic::pace::{Probe, Resource};

use crate::agreement::agree_on_probes;
use crate::secure::Secure;
use crate::{Channel, Error, MemoryHost, Result, Seed, TrustAgentKeys};

/// A probe is doubled until it takes this long, besides the delays that earlier probes explain.
const LONG_ENOUGH: f64 = 0.05;
const MOST_DOUBLINGS: u8 = 8;
/// A smaller product is mostly set-up, yet on a slow CPU it takes long enough.
const LEAST_PAIRED_DOUBLINGS: u8 = 2;
/// The runs at that size, of which the middle one counts.
const RUNS: usize = 3;
/// The order that ends the measurement. Any other is a resource's position and a number of doublings.
const END: [u8; 2] = [u8::MAX; 2];
const MALFORMED: Error = Error::Malformed("probe");

fn probe(order: [u8; 2]) -> Result<Probe> {
    let resource = Resource::ALL.get(usize::from(order[0])).filter(|_| order[1] <= MOST_DOUBLINGS);
    Ok(Probe { resource: *resource.ok_or(MALFORMED)?, size: 1 << order[1] })
}

/// The cloud's side. `clock` tells the time since it began to dial.
pub fn measure(channel: &mut dyn Channel, clock: &dyn Fn() -> Duration) -> Result<Pace> {
    let mut host = MemoryHost::default();
    let secure = &mut Secure::cloud(agree_on_probes(channel)?, &mut host)?;
    let connecting = clock().as_secs_f64();
    let mut timed = |order: [u8; 2]| -> Result<(f64, u64)> {
        let (probe, start, round_trips) = (probe(order)?, clock(), secure.tally().round_trips);
        secure.party.link.write(&order);
        secure.party.link.space(probe.filler_bytes());
        secure.party.link.flush()?;
        run(secure, probe)?;
        secure.party.link.read(1 + probe.filler_bytes())?;
        Ok((clock().saturating_sub(start).as_secs_f64(), 2 * (secure.tally().round_trips - round_trips)))
    };
    // The first product builds tables.
    timed([Resource::Walking as u8, 0])?;

    let (mut probes, mut delay) = (Vec::new(), 0.0);
    for resource in Resource::ALL {
        let is_paired = matches!(resource, Resource::Pairing | Resource::Opening | Resource::Walking);
        let mut order = [resource as u8, if is_paired { LEAST_PAIRED_DOUBLINGS } else { 0 }];
        let mut runs = vec![timed(order)?];
        while order[1] < MOST_DOUBLINGS && runs[0].0 - runs[0].1 as f64 * delay < LONG_ENOUGH {
            order[1] += 1;
            runs[0] = timed(order)?;
        }
        while runs.len() < RUNS {
            runs.push(timed(order)?);
        }
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, messages) = runs[RUNS / 2];
        if resource == Resource::Messages {
            delay = seconds / messages as f64;
        }
        probes.push((resource, probe(order)?.amounts(messages)?, seconds));
    }
    secure.party.link.write(&END);
    secure.party.link.flush()?;
    Ok(Pace::fitted(connecting, &probes))
}

/// The trust agent's side. It does no more than one measurement takes.
pub fn take_part(channel: &mut dyn Channel) -> Result<()> {
    let keys = TrustAgentKeys { job: Seed::random(), uploads: Vec::new() };
    let secure = &mut Secure::trust_agent(agree_on_probes(channel)?, &keys)?;
    for _ in 0..2 + Resource::ALL.len() * (usize::from(MOST_DOUBLINGS) + RUNS) {
        let probe = match secure.party.link.read_array()? {
            END => return Ok(()),
            order => probe(order)?,
        };
        secure.party.link.read(probe.filler_bytes())?;
        run(secure, probe)?;
        secure.party.link.space(1 + probe.filler_bytes());
    }
    Err(MALFORMED)
}

fn run(secure: &mut Secure<'_>, probe: Probe) -> Result<()> {
    secure.products = probe.products();
    Ok(probe.run(secure)?)
}
