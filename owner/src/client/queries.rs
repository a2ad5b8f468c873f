//! Sending rows to a model as two shares, and adding the two shares of the answers.

use backprop::predict::{Reply, Shape};
use protocol::{
    Kind, PublicKeys, Remote, Signed,
    model::{Interface, Picture},
    query::{Answers, Query, Subject},
    require_key,
    service::Role,
};

use super::{Client, jobs::Job, models::Model};
use crate::error::{Error, Result};

/// A model that queries can be addressed to.
pub struct Target {
    /// How the servers know it.
    pub subject: Subject,
    /// What its clients see of it.
    pub interface: Interface,
    /// The keys of the cloud and the trust agent.
    pub servers: [PublicKeys; 2],
    /// The scale and offset that bring a regression's output into the label's units.
    pub(crate) units: (f64, f64),
}

/// The result of one query.
#[derive(Debug)]
pub struct Replies {
    /// One for each row.
    pub replies: Vec<Reply>,
    /// The length of the query and its answers.
    pub bytes: u64,
}

impl Client {
    pub(super) fn server_keys(&self) -> Result<[PublicKeys; 2]> {
        let keys = |server: &Remote, role| -> Result<_> {
            let introduction = server.address().introduce(role)?;
            require_key(&introduction, server.key())?;
            Ok(*introduction.signer())
        };
        Ok([keys(self.cloud()?, Role::Cloud)?, keys(&self.trust_agent, Role::TrustAgent)?])
    }

    /// Prepares queries of one version of a model.
    pub fn target(&self, model: &Model) -> Result<Target> {
        let (subject, interface) = (Subject::Offer(model.summary.id), model.offer.interface.clone());
        Ok(Target { subject, interface, servers: self.server_keys()?, units: model.offer.units() })
    }

    /// Prepares queries of a job's kept model, for one of its recipients.
    pub fn kept_target(&self, job: &Job) -> Result<Target> {
        let not_kept =
            || Error::Invalid(format!("job {:.8} does not keep its model. Fetch it, and predict locally", job.id));
        let schema = &job.study.schema;
        let interface = Interface {
            shape: job.settings.keep.ok_or_else(not_kept)?.shape(&schema.layout(), &job.settings),
            schema: Some(schema.clone()),
            fields: Vec::new(),
            classes: schema.label().kind.categories().into_iter().map(String::from).collect(),
            picture: Picture::default(),
        };
        let mut units = (1.0, 0.0);
        if let Some(axis) = schema.label().kind.axis()
            && let Some(label) = self.outcome(job)?.network.label_scaling
        {
            units = axis.units(label);
        }
        Ok(Target { subject: Subject::Job(job.id), interface, servers: self.server_keys()?, units })
    }

    /// Asks about at most [`Shape::batch`] rows, given word by word. Neither server sees them or the replies.
    pub fn query(&self, target: &Target, words: &[i64]) -> Result<Replies> {
        let rows = target.interface.shape.count_rows(words).map_err(Error::invalid)?;
        self.send_query(target, Query::new(target.subject, self.fingerprint(), rows, words, &target.servers)?)
    }

    /// Signs and sends shares that are already sealed.
    pub fn send_query(&self, target: &Target, query: Query) -> Result<Replies> {
        self.send_signed(query, |signed| self.send_signed_query(target, &signed))
    }

    fn send_signed_query(&self, target: &Target, signed: &Signed<Query>) -> Result<Replies> {
        let shape: &Shape = &target.interface.shape;
        let (query, text) = (signed.claimed(), signed.to_string());
        let answers: Answers = self.cloud()?.put("/v1/queries", &text)?;
        let [first, second] = query.open(&self.identity, &answers, &target.servers)?;
        let replies =
            shape.replies(query.rows, &first, &second).map_err(|cause| Kind::Damaged.because(cause.to_string()))?;
        let (scale, offset) = target.units;
        let in_units = |reply| if let Reply::Number(sum) = reply { Reply::Number(sum * scale + offset) } else { reply };
        let bytes = text.len() + answers.cloud.to_string().len() + answers.trust_agent.to_string().len();
        Ok(Replies { replies: replies.into_iter().map(in_units).collect(), bytes: bytes as u64 })
    }
}
