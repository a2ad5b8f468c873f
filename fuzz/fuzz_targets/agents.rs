//! Split agents: their messages, and agent, collector and pad files. The files get the hash that they need.
#![no_main]

use std::sync::LazyLock;

use elm::{
    Agent, Collector, Matrix, PadBook,
    wire::{Answer, Claim, Letter, Query},
};

static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    Agent::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../elm/tests/elm/rings-v1.agent").as_ref()).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = Query::from_bytes(data).and_then(|query| query.answer(Matrix::new(64)?));
    _ = Answer::from_bytes(data).map(|answer| assert_eq!(answer.to_bytes(), data));
    _ = Claim::from_bytes(data).map(|claim| assert!(claim.grant(1000).serials().end <= 1000));
    _ = Letter::from_bytes(data).map(|letter| Letter::from_bytes(&letter.to_bytes()).map(drop).unwrap());

    let Some((contents, _)) = data.split_last_chunk::<32>() else { return };
    let file = blindprop_fuzz::file(&[contents, blake3::hash(contents).as_bytes()].concat());
    if let Ok(agent) = Agent::load(file.path()) {
        _ = agent.classify_locally(&[vec![1.0; agent.sender().columns().width()]]);
    }
    _ = (Collector::load(file.path()), PadBook::open(file.path(), AGENT.sender()));
});
