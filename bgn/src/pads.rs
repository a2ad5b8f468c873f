//! The pads that the key holder computes from a border. [`crate::product`] has the formula.

use ark_bls12_381::Fr;
use zeroize::Zeroizing;

use crate::kernel::dispatch;
use crate::kernel::powers::{self, Exponent, Term};
use crate::kernel::target;
use crate::kernel::tower::Fp12;
use crate::parallel;

fn exponents(secrets: &[Fr]) -> Zeroizing<Vec<Exponent>> {
    Zeroizing::new(secrets.iter().map(Exponent::new).collect())
}

fn power_products(bases: &[Fp12<u64>], terms: &[Term], arity: usize) -> Vec<Fp12<u64>> {
    dispatch!(L => powers::power_products::<L>(bases, terms, arity))
}

pub(crate) fn product_pads(border: &[Fp12<u64>], left: &[Fr], right: &[Fr]) -> Vec<Fp12<u64>> {
    let (s, u) = (exponents(left), exponents(right));
    let mut bases = border[1..].to_vec();
    // The corner's term goes into the shorter side of the border.
    let (top, side) = bases.split_at_mut(u.len());
    let (shorter, exponents) = if u.len() <= s.len() { (top, &u) } else { (side, &s) };
    let corner_terms: Vec<_> = exponents.iter().map(|exponent| (0, exponent)).collect();
    let corners = power_products(&[border[0].conjugate()], &corner_terms, 1);
    dispatch!(L => target::multiply::<L>(shorter, &corners));

    let mut terms = Vec::with_capacity(2 * s.len() * u.len());
    for (i, s_i) in s.iter().enumerate() {
        terms.extend(u.iter().enumerate().flat_map(|(j, u_j)| [(j, s_i), (u.len() + i, u_j)]));
    }
    power_products(&bases, &terms, 2)
}

pub(crate) fn paired_pads(border: &[Fp12<u64>], secrets: &[Fr]) -> Vec<Fp12<u64>> {
    let exponents = exponents(secrets);
    // A few bases at a time, since each has a table of up to 50 kB.
    let block = |bases: &[Fp12<u64>]| {
        let terms: Vec<_> = (0..bases.len()).flat_map(|base| exponents.iter().map(move |s| (base, s))).collect();
        power_products(bases, &terms, 1)
    };
    let (blocks, length) = (parallel::map(border.chunks(8), block), 8 * secrets.len());
    target::gathered(border.len() * secrets.len(), |at| blocks[at / length][at % length])
}
