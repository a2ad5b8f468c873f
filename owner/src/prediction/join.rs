//! Several tables as one, joined by ID as a study's uploads are. The joined rows are held in memory.

use std::collections::HashMap;

use backprop::predict::Entry;
use table::Table;

use super::columns::Columns;
use super::places::Places;
use super::reader::{Reader, Record, Visit};
use crate::error::{Error, Result, require};

/// Fewer cells that two files both fill are no evidence of a false join.
const LEAST_EVIDENCE: usize = 10;

struct Joined {
    /// As the first file that has it writes it.
    id: String,
    label: Option<String>,
    entries: Vec<Entry>,
    /// The tables that have this ID.
    tables: Vec<usize>,
}

#[derive(Default)]
struct Join {
    /// In the order in which their IDs first came.
    rows: Vec<Joined>,
    by_id: HashMap<String, usize>,
    filled_twice: usize,
    disagreeing: usize,
}

impl Join {
    /// Adds a row of the table with this index, and says whether its ID is new to that table.
    fn add(&mut self, table: usize, canonical_id: String, Record { id, label, entries }: Record) -> bool {
        let at = *self.by_id.entry(canonical_id).or_insert(self.rows.len());
        if at == self.rows.len() {
            let (id, entries) = (id.unwrap_or_default().into(), vec![Entry::Empty; entries.len()]);
            self.rows.push(Joined { id, label: None, entries, tables: Vec::new() });
        }
        let row = &mut self.rows[at];
        for (held, &new) in row.entries.iter_mut().zip(entries).filter(|(_, new)| **new != Entry::Empty) {
            if *held == Entry::Empty {
                *held = new;
            } else {
                self.filled_twice += 1;
                self.disagreeing += usize::from(*held != new);
            }
        }
        row.label = row.label.take().or(label.map(String::from));
        let is_new = row.tables.last() != Some(&table);
        row.tables.push(table);
        is_new
    }

    /// Refuses a join whose IDs seem not to mean the same rows, and returns warnings.
    fn check(&self, tables: &[(Table, Places)]) -> Result<Vec<String>> {
        let Self { filled_twice, disagreeing, .. } = *self;
        let disagreement = format!("{disagreeing} of the {filled_twice} cells that two files both fill disagree");
        require!(
            filled_twice < LEAST_EVIDENCE || 2 * disagreeing <= filled_twice,
            "{disagreement}, so the same ID seems to mean different rows; give the files one at a time"
        );
        let mut warnings = Vec::from_iter((disagreeing > 0).then(|| format!("{disagreement}; the first file's count")));
        let holds = |table: usize, column: usize| tables[table].1.columns[column].is_some();
        for (index, (table, places)) in tables.iter().enumerate() {
            let own = || (0..places.columns.len()).filter(|&column| holds(index, column));
            let is_short = |row: &&Joined| own().any(|column| !row.tables.iter().any(|&other| holds(other, column)));
            let lacking = self.rows.iter().filter(is_short).count();
            if lacking > 0 {
                let shares = self.rows.iter().any(|row| row.tables.len() > 1 && row.tables.contains(&index));
                require!(
                    shares,
                    table.fault("it has no ID in common with the other files; check how they are written")
                );
                let text =
                    format!("it lacks {lacking} of the {} IDs; its columns count as empty there", self.rows.len());
                warnings.push(table.fault(text).to_string());
            }
        }
        Ok(warnings)
    }
}

/// Visits a row for each ID of any table, and returns warnings. Of several cells, the first that is filled counts.
pub(super) fn each(tables: &[(Table, Places)], columns: &Columns, clamp: bool, visit: Visit) -> Result<Vec<String>> {
    let (mut join, mut warnings) = (Join::default(), Vec::new());
    for (index, (table, places)) in tables.iter().enumerate() {
        warnings.extend(Reader::new(table, places, columns, clamp)?.each(&mut |row, record| {
            let is_new = join.add(index, table.canonical_id(row, &places.id)?, record);
            let cause = "this ID is on an earlier row too; files join only if each row has its own";
            require!(is_new, table.fault_at(row.line, places.id[0], cause.to_owned()));
            Ok(())
        })?);
    }
    warnings.extend(join.check(tables)?);
    for Joined { id, label, entries, .. } in &join.rows {
        if let Some(name) = columns.first_unfilled(entries).map(|column| columns.name(column)) {
            let remedy = "this model has no value to put there; fill it in, or remove the ID";
            return Err(Error::Invalid(format!("no file has {name:?} for the ID {id:?}, and {remedy}")));
        }
        visit(Record { id: Some(id), label: label.as_deref(), entries })?;
    }
    Ok(warnings)
}
