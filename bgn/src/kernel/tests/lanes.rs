//! The operations that each back end supplies, against plain integers and arkworks.

use ark_bls12_381::{Fq, Fr};
use ark_ff::{AdditiveGroup, Field, PrimeField};

use super::Stream;
use crate::kernel::lanes::{Lanes, MAX_LANES, mask_of};
use crate::kernel::limbs::{LIMB_BITS, LIMB_MASK, P};
use crate::kernel::{Backend, dispatch};

const HALF: u64 = 1 << (LIMB_BITS - 1);

/// Limbs whose products are the least, the greatest, and halfway between two multiples of 2^52, where rounding ties.
const EDGES: [u64; 12] = [0, 1, 2, 3, 1 << 25, 1 << 26, 3 << 25, HALF - 1, HALF, HALF + 1, LIMB_MASK - 1, LIMB_MASK];

impl Stream {
    fn word(&mut self) -> u64 {
        self.element::<Fr>().into_bigint().0[0]
    }

    /// Eight limbs a lane. The first rounds repeat one edge, and the others mix edges with random limbs.
    fn limbs(&mut self, round: usize) -> [[u64; 8]; MAX_LANES] {
        let mut limb = |lane: usize| match self.word() {
            _ if round < EDGES.len() => EDGES[(round + lane) % EDGES.len()],
            word => EDGES.get(word as usize % 16).copied().unwrap_or(word >> 12),
        };
        std::array::from_fn(|lane| [(); 8].map(|()| limb(lane)))
    }
}

fn words<L: Lanes>(vector: L) -> Vec<u64> {
    let mut words = vec![0; L::COUNT];
    vector.store_words(&mut words);
    words
}

fn signed_columns<L: Lanes>(columns: &[L], lane: usize) -> Vec<i128> {
    columns.iter().map(|&column| i128::from(words(column)[lane] as i64)).collect()
}

/// The same integer, with every column but the last a limb.
fn carried(mut columns: Vec<i128>) -> Vec<i128> {
    for at in 1..columns.len() {
        columns[at] += columns[at - 1] >> LIMB_BITS;
        columns[at - 1] &= i128::from(LIMB_MASK);
    }
    columns
}

fn residue(columns: &[i128]) -> Fq {
    columns.iter().rev().fold(Fq::ZERO, |sum, &column| sum * Fq::from(1u64 << LIMB_BITS) + Fq::from(column))
}

