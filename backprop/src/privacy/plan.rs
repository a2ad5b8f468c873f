//! Every sum that a noisy job discloses or steers by, with its share of rho and the sigmas that follow.
//!
//! A person is on one side of the holdout, so each side may spend the whole of rho.

use serde::Serialize;
use strum::VariantArray;

use super::accounting::{gradient_sensitivity, rho_of, unit_sigma};
use crate::fixed::Range;
use crate::fixed::formats::{INDICATOR, NOISY_COUNT, NOISY_GRADIENT};
use crate::job::sites::SiteColumn;
use crate::job::split::Split;
use crate::network::optimizer::MOMENTUM_DECAY;
use crate::statistics::cohort;
use crate::statistics::sheet::Sheet;
use crate::survival::{self, level::Level};
use crate::{CODE, Feature, JobKind, Layout, Optimizer, Settings, features_of};

/// The range of what one row adds to the evidence of a false join between two uploads.
pub const ROW_EVIDENCE: Range = Range::new(-1, 3);
/// A number's distance from its mean is clamped to an eighth of its column's range. A drafted range is some twenty
/// standard deviations wide.
pub const DEVIATION_LIMIT: i64 = 1 << 13;
/// An indicator's deviation is several times a number's, so its mean needs less precision.
const INDICATOR_WEIGHT: f64 = 1.0 / 9.0;

/// A vector of sums that gets noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray, strum::IntoStaticStr)]
pub enum Disclosure {
    /// For each two uploads that hold the same column, the evidence that their IDs differ in meaning.
    FalseJoin,
    /// The number of labelled training rows.
    TrainingRows,
    /// For each group of features its filled cells, for each feature its sum, and the classes if they are balanced.
    Means,
    /// For each number, the sum of its clamped distances from the mean, and then that of their sizes.
    Deviations,
    /// Each step's clipped gradient.
    Gradients,
    /// In a survival job, the training rows' events and those that the trained model expects.
    Level,
    /// The sums that give the scores of the holdout, or of an `evaluate` job, overall and by owner.
    Scores,
    /// The sums of a `describe` job.
    Cohort,
}

impl Disclosure {
    /// Its share of the job's rho.
    pub fn share(self, layout: &Layout) -> f64 {
        match (self, layout.classes()) {
            (Self::FalseJoin, _) => 0.02,
            (Self::TrainingRows, _) => 0.01,
            (Self::Means, _) => 0.05,
            (Self::Deviations, _) => 0.08,
            (Self::Level, _) if layout.event.is_some() => 0.03,
            (Self::Level, _) => 0.0,
            (Self::Gradients, _) if layout.event.is_some() => 0.81,
            (Self::Gradients, _) => 0.84,
            (Self::Scores | Self::Cohort, _) => 0.98,
        }
    }

    /// One server's sigma for a sensitivity of 1 in one row.
    pub fn unit_sigma(self, layout: &Layout, epsilon: f64) -> f64 {
        f64::from(layout.rows_per_person) * unit_sigma(self.share(layout) * rho_of(epsilon))
    }
}

/// Features whose cells are filled or empty together, and so share one count.
pub struct Group {
    /// Positions among the standardised features.
    pub features: std::ops::Range<usize>,
    /// Whether it is a number's position, and not indicators.
    pub is_number: bool,
}

impl Group {
    pub fn all(layout: &Layout) -> Vec<Self> {
        let mut end = 0;
        let group = |same: &[(usize, Feature)]| {
            end += same.len();
            Self { features: end - same.len()..end, is_number: same[0].1 == Feature::Position }
        };
        let together = |a: &(usize, Feature), b: &(usize, Feature)| a.0 == b.0 && b.1 != Feature::Empty;
        features_of(&layout.scaled_columns()).chunk_by(together).map(group).collect()
    }

    /// The word that stands for the top of a feature's range.
    fn top(&self) -> i64 {
        if self.is_number { CODE.max + 1 } else { INDICATOR }
    }

    /// What is taken from each filled cell before it is summed. It halves what an emptied cell moves a single sum.
    pub fn middle(&self) -> i64 {
        if self.features.len() == 1 { self.top() / 2 } else { 0 }
    }

    /// The sigmas of its count and of each sum, by which a changed cell moves them all by at most 1.
    ///
    /// A single sum moves by the top, or by half that and the count by 1. Of several, two move, or one and the count.
    fn sigmas(&self) -> (f64, f64) {
        let (count, sum) = if self.features.len() == 1 { (4.0 / 3.0, 1.0) } else { (2.0, 2.0) };
        (libm::sqrt(count), libm::sqrt(sum) * self.top() as f64)
    }

    fn weight(&self) -> f64 {
        if self.is_number { 1.0 } else { INDICATOR_WEIGHT }
    }
}

/// The noise of one job. It follows from the settings and the public sizes alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NoisePlan {
    /// For each disclosure, one server's sigma for each element. The gradients have one for all.
    pub(super) sigmas: Vec<Vec<u64>>,
    /// No row's gradient is longer than this. Gradients are counted in this unit.
    pub clip_norm: f64,
    /// The first step's learning rate, for gradients in that unit.
    pub rate: f64,
}

