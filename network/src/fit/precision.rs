//! Rounding one layer: how to spend a bound on the bits of its inputs and the bits of its weights.
//!
//! A product's worst case is the sum of its weights' sizes times its largest input, so each bit given to the inputs is
//! taken from the weights. The split with the least rounding noise is chosen.

use backprop::predict::{BIAS_BITS, LayerFormat};

use super::feedback::Feedback;
use crate::FloatLayer;

/// One input of a layer, as the rows at hand have it.
#[derive(Clone, Copy)]
pub struct Spread {
    /// The least and greatest value that it can be given.
    pub range: [f64; 2],
    pub mean: f64,
    pub variance: f64,
}

/// A layer in fixed point, for inputs that are counted from the middle of their ranges.
pub struct Rounded {
    /// Each input's range has 2^bits steps.
    pub bits: u32,
    /// The fraction bits of the sums.
    pub fraction: i32,
    pub bound_bits: u32,
    pub slack: u8,
    /// The weights, then the biases.
    pub words: Vec<i64>,
}

impl Spread {
    fn width(self) -> f64 {
        self.range[1] - self.range[0]
    }

    fn middle(self) -> f64 {
        self.range[0].midpoint(self.range[1])
    }
}

/// The mean and variance of each column.
pub fn spreads(rows: &[Vec<f64>], ranges: impl Iterator<Item = [f64; 2]>) -> Vec<Spread> {
    let spread = |(column, range): (usize, [f64; 2])| {
        let values = || rows.iter().map(move |row| row[column].clamp(range[0], range[1]));
        let mean = values().sum::<f64>() / rows.len() as f64;
        Spread { range, mean, variance: values().map(|value| (value - mean).powi(2)).sum::<f64>() / rows.len() as f64 }
    };
    ranges.enumerate().map(spread).collect()
}

/// How a layer's inputs move together on `rows`. Without any, they are taken to be independent.
pub fn feedback(rows: &[&Vec<f64>], inputs: &[Spread]) -> Feedback {
    if rows.is_empty() {
        return Feedback::none(inputs.iter().map(|input| input.variance / input.width().powi(2)));
    }
    let deviations = |(column, input): (usize, &Spread)| -> Vec<f64> {
        rows.iter()
            .map(|row| (row[column].clamp(input.range[0], input.range[1]) - input.mean) / input.width())
            .collect()
    };
    Feedback::new(&Vec::from_iter(inputs.iter().enumerate().map(deviations)))
}

/// For each unit, the sum of its weights' sizes, each times a factor for its input.
fn weighted_sizes(layer: &FloatLayer, factors: impl Iterator<Item = f64>) -> Vec<f64> {
    let sizes = FloatLayer { weights: layer.weights.iter().map(|w| w.abs()).collect(), ..layer.clone() };
    FloatLayer { bias: vec![0.0; layer.bias.len()], ..sizes }.sums(&factors.collect::<Vec<_>>())
}

fn greatest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

/// The greatest sum that any inputs in these ranges give, or 0.
pub fn greatest_sum(layer: &FloatLayer, inputs: &[Spread]) -> f64 {
    let middles = layer.sums(&inputs.iter().map(|input| input.middle()).collect::<Vec<_>>());
    let reach = weighted_sizes(layer, inputs.iter().map(|input| input.width() / 2.0));
    greatest(middles.iter().zip(reach).map(|(middle, reach)| middle + reach))
}

/// For each unit, the size that its bound must cover: that of its products, or that of its bias.
fn unit_sizes(layer: &FloatLayer, inputs: &[Spread]) -> Vec<f64> {
    let reaches = weighted_sizes(layer, inputs.iter().map(|input| input.width() / 2.0));
    let middles = layer.sums(&inputs.iter().map(|input| input.middle()).collect::<Vec<_>>());
    let size = |(reach, middle): (f64, f64)| reach.max(libm::ldexp(middle.abs(), -(BIAS_BITS as i32)));
    reaches.into_iter().zip(middles).map(size).collect()
}

