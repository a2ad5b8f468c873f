//! The figures of a model on rows that it was not trained on, from sums that may have noise.

use serde::{Deserialize, Serialize};

use super::result::{JobResult, Part};
use crate::statistics::agreement::{reconcile_sites, with_mean};
use crate::statistics::figure::{Figure, Sum};
use crate::statistics::regression::{ErrorSums, RegressionScores};
use crate::statistics::risks::RiskScores;
use crate::statistics::sheet::Sheet;
use crate::survival::{self, SurvivalScores};
use crate::{Layout, Settings};

/// How a model did on a job's holdout, or on all rows of an `evaluate` job.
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
    /// The second of two classes, or each of several that stands out from the noise, against the others.
    pub risks: Vec<RiskScores>,
    /// All the scores of a regression.
    pub regression: Option<RegressionScores>,
    /// All those of a survival model.
    pub survival: Option<SurvivalScores>,
    /// Where several owners hold the label: the position of each one's first upload, and the scores of its rows if it
    /// has enough.
    pub sites: Vec<(usize, Option<Holdout>)>,
}

impl Holdout {
    /// Reads a result's scores. `None` if it has too few labels to score.
    pub fn read(layout: &Layout, epsilon: Option<f64>, result: &JobResult) -> Option<Self> {
        let (sheet, groups) = (Sheet::new(layout, epsilon.is_some()), result.groups());
        let mut sums = sheet.table(groups.len()).read(&result[Part::Scores], layout, epsilon);
        let width = (sums.len() / (1 + groups.len())).max(1);
        reconcile_sites(&mut sums, width);
        let mut sheets = sums.chunks_mut(width).map(|sums| match sheet.classes {
            0 => Self::of_regression(sheet, sums),
            _ => Self::of_classifier(sheet, sums),
        });
        let overall = sheets.next()??;
        let mut holdout = Self { sites: groups.iter().map(|group| group.site).zip(sheets).collect(), ..overall };
        if epsilon.is_some() {
            holdout.average_sites(|own| own.accuracy.as_mut());
            if sheet.classes == 2 {
                holdout.average_sites(|own| Some(&mut own.risks.first_mut()?.brier));
                for own in holdout.sites.iter_mut().filter_map(|(_, own)| own.as_mut()) {
                    own.brier = own.risks.first().map(|second| second.brier.value);
                }
            }
        }
        Some(holdout)
    }

    /// Makes the sites' values of a mean over rows average to the whole's, if all have one. Each has more noise than the
    /// whole, and is so kept further from 0 and 1.
    fn average_sites(&mut self, figure: fn(&mut Self) -> Option<&mut Figure>) -> Option<()> {
        let whole = figure(self)?.value;
        let sites = self.sites.iter_mut().map(|(_, own)| Some((own.as_ref()?.rows as f64, figure(own.as_mut()?)?)));
        let sites: Vec<_> = sites.collect::<Option<_>>()?;
        let values = with_mean(whole, &Vec::from_iter(sites.iter().map(|(rows, own)| (*rows, own.value))));
        sites.into_iter().zip(values).for_each(|((_, own), value)| *own = own.moved_to(value));
        Some(())
    }

    /// The same for a training job.
    pub(super) fn of_trained(
        layout: &Layout,
        settings: &Settings,
        epsilon: Option<f64>,
        result: &JobResult,
    ) -> Option<Self> {
        let Some(survival) = &settings.survival else { return Self::read(layout, epsilon, result) };
        survival::scores::read(
            survival,
            layout,
            epsilon,
            &result[Part::Scores],
            &survival.biases(&result[Part::Weights]),
        )
    }

    fn of_classifier(sheet: Sheet, sums: &mut [Sum]) -> Option<Self> {
        let (classes, bins) = (sheet.classes, sheet.risk_bins());
        let (confusion, risks) = sums.split_at_mut(classes.pow(2));
        if classes == 2 {
            bins.reconcile(confusion, risks);
        }
        let on_diagonal = |is_on: bool| {
            Sum::total(
                confusion.iter().zip(0..).filter(|(_, at)| (at % (classes + 1) == 0) == is_on).map(|(&sum, _)| sum),
            )
        };
        let (right, wrong) = (on_diagonal(true), on_diagonal(false));
        let (accuracy, rows) = (Figure::proportion(right, wrong)?, right.value + wrong.value);
        let totals: Vec<Sum> = confusion.chunks(classes).map(|row| Sum::total(row.iter().copied())).collect();
        let share = |class: usize| {
            Figure::proportion(totals[class], Sum::total(totals[..class].iter().chain(&totals[class + 1..]).copied()))
        };
        let tables = sheet.scored_classes().zip(risks.chunks(2 * bins.len()));
        let risks: Vec<RiskScores> =
            tables.filter_map(|(class, counts)| bins.read(class, share(class)?, counts)).collect();
        let second = risks.first().filter(|_| classes == 2);
        Some(Self {
            rows: libm::round(rows) as u64,
            confusion: confusion
                .chunks(classes)
                .map(|row| row.iter().map(|sum| sum.count().value as u64).collect())
                .collect(),
            accuracy: Some(accuracy),
            baseline: (0..classes).filter_map(share).map(|share| share.value).reduce(f64::max),
            auc: second.and_then(|second| second.auc),
            brier: second.map(|second| second.brier.value),
            risks,
            ..Self::default()
        })
    }

    fn of_regression(Sheet { is_noisy, .. }: Sheet, sums: &[Sum]) -> Option<Self> {
        let (rows, scores) = ErrorSums { is_noisy }.read(sums)?;
        Some(Self { rows, rmse: Some(scores.rmse.value), regression: Some(scores), ..Self::default() })
    }
}