impl NoisePlan {
    /// `pairs` is the number of pairs of uploads that are checked for a false join.
    pub fn new(
        layout: &Layout,
        settings: &Settings,
        epsilon: f64,
        split: &Split,
        pairs: usize,
        sites: &[SiteColumn],
    ) -> Self {
        // The more rows, the less the noise matters, and the more the bias of a low limit does.
        let clip_norm = (libm::sqrt(split.training_rows as f64 * libm::sqrt(rho_of(epsilon))) / 16.0).clamp(1.5, 4.0);
        let sigmas = |&disclosure: &Disclosure| {
            let unit = disclosure.unit_sigma(layout, epsilon);
            let sensitivities = sensitivities(disclosure, layout, settings, split, pairs, sites);
            sensitivities.into_iter().map(|sensitivity| libm::ceil(unit * sensitivity) as u64).collect()
        };
        let mut plan = Self { sigmas: Disclosure::VARIANTS.iter().map(sigmas).collect(), clip_norm, rate: 0.0 };
        plan.rate = match (settings.optimizer, settings.learning_rate) {
            (Optimizer::Sgd, Some(rate)) => rate * clip_norm,
            (Optimizer::Sgd, None) => plan.suitable_rate(split),
            _ => settings.initial_rate(layout),
        };
        plan
    }

    /// The same, with the noise on the holdout's scores cut to their last place. It guarantees nothing.
    pub fn with_exact_scores(mut self) -> Self {
        self.sigmas[Disclosure::Scores as usize].fill(1);
        self
    }

    pub fn sigmas(&self, disclosure: Disclosure) -> &[u64] {
        &self.sigmas[disclosure as usize]
    }

    /// The standard deviation of both servers' noise together, on one element.
    pub fn deviation(&self, disclosure: Disclosure, element: usize) -> f64 {
        self.sigmas(disclosure)[element] as f64 * std::f64::consts::SQRT_2
    }

    /// The rate at which the noise of all steps moves each weight by about a quarter, unless that is unstable.
    fn suitable_rate(&self, split: &Split) -> f64 {
        let noise = libm::ldexp(self.deviation(Disclosure::Gradients, 0), -(NOISY_GRADIENT as i32));
        let batch = split.training_rows as f64 / split.batches as f64;
        (0.45 * batch / (noise * libm::sqrt(split.steps() as f64))).min(1.2)
    }
}

/// For each element, what it must be divided by for one changed row to move the whole vector by at most 1.
fn sensitivities(
    disclosure: Disclosure,
    layout: &Layout,
    settings: &Settings,
    split: &Split,
    pairs: usize,
    sites: &[SiteColumn],
) -> Vec<f64> {
    let one_count = f64::from(1 << NOISY_COUNT);
    match disclosure {
        Disclosure::FalseJoin => {
            vec![(ROW_EVIDENCE.max - ROW_EVIDENCE.min) as f64 * libm::sqrt(pairs as f64); pairs]
        }
        Disclosure::TrainingRows => vec![one_count],
        Disclosure::Means => {
            let (groups, classes) = (Group::all(layout), if settings.balance_classes { layout.classes() } else { 0 });
            let total = groups.iter().map(Group::weight).sum::<f64>() + f64::from(classes > 0);
            let spread = |group: &Group| libm::sqrt(total / group.weight());
            let counts = groups.iter().map(|group| group.sigmas().0 * spread(group));
            let sums = groups.iter().flat_map(|group| vec![group.sigmas().1 * spread(group); group.features.len()]);
            counts.chain(sums).chain(vec![libm::sqrt(2.0 * total); classes]).collect()
        }
        // A distance and its size together move by at most twice the limit.
        Disclosure::Deviations => {
            let numbers = layout.scaled_columns().into_iter().filter(|column| column.is_number()).count();
            vec![2.0 * DEVIATION_LIMIT as f64 * libm::sqrt(numbers as f64); 2 * numbers]
        }
        Disclosure::Gradients => {
            let decay = 1.0 - libm::exp2(-f64::from(MOMENTUM_DECAY));
            let (row, rounding) = (f64::from(2 << NOISY_GRADIENT), libm::sqrt(settings.parameters(layout) as f64));
            vec![gradient_sensitivity(split.batches, split.epochs, decay, row, rounding)]
        }
        Disclosure::Level if settings.survival.is_some() => Level::sensitivities(),
        Disclosure::Scores if settings.kind != JobKind::Describe => match &settings.survival {
            Some(survival) => survival::scores::table(survival, true).scaled_sensitivities(),
            None => Sheet::new(layout, true).table(sites.len()).scaled_sensitivities(),
        },
        Disclosure::Cohort if settings.kind == JobKind::Describe => {
            cohort::table(layout, sites, true).scaled_sensitivities()
        }
        Disclosure::Level | Disclosure::Scores | Disclosure::Cohort => Vec::new(),
    }
}
