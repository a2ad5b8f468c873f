//! A collector, a device and the cloud, killed at random in mid-stream.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread,
    time::Duration,
};

use elm::{
    Call,
    wire::{Letter, Query},
};
use serde_json::Value;

use super::devices::Fleet;
use crate::json_result;

const BURST: usize = 6;

/// The calls in all that a client sent on one connection, as WebSocket frames or as requests' bodies.
fn calls(mut sent: &[u8]) -> Vec<Vec<u8>> {
    let mut calls = Vec::new();
    let mut next = || {
        if let [0x82, size, rest @ ..] = sent {
            let (length, rest) = match size & 0x7f {
                126 => rest.split_first_chunk().map(|(length, rest)| (u16::from_be_bytes(*length).into(), rest))?,
                short => (usize::from(short), rest),
            };
            let (mask, rest) = rest.split_first_chunk::<4>()?;
            sent = rest.get(length..)?;
            return Some(rest[..length].iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect());
        }
        let (head, rest) = sent.split_at(memchr::memmem::find(sent, b"\r\n\r\n")? + 4);
        let length =
            str::from_utf8(head).ok()?.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let body;
        (body, sent) = rest.split_at_checked(length.unwrap_or(0))?;
        Some(body.to_vec())
    };
    while let Some(call) = next() {
        calls.push(call);
    }
    calls
}

/// Every padded row that reached the cloud's door.
fn padded_rows(fleet: &Fleet) -> BTreeSet<Vec<u32>> {
    let query = |call: Vec<u8>| match Call::from_bytes(&call).ok()? {
        (Call::Multiply, query) => Query::from_bytes(query).ok(),
        (Call::Post { .. }, letter) => Query::from_bytes(Letter::from_bytes(letter).unwrap().body).ok(),
        _ => None,
    };
    let queries =
        fleet.services.cloud.relay.conversations().into_iter().flat_map(|[sent, _]| calls(&sent)).filter_map(query);
    queries.flat_map(|query| Vec::from_iter(query.values.chunks(query.window.inputs).map(<[u32]>::to_vec))).collect()
}

fn survive(rounds: usize) {
    let (fleet, mut chance) = (Fleet::new(), blake3::Hasher::new().finalize_xof());
    let mut below = |limit: usize| {
        let mut bytes = [0; 2];
        chance.fill(&mut bytes);
        usize::from(u16::from_le_bytes(bytes)) % limit
    };
    fleet.services.cloud.relay.record();
    let (mut rows, mut answered) = (0.., Vec::new());
    for round in 0..rounds {
        let _receiver = fleet.start("elm receive --agent x --credential phone --follow --out out");
        let mut ends =
            ["elm send --collector hub -", "elm classify --agent x --credential phone -"].map(|end| fleet.start(end));
        ends.iter_mut().for_each(|end| end.write("id,x,y"));
        for step in 0..BURST {
            if round % 4 == 2 && step == 3 {
                fleet.services.cloud.restart(&[]);
            }
            // No two rows are alike, so two under one pad would differ everywhere but in the constant input.
            let row = rows.next().map(|row| format!("r{row},{:.2},{}", (row % 200) as f64 * 0.05, row / 200)).unwrap();
            ends.iter_mut().for_each(|end| end.write(&row));
            if step + 2 < BURST || below(2) == 0 {
                answered.push(ends[0].read().unwrap()["id"].clone());
                assert!(ends[1].read().unwrap()["prediction"].is_string());
            }
        }
        thread::sleep(Duration::from_micros(below(20_000) as u64));
        ends[0].child.kill().unwrap();
        answered.extend(std::iter::from_fn(|| ends[0].read()).map(|answer| answer["id"].clone()));
    }
    assert_eq!(json_result(fleet.run("elm send --collector hub"))["queued"], 0);
    assert!(fleet.run("elm receive --agent x --credential phone --out out").status.success());

    let mut times = BTreeMap::<String, usize>::new();
    fleet.column("out", "id").iter().map(Value::to_string).for_each(|id| *times.entry(id).or_default() += 1);
    assert!(answered.iter().all(|id| times.contains_key(&id.to_string())), "a row was lost: {times:?}");
    assert!(times.values().all(|&times| times == 1) && fleet.letters() == 0, "a row came twice: {times:?}");

    let rows = padded_rows(&fleet);
    let constants: BTreeSet<u32> = rows.iter().map(|row| row[2]).collect();
    assert!(
        rows.len() > answered.len() && constants.len() == rows.len(),
        "{} pads for {} rows",
        constants.len(),
        rows.len()
    );
}

#[test]
fn no_row_is_lost_and_no_pad_reused_when_either_end_is_killed() {
    survive(8);
}

#[test]
#[ignore = "it takes a minute"]
fn many_kills_of_devices_lose_no_row() {
    survive(150);
}
