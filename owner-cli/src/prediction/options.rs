//! The flags of prediction, which the commands and the demo share.

use std::path::PathBuf;

use backprop::predict::Answer;
use clap::Args;
use network::Meaning;
use owner::prediction::{FitOptions, QueryOptions, RowOptions};
use protocol::model::{Colour, Picture};

use crate::options::{ReadArgs, one_of};

/// How files become rows.
#[derive(Args, Clone, Debug, Default)]
pub struct RowArgs {
    /// The columns to print beside the answers, by which several files join [default: the schema's ID, or `id`]
    #[arg(long, value_name = "COL,COL", value_delimiter = ',')]
    id: Vec<String>,
    /// For a model that takes columns by position: those of the file that are not inputs
    #[arg(long, value_name = "COL,COL", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Treat the model's columns that the file lacks as empty
    #[arg(long)]
    allow_absent: bool,
    #[command(flatten)]
    images: ImageArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl RowArgs {
    /// The flags as the library's options.
    pub fn options(&self) -> RowOptions {
        let picture = Picture { size: self.images.image, pixels: self.images.pixels, colour: self.images.colour };
        let (id, ignore) = (self.id.clone(), self.ignore.clone());
        RowOptions { id, ignore, allow_absent: self.allow_absent, picture, read: self.read.options() }
    }
}

/// What a model's file leaves open.
#[derive(Args, Clone, Debug)]
pub(crate) struct ModelArgs {
    /// Samples like the rows to come. A header names an imported model's columns. They stay on this machine
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub(crate) calibrate: Vec<PathBuf>,
    /// The samples' column of true classes [default: label, class, target or y; for an image, its folder's name]
    #[arg(long, value_name = "COL")]
    pub(crate) label: Option<String>,
    /// What an imported graph's outputs are, if it does not say. With `labels`, any number of classes may be true
    #[arg(long, value_name = "KIND")]
    #[arg(value_parser = one_of([("logits", Meaning::Logits), ("labels", Meaning::Labels), ("numbers", Meaning::Numbers)]))]
    pub(crate) outputs: Option<Meaning>,
}

/// How a model is brought into fixed point.
#[derive(Args, Clone, Debug)]
pub struct FitArgs {
    /// What a classifier tells each query
    #[arg(long, default_value_t)]
    answer: Answer,
    #[command(flatten)]
    model: ModelArgs,
    /// For an imported model: the values that every number may have [default: from the calibration, or -8,8]
    #[arg(long, value_name = "LOW,HIGH", allow_hyphen_values = true, value_parser = ends)]
    range: Option<[f64; 2]>,
}

impl FitArgs {
    /// The flags as the library's options.
    pub fn options(&self) -> FitOptions {
        let Self { answer, model: ModelArgs { calibrate, label, outputs }, range } = self.clone();
        FitOptions { answer, calibrate, label, meaning: outputs, range, calibrates_on_queries: false }
    }
}

/// How files become a query.
#[derive(Args, Clone, Debug, Default)]
pub struct QueryArgs {
    /// Use the nearest end of the model's range for a number outside it
    #[arg(long)]
    clamp: bool,
    /// How to read the files.
    #[command(flatten)]
    rows: RowArgs,
}

impl QueryArgs {
    /// The flags as the library's options.
    pub fn options(&self) -> QueryOptions {
        QueryOptions { clamp: self.clamp, rows: self.rows.options() }
    }
}

/// How an image becomes a row.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Images")]
struct ImageArgs {
    /// The size that images are scaled to [default: the model's, or a square]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = |text: &str| pair::<u32>(text, 'x'))]
    image: Option<[u32; 2]>,
    /// The values of black and of white that the model was trained on [default: the publisher's]
    #[arg(long, value_name = "BLACK,WHITE", allow_hyphen_values = true, value_parser = ends)]
    pixels: Option<[f64; 2]>,
    /// For a colour model with a flat input: whether all red values come first, or each pixel's three in turn
    #[arg(long, value_name = "ORDER")]
    #[arg(value_parser = one_of([("channels-first", Colour::ChannelsFirst), ("channels-last", Colour::ChannelsLast)]))]
    colour: Option<Colour>,
}

fn pair<T: std::str::FromStr>(text: &str, separator: char) -> Result<[T; 2], String> {
    let parts = text.split_once(separator).and_then(|(a, b)| Some([a.trim().parse().ok()?, b.trim().parse().ok()?]));
    parts.ok_or_else(|| format!("give two numbers with `{separator}` between them"))
}

/// Two different numbers.
fn ends(text: &str) -> Result<[f64; 2], String> {
    let [first, second] = pair::<f64>(text, ',')?;
    (first - second).is_normal().then_some([first, second]).ok_or_else(|| "give two different numbers".into())
}
