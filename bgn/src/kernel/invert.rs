//! Inversion: Montgomery's trick along a slice, then across the lanes, down to one inversion of an integer.

use super::field::{Field, Fp, Sum};
use super::lanes::{Lanes, MAX_LANES, Packed, outlined};
use super::limbs::{LIMB_BITS, Limbs, MINUS_P_INVERSE, P, R_SQUARED};

/// Replaces each value by its inverse. A zero spoils the whole batch, without a panic: every inverse is then zero.
pub fn invert_all<L: Lanes, const D: usize>(values: &mut [Field<L, D>]) {
    with_one_inversion(values, |product| {
        outlined!(L, {
            if D == 1 {
                return Field::<L, D>::one().scale(&invert_lanes(&product.part(0)));
            }
            let conjugate = product.conjugate();
            conjugate.scale(&invert_lanes(&product.mul(&conjugate).part(0)))
        })
    });
}

fn with_one_inversion<L: Lanes, const D: usize>(
    values: &mut [Field<L, D>],
    invert: impl FnOnce(&Field<L, D>) -> Field<L, D>,
) {
    let Some((first, rest)) = values.split_first_mut() else { return };
    outlined!(L, {
        let mut products = Vec::with_capacity(rest.len() + 1);
        products.push(*first);
        for (index, value) in rest.iter().enumerate() {
            products.push(products[index].mul(value));
        }
        let mut inverse = invert(&products[rest.len()]);
        for (value, before) in rest.iter_mut().zip(&products).rev() {
            (*value, inverse) = (inverse.mul(before), inverse.mul(value));
        }
        *first = inverse;
    });
}

fn invert_lanes<L: Lanes>(value: &Fp<L>) -> Fp<L> {
    let mut lanes = [Fp::zero(); MAX_LANES];
    value.store(&mut lanes);
    with_one_inversion(&mut lanes[..L::COUNT], invert_one);
    Fp::load(&lanes)
}

/// Bernstein and Yang's division steps, a limb's worth at a time, until they are done.
fn invert_one(value: &Fp<u64>) -> Fp<u64> {
    // Modulo p, f R^2 = d value and g R^2 = e value. Each round adds less than p to the size of d and e, and there are
    // at most 22 rounds.
    let (mut delta, mut f, mut g, mut d, mut e) = (1, P, value.0.0[0], [0; 8], R_SQUARED);
    while g != [0; 8] {
        let matrix = division_steps(&mut delta, f[0], g[0]);
        [f, g] = matrix.map(|weights| combine(weights, &f, &g));
        [d, e] = matrix.map(|weights| combine(weights, &d, &e));
    }
    let inverse = Sum([d]).reduce();
    if f[7].negatives() == 1 { -inverse } else { inverse }
}

/// The matrix, times 2^52, of the 52 steps that begin with these low limbs.
fn division_steps(delta: &mut i64, mut f: u64, mut g: u64) -> [[i64; 2]; 2] {
    let (mut upper, mut lower, mut left) = ([1, 0], [0, 1], LIMB_BITS);
    loop {
        let halvings = g.trailing_zeros().min(left);
        g >>= halvings;
        upper = upper.map(|weight| weight << halvings);
        *delta += i64::from(halvings);
        left -= halvings;
        if left == 0 {
            return [upper, lower];
        }
        if *delta > 0 {
            (*delta, f, g, upper, lower) = (-*delta, g, f.wrapping_neg(), lower, upper.map(|weight: i64| -weight));
        }
        g = g.wrapping_add(f);
        lower = [lower[0] + upper[0], lower[1] + upper[1]];
    }
}

/// (u a + v b) / 2^52 modulo p, which is the exact quotient if there is one. The top limbs are signed.
fn combine([u, v]: [i64; 2], a: &Limbs, b: &Limbs) -> Limbs {
    let column = |i: usize| i128::from(u) * i128::from(a[i] as i64) + i128::from(v) * i128::from(b[i] as i64);
    let m = i128::from(0.mul_add_low(column(0) as u64, MINUS_P_INVERSE[0]));
    let (mut out, mut sum) = ([0; 8], column(0) + m * i128::from(P[0]));
    for i in 1..8 {
        sum = (sum >> LIMB_BITS) + column(i) + m * i128::from(P[i]);
        out[i - 1] = (sum as u64).low();
    }
    out[7] = (sum >> LIMB_BITS) as u64;
    out
}
