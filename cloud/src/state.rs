//! What the cloud's handlers and background tasks share.

use std::sync::Arc;

use protocol::Remote;
use service::{ServiceContext, run::NoiseSource, run_blocking};
use tokio::sync::{Notify, Semaphore};

use crate::{
    agents::Multiplier, limiter::QueryLimiter, notes::Comparison, owner_cache::ActiveOwnerCache, pace::Paces,
    queue::connection::Queue,
};

pub struct Cloud {
    pub context: Arc<ServiceContext>,
    pub trust_agent: Arc<Remote>,
    pub active_owners: ActiveOwnerCache,
    pub comparison: Comparison,
    pub max_cells: usize,
    pub noise: NoiseSource,
    /// Where tasks go, if not to this process's own threads.
    pub queue: Option<Arc<Queue>>,
    /// Tells the scheduler that there may be work.
    pub wake_scheduler: Notify,
    /// Bounds the threads that validate chunks.
    pub validators: Arc<Semaphore>,
    pub destinations: crate::webhooks::Destinations,
    pub multiplier: Multiplier,
    pub paces: Paces,
    pub query_limiter: QueryLimiter,
}

impl Cloud {
    /// Calls the trust agent without blocking this thread.
    pub async fn call_trust_agent<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Remote) -> Result<T, protocol::Error> + Send + 'static,
    ) -> service::Result<Result<T, protocol::Error>> {
        let trust_agent = self.trust_agent.clone();
        run_blocking(move || call(&trust_agent)).await
    }
}
