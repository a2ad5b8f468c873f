//! Publishing models, granting their use, and querying published and kept ones.

use backprop::predict::{Published, Reply, Shape};
use twoparty::Tally;

use super::{
    Client,
    jobs::Job,
    lookup::{is_meant, only},
};
use crate::error::{Error, Result, unless_not_found};
use protocol::{
    Digest, Fingerprint, JobId, Kind, ModelId, PublicKeys, Remote, Signed, Socket,
    model::{Consent, Grant, Interface, ModelSummary, ModelView, Offer},
    query::{Answers, Query},
    require_key,
    service::Role,
};

/// A model whose offer has been verified.
#[derive(Clone, Debug)]
pub struct Model {
    /// Where it stood when it was fetched.
    pub summary: ModelSummary,
    /// What the publisher signed.
    pub offer: Offer,
    /// The publisher's name in the register.
    pub organisation: String,
    pub(crate) digest: Digest,
    consents: Vec<Signed<Consent>>,
}

/// A kept model that is ready for queries.
pub struct KeptModel {
    /// Its network.
    pub shape: Shape,
    /// What the caller may still ask.
    pub grant: Grant,
    job: JobId,
    servers: [PublicKeys; 2],
}

impl Client {
    /// Offers a model, and sends its weights unless contributors of its `job` have yet to consent. Repeating it with
    /// the same arguments finds the same offer.
    pub(crate) fn offer(
        &self,
        name: &str,
        model: &Published,
        interface: Interface,
        job: Option<&Job>,
        quota: u32,
    ) -> Result<Model> {
        let salt = Digest::of("salt of a model", &[&*self.identity.derive_key("published models"), &model.to_bytes()]);
        let (salted, weights) = Offer::salted(model, &salt.0);
        let offer = Offer {
            publisher: self.fingerprint(),
            name: name.into(),
            interface,
            weights,
            job: job.map(|job| job.id),
            quota,
        };
        offer.check().map_err(Error::invalid)?;
        let offer = Signed::new(&self.identity, offer);
        self.cloud()?.put::<()>(&format!("/v1/models/{}", offer.id()), &offer)?;
        let mut offered = self.model(offer.id())?;

        // Verify each consent here: the cloud gains the weights by claiming that all have consented.
        let contributors = job.iter().flat_map(|job| job.uploads.iter().map(|upload| upload.owner));
        let mut awaiting: Vec<_> = contributors.filter(|&owner| owner != self.fingerprint()).collect();
        awaiting.sort();
        awaiting.dedup();
        let directory = self.trust_agent.look_up(&awaiting)?;
        for signed in &offered.consents {
            let contributor = directory.get(signed.claimed().owner)?;
            let consent = contributor.once_signed(signed)?;
            // A retired or suspended key may be in other hands.
            if contributor.signs(signed).is_ok() && contributor.require_active().is_ok() {
                awaiting.retain(|&owner| (owner, offered.digest) != (consent.owner, consent.offer));
            }
        }
        if awaiting.is_empty() && !offered.summary.live {
            self.cloud()?.put_bytes::<()>(&format!("/v1/models/{}/weights", offer.id()), &salted)?;
            offered.summary.live = true;
        }
        offered.summary.awaiting = awaiting;
        Ok(offered)
    }

    /// The models that this owner publishes, contributed to or may use, oldest first.
    pub fn models(&self) -> Result<Vec<ModelSummary>> {
        Ok(self.cloud()?.get("/v1/models")?)
    }

    /// The one model that has this name, or whose ID starts like this. `None` if there is none.
    pub fn find_model(&self, wanted: &str) -> Result<Option<Model>> {
        let matches = self.models()?.into_iter().filter(|model| is_meant(wanted, model.id, &model.name));
        let ids: Vec<ModelId> = matches.map(|model| model.id).collect();
        (!ids.is_empty()).then(|| self.model(only("model", wanted, ids)?)).transpose()
    }

    /// Fetches a model's offer, and checks that its publisher signed it.
    pub fn model(&self, id: ModelId) -> Result<Model> {
        let ModelView { offer: signed, consents, summary } = self.cloud()?.get(&format!("/v1/models/{id}"))?;
        let directory = self.trust_agent.look_up(&[signed.claimed().publisher])?;
        let publisher = directory.get(signed.claimed().publisher)?;
        let offer = publisher.once_signed(&signed)?.clone();
        let fits =
            (signed.id(), summary.id, &summary.name, summary.publisher) == (id, id, &offer.name, offer.publisher);
        Kind::BadSignature.unless(fits, "the offer is that of another model")?;
        offer.check()?;
        Ok(Model { summary, offer, organisation: publisher.organisation.clone(), digest: signed.digest(), consents })
    }

