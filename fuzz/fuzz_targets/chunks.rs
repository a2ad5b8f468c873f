//! Envelopes and the chunks inside them. An owner has the AES key, so the contents can be anything.
#![no_main]

use std::sync::LazyLock;

use protocol::{
    Blob, Digest, Fingerprint, Identity, StudyId, UploadId,
    envelope::EnvelopeKey,
    upload::{Chunk, Outline},
};
use twoparty::{Seed, upload};

static KEYS: LazyLock<Identity> = LazyLock::new(Identity::generate);
/// Random bytes are almost never points, so inputs are also laid over a valid chunk.
static VALID: LazyLock<Vec<u8>> = LazyLock::new(|| {
    upload::Encryptor::new(&upload::public_key(&Seed::from_bytes([1; 32]))).unwrap().encrypt(&[1, 2], 1).unwrap()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [rows, columns, position, bytes @ ..] = data else { return };
    let outline = Outline {
        id: UploadId([1; 16]),
        study: StudyId([2; 16]),
        owner: Fingerprint([3; 16]),
        columns: (0..usize::from(*columns)).collect(),
        rows: usize::from(*rows),
        tag: Digest([4; 32]),
    };
    let (key, position) = (EnvelopeKey::new(&[5; 32]).unwrap(), usize::from(*position));
    assert!(outline.open(&key, position, bytes).is_err());
    assert!(KEYS.open(&outline.key_context(), &Blob(bytes.into())).is_err());
    let envelope = outline.wrap(&key, position, &Chunk { pseudonyms: Vec::new(), ciphertext: bytes.into() });
    if let Ok(chunk) = outline.open(&key, position, &envelope) {
        _ = upload::check(&chunk.ciphertext, chunk.pseudonyms.len(), outline.columns.len());
    }

    let mut altered = VALID.clone();
    altered.iter_mut().skip(position).zip(bytes).for_each(|(byte, flip)| *byte ^= flip);
    _ = (upload::check(&altered, 2, 1), upload::Encryptor::new(bytes));
});
