//! Forms and interpolation against arkworks, up to the largest operands that their bounds allow.

use ark_bls12_381::{Fq, Fq2, Fq6, Fq12};
use ark_ff::{AdditiveGroup, Field as _};

use super::{Stream, fields, towers};
use crate::kernel::field::{Factor, Field, Fp, Sum};
use crate::kernel::forms::{Form, Input};
use crate::kernel::interpolation::{FACTOR, Interpolation};
use crate::kernel::lanes::{Lanes, Packed};
use crate::kernel::limbs::multiple_of_p;
use crate::kernel::tower::Fp12;
use crate::kernel::vector_limbs::{add, carried_sum, splat, sub};
use crate::kernel::{Backend, dispatch};

/// The same element, with `multiple` times p added to the coordinates whose bits are set in `parts`.
fn raised<L: Lanes, const D: usize>(mut value: Factor<L, D>, multiple: u64, parts: usize) -> Factor<L, D> {
    for part in (0..D).filter(|part| parts >> part & 1 == 1) {
        value.0[part] = carried_sum(&value.0[part], &splat(&multiple_of_p(multiple)));
    }
    value
}

/// The same element with each coordinate and its limbs near their bounds: the upper if its bit is set in `parts`.
fn stretched<L: Lanes>(mut value: Sum<L, 2>, parts: usize) -> Sum<L, 2> {
    let mut shift = multiple_of_p(1020);
    for at in 0..7 {
        (shift[at], shift[at + 1]) = (shift[at].wrapping_add(13 << 52), shift[at + 1].wrapping_sub(13));
    }
    for (part, limbs) in value.0.iter_mut().enumerate() {
        *limbs = if parts >> part & 1 == 1 { add(limbs, &splat(&shift)) } else { sub(limbs, &splat(&shift)) };
    }
    value
}

on_each_backend! {
    fn forms_match() {
        let mut stream = Stream::new();
        for (terms, parts) in [0, 1, 2, 3, 12].into_iter().flat_map(|terms| [(terms, 0), (terms, 1)]) {
            let mut vectors = |count| Vec::from_iter((0..count).map(|_| stream.edges::<Fq>(L::COUNT)));
            let (constant, coefficients, inputs) = (vectors(1).remove(0), vectors(terms), vectors(terms));
            let load = |values: &Vec<Fq>, multiple| raised(Fp::<L>::load(&fields(values)).0, multiple, parts);
            let mut forms = vec![Form::<12>::ZERO; L::COUNT];
            Form::prepare(&mut forms, &load(&constant, 2), &Vec::from_iter(coefficients.iter().map(|c| load(c, 1023))));
            let prepared: Vec<_> = inputs.iter().map(|input| Input::new(&load(input, 2))).collect();
            for (at, form) in forms.iter().enumerate() {
                let products = |lane: usize| coefficients.iter().zip(&inputs).map(|(c, x)| c[at] * x[lane]).sum::<Fq>();
                let expected = fields(&Vec::from_iter((0..L::COUNT).map(|lane| constant[at] + products(lane))));
                let mut lanes = vec![Field::zero(); L::COUNT];
                form.apply(&prepared, 1).reduce().canonical().store(&mut lanes);
                assert_eq!(lanes, expected, "{terms} terms");
            }
        }
    }

    fn interpolation_matches_with_every_coordinate_at_either_end_of_its_range() {
        let mut stream = Stream::new();
        let factor = Fq12::new(Fq6::new(Fq2::new(FACTOR.into(), FACTOR.into()), Fq2::ZERO, Fq2::ZERO), Fq6::ZERO);
        let (mut a, b) = (stream.elements::<Fq12>(L::COUNT), stream.edges::<Fq12>(L::COUNT));
        let (mut x, y) = (Fp12::<L>::load(&towers(&a)), Fp12::<L>::load(&towers(&b)));
        let mut multiplier = Interpolation::new();
        for ends in 0..1 << 12 {
            x = x.canonical();
            let mut f = y.0.map(Field::sum);
            for (k, f) in f.iter_mut().enumerate() {
                (x.0[k].0, *f) = (raised(x.0[k].0, 2, ends >> (2 * k)), stretched(*f, ends >> (2 * k)));
            }
            multiplier.multiply(&mut x, &f);
        }
        for (a, b) in a.iter_mut().zip(&b) {
            *a *= (factor * b).pow([1 << 12]);
        }
        let mut lanes = towers(&b);
        x.canonical().store(&mut lanes);
        assert!(a.iter().all(|a| *a != Fq12::ZERO) && lanes == towers(&a));
    }
}
