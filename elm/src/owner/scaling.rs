//! Fitting the features' scales and the sigmoid's slope to the training rows.

use std::sync::OnceLock;

use table::{Kind, Schema};

use crate::device::features::{Encoder, Feature, INPUT_LIMIT, Transform};

/// Steps in a standard deviation.
const UNIT: f64 = 256.0;
/// The spread of a hidden unit's sum, before the sigmoid. With few units for each input, they do best nearly linear.
const SHARPNESS: [f64; 2] = [1.0, 2.5];
/// The standard deviation of a uniform signed byte.
const WEIGHT_SPREAD: f64 = 73.9;
/// A scale is at least this share of its column's range, so that a nearly constant column is not amplified.
const LEAST_SCALE: f64 = 1.0 / 16.0;

impl Feature {
    fn fit(column: usize, transform: Transform, rows: &[&[f64]]) -> Self {
        let unfitted = Self { column, transform, centre: 0.0, steps: 0.0 };
        let values: Vec<f64> = rows.iter().map(|row| unfitted.read(row)).filter(|value| value.is_finite()).collect();
        let range = values.iter().copied().fold(f64::MIN, f64::max) - values.iter().copied().fold(f64::MAX, f64::min);
        if range <= 0.0 {
            return unfitted;
        }
        let count = values.len() as f64;
        let centre = values.iter().sum::<f64>() / count;
        let deviation = (values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / count).sqrt();
        Self { centre, steps: UNIT / deviation.max(LEAST_SCALE * range), ..unfitted }
    }
}

/// The size that one value in twenty exceeds. A logarithm from any lower would stretch the noise around zero.
fn start_of_tail(column: usize, rows: &[&[f64]]) -> f64 {
    let mut sizes: Vec<f64> = rows.iter().map(|row| row[column].abs()).filter(|size| size.is_finite()).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    sizes.get(sizes.len() * 19 / 20).copied().unwrap_or_default()
}

impl Encoder {
    pub fn fit(schema: &Schema, rows: &[&[f64]], hidden: usize) -> Self {
        let mut features = Vec::new();
        for (column, input) in schema.inputs().iter().enumerate() {
            let transforms = match (&input.kind, input.kind.categories().len() as u16) {
                (&Kind::Number { log_above: Some(knee), .. }, _) => {
                    vec![Transform::Logarithmic { above: start_of_tail(column, rows).max(knee) }]
                }
                (_, 0 | 2) => vec![Transform::Plain],
                (_, categories) => (0..categories).map(Transform::IsCategory).collect(),
            };
            features.extend(transforms.into_iter().map(|transform| Feature::fit(column, transform, rows)));
        }
        let squares = rows.iter().flat_map(|row| features.iter().map(|feature| f64::from(feature.encode(row)).powi(2)));
        let usual_length = (squares.sum::<f64>() / rows.len() as f64).sqrt().max(1.0);
        let bias = ((usual_length / 2.0) as i16).min(INPUT_LIMIT);
        let sharpness = (hidden as f64 / features.len() as f64).sqrt().clamp(SHARPNESS[0], SHARPNESS[1]);
        Self { features, bias, gain: (sharpness / (usual_length * WEIGHT_SPREAD)) as f32, runs: OnceLock::new() }
    }
}
