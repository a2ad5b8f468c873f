//! One pass over the sample files: a profile of each column, and some of the rows.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use csv::StringRecord;
use unicode_normalization::UnicodeNormalization;

use super::profile::{Origin, Profile};
use crate::files::error::FileError;
use crate::files::id;
use crate::files::message::{Message, Remedy, listed, shown};
use crate::files::names::Name;
use crate::files::options::SchemaOptions;
use crate::files::source::record::{CellFault, Row};
use crate::files::table::Table;
use crate::text::{exact_name_key, name_key};

const MAX_SAMPLE_ROWS: usize = 4096;
const MAX_BYTES: usize = 8 << 20;

/// One sample file.
pub(super) struct Sample<'a> {
    pub table: &'a Table,
    /// The file's column for each profile that it has.
    pub places: HashMap<usize, usize>,
    /// Rows at even steps, with one at most for each person.
    rows: Vec<StringRecord>,
}

impl Sample<'_> {
    pub(super) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows.iter().map(|record| Row::new(0, record))
    }
}

pub(super) struct Samples<'a> {
    pub files: Vec<Sample<'a>>,
    pub profiles: Vec<Profile>,
    pub notes: Vec<Message>,
    /// The most rows that one person has, if people were told apart.
    pub rows_per_person: u32,
}

impl<'a> Samples<'a> {
    /// Reads every row. `person` holds the profiles of the columns that name people who have several.
    pub(super) fn read(tables: &'a [Table], options: &SchemaOptions, person: &[usize]) -> Result<Self, FileError> {
        let mut samples = Self { files: Vec::new(), profiles: Vec::new(), notes: Vec::new(), rows_per_person: 1 };
        samples.match_columns(tables, options);
        let ignored: HashSet<String> = options.ignore.iter().map(|name| name_key(name)).collect();
        // Even an ignored column tells how many people have a value, or that the rows are in time order.
        let is_read = |profile: &Profile| {
            let name = Name::new(&profile.name);
            !ignored.contains(&name_key(&profile.name)) || name.is_subject() || name.is_time()
        };
        let (is_split, hasher, mut people) = (samples.is_split_by_columns(), RandomState::new(), HashMap::new());
        for (file, Sample { table, places, rows }) in samples.files.iter_mut().enumerate() {
            let read: Vec<(usize, usize)> =
                places.clone().into_iter().filter(|&(column, _)| is_read(&samples.profiles[column])).collect();
            let person: Option<Vec<usize>> = person.iter().map(|column| places.get(column).copied()).collect();
            let person = person.filter(|places| !places.is_empty());
            let mut unnamed: Vec<usize> =
                (0..table.names().len()).filter(|&place| table.names()[place].is_empty()).collect();
            let (mut seen, mut offered, mut stride, mut bytes) = (0, 0u64, 1, 0);
            if is_split {
                people.clear();
            }
            let skipped = table.each_row_of(&read.iter().map(|&(_, place)| place).collect::<Vec<_>>(), |row| {
                seen += 1;
                if seen > backprop::MAX_ROWS {
                    return Err(table.too_many_rows());
                }
                if row.record.is_empty() {
                    return Ok(());
                }
                let person =
                    person.as_ref().map(|places| hasher.hash_one(id::canonical(table, row, places, places.len()).ok()));
                let origin = Origin { table, file, line: row.line, person };
                read.iter().for_each(|&(column, place)| samples.profiles[column].see(origin, place, row));
                unnamed.retain(|&place| {
                    let note = || format!("left out column {} of {}: it has no name", place + 1, table.name()).into();
                    samples.notes.extend((!row.cell(place).is_empty()).then(note));
                    row.cell(place).is_empty()
                });
                let own_rows =
                    person.map_or(1, |person| *people.entry(person).and_modify(|rows| *rows += 1).or_insert(1));
                samples.rows_per_person = samples.rows_per_person.max(own_rows);
                if own_rows > 1 {
                    return Ok(());
                }
                if offered % stride == 0 {
                    let record: StringRecord = row.fields().collect();
                    bytes += record.as_slice().len() + 8 * record.len();
                    rows.push(record);
                    if rows.len() > MAX_SAMPLE_ROWS || bytes > MAX_BYTES {
                        *rows = std::mem::take(rows).into_iter().step_by(2).collect();
                        (stride, bytes) = (stride.saturating_mul(2), bytes / 2);
                    }
                }
                offered += 1;
                Ok(())
            })?;
            samples.notes.extend(skipped.notes.into_iter().map(|note| note.prefixed(table.name())));
        }
        Ok(samples)
    }

    fn match_columns(&mut self, tables: &'a [Table], options: &SchemaOptions) {
        let mut by_name = HashMap::new();
        for table in tables {
            let mut places = HashMap::new();
            for (place, name) in table.names().iter().enumerate().filter(|(_, name)| !name.is_empty()) {
                let mut leave_out = |reason| self.notes.push(format!("left out {}: {reason}", shown(name)).into());
                if table.find(name).is_err() {
                    if table.matches(name)[0] == place {
                        leave_out(format!(
                            "{} has several columns of that name; rename them to use them",
                            table.name()
                        ));
                    }
                    continue;
                }
                if table.is_nested(place) {
                    leave_out(CellFault::Nested.message().text);
                    continue;
                }
                let has_namesake = tables.iter().any(|table| table.matches(name).len() > 1);
                let key = if has_namesake { exact_name_key(name) } else { name_key(name) };
                let column = *by_name.entry(key).or_insert_with(|| {
                    let prefix = options.prefixes.iter().find(|(grouped, _)| name_key(grouped) == name_key(name));
                    self.profiles.push(Profile::new(name.nfc().collect(), prefix.map(|&(_, length)| length.max(1))));
                    self.profiles.len() - 1
                });
                places.insert(column, place);
                self.profiles[column].files += 1;
                self.profiles[column].is_first |= place == 0;
            }
            self.files.push(Sample { table, places, rows: Vec::new() });
        }
    }

    /// Whether the files have different columns, and so are to be joined.
    pub(super) fn is_split_by_columns(&self) -> bool {
        self.profiles.iter().any(|profile| profile.files < self.files.len())
    }

    /// The profile of the column that a user named.
    pub(super) fn find(&self, name: &str) -> Result<usize, FileError> {
        let names: Vec<&str> = self.profiles.iter().map(|profile| profile.name.as_str()).collect();
        let by = |key: fn(&str) -> String| names.iter().position(|known| key(known) == key(name));
        by(exact_name_key).or_else(|| by(name_key)).ok_or_else(|| {
            let twice = self.files.iter().find_map(|file| file.table.find(name).err());
            twice.unwrap_or_else(|| match names.len() {
                ..2 => self.too_few_columns(),
                _ => FileError::new(format!("there is no column {}; choose from {}", shown(name), listed(&names))),
            })
        })
    }

    pub(super) fn too_few_columns(&self) -> FileError {
        let name = self.files.first().map_or("the sample", |file| file.table.name());
        let fault = Message::new(format_args!("{name} has fewer than two columns"), Remedy::Separator);
        FileError::of_all([fault].into_iter().chain(self.notes.iter().cloned()).collect())
    }
}
