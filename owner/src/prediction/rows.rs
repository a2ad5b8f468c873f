//! A table, or some images, as rows for a model: a number for each input, or a code for each column of a schema.

use std::path::PathBuf;

use protocol::model::Picture;
use table::{Binding, Oddities, ReadOptions, Row, Schema, Table, Value, category_code};

use super::images;
use crate::error::{Error, Result, Within, require};
use crate::events::{Event, Observer};

/// In a file with more columns than an imported model has inputs, a column with one of these names is no input.
const ID_NAME: &str = "id";
const LABEL_NAMES: [&str; 4] = ["label", "class", "target", "y"];

/// How files become rows.
#[derive(Clone, Debug, Default)]
pub struct RowOptions {
    /// For an imported model: columns of the file that are not inputs.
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
        Picture { size: self.picture.size.or(model.size), pixels: self.picture.pixels.or(model.pixels), colour: None }
    }
}

/// What a model takes.
#[derive(Clone, Copy)]
pub(super) enum Columns<'a> {
    /// These columns, by name.
    Schema(&'a Schema),
    /// So many numbers, in order.
    Numbers(usize),
    /// A number in each of these ranges, in order.
    Ranges(&'a [[f64; 2]]),
}

enum Source {
    /// With the place of its ID and, for a model without a schema, of each input.
    Table(Box<Table>, Option<usize>, Vec<usize>),
    Images(Vec<(String, Vec<f64>)>),
}

pub(super) struct Rows<'a> {
    columns: Columns<'a>,
    source: Source,
    allow_absent: bool,
    /// The values that black and white were given, if the rows are images.
    pub pixels: Option<[f64; 2]>,
}

type Visit<'v> = &'v mut dyn FnMut(Option<&str>, &[f64]) -> Result<()>;

impl Columns<'_> {
    fn width(self) -> usize {
        match self {
            Self::Schema(schema) => schema.inputs().len(),
            Self::Numbers(width) => width,
            Self::Ranges(ranges) => ranges.len(),
        }
    }

    /// Black and white, where nobody has said what they are.
    fn pixels(self) -> Option<[f64; 2]> {
        let Self::Schema(schema) = self else { return Some([0.0, 1.0]) };
        images::usual_pixels(
            schema
                .inputs()
                .iter()
                .filter_map(|column| column.kind.axis())
                .map(|axis| axis.range[1])
                .fold(0.0, f64::max),
        )
    }

    /// What a pixel's value becomes as input number `index`.
    fn pixel(self, index: usize, value: f64) -> Result<f64> {
        match self {
            Self::Schema(schema) => {
                let column = &schema.inputs()[index];
                let axis = column.kind.axis().ok_or_else(|| {
                    Error::Invalid(format!("the model takes no images: its column {:?} is not a number", column.name))
                })?;
                // A pixel that was always dark in training has a narrow range.
                Ok(axis.clamped_code(value).into())
            }
            Self::Ranges(ranges) if !(ranges[index][0]..=ranges[index][1]).contains(&value) => {
                let [low, high] = ranges[index];
                Err(Error::PixelOutOfRange { low, high, value })
            }
            _ => Ok(value),
        }
    }
}

/// Refuses a table that lacks some of a model's columns, unless that is allowed.
pub(super) fn require_present(table: &Table, absent: &[&str], allow_absent: bool) -> Result<()> {
    let fault = || table.fault(format_args!("it lacks the model's columns {absent:?}"));
    require!(absent.is_empty() || allow_absent, Error::AbsentColumns(fault()));
    Ok(())
}

/// [`Table::each_row`] for a visitor with this crate's errors. Returns the notes on what was skipped.
pub(super) fn each_row(table: &Table, mut visit: impl FnMut(Row) -> Result<()>) -> Result<Vec<String>> {
    let mut stopped = None;
    let outcome = table.each_row(|row| visit(row).map_err(|cause| table.fault(&*stopped.insert(cause))));
    Ok(stopped.map_or(Ok(outcome), Err)??.notes.iter().map(ToString::to_string).collect())
}

/// The places of an ID and of `width` inputs.
fn places(table: &Table, width: usize, ignore: &[String]) -> Result<(Option<usize>, Vec<usize>)> {
    let mut places: Vec<usize> = (0..table.names().len()).collect();
    for name in ignore {
        let place =
            table.find(name)?.ok_or_else(|| table.fault(format_args!("it has no column {name:?} to ignore")))?;
        places.retain(|&other| other != place);
    }
    let mut drop_if_spare = |place: Option<usize>| {
        let at = places.iter().position(|&other| Some(other) == place).filter(|_| places.len() > width);
        at.map(|at| places.remove(at))
    };
    let id = drop_if_spare(table.find(ID_NAME)?);
    // pandas writes its index first, without a name.
    drop_if_spare(table.names()[0].is_empty().then_some(0));
    for name in LABEL_NAMES {
        drop_if_spare(table.find(name)?);
    }
    let mismatch = format!("it has {} columns where the model takes {width}", places.len());
    require!(places.len() <= width, Error::SpareColumns(table.fault(&mismatch)));
    require!(places.len() == width, table.fault(format_args!("{mismatch}; give every input, in order")));
    Ok((id, places))
}

