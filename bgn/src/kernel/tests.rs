//! Every kernel against arkworks, on each back end that this CPU has, with a different value in every lane.

use ark_bls12_381::{Bls12_381, Fq, Fq2, Fq6, Fq12, Fr, G1Affine, G2Affine, g1, g2};
use ark_ec::pairing::Pairing;
use ark_ec::scalar_mul::double_and_add_affine;
use ark_ec::short_weierstrass::{Affine as ArkAffine, SWCurveConfig};
use ark_ec::{AffineRepr, CurveConfig, CurveGroup};
use ark_ff::{AdditiveGroup, Field as ArkField, PrimeField};
use ark_serialize::CanonicalSerialize;

use super::codec::{self, Source, TARGET_BYTES};
use super::constants::{X, from_arkworks};
use super::curve::{self, Affine};
use super::field::{Field, Sum};
use super::fixed_base::Table;
use super::generators::fp12_from_arkworks;
use super::invert::invert_all;
use super::lanes::{Lanes, Packed};
use super::miller::{self, Operands};
use super::powers::{self, Exponent};
use super::tower::Fp12;
use super::{Backend, dispatch};
use crate::error::Error;

/// Makes a test that runs its body on each back end, with `L` as the lanes.
macro_rules! on_each_backend {
    ($(fn $name:ident() $body:block)*) => {$(
        #[test]
        fn $name() {
            fn run<L: Lanes>() $body
            for backend in Backend::available() {
                println!("on the {backend} back end");
                dispatch!(backend, L => run::<L>());
            }
        }
    )*};
}

mod lanes;
mod products;
mod trails;

/// A repeatable stream of values.
struct Stream(blake3::OutputReader);

impl Stream {
    fn new() -> Self {
        Self(blake3::Hasher::new().finalize_xof())
    }

    fn element<F: ArkField>(&mut self) -> F {
        let part = |_| {
            let mut bytes = [0; 64];
            self.0.fill(&mut bytes);
            F::BasePrimeField::from_le_bytes_mod_order(&bytes)
        };
        F::from_base_prime_field_elems((0..F::extension_degree()).map(part)).unwrap()
    }

    fn elements<F: ArkField>(&mut self, count: usize) -> Vec<F> {
        (0..count).map(|_| self.element()).collect()
    }

    fn points<C: SWCurveConfig<ScalarField = Fr>>(&mut self, count: usize) -> Vec<ArkAffine<C>> {
        let step = C::GENERATOR * self.element::<Fr>();
        std::iter::successors(Some(step), |point| Some(point.double() + C::GENERATOR))
            .take(count)
            .map(Into::into)
            .collect()
    }

    /// A point of the curve, of any order.
    fn stray_point<C: SWCurveConfig>(&mut self) -> ArkAffine<C> {
        std::iter::repeat_with(|| ArkAffine::get_point_from_x_unchecked(self.element(), true)).flatten().next().unwrap()
    }

    fn targets(&mut self, count: usize) -> Vec<Fq12> {
        let generator = Bls12_381::pairing(G1Affine::generator(), G2Affine::generator()).0;
        (0..count).map(|_| generator.pow(self.element::<Fr>().into_bigint())).collect()
    }

    /// Values whose Montgomery forms have full and empty limbs, among random ones.
    fn edges<F: ArkField<BasePrimeField = Fq>>(&mut self, count: usize) -> Vec<F> {
        let power = |bits: u64| Fq::from(2).pow([bits]);
        let mut forms = vec![Fq::ZERO, Fq::ONE, -Fq::ONE, -power(52), power(364), power(380) - Fq::ONE, power(416)];
        forms.extend([52, 104, 208, 364].map(|bits| power(bits) - Fq::ONE));
        forms.extend(self.elements::<Fq>(2));
        let mut part = |_| {
            let index = self.element::<Fr>().into_bigint().0[0] as usize;
            forms[index % forms.len()] / power(416)
        };
        (0..count).map(|_| F::from_base_prime_field_elems((0..F::extension_degree()).map(&mut part)).unwrap()).collect()
    }
}

fn fields<F: ArkField<BasePrimeField = Fq>, const D: usize>(values: &[F]) -> Vec<Field<u64, D>> {
    values.iter().copied().map(from_arkworks).collect()
}

fn towers(values: &[Fq12]) -> Vec<Fp12<u64>> {
    values.iter().copied().map(fp12_from_arkworks).collect()
}

