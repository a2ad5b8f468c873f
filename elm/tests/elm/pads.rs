//! No pad is used twice. Every test sends one row again and again, so a repeated pad shows as a repeated message.

use std::{collections::HashSet, fs};

use blindprop_elm::wire::Claim;

use super::*;

fn with_pads(count: usize) -> World {
    let world = World::new();
    PadBook::make(&world.agent, count, &world.path("pads"), None, &world.cloud).unwrap();
    world
}

/// Returns how many pads were made on the spot.
fn send(world: &World, mut device: Device, times: usize) -> usize {
    let rows = vec![&world.examples.rows[0]; times];
    assert_eq!(device.classify(&rows).unwrap(), world.agent.classify_locally(&rows).unwrap());
    device.pads.improvised()
}

fn assert_all_differ(world: &World, count: usize) {
    let rows = world.cloud.rows_seen();
    assert_eq!((rows.len(), rows.iter().collect::<HashSet<_>>().len()), (count, count));
}

#[test]
fn when_pads_run_out_they_are_made_on_the_spot() {
    let world = with_pads(5);
    assert_eq!([3, 4, 2].map(|times| send(&world, world.device("pads"), times)), [0, 2, 2]);
    assert_eq!(send(&world, world.device("no such file"), 2), 2);
    assert_all_differ(&world, 11);
}

#[test]
fn a_restored_backup_skips_the_used_pads() {
    let world = with_pads(10);
    fs::copy(world.path("pads"), world.path("backup")).unwrap();
    send(&world, world.device("pads"), 6);
    fs::copy(world.path("backup"), world.path("pads")).unwrap();
    assert_eq!(send(&world, world.device("pads"), 6), 2);
    assert_all_differ(&world, 12);
}

#[test]
fn a_crash_loses_claimed_pads() {
    let world = with_pads(10);
    // Four rows claim one, two and four pads.
    let mut stream = Device { pads: Pads::for_stream(&world.path("pads")), ..world.device("") };
    (0..4).for_each(|_| drop(stream.classify(&world.examples.rows[..1]).unwrap()));
    assert_eq!(send(&world, world.device("pads"), 4), 1);
    assert_all_differ(&world, 8);
}

#[test]
fn a_cloud_that_forgets_gets_no_pad_again() {
    let world = with_pads(10);
    let backup = world.cloud.books.lock().unwrap().clone();
    send(&world, world.device("pads"), 6);
    *world.cloud.books.lock().unwrap() = backup;
    assert_eq!(send(&world, world.device("pads"), 2), 0);
    world.cloud.books.lock().unwrap().clear();
    assert_eq!(send(&world, world.device("pads"), 2), 2);
    assert_all_differ(&world, 10);
}

#[test]
fn concurrent_runs_share_a_book_and_its_copy() {
    let world = with_pads(40);
    fs::copy(world.path("pads"), world.path("copy")).unwrap();
    std::thread::scope(|scope| {
        for book in ["pads", "pads", "copy", "copy"] {
            let world = &world;
            scope.spawn(move || (0..5).for_each(|_| assert_eq!(send(world, world.device(book), 2), 0)));
        }
    });
    assert_all_differ(&world, 40);
}

/// Offers the same pads every time, and answers for other rows than those it was sent.
struct Liar(MemoryCloud);

impl Cloud for Liar {
    fn call(&self, message: &[u8]) -> Result<Vec<u8>> {
        let (call, body) = Call::from_bytes(message)?;
        if let Call::Claim { wanted, .. } = call {
            return Ok(head(&Claim { below: 10, ..wanted }));
        }
        let mut query = Query::from_bytes(body)?;
        query.values.reverse();
        self.0.multiply(&query.to_bytes())
    }
}

#[test]
fn a_lying_cloud_is_caught() {
    let (world, liar) = (with_pads(10), Liar(MemoryCloud::default()));
    let mut device = Device { cloud: &liar, ..world.device("pads") };
    assert_refused(device.classify(&world.examples.rows[..1]), "not the product that was asked for");
    assert_refused(device.classify(&world.examples.rows[..1]), "pads that are used up");
    assert_eq!(liar.0.rows_seen().len(), 1);
}

#[test]
fn damaged_and_foreign_pads_are_refused_before_anything_is_sent() {
    let (world, other) = (with_pads(1), World::new());
    let rows = &world.examples.rows[..1];
    let mut stranger = Device { agent: &other.agent, ..world.device("pads") };
    assert_refused(stranger.classify(rows), "another agent's");
    let intact = fs::read(world.path("pads")).unwrap();
    for place in [30, intact.len() - 100] {
        let mut bytes = intact.clone();
        bytes[place] ^= 1;
        fs::write(world.path("pads"), bytes).unwrap();
        assert_refused(world.device("pads").classify(rows), "this pads file is damaged");
    }
    assert_all_differ(&world, 0);

    world.agent.save(&world.path("agent")).unwrap();
    assert_refused(PadBook::make(&world.agent, 1, &world.path("agent"), None, &world.cloud), "holds no pads");
}
