//! The search for the smallest bounds at which a network is still faithful.
//!
//! An opening takes time in proportion to the square root of its bound. So bounds are raised one bit at a time, each
//! time running the real program in the clear, until the network's outputs are close to the original's.

use backprop::fixed::seeded::{Purpose, Stream};
use backprop::predict::{
    Answer, Curve, LayerFormat, MAX_BOUND_BITS, MAX_TABLE_BITS, MAX_VALUE_BITS, Published, Reply, Shape, first_greatest,
};
use backprop::{Activation, Output};
use serde::Serialize;

use super::feedback::Feedback;
use super::precision::{Spread, balanced, feedback, greatest_sum, round, spreads};
use crate::{FloatLayer, FloatNetwork, RowFormat};

/// A network is refused unless this share of the rows agree with floating point.
pub const MIN_AGREEMENT: f64 = 0.995;
/// The agreement that is aimed for.
const GOOD_AGREEMENT: f64 = 0.999;
/// The root mean square error that is aimed for in logits: absolute, and as a share of the likeliest class's lead.
const GOOD_LOGITS: (f64, f64) = (0.02, 0.005);
/// The same for a regression, in standard deviations.
const GOOD_NUMBERS: f64 = 0.002;
/// A row agrees if it has the same class and its probabilities are this close, or if its number is as close in
/// standard deviations.
const TOLERANCE: f64 = 0.05;
/// Random rows, or a few real ones, can all lie far from where the class changes, and agree whatever the error. So
/// their logits must be this close too, root mean square: at its steepest a probability then moves by the tolerance.
const MAX_LOGIT_ERROR: f64 = 4.0 * TOLERANCE;
/// Past this bound an opening is so slow that being faithful is enough.
const SLOW_BOUND_BITS: u32 = 24;
/// Fewer rows than this are joined by random ones.
const MIN_ROWS: usize = 256;
/// This many real rows give a regression's standard deviation. Random rows would overstate it.
const MIN_DEVIATION_ROWS: usize = 16;
/// A ReLU is capped at this many times its greatest output on the rows, unless no input can take it that far.
const RELU_HEADROOM: f64 = 4.0;

/// Why a network could not be fitted.
#[derive(Debug, thiserror::Error)]
pub enum FitError {
    /// No precision that an opening can reach is close enough to floating point.
    #[error(
        "in fixed point this model agrees with floating point on at most {:.1}% of the rows, and {}% is needed; {}",
        100.0 * agreement,
        100.0 * MIN_AGREEMENT,
        if *calibrated { "train it with weight decay or on standardised inputs" } else { "give calibration rows" }
    )]
    Unfaithful {
        /// The best share of agreeing rows that was reached.
        agreement: f64,
        /// Whether those were real rows.
        calibrated: bool,
    },
    /// A classifier's logits are imprecise in fixed point, and too few real rows show whether that matters.
    #[error("in fixed point this model's logits are imprecise; give {rows} or more calibration rows")]
    Uncalibrated {
        /// How many are enough.
        rows: usize,
    },
    /// The network or its rows are malformed or past the limits.
    #[error(transparent)]
    Invalid(#[from] backprop::Error),
}

type Result<T> = std::result::Result<T, FitError>;

/// How close a fitted network is to the original.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Faithfulness {
    /// The rows that it was measured on.
    pub rows: usize,
    /// Whether those were calibration rows. Otherwise they were drawn evenly from the inputs' ranges.
    pub calibrated: bool,
    /// The share of them that agree.
    pub agreement: f64,
    /// The largest difference in a probability, or in a regression's number.
    pub largest_error: f64,
}

/// A network with what it does on some rows.
struct Fitting<'a> {
    network: &'a FloatNetwork,
    features: &'a RowFormat,
    answer: Answer,
    rows: Vec<Vec<f64>>,
    /// For each layer, its inputs on the rows.
    inputs: Vec<Vec<Spread>>,
    feedback: Vec<Feedback>,
    outputs: Vec<Vec<f64>>,
}

