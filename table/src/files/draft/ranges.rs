//! Public ranges that cover a sample without giving away its extremes.

use jiff::civil::Date;

use crate::axis::{Axis, position};
use crate::column::Kind;
use crate::files::spread::{Quantiles, Spread};

/// A kurtosis above this means that a few rows would set the column's scale. A bell curve has 3.
const HEAVY_TAILS: f64 = 10.0;

pub(super) fn number_kind(spread: &Spread, may_be_logarithmic: bool) -> Kind {
    let log_above = logarithmic_knee(&spread.sample).filter(|_| may_be_logarithmic);
    let (least, greatest) = (spread.least, spread.greatest);
    let [low, high] = match log_above {
        Some(_) => {
            let limit = power_of_ten(magnitude(2.0 * greatest.max(-least)) + 1);
            [-limit, limit]
        }
        None => {
            // Wider by the sample's span on each side, then outwards to a round step no finer than a third of it.
            let span = greatest - least;
            let exponent = magnitude(3.0 * span);
            let steps = |value: f64| value / power_of_ten(exponent);
            [steps(least - span).floor(), steps(greatest + span).ceil()].map(|count| decimal(count, exponent))
        }
    };
    // Ages and counts cannot be negative, and zero says nothing about anyone.
    Kind::Number { range: [if least >= 0.0 { low.max(0.0) } else { low }, high], log_above }
}

/// Round bounds on any owner's median, outside which a file is probably in another unit.
pub(super) fn typical(
    Quantiles { quartiles: [low, high], median, .. }: Quantiles,
    has_several_units: bool,
) -> Option<[f64; 2]> {
    // Pounds for kilograms is the nearest of the usual mistakes. Of other measures, sites may differ more.
    let factor = match (high < 2.0 * low, has_several_units) {
        (true, true) => 1.5,
        (true, false) => 4.0,
        (false, _) => 10.0,
    };
    let steps = |value: f64| {
        [10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100].map(|step| decimal(step.into(), magnitude(value) - 1))
    };
    let (least, greatest) = (median / factor, median * factor);
    let bounds = [
        steps(least).into_iter().rfind(|&step| step <= least)?,
        steps(greatest).into_iter().find(|&step| step >= greatest)?,
    ];
    (low > 0.0).then_some(bounds)
}

/// Whether the middle four fifths of the values differ, yet fall on a handful of codes.
pub(super) fn is_flattened(spread: &Spread, axis: Axis) -> bool {
    let mut sample = spread.sample.clone();
    sample.sort_unstable_by(f64::total_cmp);
    let decile = |tenths: usize| sample.get(sample.len() * tenths / 10).map(|&value| position(value, axis.log_above));
    decile(1).zip(decile(9)).is_some_and(|(low, high)| low < high && high - low < 64.0 * axis.step)
}

/// Whole decades, with at least five years to spare.
pub(super) fn date_kind(spread: &Spread) -> Kind {
    let year = |days: f64| 1970.0 + days / 365.2425;
    let margin = (year(spread.greatest) - year(spread.least)).max(10.0) / 2.0;
    let decades = [((year(spread.least) - margin) / 10.0).floor(), ((year(spread.greatest) + margin) / 10.0).ceil()];
    let new_year = |decade: f64| Date::new((decade.max(0.0) * 10.0) as i16, 1, 1).unwrap_or(Date::MAX);
    Kind::Date { range: decades.map(new_year) }
}

/// For a heavy-tailed sample, the power of ten above which a logarithm tames it.
fn logarithmic_knee(sample: &[f64]) -> Option<f64> {
    let mut sizes: Vec<f64> = sample.iter().map(|value| value.abs()).filter(|&size| size > 1e-30).collect();
    sizes.sort_unstable_by(f64::total_cmp);
    let knee = power_of_ten(magnitude(*sizes.get(sizes.len() / 2)?));
    let (linear, logarithmic) = (kurtosis(sample, None), kurtosis(sample, Some(knee)));
    let is_far_reaching = sizes.last().is_some_and(|&largest| largest > 20.0 * knee);
    (is_far_reaching && linear > HEAVY_TAILS && logarithmic < linear / 2.0).then_some(knee)
}

fn kurtosis(sample: &[f64], log_above: Option<f64>) -> f64 {
    let positions: Vec<f64> = sample.iter().map(|&value| position(value, log_above)).collect();
    let count = positions.len() as f64;
    let mean = positions.iter().sum::<f64>() / count;
    let squares = positions.iter().map(|value| (value - mean) * (value - mean));
    let variance = squares.clone().sum::<f64>() / count;
    squares.map(|square| square * square).sum::<f64>() / count / (variance * variance)
}

fn magnitude(size: f64) -> i32 {
    libm::log10(size).floor().clamp(-300.0, 300.0) as i32
}

fn power_of_ten(exponent: i32) -> f64 {
    decimal(1.0, exponent)
}

/// The float nearest `count * 10^exponent`, which prints as that short decimal.
fn decimal(count: f64, exponent: i32) -> f64 {
    format!("{count}e{exponent}").parse::<f64>().unwrap_or(f64::NAN) + 0.0
}
