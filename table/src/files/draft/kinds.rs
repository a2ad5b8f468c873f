//! Chooses one column's type, or a reason to leave it out.

use super::listing::{Drafted, Role, category, is_often_empty};
use super::personal::numbers_are_personal;
use super::profile::{Group, MIN_PEOPLE, Profile};
use super::ranges::{date_kind, is_flattened, number_kind, typical};
use super::time::is_running_time;
use crate::column::{Column, Kind};
use crate::details::{CLOCK_UNIT, Details};
use crate::files::message::{Message, Remedy, listed, shown};
use crate::files::names::{Ending, Name, is_named_id, is_pandas_index};
use crate::files::notation::affix;
use crate::files::notation::date::{bare_time, read_compact_date};
use crate::files::options::{ReadOptions, Task};
use crate::files::spread::Spread;

/// A label of whole numbers with no more values than this is taken for classes.
const MAX_NUMERIC_CLASSES: usize = 10;
/// Cells that look like times, pairs or amounts are categories, unless there are more kinds of them than this.
const FEW_VALUES: usize = 12;

/// What is settled about a column before its type is chosen.
#[derive(Clone, Copy)]
pub(super) struct Given<'a> {
    pub role: Role,
    /// The user has said that it holds plain numbers.
    pub is_number: bool,
    pub is_only_input: bool,
    /// A number may have no logarithmic axis.
    pub is_plain: bool,
    pub task: Option<Task>,
    pub reading: &'a ReadOptions,
    /// Whether the label jumps about from each of its whole numbers to the next.
    pub is_unordered: &'a dyn Fn() -> bool,
}

/// Why a column is not in the draft.
pub(super) enum Unfit {
    LeftOut(Message),
    /// The file must be mended, or an option given.
    Fault(Message),
}

impl From<Message> for Unfit {
    fn from(reason: Message) -> Self {
        Self::LeftOut(reason)
    }
}

pub(super) fn draft_column(profile: &Profile, given: Given) -> Result<Drafted, Unfit> {
    let Drafted { mut column, mut notes } = choose(profile, given)?;
    if !column.details.missing.is_empty() {
        let note = format!("in {}, these count as missing: {}", shown(&column.name), listed(&column.details.missing));
        let remedy = if column.kind.axis().is_some() { Remedy::Number } else { Remedy::Category };
        notes.push(Message { text: note, remedy: Some(remedy).filter(|_| !matches!(column.kind, Kind::Date { .. })) });
    }
    column.details.missing.extend(profile.declared.iter().cloned());
    Ok(Drafted { column, notes })
}

fn choose(profile: &Profile, given: Given) -> Result<Drafted, Unfit> {
    if is_pandas_index(&profile.name) && !given.role.is_label {
        return Err(left_out("it is a data frame's index"));
    }
    if let Some(fault) = profile.ambiguous.first.clone().filter(|_| profile.prefix.is_none()) {
        return Err(Unfit::Fault(fault));
    }
    let (groups, cells) = (profile.groups(false), profile.filled - profile.placeholders);
    let is_nearly_all = |count: u64| count > 4 * (cells - count);
    let is_most = |count: u64| 2 * count > cells && groups.len() > FEW_VALUES;
    if given.role.is_category || given.role.blank_is_no || profile.prefix.is_some() {
        return Ok(category(profile, given.role, &[])?);
    }
    if !given.role.is_label && !given.is_number && !given.is_only_input && is_running_time(profile) {
        let reason = "it is a time that runs through the file, so a model would learn when each row was recorded";
        return Err(Message::new(reason, Remedy::Time).into());
    }
    if is_nearly_all(profile.dates.count) && !given.role.is_label {
        return dates(profile, profile.dates.clone(), given);
    }
    if is_nearly_all(profile.clocks.count) && groups.len() > FEW_VALUES {
        return Ok(clock(profile, profile.clocks.greatest, profile.clocks.count, given));
    }
    if let Some(fault) = profile.short_dates.first.clone().filter(|_| is_most(profile.short_dates.count)) {
        return Err(Unfit::Fault(fault));
    }
    if is_most(profile.odd_dates) {
        return Err(left_out(
            "its dates are in a form that is not read; write them as YYYY-MM-DD, and zones as +01:00",
        ));
    }
    if is_most(profile.pairs) {
        return Err(
            Message::new("each cell holds two numbers, like 130/75; give each its own column", Remedy::Split).into()
        );
    }
    if is_most(profile.units.values().sum()) && (2..=3).contains(&profile.units.len()) {
        let (name, units) = (shown(&profile.name), listed(&profile.units.keys().collect::<Vec<_>>()));
        let fault = format_args!("column {name} mixes the units {units}; write it in one unit");
        return Err(Unfit::Fault(Message::new(fault, Remedy::Ignore)));
    }
    if given.is_number && profile.numbers.count > 0 || is_numeric(profile, &groups, given) {
        return numbers(profile, &groups, given);
    }
    if given.role.is_label && given.task == Some(Task::Regress) {
        return Err(left_out("it does not hold numbers, so it cannot be estimated by regression"));
    }
    Ok(category(profile, given.role, &[])?)
}

