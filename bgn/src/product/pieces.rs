//! Cutting work into pieces for other machines, and putting their results together.

use super::{Blinded, read_targets, sums};
use crate::encoding::{Frame, Kind, encode};
use crate::error::Error;
use crate::gt::Gt;
use crate::kernel::codec::{self, Source, TARGET_BYTES};
use crate::kernel::dispatch;
use crate::layout::Layout;

impl Blinded {
    /// Given the results for two consecutive [parts](crate::Ciphertext::part), the result for both together: the sum of two
    /// products, or one paired ciphertext after the other. Uniform borders add up to a uniform one.
    pub fn join(mut self, next: Self) -> Result<Self, Error> {
        match (&mut self.border.layout, next.border.layout) {
            (Layout::Paired { vectors, slots }, Layout::Paired { vectors: more, slots: same }) if *slots == same => {
                *vectors += more;
                self.border.values.extend(next.border.values);
                self.entries.extend(next.entries);
            }
            (own @ Layout::Product { .. }, other) if *own == other => {
                self.border.values = sums(&self.border.values, &next.border.values);
                self.entries = sums(&self.entries, &next.entries);
            }
            _ => return Err(Error::Shape("only pieces of one product or of one ciphertext can be joined")),
        }
        Ok(self)
    }
}

impl Gt {
    /// The length of one element in an encoding.
    pub const BYTES: usize = TARGET_BYTES;

    /// The versioned encoding of one or more elements.
    pub fn list_to_bytes(list: &[Self]) -> Vec<u8> {
        let write = |body: &mut [u8]| dispatch!(L => codec::write_targets::<L>(list, body));
        encode(Kind::Targets, [1, list.len()], list.len() * TARGET_BYTES, write)
    }

    /// Reads bytes from [`Self::list_to_bytes`] that the caller has authenticated, without the subgroup check.
    pub fn list_from_trusted_bytes(bytes: &[u8]) -> Result<Vec<Self>, Error> {
        let frame = Frame::open(bytes, &[Kind::Targets])?;
        let [1, count] = frame.sizes else { return Err(Kind::Targets.malformed()) };
        Ok(Self::wrap(read_targets(frame.body(1, count, TARGET_BYTES)?, Source::Trusted)?))
    }
}
