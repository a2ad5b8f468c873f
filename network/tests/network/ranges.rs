//! Ranges from calibration rows, against further rows of the same kind.

use backprop::predict::{Entry, Input, Reply};
use backprop::{Activation, Output};
use blindprop_network::{Calibration, FloatLayer, ImportOptions, Imported};

use crate::fit::{network, uniform};

const WIDTH: usize = 384;
const CALIBRATION_ROWS: usize = 1300;
const NEW_ROWS: usize = 500;

/// Rows of standard normal numbers, each put through `shape` with its column.
fn embeddings(shape: fn(usize, f64) -> f64) -> Vec<Vec<f64>> {
    let draws = uniform(7, 2 * WIDTH * (CALIBRATION_ROWS + NEW_ROWS), 1.0);
    let normal = |pair: &[f64]| (-2.0 * pair[0].abs().max(1e-12).ln()).sqrt() * (std::f64::consts::PI * pair[1]).cos();
    let row = |row: &[f64]| row.chunks(2).map(normal).enumerate().map(|(column, x)| shape(column, x)).collect();
    draws.chunks(2 * WIDTH).map(row).collect()
}

/// Scales each column so that the calibration rows just fill 0 to 1.
fn min_max_scaled(mut rows: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    for column in 0..WIDTH {
        let seen = rows[..CALIBRATION_ROWS].iter().map(|row| row[column]);
        let (low, high) = (seen.clone().fold(f64::MAX, f64::min), seen.fold(f64::MIN, f64::max));
        rows.iter_mut().for_each(|row| row[column] = (row[column] - low) / (high - low));
    }
    rows
}

/// A classifier whose logits are centred on these rows, with a standard deviation of about 2.
fn classifier(rows: &[Vec<f64>]) -> Imported {
    let mut network = network(&[WIDTH, 3], Activation::Relu, Output::Softmax);
    let FloatLayer { weights, bias, .. } = &mut network.layers[0];
    let mean = |column: usize| rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64;
    let means: Vec<f64> = (0..WIDTH).map(mean).collect();
    let squares: f64 = rows.iter().flat_map(|row| row.iter().zip(&means).map(|(x, mean)| (x - mean).powi(2))).sum();
    for (at, weight) in weights.iter_mut().enumerate() {
        *weight /= (squares / (rows.len() * WIDTH) as f64).sqrt();
        bias[at % 3] -= *weight * means[at / 3];
    }
    Imported::of_numbers(network)
}

#[test]
fn ordinary_embeddings_pass_and_get_the_same_answers() {
    for (kind, rows) in [
        ("with dead columns", embeddings(|column, x| x * if column % 100 == 0 { 1e-33 } else { 0.05 })),
        ("rectified", embeddings(|column, x| (x - (column % 9) as f64 / 2.0).max(0.0))),
        ("heavy-tailed", embeddings(|_, x| x.exp())),
        ("min-max scaled", min_max_scaled(embeddings(|_, x| x))),
    ] {
        let ((seen, new), mut calibration) = (rows.split_at(CALIBRATION_ROWS), Calibration::default());
        seen.iter().for_each(|row| calibration.add(&row.iter().map(|&x| Entry::Number(x)).collect::<Vec<_>>()));
        let imported = classifier(seen);
        let model = imported.fit(&calibration, ImportOptions::default()).unwrap().model;
        let input @ Input::Values { ranges, .. } = &model.shape().input else { unreachable!() };
        let passes = |row: &Vec<f64>| row.iter().zip(ranges).all(|(x, [low, high])| (low..=high).contains(&x));
        assert!(new.iter().all(passes), "{kind}");

        let words = new.iter().flat_map(|row| row.iter().enumerate().map(|(at, &x)| input.word_at(at, x)));
        let class = |reply: &Reply| if let Reply::Class { index, .. } = reply { *index } else { unreachable!() };
        let replies = model.predict_clear(&words.collect::<Vec<_>>()).unwrap();
        let differs = |(row, reply): &(&Vec<f64>, &Reply)| class(&imported.named.network.predict(row)) != class(reply);
        let differing = new.iter().zip(&replies).filter(differs).count();
        println!("{kind}: {differing} differ, {:?} {:?}", ranges[1], model.shape().formats[0].bound_bits);
        assert!(differing <= NEW_ROWS / 100, "{kind}: {differing}");
    }
}
