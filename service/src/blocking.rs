//! Work that must not run on the threads that answer requests.

use protocol::Kind;

use crate::error::Result;

/// Runs arithmetic, or a blocking call, away from the threads that answer requests.
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| {
        if cause.is_cancelled() {
            return Kind::Unavailable.because("it is shutting down").into();
        }
        tracing::error!(%cause, "a computation did not finish");
        Kind::Internal.because("a computation did not finish. The service's log has the cause").into()
    })
}
