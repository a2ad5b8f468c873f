//! Tables, or some images, as rows for a model.

use std::path::PathBuf;

use backprop::predict::Entry;
use protocol::model::Picture;
use table::{ReadOptions, Table};

use super::columns::Columns;
use super::images::{self, Images};
use super::join;
use super::places::{Places, Purpose};
use super::reader::{Reader, Record, Visit};
use crate::error::{Error, Result, Within, require};
use crate::events::{Event, Observer};
use crate::files::open_all;

/// How files become rows.
#[derive(Clone, Debug, Default)]
pub struct RowOptions {
    /// The columns that name each row, and by which several files join. By default they are the schema's, or `id`.
    pub id: Vec<String>,
    /// For a model that takes columns by position: those of the file that are not inputs.
    pub ignore: Vec<String>,
    /// Treat the model's columns that the file lacks as empty.
    pub allow_absent: bool,
    /// How an image becomes a row, where that is not as the model says.
    pub picture: Picture,
    /// How to read a table.
    pub read: ReadOptions,
}

impl RowOptions {
    /// What these options say of images, and otherwise what the `model` does.
    pub(super) fn picture_over(&self, model: Picture) -> Picture {
        let Picture { size, pixels, colour } = self.picture;
        Picture { size: size.or(model.size), pixels: pixels.or(model.pixels), colour: colour.or(model.colour) }
    }
}

type VisitNumbers<'v> = &'v mut dyn FnMut(Option<&str>, &[f64]) -> Result<()>;

enum Source {
    /// One after another.
    Tables(Vec<(Table, Places)>),
    /// Side by side, by their IDs.
    Joined(Vec<(Table, Places)>),
    /// With the values of black and of white.
    Images(Images, [f64; 2]),
}

pub(super) struct Rows<'a> {
    columns: Columns<'a>,
    source: Source,
    id_name: Option<String>,
}

/// Whether the files are images, as opposed to tables.
pub(super) fn are_images(files: &[PathBuf]) -> Result<bool> {
    let (images, tables): (Vec<_>, Vec<_>) = files.iter().partition(|file| images::is_image(file));
    if let Some((table, _)) = tables.first().zip(images.first()) {
        return Err(Error::Invalid(format!("{} is no image; give tables, or PNG and JPEG files", table.display())));
    }
    Ok(tables.is_empty())
}

impl<'a> Rows<'a> {
    /// Opens tables, or reads any number of images.
    pub fn open(
        files: &[PathBuf],
        columns: Columns<'a>,
        picture: Picture,
        options: &RowOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        if !are_images(files)? {
            return Self::of_tables(files, columns, Purpose::Answers, options, observer);
        }
        let picture = options.picture_over(picture);
        let images = Images::read(files, picture, columns.width())?;
        let pixels = picture.pixels.or(columns.pixels()).ok_or(Error::UnknownPixels)?;
        Ok(Self::of_images(images, columns, pixels, observer))
    }

    pub fn of_images(images: Images, columns: Columns<'a>, pixels: [f64; 2], observer: &dyn Observer) -> Self {
        observer.on(Event::ImagesRead { size: images.size, pixels, is_colour: images.colour.is_some() });
        Self { columns, source: Source::Images(images, pixels), id_name: Some("file".into()) }
    }

    /// Opens tables, which join if each has the ID.
    pub fn of_tables(
        files: &[PathBuf],
        columns: Columns<'a>,
        purpose: Purpose,
        options: &RowOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        // A table that is opened with a schema decodes no other column.
        let schema = columns
            .schema()
            .filter(|_| options.id.is_empty() && !matches!(purpose, Purpose::Samples { label: Some(_) }));
        let tables = open_all(files, &options.read, schema)?;
        let (id_name, places) = Places::of_all(&tables, &columns, purpose, options)?;
        let tables: Vec<_> = tables.into_iter().zip(places).collect();
        for (table, _) in tables.iter().filter(|(_, places)| places.are_by_position) {
            if table.has_header() || columns.has_names() {
                let whose = if columns.has_names() { "it has no header" } else { "the model names no columns" };
                let text = format!("{whose}, so its columns must be in the order that the model was trained on");
                observer.on(Event::Warning(&table.fault(text).to_string()));
            }
        }
        let is_joined = tables.len() > 1 && id_name.is_some();
        for together in tables.chunks(if is_joined { tables.len() } else { 1 }) {
            match require_columns(together, &columns, options.allow_absent) {
                Err(cause) if tables.len() > together.len() => return Err(Error::NoIdToJoinBy(cause.to_string())),
                outcome => outcome?,
            }
        }
        Ok(Self { columns, source: if is_joined { Source::Joined(tables) } else { Source::Tables(tables) }, id_name })
    }

