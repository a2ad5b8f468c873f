//! The secure arithmetic, as either server runs it.

mod cells;
mod operands;
mod products;
mod records;

use aes_gcm::Aes256Gcm;
use backprop::Progress;
use backprop::arithmetic::{Arithmetic, Chunk, Elementwise, Name, Opened, Product, TILE};
use backprop::fixed::{Matrix, Words};
use bgn::{G1, G2, PublicKey, SecretKey};
pub use operands::tiles;
use zeroize::Zeroizing;

use crate::link::Link;
use crate::oprf::{Programmer, Querier};
use crate::ot::party::{Party, Role};
use crate::work::Executor;
use crate::{AgentKeys, Error, Host, Result, Tally};

/// What only the cloud has.
struct Cloud<'a> {
    host: &'a mut dyn Host,
    crew: Executor,
    left_key: PublicKey<G1>,
    right_key: PublicKey<G2>,
    /// The key of the upload that is being opened, with its position.
    upload_key: Option<(usize, PublicKey<G1>)>,
    oprf: Programmer,
    /// True until a product is not found among those that an interrupted run stored.
    replaying: bool,
}

/// What only the trust agent has.
struct Agent<'a> {
    keys: &'a AgentKeys,
    left_key: SecretKey<G1>,
    right_key: SecretKey<G2>,
    seal: Aes256Gcm,
    oprf: Querier,
}

enum Side<'a> {
    Cloud(Box<Cloud<'a>>),
    Agent(Box<Agent<'a>>),
}

/// One server's half of the secure arithmetic, for one connection.
pub struct Secure<'a> {
    pub party: Party<'a>,
    side: Side<'a>,
    tally: Tally,
}

impl<'a> Secure<'a> {
    pub fn cloud(link: Link<'a>, host: &'a mut dyn Host) -> Result<Self> {
        let mut party = Party::connect(link, Role::Cloud)?;
        let left_key = PublicKey::from_bytes(party.link.read_blob()?)?;
        let right_key = PublicKey::from_bytes(party.link.read_blob()?)?;
        let oprf = Programmer::connect(&mut party.link)?;
        let cloud = Cloud {
            crew: Executor(host.workers()),
            host,
            left_key,
            right_key,
            upload_key: None,
            oprf,
            replaying: true,
        };
        Ok(Self { party, side: Side::Cloud(Box::new(cloud)), tally: Tally::default() })
    }

    pub fn agent(link: Link<'a>, keys: &'a AgentKeys) -> Result<Self> {
        let mut party = Party::connect(link, Role::Agent)?;
        let (left_key, right_key) = (SecretKey::derive(&keys.job, TILE.0), SecretKey::derive(&keys.job, TILE.1));
        party.link.send_blob(&left_key.public_key().to_bytes())?;
        party.link.send_blob(&right_key.public_key().to_bytes())?;
        let oprf = Querier::connect(&mut party.link)?;
        let agent = Agent { keys, left_key, right_key, seal: records::sealing_key(&keys.job), oprf };
        Ok(Self { party, side: Side::Agent(Box::new(agent)), tally: Tally::default() })
    }

    pub fn tally(&self) -> Tally {
        Tally { bytes: self.party.link.bytes(), round_trips: self.party.link.round_trips(), ..self.tally }
    }
}

impl Arithmetic for Secure<'_> {
    fn holds_constants(&self) -> bool {
        self.party.role == Role::Cloud
    }

    fn elementwise(&mut self) -> &mut dyn Elementwise {
        &mut self.party
    }

    fn products(&mut self, products: &[Product<'_>]) -> backprop::Result<Vec<Words>> {
        Ok(self.multiply_matrices(products)?)
    }

    fn pack(&mut self, matrices: &[(String, Matrix)]) -> backprop::Result<()> {
        Ok(self.store_operands(matrices)?)
    }

    fn open_cells(&mut self, chunk: &Chunk<'_>) -> backprop::Result<Opened> {
        Ok(self.open_chunk(chunk)?)
    }

    fn keep(&mut self, name: Name<'_>, record: &[u8]) -> backprop::Result<()> {
        Ok(self.store_record(name, record)?)
    }

    fn recall(&mut self, name: Name<'_>) -> backprop::Result<Option<Zeroizing<Vec<u8>>>> {
        Ok(self.load_record(name)?)
    }

    fn report(&mut self, progress: Progress) -> backprop::Result<()> {
        match &mut self.side {
            Side::Cloud(cloud) => Ok(cloud.host.progress(progress).map_err(Error::Host)?),
            Side::Agent(_) => Ok(()),
        }
    }
}
