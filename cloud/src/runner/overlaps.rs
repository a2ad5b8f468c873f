//! What members are told of how a job's uploads overlap.
//!
//! A member chooses its own IDs, so an exact count tells it whether another owner holds a person. A job with noise
//! therefore shows only a noisy count for each two owners. That is drawn once in a study and never brought up to date:
//! fresh noise could be averaged away, and the same noise on a new count would cancel.

use std::collections::{BTreeMap, BTreeSet};

use backprop::{Join, Layout, PERSON_BYTES, Pseudonym, privacy::NoiseSeed};
use protocol::{
    Fingerprint, JobId, Overlaps, StudyId,
    job::{NoisyOverlap, OVERLAP_SIGMA},
};
use service::{
    DbSession, Result, ServiceContext,
    facts::{self, OwnFact},
    sql,
    sql::Json,
};

/// Keeps a fact at about 200 kB, however many members a study has.
const COUNTS_IN_A_FACT: usize = 1000;

/// What the pseudonyms of a job's uploads say.
pub enum Counted {
    /// For an exact job.
    Exact(Overlaps),
    /// For a job with noise, of which only the pairs that are new to the study are used.
    Noisy(Vec<NoisyOverlap>),
}

impl Counted {
    pub fn exactly(layout: &Layout, join: &Join) -> Self {
        let uploads = join.shapes().len();
        let shared = |first| (0..uploads).map(|second| join.overlap(first, second)).collect();
        Self::Exact(Overlaps {
            rows: join.rows(),
            shared: (0..uploads).map(shared).collect(),
            coverage: (0..=layout.inputs.len()).map(|column| join.coverage(column)).collect(),
        })
    }

    /// Counts persons and not rows, so that one ID moves a count by at most 1, however many uploads hold it.
    pub fn with_noise(job: JobId, layout: &Layout, uploads: &[(Fingerprint, &[Pseudonym])]) -> Self {
        let owners = Vec::from_iter(BTreeSet::from_iter(uploads.iter().map(|&(owner, _)| owner)));
        let person_bytes = if layout.rows_per_person > 1 { PERSON_BYTES } else { size_of::<Pseudonym>() };
        let (mut held, mut rows) = (Vec::new(), vec![0; owners.len()]);
        for &(owner, pseudonyms) in uploads {
            let position = owners.partition_point(|&other| other < owner);
            rows[position] += pseudonyms.len() as i64;
            held.extend(pseudonyms.iter().map(|pseudonym| (&pseudonym[..person_bytes], position)));
        }
        held.sort_unstable();
        held.dedup();
        let mut shared = vec![vec![0; owners.len()]; owners.len()];
        for holders in held.chunk_by(|a, b| a.0 == b.0) {
            for (later, &(_, second)) in holders.iter().enumerate() {
                holders[..later].iter().for_each(|&(_, first)| shared[first][second] += 1);
            }
        }

        let pairs = Vec::from_iter((0..owners.len()).flat_map(|second| (0..second).map(move |first| (first, second))));
        let noise = NoiseSeed::from_bytes(protocol::random()).gaussian("overlaps", 0, OVERLAP_SIGMA, pairs.len());
        let count = |(&(first, second), noise): (&(usize, usize), &i64)| NoisyOverlap {
            owners: [owners[first], owners[second]],
            shared: (shared[first][second] + noise).clamp(0, rows[first].min(rows[second])) as usize,
            counted_for: job,
        };
        Self::Noisy(pairs.iter().zip(noise.iter()).map(count).collect())
    }

    /// Stores what the job's recipients may see.
    pub async fn store(
        self,
        context: &ServiceContext,
        session: &mut DbSession,
        study: StudyId,
        job: JobId,
    ) -> Result<()> {
        let update = match self {
            Self::Exact(overlaps) => sql!("UPDATE job_details SET joined = $2 WHERE job = $1", job, Json(overlaps)),
            Self::Noisy(counts) => {
                let counts = first_counts(context, session, study, counts).await?;
                sql!("UPDATE job_details SET noisy_overlaps = $2 WHERE job = $1", job, Json(counts))
            }
        };
        update.run(session).await.map(drop)
    }
}

/// Puts the study's first count of each pair in place of the `fresh` one, and stores those that are the first.
async fn first_counts(
    context: &ServiceContext,
    session: &mut DbSession,
    study: StudyId,
    fresh: Vec<NoisyOverlap>,
) -> Result<Vec<NoisyOverlap>> {
    // Release 0.3.0 stored its counts here.
    let stored: Vec<Json<Vec<NoisyOverlap>>> =
        sql!("SELECT counts FROM overlap_counts WHERE study = $1", study).all(session).await?;
    let mut known =
        BTreeMap::from_iter(stored.into_iter().flat_map(|counts| counts.0).map(|count| (count.owners, count)));
    // The trust agent gives these back after a restore, so that no pair is counted with fresh noise.
    for own in facts::own_facts_of_study(context, session, study).await? {
        if let OwnFact::OverlapsCounted { counts, .. } = own {
            counts.into_iter().for_each(|count| _ = known.entry(count.owners).or_insert(count));
        }
    }
    let new = Vec::from_iter(fresh.iter().filter(|count| !known.contains_key(&count.owners)).copied());
    for counts in new.chunks(COUNTS_IN_A_FACT) {
        facts::record_own(context, session, &OwnFact::OverlapsCounted { study, counts: counts.into() }).await?;
    }
    Ok(fresh.into_iter().map(|count| known.get(&count.owners).copied().unwrap_or(count)).collect())
}

#[cfg(test)]
mod tests {
    use backprop::Column;

    use super::*;

    #[test]
    fn a_count_is_of_persons_and_has_the_stated_noise() {
        let layout = Layout { rows_per_person: 2, ..Layout::new(vec![Column::Number], Column::Number) };
        let rows = |persons: std::ops::Range<u128>| {
            Vec::from_iter(persons.flat_map(|person| [0, 1].map(|row| (person << 32 | row).to_be_bytes())))
        };
        let (north, south) = (rows(0..100), rows(40..150));
        // South uploads its IDs twice, which must not count them twice.
        let uploads =
            [(Fingerprint([2; 16]), &south[..]), (Fingerprint([1; 16]), &north), (Fingerprint([2; 16]), &south)];
        let error = |_| match Counted::with_noise(JobId([0; 16]), &layout, &uploads) {
            Counted::Noisy(counts) if counts.len() == 1 => counts[0].shared as f64 - 60.0,
            _ => panic!("two owners are one pair"),
        };
        let errors = Vec::from_iter((0..2000).map(error));
        let mean = errors.iter().sum::<f64>() / 2000.0;
        let deviation = (errors.iter().map(|error| error * error).sum::<f64>() / 2000.0).sqrt();
        // Each bound is over six standard errors wide.
        assert!(mean.abs() < 0.7 && (deviation - OVERLAP_SIGMA as f64).abs() < 0.5, "{mean} {deviation}");
    }
}