    /// As its publisher, lets an active owner ask a model about `quota` rows in all. A quota of 0 ends the grant.
    pub fn grant(&self, model: ModelId, owner: Fingerprint, quota: u32) -> Result<()> {
        Ok(self.cloud()?.put(&format!("/v1/models/{model}/grants/{owner}"), &quota)?)
    }

    /// As its publisher or a contributor, has the cloud delete a model.
    pub fn withdraw_model(&self, model: ModelId) -> Result<()> {
        Ok(self.cloud()?.delete(&format!("/v1/models/{model}"))?)
    }

    /// Asks a published model about at most [`Shape::batch`] rows. The cloud sees neither them nor the replies.
    pub fn query(&self, model: &Model, words: &[i64]) -> Result<(Vec<Reply>, Tally)> {
        let shape = &model.offer.interface.shape;
        let path =
            format!("/v1/models/{}/queries/{}", model.summary.id, shape.count_rows(words).map_err(Error::invalid)?);
        let mut socket = Socket::to_cloud(self.cloud()?, &path)?;
        twoparty::published::query(shape, words, &mut socket).map_err(|cause| match cause {
            twoparty::Error::Link(cause) => Error::Invalid(format!("the query broke off: {cause}. Send it again")),
            twoparty::Error::Mismatch => {
                Error::invalid("the cloud runs another release of Blindprop. Upgrade the older one")
            }
            cause => Kind::Malformed.because(cause.to_string()).into(),
        })
    }

    /// What this owner may still ask of a job's kept model. `None` if the servers keep none for it.
    pub fn kept_grant(&self, job: JobId) -> Result<Option<Grant>> {
        unless_not_found(self.require_kept_grant(job))
    }

    fn require_kept_grant(&self, job: JobId) -> Result<Grant> {
        Ok(self.cloud()?.get(&format!("/v1/jobs/{job}/model"))?)
    }

    /// Prepares queries of a job's kept model.
    pub fn kept_model(&self, job: &Job) -> Result<KeptModel> {
        let not_kept =
            || Error::Invalid(format!("job {:.8} does not keep its model. Fetch it, and predict locally", job.id));
        let shape = job.settings.keep.ok_or_else(not_kept)?.shape(&job.study.schema.layout(), &job.settings);
        let keys = |server: &Remote, role| -> Result<_> {
            let introduction = server.address().introduce(role)?;
            require_key(&introduction, server.key())?;
            Ok(*introduction.signer())
        };
        let grant = self.require_kept_grant(job.id)?;
        Ok(KeptModel {
            shape,
            grant,
            job: job.id,
            servers: [keys(self.cloud()?, Role::Cloud)?, keys(&self.trust_agent, Role::TrustAgent)?],
        })
    }

    /// Asks a kept model about the codes of at most [`Shape::batch`] rows. Neither server sees them or the replies.
    pub fn query_kept(&self, model: &KeptModel, codes: &[i64]) -> Result<Vec<Reply>> {
        let rows = model.shape.count_rows(codes).map_err(Error::invalid)?;
        let query = Signed::new(
            &self.identity,
            Query::new(model.job, self.fingerprint(), codes, &model.servers[0], &model.servers[1])?,
        );
        let answers: Answers = self.cloud()?.put(&format!("/v1/jobs/{}/model/query", model.job), &query)?;
        let cloud = query.claimed().open(&self.identity, answers.cloud.by(self.cloud()?.key())?)?;
        let trust_agent = query.claimed().open(&self.identity, answers.trust_agent.by(self.trust_agent.key())?)?;
        model.shape.replies(rows, &cloud, &trust_agent).map_err(|cause| Kind::Damaged.because(cause.to_string()).into())
    }

    /// As a contributor, has both servers destroy their shares of a kept model. Either one alone ends it.
    pub fn destroy_kept(&self, job: JobId) -> Result<()> {
        let path = format!("/v1/jobs/{job}/model");
        let at_trust_agent = self.trust_agent.delete(&path);
        let at_cloud = self.delete_at_cloud(&path, "the trust agent's share is destroyed");
        at_trust_agent?;
        at_cloud
    }
}
