//! The background task that ends studies, and discards abandoned drafts and replaced models.

use std::{sync::Arc, time::Duration};

use crate::{departures, models, state::Cloud, uploads};

const INTERVAL: Duration = Duration::from_secs(1);
const ROUNDS_BETWEEN_EXPIRIES: usize = 3600;

/// Runs until the service stops.
pub async fn run(cloud: Arc<Cloud>) {
    let rounds = async {
        for round in 0.. {
            // Failures are logged where they arise, and the next round tries again.
            if round % ROUNDS_BETWEEN_EXPIRIES == 0 {
                uploads::expire_drafts(&cloud.context).await.ok();
                models::expire_replaced(&cloud.context).await.ok();
            }
            departures::end_studies(&cloud.context).await.ok();
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::select! {
        () = rounds => {}
        () = cloud.context.stopped() => {}
    }
}
