//! How a number is distributed, from one pass over its cells.
//!
//! The sums are the filled cells, each bin's count, each bin's offsets from its centre, and all offsets' squares. They
//! give the exact mean and variance, yet one row moves none by more than a bin's width allows. So a recipient can leave
//! out the bins that hold only noise, and a range that is far too wide costs little.

use std::ops::Range as Bins;

use super::bins::{bin_bits, by_bin};
use super::figure::{Figure, Sum};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::{Matrix, Range};
use crate::{CODE, Result};

/// A tail of bins is counted if together they are this many standard deviations of their noise.
const TAIL: f64 = 2.0;
/// The noise may hide cells beyond the counted bins. A margin allows for this many of its standard deviations in the
/// first such bin, and for this share of the last in each further one.
const HIDDEN: f64 = 0.6;
const THINNING: f64 = 0.7;
/// All bins are counted if that widens the mean's margin by no more than this factor, since then nothing is hidden.
const AFFORDABLE: f64 = 1.25;

/// How many of these bins, from the first on, stand out best together. 0 if no run of them does.
fn tail<'a>(counts: impl Iterator<Item = &'a Sum>) -> usize {
    let (mut run, mut best) = (Sum::default(), (TAIL, 0));
    for (&count, length) in counts.zip(1..) {
        run = Sum::total([run, count]);
        if run.value > best.0 * run.noise {
            best = (run.value / run.noise, length);
        }
    }
    best.1
}

/// Equal bins over all codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    bins: usize,
}

impl Spread {
    /// Each bin has noise of its own, so a noisy job has few.
    pub fn new(is_noisy: bool) -> Self {
        Self { bins: if is_noisy { 16 } else { 64 } }
    }

    pub fn width(self) -> i64 {
        (CODE.max + 1) / self.bins as i64
    }

    /// The first code of each bin. Code 0 is an empty cell, and in none.
    pub fn starts(self) -> Vec<i64> {
        (0..self.bins as i64).map(|bin| (bin * self.width()).max(1)).collect()
    }

    fn centre(self, bin: usize) -> i64 {
        bin as i64 * self.width() + self.width() / 2
    }

    /// Divided by these, a cell adds 1 to a count and at most 1/2 to three other sums: a vector whose squared length is
    /// at most 7/4. It may leave one owner's sums and enter another's, which moves the whole by the root of 7/2.
    pub fn sensitivities(self) -> Vec<f64> {
        let width = self.width() as f64;
        let units = [vec![2.0], vec![1.0; self.bins], vec![width; self.bins], vec![width * width / 2.0]];
        units.concat().into_iter().map(|unit| unit * libm::sqrt(3.5)).collect()
    }

    /// For each of a column of codes, its part in each sum.
    pub fn parts(self, calc: &mut Calculator<'_>, codes: &Matrix) -> Result<Matrix> {
        let bits = bin_bits(calc, codes, &self.starts())?;
        let offset = |row, _| {
            let less_centre = |rest: i64, bin| rest.wrapping_sub(bits.at(row, bin).wrapping_mul(self.centre(bin)));
            (0..self.bins).fold(codes.at(row, 0), less_centre)
        };
        let offsets = Matrix::from_fn(codes.rows(), 1, Range::around_zero(self.width() / 2), offset);
        Ok(Matrix::beside([&bits.row_sums(), &bits, &by_bin(calc, &bits, &offsets)?, &calc.square(&offsets)?]))
    }

    pub fn read(self, sums: &[Sum]) -> Distribution {
        Distribution { spread: self, sums: sums.into() }
    }
}

/// A number's cells, as a recipient knows them.
#[derive(Clone, Debug, PartialEq)]
pub struct Distribution {
    spread: Spread,
    sums: Vec<Sum>,
}

/// A number's mean and its standard deviation, with the divisor `n - 1`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeanAndDeviation {
    /// The mean.
    pub mean: Figure,
    /// The standard deviation, unless the noise leaves no positive variance.
    pub deviation: Option<Figure>,
}

impl Distribution {
    /// How many cells are filled.
    pub fn filled(&self) -> Figure {
        self.sums[0].count()
    }

    /// Whether some bin has cells enough to stand out from the noise. If none has, the figures say next to nothing.
    pub fn stands_out(&self) -> bool {
        self.counts().iter().any(|count| count.stands_out())
    }

    /// For each equal stretch of the column's range, its cells. Those that are noise alone are 0.
    pub fn histogram(&self) -> Vec<f64> {
        let bins = self.bins();
        self.counts()
            .iter()
            .zip(0..)
            .map(|(count, bin)| count.value.max(0.0) * f64::from(bins.contains(&bin)))
            .collect()
    }

    fn counts(&self) -> &[Sum] {
        &self.sums[1..=self.spread.bins]
    }

    /// The bins that stand out, the tails that do so only as a whole, and one more on each side.
    fn bins(&self) -> Bins<usize> {
        let (counts, stands_out) = (self.counts(), |count: &Sum| count.stands_out());
        let Some((first, last)) = counts.iter().position(stands_out).zip(counts.iter().rposition(stands_out)) else {
            return 0..counts.len();
        };
        let (below, above) = (tail(counts[..first].iter().rev()), tail(counts[last + 1..].iter()));
        (first - below).saturating_sub(1)..(last + above + 2).min(counts.len())
    }

