//! How a front end hears of progress and notes.

use std::path::Path;

use backprop::Progress;
use protocol::JobStatus;
use table::{Check, Message};

use crate::client::studies::Study;

/// Receives events while a step runs.
pub trait Observer {
    /// Called on the thread that runs the step.
    fn on(&self, event: Event<'_>);
}

/// Ignores every event.
pub struct Silent;

impl Observer for Silent {
    fn on(&self, _: Event<'_>) {}
}

/// Work that takes a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// Reading files to find their columns' types.
    Reading,
    /// Checking a file against a schema.
    Checking,
    /// Getting the pseudonyms of IDs from the trust agent.
    MakingPseudonyms,
    /// Encrypting and sending rows.
    Uploading,
    /// Training a network, here or at the servers.
    Training,
    /// Predicting on this machine.
    Predicting,
    /// Bringing a model into fixed point.
    ChoosingPrecision,
    /// Querying a model at the servers.
    Asking,
    /// Training a split agent.
    TrainingAgent,
    /// Making a split agent's one-time pads.
    MakingPads,
}

/// Something that a user may want to be told.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Event<'a> {
    /// Work begins. [`Event::Ended`] follows, even if it fails.
    Started(Work),
    /// The work that was started last is over.
    Ended,
    /// The work has done so many of its rows.
    Rows { work: Work, done: usize, total: usize },
    /// Training has come this far.
    Training(Progress),
    /// The latest status of a job that is being watched.
    JobStatus { study: &'a Study, status: &'a JobStatus },
    /// A decision that was made about a file.
    Note(&'a Message),
    /// Something about a file that may make the result wrong.
    Doubt(&'a Message),
    /// Something that may make the result wrong, or less private than expected.
    Warning(&'a str),
    /// A file passed its check, as an upload or in place of one.
    Checked { file: &'a str, check: &'a Check },
    /// A file passed its check as one of several, so it need not have every column.
    CheckedPart { file: &'a str, check: &'a Check },
    /// The study that is about to get an upload. Anyone can create a study with a familiar name.
    UploadingTo(&'a Study),
    /// A different model was in the way, and now has this path.
    ModelMovedAside(&'a Path),
    /// Images were scaled to this width and height, with these values for black and white.
    ImagesRead { size: [u32; 2], pixels: [f64; 2], is_colour: bool },
    /// A query is complete. Its traffic is 0 if unknown, and `left` is what remains of a limited quota.
    Asked { rows: usize, traffic_bytes: u64, left: Option<usize> },
    /// No pad was ready for so many rows, which is as private but slower.
    PadsImprovised(usize),
}

/// Runs `run` between [`Event::Started`] and [`Event::Ended`].
pub(crate) fn during<T>(observer: &dyn Observer, work: Work, run: impl FnOnce() -> T) -> T {
    observer.on(Event::Started(work));
    let result = run();
    observer.on(Event::Ended);
    result
}
