//! How well a class's predicted risk discriminates and is calibrated, from counts of rows by bin of risk.

use serde::{Deserialize, Serialize};

use super::agreement::{reconcile, rising};
use super::figure::{Figure, Sum, occupied};
use super::recalibration::Recalibration;
use crate::fixed::formats::to_fixed;
use crate::fixed::functions::sigmoid;
use crate::network::readout::{RISK_LOGIT, RISK_PROBABILITY};

/// The risks at which a test's sensitivity and the like are given. A bin begins at each.
const THRESHOLDS: [f64; 10] = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9];
/// Where the other bins of a noisy job begin. Each has noise of its own, so they are few.
const COARSE: [f64; 7] = [0.035, 0.075, 0.15, 0.6, 0.8, 0.95, 0.98];
/// Bins of an exact job, as the logit up to which they reach and their width. Of two classes, and of a few more.
const FINE: [(f64, f64); 4] = [(5.0, 0.0625), (8.0, 0.125), (16.0, 0.5), (48.0, 2.0)];
const MEDIUM: [(f64, f64); 2] = [(2.0, 0.0625), (6.0, 0.25)];
const FEW_CLASSES: usize = 12;
/// A calibration plot has at most this many points.
const GROUPS: f64 = 10.0;

fn logit(risk: f64) -> f64 {
    libm::log(risk / (1.0 - risk))
}

/// The bins of one class's risk.
pub struct RiskBins {
    /// The logits at which one bin ends and the next begins.
    edges: Vec<f64>,
    classes: usize,
}

impl RiskBins {
    pub fn new(classes: usize, is_noisy: bool) -> Self {
        let mut edges: Vec<f64> = THRESHOLDS.map(logit).into();
        if is_noisy || classes > FEW_CLASSES {
            edges.extend(COARSE.map(logit));
        } else {
            let mut edge = 0.0;
            for &(reach, width) in if classes == 2 { &FINE[..] } else { &MEDIUM[..] } {
                while edge + width / 2.0 < reach {
                    edge += width;
                    edges.extend([-edge, edge]);
                }
            }
        }
        edges.sort_by(f64::total_cmp);
        Self { edges, classes }
    }

    pub fn len(&self) -> usize {
        self.edges.len() + 1
    }

    /// The least word of each bin, in the form of a readout's risks.
    pub fn starts(&self) -> Vec<i64> {
        let word = |&edge: &f64| match self.classes {
            2 => libm::ceil(libm::ldexp(edge, RISK_LOGIT as i32)) as i64,
            _ => to_fixed(sigmoid(edge), RISK_PROBABILITY),
        };
        [i64::MIN].into_iter().chain(self.edges.iter().map(word)).collect()
    }

    /// The logit that each bin's rows are taken to have.
    fn middles(&self) -> Vec<f64> {
        let inner = self.edges.windows(2).map(|ends| ends[0].midpoint(ends[1]));
        let (first, last) = (self.edges[0] - 1.0, self.edges[self.edges.len() - 1] + 1.0);
        [first].into_iter().chain(inner).chain([last]).collect()
    }

    /// The first bin whose rows have at least this risk.
    fn first_from(&self, risk: f64) -> usize {
        self.edges.partition_point(|&edge| edge <= logit(risk))
    }

    /// Of two classes, each cell of the confusion matrix counts the same rows as a class's bins on one side of 50%.
    pub fn reconcile(&self, confusion: &mut [Sum], counts: &mut [Sum]) {
        let halves =
            counts.chunks_mut(self.len()).flat_map(|own| <[_; 2]>::from(own.split_at_mut(self.first_from(0.5))));
        confusion.iter_mut().zip(halves).for_each(|(cell, half)| reconcile(cell, half));
    }

