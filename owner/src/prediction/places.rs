//! Where a model's columns, the ID and the label are in a table.

use std::collections::{HashMap, HashSet};

use backprop::predict::Field;
use table::{Binding, Table};

use super::columns::Columns;
use super::rows::RowOptions;
use crate::error::{Error, Result, require};

/// A column with one of these names is the ID or the label, unless the model needs it as an input.
const ID_NAME: &str = "id";
const LABEL_NAMES: [&str; 4] = ["label", "class", "target", "y"];
/// Stands between the parts of an ID of several columns.
pub const ID_SEPARATOR: &str = "/";

/// What a table is read for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose<'a> {
    Answers,
    /// Samples need no ID, and may have a named column of true classes.
    Samples {
        label: Option<&'a str>,
    },
}

pub(super) struct Places {
    /// For each of the model's columns.
    pub columns: Vec<Option<usize>>,
    pub are_by_position: bool,
    /// The columns of the ID, if there is one.
    pub id: Vec<usize>,
    pub label: Option<usize>,
}

impl Places {
    /// The heading of the IDs, if every table has them, and the places in each table.
    pub fn of_all(
        tables: &[Table],
        columns: &Columns,
        purpose: Purpose,
        options: &RowOptions,
    ) -> Result<(Option<String>, Vec<Self>)> {
        let mut all = tables.iter().map(|own| Self::of(own, columns, purpose, options)).collect::<Result<Vec<_>>>()?;
        let candidates = match columns.schema() {
            _ if !options.id.is_empty() => options.id.clone(),
            Some(schema) => schema.key().columns.clone(),
            None => Vec::from_iter(usual_id(tables, &all)?),
        };
        let mut names = Vec::new();
        for name in candidates {
            let found = tables.iter().map(|table| table.find(&name)).collect::<Result<Vec<_>, _>>()?;
            if let Some(lacking) = found.iter().position(Option::is_none).map(|at| &tables[at]) {
                let is_asked_for = !options.id.is_empty() && purpose == Purpose::Answers;
                let is_needed = is_asked_for || (!names.is_empty() && tables.len() > 1);
                require!(!is_needed, lacking.fault(format_args!("it has no column {name:?} for the ID")));
                break;
            }
            all.iter_mut().zip(found).for_each(|(places, place)| places.id.extend(place));
            names.push(name);
        }
        Ok(((!names.is_empty()).then(|| names.join(ID_SEPARATOR)), all))
    }

    fn of(table: &Table, columns: &Columns, purpose: Purpose, options: &RowOptions) -> Result<Self> {
        let (mut labels, label) = (Vec::new(), if let Purpose::Samples { label } = purpose { label } else { None });
        for name in label.map_or(LABEL_NAMES.into(), |label| vec![label]) {
            labels.extend(table.find(name)?);
        }
        let are_by_position = columns.schema().is_none() && !(columns.has_names() && table.has_header());
        let found = match columns.schema() {
            Some(schema) => {
                let binding = Binding::new(table, schema)?;
                labels.retain(|_| label.is_some());
                labels.extend(binding.place(columns.width()));
                (0..columns.width()).map(|column| binding.place(column)).collect()
            }
            None if are_by_position => {
                let (named, usual) = labels.split_at(if label.is_some() { labels.len() } else { 0 });
                by_position(table, columns.width(), named, usual, options)?
            }
            None => by_name(table, columns.fields())?,
        };
        let label = labels.into_iter().find(|&place| !found.contains(&Some(place)));
        Ok(Self { columns: found, are_by_position, id: Vec::new(), label })
    }

    /// The header's name of each column, if they were taken by position and those names tell them apart.
    pub fn names(&self, table: &Table) -> Option<Vec<String>> {
        let names: Vec<String> = self.columns.iter().flatten().map(|&place| table.names()[place].clone()).collect();
        let distinct: HashSet<&String> = names.iter().filter(|name| !name.is_empty()).collect();
        (self.are_by_position && table.has_header() && distinct.len() == names.len()).then_some(names)
    }
}

