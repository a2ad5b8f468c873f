//! Checks that several files, held on one machine, make one table.

use std::cmp::Ordering;

use super::cells::Cells;
use super::check::Check;
use super::error::FileError;
use super::message::{Message, Remedy, shown};
use super::names::Name;
use super::spread::Quantiles;
use super::table::Table;
use crate::schema::Schema;

/// A join of at least this many rows, or of a tenth of the smaller file, is taken to be meant.
const ENOUGH_SHARED_ROWS: usize = 500;

/// One file, checked and encoded.
pub type Encoded<'a> = (&'a Table, &'a Cells, &'a Check);

/// Refuses files of which one has a column in another unit, or shares almost no ID with those that have the label.
///
/// It gives exact overlaps, so it is for someone who holds all the files.
pub fn check_agreement(files: &[Encoded], schema: &Schema) -> Result<(), FileError> {
    for column in schema.column_names() {
        let sites = files.iter().filter_map(|&(table, _, check)| {
            Some((table, check.columns.iter().find(|held| held.name == column)?.quantiles?))
        });
        check_units(column, &sites.collect::<Vec<_>>())?;
    }
    let (labelled, others): (Vec<Encoded>, Vec<Encoded>) =
        files.iter().partition(|(_, cells, _)| cells.columns().contains(&schema.inputs().len()));
    let (Some((first, _, first_check)), Some(id), false) = (labelled.first(), schema.id(), others.is_empty()) else {
        return Ok(());
    };
    let mut known = Vec::new();
    for (_, cells, _) in &labelled {
        known.append(&mut cells.pseudonyms(0..cells.rows())?);
    }
    known.sort_unstable();
    known.dedup();
    for (table, cells, check) in others {
        let shared = cells.pseudonyms(0..cells.rows())?.iter().filter(|row| known.binary_search(row).is_ok()).count();
        if shared < ENOUGH_SHARED_ROWS && 10 * shared < cells.rows().min(known.len()) {
            return Err(table.fault(format_args!(
                "only {shared} of its {} IDs are in a file that has the label, so the IDs probably differ: in column \
                 {} it has IDs like {}, and {} like {}; write them alike",
                cells.rows(),
                shown(id),
                shown(&check.last_id),
                first.name(),
                shown(&first_check.last_id),
            )));
        }
    }
    Ok(())
}

/// Refuses a column whose numbers in one file are those of another file times some factor.
pub(crate) fn check_units(column: &str, sites: &[(&Table, Quantiles)]) -> Result<(), FileError> {
    if sites.iter().any(|(table, _)| table.options().trust_units) {
        return Ok(());
    }
    let coded = |pair: [f64; 2]| sites.iter().find(|(_, site)| site.extremes == pair && pair.contains(&site.median));
    if let Some(((first, _), (second, _))) = coded([0.0, 1.0]).zip(coded([1.0, 2.0])) {
        let (column, first, second) = (shown(column), first.name(), second.name());
        let fault = format_args!("column {column} is 0 or 1 in {first}, and 1 or 2 in {second}");
        return Err(FileError::new(Message::new(fault, Remedy::Units)));
    }
    let by_median =
        |a: &&(&Table, Quantiles), b: &&(&Table, Quantiles)| -> Ordering { a.1.median.total_cmp(&b.1.median) };
    let (Some((low_file, low)), Some((high_file, high))) =
        (sites.iter().min_by(by_median), sites.iter().max_by(by_median))
    else {
        return Ok(());
    };
    let width = |site: &Quantiles| site.deciles[1] - site.deciles[0];
    let (factor, widening) = (high.median / low.median, width(high) / width(low));
    let is_apart =
        (factor >= 1.9 && low.deciles[1] < high.deciles[0]) || (factor >= 8.0 && low.quartiles[1] < high.quartiles[0]);
    // A children's hospital is not in another unit.
    let are_years = Name::new(column).has_any("age") && high.median < 120.0;
    if low.quartiles[0] > 0.0 && !are_years && is_apart && (0.4..2.5).contains(&(widening / factor)) {
        let fault = format_args!(
            "column {} is about {} in {} and about {} in {}, as if in different units",
            shown(column),
            low.median as f32,
            low_file.name(),
            high.median as f32,
            high_file.name(),
        );
        return Err(FileError::new(Message::new(fault, Remedy::Units)));
    }
    Ok(())
}
