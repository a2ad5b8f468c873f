//! The curve's constants, taken from arkworks and put in the kernels' form.

use std::sync::LazyLock;

use ark_bls12_381::{Fq, Fq2, Fq12Config, g1};
use ark_ff::{Fp12Config, PrimeField};

use super::field::{Factor, Field, Fp, Fp2};
use super::limbs;

/// The magnitude of the curve's parameter x, which is negative.
pub const X: u64 = 0xd201_0000_0001_0000;

/// An arkworks element of Fp or Fp2.
pub fn from_arkworks<const D: usize>(value: impl ark_ff::Field<BasePrimeField = Fq>) -> Field<u64, D> {
    let mut integers = [[0; 8]; D];
    for (integer, part) in integers.iter_mut().zip(value.to_base_prime_field_elements()) {
        *integer = limbs::from_words(part.into_bigint().0);
    }
    Field::from_integers(&Factor(integers))
}

pub struct Constants {
    /// The cube root of unity by which x is multiplied to multiply a point of G1 by -x^2.
    pub beta: Fp<u64>,
    /// What the conjugated coordinates of a point of G2 are multiplied by to multiply it by x.
    pub psi: [Fp2<u64>; 2],
    /// `frobenius[n - 1][k]` is w^(k p^n) / w^k.
    pub frobenius: [[Fp2<u64>; 6]; 2],
}

pub static CONSTANTS: LazyLock<Constants> = LazyLock::new(|| {
    use ark_ff::Field as _;
    let power = |n: usize, k: u64| -> Fq2 { Fq12Config::FROBENIUS_COEFF_FP12_C1[n].pow([k]) };
    Constants {
        beta: from_arkworks(g1::BETA),
        psi: [2, 3].map(|k| from_arkworks(Fq2::ONE / power(1, k))),
        frobenius: [1, 2].map(|n| [0, 1, 2, 3, 4, 5].map(|k| from_arkworks(power(n, k)))),
    }
});
