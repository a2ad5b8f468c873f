//! The pinned generator behind initial weights, shuffles and rounding. It is no cipher, and is never used for noise.

/// What a stream is drawn for.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Initial weights.
    Weights = 1,
    /// The order of batches.
    Shuffle = 2,
    /// Unbiased rounding.
    Dither = 3,
    /// The sizes of a noisy job's blocks.
    Blocks = 4,
    /// The sizes of its groups of pairs.
    Pairs = 5,
    /// The empty rows of its blocks.
    Padding = 6,
}

/// SplitMix64, addressed by index, so that a resumed job draws what an unbroken one would.
#[derive(Clone, Copy)]
pub struct Stream(u64);

impl Stream {
    /// The stream of one purpose, and one layer, epoch or step.
    pub fn new(seed: u64, purpose: Purpose, index: u64) -> Self {
        Self(seed).branch(purpose as u64).branch(index)
    }

    /// An independent stream.
    pub fn branch(self, index: u64) -> Self {
        Self(self.at(index))
    }

    /// The word at an index.
    pub fn at(self, index: u64) -> u64 {
        let z = self.0.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    /// A whole number from 0 to `count - 1`.
    pub fn below(self, index: usize, count: u64) -> i64 {
        ((u128::from(self.at(index as u64)) * u128::from(count)) >> 64) as i64
    }

    /// The numbers below `count` in a random order.
    pub fn permutation(self, count: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_cached_key(|&index| self.at(index as u64));
        order
    }
}

#[cfg(test)]
mod tests {
    use super::Stream;

    #[test]
    fn is_splitmix64() {
        let outputs = [0, 1, 2].map(|index| Stream(1234567).at(index));
        assert_eq!(outputs, [6457827717110365317, 3203168211198807973, 9817491932198370423]);
    }
}
