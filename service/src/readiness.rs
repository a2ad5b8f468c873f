//! Whether a service could store something now.

use std::time::{Duration, Instant};

use protocol::{Kind, Problem};
use tokio::sync::Mutex;

use crate::{
    database::Database,
    error::{BUSY, Result},
};

/// Anyone may ask, so an answer serves for this long.
const REUSE: Duration = Duration::from_secs(2);
/// A write that takes longer counts as hanging.
const PATIENCE: Duration = Duration::from_secs(4);

/// The last trial write, and when it ended.
#[derive(Default)]
pub struct Readiness(Mutex<Option<(Instant, Option<Problem>)>>);

impl Readiness {
    pub async fn check(&self, database: &Database) -> Result<()> {
        let mut last = self.0.lock().await;
        if last.as_ref().is_none_or(|(ended, _)| ended.elapsed() > REUSE) {
            let failure = match tokio::time::timeout(PATIENCE, database.try_writing()).await {
                Ok(tried) => tried.err().map(|error| error.0),
                Err(_) => Some(Kind::Unavailable.because(BUSY)),
            };
            failure.iter().for_each(|cause| tracing::warn!(%cause, "not ready"));
            *last = Some((Instant::now(), failure));
        }
        last.as_ref().and_then(|(_, failure)| failure.clone()).map_or(Ok(()), |failure| Err(failure.into()))
    }
}
