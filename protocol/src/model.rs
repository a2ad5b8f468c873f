//! Models under a name: the offer that describes one, its contributors' consent, and who may use it.

use std::collections::BTreeMap;

use backprop::predict::{Field, Input, Published, Shape};
use serde::{Deserialize, Serialize};
use table::Schema;
use utoipa::ToSchema;
use zeroize::Zeroizing;

use crate::{
    ids::{Digest, Fingerprint, JobId, ModelId},
    owner::check_text,
    problem::{Kind, Problem},
    signed::{Signed, statements},
    to_json,
};

statements!(Offer = "model-offer", Consent = "model-consent");

const SALT_BYTES: usize = 32;

/// How an image becomes a row, as far as the publisher has said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Picture {
    /// Its width and height.
    pub size: Option<[u32; 2]>,
    /// The values of black and of white.
    pub pixels: Option<[f64; 2]>,
    /// Where red, green and blue lie, unless the image is made grey.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub colour: Option<Colour>,
}

/// The order of a colour image's values in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Colour {
    /// All red values, then all green, then all blue, as in PyTorch.
    ChannelsFirst,
    /// Red, green and blue of one pixel after another, as in Keras and Pillow.
    ChannelsLast,
}

/// What a client needs to make rows for a model and to read its answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    /// The network without its parameters.
    pub shape: Shape,
    /// The columns of a model that was trained here.
    pub schema: Option<Schema>,
    /// The columns of an imported model. Without them, each of its inputs is one column's number, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Field>,
    /// The name of each class.
    pub classes: Vec<String>,
    /// How it takes images.
    pub picture: Picture,
}

/// Everything about one version of a model but its weights. The publisher signs it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Offer {
    /// Whose it is.
    pub publisher: Fingerprint,
    /// Its name, which among the publisher's models only its other versions have.
    pub name: String,
    /// Counts the offers under this name from 1. One that release 0.2.0 signed has none, and counts as 0.
    #[serde(default)]
    pub version: u32,
    /// What clients see of it.
    pub interface: Interface,
    /// Where its weights are.
    pub weights: Weights,
    /// The job that trained it. It answers only once that job's contributors have consented.
    pub job: Option<JobId>,
    /// The rows that a grant usually allows. No grant of a job's published model allows more.
    pub quota: u32,
}

/// Where the weights of an offered model are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Weights {
    /// At the cloud, with this digest. It is salted, which prevents clients from testing guesses at them.
    Published(Digest),
    /// At both servers, as the shares that the offer's job left there.
    Kept {
        /// The digest of the [`Audience`].
        audience: Digest,
        /// The scale and offset that bring a regression's output into the label's units.
        units: (f64, f64),
    },
}

/// Those to whom a kept model is offered. The offer holds only its digest, so that they do not learn of each other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Audience {
    /// Prevents anyone who has only the digest from testing guesses.
    pub salt: Digest,
    /// The most rows that each may be granted.
    #[schema(value_type = Object)]
    pub quotas: BTreeMap<Fingerprint, u32>,
}

impl Audience {
    /// What the offer holds.
    pub fn digest(&self) -> Digest {
        Digest::of("audience of a kept model", &[&to_json(self)])
    }
}

/// An offer as its publisher sends it to each server.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Offering {
    /// The signed offer.
    #[schema(value_type = String)]
    pub offer: Signed<Offer>,
    /// For a kept model.
    pub audience: Option<Audience>,
}

impl Offer {
    /// The job whose kept model is offered, if it is one.
    pub fn kept_job(&self) -> Option<JobId> {
        self.job.filter(|_| matches!(self.weights, Weights::Kept { .. }))
    }

    /// The scale and offset that bring a regression's output into the label's units. Published weights include them.
    pub fn units(&self) -> (f64, f64) {
        if let Weights::Kept { units, .. } = self.weights { units } else { (1.0, 0.0) }
    }

    /// Checks that `audience` is the offer's: a kept model has one, and a published model has none.
    pub fn check_audience(&self, audience: Option<&Audience>) -> Result<(), Problem> {
        let offered = if let Weights::Kept { audience, .. } = self.weights { Some(audience) } else { None };
        Kind::BadSignature.unless(offered == audience.map(Audience::digest), "the grants are not those of the offer")
    }

