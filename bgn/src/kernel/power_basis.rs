//! Fp12 in the basis 1, g, .., g^11, where g generates GT. It is a basis because g lies in no smaller field.

use std::sync::OnceLock;

use ark_bls12_381::Fq;
use ark_ff::Field as _;

use super::constants::from_arkworks;
use super::field::{Field, Fp};
use super::forms::{Form, Input};
use super::generators::generator;
use super::invert::invert_all;
use super::lanes::{Lanes, Packed, outlined};
use super::target::{power, progression};
use super::tower::Fp12;

/// The coordinates in an element of Fp12.
pub const DEGREE: usize = 12;

const HALF: usize = DEGREE / 2;

/// An element's coordinates.
pub type Vector<L> = [Fp<L>; DEGREE];

/// The coordinates in the tower's basis.
fn tower_coordinates<L: Lanes>(value: &Fp12<L>) -> Vector<L> {
    std::array::from_fn(|at| value.0[at / 2].part(at % 2))
}

/// The rows of the matrix with these columns.
fn rows<L: Lanes, const N: usize>(columns: &[impl AsRef<[Fp<u64>]>]) -> Vec<Form<N>> {
    let count = columns[0].as_ref().len();
    let mut rows = vec![Form::ZERO; count.next_multiple_of(L::COUNT)];
    for (at, rows) in rows.chunks_mut(L::COUNT).enumerate() {
        let entries = columns.iter().map(|column| Fp::<L>::load(&column.as_ref()[at * L::COUNT..]).0);
        Form::prepare(rows, &Fp::<L>::repeat(&Field::zero()), &Vec::from_iter(entries));
    }
    rows.truncate(count);
    rows
}

pub struct PowerBasis {
    /// The matrix from the tower's coordinates to these.
    from_tower: Vec<Form<DEGREE>>,
}

impl PowerBasis {
    pub fn shared<L: Lanes>() -> &'static Self {
        static BASIS: OnceLock<PowerBasis> = OnceLock::new();
        BASIS.get_or_init(|| Self { from_tower: rows::<L, _>(&inverse(powers::<L>(0, tower_coordinates))) })
    }

    pub fn coordinates<L: Lanes>(&self, value: &Fp12<L>) -> Vector<L> {
        let mut vector = tower_coordinates(value);
        outlined!(L, {
            let mut inputs = [Input::new(&vector[0]); DEGREE];
            for (input, coordinate) in inputs.iter_mut().zip(&vector).skip(1) {
                *input = Input::new(coordinate);
            }
            for (coordinate, row) in vector.iter_mut().zip(&self.from_tower) {
                *coordinate = row.apply(&inputs, 1).reduce();
            }
        });
        vector
    }

    /// The form that gives any linear function of g^(n + 12) from its values at the twelve powers before.
    pub fn recurrence<L: Lanes>(&self) -> Form<DEGREE> {
        let weights = powers::<L>(DEGREE as i64, |power| self.coordinates(power))[0];
        rows::<L, _>(&weights.map(|weight| [weight])).swap_remove(0)
    }

    /// The leap that multiplies by g^`exponent`.
    pub fn leap<L: Lanes>(&self, exponent: i64) -> Leap {
        let [ahead, behind] = [exponent, -exponent].map(|first| powers::<L>(first, |power| self.coordinates(power)));
        let half: Fp<u64> = from_arkworks(Fq::ONE / Fq::from(2));
        let entry = |row: usize, column: usize| (ahead[column][row] + behind[column][row]).factor().mul(&half);
        let block = |negated: bool| {
            let mirrored = |row, column: usize| {
                let entry = entry(row, DEGREE - 1 - column);
                if negated { -entry } else { entry }
            };
            let column =
                |column| Vec::from_iter((0..HALF).map(|row| (entry(row, column) + mirrored(row, column)).reduce()));
            rows::<L, _>(&Vec::from_iter((0..HALF).map(column)))
        };
        Leap { even: block(false), odd: block(true) }
    }
}

/// Goes from y / G and y to y G, which is y (G + 1 / G) - y / G.
///
/// G + 1 / G lies in Fp6, so it commutes with conjugation, which up to a power of g reverses the coordinates. Its
/// matrix therefore keeps the sums of opposite coordinates apart from their differences, and takes half the products.
pub struct Leap {
    even: Vec<Form<HALF>>,
    odd: Vec<Form<HALF>>,
}

impl Leap {
    /// Turns `other` from y / G into y G.
    pub fn apply<L: Lanes>(&self, y: &Vector<L>, other: &mut Vector<L>) {
        outlined!(L, {
            let mut inputs = [[Input::new(&y[0]); HALF]; 2];
            for k in 0..HALF {
                let opposite = y[DEGREE - 1 - k];
                (inputs[0][k], inputs[1][k]) =
                    (Input::new(&y[k].plus(&opposite)), Input::new(&(y[k] - opposite).factor()));
            }
            for (k, (even, odd)) in self.even.iter().zip(&self.odd).enumerate() {
                let (even, odd) = (even.apply(&inputs[0], 1), odd.apply(&inputs[1], 1));
                other[k] = (even + odd - other[k]).reduce();
                other[DEGREE - 1 - k] = (even - odd - other[DEGREE - 1 - k]).reduce();
            }
        });
    }
}

/// The `coordinates` of twelve powers of g from `first` on.
fn powers<L: Lanes>(first: i64, coordinates: impl Fn(&Fp12<L>) -> Vector<L>) -> Vec<Vector<u64>> {
    let mut powers = vec![[Field::zero(); DEGREE]; DEGREE];
    progression::<L>(&power::<L>(generator(), first), generator(), DEGREE, |at, values| {
        store(&coordinates(values), &mut powers[at..]);
    });
    powers
}

fn store<L: Lanes>(vector: &Vector<L>, targets: &mut [Vector<u64>]) {
    outlined!(L, {
        for (k, coordinate) in vector.iter().enumerate() {
            coordinate.scatter(targets, |target| &mut target[k]);
        }
    });
}

/// Gauss and Jordan's inversion in place. The one matrix that it is used for has no zero among its pivots.
fn inverse(mut matrix: Vec<Vector<u64>>) -> Vec<Vector<u64>> {
    for k in 0..DEGREE {
        let mut pivot = [std::mem::replace(&mut matrix[k][k], Field::one())];
        invert_all(&mut pivot);
        let scaled = matrix[k].map(|entry| entry.mul(&pivot[0]));
        for row in &mut matrix {
            let weight = -std::mem::replace(&mut row[k], Field::zero());
            row.iter_mut().zip(&scaled).for_each(|(entry, by)| *entry = weight.wide(by).reduce_plus(&entry.sum()));
        }
        matrix[k] = scaled;
    }
    matrix
}
