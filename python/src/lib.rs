//! The native part of the Python package. It runs the commands of `blindprop` in this process, on data frames in place
//! of files, so it has no rule or default of its own. `blindprop/_native.pyi` describes it for Python.
#![cfg(feature = "extension")]

mod commands;
mod failure;
mod frame;
mod running;
mod services;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::process::ExitCode;

    use clap::Parser;
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{commands::commands, frame::Frame, running::Running, services::Services};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the program, and returns its exit code.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| {
            u8::from(blindprop::ui::exit(blindprop::cli::Cli::parse_from(arguments).run()) != ExitCode::SUCCESS)
        })
    }

    /// The input columns and the classes of a model that Blindprop trained.
    #[pyfunction]
    fn columns_and_classes(onnx: &[u8]) -> PyResult<(Vec<String>, Vec<String>)> {
        let model = network::Model::from_onnx(onnx).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let (inputs, classes) = (model.schema().inputs(), model.schema().label().kind.categories());
        Ok((inputs.iter().map(|column| column.name.clone()).collect(), classes.into_iter().map(Into::into).collect()))
    }
}
