//! The frame around every encoding: `BGN`, a version, a kind, and two sizes of four bytes each, big-endian.
//! The group elements follow, as [`crate::kernel::codec`] describes.

use crate::error::Error;

const MAGIC: &[u8; 3] = b"BGN";
const VERSION: u8 = 1;
const HEADER_BYTES: usize = 13;

/// What an encoding holds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    KeyInG1 = 1,
    KeyInG2 = 2,
    CiphertextInG1 = 3,
    CiphertextInG2 = 4,
    Product = 5,
    BlindedProduct = 6,
    BlindedPaired = 7,
    ProductBorder = 8,
    PairedBorder = 9,
    Targets = 10,
}

impl Kind {
    pub fn malformed(self) -> Error {
        Error::Malformed(match self {
            Self::KeyInG1 => "public key in G1",
            Self::KeyInG2 => "public key in G2",
            Self::CiphertextInG1 => "ciphertext in G1",
            Self::CiphertextInG2 => "ciphertext in G2",
            Self::Product => "product",
            Self::BlindedProduct | Self::BlindedPaired => "blinded product",
            Self::ProductBorder | Self::PairedBorder => "border",
            Self::Targets => "list of elements of GT",
        })
    }
}

/// A header and `length` more bytes, which `fill` writes.
pub fn encode(kind: Kind, sizes: [usize; 2], length: usize, fill: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(HEADER_BYTES + length);
    bytes.extend(MAGIC);
    bytes.extend([VERSION, kind as u8]);
    for size in sizes {
        bytes.extend(u32::try_from(size).expect("2^32 group elements do not fit in memory").to_be_bytes());
    }
    bytes.resize(HEADER_BYTES + length, 0);
    fill(&mut bytes[HEADER_BYTES..]);
    bytes
}

/// An encoding whose header has been read.
pub struct Frame<'a> {
    pub kind: Kind,
    /// Neither is zero.
    pub sizes: [usize; 2],
    body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// Reads a header of one of `kinds`.
    pub fn open(bytes: &'a [u8], kinds: &[Kind]) -> Result<Self, Error> {
        let malformed = || kinds[0].malformed();
        let Some(([version, kind], rest)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else {
            return Err(malformed());
        };
        if *version != VERSION {
            return Err(Error::Version(*version));
        }
        let kind = *kinds.iter().find(|known| **known as u8 == *kind).ok_or_else(malformed)?;
        let (first, rest) = rest.split_first_chunk().ok_or_else(malformed)?;
        let (second, body) = rest.split_first_chunk().ok_or_else(malformed)?;
        let sizes = [first, second].map(|size| u32::from_be_bytes(*size) as usize);
        // The limit stops sums of sizes from overflowing, also on 32-bit machines.
        if sizes.iter().any(|size| !(1..1 << 30).contains(size)) {
            return Err(malformed());
        }
        Ok(Self { kind, sizes, body })
    }

    /// The body, if it is exactly `rows` times `columns` elements of `size` bytes.
    pub fn body(&self, rows: usize, columns: usize, size: usize) -> Result<&'a [u8], Error> {
        let length = rows.checked_mul(columns).and_then(|count| count.checked_mul(size));
        if length == Some(self.body.len()) { Ok(self.body) } else { Err(self.kind.malformed()) }
    }
}

/// The length of an encoding with `length` bytes of elements.
pub const fn framed(length: usize) -> usize {
    HEADER_BYTES + length
}
