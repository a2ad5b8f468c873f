//! A command on a thread of its own, so that Python's thread is free to show its progress and to notice Ctrl-C.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use blindprop::host::{self, Activity, Told};
use blindprop::ui::{self, Ui};
use interrupt::Interrupt;
use owner::ResultFiles;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use table::lent::{self, Lent};

use crate::commands::parse;
use crate::failure::Failure;
use crate::frame::Frame;

/// How long Python waits for news before it looks for signals.
const TICK: Duration = Duration::from_millis(100);
/// That of a program's main thread.
const STACK_BYTES: usize = 8 << 20;

#[derive(FromPyObject)]
pub enum Loan<'py> {
    Frame(PyRef<'py, Frame>),
    Bytes(PyBackedBytes),
}

#[pyclass]
pub struct Running {
    interrupt: Interrupt,
    /// Python may hand an object to another thread. It checks that one alone uses it.
    news: std::sync::Mutex<Receiver<Told>>,
    thread: Option<JoinHandle<Option<anyhow::Result<()>>>>,
    reply: Option<Sender<bool>>,
    output: Vec<u8>,
    /// The result in words.
    #[pyo3(get)]
    text: String,
    /// The result's files.
    #[pyo3(get)]
    files: Vec<(String, Vec<u8>)>,
    /// What it is doing, how much of that is done, and the time left.
    #[pyo3(get)]
    progress: Option<(String, Option<f64>, String)>,
}

impl Running {
    fn start(work: impl FnOnce() -> anyhow::Result<()> + Send + 'static) -> PyResult<Self> {
        let (interrupt, (host, news)) = (Interrupt::default(), channel());
        let own = interrupt.clone();
        let thread =
            thread::Builder::new().stack_size(STACK_BYTES).spawn(move || host::with(host, || own.run(work)))?;
        let (output, text, files) = Default::default();
        Ok(Self {
            interrupt,
            news: news.into(),
            thread: Some(thread),
            reply: None,
            output,
            text,
            files,
            progress: None,
        })
    }

    /// Takes in news for a tick, or until some needs Python. That is its kind and its text.
    fn listen(&mut self) -> (&'static str, String) {
        let (news, deadline) = (self.news.get_mut().expect("it is never locked"), Instant::now() + TICK);
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match news.recv_timeout(left) {
                Ok(Told::Output(bytes)) => self.output.extend(bytes),
                Ok(Told::Text(text)) => self.text = text,
                Ok(Told::Files(files)) => self.files = files.0,
                Ok(Told::Progress(now)) => {
                    self.progress = now.map(|Activity { doing, share, left }| (doing, share, left))
                }
                Ok(Told::Note(text)) => return ("note", text),
                Ok(Told::Warning(text)) => return ("warning", text),
                Ok(Told::Question(text, reply)) => {
                    self.reply = Some(reply);
                    return ("question", text);
                }
                Err(RecvTimeoutError::Disconnected) => return ("end", String::new()),
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        ("busy", String::new())
    }
}

#[pymethods]
impl Running {
    /// Starts a command line, in which the names of `loans` stand for them.
    #[new]
    fn new(arguments: Vec<OsString>, loans: HashMap<PathBuf, Loan<'_>>) -> PyResult<Self> {
        let lend = |(name, loan)| match loan {
            Loan::Frame(frame) => (name, Lent::Frame(frame.0.clone())),
            Loan::Bytes(bytes) => (name, Lent::Bytes(bytes[..].into())),
        };
        let loans = loans.into_iter().map(lend).collect();
        Self::start(|| lent::with(loans, || parse(arguments)?.run()))
    }

    /// Starts to save a result's files, as `--out` does.
    #[staticmethod]
    fn saving(files: Vec<(String, Vec<u8>)>, folder: PathBuf) -> PyResult<Self> {
        Self::start(move || blindprop::finding::save(&ResultFiles(files), &folder, Ui::default()))
    }

    fn wait(&mut self, py: Python<'_>) -> (&'static str, String) {
        py.detach(|| self.listen())
    }

    fn answer(&mut self, text: &str) {
        self.reply.take().map(|reply| reply.send(ui::is_yes(text)));
    }

    fn interrupt(&mut self) {
        self.interrupt.raise();
        self.reply = None;
    }

    fn output<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.output)
    }

    /// Waits for the thread, and says why the command failed if it did.
    fn join(&mut self, py: Python<'_>) -> Option<Failure> {
        let thread = self.thread.take()?;
        py.detach(|| thread.join()).map_or(Some(Failure::of_panic()), |outcome| Some(outcome?.err()?.into()))
    }
}
