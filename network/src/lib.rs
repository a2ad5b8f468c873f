//! A trained network: its ONNX file, its predictions in floating point, its fit to fixed point, and its report.
//!
//! A [`Model`] joins a trained network to its schema. Its ONNX file takes raw columns, since scaling, category
//! encoding and the filling of empty cells are inside the graph.

mod coefficients;
mod endpoint;
mod file;
mod fit;
mod float;
mod given;
mod graph;
mod import;
mod inputs;
mod model;
mod named;
mod onnx;
mod predict;
mod report;

pub use coefficients::{Coefficient, Coefficients, INTERCEPT};
pub use endpoint::Endpoint;
pub use fit::{Calibration, Faithfulness, FitError, FittedImport, ImportOptions, MIN_AGREEMENT, fit, fit_to_queries};
pub use float::{FloatLayer, FloatNetwork};
pub use given::GivenError;
pub use import::{ImportError, Imported, Meaning};
pub use inputs::RowFormat;
pub use model::{Model, ModelError};
pub use named::NamedNetwork;
pub use predict::{Prediction, Predictor};
pub use report::*;
