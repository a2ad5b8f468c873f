//! A one-time pad.

use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

pub(crate) const SEED_BYTES: usize = 32;

/// Hides one row. It cannot be cloned.
#[derive(Serialize, Deserialize)]
pub(crate) struct Pad {
    pub seed: Zeroizing<[u8; SEED_BYTES]>,
    /// Its place in a book, unless it was made on the spot.
    pub serial: Option<u32>,
    /// Empty until it is known.
    #[serde(skip)]
    pub product: Zeroizing<Box<[u32]>>,
}

impl Pad {
    pub fn fresh() -> Self {
        Self { seed: Zeroizing::new(protocol::random()), serial: None, product: Zeroizing::default() }
    }

    pub fn add_to(&self, row: &mut [u32]) {
        let mut stream = Zeroizing::new(blake3::Hasher::new_keyed(&self.seed).finalize_xof());
        let mut buffer = Zeroizing::new([0; 1024]);
        for values in row.chunks_mut(buffer.len() / 4) {
            stream.fill(&mut *buffer);
            for (value, mask) in values.iter_mut().zip(buffer.as_chunks().0) {
                *value = value.wrapping_add(u32::from_le_bytes(*mask));
            }
        }
    }

    pub fn into_product(self) -> Zeroizing<Box<[u32]>> {
        self.product
    }
}
