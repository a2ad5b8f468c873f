//! Going on while the cloud is away.

use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(30)];
/// A failed attempt is followed by a pause this many times as long, so that timeouts hold a stream up little.
const PAUSE_PER_WAIT: u32 = 10;

/// Spaces out the calls to a cloud that is away.
#[derive(Default)]
pub struct Absence {
    /// The end of the present pause, and its length.
    pause: Option<(Instant, Duration)>,
    change: Option<Change>,
}

/// A change that a user should hear of.
pub enum Change {
    /// The cloud has gone, for this reason.
    Left(Error),
    /// It answers again.
    Returned,
}

impl Absence {
    /// What `call` returns, or `None` if the cloud is away. During a pause it is not run.
    pub fn attempt<T>(&mut self, call: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        if !self.time_to_wait().is_zero() {
            return Ok(None);
        }
        let (start, last) = (Instant::now(), self.pause.map(|(_, length)| length));
        match call() {
            Err(cause) if cause.is_absence() => {
                let length = last.map_or(PAUSES[0], |last| PAUSES[1].min(2 * last));
                self.pause = Some((Instant::now() + length.max(PAUSE_PER_WAIT * start.elapsed()), length));
                self.change = last.map_or(Some(Change::Left(cause)), |_| self.change.take());
                Ok(None)
            }
            outcome => {
                if self.pause.take().is_some() {
                    self.change = Some(Change::Returned);
                }
                outcome.map(Some)
            }
        }
    }

    /// Whether the last attempt failed.
    pub fn is_away(&self) -> bool {
        self.pause.is_some()
    }

    /// What is left of the present pause.
    pub fn time_to_wait(&self) -> Duration {
        self.pause.map_or(Duration::ZERO, |(end, _)| end.saturating_duration_since(Instant::now()))
    }

    /// The latest change, once.
    pub fn take_change(&mut self) -> Option<Change> {
        self.change.take()
    }
}
