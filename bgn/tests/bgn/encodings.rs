//! Encodings: round trips, pinned bytes, and bytes that must be refused.

use ark_bls12_381::{Fq, Fr};
use ark_ff::{BigInteger, Field, PrimeField};
use blindprop_bgn::{Blinded, Border, Ciphertext, Error, G1, G2, Product, PublicKey};

use crate::keys;

const HEADER: usize = 13;

/// Decodes and encodes again.
type Recode = fn(&[u8]) -> Result<Vec<u8>, Error>;

/// One encoding of each kind, with its decoder.
fn samples() -> Vec<(Vec<u8>, Recode)> {
    let (left_key, right_key) = keys(1, 2, 1);
    let (left, right) = (left_key.encrypt(&[1, 2], 2).unwrap(), right_key.encrypt(&[3], 1).unwrap());
    let (left_public, right_public) = (left_key.public_key(), right_key.public_key());
    let product = Blinded::product(&left_public, &right_public, &left, &right).unwrap();
    let paired = Blinded::paired(&left_public, &left).unwrap();
    vec![
        (left_public.to_bytes(), |bytes| Ok(PublicKey::<G1>::from_bytes(bytes)?.to_bytes())),
        (right_public.to_bytes(), |bytes| Ok(PublicKey::<G2>::from_bytes(bytes)?.to_bytes())),
        (left.to_bytes(), |bytes| Ok(Ciphertext::<G1>::from_bytes(bytes)?.to_bytes())),
        (right.to_bytes(), |bytes| Ok(Ciphertext::<G2>::from_bytes(bytes)?.to_bytes())),
        (Product::multiply(&left, &right).unwrap().to_bytes(), |bytes| Ok(Product::from_bytes(bytes)?.to_bytes())),
        (product.border().to_bytes(), |bytes| Ok(Border::from_bytes(bytes)?.to_bytes())),
        (paired.border().to_bytes(), |bytes| Ok(Border::from_bytes(bytes)?.to_bytes())),
        (product.to_bytes(), |bytes| Ok(Blinded::from_trusted_bytes(bytes)?.to_bytes())),
        (paired.to_bytes(), |bytes| Ok(Blinded::from_trusted_bytes(bytes)?.to_bytes())),
    ]
}

fn patched(bytes: &[u8], at: usize, patch: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[at..at + patch.len()].copy_from_slice(patch);
    bytes
}

#[test]
fn every_kind_round_trips_and_refuses_damage() {
    for (index, (bytes, recode)) in samples().into_iter().enumerate() {
        assert_eq!(recode(&bytes).unwrap(), bytes);
        for length in (0..HEADER + 2).chain([bytes.len() - 48, bytes.len() - 1]) {
            assert!(matches!(recode(&bytes[..length]), Err(Error::Malformed(_))));
        }
        assert!(matches!(recode(&[&bytes[..], &[0]].concat()), Err(Error::Malformed(_))));
        assert_eq!(recode(&patched(&bytes, 3, &[2])), Err(Error::Version(2)));
        for (at, patch) in [(0, &b"X"[..]), (4, &[99]), (5, &[0; 4]), (9, &[0; 4]), (5, &[0xff; 8])] {
            assert!(matches!(recode(&patched(&bytes, at, patch)), Err(Error::Malformed(_))));
        }
        let prime = Fq::MODULUS.to_bytes_be();
        for at in (HEADER..bytes.len()).step_by(48) {
            assert_eq!(recode(&patched(&bytes, at, &prime)), Err(Error::NonCanonical));
            let flipped = recode(&patched(&bytes, at + 47, &[bytes[at + 47] ^ 1])).err();
            let expected = match index {
                0..4 => Some(Error::NotOnCurve),
                4..7 => Some(Error::NotInSubgroup),
                _ => None,
            };
            assert_eq!(flipped, expected);
        }
    }
}

#[test]
fn one_kind_is_not_read_as_another() {
    let samples = samples();
    for (written, (bytes, _)) in samples.iter().enumerate() {
        for (read, (_, recode)) in samples.iter().enumerate() {
            let same_type = written == read || matches!(written + read, 11 | 15) && written.abs_diff(read) == 1;
            assert_eq!(recode(bytes).is_ok(), same_type);
        }
    }
}

#[test]
fn a_border_may_be_much_shorter_than_its_entries() {
    let (key, _) = keys(5, 150, 1);
    let border = Blinded::paired(&key.public_key(), &key.encrypt(&[0; 150], 150).unwrap()).unwrap().border();
    assert_eq!(Border::from_bytes(&border.to_bytes()).unwrap().entries(), 150);
}

