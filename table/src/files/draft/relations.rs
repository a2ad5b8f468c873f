//! What the sample rows show of how a column and the label go together.

use std::collections::BTreeMap;

use super::samples::{Sample, Samples};
use crate::column::Column;
use crate::files::categories::Value;
use crate::files::column_reader::ColumnReader;
use crate::files::spread::deviation;

/// The label of each sample row.
pub(super) struct Labels<'a> {
    samples: &'a Samples<'a>,
    /// For each file and row, a number or a class's index.
    values: Vec<Vec<Option<f64>>>,
    is_number: bool,
}

/// A column's values in one file's sample rows: numbers, or indices of categories.
pub(super) fn values(file: &Sample, profile: usize, column: &Column, is_label: bool) -> Vec<Option<f64>> {
    let Some(&place) = file.places.get(&profile) else { return Vec::new() };
    let reader = ColumnReader::new(file.table, place, column, is_label);
    let values = file.rows().map(|row| match reader.value(row, place) {
        Ok(Value::Number(number)) => Some(number),
        Ok(Value::Category(index) | Value::Unlisted(Some(index))) => Some(index as f64),
        _ => None,
    });
    values.collect()
}

impl<'a> Labels<'a> {
    pub(super) fn new(samples: &'a Samples, profile: usize, label: &Column) -> Self {
        let values = samples.files.iter().map(|file| values(file, profile, label, true)).collect();
        Self { samples, values, is_number: label.kind.axis().is_some() }
    }

    /// The labels under each value of a column, in the values' order. Empty cells come first.
    fn by_value(&self, of_file: impl Fn(&Sample) -> Vec<Option<f64>>) -> Vec<(f64, Vec<f64>)> {
        let rows = self
            .samples
            .files
            .iter()
            .zip(&self.values)
            .flat_map(|(file, labels)| of_file(file).into_iter().zip(labels));
        let mut rows: Vec<(f64, f64)> =
            rows.filter_map(|(value, &label)| Some((value.unwrap_or(f64::MIN), label?))).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        rows.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|row| row.1).collect())).collect()
    }

    /// Whether the column alone tells the label of nearly every row.
    pub(super) fn are_given_away(&self, profile: usize, column: &Column) -> bool {
        let (runs, is_ordered) =
            (self.by_value(|file| values(file, profile, column, false)), column.kind.axis().is_some());
        let all: Vec<f64> = runs.iter().flat_map(|(_, labels)| labels).copied().collect();
        if self.is_number {
            let filled = runs.iter().filter(|(value, _)| *value > f64::MIN);
            let (x, y): (Vec<f64>, Vec<f64>) =
                filled.flat_map(|(value, labels)| labels.iter().map(|&label| (*value, label))).unzip();
            let covariance = x.iter().zip(&y).map(|(a, b)| a * b).sum::<f64>() / x.len() as f64 - mean(&x) * mean(&y);
            return is_ordered && x.len() >= 20 && covariance.abs() > 0.995 * deviation(&x) * deviation(&y);
        }
        let guesses: Vec<(u64, usize)> = runs.iter().map(|(_, labels)| commonest(labels)).collect();
        let classes = guesses.iter().map(|guess| guess.0).max().map_or(0, |last| last as usize + 1);
        // Among numbers, each change of class beyond those that thresholds need is a miss too.
        let changes =
            guesses.windows(2).filter(|pair| is_ordered && pair[0].0 != pair[1].0).count().saturating_sub(classes);
        let (misses, blind_misses) =
            (all.len() - guesses.iter().map(|guess| guess.1).sum::<usize>(), all.len() - commonest(&all).1);
        blind_misses >= 10 && 50 * (misses + changes) <= blind_misses
    }

    /// Whether the label jumps up and down from each of a column's numbers to the next, far more than chance allows.
    pub(super) fn ignore_order_of(&self, profile: usize) -> bool {
        let numbers = |file: &Sample| match file.places.get(&profile) {
            Some(&place) => file.rows().map(|row| file.table.number(place, row.cell(place)).ok().flatten()).collect(),
            None => Vec::new(),
        };
        let runs = self.by_value(numbers).into_iter().filter(|(value, labels)| *value > f64::MIN && labels.len() >= 5);
        let mut runs: Vec<Vec<f64>> = runs.map(|(_, labels)| labels).collect();
        if !self.is_number {
            let class = commonest(&runs.concat()).0 as f64;
            runs.iter_mut().flatten().for_each(|label| *label = f64::from(*label == class));
        }
        let (spread, means): (f64, Vec<f64>) =
            (deviation(&runs.concat()), runs.iter().map(|labels| mean(labels)).collect());
        // A step counts if it is three standard errors high. A smooth curve turns once or twice at most.
        let step = |from: usize, to: usize| {
            let error = spread * (1.0 / runs[from].len() as f64 + 1.0 / runs[to].len() as f64).sqrt();
            let step = means[to] - means[from];
            if step.abs() > (3.0 * error).max(spread / 2.0) { step.signum() } else { 0.0 }
        };
        let steps: Vec<f64> = (1..runs.len()).map(|to| step(to - 1, to)).filter(|&step| step != 0.0).collect();
        steps.windows(2).filter(|pair| pair[0] != pair[1]).count() >= 3
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The commonest class, and how many have it.
fn commonest(classes: &[f64]) -> (u64, usize) {
    let mut counts = BTreeMap::new();
    classes.iter().for_each(|&class| *counts.entry(class as u64).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default()
}
