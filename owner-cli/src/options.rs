//! Groups of flags that several commands, and the demo, share.

use backprop::{Activation, Loss, Optimizer, Products, RowChoice, Settings};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use owner::TrainingOptions;
use owner::files::{EncodeOptions, read_mapping};
use table::{DateOrder, Decimal, HiddenRows, Mapping, OutOfRange, ReadOptions, SchemaOptions, Task};

/// How to read a file, where it cannot be worked out.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Reading files (needed only when a message asks)")]
pub struct ReadArgs {
    /// The character between fields, or `tab`
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<u8>,
    /// Whether the first row names the columns
    #[arg(long, value_name = "ANSWER", value_parser = one_of([("yes", true), ("no", false)]))]
    header: Option<bool>,
    /// The mark before a fraction
    #[arg(long, value_name = "MARK", value_parser = one_of([("point", Decimal::Point), ("comma", Decimal::Comma)]))]
    decimal: Option<Decimal>,
    /// How to read 01/02/2024
    #[arg(long, value_name = "ORDER")]
    #[arg(value_parser = one_of([("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst)]))]
    dates: Option<DateOrder>,
    /// The sheet of a workbook
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// A text file's encoding, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Codes that stand for an empty cell, in every column but the ID
    #[arg(long, value_name = "CODE,CODE", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Take values such as <0.5 and >89 at their bounds
    #[arg(long)]
    at_bounds: bool,
    /// The earliest year that a two-digit year may mean
    #[arg(long, value_name = "YEAR", value_parser = clap::value_parser!(i16).range(1000..=9900))]
    century: Option<i16>,
    /// What to do with the rows that a spreadsheet hides
    #[arg(long, value_name = "ACTION", value_parser = one_of([("read", HiddenRows::Read), ("skip", HiddenRows::Skip)]))]
    hidden_rows: Option<HiddenRows>,
    /// A file that maps your own names, codes and units to the study's
    #[arg(long, value_name = "FILE", value_parser = mapping)]
    mapping: Option<Mapping>,
    /// Take numbers as they are, though they look like another unit's
    #[arg(long)]
    trust_units: bool,
}

impl ReadArgs {
    /// The flags as the library's options.
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            separator: self.separator,
            header: self.header,
            decimal: self.decimal,
            date_order: self.dates,
            sheet: self.sheet.clone(),
            encoding: self.encoding.clone(),
            missing: self.missing.clone(),
            at_bounds: self.at_bounds,
            century: self.century,
            hidden_rows: self.hidden_rows,
            mapping: self.mapping.clone(),
            trust_units: self.trust_units,
        }
    }
}

/// How to turn a file into cells.
#[derive(Args, Clone, Debug, Default)]
pub struct EncodeArgs {
    /// How to read the file.
    #[command(flatten)]
    pub read: ReadArgs,
    /// What to do with a number outside the schema's range
    #[arg(long, value_name = "ACTION", default_value = "refuse")]
    #[arg(value_parser = one_of([("refuse", OutOfRange::Refuse), ("clamp", OutOfRange::Clamp), ("empty", OutOfRange::Empty)]))]
    pub out_of_range: OutOfRange,
}

impl EncodeArgs {
    /// The flags as the library's options.
    pub fn options(&self) -> EncodeOptions {
        EncodeOptions { read: self.read.options(), out_of_range: self.out_of_range }
    }
}

/// What a draft schema should hold.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Columns")]
pub struct ColumnArgs {
    /// The column to predict [default: the last]
    #[arg(long, value_name = "COL")]
    label: Option<String>,
    /// The columns by which owners' rows join [default: what looks like an ID]
    #[arg(long, value_name = "COL,COL", value_delimiter = ',')]
    id: Vec<String>,
    /// The most rows that one person may have; the noise grows with it [default: from the files]
    #[arg(long, value_name = "N")]
    rows_per_person: Option<u32>,
    /// Columns that are categories, whatever they look like. The schema then lists their common values
    #[arg(long, value_name = "COL,COL", value_delimiter = ',')]
    category: Vec<String>,
    /// Columns that are plain numbers, whatever they look like
    #[arg(long, value_name = "COL,COL", value_delimiter = ',')]
    number: Vec<String>,
    /// Group a column's codes by their first N characters
    #[arg(long, value_name = "COL=N", value_delimiter = ',', value_parser = prefix)]
    group: Vec<(String, usize)>,
    /// Columns in which a blank means no
    #[arg(long, value_name = "COL,COL", value_delimiter = ',')]
    blank_is_no: Vec<String>,
    /// Put no number on a logarithmic axis, so that a regression's coefficients are in the columns' own units
    #[arg(long)]
    plain_axes: bool,
    /// Columns to leave out
    #[arg(long, value_name = "COL,COL", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Whether the label is a class or a number [default: inferred]
    #[arg(long, value_parser = one_of([("classify", Task::Classify), ("regress", Task::Regress)]))]
    task: Option<Task>,
}