trait Bls: SWCurveConfig<ScalarField = Fr, BaseField: ArkField<BasePrimeField = Fq>> {}
impl Bls for g1::Config {}
impl Bls for g2::Config {}

fn points<C: Bls, const D: usize>(values: &[ArkAffine<C>]) -> Vec<Affine<u64, D>> {
    let point = |(x, y)| Affine { x: from_arkworks(x), y: from_arkworks(y) };
    values.iter().map(|value| value.xy().map_or(Affine::INFINITY, point)).collect()
}

fn field_chain<L: Lanes, F: ArkField<BasePrimeField = Fq>, const D: usize>() {
    let mut stream = Stream::new();
    for round in 0..48 / L::COUNT {
        let (mut a, mut b) = (stream.edges::<F>(L::COUNT), stream.edges::<F>(L::COUNT));
        let (mut x, mut y) = (Field::<L, D>::load(&fields(&a)), Field::<L, D>::load(&fields(&b)));
        for _ in 0..if round == 0 { 1000 } else { 2 } {
            // The widest sum that the types allow: 160 times a value below 3p.
            let far = (0..5).fold(Sum::zero() - x - x - x - x - x, |sum, _| sum.double());
            (x, y) = (far.factor().mul(&(x - y).factor()), (-y).wide_square().reduce_plus(&far));
            for (a, b) in a.iter_mut().zip(&mut b) {
                let far = -*a * F::from(160);
                (*a, *b) = (far * (*a - *b), b.square() + far);
            }
            assert_eq!(x.zeros(), super::lanes::mask_of::<L>(|lane| a[lane] == F::ZERO));
        }
        let mut lanes = fields(&a);
        x.canonical().store(&mut lanes);
        assert_eq!(lanes, fields(&a));
        y.canonical().store(&mut lanes);
        assert_eq!(lanes, fields(&b));
    }

    let values: Vec<F> = stream.edges(200).into_iter().filter(|value| *value != F::ZERO).collect();
    for batch in values.chunks(3 * L::COUNT) {
        let mut vectors: Vec<_> = fields(batch).chunks(L::COUNT).map(Field::<L, D>::load).collect();
        invert_all(&mut vectors);
        let mut inverses = fields(batch);
        vectors.iter().zip(inverses.chunks_mut(L::COUNT)).for_each(|(vector, out)| vector.canonical().store(out));
        assert_eq!(inverses, fields(&batch.iter().map(|value| F::ONE / value).collect::<Vec<_>>()));
    }
}

fn curve_operations<L: Lanes, C: Bls, const D: usize>() {
    let mut stream = Stream::new();
    let (mut a, mut b) = (stream.points::<C>(13), stream.points::<C>(13));
    let infinity = ArkAffine::zero();
    (b[1], b[2], b[3], a[4], a[9], b[9]) = (a[1], -a[2], infinity, infinity, infinity, infinity);
    let mut sums = points::<C, D>(&a);
    curve::add::<L, D>(&mut sums, &points(&b));
    assert_eq!(sums, points(&a.iter().zip(&b).map(|(a, b)| (*a + b).into_affine()).collect::<Vec<_>>()));

    for factor in [0, 1, -1, 77, i128::MIN] {
        let mut scaled = points::<C, D>(&a);
        curve::scale::<L, D>(&mut scaled, factor);
        assert_eq!(scaled, points(&a.iter().map(|a| (*a * Fr::from(factor)).into_affine()).collect::<Vec<_>>()));
    }

    let bases = stream.points::<C>(3);
    let half = Fr::from_bigint(Fr::MODULUS_MINUS_ONE_DIV_TWO).unwrap();
    let mut scalars = [0, 1, -1, 16, -16, 128, 255, i128::MAX].map(Fr::from).to_vec();
    scalars.extend([half, half + Fr::ONE].into_iter().chain(stream.elements(3)));
    let terms: Vec<_> = (0..3).cycle().zip(scalars).collect();
    a[1] = bases[1];
    a[2] = bases[2];
    let expected: Vec<_> = a.iter().zip(&terms).map(|(a, (base, s))| (bases[*base] * s + a).into_affine()).collect();
    for width in [5, 8] {
        let mut sums = points::<C, D>(&a);
        Table::new::<L>(&points(&bases), width).add_multiples::<L>(&mut sums, &terms);
        assert_eq!(sums, points(&expected));
    }
}

