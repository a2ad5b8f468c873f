//! Chooses the values that a column of categories lists.

use std::cmp::Reverse;

use super::personal::{self, is_personal};
use super::profile::{Group, MAX_TALLIED, MIN_PEOPLE, Profile};
use crate::column::{Column, EMPTY, Kind};
use crate::details::Details;
use crate::files::categories::{BOOLEANS, TICKS, truth};
use crate::files::message::{Message, Remedy, listed, shown};
use crate::files::names::{Name, is_named_id};
use crate::files::notation::missing::{is_missing_number, is_tool_null, is_word_for_missing};
use crate::text::fold;

/// What is settled about a column before its values are looked at.
#[derive(Clone, Copy, Default)]
pub(super) struct Role {
    pub is_label: bool,
    /// The user has said that it is a category.
    pub is_category: bool,
    pub blank_is_no: bool,
}

/// A column of a draft, and what its creator should know of it.
pub(super) struct Drafted {
    pub column: Column,
    pub notes: Vec<Message>,
}

/// Whether so many empty cells may say something of their rows.
pub(super) fn is_often_empty(profile: &Profile, filled: u64) -> bool {
    let empty = profile.rows - filled;
    empty >= 10 && 10 * empty >= profile.rows
}

/// The column as a category or a boolean, or the reason why it is none. `codes` are numbers that mean missing.
pub(super) fn category(profile: &Profile, role: Role, codes: &[String]) -> Result<Drafted, Message> {
    let (name, title) = (Name::new(&profile.name), shown(&profile.name));
    let as_text = must_be_text(profile, role);
    let mut groups = profile.groups(as_text);
    let (missing, filled) = take_missing(profile, role, codes, &mut groups);
    let mut details = Details { missing, as_text, ..Details::default() };
    let (empty, mut notes) = (profile.rows - filled, Vec::new());
    let done =
        |kind, details, notes| Ok(Drafted { column: Column { name: profile.name.clone(), kind, details }, notes });

    let folded: Vec<String> = groups.iter().map(|group| fold(&group.value)).collect();
    let is_whole_column = groups.iter().map(|group| group.count).sum::<u64>() == filled;
    let is_tick = |value: &String| truth(value) == Some(true) || TICKS.iter().any(|pair| pair[1] == value);
    let is_checkbox = !role.is_label && empty >= MIN_PEOPLE && folded.iter().all(is_tick);
    let is_yes_or_no = folded.iter().all(|value| is_tick(value) || truth(value).is_some());
    if filled == 0 {
        return Err("it is empty".to_owned().into());
    }
    if is_whole_column && (is_checkbox || (role.blank_is_no && is_yes_or_no)) {
        notes.push(format!("in {title}, a blank counts as false").into());
        return done(Kind::Boolean {}, Details { empty: Some("false".into()), ..details }, notes);
    }
    let has_empty_category = !role.is_label && !role.blank_is_no && is_often_empty(profile, filled);
    if groups.first().is_some_and(|only| only.count == filled) && !has_empty_category && !role.blank_is_no {
        return Err(match role.is_label && empty > 0 {
            true => Message::new("it has one value, and blanks", Remedy::BlankIsNo),
            false => "it has the same value in every row".to_owned().into(),
        });
    }

    // Sites may spell yes and no differently.
    let pairs: Vec<_> =
        BOOLEANS.iter().filter(|pair| pair.iter().all(|word| folded.iter().any(|value| value == word))).collect();
    let is_boolean = is_whole_column
        && !pairs.is_empty()
        && folded.iter().all(|value| truth(value).is_some())
        && (folded.len() == 2
            || pairs.len() > 1
            || folded.iter().all(|value| value.len() > 1 || "y n".contains(value.as_str())));
    let (mut values, other) = match is_boolean {
        true if !role.is_label && !has_empty_category => return done(Kind::Boolean {}, details, notes),
        true if groups.len() > 2 || !role.is_label => (pairs[0].map(String::from).into(), false),
        _ => {
            let is_vouched = is_boolean || role.is_category || profile.prefix.is_some_and(|length| length <= 3);
            let room = backprop::MAX_CATEGORIES as usize - 1 - usize::from(has_empty_category || role.blank_is_no);
            let common = common_values(profile, &name, &groups, filled, role, is_vouched, room)?;
            if !role.is_category {
                compare_sites(profile, role, &common, &mut notes)?;
            }
            let rivals = common.iter().filter_map(|group| Some((shown(&group.value), shown(group.rival.as_ref()?))));
            notes.extend(rivals.map(|(value, rival)| {
                format!("in {title}, {rival} counts as {value}; list both in the schema if they differ").into()
            }));
            let rest = filled - common.iter().map(|group| group.count).sum::<u64>();
            if common.len() == room && 10 * rest > filled {
                let note = format_args!("{title} has too many values to list, so {rest} cells go to \"other\"");
                notes.push(Message::new(note, Remedy::Group));
            }
            (common.into_iter().map(|group| group.value.clone()).collect::<Vec<String>>(), rest > 0)
        }
    };
    let is_abbreviation =
        |value: &&String| (2..=5).contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_uppercase());
    if profile.has_na
        && !is_boolean
        && (name.has_any("region country continent")
            || 2 * values.iter().filter(is_abbreviation).count() > values.len())
    {
        notes.push(format!("in {title}, \"NA\" counts as empty; if it is a value, such as North America or Namibia, add it to the schema's values").into());
    }
    if profile.prefix.is_some() {
        details.groups = values.iter().map(|prefix| (prefix.clone(), vec![format!("{prefix}*")])).collect();
    }
    if has_empty_category || role.blank_is_no {
        let (value, at) = if role.blank_is_no { ("no", 0) } else { (EMPTY, values.len()) };
        let known = values.iter().find(|listed| fold(listed) == value).cloned();
        details.empty = known.or_else(|| {
            values.insert(at, value.into());
            Some(value.into())
        });
    }
    done(Kind::Category { values, other }, details, notes)
}

