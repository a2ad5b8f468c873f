//! What one pass over a column shows of it, in bounded memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use unicode_normalization::UnicodeNormalization;

use crate::column::check_text;
use crate::files::conventions::category_key;
use crate::files::message::{Message, Remedy, shown};
use crate::files::names::{Name, is_named_id};
use crate::files::notation::affix;
use crate::files::notation::date::{read_clock, read_date, read_month, resembles_date};
use crate::files::notation::missing::{is_missing, is_missing_number};
use crate::files::notation::number::is_digits;
use crate::files::source::record::Row;
use crate::files::spread::{Spread, day_text};
use crate::files::table::Table;
use crate::user_text::{is_hidden, visible};

pub(super) const MAX_TALLIED: usize = 1000;
/// A value that fewer people have could identify them, so the schema does not name it.
pub(super) const MIN_PEOPLE: u64 = 5;
const MAX_UNITS: usize = 8;
/// A whole number below this has a double of its own.
const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

type Places<K> = HashMap<K, usize, foldhash::fast::RandomState>;

/// Where a cell is.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub table: &'a Table,
    pub file: usize,
    pub line: u64,
    /// A hash of the row's person, where people have several rows.
    pub person: Option<u64>,
}

impl Origin<'_> {
    fn file_bit(self) -> u64 {
        1 << (self.file % 64)
    }
}

/// How many cells are of one sort, and a message about the first.
#[derive(Default)]
pub(super) struct Instances {
    pub count: u64,
    pub first: Option<Message>,
}

impl Instances {
    fn add(&mut self, message: impl FnOnce() -> Message) {
        self.count += 1;
        self.first.get_or_insert_with(message);
    }
}

struct Tally {
    key: String,
    count: u64,
    /// A bit for each file that has this spelling.
    files: u64,
    /// Some of the people who have it.
    people: Vec<u64>,
    /// The number of filled cells when it was last seen.
    last: u64,
}

/// The spellings that count as one category.
#[derive(Clone)]
pub(super) struct Group {
    /// The most usual spelling.
    pub value: String,
    pub count: u64,
    /// How many people have it, or at least [`MIN_PEOPLE`].
    pub people: u64,
    pub files: u64,
    pub is_number: bool,
    /// Another spelling, where two are in wide use.
    pub rival: Option<String>,
    /// Whether one file spells it in two ways.
    pub is_respelled: bool,
}

/// One column, over all the files that have it.
pub(super) struct Profile {
    pub name: String,
    pub files: usize,
    pub is_first: bool,
    /// If set, only so many characters of each cell count.
    pub prefix: Option<usize>,
    pub rows: u64,
    /// Cells that are not empty.
    pub filled: u64,
    /// These include the numbers with a bound, a unit or a flag.
    pub numbers: Spread,
    pub dates: Spread,
    pub clocks: Spread,
    /// How often a number, a date or a time of day is greater, and less, than the one above it.
    pub rises: [u64; 2],
    /// The user's codes for missing that it has, as a schema writes them.
    pub declared: BTreeSet<String>,
    pub has_na: bool,
    /// Cells such as `-` and `none`, which are empty among numbers.
    pub placeholders: u64,
    /// Numbers such as `0389`.
    pub zero_led: u64,
    pub units: BTreeMap<String, u64>,
    pub bounds: Instances,
    pub ambiguous: Instances,
    /// Numbers with a unit that can be read two ways.
    pub ambiguous_amounts: Instances,
    /// Dates with a two-digit year.
    pub short_dates: Instances,
    /// Dates in a form that is not read.
    pub odd_dates: u64,
    /// Text of any other sort, some of which the next three count again.
    pub words: Instances,
    /// Cells such as `130/75`.
    pub pairs: u64,
    /// Cells such as `V45.0`.
    pub codes: u64,
    /// Text that no ID would have.
    pub phrases: u64,
    /// How often a value came back after another.
    pub returns: u64,
    tallies: Vec<Tally>,
    /// Where each spelling's tally is.
    by_text: Places<String>,
    /// The same by the bits of a stored double, which then need not be written out again.
    by_number: Places<u64>,
    previous: f64,
    /// Whether its name suggests IDs, whose repeats may be far apart.
    is_named_id: bool,
    /// Of the cells that have a tally: all, and those that repeat one of their own file.
    compared: u64,
    pub repeats: u64,
}

impl Profile {
    pub(super) fn new(name: String, prefix: Option<usize>) -> Self {
        Self {
            is_named_id: is_named_id(&name) || Name::new(&name).is_subject(),
            name,
            files: 0,
            is_first: false,
            prefix,
            rows: 0,
            filled: 0,
            numbers: Spread::of_numbers(),
            dates: Spread::of_dates(),
            clocks: Spread::of_numbers(),
            rises: [0; 2],
            declared: BTreeSet::new(),
            has_na: false,
            placeholders: 0,
            zero_led: 0,
            units: BTreeMap::new(),
            bounds: Instances::default(),
            ambiguous: Instances::default(),
            ambiguous_amounts: Instances::default(),
            short_dates: Instances::default(),
            words: Instances::default(),
            odd_dates: 0,
            pairs: 0,
            codes: 0,
            phrases: 0,
            returns: 0,
            tallies: Vec::new(),
            by_text: Places::default(),
            by_number: Places::default(),
            previous: f64::NAN,
            compared: 0,
            repeats: 0,
        }
    }

