//! The wire types and signed statements. Inputs are also signed, since a hostile member can sign anything.
#![no_main]

use std::sync::LazyLock;

use protocol::{
    Blob, Fingerprint, Identity, Problem, Profile, PublicKeys, Signed, Statement,
    audit::Log,
    job::{Approval, JobView, Terms},
    owner::{Directory, RegisterEntries},
    pseudonym::{BlindedBatch, Evaluator},
    service::Token,
    study::{Charter, Departure, Invitation, StudyRecord, StudyView},
    upload::{Draft, Manifest, Ticket},
};
use serde::de::DeserializeOwned;

static KEYS: LazyLock<Identity> = LazyLock::new(Identity::generate);

fn json<T: DeserializeOwned>(data: &[u8]) -> Option<T> {
    serde_json::from_slice(data).ok()
}

/// A statement that parses must survive being signed, written and read.
fn statement<T: Statement + Clone>(data: &[u8]) -> Option<T> {
    let statement: T = json(data)?;
    let signed = Signed::new(&KEYS, statement.clone());
    assert_eq!(signed.to_string().parse::<Signed<T>>().unwrap().digest(), signed.digest());
    Some(statement)
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(text) = str::from_utf8(data) {
        _ = (text.parse::<Fingerprint>(), text.parse::<Blob>());
        _ = text.parse::<PublicKeys>().map(|keys| assert_eq!(keys.to_string(), text));
        _ = text.parse::<Signed<Token>>().map(|token| token.check(KEYS.fingerprint()));
    }
    _ = (json::<JobView>(data), json::<StudyView>(data), json::<Draft>(data), json::<Ticket>(data));
    _ = json::<Problem>(data).map(|problem| assert!(!problem.to_string().contains(char::is_control)));
    _ = json::<Log>(data).map(|log| (log.verify(log.head.signer().fingerprint()), log.continues(&log).unwrap()));
    _ = (statement::<Approval>(data), statement::<Invitation>(data));
    _ = (statement::<Departure>(data), statement::<StudyRecord>(data));
    let evaluator = Evaluator::new(&[1; 32]).unwrap();
    let batch = BlindedBatch::new([&b"an ID"[..]], &[2; 32]).unwrap();
    _ = (evaluator.answer(data), batch.finish(data, &evaluator.public_key()));
    _ = statement::<Profile>(data).map(|profile| profile.check());
    _ = statement::<RegisterEntries>(data).map(|extract| Directory::new(extract.owners));
    _ = statement::<Charter>(data).map(|charter| charter.schema.layout().check());

    let layout = backprop::Layout::new(vec![backprop::Column::Number; 2], backprop::Column::Number);
    _ = statement::<Terms>(data).map(|terms| terms.settings.check(&layout));
    if let Some(Manifest { outline, .. }) = statement(data).filter(|m: &Manifest| m.outline.check(&layout).is_ok()) {
        assert_eq!(outline.rows_at(outline.chunks() - 1).end, outline.rows);
    }
});
