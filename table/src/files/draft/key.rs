//! Chooses the columns that name a row and its person.

use super::profile::{MIN_PEOPLE, Profile};
use super::samples::Samples;
use crate::files::names::{Name, is_named_id};

/// A column with more rows for each value than this names groups, not people.
const MAX_MEAN_ROWS: u64 = 100;

/// The ID's columns, for a user who has named none: the person's if it repeats, and one that is unique.
pub(super) fn guess_key(samples: &Samples, is_free: impl Fn(usize) -> bool) -> Vec<usize> {
    let profiles = &samples.profiles;
    let is_candidate = |&column: &usize| is_free(column) && profiles[column].files == samples.files.len();
    let unique = (0..profiles.len()).filter(is_candidate).filter(|&column| profiles[column].is_unique());
    let is_code = |profile: &Profile| {
        let is_text =
            profile.phrases == 0 && profile.words.count + profile.units.values().sum::<u64>() == profile.filled;
        // A hash such as `12ab` looks like a number with a unit, but a whole column of those is not hashes.
        let is_text = is_text && profile.words.count > 0 && profile.pairs == 0;
        (is_text && profile.is_first) || ((is_text || is_whole(profile)) && samples.is_split_by_columns())
    };
    let named = unique.clone().find(|&column| is_named_id(&profiles[column].name));
    let unique = named.or_else(|| unique.clone().find(|&column| is_code(&profiles[column])));
    repeating_person(samples, unique).filter(is_candidate).into_iter().chain(unique).collect()
}

/// The column that names people who have several rows, if there is one beside the column `id`.
pub(super) fn repeating_person(samples: &Samples, id: Option<usize>) -> Option<usize> {
    if id.is_some_and(|id| Name::new(&samples.profiles[id].name).is_person()) {
        return None;
    }
    let is_repeating = |profile: &Profile| {
        let people = profile.spellings() as u64;
        let is_id = is_whole(profile) || is_named_id(&profile.name) || 2 * profile.codes > profile.filled;
        let is_plausible = people > MIN_PEOPLE && (profile.filled <= MAX_MEAN_ROWS * people || people >= 100);
        is_id && is_plausible && !profile.is_unique() && profile.filled == profile.rows
    };
    let names = || samples.profiles.iter().map(|profile| (Name::new(&profile.name), is_repeating(profile)));
    let first = |is_named: fn(&Name) -> bool| names().position(|(name, is_repeating)| is_repeating && is_named(&name));
    first(Name::is_person).or_else(|| first(Name::is_subject))
}

/// Puts the ID's columns that name the person first, and counts them. A site's name belongs to them, since two sites
/// may give one number to different people.
pub(super) fn person_first(samples: &Samples, id: &mut [usize]) -> usize {
    let name = |column: usize| Name::new(&samples.profiles[column].name);
    let is_site = |column: usize| name(column).has_any("site centre center hospital clinic facility branch bank");
    let first = |is_named: fn(&Name) -> bool| id.iter().copied().find(|&column| is_named(&name(column)));
    let person = first(Name::is_person).or_else(|| first(Name::is_subject));
    let person = person.or_else(|| id.iter().copied().find(|&column| !is_site(column)));
    // A site that follows the person may be that of one visit.
    let own = id.iter().position(|&column| Some(column) == person).unwrap_or(id.len());
    let sites: Vec<usize> = id[..own].iter().copied().filter(|&column| is_site(column)).collect();
    id.sort_by_key(|column| (!sites.contains(column), Some(*column) != person));
    sites.len() + usize::from(person.is_some())
}

fn is_whole(profile: &Profile) -> bool {
    profile.numbers.count == profile.filled && profile.numbers.all_whole && profile.units.is_empty()
}

/// A round bound, which does not give away the sample's exact extreme.
pub(super) fn round_up(rows: u32) -> u32 {
    let steps = [1, 10, 100].into_iter().flat_map(|scale| [1, 2, 3, 4, 5, 6, 8, 10, 12, 15].map(|step| step * scale));
    steps.filter(|&step| step >= rows).min().unwrap_or(rows)
}