    /// The scores of a class, from the other rows' counts and then its own. Negative counts stay, since dropping them
    /// would bias the figures.
    pub fn read(&self, class: usize, prevalence: Figure, counts: &[Sum]) -> Option<RiskScores> {
        let (bins, (others, own), logits) = (self.len(), counts.split_at(self.len()), self.middles());
        let [all_others, all_own] = [others, own].map(|counts| Sum::total(counts.iter().copied()));
        let rows = Some(Sum::total([all_others, all_own])).filter(|rows| rows.stands_out())?.value;
        let risks: Vec<f64> = logits.iter().copied().map(sigmoid).collect();
        let brier = Figure::share(counts, rows, |counts| {
            let errors = risks.iter().copied().chain(risks.iter().map(|risk| 1.0 - risk));
            counts.iter().zip(errors).map(|(count, error)| count * error * error).sum::<f64>()
                / counts.iter().sum::<f64>()
        })?;
        let has_both = [all_others, all_own].iter().all(|all| all.value >= all.noise.max(0.5));
        let totals: Vec<Sum> = others.iter().zip(own).map(|(&other, &own)| Sum::total([other, own])).collect();
        let used = occupied(&totals).filter(|_| has_both).unwrap_or_default();
        // Bins that hold only noise would sway a slope, far out as they lie. An intercept needs every row.
        let fitted = |used: std::ops::Range<usize>, with_slope| {
            Recalibration { logits: &logits[used.clone()], others: &others[used.clone()], own: &own[used], with_slope }
                .figure()
        };
        let fewer = all_others.value.min(all_own.value);
        Some(RiskScores {
            class,
            prevalence,
            auc: Figure::share(counts, fewer, |counts| auc(&counts[..bins], &counts[bins..]))
                .filter(|auc| has_both && auc.interval != Some([0.0, 1.0])),
            brier,
            baseline_brier: prevalence.value * (1.0 - prevalence.value),
            calibration_slope: fitted(used, true),
            calibration_intercept: fitted(0..bins, false).filter(|_| has_both),
            roc: if has_both { roc(others, own) } else { Vec::new() },
            calibration: calibration(&risks, others, own, occupied(&totals).unwrap_or_default()),
            thresholds: in_order(THRESHOLDS.map(|risk| self.threshold(risk, others, own)).into(), prevalence),
        })
    }

    fn threshold(&self, risk: f64, others: &[Sum], own: &[Sum]) -> Threshold {
        let first = self.first_from(risk);
        let halves = |counts: &[Sum]| [&counts[..first], &counts[first..]].map(|half| Sum::total(half.iter().copied()));
        let ([true_negative, false_positive], [false_negative, true_positive]) = (halves(others), halves(own));
        Threshold {
            risk,
            sensitivity: Figure::proportion(true_positive, false_negative),
            specificity: Figure::proportion(true_negative, false_positive),
            positive_predictive_value: Figure::proportion(true_positive, false_positive),
            negative_predictive_value: Figure::proportion(true_negative, false_negative),
        }
    }
}

/// Undoes what noise alone can do: a sensitivity that rises with the risk, a specificity that falls, and predictive
/// values that do not follow from those and the prevalence.
fn in_order(mut thresholds: Vec<Threshold>, prevalence: Figure) -> Vec<Threshold> {
    fn level<'a>(figures: impl Iterator<Item = &'a mut Figure>) {
        let figures = Vec::from_iter(figures);
        let values = rising(&Vec::from_iter(figures.iter().map(|figure| figure.value)));
        figures.into_iter().zip(values).for_each(|(figure, value)| *figure = figure.moved_to(value));
    }
    if prevalence.noise == 0.0 {
        return thresholds;
    }
    level(thresholds.iter_mut().rev().filter_map(|at| at.sensitivity.as_mut()));
    level(thresholds.iter_mut().filter_map(|at| at.specificity.as_mut()));
    for at in &mut thresholds {
        let Some((sensitivity, specificity)) = at.sensitivity.zip(at.specificity) else { continue };
        let (own, others) = (prevalence.value, 1.0 - prevalence.value);
        let (found, cleared) = (own * sensitivity.value, others * specificity.value);
        for (figure, right, wrong) in [
            (&mut at.positive_predictive_value, found, others - cleared),
            (&mut at.negative_predictive_value, cleared, own - found),
        ] {
            *figure = figure.filter(|_| right + wrong > 0.0).map(|figure| figure.moved_to(right / (right + wrong)));
        }
    }
    thresholds
}

