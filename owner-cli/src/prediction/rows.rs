//! A table, or some images, as rows for a model: a number for each input, or a code for each column of a schema.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use protocol::model::Picture;
use table::{Binding, FileError, Oddities, Row, Schema, Table, Value, category_code};

use super::images::{self, ImageArgs};
use crate::options::ReadArgs;
use crate::ui::Ui;

/// In a file with more columns than an imported model has inputs, a column with one of these names is no input.
const ID_NAME: &str = "id";
const LABEL_NAMES: [&str; 4] = ["label", "class", "target", "y"];

/// How files become rows.
#[derive(Args, Clone, Debug, Default)]
pub struct RowArgs {
    /// For an imported model: columns of the file that are not inputs
    #[arg(long, value_name = "COL,COL", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Treat the model's columns that the file lacks as empty
    #[arg(long)]
    pub(super) allow_absent: bool,
    #[command(flatten)]
    pub(super) images: ImageArgs,
    #[command(flatten)]
    read: ReadArgs,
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

const CLAMP: &str = "correct it, or pass --clamp to use the nearest end of the range";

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
                let axis = column.kind.axis().with_context(|| {
                    format!("the model takes no images: its column {:?} is not a number", column.name)
                })?;
                // A pixel that was always dark in training has a narrow range.
                Ok(axis.clamped_code(value).into())
            }
            Self::Ranges(ranges) if !(ranges[index][0]..=ranges[index][1]).contains(&value) => {
                let [low, high] = ranges[index];
                bail!("the model takes values from {low} to {high}, not {value}; pass --pixels BLACK,WHITE")
            }
            _ => Ok(value),
        }
    }
}

/// Refuses a table that lacks some of a model's columns, unless that is allowed.
pub(super) fn require_present(table: &Table, absent: &[&str], allow_absent: bool) -> Result<()> {
    let remedy = "add them, or pass --allow-absent to treat them as empty";
    ensure!(
        absent.is_empty() || allow_absent,
        table.fault(format_args!("it lacks the model's columns {absent:?}; {remedy}"))
    );
    Ok(())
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
    if places.len() != width {
        let remedy = if places.len() > width {
            "name those that are not inputs with --ignore"
        } else {
            "give every input, in order"
        };
        bail!(table.fault(format_args!("it has {} columns where the model takes {width}; {remedy}", places.len())));
    }
    Ok((id, places))
}

impl<'a> Rows<'a> {
    /// Opens one table, or reads any number of images.
    pub fn open(files: &[PathBuf], columns: Columns<'a>, picture: Picture, args: &RowArgs, ui: Ui) -> Result<Self> {
        let allow_absent = args.allow_absent;
        if let Some(file) = files.iter().find(|file| !images::is_image(file)) {
            ensure!(
                files.len() == 1,
                "{} is no image; give one table, or any number of PNG and JPEG files",
                file.display()
            );
            let schema = if let Columns::Schema(schema) = columns { Some(schema) } else { None };
            let table = args.read.open(file, schema)?;
            let (id, places) = match schema {
                Some(schema) => (Binding::new(&table, schema)?.id(), Vec::new()),
                None => places(&table, columns.width(), &args.ignore)?,
            };
            return Ok(Self { columns, source: Source::Table(table.into(), id, places), allow_absent, pixels: None });
        }
        let picture = args.images.over(picture);
        let size @ [width, height] = images::size(picture, columns.width())?;
        let pixels @ [black, white] = picture
            .pixels
            .or(columns.pixels())
            .context("the model does not say how it takes images; pass --pixels BLACK,WHITE")?;
        let row = |path: &PathBuf| {
            let values = images::read(path, size)?.into_iter().map(|grey| black + (white - black) * f64::from(grey));
            let row = values.enumerate().map(|(index, value)| columns.pixel(index, value)).collect::<Result<_>>();
            Ok((path.display().to_string(), row.with_context(|| path.display().to_string())?))
        };
        let source = Source::Images(files.iter().map(row).collect::<Result<_>>()?);
        ui.note(format_args!("Read as {width}x{height} grey pixels, with black as {black} and white as {white}."));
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
        let (mut replaced, mut stopped) = (Oddities::default(), None);
        let outcome = table.each_row(|row| {
            let value = |input: usize| match &binding {
                Some((binding, schema)) => code(binding, schema, row, input, clamp, &mut replaced),
                None => self.number(table, row, (input, places[input]), clamp, &mut replaced),
            };
            let values = (0..self.columns.width()).map(value).collect::<Result<Vec<_>, _>>()?;
            visit(id.map(|id| row.cell(id)), &values).map_err(|cause| table.fault(&*stopped.insert(cause)))
        });
        let totals = stopped.map_or(Ok(outcome), Err)??.map(crate::check::skipped_totals);
        Ok(replaced.warnings().into_iter().chain(totals).collect())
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
    ) -> Result<f64, FileError> {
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
                return Err(outside(CLAMP));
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
) -> Result<f64, FileError> {
    let mut replace = |then, code: u16| {
        replaced.note(input, || binding.outside(row, input, then));
        code
    };
    let code = match (binding.value(row, input)?, schema.inputs()[input].kind.axis()) {
        (Value::Number(number), Some(axis)) => match axis.code(number) {
            Some(code) => code,
            None if clamp => replace("it is clamped", axis.clamped_code(number)),
            None => return Err(binding.outside(row, input, CLAMP)),
        },
        (Value::Category(index) | Value::Unlisted(Some(index)), _) => category_code(index),
        (Value::Unlisted(None), _) => replace("it counts as an empty cell", 0),
        _ => 0,
    };
    Ok(code.into())
}
