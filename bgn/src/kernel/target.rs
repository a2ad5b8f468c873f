//! The target group GT, written multiplicatively: getting into it, testing for it, and powers in it.

use ark_bls12_381::Fr;
use ark_ff::PrimeField;
use rayon::prelude::*;
use zeroize::Zeroize;

use super::constants::X;
use super::field::Field;
use super::fixed_base::signed_digit;
use super::invert::invert_all;
use super::lanes::{Lanes, MAX_LANES, Mask, Packed, each_lane, mask_of, outlined};
use super::task_size;
use super::tower::Fp12;

/// Any type that wraps an element of GT, so that a kernel can read a long list without copying it.
pub trait Target: Sync {
    fn tower(&self) -> &Fp12<u64>;
}

impl Target for Fp12<u64> {
    fn tower(&self) -> &Self {
        self
    }
}

/// A long list, filled on all cores. Most of the time goes into first touching its pages.
pub fn gathered(count: usize, value: impl Fn(usize) -> Fp12<u64> + Sync + Send) -> Vec<Fp12<u64>> {
    (0..count).into_par_iter().with_min_len(256).map(value).collect()
}

/// Multiplies `values` by `factors`, one to one.
pub fn multiply<L: Lanes>(values: &mut [Fp12<u64>], factors: &[Fp12<u64>]) {
    for (values, factors) in values.chunks_mut(L::COUNT).zip(factors.chunks(L::COUNT)) {
        Fp12::<L>::load(values).mul(&Fp12::load(factors)).canonical().store(values);
    }
}

/// An element of GT to an integer power.
pub fn power<L: Lanes>(base: &Fp12<u64>, exponent: i64) -> Fp12<u64> {
    let mut power = Fp12::<L>::repeat(base).cyclotomic_power(exponent.unsigned_abs());
    power.conjugate_lanes(if exponent < 0 { L::ALL } else { 0 });
    let mut out = [*base];
    power.canonical().store(&mut out);
    out[0]
}

/// Hands `visit` the values `start * step^n` for n below `count`, a vector at a time, with the first lane's n.
pub fn progression<L: Lanes>(
    start: &Fp12<u64>,
    step: &Fp12<u64>,
    count: usize,
    mut visit: impl FnMut(usize, &Fp12<L>),
) {
    let mut first = [*start; MAX_LANES];
    for lane in 1..L::COUNT {
        first[lane] = first[lane - 1].mul(step);
    }
    let (mut values, stride) = (Fp12::load(&first), Fp12::<L>::repeat(step).cyclotomic_power(L::COUNT as u64));
    for index in (0..count).step_by(L::COUNT) {
        visit(index, &values);
        values.mul_assign(&stride);
    }
}

/// 52 bits of the constant coordinate of each value of a [`progression`]. An element and its inverse share them.
pub fn fingerprints<L: Lanes>(start: &Fp12<u64>, step: &Fp12<u64>, count: usize) -> Vec<u64> {
    let mut fingerprints = Vec::with_capacity(count + L::COUNT);
    let mut lanes = [Field::zero(); MAX_LANES];
    progression::<L>(start, step, count, |_, values| {
        values.0[0].canonical().store(&mut lanes);
        fingerprints.extend(lanes[..L::COUNT].iter().map(|lane| lane.0.0[0][0]));
    });
    fingerprints.truncate(count);
    fingerprints
}

/// Raises an element of the cyclotomic subgroup to x = -(2^16 + 2^48 + 7 * 15 * 2^57), mostly by compressed squarings.
fn power_of_x<L: Lanes>(value: &Fp12<L>) -> Fp12<L> {
    let mut running = *value;
    let mut powers = [16, 32, 9].map(|squarings| {
        (0..squarings).for_each(|_| running.compressed_square_assign());
        running
    });
    let mut inverses = powers.each_ref().map(|power| outlined!(L, { power.0[1].sum().double().double().reduce() }));
    // In practice this is the identity.
    if inverses.iter().any(|divisor| divisor.zeros() != 0) {
        return value.cyclotomic_power(X).conjugate();
    }
    invert_all(&mut inverses);
    powers.iter_mut().zip(&inverses).for_each(|(power, inverse)| power.decompress(inverse));
    let [low, middle, product] = &mut powers;
    for squarings in [3, 4] {
        let inverse = product.conjugate();
        (0..squarings).for_each(|_| product.cyclotomic_square_assign());
        product.mul_assign(&inverse);
    }
    product.mul_assign(middle);
    product.mul_assign(low);
    product.conjugate()
}

/// Raises each value to the power 3 (p^12 - 1) / r, as arkworks does.
pub fn final_exponentiation<L: Lanes>(values: &mut [Fp12<u64>]) {
    values.par_chunks_mut(task_size(values.len(), 8, 64)).for_each(|values| {
        // The inverse of f is the product of its other conjugates over Fp2, divided by its norm.
        let (mut scaled, mut norms) = (Vec::new(), Vec::new());
        for chunk in values.chunks(L::COUNT) {
            let f = Fp12::<L>::load(chunk);
            let mut conjugate = f.conjugate();
            let norm = f.mul(&conjugate);
            let others = norm.frobenius_twice().mul(&norm).frobenius_twice();
            norms.push(norm.mul(&others).0[0]);
            conjugate.square_assign();
            scaled.push(conjugate.mul(&others));
        }
        invert_all(&mut norms);
        for ((mut f, inverse), chunk) in scaled.into_iter().zip(&norms).zip(values.chunks_mut(L::COUNT)) {
            f.0.iter_mut().for_each(|coefficient| *coefficient = coefficient.mul(inverse));
            hard_part(&f.frobenius_twice().mul(&f)).canonical().store(chunk);
        }
    });
}