    /// The mean offset of a bin's cells, or 0 if they are too few to tell it from the noise.
    fn mean_offset(&self, bin: usize) -> f64 {
        let (count, offsets) = (self.counts()[bin], self.sums[1 + self.spread.bins + bin]);
        let most = self.spread.width() as f64 / 2.0;
        if count.value > 6.0 * count.noise { (offsets.value / count.value).clamp(-most, most) } else { 0.0 }
    }

    /// The moments of the values that `value_of` gives the codes. It is taken to be straight within each bin.
    pub fn moments(&self, value_of: &dyn Fn(f64) -> f64) -> Option<MeanAndDeviation> {
        if self.sums[0].noise == 0.0 && !self.stands_out() {
            return None;
        }
        let counted = self.moments_of(self.bins(), value_of)?;
        let all = (counted.mean.noise > 0.0).then(|| self.moments_of(0..self.spread.bins, value_of)).flatten();
        Some(all.filter(|all| all.mean.noise <= AFFORDABLE * counted.mean.noise).unwrap_or(counted))
    }

    /// Those of the cells in some bins. Their noise allows for the cells that the other bins may hide.
    fn moments_of(&self, counted: Bins<usize>, value_of: &dyn Fn(f64) -> f64) -> Option<MeanAndDeviation> {
        // Measuring from a typical value keeps the squares of large ones from swamping the variance.
        let typical = value_of(self.quantile(0.5).unwrap_or(CODE.max as f64 / 2.0));
        let tangent = |bin| {
            let at = self.spread.centre(bin) as f64 + self.mean_offset(bin);
            (bin, self.mean_offset(bin), value_of(at) - typical, value_of(at + 0.5) - value_of(at - 0.5))
        };
        let (tangents, bins) = (Vec::from_iter(counted.clone().map(tangent)), self.spread.bins);
        let moments = |sums: &[f64]| {
            let (mut rows, mut total, mut squares, mut within) = (0.0, 0.0, 0.0, sums[1 + 2 * bins]);
            let (mut freedom, mut slopes) = (1e-9, 0.0);
            for &(bin, offset, value, slope) in &tangents {
                let count = sums[1 + bin];
                let rest = sums[1 + bins + bin] - count * offset;
                rows += count;
                total += count * value + slope * rest;
                squares += value * (count * value + 2.0 * slope * rest);
                within -= count * offset * offset;
                let own = (self.counts()[bin].value - 1.0).max(0.0);
                (freedom, slopes) = (freedom + own, slopes + own * slope * slope);
            }
            let rows = rows.max(self.sums[0].noise).max(1.0);
            (total / rows, (squares + within * slopes / freedom - total * total / rows) / (rows - 1.0).max(1.0))
        };
        let mean = Figure::of(&self.sums, |sums| moments(sums).0)?.scaled(1.0, typical);
        let variance = Figure::of(&self.sums, |sums| moments(sums).1)?;

        let rows = Sum::total(self.counts()[counted.clone()].iter().copied()).value.max(self.sums[0].noise).max(1.0);
        let sides = [Vec::from_iter((0..counted.start).rev()), Vec::from_iter(counted.end..bins)];
        let widened = |figure: Figure, pull: &dyn Fn(f64) -> f64| {
            let of_bin = |(&bin, steps): (&usize, i32)| {
                let hidden = HIDDEN * THINNING.powi(steps) * self.counts()[bin].noise;
                hidden * pull(value_of(self.spread.centre(bin) as f64) - mean.value) / rows
            };
            let [below, above] = sides.each_ref().map(|side| side.iter().zip(0..).map(of_bin).sum::<f64>().abs());
            Figure { noise: libm::hypot(figure.noise, below.max(above)), ..figure }
        };
        let deviation = widened(variance, &|distance| distance * distance - variance.value.max(0.0)).root();
        let mean = widened(mean, &|distance| distance);
        let [least, most] = [1, CODE.max].map(|code| value_of(code as f64));
        Some(MeanAndDeviation {
            mean: Figure { value: mean.value.max(least).min(most), ..mean },
            deviation: (variance.value > 0.0 || variance.noise == 0.0)
                .then(|| Figure { value: deviation.value.min(most - least), ..deviation }),
        })
    }

    /// The code below which this share of the cells lie, to within a bin.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        let histogram = self.histogram();
        let mut rest = share * histogram.iter().sum::<f64>();
        for (bin, &count) in histogram.iter().enumerate() {
            if count > 0.0 && rest <= count {
                // The cells are taken to lie evenly on the widest stretch of the bin that has their mean.
                let offset = self.mean_offset(bin);
                let stretch = self.spread.width() as f64 - 2.0 * offset.abs();
                let code = self.spread.centre(bin) as f64 + offset + stretch * (rest / count - 0.5);
                return Some(code.clamp(1.0, CODE.max as f64));
            }
            rest -= count;
        }
        None
    }
}
