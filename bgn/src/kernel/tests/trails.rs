//! Marks and trails against the points themselves, as arkworks computes them.

use std::collections::BTreeSet;

use ark_bls12_381::{Bls12_381, Fq, Fq12, G1Affine, G2Affine};
use ark_ec::AffineRepr;
use ark_ec::pairing::Pairing;
use ark_ff::{AdditiveGroup, BigInt, Field, PrimeField};

use super::{Stream, towers};
use crate::kernel::generators::{fp12_from_arkworks, generator};
use crate::kernel::lanes::Lanes;
use crate::kernel::marks::Marking;
use crate::kernel::trail::{self, Route};
use crate::kernel::{Backend, dispatch};

fn radix() -> Fq {
    Fq::from(2).pow([416])
}

/// The generator's powers, up to the `last`.
fn powers(last: usize) -> Vec<Fq12> {
    let g = Bls12_381::pairing(G1Affine::generator(), G2Affine::generator()).0;
    std::iter::successors(Some(Fq12::ONE), |power| Some(*power * g)).take(last + 1).collect()
}

/// Each trail's first point and marks.
fn walk<L: Lanes>(starts: &[Fq12], route: Route) -> Vec<(i64, Vec<u16>)> {
    trail::walk::<L, _>(&towers(starts), route, &|trail| (trail.first, trail.marks.clone()))
}

on_each_backend! {
    fn marks_are_those_of_the_points_themselves() {
        let (mut firsts, powers) = (Stream::new().targets(10), powers(1400));
        assert!(*generator() == fp12_from_arkworks(powers[1]));
        // Not in GT, but the steps are linear: these begin just above and just below a boundary between marks.
        for (first, constant) in firsts.iter_mut().zip([Fq::ZERO, Fq::ONE, -Fq::ONE]) {
            first.c0.c0.c0 = constant / radix();
        }
        // Each of the two tables, over several stretches, and short jumps for many steps in one.
        for (jumps, reach, firsts) in [(200, 20_000, &firsts[..]), (1400, 140_000, &firsts[..2]), (3, 300, &firsts[..2])] {
            let (marking, radix) = (Marking::new(jumps), radix());
            let starts = Vec::from_iter(firsts.iter().map(|first| *first * powers[1].pow([reach])));
            for (&(mut point), (first, marks)) in firsts.iter().zip(walk::<L>(&starts, Route { marking, reach, beyond: 10 })) {
                assert!(first == -(reach as i64) && marking.distance(&marks) > 2 * reach);
                for mark in marks {
                    assert_eq!(mark, marking.mark(leading_bits(point.c0.c0.c0 * radix)));
                    point *= powers[marking.jump(mark) as usize];
                }
            }
        }
    }

    fn a_trail_ends_where_all_walkers_have_merged() {
        let (starts, g, radix) = (Stream::new().targets(9), powers(1)[1], radix());
        // From 8150 and 8180 the walkers set out just before the end of a stretch, and on both sides of it.
        for (jumps, reach) in [(30, 0), (30, 8150), (30, 8180), (1, 0), (1, 7), (2, 7)] {
            let marking = Marking::new(jumps);
            for (start, (first, marks)) in starts.iter().zip(walk::<L>(&starts, Route { marking, reach, beyond: 3 })) {
                let mut walkers: BTreeSet<u64> = (reach..reach + jumps).collect();
                while walkers.len() > 1 {
                    let last = walkers.pop_first().unwrap();
                    let constant = (*start * g.pow([last])).c0.c0.c0;
                    walkers.insert(last + marking.jump(marking.mark(leading_bits(constant * radix))));
                }
                let merged_at = first + marking.distance(&marks[..marks.len() - 3]) as i64;
                assert_eq!(Some(merged_at as u64), walkers.pop_first());
                assert!(reach > 0 || marks.len() == 3);
            }
        }
    }
}

/// The first 52 bits of value / p, by long division.
fn leading_bits(mut value: Fq) -> u64 {
    (0..52).fold(0, |bits, _| {
        let upper: BigInt<6> = value.into_bigint();
        value.double_in_place();
        bits << 1 | u64::from(upper > Fq::MODULUS_MINUS_ONE_DIV_TWO)
    })
}