/// Whether numerals that are equal as numbers may be different codes, as `0389` and `389` are.
fn must_be_text(profile: &Profile, role: Role) -> bool {
    let has_twins = profile.groups(false).iter().any(|group| group.is_number && group.is_respelled);
    profile.prefix.is_some()
        || profile.has_hidden_characters()
        || (has_twins && (Name::new(&profile.name).is_code() && !profile.numbers.all_whole || profile.words.count > 0))
        || (profile.codes > 0 && (profile.zero_led > 0 || has_twins))
        || (profile.zero_led > 0 && has_twins && !role.is_label)
}

/// Takes the codes for missing out of `groups`. Returns them, and the number of cells that are left.
fn take_missing(profile: &Profile, role: Role, codes: &[String], groups: &mut Vec<Group>) -> (Vec<String>, u64) {
    let may_be_code = |group: &Group| {
        group.value.parse().is_ok_and(|code: f64| !(0.0..9.0).contains(&code) && profile.numbers.may_be_code(code))
    };
    let is_doubtful =
        |group: &Group| is_missing_number(&group.value) || is_word_for_missing(&group.value) || may_be_code(group);
    let sure: Vec<&Group> = groups.iter().filter(|group| !is_doubtful(group)).collect();
    let is_words = sure.len() > 1 && sure.iter().all(|group| !group.value.contains(|c: char| c.is_ascii_digit()));
    let is_plain = sure.len() > 1 && sure.iter().all(|group| group.is_number || truth(&fold(&group.value)).is_some());
    let has_classes = sure.len() > 1 && role.is_label;
    let is_missing = |group: &Group| {
        is_tool_null(&group.value)
            || codes.contains(&group.value)
            || (is_plain && is_missing_number(&group.value))
            || (!role.is_category
                && ((is_words && may_be_code(group)) || (has_classes && is_word_for_missing(&group.value))))
    };
    let (missing, rest): (Vec<Group>, Vec<Group>) = std::mem::take(groups).into_iter().partition(is_missing);
    *groups = rest;
    let filled = profile.filled - missing.iter().map(|group| group.count).sum::<u64>();
    (missing.into_iter().map(|group| group.value).collect(), filled)
}

