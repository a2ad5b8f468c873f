//! Leaving a study, and removing a member from one.

use protocol::study::Departure;
use protocol::{Fingerprint, JobId, Signed, StudyId};

use super::{Client, second_half, studies::Study};
use crate::error::Result;

impl Client {
    /// The study to [leave](Client::leave). Its whole ID serves even if the cloud is away or hides the study.
    pub fn study_to_leave(&self, wanted: &str) -> Result<StudyId> {
        self.find_study(wanted).map(|study| study.id).or_else(|error| wanted.parse().map_err(|_| error))
    }

    /// Leaves a study for good, which [withdraws](Client::withdraw) all of this owner's uploads in it.
    ///
    /// Returns the jobs whose kept models have ended.
    pub fn leave(&self, study: StudyId) -> Result<Vec<JobId>> {
        self.depart(study, self.fingerprint())
    }

    /// For a study's creator: ends a membership for good, as if the member had [left](Client::leave).
    pub fn remove(&self, study: &Study, member: Fingerprint) -> Result<Vec<JobId>> {
        self.require_creator(study, "remove")?;
        self.show_trust_agent(&study.view.membership)?;
        self.depart(study.id, member)
    }

    fn depart(&self, study: StudyId, member: Fingerprint) -> Result<Vec<JobId>> {
        self.send_signed(Departure { study, member, by: self.fingerprint() }, |signed| self.announce(&signed))
    }

    fn announce(&self, departure: &Signed<Departure>) -> Result<Vec<JobId>> {
        // The trust agent goes first: without it nothing can be uploaded, trained or fetched.
        let ended = self.trust_agent.put("/v1/departures", departure)?;
        let done = "the membership has ended and the keys of its uploads are destroyed";
        let told = self.cloud().and_then(|cloud| cloud.put::<()>("/v1/departures", departure));
        second_half(told, done).map(|()| ended)
    }
}