impl ColumnArgs {
    /// The choices, for [`table::propose`].
    pub fn options(&self) -> SchemaOptions {
        let Self { label, id, rows_per_person, category, number, group, blank_is_no, plain_axes, ignore, task } =
            self.clone();
        let (categories, numbers, prefixes) = (category, number, group);
        SchemaOptions {
            label,
            id,
            rows_per_person,
            categories,
            numbers,
            prefixes,
            blank_is_no,
            plain_axes,
            ignore,
            task,
            ..SchemaOptions::default()
        }
    }
}

/// The network and how to train it.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Training")]
pub struct TrainingArgs {
    /// The widths of the hidden layers, such as 8 or 16,8; 0 is a logistic or linear regression
    #[arg(long, value_name = "N,N", value_delimiter = ',', default_values_t = Settings::default().hidden)]
    hidden: Vec<usize>,
    /// The hidden layers' activation
    #[arg(long, default_value_t = Settings::default().activation)]
    activation: Activation,
    /// The rule that updates the weights [default: adam; newton for --hidden 0; sgd with noise]
    #[arg(long)]
    optimizer: Option<Optimizer>,
    /// A classifier's loss
    #[arg(long, default_value_t = Settings::default().loss)]
    loss: Loss,
    /// The first step's learning rate [default: suited to the optimiser]
    #[arg(long, value_name = "X")]
    learning_rate: Option<f64>,
    /// The penalty on squared weights; 0 is none [default: suited to the rows and the network]
    #[arg(long, value_name = "X")]
    l2: Option<f64>,
    /// Passes over the rows [default: chosen from their number, or with noise 10]
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
    /// Rows in each step [default: 32, or with noise suited to the rows]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,
    /// The share of rows kept back to measure the model: 0, or at least 20 rows; none in a table of under 60
    #[arg(long, value_name = "FRACTION", default_value_t = Settings::default().holdout)]
    holdout: f64,
    /// Stop after an epoch whose training loss is below this
    #[arg(long, value_name = "LOSS")]
    stop_below: Option<f64>,
    /// Weight rare classes up, so that each class counts alike
    #[arg(long)]
    balance_classes: bool,
    /// Use all labelled rows, or only those that every column's holder has
    #[arg(long, default_value_t = Settings::default().rows)]
    rows: RowChoice,
    /// Fixes the first weights, the shuffles and the rounding
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    seed: u64,
    /// How the servers compute matrix products; the model is the same
    #[arg(long, default_value_t)]
    products: Products,
    /// Add noise for this much differential privacy; less is more private [default: for `propose` 8, or 2 to describe and 4 to evaluate; otherwise none]
    #[arg(long, value_name = "E")]
    epsilon: Option<f64>,
}

impl TrainingArgs {
    /// The flags as the library's options.
    pub fn options(&self) -> TrainingOptions {
        let rest = Settings {
            hidden: if self.hidden == [0] { Vec::new() } else { self.hidden.clone() },
            activation: self.activation,
            loss: self.loss,
            learning_rate: self.learning_rate,
            l2: self.l2,
            epochs: self.epochs,
            holdout: self.holdout,
            stop_below: self.stop_below,
            balance_classes: self.balance_classes,
            rows: self.rows,
            seed: self.seed,
            products: self.products,
            ..Settings::default()
        };
        TrainingOptions { optimizer: self.optimizer, batch: self.batch, epsilon: self.epsilon, rest }
    }
}

pub(crate) fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name))
        .try_map(move |given| choices.iter().find(|(name, _)| *name == given).map(|(_, value)| *value).ok_or(given))
}

fn mapping(path: &str) -> Result<Mapping, String> {
    read_mapping(path.as_ref()).map_err(|error| table::user_text::lines(&crate::remedy::explain(&error.into())))
}

fn prefix(text: &str) -> Result<(String, usize), &'static str> {
    let parts = text.rsplit_once('=').and_then(|(column, length)| Some((column.into(), length.parse().ok()?)));
    parts.filter(|&(_, length)| length > 0).ok_or("give a column and a number of characters, as in diagnosis=3")
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}
