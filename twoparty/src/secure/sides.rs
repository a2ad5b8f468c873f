//! What each server holds while it computes.

use aes_gcm::{Aes256Gcm, KeyInit};
use backprop::Products;
use backprop::arithmetic::TILE;
use bgn::{G1, G2, PublicKey, SecretKey};
use zeroize::Zeroizing;

use crate::link::Link;
use crate::oprf::{Programmer, Querier};
use crate::ot::party::{Party, Role};
use crate::work::Executor;
use crate::{Host, Result, Run, Seed, Tally};

/// The trust agent's secrets for one job.
pub struct TrustAgentKeys {
    /// Gives the job's BGN keys, and the key that seals the trust agent's shares.
    pub job: Seed,
    /// The seed of each upload, in the job's order.
    pub uploads: Vec<Seed>,
}

/// What only the cloud has.
pub(super) struct Cloud<'a> {
    pub(super) host: &'a mut dyn Host,
    pub(super) executor: Executor,
    pub(super) left_key: PublicKey<G1>,
    pub(super) right_key: PublicKey<G2>,
    /// The key of the upload that is being opened, with its position.
    pub(super) upload_key: Option<(usize, PublicKey<G1>)>,
    pub(super) oprf: Programmer,
    /// True until a product is not found among those that an interrupted run stored.
    pub(super) replaying: bool,
}

/// What only the trust agent has.
pub(super) struct TrustAgent<'a> {
    pub(super) keys: &'a TrustAgentKeys,
    pub(super) left_key: SecretKey<G1>,
    pub(super) right_key: SecretKey<G2>,
    pub(super) seal: Aes256Gcm,
    pub(super) oprf: Querier,
}

pub(super) enum Side<'a> {
    Cloud(Box<Cloud<'a>>),
    TrustAgent(Box<TrustAgent<'a>>),
}

/// One server's half of the secure arithmetic, for one connection.
pub struct Secure<'a> {
    pub party: Party<'a>,
    /// A job's run. A query has none, and reveals nothing.
    pub run: Option<Run>,
    pub products: Products,
    pub(super) side: Side<'a>,
    pub(super) tally: Tally,
}

impl<'a> Secure<'a> {
    pub fn cloud(link: Link<'a>, host: &'a mut dyn Host) -> Result<Self> {
        let mut party = Party::connect(link, Role::Cloud)?;
        let left_key = PublicKey::from_bytes(party.link.read_blob()?)?;
        let right_key = PublicKey::from_bytes(party.link.read_blob()?)?;
        let oprf = Programmer::connect(&mut party)?;
        let cloud = Cloud {
            executor: Executor(host.workers()),
            host,
            left_key,
            right_key,
            upload_key: None,
            oprf,
            replaying: true,
        };
        Ok(Self::new(party, Side::Cloud(Box::new(cloud))))
    }

    pub fn trust_agent(link: Link<'a>, keys: &'a TrustAgentKeys) -> Result<Self> {
        let mut party = Party::connect(link, Role::TrustAgent)?;
        let (left_key, right_key) = (SecretKey::derive(&keys.job, TILE.0), SecretKey::derive(&keys.job, TILE.1));
        party.link.send_blob(&left_key.public_key().to_bytes())?;
        party.link.send_blob(&right_key.public_key().to_bytes())?;
        let oprf = Querier::connect(&mut party)?;
        let trust_agent = TrustAgent { keys, left_key, right_key, seal: sealing_key(&keys.job), oprf };
        Ok(Self::new(party, Side::TrustAgent(Box::new(trust_agent))))
    }

    fn new(party: Party<'a>, side: Side<'a>) -> Self {
        Self { party, run: None, products: Products::default(), side, tally: Tally::default() }
    }

    pub fn tally(&self) -> Tally {
        Tally { bytes: self.party.link.bytes(), round_trips: self.party.link.round_trips(), ..self.tally }
    }
}

/// The key under which the trust agent seals the shares that the cloud stores for it.
fn sealing_key(job: &Seed) -> Aes256Gcm {
    let key = Zeroizing::new(blake3::derive_key("Blindprop 1 sealed shares", job.expose()));
    Aes256Gcm::new((&*key).into())
}
