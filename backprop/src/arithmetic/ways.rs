//! The two ways in which the servers compute a matrix product, and which one each product takes.

use super::{Operand, Product};
use crate::Products;
use crate::fixed::Range;

/// Opening an entry costs as much as many terms of its sum, so a product with a shorter sum is not worth pairings.
const LEAST_PAIRED_TERMS: usize = 4;
/// The largest entry that an opening can reach.
pub const MAX_OPENED: u64 = 1 << 28;
/// What a transfer costs before it carries anything, as bits of its load: its choice, and the work of making it.
const TRANSFER_BITS: usize = 128;

impl Products {
    /// Whether a left operand with so many columns is encrypted when it is packed. Otherwise it stays shares.
    pub fn encrypts(self, columns: usize) -> bool {
        self == Self::Pairings && columns >= LEAST_PAIRED_TERMS
    }
}

/// A product from correlated transfers. Each server chooses by the bits of its share of one operand, and each of those
/// transfers carries a whole row or column of the other server's share of the other operand.
#[derive(Clone, Copy)]
pub struct Transfers {
    /// Whether the left operand chooses, among rows of the right. Otherwise the right does, among columns of the left.
    pub left_chooses: bool,
    /// The range of the operand that chooses.
    pub choosing: Range,
    /// Its entries.
    pub entries: usize,
    /// The values that each transfer carries.
    pub length: usize,
    /// The shares of the result add up modulo 2 to this power.
    pub ring_bits: u32,
}

impl Transfers {
    /// The bit of a share just past the range, which tells whether the bits below carry. A single bit needs none.
    pub fn top_bit(self) -> u32 {
        if self.choosing.bits() > 1 { self.choosing.bits() } else { 0 }
    }

    /// For each bit that chooses, from the lowest, the width of the values that it carries.
    pub fn widths(self) -> impl Iterator<Item = u32> {
        (1..=self.ring_bits).rev().take(self.top_bit() as usize + 1)
    }

    /// The transfers in each direction.
    pub fn count(self) -> usize {
        self.entries * self.widths().count()
    }

    /// The bits that they carry in each direction.
    pub fn load(self) -> usize {
        self.entries * self.length * self.widths().sum::<u32>() as usize
    }
}

impl Product<'_> {
    /// Whether it is a BGN product in a job that has chosen `products`.
    pub fn is_paired(&self, products: Products) -> bool {
        let is_packed = matches!(self.left, Operand::Packed { .. });
        products.encrypts(self.right.rows()) && (is_packed || self.range().magnitude() <= MAX_OPENED)
    }

    /// The cheaper of the two ways round to make it from transfers.
    pub fn transfers(&self, ring_bits: u32) -> Transfers {
        let way = |left_chooses, choosing, lines: usize, length| Transfers {
            left_chooses,
            choosing,
            entries: lines * self.right.rows(),
            length,
            ring_bits,
        };
        let (rows, columns) = (self.rows(), self.right.columns());
        let ways = [way(true, self.left_range(), rows, columns), way(false, self.right.range(), columns, rows)];
        std::cmp::min_by_key(ways[0], ways[1], |way| way.load() + way.count() * TRANSFER_BITS)
    }
}

/// How wide the shares of some products are when they are first made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ring {
    /// One bit past each product's range. Widening them takes a further message.
    Narrow,
    /// Whole words, which take more traffic.
    Words,
}

impl Ring {
    /// About the traffic that a link between two sites carries while a message is on its way.
    const BITS_A_MESSAGE: usize = 1 << 19;
    /// About the words of an opening's table for each entry.
    const TABLE_WORDS: usize = 28;

    /// The ring that gets products that are made together done sooner.
    pub fn of(all: &[Product<'_>], products: Products) -> Self {
        let bits = |ring: Self| -> usize {
            let of_one = |product: &Product<'_>| match product.is_paired(products) {
                true => product.rows() * product.right.columns() * Self::TABLE_WORDS * ring.bits(product) as usize,
                false => 2 * product.transfers(ring.bits(product)).load(),
            };
            all.iter().map(of_one).sum()
        };
        if bits(Self::Words) <= bits(Self::Narrow) + Self::BITS_A_MESSAGE { Self::Words } else { Self::Narrow }
    }

    /// The bits of this product's shares.
    pub fn bits(self, product: &Product<'_>) -> u32 {
        if self == Self::Narrow { product.range().bits() + 1 } else { u64::BITS }
    }
}
