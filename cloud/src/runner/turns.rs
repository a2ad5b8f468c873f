//! Whose turn it is. Slots are shared among studies, and among proposers, so that founding studies buys none.

use std::{collections::HashMap, time::Duration};

use protocol::{Fingerprint, JobId, StudyId};
use service::{DbSession, Result, sql};

/// An approved job that has not ended.
#[derive(Clone, Copy)]
struct Entry {
    job: JobId,
    study: StudyId,
    proposer: Fingerprint,
    holds_slot: bool,
    /// When any job of its study, and any of its proposer, last held a slot.
    served_at: [i64; 2],
}

/// A job's claim to a slot. The least is the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// The slots that other jobs of its study hold, and those of its proposer.
    held: [usize; 2],
    /// The two times at which they were served, the later first.
    served_at: [i64; 2],
}

/// The approved jobs of all processes, oldest first.
pub struct Queue(Vec<Entry>);

impl Queue {
    pub async fn load(session: &mut DbSession) -> Result<Self> {
        let now = session.now().await?;
        let rows = sql!(
            "SELECT id, study, proposer, lease_expires,
                 (SELECT MAX(served_at) FROM jobs WHERE study = j.study),
                 (SELECT MAX(served_at) FROM jobs WHERE proposer = j.proposer)
             FROM jobs j WHERE state IN ('queued', 'running') ORDER BY place"
        );
        let entry = |(job, study, proposer, expires, of_study, of_proposer): (_, _, _, i64, _, _)| Entry {
            job,
            study,
            proposer,
            holds_slot: expires >= now,
            served_at: [of_study, of_proposer],
        };
        Ok(Self(rows.all(session).await?.into_iter().map(entry).collect()))
    }

    /// The waiting job that gets the next free slot.
    pub fn next(&self) -> Option<JobId> {
        let rank = self.ranking(None);
        self.waiting().min_by_key(|entry| rank(entry)).map(|entry| entry.job)
    }

    /// Which of these running jobs should free its slot. Each comes with how long it has held that.
    pub fn to_give_way(&self, running: impl Iterator<Item = (JobId, Duration)>, turn: Duration) -> Option<JobId> {
        let outranked = running.filter_map(|(job, time)| {
            let own = self.0.iter().find(|entry| entry.job == job && entry.holds_slot)?;
            let rank = self.ranking(Some(own));
            let (own, best) = (rank(own), self.waiting().map(&rank).min()?);
            (if time >= turn { best < own } else { best.held < own.held }).then_some(((own, time), job))
        });
        outranked.max_by_key(|&(weakness, _)| weakness).map(|(_, job)| job)
    }

    fn waiting(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter(|entry| !entry.holds_slot)
    }

    /// Ranks jobs as if `freed` had just left its slot.
    fn ranking(&self, freed: Option<&Entry>) -> impl Fn(&Entry) -> Rank {
        let (mut of_study, mut of_proposer) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
        for holder in self.0.iter().filter(|entry| entry.holds_slot && freed.is_none_or(|it| it.job != entry.job)) {
            *of_study.entry(holder.study).or_default() += 1;
            *of_proposer.entry(holder.proposer).or_default() += 1;
        }
        move |entry| {
            let held = [of_study.get(&entry.study), of_proposer.get(&entry.proposer)].map(|held| *held.unwrap_or(&0));
            let is_served_now = freed.map_or([false; 2], |it| [it.study == entry.study, it.proposer == entry.proposer]);
            let [a, b] = [0, 1].map(|at| if is_served_now[at] { i64::MAX } else { entry.served_at[at] });
            Rank { held, served_at: [a.max(b), a.min(b)] }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TURN: i64 = 300;

    /// Runs endless jobs, each given by its study and proposer, and counts the turns for which each holds a slot.
    fn turns_held(slots: usize, jobs: &[(u8, u8)], turns: i64) -> Vec<usize> {
        let entry = |(job, &(study, proposer)): (usize, &(u8, u8))| Entry {
            job: JobId([job as u8; 16]),
            study: StudyId([study; 16]),
            proposer: Fingerprint([proposer; 16]),
            holds_slot: job < slots,
            served_at: [0; 2],
        };
        let (mut queue, mut held) = (Queue(jobs.iter().enumerate().map(entry).collect()), vec![0; jobs.len()]);
        let serve = |queue: &mut Queue, job: JobId, holds_slot, time| {
            let served = queue.0[usize::from(job.0[0])];
            for entry in &mut queue.0 {
                entry.holds_slot = if entry.job == job { holds_slot } else { entry.holds_slot };
                let is_related = [entry.study == served.study, entry.proposer == served.proposer];
                (0..2).filter(|&at| is_related[at]).for_each(|at| entry.served_at[at] = time);
            }
        };
        let (mut clock, mut taken_at) = (0, vec![0; jobs.len()]);
        for _ in 0..turns {
            clock += TURN;
            let mut holders: Vec<_> = queue.0.iter().filter(|entry| entry.holds_slot).map(|entry| entry.job).collect();
            holders.iter().for_each(|&job| serve(&mut queue, job, true, clock));
            let seconds = |seconds: i64| Duration::from_secs(seconds.unsigned_abs());
            while let Some(job) = queue.to_give_way(
                holders.iter().map(|&job| (job, seconds(clock - taken_at[usize::from(job.0[0])]))),
                seconds(TURN),
            ) {
                clock += 1;
                holders.retain(|&holder| holder != job);
                serve(&mut queue, job, false, clock);
                let next = queue.next().unwrap();
                serve(&mut queue, next, true, clock);
                taken_at[usize::from(next.0[0])] = clock;
            }
            held.iter_mut().zip(&queue.0).for_each(|(held, entry)| *held += usize::from(entry.holds_slot));
        }
        held
    }

    #[test]
    fn studies_get_equal_turns_however_many_jobs_each_has() {
        assert_eq!(turns_held(1, &[(1, 1), (1, 1), (1, 1), (2, 2), (3, 3)], 30), [10, 0, 0, 10, 10]);
        assert_eq!(turns_held(2, &[(1, 1), (1, 1), (1, 1), (2, 2)], 30), [30, 0, 0, 30]);
        assert_eq!(turns_held(2, &[(1, 1), (2, 2), (3, 3)], 30), [20, 20, 20]);
    }

    #[test]
    fn neither_more_studies_nor_a_shared_one_crowd_an_owner_out() {
        assert_eq!(turns_held(1, &[(1, 1), (2, 1), (3, 1), (4, 2)], 30), [5, 5, 5, 15]);
        assert_eq!(turns_held(2, &[(1, 1), (2, 1), (3, 1), (4, 2)], 30)[3], 30);
        assert_eq!(turns_held(1, &[(1, 1), (1, 1), (1, 2)], 30), [15, 0, 15]);
    }
}
