//! Groups of flags that several commands, and the demo, share.

use backprop::{Activation, Loss, Optimizer, RowChoice, Settings};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use owner::files::EncodeOptions;
use table::{DateOrder, Decimal, OutOfRange, ReadOptions, SchemaOptions, Task};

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
}

impl ReadArgs {
    /// The flags as the library's options.
    pub fn options(&self) -> ReadOptions {
        let Self { separator, header, decimal, dates: date_order, sheet } = self.clone();
        ReadOptions { separator, header, decimal, date_order, sheet }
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
    /// The column by which owners' rows join [default: one that looks like an ID]
    #[arg(long, value_name = "COL")]
    id: Option<String>,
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
        let Self { label, id, ignore, task } = self.clone();
        SchemaOptions { label, id, ignore, task }
    }
}

/// The network and how to train it.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Training")]
pub struct TrainingArgs {
    /// The widths of the hidden layers, such as 8 or 16,8; 0 is none
    #[arg(long, value_name = "N,N", value_delimiter = ',', default_values_t = Settings::default().hidden)]
    hidden: Vec<usize>,
    /// The hidden layers' activation
    #[arg(long, default_value_t = Settings::default().activation)]
    activation: Activation,
    /// The rule that updates the weights [default: adam, or with noise sgd]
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
    /// Add noise for this much differential privacy; less is more private [default: 8 for `propose`, otherwise none]
    #[arg(long, value_name = "E")]
    pub epsilon: Option<f64>,
}

impl TrainingArgs {
    /// The settings of a run that holds every file, which is exact unless it is given an epsilon.
    pub fn settings(&self) -> Settings {
        self.over(self.epsilon.map_or_else(Settings::default, Settings::with_noise))
    }

    /// The flags that were given, and `defaults` for the rest.
    pub fn over(&self, defaults: Settings) -> Settings {
        Settings {
            hidden: if self.hidden == [0] { Vec::new() } else { self.hidden.clone() },
            activation: self.activation,
            loss: self.loss,
            optimizer: self.optimizer.unwrap_or(defaults.optimizer),
            learning_rate: self.learning_rate,
            l2: self.l2,
            epochs: self.epochs,
            batch: self.batch.or(defaults.batch),
            holdout: self.holdout,
            stop_below: self.stop_below,
            balance_classes: self.balance_classes,
            rows: self.rows,
            seed: self.seed,
            ..defaults
        }
    }
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name))
        .try_map(move |given| choices.iter().find(|(name, _)| *name == given).map(|(_, value)| *value).ok_or(given))
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}
