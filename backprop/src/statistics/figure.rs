//! Figures that are read from sums, with the uncertainty that the rows' chance and the job's noise give them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The standard deviations in half a 95% interval.
pub const Z95: f64 = 1.96;
/// A count stands out from its noise from this many standard deviations on.
const STANDS_OUT: f64 = 3.0;

/// One sum of a table.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sum {
    pub value: f64,
    /// The standard deviation of its noise.
    pub noise: f64,
}

impl Sum {
    pub fn total(sums: impl IntoIterator<Item = Self>) -> Self {
        let add = |a: Self, b: Self| Self { value: a.value + b.value, noise: libm::hypot(a.noise, b.noise) };
        sums.into_iter().fold(Self::default(), add)
    }

    /// Whether it counts at least one row, and is not noise alone.
    pub fn stands_out(self) -> bool {
        self.value >= (STANDS_OUT * self.noise).max(0.5)
    }

    /// As a number of rows.
    pub fn count(self) -> Figure {
        Figure { value: libm::round(self.value).max(0.0) + 0.0, noise: self.noise, interval: None }
    }
}

/// The bins from one before the first that stands out to one after the last. Those outside would add only noise.
pub fn occupied(counts: &[Sum]) -> Option<Range<usize>> {
    let (first, last) =
        (counts.iter().position(|count| count.stands_out())?, counts.iter().rposition(|count| count.stands_out())?);
    Some(first.saturating_sub(1)..(last + 2).min(counts.len()))
}

/// A figure as it was measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// Its value.
    pub value: f64,
    /// The standard deviation that the job's noise gives it; 0 in an exact job.
    pub noise: f64,
    /// A 95% interval for the population that the rows stand for. It includes the noise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
}

/// A function's value at some sums, and its slope by each of those that `matter`.
fn linearised(sums: &[Sum], function: &dyn Fn(&[f64]) -> f64, matter: fn(&Sum) -> bool) -> (f64, Vec<f64>) {
    let mut values: Vec<f64> = sums.iter().map(|sum| sum.value).collect();
    let value = function(&values);
    let slope = |(at, sum): (usize, &Sum)| {
        if !matter(sum) {
            return 0.0;
        }
        let step = 1e-4 * sum.noise.max(1.0);
        values[at] = sum.value + step;
        let slope = (function(&values) - value) / step;
        values[at] = sum.value;
        slope
    };
    (value, sums.iter().enumerate().map(slope).collect())
}

fn spread(slopes: &[f64], variances: impl Iterator<Item = f64>) -> f64 {
    libm::sqrt(slopes.iter().zip(variances).map(|(slope, variance)| slope * slope * variance).sum())
}

/// What a share is expected to be that was measured with this noise, under Jeffreys' prior. Far from 0 and 1 that is the
/// measure. Near them it stays inside, where cutting it off would often show a perfect score.
fn expected_share(measured: f64, noise: f64) -> f64 {
    const STEPS: u32 = 64;
    let nearest = measured.clamp(0.0, 1.0);
    if noise < 1e-9 {
        return nearest;
    }
    // The prior is even over the angle whose sine is the share's root.
    let [from, to] = [-6.0, 6.0].map(|side| libm::asin(libm::sqrt((nearest + side * noise).clamp(0.0, 1.0))));
    let (mut total, mut weights) = (0.0, 0.0);
    for step in 0..STEPS {
        let share = libm::sin(from + (to - from) * (f64::from(step) + 0.5) / f64::from(STEPS)).powi(2);
        let weight = libm::exp(((nearest - measured).powi(2) - (share - measured).powi(2)) / (2.0 * noise * noise));
        (total, weights) = (total + weight * share, weights + weight);
    }
    if weights > 0.0 { total / weights } else { nearest }
}

impl Figure {
    /// A function of sums, with the noise that theirs gives it to first order.
    pub(crate) fn of(sums: &[Sum], function: impl Fn(&[f64]) -> f64) -> Option<Self> {
        let (value, slopes) = linearised(sums, &function, |sum| sum.noise > 0.0);
        let noise = spread(&slopes, sums.iter().map(|sum| sum.noise * sum.noise));
        (value + noise).is_finite().then_some(Self { value, noise, interval: None })
    }

