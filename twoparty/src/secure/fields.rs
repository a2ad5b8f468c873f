//! Vectors of narrow values side by side in 128-bit blocks. They are added and sent as they lie.

/// How a vector of values modulo `2^width` lies in blocks. No value crosses from one block into the next.
#[derive(Clone, Copy)]
pub struct Fields {
    width: usize,
    a_block: usize,
    /// The highest bit of each field, and all the others.
    high: u128,
    low: u128,
    /// The blocks of a vector.
    pub blocks: usize,
    /// The bytes that count in a full block.
    pub block_bytes: usize,
    /// The bytes that count in the whole vector.
    pub bytes: usize,
}

impl Fields {
    /// For vectors of `length` values, of 1 to 64 bits each.
    pub fn new(length: usize, width: u32) -> Self {
        let (width, a_block) = (width as usize, (u128::BITS / width) as usize);
        let lowest = (0..a_block).fold(0, |bits, field| bits | 1u128 << (field * width));
        let (high, block_bytes) = (lowest << (width - 1), (a_block * width).div_ceil(8));
        let bytes = length / a_block * block_bytes + (length % a_block * width).div_ceil(8);
        Self { width, a_block, high, low: high - lowest, blocks: length.div_ceil(a_block), block_bytes, bytes }
    }

    /// Adds field to field. Bits past the last field are ignored.
    pub fn add(&self, a: u128, b: u128) -> u128 {
        ((a & self.low) + (b & self.low)) ^ (a ^ b) & self.high
    }

    /// The blocks of a vector, each value times `factor`.
    pub fn pack(self, vector: &[i64], factor: i64) -> impl Iterator<Item = u128> {
        let field = move |value: &i64| u128::from(value.wrapping_mul(factor) as u64 & u64::MAX >> (64 - self.width));
        let block =
            move |values: &[i64]| values.iter().rev().fold(0, |block, value| block << self.width | field(value));
        vector.chunks(self.a_block).map(block)
    }

    /// Adds each field, times `factor`, to its word. The result is right modulo `factor * 2^width`.
    pub fn add_to(&self, words: &mut [i64], blocks: &[u128], factor: i64) {
        for (words, mut block) in words.chunks_mut(self.a_block).zip(blocks.iter().copied()) {
            for word in words {
                *word = word.wrapping_add((block as i64).wrapping_mul(factor));
                block >>= self.width;
            }
        }
    }
}
