//! Fixed-point gradients and losses against finite differences of a floating-point loss.

use super::initial::glorot;
use super::layers::{Inputs, Pass, split_parameters, working_parameters};
use super::loss::compare_with_labels;
use crate::arithmetic::calculator::{Calculator, Rounding};
use crate::arithmetic::clear::Clear;
use crate::fixed::formats::{GRADIENT, INPUT, LOSS, TARGET, WEIGHT, to_float};
use crate::fixed::seeded::{Purpose, Stream};
use crate::fixed::{Matrix, Range};
use crate::{Activation, Column, Layout, Loss, Settings};

const ROWS: usize = 256;

fn floats(matrix: &Matrix, fraction: u32) -> Vec<f64> {
    matrix.words().iter().map(|&word| to_float(word, fraction)).collect()
}

/// The summed loss as it is reported, and the one whose gradient is followed.
fn float_loss(layout: &Layout, settings: &Settings, parameters: &[f64], inputs: &[f64], truth: &[f64]) -> (f64, f64) {
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let (mut reported, mut followed) = (0.0, 0.0);
    for (row, truth) in inputs.chunks(layout.feature_count()).zip(truth.chunks(truth.len() / ROWS)) {
        let (mut values, mut rest) = (row.to_vec(), parameters);
        for (layer, (fan_in, fan_out)) in settings.layers(layout).into_iter().enumerate() {
            if layer > 0 {
                values.iter_mut().for_each(|x| {
                    *x = match settings.activation {
                        Activation::Relu => x.clamp(0.0, 8.0),
                        Activation::Sigmoid => sigmoid(*x),
                        Activation::Tanh => x.tanh(),
                    }
                });
            }
            values.push(1.0);
            let weights = rest.split_off(..(fan_in + 1) * fan_out).unwrap();
            values = (0..fan_out).map(|j| (0..=fan_in).map(|i| values[i] * weights[i * fan_out + j]).sum()).collect();
        }
        let pairs = values.iter().zip(&truth[truth.len() - values.len()..]);
        let loss: f64 = match (layout.classes(), settings.loss) {
            (0, _) => pairs.map(|(z, y)| (z - y).powi(2)).sum(),
            (_, Loss::SquaredError) => pairs.map(|(z, y)| (sigmoid(*z) - y).powi(2)).sum(),
            (2, _) => pairs.map(|(z, y)| z.exp().ln_1p() - y * z).sum(),
            _ => values.iter().map(|z| z.exp()).sum::<f64>().ln() - pairs.map(|(z, y)| z * y).sum::<f64>(),
        };
        reported += loss;
        followed += match (layout.classes(), settings.loss) {
            (0, _) if loss > 1.0 => loss.sqrt() - 0.5,
            (0, _) | (_, Loss::SquaredError) => loss / 2.0,
            _ => loss,
        };
    }
    (reported, followed)
}

fn check(label: Column, activation: Activation, loss: Loss) {
    let layout = Layout::new(vec![Column::Number; 5], label);
    let settings = Settings { hidden: vec![6, 4], activation, loss, ..Settings::default() };
    let (sizes, stream) = (settings.layers(&layout), Stream::new(1, Purpose::Dither, 0));
    let inputs = Matrix::from_fn(ROWS, 5, INPUT.range(), |row, column| stream.below(row * 5 + column, 65) - 32);
    let (truth, truth_fraction) = match layout.classes() {
        0 => (Matrix::from_fn(ROWS, 1, TARGET.range(), |row, _| 5 * inputs.at(row, 0) + 40), TARGET.fraction),
        classes => {
            let class = |row| (inputs.at(row, 0) / 8).clamp(0, classes as i64 - 1) as usize;
            (Matrix::from_fn(ROWS, classes, Range::BIT, |row, column| i64::from(class(row) == column)), 0)
        }
    };

    let mut ignore = |_| ();
    let mut clear = Clear::new(&[], &mut ignore);
    let packed = Inputs { block: 0, rows: ROWS };
    packed.pack(&mut clear, inputs.clone(), true).unwrap();
    let calc = &mut Calculator::new(&mut clear, Rounding::Dithered(stream));
    let parameters = working_parameters(calc, &glorot(&sizes, 7, 1.0)).unwrap();
    // Sigmoids at their initial weights barely tell rows apart, and one table entry's rounding would dominate.
    let parameters = (&parameters * if activation == Activation::Sigmoid { 2 } else { 1 }).within(WEIGHT.range());
    let mut pass = Pass::new("test".into(), activation, packed, split_parameters(&parameters, &sizes));
    let sums = pass.forward(calc).unwrap();
    let comparison = compare_with_labels(calc, &layout, loss, &sums, &truth).unwrap();
    let fixed_loss = floats(&(comparison.marks)(calc).unwrap().losses.sum(), LOSS)[0];
    let fixed = floats(&pass.backward(calc, comparison.errors).unwrap(), GRADIENT);

    let (inputs, truth) = (floats(&inputs, INPUT.fraction), floats(&truth, truth_fraction));
    let nudged = |index: usize, by: f64| {
        let mut parameters = floats(&parameters, WEIGHT.fraction);
        parameters[index] += by;
        float_loss(&layout, &settings, &parameters, &inputs, &truth)
    };
    let float: Vec<f64> = (0..fixed.len()).map(|i| (nudged(i, 1e-6).1 - nudged(i, -1e-6).1) / 2e-6).collect();

    let case = format!("{label:?}, {activation}, {loss}");
    assert!((fixed_loss / nudged(0, 0.0).0 - 1.0).abs() < 0.02, "{case}: loss {fixed_loss}");
    let mut start = 0;
    for (layer, (fan_in, fan_out)) in sizes.into_iter().enumerate() {
        let own = start..start + (fan_in + 1) * fan_out;
        let size = own.clone().map(|i| float[i].powi(2)).sum::<f64>().sqrt();
        let miss = own.clone().map(|i| (float[i] - fixed[i]).powi(2)).sum::<f64>().sqrt();
        // Rounding each error term to 2^-7 adds noise of about 0.05 to each of these sums of 256 rows.
        // A pre-activation within 2^-4 of ReLU's corner may be given either slope.
        let tolerance = if activation == Activation::Relu { 0.2 } else { 0.04 };
        assert!(miss < tolerance * size + 0.06 * (own.len() as f64).sqrt(), "{case}, layer {layer}: {miss} of {size}");
        start = own.end;
    }
}

#[test]
fn gradients_and_losses_match_floating_point() {
    for activation in [Activation::Relu, Activation::Sigmoid, Activation::Tanh] {
        check(Column::Number, activation, Loss::SquaredError);
        for loss in [Loss::CrossEntropy, Loss::SquaredError] {
            check(Column::Category { count: 2 }, activation, loss);
            check(Column::Category { count: 3 }, activation, loss);
        }
    }
}
