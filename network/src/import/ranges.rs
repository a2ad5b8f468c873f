//! The public range of each input. Every client sees these, so they are wide and round, and show no single value.

use super::Imported;

/// Without calibration, inputs are taken to be standardised once the graph has scaled them, and at most this large.
const STANDARDISED: f64 = 8.0;

fn power_of_two_from(size: f64) -> f64 {
    size.log2().ceil().exp2()
}

/// Room for a further span on each side.
fn widened([low, high]: [f64; 2]) -> [f64; 2] {
    let span = if high > low { high - low } else { high.abs().max(1.0) };
    let step = power_of_two_from(span) / 2.0;
    [((low - span) / step).floor() * step, ((high + span) / step).ceil() * step]
}

/// One range for all inputs. An end that the values just fill, as pixels do 1 or 256, is taken to be a real limit.
fn common(extremes: &[[f64; 2]]) -> [f64; 2] {
    let end = |size: f64| {
        let round = power_of_two_from(size);
        if size >= 0.99 * round { round } else { 2.0 * round }
    };
    let [low, high] = extremes.iter().fold([0.0, 0.0], |all: [f64; 2], own| [all[0].min(own[0]), all[1].max(own[1])]);
    [0.0 - end(-low), end(high)]
}

impl Imported {
    /// Ranges for inputs whose least and greatest calibration values are known, or else from the graph's own scaling.
    pub fn ranges(&self, extremes: Option<&[[f64; 2]]>) -> Vec<[f64; 2]> {
        let Some(extremes) = extremes else {
            let range = |&(scale, shift): &(f64, f64)| {
                let (middle, reach) =
                    if scale == 0.0 { (0.0, STANDARDISED) } else { (-shift / scale, STANDARDISED / scale.abs()) };
                let step = power_of_two_from(reach) / 4.0;
                [((middle - reach) / step).floor() * step, ((middle + reach) / step).ceil() * step]
            };
            return self.scaling.iter().map(range).collect();
        };
        let (own, common) =
            (Vec::from_iter(extremes.iter().copied().map(widened)), vec![common(extremes); extremes.len()]);
        // The first layer's bound is in proportion to this. One range says less about the rows, so it is preferred.
        let reach = |ranges: &[[f64; 2]]| {
            let sizes =
                self.network.layers[0].rows().map(|weights| weights.iter().map(|weight| weight.abs()).sum::<f64>());
            sizes.zip(ranges).map(|(size, [low, high])| size * (high - low)).sum::<f64>()
        };
        if common[0][0] < common[0][1] && reach(&common) <= 2.0 * reach(&own) { common } else { own }
    }
}