    /// A function of counts that depends on their proportions alone, and its standard error from the rows' chance.
    /// That is the infinitesimal jackknife's, which for an AUC is DeLong's.
    fn with_error(counts: &[Sum], function: &dyn Fn(&[f64]) -> f64) -> Option<(Self, f64)> {
        let (value, slopes) = linearised(counts, function, |count| count.noise > 0.0 || count.value > 0.0);
        let noise = spread(&slopes, counts.iter().map(|count| count.noise * count.noise));
        let error = spread(&slopes, counts.iter().map(|count| count.value.max(0.0)));
        (value + noise + error).is_finite().then_some((Self { value, noise, interval: None }, error))
    }

    /// Such a function, with an interval that is even around it.
    pub(crate) fn of_counts(counts: &[Sum], function: impl Fn(&[f64]) -> f64) -> Option<Self> {
        Self::with_error(counts, &function).map(|(figure, error)| figure.give_or_take(error))
    }

    /// Such a function from 0 to 1. Its interval is Wilson's, which stays sound near the ends; at an end itself, that
    /// of `rows` rows.
    pub(crate) fn share(counts: &[Sum], rows: f64, function: impl Fn(&[f64]) -> f64) -> Option<Self> {
        let (Self { value: measured, noise, .. }, error) = Self::with_error(counts, &function)?;
        let value = measured.clamp(0.0, 1.0);
        let variance = value * (1.0 - value);
        let weight = Z95 * Z95 * if variance > 1e-9 { error * error / variance } else { 1.0 / rows.max(1.0) };
        let half_width = libm::sqrt(weight * variance + weight * weight / 4.0);
        // The rows' chance and the job's noise are independent, so their squares add.
        let end = |side: f64| {
            let exact = (value + weight / 2.0 + side * half_width) / (1.0 + weight);
            (value + side * libm::hypot(exact - value, Z95 * noise)).clamp(0.0, 1.0)
        };
        Some(Self { value, noise, interval: Some([end(-1.0), end(1.0)]) }.moved_to(expected_share(measured, noise)))
    }

    /// With another value, which its interval then holds too.
    pub(crate) fn moved_to(self, value: f64) -> Self {
        Self { value, interval: self.interval.map(|[low, high]| [low.min(value), high.max(value)]), ..self }
    }

    /// The share of `part` among the rows of both, if those stand out from the noise.
    pub(crate) fn proportion(part: Sum, rest: Sum) -> Option<Self> {
        let whole = Some(Sum::total([part, rest])).filter(|whole| whole.stands_out())?;
        Self::share(&[part, rest], whole.value, |counts| counts[0] / (counts[0] + counts[1]))
    }

    /// With an interval from this standard error and its noise.
    pub(crate) fn give_or_take(self, error: f64) -> Self {
        let half_width = Z95 * libm::hypot(error, self.noise);
        Self { interval: Some([self.value - half_width, self.value + half_width]), ..self }
    }

    /// The root of a mean square. Its noise is that of the side on which it is larger.
    pub(crate) fn root(self) -> Self {
        let root = |square: f64| libm::sqrt(square.max(0.0));
        let moved = |side: f64| (root(self.value.max(0.0) + side * Z95 * self.noise) - root(self.value)).abs();
        let noise = moved(-1.0).max(moved(1.0)) / Z95;
        Self { value: root(self.value), noise, interval: self.interval.map(|ends| ends.map(root)) }
    }

    /// In other units: times `factor`, which is positive, plus `offset`.
    pub fn scaled(self, factor: f64, offset: f64) -> Self {
        let scale = |value: f64| value * factor + offset;
        Self {
            value: scale(self.value),
            noise: self.noise * factor,
            interval: self.interval.map(|ends| ends.map(scale)),
        }
    }

    /// How far the noise moves it, 19 times in 20.
    pub fn margin(self) -> f64 {
        Z95 * self.noise
    }
}
