//! Fitted networks against floating point, on rows that the fitting has not seen.

use backprop::fixed::seeded::{Purpose, Stream};
use backprop::predict::{Answer, Curve, Input, Published, Reply, Shape};
use backprop::{Activation, Output};
use blindprop_network::{FitError, FloatLayer, FloatNetwork, RowFormat, fit, fit_to_queries};

pub fn uniform(seed: u64, count: usize, size: f64) -> Vec<f64> {
    let stream = Stream::new(seed, Purpose::Shuffle, 0);
    (0..count).map(|index| (stream.below(index, 1 << 30) as f64 / f64::from(1 << 29) - 1.0) * size).collect()
}

pub fn network(widths: &[usize], activation: Activation, output: Output) -> FloatNetwork {
    let layer = |(pair, index): (&[usize], u64)| FloatLayer {
        weights: uniform(index, pair[0] * pair[1], 4.0 / (pair[0] as f64).sqrt()),
        bias: uniform(100 + index, pair[1], 0.5),
        activation: (index as usize + 2 < widths.len()).then_some(activation),
    };
    FloatNetwork { layers: widths.windows(2).zip(0..).map(layer).collect(), relu_cap: f64::INFINITY, output }
}

fn rows(seed: u64, ranges: &[[f64; 2]]) -> Vec<Vec<f64>> {
    let row =
        |row: &[f64]| row.iter().zip(ranges).map(|(x, [low, high])| low + (high - low) * (x + 1.0) / 2.0).collect();
    uniform(seed, 400 * ranges.len(), 1.0).chunks(ranges.len()).map(row).collect()
}

fn replies(model: &Published, rows: &[Vec<f64>]) -> Vec<Reply> {
    let Input::Values { ranges, bits } = &model.shape().input else { unreachable!() };
    let words = rows.iter().flat_map(|row| row.iter().zip(ranges).map(|(&x, &range)| Input::word(x, range, *bits)));
    model.predict_clear(&words.collect::<Vec<_>>()).unwrap()
}

#[test]
fn every_activation_and_reading_is_fitted_closely() {
    let ranges = vec![[-1.0, 1.0]; 12];
    for activation in [Activation::Relu, Activation::Sigmoid, Activation::Tanh] {
        for (output, outputs) in
            [(Output::Sigmoid, 1), (Output::Softmax, 4), (Output::Sigmoids, 3), (Output::Independent, 3)]
        {
            let network = network(&[12, 10, 6, outputs], activation, output);
            let (model, _) =
                fit(&network, &RowFormat::Values(ranges.clone()), &rows(1, &ranges), Answer::Probabilities).unwrap();
            let (unseen, mut differing) = (rows(2, &ranges), 0);
            for (row, fixed) in unseen.iter().zip(replies(&model, &unseen)) {
                let (Reply::Class { index, probabilities }, Reply::Class { index: right, probabilities: wanted }) =
                    (fixed, network.predict(row))
                else {
                    unreachable!()
                };
                differing += usize::from(index != right);
                assert!(
                    probabilities.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 0.02),
                    "{activation} {output:?}"
                );
            }
            assert!(differing <= 2, "{activation} {output:?}: {differing}");
        }
    }
}

#[test]
fn units_of_any_size_give_the_same_relative_precision() {
    for (unit, output_unit) in [(1e-6, 1e7), (1e6, 1e-7), (1.0, 1.0)] {
        let ranges = vec![[2000.0 * unit, 2002.0 * unit], [-1.0, 1.0], [-1.0, 1.0]];
        let mut network = network(&[3, 8, 1], Activation::Relu, Output::Number);
        let [first, last] = &mut network.layers[..] else { unreachable!() };
        for (weight, bias) in first.weights.iter_mut().zip(&mut first.bias) {
            (*weight, *bias) = (*weight / unit, *bias - *weight * 2001.0);
        }
        last.weights.iter_mut().chain(&mut last.bias).for_each(|weight| *weight *= output_unit);
        let (model, _) = fit(&network, &RowFormat::Values(ranges.clone()), &[], Answer::Class).unwrap();
        let unseen = rows(3, &ranges);
        for (row, fixed) in unseen.iter().zip(replies(&model, &unseen)) {
            let (Reply::Number(fixed), Reply::Number(float)) = (fixed, network.predict(row)) else { unreachable!() };
            assert!((fixed - float).abs() < 0.03 * output_unit, "{fixed} for {float}");
        }
    }
}