    pub(super) fn see(&mut self, origin: Origin, column: usize, row: Row) {
        self.rows += 1;
        let is_plain = self.prefix.is_none() && origin.table.options().missing.is_empty();
        match row.stored_number(column).filter(|_| is_plain) {
            Some(number) => self.see_stored(origin, column, row, number),
            None => self.see_text(origin, column, row.cell(column)),
        }
    }

    fn see_stored(&mut self, origin: Origin, column: usize, row: Row, number: f64) {
        self.filled += 1;
        self.see_number(number);
        if !self.is_tallying() {
            return;
        }
        // Long whole numbers that differ may round to one double.
        let bits = (number.abs() < EXACT_BELOW).then_some(number.to_bits());
        if let Some(&place) = bits.and_then(|bits| self.by_number.get(&bits)) {
            return self.tally_again(origin, place);
        }
        let place = self.tally(origin, column, row.cell(column));
        self.by_number.extend(bits.zip(place));
    }

    fn see_text(&mut self, origin: Origin, column: usize, text: &str) {
        if is_missing(text) {
            self.has_na |= text == "NA";
            return;
        }
        if !origin.table.options().missing.is_empty()
            && let Some(code) = declared_code(origin.table, column, text)
        {
            self.declared.insert(code);
            return;
        }
        self.filled += 1;
        match self.prefix.and_then(|length| text.char_indices().nth(length)) {
            Some((end, _)) if !is_missing_number(text) => {
                self.tally(origin, column, text[..end].trim_end());
                return;
            }
            _ => self.sort(origin, column, text),
        }
        if self.is_tallying() {
            self.tally(origin, column, text);
        }
    }

    fn is_tallying(&self) -> bool {
        self.tallies.len() < MAX_TALLIED || self.numbers.count < self.filled || self.is_named_id
    }

    /// Counts the cell under its sort.
    fn sort(&mut self, Origin { table, line, .. }: Origin, column: usize, text: &str) {
        let (conventions, placed) = (table.conventions(column), |fault| table.message_at(line, column, fault));
        let fault = |fault: &str, remedy| placed(Message::new(format_args!("{} {fault}", shown(text)), remedy));
        match conventions.number(text) {
            Ok(Some(number)) => {
                self.zero_led += u64::from(text.starts_with('0') && text.len() > 2 && is_zero_led(text));
                return self.see_number(number);
            }
            Ok(None) if is_missing_number(text) => return self.placeholders += 1,
            Ok(None) => {}
            Err(fault) => return self.ambiguous.add(|| placed(fault)),
        }
        if text.bytes().any(|byte| byte.is_ascii_digit()) || text.ends_with('-') {
            match conventions.date(text, table.options().century) {
                Ok(Some(moment)) => return self.see_date(moment),
                Ok(None) => {}
                Err(fault) => return self.ambiguous.add(|| placed(fault)),
            }
            if let Some(day) = read_month(text) {
                return self.see_date(day);
            }
            if let Some(hours) = read_clock(text) {
                self.follow(hours);
                return self.clocks.see(hours);
            }
            if read_date(text, Some(2000)).is_valid() {
                return self.short_dates.add(|| fault("has a two-digit year", Remedy::Century));
            }
            if let Some(parts) = affix::split(text) {
                let unit = if conventions.has_flags { parts.unit } else { parts.possible_unit() };
                let known = self.units.keys().find(|known| known.eq_ignore_ascii_case(unit)).cloned();
                if !unit.is_empty() {
                    let unit = known.unwrap_or_else(|| if self.units.len() < MAX_UNITS { unit } else { "" }.into());
                    *self.units.entry(unit).or_default() += 1;
                }
                if !parts.bound.is_empty() {
                    self.bounds.add(|| fault("is not a number but a bound", Remedy::Bounds));
                }
                let number = conventions.number(&parts.number);
                let number = number.map_err(|fault| self.ambiguous_amounts.add(|| placed(fault)));
                return self.see_number(number.ok().flatten().unwrap_or(self.filled as f64));
            }
            self.odd_dates += u64::from(resembles_date(text));
            self.pairs +=
                u64::from(text.split_once('/').is_some_and(|(a, b)| is_digits(a.trim()) && is_digits(b.trim())));
            self.codes += u64::from(text.starts_with(|c: char| c.is_ascii_alphabetic()) && !text.contains(' '));
        }
        self.phrases += u64::from(text.contains([' ', ':']));
        self.words.add(|| fault("is not a number", Remedy::Missing));
    }

