//! What one pass over a column shows of it, in bounded memory.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use super::error::FileError;
use super::message::{Message, Remedy, shown};
use super::notation::{is_missing, is_missing_number, near_miss};
use super::table::Table;
use crate::column::check_text;

const MAX_TALLIED: usize = 1000;
const MAX_SAMPLE: usize = 4096;

/// The extremes of some numbers, and an even sample of them.
pub(crate) struct Spread {
    pub(crate) count: u64,
    pub(crate) least: f64,
    pub(crate) greatest: f64,
    pub(crate) all_whole: bool,
    pub(crate) sample: Vec<f64>,
    stride: u64,
}

impl Default for Spread {
    fn default() -> Self {
        Self { count: 0, least: f64::MAX, greatest: f64::MIN, all_whole: true, sample: Vec::new(), stride: 1 }
    }
}

impl Spread {
    fn see(&mut self, value: f64) {
        if self.count & (self.stride - 1) == 0 {
            if self.sample.len() == MAX_SAMPLE {
                self.sample = self.sample.iter().copied().step_by(2).collect();
                self.stride *= 2;
            }
            self.sample.push(value);
        }
        self.count += 1;
        (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
        self.all_whole &= value as i64 as f64 == value;
    }
}

struct Tally {
    key: String,
    count: u64,
    /// The last file that had this spelling.
    file: usize,
}

/// The spellings that count as one category.
pub(crate) struct Group {
    /// The most usual spelling.
    pub(crate) value: String,
    pub(crate) count: u64,
    pub(crate) is_number: bool,
    /// Another spelling, where two are in wide use.
    pub(crate) rival: Option<String>,
}

/// One column, over all the files that have it.
#[derive(Default)]
pub(crate) struct Profile {
    pub(crate) name: String,
    pub(crate) files: usize,
    pub(crate) is_first: bool,
    /// Cells that are not empty.
    pub(crate) filled: u64,
    pub(crate) numbers: Spread,
    pub(crate) dates: Spread,
    /// Cells such as `-` and `none`, which are empty among numbers.
    pub(crate) placeholders: u64,
    /// Cells that are almost numbers or dates.
    pub(crate) near_misses: u64,
    /// Other text that no ID would have.
    pub(crate) phrases: u64,
    /// The first cell that can be read two ways, as an error.
    pub(crate) ambiguity: Option<FileError>,
    /// The first cell that is almost a number or a date, as an error.
    pub(crate) near_miss: Option<FileError>,
    tallies: HashMap<String, Tally>,
    /// Of the cells before the tallies filled up: all, and those that repeat one of their own file.
    compared: u64,
    repeats: u64,
}

impl Profile {
    pub(crate) fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub(crate) fn see(&mut self, table: &Table, file: usize, line: u64, column: usize, text: &str) {
        if is_missing(text) {
            return;
        }
        self.filled += 1;
        let quantity = match table.number(column, text) {
            Ok(None) => table.date(column, text).map(|date| date.map(|date| self.dates.see(date))),
            number => number.map(|number| number.map(|number| self.numbers.see(number))),
        };
        match quantity {
            Ok(Some(())) => {}
            Ok(None) if is_missing_number(text) => self.placeholders += 1,
            Ok(None) => match near_miss(text) {
                Some(fault) => {
                    self.near_misses += 1;
                    let fault = || Message::new(format_args!("{} {fault}", shown(text)), Remedy::Ignore);
                    self.near_miss.get_or_insert_with(|| table.fault_at(line, column, fault()));
                }
                None => self.phrases += u64::from(text.contains([' ', ':'])),
            },
            Err(fault) => drop(self.ambiguity.get_or_insert_with(|| table.fault_at(line, column, fault))),
        }

        let has_room = self.tallies.len() < MAX_TALLIED;
        if !has_room && self.numbers.count == self.filled {
            return;
        }
        self.compared += u64::from(has_room);
        if let Some(tally) = self.tallies.get_mut(text) {
            tally.count += 1;
            self.repeats += u64::from(has_room && tally.file == file);
            tally.file = file;
        } else if has_room && text.len() <= 200 {
            self.tallies.insert(text.into(), Tally { key: table.category_key(column, text), count: 1, file });
        }
    }

    /// Whether nearly every row of a file has a value of its own.
    pub(crate) fn is_unique(&self) -> bool {
        self.filled > 0 && 20 * self.repeats <= self.compared
    }

    /// The categories that a schema could list, numbers first and in order.
    pub(crate) fn groups(&self) -> Vec<Group> {
        let mut by_key = BTreeMap::<&str, Vec<(u64, &str)>>::new();
        for (spelling, tally) in &self.tallies {
            by_key.entry(&tally.key).or_default().push((tally.count, spelling));
        }
        let mut groups = Vec::new();
        for (key, mut spellings) in by_key {
            spellings.sort_unstable_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));
            let is_number = key.parse().is_ok_and(f64::is_finite);
            let usual = spellings[0].1.nfc().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
            let value = if is_number { key.into() } else { usual };
            let count = spellings.iter().map(|(count, _)| count).sum();
            let rival =
                spellings.get(1).filter(|(uses, _)| !is_number && 10 * uses > count).map(|(_, text)| (*text).into());
            if check_text(&value).is_ok() {
                groups.push(Group { value, count, is_number, rival });
            }
        }
        let number = |group: &Group| group.value.parse().ok().filter(|_| group.is_number).unwrap_or(f64::INFINITY);
        groups.sort_by(|a, b| number(a).total_cmp(&number(b)));
        groups
    }
}
