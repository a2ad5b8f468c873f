//! Fixed-point back-propagation, written once over an exact arithmetic.
//!
//! A [`Program`] describes one job: the columns, the settings and how the owners' rows line up. [`run`] executes it
//! on any [arithmetic](arithmetic::TrainingArithmetic). Every operation is exact and all rounding follows from the job's
//! seed, so each arithmetic arrives at the same model, bit for bit. This crate has two of them: plain integers
//! ([`train_clear`]) and a counter of costs ([`estimate`]). It contains no encryption. A job
//! with noise also takes the servers' seeds: see [`privacy`].
//!
//! ```
//! use blindprop_backprop::{Column, Join, Layout, Program, Settings, train_clear};
//!
//! // One number and a label that says whether it is large. A cell is a code; 0 would be an empty one.
//! let layout = Layout::new(vec![Column::Number], Column::Category { count: 2 });
//! let values = (0..200).map(|row| 1 + row * 73 % 200);
//! let cells: Vec<u16> = values.flat_map(|value| [value, if value > 100 { 2 } else { 1 }]).collect();
//! let pseudonyms: Vec<_> = (0..200u128).map(u128::to_be_bytes).collect();
//!
//! let settings = Settings::default();
//! let join = Join::new(&layout, &settings, &[(&[0, 1], &pseudonyms)])?;
//! let outcome = train_clear(&Program::new(layout, settings, join)?, &[cells], &[], &mut |_| ())?;
//! let accuracy = outcome.holdout.and_then(|holdout| holdout.accuracy);
//! assert!(accuracy.is_some_and(|accuracy| accuracy.value > 0.9));
//! # Ok::<(), blindprop_backprop::Error>(())
//! ```

pub mod arithmetic;
mod error;
pub mod fixed;
mod job;
mod kinds;
mod limits;
mod network;
pub mod predict;
mod prepare;
pub mod privacy;
mod progress;
mod regression;
mod statistics;
pub mod survival;
mod training;

pub use arithmetic::pace::Pace;
pub use arithmetic::plan::Cost;
pub use error::{Error, Result};
pub use fixed::formats::FEATURE_LIMIT;
pub use job::join::{Join, PERSON_BYTES, Pseudonym, UploadShape};
pub use job::kind::JobKind;
pub use job::layout::{CODE, Column, Feature, Layout, features_of};
pub use job::output::Output;
pub use job::program::{PROGRAM_VERSION, Program};
pub use job::settings::{Activation, Loss, Optimizer, Products, RowChoice, Settings};
pub use kinds::dense::{ColumnWeights, Dense, DenseWeights};
pub use kinds::given::{GivenModel, ModelWords};
pub use limits::*;
pub use network::activation::RELU_LIMIT;
pub use prepare::scaling::Scaling;
pub use progress::{Progress, Stage};
pub use regression::formats::REGRESSION_LIMIT;
pub use regression::inference::{Doubt, Inference};
pub use statistics::cohort::{CellSummary, Cohort, CohortColumn};
pub use statistics::figure::Figure;
pub use statistics::regression::RegressionScores;
pub use statistics::risks::{CalibrationGroup, RiskScores, Threshold};
pub use statistics::spread::{Distribution, MeanAndDeviation};
pub use training::estimate::{estimate, estimate_with_opened};
pub use training::holdout::Holdout;
pub use training::outcome::{Epoch, Layer, Network, Outcome, Score};
pub use training::result::{Divided, JobResult, Part};
pub use training::run::{run, run_clear, score_exactly, train_clear};
