//! Which rows are held out, and how an agent does on them.

use serde::Serialize;

use super::examples::Examples;
use crate::{device::Decision, error::Result};

/// A cut through a class moves to the end of a run if that is within this share of a part's length.
const REACH: f64 = 0.75;

/// How an agent did on some rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Scores(pub Vec<ClassScore>);

/// How an agent did on one class.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClassScore {
    /// Its name.
    pub class: String,
    /// The rows that are of it.
    pub rows: usize,
    /// Those of them that the agent found.
    pub found: usize,
    /// The other rows that the agent took for it.
    pub false_alarms: usize,
    /// `found` as a share of `rows`, if there are any.
    pub recall: Option<f64>,
}

impl Scores {
    /// The share of the rows that were classified rightly, if there are any.
    pub fn accuracy(&self) -> Option<f64> {
        share(self.0.iter().map(|class| class.found).sum(), self.0.iter().map(|class| class.rows).sum())
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Examples {
    /// The rows' indices, in an order that follows from `seed`.
    pub fn shuffled(&self, seed: u64) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.rows.len()).collect();
        order.sort_by_cached_key(|&row| {
            *blake3::hash([seed, row as u64].map(u64::to_le_bytes).as_flattened()).as_bytes()
        });
        order
    }

    /// Divides the rows in `order` into parts, each this `share` of them. Returns the others, and then the one `part`.
    ///
    /// Rows in time order are divided class by class, from the latest back, and between runs of a class where one ends
    /// near. Neighbours would be too alike, and the file's last stretch may have only one class.
    pub fn split(&self, order: &[usize], part: usize, share: f64) -> (Vec<usize>, Vec<usize>) {
        let edges = |rows: usize| {
            [part, part + 1].map(|edge| ((edge as f64 * share * rows as f64 - 1e-9).ceil() as usize).min(rows))
        };
        if !self.is_in_time_order {
            let [start, end] = edges(order.len());
            return ([&order[..start], &order[end..]].concat(), order[start..end].into());
        }
        let (mut others, mut held_out, mut order) = (Vec::new(), Vec::new(), order.to_vec());
        order.sort_unstable_by_key(|&row| (self.labels[row], std::cmp::Reverse(row)));
        for class in order.chunk_by(|&a, &b| self.labels[a] == self.labels[b]) {
            let run_ends: Vec<usize> = (1..class.len()).filter(|&at| class[at] + 1 != class[at - 1]).collect();
            let [start, end] = edges(class.len()).map(|edge| {
                let nearest = run_ends.iter().copied().min_by_key(|end| end.abs_diff(edge));
                let is_near = |end: &usize| end.abs_diff(edge) as f64 <= REACH * share * class.len() as f64;
                nearest.filter(|end| is_near(end) && (1..class.len()).contains(&edge)).unwrap_or(edge)
            });
            others.extend([&class[..start], &class[end.max(start)..]].concat());
            held_out.extend(&class[start..end.max(start)]);
        }
        (others, held_out)
    }

    /// The decisions of `classify` on the `chosen` rows.
    pub fn decisions(
        &self,
        chosen: &[usize],
        classify: impl FnOnce(&[&[f64]]) -> Result<Vec<Option<Decision>>>,
    ) -> Result<Vec<Option<Decision>>> {
        classify(&chosen.iter().map(|&row| &*self.rows[row]).collect::<Vec<_>>())
    }

    /// Scores the `decisions` on the `chosen` rows.
    pub fn scores(&self, chosen: &[usize], decisions: &[Option<Decision>]) -> Scores {
        let score = |((class, rows), index): ((&str, usize), usize)| {
            let taken =
                chosen.iter().zip(decisions).filter(|(_, own)| own.as_ref().is_some_and(|own| own.class == index));
            let found = taken.clone().filter(|(row, _)| self.labels[**row] == index).count();
            ClassScore {
                class: class.into(),
                rows,
                found,
                false_alarms: taken.count() - found,
                recall: share(found, rows),
            }
        };
        Scores(self.columns.classes().into_iter().zip(self.class_counts(chosen)).zip(0..).map(score).collect())
    }
}
