//! The figures of the final model on the holdout, from counts that may have noise.

use serde::{Deserialize, Serialize};

use super::result::{JobResult, Part};
use crate::fixed::formats::{LOSS, NOISY_COUNT, PRE_ACTIVATION, to_float};
use crate::fixed::functions::sigmoid;
use crate::network::scores::risk_edges;
use crate::privacy::plan::Disclosure;
use crate::{Layout, Scaling};

/// A share from 0 to 1, as it was measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figure {
    /// Its value.
    pub value: f64,
    /// The standard deviation that the job's noise gives it; 0 in an exact job.
    pub noise: f64,
}

/// How the final model did on the holdout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holdout {
    /// The rows that have a label. The other figures are over those.
    pub rows: u64,
    /// Counts by true class, then predicted class.
    pub confusion: Vec<Vec<u64>>,
    /// The share classified correctly.
    pub accuracy: Option<Figure>,
    /// The accuracy of always naming the commonest class.
    pub baseline: Option<f64>,
    /// For two classes: the area under the ROC curve.
    pub auc: Option<Figure>,
    /// For two classes: the mean squared error of the predicted risk.
    pub brier: Option<f64>,
    /// A regression's root mean square error, in codes of the label.
    pub rmse: Option<f64>,
}

impl Holdout {
    /// The figures of a classifier. `None` if the holdout has too few labels to score.
    pub(super) fn of_classifier(layout: &Layout, epsilon: Option<f64>, result: &JobResult) -> Option<Self> {
        let fraction = if epsilon.is_some() { NOISY_COUNT } else { 0 };
        let counts = |part| Vec::from_iter(result[part].iter().map(|&count| to_float(count, fraction)));
        // Two servers each add noise for a sensitivity of the square root of 2.
        let noise =
            |disclosure: Disclosure| epsilon.map_or(0.0, |epsilon| 2.0 * disclosure.unit_sigma(layout, epsilon));
        let (classes, confusion) = (layout.classes(), counts(Part::Confusion));
        let (rows, cell_noise) = (confusion.iter().sum::<f64>(), noise(Disclosure::Totals));
        if rows < 1.0f64.max(3.0 * cell_noise * classes as f64) {
            return None;
        }
        let accuracy = confusion.iter().step_by(classes + 1).sum::<f64>() / rows;
        let slopes = (0..confusion.len()).map(|cell| (f64::from(cell % (classes + 1) == 0) - accuracy) / rows);
        let commonest = confusion.chunks(classes).map(|row| row.iter().sum()).fold(0.0, f64::max);
        let risks = counts(Part::Risks);
        let (first, second) = risks.split_at(risks.len() / 2);
        Some(Self {
            rows: libm::round(rows) as u64,
            confusion: confusion
                .chunks(classes)
                .map(|row| row.iter().map(|&count| libm::round(count) as u64).collect())
                .collect(),
            accuracy: Some(Figure::new(accuracy, cell_noise, slopes)),
            baseline: Some((commonest / rows).min(1.0)),
            auc: (!risks.is_empty()).then(|| auc(first, second, noise(Disclosure::Risks))).flatten(),
            brier: brier(first, second, &risk_edges(epsilon.is_some())),
            rmse: None,
        })
    }

    /// The figures of a noisy regression.
    pub(super) fn of_noisy_regression(label: Scaling, result: &JobResult) -> Option<Self> {
        let &[rows, squares] = &result[Part::SquaredError] else { return None };
        let rows = to_float(rows, NOISY_COUNT);
        let rmse = libm::sqrt(to_float(squares, LOSS).max(0.0) / rows) / label.scale;
        (rows >= crate::MIN_ROWS as f64).then(|| Self {
            rows: libm::round(rows) as u64,
            rmse: Some(rmse),
            ..Self::default()
        })
    }
}

impl Figure {
    /// `slopes` say how much the value moves with each count, and each count has this noise.
    fn new(value: f64, noise: f64, slopes: impl Iterator<Item = f64>) -> Self {
        Self { value: value.clamp(0.0, 1.0), noise: noise * libm::sqrt(slopes.map(|slope| slope * slope).sum()) }
    }
}

/// For each bin, the share of these rows that is below it, with those in it counted half.
fn shares_below(counts: &[f64]) -> impl Iterator<Item = f64> {
    let total: f64 = counts.iter().sum();
    counts.iter().scan(0.0, move |below, count| {
        *below += count;
        Some((*below - count / 2.0) / total)
    })
}

/// How often a row of the second class has the higher risk. Negative counts stay, since dropping them would bias it.
fn auc(first: &[f64], second: &[f64], noise: f64) -> Option<Figure> {
    let [firsts, seconds] = [first, second].map(|counts| counts.iter().sum::<f64>());
    if firsts.min(seconds) < 1.0f64.max(noise * libm::sqrt(first.len() as f64)) {
        return None;
    }
    let auc = shares_below(first).zip(second).map(|(below, count)| below * count).sum::<f64>() / seconds;
    let slopes = shares_below(first).map(|below| (below - auc) / seconds);
    Some(Figure::new(auc, noise, slopes.chain(shares_below(second).map(|below| (1.0 - below - auc) / firsts))))
}

/// Takes each row to be in the middle of its bin.
fn brier(first: &[f64], second: &[f64], edges: &[i64]) -> Option<f64> {
    let edge = |index: usize| to_float(edges[index.min(edges.len() - 1)], PRE_ACTIVATION);
    let error = |(bin, (first, second)): (usize, (&f64, &f64))| {
        let risk = sigmoid(edge(bin.saturating_sub(1)).midpoint(edge(bin)));
        first * risk * risk + second * (1.0 - risk) * (1.0 - risk)
    };
    let rows: f64 = first.iter().chain(second).sum();
    (rows >= 1.0).then(|| (first.iter().zip(second).enumerate().map(error).sum::<f64>() / rows).clamp(0.0, 1.0))
}
