//! Both protocols, in both arrangements.

use std::collections::HashSet;

use blindprop_elm::Protocol;

use super::*;

fn revealing() -> World {
    World::with(Settings { protocol: Protocol::RevealShuffledValues { keys: [3, 2, 2] }, ..Settings::new(100) })
}

fn assert_learnt(world: &World, classify: impl FnOnce(&[&[f64]]) -> Decisions) {
    let accuracy = world.accuracy(400..600, classify);
    assert!(accuracy > 0.95, "{accuracy}");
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
    let scores: HashSet<u32> =
        (0..400).map(|_| device.classify(row).unwrap().remove(0).unwrap().scores[0].to_bits()).collect();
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
fn an_altered_letter_stays_and_does_not_block_the_next() {
    let world = revealing();
    let (hub, mut pads) = (collector(&world.agent, "hub"), Pads::new(&world.path("copy")));
    world.collect(&hub, &mut pads, &world.examples.rows[..1]);
    world.cloud.letters.lock().unwrap()[0].1.letter[40] ^= 1;
    assert_learnt(&world, |rows| {
        world.collect(&hub, &mut pads, rows);
        let mut deliveries = world.receive(&world.agent);
        assert_refused(deliveries.remove(0), "altered");
        Ok(deliveries.remove(0)?.decisions)
    });
    assert_eq!(world.cloud.letters.lock().unwrap().len(), 1);
}

#[test]
fn a_row_without_a_reading_gets_no_decision_however_it_travels() {
    for world in [World::new(), revealing()] {
        let rows = [[f64::NAN, 1.0, f64::NAN], [f64::NAN; 3], [f64::NAN, f64::NAN, 0.0]];
        world.collect(&collector(&world.agent, "hub"), &mut Pads::new(&world.path("none")), &rows);
        let received = world.receive(&world.agent).remove(0).map(|letter| letter.decisions);
        for decisions in [world.agent.classify_locally(&rows), world.device("none").classify(&rows), received] {
            assert_eq!(Vec::from_iter(decisions.unwrap().iter().map(Option::is_some)), [true, false, true]);
        }
        assert_eq!(world.cloud.rows_seen().len(), 6);
    }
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
