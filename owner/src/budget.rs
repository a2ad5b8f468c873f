//! An owner's own account of its budget in a study, which no restore of a server can take back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use backprop::privacy::BUDGET_EPSILON;
use protocol::budget::{Ledger, Rho};
use protocol::{Digest, Fingerprint, JobId, JobState, JobSummary, StudyId, secret_file};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, Within, require};
use crate::locks::Locks;

const VERSION: u32 = 1;

/// How much the results of a study's jobs may show of each person in an owner's uploads, and how much they have.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// The most that all jobs together may spend, as an epsilon.
    pub cap: f64,
    /// What the jobs that were admitted have spent, whether or not they finished.
    pub spent: Rho,
    /// The jobs that the owner has approved and that have yet to start, with what each will spend.
    pub promised: BTreeMap<JobId, Rho>,
    /// The recipients of exact jobs on the owner's uploads. No bound holds against them.
    pub unbounded_towards: BTreeSet<Fingerprint>,
}

impl Budget {
    /// What further jobs may spend.
    pub fn left(&self) -> Rho {
        Rho::of(self.cap).less(self.spent + self.promised.values().copied().sum())
    }
}

/// A job that the owner has approved, and has not yet seen start or end.
#[derive(Serialize, Deserialize)]
pub(crate) struct Promise {
    /// The trust agent's era at the approval.
    pub era: Digest,
    pub cost: Rho,
    pub unbounded_towards: BTreeSet<Fingerprint>,
}

/// What the owner remembers of one study's budget.
#[derive(Serialize, Deserialize)]
pub(crate) struct Account {
    version: u32,
    /// The cap that was set from this folder.
    pub cap: Option<f64>,
    spent: Rho,
    unbounded_towards: BTreeSet<Fingerprint>,
    pub promises: BTreeMap<JobId, Promise>,
}

impl Default for Account {
    fn default() -> Self {
        Self {
            version: VERSION,
            cap: None,
            spent: Rho(0),
            unbounded_towards: BTreeSet::new(),
            promises: BTreeMap::new(),
        }
    }
}

impl Account {
    /// Counts a promised job as spent.
    pub fn spend(&mut self, job: JobId) {
        if let Some(promise) = self.promises.remove(&job) {
            self.spent = self.spent + promise.cost;
            self.unbounded_towards.extend(promise.unbounded_towards);
        }
    }

    /// Takes in what the servers say. The `ledger` must be newer than the list of `jobs`, and its cap verified.
    pub fn reconcile(&mut self, jobs: &[JobSummary], ledger: &Ledger) -> Budget {
        let states = BTreeMap::from_iter(jobs.iter().map(|job| (job.id, job.state)));
        for (job, era) in Vec::from_iter(self.promises.iter().map(|(&job, promise)| (job, promise.era))) {
            let state = states.get(&job).copied();
            // After a restore nobody can say that the job did not run. Only a restore makes the cloud forget one.
            if ledger.jobs.contains(&job) || era != ledger.era || state.is_none_or(|state| state == JobState::Finished)
            {
                self.spend(job);
            } else if state.is_some_and(JobState::has_ended) {
                self.promises.remove(&job);
            }
        }
        self.spent = self.spent.max(ledger.spent);
        self.unbounded_towards.extend(&ledger.unbounded_towards);
        let caps = self.cap.into_iter().chain(ledger.cap.as_ref().map(|cap| cap.claimed().epsilon));
        Budget {
            cap: caps.reduce(f64::min).unwrap_or(BUDGET_EPSILON),
            spent: self.spent,
            promised: self.promises.iter().map(|(&job, promise)| (job, promise.cost)).collect(),
            unbounded_towards: self.unbounded_towards.clone(),
        }
    }
}

/// The folder of an owner's accounts, if it has one.
#[derive(Default)]
pub(crate) struct Accounts(pub Option<PathBuf>);

impl Accounts {
    /// The locks of the same folder.
    pub fn locks(&self) -> Locks {
        Locks(self.0.clone())
    }

    fn path(&self, study: StudyId) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(format!("budget-{study}.json")))
    }

    pub fn read(&self, study: StudyId) -> Result<Account> {
        let Some(path) = self.path(study).filter(|path| path.exists()) else { return Ok(Account::default()) };
        let file = path.display();
        let account: Account = serde_json::from_slice(&secret_file::read(&path)?).within(|| {
            format!("{file} is damaged; restore it, or delete it to rely on the trust agent's ledger alone")
        })?;
        require!(account.version == VERSION, "{file} has version {}; upgrade Blindprop to read it", account.version);
        Ok(account)
    }

    /// Changes an account under a lock, so that of two commands at once neither undoes the other.
    pub fn change<T>(&self, study: StudyId, change: impl FnOnce(&mut Account) -> Result<T>) -> Result<T> {
        let Some(path) = self.path(study) else { return change(&mut Account::default()) };
        let _alone = self.locks().budgets()?;
        let mut account = self.read(study)?;
        let result = change(&mut account)?;
        secret_file::replace(&path, &serde_json::to_vec_pretty(&account).map_err(Error::invalid)?)?;
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first version of the file, with a promise that costs 30.
    const STORED: &str = r#"{"version": 1, "cap": 4.0, "spent": 100, "unbounded_towards": [], "promises": {
        "01010101010101010101010101010101": {"cost": 30, "unbounded_towards": [],
            "era": "0707070707070707070707070707070707070707070707070707070707070707"}}}"#;

    #[test]
    fn a_promise_is_spent_once_if_its_job_may_have_run_and_otherwise_not_at_all() {
        use JobState::{Cancelled, Failed, Finished, Proposed};
        let (id, proposer) = (JobId([1; 16]), Fingerprint([0; 16]));
        for (state, era, is_in_ledger, ledger_total, expected) in [
            (Proposed, 7, false, 100, (100, 1)),
            (Cancelled, 7, false, 100, (100, 0)),
            (Failed, 7, true, 130, (130, 0)),
            (Finished, 7, true, 500, (500, 0)),
            // The trust agent was restored, and has or has not noticed.
            (Failed, 8, false, 0, (130, 0)),
            (Finished, 7, false, 0, (130, 0)),
        ] {
            let jobs = [JobSummary { id, state, uploads: Vec::new(), proposer, proposed_at: 0, epsilon: None }];
            let ledger = Ledger {
                era: Digest([era; 32]),
                cap: None,
                spent: Rho(ledger_total),
                jobs: is_in_ledger.then_some(id).into_iter().collect(),
                unbounded_towards: BTreeSet::new(),
            };
            let mut account: Account = serde_json::from_str(STORED).unwrap();
            let budget = account.reconcile(&jobs, &ledger);
            assert_eq!(((budget.spent.0, budget.promised.len()), budget.cap), (expected, 4.0), "{state}");
            assert_eq!(account.reconcile(&jobs, &ledger), budget);

            // Both servers have gone back to before the job, and neither knows.
            let forgetful = Ledger { spent: Rho(0), jobs: BTreeSet::new(), ..ledger };
            let mut account: Account = serde_json::from_str(STORED).unwrap();
            assert_eq!(account.reconcile(&[], &forgetful).spent, Rho(130));
        }
    }
}