#[test]
fn points_outside_the_group_are_refused() {
    let (key, _) = keys(2, 1, 1);
    let ciphertext = key.encrypt(&[1], 1).unwrap().to_bytes();
    let point = |first: u8, last: u8| [&[first][..], &[0; 94], &[last]].concat();
    let read = |point: &[u8]| Ciphertext::<G1>::from_bytes(&patched(&ciphertext, HEADER, point)).err();
    // (0, 2) has order 3.
    assert_eq!(read(&point(0, 2)), Some(Error::NotInSubgroup));
    assert_eq!(read(&point(0, 0)), Some(Error::NotOnCurve));
    assert_eq!(read(&point(0x40, 1)), Some(Error::NonCanonical));
    assert_eq!(read(&point(0xc0, 0)), Some(Error::NonCanonical));
    assert_eq!(read(&point(0x40, 0)), None);
    let weak = patched(&key.public_key().to_bytes(), HEADER, &point(0x40, 0));
    assert_eq!(PublicKey::<G1>::from_bytes(&weak), Err(Error::WeakKey));
}

#[test]
fn pairing_leaves_no_trace_of_a_part_outside_the_subgroup() {
    // The point with x = 4 has a part of each kind. The group's order times it has only the one outside.
    let (x, point) = (Fq::from(4), |x: Fq, y: Fq| [x, y].map(|value| value.into_bigint().to_bytes_be()).concat());
    let (key, _) = keys(3, 1, 1);
    let honest = key.encrypt(&[5], 1).unwrap();
    let both = point(x, (x * x * x + Fq::from(4)).sqrt().unwrap()).repeat(2);
    let mixed = Ciphertext::from_bytes_to_pair(&patched(&honest.to_bytes(), HEADER, &both)).unwrap();
    let step = |sum: Ciphertext<G1>, &word: &u64| sum.scale(1 << 64).add(&mixed.scale(word.into())).unwrap();
    let outside = Fr::MODULUS.0.iter().rev().fold(mixed.scale(0), step);
    assert_eq!(Ciphertext::<G1>::from_bytes(&outside.to_bytes()), Err(Error::NotInSubgroup));

    // Reading a border checks its subgroup, and decrypting pairs both points.
    let sum = honest.add(&outside).unwrap().combine(&[7], 1).unwrap();
    Border::from_bytes(&Blinded::paired(&key.public_key(), &sum).unwrap().border().to_bytes()).unwrap();
    assert_eq!(key.decrypt(&sum, 100).unwrap(), [35]);
}

#[test]
fn wrongly_trusted_bytes_give_garbage_but_no_panic() {
    let (key, right_key) = keys(3, 1, 1);
    let bytes = patched(&key.encrypt(&[1], 1).unwrap().to_bytes(), HEADER, &[&[0; 95][..], &[2]].concat());
    let outsider = Ciphertext::<G1>::from_trusted_bytes(&bytes).unwrap();
    let product = Product::multiply(&outsider, &right_key.encrypt(&[1], 1).unwrap()).unwrap();
    assert!(product.decrypt(&key, &right_key, 10).is_err());

    let blinded = Blinded::paired(&key.public_key(), &outsider).unwrap().to_bytes();
    let zeros = Blinded::from_trusted_bytes(&patched(&blinded, HEADER, &[0; 2 * 576])).unwrap();
    assert_eq!(blindprop_bgn::Walk::new(100).unwrap().candidates(zeros.entries()).len(), 1);
}

/// Stored keys and uploads must open in every later release.
#[test]
fn encodings_and_key_derivation_are_pinned() {
    let (left_key, right_key) = keys(4, 2, 1);
    let (left_public, right_public) = (left_key.public_key().to_bytes(), right_key.public_key().to_bytes());
    assert_eq!(left_public[..HEADER], *b"BGN\x01\x01\0\0\0\x01\0\0\0\x02");
    // Times zero removes the randomness.
    let left = left_key.encrypt(&[0, 0], 2).unwrap().scale(0).add_plain(&[1, -2]).unwrap();
    let right = right_key.encrypt(&[0], 1).unwrap().scale(0).add_plain(&[3]).unwrap();
    assert_eq!(left.to_bytes().len(), Ciphertext::<G1>::encoded_len(1, 2));
    let product = Product::multiply(&left, &right).unwrap().to_bytes();
    let digests = [left_public, right_public, left.to_bytes(), right.to_bytes(), product]
        .map(|bytes| blake3::hash(&bytes).to_hex()[..16].to_owned());
    assert_eq!(
        digests,
        ["2caca98af1a4518b", "28c2887884ea29ee", "9ac0e5a2d809020b", "ea418cde5c141fde", "62636b79fc7548cf"]
    );
}