fn left_out(reason: &str) -> Unfit {
    Unfit::LeftOut(reason.to_owned().into())
}

/// The unit that most of the numbers carry, if no other is among them.
fn shared_unit(profile: &Profile) -> Option<&String> {
    let (unit, &count) = profile.units.first_key_value().filter(|_| profile.units.len() == 1)?;
    (2 * count > profile.numbers.count && 2 * profile.bounds.count < profile.numbers.count).then_some(unit)
}

/// A stray word or a `<5` among numbers is a fault for the check to name, but 1, 2, 3, `4+` are categories.
fn is_numeric(profile: &Profile, groups: &[Group], given: Given) -> bool {
    let is_quantity = |group: &&Group| group.is_number || affix::split(&group.value).is_some();
    let quantities = groups.iter().filter(is_quantity).count();
    let is_few = quantities <= MAX_NUMERIC_CLASSES;
    let has_stray_units = shared_unit(profile).is_none() && (is_few || profile.units.len() > 2);
    let doubtful = if has_stray_units { profile.units.values().sum() } else { 0 };
    let doubtful = doubtful.max(if is_few && !given.reading.at_bounds { profile.bounds.count } else { 0 });
    let numbers = profile.numbers.count - doubtful;
    let words = profile.filled - profile.placeholders - numbers;
    // Some codes of diagnoses have a letter, and the rest look like numbers.
    let has_codes = profile.codes > 1 && 2 * profile.codes > words && 200 * profile.codes > profile.filled;
    let is_mostly_numbers = numbers > 4 * words;
    match is_few {
        _ if has_codes => false,
        true => is_mostly_numbers && words < MIN_PEOPLE,
        false => is_mostly_numbers || (groups.len() - quantities <= 3 && !has_stray_units),
    }
}

fn numbers(profile: &Profile, groups: &[Group], given: Given) -> Result<Drafted, Unfit> {
    if let Some(fault) = &profile.ambiguous_amounts.first {
        return Err(Unfit::Fault(fault.clone()));
    }
    let (name, mut spread) = (Name::new(&profile.name), profile.numbers.clone());
    let missing =
        if given.is_number { Vec::new() } else { spread.take_codes(name.has_several_units() && !given.role.is_label) };
    let values = groups
        .iter()
        .filter(|group| !missing.contains(&group.value) && (group.is_number || affix::split(&group.value).is_some()))
        .count();
    let as_category = || category(profile, given.role, &missing);
    let mut notes = Vec::new();
    if spread.least >= spread.greatest {
        return Ok(as_category()?);
    }
    if given.role.is_label {
        let looks_like_classes =
            !given.is_number && (values <= 2 || (spread.all_whole && values <= MAX_NUMERIC_CLASSES));
        if given.task.map_or(looks_like_classes, |task| task == Task::Classify) {
            return Ok(as_category()?);
        }
    } else if !given.is_number {
        if let Some(days) = compact_dates(&spread).filter(|_| !is_named_id(&profile.name)) {
            let mut drafted = dates(profile, days, given)?;
            drafted.column.details.missing.extend(missing);
            return Ok(drafted);
        }
        if !given.is_only_input && numbers_the_rows(profile) {
            return Err(Message::new("it numbers the rows, like an ID", Remedy::Number).into());
        }
        if numbers_are_personal(profile, &name) {
            return Err(Message::new("it seems to identify people, like an ID", Remedy::Number).into());
        }
        let is_decimal_code = name.ending == Ending::Code || name.has_any("icd dx diag diagnosis");
        // Under `hospital`, numbers that are mostly 0 count stays.
        let is_count = name.ending == Ending::None && spread.quantiles().is_some_and(|all| all.median == 0.0);
        let is_named_code = name.is_code()
            && !is_count
            && (spread.all_whole || is_decimal_code)
            && values.max(if is_decimal_code { profile.spellings() } else { 0 }) > 2;
        let is_long_list = name.words.len() == 1 && values >= backprop::MAX_CATEGORIES.into();
        if is_named_id(&profile.name) || (is_named_code && (is_decimal_code || is_long_list)) {
            let doubt = |reason: Message| match name.has_any("icd dx code diagnosis") {
                true => reason,
                false => Message::new(
                    format_args!("its name says that its numbers are codes, and {}", reason.text),
                    Remedy::Number,
                ),
            };
            return Ok(as_codes(as_category().map_err(doubt)?, "its name says so"));
        }
        let is_sparse = spread.greatest - spread.least > 10.0 * values as f64 && !name.is_quantity();
        let sign = match () {
            () if is_named_code => Some("its name says so"),
            () if profile.zero_led > 0 && spread.all_whole && is_sparse => Some("they have leading zeros"),
            () if spread.all_whole && values < 64 && !name.is_quantity() && (given.is_unordered)() => {
                Some("the label does not follow their order")
            }
            () => None,
        };
        let vouched = || category(profile, Role { is_category: profile.zero_led == 0, ..given.role }, &missing).ok();
        if let Some((sign, drafted)) = sign.and_then(|sign| Some((sign, vouched()?))) {
            return Ok(as_codes(drafted, sign));
        }
        if profile.zero_led > 0 {
            notes.push(Message::new(
                format_args!("{} is read as numbers, though some have leading zeros", shown(&profile.name)),
                Remedy::Category,
            ));
        }
    }

    let (kind, unit) = (number_kind(&spread, !given.role.is_label && !given.is_plain), shared_unit(profile).cloned());
    if kind.axis().is_some_and(|axis| is_flattened(&spread, axis)) {
        let note = format_args!("in {}, a few extreme values leave the rest almost no detail", shown(&profile.name));
        notes.push(Message::new(note, Remedy::Missing));
    }
    notes.extend(
        profile.words.first.iter().chain(profile.bounds.first.iter().filter(|_| !given.reading.at_bounds)).cloned(),
    );
    let is_measure = name.has_several_units() || (values > FEW_VALUES && !name.has_any("age"));
    let bounds = spread
        .quantiles()
        .filter(|_| is_measure && spread.least >= 0.0)
        .and_then(|all| typical(all, name.has_several_units()));
    let adds_to_range = |&[least, _]: &[f64; 2]| kind.axis().is_some_and(|axis| axis.range[0] < least);
    let details = Details {
        typical: bounds.filter(|bounds| name.has_several_units() || adds_to_range(bounds)),
        unit,
        missing,
        empty_is_input: !given.role.is_label && is_often_empty(profile, spread.count + profile.words.count),
        at_bounds: given.reading.at_bounds && profile.bounds.count > 0,
        ..Details::default()
    };
    Ok(Drafted { column: Column { name: profile.name.clone(), kind, details }, notes })
}

