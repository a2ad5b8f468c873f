//! Every encoding of BGN, the tasks that workers take, and the fragments of their answers.
#![no_main]

#[allow(dead_code, reason = "only the reading half is fuzzed")]
#[path = "../../cloud/src/queue/fragments.rs"]
mod fragments;

use std::sync::{LazyLock, Mutex};

use bgn::{Blinded, Border, Ciphertext, G1, G2, Gt, Product, PublicKey, SecretKey, Seed};
use twoparty::work::Worker;

fn task(kind: u8, fields: &[&[u8]]) -> Vec<u8> {
    let framed = fields.iter().flat_map(|field| [&(field.len() as u32).to_le_bytes(), *field].concat());
    [1, kind].into_iter().chain(framed).collect()
}

static WORKER: LazyLock<Mutex<Worker>> = LazyLock::new(Mutex::default);
static VALID: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let seed = Seed::from_bytes([1; 32]);
    let left_key = SecretKey::<G1>::derive(&seed, 2).public_key();
    let right_key = SecretKey::<G2>::derive(&seed, 1).public_key();
    let (left, right) = (left_key.encrypt(&[1, 2], 2).unwrap(), right_key.encrypt(&[3], 1).unwrap());
    let (product, paired) =
        (Blinded::product(&left_key, &right_key, &left, &right).unwrap(), Blinded::paired(&left_key, &left).unwrap());
    let (bare, list) = (Product::multiply(&left, &right).unwrap().to_bytes(), Gt::list_to_bytes(paired.entries()));
    let level_1 = [left_key.to_bytes(), right_key.to_bytes(), left.to_bytes(), right.to_bytes()];
    let tasks = [
        task(1, &level_1.each_ref().map(Vec::as_slice)),
        task(2, &[&level_1[0], &level_1[2]]),
        task(3, &[&1000u64.to_le_bytes(), &list]),
    ];
    for task in &tasks {
        assert_eq!(Worker::default().answer(task).last(), Some(&0), "the tasks' format has changed");
    }
    let level_2 = [product.to_bytes(), product.border().to_bytes(), paired.to_bytes(), paired.border().to_bytes()];
    [&tasks[..], &level_1, &level_2, &[bare, list]].concat()
});

/// Whatever is accepted must be the one encoding of its value.
fn canonical<T>(bytes: &[u8], read: fn(&[u8]) -> Result<T, bgn::Error>, write: fn(&T) -> Vec<u8>) {
    _ = read(bytes).map(|value| assert_eq!(write(&value), bytes));
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut answers = fragments::Answers::default();
    for fragment in data.chunks(fragments::HEADER_BYTES + 4) {
        answers.add(fragment);
        answers.take();
    }
    let edited = blindprop_fuzz::edited(&VALID, data);
    let changed = edited.iter().zip(&*VALID).filter(|(edited, valid)| edited != valid).map(|(edited, _)| &edited[..]);
    for bytes in changed.chain([data]) {
        assert!(!WORKER.lock().unwrap().answer(bytes).is_empty());
        canonical(bytes, PublicKey::<G1>::from_bytes, PublicKey::to_bytes);
        canonical(bytes, PublicKey::<G2>::from_bytes, PublicKey::to_bytes);
        canonical(bytes, Ciphertext::<G1>::from_bytes, Ciphertext::to_bytes);
        canonical(bytes, Ciphertext::<G2>::from_bytes, Ciphertext::to_bytes);
        canonical(bytes, Product::from_bytes, Product::to_bytes);
        canonical(bytes, Border::from_bytes, Border::to_bytes);
        canonical(bytes, Blinded::from_trusted_bytes, Blinded::to_bytes);
        canonical(bytes, Gt::list_from_trusted_bytes, |list| Gt::list_to_bytes(list));
    }
});
