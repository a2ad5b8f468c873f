//! Each operation of the secure arithmetic against the clear one.

use backprop::Products;
use backprop::arithmetic::clear::Clear;
use backprop::arithmetic::{Elementwise, Operand, Product, TrainingArithmetic};
use backprop::fixed::{Matrix, Range, Words};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::both;
use crate::link::Link;
use crate::secure::Secure;
use crate::{MemoryHost, Seed, TrustAgentKeys};

/// A matrix, and the cloud's share of it.
#[derive(Clone, Debug)]
struct Secret {
    value: Matrix,
    mask: Vec<i64>,
}

impl Secret {
    fn with(&self, words: Vec<i64>) -> Matrix {
        Matrix::new(self.value.rows(), self.value.columns(), self.value.range(), words)
    }

    fn cloud(&self) -> Matrix {
        self.with(self.mask.clone())
    }

    fn trust_agent(&self) -> Matrix {
        self.with(self.value.words().iter().zip(&self.mask).map(|(value, mask)| value.wrapping_sub(*mask)).collect())
    }
}

fn inside(Range { min, max }: Range) -> impl Strategy<Value = i64> {
    prop_oneof![Just(min), Just(max), Just(0.clamp(min, max)), Just((-1).clamp(min, max)), min..=max, min..=max]
}

fn secret(rows: usize, columns: usize, range: Range) -> impl Strategy<Value = Secret> {
    let mask = prop_oneof![Just(0), Just(-1), Just(i64::MIN), Just(i64::MAX), (0..63u32).prop_map(|bit| 1i64 << bit)];
    let elements = prop::collection::vec((inside(range), prop_oneof![1 => mask, 2 => any::<i64>()]), rows * columns);
    elements.prop_map(move |elements| {
        let (values, mask): (Vec<i64>, _) = elements.into_iter().unzip();
        Secret { value: Matrix::new(rows, columns, range, values), mask }
    })
}

/// Ranges of every width up to `bits`, some of them whole powers of two.
fn range(bits: u32) -> impl Strategy<Value = Range> {
    let span = (0..=bits).prop_flat_map(|bits| prop_oneof![Just((1i64 << bits) - 1), 0..1i64 << bits]);
    span.prop_flat_map(|span| inside(Range::new(-span - 2, 2)).prop_map(move |min| Range::new(min, min + span)))
}

type Operation<P> = fn(&mut dyn TrainingArithmetic, &[Matrix], &P) -> backprop::Result<Vec<Words>>;

fn agrees<P: Sync + std::fmt::Debug>(
    count: usize,
    cases: impl Strategy<Value = (Vec<Secret>, P)>,
    operation: Operation<P>,
) {
    agrees_with(Products::Pairings, count, cases, operation);
}

/// Runs all cases over one connection, so that the parties' turns fall differently from case to case.
fn agrees_with<P: Sync + std::fmt::Debug>(
    products: Products,
    count: usize,
    cases: impl Strategy<Value = (Vec<Secret>, P)>,
    operation: Operation<P>,
) {
    let mut runner = TestRunner::deterministic();
    let cases: Vec<_> = (0..count).map(|_| cases.new_tree(&mut runner).unwrap().current()).collect();
    let run = |arithmetic: &mut dyn TrainingArithmetic, view: fn(&Secret) -> Matrix| -> Vec<Vec<i64>> {
        let case = |(secrets, public): &(Vec<Secret>, P)| {
            let results = operation(arithmetic, &secrets.iter().map(view).collect::<Vec<_>>(), public).unwrap();
            results.iter().flat_map(|words| words.to_vec()).collect()
        };
        cases.iter().map(case).collect()
    };
    let secure = |mut secure: Secure<'_>, view| {
        secure.products = products;
        let shares = run(&mut secure, view);
        secure.party.link.flush().unwrap();
        shares
    };
    let keys = TrustAgentKeys { job: Seed::random(), uploads: Vec::new() };
    let (cloud, trust_agent) = both(
        |mut channel| {
            secure(Secure::cloud(Link::new(&mut channel), &mut MemoryHost::default()).unwrap(), Secret::cloud)
        },
        |mut channel| secure(Secure::trust_agent(Link::new(&mut channel), &keys).unwrap(), Secret::trust_agent),
    );
    let expected = run(&mut Clear::new(&[], &mut |_| ()), |secret| secret.value.clone());
    for (index, expected) in expected.iter().enumerate() {
        let sums: Vec<i64> = cloud[index].iter().zip(&trust_agent[index]).map(|(a, b)| a.wrapping_add(*b)).collect();
        assert!(!expected.is_empty());
        assert_eq!(&sums, expected, "case {index}: {:?}", cases[index]);
    }
}

