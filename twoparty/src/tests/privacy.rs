//! What a party sees must not depend on the secrets. These catch a missing mask; they are no proof.

use std::io;

use backprop::fixed::Range;
use bgn::Gt;
use rayon::prelude::*;

use super::both;
use crate::link::Link;
use crate::opening::Opening;
use crate::oprf::{Programmer, Querier, Table};
use crate::ot::party::{Party, Role};
use crate::ot::transfers::Tables;
use crate::work::Executor;
use crate::{Channel, MemoryChannel};

/// Keeps what arrives, less each message's trailer.
struct Tap(MemoryChannel, Vec<u8>);

impl Channel for Tap {
    fn send(&mut self, message: Vec<u8>) -> io::Result<()> {
        self.0.send(message)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        self.0.receive().inspect(|message| self.1.extend(&message[..message.len() - 8]))
    }
}

/// A chi-squared test on bytes, with 255 degrees of freedom. Uniform bytes fail it less than once in 10^12.
fn assert_uniform(bytes: &[u8]) {
    let mut counts = [0.0f64; 256];
    bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1.0);
    let expected = bytes.len() as f64 / 256.0;
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    assert!(expected > 50.0 && statistic < 460.0, "{statistic} over {} bytes", bytes.len());
}

#[test]
fn operations_on_constant_shares_show_only_noise() {
    let view = |channel, role| {
        let mut tap = Tap(channel, Vec::new());
        let mut party = Party::connect(Link::new(&mut tap), role).unwrap();
        let (zeros, range) = (vec![0; 20_000], Range::around_zero(100));
        let mut outputs = party.compare(&zeros, range, &[1]).unwrap();
        outputs.extend(party.look_up(&zeros, range, &[(0..201).collect()]).unwrap());
        outputs.extend([party.multiply(&zeros, range, &zeros).unwrap(), party.shift(&zeros, 15).unwrap()]);
        party.link.flush().unwrap();
        drop(party);
        outputs.iter().for_each(|shares| assert_uniform(bytemuck::cast_slice(shares)));
        // Past the base transfers, whose points are not encoded uniformly.
        tap.1[10_000..].chunks_exact(40_000).for_each(assert_uniform);
    };
    both(|channel| view(channel, Role::Cloud), |channel| view(channel, Role::TrustAgent));
}

fn connected<'a, T>(
    channel: &'a mut dyn Channel,
    role: Role,
    connect: fn(&mut Party<'_>) -> crate::Result<T>,
) -> (T, Link<'a>) {
    let mut party = Party::connect(Link::new(channel), role).unwrap();
    (connect(&mut party).unwrap(), party.link)
}

#[test]
fn a_query_gets_its_own_value_and_the_table_hides_how_many_there_are() {
    const QUERIES: usize = 200;
    let table = Table { load: 40, word_bytes: 8 };
    // Six queries share a table.
    let bytes = (QUERIES * 40 + 34 * 60) * 8;
    for programmed in [0, 1, 40, 150u32] {
        let cloud = |mut channel| {
            let (mut oprf, mut link) = connected(&mut channel, Role::Cloud, Programmer::connect);
            oprf.program(&mut link, table, QUERIES, |_| (0..programmed).map(|key| (key.into(), key.into()))).unwrap();
            link.flush().unwrap();
        };
        let trust_agent = |channel| {
            let mut tap = Tap(channel, Vec::new());
            let (mut oprf, mut link) = connected(&mut tap, Role::TrustAgent, Querier::connect);
            let keys = (0..QUERIES).into_par_iter().map(|key| key as u128);
            let queries = oprf.ask(&mut link, table, keys).unwrap();
            (queries.answers(&mut link).unwrap(), tap.1)
        };
        let ((), (answers, seen)) = both(cloud, trust_agent);
        let set_up = (16 + 32 + 2 * 128 * 32) + 4 * 128 * 4 + 32;
        assert_eq!(seen.len(), set_up + bytes);
        assert_uniform(&seen[seen.len() - bytes..]);
        for (key, &answer) in (0..).zip(answers.iter()) {
            // Past its load, a table is sure to hold only the keys of its first query.
            let is_held = programmed <= 40 || key % 6 == 0;
            assert!(if key < programmed { !is_held || answer == u64::from(key) } else { answer > 1000 });
        }
    }
}

#[test]
fn the_chooser_of_a_constant_table_gets_uniform_shares() {
    let shares = |mut channel, role| {
        let mut party = Party::connect(Link::new(&mut channel), role).unwrap();
        let bits = party.choose(Tables { count: 20_000, index_bits: 2, planes: 8 }, |_| 0, |_, _, _| 0).unwrap();
        party.link.flush().unwrap();
        bits.chunks(8).map(|byte| byte.iter().fold(0, |byte, &bit| byte << 1 | u8::from(bit))).collect::<Vec<_>>()
    };
    let (cloud, trust_agent) =
        both(|channel| shares(channel, Role::Cloud), |channel| shares(channel, Role::TrustAgent));
    assert_eq!(cloud, trust_agent);
    assert_uniform(&trust_agent);
}

#[test]
fn the_trust_agents_shares_of_a_constant_are_uniform() {
    let (opening, points) = (Opening::new(1, 64).unwrap(), vec![Gt::from_integer(5); 2500]);
    let cloud = |mut channel| {
        let (mut oprf, mut link) = connected(&mut channel, Role::Cloud, Programmer::connect);
        let shares =
            Opening::answer_all(&mut link, &mut oprf, &mut Executor::default(), &[(opening, &points)]).unwrap();
        link.flush().unwrap();
        shares[0].iter().map(|share| share.wrapping_neg()).collect::<Vec<_>>()
    };
    let trust_agent = |mut channel| {
        let (mut oprf, mut link) = connected(&mut channel, Role::TrustAgent, Querier::connect);
        opening.ask(&mut link, &mut oprf, &points).unwrap().shares(&mut link).unwrap()
    };
    let (negated, trust_agent) = both(cloud, trust_agent);
    assert_eq!(negated, *trust_agent);
    assert_uniform(bytemuck::cast_slice(&trust_agent));
}