/// Fits a network for publishing. Each calibration row has a number or a code for each of the features' columns.
pub fn fit(
    network: &FloatNetwork,
    features: &RowFormat,
    calibration: &[Vec<f64>],
    answer: Answer,
) -> Result<(Published, Faithfulness)> {
    let is_guessing = calibration.len() < MIN_ROWS && network.output != Output::Number;
    search(network, features, calibration, answer, if is_guessing { MAX_LOGIT_ERROR } else { f64::INFINITY })
}

/// Like [`fit`], for a network that will be asked about no rows but these. Agreeing on them is then enough.
pub fn fit_to_queries(
    network: &FloatNetwork,
    features: &RowFormat,
    queries: &[Vec<f64>],
    answer: Answer,
) -> Result<(Published, Faithfulness)> {
    search(network, features, queries, answer, f64::INFINITY)
}

fn search(
    network: &FloatNetwork,
    features: &RowFormat,
    calibration: &[Vec<f64>],
    answer: Answer,
    max_error: f64,
) -> Result<(Published, Faithfulness)> {
    network.check()?;
    let width = features.row_ranges().len();
    if features.ranges().len() != network.inputs() || calibration.iter().any(|row| row.len() != width) {
        return Err(backprop::Error::Malformed("calibration: its rows are not as wide as the model's").into());
    }
    features.fixed(8).0.check()?;
    let fitting = Fitting::new(network, features, calibration, answer);
    let (mut best, mut closest) = (None, 0.0);
    for level in 12..=MAX_BOUND_BITS {
        let Some(published) = fitting.round(level)? else { continue };
        let (faithfulness, error, is_good) = fitting.measure(&published, calibration.len())?;
        closest = faithfulness.agreement.max(closest);
        if faithfulness.agreement >= MIN_AGREEMENT && error <= max_error {
            best = Some((published, faithfulness));
        }
        if best.is_some() && (is_good || level >= SLOW_BOUND_BITS) {
            break;
        }
    }
    best.ok_or(if closest >= MIN_AGREEMENT {
        FitError::Uncalibrated { rows: MIN_ROWS }
    } else {
        FitError::Unfaithful { agreement: closest, calibrated: !calibration.is_empty() }
    })
}

impl<'a> Fitting<'a> {
    fn new(network: &'a FloatNetwork, features: &'a RowFormat, calibration: &[Vec<f64>], answer: Answer) -> Self {
        let wanted = if calibration.is_empty() { 4 * MIN_ROWS } else { MIN_ROWS };
        let random =
            (calibration.len()..wanted).map(|row| features.random_row(Stream::new(0, Purpose::Weights, row as u64)));
        let rows: Vec<Vec<f64>> = calibration.iter().cloned().chain(random).collect();
        let mut values: Vec<Vec<f64>> = rows.iter().map(|row| features.of(row)).collect();
        let mut inputs = vec![spreads(&values, features.ranges().into_iter())];
        // Only every other row shapes the rounding, so that the measured error is also that of rows which did not.
        let (shaping, mut fed_back) = (if calibration.len() < MIN_ROWS { 0 } else { rows.len() }, Vec::new());
        for layer in &network.layers {
            fed_back.push(feedback(&Vec::from_iter(values[..shaping].iter().step_by(2)), &inputs[inputs.len() - 1]));
            values = values.iter().map(|row| network.pass(layer, row)).collect();
            let range = match layer.activation {
                None => break,
                Some(Activation::Sigmoid) => [0.0, 1.0],
                Some(Activation::Tanh) => [-1.0, 1.0],
                Some(Activation::Relu) if network.relu_cap.is_finite() => [0.0, network.relu_cap],
                Some(Activation::Relu) => {
                    // Random rows say nothing of real ones, so without calibration only the worst case is safe.
                    let seen = values.iter().flatten().copied().fold(0.0, f64::max);
                    let likely = if calibration.is_empty() { f64::INFINITY } else { RELU_HEADROOM * seen };
                    let cap = greatest_sum(layer, &inputs[inputs.len() - 1]).min(likely).max(1e-20);
                    [0.0, libm::exp2(libm::ceil(libm::log2(cap)))]
                }
            };
            inputs.push(spreads(&values, std::iter::repeat_n(range, layer.bias.len())));
        }
        Self { network, features, answer, rows, inputs, feedback: fed_back, outputs: values }
    }

