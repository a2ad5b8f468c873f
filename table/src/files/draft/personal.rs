//! Tells the values that point to a person from ordinary categories. A schema is public, so doubt leaves a column out.

use super::profile::{Group, MIN_PEOPLE, Profile};
use super::words::{has_everyday_word, is_common_name, words_of};
use crate::files::names::{Ending, Head, Name, is_in};
use crate::schema::Schema;

const TITLES: &str = "dr mr mrs ms miss prof herr frau mme sra";
const STREETS: &str = "st street rd road ave avenue way lane ln drive blvd boulevard court ct place pl close terrace \
    square highway crescent gardens grove row circle rue calle via viale weg platz allee";
const STREET_ENDINGS: [&str; 9] = ["straße", "strasse", "str", "weg", "gasse", "straat", "laan", "gatan", "vej"];
/// With one of these, a name is a place's or a disease's.
const NAMESAKES: &str = "st saint san hospital clinic centre center ward disease syndrome university college bank";

/// Each column of a schema whose listed values seem to point to people, with one of those values.
pub fn personal_values(schema: &Schema) -> Vec<(&str, &str)> {
    let columns = schema.columns().iter().filter_map(|column| {
        let (name, values) = (Name::new(&column.name), column.kind.categories());
        let is_all = by_name(&name, &values).or_else(|| by_form(&name, &values)).is_some();
        let grouped = column.details.groups.values().flatten().map(String::as_str);
        let first = values.first().copied().filter(|_| is_all);
        let value = values.into_iter().chain(grouped).find(|value| is_personal(value)).or(first)?;
        Some((column.name.as_str(), value))
    });
    columns.collect()
}

/// Why the values of a column seem to point to people, if they do.
pub(super) fn reason(profile: &Profile, name: &Name, groups: &[Group]) -> Option<&'static str> {
    let values: Vec<&str> = groups.iter().map(|group| group.value.as_str()).collect();
    let rows_each = groups.iter().map(|group| group.count).sum::<u64>() / values.len().max(1) as u64;
    let by_rows = || {
        let is_named =
            values.len() as u64 > MIN_PEOPLE && matches!(name.ending, Ending::Id | Ending::Name | Ending::Number);
        let is_many = values.len() >= 15 && (rows_each < 12 || profile.returns == 0);
        let is_doubtful = rows_each < 50 && (is_named || is_many || (values.len() >= 12 && is_series(&values)));
        let is_exempt = name.is_impersonal() || percent(&values, has_everyday_word) >= 50;
        (is_doubtful && !is_exempt).then_some("each of its values has a few rows, as a person would")
    };
    by_name(name, &values).or_else(|| by_form(name, &values)).or_else(by_rows)
}

fn by_name(name: &Name, values: &[&str]) -> Option<&'static str> {
    // `U` and `R` under `address` name nobody, nor does `cell` under `phone`.
    let is_many = values.len() as u64 > MIN_PEOPLE;
    let is_telling = |value: &str| has_digit(value) || !(has_everyday_word(value) || (value.len() <= 2 && !is_many));
    let are_telling = percent(values, is_telling) > 50 || values.len() > 12;
    let is_named = match (name.head, name.ending) {
        (Head::Thing | Head::Grouping, _) => false,
        (Head::Subject, Ending::None) if name.has_any("study case subject") => percent(values, has_digit) > 50,
        (Head::Identifier | Head::OtherPerson, _) | (Head::Subject, Ending::None) => are_telling,
        (Head::Subject, _) | (Head::None, Ending::Id | Ending::Name) => true,
        _ => is_many && are_telling && name.has_any("email phone address"),
    };
    (is_named && !name.is_quantity()).then_some("its name says that it identifies people")
}

fn by_form(name: &Name, values: &[&str]) -> Option<&'static str> {
    if percent(values, is_personal) >= 30 {
        return Some("its values look like people's names or addresses");
    }
    if name.is_impersonal() || values.len() < 2 {
        return None;
    }
    if percent(values, is_long_code) > 50 || are_serials(values) {
        return Some("its values look like IDs");
    }
    let are_full_names = values.len() >= 3 && percent(values, is_full_name) >= 90;
    if percent(values, |value| words_of(value).any(|word| is_common_name(&word))) >= 20
        || (are_full_names && percent(values, has_everyday_word) < 30)
    {
        return Some("its values look like people's names");
    }
    None
}

fn percent(values: &[&str], test: impl Fn(&str) -> bool) -> usize {
    100 * values.iter().filter(|value| test(value)).count() / values.len().max(1)
}

