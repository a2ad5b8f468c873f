//! Waiting for a service that is away, in the steps that wait anyway.

use std::time::Duration;

use crate::client::Client;
use crate::client::jobs::Job;
use crate::error::{Error, Result};
use crate::events::{Event, Observer};

const PAUSE: Duration = Duration::from_secs(1);

/// Repeats `step` until the services answer it, and warns once of each cause.
pub(crate) fn outlasting<T>(observer: &dyn Observer, step: impl Fn() -> Result<T>) -> Result<T> {
    let mut told = Vec::new();
    loop {
        match step() {
            Err(Error::Protocol(error)) if error.is_transient() => {
                let warning = format!("{error}. Waiting until it is back");
                if !told.contains(&warning) {
                    observer.on(Event::Warning(&warning));
                    told.push(warning);
                }
                std::thread::sleep(PAUSE);
            }
            result => return result,
        }
    }
}

impl Client {
    /// [Finds](Client::find_job) a job in order to [watch](Client::watch) it, even if a service is away right now.
    pub fn job_to_watch(&self, wanted: &str, observer: &dyn Observer) -> Result<Job> {
        outlasting(observer, || self.find_job(wanted))
    }
}