    /// The network with a bound of `2^level` on its widest layer. Narrower layers are cheap, so they get more.
    fn round(&self, level: u32) -> Result<Option<Published>> {
        let (units, output) = (self.network.units(), self.network.output);
        let widest = units.iter().copied().max().unwrap_or(1);
        let (mut input, mut parameters, mut formats) = (None, Vec::new(), Vec::<LayerFormat>::new());
        let mut before: Option<(Activation, i32)> = None;
        let mut finer = Vec::new();
        for ((layer, inputs), feedback) in self.network.layers.iter().zip(&self.inputs).zip(&self.feedback) {
            let (mut layer, balanced_layer) = (layer, balanced_outputs(layer, inputs, output));
            if let Some((balanced, doublings)) = &balanced_layer {
                (layer, finer) = (balanced, doublings.clone());
            }
            let cap_bits = libm::round(libm::log2(inputs[0].range[1].abs())) as i32;
            let finest_input = match before {
                None => MAX_VALUE_BITS as i32,
                Some((Activation::Relu, fraction)) => (fraction + cap_bits).min(MAX_VALUE_BITS as i32),
                Some((_, fraction)) => (fraction + 3).min((level as i32 / 2 - 2).clamp(8, MAX_TABLE_BITS as i32)),
            };
            // The last, narrow layer's rounding makes most of the error in the outputs.
            let bound_bits = (level + (widest / layer.bias.len()).ilog2()).min(level.max(SLOW_BOUND_BITS + 2));
            let is_free =
                layer.activation == Some(Activation::Relu) || (layer.activation, output) == (None, Output::Number);
            let finest = match layer.activation {
                Some(Activation::Relu) => 40 - libm::log2(self.inputs[formats.len() + 1][0].range[1]) as i32,
                _ if is_free => 100,
                _ => 40,
            };
            let coarsest = if before.is_none() { self.features.fewest_bits() } else { 3 };
            let rounded = round(layer, (inputs, feedback), coarsest..=finest_input.max(0) as u32, bound_bits, finest);
            let Some(rounded) = rounded.filter(|rounded| rounded.fraction >= if is_free { -100 } else { 0 }) else {
                return Ok(None);
            };
            match before.zip(formats.last_mut()) {
                Some(((activation, fraction), format)) => {
                    format.curve = Some(curve(activation, fraction, cap_bits, rounded.bits))
                }
                None => {
                    let (public, scaling) = self.features.fixed(rounded.bits);
                    (input, parameters) = (Some(public), scaling);
                }
            }
            before = Some((layer.activation.unwrap_or_default(), rounded.fraction));
            let (bound_bits, slack) = (Some(rounded.bound_bits), rounded.slack);
            formats.push(LayerFormat { bias_shift: 0, bound_bits, slack, curve: None });
            parameters.extend(rounded.words);
        }
        let Some((input, (_, fraction))) = input.zip(before) else { return Ok(None) };
        let shape = Shape { input, units, formats, fraction, finer, output, answer: self.answer };
        Ok(Some(Published::new(shape, parameters.into())?))
    }

