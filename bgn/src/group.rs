//! The two source groups, and their way into the kernels.

use std::fmt::Debug;
use std::sync::OnceLock;

use ark_bls12_381::Fr;

use crate::encoding::Kind;
use crate::error::Error;
use crate::kernel::codec::{self, FP_BYTES, Source};
use crate::kernel::combine::combine;
use crate::kernel::curve::{self, Affine};
use crate::kernel::dispatch;
use crate::kernel::fixed_base::{Table, digit_bits};
use crate::kernel::generators::GENERATORS;
use crate::kernel::miller::{self, Operands};
use crate::kernel::tower::Fp12;
use crate::parallel;

/// The group of left operands and of uploads. A point takes 96 bytes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum G1 {}

/// The group of right operands. A point takes 192 bytes and costs more to work with, so put the smaller operand here.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum G2 {}

/// [`G1`] or [`G2`].
pub trait Group: Curve {}
impl Group for G1 {}
impl Group for G2 {}

/// Fewer scalars than this are made faster than a thread is woken.
const SCALARS_A_THREAD: usize = 2048;

/// What the scheme needs of a group. No method is generic, so all the arithmetic is compiled in this crate.
pub trait Curve: Copy + Eq + Debug + Send + Sync + 'static {
    type Point: Copy + Eq + Send + Sync;
    type Table: Send + Sync;

    const INFINITY: Self::Point;
    const POINT_BYTES: usize;
    const KEY_PURPOSE: &str;
    const KEY_KIND: Kind;
    const CIPHERTEXT_KIND: Kind;

    fn generator() -> Self::Point;
    fn generator_table() -> &'static Self::Table;
    /// The table of the generator, as base 0, and then a key's points.
    fn key_table(points: &[Self::Point]) -> Self::Table;
    /// Adds to each point a multiple of one of the table's bases.
    fn add_multiples(points: &mut [Self::Point], table: &Self::Table, terms: &[(usize, Fr)]);
    fn add(points: &mut [Self::Point], addends: &[Self::Point]);
    fn scale(points: &mut [Self::Point], factor: i128);
    /// Weighted sums of vectors of `length` points.
    fn combine(points: &[Self::Point], length: usize, weights: &[i64], outputs: usize) -> Vec<Self::Point>;
    /// Pairs each point with the other group's generator.
    fn to_target(points: &[Self::Point]) -> Result<Vec<Fp12<u64>>, Error>;
    fn write(points: &[Self::Point], bytes: &mut [u8]);
    fn read(bytes: &[u8], source: Source) -> Result<Vec<Self::Point>, Error>;
}

macro_rules! curve {
    ($group:ident, $degree:literal, $generator:ident, $key:ident, $ciphertext:ident, $points:ident => $operands:expr) => {
        impl Curve for $group {
            type Point = Affine<u64, $degree>;
            type Table = Table<$degree>;

            const INFINITY: Self::Point = Affine::INFINITY;
            const POINT_BYTES: usize = 2 * $degree * FP_BYTES;
            const KEY_PURPOSE: &str = concat!("Blindprop BGN v1 secret key in ", stringify!($group));
            const KEY_KIND: Kind = Kind::$key;
            const CIPHERTEXT_KIND: Kind = Kind::$ciphertext;

            fn generator() -> Self::Point {
                GENERATORS.$generator
            }

            #[inline(never)]
            fn generator_table() -> &'static Self::Table {
                static TABLE: OnceLock<Table<$degree>> = OnceLock::new();
                build_once(&TABLE, || dispatch!(L => Table::new::<L>(&[Self::generator()], digit_bits(1))))
            }

            #[inline(never)]
            fn key_table(points: &[Self::Point]) -> Self::Table {
                let bases = [&[Self::generator()], points].concat();
                dispatch!(L => Table::new::<L>(&bases, digit_bits(bases.len())))
            }

            #[inline(never)]
            fn add_multiples(points: &mut [Self::Point], table: &Self::Table, terms: &[(usize, Fr)]) {
                dispatch!(L => table.add_multiples::<L>(points, terms));
            }

            #[inline(never)]
            fn add(points: &mut [Self::Point], addends: &[Self::Point]) {
                dispatch!(L => curve::add::<L, $degree>(points, addends));
            }

            #[inline(never)]
            fn scale(points: &mut [Self::Point], factor: i128) {
                dispatch!(L => curve::scale::<L, $degree>(points, factor));
            }

            #[inline(never)]
            fn combine(points: &[Self::Point], length: usize, weights: &[i64], outputs: usize) -> Vec<Self::Point> {
                dispatch!(L => combine::<L, $degree>(points, length, weights, outputs))
            }

            #[inline(never)]
            fn to_target($points: &[Self::Point]) -> Result<Vec<Fp12<u64>>, Error> {
                pairings($operands)
            }

            #[inline(never)]
            fn write(points: &[Self::Point], bytes: &mut [u8]) {
                dispatch!(L => codec::write_points::<L, $degree>(points, bytes));
            }

            #[inline(never)]
            fn read(bytes: &[u8], source: Source) -> Result<Vec<Self::Point>, Error> {
                dispatch!(L => codec::read_points::<L, $degree>(bytes, source))
            }
        }
    };
}

curve!(G1, 1, g1, KeyInG1, CiphertextInG1,
    points => Operands { left: points, rows: points.len(), right: &[GENERATORS.g2], columns: 1 });
curve!(G2, 2, g2, KeyInG2, CiphertextInG2,
    points => Operands { left: &[GENERATORS.g1], rows: 1, right: points, columns: points.len() });

pub(crate) fn pairings(operands: Operands) -> Result<Vec<Fp12<u64>>, Error> {
    dispatch!(L => miller::pairings::<L>(operands))
}

/// Like `get_or_init`, for a `build` that uses rayon. Two threads may both build, but neither waits for the other,
/// which could deadlock: a waiting worker takes up other tasks, and one of those may need the same value.
pub(crate) fn build_once<T>(cell: &OnceLock<T>, build: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = build();
        cell.get_or_init(|| value)
    })
}

/// Adds `[scalar(its index)]` to each point. The scalars are wiped.
pub(crate) fn add_generator_multiples<G: Group>(points: &mut [G::Point], scalar: impl Fn(usize) -> Fr + Sync) {
    let terms = parallel::collect(points.len(), SCALARS_A_THREAD, &|at| (0, scalar(at)));
    G::add_multiples(points, G::generator_table(), &zeroize::Zeroizing::new(terms));
}

/// `[scalar(index)]` for each of `count` indices.
pub(crate) fn generator_multiples<G: Group>(count: usize, scalar: impl Fn(usize) -> Fr + Sync) -> Vec<G::Point> {
    let mut points = vec![G::INFINITY; count];
    add_generator_multiples::<G>(&mut points, scalar);
    points
}
