//! The calibration slope and intercept: logistic regressions of a class on the logit of its risk.

use super::figure::{Figure, Sum, Z95};
use crate::fixed::functions::sigmoid;

/// An interval is sought in steps of this share of its first-order half width, and is unbounded after so many.
const STEP: f64 = 0.05;
const STEPS: u32 = 100;

/// One such regression, on counts of rows by bin.
pub struct Recalibration<'a> {
    pub logits: &'a [f64],
    pub others: &'a [Sum],
    pub own: &'a [Sum],
    /// Whether the figure is the slope. Otherwise it is the intercept, with the slope held at 1.
    pub with_slope: bool,
}

impl Recalibration<'_> {
    /// The figure, unless the counts do not bound it. Noise moves it too far for a first-order interval to hold, so a
    /// noisy one has all the values around it that the score test accepts.
    pub fn figure(&self) -> Option<Figure> {
        let figure = Figure::of_counts(&[self.others, self.own].concat(), |counts| {
            let (others, own) = counts.split_at(self.logits.len());
            recalibrate(self.logits, others, own, self.with_slope)[usize::from(self.with_slope)]
        })?;
        if figure.noise == 0.0 {
            return Some(figure);
        }
        let step = STEP * (figure.interval?[1] - figure.value).min(2.0);
        let end = |side: f64| {
            (1..=STEPS).map(|steps| figure.value + side * step * f64::from(steps)).find(|&value| self.rejects(value))
        };
        Some(Figure { interval: Some([end(-1.0)?, end(1.0)?]), ..figure })
    }

    /// Whether the counts are further from what this value predicts than chance and noise explain.
    fn rejects(&self, value: f64) -> bool {
        let (intercept, slope) = if self.with_slope { (self.intercept_at(value), value) } else { (value, 1.0) };
        let bins = self.logits.iter().zip(self.others).zip(self.own).map(|((&logit, other), own)| {
            let risk = sigmoid(intercept + slope * logit);
            let chance = (other.value + own.value).max(0.0) * risk * (1.0 - risk);
            let noise = (own.noise * (1.0 - risk)).powi(2) + (other.noise * risk).powi(2);
            (logit, own.value * (1.0 - risk) - other.value * risk, chance, noise)
        });
        // Measured from here, a slope's score does not depend on the fitted intercept.
        let centre = bins.clone().map(|(logit, _, chance, _)| logit * chance).sum::<f64>()
            / bins.clone().map(|(_, _, chance, _)| chance).sum::<f64>();
        let (score, variance) = bins.fold((0.0, 0.0), |(score, variance), (logit, residual, chance, noise)| {
            let lever = if self.with_slope { logit - centre } else { 1.0 };
            (score + lever * residual, variance + lever * lever * (chance + noise))
        });
        score * score > Z95 * Z95 * variance
    }

    fn intercept_at(&self, slope: f64) -> f64 {
        let [others, own] = [self.others, self.own].map(|sums| Vec::from_iter(sums.iter().map(|sum| sum.value)));
        recalibrate(&Vec::from_iter(self.logits.iter().map(|logit| slope * logit)), &others, &own, false)[0]
    }
}

/// The intercept and slope of a logistic regression on the logits, by Newton's method. Not numbers if there is no fit.
fn recalibrate(logits: &[f64], others: &[f64], own: &[f64], with_slope: bool) -> [f64; 2] {
    let (mut intercept, mut slope) = (0.0, f64::from(!with_slope));
    for _ in 0..60 {
        let ([mut g0, mut g1], [mut h00, mut h01, mut h11]) = ([0.0; 2], [0.0; 3]);
        for ((&x, &other), &own) in logits.iter().zip(others).zip(own).filter(|((_, a), b)| **a != 0.0 || **b != 0.0) {
            let risk = sigmoid(intercept + slope * x);
            let (residual, weight) = (own - (other + own) * risk, (other + own) * risk * (1.0 - risk));
            (g0, g1) = (g0 + residual, g1 + residual * x);
            (h00, h01, h11) = (h00 + weight, h01 + weight * x, h11 + weight * x * x);
        }
        let determinant = h00 * h11 - h01 * h01;
        let [up, steeper] = match with_slope {
            true if determinant > 1e-9 * h00 * h11 => {
                [h11 * g0 - h01 * g1, h00 * g1 - h01 * g0].map(|x| x / determinant)
            }
            false if h00 > 0.0 => [(g0 / h00).clamp(-1.0, 1.0), 0.0],
            _ => break,
        };
        (intercept, slope) = (intercept + up, slope + steeper);
        if up.abs() + steeper.abs() < 1e-11 {
            return [intercept, slope];
        }
    }
    [f64::NAN; 2]
}