/// The scores of one class against all the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RiskScores {
    /// Its index among the label's categories.
    pub class: usize,
    /// Its share of the rows.
    pub prevalence: Figure,
    /// The area under the ROC curve. A model that knows nothing has 0.5.
    pub auc: Option<Figure>,
    /// The mean squared error of the risk.
    pub brier: Figure,
    /// That of giving every row the prevalence as its risk.
    pub baseline_brier: f64,
    /// The slope of a logistic regression of the class on the risk's logit. Below 1, the risks are too extreme.
    pub calibration_slope: Option<Figure>,
    /// Its intercept with the slope held at 1. Below 0, the risks are too high.
    pub calibration_intercept: Option<Figure>,
    /// Points of the ROC curve: one less the specificity, and the sensitivity.
    pub roc: Vec<[f64; 2]>,
    /// The rows in groups of rising risk.
    pub calibration: Vec<CalibrationGroup>,
    /// What acting on each of some risks would do.
    pub thresholds: Vec<Threshold>,
}

/// Rows with about the same prediction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CalibrationGroup {
    /// How many they are.
    pub rows: u64,
    /// Their mean prediction.
    pub predicted: f64,
    /// Their share of the class, or their mean label.
    pub observed: Figure,
}

/// The test that is positive from some risk on. A figure is absent if too few rows are behind it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold {
    /// That risk.
    pub risk: f64,
    /// The share of the class's rows that are positive.
    pub sensitivity: Option<Figure>,
    /// The share of the other rows that are negative.
    pub specificity: Option<Figure>,
    /// The share of the positive rows that are of the class.
    pub positive_predictive_value: Option<Figure>,
    /// The share of the negative rows that are not.
    pub negative_predictive_value: Option<Figure>,
}

/// How often a row of the class has a higher risk than another row. Two in the same bin count half.
fn auc(others: &[f64], own: &[f64]) -> f64 {
    let (mut below, mut pairs) = (0.0, 0.0);
    for (other, own) in others.iter().zip(own) {
        pairs += own * (below + other / 2.0);
        below += other;
    }
    pairs / (below * own.iter().sum::<f64>())
}

/// Noise can make a curve turn back, so each coordinate is made to rise.
fn roc(others: &[Sum], own: &[Sum]) -> Vec<[f64; 2]> {
    let coordinate = |counts: &[Sum]| {
        let total: f64 = counts.iter().map(|count| count.value).sum();
        let mut shares = vec![0.0];
        for count in counts.iter().rev() {
            shares.push(shares[shares.len() - 1] + count.value / total);
        }
        [&[0.0], &rising(&shares)[1..counts.len()], &[1.0]].concat()
    };
    let mut points: Vec<[f64; 2]> = coordinate(others).into_iter().zip(coordinate(own)).map(Into::into).collect();
    points.dedup();
    points
}

/// Neighbouring bins, joined into runs that have about a tenth of the rows each, and far more than their noise.
pub(super) fn runs_of_bins(counts: &[Sum], bins: std::ops::Range<usize>) -> Vec<std::ops::Range<usize>> {
    let rows = |run: std::ops::Range<usize>| Sum::total(counts[run].iter().copied());
    let least = (rows(bins.clone()).value / GROUPS).max(10.0);
    let (mut runs, mut start) = (Vec::new(), bins.start);
    for end in bins.start + 1..=bins.end {
        let (run, rest) = (rows(start..end), rows(end..bins.end));
        let is_full = run.value >= least.max(5.0 * run.noise) && rest.value >= (least / 2.0).max(4.0 * rest.noise);
        if is_full || end == bins.end {
            runs.push(start..end);
            start = end;
        }
    }
    runs
}

fn calibration(risks: &[f64], others: &[Sum], own: &[Sum], bins: std::ops::Range<usize>) -> Vec<CalibrationGroup> {
    let totals: Vec<Sum> = others.iter().zip(own).map(|(&other, &own)| Sum::total([other, own])).collect();
    let group = |run: std::ops::Range<usize>| {
        let [others, own] = [others, own].map(|counts| Sum::total(counts[run.clone()].iter().copied()));
        let weights = || totals[run.clone()].iter().map(|total| total.value.max(0.0));
        let predicted = weights().zip(&risks[run.clone()]).map(|(rows, risk)| rows * risk).sum::<f64>();
        Some(CalibrationGroup {
            rows: libm::round(others.value + own.value) as u64,
            observed: Figure::proportion(own, others)?,
            predicted: predicted / weights().sum::<f64>(),
        })
    };
    runs_of_bins(&totals, bins).into_iter().filter_map(group).collect()
}