/// The values that enough people have, if they are most of the column and point to nobody.
fn common_values<'g>(
    profile: &Profile,
    name: &Name,
    groups: &'g [Group],
    filled: u64,
    role: Role,
    is_vouched: bool,
    room: usize,
) -> Result<Vec<&'g Group>, Message> {
    // Each category costs a feature, which one row in 500 does not repay.
    let least = if role.is_label { MIN_PEOPLE } else { MIN_PEOPLE.max(filled / 500) };
    let is_frequent = |group: &Group| group.count >= least;
    let is_listable = |group: &Group| {
        is_frequent(group) && group.people >= MIN_PEOPLE && (role.is_category || !is_personal(&group.value))
    };
    let mut common: Vec<usize> = (0..groups.len()).filter(|&group| is_listable(&groups[group])).collect();
    common.sort_by_key(|&group| Reverse(groups[group].count));
    common.truncate(room);
    common.sort_unstable();
    let is_covered = 2 * common.iter().map(|&group| groups[group].count).sum::<u64>() >= filled;

    let is_repeating = filled >= 3 * groups.len() as u64;
    let is_plain_label = role.is_label && name.is_anonymous() && !groups.iter().any(|group| is_personal(&group.value));
    let suspicion = personal::reason(profile, name, groups).filter(|_| !is_vouched && !is_plain_label);
    let is_codes = name.is_impersonal() || 2 * (profile.codes + profile.numbers.count) > filled;
    let is_too_many = !is_covered
        && groups.len() > room
        && (!profile.is_unique() || name.is_impersonal())
        && (is_repeating || is_codes);
    match suspicion {
        _ if is_too_many && (suspicion.is_none() || (is_codes && name.is_anonymous())) => {
            let count = if profile.spellings() < MAX_TALLIED {
                groups.len().to_string()
            } else {
                format!("over {MAX_TALLIED}")
            };
            Err(Message::new(
                format_args!("it has too many values: {count}, where a column may list {room}"),
                Remedy::Group,
            ))
        }
        Some(reason) if is_covered || is_repeating => {
            Err(Message::new(format_args!("{reason}, and a schema is public"), Remedy::Category))
        }
        _ if is_covered => Ok(common.into_iter().map(|group| &groups[group]).collect()),
        _ if 2 * groups.iter().filter(|group| is_frequent(group)).map(|group| group.count).sum::<u64>() >= filled => {
            Err(format!("most of its values belong to fewer than {MIN_PEOPLE} people, and a schema is public").into())
        }
        _ => {
            let cause =
                if profile.is_unique() || is_named_id(&profile.name) { "an ID or free text" } else { "free text" };
            Err(format!("most of its values are in fewer than {least} rows, like {cause}").into())
        }
    }
}

/// Finds two files that seem to have other words for the same few values. For a label that is a fault.
fn compare_sites(profile: &Profile, role: Role, common: &[&Group], notes: &mut Vec<Message>) -> Result<(), Message> {
    let of_file =
        |file: u32| common.iter().filter(|group| group.files >> file & 1 == 1).map(|group| &group.value).collect();
    let sites: Vec<Vec<&String>> =
        (0..u64::BITS).map(of_file).filter(|values: &Vec<_>| (2..=6).contains(&values.len())).collect();
    let Some((first, rest)) = sites.split_first() else { return Ok(()) };
    let differs = |other: &&Vec<&String>| {
        let shared = other.iter().filter(|value| first.contains(value)).count();
        shared == 0 || (role.is_label && shared == 1 && first.len() == 2 && other.len() == 2)
    };
    let Some(other) = rest.iter().find(differs) else { return Ok(()) };
    let words = format!("one file has the values {} and another {}", listed(first), listed(other));
    if role.is_label {
        return Err(Message::new(words, Remedy::Mapping));
    }
    notes.push(Message::new(format_args!("in {}, {words}", shown(&profile.name)), Remedy::Mapping));
    Ok(())
}