    /// Checks that the parts fit together.
    pub fn check(&self) -> Result<(), Problem> {
        let Interface { shape, schema, fields, classes, .. } = &self.interface;
        check_text("model's name", &self.name)?;
        let checked = if self.kept_job().is_some() { shape.check() } else { shape.check_published() };
        checked.map_err(|cause| Kind::Malformed.because(cause.to_string()))?;
        let has_weights = self.job.is_some() || matches!(self.weights, Weights::Published(_));
        Kind::Malformed.unless(has_weights, "the offer of a kept model must name its job")?;
        let columns = if let Input::Cells { columns, .. } = &shape.input { Some(columns.clone()) } else { None };
        let fits = classes.len() == shape.classes() && columns == schema.as_ref().map(|schema| schema.layout().inputs);
        let terms: usize = fields.iter().map(|field| field.terms.len()).sum();
        let fits = fits && (fields.is_empty() || (schema.is_none() && terms == shape.input.width()));
        let mut names = fields.iter().map(|field| &field.name).filter(|name| !name.is_empty());
        names.try_for_each(|name| check_text("name of a column", name))?;
        Kind::Malformed.unless(fits, "the model's columns or classes do not fit its network")?;
        classes.iter().try_for_each(|class| check_text("name of a class", class))
    }

    /// The weights as they are sent and stored, and their digest.
    pub fn salted(model: &Published, salt: &[u8; SALT_BYTES]) -> (Zeroizing<Vec<u8>>, Digest) {
        let bytes = Zeroizing::new([&salt[..], &model.to_bytes()].concat());
        let digest = Digest::of("published weights", &[&bytes]);
        (bytes, digest)
    }

    /// The length of the salted weights.
    pub fn bytes(&self) -> usize {
        SALT_BYTES + self.interface.shape.bytes()
    }

    /// The model, if these are the salted weights that were offered.
    pub fn model(&self, salted: &[u8]) -> Result<Published, Problem> {
        let offered = Weights::Published(Digest::of("published weights", &[salted])) == self.weights;
        Kind::BadSignature.unless(offered, "the weights are not those that were offered")?;
        Published::from_bytes(self.interface.shape.clone(), salted.get(SALT_BYTES..).unwrap_or_default())
            .map_err(|cause| Kind::Malformed.because(cause.to_string()))
    }
}

impl Signed<Offer> {
    /// The model's ID.
    pub fn id(&self) -> ModelId {
        ModelId(self.digest().prefix())
    }
}

/// A contributor's word that a job's model may answer queries as offered, and that the cloud may see a published one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Consent {
    /// The digest of the offer.
    pub offer: Digest,
    /// Who consents.
    pub owner: Fingerprint,
}

/// An owner's right to query a model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Grant {
    /// Whose it is.
    pub owner: Fingerprint,
    /// The rows that it allows in all.
    pub quota: usize,
    /// The rows that have been asked about.
    pub used: usize,
}

impl Grant {
    /// The rows that may still be asked about.
    pub fn left(self) -> usize {
        self.quota.saturating_sub(self.used)
    }

    /// Fails unless so many more rows are allowed.
    pub fn require(self, rows: usize) -> Result<(), Problem> {
        let (left, quota) = (self.left(), self.quota);
        let cause = if left == 0 { "is spent".into() } else { format!("has room for {left} more, not {rows}") };
        Kind::OverLimit.unless(rows <= left, format!("your quota of {quota} rows for this model {cause}"))
    }
}

/// A line in the list of the models that concern an owner.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelSummary {
    /// The model.
    pub id: ModelId,
    /// Its name.
    pub name: String,
    /// Who offers it.
    pub publisher: Fingerprint,
    /// Its place among the offers under that name.
    pub version: u32,
    /// The job whose kept model it is. A published model has none.
    pub kept_job: Option<JobId>,
    /// Whether it answers queries.
    pub live: bool,
    /// The contributors who have not consented.
    pub awaiting: Vec<Fingerprint>,
    /// The caller's grant; for the publisher and contributors, everyone's.
    pub grants: Vec<Grant>,
}

/// A model as the cloud shows it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ModelView {
    /// The signed offer.
    #[schema(value_type = String)]
    pub offer: Signed<Offer>,
    /// The signed consents so far.
    #[schema(value_type = Vec<String>)]
    pub consents: Vec<Signed<Consent>>,
    /// That of a kept model, for its publisher and contributors.
    pub audience: Option<Audience>,
    /// Where it stands.
    pub summary: ModelSummary,
}
