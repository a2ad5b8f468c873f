//! Bounding each row's gradient.
//!
//! A layer's gradient for one row is the outer product of its inputs, with a 1 for the bias, and its error terms. So
//! the row's squared norm is the sum over the layers of `(|inputs|^2 + 1) |errors|^2`, and scaling the errors scales it.
//! Every rounding here errs towards a shorter gradient.

use crate::Result;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{CLIPPED_ERROR, ERROR};
use crate::fixed::{Matrix, Range};

/// The fraction bits of a layer's squared inputs: twice those of the finest activation.
const SQUARED_INPUT: u32 = 12;
/// The fraction bits of the factor that a row's errors are scaled by.
const FACTOR: u32 = 20;

/// So many low bits of each step's start are zeros, which makes comparing with all of them cheaper.
const UNCOMPARED: u32 = 21;

/// For each row of a layer's inputs, the sum of their squares, and 1 for the bias.
pub fn squared_norms(calc: &mut Calculator<'_>, inputs: &Matrix, fraction: u32) -> Result<Matrix> {
    let squares = &calc.square(inputs)?.row_sums() * (1 << (SQUARED_INPUT - 2 * fraction));
    Ok(calc.plus(&squares, 1 << SQUARED_INPUT))
}

/// The same for biases that have no other input than their 1.
pub fn norms_of_biases(calc: &Calculator<'_>, rows: usize) -> Matrix {
    calc.plus(&Matrix::zeros(rows, 1), 1 << SQUARED_INPUT)
}

/// Each layer's errors, divided by `clip_norm` or by the row's norm if that is greater. No row's gradient is then
/// longer than 1. `input_norms` has a column of [`squared_norms`] for each layer.
pub fn clip(calc: &mut Calculator<'_>, input_norms: &Matrix, errors: &[Matrix], clip_norm: f64) -> Result<Vec<Matrix>> {
    let all = Matrix::beside(errors);
    let by_layer = |matrix: &Matrix| {
        let mut end = 0;
        let own = |errors: &Matrix| {
            end += errors.columns();
            matrix.pick_columns(end - errors.columns()..end)
        };
        errors.iter().map(own).collect::<Vec<_>>()
    };
    let copy = all.clone();
    let ([not_negative], scaled) = calc.alongside(
        move |calc| calc.at_least(&copy, [0]),
        |calc| {
            let error_norms: Vec<Matrix> = by_layer(&calc.square(&all)?).iter().map(Matrix::row_sums).collect();
            let norms = calc.multiply(input_norms, &Matrix::beside(&error_norms))?.row_sums();
            let (thresholds, factors) = factors(norms.range(), clip_norm);
            let factors = calc.staircase(&norms, &thresholds, &factors)?;
            calc.multiply(&all, &factors.spread_over(&all))
        },
    )?;
    let bits = ERROR.fraction + FACTOR - CLIPPED_ERROR;
    // Lifting the negative ones makes the shift round towards zero.
    let lifted = &scaled + &(&calc.not(&not_negative) * ((1 << bits) - 1));
    Ok(by_layer(&calc.floor(&lifted, bits)?))
}

/// Steps of the squared norm, and for each one over the greatest norm on it. They are an eighth of an octave of the
/// norm high, and a whole one where rows are rare.
fn factors(squared_norms: Range, clip_norm: f64) -> (Vec<i64>, Vec<i64>) {
    let one = libm::exp2(f64::from(SQUARED_INPUT + 2 * ERROR.fraction));
    let octaves = (0..32).map(|step| f64::from(step) / 8.0).chain((4..).map(f64::from));
    let starts =
        octaves.map(|octave| (one * clip_norm * clip_norm * libm::exp2(2.0 * octave)) as i64 & -1 << UNCOMPARED);
    let thresholds: Vec<i64> = starts.take_while(|&start| start <= squared_norms.max).collect();
    let greatest = squared_norms.max.max((one * clip_norm * clip_norm) as i64);
    // Each end is above every squared norm on its step by far more than floating point can err.
    let factor = |end: i64| libm::floor(f64::from(1 << FACTOR) / libm::sqrt(end as f64 * (1.0 + 1e-12) / one)) as i64;
    let factors = thresholds.iter().copied().chain([greatest]).map(factor).collect();
    (thresholds, factors)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::arithmetic::calculator::Rounding;
    use crate::arithmetic::clear::Clear;
    use crate::fixed::formats::INPUT;

    fn row(limit: i64) -> impl Strategy<Value = Vec<i64>> {
        let sizes = prop_oneof![Just(limit), Just(limit / 8), Just(1)];
        sizes.prop_flat_map(|size| prop::collection::vec(prop_oneof![Just(-size), Just(size), -size..=size], 1..40))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_gradient_is_longer_than_one_and_none_is_cut_much_shorter(
            layers in prop::collection::vec((row(INPUT.range().max), row(ERROR.range().max)), 1..4),
            clip_norm in 1.0..4.0,
        ) {
            let mut ignore = |_| ();
            let mut clear = Clear::new(&[], &mut ignore);
            let calc = &mut Calculator::new(&mut clear, Rounding::Nearest);
            let matrix = |words: &Vec<i64>, range| Matrix::new(1, words.len(), range, words.clone());
            let norms: Vec<_> = layers.iter().map(|(inputs, _)| squared_norms(calc, &matrix(inputs, INPUT.range()), 4).unwrap()).collect();
            let errors: Vec<_> = layers.iter().map(|(_, errors)| matrix(errors, ERROR.range())).collect();
            let clipped = clip(calc, &Matrix::beside(&norms), &errors, clip_norm).unwrap();

            // The gradient itself, entry by entry.
            let squared_length = |errors: &[Matrix]| -> i64 {
                let layer = |((inputs, _), errors): (&(Vec<i64>, _), &Matrix)| -> i64 {
                    inputs.iter().chain(&[16]).flat_map(|input| errors.words().iter().map(move |error| (input * error).pow(2))).sum()
                };
                layers.iter().zip(errors).map(layer).sum()
            };
            prop_assert!(squared_length(&clipped) <= 1 << (2 * (4 + CLIPPED_ERROR)));
            let before = (squared_length(&errors) as f64).sqrt() / f64::from(16 << ERROR.fraction);
            let after = (squared_length(&clipped) as f64).sqrt() / f64::from(16 << CLIPPED_ERROR);
            prop_assert!(before > 16.0 * clip_norm || after > 0.9 * (before / clip_norm).min(1.0) - 0.15, "{before} to {after}");
        }
    }
}