    /// How faithful a rounding is on the calibration rows, its root mean square error on all rows, and whether it is as
    /// good as is aimed for.
    fn measure(&self, published: &Published, calibration_rows: usize) -> Result<(Faithfulness, f64, bool)> {
        let (shape, output) = (published.shape(), self.network.output);
        let word = |(place, &value): (usize, &f64)| shape.input.word_at(place, value);
        let words: Vec<i64> = self.rows.iter().flat_map(|row| row.iter().enumerate().map(word)).collect();
        let sums = published.outputs_clear(&words)?;

        let judged = if calibration_rows > 0 { calibration_rows } else { self.rows.len() };
        let (mut squares, mut agreeing, mut largest_error) = (0.0, 0, 0.0);
        let units = self.units_of_error(if calibration_rows >= MIN_DEVIATION_ROWS { judged } else { self.rows.len() });
        for (row, (fixed, float)) in sums.chunks(shape.outputs()).zip(&self.outputs).enumerate() {
            let gaps = || fixed.iter().zip(float).map(|(a, b)| (a - b).abs());
            let errors = || gaps().zip(&units).map(|(gap, unit)| gap / unit);
            let (agrees, error) = match (output.reply(fixed), output.reply(float)) {
                (Reply::Class { index, probabilities }, Reply::Class { index: right, probabilities: wanted }) => {
                    let error = probabilities.iter().zip(wanted).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
                    (index == right && (error <= TOLERANCE || self.answer == Answer::Class), error)
                }
                _ => (errors().all(|error| error <= TOLERANCE), gaps().fold(0.0, f64::max)),
            };
            squares += errors().map(|error| error.powi(2)).sum::<f64>();
            if row < judged {
                (agreeing, largest_error) = (agreeing + usize::from(agrees), error.max(largest_error));
            }
        }
        let (agreement, error) = (agreeing as f64 / judged as f64, libm::sqrt(squares / sums.len() as f64));
        let is_close = error
            <= if output == Output::Number { GOOD_NUMBERS } else { GOOD_LOGITS.0.min(GOOD_LOGITS.1 * self.lead()) };
        let faithfulness = Faithfulness { rows: judged, calibrated: calibration_rows > 0, agreement, largest_error };
        Ok((faithfulness, error, is_close && agreement >= GOOD_AGREEMENT))
    }

    /// For each output, 1 if it is a logit, and otherwise its standard deviation on the first `rows`.
    fn units_of_error(&self, rows: usize) -> Vec<f64> {
        let unit = |Spread { mean, variance, .. }| match self.network.output {
            Output::Number => libm::sqrt(variance).max(1e-6 * mean.abs()).max(f64::MIN_POSITIVE),
            _ => 1.0,
        };
        let everything = std::iter::repeat_n([f64::MIN, f64::MAX], self.outputs[0].len());
        spreads(&self.outputs[..rows], everything).into_iter().map(unit).collect()
    }

    /// The median lead of a classifier's likeliest class.
    fn lead(&self) -> f64 {
        let lead = |outputs: &Vec<f64>| {
            let mut others = outputs.clone();
            let best = others.swap_remove(first_greatest(outputs));
            (best - others.into_iter().reduce(f64::max).unwrap_or(0.0)).abs()
        };
        let mut leads: Vec<f64> = self.outputs.iter().map(lead).collect();
        leads.sort_by(f64::total_cmp);
        leads[leads.len() / 2]
    }
}

/// The last layer of a regression with several outputs, [`balanced`].
fn balanced_outputs(layer: &FloatLayer, inputs: &[Spread], output: Output) -> Option<(FloatLayer, Vec<u8>)> {
    (layer.activation.is_none() && output == Output::Number && layer.bias.len() > 1).then(|| balanced(layer, inputs))
}

/// The activation from sums with these fraction bits to outputs whose range has `2^bits` steps.
fn curve(activation: Activation, fraction: i32, cap_bits: i32, bits: u32) -> Curve {
    // An index has one bit more than an output, since the curves are flat over most of their tables.
    let (top, index_fraction) = match activation {
        Activation::Relu => (bits, 0),
        Activation::Sigmoid => (bits, bits - 3),
        Activation::Tanh => (bits - 1, (bits - 2).min(fraction as u32)),
    };
    let kept = if activation == Activation::Relu { bits as i32 - cap_bits } else { index_fraction as i32 };
    Curve { activation, shift: (fraction - kept) as u32, index_fraction, top, centred: true }
}
