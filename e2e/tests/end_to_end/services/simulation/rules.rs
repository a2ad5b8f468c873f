//! What must hold once the services have settled.

use std::collections::BTreeSet;

use backprop::{
    Outcome, Program,
    privacy::{BUDGET_EPSILON, NoiseSeed},
};
use owner::{Client, Error, Job};
use protocol::{
    Digest, JobState, Kind,
    budget::{Ledger, Rho},
};
use service::{run::NoiseSource, sql};

use super::{
    owners::Promise,
    steps::{Action, Holder, JobKind, Served},
    template::{EPSILON, QUOTA, TEMPLATE, endpoints},
    world::World,
};
use crate::services::fixture::{Table, program};

/// An action may be refused, or find a service away. It never meets damage, or an answer that fails its checks.
pub fn check_refusal(error: &Error) {
    let is_alarming = matches!(error.kind(), Some(Kind::Damaged | Kind::Internal | Kind::Malformed | Kind::Other))
        || matches!(error, Error::Protocol(protocol::Error::Untrusted(_) | protocol::Error::Garbled { .. }));
    assert!(!is_alarming, "an unclear failure: {error}");
}

impl World {
    /// The promises that some service has known of at every moment since they were given.
    fn binding(&self) -> impl Iterator<Item = &Promise> {
        self.services.known[0].iter().map(|&position| &self.promises[position])
    }

    fn have_both_gone_back(&self) -> bool {
        self.services.restores.iter().all(|&times| times > 0)
    }

    pub fn check_retired_keys(&self) {
        for promise in self.binding() {
            let Promise::Retired(keys) = promise else { continue };
            let refusal = Client::new(keys.clone(), endpoints(&self.services.machines)).unwrap().standing().err();
            assert_eq!(refusal.and_then(|error| error.kind()), Some(Kind::Unauthenticated), "a retired key is back");
        }
    }

    pub fn check_promises(&self) {
        let [cloud, trust_agent] = &self.services.machines;
        let at_both =
            |query: &dyn Fn() -> sql::Query| [cloud, trust_agent].map(|machine| machine.read::<usize>(query())[0]);
        let kept_models = at_both(&|| sql!("SELECT COUNT(*) FROM kept_models"));
        let mut answered = [0; 2];
        for promise in self.binding() {
            match *promise {
                Promise::Replaced(upload) | Promise::Withdrawn(upload) => {
                    let chunks = cloud.read::<i64>(sql!("SELECT 1 FROM chunks WHERE upload = $1", upload));
                    let key = trust_agent
                        .read::<i64>(sql!("SELECT 1 FROM upload_keys WHERE id = $1 AND seed IS NOT NULL", upload));
                    assert!(chunks.is_empty() && key.is_empty(), "a withdrawn upload is back");
                    let ends_model = matches!(promise, Promise::Withdrawn(_)) && upload == TEMPLATE.kept.1;
                    assert!(!ends_model || kept_models == [0; 2], "a kept model is back");
                }
                Promise::Removed => {
                    assert_eq!(
                        at_both(&|| sql!("SELECT COUNT(*) FROM departures")),
                        [1; 2],
                        "a removed member is back"
                    );
                }
                Promise::Answered(served) => answered[served as usize] += 1,
                Promise::Retired(_) => {}
            }
        }
        let south = self.owners.holders[Holder::South as usize].fingerprint();
        for (served, table) in [(Served::Published, "name_grants"), (Served::Kept, "kept_queries")] {
            let (least, most) = (answered[served as usize], self.owners.asked[served as usize]);
            if most > 0 && (served == Served::Published || kept_models == [1; 2]) {
                let used = format!("SELECT COALESCE(SUM(used), 0) FROM {table} WHERE owner = $1").leak() as &str;
                let used = at_both(&|| sql!(used, south));
                assert!(
                    used.iter().all(|used| (least..=most).contains(used)),
                    "{used:?} rows of {least} to {most} are counted"
                );
            }
            assert!(least <= QUOTA || self.have_both_gone_back(), "a quota was renewed");
        }
    }

    /// Each upload that the trust agent has no key for is marked, and its owner can send it again or withdraw it.
    pub fn mend_uploads(&mut self) {
        if self.services.restores == [0; 2] {
            return;
        }
        let study = self.owners.study().unwrap();
        for (position, upload) in study.uploads.iter().enumerate() {
            let key = sql!("SELECT 1 FROM upload_keys WHERE id = $1 AND seed IS NOT NULL", upload.id);
            assert_eq!(study.is_lost(upload.id), self.services.machines[1].read::<i64>(key).is_empty());
            if study.is_lost(upload.id) {
                let holder = self.owners.holders.iter().find(|holder| holder.fingerprint() == upload.owner).unwrap();
                if (position + upload.rows) % 2 == 0 {
                    holder.withdraw(upload.id).unwrap();
                } else {
                    assert_ne!(Table::of(&upload.columns, 0..upload.rows).send(holder, &study).id, upload.id);
                }
                assert!(self.owners.study().unwrap().uploads.iter().all(|left| left.id != upload.id));
                self.seen.push("a lost upload was mended".into());
            }
        }
    }

