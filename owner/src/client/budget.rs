//! Showing, capping and spending an owner's budget in a study.

use std::collections::BTreeSet;

use protocol::budget::{Allowance, Cap, Ledger, Rho};
use protocol::{Fingerprint, JobId, JobState, JobSummary, Kind, StudyId};

use super::{Client, studies::Study};
use crate::budget::{Budget, Promise};
use crate::error::{Error, Result, require};

impl Client {
    /// This owner's budget in a study.
    pub fn budget(&self, study: &Study) -> Result<Budget> {
        self.budget_with(study, &self.jobs(study.id)?)
    }

    /// The same, where the study's `jobs` have just been fetched.
    pub(super) fn budget_with(&self, study: &Study, jobs: &[JobSummary]) -> Result<Budget> {
        let mut account = self.accounts.read(study.id)?;
        Ok(account.reconcile(jobs, &self.ledger(study)?))
    }

    /// Signs the most that all of a study's jobs together may spend. It holds for jobs that are already approved too.
    pub fn set_cap(&self, study: &Study, epsilon: f64) -> Result<Budget> {
        let cap = Cap { study: study.id, owner: self.fingerprint(), epsilon };
        cap.check().map_err(Error::invalid)?;
        self.accounts.change(study.id, |account| {
            account.cap = Some(epsilon);
            self.send_signed(cap, |cap| Ok(self.trust_agent.put::<()>(&format!("{}/cap", path(study.id)), &cap)?))
        })?;
        self.budget(study)
    }

    /// Sets aside what a job will spend of this owner's budget, and returns what its approval must say.
    pub(crate) fn promise(
        &self,
        study: &Study,
        job: JobId,
        epsilon: Option<f64>,
        recipients: &[Fingerprint],
    ) -> Result<Allowance> {
        self.accounts.change(study.id, |account| {
            let jobs = self.jobs(study.id)?;
            let ledger = self.ledger(study)?;
            let mut budget = account.reconcile(&jobs, &ledger);
            // The cloud ignores an approval of a job that no longer waits for any.
            let waits = jobs.iter().all(|listed| listed.id != job || listed.state == JobState::Proposed);
            if waits && !ledger.jobs.contains(&job) {
                budget.promised.remove(&job);
                let (cost, left) = (epsilon.map(Rho::of).unwrap_or_default(), budget.left());
                require!(cost <= left, Error::OverBudget { epsilon: cost.epsilon(), left: left.epsilon() });
                let readers =
                    recipients.iter().copied().filter(|&other| epsilon.is_none() && other != self.fingerprint());
                account
                    .promises
                    .insert(job, Promise { era: ledger.era, cost, unbounded_towards: BTreeSet::from_iter(readers) });
            }
            Ok(Allowance { era: ledger.era, spent: budget.spent, cap: Rho::of(budget.cap) })
        })
    }

    /// Stores that a job has run, in case both servers go back to when it still waited.
    pub(super) fn note_spent(&self, study: StudyId, job: JobId) -> Result<()> {
        if !self.accounts.read(study)?.promises.contains_key(&job) {
            return Ok(());
        }
        self.accounts.change(study, |account| {
            account.spend(job);
            Ok(())
        })
    }

    pub(crate) fn ledger(&self, study: &Study) -> Result<Ledger> {
        let ledger: Ledger = self.trust_agent.get(&path(study.id))?;
        if let Some(signed) = &ledger.cap {
            let cap = study.directory.get(self.fingerprint())?.once_signed(signed)?;
            Kind::BadSignature.unless(cap.study == study.id, "the budget's cap is that of another study")?;
        }
        Ok(ledger)
    }
}

fn path(study: StudyId) -> String {
    format!("/v1/budgets/{study}")
}
