//! The target group GT, written multiplicatively: getting into it, testing for it, and small powers in it.

use super::constants::X;
use super::field::Field;
use super::invert::invert_all;
use super::lanes::{Lanes, MAX_LANES, Mask, Packed, outlined};
use super::task_size;
use super::tower::Fp12;
use crate::parallel;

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
pub fn gathered(count: usize, value: impl Fn(usize) -> Fp12<u64> + Sync) -> Vec<Fp12<u64>> {
    parallel::collect(count, 256, &value)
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

/// Raises elements of the cyclotomic subgroup to x = -(2^16 + 2^48 + 7 * 15 * 2^57), mostly by compressed squarings.
/// They share one inversion.
fn powers_of_x<L: Lanes>(values: &[Fp12<L>]) -> Vec<Fp12<L>> {
    let mut powers = Vec::with_capacity(3 * values.len());
    for mut running in values.iter().copied() {
        for squarings in [16, 32, 9] {
            (0..squarings).for_each(|_| running.compressed_square_assign());
            powers.push(running);
        }
    }
    let divisor = |power: &Fp12<L>| outlined!(L, { power.0[1].sum().double().double().reduce() });
    let mut inverses: Vec<_> = powers.iter().map(divisor).collect();
    // In practice this is the identity.
    if inverses.iter().any(|divisor| divisor.zeros() != 0) {
        return values.iter().map(|value| value.cyclotomic_power(X).conjugate()).collect();
    }
    invert_all(&mut inverses);
    powers.iter_mut().zip(&inverses).for_each(|(power, inverse)| power.decompress(inverse));
    let combine = |[low, middle, product]: &mut [Fp12<L>; 3]| {
        for squarings in [3, 4] {
            let inverse = product.conjugate();
            (0..squarings).for_each(|_| product.cyclotomic_square_assign());
            product.mul_assign(&inverse);
        }
        product.mul_assign(middle);
        product.mul_assign(low);
        product.conjugate()
    };
    powers.as_chunks_mut().0.iter_mut().map(combine).collect()
}

/// Raises each value to the power 3 (p^12 - 1) / r, as arkworks does.
pub fn final_exponentiation<L: Lanes>(values: &mut [Fp12<u64>]) {
    let size = task_size(values.len(), 8, 64);
    parallel::for_each(values.chunks_mut(size), |values| {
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
        for (f, inverse) in scaled.iter_mut().zip(&norms) {
            f.0.iter_mut().for_each(|coefficient| *coefficient = coefficient.mul(inverse));
            f.mul_assign(&f.frobenius_twice());
        }
        for (power, chunk) in hard_part(&scaled).iter().zip(values.chunks_mut(L::COUNT)) {
            power.canonical().store(chunk);
        }
    });
}

/// The power (x - 1)^2 (x + p) (x^2 + p^2 - 1) + 3 (Hayashida, Hayasaka and Teruya, 2020).
fn hard_part<L: Lanes>(f: &[Fp12<L>]) -> Vec<Fp12<L>> {
    let times = |mut products: Vec<Fp12<L>>, others: &[Fp12<L>], image: fn(&Fp12<L>) -> Fp12<L>| {
        products.iter_mut().zip(others).for_each(|(product, other)| product.mul_assign(&image(other)));
        products
    };
    let mut t = times(powers_of_x(f), f, |f| f.conjugate());
    t = times(powers_of_x(&t), &t, |t| t.conjugate());
    t = times(powers_of_x(&t), &t, Fp12::frobenius);
    t = times(powers_of_x(&powers_of_x(&t)), &t, |t| t.frobenius_twice().mul(&t.conjugate()));
    times(t, f, |f| f.cyclotomic_power(3))
}

/// The lanes that lie in GT: not zero, in the cyclotomic subgroup, and with f^p = f^x (Scott, 2021).
pub fn in_target_group<L: Lanes>(f: &Fp12<L>) -> Mask {
    let zero = f.0.iter().fold(L::ALL, |mask, coefficient| mask & coefficient.zeros());
    let twice = f.frobenius_twice();
    !zero
        & twice.frobenius_twice().mul(f).equals(&twice)
        & f.frobenius().equals(&powers_of_x(std::slice::from_ref(f))[0])
}
