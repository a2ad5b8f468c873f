//! Collectors' rows on their way to the device.

use blindprop_elm::Outbox;

use super::*;

/// Makes pads for a collector, and returns its own and the path of the agent's copy.
fn pads_for(world: &World, collector: &Collector, name: &str) -> (Pads, PathBuf) {
    let (book, copy) = (Inbox::book_for(&world.path("agent"), collector.sender()), world.path(name));
    PadBook::make(&world.agent, 5, &book, Some((collector.sender(), &copy)), &world.cloud).unwrap();
    (Pads::new(&copy), book)
}

fn left(book: &Path, collector: &Collector) -> usize {
    PadBook::open(book, collector.sender()).unwrap().unwrap().pads()
}

#[test]
fn each_collectors_rows_reach_the_agent_under_its_name_with_or_without_pads() {
    let world = World::new();
    let [hall, ward] = ["hall", "ward"].map(|name| collector(&world.agent, name));
    let ((mut pads, book), (mut others, other_book)) = (pads_for(&world, &hall, "a"), pads_for(&world, &ward, "b"));
    assert_eq!(book, world.path("agent.inbox.pads"));
    let rows = &world.examples.rows[..10];
    rows[..8].chunks(4).for_each(|rows| world.collect(&hall, &mut pads, rows));
    world.collect(&ward, &mut others, &rows[8..]);
    assert_eq!([pads.improvised(), others.improvised()], [3, 0]);

    let mut inbox = Inbox::new(&world.agent, &world.path("agent"), &world.cloud);
    assert_refused(inbox.drain(|_| Err(Error::Invalid("disk full".into()))), "disk full");
    inbox.drain(|_| Ok::<_, Error>(Custody::Seen)).unwrap();
    let deliveries: Vec<Delivery> = world.receive(&world.agent).into_iter().map(Result::unwrap).collect();
    assert_eq!(deliveries[1].ids, ["r0", "r1", "r2", "r3"]);
    assert_eq!(Vec::from_iter(deliveries.iter().map(|letter| &letter.collector)), ["hall", "hall", "ward"]);
    let decisions: Vec<_> = deliveries.into_iter().flat_map(|delivery| delivery.decisions).collect();
    assert_eq!(decisions, world.agent.classify_locally(rows).unwrap());
    assert_eq!([left(&book, &hall), left(&other_book, &ward)], [0, 3]);
    assert!(world.receive(&world.agent).is_empty());
}

#[test]
fn a_collector_cannot_write_in_anothers_name() {
    let world = World::new();
    for name in ["hall", "ward"] {
        world.collect(&collector(&world.agent, name), &mut Pads::new(&world.path("none")), &world.examples.rows[..1]);
    }
    let mut letters = world.cloud.letters.lock().unwrap();
    let [halls, wards] = [0, 1].map(|place| Letter::from_bytes(&letters[place].1.letter).unwrap());
    let badge_end = 2 + usize::from(halls.note[1]);
    let note = [&halls.note[..badge_end], &wards.note[badge_end..]].concat();
    letters[1].1.letter = Letter { note: &note, ..wards }.to_bytes();
    drop(letters);
    let mut deliveries = world.receive(&world.agent);
    assert_eq!(deliveries.remove(0).unwrap().collector, "hall");
    assert_refused(deliveries.remove(0), "not from this agent's collector");
}

#[test]
fn the_agents_copy_of_a_collectors_pads_gives_none_out() {
    let world = World::new();
    let hub = collector(&world.agent, "hub");
    let (mut pads, book) = pads_for(&world, &hub, "copy");
    let (counts, row) = (world.cloud.books.lock().unwrap().clone(), &world.examples.rows[..1]);
    world.collect(&hub, &mut pads, row);
    *world.cloud.books.lock().unwrap() = counts;
    let mut mistaken = Pads::new(&book);
    world.collect(&hub, &mut mistaken, row);
    let seen = world.cloud.rows_seen();
    assert!(seen[0] != seen[1] && mistaken.improvised() == 1);
    assert_refused(world.device("agent.inbox.pads").classify(row), "another agent's");
}

#[test]
fn a_letter_outlives_the_book_of_its_pads() {
    let world = World::new();
    let (hub, rows) = (collector(&world.agent, "hub"), &world.examples.rows[..3]);
    world.collect(&hub, &mut pads_for(&world, &hub, "copy").0, rows);
    let (_, book) = pads_for(&world, &hub, "copy");
    assert_eq!(world.receive(&world.agent).remove(0).unwrap().decisions, world.agent.classify_locally(rows).unwrap());
    assert_eq!(left(&book, &hub), 5);
}

#[test]
fn queued_rows_outlive_the_collectors_file() {
    let world = World::new();
    let (old, file, rows) = (collector(&world.agent, "hub"), world.path("hub"), &world.examples.rows[..6]);
    let mut outbox = Outbox::open(&old, &file).unwrap();
    rows.chunks(2).for_each(|rows| outbox.push(batch(rows)).unwrap());

    // The new agent has its columns in another order, and its categories too.
    let reorder = |line: &str| [3, 2, 1, 4].map(|place| line.split(',').nth(place).unwrap()).join(",") + "\n";
    let text = rings().lines().map(reorder).collect::<String>().replace("left", "west");
    let examples = Examples::read(&[table(world.folder.path(), &text)], &SchemaOptions::default()).unwrap();
    let agent = train(&examples, &Vec::from_iter(0..400), &Settings::new(20)).unwrap();
    let new = collector(&agent, "hub");
    let mut outbox = Outbox::open(&new, &file).unwrap();
    assert_eq!(outbox.rows(), 6);
    while !outbox.is_empty() {
        outbox.send_oldest(&mut Pads::new(&world.path("none")), &world.cloud).unwrap();
    }
    assert!(Outbox::open(&new, &file).unwrap().is_empty());
    let expected: Vec<_> =
        rows.iter().map(|row| [if row[2] == 0.0 { f64::NAN } else { 0.0 }, row[1], row[0]]).collect();
    let decisions: Vec<_> = world.receive(&agent).into_iter().flat_map(|letter| letter.unwrap().decisions).collect();
    assert_eq!(decisions, agent.classify_locally(&expected).unwrap());
}
