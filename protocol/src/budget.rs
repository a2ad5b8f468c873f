//! An owner's budget in a study: how much the results of all jobs together may show of one person's cells.

use std::{collections::BTreeSet, iter::Sum, ops::Add};

use backprop::privacy::{epsilon_of, rho_of};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    ids::{Digest, Fingerprint, JobId, StudyId},
    problem::{Kind, Problem},
    signed::{Signed, statements},
};

statements!(Cap = "budget-cap");

/// The greatest cap, as an epsilon.
pub const MAX_CAP: f64 = 100_000.0;

/// A loss of privacy, in billionths of zCDP's rho. Unlike epsilons, these add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Rho(pub u64);

impl Rho {
    const UNIT: f64 = 1e-9;

    /// What a job with this epsilon is charged, and what a cap of this epsilon allows.
    pub fn of(epsilon: f64) -> Self {
        Self((rho_of(epsilon) / Self::UNIT).ceil() as u64)
    }

    /// Its epsilon, to three decimals.
    pub fn epsilon(self) -> f64 {
        (epsilon_of(self.0 as f64 * Self::UNIT) * 1000.0).round() / 1000.0
    }

    /// What remains of it after `spent`.
    pub fn less(self, spent: Self) -> Self {
        Self(self.0.saturating_sub(spent.0))
    }
}

impl Add for Rho {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Rho {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}

/// The most that an owner lets a study's jobs spend.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cap {
    /// The study.
    pub study: StudyId,
    /// Whose budget it is.
    pub owner: Fingerprint,
    /// The epsilon of all jobs together.
    pub epsilon: f64,
}

impl Cap {
    /// Checks its range.
    pub fn check(&self) -> Result<(), Problem> {
        let detail = format!("a cap must be from 0 to {MAX_CAP}, not {}", self.epsilon);
        Kind::OverLimit.unless((0.0..=MAX_CAP).contains(&self.epsilon), detail)
    }
}

/// What an approval says of its owner's budget, so that no restore of the trust agent can renew that.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Allowance {
    /// The trust agent's era. The approval is void in any other.
    pub era: Digest,
    /// What the owner knows to be spent before this job.
    pub spent: Rho,
    /// The owner's cap.
    pub cap: Rho,
}

/// The trust agent's account of one owner's budget in a study.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Ledger {
    /// Names the time since the trust agent was last restored.
    pub era: Digest,
    /// The signed cap, if the owner has set one.
    #[schema(value_type = Option<String>)]
    pub cap: Option<Signed<Cap>>,
    /// What the jobs with noise have spent.
    pub spent: Rho,
    /// The jobs that were admitted with an upload of the owner's.
    pub jobs: BTreeSet<JobId>,
    /// The other recipients of those that were exact.
    pub unbounded_towards: BTreeSet<Fingerprint>,
}
