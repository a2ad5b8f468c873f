//! Sums of small multiples of points: a ciphertext times a plain matrix.
//!
//! Take an output's inputs from the largest weight down, and keep a running sum. The output is the total, over each v
//! from 1 up, of that sum as it stood after the last weight of at least v. So a weight costs one addition, and so does
//! each value that a weight can have (Pippenger, 1976). Large weights are cut into signed digits first.
//!
//! The lanes go across outputs, so they are full however few slots there are.

use std::cmp::Reverse;

use zeroize::Zeroizing;

use super::curve::{Affine, Projective};
use super::field::Field;
use super::fixed_base::signed_digit;
use super::lanes::{Lanes, Packed, each_lane, mask_of, outlined};
use crate::parallel;

/// The running sums for digits of this many bits take under 1 MB, which stays in cache.
const WIDEST_DIGIT: usize = 10;

/// For one output and one position: each input's digit and number, from the largest digit down.
type Order = Zeroizing<Vec<(i32, usize)>>;

/// For each output and each of a vector's `length` points, the sum over the vectors of weight times point.
pub fn combine<L: Lanes, const D: usize>(
    points: &[Affine<u64, D>],
    length: usize,
    weights: &[i64],
    outputs: usize,
) -> Vec<Affine<u64, D>> {
    let inputs = points.len() / length;
    let bits = 2 + weights.iter().fold(1, |all, weight| all | weight.unsigned_abs()).ilog2() as usize;
    let width = (2..=WIDEST_DIGIT).min_by_key(|&width| bits.div_ceil(width) * (inputs + (1 << width))).unwrap_or(2);
    let order = |output: usize, position: usize| {
        let digit = |weight: &i64| signed_digit(&[weight.unsigned_abs()], position, width) * weight.signum() as i32;
        let mut order = Order::new(weights[output..].iter().step_by(outputs).map(digit).zip(0..).collect());
        order.sort_unstable_by_key(|(digit, _)| Reverse(digit.abs()));
        order
    };
    let columns: Vec<Vec<_>> =
        (0..length).map(|slot| points[slot..].iter().step_by(length).copied().collect()).collect();

    let mut combined = vec![Affine::INFINITY; outputs * length];
    parallel::for_each(combined.chunks_mut(L::COUNT * length).enumerate(), |(vector, combined)| {
        let own = vector * L::COUNT..outputs.min((vector + 1) * L::COUNT);
        let of_position = |position| own.clone().map(|output| order(output, position)).collect();
        let orders: Vec<Vec<Order>> = (0..bits.div_ceil(width)).rev().map(of_position).collect();
        let sum = |column: &Vec<_>| {
            let sums = orders.iter().map(|orders| digit_sums::<L, D>(column, orders));
            sums.reduce(|higher, sum| higher.times(1 << width).add(&sum))
        };
        let sums: Vec<_> = parallel::map(columns.iter(), sum).into_iter().flatten().collect();
        let mut by_output: Vec<_> = combined.chunks_mut(length).collect();
        outlined!(L, {
            for (slot, sum) in Projective::normalise(&sums).iter().enumerate() {
                sum.scatter(&mut by_output, |points| &mut points[slot]);
            }
        });
    });
    combined
}

/// In each lane, the sum of the points times the digits of its order. Lanes past the last order repeat it.
fn digit_sums<L: Lanes, const D: usize>(points: &[Affine<u64, D>], orders: &[Order]) -> Projective<L, D> {
    outlined!(L, {
        let term = |lane: usize, step: usize| orders[lane.min(orders.len() - 1)].get(step).copied().unwrap_or((0, 0));
        let size = |(digit, _): (i32, usize)| digit.unsigned_abs() as usize;
        let mut running = Projective::from_affine(&Affine::<L, D>::gather(|_| &Affine::INFINITY));
        let mut by_value = vec![running; (0..L::COUNT).map(|lane| size(term(lane, 0))).max().unwrap_or(0)];
        let mut total = running;
        for step in 0..points.len() {
            let terms = each_lane::<L, _>(|lane| term(lane, step));
            if terms.iter().all(|&(digit, _)| digit == 0) {
                break;
            }
            let mut addend = Affine::<L, D>::gather(|lane| &points[terms[lane].1]);
            addend.y = Field::select(mask_of::<L>(|lane| terms[lane].0 < 0), &-addend.y, &addend.y);
            running
                .assign_lanes(mask_of::<L>(|lane| !points[terms[lane].1].is_infinity()), &running.add_affine(&addend));
            for (lane, &own) in terms.iter().enumerate().take(L::COUNT) {
                for sum in &mut by_value[size(term(lane, step + 1))..size(own)] {
                    sum.assign_lanes(1 << lane, &running);
                }
            }
        }
        for sum in &by_value {
            total = total.add(sum);
        }
        total
    })
}
