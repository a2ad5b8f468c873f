//! Revealing a check's bit, with one try in all.
//!
//! A server that deviates can turn a reveal into a question of its own, and could ask another after each restart. So
//! each server gives away its share of only one sharing of the bit, which it first records durably:
//!
//! 1. The cloud sends a ticket, which holds its share under a mask that only it can remove.
//! 2. The trust agent records the first ticket that it gets, with its own share, and always answers with these two.
//! 3. The cloud records the first ticket that comes back, and sends the share in that ticket and in no other.
//!
//! A resumed job so completes the reveal that was begun, however often it is interrupted.

use zeroize::Zeroizing;

use crate::link::Link;
use crate::ot::party::Role;
use crate::{Error, Result, Run, Seed};

const NONCE_BYTES: usize = 16;
/// A nonce and the masked share.
const TICKET_BYTES: usize = NONCE_BYTES + 1;

/// The bit of which `share` is this server's share, or the one that an earlier connection began to reveal as `name`.
pub fn reveal_once(link: &mut Link<'_>, role: Role, run: &mut Run, name: &str, share: i64) -> Result<bool> {
    let side = if role == Role::Cloud { as_cloud } else { as_trust_agent };
    side(link, run, name, share as u8 & 1).map(|shares| (shares[0] ^ shares[1]) & 1 == 1)
}

fn as_cloud(link: &mut Link<'_>, run: &mut Run, name: &str, share: u8) -> Result<[u8; 2]> {
    let nonce: [u8; NONCE_BYTES] = rand::random();
    link.write(&nonce);
    link.write(&[share ^ mask(&run.secret, name, &nonce)]);
    link.flush()?;

    let [ticket @ .., others] = link.read_array::<{ TICKET_BYTES + 1 }>()?;
    if run.journal.first(name, &ticket).map_err(Error::Host)? != ticket {
        return Err(Error::SecondReveal);
    }
    let [nonce @ .., masked] = ticket;
    let own = masked ^ mask(&run.secret, name, &nonce);
    link.write(&[own]);
    link.flush()?;
    Ok([own, others])
}

fn as_trust_agent(link: &mut Link<'_>, run: &mut Run, name: &str, share: u8) -> Result<[u8; 2]> {
    let offered = [link.read(TICKET_BYTES)?, &[share]].concat();
    let first = run.journal.first(name, &offered).map_err(Error::Host)?;
    let first: [u8; TICKET_BYTES + 1] = first.try_into().map_err(|_| Error::Malformed("record of a reveal"))?;
    link.write(&first);
    let [others] = link.read_array()?;
    Ok([first[TICKET_BYTES], others])
}

fn mask(secret: &Seed, name: &str, nonce: &[u8; NONCE_BYTES]) -> u8 {
    let key = Zeroizing::new(blake3::derive_key("Blindprop 1 masks of reveals", secret.expose()));
    blake3::keyed_hash(&key, &[nonce, name.as_bytes()].concat()).as_bytes()[0] & 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::MemoryChannel;

    fn fresh() -> Run {
        Run::in_memory(None)
    }

    /// One connection, on which the servers hold these shares.
    fn connect(cloud: &mut Run, trust_agent: &mut Run, name: &str, shares: [i64; 2]) -> [Result<bool>; 2] {
        let (mut near, mut far) = MemoryChannel::pair();
        std::thread::scope(|scope| {
            let at_cloud =
                scope.spawn(move || reveal_once(&mut Link::new(&mut near), Role::Cloud, cloud, name, shares[0]));
            let at_trust_agent = reveal_once(&mut Link::new(&mut far), Role::TrustAgent, trust_agent, name, shares[1]);
            [at_cloud.join().unwrap(), at_trust_agent]
        })
    }

    #[test]
    fn a_later_connection_gets_the_first_bit_whatever_it_asks() {
        let sharings = [([0, 0], false), ([7, -7], false), ([6, -5], true), ([-3, 4], true)];
        let (mut cloud, mut trust_agent) = (fresh(), fresh());
        for (check, (first, bit)) in sharings.into_iter().enumerate() {
            for shares in [first].into_iter().chain(sharings.map(|(later, _)| later)) {
                let seen = connect(&mut cloud, &mut trust_agent, &check.to_string(), shares);
                assert_eq!(seen.map(Result::unwrap), [bit; 2]);
            }
        }
    }

    #[test]
    fn a_reveal_that_only_the_trust_agent_recorded_is_completed() {
        let (mut cloud, mut trust_agent) = (fresh(), fresh());
        for later in [[0, 0], [0, 1], [1, 0], [1, 1]] {
            assert_eq!(connect(&mut cloud, &mut trust_agent, "check", [1, 0]).map(Result::unwrap), [true; 2]);
            cloud.journal = fresh().journal;
            assert_eq!(connect(&mut cloud, &mut trust_agent, "check", later).map(Result::unwrap), [true; 2]);
        }
    }

    #[test]
    fn a_trust_agent_that_has_forgotten_its_try_gets_no_other() {
        let mut cloud = fresh();
        assert_eq!(connect(&mut cloud, &mut fresh(), "check", [1, 0]).map(Result::unwrap), [true; 2]);
        let second = connect(&mut cloud, &mut fresh(), "check", [1, 0]);
        assert!(matches!(second, [Err(Error::SecondReveal), Err(Error::Link(_))]));
    }
}
