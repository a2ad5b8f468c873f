//! Trained models as ONNX files, predictions and reports.
//!
//! A [`Model`] joins a trained network to its schema. Its ONNX file takes raw columns, since scaling, category
//! encoding and the filling of empty cells are inside the graph.

mod chart;
mod float;
mod graph;
mod import;
mod model;
mod onnx;
mod page;
mod predict;
mod report;

pub use import::{ImportError, Imported};
pub use model::{Model, ModelError};
pub use predict::{Prediction, Predictor};
pub use report::{Contribution, Report, label_error};