fn as_codes(mut drafted: Drafted, sign: &str) -> Drafted {
    let note = format_args!("the numbers in {} are taken for codes, since {sign}", shown(&drafted.column.name));
    drafted.notes.push(Message::new(note, Remedy::Number));
    drafted
}

/// Whether distinct whole numbers count the rows, rise or fall with them, or are serial numbers in the first column.
fn numbers_the_rows(profile: &Profile) -> bool {
    let numbers = &profile.numbers;
    let is_dense = numbers.greatest - numbers.least < 1.2 * numbers.count as f64;
    let is_long = numbers.least >= 1e6 && numbers.greatest < 10.0 * numbers.least;
    // Each file starts afresh, and a few rows may be out of place.
    let exceptions = profile.files as u64 + numbers.count / 50;
    let is_sorted = profile.rises.iter().any(|&steps| steps + exceptions >= numbers.count);
    let is_serial = is_sorted || (profile.is_first && (is_dense || is_long));
    numbers.all_whole && numbers.count >= 20 && profile.is_unique() && is_serial && profile.units.is_empty()
}

/// The days of numbers such as 20240131, if all are dates.
fn compact_dates(numbers: &Spread) -> Option<Spread> {
    if numbers.least < 1900e4 || numbers.greatest > 2100e4 || numbers.count < MIN_PEOPLE {
        return None;
    }
    let mut days = Spread::of_dates();
    for number in numbers.sample.iter().chain([&numbers.least, &numbers.greatest]) {
        days.see(read_compact_date(&number.to_string())?);
    }
    days.count = numbers.count;
    Some(days)
}

fn dates(profile: &Profile, mut spread: Spread, given: Given) -> Result<Drafted, Unfit> {
    if spread.least >= spread.greatest {
        return Err(left_out("it has the same value in every row"));
    }
    if bare_time(spread.least).is_some() && spread.greatest - spread.least.floor() < 1.0 {
        return Ok(clock(profile, 24.0, spread.count, given));
    }
    let details = Details {
        missing: spread.take_codes(false),
        empty_is_input: is_often_empty(profile, spread.count.min(profile.rows)),
        century: given.reading.century,
        ..Details::default()
    };
    Ok(Drafted { column: Column { name: profile.name.clone(), kind: date_kind(&spread), details }, notes: Vec::new() })
}

fn clock(profile: &Profile, most_hours: f64, filled: u64, given: Given) -> Drafted {
    let high = [24.0, 1e2, 1e3, 1e4, 1e5].into_iter().find(|&high| most_hours <= high).unwrap_or(2e6);
    let empty_is_input = !given.role.is_label && is_often_empty(profile, filled);
    let details = Details { unit: Some(CLOCK_UNIT.into()), empty_is_input, ..Details::default() };
    let column =
        Column { name: profile.name.clone(), kind: Kind::Number { range: [0.0, high], log_above: None }, details };
    Drafted { column, notes: vec![format!("{} holds times, which count as hours", shown(&profile.name)).into()] }
}