    /// Which of the causes that this sequence has given a job's failure names.
    fn cause_of(&self, reason: &str) -> &'static str {
        let has = |wanted: fn(&Action) -> bool| self.actions.iter().any(wanted);
        let was_restored = self.services.restores != [0; 2];
        let causes = [
            ("restored", was_restored),
            ("withdrawn", was_restored || has(|action| matches!(action, Action::Replace(_) | Action::Withdraw(_)))),
            ("has changed its key", has(|action| matches!(action, Action::Rotate(_)))),
            ("budget", was_restored || self.owners.jobs.iter().filter(|(kind, _)| *kind == JobKind::Noisy).count() > 1),
        ];
        let named = causes.into_iter().find(|&(words, is_given)| is_given && reason.contains(words));
        named.unwrap_or_else(|| panic!("a job failed for no clear reason: {reason}")).0
    }

    /// Every job ends, `watch` and `fetch` agree on how, and every model that was ever fetched is right.
    pub fn check_jobs(&mut self) {
        for position in 0..self.owners.jobs.len() {
            // A job waits again for an owner who has changed its key.
            let ended = self.owners.run(position).and_then(|status| match status.state {
                JobState::Proposed => self.owners.run(position),
                _ => Ok(status),
            });
            self.trace.push(format!("  job {position}: {ended:?}"));
            let job = &self.owners.jobs[position].1;
            let outcome = match ended {
                Ok(status) if status.state == JobState::Finished => {
                    let has_reused = status.tally.is_some_and(|tally| tally.reused_products > 0);
                    self.seen.extend(has_reused.then(|| "a job resumed from stored products".into()));
                    "gave the right model".into()
                }
                Ok(status) => {
                    assert!(status.state.has_ended() && self.owners.north().outcome(job).is_err());
                    format!("failed: {}", self.cause_of(&status.reason.unwrap_or_default()))
                }
                Err(error @ Error::OverBudget { .. }) => {
                    format!("was not approved: {}", self.cause_of(&error.to_string()))
                }
                Err(error) => {
                    let status = self.owners.north().status(job.id).map_err(|error| error.kind());
                    let is_lost = self.services.restores[0] > 0 && status.err() == Some(Some(Kind::NotFound));
                    assert!(is_lost, "watch and fetch disagree: {error}");
                    "was lost with the cloud's database".into()
                }
            };
            self.seen.push(format!("a job {outcome}"));
        }
        self.services.witness();
        for (position, fetched) in &self.owners.fetched {
            assert!(self.right_models(&self.owners.jobs[*position].1).any(|right| right == *fetched), "a wrong model");
            self.seen.push("a fetched model was right".into());
        }
    }

    /// The clear arithmetic's model for each run of a job.
    fn right_models(&self, job: &Job) -> impl Iterator<Item = Outcome> {
        let tables = Vec::from_iter(job.uploads.iter().map(|upload| Table::of(&upload.columns, 0..upload.rows)));
        let (machines, plain) = (&self.services.machines, program(&tables, &job.settings));
        let blur = NoiseSource::Secret.blur_seed(machines[0].context(), job.id, &job.settings);
        let join = plain.join().clone().blurred(plain.layout(), &job.settings, &blur);
        let program = Program::new(plain.layout().clone(), job.settings.clone(), join).unwrap();
        let codes = Vec::from_iter(tables.into_iter().map(|table| table.codes));
        self.services.computed.iter().filter(|run| run.job == job.id).map(move |run| {
            let noise = |at: usize| {
                let drawn = &self.services.seeds[at][&run.seeds[at]];
                let seed =
                    machines[at].context().cipher.open("seed of the run", &[&drawn.job.0], &drawn.wrapped).unwrap();
                NoiseSeed::from_bytes(Digest::of("noise of a run", &[&seed]).0)
            };
            let seeds = Vec::from_iter((0..2).filter(|_| job.settings.epsilon.is_some()).map(noise));
            backprop::train_clear(&program, &codes, &seeds, &mut |_| ()).unwrap()
        })
    }

    pub fn check_budgets_and_noise(&mut self) {
        let runs = &self.services.computed;
        for at in 0..2 {
            let seeds = BTreeSet::from_iter(runs.iter().map(|run| run.seeds[at]));
            assert_eq!(seeds.len(), runs.len(), "a seed served two computations: {runs:?}");
        }
        let is_noisy = |id| self.owners.jobs.iter().any(|(kind, job)| job.id == id && *kind == JobKind::Noisy);
        let spent: Rho = runs.iter().filter(|run| is_noisy(run.job)).map(|_| Rho::of(EPSILON)).sum();
        assert!(spent <= Rho::of(BUDGET_EPSILON), "a budget was overspent");
        for holder in self.owners.holders.iter().filter(|_| spent > Rho(0)) {
            assert!(holder.budget(&TEMPLATE.study).unwrap().spent >= spent, "a budget was renewed");
            let ledger: Ledger = holder.trust_agent().get(&format!("/v1/budgets/{}", TEMPLATE.study.id)).unwrap();
            assert!(self.have_both_gone_back() || ledger.spent >= spent, "the trust agent's ledger was renewed");
        }
    }
}
