//! Agent files, and the tables that agents read.

use std::fs;

use blindprop_elm::RowReader;

use super::*;

#[test]
fn an_agent_file_is_private_and_any_damage_is_refused() {
    let world = World::with(Settings::new(4));
    let (path, rows) = (world.path("agent"), &world.examples.rows);
    world.agent.save(&path).unwrap();
    assert!(world.agent.save(&path).is_err());
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
    assert_eq!(
        Agent::load(&path).unwrap().classify_locally(rows).unwrap(),
        world.agent.classify_locally(rows).unwrap()
    );
    assert_refused(Collector::load(&path), "no Blindprop collector file");

    let intact = fs::read(&path).unwrap();
    let load = |bytes: &[u8]| fs::write(&path, bytes).map(|()| Agent::load(&path)).unwrap();
    for place in 0..intact.len() {
        let mut bytes = intact.clone();
        bytes[place] ^= 0x41;
        assert_refused(load(&bytes), "damaged");
        assert_refused(load(&intact[..place]), "damaged");

        // Under a fitting hash the change may pass, but must not cause a panic.
        let (contents, hash) = bytes.split_last_chunk_mut().unwrap();
        *hash = blake3::hash(contents).into();
        if let Ok(agent) = load(&bytes) {
            let _ = Device { agent: &agent, ..world.device("pads") }.classify(&rows[..1]);
        }
    }
}

/// Written by the first release: it must load, and give the same answers, in every later one.
#[test]
fn a_stored_agent_keeps_its_answers() {
    let world = World::new();
    let agent = Agent::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/elm/rings-v1.agent")).unwrap();
    let mut device = Device { agent: &agent, ..world.device("pads") };
    assert!(world.accuracy(0..600, |rows| device.classify(rows)) > 0.95);
}

#[test]
fn a_stored_collector_and_stored_pads_still_serve_their_agent() {
    let (world, stored) = (World::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/elm"));
    let (agent, rows) = (Agent::load(&stored.join("rings-v1.agent")).unwrap(), &world.examples.rows[..2]);
    let pads = fs::read(stored.join("rings-v1.pads")).unwrap();
    let book = Digest(*pads.strip_prefix(b"blindprop elm pads 1\n").unwrap().first_chunk().unwrap());
    world.cloud.open_book(book, 2).unwrap();
    fs::write(world.path("pads"), pads).unwrap();
    let mut device = Device { agent: &agent, ..world.device("pads") };
    assert_eq!(device.classify(rows).unwrap(), agent.classify_locally(rows).unwrap());
    assert_eq!(device.pads.improvised(), 0);

    let collector = Collector::load(&stored.join("rings-v1.collector")).unwrap();
    world.collect(&collector, &mut device.pads, rows);
    let expected = agent.classify_locally(rows).unwrap();
    let successor = World::new().agent.replacing(agent);
    let delivery = world.receive(&successor).remove(0).unwrap();
    assert_eq!((delivery.decisions, delivery.collector), (expected, OWNER.to_string()));
}

#[test]
fn a_wrong_width_is_refused() {
    let world = World::new();
    assert_refused(world.device("pads").classify(&[[1.0, 2.0]]), "a row has 2 values, and this agent takes 3");
    let check = |text| RowReader::new(&world.examples.columns, &table(world.folder.path(), text))?.check();
    assert_refused(check("x,side\n1,left\n"), "lacks 1 of the agent's 3 columns, the first being \"y\"");
    assert_refused(check("1,2.5\n3,1.5\n"), "has 2 columns and no header, where the training file had 5");
    assert_refused(check("x,y,side\n1,2,left\n1,3,left\n1,4,left\n1,tall,left\n"), "line 5, column \"y\"");
}

#[test]
fn columns_match_by_name_and_odd_cells_count_as_empty() {
    let world = World::new();
    let table = table(world.folder.path(), "Side,note,y,ID,x\nup,hello,1.5,p,1000000000\n,there,1.5,q,1000000000\n");
    let reader = RowReader::new(&world.examples.columns, &table).unwrap();
    let warnings = reader.check().unwrap();
    assert!(matches!(&warnings[..], [only] if only.contains("\"up\" is not one of")), "{warnings:?}");
    let mut batch = Batch::default();
    let collect = |row: table::Row| {
        batch.ids.extend(reader.id(row));
        reader.inputs(row, &mut Default::default()).map(|inputs| batch.rows.push(inputs))
    };
    table.each_row(collect).unwrap();
    assert_eq!(batch.ids, ["p", "q"]);
    assert_eq!(batch.rows[0][..2], [1e9, 1.5]);
    let decisions = world.agent.classify_locally(&batch.rows).unwrap();
    assert!(decisions[0].is_some());
    assert_eq!(decisions[0], decisions[1]);
}

#[test]
fn a_table_may_be_wider_than_a_study() {
    let folder = tempfile::tempdir().unwrap();
    let line =
        |row: usize| (0..1100).map(|column| format!("{},", row % 2 * 5 + (row + column) % 3)).collect::<String>();
    let text: String = (0..20).map(|row| format!("{}{}\n", line(row), row % 2)).collect();
    let examples = Examples::read(&[table(folder.path(), &text)], &SchemaOptions::default()).unwrap();
    train(&examples, &Vec::from_iter(0..14), &Settings::new(20)).unwrap().save(&folder.path().join("wide")).unwrap();
    let agent = Agent::load(&folder.path().join("wide")).unwrap();
    assert_eq!(agent.sender().window().inputs, 1101);
    let decisions = agent.classify_locally(&examples.rows[14..]).unwrap();
    assert_eq!(examples.scores(&Vec::from_iter(14..20), &decisions).accuracy(), Some(1.0));
}