/// Among the columns that are no inputs: the one named `id`, or else the only one that several tables all have.
fn usual_id(tables: &[Table], places: &[Places]) -> Result<Option<String>> {
    let Some((first, own)) = tables.first().zip(places.first()) else { return Ok(None) };
    let inputs: HashSet<usize> = own.columns.iter().flatten().copied().chain(own.label).collect();
    if let Some(place) = first.find(ID_NAME)?.filter(|place| !inputs.contains(place)) {
        return Ok(Some(first.names()[place].clone()));
    }
    // Files that each have every input need no joining.
    let is_split = tables.len() > 1 && places.iter().any(|places| places.columns.contains(&None));
    let is_shared = |name: &&String| !name.is_empty() && tables.iter().all(|own| matches!(own.find(name), Ok(Some(_))));
    let spare = first.names().iter().enumerate().filter(|(place, _)| is_split && !inputs.contains(place));
    let mut shared = spare.map(|(_, name)| name).filter(is_shared);
    Ok(shared.next().filter(|_| shared.next().is_none()).cloned())
}

/// The table's columns in order, less those that are not inputs.
fn by_position(
    table: &Table,
    width: usize,
    label: &[usize],
    usual_labels: &[usize],
    options: &RowOptions,
) -> Result<Vec<Option<usize>>> {
    let mut places: Vec<usize> = (0..table.names().len()).filter(|place| !label.contains(place)).collect();
    for name in &options.ignore {
        let ignored = table.find(name)?;
        places.retain(|&place| Some(place) != ignored);
    }
    let ids = options.id.iter().map(String::as_str).chain([ID_NAME]).map(|name| table.find(name));
    // pandas writes its index first, without a name.
    let index = table.names()[0].is_empty().then_some(0);
    for spare in
        ids.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().chain(index).chain(usual_labels.iter().copied())
    {
        if places.len() > width {
            places.retain(|&place| place != spare);
        }
    }
    let mismatch = format!("it has {} columns where the model takes {width}", places.len());
    require!(places.len() <= width, Error::SpareColumns(table.fault(&mismatch)));
    require!(places.len() == width, table.fault(format_args!("{mismatch}; give every input, in order")));
    Ok(places.into_iter().map(Some).collect())
}

/// A name as skl2onnx writes it into a graph: `age (y)` is `age__y_`, and `2nd` is `_2nd`.
fn as_exported(name: &str) -> String {
    let start = name.starts_with(|first: char| first.is_ascii_digit()).then_some('_');
    start.into_iter().chain(name.chars().map(|c| if c.is_alphanumeric() || c == '+' { c } else { '_' })).collect()
}

/// The same without case, and with no account of how many marks part its words.
fn loosely(name: &str) -> String {
    as_exported(&name.to_lowercase()).split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Matches names in ever looser forms. No column of the table serves two fields.
fn by_name(table: &Table, fields: &[Field]) -> Result<Vec<Option<usize>>> {
    let (mut found, mut taken) = (vec![None; fields.len()], HashSet::new());
    for form in [str::to_owned as fn(&str) -> String, as_exported, loosely] {
        let mut free = HashMap::<String, Vec<usize>>::new();
        for (place, name) in table.names().iter().enumerate().filter(|(place, _)| !taken.contains(place)) {
            free.entry(form(name)).or_default().push(place);
        }
        for (field, found) in fields.iter().zip(&mut found).filter(|(_, found)| found.is_none()) {
            match free.remove(&form(&field.name)).unwrap_or_default()[..] {
                [place] => *found = taken.insert(place).then_some(place),
                [first, second, ..] if !field.terms.is_empty() => {
                    let (first, second, name) = (first + 1, second + 1, &field.name);
                    let fault = format!("columns {first} and {second} could both be the model's {name:?}; rename one");
                    return Err(table.fault(fault).into());
                }
                _ => {}
            }
        }
    }
    Ok(found)
}
