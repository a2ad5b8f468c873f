//! Tells the values that point to a person from ordinary categories. A schema is public, so doubt leaves a column out.

use super::profile::{Group, MIN_PEOPLE, Profile};
use crate::files::names::{Ending, Head, Name, is_in};
use crate::schema::Schema;

const TITLES: &str = "dr mr mrs ms miss prof herr frau mme sra";
const STREETS: &str = "st street rd road ave avenue way lane ln drive blvd boulevard court ct place pl close terrace \
    square highway rue calle via viale weg platz allee";
const STREET_ENDINGS: [&str; 8] = ["straße", "strasse", "str", "weg", "gasse", "straat", "gatan", "vej"];
const GIVEN_NAMES: &str = "james john robert michael william david richard joseph thomas charles daniel matthew \
    anthony mark paul steven andrew peter george edward brian kevin tom bob bill jim joe dave mike sam ben jack \
    harry oliver frank henry alex chris mary patricia jennifer linda elizabeth barbara susan jessica sarah karen \
    nancy lisa margaret emily emma anna ann anne jane alice carol laura helen julia sophie olivia eve eva maria \
    hans klaus jan lars erik jean pierre marie jose juan carlos luis ana marco giovanni ivan olga mohammed muhammad \
    ahmed ali omar fatima wei li priya raj yuki";

/// Each column of a schema whose listed values seem to point to people, with one of those values.
pub fn personal_values(schema: &Schema) -> Vec<(&str, &str)> {
    let columns = schema.columns().iter().filter_map(|column| {
        let (name, values) = (Name::new(&column.name), column.kind.categories());
        let is_named = values.len() as u64 > MIN_PEOPLE && is_named_personal(&name);
        let grouped = column.details.groups.values().flatten().map(String::as_str);
        let value = values.into_iter().chain(grouped).find(|value| is_named || is_personal(value))?;
        Some((column.name.as_str(), value))
    });
    columns.collect()
}

fn is_named_personal(name: &Name) -> bool {
    let is_named = match (name.head, name.ending) {
        (Head::Identifier | Head::OtherPerson, _) | (Head::None | Head::Subject, Ending::Name) => true,
        _ => name.is_subject(),
    };
    is_named && !name.is_quantity()
}

/// Whether a value points to a person, whatever its column.
pub(super) fn is_personal(value: &str) -> bool {
    let lower = value.to_lowercase();
    let words: Vec<&str> = lower.split([' ', ',', '.']).filter(|word| !word.is_empty()).collect();
    let is_online =
        lower.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !user.ends_with(' ') && host.len() > 2)
            || lower.contains("://");
    let is_street = |word: &&str| is_in(STREETS, word) || STREET_ENDINGS.iter().any(|end| word.ends_with(end));
    let is_house = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && !word.ends_with(['t', 'd', 'h']);
    // `3 way` and `4 wheel drive` are not addresses.
    let is_address = words.iter().any(is_house)
        && words.iter().any(|word| is_street(word) && (words.len() > 2 || word.len() > 7))
        && !words.contains(&"wheel");
    let is_name = words.len() > 1
        && is_full_name(value)
        && (is_in(TITLES, words[0]) || words.iter().any(|word| is_in(GIVEN_NAMES, word)));
    is_online
        || is_address
        || (is_name && !words.iter().any(|word| is_in("st saint san hospital clinic centre center ward", word)))
}

/// Whether a column of numbers is one of IDs, telephone numbers or the like.
pub(super) fn numbers_are_personal(profile: &Profile, name: &Name) -> bool {
    let is_named = match (name.head, name.ending) {
        (Head::Thing | Head::Grouping, _) => false,
        (Head::Identifier, _) => true,
        (Head::Subject | Head::OtherPerson, Ending::None) => {
            name.is_person() || name.words.len() == 1 && name.has_any("doctor physician surgeon provider")
        }
        (Head::Subject | Head::OtherPerson, _) => true,
        (_, ending) => matches!(ending, Ending::Id | Ending::Number) && profile.is_unique(),
    };
    is_named && !name.is_quantity() && profile.numbers.all_whole && profile.spellings() as u64 > MIN_PEOPLE
}