impl<'a> Rows<'a> {
    /// Opens one table, or reads any number of images.
    pub fn open(
        files: &[PathBuf],
        columns: Columns<'a>,
        picture: Picture,
        options: &RowOptions,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let allow_absent = options.allow_absent;
        if let Some(file) = files.iter().find(|file| !images::is_image(file)) {
            require!(
                files.len() == 1,
                "{} is no image; give one table, or any number of PNG and JPEG files",
                file.display()
            );
            let schema = if let Columns::Schema(schema) = columns { Some(schema) } else { None };
            let table = Table::open(file, &options.read, schema)?;
            let (id, places) = match schema {
                Some(schema) => (Binding::new(&table, schema)?.id(), Vec::new()),
                None => places(&table, columns.width(), &options.ignore)?,
            };
            return Ok(Self { columns, source: Source::Table(table.into(), id, places), allow_absent, pixels: None });
        }
        let picture = options.picture_over(picture);
        let size = images::size(picture, columns.width())?;
        let pixels @ [black, white] = picture.pixels.or(columns.pixels()).ok_or(Error::UnknownPixels)?;
        let row = |path: &PathBuf| {
            let values = images::read(path, size)?.into_iter().map(|grey| black + (white - black) * f64::from(grey));
            let row = values.enumerate().map(|(index, value)| columns.pixel(index, value)).collect::<Result<_>>();
            Ok((path.display().to_string(), row.within(|| path.display().to_string())?))
        };
        let source = Source::Images(files.iter().map(row).collect::<Result<_>>()?);
        observer.on(Event::ImagesRead { size, pixels });
        Ok(Self { columns, source, allow_absent, pixels: Some(pixels) })
    }

    pub fn table(&self) -> Option<&Table> {
        if let Source::Table(table, ..) = &self.source { Some(table) } else { None }
    }

    /// The heading of the rows' IDs, if they have any.
    pub fn id_name(&self) -> Option<&str> {
        match (&self.source, self.columns) {
            (Source::Images(_), _) => Some("file"),
            (Source::Table(_, id, _), Columns::Schema(schema)) => id.and(schema.id()),
            (Source::Table(table, id, _), _) => id.map(|id| &*table.names()[id]),
        }
    }

    /// Visits each row with its ID, and returns warnings. A number outside its range is refused unless `clamp`.
    pub fn each(&self, clamp: bool, visit: Visit<'_>) -> Result<Vec<String>> {
        let (table, id, places) = match &self.source {
            Source::Images(images) => {
                return images.iter().try_for_each(|(name, row)| visit(Some(name), row)).map(|()| Vec::new());
            }
            Source::Table(table, id, places) => (table, id, places),
        };
        let binding =
            if let Columns::Schema(schema) = self.columns { Some((self.bind(table, schema)?, schema)) } else { None };
        let mut replaced = Oddities::default();
        let skipped = each_row(table, |row| {
            let value = |input: usize| match &binding {
                Some((binding, schema)) => code(binding, schema, row, input, clamp, &mut replaced),
                None => self.number(table, row, (input, places[input]), clamp, &mut replaced),
            };
            let values = (0..self.columns.width()).map(value).collect::<Result<Vec<_>, _>>()?;
            visit(id.map(|id| row.cell(id)), &values)
        })?;
        Ok(replaced.warnings().into_iter().chain(skipped).collect())
    }

    fn bind<'t>(&self, table: &'t Table, schema: &'t Schema) -> Result<Binding<'t>> {
        let binding = Binding::new(table, schema)?;
        require_present(table, &binding.absent_inputs(), self.allow_absent).map(|()| binding)
    }

    fn number(
        &self,
        table: &Table,
        row: Row,
        (input, place): (usize, usize),
        clamp: bool,
        replaced: &mut Oddities,
    ) -> Result<f64> {
        let (text, fault) = (row.cell(place), |message: String| table.fault_at(row.line, place, message));
        let number = table.number(place, text).map_err(|message| table.fault_at(row.line, place, message))?;
        let number = number.ok_or_else(|| {
            fault(format!("{:?} is not a number, and this model needs one in every cell", format!("{text:.40}")))
        })?;
        let Columns::Ranges(ranges) = self.columns else { return Ok(number) };
        let [low, high] = ranges[input];
        if !(low..=high).contains(&number) {
            let outside = |then| fault(format!("{number} is outside the model's range of {low} to {high}; {then}"));
            if !clamp {
                return Err(Error::OutOfRange(outside("correct it")));
            }
            replaced.note(input, || outside("it is clamped"));
        }
        Ok(number)
    }
}

fn code(
    binding: &Binding,
    schema: &Schema,
    row: Row,
    input: usize,
    clamp: bool,
    replaced: &mut Oddities,
) -> Result<f64> {
    let mut replace = |then, code: u16| {
        replaced.note(input, || binding.outside(row, input, then));
        code
    };
    let code = match (binding.value(row, input)?, schema.inputs()[input].kind.axis()) {
        (Value::Number(number), Some(axis)) => match axis.code(number) {
            Some(code) => code,
            None if clamp => replace("it is clamped", axis.clamped_code(number)),
            None => return Err(Error::OutOfRange(binding.outside(row, input, "correct it"))),
        },
        (Value::Category(index) | Value::Unlisted(Some(index)), _) => category_code(index),
        (Value::Unlisted(None), _) => replace("it counts as an empty cell", 0),
        _ => 0,
    };
    Ok(code.into())
}