on_each_backend! {
    fn every_lane_keeps_to_itself() {
        let rows = Stream::new().limbs(EDGES.len());
        let limbs = L::gather(|lane| &rows[lane]);
        for (at, &limb) in limbs.iter().enumerate() {
            let expected = rows.map(|row| row[at]);
            assert_eq!(limb.sub(L::load(&expected)).zeros(), L::ALL);
            assert_eq!(words(limb), expected[..L::COUNT]);
        }
        let mut scattered = Vec::new();
        L::scatter(&limbs, |lane, row| scattered.push((lane, row)));
        assert_eq!(scattered, Vec::from_iter(rows.into_iter().enumerate().take(L::COUNT)));

        for mask in 0..=L::ALL {
            let chosen = L::select(mask, L::splat(1 << 63), L::splat(0));
            assert_eq!(mask_of::<L>(|lane| words(chosen)[lane] == 1 << 63), mask);
            assert_eq!((chosen.negatives(), chosen.zeros()), (mask, L::ALL ^ mask));
        }
    }

    fn signed_words_shift() {
        let signed = [-1, i64::MIN, i64::MAX, -5 << 50, 0, 1, 77 << 49, -3];
        for (signed, bits) in signed.chunks(L::COUNT).flat_map(|signed| (0..64).map(move |bits| (signed, bits))) {
            let each = |change: &dyn Fn(i64) -> i64| Vec::from_iter(signed.iter().map(|&word| change(word) as u64));
            let vector = L::load(&each(&|word| word));
            assert_eq!(words(vector.shift_left(bits)), each(&|word| word << bits));
            assert_eq!(words(vector.shift_right(bits)), each(&|word| word >> bits));
        }
    }

    fn fractions_fall_short_by_little_and_never_exceed() {
        let mut stream = Stream::new();
        for round in 0..300 {
            let terms = [(); 12].map(|()| stream.limbs(round));
            let mut columns = vec![0; 9];
            for [integer, fraction, ..] in &terms {
                for (i, j) in (0..64).map(|at| (at / 8, at % 8)).filter(|(i, j)| i <= j) {
                    columns[7 + i - j] += i128::from(integer[i]) * i128::from(fraction[j]);
                }
            }
            let estimate = words(L::fraction_of_sum(|k| [&terms[k][0], &terms[k][1]])).into_iter().fold(0, u64::wrapping_add);
            let shortfall = (carried(columns)[7] as u64).wrapping_sub(estimate) & LIMB_MASK;
            assert!(shortfall < 1 << 16, "{shortfall:x} in round {round}");
        }
    }

    fn products_of_limbs_are_exact() {
        let mut stream = Stream::new();
        let limbs: Vec<u64> = EDGES.into_iter().chain((0..12).map(|_| stream.word() >> 12)).collect();
        for (&a, others) in limbs.iter().flat_map(|a| limbs.chunks(L::COUNT).map(move |others| (a, others))) {
            let products = others.iter().map(|&b| u128::from(a) * u128::from(b));
            let (low, high): (Vec<_>, Vec<_>) =
                products.map(|product| (5 + (product as u64 & LIMB_MASK), 5 + (product >> LIMB_BITS) as u64)).unzip();
            assert_eq!(words(L::splat(5).mul_add_low(L::splat(a | !LIMB_MASK), L::load(others))), low);
            assert_eq!(words(L::splat(5).mul_add_high(L::splat(a), L::load(others))), high);
        }
    }

    fn products_of_integers_are_exact() {
        let mut stream = Stream::new();
        for round in 0..200 {
            let (a, b) = (stream.limbs(round), stream.limbs(round));
            let (left, right) = (L::gather(|lane| &a[lane]), L::gather(|lane| &b[lane]));
            let product = L::multiply(&left, &right);
            let mut twice = product;
            L::multiply_add(&mut twice, &right, &left);
            for lane in 0..L::COUNT {
                let mut expected = vec![0; 16];
                for (i, j) in (0..64).map(|at| (at / 8, at % 8)) {
                    expected[i + j] += i128::from(a[lane][i]) * i128::from(b[lane][j]);
                }
                assert!(signed_columns(&product, lane).iter().all(|column| column.abs() < 1 << 56));
                assert_eq!(carried(signed_columns(&product, lane)), carried(expected.clone()));
                assert_eq!(carried(signed_columns(&twice, lane)), carried(expected.iter().map(|sum| 2 * sum).collect()));
            }
        }
    }

    fn the_widest_columns_are_carried_and_divided() {
        let (mut stream, radix) = (Stream::new(), Fq::from(2).pow([416]));
        for round in 0..200 {
            let mut integer = [L::splat(0); 16];
            for column in &mut integer[..14] {
                let excess = [(); MAX_LANES].map(|()| [0, 0, -1, 119 << 4, -119 << 4][stream.word() as usize % 5]);
                let limbs = stream.limbs(round)[round % MAX_LANES];
                *column = L::load(&limbs).add(L::load(&excess.map(|excess: i64| (excess << LIMB_BITS) as u64)));
            }
            let (lower, upper) = integer.split_at(8);
            let [quotient] = L::divide_by_radix(&[integer]);
            let carry = L::carry(lower.try_into().unwrap());
            for lane in 0..L::COUNT {
                assert_eq!(signed_columns(&carry, lane), carried(signed_columns(lower, lane)));
                let quotient = signed_columns(&quotient, lane);
                assert_eq!(residue(&quotient) * radix, residue(&signed_columns(&integer, lane)));
                // The lower half may borrow from the upper, which can leave a top limb of -1.
                let excess = quotient.iter().zip(signed_columns(upper, lane)).map(|(a, b)| a - b).collect();
                assert!((-1..=i128::from(P[7])).contains(&carried(excess)[7]));
            }
        }
    }
}
