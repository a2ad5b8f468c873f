//! The generators of the three groups, in the kernels' form.

use std::sync::LazyLock;

use ark_bls12_381::{Bls12_381, Fq12, G1Affine, G2Affine};
use ark_ec::AffineRepr;
use ark_ec::pairing::Pairing;

use super::constants::from_arkworks;
use super::curve::Affine;
use super::tower::Fp12;

pub struct Generators {
    pub g1: Affine<u64, 1>,
    pub g2: Affine<u64, 2>,
}

pub static GENERATORS: LazyLock<Generators> = LazyLock::new(|| {
    let (g1, g2) = (G1Affine::generator(), G2Affine::generator());
    Generators {
        g1: Affine { x: from_arkworks(g1.x), y: from_arkworks(g1.y) },
        g2: Affine { x: from_arkworks(g2.x), y: from_arkworks(g2.y) },
    }
});

/// An arkworks element of Fp12.
pub fn fp12_from_arkworks(Fq12 { c0: even, c1: odd }: Fq12) -> Fp12<u64> {
    Fp12([even.c0, odd.c0, even.c1, odd.c1, even.c2, odd.c2].map(from_arkworks))
}

fn pair_generators() -> Fp12<u64> {
    fp12_from_arkworks(Bls12_381::pairing(G1Affine::generator(), G2Affine::generator()).0)
}

/// The generator of GT: the pairing of the generators of G1 and G2.
pub fn generator() -> &'static Fp12<u64> {
    // Arkworks computes it, on this thread alone, so that workers may wait here.
    static GENERATOR: LazyLock<Fp12<u64>> = LazyLock::new(pair_generators);
    &GENERATOR
}