fn point_codec<L: Lanes, C: Bls, const D: usize>() {
    let mut stream = Stream::new();
    let mut valid = stream.points::<C>(11);
    valid[2] = ArkAffine::zero();
    let standard = |points: &[ArkAffine<C>]| {
        let mut bytes = Vec::new();
        points.iter().for_each(|point| point.serialize_uncompressed(&mut bytes).unwrap());
        bytes
    };
    let mut bytes = vec![0; standard(&valid).len()];
    codec::write_points::<L, D>(&points(&valid), &mut bytes);
    assert_eq!(bytes, standard(&valid));
    assert_eq!(codec::read_points::<L, D>(&bytes, Source::Untrusted), Ok(points(&valid)));

    for at in 0..valid.len() {
        let mut batch = valid.clone();
        let stray = stream.stray_point::<C>();
        // Times r by plain double-and-add, which leaves the part whose order divides the cofactor.
        let torsion = double_and_add_affine(&stray, Fr::MODULUS);
        for outsider in [stray, torsion.into_affine(), (torsion + valid[0]).into_affine()] {
            batch[at] = outsider;
            assert_eq!(codec::read_points::<L, D>(&standard(&batch), Source::Untrusted), Err(Error::NotInSubgroup));
            assert_eq!(codec::read_points::<L, D>(&standard(&batch), Source::Trusted), Ok(points(&batch)));
        }
        batch[at] = ArkAffine::new_unchecked(stray.x, stray.y.double());
        assert_eq!(codec::read_points::<L, D>(&standard(&batch), Source::Trusted), Err(Error::NotOnCurve));
    }
}