#[test]
fn multiply() {
    let cases = (range(28), range(30))
        .prop_flat_map(|(narrow, wide)| (vec![secret(3, 7, narrow), secret(3, 7, wide)], Just(())));
    agrees(300, cases, |arithmetic, x, ()| Ok(vec![arithmetic.elementwise().multiply(&x[0], &x[1])?]));
}

#[test]
fn shift() {
    let ranges = prop_oneof![range(59), Just(Range::WIDEST)];
    let cases = ranges.prop_flat_map(|range| (vec![secret(3, 7, range)], 0..=60u32));
    agrees(400, cases, |arithmetic, x, &bits| Ok(vec![arithmetic.elementwise().shift(&x[0], bits)?]));
}

#[test]
fn compare() {
    let cases =
        prop_oneof![range(59), Just(Range::WIDEST)].prop_flat_map(|range| secret(3, 7, range)).prop_flat_map(|x| {
            let near_a_value =
                (prop::sample::select(x.value.words().to_vec()), -2..=2i64).prop_map(|(value, by)| value + by);
            (Just(vec![x]), prop::collection::vec(near_a_value, 1..6))
        });
    agrees(400, cases, |arithmetic, x, thresholds| arithmetic.elementwise().compare(&x[0], thresholds));
}

#[test]
fn compare_with_round_thresholds() {
    let cases = (range(50), 6..30u32).prop_flat_map(|(range, bits)| {
        secret(3, 7, range).prop_flat_map(move |x| {
            let near_a_value = (prop::sample::select(x.value.words().to_vec()), -1..=1i64);
            let rounded = near_a_value.prop_map(move |(value, by)| ((value >> bits) + by) << bits);
            (Just(vec![x]), prop::collection::vec(rounded, 4..8))
        })
    });
    agrees(300, cases, |arithmetic, x, thresholds| arithmetic.elementwise().compare(&x[0], thresholds));
}

#[test]
fn clamp() {
    let values = prop_oneof![range(59), Just(Range::WIDEST)].prop_flat_map(|range| secret(3, 7, range));
    let cases = (values, prop_oneof![Just(0), 0..8u32, 0..=60u32]).prop_flat_map(|(x, bits)| {
        let near_a_value = (prop::sample::select(x.value.words().to_vec()), -2..=2i64);
        let end = near_a_value.prop_map(move |(value, by)| (value >> bits) + by);
        (Just(vec![x]), (Just(bits), [end.clone(), end].prop_map(Range::of), any::<bool>()))
    });
    agrees(600, cases, |arithmetic, x, &(bits, limits, slope)| {
        arithmetic.elementwise().clamp(&x[0], bits, limits, slope)
    });
}

#[test]
fn branches_of_any_lengths_give_what_each_gives_alone() {
    fn squares(arithmetic: &mut dyn Elementwise, x: &Matrix, times: usize) -> backprop::Result<Words> {
        let step = |x: Matrix, _| {
            let square = Matrix::new(3, 7, Range::new(0, 1 << 20), arithmetic.multiply(&x, &x)?);
            let clamped = arithmetic.clamp(&square, 9, x.range(), false)?.remove(0);
            Ok(Matrix::new(3, 7, x.range(), clamped))
        };
        (0..times).try_fold(x.clone(), step).map(|x| x.words().to_vec().into())
    }
    let cases = (vec![secret(3, 7, Range::around_zero(1000))], [0..4usize, 0..4, 0..4]);
    agrees(60, cases, |arithmetic, x, &[first, second, main]| {
        let (arithmetic, mut results) = (arithmetic.elementwise(), Vec::new());
        for times in [first, second] {
            let (x, (give, take)) = (x[0].clone(), std::sync::mpsc::channel());
            arithmetic.start_branch(Box::new(move |own| squares(own, &x, times).map(|x| give.send(x).unwrap())))?;
            results.push(take);
        }
        let own = squares(arithmetic, &x[0], main)?;
        arithmetic.finish_branch().and_then(|()| arithmetic.finish_branch())?;
        Ok(results.iter().map(|take| take.recv().unwrap()).chain([own]).collect())
    });
}

