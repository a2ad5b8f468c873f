//! Both protocols, in both arrangements.

use std::collections::HashSet;

use blindprop_elm::{Batch, Collector, Decision, Delivery, Error, Inbox, PadBook, Protocol};

use super::*;

fn revealing() -> World {
    World::with(Settings { protocol: Protocol::RevealShuffledValues { keys: [3, 2, 2] }, ..Settings::new(100) })
}

fn assert_learnt(world: &World, classify: impl FnOnce(&[&[f64]]) -> Result<Vec<Decision>>) {
    let accuracy = world.examples.accuracy(&Vec::from_iter(400..600), classify).unwrap().unwrap();
    assert!(accuracy > 0.95, "{accuracy}");
}

fn collect(world: &World, pads: &mut Pads, rows: &[impl AsRef<[f64]>]) {
    let batch = Batch {
        ids: (0..rows.len()).map(|row| format!("r{row}")).collect(),
        rows: rows.iter().map(|row| row.as_ref().to_vec()).collect(),
    };
    Collector::new(&world.agent, Fingerprint([1; 16])).send(batch, pads, &world.cloud).unwrap();
}

fn receive(world: &World) -> Vec<Result<Delivery>> {
    let (inbox, mut all) = (Inbox { agent: &world.agent, pads: &world.path("pads"), cloud: &world.cloud }, Vec::new());
    let collect = |delivery| {
        all.push(delivery);
        Ok::<_, Error>(())
    };
    inbox.drain(collect).unwrap();
    all
}

#[test]
fn pads_hide_the_row_and_leave_the_scores_exact() {
    let world = World::new();
    PadBook::make(&world.agent, 600, &world.path("pads"), None, &world.cloud).unwrap();
    let (mut device, rows) = (world.device("pads"), &world.examples.rows);
    assert_eq!(device.classify(rows).unwrap(), world.agent.classify_locally(rows).unwrap());
    assert_eq!(device.pads.improvised(), 0);
    assert_learnt(&world, |rows| world.agent.classify_locally(rows));

    // Each bit of each input, the constant one included, is set in about half of the 600 rows.
    let seen = world.cloud.rows_seen();
    for (input, bit) in (0..4).flat_map(|input| (0..32).map(move |bit| (input, bit))) {
        let set = seen.iter().filter(|row| row[input] >> bit & 1 == 1).count();
        assert!((200..400).contains(&set), "input {input}, bit {bit}: {set}");
    }
    assert_eq!(world.agent.sender().window().units, 140);
}

#[test]
fn the_papers_protocol_draws_keys_and_shows_the_values() {
    let world = revealing();
    let mut device = world.device("pads");
    let row = &world.examples.rows[401..402];
    let scores: HashSet<u32> = (0..400).map(|_| device.classify(row).unwrap()[0].scores[0].to_bits()).collect();
    let orders: HashSet<Vec<u32>> = world.cloud.rows_seen().into_iter().collect();
    let positions: HashSet<usize> = world.cloud.seen.lock().unwrap().iter().map(|query| query.window.column).collect();
    assert_eq!((orders.len(), positions.len(), scores.len()), (3, 2, 12));
    let sorted = |mut row: Vec<u32>| {
        row.sort_unstable();
        row
    };
    assert_eq!(orders.into_iter().map(sorted).collect::<HashSet<_>>().len(), 1);
    assert_learnt(&world, |rows| rows.iter().map(|row| Ok(device.classify(&[row])?.remove(0))).collect());
    assert_refused(PadBook::make(&world.agent, 1, &world.path("pads"), None, &world.cloud), "no use for pads");
}

#[test]
fn a_collectors_rows_reach_the_agent_with_or_without_pads() {
    let world = World::new();
    PadBook::make(&world.agent, 5, &world.path("pads"), Some(&world.path("copy")), &world.cloud).unwrap();
    let (mut pads, rows) = (Pads::new(&world.path("copy")), &world.examples.rows[..8]);
    rows.chunks(4).for_each(|rows| collect(&world, &mut pads, rows));
    assert_eq!(pads.improvised(), 3);

    let inbox = Inbox { agent: &world.agent, pads: &world.path("pads"), cloud: &world.cloud };
    assert_refused(inbox.drain(|_| Err(Error::Invalid("disk full".into()))), "disk full");
    let deliveries: Vec<Delivery> = receive(&world).into_iter().map(Result::unwrap).collect();
    assert_eq!(deliveries[1].ids, ["r0", "r1", "r2", "r3"]);
    let decisions: Vec<Decision> = deliveries.into_iter().flat_map(|delivery| delivery.decisions).collect();
    assert_eq!(decisions, world.agent.classify_locally(rows).unwrap());
    assert_eq!(PadBook::open(&world.path("pads"), world.agent.sender()).unwrap().unwrap().pads(), 0);
    assert!(receive(&world).is_empty());
}

#[test]
fn a_device_never_sends_with_its_collectors_pads() {
    let world = World::new();
    PadBook::make(&world.agent, 5, &world.path("pads"), Some(&world.path("copy")), &world.cloud).unwrap();
    let (counts, row) = (world.cloud.books.lock().unwrap().clone(), &world.examples.rows[..1]);
    collect(&world, &mut Pads::new(&world.path("copy")), row);
    *world.cloud.books.lock().unwrap() = counts;
    let mut device = world.device("pads");
    device.classify(row).unwrap();
    let seen = world.cloud.rows_seen();
    assert_ne!(seen[0], seen[1]);
    assert_eq!(device.pads.improvised(), 1);
}

#[test]
fn a_letter_outlives_the_book_of_its_pads() {
    let world = World::new();
    let make = || PadBook::make(&world.agent, 5, &world.path("pads"), Some(&world.path("copy")), &world.cloud).unwrap();
    let rows = &world.examples.rows[..3];
    make();
    collect(&world, &mut Pads::new(&world.path("copy")), rows);
    make();
    assert_eq!(receive(&world).remove(0).unwrap().decisions, world.agent.classify_locally(rows).unwrap());
    assert_eq!(PadBook::open(&world.path("pads"), world.agent.sender()).unwrap().unwrap().pads(), 5);
}

#[test]
fn an_altered_letter_does_not_block_the_next() {
    let world = revealing();
    let mut pads = Pads::new(&world.path("copy"));
    collect(&world, &mut pads, &world.examples.rows[..1]);
    world.cloud.letters.lock().unwrap()[0][40] ^= 1;
    assert_learnt(&world, |rows| {
        collect(&world, &mut pads, rows);
        let mut deliveries = receive(&world);
        assert_refused(deliveries.remove(0), "altered");
        Ok(deliveries.remove(0)?.decisions)
    });
}

#[test]
fn settings_that_do_not_fit_are_refused() {
    let world = World::new();
    let train = |rows: usize, settings| train(&world.examples, &Vec::from_iter(0..rows), &settings);
    assert_refused(train(50, Settings::new(7_200)), "do not fit the 10000 by 10000 matrix");
    assert_refused(train(50, Settings::new(0)), "at least one hidden unit");
    assert_refused(train(50, Settings { redundancy: f64::NAN, ..Settings::new(5) }), "must be 1 or more");
    assert_refused(train(50, Settings { matrix: Matrix::new(3).unwrap(), ..Settings::new(1) }), "4 inputs do not fit");
    assert_refused(train(9, Settings::new(5)), "at least 10 labelled rows");
}