on_each_backend! {
    fn fields_match_over_long_chains() {
        field_chain::<L, Fq, 1>();
        field_chain::<L, Fq2, 2>();
    }

    fn tower_matches_over_long_chains() {
        let mut stream = Stream::new();
        for round in 0..24 / L::COUNT {
            let (mut a, b) = (stream.edges::<Fq12>(L::COUNT), stream.edges::<Fq12>(L::COUNT));
            let (mut x, y) = (Fp12::<L>::load(&towers(&a)), Fp12::load(&towers(&b)));
            for _ in 0..if round == 0 { 200 } else { 1 } {
                x.mul_assign(&y);
                x.square_assign();
                x = x.frobenius().frobenius_twice().conjugate();
                a = a.iter().zip(&b).map(|(a, b)| (a * b).square().frobenius_map(9)).collect();
            }
            let mut lanes = towers(&b);
            x.canonical().store(&mut lanes);
            assert_eq!(lanes, towers(&a));
        }
    }

    fn curves_match() {
        curve_operations::<L, g1::Config, 1>();
        curve_operations::<L, g2::Config, 2>();
    }

    fn points_encode_as_the_standard_says_and_outsiders_are_refused_in_every_lane() {
        point_codec::<L, g1::Config, 1>();
        point_codec::<L, g2::Config, 2>();
    }

    fn pairing_products_match() {
        let mut stream = Stream::new();
        // Each merge width, lanes cut into parts, leftover rows, spare lanes, several blocks of columns, and an entry that is 1.
        for (rows, inner, columns) in [(1, 1, 1), (2, 11, 2), (9, 3, 2), (19, 2, 3), (14, 9, 1), (1, 1, 19), (3, 2, 1)] {
            let (mut left, mut right) = (stream.points(rows * inner), stream.points(columns * inner));
            if inner > 1 {
                (left[1], right[columns]) = (G1Affine::zero(), G2Affine::zero());
            }
            let entry = |at: usize| {
                let (row, column) = (left.iter().skip(at / columns), right.iter().skip(at % columns));
                Bls12_381::multi_pairing(row.step_by(rows), column.step_by(columns)).0
            };
            let expected: Vec<_> = (0..rows * columns).map(entry).collect();
            let operands = Operands { left: &points(&left), rows, right: &points(&right), columns };
            assert!(miller::pairings::<L>(operands) == Ok(towers(&expected)), "{rows} x {inner} x {columns}");
        }
    }

    fn a_pairing_refuses_a_point_outside_g2_in_every_lane() {
        let mut stream = Stream::new();
        let (left, valid) = (points(&stream.points::<g1::Config>(3)), stream.points::<g2::Config>(9));
        let stray = stream.stray_point::<g2::Config>();
        let torsion = double_and_add_affine(&stray, Fr::MODULUS).into_affine();
        // With this order the loop itself meets infinity.
        let small = double_and_add_affine(&torsion, quotient(g2::Config::COFACTOR, 13 * 13)).into_affine();
        assert!(!small.is_zero() && double_and_add_affine(&small, [13]).into_affine().is_zero());
        for at in 0..valid.len() {
            for outsider in [stray, torsion, small, (small + valid[0]).into_affine()] {
                let mut right = valid.clone();
                right[at] = outsider;
                let operands = Operands { left: &left, rows: 1, right: &points(&right), columns: 3 };
                assert_eq!(miller::pairings::<L>(operands).err(), Some(Error::NotInSubgroup));
            }
        }
    }

    fn a_pairing_ignores_the_part_of_a_point_outside_g1() {
        let mut stream = Stream::new();
        let (mut left, right) = (stream.points::<g1::Config>(2 * 9), points(&stream.points::<g2::Config>(2)));
        (left[0], left[8]) = (G1Affine::zero(), G1Affine::zero());
        let torsion = double_and_add_affine(&stream.stray_point::<g1::Config>(), Fr::MODULUS).into_affine();
        let product = |left: &[G1Affine]| miller::pairings::<L>(Operands { left: &points(left), rows: 9, right: &right, columns: 1 });
        // The second has order 3.
        for outside in [torsion, G1Affine::new_unchecked(Fq::ZERO, Fq::from(2))] {
            let mixed = Vec::from_iter(left.iter().map(|point| (*point + outside).into_affine()));
            assert!(product(&mixed).unwrap() == product(&left).unwrap());
        }
    }

    fn powers_match() {
        let mut stream = Stream::new();
        let bases = stream.targets(9);
        let mut scalars = vec![Fr::ZERO, Fr::ONE, -Fr::ONE, Fr::from(X), Fr::from(X - 1), Fr::from(16)];
        scalars.extend(stream.elements::<Fr>(16));
        let exponents: Vec<_> = scalars.iter().map(Exponent::new).collect();
        let terms: Vec<_> = (0..9).cycle().zip(&exponents).collect();
        let powers: Vec<_> = bases.iter().cycle().zip(&scalars).map(|(base, s)| base.pow(s.into_bigint())).collect();
        let expected: Vec<_> = powers.chunks(2).map(|pair| pair[0] * pair[1]).collect();
        assert!(powers::power_products::<L>(&towers(&bases), &terms, 2) == towers(&expected));

        // From the fewest teeth to the most.
        let expected: Vec<_> = scalars.iter().map(|s| bases[0].pow(s.into_bigint())).collect();
        for (bases, count) in [(&bases[..], 1), (&bases[..4], 2), (&bases[..2], 3), (&bases[..1], 3), (&bases[..1], 22)] {
            let terms: Vec<_> = exponents[22 - count..].iter().map(|exponent| (0, exponent)).collect();
            assert!(powers::power_products::<L>(&towers(bases), &terms, 1) == towers(&expected[22 - count..]));
        }
    }

    fn only_the_target_group_is_read() {
        let mut stream = Stream::new();
        let valid = stream.targets(9);
        let any: Fq12 = stream.element();
        let unitary = any.frobenius_map(6) / any;
        let cyclotomic = unitary.frobenius_map(2) * unitary;
        let outsiders = [Fq12::ZERO, -Fq12::ONE, any, unitary, cyclotomic, -valid[0], Fq12::new(any.c0, Fq6::ZERO)];
        let read = |values: &[Fq12]| {
            let mut bytes = vec![0; values.len() * TARGET_BYTES];
            codec::write_targets::<L>(&towers(values), &mut bytes);
            codec::read_targets::<L>(&bytes, Source::Untrusted)
        };
        assert!(read(&valid) == Ok(towers(&valid)));
        for (at, outsider) in outsiders.into_iter().cycle().take(valid.len()).enumerate() {
            let mut batch = valid.clone();
            batch[at] = outsider;
            assert_eq!(read(&batch).err(), Some(Error::NotInSubgroup));
        }
    }
}

/// A long number over a short one.
fn quotient(words: &[u64], divisor: u128) -> Vec<u64> {
    let (mut quotient, mut rest) = (words.to_vec(), 0);
    for word in quotient.iter_mut().rev() {
        let dividend = rest << 64 | u128::from(*word);
        (*word, rest) = ((dividend / divisor) as u64, dividend % divisor);
    }
    quotient
}