/// Whether a value points to a person, whatever its column.
pub(super) fn is_personal(value: &str) -> bool {
    let lower = value.to_lowercase();
    let words: Vec<&str> = lower.split([' ', ',', '.', '^']).filter(|word| !word.is_empty()).collect();
    let is_mail = |(user, host): (&str, &str)| !user.is_empty() && !user.ends_with(' ') && host.len() > 2;
    let is_online = lower.split_once('@').is_some_and(is_mail) || lower.contains("://");
    let is_street = |word: &&str| is_in(STREETS, word) || STREET_ENDINGS.iter().any(|end| word.ends_with(end));
    let is_house = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && !word.ends_with(['t', 'd', 'h']);
    // `3 way` and `4 wheel drive` are not addresses.
    let is_address = words.iter().any(is_house)
        && words.iter().any(|word| is_street(word) && (words.len() > 2 || word.len() > 7))
        && !words.contains(&"wheel");
    let is_masked = ["***", "xxxx", "••"].iter().any(|mask| lower.contains(mask)) && has_digit(value);
    let is_name = is_full_name(value)
        && words.iter().enumerate().any(|(at, word)| is_common_name(word) || (at == 0 && is_in(TITLES, word)))
        && !words.iter().any(|word| is_in(NAMESAKES, word));
    is_online || is_address || is_masked || is_name || is_british_postcode(value)
}

/// Whether a column of numbers is one of IDs, telephone numbers or the like.
pub(super) fn numbers_are_personal(profile: &Profile, name: &Name) -> bool {
    let (is_long, is_one_word) = (profile.numbers.least >= 1e5, name.words.len() == 1);
    let is_named = match (name.head, name.ending) {
        (Head::Thing | Head::Grouping, _) => false,
        (Head::Identifier, _) => true,
        (Head::Subject | Head::OtherPerson, Ending::None) => {
            name.is_person() || (is_one_word && (is_long || name.has_any("doctor physician surgeon provider")))
        }
        (Head::Subject | Head::OtherPerson, _) => true,
        (_, ending) => {
            is_long && profile.zero_led > 0 || matches!(ending, Ending::Id | Ending::Number) && profile.is_unique()
        }
    };
    is_named && !name.is_quantity() && profile.numbers.all_whole && profile.spellings() as u64 > MIN_PEOPLE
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

/// One of these stands for about fifteen houses.
fn is_british_postcode(value: &str) -> bool {
    matches!(value.as_bytes(), [b'A'..=b'Z', .., b' ', b'0'..=b'9', b'A'..=b'Z', b'A'..=b'Z'])
        && value.len() <= 8
        && value.bytes().filter(u8::is_ascii_digit).count() > 1
}

/// Whether a value is like an account or telephone number or a hash, and not like `10000-19999` or `2024-01`.
fn is_long_code(value: &str) -> bool {
    let plain = value.replace(',', "");
    let runs: Vec<&str> = plain.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
    let is_round = |run: &&str| ["00", "99", "01"].iter().any(|end| run.ends_with(end)) || run.len() <= 3;
    let digits = runs.concat().len();
    let is_year = runs.first().is_some_and(|run| run.len() == 4 && (run.starts_with("19") || run.starts_with("20")));
    let is_period = is_year && runs[1..].iter().all(|run| run.len() <= 2 || run.starts_with("20"));
    let is_band =
        runs.len() <= 2 && runs.iter().all(is_round) && (runs.len() == 2 || value.contains([' ', '<', '>', '+']));
    (digits >= 9 || (digits >= 5 && runs.iter().any(|run| run.len() >= 4))) && !is_band && !is_period
}

/// Whether the values are one word with a number after it, like `P17`.
fn is_series(values: &[&str]) -> bool {
    fn stem(value: &str) -> &str {
        value.trim_end_matches(|c: char| c.is_ascii_digit())
    }
    let has_stem = |value: &&str| stem(value).len() < value.len() && stem(value) == stem(values[0]);
    values.iter().all(has_stem) && values.first().is_some_and(|value| value.starts_with(char::is_alphabetic))
}

/// Whether the values have one length, as a machine issues them, and room for far more: `P017`, `kqzbfhtw`.
fn are_serials(values: &[&str]) -> bool {
    let digits = values[0].bytes().rev().take_while(u8::is_ascii_digit).count();
    let is_padded =
        values.iter().all(|value| value.trim_start_matches(|c: char| !c.is_ascii_digit()).starts_with("00"));
    let is_numbered = is_series(values) && digits >= 3 && (values.len() as u64 >= MIN_PEOPLE || is_padded);
    let is_token = |value: &str| value.len() >= 6 && value.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let are_tokens = values.len() >= 8 && percent(values, is_token) == 100 && percent(values, has_everyday_word) < 30;
    values.iter().all(|value| value.len() == values[0].len()) && (is_numbered || are_tokens)
}