#[test]
fn look_up() {
    let cases = (range(10), range(20)).prop_flat_map(|(indices, entries)| {
        let table = prop::collection::vec(inside(entries), (indices.max - indices.min + 1) as usize);
        (vec![secret(3, 7, indices)], prop::collection::vec(table, 1..4))
    });
    agrees(150, cases, |arithmetic, x, tables| arithmetic.elementwise().look_up(&x[0], tables));
}

#[test]
fn long_matrices_are_sliced() {
    let cases = (vec![secret(1, 110_000, Range::around_zero(1 << 20))], Just(()));
    agrees(1, cases, |arithmetic, x, ()| {
        let mut results = arithmetic.elementwise().compare(&x[0], &[-5, 1 << 19])?;
        let index = Matrix::new(1, 110_000, Range::around_zero(128), arithmetic.elementwise().shift(&x[0], 13)?);
        results.extend(arithmetic.elementwise().look_up(&index, &[(0..257).map(|entry| entry % 3).collect()])?);
        results.push(arithmetic.elementwise().multiply(&x[0], &x[0])?);
        results.extend(arithmetic.elementwise().clamp(&x[0], 7, Range::around_zero(999), true)?);
        Ok(results)
    });
}

/// The same product with its left operand at hand and packed.
fn both_products(arithmetic: &mut dyn TrainingArithmetic, x: &[Matrix], name: &u64) -> backprop::Result<Vec<Words>> {
    arithmetic.pack(&[(name.to_string(), x[0].clone())])?;
    let packed = Operand::Packed { name: name.to_string(), rows: x[0].rows(), range: x[0].range() };
    arithmetic.products(&[
        Product { name: format!("{name}/shared"), left: Operand::Shared(&x[0]), right: &x[1], bound: None },
        Product { name: format!("{name}/packed"), left: packed, right: &x[1], bound: None },
    ])
}

#[test]
fn products() {
    let shapes = prop_oneof![(1..5usize, 1..7usize, 1..4usize), Just((65, 4, 1)), Just((1, 5, 33)), Just((40, 4, 8))];
    let cases = (shapes, range(7), range(7)).prop_flat_map(|((rows, inner, columns), left, right)| {
        (vec![secret(rows, inner, left), secret(inner, columns, right)], any::<u64>())
    });
    agrees(16, cases, both_products);
}

#[test]
fn products_at_their_bounds() {
    let filled = |rows, columns, words: &[i64]| Secret {
        value: Matrix::new(rows, columns, Range::around_zero(128), words.to_vec()),
        mask: vec![i64::MIN; words.len()],
    };
    let operands = vec![filled(2, 4, [[128; 4], [-128; 4]].as_flattened()), filled(4, 1, &[128; 4])];
    for products in [Products::Pairings, Products::Shares] {
        agrees_with(products, 1, Just((operands.clone(), 0)), both_products);
    }
}

#[test]
fn products_from_transfers() {
    let shapes = prop_oneof![4 => (1..9usize, 1..9usize, 1..9usize), 1 => (1..70usize, 1..40usize, 1..70usize)];
    let cases = (shapes, range(26), range(26)).prop_flat_map(|((rows, inner, columns), left, right)| {
        (vec![secret(rows, inner, left), secret(inner, columns, right)], any::<u64>())
    });
    agrees_with(Products::Shares, 150, cases, both_products);
}

#[test]
fn products_from_transfers_in_many_waves() {
    let operands = vec![secret(90, 70, Range::around_zero(64)), secret(70, 60, Range::around_zero(128))];
    agrees_with(Products::Shares, 1, (operands, Just(0)), both_products);
}

/// The result's ring is then narrower than an operand, whose upper bits choose nothing.
#[test]
fn products_from_transfers_under_a_tight_bound() {
    let wide = |rows, columns| {
        secret(rows, columns, Range::around_zero(3)).prop_map(move |x| Secret {
            value: Matrix::new(rows, columns, Range::around_zero(1 << 20), x.value.words().to_vec()),
            ..x
        })
    };
    agrees_with(Products::Shares, 2, (vec![wide(30, 7), wide(7, 20)], Just(())), |arithmetic, x, ()| {
        arithmetic.products(&[Product {
            name: String::new(),
            left: Operand::Shared(&x[0]),
            right: &x[1],
            bound: Some(63),
        }])
    });
}
