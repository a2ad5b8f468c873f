//! Being notified of jobs.

use protocol::{
    printable,
    webhook::{Delivery, Notification, Webhook},
};

use super::Client;
use crate::error::{Error, Result};

const PATH: &str = "/v1/webhook";

impl Client {
    /// Has the cloud post to `url` when a job waits for this owner's approval or has ended, and a test right away.
    pub fn set_webhook(&self, url: &str) -> Result<Webhook> {
        Ok(tidy(self.cloud()?.put(PATH, &url)?))
    }

    /// The webhook, and how its deliveries fare.
    pub fn webhook(&self) -> Result<Webhook> {
        Ok(tidy(self.cloud()?.get(PATH)?))
    }

    /// Ends the notifications, and drops those that wait.
    pub fn remove_webhook(&self) -> Result<()> {
        Ok(self.cloud()?.call_bytes("DELETE", PATH, &[]).map(drop)?)
    }

    /// The notification in the `body` of a request to the webhook, if the cloud signed just that for this owner.
    pub fn verify_notification(&self, body: &[u8]) -> Result<Notification> {
        let delivery: Delivery = serde_json::from_slice(body)
            .map_err(|cause| Error::Invalid(format!("this is not the body of a notification: {cause}")))?;
        delivery.verify(self.cloud()?.key(), self.fingerprint()).cloned().map_err(Error::invalid)
    }
}

fn tidy(webhook: Webhook) -> Webhook {
    let [origin, failure] = [webhook.origin, webhook.failure].map(|text| text.as_deref().map(printable));
    Webhook { origin, failure, ..webhook }
}
