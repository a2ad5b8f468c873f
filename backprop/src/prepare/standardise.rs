//! Each feature's mean and scale, worked out on secret values, and batches made with them.

use serde::{Deserialize, Serialize};

use super::features::Features;
use crate::arithmetic::calculator::Calculator;
use crate::fixed::formats::{CLASS_WEIGHT, Format, INDICATOR, OFFSET, SCALE, to_fixed};
use crate::fixed::{Matrix, Range};
use crate::network::loss::Labels;
use crate::{CODE, Column, Feature, Layout, MIN_VALUES, Result, Settings, features_of};

/// The variance of values in a range is at most a quarter of its width squared.
const VARIANCE_BITS: u32 = 30;

/// Sums over the training rows.
#[derive(Serialize, Deserialize)]
pub struct Moments {
    pub counts: Matrix,
    pub sums: Matrix,
    squares: Matrix,
    pub classes: Matrix,
    pub labelled: Matrix,
}

impl Moments {
    pub fn new(layout: &Layout) -> Self {
        let zeros = Matrix::zeros(1, features_of(&layout.scaled_columns()).len());
        let (classes, labelled) = (Matrix::zeros(1, layout.classes()), Matrix::zeros(1, 1));
        Self { counts: zeros.clone(), sums: zeros.clone(), squares: zeros, classes, labelled }
    }

    /// Adds a block's first `used` rows to all the sums but the squares, which a noisy job does not use.
    pub fn add_linear(&mut self, features: &Features, used: usize) {
        let sums = |block: &Matrix| block.part(0, used, block.columns()).column_sums();
        self.counts = &self.counts + &sums(&features.present);
        self.sums = &self.sums + &sums(&features.values);
        self.classes = &self.classes + &sums(&features.classes);
        self.labelled = &self.labelled + &sums(&features.labelled);
    }

    pub fn add(&mut self, calc: &mut Calculator<'_>, features: &Features) -> Result<()> {
        self.add_linear(features, features.values.rows());
        self.squares = &self.squares + &calc.square(&features.values)?.column_sums();
        Ok(())
    }

    /// The scaling, rounded coarsely. A constant feature, or one with too few values, gets the scale 0.
    pub fn standardiser(
        &self,
        calc: &mut Calculator<'_>,
        layout: &Layout,
        settings: &Settings,
    ) -> Result<Standardiser> {
        let mean = calc.divide(&self.sums, &self.counts, CODE.bits())?;
        let twice_less_mean = &(&self.sums * 2) - &calc.multiply(&mean, &self.counts)?;
        let deviations = &self.squares - &calc.multiply(&mean, &twice_less_mean)?;
        let variance = calc.divide(&deviations.within(self.squares.range()), &self.counts, VARIANCE_BITS)?;

        let scale = calc.by_octave(&variance, 0, 0, |octave| to_fixed(libm::exp2(-f64::from(octave) / 2.0), SCALE))?;
        let scale = if settings.hidden.is_empty() { scale } else { with_plain_indicators(calc, layout, &scale)? };
        let [enough] = calc.at_least(&self.counts, [MIN_VALUES])?;
        let scale = calc.multiply(&enough, &scale)?;
        Standardiser::new(calc, &mean, scale, settings.balance_classes.then_some(&self.classes))
    }
}

/// The scales, with 2 for each yes or no that varies and 1 for each of several categories. A network would learn
/// chance from a rare category if that were scaled up to its own deviation.
fn with_plain_indicators(calc: &mut Calculator<'_>, layout: &Layout, scales: &Matrix) -> Result<Matrix> {
    let (columns, [varies]) = (layout.scaled_columns(), calc.at_least(scales, [1])?);
    let features = features_of(&columns);
    let scale = |_, at: usize| match (columns[features[at].0], features[at].1) {
        (_, Feature::Position) => scales.at(0, at),
        (Column::Category { count: 3.. }, _) => varies.at(0, at).wrapping_mul((1 << SCALE) / INDICATOR),
        _ => varies.at(0, at).wrapping_mul((2 << SCALE) / INDICATOR),
    };
    Ok(Matrix::from_fn(1, features.len(), scales.range(), scale))
}

/// The rarest class that occurs weighs 1, and each other less in proportion, but never 0.
fn class_weights(calc: &mut Calculator<'_>, classes: &Matrix) -> Result<Matrix> {
    let [occurs] = calc.at_least(classes, [1])?;
    let most = classes.range().max;
    let counts = (classes + &(&calc.not(&occurs) * most)).within(Range::new(0, most));
    let rarest = &calc.row_maxima(&(&counts * -1))? * -(1 << CLASS_WEIGHT);
    let rounded_up = calc.plus(&(&rarest.spread_over(&counts) + &counts), -1);
    Ok(calc.divide(&rounded_up, &counts, CLASS_WEIGHT + 1)?.within(Range::new(0, 1 << CLASS_WEIGHT)))
}

/// What turns a block's features into a batch.
#[derive(Serialize, Deserialize)]
pub struct Standardiser {
    pub scale: Matrix,
    pub offset: Matrix,
    class_weights: Option<Matrix>,
}

impl Standardiser {
    /// `classes` are the rows of each class, if those are to count equally.
    pub fn new(calc: &mut Calculator<'_>, mean: &Matrix, scale: Matrix, classes: Option<&Matrix>) -> Result<Self> {
        let scaled_mean = calc.multiply(mean, &scale)?;
        let offset = calc.round(&scaled_mean, SCALE - OFFSET)?;
        Ok(Self { scale, offset, class_weights: classes.map(|classes| class_weights(calc, classes)).transpose()? })
    }

    /// The network's inputs and the labels, in their formats. An empty cell becomes 0, which is its column's mean.
    pub fn batch(
        &self,
        calc: &mut Calculator<'_>,
        layout: &Layout,
        features: Features,
        [input, target]: [Format; 2],
    ) -> Result<(Matrix, Labels)> {
        let centred = centre(calc, &features.values, &self.scale, &self.offset)?;
        let mut standardised = |columns: std::ops::Range<usize>, format: Format| {
            standardised(calc, &centred.pick_columns(columns.clone()), &features.present.pick_columns(columns), format)
        };
        let inputs = standardised(0..layout.feature_count(), input)?;
        let truth = match layout.is_regression() {
            true => standardised(layout.feature_count()..centred.columns(), target)?,
            false => features.classes,
        };
        let weigh = |by_class: &Matrix| -> Result<Matrix> {
            Ok(calc.multiply(&truth, &by_class.spread_over(&truth))?.row_sums().within(by_class.range()))
        };
        let weights = self.class_weights.as_ref().map(weigh).transpose()?;
        Ok((inputs, Labels { truth, labelled: features.labelled, weights }))
    }
}

/// Each value times its column's scale, less its offset.
pub fn centre(calc: &mut Calculator<'_>, values: &Matrix, scale: &Matrix, offset: &Matrix) -> Result<Matrix> {
    let scaled = calc.multiply(values, &scale.spread_over(values))?;
    Ok(&scaled - &(offset * (1 << (SCALE - OFFSET))).spread_over(&scaled))
}

/// Centred values in a format, and 0 for each that is not present.
pub fn standardised(calc: &mut Calculator<'_>, centred: &Matrix, present: &Matrix, format: Format) -> Result<Matrix> {
    let clamped = calc.round_into(centred, SCALE - format.fraction, format.range())?;
    Ok(calc.multiply(present, &clamped)?.within(format.range()))
}
