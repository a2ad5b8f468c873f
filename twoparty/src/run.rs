//! What a server holds for one run of a job, through any number of connections.

use std::collections::HashMap;
use std::io;

use backprop::privacy::NoiseSeed;

use crate::Seed;

/// A durable store in which nothing is ever replaced.
pub trait Journal: Send {
    /// Stores `entry` unless there is one of this name, and returns the one that is stored.
    fn first(&mut self, name: &str, entry: &[u8]) -> io::Result<Vec<u8>>;
}

impl Journal for HashMap<String, Vec<u8>> {
    fn first(&mut self, name: &str, entry: &[u8]) -> io::Result<Vec<u8>> {
        Ok(self.entry(name.into()).or_insert_with(|| entry.into()).clone())
    }
}

/// One server's part in a run.
pub struct Run {
    /// The run's ID, on which the servers must agree.
    pub id: [u8; 16],
    /// This server's seed. A noisy job needs one.
    pub noise: Option<NoiseSeed>,
    /// A secret of this server's that lasts as long as the run.
    pub secret: Seed,
    /// Where it records its one try at each reveal.
    pub journal: Box<dyn Journal>,
}

impl Run {
    /// A run that remembers nothing after its connection, for measurements and tests.
    pub fn in_memory(noise: Option<NoiseSeed>) -> Self {
        Self { id: [0; 16], noise, secret: Seed::random(), journal: Box::new(HashMap::new()) }
    }
}