    /// The heading of the rows' IDs, if they have any.
    pub fn id_name(&self) -> Option<&str> {
        self.id_name.as_deref()
    }

    /// The header's name of each column that was taken by position, if those tell the columns apart.
    pub fn header(&self) -> Option<Vec<String>> {
        let (Source::Tables(tables) | Source::Joined(tables)) = &self.source else { return None };
        tables.first().and_then(|(table, places)| places.names(table))
    }

    /// Visits each row's ID and its numbers for the network, and returns warnings. A number outside its range is
    /// refused unless `clamp`.
    pub fn each(&self, clamp: bool, visit: VisitNumbers<'_>) -> Result<Vec<String>> {
        self.each_record(clamp, &mut |record| visit(record.id, &self.columns.numbers(record.entries)))
    }

    /// The same, with what the files hold for each column.
    pub fn each_record(&self, clamp: bool, visit: Visit<'_>) -> Result<Vec<String>> {
        match &self.source {
            Source::Images(images, pixels) => each_image(images, &self.columns, *pixels, visit).map(|()| Vec::new()),
            Source::Joined(tables) => join::each(tables, &self.columns, clamp, visit),
            Source::Tables(tables) => {
                let mut warnings = Vec::new();
                for (table, places) in tables {
                    warnings.extend(Reader::new(table, places, &self.columns, clamp)?.each(&mut |row, record| {
                        let Some(field) = self.columns.first_unfilled(record.entries) else { return visit(record) };
                        let cause = "the cell is empty, and this model has no value to put there; fill it in";
                        Err(table.fault_at(row.line, places.columns[field].unwrap_or(0), cause.to_owned()).into())
                    })?);
                }
                Ok(warnings)
            }
        }
    }
}

/// Visits each image with these values for black and white. Its label is the name of its folder.
pub(super) fn each_image(images: &Images, columns: &Columns, [black, white]: [f64; 2], visit: Visit) -> Result<()> {
    images.files.iter().try_for_each(|(path, levels)| {
        let id = path.display().to_string();
        let values = levels.iter().map(|&level| black + (white - black) * f64::from(level));
        let entries: Vec<Entry> = columns.of_pixels(values).within(|| id.clone())?;
        let label = path.parent().and_then(|folder| folder.file_name()?.to_str());
        visit(Record { id: Some(&id), label, entries: &entries })
    })
}

/// Refuses tables that together lack some of a model's columns, unless that is allowed.
fn require_columns(tables: &[(Table, Places)], columns: &Columns, allow_absent: bool) -> Result<()> {
    let is_absent = |&at: &usize| columns.is_read(at) && tables.iter().all(|(_, own)| own.columns[at].is_none());
    let absent: Vec<usize> = (0..columns.width()).filter(is_absent).collect();
    let fault = || {
        let names: Vec<&str> = absent.iter().take(12).map(|&at| columns.name(at)).collect();
        let more =
            if absent.len() > names.len() { format!(" and {} more", absent.len() - names.len()) } else { "".into() };
        let who = if tables.len() > 1 { "it and the other files lack" } else { "it lacks" };
        tables[0].0.fault(format_args!("{who} the model's columns {names:?}{more}"))
    };
    require!(absent.iter().all(|&at| columns.takes_empty(at)), "{}; add or rename them", fault());
    require!(absent.is_empty() || allow_absent, Error::AbsentColumns(fault()));
    Ok(())
}