/// Doubles each unit until it is about as large as the largest, and says how often. Outputs in unlike units, such as
/// a price and a rate, then keep the same share of their digits.
pub fn balanced(layer: &FloatLayer, inputs: &[Spread]) -> (FloatLayer, Vec<u8>) {
    let (sizes, mut layer) = (unit_sizes(layer, inputs), layer.clone());
    let largest = greatest(sizes.iter().copied());
    let doublings: Vec<u8> = sizes.iter().map(|size| libm::log2(largest / size) as u8).collect();
    for (value, &bits) in layer.weights.iter_mut().chain(&mut layer.bias).zip(doublings.iter().cycle()) {
        *value = libm::ldexp(*value, bits.into());
    }
    (layer, doublings)
}

/// Rounds a layer so that no product exceeds `2^bound_bits`, with one of `bits` for its inputs.
pub fn round(
    layer: &FloatLayer,
    (inputs, feedback): (&[Spread], &Feedback),
    bits: std::ops::RangeInclusive<u32>,
    bound_bits: u32,
    finest: i32,
) -> Option<Rounded> {
    let size = greatest(unit_sizes(layer, inputs));
    let fraction = (libm::floor(f64::from(bound_bits) - libm::log2(size)) as i32).min(finest);

    // Both in twelfths of a square: from rounding inputs to one step a range, and weights for such inputs.
    let of_weights = |(row, input): (&[f64], &Spread)| row.iter().map(|w| (w * input.width()).powi(2)).sum::<f64>();
    let input_noise = layer.rows().zip(inputs).map(of_weights).sum::<f64>() / layer.bias.len() as f64;
    let variance = feedback.variance;
    let noise =
        |bits: u32| libm::ldexp(input_noise, -2 * bits as i32) + libm::ldexp(variance, 2 * (bits as i32 - fraction));
    let bits = bits.min_by(|&a, &b| noise(a).total_cmp(&noise(b)))?;
    // Rounding can push the sum of sizes past the bound.
    (fraction - 2..=fraction)
        .rev()
        .map(|fraction| round_to(layer, (inputs, feedback), bits, fraction))
        .find(|rounded| rounded.bound_bits <= bound_bits)
}

fn round_to(layer: &FloatLayer, (inputs, feedback): (&[Spread], &Feedback), bits: u32, fraction: i32) -> Rounded {
    let (units, steps, one) = (layer.bias.len(), f64::from(1 << bits), libm::ldexp(1.0, fraction));
    // The biases take up the weights' rounding errors at the mean row.
    let mut biases: Vec<f64> = layer.sums(&inputs.iter().map(|input| input.mean).collect::<Vec<_>>());
    biases.iter_mut().for_each(|bias| *bias *= one);
    let (mut words, mut sizes) = (Vec::with_capacity(layer.weights.len() + units), vec![0.0; units]);
    let exact = layer.rows().zip(inputs).flat_map(|(row, input)| row.iter().map(|w| w * (input.width() / steps) * one));
    for (row, input) in feedback.round(&Vec::from_iter(exact)).chunks(units).zip(inputs) {
        let step = input.width() / steps;
        for (unit, &word) in row.iter().enumerate() {
            biases[unit] -= word * (input.mean - input.middle()) / step;
            sizes[unit] += word.abs() * steps / 2.0;
            words.push(word as i64);
        }
    }
    let biases = biases.into_iter().map(libm::round);
    let product = greatest(sizes);
    let size = product.max(libm::ldexp(greatest(biases.clone().map(f64::abs)), -(BIAS_BITS as i32)));
    words.extend(biases.map(|bias| bias as i64));
    let bound_bits = libm::ceil(libm::log2(size.max(2.0))) as u32;
    let slack = (16.0 - libm::ldexp(16.0 * product, -(bound_bits as i32))) as u8;
    Rounded { bits, fraction, bound_bits, slack: slack.min(LayerFormat::MAX_SLACK), words }
}