#[test]
fn a_model_that_turns_on_tiny_differences_is_refused() {
    let layer = FloatLayer { weights: vec![1e7, -1e7], bias: vec![0.0], activation: None };
    let network = FloatNetwork { layers: vec![layer], relu_cap: f64::INFINITY, output: Output::Sigmoid };
    let pairs = uniform(4, 600, 1.0);
    let calibration: Vec<Vec<f64>> = pairs.chunks(2).map(|pair| vec![pair[0], pair[0] + 1e-7 * pair[1]]).collect();
    let refusal = fit(&network, &RowFormat::Values(vec![[-2.0, 2.0]; 2]), &calibration, Answer::Class).err();
    assert!(matches!(refusal, Some(FitError::Unfaithful { .. })), "{refusal:?}");
}

#[test]
fn agreement_on_saturated_rows_does_not_excuse_imprecise_logits() {
    let layer = FloatLayer { weights: vec![1e6, -0.7e6], bias: vec![0.0], activation: None };
    let network = FloatNetwork { layers: vec![layer], relu_cap: f64::INFINITY, output: Output::Sigmoid };
    let (features, few) = (RowFormat::Values(vec![[-2.0, 2.0]; 2]), [vec![1.0, -1.0]]);
    for calibration in [&few[..0], &few] {
        let refusal = fit(&network, &features, calibration, Answer::Class).err();
        assert!(matches!(refusal, Some(FitError::Uncalibrated { .. })), "{refusal:?}");
    }
    assert!(fit_to_queries(&network, &features, &few, Answer::Class).is_ok());
}

#[test]
fn large_tables_make_batches_smaller() {
    let network = network(&[2, 3, 2], Activation::Sigmoid, Output::Softmax);
    let (model, _) = fit(&network, &RowFormat::Values(vec![[0.0, 1.0]; 2]), &[], Answer::Class).unwrap();
    let mut shape = Shape { units: vec![512, 2], ..model.shape().clone() };
    (shape.formats[0].bound_bits, shape.formats[0].slack) = (Some(12), 0);
    let mut batch = |index_fraction, top| {
        shape.formats[0].curve = shape.formats[0].curve.map(|curve| Curve { index_fraction, top, ..curve });
        shape.batch()
    };
    assert_eq!((batch(5, 8), batch(10, 12)), (Shape::MAX_BATCH, 2));
}

#[test]
fn weights_past_their_bound_and_shapes_past_the_limits_are_refused() {
    let network = network(&[4, 3, 2], Activation::Sigmoid, Output::Softmax);
    let (model, _) = fit(&network, &RowFormat::Values(vec![[0.0, 1.0]; 4]), &[], Answer::Class).unwrap();
    assert_eq!(
        Published::from_bytes(model.shape().clone(), &model.to_bytes()).unwrap().parameters(),
        model.parameters()
    );
    let edits: [fn(&mut Shape); 8] = [
        |shape| shape.formats[0].bound_bits = shape.formats[0].bound_bits.map(|bits| bits - 1),
        |shape| shape.formats[1].bound_bits = Some(63),
        |shape| shape.formats[1].slack = 200,
        |shape| shape.formats[1].bound_bits = None,
        |shape| shape.formats[0].curve = None,
        |shape| shape.formats[0].curve.as_mut().unwrap().index_fraction = 30,
        |shape| shape.units[0] = usize::MAX,
        |shape| shape.output = Output::Sigmoid,
    ];
    for edit in edits {
        let mut shape = model.shape().clone();
        edit(&mut shape);
        assert!(Published::from_bytes(shape, &model.to_bytes()).is_err());
    }
}