/// Why the values of a column seem to point to people, if they do.
pub(super) fn reason(profile: &Profile, name: &Name, groups: &[Group]) -> Option<&'static str> {
    let (values, rows) = (groups.len(), groups.iter().map(|group| group.count).sum::<u64>());
    let share =
        |test: &dyn Fn(&str) -> bool| 100 * groups.iter().filter(|group| test(&group.value)).count() / values.max(1);
    let rows_each = rows / values.max(1) as u64;
    let is_many = values as u64 > MIN_PEOPLE;
    // `U` and `R` under `address` name nobody, nor does `cell` under `phone`.
    let is_telling = is_many || share(&|value| value.len() > 2 && !value.chars().all(char::is_lowercase)) > 50;
    let is_named = match (name.head, name.ending) {
        (Head::Thing | Head::Grouping, _) => false,
        (Head::Identifier | Head::OtherPerson, _) | (Head::None | Head::Subject, Ending::Name) => {
            is_telling || name.ending == Ending::Name
        }
        (Head::Subject, Ending::None) => is_many && !name.has_any("study case subject") || share(&has_digit) > 50,
        (Head::Subject, _) | (Head::None, Ending::Id) => true,
        (_, Ending::Id | Ending::Name | Ending::Number) => is_many && rows_each < 50,
        _ => is_many && name.has_any("email phone address name"),
    };
    if is_named && !name.is_quantity() {
        return Some("its name says that it identifies people");
    }
    if share(&is_personal) >= 30 {
        return Some("its values look like people's names or addresses");
    }
    if name.is_impersonal() {
        return None;
    }
    if share(&is_long_code) > 50 || (values >= 12 && rows_each < 50 && is_series(groups)) {
        return Some("its values look like IDs");
    }
    if share(&|value| is_in(GIVEN_NAMES, &value.to_lowercase())) >= 30 || (values >= 8 && share(&is_full_name) >= 90) {
        return Some("its values look like people's names");
    }
    let has_few_rows = rows_each < 12 || (rows_each < 50 && profile.returns == 0);
    (values >= 15 && has_few_rows).then_some("each of its values has a few rows, as a person would")
}

fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

/// Whether a value is like `Ann Smith` or `SMITH, A.`
fn is_full_name(value: &str) -> bool {
    let words: Vec<&str> = value.split([' ', ',', '^']).filter(|word| !word.is_empty()).collect();
    let is_name = |word: &&str| {
        word.starts_with(char::is_uppercase) && word.chars().all(|c| c.is_alphabetic() || ".-'".contains(c))
    };
    (2..=4).contains(&words.len()) && words.iter().all(is_name)
}

/// Whether a value is like an account or telephone number or a hash, and not like `10000-19999` or `2024-01`.
fn is_long_code(value: &str) -> bool {
    let plain = value.replace(',', "");
    let runs: Vec<&str> = plain.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
    let is_round = |run: &&str| ["00", "99", "01"].iter().any(|end| run.ends_with(end)) || run.len() <= 3;
    let is_period = runs.first().is_some_and(|run| run.len() == 4 && (run.starts_with("19") || run.starts_with("20")));
    let is_band =
        runs.len() <= 2 && runs.iter().all(is_round) && (runs.len() == 2 || value.contains([' ', '<', '>', '+']));
    runs.concat().len() >= 5 && !is_band && !is_period
}

/// Whether the values are one word with a number after it, like `P017`.
fn is_series(groups: &[Group]) -> bool {
    let stem = |group: &'_ Group| group.value.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
    groups
        .iter()
        .all(|group| stem(group).len() < group.value.len() && stem(group) == stem(&groups[0]) && !group.is_number)
}
