//! The two services in this process.

use std::path::PathBuf;

use pyo3::prelude::*;

use crate::failure::Failure;

#[pyclass]
pub struct Services {
    running: Option<demo::Services>,
    #[pyo3(get)]
    trust_agent: String,
    #[pyo3(get)]
    cloud: String,
    #[pyo3(get)]
    trust_agent_key: String,
}

fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> anyhow::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(|error| Failure::from(error).raised(py))
}

#[pymethods]
impl Services {
    #[new]
    fn new(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        let running = detached(py, || demo::Services::start(&folder))?;
        let owner::Endpoints { trust_agent, cloud, trust_agent_key } = running.endpoints();
        Ok(Self {
            running: Some(running),
            trust_agent: trust_agent.url().into(),
            cloud: cloud.url().into(),
            trust_agent_key: trust_agent_key.to_string(),
        })
    }

    fn activate(&self, py: Python<'_>, fingerprint: &str) -> PyResult<()> {
        detached(py, || match &self.running {
            Some(running) => running.activate(fingerprint.parse()?),
            None => anyhow::bail!("the consortium is closed; start another"),
        })
    }

    fn stop(&mut self, py: Python<'_>) {
        py.detach(|| self.running = None);
    }
}
