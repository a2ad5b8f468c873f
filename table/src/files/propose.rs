//! Drafts a schema from sample files.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::error::FileError;
use super::kinds::{input_kind, is_named_id, is_pandas_index, label_kind, remarks};
use super::message::{Message, Remedy, listed, shown};
use super::options::SchemaOptions;
use super::profile::Profile;
use super::table::Table;
use crate::text::name_key;
use crate::{Column, Schema};

/// A draft schema.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// It holds no exact extreme and no rare value of the samples.
    pub schema: Schema,
    /// What was decided or left out, and why. These are for the creator alone.
    pub notes: Vec<Message>,
}

/// Reads every row of `tables` and drafts one schema for all of them.
pub fn propose(tables: &[Table], options: &SchemaOptions) -> Result<Proposal, FileError> {
    propose_up_to(backprop::MAX_COLUMNS, tables, options)
}

/// As [`propose`], for a learner that takes `most` columns.
pub fn propose_up_to(most: usize, tables: &[Table], options: &SchemaOptions) -> Result<Proposal, FileError> {
    let mut notes = Vec::new();
    let mut profiles = profile(tables, &mut notes)?;
    let names: Vec<String> = profiles.iter().map(|profile| profile.name.clone()).collect();
    let find = |name: &String| {
        let found = names.iter().position(|known| name_key(known) == name_key(name));
        found.ok_or_else(|| {
            FileError::new(format!("there is no column {}; choose from {}", shown(name), listed(&names)))
        })
    };
    let ignored = options.ignore.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let given_id = options.id.as_ref().map(find).transpose()?;
    let is_free = |column: usize| !ignored.contains(&column) && Some(column) != given_id;
    let label = match &options.label {
        Some(name) => find(name)?,
        None => (0..names.len())
            .rfind(|&column| is_free(column) && profiles[column].filled > 0 && !is_pandas_index(&names[column]))
            .unwrap_or(0),
    };
    if names.len() < 2 || !is_free(label) {
        return Err(FileError::new(match names.len() {
            ..2 => Message::new(
                format_args!("{} has fewer than two columns", tables.first().map_or("the sample", Table::name)),
                Remedy::Separator,
            ),
            _ => Message::new(
                format_args!("{} cannot be the label as well as the ID or ignored", shown(&names[label])),
                Remedy::Label,
            ),
        }));
    }
    if options.label.is_none() {
        notes.push(Message::new(format_args!("the label is {}, the last column", shown(&names[label])), Remedy::Label));
    }
    let id = given_id.or_else(|| {
        let found = guess_id(&profiles, tables.len(), |column| is_free(column) && column != label)?;
        notes.push(Message::new(format_args!("rows join by {}", shown(&names[found])), Remedy::Id));
        Some(found)
    });

    let (mut columns, is_only_input) = (Vec::new(), names.len() - usize::from(id.is_some()) == 2);
    for (column, profile) in profiles.iter_mut().enumerate() {
        if Some(column) == id || ignored.contains(&column) {
            continue;
        }
        if let Some(fault) = profile.ambiguity.take() {
            return Err(fault);
        }
        let (name, groups) = (profile.name.clone(), profile.groups());
        if let Some(fault) =
            profile.near_miss.take().filter(|_| 2 * profile.near_misses > profile.filled && groups.len() > 12)
        {
            return Err(fault);
        }
        let kind = if column == label {
            label_kind(profile, &groups, options.task)
        } else {
            input_kind(profile, &groups, is_only_input)
        };
        match kind {
            Ok(kind) => {
                notes.extend(remarks(profile, &kind, &groups).into_iter().map(Message::from));
                columns.push(Column { name, kind });
            }
            Err(reason) if column == label => {
                return Err(FileError::new(format!("{} cannot be the label: {reason}", shown(&name)))
                    .with_remedy(Remedy::Label));
            }
            Err(reason) => notes.push(format!("left out {}: {reason}", shown(&name)).into()),
        }
    }
    if columns.len() < 2 {
        notes.insert(0, "no column is left to learn from:".to_owned().into());
        return Err(FileError::of_all(notes));
    }
    let schema = Schema::up_to(most, id.map(|id| names[id].clone()), &names[label], columns);
    Ok(Proposal { schema: schema.map_err(|error| FileError::new(error.to_string()))?, notes })
}

fn profile(tables: &[Table], notes: &mut Vec<Message>) -> Result<Vec<Profile>, FileError> {
    let (mut profiles, mut by_name) = (Vec::<Profile>::new(), HashMap::new());
    for (file, table) in tables.iter().enumerate() {
        let (mut places, mut unnamed) = (HashMap::new(), Vec::new());
        for (place, name) in table.names().iter().enumerate() {
            if name.is_empty() {
                unnamed.push((place, false));
                continue;
            }
            let column = *by_name.entry(name_key(name)).or_insert_with(|| {
                profiles.push(Profile::named(name.nfc().collect()));
                profiles.len() - 1
            });
            if let Some(first) = places.insert(column, place) {
                return Err(table.named_twice(first, place));
            }
            profiles[column].files += 1;
            profiles[column].is_first |= place == 0;
        }
        let places: Vec<(usize, usize)> = places.into_iter().collect();
        table.each_row(|row| {
            for &(column, place) in &places {
                profiles[column].see(table, file, row.line, place, row.cell(place));
            }
            unnamed.iter_mut().for_each(|(place, used)| *used |= !row.cell(*place).is_empty());
            Ok(())
        })?;
        let unnamed = unnamed.into_iter().filter(|(_, used)| *used);
        notes.extend(
            unnamed
                .map(|(place, _)| format!("left out column {} of {}: it has no name", place + 1, table.name()).into()),
        );
    }
    Ok(profiles)
}

/// A column of distinct values in every file that is named like an ID, or failing that is written like one.
fn guess_id(profiles: &[Profile], files: usize, is_free: impl Fn(usize) -> bool) -> Option<usize> {
    let split_by_columns = profiles.iter().any(|profile| profile.files < files);
    let candidates =
        (0..profiles.len()).filter(|&c| is_free(c) && profiles[c].files == files && profiles[c].is_unique());
    let is_code = |profile: &Profile| {
        let is_text = profile.numbers.count + profile.dates.count + profile.phrases + profile.near_misses == 0;
        let is_whole = profile.numbers.count == profile.filled && profile.numbers.all_whole;
        (is_text && profile.is_first) || ((is_text || is_whole) && split_by_columns)
    };
    let named = candidates.clone().find(|&column| is_named_id(&profiles[column].name));
    named.or_else(|| candidates.clone().find(|&column| is_code(&profiles[column])))
}
