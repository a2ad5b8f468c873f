//! What a border tells a key holder who made the operands' ciphertexts.

use ark_bls12_381::Fr;

use super::*;
use crate::seed::Seed;

/// The key holder encrypts shares of x and w under randomness 1, which it knows like any other. The evaluator adds
/// its own shares, 70 and -40. Returns what the key holder finds of those in the border.
fn recovered_shares(
    border: impl Fn(&Keys, &Ciphertext<G1>, &Ciphertext<G2>) -> Vec<Gt>,
) -> [Result<Vec<i64>, Error>; 2] {
    fn zero_under_known_randomness<G: Group>(key: &SecretKey<G>) -> Ciphertext<G> {
        let scalars = [Fr::from(1), key.secrets(1).unwrap()[0]];
        Ciphertext { slots: 1, points: generator_multiples::<G>(2, |at| scalars[at]) }
    }
    let seed = Seed::random();
    let keys: Keys = (SecretKey::derive(&seed, 1), SecretKey::derive(&seed, 1));
    let left = zero_under_known_randomness(&keys.0).add_plain(&[70]).unwrap();
    let right = zero_under_known_randomness(&keys.1).add_plain(&[-40]).unwrap();
    let [corner, top, side] = border(&keys, &left, &right)[..] else { panic!("a 1 by 1 border has three elements") };
    [(side, keys.0.secrets(1)), (top, keys.1.secrets(1))]
        .map(|(value, secret)| logarithms(vec![value.0], paired_pads(&[corner.0], secret.unwrap()), 1 << 20))
}

type Keys = (SecretKey<G1>, SecretKey<G2>);

#[test]
fn a_bare_border_gives_both_operands_away() {
    let found = recovered_shares(|_, left, right| Product::multiply(left, right).unwrap().border);
    assert_eq!(found, [Ok(vec![70]), Ok(vec![-40])]);
}

#[test]
fn a_blinded_border_gives_neither_away() {
    let found = recovered_shares(|keys, left, right| {
        Blinded::product(&keys.0.public_key(), &keys.1.public_key(), left, right).unwrap().border.values
    });
    assert!(found.iter().all(|share| matches!(share, Err(Error::OutOfRange { .. }))));
}

#[test]
fn one_seed_gives_each_group_and_slot_its_own_secret() {
    let seed = Seed::random();
    let keys: Keys = (SecretKey::derive(&seed, 8), SecretKey::derive(&seed, 8));
    let secrets = [keys.0.secrets(8).unwrap(), keys.1.secrets(8).unwrap()].concat();
    assert_eq!(secrets.iter().collect::<std::collections::HashSet<_>>().len(), 16);
}