    fn see_number(&mut self, number: f64) {
        self.follow(number);
        self.numbers.see(number);
    }

    fn see_date(&mut self, days: f64) {
        self.follow(days);
        self.dates.see(days);
    }

    fn follow(&mut self, value: f64) {
        self.rises[0] += u64::from(value > self.previous);
        self.rises[1] += u64::from(value < self.previous);
        self.previous = value;
    }

    /// Returns the place of the spelling's tally, if it has one.
    fn tally(&mut self, origin: Origin, column: usize, text: &str) -> Option<usize> {
        if let Some(&place) = self.by_text.get(text) {
            self.tally_again(origin, place);
            return Some(place);
        }
        let place = self.tallies.len();
        self.compared += u64::from(place < MAX_TALLIED);
        (place < MAX_TALLIED && text.len() <= 200).then(|| {
            let (key, people) = (origin.table.conventions(column).category_key(text), Vec::from_iter(origin.person));
            self.tallies.push(Tally { key, count: 1, files: origin.file_bit(), people, last: self.filled });
            self.by_text.insert(text.into(), place);
            place
        })
    }

    fn tally_again(&mut self, origin: Origin, place: usize) {
        let (tally, file) = (&mut self.tallies[place], origin.file_bit());
        tally.count += 1;
        self.compared += 1;
        self.repeats += u64::from(tally.files & file != 0);
        self.returns += u64::from(tally.last + 1 < self.filled);
        (tally.files, tally.last) = (tally.files | file, self.filled);
        let is_wanted = |person: &u64| tally.people.len() < MIN_PEOPLE as usize && !tally.people.contains(person);
        tally.people.extend(origin.person.filter(is_wanted));
    }

    /// Whether nearly every row of a file has a value of its own.
    pub(super) fn is_unique(&self) -> bool {
        self.filled > 0 && 20 * self.repeats <= self.compared
    }

    /// The number of spellings, up to [`MAX_TALLIED`].
    pub(super) fn spellings(&self) -> usize {
        self.tallies.len()
    }

    pub(super) fn has_hidden_characters(&self) -> bool {
        self.by_text.keys().any(|text| text.contains(|c: char| is_hidden(c) && !c.is_whitespace()))
    }

    /// The categories that a schema could list, numbers first and in order. `as_text` tells `0389` from `389`.
    pub(super) fn groups(&self, as_text: bool) -> Vec<Group> {
        let mut by_key = BTreeMap::<String, Vec<(&str, &Tally)>>::new();
        for (spelling, &place) in &self.by_text {
            let tally = &self.tallies[place];
            let key = if as_text { category_key(&visible(spelling), None) } else { tally.key.clone() };
            by_key.entry(key).or_default().push((spelling, tally));
        }
        let mut groups = Vec::new();
        for (key, mut spellings) in by_key {
            spellings.sort_unstable_by(|a, b| b.1.count.cmp(&a.1.count).then(a.0.cmp(b.0)));
            let is_number = key.parse().is_ok_and(f64::is_finite);
            let usual =
                visible(spellings[0].0).nfc().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
            let value = if is_number && !(is_zero_led(&usual) && usual.len() > 2) { key } else { usual };
            let tallies = spellings.iter().map(|(_, tally)| tally);
            let count = tallies.clone().map(|tally| tally.count).sum();
            let people: BTreeSet<_> = tallies.clone().flat_map(|tally| &tally.people).collect();
            let people = if people.is_empty() { count } else { people.len() as u64 };
            let files = tallies.clone().fold(0, |files, tally| files | tally.files);
            let is_respelled = tallies.map(|tally| tally.files.count_ones()).sum::<u32>() > files.count_ones();
            let rival = spellings.get(1).filter(|(_, tally)| !is_number && 10 * tally.count > count);
            if check_text(&value).is_ok() && !value.contains(is_hidden) {
                let rival = rival.map(|(text, _)| (*text).into());
                groups.push(Group { value, count, people, files, is_number, rival, is_respelled });
            }
        }
        let number = |group: &Group| group.value.parse().ok().filter(|_| group.is_number).unwrap_or(f64::INFINITY);
        groups.sort_by(|a, b| number(a).total_cmp(&number(b)));
        groups
    }
}

fn is_zero_led(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

fn declared_code(table: &Table, column: usize, text: &str) -> Option<String> {
    let (conventions, codes) = (table.conventions(column), table.missing());
    let is_named = codes.has_text(text);
    if let Ok(Some(number)) = conventions.number(text) {
        return (is_named || codes.has_number(number)).then(|| number.to_string());
    }
    match conventions.date(text, table.options().century) {
        Ok(Some(moment)) if is_named || codes.has_moment(moment) => Some(day_text(moment)),
        _ => is_named.then(|| text.to_lowercase()),
    }
}
