//! Split agents: their messages, and agent, collector, credential and pad files. The files get the hash that they need.
#![no_main]

use std::sync::LazyLock;

use elm::{
    Agent, Call, Cloud, Collector, Credential, Custody, Fetched, Inbox, Matrix, PadBook,
    wire::{Answer, Letter, Query, head},
};

/// A cloud that has these bytes as its one letter, and gives them as its reply to any other call.
struct Replying<'a>(&'a [u8]);

impl Cloud for Replying<'_> {
    fn call(&self, message: &[u8]) -> elm::Result<Vec<u8>> {
        let letter = Fetched { place: 1, sender: protocol::Fingerprint([0; 16]), letter: self.0.into() };
        Ok(match Call::from_bytes(message)?.0 {
            Call::Fetch { after, .. } => head(&(after == 0).then_some(letter)),
            _ => self.0.into(),
        })
    }
}

static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    Agent::load(concat!(env!("CARGO_MANIFEST_DIR"), "/../elm/tests/elm/rings-v1.agent").as_ref()).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    _ = Query::from_bytes(data).and_then(|query| query.answer(Matrix::new(64)?));
    _ = Answer::from_bytes(data).map(|answer| assert_eq!(answer.to_bytes(), data));
    if let Ok((Call::Claim { wanted, .. }, _)) = Call::from_bytes(data) {
        assert!(wanted.grant(1000).serials().end <= 1000);
    }
    let cloud = Replying(data);
    let mut inbox = Inbox::new(&AGENT, "no agent".as_ref(), &cloud);
    _ = (inbox.survey(), inbox.drain(|_| elm::Result::Ok(Custody::Seen)));
    _ = Letter::from_bytes(data).map(|letter| Letter::from_bytes(&letter.to_bytes()).map(drop).unwrap());

    let Some((contents, _)) = data.split_last_chunk::<32>() else { return };
    let file = blindprop_fuzz::file(&[contents, blake3::hash(contents).as_bytes()].concat());
    if let Ok(agent) = Agent::load(file.path()) {
        _ = agent.classify_locally(&[vec![1.0; agent.sender().columns().width()]]);
    }
    _ = Credential::find(Some(file.path()), file.path(), &AGENT).map(|found| found.map(|own| own.remote()));
    _ = (Collector::load(file.path()), PadBook::open(file.path(), AGENT.sender()));
});
