//! The cloud's arithmetic and messages.

use blindprop_elm::Window;
use blindprop_elm::wire::{Answer, Claim};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

/// One weight, straight from the matrix's definition.
fn weight(row: usize, column: usize) -> i8 {
    let mut bytes = vec![0; row + 1];
    let mut hasher = blake3::Hasher::new_keyed(b"blindprop shared ELM matrix, v1.");
    hasher.update(&(column as u64).to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes[row] as i8
}

fn ask(window: Window, values: usize) -> Result<Answer> {
    Query::from_bytes(&Query { window, gain: None, values: vec![1; values] }.to_bytes())?.answer(Matrix::default())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn products_match_the_definition(
        (row, column, inputs, units) in (0..500usize, 0..9_990usize, 1..100usize, 1..4usize),
        words in vec(prop_oneof![any::<u32>(), Just(0x8000), Just(0x7fff_8000), Just(u32::MAX)], 200),
    ) {
        let query = Query { window: Window { row, column, inputs, units }, gain: None, values: words[..2 * inputs].into() };
        let sum = |values: &[u32], unit| {
            (row..).zip(values).map(|(at, &x)| i64::from(x) * i64::from(weight(at, column + unit))).sum::<i64>() as u32
        };
        let expected: Vec<u32> = query.values.chunks(inputs).flat_map(|x| (0..units).map(move |unit| sum(x, unit))).collect();
        prop_assert_eq!(query.answer(Matrix::default()).unwrap().0, expected);
    }
}

#[test]
fn windows_outside_the_matrix_and_wrong_widths_are_refused() {
    let corner = Window { row: 9_997, column: 9_995, inputs: 3, units: 5 };
    assert_eq!(ask(corner, 6).unwrap().0.len(), 10);
    for outside in [
        Window { row: 9_998, ..corner },
        Window { units: 6, ..corner },
        Window { column: usize::MAX, ..corner },
        Window { inputs: usize::MAX, ..corner },
    ] {
        assert_refused(ask(outside, 3), "outside the 10000 by 10000 matrix");
    }
    assert_refused(ask(Window { inputs: 0, ..corner }, 3), "at least one input");
    assert_refused(ask(corner, 4), "4 values are not whole rows of width 3");
    assert_refused(ask(corner, 0), "not whole rows");
    assert_refused(ask(corner, 3 * 257), "256 rows");
}

#[test]
fn the_sigmoid_is_as_exact_as_its_type() {
    let window = Window { row: 0, column: 0, inputs: 1, units: 2_000 };
    for (value, gain) in [(1, 1e-3), (3, 0.01), (7, 0.1), (1 << 20, 1.0), (1, 3e38)] {
        let outputs = Query { window, gain: Some(gain), values: vec![value] }.answer(Matrix::default()).unwrap().0;
        for (unit, output) in outputs.into_iter().enumerate() {
            let exact = 1.0 / (1.0 + (-f64::from(gain) * f64::from(value) * f64::from(weight(0, unit))).exp());
            assert!((f64::from(f32::from_bits(output)) - exact).abs() < 2e-7, "{value} at the slope {gain}");
        }
    }
}

#[test]
fn messages_keep_their_bytes() {
    let query = Query { window: Window { row: 1, column: 300, inputs: 1, units: 2 }, gain: None, values: vec![258] };
    let bytes = query.to_bytes();
    assert_eq!(bytes, [1, 1, 172, 2, 1, 2, 0, 2, 1, 0, 0]);
    assert_eq!(Answer(vec![u32::MAX]).to_bytes(), [1, 255, 255, 255, 255]);
    assert_eq!(head(&Claim { below: 5, count: 2 }), [1, 5, 2]);
    for end in 0..bytes.len() {
        assert!(Query::from_bytes(&bytes[..end]).and_then(|query| query.answer(Matrix::default())).is_err());
    }
    assert_refused(Query::from_bytes(&[&[2], &bytes[1..]].concat()), "another version");
}
