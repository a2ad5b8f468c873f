//! The servers' pace, from which owners work out how long a job will take. It is measured when one first asks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use backprop::Pace;
use protocol::{JobState, Kind};
use service::{Result, link, run_blocking, sql};
use tokio::sync::Mutex;

use crate::{dial, state::Cloud};

/// An owner waits no longer for the first measurement, which goes on without it.
const PATIENCE: Duration = Duration::from_secs(15);
/// After a failure, the trust agent is left alone for so long.
const PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Known {
    pace: Option<Pace>,
    /// Until then it is not measured again.
    stands_until: Option<Instant>,
    /// A job was running and slowed it down, so it stands only until none is.
    is_provisional: bool,
}

/// The last measurement. Its lock is held while the next one is made, so that there is only one at a time.
pub struct Paces {
    known: Mutex<Known>,
    lifetime: Duration,
}

impl Paces {
    /// With no lifetime, nothing is ever measured.
    pub fn new(lifetime: Duration) -> Self {
        Self { known: Mutex::default(), lifetime }
    }
}

/// The pace, unless it is not measured here or could not be in time.
pub async fn current(cloud: Arc<Cloud>) -> Option<Pace> {
    if cloud.paces.lifetime.is_zero() {
        return None;
    }
    let task = tokio::spawn(async move { refreshed(&cloud).await });
    tokio::time::timeout(PATIENCE, task).await.ok()?.ok()?.ok()?
}

async fn refreshed(cloud: &Cloud) -> Result<Option<Pace>> {
    let mut known = cloud.paces.known.lock().await;
    let running = sql!("SELECT 1 FROM jobs WHERE state = $1", JobState::Running);
    let is_busy = running.exists(&mut cloud.context.database.read()).await?;
    let stands = known.stands_until.is_some_and(|until| Instant::now() < until);
    // An old measurement of idle servers is better than a new one of busy ones.
    let is_due = if is_busy { known.pace.is_none() && !stands } else { known.is_provisional || !stands };
    if is_due {
        let measured =
            measure(cloud).await.inspect_err(|error| tracing::warn!(cause = %error.0, "cannot measure the pace"));
        let lifetime = if measured.is_ok() { cloud.paces.lifetime } else { PAUSE };
        let (is_provisional, pace) = (is_busy && measured.is_ok(), measured.ok().or(known.pace));
        *known = Known { pace, stands_until: Some(Instant::now() + lifetime), is_provisional };
    }
    Ok(known.pace)
}

async fn measure(cloud: &Cloud) -> Result<Pace> {
    let (dialled, (mut link, forwarder)) = (Instant::now(), link::pair());
    let connecting = dial::connect(&cloud.trust_agent, "/v1/pace/link");
    let (sink, frames) = connecting.await.map_err(|cause| Kind::Unavailable.because(cause))?;
    let measuring = run_blocking(move || twoparty::pace::measure(&mut link, &|| dialled.elapsed()));
    let measured = tokio::join!(measuring, forwarder.run(sink, frames)).0?;
    let pace = measured.map_err(|cause| Kind::Unavailable.because(cause.to_string()))?;
    tracing::info!(
        round_trip_seconds = pace.round_trip_seconds(),
        bits_a_second = pace.bits_a_second(),
        "measured the pace"
    );
    Ok(pace)
}
