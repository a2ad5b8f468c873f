//! Each feature's mean and scale from noisy sums: first a mean, and then the distances from it.
//!
//! A variance would drown in its noise, since one row can move a sum of squares by the whole range squared.

use serde::{Deserialize, Serialize};

use super::features::Features;
use super::standardise::{Moments, Standardiser};
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{INDICATOR, SCALE, to_fixed};
use crate::fixed::{Matrix, Range};
use crate::privacy::noise::Noise;
use crate::privacy::plan::{DEVIATION_LIMIT, Disclosure, Group};
use crate::{CODE, Layout, MIN_VALUES, Program, Result};

/// Every indicator is scaled as if it were set in half the rows. Scaling a rare one up would only get its rows clipped.
const INDICATOR_SCALE: i64 = (2 << SCALE) / INDICATOR;

/// What is known between the two passes over the training rows. All but the distances have their noise.
#[derive(Serialize, Deserialize)]
pub struct NoisyMeans {
    /// For each feature, its filled cells, and at least 1.
    counts: Matrix,
    /// For each feature, 1 if it has values enough to be used.
    is_used: Matrix,
    means: Matrix,
    /// The rows of each class, and at least 1. No columns unless they are balanced.
    classes: Matrix,
    /// For each number, the sum of its clamped distances from the mean so far. Then the sums of their sizes.
    distances: Matrix,
}

/// The positions of the numbers among the features.
fn numbers(layout: &Layout) -> Vec<usize> {
    Group::all(layout).into_iter().filter(|group| group.is_number).map(|group| group.features.start).collect()
}

impl NoisyMeans {
    pub fn new(
        calc: &mut Calculator<'_>,
        noise: &Noise<'_>,
        Program { layout, settings, split, .. }: &Program,
        moments: &Moments,
    ) -> Result<Self> {
        let (groups, features) = (Group::all(layout), moments.sums.columns());
        let group_of: Vec<usize> =
            groups.iter().enumerate().flat_map(|(index, group)| vec![index; group.features.len()]).collect();
        let times_middles = |counts: &Matrix| {
            let word = |_, feature| counts.at(0, feature).wrapping_mul(groups[group_of[feature]].middle());
            Matrix::from_fn(1, features, counts.range().times(CODE), word)
        };
        let noisy = noise.add(
            Disclosure::Means,
            &[
                &moments.counts.pick_columns(groups.iter().map(|group| group.features.start)),
                &(&moments.sums - &times_middles(&moments.counts)),
                &moments.classes.pick_columns(0..if settings.balance_classes { layout.classes() } else { 0 }),
            ],
        );
        // The limit bounds later products. No table comes near it unless its noise makes the counts meaningless.
        let count_range = Range::new(1, 2 * split.training_rows as i64);
        let counts = calc.clamp(&noisy.pick_columns(group_of.iter().copied()), count_range)?;
        let sums = &noisy.pick_columns(groups.len()..groups.len() + features) + &times_middles(&counts);
        let sums = calc.raise_to(&sums, 0)?;
        let classes = calc.clamp(&noisy.pick_columns(groups.len() + features..noisy.columns()), count_range)?;

        // A regression's label comes last, and is used whatever its count.
        let fewest = |_, feature: usize| match feature < layout.feature_count() {
            true => ((2.0 * noise.plan.deviation(Disclosure::Means, group_of[feature])) as i64)
                .min(count_range.max / 8)
                .max(MIN_VALUES),
            false => 0,
        };
        let fewest = calc.public(Matrix::from_fn(1, features, Range::new(0, count_range.max + MIN_VALUES), fewest));
        let [is_used] = calc.at_least(&(&counts - &fewest), [0])?;
        let means = calc.divide(&sums, &counts, CODE.bits())?;
        Ok(Self { counts, is_used, means, classes, distances: Matrix::zeros(1, 2 * numbers(layout).len()) })
    }

    /// Adds the distances of a block of training rows.
    pub fn add(&mut self, calc: &mut Calculator<'_>, layout: &Layout, features: &Features) -> Result<()> {
        let [values, present, means] =
            [&features.values, &features.present, &self.means].map(|all| all.pick_columns(numbers(layout)));
        let distances = calc.multiply(&present, &(&values - &means.spread_over(&values)))?;
        let distances = calc.clamp(&distances, Range::around_zero(DEVIATION_LIMIT))?;
        let [not_negative] = calc.at_least(&distances, [0])?;
        let sizes =
            (&(&calc.multiply(&not_negative, &distances)? * 2) - &distances).within(Range::new(0, DEVIATION_LIMIT));
        self.distances = &self.distances + &Matrix::beside([&distances, &sizes]).column_sums();
        Ok(())
    }

    /// The scaling. The mean distance corrects the mean, and the mean size gives the scale.
    pub fn standardiser(&self, calc: &mut Calculator<'_>, noise: &Noise<'_>, layout: &Layout) -> Result<Standardiser> {
        let (numbers, features) = (numbers(layout), self.means.columns());
        let mut means = self.means.clone();
        let mut scales = calc.public(means.filled(INDICATOR_SCALE));
        if !numbers.is_empty() {
            let (own_means, own_scales) = self.of_numbers(calc, noise, &numbers)?;
            let place = |feature| numbers.binary_search(&feature).map_or(feature, |number| features + number);
            means = Matrix::chained([&means, &own_means]).pick_columns((0..features).map(place));
            scales = Matrix::chained([&scales, &own_scales]).pick_columns((0..features).map(place));
        }
        let scales = calc.multiply(&self.is_used, &scales)?;
        Standardiser::new(calc, &means, scales, Some(&self.classes).filter(|classes| classes.columns() > 0))
    }

    fn of_numbers(&self, calc: &mut Calculator<'_>, noise: &Noise<'_>, numbers: &[usize]) -> Result<(Matrix, Matrix)> {
        let (count, counts) = (numbers.len(), self.counts.pick_columns(numbers.iter().copied()));
        let noisy = noise.add(Disclosure::Deviations, &[&self.distances]);
        // Distances are counted from their lower limit, since a dividend may not be negative.
        let distances = calc.raise_to(&(&noisy.part(0, 1, count) + &(&counts * DEVIATION_LIMIT)), 0)?;
        let sizes =
            calc.raise_to(&noisy.part(count, 1, count), noise.plan.deviation(Disclosure::Deviations, 0) as i64)?;
        let bits = (2 * DEVIATION_LIMIT).ilog2();
        let averages =
            calc.divide(&Matrix::chained([&distances, &sizes]), &Matrix::chained([&counts, &counts]), bits)?;
        let means = &self.means.pick_columns(numbers.iter().copied())
            + &calc.plus(&averages.part(0, 1, count), -DEVIATION_LIMIT);

        // A bell curve's standard deviation is 5/4 of its mean absolute one, so this is 16 variances.
        let variances = &calc.square(&averages.part(count, 1, count))? * 25;
        let scale = |octave: u32| to_fixed(libm::exp2(-f64::from(octave - 4) / 2.0), SCALE);
        Ok((calc.clamp(&means, CODE)?, calc.by_octave(&variances, 4, scale(4), scale)?))
    }
}
