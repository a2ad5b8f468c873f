//! Chooses one column's type, or a reason to leave it out.

use std::cmp::Reverse;

use super::decode::BOOLEANS;
use super::message::shown;
use super::options::Task;
use super::profile::{Group, Profile};
use super::ranges::{date_kind, is_flattened, number_kind};
use crate::column::Kind;
use crate::text::{fold, name_key};

/// A value that fewer rows have could identify them, so the schema does not name it.
const MIN_ROWS_TO_NAME: u64 = 5;
/// A label of whole numbers with no more values than this is taken for classes.
const MAX_NUMERIC_CLASSES: usize = 10;
const MAX_LISTED: usize = backprop::MAX_CATEGORIES as usize - 1;

pub(super) fn is_pandas_index(name: &str) -> bool {
    name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}

pub(super) fn is_named_id(name: &str) -> bool {
    let key = name_key(&name.replace(['-', '.'], " "));
    let is_camel_case =
        name.strip_suffix("Id").or(name.strip_suffix("ID")).is_some_and(|s| s.ends_with(char::is_lowercase));
    is_camel_case || key.split(' ').any(|word| ["id", "mrn", "uuid", "identifier"].contains(&word))
}

/// A stray word or a `<5` among numbers is a fault for the check to name, but 1, 2, 3, `4+` are categories.
fn is_numeric(profile: &Profile, groups: &[Group]) -> bool {
    let words = profile.filled - profile.placeholders - profile.numbers.count;
    let different_numbers = groups.iter().filter(|group| group.is_number).count();
    let is_mostly_numbers = profile.numbers.count > 4 * words;
    match different_numbers {
        ..=MAX_NUMERIC_CLASSES => is_mostly_numbers && words < MIN_ROWS_TO_NAME,
        _ => is_mostly_numbers || groups.len() - different_numbers <= 3,
    }
}

/// Whether distinct whole numbers count the rows, or are serial numbers in the first column.
fn numbers_the_rows(profile: &Profile) -> bool {
    let numbers = &profile.numbers;
    let is_dense = numbers.greatest - numbers.least < 1.2 * numbers.count as f64;
    let is_long = numbers.least >= 1e6 && numbers.greatest < 10.0 * numbers.least;
    let is_ascending = numbers.sample.is_sorted_by(|a, b| a < b);
    let is_serial = if profile.is_first { is_dense || is_long || is_ascending } else { is_dense && is_ascending };
    numbers.all_whole && numbers.count >= 20 && profile.is_unique() && is_serial
}

pub(super) fn input_kind(profile: &Profile, groups: &[Group], is_only_input: bool) -> Result<Kind, String> {
    if is_pandas_index(&profile.name) {
        return Err("it is a data frame's index".into());
    }
    let numbers = &profile.numbers;
    if profile.dates.count > 4 * (profile.filled - profile.placeholders - profile.dates.count) {
        return varied(profile.dates.least < profile.dates.greatest).map(|()| date_kind(&profile.dates));
    }
    if is_numeric(profile, groups) && !is_named_id(&profile.name) {
        varied(numbers.least < numbers.greatest)?;
        if !is_only_input && numbers_the_rows(profile) {
            return Err("it numbers the rows, like an ID".into());
        }
        return Ok(number_kind(numbers, true));
    }
    if let [a, b] = groups {
        let pair = [fold(&a.value), fold(&b.value)];
        if BOOLEANS.iter().any(|spelling| pair == *spelling) && a.count + b.count == profile.filled {
            return Ok(Kind::Boolean {});
        }
    }
    // Each category costs a feature, which one row in 500 does not repay.
    category_kind(profile, groups, MIN_ROWS_TO_NAME.max(profile.filled / 500))
}

pub(super) fn label_kind(profile: &Profile, groups: &[Group], task: Option<Task>) -> Result<Kind, String> {
    let is_numeric = is_numeric(profile, groups);
    let looks_like_classes =
        !is_numeric || groups.len() <= 2 || (profile.numbers.all_whole && groups.len() <= MAX_NUMERIC_CLASSES);
    match task.unwrap_or(if looks_like_classes { Task::Classify } else { Task::Regress }) {
        Task::Classify => category_kind(profile, groups, MIN_ROWS_TO_NAME),
        Task::Regress if !is_numeric => Err("it does not hold numbers, so it cannot be estimated by regression".into()),
        Task::Regress => {
            varied(profile.numbers.least < profile.numbers.greatest).map(|()| number_kind(&profile.numbers, false))
        }
    }
}

fn varied(is_varied: bool) -> Result<(), String> {
    if is_varied { Ok(()) } else { Err("it has the same value in every row".into()) }
}

fn category_kind(profile: &Profile, groups: &[Group], min_rows: u64) -> Result<Kind, String> {
    if profile.filled == 0 {
        return Err("it is empty".into());
    }
    varied(groups.first().is_none_or(|first| first.count < profile.filled))?;
    let mut common: Vec<usize> = (0..groups.len()).filter(|&group| groups[group].count >= min_rows).collect();
    common.sort_by_key(|&group| Reverse(groups[group].count));
    common.truncate(MAX_LISTED);
    common.sort_unstable();
    let covered: u64 = common.iter().map(|&group| groups[group].count).sum();
    if 2 * covered < profile.filled {
        let cause = if profile.is_unique() || is_named_id(&profile.name) { "an ID or free text" } else { "free text" };
        return Err(format!("most of its values are in fewer than {min_rows} rows, like {cause}"));
    }
    let values = common.into_iter().map(|group| groups[group].value.clone()).collect();
    Ok(Kind::Category { values, other: covered < profile.filled })
}

pub(super) fn remarks(profile: &Profile, kind: &Kind, groups: &[Group]) -> Vec<String> {
    let name = &profile.name;
    if kind.axis().is_some_and(|axis| is_flattened(&profile.numbers, axis)) {
        let advice = "if they are codes such as 999999, empty those cells";
        return vec![format!("in {}, a few extreme values leave the rest almost no detail; {advice}", shown(name))];
    }
    let Kind::Category { values, .. } = kind else { return Vec::new() };
    let merged = groups.iter().filter(|group| values.contains(&group.value)).filter_map(|group| {
        let (name, value, rival) = (shown(name), shown(&group.value), shown(group.rival.as_ref()?));
        Some(format!("in {name}, {rival} counts as {value}; list both in the schema if they differ"))
    });
    merged.collect()
}