/// The power (x - 1)^2 (x + p) (x^2 + p^2 - 1) + 3 (Hayashida, Hayasaka and Teruya, 2020).
fn hard_part<L: Lanes>(f: &Fp12<L>) -> Fp12<L> {
    let mut t = *f;
    for _ in 0..2 {
        t = power_of_x(&t).mul(&t.conjugate());
    }
    t = power_of_x(&t).mul(&t.frobenius());
    power_of_x(&power_of_x(&t)).mul(&t.frobenius_twice()).mul(&t.conjugate()).mul(&f.cyclotomic_power(3))
}

/// The lanes that lie in GT: not zero, in the cyclotomic subgroup, and with f^p = f^x (Scott, 2021).
pub fn in_target_group<L: Lanes>(f: &Fp12<L>) -> Mask {
    let zero = f.0.iter().fold(L::ALL, |mask, coefficient| mask & coefficient.zeros());
    let twice = f.frobenius_twice();
    !zero & twice.frobenius_twice().mul(f).equals(&twice) & f.frobenius().equals(&power_of_x(f))
}

const DIGIT_BITS: usize = 5;
const DIGITS: usize = 65usize.div_ceil(DIGIT_BITS);
const MAX_DIGIT: usize = 1 << (DIGIT_BITS - 1);

/// An exponent in base |x|, whose powers the Frobenius map gives for nothing, each quarter in signed digits.
#[derive(Clone, Zeroize)]
pub struct Exponent([[i8; DIGITS]; 4]);

impl Exponent {
    pub fn new(scalar: &Fr) -> Self {
        let mut rest = scalar.into_bigint().0;
        Self([(); 4].map(|()| {
            let mut remainder = 0;
            for word in rest.iter_mut().rev() {
                let dividend = u128::from(remainder) << 64 | u128::from(*word);
                (*word, remainder) = ((dividend / u128::from(X)) as u64, (dividend % u128::from(X)) as u64);
            }
            std::array::from_fn(|index| signed_digit(&[remainder], index, DIGIT_BITS) as i8)
        }))
    }
}

/// For one base g, the powers g^(d |x|^q) by digit d from 1 and quarter q.
type Powers = [[Fp12<u64>; 4]; MAX_DIGIT];

fn tabulate<L: Lanes>(bases: &[Fp12<u64>]) -> Vec<Powers> {
    let mut tables = vec![[[Fp12::one(); 4]; MAX_DIGIT]; bases.len()];
    bases.par_chunks(L::COUNT).zip(tables.par_chunks_mut(L::COUNT)).for_each(|(bases, tables)| {
        let mut powers = Vec::with_capacity(MAX_DIGIT);
        for digit in 1..=MAX_DIGIT {
            let power: Fp12<L> = match digit {
                1 => Fp12::load(bases),
                _ if digit % 2 == 0 => Fp12::cyclotomic_power(&powers[digit / 2 - 1], 2),
                _ => Fp12::mul(&powers[digit - 2], &powers[0]),
            };
            let next = power.frobenius().conjugate();
            for (quarter, value) in
                [&power, &next, &power.frobenius_twice(), &next.frobenius_twice()].iter().enumerate()
            {
                outlined!(L, { value.scatter(tables, |table| &mut table[digit - 1][quarter]) });
            }
            powers.push(power);
        }
    });
    tables
}

/// One factor of a product of powers: the index of a base, and its exponent.
pub type Term<'a> = (usize, &'a Exponent);

/// For each run of `arity` terms, the product of their powers: 60 squarings, and 52 multiplications a term.
pub fn power_products<L: Lanes>(bases: &[Fp12<u64>], terms: &[Term], arity: usize) -> Vec<Fp12<u64>> {
    let (tables, one) = (tabulate::<L>(bases), Fp12::one());
    let mut products = gathered(terms.len() / arity, |_| one);
    products.par_chunks_mut(L::COUNT).zip(terms.par_chunks(L::COUNT * arity)).for_each(|(products, terms)| {
        let mut product = Fp12::<L>::repeat(&one);
        let mut factor = product;
        for position in (0..DIGITS).rev() {
            for (index, quarter) in (0..arity).flat_map(|index| (0..4).map(move |quarter| (index, quarter))) {
                let term = |lane: usize| terms[lane.min(products.len() - 1) * arity + index];
                let digits = each_lane::<L, _>(|lane| term(lane).1.0[quarter][position]);
                let entries = each_lane::<L, _>(|lane| match digits[lane].unsigned_abs() {
                    0 => &one,
                    digit => &tables[term(lane).0][usize::from(digit) - 1][quarter],
                });
                factor.gather_signed(entries, mask_of::<L>(|lane| digits[lane] < 0));
                product.mul_assign(&factor);
            }
            if position > 0 {
                (0..DIGIT_BITS).for_each(|_| product.cyclotomic_square_assign());
            }
        }
        product.canonical().store(products);
    });
    products
}
