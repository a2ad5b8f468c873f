//! Which model a name, or the start of an ID, stands for.

use protocol::model::ModelSummary;
use protocol::{Fingerprint, JobState, Kind, ModelId};

use crate::client::jobs::Job;
use crate::client::lookup::{is_meant, only};
use crate::client::models::Model;
use crate::client::{Client, Pin};
use crate::error::{Error, Result, require, unless_not_found};

/// What a name stands for.
pub enum Found {
    /// A version of a model that is offered under a name.
    Offered(Box<Model>),
    /// A job, whose model the servers may keep.
    Kept(Box<Job>),
}

impl Found {
    /// What to pin, if `wanted` found this by a bare name or by the start of an ID, which another ID can be made to
    /// share. A whole ID, or a name after its publisher's, needs no pin.
    pub(super) fn pin(&self, wanted: &str) -> Option<Pin> {
        let needs_pin = wanted.parse::<ModelId>().is_err() && long_form(wanted).is_none();
        needs_pin.then(|| match self {
            Self::Offered(model) if model.offer.name == wanted => Pin::Publisher(model.offer.publisher),
            Self::Offered(model) => Pin::Version(model.summary.id),
            Self::Kept(job) => Pin::Job(job.id),
        })
    }
}

/// The two parts of `PUBLISHER/NAME`.
fn long_form(wanted: &str) -> Option<(Fingerprint, &str)> {
    let (publisher, name) = wanted.split_once('/')?;
    Some((publisher.parse().ok()?, name))
}

/// Whether `wanted` is the model's name, `PUBLISHER/NAME`, or the start of its ID.
fn is_named(model: &ModelSummary, wanted: &str) -> bool {
    // The long form is never matched against whole names, since anyone can choose a name that looks like it.
    match long_form(wanted) {
        Some(named) => named == (model.publisher, &model.name),
        None => is_meant(wanted, model.id, &model.name),
    }
}

impl Client {
    /// The one model that `wanted` names, among those that `is_suitable`. Of its versions, that is the one which
    /// answers queries, or else the newest.
    fn find_among(&self, wanted: &str, is_suitable: impl Fn(&ModelSummary) -> bool) -> Result<Option<Model>> {
        let mut matches: Vec<ModelSummary> = self.models()?;
        matches.retain(|model| is_named(model, wanted) && is_suitable(model));
        matches.sort_by_key(|model| (model.publisher, model.name.clone(), !model.live, !model.version));
        matches.dedup_by(|a, b| (a.publisher, &a.name) == (b.publisher, &b.name));
        let ids: Vec<_> = matches.iter().map(|model| model.id).collect();
        let found = (!ids.is_empty()).then(|| self.model(only("model", wanted, ids)?)).transpose()?;
        // The list is only the cloud's word. The name and the publisher of a fetched model are signed.
        Ok(found.filter(|model| is_named(&model.summary, wanted) && is_suitable(&model.summary)))
    }

    /// The one model that has this name, or whose ID starts like this. A whole ID also finds a replaced version.
    pub fn find_model(&self, wanted: &str) -> Result<Option<Model>> {
        match wanted.parse() {
            Ok(id) => unless_not_found(self.model(id)),
            Err(_) => self.find_among(wanted, |_| true),
        }
    }

    fn require_preferably(&self, wanted: &str, is_preferred: impl Fn(&ModelSummary) -> bool) -> Result<Model> {
        match self.find_among(wanted, is_preferred)? {
            Some(model) => Ok(model),
            None => self.find_model(wanted)?.ok_or_else(|| Error::NoModel(wanted.into())),
        }
    }

    /// The model whose grants to change: this owner's own, if others use the name too.
    pub fn model_to_grant(&self, wanted: &str) -> Result<Model> {
        self.require_preferably(wanted, |model| model.publisher == self.fingerprint())
    }

    /// The model to consent to: the version that waits for this owner, if the name has several.
    pub fn model_to_approve(&self, wanted: &str) -> Result<Model> {
        self.require_preferably(wanted, |model| model.awaiting.contains(&self.fingerprint()))
    }

    /// Like [`Client::find_job`], but a study's name stands for its newest job that has left a kept model.
    pub fn find_kept_job(&self, wanted: &str) -> Result<Job> {
        let found = self.find_job(wanted)?;
        if found.study.name != wanted || wanted.parse() == Ok(found.id) {
            return Ok(found);
        }
        for listed in self.jobs(found.study.id)?.iter().rev().filter(|job| job.state == JobState::Finished) {
            if self.kept_grant(listed.id)?.is_some() {
                let job = self.job(listed.id)?;
                Kind::BadSignature.unless(job.study.id == found.study.id, "the cloud listed a job of another study")?;
                return Ok(job);
            }
        }
        Ok(found)
    }

    /// The model or the job that `wanted` names. A name that this owner has asked before stands for what it did then.
    ///
    /// A new name that fits both a model and a study's kept model is refused: anyone can publish a model under the
    /// name of a study and grant its use.
    pub fn find_served(&self, wanted: &str) -> Result<Found> {
        // Anyone can name a study `PUBLISHER/NAME`, so that form never stands for a job.
        if long_form(wanted).is_some() {
            let model = self.find_model(wanted)?.ok_or_else(|| Error::NoModel(wanted.into()))?;
            return Ok(Found::Offered(model.into()));
        }
        if let Some(pin) = self.pins.get(wanted)? {
            return self
                .find_pinned(wanted, pin)?
                .ok_or_else(|| Error::PinnedModelGone { name: wanted.into(), pin: pin.to_string() });
        }
        if let Some(model) = self.find_model(wanted)? {
            let clash = match self.find_kept_job(wanted) {
                Err(Error::Protocol(outage)) if outage.kind() != Some(Kind::NotFound) => return Err(outage.into()),
                job => job.is_ok_and(|job| job.settings.keep.is_some() && model.offer.kept_job() != Some(job.id)),
            };
            require!(!clash, Error::NameClash(wanted.into()));
            return Ok(Found::Offered(model.into()));
        }
        match self.find_kept_job(wanted) {
            Err(cause @ (Error::NoMatch { what: "job", .. } | Error::SeveralMatches { what: "job", .. })) => {
                Err(Error::NoModelOrJob { wanted: wanted.into(), source: cause.into() })
            }
            job => Ok(Found::Kept(job?.into())),
        }
    }

    fn find_pinned(&self, name: &str, pin: Pin) -> Result<Option<Found>> {
        Ok(match pin {
            Pin::Publisher(publisher) => {
                let model = self.find_among(name, |model| model.publisher == publisher && model.name == name)?;
                model.map(|model| Found::Offered(model.into()))
            }
            Pin::Version(id) => unless_not_found(self.model(id))?.map(|model| Found::Offered(model.into())),
            Pin::Job(job) => {
                self.kept_grant(job)?.map(|_| self.job(job)).transpose()?.map(|job| Found::Kept(job.into()))
            }
        })
    }

    /// Lets a name stand for whatever it is next asked as. Returns whether it was pinned.
    pub fn unpin(&self, name: &str) -> Result<bool> {
        self.pins.remove(name)
    }
}
